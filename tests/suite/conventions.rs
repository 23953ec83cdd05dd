//! Calls in the other calling conventions cross between Firn's code and clang's.

use firn::internals::pipeline::Clang;

use crate::support::{Scratch, assert_contains};

/// `CC` is the convention. Both sides keep many values across their calls, so a register that is lost shows.
const CALLEE: &str = r#"
#include <stdio.h>
struct Pair { long a, b; };
CC double mixed(int a, double b, long c, float d, char e, double f, long g, long h, long i, long j) {
    double many[14];
    for (int k = 0; k < 14; k++) many[k] = a * k + b;
    printf("%d %g %ld %g %d %g %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j);
    double sum = 0;
    for (int k = 0; k < 14; k++) sum += many[k] * many[13 - k];
    return sum + c / (g | 1);
}
CC long leaf(long a, long b) { return a / b + (a << (b & 7)); }
CC void nothing(long *p) { p[0] = p[1] * p[2] + p[3] % p[4]; }
CC struct Pair swap(struct Pair p) { return (struct Pair){p.b, p.a}; }
CC long again(long (CC *next)(long, long), long a) { return next(a + 1, 3); }
#ifdef MICROSOFT
CC double total(int count, ...) {
    __builtin_ms_va_list list;
    __builtin_ms_va_start(list, count);
    double sum = 0;
    while (count--) sum = 2 * sum + (count & 1 ? __builtin_va_arg(list, double) : __builtin_va_arg(list, int));
    return sum;
}
#endif
"#;

const CALLER: &str = r#"
#include <stdio.h>
struct Pair { long a, b; };
CC double mixed(int, double, long, float, char, double, long, long, long, long);
CC long leaf(long, long), again(long (CC *)(long, long), long);
CC void nothing(long *);
CC struct Pair swap(struct Pair);
CC double total(int, ...);
int main(int n, char **argv) {
    long a = n, b = 2 * n, c = 3 * n, d = 5 * n, e = 7 * n, f = 11 * n, g = 13 * n, h = 17 * n, cells[5] = {0, 2, 3, 9, 5};
    double v = n * 0.5, w = n * 1.5, x = n * 2.5, y = n * 3.5, z = n * 4.5;
    for (int i = 0; i < 2 + n; i++) {
        v += mixed(i, w, a, x, 9, y, b, c, d, e);
        a += leaf(h, b), b += c, c += d, d += e, e += f, f += g, g += h, h += a;
        nothing(cells);
        w += x, x += y, y += z, z += cells[0] + swap((struct Pair){a, b}).a + again(leaf, c);
    }
#ifdef MICROSOFT
    v += total(6, 0.5, 1, 2.5, 3, 4.5, 5);
#endif
    printf("%ld %ld %ld %ld %ld %ld %ld %ld %g %g %g %g %g\n", a, b, c, d, e, f, g, h, v, w, x, y, z);
}
"#;

fn check(attribute: &str, flags: &str) {
    let scratch = Scratch::with(&[("callee.c", CALLEE), ("caller.c", CALLER)]);
    let clang = Clang::find().unwrap().program().display().to_string();
    let flags = format!("-Werror '-DCC=__attribute__(({attribute}))' {flags}");
    if !scratch.shell(&format!("{clang} -fsyntax-only {flags} caller.c")).status.success() {
        return eprintln!("skipped: this clang has no `{attribute}`");
    }
    let run = |caller: &str, callee: &str| {
        scratch
            .run(&format!("{caller} {flags} -c caller.c; {callee} {flags} -c callee.c; cc caller.o callee.o; ./a.out"))
    };
    let clang = format!("{clang} -O2 -fPIE");
    let expected = run(&clang, &clang);
    for firn in ["firn-cc -O0 --verify", "firn-cc -O2 -g -fstack-protector-all --verify"] {
        assert_eq!(run(firn, &clang), expected, "called by {firn}");
        assert_eq!(run(&clang, firn), expected, "compiled by {firn}");
    }
}

#[test]
fn ms_abi_agrees_with_clang() {
    check("ms_abi", "-DMICROSOFT");
}

#[test]
fn preserve_most_agrees_with_clang() {
    check("preserve_most", "");
}

#[test]
fn preserve_none_agrees_with_clang() {
    check("preserve_none", "");
}

#[test]
fn an_argument_that_has_no_place_is_refused() {
    let scratch = Scratch::with(&[("a.ll", "define win64cc void @f(<4 x i32> %a) {\n  ret void\n}\n")]);
    assert_contains(
        &scratch.fail(1, "firn compile a.ll"),
        "`ms_abi` is not supported for an argument that is a vector",
    );
}
