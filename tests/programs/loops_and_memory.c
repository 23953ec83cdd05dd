// Loops and memory accesses in the shapes that the optimizer rewrites, next to near misses that it must leave alone.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))

struct point { int x, y; };
struct box { struct point low, high; double weight; char name[5]; };
union word { unsigned long whole; unsigned half[2]; unsigned char byte[8]; double real; void *pointer; };

static struct box grown(struct box b, int by) { b.low.x -= by, b.high.y += by, b.name[3]++; return b; }
static void swap(struct point *p) { struct point old = *p; p->x = old.y, p->y = old.x; }

NOINLINE long boxes(int n) {
    struct box b = {{1, 2}, {3, 4}, 0.5, "abcd"}, other;
    memset(&other, 1, sizeof other);
    for (int i = 0; i < n; i++) {
        if (i % 3) swap(&b.low); else other = b = grown(b, i);
    }
    return b.low.x * 1000 + other.high.y + other.name[3] + (long)(b.weight * 8);
}

NOINLINE long punned(double real, int flip) {
    union word w = {.real = real};
    if (flip) w.byte[7] ^= 0x80;
    w.half[0] += 3;
    return w.whole >> 20 ^ w.byte[0];
}

NOINLINE int either(int which) {
    int a = 1, b = 2, *p = which ? &a : &b;
    *p = 7;
    return a * 10 + b;
}

NOINLINE int overlapping(int *p, int *q, char *bytes) {
    *p = 1, *q = 2;
    int first = *p;
    *bytes = 3;
    return first * 100 + *p;
}

NOINLINE int partly_known(int *p, int set) {
    if (set) *p = 5;
    return *p + 1;
}

NOINLINE int previous_trip(int *a, int n) {
    for (int *p = a; p < a + n - 1; p++) p[1] += p[0];
    return a[n - 1];
}

NOINLINE void last_only(int *a, int n) {
    int i = 0;
    do a[i] = 1, i++; while (i < n);
    a[i - 1] = 2;
}

NOINLINE long guarded(const int *maybe, int divisor, int n) {
    long sum = 0;
    for (int i = 0; i < n; i++) {
        if (maybe) sum += *maybe;
        if (divisor) sum += 1000 / divisor;
    }
    return sum;
}

NOINLINE void accumulate(long *total, const long *values, int n) { for (int i = 0; i < n; i++) *total += values[i]; }

NOINLINE int count_until(long *total, const int *values, int n) {
    for (int i = 0; i < n; i++) {
        *total += values[i];
        if (values[i] < 0) return i;
    }
    return -1;
}

NOINLINE void only_when_odd(long *total, const int *values, int n) {
    for (int i = 0; i < n; i++) if (values[i] & 1) ++*total;
}

NOINLINE int constant_trips(const int *values) {
    int squares[6], sum = 0;
    for (int i = 0; i < 6; i++) squares[i] = values[i] * values[i];
    for (unsigned char c = 250; c != 3; c += 3) sum += c;
    for (int i = 5; i >= 0; i--) {
        if (squares[i] == 9) break;
        sum = sum * 2 + squares[i];
    }
    for (int i = 0; i < 1000; i++) sum = (sum ^ i) % 10007;
    return sum;
}

NOINLINE long columns(const int *matrix, int rows, int width, int from) {
    long sum = 0;
    for (int column = from; column < width; column++)
        for (int row = rows - 1; row >= 0; row--) sum = sum * 3 + matrix[row * width + column];
    for (unsigned i = -2u; i != 3; i++) sum += (unsigned long)i >> 30;
    return sum;
}

NOINLINE unsigned long recoded(unsigned char *p, unsigned v) {
    unsigned little = p[0] | p[1] << 8 | p[2] << 16 | (unsigned)p[3] << 24, big = p[4] << 8 | p[5];
    p[0] = v >> 24, p[1] = v >> 16, p[2] = v >> 8, p[3] = v;
    p[5] = v >> 8, p[4] = v, p[6] = 1, p[7] = 2;
    return (unsigned long)little << 16 ^ big;
}

NOINLINE void fill(char *bytes, int value) { memset(bytes, value, 200); }
NOINLINE int ends(const char *bytes) { return bytes[0] + bytes[199]; }
static int scratch(int value) { char bytes[200]; fill(bytes, value); return ends(bytes); }

NOINLINE int lifetimes(int n) {
    char outer[200];
    fill(outer, 1);
    int sum = scratch(2) + scratch(3);
    while (n--) {
        char first[200];
        fill(first, n);
        { char second[200]; fill(second, 9); sum += ends(second); }
        sum += ends(first);
    }
    return sum + ends(outer);
}

static unsigned long gcd(unsigned long a, unsigned long b) { return b ? gcd(b, a % b) : a; }
NOINLINE int chained(int depth, int *above) { int own = *above + depth; return depth ? chained(depth - 1, &own) + 0 : *above; }

static int calls, never_written = 42;
NOINLINE static int counted(int x) { return calls++, x; }
NOINLINE static int peek(void) { return calls; }
NOINLINE static void keep(int **where, int *what) { *where = what; }

NOINLINE int effects(void) {
    int before = peek(), kept = 1, *alias;
    counted(1);
    keep(&alias, &kept);
    *alias = 2;
    return before * 1000 + peek() * 100 + kept + never_written;
}

int main(void) {
    int values[12] = {2, 4, 3, 6, 5, 8, -1, 1, 9, 7, 2, 2}, cell = 4;
    long longs[4] = {1, 2, 3, 4}, total = 0;
    unsigned char bytes[8] = {1, 2, 3, 0xf4, 5, 6, 7, 8};
    SHOW(boxes(0)); SHOW(boxes(7));
    SHOW(punned(1.5, 0)); SHOW(punned(1.5, 1));
    SHOW(either(0)); SHOW(either(1));
    SHOW(overlapping(&cell, &cell, (char *)&cell));
    SHOW(partly_known(&cell, 0)); SHOW(partly_known(&cell, 1));
    SHOW(guarded(NULL, 0, 5)); SHOW(guarded(&cell, 7, 5));
    accumulate(&longs[2], longs, 4); SHOW(longs[2]);
    SHOW(count_until(&total, values, 3)); SHOW(count_until(&total, values, 12)); SHOW(count_until(NULL, values, 0));
    only_when_odd(NULL, values, 2); only_when_odd(&total, values, 12); SHOW(total);
    SHOW(constant_trips(values)); SHOW(constant_trips(values + 3));
    SHOW(columns(values, 3, 4, 1)); SHOW(columns(values + 2, 2, 4, -2));
    SHOW(previous_trip(values, 12));
    last_only(values, 3); SHOW(values[0] * 100 + values[1] * 10 + values[2]);
    SHOW(recoded(bytes, 0xa1b2c3d4)); SHOW(recoded(bytes, 0)); SHOW(bytes[7]);
    SHOW(lifetimes(4));
    SHOW(gcd(total * 91, 1001)); SHOW(chained(5, &cell));
    SHOW(effects());
    SHOW(strlen("four") + (memcmp(bytes + 6, "\1\3", 2) < 0) + (strcmp("ab", "b") < 0));
    return 0;
}
