// Runs each CASE on the same operands, and prints a hash of its results and of the memory that it may write.
#include <cpuid.h>
#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 96, OPERANDS = 64 };

static _Alignas(64) unsigned char operands[OPERANDS][64], memory[1024], result[64];
static _Alignas(64) int32_t indices_4[16];
static _Alignas(64) int64_t indices_8[8];
static uint64_t state, hash;

static uint64_t next(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state ^ state >> 29;
}

// Random bytes, small numbers, or the integers and floating-point numbers at which arithmetic goes wrong.
static void fill(unsigned char *bytes) {
  static const double numbers[] = {0.0, -0.0, 1, -1, 0.5, 1.5, 2.5, -3.75, 255, 65504, 2147483648.0, -1e19, 1e-40, 1 / 0.0, -1 / 0.0, 0 / 0.0};
  int kind = next() % 6, size = kind == 4 ? 4 : kind == 5 ? 8 : 1 << next() % 4;
  for (int at = 0; at < 64; at += size) {
    uint64_t sign = 1ull << (8 * size - 1), bounds[] = {0, 1, -1, sign, sign - 1, 8 * size - 1, 8 * size};
    uint64_t bits = kind < 2 ? next() : kind == 2 ? next() % 20 : bounds[next() % 7];
    double wide = next() % 2 ? numbers[next() % 16] : (int32_t)next() / 4096.0;
    float narrow = wide;
    memcpy(bytes + at, kind == 4 ? (void *)&narrow : kind == 5 ? (void *)&wide : &bits, size);
  }
}

static void mix(const unsigned char *bytes, size_t count) {
  while (count--) hash = (hash ^ *bytes++) * 1099511628211u;
}

// Which NaN an operation gives depends on the order of its operands, which a compiler may change.
static void settle_nans(int size) {
  for (int at = 0; size && at < 64; at += size) {
    uint64_t bits = 0;
    memcpy(&bits, result + at, size);
    if (size == 4 ? (bits & 0x7fffffff) > 0x7f800000 : bits << 1 > 0xffeull << 52) memset(result + at, 0xff, size);
  }
}

static void run(const char *name, int is_supported, int (*compute)(void)) {
  if (!is_supported) return (void)printf("%s not run\n", name);
  state = hash = 1;
  for (int round = 0; round < ROUNDS; round++) {
    for (int number = 0; number < (strstr(name, "_set") ? OPERANDS : 8); number++) fill(operands[number]);
    if (round % 8 == 0) memcpy(operands[1], operands[0], 48);
    for (int at = 0; at < sizeof memory; at += 64) memcpy(memory + at, operands[7 - at / 64 % 4], 64);
    for (int lane = 0; lane < 16; lane++) indices_8[lane / 2] = indices_4[lane] = next() % 64;
    memset(result, 0, sizeof result);
    settle_nans(compute());
    mix(result, sizeof result);
    mix(memory, sizeof memory);
  }
  printf("%s %016llx\n", name, (unsigned long long)hash);
}

#define HAS(feature) (__builtin_cpu_init(), __builtin_cpu_supports(feature))
#define OPERAND(type, number) (*(type *)operands[number])
#define INDICES(type, size) (*(type *)indices_##size)
#define FLOAT_SIZE(value) \
  _Generic(value, float: 4, __m128: 4, __m256: 4, __m512: 4, double: 8, __m128d: 8, __m256d: 8, __m512d: 8, default: 0)
#define RESULT(type, call) type value = call; memcpy(result, &value, sizeof value); size = FLOAT_SIZE(value)
#define CASE(name, features, is_supported, body) \
  __attribute__((target(features), noinline)) static int compute##name(void) { int size = 0; body; return size; } \
  __attribute__((constructor)) static void check##name(void) { run(#name, is_supported, compute##name); }

int main(void) {}
