#include "shared.h"

void throw_kind(int kind) {
    Guard guard{"throw_kind"};
    if (kind == 0) throw Specific();
    if (kind == 1) throw 7;
    if (kind == 2) throw "text";
    if (kind == 3) throw 1.5;
}

void through_thrower(void (*callee)(int), int kind) {
    try {
        relay(callee, kind);
    } catch (int number) {
        throw long(number + Registered<int>::value);
    }
}
