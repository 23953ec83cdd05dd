//! What a comparison of many functions comes to.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Change, Comparison, Measure, NEW, OLD, Pattern};
use crate::pipeline::table::Stage;

/// Totals, extremes and patterns.
pub struct Summary<'a> {
    /// How many changed functions first differ at each stage.
    pub first_stages: BTreeMap<Stage, usize>,
    /// Old and new sums over the functions that differ.
    pub totals: Vec<(Measure, [usize; 2])>,
    /// The latest measure that there is: by this the changes are ranked.
    pub measure: Measure,
    /// The functions that shrank or went, and those that grew or came, the furthest first.
    pub gains: Vec<&'a Change>,
    pub regressions: Vec<&'a Change>,
    /// The largest change first.
    pub counters: Vec<CounterChange>,
    /// The most widespread first.
    pub clusters: Vec<Cluster<'a>>,
}

/// A rule that fired more or less often.
#[derive(serde::Serialize)]
pub struct CounterChange {
    pub pass: String,
    pub rule: String,
    /// Within the units that differ.
    pub counts: [u64; 2],
}

/// The functions that have one kind of edit.
pub struct Cluster<'a> {
    pub pattern: &'a Pattern,
    pub functions: usize,
    /// The one with the fewest changed lines.
    pub example: &'a Change,
}

impl Comparison {
    /// Sums up the changes.
    pub fn summary(&self) -> Summary<'_> {
        let mut first_stages = BTreeMap::new();
        self.changed.iter().for_each(|change| *first_stages.entry(change.first_stage).or_default() += 1);
        let total = |measure: Measure| {
            (measure, [OLD, NEW].map(|side| self.changes().map(|change| change.sizes[side][measure as usize]).sum()))
        };
        let totals: Vec<_> = Measure::ALL.into_iter().map(total).filter(|(_, sums)| *sums != [0, 0]).collect();
        let has_code = totals.iter().any(|&(measure, sums)| measure == Measure::Bytes && sums != [0, 0])
            && self.units.iter().all(|unit| unit.stages.last().is_none_or(|it| it[OLD] == it[NEW]));
        let measure = if has_code { Measure::Bytes } else { Measure::Nodes };
        let ranked = |sign: i64| {
            let mut changes = Vec::from_iter(self.changes().filter(|change| change.delta(measure).signum() == sign));
            changes.sort_by_key(|change| Reverse(change.delta(measure).abs()));
            changes
        };
        let (counters, clusters) = (self.counter_changes(), self.clusters());
        Summary { first_stages, totals, measure, gains: ranked(-1), regressions: ranked(1), counters, clusters }
    }

    fn counter_changes(&self) -> Vec<CounterChange> {
        let mut counts: BTreeMap<(&str, &str), [u64; 2]> = BTreeMap::new();
        for (unit, last) in self.units.iter().filter_map(|unit| Some((unit, unit.stages.last()?))) {
            for side in [OLD, NEW] {
                let layers = unit.sides[side].iter().flat_map(|history| &history.layers()[..=last[side] as usize]);
                for counter in layers.flat_map(|layer| &layer.counters) {
                    counts.entry((&counter.pass, &counter.rule)).or_default()[side] += counter.count;
                }
            }
        }
        let changed = counts.into_iter().filter(|(_, [old, new])| old != new);
        let mut changes = Vec::from_iter(changed.map(|((pass, rule), counts)| CounterChange {
            pass: pass.into(),
            rule: rule.into(),
            counts,
        }));
        changes.sort_by_key(|change| Reverse(change.counts[OLD].abs_diff(change.counts[NEW])));
        changes
    }

    fn clusters(&self) -> Vec<Cluster<'_>> {
        let size = |change: &Change| (change.lines, change.sizes[NEW]);
        let mut clusters: BTreeMap<&Pattern, Cluster> = BTreeMap::new();
        for change in &self.changed {
            for pattern in &change.patterns {
                let cluster = clusters.entry(pattern).or_insert(Cluster { pattern, functions: 0, example: change });
                cluster.functions += 1;
                cluster.example = std::cmp::min_by_key(cluster.example, change, |change| size(change));
            }
        }
        let mut clusters = Vec::from_iter(clusters.into_values());
        clusters.sort_by_key(|cluster| Reverse(cluster.functions));
        clusters
    }
}
