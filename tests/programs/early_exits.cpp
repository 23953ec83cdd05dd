// Functions that build their frame on some paths only must still unwind from all of them.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <execinfo.h>

#define APART __attribute__((noinline))

APART int checked(int value) {
    if (value > 100) throw value;
    return value + 1;
}

APART long walk(const int *items, long count, long first) {
    if (!items) return first;
    if (count == 1) return *items;
    long sum = first, product = 1;
    for (long at = 0; at < count; at++) sum += checked(items[at]), product *= sum;
    return sum + product;
}

APART int with_array(int size) {
    if (size < 2) return size;
    char text[64];
    std::snprintf(text, sizeof text, "%d", checked(size));
    return std::strlen(text) + with_array(size / 10);
}

static sigjmp_buf back;
static volatile int depth;

static void count_frames(int) {
    void *frames[32];
    depth = backtrace(frames, 32);
    siglongjmp(back, 1);
}

// Each of the two loads may fault: one before there is a frame, and one after.
APART int faulty(volatile int *early, volatile int *late, int rounds) {
    if (rounds == 0) return *early;
    int sum = 0;
    while (rounds--) sum += checked(rounds);
    return sum + *late;
}

APART int frames_at_fault(int rounds) {
    volatile int *volatile nowhere = nullptr;
    if (!sigsetjmp(back, 1)) depth = faulty(nowhere, nowhere, rounds);
    return depth;
}

int main() {
    static const int items[] = {3, 4, 500};
    long kept = 11;
    for (volatile long count = 0; count < 4; count = count + 1) {
        try {
            kept += walk(count ? items : nullptr, count, kept) + with_array(count * 45);
        } catch (int value) {
            kept -= value;
        }
        std::printf("%ld\n", kept);
    }
    std::signal(SIGSEGV, count_frames);
    int without = frames_at_fault(0), with = frames_at_fault(3);
    std::printf("%d %d\n", without == with, without > 4);
}
