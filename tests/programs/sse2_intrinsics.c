/* Every SSE and SSE2 intrinsic that reaches the compiler as an instruction of its own, on ordinary and edge values. */
#include <emmintrin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void show(const char *name, const void *value, size_t size) {
    printf("%-36s", name);
    for (size_t at = 0; at < size; at++) printf("%02x", ((const unsigned char *)value)[at]);
    printf("\n");
}

#define SHOW(expression)                           \
    do {                                           \
        __typeof__(expression) value = expression; \
        show(#expression, &value, sizeof value);   \
    } while (0)

__attribute__((noinline)) static void integers(__m128i a, __m128i b, int count) {
    __m128i counts = _mm_cvtsi32_si128(count);
    SHOW(_mm_movemask_epi8(a));
    SHOW(_mm_movemask_epi8(_mm_cmpeq_epi8(a, b)));
    SHOW(_mm_packs_epi16(a, b)); SHOW(_mm_packs_epi32(a, b)); SHOW(_mm_packus_epi16(a, b));
    SHOW(_mm_avg_epu8(a, b)); SHOW(_mm_avg_epu16(a, b)); SHOW(_mm_sad_epu8(a, b));
    SHOW(_mm_madd_epi16(a, b)); SHOW(_mm_mulhi_epi16(a, b)); SHOW(_mm_mulhi_epu16(a, b)); SHOW(_mm_mul_epu32(a, b));
    SHOW(_mm_adds_epi8(a, b)); SHOW(_mm_adds_epu16(a, b)); SHOW(_mm_subs_epi16(a, b)); SHOW(_mm_subs_epu8(a, b));
    SHOW(_mm_max_epu8(a, b)); SHOW(_mm_min_epi16(a, b));
    SHOW(_mm_slli_epi16(a, count)); SHOW(_mm_srli_epi32(a, count)); SHOW(_mm_srai_epi16(a, count));
    SHOW(_mm_slli_epi64(a, 33)); SHOW(_mm_srli_epi16(a, 16)); SHOW(_mm_srai_epi32(a, 40));
    SHOW(_mm_sll_epi32(a, counts)); SHOW(_mm_srl_epi64(a, counts)); SHOW(_mm_sra_epi32(a, counts)); SHOW(_mm_sra_epi16(a, b));
    SHOW(_mm_slli_si128(a, 3)); SHOW(_mm_srli_si128(a, 5)); SHOW(_mm_shufflehi_epi16(a, 0x1b)); SHOW(_mm_unpackhi_epi8(a, b));
    SHOW(_mm_cvtepi32_ps(a)); SHOW(_mm_cvtepi32_pd(a));

    char bytes[16];
    memset(bytes, 0x55, sizeof bytes);
    _mm_maskmoveu_si128(a, b, bytes);
    _mm_sfence(), _mm_clflush(bytes), _mm_mfence(), _mm_lfence(), _mm_pause();
    show("maskmove", bytes, sizeof bytes);
}

__attribute__((noinline)) static void singles(__m128 a, __m128 b) {
    SHOW(_mm_movemask_ps(a));
    SHOW(_mm_min_ps(a, b)); SHOW(_mm_max_ps(a, b)); SHOW(_mm_min_ss(a, b)); SHOW(_mm_max_ss(a, b));
    SHOW(_mm_rcp_ps(b)); SHOW(_mm_rsqrt_ps(b)); SHOW(_mm_rcp_ss(b)); SHOW(_mm_rsqrt_ss(b)); SHOW(_mm_sqrt_ss(b));
    SHOW(_mm_cmplt_ps(a, b)); SHOW(_mm_cmpnle_ps(a, b)); SHOW(_mm_cmpunord_ps(a, b));
    SHOW(_mm_cmpeq_ss(a, b)); SHOW(_mm_cmpge_ss(a, b)); SHOW(_mm_cmpneq_ss(a, b)); SHOW(_mm_cmpord_ss(a, b));
    SHOW(_mm_comigt_ss(a, b)); SHOW(_mm_ucomige_ss(a, b));
    SHOW(_mm_cvtss_si32(a)); SHOW(_mm_cvttss_si32(a)); SHOW(_mm_cvtss_si64(a)); SHOW(_mm_cvttss_si64(a));
    SHOW(_mm_cvtps_epi32(a)); SHOW(_mm_cvttps_epi32(a)); SHOW(_mm_cvtps_pd(a));
}

__attribute__((noinline)) static void doubles(__m128d a, __m128d b) {
    SHOW(_mm_movemask_pd(a));
    SHOW(_mm_min_pd(a, b)); SHOW(_mm_max_pd(a, b)); SHOW(_mm_min_sd(a, b)); SHOW(_mm_max_sd(a, b));
    SHOW(_mm_cmple_pd(a, b)); SHOW(_mm_cmpnlt_sd(a, b)); SHOW(_mm_cmple_sd(a, b));
    SHOW(_mm_comigt_sd(a, b)); SHOW(_mm_ucomige_sd(a, b));
    SHOW(_mm_cvtsd_si32(a)); SHOW(_mm_cvttsd_si32(a)); SHOW(_mm_cvtsd_si64(a)); SHOW(_mm_cvttsd_si64(a));
    SHOW(_mm_cvtpd_epi32(a)); SHOW(_mm_cvttpd_epi32(a)); SHOW(_mm_cvtpd_ps(a)); SHOW(_mm_cvtsd_ss(_mm_set1_ps(3), a));
}

static volatile int counts[] = {0, 5, 17, 64, 300};
static volatile float floats[] = {2.5f, -3.5f, 1e30f, NAN, 0.0f, -0.0f, 7.0f};

int main(void) {
    unsigned state = 1;
    for (int round = 0; round < 5; round++) {
        unsigned words[8];
        for (int at = 0; at < 8; at++) words[at] = (state = state * 1664525 + 1013904223) | (round & 1 ? 0x80007f00 : 0);
        integers(_mm_loadu_si128((__m128i *)words), _mm_loadu_si128((__m128i *)words + 1), counts[round]);
        singles(_mm_setr_ps(floats[round], floats[round + 1], floats[round + 2], 1), _mm_setr_ps(2.5f, floats[4], floats[6], 9));
        doubles(_mm_setr_pd(floats[round], floats[round + 2]), _mm_setr_pd(floats[0], floats[4]));
    }
    unsigned control = _mm_getcsr();
    _mm_setcsr(control | _MM_FLUSH_ZERO_ON);
    SHOW(_mm_getcsr() & _MM_FLUSH_ZERO_MASK);
    _mm_setcsr(control);
    return 0;
}
