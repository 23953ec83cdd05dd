//! The options that several commands share.

use std::{
    num::NonZeroUsize,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use firn_store::Store;

use super::Error;
use crate::{
    batch::Overrides,
    inspect::Selection,
    pipeline::{Compiler, Instruments, check_run_name, table::Stage},
    profile::ProfileFlags,
};

/// More threads than this would only use up memory.
const MOST_THREADS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The store [default: $FIRN_STORE, or else .firn; `compile` and `cc` use one only if it is named]
    #[arg(long, global = true, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Report as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn named_store(&self) -> Option<PathBuf> {
        self.store.clone().or_else(|| std::env::var_os("FIRN_STORE").filter(|path| !path.is_empty()).map(PathBuf::from))
    }

    pub fn store_path(&self) -> PathBuf {
        self.named_store().unwrap_or_else(|| Path::new(".firn").into())
    }

    pub fn open_store(&self) -> firn_store::Result<Store> {
        Store::open(&self.store_path())
    }
}

/// Which units and functions of a run a command is about.
#[derive(Args)]
pub struct Picks {
    /// Only these units; * and ? are wildcards
    #[arg(long, short)]
    unit: Option<String>,
    /// Only these functions, by mangled or demangled name; * and ? are wildcards
    #[arg(long, short)]
    function: Option<String>,
}

impl Picks {
    pub fn selection(&self) -> Selection {
        Selection::new(self.unit.as_deref(), self.function.as_deref())
    }
}

/// What clang is told about C and C++.
#[derive(Args)]
#[command(next_help_heading = "C and C++")]
pub struct FrontEnd {
    /// Add debug information, from which `why`, `blame` and `report` take source lines
    #[arg(short = 'g')]
    debug: bool,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
}

impl FrontEnd {
    /// Folders are absolute, since the units of a compilation database are compiled in folders of their own.
    pub fn arguments(&self) -> Vec<String> {
        let absolute = |folder: &String| std::path::absolute(folder).unwrap_or(folder.into());
        let folders = self.include.iter().map(|folder| format!("-I{}", absolute(folder).display()));
        let macros = self.define.iter().map(|definition| format!("-D{definition}"));
        self.debug.then(|| "-g".into()).into_iter().chain(folders).chain(macros).collect()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub struct Compilation {
    #[command(flatten)]
    pub tuning: Tuning,
    /// Stop after this stage: import, simplify, inline, optimize, lower, select, allocate or emit
    #[arg(long, value_name = "STAGE")]
    pub until: Option<Stage>,
    #[command(flatten)]
    pub resources: Resources,
    /// Count the rewrites of each rule
    #[arg(long)]
    stats: bool,
    /// Time each pass
    #[arg(long)]
    time_passes: bool,
    /// Print every change to every graph; reuses no stored result
    #[arg(long)]
    trace: bool,
    /// Say why each function that is computed was not found in the store, by what this run or another held before
    #[arg(long, value_name = "RUN", require_equals = true, value_parser = run_name)]
    explain: Option<Option<String>>,
}

/// The options that decide a unit's output.
#[derive(Args)]
pub struct Tuning {
    /// Optimize not at all, cheaply, fully, or with more code for loops; s and z mean 2, and g means 1 [default: 2]
    #[arg(short = 'O', value_name = "0|1|2|3", value_parser = level, overrides_with = "level")]
    level: Option<u8>,
    /// Leave out these passes or rules
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    disable: Option<Vec<String>>,
    /// Change an option of a pass
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    set: Option<Vec<String>>,
    /// -fprofile-generate[=DIR], -fprofile-use[=DIR] or -fprofile-update=HOW, as for `firn-cc`
    #[arg(short = 'f', value_name = "FLAG", value_parser = profile_flag)]
    profile: Vec<String>,
}

#[derive(Args)]
pub struct Threads {
    /// Work on this many functions at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Threads {
    pub fn count(&self) -> NonZeroUsize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN).min(MOST_THREADS)
    }
}

/// What a Slurm shard is told on its command line.
#[derive(Args)]
pub struct Resources {
    #[command(flatten)]
    threads: Threads,
    /// Run the verifier after every pass; reuses no stored result
    #[arg(long)]
    verify: bool,
    /// Fail a unit in which a function grows beyond this many nodes
    #[arg(long, value_name = "N")]
    max_nodes: Option<usize>,
}

impl Tuning {
    pub fn overrides(&self) -> Overrides {
        let profiling = (!self.profile.is_empty()).then(|| ProfileFlags::from_iter(&self.profile).profiling());
        Overrides { level: self.level, disabled: self.disable.clone(), assignments: self.set.clone(), profiling }
    }
}

impl Compilation {
    pub fn compiler(&self) -> Compiler {
        let mut compiler = self.resources.compiler();
        let (&Compilation { stats, time_passes, trace, .. }, explain) = (self, self.explain.is_some());
        compiler.explained_by = self.explain.clone().flatten();
        compiler.instruments = Instruments { stats, time_passes, trace, explain, ..compiler.instruments };
        compiler
    }
}

impl Resources {
    pub fn compiler(&self) -> Compiler {
        let mut compiler = Compiler::new(self.threads.count());
        (compiler.instruments.verify, compiler.max_nodes) = (self.verify, self.max_nodes);
        compiler
    }

    pub fn to_arguments(&self) -> impl Iterator<Item = String> {
        let jobs = self.threads.jobs.map(|jobs| format!("--jobs={jobs}"));
        let max_nodes = self.max_nodes.map(|limit| format!("--max-nodes={limit}"));
        [jobs, max_nodes, self.verify.then(|| "--verify".into())].into_iter().flatten()
    }
}

fn level(text: &str) -> Result<u8, &'static str> {
    match text {
        "0" => Ok(0),
        "1" | "g" => Ok(1),
        "2" | "s" | "z" => Ok(2),
        "3" => Ok(3),
        _ => Err("the levels are 0 to 3"),
    }
}

pub fn profile_flag(text: &str) -> Result<String, &'static str> {
    let is_known = ProfileFlags::default().read(text.as_ref());
    is_known.then(|| text.into()).ok_or("expected -fprofile-generate, -fprofile-use or -fprofile-update")
}

pub fn run_name(text: &str) -> Result<String, &'static str> {
    check_run_name(text).map(|()| text.into())
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a positive number of seconds")
}

/// Refuses an output that is the input under any name.
pub fn check_distinct(input: &Path, output: &Path) -> Result<(), Error> {
    let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    if identity(output).is_some_and(|output| identity(input) == Some(output)) {
        return Err(Error::Usage(format!("the output would overwrite the input, {}", input.display())));
    }
    Ok(())
}
