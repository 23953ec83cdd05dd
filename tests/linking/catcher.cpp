#include "shared.h"

static void relayed(int kind) { relay(throw_kind, kind); }

int main() {
    for (int kind = 0; kind < 5; kind++) {
        try {
            Guard guard{"main"};
            through_thrower(relayed, kind);
            std::printf("returned %d\n", counter());
        } catch (const Error &error) {
            std::printf("error %d\n", error.code());
        } catch (long number) {
            std::printf("number %ld\n", number);
        } catch (const char *text) {
            std::puts(text);
        } catch (...) {
            std::printf("something else in round %d\n", kind);
        }
    }
}
