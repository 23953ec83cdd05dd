// Definitions that both catcher.cpp and thrower.cpp emit, of which the linker keeps one.
#include <cstdio>

struct Error {
    virtual ~Error() {}
    virtual int code() const { return 1; }
};

struct Specific : Error {
    int code() const override { return 2; }
};

struct Guard {
    const char *name;
    ~Guard() { std::printf("leaving %s\n", name); }
};

inline int &counter() {
    static int count = std::puts("counter starts") * 0;
    return count;
}

template <class T> struct Registered {
    static int value;
};
template <class T> int Registered<T>::value = ++counter();

__attribute__((noinline)) inline void relay(void (*callee)(int), int kind) {
    Guard guard{"relay"};
    switch (kind) {
    case 0: counter() += 2; break;
    case 1: std::puts("one"); break;
    case 2: counter() *= 3; break;
    case 3: std::printf("%d\n", counter()); break;
    case 4: counter() -= Registered<int>::value; break;
    }
    callee(kind);
}

void throw_kind(int kind);
void through_thrower(void (*callee)(int), int kind);
