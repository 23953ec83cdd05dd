//! The `firn` command: its arguments, and the printing of what the library finds.

mod batch;
mod blame;
mod cc;
mod compile;
mod diff;
mod difference;
mod interpret;
mod options;
mod passes;
mod print;
mod report;
mod runs;
mod search;
mod show;
mod signals;
mod store;

use std::{io, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{
    batch::BatchError,
    pipeline::{self, CompileError, OptionError},
};

pub use cc::run_driver;

/// An optimizing compiler that remembers: LLVM IR to x86-64, with a stored snapshot after every stage.
#[derive(Parser)]
#[command(name = "firn", version, arg_required_else_help = true)]
struct Cli {
    #[command(flatten)]
    common: options::Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile one unit
    Compile(compile::Compile),
    /// Compile a corpus as a named run; run it again to resume or update it
    Batch(batch::Batch),
    /// Go on with a run from the store alone
    Resume(batch::Resume),
    /// Compile and link C and C++ with gcc's options; also the program `firn-cc`
    #[command(disable_help_flag = true)]
    Cc(cc::Cc),
    /// List the runs in the store
    Runs,
    /// Tell how far a run got, and why units failed
    Status(runs::Status),
    /// Print a stored function or unit
    Show(show::Show),
    /// Compare two runs or two stages by structure
    Diff(diff::Diff),
    /// Tell which passes and rules made each node of a function
    Blame(blame::Blame),
    /// Write one HTML page about a run, or about what differs between two
    Report(report::Report),
    /// Find the first rewrite that makes a test command fail
    Bisect(search::Bisect),
    /// Shrink an input for as long as a test command succeeds on it
    Reduce(search::Reduce),
    /// Run a unit's graphs, and report undefined behaviour
    Interpret(interpret::Interpret),
    /// Print the pass table
    Passes(passes::Passes),
    /// Look after the store
    #[command(subcommand)]
    Store(store::StoreCommand),
    /// One task of the job array that `batch --slurm` submits
    #[command(hide = true)]
    Shard(batch::ShardTask),
}

/// Why a command stopped.
#[derive(Debug, thiserror::Error)]
enum Error {
    /// The command line is wrong, which is exit status 2.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Batch(BatchError),
    #[error(transparent)]
    Store(#[from] firn_store::Error),
    #[error(transparent)]
    Interpreter(#[from] crate::interp::Stop),
    #[error(transparent)]
    Inspect(#[from] crate::inspect::InspectError),
    #[error("cannot write to standard output: {0}")]
    Output(#[from] io::Error),
}

impl From<OptionError> for Error {
    fn from(error: OptionError) -> Error {
        Error::Usage(error.to_string())
    }
}

impl From<BatchError> for Error {
    fn from(error: BatchError) -> Error {
        match error {
            BatchError::Options(error) => error.into(),
            error => Error::Batch(error),
        }
    }
}

/// What a command ends with: an exit status, unless something is still to be reported.
type Exit = Result<ExitCode, Error>;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { common, command } = Cli::parse();
    pipeline::report_panics_as_failures();
    match pipeline::isolate(|| "firn".into(), || command.run(&common)) {
        Ok(status) => status,
        // The reader, such as `head`, has seen enough.
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            print::note(format_args!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}

impl Command {
    fn run(self, common: &options::Common) -> Exit {
        match self {
            Command::Compile(command) => command.run(common),
            Command::Batch(command) => command.run(common),
            Command::Resume(command) => command.run(common),
            Command::Cc(command) => Ok(command.run(common)),
            Command::Runs => runs::list(common),
            Command::Status(command) => command.run(common),
            Command::Show(command) => command.run(common),
            Command::Diff(command) => command.run(common),
            Command::Blame(command) => command.run(common),
            Command::Report(command) => command.run(common),
            Command::Bisect(command) => command.run(common),
            Command::Reduce(command) => command.run(common),
            Command::Interpret(command) => command.run(),
            Command::Passes(command) => command.run(common),
            Command::Store(command) => command.run(common),
            Command::Shard(command) => command.run(),
        }
    }
}

fn exit_status(success: bool) -> Exit {
    Ok(if success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
