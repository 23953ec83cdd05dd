// Pointers into the `fs` and `gs` segments.
#include <asm/prctl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef int lanes __attribute__((vector_size(16)));

struct block {
    char tag;
    short count;
    double weight;
    long double precise;
    lanes four;
    int __seg_gs *link;
    int items[4];
};

static struct block block = {'a', 2, 0.5, 1.25L, {1, 2, 3, 4}, 0, {10, 20, 30, 40}};
static _Thread_local long own = 7;

__attribute__((noinline)) static int sum(int __seg_gs *from, int __seg_gs *to) {
    int total = 0;
    for (; from < to; from++) total += *from;
    return total;
}

__attribute__((noinline)) static void update(struct block __seg_gs *at) {
    at->tag++;
    at->count *= -3;
    at->weight += at->items[1];
    at->precise *= 2;
    at->four += at->four;
    at->link = &at->items[2];
    *at->link = sum(at->items, at->items + 4);
}

int main(void) {
    uintptr_t __seg_fs *volatile first = 0;
    uintptr_t base = *first;
    long __seg_fs *volatile mine = (long __seg_fs *)((uintptr_t)&own - base);
    *mine += 5;
    __asm__ volatile("" ::: "memory");
    printf("%ld\n", own);

    if (syscall(SYS_arch_prctl, ARCH_SET_GS, &block)) return 1;
    struct block __seg_gs *volatile start = 0;
    update(start);
    __asm__ volatile("" ::: "memory");
    printf("%c %d %g %Lg %d %d", block.tag, block.count, block.weight, block.precise, block.four[3], block.items[2]);
    printf(" %d %d\n", (int)(uintptr_t)block.link, start == 0);
}
