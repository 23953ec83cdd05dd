// Operations that see the rounding mode and raise exceptions.
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#ifdef __clang__
#pragma STDC FENV_ACCESS ON
#define OPAQUE
#else
// gcc has no such pragma, and must be kept from folding by other means.
#define OPAQUE volatile
#endif

static void report(const char *what) {
    int raised = fetestexcept(FE_ALL_EXCEPT);
    printf("%s:%s%s%s\n", what, raised & FE_INVALID ? " invalid" : "", raised & FE_INEXACT ? " inexact" : "",
           raised & FE_DIVBYZERO ? " by zero" : "");
    feclearexcept(FE_ALL_EXCEPT);
}

int main(void) {
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    OPAQUE double one = 1, three = 3, zero = 0, nan = NAN, large = 0x1p63, half = 2.5;
    OPAQUE unsigned long odd = 0xfffffffffffff001;
    for (int i = 0; i < 4; i++) {
        fesetround(modes[i]);
        OPAQUE double third = -one / three, root = sqrt(three), wide = odd, whole = rint(half);
        OPAQUE float narrow = third;
        OPAQUE long double longer = (long double)one / three;
        fesetround(FE_TONEAREST);
        printf("%a %a %a %a %a %La\n", third, root, wide, whole, narrow, longer);
    }
    feclearexcept(FE_ALL_EXCEPT);
    OPAQUE double unused = one / zero;
    report("division");
    OPAQUE int truth = nan == one;
    report("equality");
    truth = nan < one;
    report("order");
    OPAQUE unsigned long small = three, top = large;
    report("conversion");
    printf("%d %lu %lu\n", truth, small, top);
    (void)unused;
}
