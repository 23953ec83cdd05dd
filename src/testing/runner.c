/* runner LIBRARY ENTRY VARIABLE SIZE: runs a test program, and writes the variable after all that it printed. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

int main(int count, char **words) {
    /* A miscompiled loop may never end. */
    setrlimit(RLIMIT_CPU, &(struct rlimit){2, 3});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    void *library = count == 5 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", count == 5 ? dlerror() : "usage: runner LIBRARY ENTRY VARIABLE SIZE");
        return 2;
    }
    void (*entry)(void) = (void (*)(void))dlsym(library, words[2]);
    entry();
    fwrite(dlsym(library, words[3]), 1, strtoul(words[4], NULL, 10), stdout);
    return 0;
}
