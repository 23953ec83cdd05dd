#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

extern int initialized, kept;
extern long zeroed[];
extern const char *const names[];
extern char aligned[];
extern __thread int per_thread;
extern __thread char flag;
long count_calls(void);
int call_overridden(void), shielded(void), renamed(int), dispatched(void);
void *address_of_function(void);
__attribute__((weak)) int absent(void);
__attribute__((weak)) extern int absent_variable;

int tentative;
int overridden(void) { return 2; }
static __thread int own[4] = {1, 2, 3, 4};
static long *const pointers[] = {&zeroed[7], &zeroed[99]};

#define ENTRY(name, value) __attribute__((used, retain, section("registry"))) static const int name = value
ENTRY(first, 100);
ENTRY(second, 23);
extern const int __start_registry[], __stop_registry[];

__attribute__((section(".text.apart"), aligned(64), noinline)) static int apart(int x) { return x + 1; }

__attribute__((constructor)) static void last(void) { puts("constructor"); }
__attribute__((constructor(2000))) static void later(void) { puts("constructor 2000"); }
__attribute__((constructor(300))) static void early(void) { puts("constructor 300"); }
__attribute__((destructor(300))) static void leave(void) { puts("destructor 300"); }

static void *in_thread(void *unused) {
    printf("thread %d %d %ld\n", per_thread, own[2], count_calls());
    return unused;
}

int main(void) {
    printf("data %d %d %d %s\n", initialized, tentative, kept, names[1]);
    printf("addresses %d %d\n", (int)(pointers[1] - pointers[0]), (int)((uintptr_t)aligned % 256));
    printf("calls %d %d %d %d %d\n", call_overridden(), shielded(), renamed(4), dispatched(), apart(1));
    printf("weak %d %d\n", absent ? absent() : -1, &absent_variable == NULL);
    printf("one address %d\n", address_of_function() == (void *)call_overridden);

    int total = 0;
    for (const int *entry = __start_registry; entry < __stop_registry; entry++) total += *entry;
    printf("registry %d\n", total);

    per_thread = 50, own[2] = 30, flag = 1;
    count_calls();
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    in_thread(NULL);
}
