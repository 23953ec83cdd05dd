//! `why`, `find`, and what `diff` and `runs` say of whole runs.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_contains};

const LOOPS: &str = "\
#include <stdlib.h>
#include \"scale.h\"
__attribute__((noinline)) int opaque(int x) { return x * SCALE; }
void outside(void);
float sum(float *a, int n) {
  float total = 0;
  for (int i = 0; i < n; i++)
    total += a[i];
  return total;
}
void fill(int *to, int *from, int n) {
  for (int i = 0; i < n; i++)
    to[i] = opaque(*from);
}
int twice(int *p) {
  int first = *p;
  outside();
  return first + *p;
}
void plain(int *restrict a, int *restrict b, int n) {
  for (int i = 0; i < n; i++) a[i] += b[i];
}
";

fn json_of(scratch: &Scratch, command: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("firn {command} --json || test $? = 1"))).unwrap()
}

#[test]
fn why_names_the_line_and_the_obstacle() {
    let scratch = Scratch::with(&[("src/a.c", LOOPS), ("include/scale.h", "#define SCALE (FACTOR + 1)\n")]);
    scratch.run("firn batch src -g -I include -DFACTOR=2 && firn compile src/a.c -g -Iinclude -D FACTOR=2");
    let notes = json_of(&scratch, "why default");
    let find = |function: &str, pass: &str| {
        let note =
            notes["notes"].as_array().unwrap().iter().find(|it| it["function"] == function && it["pass"] == pass);
        note.map(|note| (note["line"].as_u64().unwrap(), note["message"].as_str().unwrap()))
    };
    for (function, pass, line, part) in [
        ("sum", "vectorize", 7, "-ffast-math"),
        ("sum", "unroll", 7, "not a constant"),
        ("fill", "inline", 13, "`opaque` not inlined: it is marked noinline"),
        ("fill", "invariants", 13, "the store at src/a.c:13 is in the way"),
        ("twice", "loads", 18, "the call of `outside` at src/a.c:17 is in the way"),
    ] {
        let (found, message) = find(function, pass).unwrap_or_else(|| panic!("{function} {pass} in {notes:#}"));
        assert_eq!(found, line, "{message}");
        assert_contains(message, part);
    }
    assert_eq!(find("plain", "vectorize"), None);
    assert_eq!(notes["notes"].as_array().unwrap().last().unwrap()["function"], "twice");
    assert_eq!(scratch.run("firn why default -f fill --pass inline").lines().count(), 1);
    assert_contains(&scratch.fail(2, "firn why default --pass nonesuch"), "no pass `nonesuch`");
}

#[test]
fn find_matches_variables_words_and_both_orders() {
    let source = "int back(int x, int y) { return (x + y) - y; } int front(int x, int y) { return (y + x) - y; }
        int other(int x, int y, int z) { return (x + y) - z; } int small(long x) { return 5 > x; }
        int puts(const char *); int greet(void) { return puts(\"a\") + puts(\"b\"); }";
    let scratch = Scratch::with(&[("a.c", source)]);
    scratch.run("firn batch a.c -O1 --disable arithmetic");
    let found = |pattern: &str| {
        let found = json_of(&scratch, &format!("find default '{pattern}'"));
        let each = found["matches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{}:{}", it["function"].as_str().unwrap(), it["count"]));
        Vec::from_iter(std::collections::BTreeSet::from_iter(each)).join(" ")
    };
    for (pattern, functions) in [
        ("Sub(Add(x, y), y)", "back:1 front:1"),
        ("Sub(Add(_, _), _)", "back:1 front:1 other:1"),
        ("Sub.nuw", ""),
        ("Cmp.lt(x: i64, 5)", "small:1"),
        ("Cmp.gt(Const, %x)", "small:1"),
        ("Cmp.lt(x: i32, 5)", ""),
        ("Call(@puts, ...)", "greet:2"),
        ("Add(Call, Call)", "greet:1"),
    ] {
        assert_eq!(found(pattern), functions, "{pattern}");
    }
    assert_contains(&scratch.run("firn find default 'Sub(Add(x, y), y)'"), "= Sub.nsw %2, %1");
    for (pattern, message) in [("Sub(x", "column 6"), ("Minus(x, y)", "no op `Minus`"), ("x", "begins with an op")] {
        assert_contains(&scratch.fail(2, &format!("firn find default '{pattern}'")), message);
    }
    assert_contains(&scratch.fail(2, &format!("firn find default '{}'", "Not(".repeat(9999))), "at most 32 parts");
}

#[test]
fn a_diff_is_true_to_the_objects() {
    let source = |factor: u32, text: &str| {
        format!(
            "int puts(const char *), table[{factor}] = {{1}}, zeros[{factor}];
             static int helper(int x) {{ return x * {factor}; }}
             int f(int x) {{ return helper(x); }} int g(void) {{ return puts(\"{text}\"); }}"
        )
    };
    let (old, new) = (source(1001, "hello"), source(1003, "HELLO") + "int h_(int *p) { return p[1] * p[2]; }");
    let (whole, cut) = ("declare void @f()", "define");
    let scratch = Scratch::with(&[("old/a.c", &old), ("new/a.c", &new), ("old/b|c.ll", whole), ("new/b|c.ll", cut)]);
    scratch.run("firn batch old --run old --out o && ! firn batch new --run new --out n --set inline.threshold=9");
    let found = json_of(&scratch, "diff old new");
    for (side, folder) in ["o", "n"].into_iter().enumerate() {
        let totals = ["text", "data", "bss"].map(|part| found["totals"][part][side].to_string());
        let counted = scratch.run(&format!("size -t {folder}/*.o | tail -n 1"));
        assert_eq!(Vec::from_iter(counted.split_whitespace().take(3)), totals);
    }
    let names = |key: &str| Value::from_iter(found[key].as_array().unwrap().iter().map(|it| it["function"].clone()));
    assert_eq!((names("changed"), names("vanished")), (json!(["f", "g"]), json!(["helper"])));
    assert_eq!((&found["failures"][0]["side"], &found["failures"][0]["unit"]), (&json!("new"), &json!("b|c.ll")));
    assert_eq!(found["runs"][1]["options"], json!(["-O2 --set inline.threshold=9"]));
    assert!(
        found["work"]["functions"].as_array().unwrap().iter().any(|it| it["function"] == "h_" && it["work"][0] == 0)
    );
    let markdown = scratch.run("firn diff old new --format markdown || test $? = 1");
    for part in ["| text | ", "h\\_ in a.c (added)", "- b\\|c.ll failed in new", "```diff", "; \"HELLO"] {
        assert_contains(&markdown, part);
    }
    assert_contains(&scratch.run("firn runs"), "-O2 --set inline.threshold=9");
    assert_contains(&scratch.run("firn status old"), "-O2, build ");
    let explained = scratch.run("firn batch old --run third --disable loads --explain=old 2>&1");
    assert_contains(&explained, "inline: the stage's options changed");
}

#[test]
fn work_does_not_depend_on_the_store_or_on_threads() {
    let scratch = Scratch::with(&[("a.c", LOOPS), ("scale.h", "#define SCALE 3\n")]);
    scratch.run("firn batch a.c --run cold -j1 && firn batch a.c --run checked --verify -j2");
    assert_eq!(json_of(&scratch, "diff cold checked")["work"], json!({"passes": [], "functions": []}));
    scratch.run("firn batch a.c --run less --disable vectorize");
    let passes = json_of(&scratch, "diff cold less")["work"]["passes"].clone();
    assert!(passes.as_array().unwrap().iter().any(|it| it["pass"] == "vectorize" && it["work"][1] == 0), "{passes}");
}

#[test]
fn duplicates_are_counted_across_units() {
    let same = |name: &str| format!("int {name}(int x) {{ return x * x + 1; }}");
    let scratch =
        Scratch::with(&[("src/a.c", &(same("a") + &same("b"))), ("src/b.c", &(same("c") + "void d(void) {}"))]);
    scratch.run("firn batch src");
    let duplicates = json_of(&scratch, "runs --duplicates")["runs"][0]["duplicates"].clone();
    assert_eq!([&duplicates["functions"], &duplicates["distinct"], &duplicates["largest"][0]["copies"]], [4, 2, 3]);
}
