//! What `--stats`, `--time-passes`, `--trace` and `--explain` gather, and warnings.

use std::{collections::BTreeMap, time::Duration};

use firn_schema::{Counter, Digest};

use super::{Additions, hooks::Counters, table::Stage};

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
    pub warnings: Vec<String>,
    /// The keys under which one unit's results were stored. A sum has none.
    pub keys: Vec<Digest>,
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
        self.warnings.extend(other.warnings);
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

/// How often each rule fired in one function and what each pass took, in a form that is cheap to make and to store.
#[derive(Clone, Debug, Default, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct RuleCounts {
    /// A line for each count: its pass, rule and kind, with tabs between.
    names: String,
    counts: Vec<u64>,
    /// Each pass goes by its position among [`Additions::names_in`] the stage.
    work: Vec<(u16, u32)>,
}

impl RuleCounts {
    pub fn of(Counters { rewrites: counters, work }: &Counters, additions: &Additions, stage: Stage) -> RuleCounts {
        let parts = || counters.iter().flat_map(|(pass, why, _)| [pass, "\t", why.rule, "\t", why.kind.name(), "\n"]);
        let mut names = String::with_capacity(parts().map(str::len).sum());
        names.extend(parts());
        let position = |pass: &str| additions.names_in(stage).position(|name| name == pass);
        let work = work.iter().filter_map(|&(pass, amount)| Some((position(pass)? as u16, amount))).collect();
        RuleCounts { names, counts: counters.iter().map(|&(.., count)| count).collect(), work }
    }

    /// The work of all passes.
    pub fn total_work(&self) -> u32 {
        self.work.iter().fold(0, |sum, &(_, amount)| sum.saturating_add(amount))
    }

    /// Adds up the work of each pass.
    pub fn sum_work<'a>(
        all: impl Iterator<Item = &'a RuleCounts>,
        additions: &Additions,
        stage: Stage,
    ) -> Vec<(String, u64)> {
        let mut sums = Vec::from_iter(additions.names_in(stage).map(|name| (name, 0)));
        all.flat_map(|it| &it.work).for_each(|&(pass, amount)| sums[usize::from(pass)].1 += u64::from(amount));
        sums.into_iter().filter(|&(_, sum)| sum > 0).map(|(name, sum)| (name.into(), sum)).collect()
    }

    /// Adds up the counts of the same rule, and sorts them.
    pub fn sum<'a>(all: impl Iterator<Item = &'a RuleCounts>) -> Vec<Counter> {
        let mut sums: hashbrown::HashMap<&str, u64> = hashbrown::HashMap::new();
        for (line, count) in all.flat_map(|it| it.names.split_terminator('\n').zip(&it.counts)) {
            *sums.entry(line).or_default() += count;
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_unstable();
        let counter = |(line, count): (&str, u64)| {
            let mut names = line.splitn(3, '\t').map(String::from);
            let [pass, rule, kind] = std::array::from_fn(|_| names.next().unwrap_or_default());
            Counter { pass, rule, kind, count }
        };
        sums.into_iter().map(counter).collect()
    }
}
