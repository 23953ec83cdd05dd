// Loops that run in vector lanes, with every short length and every close overlap of their arrays.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SIZE 160
static uint64_t digest;

static void absorb(const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) digest = digest * 1099511628211u + ((const unsigned char *)bytes)[i];
}

#define CHECK(name, T, ...)                                                             \
    __attribute__((noinline)) static void name(T *to, T *from, T *other, int n, T k) { \
        __VA_ARGS__;                                                                    \
    }                                                                                   \
    __attribute__((constructor)) static void check_##name(void) {                       \
        digest = 0;                                                                     \
        for (int n = -1; n < 40; n++)                                                   \
            for (int gap = -18; gap <= 18; gap++) {                                     \
                T cells[SIZE];                                                          \
                for (int i = 0; i < SIZE; i++) cells[i] = (T)(i * 37 % 101 + 1);        \
                name(cells + 30, cells + 30 + gap, cells + 100, n, (T)3);               \
                absorb(cells, sizeof cells);                                            \
            }                                                                           \
        printf("%s %llx\n", #name, (unsigned long long)digest);                         \
    }

CHECK(scaled_sum, double, for (int i = 0; i < n; i++) to[i] += k * from[i])
CHECK(neighbours, float, for (int i = 1; i <= n; i++) to[i] = (from[i - 1] - from[i + 1]) / k)
CHECK(recurrence, double, for (int i = 0; i < n; i++) to[i + 1] = to[i] * 0.5 + from[i])
CHECK(far_recurrence, float, for (int i = 0; i < n; i++) to[i + 4] = -to[i] + other[i])
CHECK(two_stores, uint32_t, for (int i = 0; i < n; i++) { to[i] = other[i] * k; other[i] = from[i] >> 3 ^ ~to[i + 1]; })
CHECK(exchange, uint64_t, for (long i = 0; i < n; i++) { uint64_t old = to[i]; to[i] = from[i] << 1; from[i] = -old; })
CHECK(count_down, uint8_t, if (n > 0) while (n--) *to++ = *from++)
CHECK(to_end, uint16_t, for (uint16_t *end = to + n; to < end; to++) *to += *from++ | k)
CHECK(fill, int32_t, for (unsigned i = 0; i != n + 1u; i++) to[i] = k - 9)
CHECK(converted, int32_t, for (int i = 0; i < n; i++) to[i] = (int32_t)((float)from[i] * 0.75f) >> 1)
CHECK(fixed_length, double, for (int i = 0; i < 24; i++) to[i] = __builtin_fabs(from[i] - k) * other[i] + n)
CHECK(last_value, float, float last = 0; int i = 0; for (; i < n; i++) to[i] = last = from[i] * k; other[0] = last + i)
CHECK(every_other, uint32_t, for (int i = 0; i < n; i += 2) *to++ = *from++ + 1)

int main(void) { return 0; }
