//! `firn-cc` follows gcc's conventions.

use crate::support::{Scratch, assert_contains};

const MAIN: &str = r#"#include <stdio.h>
#include "answer.h"
int main(void) { printf("%d\n", answer()); }
"#;

fn project() -> Scratch {
    Scratch::with(&[
        ("src/main.c", MAIN),
        ("src/answer.h", "int answer(void);\n"),
        ("src/answer.c", "#ifndef VALUE\n#define VALUE 42\n#endif\nint answer(void) { return VALUE; }\n"),
    ])
}

#[test]
fn outputs_are_named_after_their_inputs() {
    let scratch = project();
    scratch.run("firn-cc -c src/main.c src/answer.c && firn-cc -S src/answer.c && firn-cc main.o answer.s");
    assert_eq!(scratch.run("ls; ./a.out"), "a.out\nanswer.o\nanswer.s\nmain.o\nsrc\n42\n");
}

#[test]
fn a_library_keeps_its_place_among_the_inputs() {
    let scratch = project();
    scratch.run("firn-cc -c -D VALUE=7 src/answer.c && ar rc libanswer.a answer.o");
    assert_eq!(scratch.run("firn-cc src/main.c -L . -lanswer -omain && ./main"), "7\n");
    assert_contains(&scratch.fail(1, "firn-cc -L. -lanswer src/main.c"), "undefined reference to `answer'");
}

#[test]
fn a_shared_library_may_come_before_its_users() {
    let script = "firn-cc -shared -fPIC src/answer.c -o libanswer.so; firn-cc -L. -lanswer src/main.c -Wl,-rpath,.";
    assert_eq!(project().run(&format!("{script}; ./a.out")), "42\n");
}

#[test]
fn each_level_keeps_its_macros() {
    let scratch = Scratch::with(&[]);
    let macros = |level| {
        let script = format!("echo __OPTIMIZE__ __OPTIMIZE_SIZE__ __FAST_MATH__ | firn-cc {level} -E -P -");
        scratch.run(&script).split_whitespace().map(|word| word == "1").collect::<Vec<_>>()
    };
    assert_eq!(macros(""), [false, false, false]);
    assert_eq!(macros("-O2 -O0"), [false, false, false]);
    assert_eq!(macros("-Og"), [true, false, false]);
    assert_eq!(macros("-O9"), [true, false, false]);
    assert_eq!(macros("-Os"), [true, true, false]);
    assert_eq!(macros("-Ofast"), [true, false, true]);
}

#[test]
fn dependency_files_name_the_object() {
    let scratch = project();
    let rule = |target: &str| format!("{target}: src/main.c src/answer.h\n");
    scratch.run("mkdir out; firn-cc -MMD -c src/main.c -o out/x.o; firn-cc -MMD -c src/main.c");
    assert_eq!(scratch.read("out/x.d"), rule("out/x.o"));
    assert_eq!(scratch.read("main.d"), rule("main.o"));
    scratch.run("firn-cc -MMD -MT other -MF a.deps -c src/main.c; firn-cc -Wp,-MMD,b.deps -c src/main.c");
    assert_eq!(scratch.read("a.deps"), rule("other"));
    assert_eq!(scratch.read("b.deps"), rule("main.o"));
    assert_eq!(scratch.run("firn-cc -MM src/main.c"), rule("main.o"));
}

#[test]
fn response_files_nest_and_quote() {
    let scratch = project();
    scratch.write("outer", "\u{feff}src/main.c @inner\r\n-o 'my program'\r\n");
    scratch.write("inner", "\"-DVALUE=(2 + 3)\" src/answer.c");
    assert_eq!(scratch.run("firn-cc @outer && './my program'"), "5\n");
    scratch.write("endless", "@endless");
    assert_contains(&scratch.fail(1, "firn-cc @endless"), "without end");
}

#[test]
fn assembly_ir_and_standard_input_are_inputs_too() {
    let scratch = project();
    let assembly = ".globl answer\nanswer: mov $(VALUE), %eax\nret\n.section .note.GNU-stack\n";
    scratch.write("answer.S", assembly);
    scratch.write("answer.ll", "define i32 @answer() {\n  ret i32 9\n}\n");
    assert_eq!(scratch.run("firn-cc -DVALUE=8 src/main.c answer.S && ./a.out"), "8\n");
    assert_eq!(scratch.run("firn-cc src/main.c answer.ll && ./a.out"), "9\n");
    assert_eq!(scratch.run("firn-cc -x c - -x none src/main.c < src/answer.c && ./a.out"), "42\n");
}

#[test]
fn a_name_that_ends_in_two_pluses_means_cpp() {
    let scratch = Scratch::with(&[("main.c", "#include <cstdio>\nint main() { std::printf(\"%d\", *new int(3)); }")]);
    assert_eq!(scratch.run("ln -s \"$(command -v firn-cc)\" firn-c++ && ./firn-c++ main.c && ./a.out"), "3");
    assert_eq!(scratch.run("rm a.out; firn-cc main.c --driver-mode=g++ && ./a.out"), "3");
}

#[test]
fn installed_as_cc_it_links_with_the_systems() {
    let script = "mkdir bin; ln -s \"$(command -v firn-cc)\" bin/cc; PATH=$PWD/bin:$PATH; cc src/*.c && ./a.out";
    assert_eq!(project().run(script), "42\n");
}

#[test]
fn questions_get_answers() {
    let scratch = Scratch::with(&[]);
    assert_contains(&scratch.run("firn-cc --version"), "firn-cc (Firn) ");
    assert_contains(&scratch.run("firn-cc -v 2>&1"), "Front end: ");
    assert_contains(&scratch.run("firn-cc --help"), "--verify");
    for question in ["-dumpmachine", "-print-file-name=libc.so", "-print-search-dirs"] {
        assert_eq!(scratch.run(&format!("firn-cc {question}")), scratch.run(&format!("cc {question}")));
    }
}

#[test]
fn a_flag_that_cannot_be_honoured_is_named() {
    let scratch = project();
    for flag in ["-m32", "-fsanitize=address", "-pg", "-mcmodel=large", "-mavx2", "--target=aarch64-linux-gnu"] {
        assert_contains(&scratch.fail(1, &format!("firn-cc {flag} -c src/main.c")), &format!("`{flag}` is not supp"));
    }
    assert_contains(&scratch.fail(1, "firn-cc -fno-such-flag -c src/main.c"), "-fno-such-flag");
    assert_contains(&scratch.fail(1, "firn-cc --disable nonesuch -c src/main.c"), "`nonesuch`");
}

#[test]
fn a_line_of_the_front_ends_output_is_not_passed_off_as_one_of_the_source() {
    let scratch =
        Scratch::with(&[("late.c", r#"__attribute__((target("avx"))) void f() { __builtin_ia32_vzeroall(); }"#)]);
    for command in ["firn-cc -c late.c", "firn compile late.c"] {
        assert_contains(&scratch.fail(1, command), "late.c (as LLVM IR):");
    }
}

#[test]
fn mistakes_are_explained_and_harm_nothing() {
    let scratch = project();
    let check = |command: &str, message| assert_contains(&scratch.fail(1, command), message);
    check("firn-cc", "no input files");
    check("firn-cc src/main.c -o", "`-o` needs a value");
    check("firn-cc absent.c", "absent.c: No such file");
    check("firn-cc -c src/*.c -o both.o", "`-o` names one file");
    check("firn-cc -c src/main.c -o ./src/main.c", "both an input and the output");
    check("FIRN_CLANG=/absent firn-cc src/main.c", "FIRN_CLANG is `/absent`");
    check("program=$(command -v firn-cc); FIRN_CLANG= PATH=/absent $program src/main.c", "apt install clang");
    assert_eq!(scratch.read("src/main.c"), MAIN);
}

#[test]
fn one_bad_source_does_not_stop_the_others() {
    let scratch = project();
    scratch.write("bad.c", "int f(void) { return missing; }\n");
    assert_contains(&scratch.fail(1, "firn-cc -c bad.c src/answer.c"), "bad.c:1:22: error");
    assert_eq!(scratch.run("ls *.o"), "answer.o\n");
}

#[test]
fn a_store_and_firns_checks_change_no_byte() {
    let scratch = project();
    scratch.run("firn-cc -O2 -c src/main.c -o plain.o");
    let notes = scratch.run("firn-cc -O2 --verify --time-passes --store kept --run mine -c src/main.c 2>&1");
    assert_contains(&notes, "allocate");
    assert_contains(&scratch.run("cmp plain.o main.o && firn runs --store kept"), "mine");
}
