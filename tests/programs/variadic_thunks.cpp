// A call through a second base class passes every argument on: in registers of both kinds, and on the stack.
#include <cstdarg>
#include <cstdio>

struct First {
    long padding = 1;
    virtual ~First() {}
};

struct Summer {
    virtual double sum(int pairs, ...) = 0;
};

struct Both : First, Summer {
    double start = 0.5;
    double sum(int pairs, ...) override {
        va_list list;
        va_start(list, pairs);
        double total = start;
        while (pairs--) {
            total += va_arg(list, int);
            total *= va_arg(list, double);
        }
        va_end(list);
        return total;
    }
};

int main() {
    Both both;
    Summer *volatile summer = &both;
    std::printf("%g\n", summer->sum(9, 1, 1.5, 2, 2.5, 3, .5, 4, 1.25, 5, .75, 6, 2., 7, .25, 8, 3., 9, .125));
}
