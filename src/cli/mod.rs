//! The `firn` command: its arguments, and the printing of what the library finds.

mod batch;
mod blame;
mod cargo;
mod cc;
mod compile;
mod coverage;
mod diff;
mod difference;
mod document;
mod find;
mod fuzz;
mod interpret;
mod manual;
mod options;
mod passes;
mod print;
mod prove;
mod report;
mod runs;
mod search;
mod show;
mod signals;
mod store;
mod why;

use std::{io, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{
    batch::BatchError,
    pipeline::{self, CompileError, OptionError},
};

pub use cargo::cargo_main;
pub use cc::cc_main;

/// An optimizing compiler that remembers: LLVM IR to x86-64, with a stored snapshot after every stage.
#[derive(Parser)]
#[command(name = "firn", version, arg_required_else_help = true, after_help = examples(&[
    "compile hello.c -o hello.o",
    "batch corpus --run base --out objects",
    "batch corpus --run plain --disable inline",
    "diff base plain",
]))]
struct Cli {
    #[command(flatten)]
    common: options::Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile one unit
    #[command(after_help = examples(&[
        "compile a.ll -o a.o",
        "compile a.c --emit asm",
        "compile a.c --until simplify",
    ]))]
    Compile(compile::Compile),
    /// Compile a corpus as a named run; run it again to resume or update it
    #[command(after_help = examples(&[
        "batch corpus --run base --out objects",
        "batch --from base@optimize --run cheap -O0",
        "batch corpus --slurm 16 -- --partition=short",
    ]))]
    Batch(batch::Batch),
    /// Go on with a run from the store alone
    #[command(after_help = examples(&["resume base --out objects", "resume base --run cheap -O0"]))]
    Resume(batch::Resume),
    /// Compile and link C and C++ with gcc's options; also the program `firn-cc`
    #[command(disable_help_flag = true, after_help = examples(&["cc -O2 main.c util.c -o program -lm"]))]
    Cc(cc::Cc),
    /// List the runs in the store
    #[command(after_help = examples(&["runs --store /scratch/firn", "runs --duplicates"]))]
    Runs(runs::Runs),
    /// Tell how far a run got, and why units failed
    #[command(after_help = examples(&["status base --json"]))]
    Status(runs::Status),
    /// Print a stored function or unit
    #[command(after_help = examples(&[
        "show base@optimize --function main",
        "show base@lower --function main --format svg",
    ]))]
    Show(show::Show),
    /// Compare two runs or two stages by structure
    #[command(after_help = examples(&[
        "diff base plain",
        "diff base plain --format markdown",
        "diff base@simplify base@optimize --function main --passes",
    ]))]
    Diff(diff::Diff),
    /// Tell which passes and rules made each node of a function
    #[command(after_help = examples(&["blame base@optimize --function main"]))]
    Blame(blame::Blame),
    /// Tell what was not inlined, vectorized, unrolled, hoisted or kept in registers, and why
    #[command(after_help = examples(&["why base", "why base --function main --pass vectorize"]))]
    Why(why::Why),
    /// List the places in a run that match a pattern of nodes
    #[command(after_help = examples(&["find base 'Sub(Add(x, y), y)'", "find base@import 'Call(@memcpy, _, _, Const)'"]))]
    Find(find::Find),
    /// Write one HTML page about a run, or about how runs differ
    #[command(after_help = examples(&["report base plain -o report.html"]))]
    Report(report::Report),
    /// Write a profile's counts by source line, in lcov's format
    #[command(after_help = examples(&["coverage profile -o lcov.info"]))]
    Coverage(coverage::Coverage),
    /// Find the first rewrite that makes a test command fail
    #[command(after_help = examples(&[r#"bisect a.c b.c --test 'cc "$@" && ./a.out'"#]))]
    Bisect(search::Bisect),
    /// Shrink an input for as long as a test command succeeds on it
    #[command(after_help = examples(&[r#"reduce a.ll --test '! firn compile "$1" --verify' -o small.firn"#]))]
    Reduce(search::Reduce),
    /// Look for miscompilations with generated programs, and with mutations of a run's functions
    #[command(after_help = examples(&["fuzz --seconds 60", "fuzz base --seconds 600 --out findings"]))]
    Fuzz(fuzz::Fuzz),
    /// Prove the local rules with z3, or that each stage of a run refines the one before
    #[command(after_help = examples(&["prove", "prove base --function main"]))]
    Prove(prove::Prove),
    /// Run a unit's graphs, and report undefined behaviour
    #[command(after_help = examples(&["interpret queens.c", "interpret a.ll --at optimize --function gcd 12 18"]))]
    Interpret(interpret::Interpret),
    /// Print the pass table
    #[command(after_help = examples(&["passes --rules"]))]
    Passes(passes::Passes),
    /// Look after the store
    #[command(subcommand, after_help = examples(&["store export base -o base.pack", "store verify --repair"]))]
    Store(store::StoreCommand),
    /// Print a script that completes commands in a shell
    #[command(after_help = examples(&["completions bash >~/.local/share/bash-completion/completions/firn"]))]
    Completions(manual::Completions),
    /// Print the manual page
    #[command(after_help = examples(&["man --out ~/.local/share/man/man1"]))]
    Man(manual::Man),
    /// One task of the job array that `batch --slurm` submits
    #[command(hide = true)]
    Shard(batch::ShardTask),
}

/// The end of a command's help.
fn examples(commands: &[&str]) -> String {
    commands.iter().fold("Examples:".into(), |text, command| text + "\n  firn " + command)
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

/// Runs the process's arguments as `firn` does, with whatever [`Plugin`](crate::Plugin) is installed.
///
/// It takes over the process's panic hook, and during a batch its handling of Ctrl-C.
pub fn main() -> ExitCode {
    run_with(std::env::args_os())
}

fn run_with(arguments: impl Iterator<Item = std::ffi::OsString>) -> ExitCode {
    let Cli { common, command } = Cli::parse_from(arguments);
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
            Command::Runs(command) => command.run(common),
            Command::Status(command) => command.run(common),
            Command::Show(command) => command.run(common),
            Command::Diff(command) => command.run(common),
            Command::Blame(command) => command.run(common),
            Command::Why(command) => command.run(common),
            Command::Find(command) => command.run(common),
            Command::Fuzz(command) => command.run(common),
            Command::Prove(command) => command.run(common),
            Command::Report(command) => command.run(common),
            Command::Coverage(command) => command.run(common),
            Command::Bisect(command) => command.run(common),
            Command::Reduce(command) => command.run(common),
            Command::Interpret(command) => command.run(common),
            Command::Passes(command) => command.run(common),
            Command::Store(command) => command.run(common),
            Command::Completions(command) => command.run(),
            Command::Man(command) => command.run(),
            Command::Shard(command) => command.run(),
        }
    }
}

fn exit_status(success: bool) -> Exit {
    Ok(if success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_an_example_and_every_argument_has_help() {
        let cli = Cli::command();
        for command in cli.get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(command.get_after_help().is_some(), "{command}");
            for argument in command.get_subcommands().chain([command]).flat_map(|it| it.get_arguments()) {
                assert!(argument.get_help().is_some(), "{command} {}", argument.get_id());
            }
        }
    }

    #[test]
    fn every_example_in_the_help_is_a_command() {
        let cli = Cli::command();
        let helps = cli.get_subcommands().chain([&cli]).filter_map(|command| command.get_after_help());
        let text: String = helps.map(|help| format!("{help}\n")).collect();
        let examples = Vec::from_iter(text.lines().filter(|line| line.starts_with("  firn ")));
        assert!(examples.len() > 20);
        for example in examples {
            let words = shlex::split(example.split(" >").next().unwrap()).unwrap();
            Cli::try_parse_from(words).map(drop).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
