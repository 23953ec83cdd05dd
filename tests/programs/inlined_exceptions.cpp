// Exceptions that cross functions which are inlined into a try block, with cleanups and handlers at each level.
#include <cstdio>

struct Noisy {
    const char *name;
    ~Noisy() { std::printf("~%s ", name); }
};

__attribute__((noinline)) static int risky(int kind) {
    if (kind == 1) throw 1;
    if (kind == 2) throw 2.0;
    if (kind == 3) throw "three";
    return kind;
}

static inline int bare(int kind) { return risky(kind) + risky(kind - 4); }
static inline int with_cleanup(int kind) { Noisy guard{"cleanup"}; return bare(kind) * 2; }
static inline int never_throws(int kind) { return kind + 1; }

__attribute__((always_inline)) static inline int with_handler(int kind) {
    Noisy guard{"handler"};
    try {
        return with_cleanup(kind);
    } catch (int) {
        return -1;
    }
}

__attribute__((noinline)) static int outermost(int kind) {
    int progress = 0;
    try {
        progress = never_throws(kind);
        progress += with_handler(kind);
        progress += with_cleanup(kind + 1);
    } catch (double) {
        return 1000 + progress;
    } catch (int) {
        return 2000 + progress;
    }
    return progress;
}

int main() {
    for (int kind = 0; kind < 9; kind++) {
        try {
            std::printf("%d\n", outermost(kind));
        } catch (const char *text) {
            std::printf("%s\n", text);
        }
    }
}
