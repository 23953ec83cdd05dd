// Functions for several instruction sets in one unit, of which the program runs those that the processor has.
#include <alloca.h>
#include <immintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef uint32_t Words __attribute__((vector_size(64)));

static void show(const char *name, const void *bytes, size_t count) {
  uint32_t hash = 0;
  for (size_t at = 0; at < count; at++) hash = hash * 31 + ((const unsigned char *)bytes)[at];
  printf("%s %08x\n", name, hash);
}

// More values than registers stay live round a loop and across a call.
#define CROWDED(name, features) \
  __attribute__((target(features), noinline)) static void name(int rounds) { \
    Words v[10]; \
    for (int n = 0; n < 160; n++) v[n / 16][n % 16] = n * 2654435761u; \
    Words a = v[0], b = v[1], c = v[2], d = v[3], e = v[4], f = v[5], g = v[6], h = v[7], i = v[8], j = v[9]; \
    for (int round = 0; round < rounds; round++) { \
      Words first = a; \
      a = b + (c >> 3), b = c ^ d, c = d * e, d = e - f, e = f << 8 | f >> 24, f = g + h, g = h ^ (Words)(i > j), h = i, i = j, j = first; \
      if (round == 5) show("midway", &round, sizeof round); \
    } \
    a += b + c + d + e + f + g + h + i + j; \
    show(#name, &a, sizeof a); \
  }

CROWDED(crowded_sse2, "sse2")
CROWDED(crowded_avx, "avx")
CROWDED(crowded_avx2, "avx2")
CROWDED(crowded_avx512, "avx512f")

__attribute__((target("avx2"), noinline)) static __m256i
many(__m256i a, __m256i b, __m256i c, __m256i d, __m256i e, __m256i f, __m256i g, __m256i h, int shift, __m256i i, __m256i j) {
  return _mm256_slli_epi32(a + b + c + d + e + f + g + h, shift) ^ (i - j);
}

__attribute__((target("avx2"), noinline)) static void frames(int bytes) {
  __m256i aligned[3];
  char *more = bytes ? alloca(bytes) : "";
  for (int n = 0; n < 3; n++) aligned[n] = _mm256_set1_epi32(n + bytes);
  __asm__ volatile("" : : "r"(aligned), "r"(more) : "memory");
  __m256i x = aligned[1], y = aligned[2], sum = many(x, y, x, y, x, y, x, y, 3, y, x);
  __asm__("vpshufb %2, %1, %0" : "=x"(sum) : "x"(sum), "xm"(y));
  show("frames", &sum, sizeof sum);
  printf("aligned %d\n", (int)((uintptr_t)aligned % 32));
}

__attribute__((target("bmi,bmi2,movbe"), noinline)) static uint64_t bits(uint64_t x, uint64_t y, uint32_t *place) {
  *place = __builtin_bswap32(*place) + 1;
  place[1] = __builtin_bswap32(x);
  return (x & (x - 1)) + (x & -x) * 3 + (x ^ (x - 1)) * 5 + (~x & y) * 7 + (y & ((1ull << x % 64) - 1)) + (y << 13 | y >> 51);
}

__attribute__((target_clones("default", "avx2"))) int cloned(const int *numbers, int count) {
  int sum = 0;
  for (int n = 0; n < count; n++) sum += numbers[n] * n;
  return sum;
}

int main(int count, char **words) {
  crowded_sse2(count + 9);
  if (__builtin_cpu_supports("avx")) crowded_avx(count + 9);
  if (__builtin_cpu_supports("avx512f")) crowded_avx512(count + 9);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    uint32_t place[2] = {0x01020304};
    crowded_avx2(count + 9);
    frames(count - 1);
    frames(count + 40);
    printf("%llx\n", (unsigned long long)bits(0x123456789abcde8 * count, 0xfedcba9876543210, place));
    show("swapped", place, sizeof place);
  }
  printf("%d\n", cloned((int[]){1, 2, 3, 4}, 4));
}
