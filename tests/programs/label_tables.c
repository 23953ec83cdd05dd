/* Addresses of labels in data: absolute, as differences, and of a label that nothing jumps to. */
#include <stdio.h>

static int absolute(const char *program) {
    static void *const handlers[] = {&&stop, &&increment, &&twice};
    int value = 0;
    goto *handlers[*program++ - '0'];
increment:
    value++;
    goto *handlers[*program++ - '0'];
twice:
    value *= 2;
    goto *handlers[*program++ - '0'];
stop:
    return value;
}

static int relative(int choice) {
    static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
    int value = 0;
    goto *(&&first + distances[choice]);
first:
    value += 1;
second:
    value += 10;
third:
    return value + 100;
}

static void *only_named(void) {
here:
    return &&here;
}

int main(void) {
    printf("%d %d\n", absolute("1121220"), absolute("0"));
    printf("%d %d %d\n", relative(0), relative(1), relative(2));
    printf("%d\n", only_named() != NULL);
    return 0;
}
