//! The one error of the public interface.

use firn_schema::FailureKind;

use crate::{
    inspect::InspectError,
    interp::Stop,
    pipeline::{CompileError, OptionError},
};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message for people. `Debug` shows the message too, so that `main` can return it.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller asked for something that does not exist or is not allowed.
    Usage,
    /// A unit is unreadable, malformed or unsupported.
    Input,
    /// A limit on time or size was passed.
    Limit,
    /// A pass, Firn's or a plugin's, panicked or changed what a program does.
    Internal,
    /// A tool or a file let the compiler down.
    Environment,
    /// The store is missing, full or damaged.
    Store,
    /// An interpreted function did not return: it trapped, exited or had undefined behaviour.
    Execution,
}

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn new(kind: ErrorKind, message: impl ToString) -> Error {
        Error { kind, message: message.to_string() }
    }

    pub(super) fn usage(message: impl ToString) -> Error {
        Error::new(ErrorKind::Usage, message)
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

/// One of the compiler's own errors. `From` would make their types public.
pub(super) trait Cause: ToString + Sized {
    fn kind(&self) -> ErrorKind;

    fn publish(self) -> Error {
        Error::new(self.kind(), self)
    }
}

impl Cause for CompileError {
    fn kind(&self) -> ErrorKind {
        match self {
            CompileError::Failed(failure) => match failure.kind {
                FailureKind::Input => ErrorKind::Input,
                FailureKind::Limit => ErrorKind::Limit,
                FailureKind::Internal => ErrorKind::Internal,
                FailureKind::Environment => ErrorKind::Environment,
            },
            CompileError::Cancelled => ErrorKind::Limit,
            CompileError::Store(error) => error.kind(),
        }
    }
}

impl Cause for firn_store::Error {
    fn kind(&self) -> ErrorKind {
        if let firn_store::Error::NoSuchRun(_) = self { ErrorKind::Usage } else { ErrorKind::Store }
    }
}

impl Cause for OptionError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

impl Cause for InspectError {
    fn kind(&self) -> ErrorKind {
        match self {
            InspectError::Compile(error) => error.kind(),
            InspectError::Store(error) => error.kind(),
            _ => ErrorKind::Usage,
        }
    }
}

impl Cause for Stop {
    fn kind(&self) -> ErrorKind {
        match self {
            Stop::Unsupported(_) => ErrorKind::Input,
            Stop::Limit(_) => ErrorKind::Limit,
            _ => ErrorKind::Execution,
        }
    }
}
