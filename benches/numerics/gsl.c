// Runs one of GSL's routines for a while and prints a checksum. Without an argument it prints their names.
#include <gsl/gsl_eigen.h>
#include <gsl/gsl_fft_complex.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_randist.h>
#include <stdio.h>
#include <string.h>

static gsl_matrix *symmetric_matrix(size_t size) {
    gsl_rng *random = gsl_rng_alloc(gsl_rng_taus);
    gsl_matrix *matrix = gsl_matrix_alloc(size, size);
    for (size_t row = 0; row < size; row++)
        for (size_t column = 0; column <= row; column++) {
            double element = gsl_rng_uniform(random);
            gsl_matrix_set(matrix, row, column, element);
            gsl_matrix_set(matrix, column, row, element);
        }
    return matrix;
}

static double qr(void) {
    gsl_vector *reflectors = gsl_vector_alloc(200);
    for (int round = 0; round < 60; round++) gsl_linalg_QR_decomp(symmetric_matrix(200), reflectors);
    return gsl_vector_get(reflectors, 100);
}

static double eigenvalues(void) {
    gsl_vector *values = gsl_vector_alloc(150);
    gsl_matrix *vectors = gsl_matrix_alloc(150, 150);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(150);
    for (int round = 0; round < 20; round++) gsl_eigen_symmv(symmetric_matrix(150), values, vectors, workspace);
    return gsl_vector_get(values, 75);
}

static double svd(void) {
    gsl_vector *values = gsl_vector_alloc(150), *workspace = gsl_vector_alloc(150);
    gsl_matrix *vectors = gsl_matrix_alloc(150, 150);
    for (int round = 0; round < 10; round++) gsl_linalg_SV_decomp(symmetric_matrix(150), vectors, values, workspace);
    return gsl_vector_get(values, 75);
}

static double fft(void) {
    enum { MIXED = 2 * 3 * 4 * 5 * 7 * 6, BINARY = 4096 };
    static double signal[2 * MIXED];
    gsl_fft_complex_wavetable *table = gsl_fft_complex_wavetable_alloc(MIXED);
    gsl_fft_complex_workspace *workspace = gsl_fft_complex_workspace_alloc(MIXED);
    for (int position = 0; position < 2 * MIXED; position++) signal[position] = position % 17;
    for (int round = 0; round < 1000; round++) {
        gsl_fft_complex_forward(signal, 1, MIXED, table, workspace);
        gsl_fft_complex_inverse(signal, 1, MIXED, table, workspace);
        gsl_fft_complex_radix2_forward(signal, 1, BINARY);
        gsl_fft_complex_radix2_inverse(signal, 1, BINARY);
    }
    return signal[100];
}

static double generators(void) {
    const gsl_rng_type *types[] = {gsl_rng_mt19937, gsl_rng_taus2, gsl_rng_mrg, gsl_rng_ranlxs0, gsl_rng_gfsr4};
    double sum = 0;
    for (int type = 0; type < 5; type++) {
        gsl_rng *random = gsl_rng_alloc(types[type]);
        for (int round = 0; round < 4000000; round++) sum += gsl_rng_uniform(random) + gsl_ran_gaussian_ziggurat(random, 1);
    }
    return sum;
}

int main(int count, char **arguments) {
    struct { const char *name; double (*run)(void); } routines[] = {
        {"qr", qr}, {"eigenvalues", eigenvalues}, {"svd", svd}, {"fft", fft}, {"generators", generators},
    };
    for (int routine = 0; routine < 5; routine++)
        if (count == 1) puts(routines[routine].name);
        else if (!strcmp(arguments[1], routines[routine].name)) printf("%a\n", routines[routine].run());
}
