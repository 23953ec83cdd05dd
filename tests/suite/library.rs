//! The public interface, and the examples that use it.

use firn::{
    Compiler, Datum, DifferenceKind, ErrorKind, FunctionBuilder, Graph, Mode, Op, Options, Pass, Plugin, Relation,
    Stage, Store, Unit, UnitBuilder,
};
use proptest::prelude::*;

use crate::{
    corpus::computed,
    support::{Scratch, assert_contains, example, repository},
};

const TWICE: &str = "define internal i32 @twice(i32 %x) { %y = add i32 %x, %x  ret i32 %y }
                     define i32 @f(i32 %x) { %y = call i32 @twice(i32 %x)  %z = sdiv i32 100, %y  ret i32 %z }";

#[test]
fn the_tiny_language_ends_in_a_running_executable() {
    let (tiny, source) = (example("tiny_language"), repository("examples/tiny_language/shapes.tiny"));
    let source = std::fs::read_to_string(source).unwrap();
    let scratch = Scratch::with(&[]);
    let endings = [
        ("", ""),
        ("print squares[5];", "index out of range\n"),
        ("print squares[0 - 1];", "index out of range\n"),
        ("print (shape as Square).side;", "wrong class\n"),
    ];
    for (ending, complaint) in endings {
        scratch.write("shapes.tiny", source.clone() + ending);
        scratch.run(&format!("{tiny} shapes.tiny shapes"));
        for command in ["./shapes", "firn interpret shapes.firn"] {
            let output = scratch.run(&format!("{command} || test $? = {}", u8::from(!ending.is_empty())));
            assert_eq!(output, format!("5\n300\n88\n23\n7\n{complaint}"), "{command}");
        }
    }
    for op in ["Sel", "SymConst", "InstOf", "Bound", "CopyB"] {
        assert_contains(&scratch.read("shapes.firn"), op);
    }
    scratch.write("wrong.tiny", "let a = array 2; while 1 { print a.size; }");
    assert_contains(&scratch.fail(1, &format!("{tiny} wrong.tiny wrong")), "expected an object");
}

#[test]
fn a_custom_pass_is_part_of_the_whole_command_line() {
    let unit = "long fused(long a, long b, long c) { return a * b + c; }
                long shared(long a, long b, long *c) { return (*c = a * b) + a; }";
    let main = "long fused(long, long, long); int main(void) { return fused(5, 6, 7) - 37; }";
    let scratch = Scratch::with(&[("unit.c", unit), ("main.c", main)]);
    let mine = |arguments: &str| scratch.run(&format!("{} {arguments}", example("custom_pass")));
    assert_contains(&mine("passes"), "Turns a product and a sum into MulAdd");
    assert_eq!(mine("batch unit.c -j1 --verify --out out 2>&1 >/dev/null"), "fuse-mul-add in fused\n");
    scratch.run("cc main.c out/unit.o && ./a.out");
    assert_contains(&mine("show default --function fused"), "MulAdd");
    assert_eq!(mine("interpret unit.c --at optimize --function fused 5 6 7"), "37\n");
    assert_contains(&mine("blame default@optimize --function fused"), "fuse-mul-add");

    let plain = serde_json::from_str(&mine("batch unit.c --run plain --disable fuse --json")).unwrap();
    assert_eq!(computed(&plain)[..4], [0, 0, 0, 2]);
    assert!(!mine("show plain --function fused").contains("MulAdd"));
    // A build without the plugin reuses none of its results, and can still compare its runs.
    assert_eq!(computed(&scratch.json("firn batch unit.c --run stock --json"))[0], 2);
    let difference = scratch.json("firn diff default@optimize stock@optimize --json || test $? = 1");
    assert_eq!(difference["changed"].as_array().unwrap().len(), 1, "{difference}");

    // The hook prints for each fusion, which tells the test whether the last compilation had one.
    let test = "--test 'if grep -q fuse log; then : >log; exit 1; fi # $@' 2>>log";
    scratch.write("one.ll", "define i64 @f(i64 %a, i64 %b) { %p = mul i64 %a, %b  %s = add i64 %p, %a  ret i64 %s }");
    assert_contains(&mine(&format!("bisect one.ll {test}")), "fuse-mul-add");
    mine("test-passes");
}

#[test]
fn op_statistics_are_mined_from_a_store() {
    let scratch = Scratch::with(&[("corpus/twice.ll", TWICE), ("corpus/broken.ll", "define")]);
    let table = scratch.run(&format!("firn batch corpus >&2 || {} .firn default", example("op_statistics")));
    let row = |op| table.lines().map(|line| Vec::from_iter(line.split_whitespace())).find(|row| row[0] == op);
    assert_eq!([row("Call").unwrap(), row("Div").unwrap()], [["Call", "1", "0", "0"], ["Div", "1", "1", "1"]]);
}

#[test]
fn a_unit_is_compiled_stored_compared_and_interpreted() {
    let (scratch, unit) = (Scratch::with(&[]), Unit::from_llvm("twice", TWICE));
    let (store, compiler) = (Store::open_or_create(scratch.path(".firn")).unwrap(), Compiler::default());
    assert_eq!(compiler.compile_into(&unit, &store, "base").unwrap(), compiler.compile(&unit).unwrap());
    let mut options = Options::default();
    options.disabled.push("inline".into());
    Compiler::new(options).unwrap().compile_into(&unit, &store, "plain").unwrap();
    assert_eq!(store.runs().unwrap(), ["base", "plain"]);
    assert_eq!(store.units("base").unwrap(), ["twice.ll"]);

    assert_eq!(store.diff("base", "plain", Some(Stage::Simplify)).unwrap(), []);
    let differences = store.diff("base", "plain", None).unwrap();
    let caller = differences.iter().find(|it| it.symbol.as_deref() == Some("f")).unwrap();
    assert_eq!(caller.kind, DifferenceKind::Changed(Stage::Inline));

    let graphs = store.graphs("base", "twice.ll", Stage::Lower).unwrap().unwrap();
    assert_eq!(graphs.interpret("f", &[10]).unwrap().results, [Some(5)]);
    assert_eq!(graphs.interpret("f", &[0]).unwrap_err().kind(), ErrorKind::Execution);
    let again = Unit::from_text("again", graphs.to_text().unwrap());
    assert_eq!(compiler.compile(&again).unwrap()[..4], *b"\x7fELF");

    let refusals = [
        graphs.interpret("f", &[]).map(drop),
        store.units("none").map(drop),
        store.graphs("base", "twice.ll", Stage::Emit).map(drop),
        compiler.compile_into(&unit, &store, "a@b").map(drop),
        Plugin::new().install(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.unwrap_err().kind()), [ErrorKind::Usage; 5]);
    assert_eq!(compiler.compile(&Unit::from_llvm("broken", "define")).unwrap_err().kind(), ErrorKind::Input);
}

/// A private field could take these away unnoticed, and with them users' programs.
const _: () = {
    const fn is_shared_by_threads<T: Send + Sync>() {}
    is_shared_by_threads::<(Compiler, Options, Unit, Store, firn::Graphs, firn::Error, Pass)>();
};

/// A unit with the function `f(i64) -> i64`.
fn built(build: impl FnOnce(&mut FunctionBuilder, firn::Symbol)) -> firn::Result<Unit> {
    let mut builder = UnitBuilder::new("built");
    let cell = builder.variable("cell", &[Datum::Bytes(&[3]), Datum::Zeros(7)]);
    let function = builder.declare("f", &[Mode::I64], &[Mode::I64]);
    builder.define(function, |f| build(f, cell))?;
    builder.finish()
}

#[test]
fn a_built_function_has_its_loops_and_exception_edges() {
    // Divides 720 by n, n - 1 and so on down to the cell's 3.
    let unit = built(|f, cell| {
        let ([quotient, n], [head, done, failed]) =
            ([(); 2].map(|()| f.variable(Mode::I64)), [(); 3].map(|()| f.label()));
        let (first, start, slot) = (f.parameter(0), f.constant(Mode::I64, 720), f.stack_slot(8, 8));
        f.set(quotient, start);
        f.set(n, first);
        f.place(head);
        let (dividend, divisor, one) = (f.get(quotient), f.get(n), f.constant(Mode::I64, 1));
        let (result, next) = (f.divide(Op::DIV, dividend, divisor, failed), f.binary(Op::SUB, divisor, one));
        f.set(quotient, result);
        f.set(n, next);
        f.store(slot, result);
        let address = f.address(cell);
        let last = f.load(address, Mode::I64);
        let goes_on = f.compare(Relation::Greater, divisor, last);
        f.branch(goes_on, head, done);
        f.place(done);
        let result = f.load(slot, Mode::I64);
        f.return_values(&[result]);
        f.place(failed);
        f.return_values(&[one]);
    });
    for stage in [Stage::Import, Stage::Lower] {
        let graphs = Compiler::default().graphs(unit.as_ref().unwrap(), stage).unwrap();
        assert_eq!([5, 0].map(|n| graphs.interpret("f", &[n]).unwrap().results), [[Some(12)], [Some(1)]]);
    }
}

/// Nothing but the Return uses these values, so an analysis that overlooks it removes the call or the store.
#[test]
fn a_built_function_returns_a_pure_calls_result_and_a_loaded_value() {
    let mut builder = UnitBuilder::new("built");
    let [triangle, called, loaded] =
        ["triangle", "called", "loaded"].map(|name| builder.declare(name, &[Mode::I64], &[Mode::I64]));
    // Too long to be inlined: x * x + x, over and over.
    let define_triangle = |f: &mut FunctionBuilder| {
        let x = f.parameter(0);
        let result = (0..600).fold(x, |value, _| {
            let product = f.binary(Op::MUL, value, x);
            f.binary(Op::ADD, product, x)
        });
        f.return_values(&[result]);
    };
    let define_called = |f: &mut FunctionBuilder| {
        let x = f.parameter(0);
        let results = f.call(triangle, &[x]);
        f.return_values(&results);
    };
    let define_loaded = |f: &mut FunctionBuilder| {
        let (index, slot) = (f.parameter(0), f.stack_slot(16, 8));
        for number in 0..2 {
            let [position, value] = [number, 40 + number].map(|bits| f.constant(Mode::I64, bits));
            let address = f.element(slot, position, 8);
            f.store(address, value);
        }
        let address = f.element(slot, index, 8);
        let value = f.load(address, Mode::I64);
        f.return_values(&[value]);
    };
    builder.define(triangle, define_triangle).unwrap();
    builder.define(called, define_called).unwrap();
    builder.define(loaded, define_loaded).unwrap();
    let (unit, compiler) = (builder.finish().unwrap(), Compiler::default());
    assert_contains(&compiler.graphs(&unit, Stage::Optimize).unwrap().to_text().unwrap(), "Call @triangle");
    let main = r#"long called(long), loaded(long); int printf(const char *, ...);
                  int main(void) { printf("%ld %ld %ld", called(1), loaded(0), loaded(1)); }"#;
    let scratch = Scratch::with(&[("main.c", main)]);
    scratch.write("built.o", compiler.compile(&unit).unwrap());
    assert_eq!(scratch.run("cc main.c built.o && ./a.out"), "601 40 41");
}

#[test]
fn a_front_ends_mistakes_are_named() {
    let says = |words, build: fn(&mut FunctionBuilder, firn::Symbol)| {
        assert_contains(&built(build).unwrap_err().to_string(), words);
    };
    says("runs off the end", |_, _| ());
    says("Return", |f, _| f.return_values(&[]));
    says("never placed", |f, _| {
        let label = f.label();
        f.jump(label);
    });
    says("placed twice", |f, _| {
        let label = f.label();
        [label; 2].into_iter().for_each(|label| f.place(label));
    });
    says("arguments", |f, cell| drop(f.call(cell, &[])));
    says("not a pure op", |f, _| _ = f.build(Op::CALL, Mode::I64, &[]));
    says("Add cannot take 0 operands", |f, _| _ = f.build(Op::ADD, Mode::I64, &[]));
}

#[test]
fn a_plugin_that_would_confuse_the_compiler_is_refused() {
    let pass = |name| Pass::new(name, "", || firn::system(|_: Graph| ()));
    let op = |op, name| Plugin::new().op(firn::OpDefinition::new(op, name, 1, |_, node| node));
    let plugins = [
        (Plugin::new().pass(Stage::Optimize, pass("inline")), "already"),
        (Plugin::new().pass(Stage::Optimize, pass("a,b")), "letters"),
        (Plugin::new().pass(Stage::Select, pass("late")), "place"),
        (Plugin::new().pass_before("nothing", pass("lost")), "place"),
        (op(Op::ADD, "Mine"), "Op::custom"),
        (op(Op::custom(0), "Add"), "another"),
    ];
    plugins.into_iter().for_each(|(plugin, words)| assert_contains(&plugin.install().unwrap_err().to_string(), words));
}

/// Rewrites a - b as a + -b, or if it is `WRONG` as a + b.
fn add_negation<const WRONG: bool>(mut graph: Graph) {
    for node in graph.nodes() {
        let Some([a, b]) = graph.operands_of(node, Op::SUB) else { continue };
        graph.rewrite("add-negation", node, |graph| {
            let negated = if WRONG { b } else { graph.build(Op::NEG, graph.mode(b), &[b]) };
            graph.binary(Op::ADD, a, negated)
        });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, failure_persistence: None, ..Default::default() })]
    #[test]
    fn a_pass_is_property_tested_in_a_few_lines(genes: Vec<u64>) {
        Pass::new("add-negation", "", || firn::system(add_negation::<false>)).check(&genes)?;
    }
}

#[test]
fn checking_finds_a_wrong_pass() {
    let wrong = Pass::new("add-negation", "", || firn::system(add_negation::<true>));
    let gene = |index: u64| u64::from_le_bytes(blake3::hash(&index.to_le_bytes()).as_bytes()[..8].try_into().unwrap());
    let found = (0..100).find_map(|seed| wrong.check(&Vec::from_iter((100 * seed..).take(100).map(gene))).err());
    assert_contains(&found.unwrap().to_string(), "after `add-negation`");
}

#[test]
fn counted_blocks_are_printed_at_exit() {
    let source = "#include <stdio.h>
        static int odd(int n) { if (n & 1) return puts(\"odd\") > 0; return 0; }
        int main(void) { int found = 0; for (int n = 0; n < 5; n++) found += odd(n); return found - 2; }";
    let scratch = Scratch::with(&[("a.c", source)]);
    for flags in
        ["-O0", "-O2 --verify", "-O2 --store kept", "-O2 --store kept", "-O2 --store kept --set inline.threshold=9"]
    {
        let output = scratch.run(&format!("{} {flags} a.c; ./a.out", example("count_blocks")));
        let counts = |function| {
            let lines = output.lines().filter_map(|line| line.strip_prefix(function)?.split(": ").nth(1));
            Vec::from_iter(lines.map(|count| count.parse::<u32>().unwrap()))
        };
        let (odd, main) = (counts("odd, "), counts("main, "));
        assert!(odd[0] == 5 && odd.contains(&2) && main[0] == 1 && main.contains(&6), "{flags}:\n{output}");
    }
    scratch.run("firn store verify --store kept");
}

#[test]
fn checked_accesses_stop_at_the_arrays_ends() {
    let source = "#include <stdlib.h>
        int table[10];
        int main(int count, char **words) {
            short local[4] = {1, 2, 3, 4};
            table[atoi(words[1])] = 7;
            return local[atoi(words[2])] + table[9];
        }";
    let scratch = Scratch::with(&[("a.c", source)]);
    for (flags, stopped) in [("-O0", 70), ("-O2 --verify --set check-bounds.status=33", 33)] {
        scratch.run(&format!("{} {flags} a.c", example("bounds_checks")));
        for (indices, status) in [("0 0", 1), ("9 3", 11), ("10 0", stopped), ("-1 0", stopped), ("0 4", stopped)] {
            scratch.fail(status, &format!("./a.out {indices}"));
        }
    }
}

#[test]
fn an_analysis_of_callees_shows_in_the_text() {
    let source = "int a, b, outside(void);
        __attribute__((noinline)) void both(int x) { a = b = x; }
        int caller(void) { both(1); return outside() + 1; }";
    let scratch = Scratch::with(&[("a.c", source)]);
    let text = scratch.run(&format!("{} a.c | tee a.firn", example("callee_effects")));
    let marked = Vec::from_iter(text.lines().filter(|line| line.contains('#')));
    assert!(matches!(marked[..], [line] if line.contains("Call @both") && line.ends_with(" #effects=3")), "{text}");

    // The plain compiler reads and compares the marks.
    scratch.run("firn batch a.firn --run three; sed -i s/effects=3/effects=4/ a.firn; firn batch a.firn --run four");
    assert_contains(&scratch.run("firn diff three four --function caller || test $? = 1"), "#effects=4");
}
