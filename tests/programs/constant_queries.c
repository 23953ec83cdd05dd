/* Whichever way these questions are answered, code that the answer rules out must vanish or never run. */
#include <stdio.h>

extern void never_defined(void);

static inline __attribute__((always_inline)) int checked_shift(int value, int count) {
#ifdef __OPTIMIZE__
    if (__builtin_constant_p(count) && count > 31) never_defined();
#endif
    return value << count;
}

static char global[24];
static volatile int unknown = 3;

int main(void) {
    char local[10];
    printf("%d %d %d\n", checked_shift(1, 4), checked_shift(1, unknown), __builtin_constant_p(unknown));
    char *inside = local + 3, *further = global + 20;
    size_t sizes[] = {__builtin_object_size(inside, 0), __builtin_object_size(further, 0)};
    printf("%d %d\n", sizes[0] == 7 || sizes[0] == (size_t)-1, sizes[1] == 4 || sizes[1] == (size_t)-1);
    return 0;
}
