//! One run on many machines, as a Slurm job array.
//!
//! The machines share only a folder of packs. The submitter leaves the plan there, and for each shard a seed of
//! earlier results. Each shard works in a store on its own disk, and adds a pack of its finished units every few
//! seconds, so one that is requeued or submitted again skips them. The submitter imports the packs as they appear.
//! Sources may change between two starts of a shard, so the submitter then checks the finished units, and has those
//! that are stale done again.

mod merge;
mod seed;
mod submit;
mod task;

use std::{
    fs,
    path::{Path, PathBuf},
};

use firn_schema::{Digest, RunUnit};
use firn_store::{Store, pack};

pub use submit::Submission;
pub use task::run_shard;

use super::{BatchError, Plan};
use crate::pipeline::new_run;

const PLAN: &str = "plan";
/// A folder with a file for each shard that has started since the last submission.
const STARTED: &str = "started";
/// A file in that folder, once a shard has started twice.
const REQUEUED: &str = "requeued";
const CHECKPOINT_EXTENSION: &str = "pack";

fn checkpoints(folder: &Path) -> Result<Vec<PathBuf>, BatchError> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(BatchError::at(folder))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == CHECKPOINT_EXTENSION));
    paths.sort();
    Ok(paths)
}

fn write_pack(
    path: &Path,
    store: &Store,
    plan: &Plan,
    units: impl IntoIterator<Item = RunUnit>,
    results: &[Digest],
) -> firn_store::Result<()> {
    let mut pack = pack::Writer::create(path)?;
    pack.add_run(new_run(&plan.run, plan.until));
    units.into_iter().try_for_each(|unit| pack.add_unit(store, &plan.run, unit))?;
    pack.add_results(store, results)?;
    pack.finish()
}
