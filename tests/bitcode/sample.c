// Has what the versions of LLVM encode differently: pointers, addresses in constants, attributes and debug records.
int printf(const char *, ...);

struct node { struct list *owner; long value; };
struct list { struct node first; const char *name; };

static struct list list = {{&list, 40}, "a list" + 2};
static const long *const value = &list.first.value;
static const short table[] = {3, -5, 7};
static _Thread_local int calls;
static _Atomic int total;

__attribute__((noinline)) static struct list renamed(struct list copy, const char *name) {
    copy.name = name;
    calls++;
    return copy;
}

__attribute__((noinline)) static int jump(int to) {
    static void *const labels[] = {&&even, &&odd};
    goto *labels[to & 1];
even:
    return 10;
odd:
    return 11;
}

int main(int count, char **arguments) {
    int sum = 0, expected = 0;
    for (int index = 0; index < 2 + count; index++)
        sum += table[index] * jump(index);
    __c11_atomic_compare_exchange_strong(&total, &expected, sum, 5, 2);
    total += 2;
    __asm__("addl $1, %0" : "+r"(sum));
    unsigned __int128 wide = ((unsigned __int128)3 << 100) / count;
    struct list other = renamed(list, "other");
    printf("%s %s %ld %d %d %d %d %.2Lf\n", list.name, other.name, *value, sum, total, calls, (int)(wide >> 99), 1.25L * count);
    return 0;
}
