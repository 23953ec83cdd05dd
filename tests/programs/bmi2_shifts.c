// Shifts in a function that may use BMI2.
#include <stdint.h>
#include <stdio.h>

#define SHIFTS                                                                                         \
    uint64_t sum = (wide << count) + (wide >> count) + (uint64_t)((int64_t)wide >> count);             \
    uint32_t narrow = wide;                                                                            \
    sum = sum * 31 + (narrow << count % 32) + (narrow >> count % 32) + ((int32_t)narrow >> count % 32); \
    return sum * 31 + (uint8_t)((uint8_t)wide >> count % 8) + (int16_t)((int16_t)wide >> count % 16)

__attribute__((target("bmi2"), noinline)) static uint64_t with(uint64_t wide, unsigned count) { SHIFTS; }
__attribute__((noinline)) static uint64_t without(uint64_t wide, unsigned count) { SHIFTS; }

int main(void) {
    for (unsigned count = 0; count < 64; count++) {
        uint64_t wide = 0x9e3779b97f4a7c15 * (count + 1);
        printf("%llx\n", (unsigned long long)(__builtin_cpu_supports("bmi2") ? with : without)(wide, count));
    }
}
