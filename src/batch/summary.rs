//! How far a run has come. Its JSON form is part of the command line's interface.

use std::collections::BTreeMap;

use firn_schema::{FailureKind, RunUnit};
use firn_store::Session;
use serde::{Serialize, Serializer};

use super::Place;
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
        let until = Stage::ALL.get(usize::from(session.run(run)?.until)).copied().unwrap_or(Stage::Emit);
        Ok(Summary::new(run, until, &Place { run: run.into(), stage: None }.units(session)?))
    }

    /// The summary of every stored run, with the time at which it was last started.
    pub fn of_every_run(session: &Session) -> firn_store::Result<Vec<(u64, Summary)>> {
        session.runs()?.into_iter().map(|run| Ok((run.started, Summary::of_run(session, &run.name)?))).collect()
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
        let done = units.iter().filter(|unit| is_done(unit, until)).count();
        Summary {
            run: run.into(),
            until,
            units: UnitCounts { total: units.len(), done, failed: failures.len() },
            stages,
            failures,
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

impl UnitCounts {
    /// The units that are still to do.
    pub fn pending(self) -> usize {
        self.total - self.done - self.failed
    }
}

fn is_done(unit: &RunUnit, until: Stage) -> bool {
    let has_output = until != Stage::Emit || unit.artifacts.object.is_some();
    unit.failure.is_none() && unit.artifacts.stages.len() > until as usize && has_output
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
