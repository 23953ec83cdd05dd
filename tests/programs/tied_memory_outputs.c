/* An output that may be in memory, tied to a wider input, must write no more than its own bytes. */
#include <stdio.h>

static volatile long wide = 0x1122334455667788;

int main(void) {
    struct { unsigned value, after; } word = {0, 7};
    struct { unsigned short value, after; } half = {0, 9};
    int plain, counted = 40;
    __asm__("" : "=g"(word.value) : "0"(wide));
    __asm__("movl $5, %0" : "=r"(plain), "=g"(half.value) : "1"((unsigned)wide));
    __asm__("addl $2, %0" : "+g"(counted));
    printf("%x %u %x %u %d %d\n", word.value, word.after, half.value, half.after, plain, counted);
    return 0;
}
