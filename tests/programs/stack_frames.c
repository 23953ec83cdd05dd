// flags: -fstack-protector-strong -fstack-clash-protection
// Frames that grow, are over-aligned or huge, and the ways of leaving them.
#include <alloca.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

NOINLINE static long total(const int *values, int count, int a, int b, int c, int d, int e, int f) {
    long sum = a + b + c + d + e + f;
    while (count--) sum += values[count];
    return sum;
}

NOINLINE static long growing(int rounds) {
    _Alignas(128) int fixed[4] = {rounds};
    long sum = (uintptr_t)fixed % 128;
    char *kept = strcpy(alloca(rounds + 8), "kept");
    for (int round = 1; round <= rounds; round++) {
        int values[round % 50 * 100 + 1];
        for (unsigned i = 0; i < sizeof values / sizeof *values; i++) values[i] = i ^ round;
        sum += total(values, sizeof values / sizeof *values, 1, 2, 3, 4, 5, fixed[0]);
    }
    return sum + strlen(kept);
}

NOINLINE static long huge(int seed) {
    int values[300000];
    for (int i = 0; i < 300000; i++) values[i] = seed + i % 7;
    return total(values, 300000, 0, 0, 0, 0, 0, 0);
}

static jmp_buf escape;
static void *light_escape[5];

NOINLINE static void descend(int depth, int value) {
    char padding[depth + 1];
    snprintf(padding, sizeof padding, "%d", depth);
    if (depth == 0) longjmp(escape, value);
    descend(depth - 1, value);
    puts(padding);
}

NOINLINE static int retries(int limit) {
    volatile int attempts = 0;
    int unchanged = limit * 11;
    if (setjmp(escape) < limit) descend(5, ++attempts);
    return attempts + unchanged;
}

NOINLINE static void leave_lightly(void) { __builtin_longjmp(light_escape, 1); }

NOINLINE static int light(int value) {
    if (__builtin_setjmp(light_escape)) return value * 2;
    leave_lightly();
    return -1;
}

NOINLINE static int interpret(const char *program) {
    static void *const targets[] = {&&stop, &&increment, &&twice};
    static const int distances[] = {&&stop - &&stop, &&increment - &&stop, &&twice - &&stop};
    int value = 0;
    goto *targets[*program++ - '0'];
increment:
    value++;
    goto *(&&stop + distances[*program++ - '0']);
twice:
    value *= 2;
    goto *targets[*program++ - '0'];
stop:
    return value;
}

NOINLINE static void *caller_address(void) { return __builtin_return_address(0); }
NOINLINE static int is_deeper(char *outer) { return (char *)__builtin_frame_address(0) < outer; }

int main(void) {
    printf("%ld %ld\n", growing(3000), huge(2));
    printf("%d %d %d\n", retries(4), light(21), interpret("1122120"));
    printf("%d %d\n", (uintptr_t)caller_address() - (uintptr_t)main < 100000, is_deeper(__builtin_frame_address(0)));
}
