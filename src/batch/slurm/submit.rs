//! The submitter: starts the job array, follows it, and merges what the shards make.

use std::{
    ffi::OsString,
    fs,
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use firn_store::{KeyHasher, Store};

use super::{
    PLAN, REQUEUED, STARTED,
    merge::{Doubt, Merge},
    seed, write_pack,
};
use crate::{
    batch::{BatchError, Execution, Observer, Plan, Summary},
    pipeline::fingerprint,
};

const QUEUE_INTERVAL: Duration = Duration::from_secs(1);
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(50);

/// How long the controller may fail to answer, as when it restarts, before the submitter gives up.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(120);

/// A job is submitted again if sources changed while it ran, but not for ever.
const MOST_SUBMISSIONS: usize = 3;

/// A submitted job array.
struct Job {
    id: u64,
    /// Named if it is not the local cluster, where the id would mean another job.
    cluster: Option<String>,
}

impl Job {
    /// Reads what `sbatch --parsable` prints: `ID` or `ID;CLUSTER`.
    fn parse(answer: &str) -> Option<Job> {
        let line = answer.trim().lines().next_back()?;
        let (id, cluster) = line.split_once(';').unwrap_or((line, ""));
        Some(Job { id: id.parse().ok()?, cluster: (!cluster.is_empty()).then(|| cluster.into()) })
    }

    /// One of Slurm's commands, addressed to the job's cluster.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(self.cluster.iter().map(|cluster| format!("--clusters={cluster}")));
        command
    }
}

/// A job array to submit.
pub struct Submission<'a> {
    pub shards: NonZeroU32,
    /// A folder that every node sees under this path.
    pub shared: &'a Path,
    /// The user has not named that folder, so it is removed once it is empty.
    pub owns_shared: bool,
    /// Passed to `sbatch` after Firn's own options, so they win.
    pub sbatch_options: &'a [String],
    /// Passed to each shard's `firn shard`.
    pub shard_options: &'a [String],
}

impl Submission<'_> {
    /// Submits a registered plan, follows the job to its end, and merges what the shards made into the run.
    pub fn run(&self, execution: &Execution, plan: &Plan, observer: &mut dyn Observer) -> Result<Summary, BatchError> {
        let folder = self.prepare_folder(execution.store, plan)?;
        let mut merge = Merge::new(execution, plan, &folder);
        merge.discard_stale(Doubt::Redo)?;
        merge.collect(observer)?;
        for _ in 0..MOST_SUBMISSIONS {
            if merge.is_complete() || execution.interrupted.load(Relaxed) {
                break;
            }
            seed::write(&folder, execution.store, plan, self.shards)?;
            let job = self.submit(&folder)?;
            let followed = follow(&job, execution.interrupted, || merge.collect(observer));
            if followed.is_err() || execution.interrupted.load(Relaxed) {
                slurm(job.command("scancel").arg(job.id.to_string()))?;
                followed?;
                break;
            }
            let was_complete = merge.is_complete();
            if folder.join(STARTED).join(REQUEUED).exists() {
                merge.discard_stale(Doubt::Keep)?;
            }
            if !was_complete {
                break;
            }
        }
        let summary = merge.into_summary();
        match summary.units.pending() {
            0 => {
                fs::remove_dir_all(&folder).map_err(BatchError::at(&folder))?;
                self.owns_shared.then(|| fs::remove_dir(self.shared));
            }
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

    fn submit(&self, folder: &Path) -> Result<Job, BatchError> {
        let started = folder.join(STARTED);
        fs::remove_dir_all(&started).ok();
        fs::create_dir_all(&started).map_err(BatchError::at(started))?;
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
        Job::parse(&answer).ok_or_else(|| BatchError::Slurm(format!("sbatch gave no job id, but {answer:?}")))
    }
}

/// Calls `collect` now and then, and once more after the job has left the queue.
fn follow(
    job: &Job,
    interrupted: &AtomicBool,
    mut collect: impl FnMut() -> Result<(), BatchError>,
) -> Result<(), BatchError> {
    let mut answered = Instant::now();
    while !interrupted.load(Relaxed) {
        let asked = Instant::now();
        // Asking for the job by its id would be an error once Slurm has forgotten it.
        let queue = slurm(job.command("squeue").args(["--me", "--all", "--noheader", "--format=%F"]));
        collect()?;
        match queue {
            Ok(queue) if !queue.lines().any(|line| line.trim().parse() == Ok(job.id)) => break,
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
