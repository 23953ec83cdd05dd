//! Corpora: finding their units, compiling them as a named run, and telling how far a run got.

mod discover;
mod execute;
mod overrides;
mod place;
mod plan;
mod program;
mod recipe;
mod shard;
pub mod slurm;
mod sources;
mod summary;

use std::path::PathBuf;

pub use discover::{Corpus, discover};
pub use execute::{Execution, Observer};
pub use overrides::Overrides;
pub use place::Place;
pub use plan::Plan;
pub use program::as_one_program;
pub use recipe::Recipe;
pub use shard::Shard;
pub use summary::{RunOverview, Summary};

use crate::pipeline::{CompileError, OptionError};

/// Why a batch came to nothing. A unit that fails is not one of these.
#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: std::io::Error },
    #[error("{path}: {problem}")]
    Database { path: PathBuf, problem: String },
    #[error("{0} holds no .ll, .bc, .firn, C or C++ file")]
    NoUnits(PathBuf),
    #[error("{first} and {second} would both become {object}; name a folder that holds them both, or use two runs")]
    Clash { first: PathBuf, second: PathBuf, object: PathBuf },
    #[error("unit `{unit}` of the run was compiled with options that this build lacks: {source}")]
    StoredOptions { unit: String, source: OptionError },
    #[error(
        "{option} comes too late, since units of run `{run}` are through `{stage}`; \
         give it to `firn batch --from {run}@{from} --run NEW`, or to a batch of the sources"
    )]
    TooLate { option: String, run: String, stage: &'static str, from: &'static str },
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Slurm(String),
    #[error(transparent)]
    Options(#[from] OptionError),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Store(#[from] firn_store::Error),
}

impl BatchError {
    fn at(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> BatchError {
        |source| BatchError::Io { path: path.into(), source }
    }
}
