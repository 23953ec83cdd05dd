//! What can go wrong with a store or a pack.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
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
    #[error("{path} is held by {holder}, which is stopped; let it go on or end it")]
    HeldByStoppedProcess { path: PathBuf, holder: String },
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

    pub(crate) fn is_read_only(&self) -> bool {
        let kinds = [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem];
        matches!(self, Error::Io { source, .. } if kinds.contains(&source.kind()))
    }

    pub(crate) fn is_out_of_space(&self) -> bool {
        let kinds = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded];
        matches!(self, Error::DiskFull { .. })
            || matches!(self, Error::Io { source, .. } if kinds.contains(&source.kind()))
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

/// Turns a file that is not there into `None`.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

/// Turns a record that is damaged or gone into `None`.
pub fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.is_damage() { Ok(None) } else { Err(error) })
}

/// Tells the user of something that no caller is in a position to report.
pub(crate) fn note(message: impl Display) {
    io::stderr().write_all(format!("note: {message}\n").as_bytes()).ok();
}
