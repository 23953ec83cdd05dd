// libsodium's ChaCha20 on its AVX2 path.
#define CONFIGURED 1
#define NATIVE_LITTLE_ENDIAN 1
#define HAVE_AVX2INTRIN_H 1
#define HAVE_EMMINTRIN_H 1
#define HAVE_SMMINTRIN_H 1
#define HAVE_TMMINTRIN_H 1
#include "crypto_stream/chacha20/dolbeau/chacha20_dolbeau-avx2.c"

#include "input.h"

void sodium_memzero(void *const bytes, const size_t count) { explicit_bzero(bytes, count); }
void sodium_misuse(void) { abort(); }

int main(void) {
  crypto_stream_chacha20_implementation *volatile cipher = &crypto_stream_chacha20_dolbeau_avx2_implementation;
  const unsigned char key[32] = {1, 2, 3}, nonce[8] = {4, 5};
  fill_input();
  for (int round = 0; round < 25000; round++) cipher->stream_xor_ic(input, input, sizeof input, nonce, round, key);
  printf("%x %x\n", input[0], input[sizeof input - 1]);
}
