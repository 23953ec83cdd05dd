//! A compiler driver that takes gcc's command line.
//!
//! Clang preprocesses and parses, Firn compiles, `as` assembles `.s` files and the system's `cc` links.

mod arguments;
mod build;
pub mod codegen;
mod entry;
mod flags;
mod link;
mod queries;
mod response;
mod streams;
mod tools;
mod whole_program;

use std::{ffi::OsString, io, path::PathBuf};

use crate::pipeline::{CompileError, OptionError, Report, frontend::FrontEndError};

pub use arguments::Invocation;
pub use entry::{UnitCommand, unit_arguments};
pub use response::expand as expand_response_files;

/// Why the driver stopped.
#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    #[error("`{flag}` is not supported: {reason}")]
    Unsupported { flag: String, reason: &'static str },
    #[error("`{0}` needs a value")]
    MissingValue(String),
    #[error("`{0}` is not a level of optimization")]
    Level(String),
    #[error("`-x {0}` is not a language that Firn compiles")]
    Language(String),
    #[error("no input files")]
    NoInput,
    #[error("standard input needs `-x LANGUAGE` or `-E`")]
    UntypedInput,
    #[error("`-o` names one file, but `-c`, `-S` and `-E` write one for each input")]
    OneOutput,
    #[error("{} is both an input and the output", .0.display())]
    OverwritesInput(PathBuf),
    #[error("@{}: {problem}", path.display())]
    ResponseFile { path: PathBuf, problem: &'static str },
    #[error("{}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    #[error("cannot run {}: {error}", program.display())]
    Start { program: OsString, error: io::Error },
    #[error("linking needs the system's `{0}` on PATH; install gcc, and g++ for C++")]
    NoLinker(&'static str),
    #[error("{} was stopped ({status})", program.display())]
    Killed { program: OsString, status: std::process::ExitStatus },
    /// The cause is on standard error already.
    #[error("compilation failed")]
    Reported,
    #[error(transparent)]
    Options(#[from] OptionError),
    #[error(transparent)]
    FrontEnd(#[from] FrontEndError),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Store(#[from] firn_store::Error),
}

impl DriverError {
    /// Tells the user, unless another program has.
    pub fn print(&self) {
        match self {
            DriverError::Reported | DriverError::FrontEnd(FrontEndError::Rejected(_)) => {}
            error => streams::note(format_args!("firn-cc: error: {error}")),
        }
    }

    fn of_file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> DriverError {
        |error| DriverError::File { path: path.into(), error }
    }
}

impl Invocation {
    /// Does what the command line says, and gives what `--stats` and its like gathered.
    pub fn run(&self) -> Result<Report, DriverError> {
        if queries::answer(self)? {
            return Ok(Report::default());
        }
        build::run(self)
    }
}
