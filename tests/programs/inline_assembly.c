// Each kind of constraint, modifier and clobber that inline assembly has.
#include <stdint.h>
#include <stdio.h>

#define NOINLINE __attribute__((noinline))

__asm__(".text\n"
        ".type from_module, @function\n"
        "from_module: lea 1(%rdi), %eax\n"
        "ret\n");
int from_module(int);

static long table[4] = {10, 20, 30, 40};
long visible = 5;
static __thread int per_thread = 8;
static int doubled(int x) { return 2 * x; }

NOINLINE static void registers(long a, long b) {
    long sum, difference, first = a;
    __asm__("lea (%1,%2), %0" : "=r"(sum) : "r"(a), "r"(b));
    __asm__("mov %1, %0; sub %2, %0" : "=&r"(difference) : "r"(a), "r"(b));
    __asm__("imul %1, %0" : "+r"(first) : "rm"(b) : "cc");
    printf("registers %ld %ld %ld %ld %ld\n", sum, difference, first, a, b);
    __asm__("xor %k0, %k0; add %1, %0; sub %2, %0" : "=r&"(difference) : "r"(a * 3), "r"(b * 5));
    printf("early %ld\n", difference);

    unsigned long low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(~0ul), "rm"(b) : "cc");
    __asm__("shl %b1, %0" : "+q"(a) : "c"(3));
    register long pinned __asm__("r9") = b;
    __asm__("add %%r9, %0" : "+D"(a) : "r"(pinned));
    __asm__("xchg %0, %1" : "+S"(a), "+b"(b));
    printf("named %lx %lx %ld %ld\n", low, high, a, b);
}

NOINLINE static void sizes(uint32_t value) {
    uint8_t byte;
    uint16_t word = value;
    uint64_t wide;
    __asm__("movb %h1, %0" : "=Q"(byte) : "Q"(value));
    __asm__("rolw $8, %0" : "+r"(word));
    __asm__("movzwl %w1, %k0; bswap %q0" : "=r"(wide) : "r"(value));
    printf("sizes %x %x %lx\n", byte, word, wide);
}

NOINLINE static void memory(long *pointer, int index) {
    long local = 1, copy;
    char buffer[8] = "abcdefg", *cursor = buffer + 1;
    long count = 3;
    __asm__("addq $2, %0" : "+m"(local));
    __asm__("incq %0" : "+m"(pointer[index]));
    __asm__("incl %0" : "+m"(per_thread));
    __asm__("mov %1, %0; add %2, %0; add %H3, %0" : "=&r"(copy) : "m"(visible), "m"(table[3]), "o"(table[0]));
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(count) : "a"('-') : "memory");
    printf("memory %ld %ld %d %ld %s", local, pointer[index], per_thread, copy, buffer);
    __asm__("movq $77, %0" : "=rm"(copy));
    __asm__("lea %a1, %0" : "=r"(cursor) : "r"(buffer + 5));
    printf(" %ld %s\n", copy, cursor);
}

NOINLINE static void constants(int x) {
    long *address;
    int negated, called;
    __asm__("add %1, %0; shl %2, %0" : "+r"(x) : "ir"(-3), "I"(2));
    __asm__("mov $%n1, %0; add $%c2, %0" : "=r"(negated) : "i"(9), "n"(100));
    __asm__("lea %c1(%%rip), %0" : "=r"(address) : "i"(&table[2]));
    __asm__ volatile("sub $128, %%rsp; call %P2; add $128, %%rsp"
                     : "=a"(called), "+D"(x)
                     : "i"(doubled)
                     : "rsi", "rdx", "rcx", "r8", "r9", "r10", "r11", "memory");
    printf("constants %d %ld %d\n", negated, *address, called);
}

NOINLINE static void floats(double x, long double y) {
    typedef int ints __attribute__((vector_size(16)));
    ints lanes = {1, 2, 3, 4};
    double root, sine = 0, in_integer = x;
    long double scaled, one;
    uint64_t bits;
    int rounded;
    __asm__("sqrtsd %1, %0" : "=x"(root) : "xm"(x));
    __asm__("pshufd $27, %0, %0" : "+x"(lanes));
    __asm__("mov %1, %0" : "=r"(bits) : "r"(x));
    __asm__("btc $63, %0" : "+r"(in_integer));
    __asm__("fscale" : "=t"(scaled) : "0"(y), "u"(3.0L));
    __asm__("fld1" : "=t"(one));
    __asm__("fcos" : "+t"(sine));
    for (int round = 0; round < 10; round++) __asm__ volatile("fistpl %0" : "=m"(rounded) : "t"(y + round) : "st");
    printf("floats %g %d %lx %g %Lg %Lg %g %d\n", root, lanes[0], bits, in_integer, scaled, one, sine, rounded);
}

NOINLINE static void flags(unsigned a, unsigned b) {
    _Bool carry;
    int is_zero;
    __asm__("add %3, %0" : "+r"(a), "=@ccc"(carry), "=@ccnz"(is_zero) : "r"(b));
    printf("flags %u %d %d\n", a, carry, is_zero);
}

NOINLINE static long clobbers(long a, long b, double c) {
    __asm__ volatile("mov $-1, %%rax; mov %%rax, %%rbx; mov %%rax, %%rdi; mov %%rax, %%rsi; mov %%rax, %%r12\n"
                     "mov %%rax, %%r15; pxor %%xmm0, %%xmm0; pxor %%xmm15, %%xmm15"
                     :
                     :
                     : "eax", "rbx", "rdi", "si", "r12", "r15", "xmm0", "xmm15");
    return a * b + c;
}

NOINLINE static int jumps(int x, int y) {
    int total = y * 3;
    __asm__ goto("cmp $1, %0; jl %l[less]; je %l[equal]" : : "r"(x) : "cc" : less, equal);
    total += 100;
equal:
    return total + x;
less:
    return total - y;
}

NOINLINE static int jump_with_output(int x) {
    __asm__ goto("add $5, %0; js %l[negative]" : "+r"(x) : : "cc" : negative);
    return x;
negative:
    return -1;
}

static inline __attribute__((always_inline)) int count_down(int from) {
    int steps = 0;
    __asm__("again%=: inc %1; {subl $1, %0|sub %0, 1}; jnz again%=" : "+r"(from), "+r"(steps));
    return steps;
}

// The statement is far longer than a short branch reaches, and the jump table must follow it.
NOINLINE static int spread(int x) {
    switch (x) {
    case 0: __asm__ volatile(".rept 300; nop; .endr"); return 4;
    case 1: return puts("one") > 0;
    case 2: __asm__ volatile(".pushsection .data; .long 1; .popsection"); return count_down(6);
    case 3: return count_down(2) + count_down(7);
    case 4: return from_module(x);
    }
    return -1;
}

__attribute__((naked)) static int bare(int x) { __asm__("lea 3(%rdi), %eax; ret"); }

// Empty statements with alternatives are how benchmarks hide values from the optimizer.
NOINLINE static void alternatives(int x, double y) {
    struct { long a, b, c; } large = {1, 2, 3};
    __asm__ volatile("" : "+r,m"(x) : : "memory");
    __asm__ volatile("" : "+g"(y) : : "memory");
    __asm__ volatile("" : : "g"(large), "X"(y), "g"(doubled));
    __asm__("incl %0" : "+rm"(x));
    printf("alternatives %d %g %d\n", x, y, bare(x));
}

int main(void) {
    alternatives(5, 2.5);
    registers(7, 12);
    sizes(0x12345678);
    memory(table, 1);
    constants(10);
    floats(6.25, 1.25L);
    flags(~0u, 1);
    flags(2, 3);
    printf("clobbers %ld\n", clobbers(6, 7, 1.5));
    for (int x = 0; x < 3; x++) printf("jumps %d %d\n", jumps(x, 4), jump_with_output(x * -4));
    for (int x = 0; x < 6; x++) printf("spread %d\n", spread(x));
}
