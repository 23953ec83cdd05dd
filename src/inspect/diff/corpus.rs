//! Compares two runs, or two stages, function by function. What has equal hashes is never opened.

use std::collections::{BTreeMap, BTreeSet};

use firn_schema::{Binding, RunUnit};
use firn_store::Store;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::{
    DataChange, NEW, OLD, Pattern, Row,
    data::data_changes,
    patterns::{Difference, difference},
    rows,
};
use crate::{
    batch::Place,
    inspect::{History, InspectError, Result, Selection, history::Version, lookup::check_unit, selection::suggestions},
    pipeline::table::Stage,
};

/// All that differs between two places.
pub struct Comparison {
    /// The units that may differ.
    pub units: Vec<UnitPair>,
    /// How many functions were compared.
    pub functions: usize,
    pub changed: Vec<Change>,
    pub added: Vec<Change>,
    pub removed: Vec<Change>,
    /// Those that differ on the way, and that neither side has at the end.
    pub vanished: Vec<Change>,
    pub data: Vec<DataChange>,
    /// The units that failed or stopped short on one side, and so were compared only as far as both got.
    pub uneven: Vec<String>,
    /// Every selected unit of each side.
    pub records: [Vec<RunUnit>; 2],
    pub(super) selection: Selection,
    pub(super) covers_objects: bool,
}

/// A unit on both sides. One side may lack it.
pub struct UnitPair {
    pub name: String,
    pub sides: [Option<History>; 2],
    /// The stages that are held against each other, in order. The last decides what is added or removed.
    pub(in crate::inspect) stages: Vec<[Stage; 2]>,
}

/// A function that is not the same on both sides.
pub struct Change {
    /// An index into [`Comparison::units`].
    pub unit: usize,
    pub function: String,
    /// The first stage after which it differs.
    pub first_stage: Stage,
    /// The stages at which it is shown: those that were named, or else the first that differ.
    pub shown: [Stage; 2],
    /// How many lines differ there.
    pub lines: usize,
    pub patterns: BTreeSet<Pattern>,
    pub sizes: [Sizes; 2],
}

/// What is counted in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// At the named stage, or else after `optimize`.
    Nodes,
    Spills,
    Bytes,
}

impl Measure {
    pub const ALL: [Measure; 3] = [Measure::Nodes, Measure::Spills, Measure::Bytes];

    /// A plural noun.
    pub fn name(self) -> &'static str {
        ["nodes", "spills", "bytes"][self as usize]
    }
}

/// A number for each [`Measure`]: 0 where the function does not exist.
pub type Sizes = [usize; 3];

impl Change {
    /// By how much it has grown.
    pub fn delta(&self, measure: Measure) -> i64 {
        self.sizes[NEW][measure as usize] as i64 - self.sizes[OLD][measure as usize] as i64
    }
}

impl Comparison {
    /// A stage that one place names holds for both. If neither does, every stage is compared.
    pub fn new(store: &Store, places: [&Place; 2], selection: &Selection) -> Result<Comparison> {
        let named = places[OLD].stage.or(places[NEW].stage).map(|any| places.map(|place| place.stage.unwrap_or(any)));
        let mut records = paired_records(store, places, selection)?;
        let all = [OLD, NEW].map(|side| records.values().filter_map(|sides| sides[side].clone()).collect());
        let uneven =
            records.iter().filter(|(_, sides)| is_uneven(sides, named)).map(|(name, _)| name.clone()).collect();
        let covers_objects = selection.function().is_none() && named.is_none_or(|stages| stages == [Stage::Emit; 2]);
        let relinked = records.iter().filter(|(_, sides)| covers_objects && differ_only_in_objects(sides));
        let data = relinked.map(|(name, _)| DataChange::of_object(name)).collect();
        let mut functions = 0;
        if selection.function().is_none() && named.is_none_or(|[old, new]| old == new) {
            let equal = records.extract_if(.., |_, sides| is_equal(sides)).filter_map(|(_, [old, _])| old);
            functions = equal.filter_map(|unit| Some(unit.artifacts.stages.first()?.functions as usize)).sum();
        }
        let load = |(name, sides)| UnitPair::load(store, name, sides, named);
        let units: Vec<UnitPair> = Vec::from_iter(records).into_par_iter().map(load).collect::<Result<_>>()?;
        let ((changed, added, removed, vanished), records) = (Default::default(), all);
        let mut comparison = Comparison {
            units,
            functions,
            changed,
            added,
            removed,
            vanished,
            data,
            uneven,
            records,
            selection: selection.clone(),
            covers_objects,
        };
        comparison.compare_functions(store, selection, named.is_some())?;
        comparison.compare_data(selection);
        Ok(comparison)
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.changes().chain(&self.vanished).next().is_none() && self.data.is_empty() && self.uneven.is_empty()
    }

    /// The functions that were changed, added and removed.
    pub fn changes(&self) -> impl Iterator<Item = &Change> + Clone {
        self.changed.iter().chain(&self.added).chain(&self.removed)
    }

    /// The lines of a change.
    pub fn rows(&self, store: &Store, change: &Change) -> Result<Vec<Row>> {
        let versions = self.units[change.unit].versions(change.shown, &change.function);
        let [old, new] = versions.map(|version| version.map(|version| version.view(store)).transpose());
        let mut rows = rows(old?.as_ref(), new?.as_ref());
        for row in &mut rows {
            // Literals are known by their contents, which the line alone does not show.
            if let (Row::Changed(old, new), [Some(before), Some(after)]) = (row, versions)
                && old == new
            {
                (*old, *new) = (before.with_literals(old), after.with_literals(new));
            }
        }
        Ok(rows)
    }

    fn compare_functions(&mut self, store: &Store, selection: &Selection, is_named: bool) -> Result<()> {
        let all = self
            .units
            .iter()
            .enumerate()
            .flat_map(|(index, unit)| unit.names().into_iter().map(move |name| (index, name)));
        let selected: Vec<_> = all.clone().filter(|(_, name)| selection.has_function(name)).collect();
        if let Some(name) = selection.function().filter(|_| selected.is_empty()) {
            let similar = suggestions(name, all.map(|(_, name)| name));
            return Err(InspectError::NotFound(format!("there is no function `{name}`{similar}")));
        }
        self.functions += selected.len();
        let compare = |&(unit, name): &(usize, &str)| self.units[unit].compare(store, unit, name, is_named);
        let changes: Vec<Option<Change>> = selected.par_iter().map(compare).collect::<Result<_>>()?;
        for change in changes.into_iter().flatten() {
            let unit = &self.units[change.unit];
            match unit.stages.last().map(|&last| unit.versions(last, &change.function)) {
                Some([None, Some(_)]) => self.added.push(change),
                Some([Some(_), None]) => self.removed.push(change),
                Some([None, None]) => self.vanished.push(change),
                _ => self.changed.push(change),
            }
        }
        Ok(())
    }

    /// With a function selected, only the data that it names counts.
    fn compare_data(&mut self, selection: &Selection) {
        for unit in &self.units {
            let Some(&stages) = unit.stages.last() else { continue };
            let layers = [OLD, NEW].map(|side| unit.sides[side].as_ref()?.layer(stages[side]));
            let [Some(old), Some(new)] = layers else { continue };
            if old.unit_address == new.unit_address {
                continue;
            }
            let named = [old, new].map(|layer| {
                let functions = layer.functions.iter().filter(|(name, _)| selection.has_function(name));
                hashbrown::HashSet::<&Binding>::from_iter(functions.flat_map(|(_, entry)| &entry.bindings.symbols))
            });
            let is_wanted = |change: &DataChange| {
                let is_named =
                    |side: usize| change.ids[side].is_some_and(|id| named[side].contains(&Binding::Symbol(id)));
                selection.function().is_none() || is_named(OLD) || is_named(NEW)
            };
            self.data.extend(data_changes(&unit.name, [&old.symbols, &new.symbols]).into_iter().filter(is_wanted));
        }
    }
}

type Records = BTreeMap<String, [Option<RunUnit>; 2]>;

fn paired_records(store: &Store, places: [&Place; 2], selection: &Selection) -> Result<Records> {
    let mut records = Records::new();
    for (side, place) in places.into_iter().enumerate() {
        let units = place.units(&store.session()?)?;
        let stage = place.stage.or(places[1 - side].stage).unwrap_or(Stage::Import);
        if !units.iter().any(|unit| unit.artifacts.stages.len() > stage as usize) {
            let (run, stage) = (&place.run, stage.name());
            return Err(InspectError::NotFound(format!("run `{run}` has no unit that got through {stage}")));
        }
        for unit in units {
            let sides = records.entry(unit.name.clone()).or_default();
            sides[side] = Some(unit);
        }
    }
    check_unit(selection, "there is", records.values().flatten().flatten())?;
    records.retain(|name, _| selection.has_unit(name));
    Ok(records)
}

fn is_equal(sides: &[Option<RunUnit>; 2]) -> bool {
    matches!(sides, [Some(old), Some(new)] if old.artifacts.stages == new.artifacts.stages)
}

/// Objects of different builds are left out, since each names the build that wrote it.
fn differ_only_in_objects(sides: &[Option<RunUnit>; 2]) -> bool {
    let [Some(old), Some(new)] = sides else { return false };
    let objects = old.artifacts.object.zip(new.artifacts.object);
    is_equal(sides) && old.compiler == new.compiler && objects.is_some_and(|(old, new)| old != new)
}

/// Whether a unit may differ in more than a comparison of its functions can show.
fn is_uneven(sides: &[Option<RunUnit>; 2], named: Option<[Stage; 2]>) -> bool {
    let reaches = |unit: &RunUnit, stage: Stage| unit.artifacts.stages.len() > stage as usize;
    let progress =
        |unit: &RunUnit| (unit.artifacts.stages.len(), unit.artifacts.object.is_some(), unit.failure.is_some());
    match (sides, named) {
        ([Some(old), Some(new)], Some([before, after])) => match (reaches(old, before), reaches(new, after)) {
            (false, false) => !is_equal(sides) || progress(old) != progress(new),
            (old, new) => old != new,
        },
        ([Some(old), Some(new)], None) => progress(old) != progress(new),
        // A unit that one side lacks shows as its functions, if it has any.
        _ => [OLD, NEW].into_iter().any(|side| {
            sides[side].as_ref().is_some_and(|unit| {
                let stages = &unit.artifacts.stages;
                let last = named.map_or(stages.last(), |named| stages.get(named[side] as usize));
                last.is_none_or(|stage| stage.functions == 0)
            })
        }),
    }
}

impl UnitPair {
    fn load(store: &Store, name: String, records: [Option<RunUnit>; 2], named: Option<[Stage; 2]>) -> Result<UnitPair> {
        let [old, new] = records.map(|record| record.map(|record| History::load(store, record)).transpose());
        let sides = [old?, new?];
        let mut stages: Vec<[Stage; 2]> = match named {
            None => Stage::ALL.map(|stage| [stage; 2]).into(),
            Some([old, new]) if old == new => Stage::ALL[..=new as usize].iter().map(|&stage| [stage; 2]).collect(),
            Some([old, new]) if old < new => {
                Stage::ALL[old as usize + 1..=new as usize].iter().map(|&it| [old, it]).collect()
            }
            Some(stages) => vec![stages],
        };
        let is_reached = |stages: &[Stage; 2]| {
            sides.iter().zip(stages).all(|(side, &stage)| side.as_ref().is_none_or(|it| it.layer(stage).is_some()))
        };
        let is_comparable = named.as_ref().is_none_or(is_reached);
        stages.retain(|stages| is_comparable && is_reached(stages));
        Ok(UnitPair { name, sides, stages })
    }

    fn names(&self) -> IndexSet<&str> {
        self.sides.iter().flatten().flat_map(History::names).collect()
    }

    pub(in crate::inspect) fn versions(&self, stages: [Stage; 2], function: &str) -> [Option<Version<'_>>; 2] {
        [OLD, NEW].map(|side| self.sides[side].as_ref()?.version(stages[side], function))
    }

    fn difference(&self, store: &Store, stages: [Stage; 2], function: &str) -> Result<Option<Difference>> {
        Ok(match self.versions(stages, function) {
            [None, None] => None,
            [Some(old), Some(new)] if old.has_hash_of(new) => None,
            [Some(old), Some(new)] => difference(&old.form(store)?, &new.form(store)?),
            _ => Some(Difference::default()),
        })
    }

    fn compare(&self, store: &Store, unit: usize, function: &str, is_named: bool) -> Result<Option<Change>> {
        let (mut earlier, mut named) = (self.stages.as_slice(), None);
        if let Some((&last, rest)) = self.stages.split_last().filter(|_| is_named) {
            let Some(difference) = self.difference(store, last, function)? else { return Ok(None) };
            (earlier, named) = (rest, Some((last, difference)));
        }
        let differs = |&stages| self.difference(store, stages, function).map(|it| Some((stages, it?))).transpose();
        let first = earlier.iter().find_map(differs).transpose()?;
        let first_stage = first.as_ref().map(|(stages, _)| stages[NEW]);
        let Some((shown, Difference { lines, patterns })) = named.or(first) else { return Ok(None) };
        let [old, new] = [OLD, NEW].map(|side| self.sizes(store, side, function, is_named));
        let (function, first_stage) = (function.into(), first_stage.unwrap_or(shown[NEW]));
        Ok(Some(Change { unit, function, first_stage, shown, lines, patterns, sizes: [old?, new?] }))
    }

    fn sizes(&self, store: &Store, side: usize, function: &str, is_named: bool) -> Result<Sizes> {
        let (Some(history), Some(last)) = (&self.sides[side], self.stages.last()) else { return Ok(Sizes::default()) };
        let nodes_at = last[side].min(if is_named { Stage::Allocate } else { Stage::Optimize });
        history.sizes(store, function, nodes_at, last[side])
    }
}

impl History {
    /// A function's sizes, as far as they are known after the `last` stage.
    pub(in crate::inspect) fn sizes(
        &self,
        store: &Store,
        function: &str,
        nodes_at: Stage,
        last: Stage,
    ) -> Result<Sizes> {
        let at = |stage| self.version(stage, function).filter(|_| stage <= last);
        Ok([
            at(nodes_at).map_or(Ok(0), |version| version.size(store))?,
            at(Stage::Allocate).map_or(Ok(0), |version| version.spills(store))?,
            at(Stage::Emit).map_or(Ok(0), |version| version.size(store))?,
        ])
    }
}
