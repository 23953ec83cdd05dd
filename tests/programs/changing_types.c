// Allocated memory has the type of whatever was stored in it last, so writes of different types keep their order.
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
enum { COUNT = 40 };

NOINLINE void counts_and_then_measures(int *count, float *measures, int trips) {
    for (int trip = 0; trip < trips; trip++) *count = trip, measures[trip] = 2.5f;
}

NOINLINE void borrows_a_cell(int *cell, float *borrowed) {
    int saved = *cell;
    *borrowed = 0.75f;
    *cell = saved;
}

NOINLINE void fills_both(int *wholes, float *halves, int count) {
    for (int at = 0; at < count; at++) wholes[at] = 7, halves[at] = 0.5f;
}

NOINLINE void clears_behind(int *cleared, const float *source, float *restrict copy, int count) {
    for (int at = 0; at < count; at++) cleared[at] = 0, copy[at] = source[at];
}

static void show(const void *memory) {
    for (int at = 0; at < 4 * COUNT; at++) printf("%02x", ((const unsigned char *)memory)[at]);
    puts("");
}

int main(int one, char **arguments) {
    void *memory = calloc(COUNT + 1, 4);
    int *wholes = memory;
    float *reals = memory, copy[COUNT];
    counts_and_then_measures(wholes + 2, reals, 3 * one);
    show(memory);
    *wholes = 9;
    borrows_a_cell(wholes, reals);
    show(memory);
    fills_both(wholes, reals + 1, COUNT * one);
    show(memory);
    for (int at = 0; at <= COUNT; at++) reals[at] = at;
    clears_behind(wholes, reals + 1, copy, COUNT * one);
    show(copy);
}
