// Switches that only pick constants, in each form that they may take.
#include <stdio.h>

#define KEEP __attribute__((noinline))

KEEP int bytes(unsigned char x) {
    switch (x) {
    case 3: return 200; case 4: return 17; case 5: return 255; case 7: return 0; case 8: return 91;
    case 9: return 34; case 10: return 92; case 12: return 1; case 13: return 128; case 14: return 10;
    default: return 77;
    }
}

KEEP long negative(int x) {
    switch (x) {
    case -2: return -5; case -1: return 1L << 40; case 0: return -(1L << 50); case 1: return 3; case 3: return 9;
    default: return -1;
    }
}

KEEP double floats(long x, float *other) {
    double result;
    switch (x) {
    case 100: result = 0.5, *other = -0.0f; break;
    case 101: result = -7.25, *other = 3; break;
    case 102: result = 1e300, *other = 1e-30f; break;
    case 104: result = 2, *other = 8; break;
    default: result = 0, *other = 1;
    }
    return result;
}

int main(void) {
    for (int x = -4; x < 18; x++) {
        float other;
        double result = floats(x + 98, &other);
        printf("%d %ld %a %a\n", bytes(x), negative(x), result, other);
    }
}
