//! After an edit, only what read the edited thing is computed again, and the object is that of a fresh compile.

use crate::{
    corpus::{computed, distinct_functions},
    support::{Scratch, assert_contains, text},
};

const PROGRAM: &str = r#"
#include <stdio.h>
static const int primes[] = {2, 3, 5, 7};
static int scale(int x) { return 3 * x; }
void first(void) { puts("one"); }
int reads_scale(int x) { return scale(x) + 1; }
static int prime(int index) { return primes[index]; }
int reads_primes(void) { return prime(2); }
struct { int a, b; } pair;
int bystander(int x) { printf("%d", pair.b); return x ^ pair.a; }
"#;

/// Compiles the program, and then an edit of it. Gives the second batch's counts and explanations.
fn after_edit(flags: &str, old: &str, new: &str) -> ([u64; 7], String) {
    assert!(PROGRAM.contains(old));
    let scratch = Scratch::with(&[("unit.c", PROGRAM)]);
    let command = serde_json::json!([{"directory": ".", "file": "unit.c", "command": format!("cc {flags} unit.c")}]);
    scratch.write("commands.json", command.to_string());
    scratch.run("firn batch commands.json");
    scratch.write("unit.c", PROGRAM.replace(old, new));
    let output = scratch.shell("firn batch commands.json --out edited --explain --json");
    scratch.run("firn batch commands.json --store fresh --out fresh.out");
    assert_eq!(scratch.files("edited"), scratch.files("fresh.out"));
    (computed(&serde_json::from_slice(&output.stdout).unwrap()), text(&output.stderr))
}

#[test]
fn renumbered_strings_types_and_lines_touch_no_other_function() {
    let edit = "struct { long z; } other;\n\nvoid first(void) { puts(\"zero\"); other.z = 1; puts(\"one\"); }";
    for flags in ["", "-g"] {
        let (counts, explanation) = after_edit(flags, "void first(void) { puts(\"one\"); }", edit);
        assert_eq!(counts[1..], [1; 6], "{explanation}");
        assert_contains(&explanation, "its input changed");
    }
}

#[test]
fn a_caller_is_computed_again_when_its_callee_changes() {
    let (counts, explanation) = after_edit("", "3 * x", "5 * x");
    assert_eq!(counts[..3], [1, 1, 2], "{explanation}");
    assert_contains(&explanation, "the body of `scale` changed");
}

#[test]
fn a_reader_is_computed_again_when_a_constant_changes() {
    let (counts, explanation) = after_edit("", "5, 7", "11, 7");
    assert_eq!(counts[6], 1, "{explanation}");
    assert_contains(&explanation, "the contents of `primes` changed");
}

#[test]
fn a_changed_declaration_reaches_the_code_that_depends_on_it() {
    let (counts, explanation) =
        after_edit("", "struct { int a, b; } pair;", "_Thread_local struct { int a, b; } pair;");
    assert_eq!(counts[6], 1, "{explanation}");
}

#[test]
fn an_edit_that_changes_no_graph_stops_after_import() {
    let scratch = Scratch::with(&[("corpus/a.ll", &distinct_functions(0, 3))]);
    scratch.run("firn batch corpus; echo '; a remark' >>corpus/a.ll");
    assert_eq!(computed(&scratch.json("firn batch corpus --json")), [3, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn labels_are_renumbered_when_another_function_mentions_them_in_a_new_order() {
    let unit = |first, second| {
        format!(
            "define i32 @jump(ptr %to) {{\n  indirectbr ptr %to, [label %a, label %b]\na:\n  ret i32 1\nb:\n  ret i32 2\n}}\n\
             define ptr @pick(i1 %c) {{\n  %to = select i1 %c, ptr blockaddress(@jump, %{first}), ptr blockaddress(@jump, %{second})\n\
             ret ptr %to\n}}\n"
        )
    };
    let scratch = Scratch::with(&[("before.ll", &unit("a", "b")), ("after.ll", &unit("b", "a"))]);
    scratch.run("firn compile before.ll --store store; firn compile after.ll --store store");
    scratch.run("firn compile after.ll -o fresh.o; cmp after.o fresh.o");
}

#[test]
fn equal_functions_in_different_units_are_compiled_once() {
    let shared = distinct_functions(0, 4);
    let scratch = Scratch::with(&[("corpus/a.ll", &shared), ("corpus/b.ll", &(distinct_functions(1, 1) + &shared))]);
    assert_eq!(computed(&scratch.json("firn batch corpus -j1 --json")), [9, 5, 5, 5, 5, 5, 5]);
}

#[test]
fn an_option_of_one_stage_leaves_earlier_stages_alone() {
    let scratch = Scratch::with(&[("corpus/unit.c", PROGRAM)]);
    scratch.run("firn batch corpus");
    let output = scratch.shell("firn batch corpus --disable inline --explain --out out --json");
    assert_eq!(computed(&serde_json::from_slice(&output.stdout).unwrap())[..3], [0, 0, 6]);
    assert_contains(&text(&output.stderr), "the stage's options changed");
    scratch.run("firn compile corpus/unit.c --disable inline; cmp unit.o out/unit.o");
}

#[test]
fn statistics_are_the_same_whether_computed_or_reused() {
    let scratch = Scratch::with(&[("unit.c", PROGRAM)]);
    let stats = |store| scratch.run(&format!("firn compile unit.c --stats {store} 2>&1"));
    let plain = stats("");
    assert!(plain.lines().count() > 1, "{plain}");
    assert_eq!([stats("--store store"), stats("--store store")], [plain.clone(), plain]);
}
