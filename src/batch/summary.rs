//! How far a run has come. Its JSON form is part of the command line's interface.

use std::collections::BTreeMap;

use firn_schema::{FailureKind, Run, RunUnit};
use firn_store::{Progress, Session};
use serde::{Serialize, Serializer};

use super::{Place, Recipe};
use crate::pipeline::table::Stage;

/// The state of a run, with the work that it took when each unit was last worked on.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub run: String,
    #[serde(serialize_with = "stage_name")]
    pub until: Stage,
    pub units: UnitCounts,
    /// One for each stage.
    #[serde(serialize_with = "by_stage_name")]
    pub stages: [Count; Stage::ALL.len()],
    pub failures: Vec<FailedUnit>,
    #[serde(flatten)]
    pub recipe: Recipe,
}

/// A run as `firn runs` lists it.
pub struct RunOverview {
    pub run: Run,
    pub until: Stage,
    pub units: UnitCounts,
    /// That of one of its units.
    pub recipe: Recipe,
}

/// A run's units. Those that are neither done nor failed are still to do.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct UnitCounts {
    pub total: usize,
    pub done: usize,
    pub failed: usize,
}

/// The functions that went through a stage.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Count {
    pub computed: u64,
    pub reused: u64,
    /// Summed over units, several of which run at once.
    #[serde(skip)]
    pub microseconds: u64,
}

/// A unit without an object, and why.
#[derive(Clone, Debug, Serialize)]
pub struct FailedUnit {
    pub unit: String,
    pub message: String,
    pub kind: &'static str,
    pub cause: String,
}

/// The units that failed for one cause.
pub struct FailureGroup<'a> {
    pub kind: &'static str,
    pub cause: &'a str,
    pub units: Vec<&'a FailedUnit>,
}

impl Summary {
    /// The summary of a stored run.
    pub fn of_run(session: &Session, run: &str) -> firn_store::Result<Summary> {
        let until = last_stage(&session.run(run)?);
        Ok(Summary::new(run, until, &Place { run: run.into(), stage: None }.units(session)?))
    }

    pub(super) fn new(run: &str, until: Stage, units: &[RunUnit]) -> Summary {
        let mut stages = [Count::default(); Stage::ALL.len()];
        for unit in units {
            for (count, effort) in stages.iter_mut().zip(&unit.efforts) {
                count.computed += u64::from(effort.computed);
                count.reused += u64::from(effort.reused);
                count.microseconds = count.microseconds.saturating_add(effort.microseconds);
            }
        }
        let failed = |unit: &RunUnit| {
            let failure = unit.failure.clone()?;
            Some(FailedUnit {
                unit: unit.name.clone(),
                message: failure.message,
                kind: kind_name(failure.kind),
                cause: failure.cause,
            })
        };
        let failures: Vec<_> = units.iter().filter_map(failed).collect();
        Summary {
            run: run.into(),
            until,
            units: UnitCounts::of(&Vec::from_iter(units.iter().map(Progress::of)), until),
            stages,
            failures,
            recipe: Recipe::of(units),
        }
    }

    /// The failures by cause, the most common first.
    pub fn failure_groups(&self) -> Vec<FailureGroup<'_>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.failures
            .iter()
            .for_each(|failure| groups.entry((failure.kind, &*failure.cause)).or_default().push(failure));
        let mut groups: Vec<_> =
            groups.into_iter().map(|((kind, cause), units)| FailureGroup { kind, cause, units }).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.units.len()));
        groups
    }
}

impl RunOverview {
    /// Every stored run, by name. This reads the record of one unit of each.
    pub fn of_every_run(session: &Session) -> firn_store::Result<Vec<RunOverview>> {
        let overview = |run: Run| {
            let until = last_stage(&run);
            // A run is listed even if that record is damaged.
            let recipe = Recipe::of(&session.sample_unit(&run.name).ok().flatten());
            Ok(RunOverview { units: UnitCounts::of(&session.progress(&run.name)?, until), run, until, recipe })
        };
        session.runs()?.into_iter().map(overview).collect()
    }
}

impl UnitCounts {
    fn of(units: &[Progress], until: Stage) -> UnitCounts {
        let has_output = |unit: &Progress| until != Stage::Emit || unit.has_object;
        let done = units.iter().filter(|unit| !unit.has_failed && unit.stages > until as usize && has_output(unit));
        UnitCounts { total: units.len(), done: done.count(), failed: units.iter().filter(|it| it.has_failed).count() }
    }

    /// The units that are still to do.
    pub fn pending(self) -> usize {
        self.total - self.done - self.failed
    }
}

fn last_stage(run: &Run) -> Stage {
    Stage::ALL.get(usize::from(run.until)).copied().unwrap_or(Stage::Emit)
}

fn kind_name(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Input => "input",
        FailureKind::Limit => "limit",
        FailureKind::Internal => "internal",
        FailureKind::Environment => "environment",
    }
}

fn stage_name<S: Serializer>(stage: &Stage, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(stage.name())
}

fn by_stage_name<S: Serializer>(counts: &[Count], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(Stage::ALL.into_iter().map(Stage::name).zip(counts))
}
