//! `bisect` and `reduce`, with a wrong rule planted.

use std::process::Command;

use firn::internals::{
    inspect::{Bisection, NEW, reduce},
    interp::Value,
    ir::{Op, Registry, RewriteKind, Rule},
    pipeline::{Compiler, Emit, Input, Options, Request, Stage, UnitState, Worker},
};

use crate::support::{Scratch, assert_contains, repository};

/// x ^ 12345 => x | 12345
static WRONG: Rule = Rule::new("xor-is-or", RewriteKind::Algebra, &[Op::XOR], |graph, node| {
    let (value, _) = graph.with_constant(node, Op::XOR).filter(|&(_, bits)| bits == 12345)?;
    Some(graph.combine_with(Op::OR, value, 12345))
});

/// A long function, in the midst of which the wrong rule applies once.
fn haystack() -> String {
    let step = |n: u32| match n {
        37 => "x = (x * y) ^ 12345;\n".to_owned(),
        _ => format!("if (x & {}) y += x >> 3; else table[{}] = stir(y); x = x * 5 + y + {n};\n", 1 << (n % 7), n % 8),
    };
    format!(
        "unsigned table[8];\nstatic unsigned stir(unsigned x) {{ return x * 33 + table[x & 7]; }}\n\
         unsigned mix(unsigned x, unsigned y) {{\n{}return x; }}\n",
        String::from_iter((0..60).map(step))
    )
}

fn read(scratch: &Scratch, name: &str) -> Input {
    Input::read(&scratch.path(name), &Options::at_level(2)).unwrap()
}

#[test]
fn bisect_names_a_planted_rule_and_its_function() {
    let main = "#include <stdio.h>\nunsigned mix(unsigned, unsigned);\nint main(void) { printf(\"%u\", mix(7, 9)); }";
    let scratch = Scratch::with(&[("main.c", main), ("mix.c", &haystack())]);
    let expected = scratch.run("firn-cc -O0 main.c mix.c -o good && ./good");
    let (inputs, options) = (&["main.c", "mix.c"].map(|name| read(&scratch, name)), &Options::at_level(2));
    let culprit = Bisection { inputs, options, rules: &[&WRONG] }.run(|objects| {
        assert!(Command::new("cc").args(objects).arg("-o").arg(scratch.path("program")).status()?.success());
        Ok(scratch.run("./program") == expected)
    });
    let culprit = culprit.unwrap();
    assert_eq!((culprit.reason.rule, culprit.function.as_str()), ("xor-is-or", "mix"));
    assert!(culprit.unit.ends_with("mix.c"));
    let changed = Vec::from_iter(culprit.rows.iter().filter(|row| !row.is_same()));
    assert!(changed.len() == 1 && changed[0].sides()[NEW].is_some_and(|text| text.contains("Or")), "{changed:?}");
}

#[test]
fn every_prefix_of_the_rewrites_compiles_and_runs() {
    let options = &Options::at_level(2);
    let input = &Input::read(&repository("examples/corpus/queens.ll"), options).unwrap();
    let bisection = Bisection { inputs: &[], options, rules: &[] };
    let (whole, total) = bisection.compile(input, u64::MAX).unwrap();
    let usual = Compiler::default().compile(Request { input, options, emit: Emit::Object, store: None }).unwrap();
    assert!(whole == usual.bytes && total > 10);
    let mut objects =
        Vec::from_iter((0..total).map(|limit| bisection.compile(input, limit).unwrap()).map(|(object, _)| object));
    objects.dedup();
    let (scratch, expected) =
        (Scratch::with(&[]), std::fs::read_to_string(repository("examples/sources/queens.out")).unwrap());
    for object in objects {
        scratch.write("prefix.o", object);
        assert_eq!(scratch.run("cc prefix.o -o prefix && ./prefix"), expected);
    }
}

/// What `mix(7, 9)` gives, if it is defined.
fn result(state: &UnitState) -> Option<u128> {
    let registry = Registry::default();
    let mut interpreter = state.interpreter(&registry).ok()?;
    interpreter.steps = 100_000;
    interpreter.signature("mix")?;
    interpreter.call("mix", &[Value::new(7), Value::new(9)]).ok()?[0].known()
}

#[test]
fn reduce_keeps_little_but_the_planted_fault() {
    let mut worker = Worker::new(Options::at_level(2).setup());
    worker.world().resource_mut::<Registry>().add_rule(&WRONG);
    let local = *Stage::Optimize.passes().iter().find(|pass| pass.name == "local").unwrap();
    let mut smallest = String::new();
    let reduced = reduce(&read(&Scratch::with(&[("mix.c", &haystack())]), "mix.c"), |text| {
        let input = Input { name: "candidate.firn".into(), text: text.into() };
        let before = Compiler::default().run_until(&input, &Options::at_level(0), Stage::Import).unwrap();
        let after = worker.run_passes_on_unit(&[local], &before).unwrap();
        let holds = result(&before).is_some_and(|right| result(&after) != Some(right));
        if holds {
            smallest = text.into();
        }
        Ok(holds)
    });
    let reduced = reduced.unwrap();
    println!("{:?} nodes in {} tests\n{smallest}", reduced.nodes, reduced.tests);
    assert!(reduced.nodes[0] > 1000 && reduced.nodes[1] < 30);
    assert_contains(&smallest, "12345");
}

#[test]
fn a_test_that_cannot_guide_the_search_is_refused() {
    let scratch = Scratch::with(&[("a.c", "int f(int x) { return x * 8 + 0; }")]);
    assert_contains(&scratch.fail(1, "firn bisect a.c --test true"), "passes with every rewrite");
    assert_contains(&scratch.fail(1, "firn bisect a.c --test 'sleep 9; : $1' --timeout 0.1"), "fails even without");
    assert_contains(&scratch.fail(1, "firn reduce a.c --test false -o small.firn"), "fails on the whole input");
    for command in ["bisect a.c", "reduce a.c -o small.firn"] {
        assert_contains(&scratch.fail(1, &format!("firn {command} --test 'nonesuch \"$1\"'")), "nonesuch: not found");
    }
    scratch.write("main.c", "int f(int); int main(void) { return f(1); }");
    assert_contains(&scratch.fail(1, "firn bisect a.c main.c --test false"), "the same up to `lower`");
    assert_contains(&scratch.fail(2, "firn reduce a.c --test true -o a.c"), "overwrite the input");
}
