// Vectors that fit an SSE register, vectors of other shapes, and the common SSE2 intrinsics.
#include <emmintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static volatile uint32_t state = 1;

static void randomize(void *target, size_t size) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)target)[i] = (state = state * 1664525 + 1013904223) >> 24;
}

static void show(const char *name, const void *value, size_t size) {
    for (size_t i = 0; i < size; i++) printf("%02x", ((const uint8_t *)value)[i]);
    printf(" %s\n", name);
}

#define SHOW(expression) do { __auto_type value = (expression); show(#expression, &value, sizeof value); } while (0)

#define INTEGERS(lane, bytes) do { \
        typedef lane vector __attribute__((vector_size(bytes))); \
        vector a, b; \
        randomize(&a, bytes), randomize(&b, bytes); \
        SHOW((a >> 1) - (b >> 2)); SHOW((a & 7) * (b & 15)); SHOW(a / ((b & 63) + 1)); SHOW(~a ^ b); \
        SHOW(a >> (b & 7)); SHOW((a & 3) << 4); SHOW(a < b); SHOW((a & 1) == (b & 1)); \
        a[state % (bytes / sizeof(lane))] = b[1]; \
        SHOW(a); \
    } while (0)

#define FLOATS(lane, integer, bytes) do { \
        typedef lane vector __attribute__((vector_size(bytes))); \
        typedef integer integers __attribute__((vector_size(bytes))); \
        integers i, j; \
        randomize(&i, bytes), randomize(&j, bytes); \
        vector a = __builtin_convertvector(i >> 12, vector), b = __builtin_convertvector((j & 255) + 1, vector); \
        SHOW(-a + b); SHOW(a * b); SHOW(a / b); SHOW(a >= b); SHOW(__builtin_convertvector(a / b, integers)); \
    } while (0)

static void intrinsics(void) {
    __m128i a, b;
    randomize(&a, 16), randomize(&b, 16);
    SHOW(_mm_movemask_epi8(_mm_cmpgt_epi8(a, b))); SHOW(_mm_adds_epi16(a, b)); SHOW(_mm_subs_epu8(a, b));
    SHOW(_mm_madd_epi16(a, b)); SHOW(_mm_mulhi_epu16(a, b)); SHOW(_mm_mul_epu32(a, b)); SHOW(_mm_sad_epu8(a, b));
    SHOW(_mm_avg_epu8(a, b)); SHOW(_mm_min_epi16(a, b)); SHOW(_mm_max_epu8(a, b)); SHOW(_mm_packs_epi32(a, b));
    SHOW(_mm_packus_epi16(a, b)); SHOW(_mm_unpackhi_epi8(a, b)); SHOW(_mm_shuffle_epi32(a, 0x1b));
    SHOW(_mm_shufflehi_epi16(a, 0x72)); SHOW(_mm_srli_si128(a, 3)); SHOW(_mm_srai_epi32(a, 40));
    SHOW(_mm_sll_epi64(a, _mm_cvtsi32_si128(9))); SHOW(_mm_extract_epi16(a, 5)); SHOW(_mm_set1_epi8(state));
    __m128 x = _mm_cvtepi32_ps(_mm_srli_epi32(a, 9)), y = _mm_cvtepi32_ps(_mm_srai_epi32(b, 9));
    SHOW(_mm_sqrt_ps(x)); SHOW(_mm_min_ps(x, y)); SHOW(_mm_cvtps_epi32(_mm_div_ps(x, y))); SHOW(_mm_movemask_ps(y));
    SHOW(_mm_shuffle_ps(x, y, 0x9c)); SHOW(_mm_add_ss(x, y)); SHOW(_mm_comilt_ss(x, y)); SHOW(_mm_cvtps_pd(y));
}

int main(void) {
    INTEGERS(int8_t, 16); INTEGERS(uint8_t, 16); INTEGERS(int16_t, 16); INTEGERS(uint32_t, 16); INTEGERS(int64_t, 16);
    INTEGERS(uint8_t, 4); INTEGERS(uint16_t, 8); INTEGERS(int32_t, 32); INTEGERS(uint64_t, 64);
    FLOATS(float, int32_t, 16); FLOATS(double, int64_t, 16); FLOATS(float, int32_t, 8); FLOATS(double, int64_t, 32);
    intrinsics();
}
