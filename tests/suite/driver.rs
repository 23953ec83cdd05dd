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
    for flag in ["-m32", "-fsanitize=address", "-mfentry", "-mcmodel=large", "-mfma4", "--target=aarch64-linux-gnu"] {
        assert_contains(&scratch.fail(1, &format!("firn-cc {flag} -c src/main.c")), &format!("`{flag}` is not supp"));
    }
    assert_contains(&scratch.fail(1, "firn-cc -fno-such-flag -c src/main.c"), "-fno-such-flag");
    assert_contains(&scratch.fail(1, "firn-cc --disable nonesuch -c src/main.c"), "`nonesuch`");
}

#[test]
fn a_line_of_the_front_ends_output_is_not_passed_off_as_one_of_the_source() {
    let scratch = Scratch::with(&[("late.c", r#"__attribute__((target("rtm"))) void f() { __builtin_ia32_xend(); }"#)]);
    for command in ["firn-cc -c late.c", "firn compile -O0 late.c"] {
        assert_contains(&scratch.fail(1, command), "late.c (as LLVM IR):");
    }
    assert_contains(&scratch.fail(1, "firn-cc -O2 -c late.c"), "late.c: in `f`:");
}

#[test]
fn each_message_of_the_front_end_is_shown_once() {
    let scratch = Scratch::with(&[("bad.c", "int f(void) { return missing; }\n"), ("odd.c", "#warning odd\n")]);
    assert_eq!(scratch.fail(1, "firn-cc -O2 -c bad.c").matches("error: use of undeclared").count(), 1);
    assert_eq!(scratch.run("firn-cc -O2 -c odd.c 2>&1").matches("warning: odd").count(), 1);
}

#[test]
fn assembly_outside_functions_need_only_suit_the_gnu_assembler() {
    let source = r#"__asm__(".text\n.psize 0\nanswer: mov $42, %eax\nret");
        int answer(void);
        int main(void) { return answer() - 42; }"#;
    let scratch = Scratch::with(&[("a.c", source)]);
    assert_eq!(scratch.run("firn-cc -O2 a.c 2>&1 && ./a.out"), "");
}

#[test]
fn a_large_unit_borrows_jobs_and_gives_them_back() {
    let function = |n| format!("int f{n}(int *p) {{ return {}; }}\n", vec![format!("p[{n}]"); 40].join(" * "));
    let scratch = Scratch::with(&[("large.c", &String::from_iter((0..400).map(function)))]);
    let tokens = scratch.run(
        "firn-cc -O1 -c large.c -o alone.o; mkfifo jobs; exec 7<>jobs; printf ++ >&7
        MAKEFLAGS=\"-j3 --jobserver-auth=fifo:$PWD/jobs\" firn-cc -O1 -c large.c -o shared.o
        cmp alone.o shared.o; printf '\\n' >&7; head -n 1 <&7",
    );
    assert_eq!(tokens, "++\n");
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

#[test]
fn the_last_flag_wins() {
    let scratch = project();
    let is_fast = |flags| scratch.run(&format!("echo __FAST_MATH__ | firn-cc {flags} -E -P -")).trim() == "1";
    assert_eq!(["-Ofast -O2", "-O2 -Ofast", "-Ofast -fno-fast-math"].map(is_fast), [false, true, false]);
    for flags in ["-m32 -m64", "-fsanitize=address,thread -fno-sanitize=all", "-fopenmp -fno-openmp"] {
        scratch.run(&format!("firn-cc {flags} -c src/answer.c"));
    }
    let partly = "firn-cc -fsanitize=address,thread -fno-sanitize=thread -c src/answer.c";
    assert_contains(&scratch.fail(1, partly), "`-fsanitize=address`");
}

#[test]
fn flags_and_pragmas_place_data() {
    let source = "int zero;\n#pragma clang section data=\"mine\" text=\"ours\"\nint one = 1; void f(void) {}";
    let scratch = Scratch::with(&[("a.c", source)]);
    let symbols = |flags| scratch.run(&format!("firn-cc {flags} -c a.c; objdump -th a.o"));
    let (usual, other) = (symbols(""), symbols("-fno-zero-initialized-in-bss -fno-ident"));
    ["O .bss\t", "O mine\t", "F ours\t", ".comment"].iter().for_each(|part| assert_contains(&usual, part));
    assert!(other.contains("O .data\t") && !other.contains(".comment"), "{other}");
}

#[test]
fn only_a_fast_math_program_flushes_denormals() {
    let scratch = Scratch::with(&[("a.c", "volatile float tiny = 1e-38f; int main(void) { return tiny / 100 == 0; }")]);
    scratch.run("firn-cc -O2 a.c; ./a.out");
    scratch.fail(1, "firn-cc -Ofast a.c; ./a.out");
}

#[test]
fn a_gcc_projects_warnings_stop_nothing() {
    let scratch = project();
    scratch.run("firn-cc -Werror -Wlogical-op -Wno-stringop-truncation -c src/answer.c");
    scratch.fail(1, "firn-cc -Werror=unknown-warning-option -Wlogical-op -c src/answer.c");
}

#[test]
fn a_command_line_may_be_longer_than_the_kernel_takes() {
    let scratch = project();
    scratch.write("many", format!("-DUNUSED={} '-DVALUE=sizeof \"a\\\\n\"'", "x".repeat(200_000)));
    assert_eq!(scratch.run("firn-cc @many src/*.c && ./a.out"), "3\n");
}

#[test]
fn prefix_maps_reach_the_assembler() {
    let scratch = Scratch::with(&[("f.S", "f: ret\n")]);
    scratch.run("firn-cc -g -ffile-prefix-map=$PWD=/mapped -c f.S; grep -q /mapped f.o; ! grep -qF $PWD f.o");
}

#[test]
fn a_database_entry_means_what_it_does_to_the_driver() {
    let source = "int main(void) { return sizeof 'a' + EXTRA; }";
    let scratch = Scratch::with(&[("a.c", source), ("flags", "-DEXTRA=10")]);
    let batch = |command: &str| {
        let entry = serde_json::json!([{"directory": scratch.path(""), "file": "a.c", "command": command}]);
        scratch.write("Commands.JSON", entry.to_string());
        "firn batch Commands.JSON --out out"
    };
    for (command, status) in [("cc", 14), ("cc -x c++", 11), ("ccache g++-12", 11), ("cc -Werror -Wlogical-op", 14)] {
        scratch.fail(status, &format!("{}; cc out/a.o; ./a.out", batch(&format!("{command} @flags -c a.c"))));
    }
    scratch.run(batch("cc @flags -ffunction-sections -Wp,-MD,a.d -c a.c"));
    assert_contains(
        &scratch.run("test ! -e a.d; firn batch --from default@lower --run new -o new; readelf -SW new/a.o"),
        ".text.main",
    );
    assert_contains(&scratch.fail(1, batch("cc @flags -fsanitize=address -c a.c")), "`-fsanitize=address`");
}

#[test]
fn a_folders_sources_are_found_in_any_case() {
    let names = ["A.C", "b.CPP", "c.c++", "d.i"];
    let scratch = Scratch::with(&[("src/e.LL", "@e = global i8 0"), ("src/f.S", "")]);
    names.iter().for_each(|name| scratch.write(&format!("src/{name}"), "int x;"));
    assert_contains(&scratch.run("firn batch src --out out 2>&1"), "skipped src/f.S");
    assert_eq!(scratch.run("ls out"), "A.o\nb.o\nc.o\nd.o\ne.o\n");
}

#[test]
fn a_precompiled_header_stands_for_its_source() {
    let main = "int main(void) { return answer() != 42; }";
    let scratch = Scratch::with(&[("all.h", "static inline int answer(void) { return 42; }"), ("main.c", main)]);
    scratch.run("firn-cc -O2 all.h; test -s all.h.gch; firn-cc -O2 -x c-header all.h -o other.pch; test ! -e a.out");
    scratch.run("firn-cc -O2 -include all.h main.c; ./a.out; firn-cc -O2 -include-pch other.pch main.c; ./a.out");
}

#[test]
fn the_files_between_the_steps_are_kept_on_request() {
    let scratch =
        Scratch::with(&[("src/a.c", "#define RESULT 0\nint main(void) { return RESULT; }"), ("out/empty", "")]);
    scratch.run("firn-cc -save-temps src/a.c; firn-cc -save-temps=obj -c src/a.c -o out/a.o");
    assert_contains(&scratch.read("a.i"), "return 0;");
    scratch.run("for file in a.s a.o out/a.i out/a.s; do firn-cc $file; ./a.out; done");
}

#[test]
fn clangs_run_time_libraries_are_linked() {
    let threads = "#include <omp.h>\nint main(void) { int count = 0;\n\
                   #pragma omp parallel num_threads(3) reduction(+: count)\ncount += 1 + omp_get_thread_num();\n\
                   return count != 6; }";
    let overflow = "int main(int count, char **words) { volatile int sum = 2147483647 + count; }";
    let library = "#include <string>\nint main() { try { std::stoi(\"x\"); } catch (...) { return !_LIBCPP_VERSION; } return 1; }";
    let scratch = Scratch::with(&[("threads.c", threads), ("overflow.c", overflow), ("library.cpp", library)]);
    scratch.run("firn-cc -O2 -fopenmp -c threads.c; firn-cc -fopenmp threads.o; ./a.out");
    scratch.run("firn-cxx -O2 -stdlib=libc++ library.cpp; ./a.out");
    for flags in ["-fsanitize=undefined", "-fsanitize=address,undefined -fno-sanitize=address"] {
        let report = scratch.run(&format!("firn-cc -O2 {flags} overflow.c; ./a.out 2>&1"));
        assert_contains(&report, "runtime error: signed integer overflow");
    }
}
