//! `-flto` and `--whole-program`.

use crate::support::{Scratch, assert_contains};

const MAIN: &str = r#"
#include <stdio.h>
int scale(int), native(int), hook(void);
extern int counter;
static int own(void) { static int calls; return ++calls; }
int other_own(void);
int called_back(int x) { return x + own(); }
int main(void) { printf("%d %d %d %d %d\n", scale(6), native(1), other_own(), hook(), counter); }
"#;

const SCALE: &str = r#"
#include <stdio.h>
int counter = 3;
static int own(void) { static int calls = 40; return ++calls; }
int other_own(void) { return own(); }
int scale(int x) { return 7 * x; }
int unused(void) { return puts("unused"); }
__attribute__((constructor)) static void start(void) { counter++; }
"#;

fn project() -> Scratch {
    Scratch::with(&[
        ("main.c", MAIN),
        ("scale.c", SCALE),
        ("native.c", "int called_back(int); int native(int x) { return called_back(x); }"),
        ("weak.c", "__attribute__((weak)) int hook(void) { return 1; }"),
        ("strong.c", "int hook(void) { return 2; }"),
        ("left_out.c", "#include <stdlib.h>\n__attribute__((constructor)) void left_out(void) { abort(); }"),
    ])
}

#[test]
fn modules_are_inlined_into_each_other_and_what_others_see_stays() {
    let scratch = project();
    scratch.run("cc -c native.c; firn-cc -O2 -g -flto -c main.c scale.c weak.c strong.c left_out.c");
    scratch.run("ar rc libscale.a scale.o left_out.o; ranlib libscale.a; ar rcT libthin.a scale.o left_out.o");
    assert_contains(&scratch.run("nm libscale.a"), " T scale");
    for linker in ["bfd", "gold", "lld"] {
        for rest in ["scale.o", "-L. -lscale", "libthin.a"] {
            let link = format!("firn-cc -flto --verify -fuse-ld={linker} main.o native.o weak.o strong.o {rest} 2>&1");
            assert_eq!(scratch.run(&format!("{link}; ./a.out")), "42 2 41 2 4\n", "{link}");
            let symbols = scratch.run("nm a.out");
            assert!(
                symbols.contains("T called_back") && !symbols.contains("scale\n") && !symbols.contains("unused"),
                "{link}\n{symbols}"
            );
        }
    }
    assert_contains(&scratch.run("gdb -q -batch -ex 'break called_back' -ex run -ex 'print counter' a.out"), "$1 = 4");
    assert_eq!(scratch.run("cc main.o native.o weak.o scale.o; ./a.out"), "42 2 41 1 4\n");
}

#[test]
fn a_shared_library_keeps_its_exports_and_lets_them_be_interposed() {
    let scratch = Scratch::with(&[
        ("a.c", "int helper(int), knob(void); int api(int x) { return helper(x) + knob(); }"),
        ("b.c", "int helper(int x) { return 2 * x; } int knob(void) { return 1; }"),
        ("exports", "{ global: api; knob; local: *; };"),
        ("main.c", "int api(int); int knob(void) { return 5; } int main(void) { return api(10) != 25; }"),
    ]);
    let symbols = scratch.run(
        "firn-cc -O2 -flto=auto -fPIC -shared a.c b.c -Wl,--version-script=exports -o liba.so 2>&1
         firn-cc -O2 -flto=thin main.c ./liba.so 2>&1; ./a.out; nm liba.so",
    );
    assert!(symbols.contains("T api") && symbols.contains("T knob") && !symbols.contains("helper"), "{symbols}");
}

#[test]
fn cpp_modules_share_their_inline_functions_types_and_initializers() {
    let header = r#"
        #include <cstdio>
        #include <stdexcept>
        inline int next() { static int count; return ++count; }
        inline int first = next();
        struct Shape { virtual int area() const { throw std::runtime_error("flat"); } virtual ~Shape() {} };
        Shape *make();"#;
    let main = r#"#include "a.h"
        int main() { try { make()->area(); } catch (const std::exception &e) { printf("%s %d %d", e.what(), first, next()); } }"#;
    let make = "#include \"a.h\"\nShape *make() { next(); return new Shape; }";
    let scratch = Scratch::with(&[("a.h", header), ("main.cpp", main), ("make.cpp", make)]);
    let firn = "firn-cc --driver-mode=g++ -std=c++17 -O2 -g -flto --verify";
    assert_eq!(scratch.run(&format!("{firn} main.cpp make.cpp 2>&1; ./a.out")), "flat 1 3");
    assert_eq!(scratch.run(&format!("g++ -std=c++17 -c make.cpp; {firn} make.o main.cpp 2>&1; ./a.out")), "flat 1 3");
}

#[test]
fn a_link_that_changes_what_names_mean_takes_the_objects_as_they_are() {
    let scratch = Scratch::with(&[
        ("a.c", "int value(void); int __wrap_value(void) { return 0; } int main(void) { return value(); }"),
        ("b.c", "int value(void) { return 1; }"),
    ]);
    assert_contains(
        &scratch.run("firn-cc -O2 -flto a.c b.c -Wl,--wrap=value 2>&1; ./a.out"),
        "the flag `--wrap=value`",
    );
    assert_contains(&scratch.fail(1, "firn-cc -O2 -flto a.c b.c b.c"), "multiple definition of `value'");
    scratch.run("firn-cc -O2 -flto -c a.c b.c; ar rc libb.a b.o");
    scratch.run("firn-cc -flto a.o -Wl,--whole-archive libb.a -Wl,--no-whole-archive,-Map=map; test -s map");
    scratch.fail(1, "./a.out");
}

#[test]
fn a_corpus_is_one_stored_unit_and_an_edit_recomputes_what_it_reaches() {
    let scratch = project();
    scratch.run("mkdir src; cp main.c scale.c native.c weak.c strong.c src");
    assert_eq!(
        scratch.run("firn batch src --whole-program --run a --out a >&2; cc a/program.o; ./a.out"),
        "42 2 41 2 4\n"
    );
    scratch.write("src/strong.c", "int hook(void) { return 9; }");
    let summary = scratch.run("firn batch src --whole-program --run b --until inline --json");
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(
        ["import", "inline"].map(|stage| summary["stages"][stage]["computed"].as_u64()),
        [Some(1), Some(2)],
        "{summary}"
    );
    scratch.run(
        "firn resume b --out b; firn batch src --whole-program --store fresh --out c; cmp b/program.o c/program.o",
    );
    assert_contains(&scratch.run("firn diff a b || :"), "main");
    scratch.write("src/again.c", "int hook(void) { return 3; }");
    assert_contains(&scratch.fail(1, "firn batch src --whole-program"), "both again.c and strong.c define `hook`");
}
