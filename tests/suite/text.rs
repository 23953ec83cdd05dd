//! What the `.firn` parser and the verifier refuse, and `firn interpret`.

use firn::internals::{
    ir::{Graph, Mode, Op, Pass, Registry, State, parse, system},
    pipeline::{Setup, Stage, UnitState, Worker},
    testing::{demand, robustness::firn_text},
};
use serde_json::json;

use crate::{
    files::test_files,
    support::{Scratch, assert_contains, repository},
};

/// A function with these lines, which `|` separates.
fn function(lines: &str) -> String {
    format!("function @g\nfunction @f(%x: i32, %p: ptr) -> i32 {{\nentry:\n{}\n}}\n", lines.replace('|', "\n"))
}

#[track_caller]
fn assert_refused(source: &str, place: &str, message: &str) {
    let error = parse(source, &Setup::default().registry()).expect_err(source);
    assert_contains(&error.message, message);
    assert_eq!(&source[error.span], place, "{}", error.message);
}

#[test]
fn errors_point_at_their_cause() {
    for (lines, place, message) in [
        ("Return %y", "%y", "`%y` is not defined"),
        ("%x: i32 = Neg %x|Return %x", "%x", "defined twice"),
        ("%y: i32 = Frob %x|Return %y", "Frob", "no op `Frob`"),
        ("%y: i32 = Add.lt %x, 1|Return %y", "Add.lt", "`lt` does not apply to Add"),
        ("%y: i8 = Add 300, 1|Return %x", "300", "not a value of mode i8"),
        ("Store %p, 1|Return %x", "1", "needs a mode"),
        ("Store %p, %x {align 3}|Return %x", "align", "power of two"),
        ("Call @h|Return %x", "@", "`@h` is not declared"),
        ("Store %p, %x", "entry", "no terminator"),
        ("Return %x|Store %p, %x", "Store", "after the end of its block"),
        ("Jmp -> entry", "entry", "no edge may enter"),
        ("Jmp -> next|next:|%y: i32 = Phi next: 1|Return %y", "Phi", "no value for `entry`"),
    ] {
        assert_refused(&function(lines), place, message);
    }
    assert_refused("variable @v size 1 { i32 1 }", "variable", "larger than the variable");
    assert_refused("variable @v { 4: i32 1, 6: i8 1 }", "6", "overlaps");
    assert_refused("alias @a = @b\nalias @b = @a", "alias", "must lead to a definition");
    assert_refused("variable @v { \"open }", "\"", "does not end on its line");
}

#[test]
fn malformed_graphs_are_refused() {
    const FORK: &str = "%c: bool = Cmp.eq %x, 0|Cond %c -> a, b";
    for (lines, place, message) in [
        ("%y: i32 = Add %x|Return %y", "Add", "1 operands instead of 2"),
        ("%y: i32 = Add %x, %p|Return %y", "Add", "cannot take (i32, ptr) and yield i32"),
        ("Return %p", "Return", "cannot take (ptr)"),
        ("%y: i32 = x86.Neg %x|Return %y", "x86.Neg", "a machine op before `select`"),
        ("%y: i32 = Neg %x {3}|Return %y", "Neg", "attributes that do not suit it"),
        ("%y: i32 = Neg %z|%z: i32 = Neg %y|Return %y", "Neg", "depends on itself"),
        ("%c: bool = Cmp.eq %x, 0|Cond %c -> a|a:|Return 1", "Cond", "no target for its edge 0"),
        (&format!("{FORK}|a:|%y: i32 = Load %p|Jmp -> b|b:|Return %y"), "Return", "does not exist yet"),
        (
            &format!("{FORK}|a:|%y: i32 = Load %p|Jmp -> b|b:|%z: i32 = Phi entry: %y, a: 0|Return %z"),
            "Phi",
            "does not exist there",
        ),
        (
            &format!("{FORK}|a:|Store %p, %x|Jmp -> b|b:|Return 0 [m0]"),
            "Return",
            "does not take the memory that b1 ends with",
        ),
        ("Store %p, %x|Jmp -> a|a:|%y: i32 = Load %p [m0]|Return %y", "Load", "never current in its block"),
        ("%q: ptr = Call @g|%y: i32 = Load %q [m0]|Return %y", "Load", "does not exist yet"),
        ("%y: i32 = Call @g|Return %y [m0]", "Call", "not on its block's memory chain"),
        ("%y: i32 = Call @g|Try -> a, b|a:|Return 0|b:|Return %y", "Return", "does not exist yet"),
        ("%y: i32 = Load %p|Store %p, %x|Try %y -> a, a|a:|Return 0", "Try", "an effect follows"),
    ] {
        assert_refused(&function(lines), place, message);
    }
    assert_refused(&function("Call @g, %p {(ptr by_value 8 12)}|Return 0"), "Call", "attributes that do not suit it");
    assert_refused("function @f(%p: ptr by_value 8 12) {\nb:\nReturn\n}", "function", "not a power of two");
    let scheduled = "function @f() scheduled {\nb:\nStart\n%y: i32 = Copy %x\n%x: i32 = Undef\nUnreachable\n}";
    assert_refused(scheduled, "Copy", "runs before its input 0 exists");
}

#[test]
fn a_fault_names_the_pass_that_made_it() {
    fn widen_result(mut graph: Graph) {
        let wide = graph.integer(Mode::I64, 1);
        let exit = graph.terminator(graph.target(graph.terminator(graph.entry())).unwrap());
        assert_eq!(graph.op(exit), Op::RETURN);
        graph.set_operand(exit, 0, wide);
    }
    fn add_block(mut graph: Graph) {
        let next = graph.target(graph.terminator(graph.entry())).unwrap();
        graph.split_edge(next, 0);
    }
    let mistyped = Pass::new("mistyped", "", || system(widen_result));
    let boastful =
        Pass::new("boastful", "", || system(add_block)).requires(State::CONSISTENT_DOMINANCE).preserves(State::all());
    let module = parse(&function("Jmp -> next|next:|Return %x"), &Registry::default()).unwrap();
    let unit = UnitState::new(Stage::Import, module.unit.into(), module.bodies);
    for (pass, parts) in
        [(mistyped, ["after `mistyped`", ">   Return i64 1"]), (boastful, ["after `boastful`", "CONSISTENT_DOMINANCE"])]
    {
        let error =
            Worker::new(Setup { verify: true, ..Setup::default() }).run_passes_on_unit(&[pass], &unit).unwrap_err();
        parts.into_iter().for_each(|part| assert_contains(&error.to_string(), part));
    }
}

#[test]
fn a_file_from_another_editor_reads_the_same() {
    let (clean, registry) = (function("%y: i32 = Add %x, 1 ; next|Return %y"), Registry::default());
    let saved = format!("\u{feff}{}", clean.replace('\n', " \r\n\t").trim_end());
    assert_eq!(parse(&saved, &registry).unwrap(), parse(&clean, &registry).unwrap());
}

#[test]
fn a_file_with_a_line_missing_is_refused_or_compiles() {
    for path in test_files().iter().filter(|path| path.parent().is_some_and(|folder| folder.ends_with("text"))) {
        let file = std::fs::read_to_string(path).unwrap();
        let lines = Vec::from_iter(file.lines().filter(|line| !line.starts_with(';')));
        for missing in 0..lines.len() {
            demand(firn_text([&lines[..missing], &lines[missing + 1..]].concat().join("\n").as_bytes()));
        }
    }
}

#[test]
fn interpret_runs_a_function_or_a_program_at_any_stage() {
    let program =
        "#include <stdio.h>\nint main(int c, char **v) { printf(\"%s %d\\n\", v[1], 100 / (c - 3)); return 7; }";
    let (scratch, file) = (Scratch::with(&[("p.c", program)]), repository("tests/files/text/loop.firn"));
    for stage in ["import", "simplify", "inline", "optimize", "lower"] {
        assert_eq!(scratch.run(&format!("firn interpret '{}' --at {stage} --function sum 3", file.display())), "6\n");
        assert_eq!(scratch.run(&format!("firn interpret p.c --at {stage} word || echo $?")), "word -100\n7\n");
    }
    let sum = scratch.json(&format!("firn interpret '{}' --function sum 3 --json", file.display()));
    assert_eq!(sum, json!({"output": "", "results": ["6"], "status": 0, "error": null}));
    let whole = scratch.json("firn interpret p.c word --json || test $? = 7");
    assert_eq!(whole, json!({"output": "word -100\n", "results": [], "status": 7, "error": null}));
    assert_contains(&scratch.fail(1, "firn interpret p.c a b"), "undefined behaviour: a division by zero");
    assert_contains(&scratch.fail(1, "firn interpret p.c a --steps 3"), "limit on steps");
    scratch.write("wide.c", "int printf(const char *, ...); int main(void) { printf(\"%ls\", L\"wide\"); }");
    assert_contains(&scratch.fail(1, "firn interpret wide.c"), "cannot run printf of wide characters");
    assert_contains(&scratch.fail(2, "firn interpret p.c --at select"), "machine code");
    assert_contains(&scratch.fail(2, &format!("firn interpret '{}' --function sum x", file.display())), "takes (i64)");
}
