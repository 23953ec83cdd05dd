/* Runs each case as Firn and as clang compiled it, on the same inputs, and names those that differ. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { OPERAND = 128, ROUNDS = 200 };

struct input {
    unsigned char bytes[3][OPERAND];
    double numbers[3][OPERAND / 8];
};

struct entry {
    const char *name;
    void (*run)(const struct input *, unsigned char *);
};

extern const struct entry firn_cases[], clang_cases[];

static uint64_t next(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

/* Carries and signs show at the edges, so most bytes are extreme and come in runs. */
static void fill(struct input *input) {
    static const unsigned char edges[] = {0, 0, 0xff, 0xff, 0x80, 0x7f, 1};
    static const double special[] = {0.0,   -0.0,    1.0,     -1.5,   2.5,    127.0,    -128.5,    255.5, 0x1p31,
                                     -0x1p31, 0x1p63, 0x1p64, -0x1p127, 1e-310, 1e-40, INFINITY, -INFINITY, NAN};
    for (int operand = 0; operand < 3; operand++) {
        unsigned kind = 0, run = 1 + next() % 12;
        for (int at = 0; at < OPERAND; at++) {
            if (next() % run == 0 || at == 0) kind = next() % 10;
            input->bytes[operand][at] = kind < sizeof edges ? edges[kind] : next();
        }
        for (int at = 0; at < OPERAND / 8; at++) {
            double ordinary = ldexp((double)next() - 0x1p30, (int)(next() % (next() % 2 ? 40 : 200)) - 34);
            input->numbers[operand][at] = next() % 2 ? special[next() % (sizeof special / sizeof *special)] : ordinary;
        }
    }
    if (next() % 8 == 0) memcpy(input->bytes[1], input->bytes[0], 1 + next() % OPERAND);
}

static void show(const char *label, const void *bytes) {
    printf("  %-6s", label);
    for (int at = 0; at < 32; at++) printf("%02x", ((const unsigned char *)bytes)[at]);
    printf("\n");
}

int main(void) {
    int count = 0;
    for (; firn_cases[count].name; count++) {
        for (int round = 0; round < ROUNDS; round++) {
            struct input input;
            unsigned char actual[4 * OPERAND] = {0}, expected[4 * OPERAND] = {0};
            fill(&input);
            firn_cases[count].run(&input, actual);
            clang_cases[count].run(&input, expected);
            if (memcmp(actual, expected, sizeof actual) == 0) continue;
            printf("%s (numbers %g, %g)\n", firn_cases[count].name, input.numbers[0][0], input.numbers[1][0]);
            show("a", input.bytes[0]), show("b", input.bytes[1]), show("firn", actual), show("clang", expected);
            break;
        }
    }
    printf("compared %d\n", count);
}
