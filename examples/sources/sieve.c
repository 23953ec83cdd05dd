// Counts the primes below a million with a bit sieve, and finds the widest gap between them.
#include <stdio.h>

enum { LIMIT = 1000000 };

static unsigned char composite[LIMIT / 8];

static int is_marked(unsigned n) { return composite[n / 8] >> n % 8 & 1; }

static void mark(unsigned n) { composite[n / 8] |= 1 << n % 8; }

static void sieve(void) {
    for (unsigned n = 2; n * n < LIMIT; n++)
        if (!is_marked(n))
            for (unsigned multiple = n * n; multiple < LIMIT; multiple += n) mark(multiple);
}

int main(void) {
    unsigned count = 0, last = 2, gap = 0;
    sieve();
    for (unsigned n = 2; n < LIMIT; n++) {
        if (is_marked(n)) continue;
        count++;
        if (n - last > gap) gap = n - last;
        last = n;
    }
    printf("%u primes, widest gap %u\n", count, gap);
    return 0;
}
