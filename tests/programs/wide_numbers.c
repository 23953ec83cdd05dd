// 128-bit integers, the wider and narrower floating-point types, and the overflow and bit builtins.
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>

typedef unsigned __int128 u128;

static volatile long samples[] = {0, 1, -1, 3, -77, 255, 65536, INT_MAX, INT_MIN, 0x123456789abcdef, LONG_MAX, LONG_MIN};
enum { COUNT = sizeof samples / sizeof *samples };
static uint64_t digest;

static void mix(u128 value) { digest = (digest ^ (uint64_t)value ^ (uint64_t)(value >> 64) * 31) * 0x100000001b3 + (digest >> 29); }

static void over_pairs(const char *name, void (*check)(long, long)) {
    digest = 0;
    for (int i = 0; i < COUNT * COUNT; i++) check(samples[i / COUNT], samples[i % COUNT]);
    printf("%s %016lx\n", name, digest);
}

static void wide(long a, long b) {
    __int128 x = (__int128)a * b + a, y = (u128)b << 40 | 1;
    mix(x), mix((u128)x * y), mix(x / y), mix(x % y), mix((u128)x / (u128)y), mix(-(u128)x);
    mix(x >> (b & 127)), mix((u128)x >> (b & 127)), mix((u128)x << (a & 127));
    mix((x < y) + 2 * ((u128)x < (u128)y) + 4 * (x == y));
    mix((__int128)((double)x / 4)), mix((u128)((long double)(u128)y / 3));
}

#define CHECK_OVERFLOW(type) do { \
        type x = a, y = b, result; \
        mix(__builtin_add_overflow(x, y, &result)), mix(result); \
        mix(__builtin_sub_overflow(x, y, &result)), mix(result); \
        mix(__builtin_mul_overflow(x, y, &result)), mix(result); \
    } while (0)

static void overflow(long a, long b) {
    CHECK_OVERFLOW(int8_t); CHECK_OVERFLOW(uint8_t); CHECK_OVERFLOW(int16_t); CHECK_OVERFLOW(uint16_t);
    CHECK_OVERFLOW(int); CHECK_OVERFLOW(unsigned); CHECK_OVERFLOW(long); CHECK_OVERFLOW(uint64_t);
    CHECK_OVERFLOW(__int128); CHECK_OVERFLOW(u128);
    // Operands of mixed signs are widened to 33 and 65 bits.
    int narrow;
    uint64_t unsigned_result;
    mix(__builtin_add_overflow((unsigned)a, (int)b, &narrow)), mix(narrow);
    mix(__builtin_mul_overflow(a, (uint64_t)b, &unsigned_result)), mix(unsigned_result);
}

static void bits(long a, long b) {
    uint64_t x = a ^ (uint64_t)b << 7;
    mix(__builtin_popcountl(x)), mix(__builtin_popcount(x)), mix(__builtin_parityl(x)), mix(__builtin_ffsl(x));
    mix(__builtin_clzl(x | 1)), mix(__builtin_clz(x | 1)), mix(__builtin_ctzl(x | 1ul << 63)), mix(__builtin_clrsbl(x));
    mix(__builtin_bswap16(x)), mix(__builtin_bswap32(x)), mix(__builtin_bswap64(x));
    mix(x << (b & 63) | x >> (-(uint64_t)b & 63));
}

static void floating(long a, long b) {
    long double extended = (long double)a / ((long double)b + 0.5L);
    __float128 quad = (__float128)a * b + 0.125;
    _Float16 half = (a % 2000) / 8.0f;
    mix((long)fmodl(extended * 1024, 1e9L)), mix((uint64_t)fabsl(extended / 4)), mix(extended < a), mix(!!signbit(extended));
    mix((__int128)(quad / 7)), mix(quad > extended), mix((long)((float)half * 64));
    mix((uint64_t)((double)(uint64_t)a / 2)), mix((uint64_t)((float)(uint64_t)b / 2));
    double x = (double)(a % 1000) / (b % 7);
    mix(!!isnan(x) + 2 * !!isinf(x) + 4 * isless(x, 3.0) + 8 * (x != x));
    if (isfinite(x)) mix((long)floor(x)), mix((long)ceil(x)), mix(lround(x)), mix((long)copysign(fmax(x, 2), -x - 0.1));
}

int main(void) {
    over_pairs("wide", wide);
    over_pairs("overflow", overflow);
    over_pairs("bits", bits);
    over_pairs("floating", floating);
}
