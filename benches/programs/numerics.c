// Floating-point kernels. With a kernel's name as its argument the program runs only that one.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned seed = 1;
static double uniform(void) {
    seed = seed * 1664525 + 1013904223;
    return (seed >> 8) / 16777216.0;
}

static double *random_numbers(int count) {
    double *numbers = malloc(count * sizeof *numbers);
    for (int i = 0; i < count; i++) numbers[i] = uniform();
    return numbers;
}

typedef struct { double x, y, z; } Vector;
static Vector plus(Vector a, Vector b) { return (Vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vector minus(Vector a, Vector b) { return (Vector){a.x - b.x, a.y - b.y, a.z - b.z}; }
static Vector times(Vector a, double k) { return (Vector){a.x * k, a.y * k, a.z * k}; }
static double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector unit(Vector a) { return times(a, 1 / sqrt(dot(a, a))); }
static Vector random_vector(void) {
    double x = uniform(), y = uniform(), z = uniform();
    return (Vector){x - 0.5, y - 0.5, z - 0.5};
}

static double gravity(void) {
    enum { BODIES = 24 };
    static struct { Vector place, speed; double mass; } body[BODIES];
    for (int i = 0; i < BODIES; i++) body[i].place = times(random_vector(), 20), body[i].mass = uniform();
    for (int step = 0; step < 90000; step++) {
        for (int i = 0; i < BODIES; i++)
            for (int j = i + 1; j < BODIES; j++) {
                Vector way = minus(body[i].place, body[j].place);
                double square = dot(way, way) + 0.1, pull = 1e-4 / (square * sqrt(square));
                body[i].speed = minus(body[i].speed, times(way, pull * body[j].mass));
                body[j].speed = plus(body[j].speed, times(way, pull * body[i].mass));
            }
        for (int i = 0; i < BODIES; i++) body[i].place = plus(body[i].place, times(body[i].speed, 1e-4));
    }
    return body[0].place.x;
}

typedef struct { Vector centre; double radius, shine; } Ball;

static double brightness(const Ball *balls, int count, Vector from, Vector way, int bounces) {
    const Ball *hit = NULL;
    double nearest = 1e30;
    for (int i = 0; i < count; i++) {
        Vector to = minus(balls[i].centre, from);
        double along = dot(to, way), gap = along * along - dot(to, to) + balls[i].radius * balls[i].radius;
        if (gap < 0) continue;
        double distance = along - sqrt(gap);
        if (distance > 1e-6 && distance < nearest) nearest = distance, hit = &balls[i];
    }
    if (!hit) return fmax(way.y, 0);
    Vector place = plus(from, times(way, nearest)), normal = unit(minus(place, hit->centre));
    double light = fabs(normal.y) * (1 - hit->shine);
    if (!bounces) return light;
    return light + hit->shine * brightness(balls, count, place, minus(way, times(normal, 2 * dot(way, normal))), bounces - 1);
}

static double rays(void) {
    Ball balls[20];
    for (int i = 0; i < 20; i++) balls[i] = (Ball){times(random_vector(), 8), 0.9, 0.1 + i / 25.0};
    double sum = 0;
    for (int y = 0; y < 1200; y++)
        for (int x = 0; x < 1200; x++)
            sum += brightness(balls, 20, (Vector){0, 0, -12}, unit((Vector){x / 1200.0 - 0.5, y / 1200.0 - 0.5, 1}), 4);
    return sum;
}

static double escape_times(void) {
    long sum = 0;
    for (int y = 0; y < 700; y++)
        for (int x = 0; x < 700; x++) {
            float a = x / 280.0f - 2, b = y / 280.0f - 1.25f, re = 0, im = 0;
            int steps = 0;
            for (; steps < 400 && re * re + im * im <= 4; steps++) {
                float next = re * re - im * im + a;
                im = 2 * re * im + b, re = next;
            }
            sum += steps;
        }
    return sum;
}

static void transform(double *re, double *im, int size) {
    for (int i = 1, j = 0; i < size; i++) {
        int bit = size >> 1;
        for (; j & bit; bit >>= 1) j ^= bit;
        j ^= bit;
        if (i < j) {
            double a = re[i], b = im[i];
            re[i] = re[j], im[i] = im[j], re[j] = a, im[j] = b;
        }
    }
    for (int half = 1; half < size; half *= 2) {
        double turn_re = cos(M_PI / half), turn_im = -sin(M_PI / half), c = 1, s = 0;
        for (int k = 0; k < half; k++) {
            for (int i = k; i < size; i += 2 * half) {
                double a = re[i + half] * c - im[i + half] * s, b = re[i + half] * s + im[i + half] * c;
                re[i + half] = (re[i] - a) * M_SQRT1_2, im[i + half] = (im[i] - b) * M_SQRT1_2;
                re[i] = (re[i] + a) * M_SQRT1_2, im[i] = (im[i] + b) * M_SQRT1_2;
            }
            double next = c * turn_re - s * turn_im;
            s = c * turn_im + s * turn_re, c = next;
        }
    }
}

static double fourier(void) {
    double *re = random_numbers(1024), *im = random_numbers(1024);
    for (int round = 0; round < 9000; round++) transform(re, im, 1024);
    return re[1];
}

static double elimination(void) {
    enum { SIZE = 200 };
    double sum = 0, *rows[SIZE];
    for (int round = 0; round < 110; round++) {
        double *cells = random_numbers(SIZE * SIZE);
        for (int i = 0; i < SIZE; i++) rows[i] = cells + i * SIZE;
        for (int j = 0; j < SIZE; j++) {
            int best = j;
            for (int i = j + 1; i < SIZE; i++)
                if (fabs(rows[i][j]) > fabs(rows[best][j])) best = i;
            double *pivot = rows[best];
            rows[best] = rows[j], rows[j] = pivot;
            for (int i = j + 1; i < SIZE; i++) {
                double factor = rows[i][j] / pivot[j];
                for (int k = j; k < SIZE; k++) rows[i][k] -= factor * pivot[k];
            }
            sum += log(fabs(pivot[j]));
        }
        free(cells);
    }
    return sum;
}

static double product(void) {
    int size = 150 + (uniform() > 2);
    double *a = random_numbers(size * size), *b = random_numbers(size * size), *c = random_numbers(size * size);
    for (int round = 0; round < 70; round++)
        for (int i = 0; i < size; i++)
            for (int j = 0; j < size; j++) {
                double sum = 0;
                for (int k = 0; k < size; k++) sum += a[i * size + k] * b[k * size + j];
                c[i * size + j] += sum;
            }
    return c[size];
}

static double diffusion(void) {
    enum { SIZE = 128 };
    static double plate[2][SIZE][SIZE];
    for (int i = 0; i < SIZE; i++) plate[0][0][i] = plate[1][0][i] = 1;
    for (int step = 0; step < 14000; step++) {
        double (*old)[SIZE] = plate[step & 1], (*new)[SIZE] = plate[~step & 1];
        for (int y = 1; y < SIZE - 1; y++)
            for (int x = 1; x < SIZE - 1; x++)
                new[y][x] = 0.25 * (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) + 1e-9;
    }
    return plate[0][9][9];
}

static double audio(void) {
    enum { SAMPLES = 4096, TAPS = 32 };
    static float wave[SAMPLES + TAPS], taps[TAPS];
    static short out[SAMPLES];
    for (int i = 0; i < SAMPLES + TAPS; i++) wave[i] = uniform() - 0.5;
    for (int i = 0; i < TAPS; i++) taps[i] = uniform();
    long sum = 0;
    for (int round = 0; round < 1800; round++) {
        float low = 0, band = 0;
        for (int i = 0; i < SAMPLES; i++) {
            float level = 0;
            for (int k = 0; k < TAPS; k++) level += wave[i + k] * taps[k];
            low += 0.2f * band, band += 0.2f * (level - low - band);
            float loud = low * (30000 + round);
            out[i] = loud > 32767 ? 32767 : loud < -32768 ? -32768 : (short)floorf(loud + 0.5f);
        }
        sum += out[round];
    }
    return sum;
}

static double sampling(void) {
    double sum = 0;
    for (int i = 0; i < 20000000; i++) {
        double x = uniform(), y = uniform(), square = x * x + y * y;
        sum += square <= 1 ? fmin(x, y) : copysign(square, x - y);
    }
    return sum;
}

int main(int count, char **arguments) {
#define KERNEL(name) {#name, name}
    const struct { const char *name; double (*run)(void); } kernels[] = {
        KERNEL(gravity), KERNEL(rays), KERNEL(escape_times), KERNEL(fourier), KERNEL(elimination),
        KERNEL(product), KERNEL(diffusion), KERNEL(audio), KERNEL(sampling),
    };
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (count < 2 || !strcmp(arguments[1], kernels[i].name)) printf("%s %.6g\n", kernels[i].name, kernels[i].run());
}
