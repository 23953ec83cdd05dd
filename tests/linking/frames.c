volatile int sink;

__attribute__((noinline)) void leaf(void) {
    sink = 1;
}

static inline __attribute__((always_inline)) void inlined(void) {
    leaf();
    sink = 2;
}

__attribute__((noinline)) void middle(void) {
    inlined();
    sink = 3;
}

int main(void) {
    middle();
    return 0;
}
