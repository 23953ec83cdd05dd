// flags: -mcx16
// Symbols and operations that need more than a plain relocation or instruction, in a unit that the assembler writes.
#include <stdio.h>

register unsigned long stack_top __asm__("rsp");

static int seven(void) { return 7; }
static void *resolve(void) { return seven; }
int picked(void) __attribute__((ifunc("resolve")));
int (*volatile stored)(void) = picked;

int main(void) {
    static unsigned __int128 pair = 3;
    char text[4];
    __asm__ volatile("clc");
    printf("%d\n", stored() + picked());
    printf("%d\n", (unsigned long)text - stack_top + 128 < 1024);
    printf("%d\n", (int)__sync_val_compare_and_swap(&pair, 3, (unsigned __int128)9 << 64));
    printf("%d\n", __sync_bool_compare_and_swap(&pair, 3, 1));
    printf("%d\n", (int)(pair >> 64));
}
