//! A shard: works in a store of its own, and leaves checkpoints in the shared folder.

use std::{
    collections::HashSet,
    fs::File,
    path::Path,
    sync::atomic::AtomicBool,
    time::{Duration, Instant, UNIX_EPOCH},
};

use firn_schema::{Digest, FailureKind, RunUnit};
use firn_store::{KeyHasher, Store, pack};

use super::{CHECKPOINT_EXTENSION, PLAN, REQUEUED, STARTED, checkpoints, seed, write_pack};
use crate::{
    batch::{BatchError, Execution, Observer, Overrides, Plan, Shard, Summary},
    pipeline::{Compiler, Report},
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);

/// One task of the job array: does what is left of its share of the plan in `folder`.
pub fn run_shard(
    folder: &Path,
    shard: Shard,
    compiler: &Compiler,
    timeout: Option<Duration>,
    interrupted: &AtomicBool,
) -> Result<Summary, BatchError> {
    let local =
        tempfile::Builder::new().prefix("firn-shard").tempdir().map_err(BatchError::at(std::env::temp_dir()))?;
    let store = &Store::open_or_create(local.path())?;
    let run = store.import(&folder.join(PLAN))?.pop().ok_or_else(|| BatchError::Slurm("the plan has no run".into()))?;
    let until = Summary::of_run(&store.session()?, &run)?.until;
    let mut plan = Plan::resuming(store, &run, until, &Overrides::default())?;
    plan.restrict_to(shard);
    // The only units with stages are those of `--from`, which stand for themselves.
    plan.checks_sources = false;
    let started = folder.join(STARTED);
    if File::create_new(started.join(shard.index().to_string())).is_err() {
        File::create(started.join(REQUEUED)).map_err(BatchError::at(started))?;
    }

    // The signal that stops a shard may reach its front end first, and that failure must not outlast the requeue.
    let is_final = |unit: &RunUnit| unit.failure.as_ref().is_none_or(|it| it.kind != FailureKind::Environment);
    let mut finished = HashSet::new();
    for checkpoint in checkpoints(folder)? {
        finished.extend(pack::units_in(&checkpoint)?.into_iter().filter(is_final).map(|unit| unit.name));
    }
    plan.tasks.retain(|task| !finished.contains(&task.unit.name));

    let seed = seed::path(folder, shard);
    if seed.exists() && !plan.tasks.is_empty() {
        store.import(&seed)?;
    }

    let mut checkpointer =
        Checkpointer { folder, store, plan: &plan, units: Vec::new(), results: Vec::new(), written: None };
    let summary = Execution { compiler, store, out: None, timeout, interrupted }.run(&plan, &mut checkpointer);
    checkpointer.write().and(summary)
}

/// A shard's side of the shared folder.
struct Checkpointer<'a> {
    folder: &'a Path,
    store: &'a Store,
    plan: &'a Plan,
    /// Finished since the last checkpoint.
    units: Vec<RunUnit>,
    /// The keys of their results.
    results: Vec<Digest>,
    written: Option<Instant>,
}

impl Checkpointer<'_> {
    fn write(&mut self) -> Result<(), BatchError> {
        self.written = Some(Instant::now());
        let Some(first) = self.units.first() else { return Ok(()) };
        let name = KeyHasher::default().with(&(&first.name, self.units.len())).key();
        // Checkpoints are merged in the order of their names, so a second try at a unit replaces the first.
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let path = self.folder.join(format!("{time:016}-{name}.{CHECKPOINT_EXTENSION}"));
        Ok(write_pack(&path, self.store, self.plan, self.units.drain(..), &std::mem::take(&mut self.results))?)
    }
}

impl Observer for Checkpointer<'_> {
    fn finished(&mut self, unit: &RunUnit, report: Report) -> Result<(), BatchError> {
        self.units.push(unit.clone());
        self.results.extend(report.keys);
        self.tick()
    }

    fn tick(&mut self) -> Result<(), BatchError> {
        let is_due = !self.units.is_empty() && self.written.is_none_or(|time| time.elapsed() >= CHECKPOINT_INTERVAL);
        if is_due { self.write() } else { Ok(()) }
    }
}
