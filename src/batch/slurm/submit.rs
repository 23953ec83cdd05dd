//! The submitter: starts the job array, follows it, and merges what the shards make.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsString,
    fs,
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use firn_schema::RunUnit;
use firn_store::{KeyHasher, Store, pack};

use super::{PLAN, checkpoints, write_pack};
use crate::{
    batch::{BatchError, Execution, Observer, Plan, Summary},
    pipeline::{Report, fingerprint},
};

const QUEUE_INTERVAL: Duration = Duration::from_secs(1);
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// How long the controller may fail to answer, as when it restarts, before the submitter gives up.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(120);

/// A job array to submit.
pub struct Submission<'a> {
    pub shards: NonZeroU32,
    /// A folder that every node sees under this path.
    pub shared: &'a Path,
    /// Passed to `sbatch` after Firn's own options, so they win.
    pub sbatch_options: &'a [String],
    /// Passed to each shard's `firn shard`.
    pub shard_options: &'a [String],
}

impl Submission<'_> {
    /// Submits a registered plan, follows the job to its end, and merges what the shards made into the run.
    pub fn run(&self, execution: &Execution, plan: &Plan, observer: &mut dyn Observer) -> Result<Summary, BatchError> {
        let folder = self.prepare_folder(execution.store, plan)?;
        let mut merge = Merge { execution, folder: &folder, imported: HashSet::new(), units: BTreeMap::new() };
        merge.collect(observer)?;
        if merge.units.len() < plan.units() {
            let job = self.submit(&folder)?;
            let followed = follow(&job, execution.interrupted, || merge.collect(observer));
            if followed.is_err() || execution.interrupted.load(Relaxed) {
                slurm(Command::new("scancel").arg(&job))?;
            }
            followed?;
        }
        execution.store.release()?;
        let units =
            plan.tasks.iter().map(|task| merge.units.remove(&task.unit.name).unwrap_or_else(|| task.unit.clone()));
        let summary = Summary::new(&plan.run, plan.until, &units.collect::<Vec<_>>());
        match summary.units.pending() {
            0 => fs::remove_dir_all(&folder).map_err(BatchError::at(&folder))?,
            _ if execution.interrupted.load(Relaxed) => {}
            pending => {
                let (logs, advice) = (folder.display(), "run the same command again to go on");
                return Err(BatchError::Slurm(format!(
                    "the job ended with {pending} units to do; see the logs in {logs}, and {advice}"
                )));
            }
        }
        Ok(summary)
    }

    /// The folder is named after the plan, so that only the same work finds its checkpoints.
    fn prepare_folder(&self, store: &Store, plan: &Plan) -> Result<PathBuf, BatchError> {
        let identity = KeyHasher::default().with(&(fingerprint(), &plan.run, plan.until));
        let identity = plan.tasks.iter().fold(identity, |hasher, task| hasher.with(&task.unit)).key();
        let folder = std::path::absolute(self.shared).map_err(BatchError::at(self.shared))?.join(identity.to_string());
        fs::create_dir_all(&folder).map_err(BatchError::at(&folder))?;
        write_pack(&folder.join(PLAN), store, plan, plan.tasks.iter().map(|task| task.unit.clone()), &[])?;
        Ok(folder)
    }

    /// Gives the job's id.
    fn submit(&self, folder: &Path) -> Result<String, BatchError> {
        let firn = std::env::current_exe().map_err(BatchError::at("the path of firn"))?;
        let words = [firn.as_os_str().as_encoded_bytes(), b"shard", folder.as_os_str().as_encoded_bytes()];
        let words = words.into_iter().chain(self.shard_options.iter().map(String::as_bytes));
        let command = shlex::bytes::try_join(words).map_err(|error| BatchError::Slurm(error.to_string()))?;
        let shard = format!(" --shard \"$SLURM_ARRAY_TASK_ID/{}\"\n", self.shards);
        let script = folder.join("shard.sh");
        fs::write(&script, [b"#!/bin/sh\nexec ", &*command, shard.as_bytes()].concat())
            .map_err(BatchError::at(&script))?;

        let mut in_folder = OsString::from("--chdir=");
        in_folder.push(folder);
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--parsable", "--job-name=firn", "--requeue", "--open-mode=append", "--output=shard-%a.log"]);
        sbatch.arg(in_folder).arg(format!("--array=1-{}", self.shards)).args(self.sbatch_options).arg(script);
        let answer = slurm(&mut sbatch)?;
        let job = answer.trim().split(';').next().filter(|id| id.parse::<u64>().is_ok());
        job.map(str::to_owned).ok_or_else(|| BatchError::Slurm(format!("sbatch gave no job id, but {answer:?}")))
    }
}

/// Calls `collect` now and then, and once more after the job has left the queue.
fn follow(
    job: &str,
    interrupted: &AtomicBool,
    mut collect: impl FnMut() -> Result<(), BatchError>,
) -> Result<(), BatchError> {
    let mut answered = Instant::now();
    while !interrupted.load(Relaxed) {
        let asked = Instant::now();
        // Asking for the job by its id would be an error once Slurm has forgotten it.
        let queue = slurm(Command::new("squeue").args(["--me", "--all", "--noheader", "--format=%F"]));
        collect()?;
        match queue {
            Ok(queue) if !queue.lines().any(|line| line.trim() == job) => break,
            Ok(_) => answered = asked,
            Err(error) if answered.elapsed() > CONTROLLER_PATIENCE => return Err(error),
            Err(_) => {}
        }
        while asked.elapsed() < QUEUE_INTERVAL && !interrupted.load(Relaxed) {
            thread::sleep(INTERRUPT_INTERVAL);
        }
    }
    Ok(())
}

/// Runs one of Slurm's commands, and gives what it printed.
fn slurm(command: &mut Command) -> Result<String, BatchError> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .map_err(|error| BatchError::Slurm(format!("cannot run `{name}`, which is part of Slurm: {error}")))?;
    if !output.status.success() {
        return Err(BatchError::Slurm(format!("`{name}` failed: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The submitter's side of the shared folder.
struct Merge<'a> {
    execution: &'a Execution<'a>,
    folder: &'a Path,
    imported: HashSet<PathBuf>,
    /// The units that are done or have failed, by name.
    units: BTreeMap<String, RunUnit>,
}

impl Merge<'_> {
    /// Imports the new checkpoints, and writes their objects.
    fn collect(&mut self, observer: &mut dyn Observer) -> Result<(), BatchError> {
        let store = self.execution.store;
        for checkpoint in checkpoints(self.folder)?.into_iter().filter(|path| self.imported.insert(path.clone())) {
            store.import(&checkpoint)?;
            for unit in pack::units_in(&checkpoint)? {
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
}
