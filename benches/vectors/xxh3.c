// xxHash's XXH3 on its AVX2 path.
#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#define XXH_VECTOR 2
#include "src/c/xxhash.h"

#include "input.h"

int main(void) {
  fill_input();
  for (int round = 0; round < 300000; round++) input[round % 256] ^= XXH3_64bits(input, sizeof input);
  printf("%llx\n", (unsigned long long)XXH3_64bits(input, sizeof input));
}
