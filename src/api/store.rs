//! Stored runs.

use std::path::Path;

use super::{Error, Graphs, Result, Stage, error::Cause};
use crate::{
    batch::Place,
    inspect::{
        Selection,
        diff::{Change, Comparison},
    },
    pipeline::{Options, UnitState},
};

/// A folder of runs, the same that `firn --store` names. Any number of threads and processes may use one at once.
pub struct Store(pub(super) firn_store::Store);

/// One thing that is not the same in two runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The unit that it is in.
    pub unit: String,
    /// The function or variable, unless the difference is of the whole unit.
    pub symbol: Option<String>,
    /// How it differs.
    pub kind: DifferenceKind,
}

/// How something differs between two runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DifferenceKind {
    /// A function is not the same, first after this stage.
    Changed(Stage),
    /// Only the new run has the function.
    Added,
    /// Only the old run has the function.
    Removed,
    /// A variable or a declaration is not the same.
    Data,
    /// The unit failed or stopped short in just one of the runs.
    Unfinished,
}

impl Store {
    /// The store at `path`, which must exist.
    pub fn open(path: impl AsRef<Path>) -> Result<Store> {
        firn_store::Store::open(path.as_ref()).map(Store).map_err(Cause::publish)
    }

    /// The store at `path`. A folder that is missing or empty becomes one.
    pub fn open_or_create(path: impl AsRef<Path>) -> Result<Store> {
        firn_store::Store::open_or_create(path.as_ref()).map(Store).map_err(Cause::publish)
    }

    /// The names of its runs, sorted.
    pub fn runs(&self) -> Result<Vec<String>> {
        let runs = self.0.session().and_then(|session| session.runs()).map_err(Cause::publish)?;
        Ok(runs.into_iter().map(|run| run.name).collect())
    }

    /// The names of a run's units, sorted.
    pub fn units(&self, run: &str) -> Result<Vec<String>> {
        let units = self.0.session().and_then(|session| Place { run: run.into(), stage: None }.units(&session));
        Ok(units.map_err(Cause::publish)?.into_iter().map(|unit| unit.name).collect())
    }

    /// A unit's snapshots after a stage before [`Stage::Emit`], or `None` if the unit did not get that far.
    pub fn graphs(&self, run: &str, unit: &str, stage: Stage) -> Result<Option<Graphs>> {
        Graphs::check_stage(stage)?;
        let session = self.0.session().map_err(Cause::publish)?;
        let record = session.unit(run, unit).map_err(Cause::publish)?;
        let record = record.ok_or_else(|| Error::usage(format!("there is no unit `{unit}` in a run `{run}`")))?;
        let finished = record.artifacts.stages.get(stage as usize);
        let state = finished.map(|finished| UnitState::load(&session, stage, finished.manifest, |_, _| true));
        Ok(state.transpose().map_err(Cause::publish)?.map(|state| Graphs::new(state, Options::at_level(0))))
    }

    /// Compares two runs by structure as `firn diff` does: after one stage, or with `None` after each.
    pub fn diff(&self, old: &str, new: &str, stage: Option<Stage>) -> Result<Vec<Difference>> {
        let places = [old, new].map(|run| Place { run: run.into(), stage });
        let found = Comparison::new(&self.0, places.each_ref(), &Selection::new(None, None)).map_err(Cause::publish)?;
        let of_function = |change: &Change, kind| Difference {
            unit: found.units[change.unit].name.clone(),
            symbol: Some(change.function.clone()),
            kind,
        };
        let changed = found
            .changed
            .iter()
            .chain(&found.vanished)
            .map(|it| of_function(it, DifferenceKind::Changed(it.first_stage)));
        let added = found.added.iter().map(|it| of_function(it, DifferenceKind::Added));
        let removed = found.removed.iter().map(|it| of_function(it, DifferenceKind::Removed));
        let data = found.data.iter().map(|it| Difference {
            unit: it.unit.clone(),
            symbol: it.symbol.clone(),
            kind: DifferenceKind::Data,
        });
        let unfinished = found.uneven.iter().map(|unit| Difference {
            unit: unit.clone(),
            symbol: None,
            kind: DifferenceKind::Unfinished,
        });
        Ok(changed.chain(added).chain(removed).chain(data).chain(unfinished).collect())
    }
}
