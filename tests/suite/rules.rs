//! Every rewrite rule is exact. A release build tries all pairs of 8-bit operands.

use std::{collections::BTreeSet, fs};

use firn::internals::{
    ir::Pass,
    pipeline::{
        Options, UnitState, hooks,
        table::{RULE_SETS, Stage},
        worker::{Setup, Worker},
    },
    testing::{Effort, FileTest, Generator, check_exactness, demand},
};

use crate::files::test_files;

const IS_QUICK: bool = cfg!(debug_assertions);

/// Rewrites programs, and remembers the rules that have fired.
struct Bench {
    worker: Worker,
    fired: BTreeSet<String>,
}

impl Bench {
    fn worker(setup: Setup) -> Worker {
        Worker::new(Setup { hooks: vec![hooks::STATISTICS], verify: true, ..setup })
    }

    /// The first program that a rule fires on gets the most arguments.
    fn check(&mut self, program: &UnitState, passes: &[Pass], least: Effort) {
        let after = demand(self.worker.run_passes_on_unit(passes, program).map_err(|error| error.to_string()));
        let known = self.fired.len();
        self.fired.extend(after.counters.iter().map(|counter| counter.rule.clone()));
        let effort = match self.fired.len() > known {
            true if IS_QUICK => Effort::Boundaries,
            true => Effort::Exhaustive,
            false => least,
        };
        if !after.counters.is_empty() {
            demand(check_exactness(program, &after, &Options::at_level(0).setup().registry(), effort));
        }
    }
}

#[test]
fn every_rule_fires_and_is_exact() {
    let mut bench = Bench { worker: Bench::worker(Setup::default()), fired: BTreeSet::new() };
    let mut generator = Generator::default();
    for gene in 0..if IS_QUICK { 1500 } else { 100_000 } {
        let local = Stage::Simplify.passes().iter().find(|pass| pass.name == "local").unwrap();
        let passes = if gene % 4 == 0 { Stage::Lower.passes() } else { std::slice::from_ref(local) };
        bench.check(&generator.expression(gene), passes, if IS_QUICK { Effort::Sample } else { Effort::Boundaries });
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
