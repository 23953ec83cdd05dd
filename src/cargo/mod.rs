//! `cargo firn`: runs cargo with Firn in the place of LLVM's optimizer and code generator.
//!
//! rustc is asked to leave unoptimized bitcode wherever it would put machine code. One executable then plays four parts:
//!
//! | Part | Run by | Job |
//! |---|---|---|
//! | [`launch`] | the user | Runs cargo with a target folder of its own, and with the next two |
//! | [`rustc`] | cargo | Runs rustc for a crate, and compiles the bitcode in the library that it made |
//! | [`rustc`], for rustdoc | cargo | Has doctests built in the same way |
//! | [`link`] | rustc | Compiles the bitcode among the linker's inputs, and runs the linker |

mod archive;
mod compile;
mod invocation;
pub mod launch;
mod link;
mod naming;
mod runs;
mod rustc;
mod tools;

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode, ExitStatus},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::tools::Tool;
use crate::pipeline::{CompileError, OptionError};

/// Why a part stopped.
#[derive(Debug, thiserror::Error)]
pub enum CargoError {
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error("Firn cannot compile the crate `{name}`: {source}")]
    Crate { name: String, source: Box<CargoError> },
    #[error(transparent)]
    Option(#[from] OptionError),
    #[error(transparent)]
    Store(#[from] firn_store::Error),
    #[error("cannot read cargo's configuration: {0}")]
    Configuration(#[from] cargo_config2::Error),
    #[error("`{flag}` is not supported: {reason}")]
    Unsupported { flag: String, reason: &'static str },
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot run {}: {source}", program.display())]
    Start { program: OsString, source: io::Error },
    #[error("this program only works within `cargo firn`, which sets {0}")]
    NotLaunched(&'static str),
    /// With what it printed.
    #[error("{}", .0.trim_end().trim_start_matches("error: "))]
    Cargo(String),
}

type Result<T> = std::result::Result<T, CargoError>;

impl CargoError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> CargoError {
        |source| CargoError::File { path: path.into(), source }
    }

    fn starting(command: &Command, source: io::Error) -> CargoError {
        CargoError::Start { program: command.get_program().into(), source }
    }
}

/// What the user has chosen for Firn.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Choices {
    pub disabled: Vec<String>,
    pub assignments: Vec<String>,
    /// Flags for [`ProfileFlags`](crate::profile::ProfileFlags), with absolute paths.
    pub profile: Vec<String>,
    pub verify: bool,
}

/// What all parts of one build share.
#[derive(Serialize, Deserialize)]
struct Build {
    /// Tells this build from every other.
    id: String,
    /// The target folder.
    folder: PathBuf,
    /// Where cargo keeps libraries, which is the same unless `build.build-dir` is set.
    intermediates: PathBuf,
    store: Option<PathBuf>,
    choices: Choices,
    /// Whether symbols keep their names through updates. See [`naming::symbol_salt`].
    has_stable_symbols: bool,
    /// The user's own, which still run.
    rustc_wrapper: Option<PathBuf>,
    rustdoc: PathBuf,
}

/// A record that one part leaves in the environment for those that it leads to.
trait Inherited: Serialize + DeserializeOwned {
    const VARIABLE: &str;

    fn inherit() -> Result<Self> {
        let text = env::var(Self::VARIABLE).ok();
        text.and_then(|text| serde_json::from_str(&text).ok()).ok_or(CargoError::NotLaunched(Self::VARIABLE))
    }

    fn pass_to(&self, command: &mut Command) -> Result<()> {
        let reason = "`cargo firn` needs paths that are UTF-8";
        let unsupported = |error: serde_json::Error| CargoError::Unsupported { flag: error.to_string(), reason };
        command.env(Self::VARIABLE, serde_json::to_string(self).map_err(unsupported)?);
        Ok(())
    }
}

impl Inherited for Build {
    const VARIABLE: &str = "FIRN_CARGO_BUILD";
}

/// Plays the part that a program of this name has. `None` for the command that users run.
pub fn run_as_tool(program: &OsStr, arguments: &[OsString]) -> Option<Result<ExitCode>> {
    let run = match Tool::at(Path::new(program))? {
        Tool::Rustc => rustc::wrap_rustc,
        Tool::Rustdoc => rustc::wrap_rustdoc,
        Tool::Linker => link::link,
    };
    Some(Build::inherit().and_then(|build| run(&build, arguments)))
}

fn wait_for(command: &mut Command) -> Result<ExitStatus> {
    command.status().map_err(|error| CargoError::starting(command, error))
}

/// Replaces this process, so that signals and the exit status are the command's own.
fn become_command(command: &mut Command) -> Result<ExitCode> {
    let error = std::os::unix::process::CommandExt::exec(command);
    Err(CargoError::starting(command, error))
}

/// As shells give it.
fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
