// Runs what lowering expands on awkward values, and prints a digest of each operation's results.
#include <stdint.h>
#include <stdio.h>

typedef unsigned __int128 u128;
typedef __int128 i128;

static uint64_t digest;
static void note(u128 value) { digest = (digest ^ (uint64_t)value ^ (uint64_t)(value >> 64) * 31) * 0x100000001b3 + (digest >> 29); }
static void report(const char *name) { printf("%s %016llx\n", name, (unsigned long long)digest), digest = 0; }

static volatile uint64_t words[] = {0, 1, 2, 6, 7, 63, 64, 65, 127, 255, 0x7fffffff, 0x80000000, 0xfffffff9, 0xffffffff,
                                    0x123456789abcdef, INT64_MAX, 1ull << 63, (1ull << 63) + 1025, -7ull, -1ull};
enum { WORDS = sizeof words / sizeof *words };
static u128 wide(int n) { return (u128)words[n / WORDS % WORDS] << 64 | words[n % WORDS]; }

#define BY(type, d) note((type)x / (type)(d)), note((type)x % (type)(d))
#define BY_EACH(type) \
    BY(type, 2), BY(type, 3), BY(type, 7), BY(type, 10), BY(type, 14), BY(type, 64), BY(type, 127), BY(type, -3), \
    BY(type, -16), BY(type, 0x7ffffffb), BY(type, 0x80000003), BY(type, 0x4000000000000005)

static void constant_divisions(uint64_t x) {
    BY_EACH(int8_t), BY_EACH(uint8_t), BY_EACH(int16_t), BY_EACH(uint16_t);
    BY_EACH(int32_t), BY_EACH(uint32_t), BY_EACH(int64_t), BY_EACH(uint64_t);
    note((int32_t)x / INT32_MIN), note((int64_t)x / INT64_MIN), note((x >> 20) / 7), note((uint32_t)x * 33 + x * 127);
}

__attribute__((noinline)) static void wide_pair(int padding, u128 a, u128 b, u128 on_stack) {
    u128 result;
    i128 signed_result;
    unsigned count = b & 127;
    note(a + b), note(a - b), note(a * b), note(-on_stack + padding);
    note(a << count), note(a >> count), note((i128)a >> count), note(a << 64), note((i128)a >> 70), note(a >> 3);
    note(a < b), note((i128)a <= (i128)b), note(a == b), note((i128)a < 0), note((i128)(int64_t)a * (int64_t)b);
    note(__builtin_add_overflow(a, b, &result)), note(__builtin_sub_overflow(a, b, &result));
    note(__builtin_mul_overflow(a, b, &result)), note(__builtin_mul_overflow((i128)a, (i128)b, &signed_result));
    note(__builtin_add_overflow((i128)a, (i128)b, &signed_result));
    note(__builtin_sub_overflow((i128)a, (i128)b, &signed_result));
    if (b != 0 && b != (u128)-1) note(a / b), note(a % b), note((i128)a / (i128)b), note((i128)a % (i128)b);
}

#define THROUGH(type, x) note((u128)(type)(x)), note((i128)(type)(int64_t)(x)), note((uint64_t)((type)(x) / 1.5f))

static void conversions(uint64_t x) {
    THROUGH(float, x), THROUGH(double, x), THROUGH(long double, x), THROUGH(__float128, x);
    note((uint32_t)(double)(uint32_t)x), note((uint8_t)(float)(uint8_t)x), note((int16_t)(_Float16)(int8_t)x);
    __float128 a = (__float128)x / 3, b = x & 1 ? __builtin_nan("") : 2;
    note(a < b), note(a <= b), note(a > b), note(!(a >= b)), note(a == b), note(a != b);
    note(__builtin_islessgreater(a, b)), note(__builtin_isunordered(a, b));
}

static int classify(int64_t x) {
    switch (x) {
    case INT64_MIN: return 1;
    case -7 ... -2: return 2;
    case -1: return 3;
    case 0: case 2: case 6: return 4;
    case 7: return 5;
    case 63: case 65: case 127: case 100: return 6;
    case 0x80000000 ... 0xfffffff9: return 7;
    case INT64_MAX: return 8;
    }
    switch ((uint8_t)x) {
    case 1: case 3: case 40: case 64: return 9;
    case 250: case 252: case 254: case 255: return 10;
    }
    return 0;
}

int main(void) {
    for (int i = 0; i < WORDS; i++) constant_divisions(words[i]), constant_divisions(words[i] - 1);
    report("constant divisions");
    for (int i = 0; i < WORDS * WORDS; i += 3)
        for (int j = 0; j < WORDS * WORDS; j += 7) wide_pair(i, wide(i), wide(j), wide(i + j));
    report("wide integers");
    for (int i = 0; i < WORDS; i++) conversions(words[i]);
    report("conversions");
    for (int i = 0; i < WORDS; i++) note(classify(words[i] - 1)), note(classify(words[i])), note(classify(words[i] + 1));
    report("switches");
}
