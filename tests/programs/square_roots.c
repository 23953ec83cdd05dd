// `sqrt` sets errno for a negative number, and only then.
#include <errno.h>
#include <math.h>
#include <stdio.h>

static volatile double numbers[] = {2, 0, -0.0, -1, 1e-320, INFINITY, -INFINITY, NAN};

int main(void) {
    for (int i = 0; i < 8; i++) {
        errno = 0;
        double wide = sqrt(numbers[i]);
        int first = errno;
        errno = 0;
        float narrow = sqrtf(sqrtf(numbers[i]));
        int second = errno;
        printf("%a %d %a %d\n", isnan(wide) ? 7 : wide, first == EDOM, isnan(narrow) ? 7 : narrow, second == EDOM);
    }
}
