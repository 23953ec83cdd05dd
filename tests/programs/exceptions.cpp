// flags: -std=gnu++14
// Handlers, cleanups and exception specifications, with values that live across the calls that throw.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>

#define NOINLINE __attribute__((noinline))

struct Noisy {
    int id;
    explicit Noisy(int id) : id(id) {
        if (id < 0) throw std::invalid_argument("negative " + std::to_string(id));
    }
    ~Noisy() { std::printf("~%d%s ", id, std::uncaught_exception() ? "!" : ""); }
};

struct Left { int left = 1; virtual ~Left() {} };
struct Right { int right = 2; virtual ~Right() {} };
struct Both : Left, Right {};

NOINLINE static int raise_at(int step, int when) {
    if (step != when) return step;
    if (step % 3 == 0) throw step;
    if (step % 3 == 1) throw Both();
    throw std::runtime_error("third");
}

static int inner(int step, int when) {
    Noisy noisy(step);
    try {
        return raise_at(step, when);
    } catch (const Right &right) {
        return right.right * 100;
    }
}

NOINLINE static double accumulate(int when) {
    long a = when, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6;
    double weight = 0.5;
    try {
        for (int step = 0; step < 4; step++) {
            a += inner(step, when), b *= 3, c += b, weight *= 1.5;
            d ^= raise_at(step + 4, when), e += d, f -= e, g += f;
        }
    } catch (int number) {
        a -= number;
    } catch (const std::exception &error) {
        std::printf("%s ", error.what());
    } catch (...) {
        g = -g;
    }
    return (a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g) * weight;
}

struct Members {
    Noisy first, second;
    Members(int a, int b) try : first(a), second(b) {
    } catch (const std::logic_error &error) {
        std::printf("constructor: %s ", error.what());
    }
};

static void only_long(int when) throw(long, Left) { raise_at(when, when); }

static void specifications() {
    std::set_unexpected([] { throw 9L; });
    for (int when = 0; when < 2; when++) {
        try {
            only_long(when);
        } catch (long number) {
            std::printf("replaced by %ld\n", number);
        } catch (Left &) {
            std::puts("allowed");
        }
    }
}

static void must_not_throw() noexcept { raise_at(0, 0); }

int main() {
    for (int when = 0; when < 9; when++) std::printf("%g\n", accumulate(when));

    std::exception_ptr saved;
    try {
        delete[] new Members[2]{{1, 2}, {3, -4}};
    } catch (...) {
        saved = std::current_exception();
    }
    try {
        std::rethrow_exception(saved);
    } catch (const std::invalid_argument &error) {
        std::printf("saved: %s\n", error.what());
    }

    specifications();
    std::set_terminate([] { std::puts("terminated"), std::exit(0); });
    must_not_throw();
    return 1;
}
