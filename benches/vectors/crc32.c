// libdeflate's CRC-32 on its AVX2 path, or with 128-bit multiplications where the processor has no wider ones.
#include "libdeflate/lib/crc32.c"
#include "libdeflate/lib/x86/cpu_features.c"

#include "input.h"

int main(void) {
  crc32_func_t volatile checksum = __builtin_cpu_supports("vpclmulqdq") ? crc32_x86_vpclmulqdq_avx2 : crc32_x86_pclmulqdq_avx;
  uint32_t sum = 0;
  fill_input();
  for (int round = 0; round < 150000; round++) sum = checksum(sum, input, sizeof input);
  printf("%x\n", sum);
}
