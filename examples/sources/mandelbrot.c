// Draws the Mandelbrot set, passing complex numbers by value.
#include <stdio.h>

struct complex {
    double re, im;
};

static struct complex step(struct complex z, struct complex c) {
    return (struct complex){z.re * z.re - z.im * z.im + c.re, 2 * z.re * z.im + c.im};
}

static int escape_time(struct complex c, int limit) {
    struct complex z = {0, 0};
    int time = 0;
    for (; time < limit && z.re * z.re + z.im * z.im <= 4; time++) z = step(z, c);
    return time;
}

int main(void) {
    for (int row = -4; row <= 4; row++) {
        for (int column = -32; column <= 8; column++)
            putchar("..,:-=+*#"[escape_time((struct complex){column / 16.0, row / 4.0}, 16) / 2]);
        putchar('\n');
    }
    return 0;
}
