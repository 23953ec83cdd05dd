// Structs by value and returned, bit-fields, unions, complex numbers and variadic calls.
#include <complex.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

struct pair { float x, y; };
struct mixed { double weight; char tag[3]; };
struct big { long values[9]; };
struct __attribute__((packed)) header { unsigned kind : 3; int delta : 11; unsigned long long stamp : 41; char last; };
struct aligned { _Alignas(64) int value; };

NOINLINE struct pair swapped(struct pair p) { return (struct pair){p.y, p.x}; }
NOINLINE struct mixed heavier(struct mixed m, int by) { m.weight += by, m.tag[1]++; return m; }
NOINLINE int unwrap(char before, struct aligned a) { return before + a.value + (int)((unsigned long)&a % 64); }

NOINLINE struct big rotated(struct big b) {
    long first = b.values[0];
    memmove(b.values, b.values + 1, 8 * sizeof(long));
    b.values[8] = first;
    return b;
}

NOINLINE void advance(struct header *h) { h->kind += 5, h->delta -= 1000, h->stamp *= 1000003; }

static double sum_list(const char *kinds, va_list list) {
    double total = 0;
    for (; *kinds; kinds++) {
        switch (*kinds) {
        case 'i': total += va_arg(list, int); break;
        case 'd': total += va_arg(list, double); break;
        case 'L': total += va_arg(list, long double); break;
        case 'p': total += va_arg(list, struct pair).y; break;
        case 'm': total += va_arg(list, struct mixed).tag[0]; break;
        case 'b': total += va_arg(list, struct big).values[8]; break;
        }
    }
    return total;
}

NOINLINE double sum_twice(const char *kinds, ...) {
    va_list list, copy;
    va_start(list, kinds);
    va_copy(copy, list);
    double total = sum_list(kinds, list) + sum_list(kinds, copy);
    va_end(copy);
    va_end(list);
    return total;
}

NOINLINE long double complex combine(float complex a, double complex b) { return a * b / (1 + I); }

int main(void) {
    struct pair p = swapped((struct pair){1.5f, -2});
    struct mixed m = heavier((struct mixed){0.25, "ab"}, 3);
    struct big b = {{1, 2, 3, 4, 5, 6, 7, 8, 9}}, r = rotated(rotated(b));
    printf("%g %g %g %s %ld %ld %d\n", p.x, p.y, m.weight, m.tag, b.values[0], r.values[8], unwrap(1, (struct aligned){2}));

    struct header h = {6, 20, 99999999, 'z'};
    for (int round = 0; round < 3; round++) {
        advance(&h);
        printf("%d %d %llu %c\n", h.kind, h.delta, (unsigned long long)h.stamp, h.last);
    }

    union { float number; unsigned bits; unsigned char bytes[4]; } pun = {.number = -0.75f};
    pun.bytes[0] |= 1;
    printf("%x %a\n", pun.bits, pun.number);

    printf("%g\n", sum_twice("idLpmbiiiidddddddd", 1, 2.0, 3.0L, p, m, r, 4, 5, 6, 7, .5, .5, .5, .5, .5, .5, .5, .25));
    long double complex z = combine(2 + 2 * I, 3 - 4 * I);
    printf("%Lg %Lg\n", creall(z), cimagl(z));
}
