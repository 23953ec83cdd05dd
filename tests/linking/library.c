// One definition of each kind. symbols.c uses them, linked statically or as a shared library.
#include <stdio.h>

int initialized = 3;
int tentative;
long zeroed[100] = {0};
const char *const names[] = {"zero", "one"};
_Alignas(256) char aligned[3] = "ab";

__thread int per_thread = 5;
static __thread long calls;
__attribute__((tls_model("initial-exec"))) __thread char flag;
long count_calls(void) { return ++calls + per_thread + flag; }

__attribute__((weak)) int overridden(void) { return 1; }
__attribute__((weak)) int kept = 11;
int call_overridden(void) { return overridden(); }

__attribute__((visibility("hidden"))) int hidden(void) { return 20; }
__attribute__((visibility("protected"))) int shielded(void) { return hidden() + 1; }

static int original(int x) { return x * 2; }
int renamed(int) __attribute__((alias("original")));
extern int also_initialized __attribute__((weak, alias("initialized")));

static int chosen(void) { return 77; }
static int (*choose(void))(void) { return chosen; }
int dispatched(void) __attribute__((ifunc("choose")));

void *address_of_function(void) { return (void *)call_overridden; }

__attribute__((destructor)) static void leave(void) { puts("library destructor"); }
