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
fn after_edit(flags: &str, old: &str, new: &str) -> ([u64; 8], String) {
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
        assert_eq!(counts, [1; 8], "{explanation}");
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
    assert_eq!(counts[7], 1, "{explanation}");
    assert_contains(&explanation, "the contents of `primes` changed");
}

#[test]
fn a_changed_declaration_reaches_the_code_that_depends_on_it() {
    let (counts, explanation) =
        after_edit("", "struct { int a, b; } pair;", "_Thread_local struct { int a, b; } pair;");
    assert_eq!(counts[7], 1, "{explanation}");
}

#[test]
fn an_edit_that_changes_no_graph_stops_after_import() {
    let scratch = Scratch::with(&[("corpus/a.ll", &distinct_functions(0, 3))]);
    scratch.run("firn batch corpus; echo '; a remark' >>corpus/a.ll");
    assert_eq!(computed(&scratch.json("firn batch corpus --json")), [0; 8]);
    scratch.run("sed -i 's/%sum/%total/' corpus/a.ll");
    assert_eq!(computed(&scratch.json("firn batch corpus --json")), [0; 8]);
    scratch.run("sed -i 's/add i32 %i, 1/add i32 1, %i/' corpus/a.ll");
    assert_eq!(computed(&scratch.json("firn batch corpus --json")), [3, 0, 0, 0, 0, 0, 0, 0]);
}

/// Each function but the last reads one kind of thing outside its own text.
const READERS: &str = r#"
target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64"
%inner = type { i16, i16 }
%outer = type { %inner, i32 }
%a = type { i8 }
%b = type { i8 }
@one = global i32 0
@two = global i32 0
@table = constant i32 77
declare void @elsewhere() #1
define ptr @of_type(ptr %p) { %q = getelementptr %outer, ptr %p, i32 0, i32 1  ret ptr %q }
define i32 @of_group(i32 %x) #0 { %y = call i32 @llvm.ctpop.i32(i32 %x)  ret i32 %y }
define i32 @of_callee() { call void @elsewhere()  ret i32 5 }
define i32 @of_contents() { %x = load i32, ptr @table  ret i32 %x }
define i32 @of_symbols() { store i32 1, ptr @one  store i32 2, ptr @two  %x = load i32, ptr @one  ret i32 %x }
define i32 @of_alias_class(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3  store i32 2, ptr %q, !tbaa !4  %x = load i32, ptr %p, !tbaa !3  ret i32 %x
}
define i32 @of_weights(i1 %c) { br i1 %c, label %y, label %n, !prof !6
y: call void asm sideeffect "clc", ""()  ret i32 1
n: ret i32 2 }
define i32 @of_namesakes(i1 %c) { br i1 %c, label %a, label %b
a: ret i32 3
b: ret i32 4 }
define i32 @of_lines(i32 %x) !dbg !10 { %y = mul i32 %x, %x, !dbg !11  ret i32 %y, !dbg !12 }
define i32 @bystander(i32 %x) { ret i32 %x }
attributes #0 = { "target-features"="+popcnt" }
attributes #1 = { nounwind }
!llvm.dbg.cu = !{!8}
!llvm.module.flags = !{!7}
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"other", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!6 = !{!"branch_weights", i32 1, i32 1000}
!7 = !{i32 8, !"cf-protection-branch", i32 0}
!8 = distinct !DICompileUnit(language: DW_LANG_C11, file: !9, emissionKind: FullDebug)
!9 = !DIFile(filename: "unit.c", directory: "/")
!10 = distinct !DISubprogram(name: "of_lines", scope: !9, file: !9, line: 20, unit: !8)
!11 = !DILocation(line: 21, column: 3, scope: !10)
!12 = !DILocation(line: 22, column: 3, scope: !10)
"#;

#[test]
fn a_function_is_imported_again_exactly_when_something_that_it_reads_changes() {
    let scratch = Scratch::with(&[("unit.ll", READERS)]);
    scratch.run("firn batch unit.ll --out before");
    let edits = [
        ("{ i16, i16 }", "{ i64, i16 }", 1),
        ("+popcnt", "+sse2", 1),
        ("{ nounwind }", "{ noreturn }", 1),
        ("constant i32 77", "constant i32 78", 1),
        ("store i32 2, ptr @two", "store i32 2, ptr @one", 1),
        ("!\"other\"", "!\"int\"", 1),
        ("i32 1, i32 1000", "i32 1000, i32 1", 1),
        ("label %a, label %b", "label %b, label %a", 1),
        ("line: 21", "line: 23", 1),
        ("branch\", i32 0", "branch\", i32 1", 10),
        // These change the object, and no graph.
        ("line: 2", "line: 12", 0),
        ("@two", "@three", 0),
    ];
    for (old, new, imported) in edits {
        scratch.write("unit.ll", READERS.replace(old, new));
        assert_eq!(computed(&scratch.json("firn batch unit.ll --out after --json"))[0], imported, "{new}");
        scratch.run("firn compile unit.ll; cmp unit.o after/unit.o; if cmp -s unit.o before/unit.o; then exit 1; fi");
    }
    let renumbered =
        READERS.replace("%outer", "%outer.1").replace("!3", "!33").replace("#0", "#5").replace("!11", "!44");
    scratch.write("unit.ll", renumbered);
    assert_eq!(computed(&scratch.json("firn batch unit.ll --json")), [0; 8]);
}

#[test]
fn whole_unit_facts_are_stored() {
    let scratch = Scratch::with(&[("unit.c", PROGRAM)]);
    let derives =
        |options| scratch.run(&format!("firn batch unit.c --time-passes {options} 2>&1")).matches("whole-unit").count();
    // Once before `inline` and once before `optimize`.
    assert_eq!([derives(""), derives("--disable inline"), derives("--disable unroll")], [2, 1, 0]);
}

#[test]
fn a_damaged_snapshot_that_is_needed_only_late_is_made_again() {
    let scratch = Scratch::with(&[("unit.c", PROGRAM)]);
    scratch.run("firn batch unit.c; firn runs; cp -r .firn sound");
    scratch.write("unit.c", PROGRAM.replace("3 * x", "5 * x"));
    scratch.run("firn compile unit.c");
    let sound = std::fs::read(scratch.path("sound/journal/00000000")).unwrap();
    let used = sound.iter().rposition(|&byte| byte != 0).unwrap();
    for sixth in 1..6 {
        let mut bytes = sound.clone();
        bytes[used * sixth / 6] ^= 1;
        scratch.run("rm -rf .firn out; cp -r sound .firn");
        scratch.write(".firn/journal/00000000", bytes);
        scratch.run("firn batch unit.c --out out; cmp unit.o out/unit.o");
    }
}

#[test]
fn a_reused_callee_that_cannot_be_read_is_made_again_and_inlined() {
    let scratch = Scratch::with(&[("unit.c", PROGRAM)]);
    scratch.run("firn batch unit.c --until inline");
    // The last byte of each snapshot is spoilt, so that all results are still found.
    let (mut journal, mut start) = (std::fs::read(scratch.path(".firn/journal/00000000")).unwrap(), 0);
    while let Some(header) = journal.get(start..start + 25) {
        let (keys, kind) = (usize::from(u16::from_le_bytes([header[10], header[11]])), header[24]);
        start += 24 + 16 * keys + u32::from_le_bytes(header[12..16].try_into().unwrap()) as usize;
        journal[start - 1] ^= u8::from(kind == b's');
    }
    scratch.write(".firn/journal/00000000", journal);
    scratch.write("unit.c", PROGRAM.replace("scale(x) + 1", "scale(x) + 2"));
    scratch.run("firn batch unit.c --until inline; firn batch unit.c --until inline --store fresh");
    let show = |store| scratch.run(&format!("firn show default@inline --function '*' --store {store}"));
    assert_eq!(show(".firn"), show("fresh"));
}

#[test]
fn equal_rust_functions_share_results_whatever_their_callees_are_called() {
    let unit = |hash: &str| {
        let callee = format!("@_ZN4core4next17h{}E", hash.repeat(16));
        format!(
            "define i32 {callee}(i32 %x) noinline {{\nret i32 %x\n}}\n\
             define i32 @caller(i32 %x) {{\n%y = call i32 {callee}(i32 %x)\n%z = add i32 %y, 1\nret i32 %z\n}}\n"
        )
    };
    let scratch = Scratch::with(&[("a.ll", &unit("a")), ("b.ll", &unit("b"))]);
    scratch.run("firn batch a.ll");
    assert_eq!(computed(&scratch.json("firn batch b.ll --out out --json")), [0, 0, 1, 1, 0, 0, 0, 0]);
    scratch.run("firn compile b.ll -o fresh.o; cmp fresh.o out/b.o");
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
    assert_eq!(computed(&scratch.json("firn batch corpus -j1 --json")), [5; 8]);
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

#[test]
fn a_callee_that_is_not_inlined_after_all_is_finished_by_optimize() {
    // The callee has one call, which is not inlined because of its frame.
    let program = "void use(char *);
        static void fill(void) { char room[900]; for (int i = 0; i < 4; i++) use(room + i); }
        void seldom(int x) { if (__builtin_expect(x, 0)) fill(); }";
    let scratch = Scratch::with(&[("unit.c", program)]);
    let calls = |stage| scratch.run(&format!("firn compile unit.c --until {stage}")).matches("Call @use").count();
    assert_eq!(["inline", "optimize", "lower"].map(calls), [1, 4, 4]);
    scratch.run("firn compile unit.c --store store -o unrolled.o");
    scratch.run("firn compile unit.c --store store --disable unroll,unroll-partly -o reused.o");
    scratch.run("firn compile unit.c --disable unroll,unroll-partly -o fresh.o");
    scratch.run("cmp reused.o fresh.o && ! cmp -s unrolled.o fresh.o");
}
