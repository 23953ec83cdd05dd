//! Every rewrite rule is exact.

use std::{collections::BTreeSet, fs};

use firn::internals::{
    ir::{Mode, Pass},
    pipeline::{Options, RULE_SETS, STATISTICS, Setup, Stage, UnitState, Worker},
    testing::{Effort, FileTest, Generator, check_exactness, demand},
};

use crate::files::test_files;

/// Rewrites programs, and remembers the rules that have fired.
struct Bench {
    worker: Worker,
    fired: BTreeSet<String>,
    /// Those that have fired on a function of 8-bit numbers.
    fired_on_bytes: BTreeSet<String>,
}

impl Bench {
    fn worker(setup: Setup) -> Worker {
        Worker::new(Setup { hooks: vec![STATISTICS], verify: true, ..setup })
    }

    /// The first program that a rule fires on gets the most arguments.
    fn check(&mut self, program: &UnitState, passes: &[Pass], least: Effort) {
        let after = demand(self.worker.run_passes_on_unit(passes, program).map_err(|error| error.to_string()));
        let is_first = |fired: &mut BTreeSet<String>| {
            after.counters.iter().filter(|counter| fired.insert(counter.rule.clone())).count() > 0
        };
        let mut effort = if is_first(&mut self.fired) { Effort::Boundaries } else { least };
        if takes_bytes(program) && is_first(&mut self.fired_on_bytes) {
            effort = Effort::Exhaustive;
        }
        if !after.counters.is_empty() {
            demand(check_exactness(program, &after, &Options::at_level(0).setup().registry(), effort));
        }
    }
}

fn takes_bytes(program: &UnitState) -> bool {
    let params = program.graphs().iter().map(|member| member.body.snapshot.to_record().header.signature.params);
    params.flatten().any(|param| param.mode == Mode::I8)
}

#[test]
fn every_rule_fires_and_is_exact() {
    let (fired, fired_on_bytes) = Default::default();
    let mut bench = Bench { worker: Bench::worker(Setup::default()), fired, fired_on_bytes };
    let mut generator = Generator::default();
    for gene in 0..if cfg!(debug_assertions) { 1500 } else { 100_000 } {
        let local = Stage::Optimize.passes().iter().find(|pass| pass.name == "local").unwrap();
        let passes = if gene % 4 == 0 { Stage::Lower.passes() } else { std::slice::from_ref(local) };
        bench.check(&generator.expression(gene), passes, Effort::Sample);
    }
    for path in test_files().iter().filter(|path| path.parent().is_some_and(|folder| folder.ends_with("rules"))) {
        let file = fs::read_to_string(path).unwrap();
        let test = demand(FileTest::new(&file));
        bench.worker = Bench::worker(demand(test.setup()));
        bench.check(&demand(test.program()), test.passes(), Effort::Boundaries);
    }
    let rules = RULE_SETS.iter().flat_map(|set| set.rules).map(|rule| rule.reason.rule);
    let idle = Vec::from_iter(rules.filter(|&rule| !bench.fired.contains(rule)));
    assert!(idle.is_empty(), "these rules never fired, and need a function in tests/files/rules: {idle:?}");
}
