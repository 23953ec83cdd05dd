// Nests that may be exchanged, with more columns than one strip holds, and with arrays and rows that overlap. Also
// loops whose first trips differ from the others.
#include <stdio.h>

#define KERNEL __attribute__((noinline)) static void

enum { CELLS = 12000 };
static double cells[CELLS];

KERNEL product(int n, int m, int p, double *a, double *b, double *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            double sum = 0;
            for (int k = 0; k < p; k++) sum += a[i * p + k] * b[k * m + j];
            c[i * m + j] = sum / 4 + c[i * m + j] / 2;
        }
}

KERNEL filter(unsigned long length, unsigned long taps, double *signal, double *weights, double *out) {
    for (unsigned long j = 0; j < length; j++) {
        double sum = signal[j], scale = weights[0] + j;
        for (unsigned long k = 0; k < taps; k++) sum += weights[k] * signal[j + k];
        out[j] = sum / scale;
    }
}

KERNEL running_sums(long rows, long columns, long pitch, double *matrix) {
    for (long j = 0; j < columns; j++)
        for (long i = 1; i < rows; i++) matrix[i * pitch + j] += matrix[(i - 1) * pitch + j] / 2;
}

KERNEL diagonal_sums(long rows, long columns, double (*matrix)[700]) {
    for (long j = 0; j < columns; j++)
        for (long i = 1; i < rows; i++) matrix[i][j] += matrix[i - 1][j + 1] / 2;
}

KERNEL fill(double *first, double *end, const double *value) {
    while (first != end) *first++ = *value;
}

KERNEL smooth_around(int length, double *in, double *out) {
    int last = length + 1, before = length;
    for (int i = 0; i < length; i++) out[i] = in[i] + in[last] / 2 + in[before] / 4, before = last, last = i;
}

KERNEL differences(int first, int end, double *in, double *out) {
    for (int i = first; i < end; i++)
        if (i > first) out[i] = in[i] - in[i - 1];
        else out[i] = 0;
}

static void check_and_reset(void) {
    double sum = 0;
    for (int cell = 0; cell < CELLS; cell++) sum += cells[cell] * (cell % 97), cells[cell] = 1 + cell % 23 * 0.3;
    printf("%a\n", sum);
}

int main(void) {
    static volatile int widths[] = {0, 15, 16, 17, 255, 256, 257, 600}, depths[] = {0, 1, 5};
    for (int trial = 0; trial < 24; trial++) {
        int width = widths[trial % 8], depth = depths[trial / 8];
        int targets[] = {8000, 100 + depth * width, 99 + depth * width, 100, 9};
        for (int target = 0; target < 5; target++) {
            product(2, width, depth, cells, cells + 100, cells + targets[target]), check_and_reset();
            filter(width, depth, cells + 100, cells + 5, cells + targets[target]), check_and_reset();
        }
        int pitches[] = {width, width - 1, -width, 1 - width, 0};
        for (int pitch = 0; pitch < 5; pitch++) running_sums(depth, width, pitches[pitch], cells + 6000), check_and_reset();
        diagonal_sums(depth, width, (void *)cells), check_and_reset();
        smooth_around(trial / 8 ? width : trial, cells + 9, cells + 8 + depth), check_and_reset();
        differences(depth, width, cells + 900, cells), check_and_reset();
        fill(cells, cells + width, cells + depth), check_and_reset();
    }
}
