// Counts the ways to place N queens, with a bit for each attacked column and diagonal.
#include <stdio.h>

static unsigned lowest_bit(unsigned bits) { return bits & -bits; }

static long place(unsigned board, unsigned columns, unsigned left, unsigned right) {
    if (columns == board) return 1;
    long ways = 0;
    for (unsigned free = board & ~(columns | left | right); free; free &= free - 1) {
        unsigned queen = lowest_bit(free);
        ways += place(board, columns | queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return ways;
}

long queens(int size) { return place((1u << size) - 1, 0, 0, 0); }

int main(void) {
    for (int size = 4; size <= 10; size += 2) printf("%d queens: %ld\n", size, queens(size));
    return 0;
}
