//! `firn batch`, `firn resume`, and the shards of a Slurm job.

use std::{
    num::NonZeroU32,
    path::PathBuf,
    process::ExitCode,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use clap::Args;
use firn_schema::RunUnit;
use firn_store::Store;
use indicatif::ProgressBar;

use super::{
    Error, Exit, exit_status,
    options::{Common, Compilation, FrontEnd, Resources, run_name, seconds},
    print, signals,
};
use crate::{
    batch::{self, BatchError, Execution, Observer, Place, Plan, Shard, slurm},
    pipeline::{Compiler, Report, table::Stage},
};

/// In the current folder, which Slurm itself expects the nodes to share. The store may be on a local disk.
const DEFAULT_SLURM_DIR: &str = ".firn-slurm";

#[derive(Args)]
pub struct Batch {
    /// Folders, files or compile_commands.json
    #[arg(value_name = "PATH", required_unless_present = "from")]
    paths: Vec<PathBuf>,
    /// The run's name. Using a name again updates that run [default: default]
    #[arg(long, value_name = "NAME", value_parser = run_name)]
    run: Option<String>,
    /// Start from another run's snapshots, even another build's; PATH then only selects units
    #[arg(long, value_name = "RUN@STAGE")]
    from: Option<Place>,
    /// Link all units into one, called `program`. If it defines `main`, nothing else of it can be named from outside
    #[arg(long, conflicts_with_all = ["from", "shard", "slurm"])]
    whole_program: bool,
    /// Do only the I-th of N shares of about equal size
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Do the work as a Slurm job array of N shards
    #[arg(long, value_name = "N", conflicts_with_all = ["shard", "stats", "time_passes", "trace", "explain"])]
    slurm: Option<NonZeroU32>,
    /// A folder that all of Slurm's nodes share [default: .firn-slurm]
    #[arg(long, value_name = "DIR", requires = "slurm")]
    slurm_dir: Option<PathBuf>,
    /// Options for sbatch
    #[arg(last = true, value_name = "SBATCH_OPTION", requires = "slurm")]
    sbatch_options: Vec<String>,
    #[command(flatten)]
    front_end: FrontEnd,
    #[command(flatten)]
    work: Work,
}

#[derive(Args)]
pub struct Resume {
    /// The run to go on with. Options apply to the stages that are still to do, and one that comes too late is refused
    run: String,
    /// Go on under this name, and leave the run as it is
    #[arg(long = "run", value_name = "NAME", value_parser = run_name)]
    new_name: Option<String>,
    #[command(flatten)]
    work: Work,
}

#[derive(Args)]
pub struct ShardTask {
    folder: PathBuf,
    #[arg(long)]
    shard: Shard,
    #[arg(long, value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Args)]
struct Work {
    /// Write unit a/b.ll as DIR/a/b.o
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Fail a unit that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    compilation: Compilation,
}

impl Batch {
    pub fn run(self, common: &Common) -> Exit {
        let options = self.work.compilation.tuning.overrides().options()?;
        let flags = self.front_end.arguments();
        if self.from.is_some() && !flags.is_empty() {
            return Err(Error::Usage("-g, -I and -D are for sources, which --from does not read".into()));
        }
        let corpus = batch::discover(&self.paths)?.with_flags(&flags);
        for (path, reason) in &corpus.skipped {
            print::note(format_args!("note: skipped {}: {reason}", path.display()));
        }
        let store =
            if self.from.is_some() { common.open_store()? } else { Store::open_or_create(&common.store_path())? };
        let (store, run) = (store.with_automatic_runs(self.run.is_none()), self.run.as_deref().unwrap_or("default"));
        let mut plan = match &self.from {
            Some(from) => {
                let selection = Some(corpus).filter(|_| !self.paths.is_empty());
                Plan::from_place(&store, run, self.work.until(), from, selection, &options)?
            }
            None if self.whole_program => {
                Plan::of_corpus(run, self.work.until(), batch::as_one_program(&self.paths, &flags)?, &options)
            }
            None => Plan::of_corpus(run, self.work.until(), corpus, &options),
        };
        self.shard.into_iter().for_each(|shard| plan.restrict_to(shard));

        let shared = &self.slurm_dir.clone().unwrap_or_else(|| DEFAULT_SLURM_DIR.into());
        let timeout = self.work.timeout.map(|limit| format!("--timeout={}", limit.as_secs_f64()));
        let shard_options = &self.work.compilation.resources.to_arguments().chain(timeout).collect::<Vec<_>>();
        let (sbatch_options, owns_shared) = (&self.sbatch_options, self.slurm_dir.is_none());
        let submission =
            self.slurm.map(|shards| slurm::Submission { shards, shared, owns_shared, sbatch_options, shard_options });
        self.work.carry_out(common, &store, plan, submission)
    }
}

impl Resume {
    pub fn run(self, common: &Common) -> Exit {
        // Going on with an automatic run does not make it a named one.
        let store = common.open_store()?.with_automatic_runs(self.new_name.is_none());
        let overrides = self.work.compilation.tuning.overrides();
        let mut plan =
            Plan::resuming(&store, &self.run, self.work.until(), &overrides).map_err(|error| match error {
                BatchError::TooLate { .. } => Error::Usage(error.to_string()),
                error => error.into(),
            })?;
        let Compiler { instruments, max_nodes, .. } = self.work.compilation.compiler();
        if (instruments.verify || instruments.trace || max_nodes.is_some()) && !plan.has_stages_to_do() {
            print::note(format_args!(
                "note: --verify, --trace and --max-nodes look at no finished stage; `firn batch --from {}@import` does them again",
                self.run
            ));
        }
        plan.run = self.new_name.unwrap_or(plan.run);
        self.work.carry_out(common, &store, plan, None)
    }
}

impl ShardTask {
    pub fn run(self) -> Exit {
        let interrupted = signals::catch("stopped; the shard goes on when it is run again".into());
        let summary =
            slurm::run_shard(&self.folder, self.shard, &self.resources.compiler(), self.timeout, &interrupted)?;
        print::summary(&summary, None)?;
        exit_status(summary.units.pending() == 0)
    }
}

impl Work {
    fn until(&self) -> Stage {
        self.compilation.until.unwrap_or(Stage::Emit)
    }

    fn carry_out(&self, common: &Common, store: &Store, mut plan: Plan, submission: Option<slurm::Submission>) -> Exit {
        let start = Instant::now();
        let advice = format!("interrupted; to go on, run the same command again, or `firn resume {}`", plan.run);
        let interrupted = &*signals::catch(advice.clone());
        let compiler = &self.compilation.compiler();
        if let Some(other) = &compiler.explained_by {
            store.session()?.run(other)?;
        }
        let in_use = store.use_run(&plan.run)?;
        if let Some(out) = &self.out {
            plan.prepare_out(store, out)?;
        }
        plan.register(store)?;

        let execution = Execution { compiler, store, out: self.out.as_deref(), timeout: self.timeout, interrupted };
        let mut progress = Progress::new(&plan);
        let summary = match submission {
            Some(submission) => submission.run(&execution, &plan, &mut progress),
            None => execution.run(&plan, &mut progress),
        };
        progress.bar.finish_and_clear();
        drop(in_use);
        let summary = summary?;
        store.sync()?;
        print::report(&progress.report, compiler.instruments, common.json);
        if common.json {
            print::json(&summary)?
        } else {
            print::summary(&summary, Some(start.elapsed()))?
        }
        if interrupted.load(Ordering::Relaxed) && summary.units.pending() > 0 {
            print::note(advice);
            return Ok(ExitCode::from(signals::INTERRUPTED));
        }
        exit_status(summary.units.done == summary.units.total)
    }
}

/// A bar on standard error if that is a terminal, and each failure as it happens.
struct Progress {
    bar: ProgressBar,
    report: Report,
}

impl Progress {
    fn new(plan: &Plan) -> Progress {
        Progress { bar: print::progress_bar(plan.units(), "units"), report: Report::default() }
    }
}

impl Observer for Progress {
    fn finished(&mut self, unit: &RunUnit, mut report: Report) -> Result<(), BatchError> {
        let trace = std::mem::take(&mut report.trace);
        let failure = unit.failure.iter().map(|failure| format!("error: {}", failure.message));
        let warnings = report.warnings.drain(..).map(|warning| format!("warning: {warning}"));
        for text in Some(trace).filter(|trace| !trace.is_empty()).into_iter().chain(warnings).chain(failure) {
            self.bar.suspend(|| print::note(text.trim_end()));
        }
        self.report.absorb(report);
        self.bar.set_message(print::harmless(&unit.name));
        self.bar.inc(1);
        Ok(())
    }

    fn tick(&mut self) -> Result<(), BatchError> {
        self.bar.tick();
        Ok(())
    }
}
