// A buffer that fits the second-level cache, so that the instructions and not the memory set the pace.
#include <stdint.h>
#include <stdio.h>

static unsigned char input[1 << 16];

static void fill_input(void) {
  uint32_t state = 1;
  for (size_t at = 0; at < sizeof input; at++) input[at] = (state = state * 1664525 + 1013904223) >> 24;
}
