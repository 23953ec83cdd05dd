// libdeflate's Adler-32 on its AVX2 path.
#include "libdeflate/lib/adler32.c"
#include "libdeflate/lib/x86/cpu_features.c"

#include "input.h"

int main(void) {
  adler32_func_t volatile checksum = adler32_x86_avx2;
  uint32_t sum = 1;
  fill_input();
  for (int round = 0; round < 300000; round++) sum = checksum(sum, input, sizeof input);
  printf("%x\n", sum);
}
