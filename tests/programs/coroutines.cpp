// flags: -std=c++20
// Generators, tasks that hand over to each other, exceptions, and frames that are destroyed half way.
#include <coroutine>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

struct Noisy {
    const char *name;
    explicit Noisy(const char *name) : name(name) { std::printf("make %s\n", name); }
    ~Noisy() { std::printf("drop %s\n", name); }
};

template <class T> struct Generator {
    struct alignas(16) promise_type {
        T value;
        Generator get_return_object() { return Generator(std::coroutine_handle<promise_type>::from_promise(*this)); }
        std::suspend_always initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(T next) {
            value = std::move(next);
            return {};
        }
        void return_void() {}
        void unhandled_exception() { throw; }
    };
    std::coroutine_handle<promise_type> handle;
    explicit Generator(std::coroutine_handle<promise_type> handle) : handle(handle) {}
    Generator(Generator &&other) : handle(std::exchange(other.handle, {})) {}
    ~Generator() {
        if (handle) handle.destroy();
    }
    bool next() {
        handle.resume();
        return !handle.done();
    }
    const T &value() const { return handle.promise().value; }
};

struct Task {
    struct promise_type {
        long result = 0;
        std::exception_ptr error;
        std::coroutine_handle<> waiting = std::noop_coroutine();
        struct HandBack {
            bool await_ready() noexcept { return false; }
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> done) noexcept {
                return done.promise().waiting;
            }
            void await_resume() noexcept {}
        };
        Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
        std::suspend_always initial_suspend() noexcept { return {}; }
        HandBack final_suspend() noexcept { return {}; }
        void return_value(long value) { result = value; }
        void unhandled_exception() { error = std::current_exception(); }
    };
    std::coroutine_handle<promise_type> handle;
    explicit Task(std::coroutine_handle<promise_type> handle) : handle(handle) {}
    Task(Task &&other) : handle(std::exchange(other.handle, {})) {}
    ~Task() {
        if (handle) handle.destroy();
    }
    bool await_ready() { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiting) {
        handle.promise().waiting = waiting;
        return handle;
    }
    long await_resume() {
        if (handle.promise().error) std::rethrow_exception(handle.promise().error);
        return handle.promise().result;
    }
    long run() {
        handle.resume();
        return await_resume();
    }
};

// It runs at once, and frees its own frame before the caller has its result.
struct Eager {
    std::string note;
    struct promise_type {
        Eager get_return_object() { return {"a result that is too long to be held in place"}; }
        std::suspend_never initial_suspend() noexcept { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::puts("swallowed"); }
    };
};

struct Maybe {
    bool waits;
    std::coroutine_handle<> *parked;
    bool await_ready() { return false; }
    bool await_suspend(std::coroutine_handle<> handle) {
        *parked = handle;
        return waits;
    }
    double await_resume() { return waits ? 0.5 : 2; }
};

Generator<long> fibonacci(int count) {
    Noisy guard("fibonacci");
    for (long a = 0, b = 1; count-- > 0; a = std::exchange(b, a + b)) co_yield a;
}

Generator<std::string> words(std::vector<std::string> list, std::string suffix) {
    for (const auto &word : list) {
        Noisy guard("word");
        if (word.empty()) throw std::runtime_error("an empty word");
        co_yield word + suffix;
    }
}

Task leaf(long value) {
    if (value < 0) throw std::invalid_argument("negative");
    co_return value;
}

struct Account {
    long balance;
    Task add(int count) {
        for (int i = 0; i < count; i++) balance += i % 3 + co_await leaf(i) * (i & 1 ? co_await leaf(2) : 1);
        try {
            co_await leaf(-1);
        } catch (const std::exception &error) {
            std::printf("caught %s\n", error.what());
        }
        co_return balance;
    }
};

Eager eager(bool waits, std::coroutine_handle<> *parked) {
    Noisy guard("eager");
    double scale = waits + 3;
    double product = scale * co_await Maybe{waits, parked};
    std::printf("%g\n", product);
    if (waits) throw 1;
}

int main() {
    for (int wanted : {3, 20}) {
        auto numbers = fibonacci(8);
        for (int i = 0; i < wanted && numbers.next(); i++) std::printf("%ld\n", numbers.value());
    }
    fibonacci(1);
    auto list = words({"one", "two", ""}, "!");
    try {
        while (list.next()) std::puts(list.value().c_str());
    } catch (const std::exception &error) {
        std::printf("%s, done: %d\n", error.what(), list.handle.done());
    }
    Account account{7};
    std::printf("%ld\n", account.add(300).run());
    std::coroutine_handle<> parked;
    std::puts(eager(false, &parked).note.c_str());
    std::puts(eager(true, &parked).note.c_str());
    parked.resume();
}
