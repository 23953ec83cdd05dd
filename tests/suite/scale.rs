//! Small inputs whose output or work could explode. `benches/compare scaling` has their times.

use crate::support::{Scratch, assert_contains};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn a_cycle_of_small_functions_stays_small() {
    const COUNT: usize = 60;
    let body =
        |i: usize| format!("return x < 1 ? {i} : f{}(x - 1) ^ 5 * f{}(x - 3);", (i + 1) % COUNT, (i + 11) % COUNT);
    let source = lines(COUNT, |i| format!("static int f{i}(int);"))
        + &lines(COUNT, |i| format!("static int f{i}(int x) {{ {} }}", body(i)))
        + "int enter(int x) { return f0(x); }";
    let code = Scratch::with(&[("a.c", &source)]).run("firn-cc -O2 -S a.c -o -");
    assert!(code.matches("\tcall").count() <= 8 * COUNT, "{} calls", code.matches("\tcall").count());
}

#[test]
fn inlining_that_doubles_without_end_is_refused() {
    let function = |i: usize| {
        format!(
            "define internal void @f{}() alwaysinline {{\n call void @f{i}()\n call void @f{i}()\n ret void\n}}",
            i + 1
        )
    };
    let source = lines(50, function) + "declare void @f0()\ndefine void @enter() {\n call void @f50()\n ret void\n}";
    assert_contains(&Scratch::with(&[("a.ll", &source)]).fail(1, "firn compile -O0 a.ll"), "limit");
}

#[test]
fn long_chains_keep_their_meaning() {
    const COUNT: usize = 3000;
    let aliases = lines(COUNT, |i| format!("@a{} = alias i32, ptr @a{i}", i + 1));
    let inserts = lines(COUNT, |i| format!("%v{} = insertvalue [{COUNT} x i32] %v{i}, i32 {}, {i}", i + 1, i % 7));
    let source = format!(
        "@a0 = global i32 30\n{aliases}define i32 @main() {{\n%v0 = freeze [{COUNT} x i32] zeroinitializer\n{inserts}\
         %x = extractvalue [{COUNT} x i32] %v{COUNT}, 1000\n%y = load i32, ptr @a{COUNT}\n%z = add i32 %x, %y\nret i32 %z\n}}"
    );
    Scratch::with(&[("a.ll", &source)]).fail(36, "firn-cc -O2 a.ll; ./a.out");
}

#[test]
fn an_error_on_a_long_line_is_short() {
    let source = format!("@g = global {}i8{} zeroinitializer", "[1 x ".repeat(100_000), "]".repeat(100_000));
    let message = Scratch::with(&[("a.ll", &source)]).fail(1, "firn compile a.ll");
    assert_contains(&message, "256");
    assert!(message.len() < 1000, "{} bytes", message.len());
}
