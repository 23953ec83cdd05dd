//! What can go wrong with a store or a pack.

use std::{
    io::{self, ErrorKind},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use firn_schema::{Digest, FORMAT_VERSION};

/// The result of an operation on a store or a pack.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed operation. None of these loses what was stored before.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("there is no store at {0}")]
    NoStore(PathBuf),
    #[error("{0} is not a Firn store and not empty; it was left untouched")]
    NotAStore(PathBuf),
    #[error("{path} has format version {version}, and this Firn reads up to {FORMAT_VERSION}; it was left untouched")]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("the disk that holds {path} is full: {needed} bytes are needed and {available} are free")]
    DiskFull { path: PathBuf, needed: u64, available: u64 },
    #[error("the store is damaged: {0}; run `firn store verify --repair`")]
    Damaged(String),
    #[error("the store lacks snapshot {0}; run `firn store verify --repair`")]
    Missing(Digest),
    #[error("there is no run named `{0}`; `firn runs` lists them")]
    NoSuchRun(String),
    #[error(
        "the pack's unit `{unit}` is not the one that run `{run}` has here; \
         import it with `--run NEW`, or first `firn store forget {run}`"
    )]
    Conflict { run: String, unit: String },
    #[error("not a usable pack: {0}")]
    BadPack(String),
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
}

impl Error {
    /// Whether stored data is wrong or gone, so that computing it again would help.
    pub fn is_damage(&self) -> bool {
        matches!(self, Error::Damaged(_) | Error::Missing(_))
    }
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source })
    }
}

/// Runs an operation of sled, which reports some kinds of damage by panicking.
pub(crate) fn guarded<T>(path: &Path, operation: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) if error.raw_os_error().is_some() && error.kind() != ErrorKind::NotFound => {
            Err(error).at(path)
        }
        Ok(Err(error)) => Err(Error::Damaged(format!("the database cannot be read ({error})"))),
        Err(_) => Err(Error::Damaged("the database is inconsistent".into())),
    }
}
