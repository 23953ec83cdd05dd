//! The submitter's side of the shared folder: takes the shards' checkpoints into the run.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::atomic::Ordering::Relaxed,
};

use firn_schema::RunUnit;
use firn_store::{Changes, pack};
use rayon::prelude::*;

use super::{checkpoints, write_pack};
use crate::{
    batch::{
        BatchError, Execution, Observer, Plan, Summary,
        plan::Task,
        sources::{self, Freshness, Unchecked},
    },
    pipeline::{Assignment, CompileError, Report},
};

/// What becomes of a unit that has failed, or that cannot be checked on this machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    Redo,
    Keep,
}

pub struct Merge<'a> {
    execution: &'a Execution<'a>,
    plan: &'a Plan,
    folder: &'a Path,
    unchecked: Unchecked<'a>,
    imported: HashSet<PathBuf>,
    /// The units that are done or have failed, by name.
    units: BTreeMap<String, RunUnit>,
}

impl<'a> Merge<'a> {
    pub fn new(execution: &'a Execution<'a>, plan: &'a Plan, folder: &'a Path) -> Merge<'a> {
        let unchecked = Unchecked::new(execution.store, plan);
        Merge { execution, plan, folder, unchecked, imported: HashSet::new(), units: BTreeMap::new() }
    }

    pub fn is_complete(&self) -> bool {
        self.units.len() >= self.plan.units()
    }

    pub fn into_summary(mut self) -> Summary {
        let unit = |task: &Task| self.units.remove(&task.unit.name).unwrap_or_else(|| task.unit.clone());
        Summary::new(&self.plan.run, self.plan.until, &Vec::from_iter(self.plan.tasks.iter().map(unit)))
    }

    /// Imports the new checkpoints, and writes their objects.
    pub fn collect(&mut self, observer: &mut dyn Observer) -> Result<(), BatchError> {
        let store = self.execution.store;
        for checkpoint in checkpoints(self.folder)? {
            if !self.imported.insert(checkpoint.clone()) {
                continue;
            }
            for unit in self.import(&checkpoint)? {
                let object = unit.artifacts.object.map(|address| store.session()?.bytes(address)).transpose()?;
                self.execution.publish(&unit, object.as_deref())?;
                if !self.units.contains_key(&unit.name) {
                    observer.finished(&unit, Report::default())?;
                }
                self.units.insert(unit.name.clone(), unit);
            }
        }
        Ok(())
    }

    /// Takes each unit that its sources no longer give out of the checkpoints, the run and the folder of objects.
    /// No shard may be running.
    pub fn discard_stale(&mut self, doubt: Doubt) -> Result<(), BatchError> {
        let Execution { store, interrupted, .. } = *self.execution;
        for checkpoint in checkpoints(self.folder)? {
            let units = self.import(&checkpoint)?;
            let verdicts: Vec<bool> = units.par_iter().map(|unit| self.holds(unit, doubt)).collect::<Result<_, _>>()?;
            // Ctrl-C reaches the front end too. The checkpoints stay as they are, and none of them counts.
            if interrupted.load(Relaxed) {
                self.units.clear();
                self.imported.extend(checkpoints(self.folder)?);
                return self.withdraw(&units);
            }
            let (kept, stale): (Vec<_>, Vec<_>) = units.into_iter().zip(verdicts).partition(|&(_, holds)| holds);
            if !stale.is_empty() {
                self.withdraw(&Vec::from_iter(stale.into_iter().map(|(unit, _)| unit)))?;
                write_pack(&checkpoint, store, self.plan, kept.into_iter().map(|(unit, _)| unit), &[])?;
            }
        }
        Ok(())
    }

    fn task(&self, unit: &RunUnit) -> Option<&'a Task> {
        let tasks = &self.plan.tasks;
        tasks.binary_search_by(|task| task.unit.name.cmp(&unit.name)).ok().map(|index| &tasks[index])
    }

    fn import(&self, checkpoint: &Path) -> Result<Vec<RunUnit>, BatchError> {
        let units = pack::units_in(checkpoint)?;
        for unit in units.iter().filter(|unit| self.unchecked.contains(unit)) {
            if self.task(unit).and_then(Task::previous_import) == unit.artifacts.stages.first().copied() {
                self.unchecked.confirm(unit);
            } else {
                self.unchecked.withdraw(unit)?;
            }
        }
        self.execution.store.import_replacing(checkpoint)?;
        Ok(units)
    }

    /// Whether a shard would make the same of the unit now.
    fn holds(&self, unit: &RunUnit, doubt: Doubt) -> Result<bool, BatchError> {
        let Some(task) = self.task(unit).filter(|_| unit.failure.is_none()) else { return Ok(doubt == Doubt::Keep) };
        let (store, run, until) = (self.execution.store, self.plan.run.as_str(), self.plan.until);
        if task.unit.artifacts.stages.is_empty() {
            match sources::check(store, unit, None) {
                Ok(Freshness::Current) => {}
                Ok(Freshness::Unknown) => return Ok(doubt == Doubt::Keep),
                Err(CompileError::Store(error)) => return Err(error.into()),
                Ok(Freshness::Changed(_)) | Err(_) => return Ok(false),
            }
        }
        // This computes no stage, but assembles inline assembly again.
        let options = &task.options;
        let assignment = Assignment { store, run, unit, input: None, previous: None, options, until, cancelled: None };
        let again = self.execution.compiler.advance(&assignment)?.unit;
        Ok(again.failure.is_none() && again.artifacts == unit.artifacts)
    }

    /// Marks units as still to do.
    fn withdraw(&mut self, units: &[RunUnit]) -> Result<(), BatchError> {
        let mut changes = Changes::default();
        for unit in units {
            let Some(task) = self.task(unit) else { continue };
            self.units.remove(&unit.name);
            self.execution.publish(&task.unit, None)?;
            changes.add_unit(&self.plan.run, task.unit.clone());
        }
        Ok(self.execution.store.session()?.commit(changes)?)
    }
}
