//! What `--stats`, `--time-passes`, `--trace` and `--explain` gather.

use std::{collections::BTreeMap, time::Duration};

use firn_schema::Counter;

use super::{hooks::Counters, table::Stage};

/// Which checks run and which notes are kept. None of them changes the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruments {
    pub verify: bool,
    pub stats: bool,
    pub time_passes: bool,
    pub trace: bool,
    pub explain: bool,
}

impl Instruments {
    /// Whether stored results may stand in for work. There is nothing to verify or trace in work that is skipped.
    pub(super) fn allow_reuse(self) -> bool {
        !self.verify && !self.trace
    }
}

/// Notes on one unit, or the sum of those on many.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// By stage, pass, rule and the rule's family.
    pub counters: BTreeMap<(Stage, String, String, String), u64>,
    pub timings: BTreeMap<(Stage, &'static str), Duration>,
    /// Each function's events in each stage, in the unit's order.
    pub trace: String,
    pub misses: Vec<Miss>,
}

/// Why something was computed although there is a store.
#[derive(Clone, Debug)]
pub struct Miss {
    pub unit: String,
    pub stage: Stage,
    /// `None` if the reason holds for the whole unit.
    pub function: Option<String>,
    pub reason: String,
}

impl Report {
    /// Adds another report's notes.
    pub fn absorb(&mut self, other: Report) {
        other.counters.into_iter().for_each(|(key, count)| *self.counters.entry(key).or_default() += count);
        other.timings.into_iter().for_each(|(key, time)| *self.timings.entry(key).or_default() += time);
        self.trace += &other.trace;
        self.misses.extend(other.misses);
    }

    pub(super) fn count(&mut self, stage: Stage, counters: &[Counter]) {
        for Counter { pass, rule, kind, count } in counters.iter().cloned() {
            *self.counters.entry((stage, pass, rule, kind)).or_default() += count;
        }
    }

    pub(super) fn time(&mut self, stage: Stage, timings: impl IntoIterator<Item = (&'static str, Duration)>) {
        timings.into_iter().for_each(|(pass, time)| *self.timings.entry((stage, pass)).or_default() += time);
    }
}

/// The stored form of a hook's counters.
pub(super) fn stored_counters(counters: Counters) -> Vec<Counter> {
    let counters = counters.0.into_iter();
    counters
        .map(|((pass, why), count)| Counter {
            pass: pass.into(),
            rule: why.rule.into(),
            kind: why.kind.name().into(),
            count,
        })
        .collect()
}

/// Adds up the counters of the same rule, and sorts them.
pub(super) fn sum_counters<'a>(counters: impl Iterator<Item = &'a Counter>) -> Vec<Counter> {
    let mut sums: hashbrown::HashMap<[&str; 3], u64> = hashbrown::HashMap::new();
    counters.for_each(|it| *sums.entry([&it.pass, &it.rule, &it.kind]).or_default() += it.count);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable();
    sums.into_iter()
        .map(|([pass, rule, kind], count)| Counter { pass: pass.into(), rule: rule.into(), kind: kind.into(), count })
        .collect()
}
