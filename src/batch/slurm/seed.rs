//! Hands each shard what the submitting store already holds of its units, so that it computes only what has changed.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use firn_schema::{Run, RunUnit};
use firn_store::{Result, Session, Store, pack, unless_damaged};

use crate::{
    batch::{Plan, Shard, plan::Task},
    pipeline::{fingerprint, new_run},
};

/// The run that holds the earlier units in a seed. No user's run can have this name.
const RUN: &str = "@earlier";

/// How many packs are open at once.
const SHARDS_AT_ONCE: usize = 64;

/// There is no such file if the store has nothing for the shard.
pub fn path(folder: &Path, shard: Shard) -> PathBuf {
    folder.join(format!("seed-{}", shard.index()))
}

/// Writes, for each shard, an earlier version of each of its units with all the results that led to it.
pub fn write(folder: &Path, store: &Store, plan: &Plan, shards: NonZeroU32) -> Result<()> {
    let session = store.session()?;
    let mut runs = session.runs()?;
    runs.sort_by_key(|run| std::cmp::Reverse(run.started));
    let sizes = Vec::from_iter(plan.tasks.iter().map(|task| task.unit.source.size));
    for shards in Vec::from_iter(Shard::all(shards).take(sizes.len())).chunks(SHARDS_AT_ONCE) {
        let mut packs = Vec::new();
        for &shard in shards {
            let tasks = plan.tasks.iter().zip(shard.takes(&sizes)).filter(|&(_, is_taken)| is_taken);
            let units = tasks.filter_map(|(task, _)| earlier(&session, &runs, task).transpose());
            let units = units.collect::<Result<Vec<_>>>()?;
            if !units.is_empty() {
                let pack = packs.push_mut(pack::Writer::create(&path(folder, shard))?);
                pack.add_run(new_run(RUN, plan.until));
                // A shard computes again whatever is damaged.
                units.into_iter().try_for_each(|unit| unless_damaged(pack.add_unit(store, RUN, unit)).map(drop))?;
            }
        }
        if !packs.is_empty() {
            pack::add_all_results(store, &mut packs)?;
        }
        packs.into_iter().try_for_each(pack::Writer::finish)?;
    }
    Ok(())
}

/// The stored unit of this name that is likeliest to share results with the task: one of this build, with the same
/// options if there is one, and from the run itself or else the latest.
fn earlier(session: &Session, runs: &[Run], task: &Task) -> Result<Option<RunUnit>> {
    let mut candidates = Vec::from_iter(task.previous.clone());
    for run in runs {
        candidates.extend(unless_damaged(session.unit(&run.name, &task.unit.name))?.flatten());
    }
    candidates.retain(|unit| unit.compiler == fingerprint() && !unit.artifacts.stages.is_empty());
    let fit = |unit: &RunUnit| (unit.settings == task.unit.settings, unit.artifacts.stages.len());
    Ok(candidates.into_iter().rev().max_by_key(fit))
}
