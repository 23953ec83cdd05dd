// Atomic operations of each size keep their meaning, and lose no update between threads.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

enum { THREADS = 3, ROUNDS = 20000 };

static _Atomic long counter;
static _Atomic uint16_t toggled;
static _Atomic double total;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static long guarded;
static _Thread_local int own_rounds;

static void *work(void *unused) {
    for (; own_rounds < ROUNDS; own_rounds++) {
        atomic_fetch_add_explicit(&counter, 3, memory_order_relaxed);
        toggled ^= own_rounds * 7;
        double seen = total;
        while (!atomic_compare_exchange_weak(&total, &seen, seen + 0.5)) {}
        while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) sched_yield();
        guarded++;
        atomic_flag_clear_explicit(&lock, memory_order_release);
    }
    return unused;
}

#define SHOW(expression) printf(" %ld", (long)(expression))
#define EACH_OPERATION(type) do { \
        static type cell = -100; \
        type expected = 1; \
        SHOW(__atomic_fetch_sub(&cell, 50, __ATOMIC_SEQ_CST)); \
        SHOW(__atomic_fetch_nand(&cell, 0x3c, __ATOMIC_SEQ_CST)); \
        SHOW(__atomic_or_fetch(&cell, 0x21, __ATOMIC_ACQ_REL)); \
        SHOW(__atomic_and_fetch(&cell, -3, __ATOMIC_RELAXED)); \
        SHOW(__atomic_exchange_n(&cell, -9, __ATOMIC_SEQ_CST)); \
        for (int attempt = 0; attempt < 2; attempt++) \
            SHOW(__atomic_compare_exchange_n(&cell, &expected, 4, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)); \
        __atomic_store_n(&cell, cell + expected, __ATOMIC_SEQ_CST); \
        atomic_thread_fence(memory_order_seq_cst); \
        SHOW(__atomic_load_n(&cell, __ATOMIC_ACQUIRE)); \
        puts(" " #type); \
    } while (0)

int main(void) {
    EACH_OPERATION(int8_t);
    EACH_OPERATION(uint16_t);
    EACH_OPERATION(int32_t);
    EACH_OPERATION(uint64_t);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    printf("%ld %d %g %ld %d\n", counter, toggled, total, guarded, own_rounds);
}
