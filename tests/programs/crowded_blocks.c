// So many values are live in so many blocks that the allocator keeps most of them in slots between blocks.
#include <stdio.h>

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
    TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define ALL(X) HUNDRED(X, 1) HUNDRED(X, 2)

static volatile unsigned source = 5;

#define DEFINE(n) unsigned whole##n = source++; double real##n = source;
#define CHANGE(n) if (source++ % 3 == n % 3 || round == n % 2) whole##n += source, real##n += whole150;
#define USE(n) sum = sum * 33 + whole##n + (unsigned)real##n;

int main(void) {
    unsigned sum = 0;
    ALL(DEFINE)
    for (unsigned round = 0; round < source % 2 + 3; round++) { HUNDRED(CHANGE, 1) }
    ALL(USE)
    printf("%u\n", sum);
}
