// flags: -latomic
/* Atomic operations that have no instruction of their own, under contention. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 2, STEPS = 20000 };

static _Atomic double total;
static _Atomic float small_total;
static _Atomic unsigned __int128 wide;
static unsigned char toggled = 0x5a;
static unsigned short flags;
static int *_Atomic cursor;
static int cells[THREADS * STEPS + 1];

static void *work(void *argument) {
    for (int step = 0; step < STEPS; step++) {
        total += 0.5;
        small_total -= 1.0f;
        wide += (unsigned __int128)1 << 63;
        __atomic_fetch_nand(&toggled, 0xff, __ATOMIC_SEQ_CST);
        __atomic_fetch_xor(&flags, (unsigned short)step, __ATOMIC_RELAXED);
        int *seen = atomic_load(&cursor);
        while (!atomic_compare_exchange_weak(&cursor, &seen, seen + 1)) {}
        atomic_signal_fence(memory_order_seq_cst);
    }
    return argument;
}

int main(void) {
    pthread_t threads[THREADS];
    cursor = cells;
    for (int index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    unsigned __int128 before = atomic_exchange(&wide, 7);
    float small = small_total;
    printf("%.1f %.1f %llu %llu\n", total, small, (unsigned long long)(before >> 64), (unsigned long long)wide);
    printf("%x %x %td\n", toggled, flags, cursor - cells);
    return 0;
}
