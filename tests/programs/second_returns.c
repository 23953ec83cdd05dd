// Memory that is written between setjmp and longjmp keeps its value, however little else can reach it.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf back;
static int hidden;

__attribute__((noinline)) static void add_and_leave(int *to, int amount) {
    *to += amount;
    hidden += amount;
    longjmp(back, 1);
}

__attribute__((noinline)) static int through_restrict(int *restrict count) {
    *count = 1;
    if (!setjmp(back)) add_and_leave(count, 20);
    return *count;
}

__attribute__((noinline)) static int on_the_heap(void) {
    int *cell = calloc(1, sizeof *cell);
    setjmp(back);
    if (*cell < 300) add_and_leave(cell, 100);
    return *cell;
}

__attribute__((noinline)) static int stored_before_leaving(void) {
    int *cell = malloc(sizeof *cell);
    *cell = 0;
    if (setjmp(back)) return *cell;
    *cell = 5;
    add_and_leave(&(int){0}, 1);
    *cell = 6;
    return -1;
}

int main(void) {
    printf("%d\n", through_restrict(&(int){0}));
    printf("%d\n", on_the_heap());
    printf("%d\n", stored_before_leaving());
    printf("%d\n", hidden);
}
