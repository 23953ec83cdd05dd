//! No command loses what a run has recorded, or reports on a run as if it held more than it does.

use serde_json::json;

use crate::{
    corpus::{computed, distinct_functions},
    support::{Scratch, assert_contains},
};

fn corpus() -> Scratch {
    Scratch::with(&[("corpus/a.ll", &distinct_functions(0, 2)), ("corpus/b.ll", &distinct_functions(1, 2))])
}

fn units(scratch: &Scratch, run: &str) -> Vec<String> {
    firn::Store::open(scratch.path(".firn")).unwrap().units(run).unwrap()
}

#[test]
fn an_import_never_replaces_a_different_unit() {
    let scratch = corpus();
    scratch.run("firn batch corpus/b.ll --run base -O0; firn batch corpus --run base --store theirs");
    scratch.run("firn store export base --store theirs -o pack");
    let before = scratch.run("firn show base@emit --unit b.ll");
    assert_contains(&scratch.fail(1, "firn store import pack"), "unit `b.ll`");
    assert_eq!(units(&scratch, "base"), ["b.ll"]);
    scratch.run("firn store import pack --run theirs; firn store import pack --run theirs");
    assert_eq!(units(&scratch, "theirs"), ["a.ll", "b.ll"]);
    assert_eq!(scratch.run("firn show base@emit --unit b.ll"), before);
}

#[test]
fn of_two_stages_of_one_compilation_an_import_keeps_the_later() {
    let scratch = corpus();
    scratch.run("firn batch corpus --until simplify; firn store export default -o early");
    scratch.run("firn resume default; firn store export default -o late");
    let finished = scratch.json("firn status --json");
    for (store, packs) in [("one", "early late"), ("other", "late early")] {
        let script = format!("firn store import {packs} --store {store} >&2; firn status --store {store} --json");
        assert_eq!(scratch.json(&script), finished, "{packs}");
    }
}

#[test]
fn commands_keep_namesakes_under_names_that_owe_nothing_to_their_order() {
    let source = "int NAME(void) { return 1; }\n";
    let mut commands = [
        "cd a; firn-cc -DNAME=plain -c util.c",
        "cd a; firn-cc -DNAME=shared -c util.c -o pic.o",
        "cd b; firn-cc -DNAME=other -c util.c",
        "cd c; firn compile util.c",
        "firn-cc -DNAME=alone -c a/main.c",
    ];
    let scratch =
        Scratch::with(&[("a/util.c", source), ("b/util.c", source), ("c/util.c", source), ("a/main.c", source)]);
    for run in ["forwards", "backwards", "backwards"] {
        for command in commands {
            scratch.run(&format!("export FIRN_STORE=$PWD/.firn; {command} --run {run}"));
        }
        assert_eq!(units(&scratch, run), ["a/main.c", "a/pic.o/util.c", "a/util.o/util.c", "b/util.c", "c/util.c"]);
        commands.reverse();
    }
    scratch.run("firn diff forwards backwards; firn resume forwards --out out; firn store verify");
    assert_eq!(scratch.run("nm -j out/a/pic.o/util.o; nm -j out/b/util.o"), "shared\nother\n");
}

#[test]
fn parallel_commands_lose_no_namesake() {
    let scratch = Scratch::with(&[]);
    (0..6).for_each(|seed| scratch.write(&format!("{seed}/unit.ll"), distinct_functions(seed, 2)));
    scratch.run("export FIRN_STORE=$PWD/.firn; for folder in ?; do (cd $folder; firn-cc -c unit.ll) & done; wait");
    assert_eq!(units(&scratch, "cc"), Vec::from_iter((0..6).map(|seed| format!("{seed}/unit.ll"))));
}

#[test]
fn looking_at_a_unit_does_not_make_it_two() {
    let scratch = corpus();
    for output in ["--until simplify", "-o a.o", "--emit asm", "-o a.o -O0"] {
        scratch.run(&format!("firn compile corpus/a.ll --store .firn {output}"));
        assert_eq!(units(&scratch, "compile"), ["corpus/a.ll"], "{output}");
    }
}

#[test]
fn resume_keeps_what_each_stage_took() {
    let scratch = corpus();
    scratch.run("firn batch corpus --until optimize");
    let early = Vec::from_iter(scratch.run("firn status").lines().skip(4).map(String::from));
    assert_eq!(computed(&scratch.json("firn resume default --json")), [0, 0, 0, 0, 4, 4, 4, 4]);
    let finished = scratch.run("firn status");
    assert_eq!(Vec::from_iter(finished.lines().skip(4).take(4)), early);
    assert_eq!(computed(&scratch.json("firn status --json")), [4; 8]);
    assert_eq!(scratch.run("firn resume default --out out >&2; firn status"), finished);
}

#[test]
fn resume_applies_an_option_or_refuses_it() {
    let scratch = Scratch::with(&[("corpus/a.c", "int f(int x) { return x / 7; }"), ("corpus/b.c", "int b;")]);
    scratch.run("firn batch corpus --run whole; firn batch corpus --run half --until optimize");
    for arguments in ["whole -O0", "whole --disable constant-arithmetic", "half --disable inline,constant-arithmetic"] {
        assert_contains(&scratch.fail(2, &format!("firn resume {arguments} --run new")), "comes too late");
    }
    scratch.run("firn resume whole -O2; firn resume half --run plain --disable constant-arithmetic");
    scratch.run("firn batch corpus --run fresh --disable constant-arithmetic; firn diff plain fresh");
    scratch.fail(1, "firn diff plain whole");
    // The front end ran at another level than the later stages, which is no change to the source.
    scratch.run("firn resume half --run cheap -O0");
    assert_eq!(computed(&scratch.json("firn resume cheap --json")), [0; 8]);
    // One share is further than the other.
    scratch.run("firn batch corpus --run half --shard 1/2 --until lower");
    assert_contains(&scratch.fail(2, "firn resume half -O0"), "comes too late");
}

#[test]
fn a_stopped_run_differs_from_a_finished_one() {
    let scratch = corpus();
    scratch.run("firn batch corpus --run half --until optimize; firn batch corpus --run whole");
    let uneven = |places| scratch.json(&format!("firn diff {places} --json || test $? = 1"))["uneven_units"].clone();
    assert_eq!(uneven("half whole"), json!(["a.ll", "b.ll"]));
    assert_contains(&scratch.run("firn diff whole half || test $? = 1"), "Got further on one side");
    assert_contains(&scratch.run("firn diff half@optimize whole"), "no difference");
    assert_contains(&scratch.run("firn report half whole -o page; cat page"), "a.ll got further");
    assert_contains(&scratch.run("firn report half -o page; cat page"), r#""unfinished":2"#);
    scratch
        .run("echo broken >corpus/c.ll; echo '@d = global i32 1' >corpus/d.ll; firn batch corpus --run more || true");
    assert_eq!(uneven("whole more"), json!(["c.ll", "d.ll"]));
}
