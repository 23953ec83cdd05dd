//! Why a unit was not compiled.

use std::{
    backtrace::Backtrace,
    cell::Cell,
    fmt::Display,
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
};

use firn_schema::{Failure, FailureKind};

use crate::x86::object::ObjectError;

/// The end of work on a unit.
#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    /// This unit cannot be compiled; others may be.
    #[error("{}", .0.message)]
    Failed(Failure),
    #[error("cancelled")]
    Cancelled,
    #[error(transparent)]
    Store(#[from] firn_store::Error),
}

impl CompileError {
    /// A failure whose `message` says where it is. The first line of `cause` groups it with others.
    pub fn new(kind: FailureKind, cause: &str, message: impl Into<String>) -> CompileError {
        CompileError::Failed(Failure { kind, cause: without_names(cause), message: message.into() })
    }

    /// A failure that is reported as `place: cause`.
    pub fn at(kind: FailureKind, place: impl Display, cause: impl Display) -> CompileError {
        CompileError::Failed(CompileError::failure_at(kind, place, cause))
    }

    /// The record of a failure that is reported as `place: cause`.
    pub fn failure_at(kind: FailureKind, place: impl Display, cause: impl Display) -> Failure {
        Failure { kind, cause: without_names(&cause.to_string()), message: format!("{place}: {cause}") }
    }

    pub(super) fn of_object(unit: &str, error: ObjectError) -> CompileError {
        let kind = match error {
            ObjectError::NoAssembler(_) => FailureKind::Environment,
            ObjectError::TooLarge(_) => FailureKind::Limit,
            _ => FailureKind::Input,
        };
        CompileError::at(kind, unit, error)
    }
}

/// The first line, without the quoted names of values and symbols. Other quotations, such as opcodes, tell causes apart.
fn without_names(cause: &str) -> String {
    let parts = cause.lines().next().unwrap_or_default().split('`').enumerate();
    let is_name = |index: usize, part: &str| index % 2 == 1 && part.starts_with(['%', '@', '!', '#']);
    parts.map(|(index, part)| if is_name(index, part) { "…" } else { part }).collect::<Vec<_>>().join("`")
}

thread_local! {
    static PANIC_LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// Keeps panics off standard error unless `FIRN_BACKTRACE` is set, since each is reported as a unit's failure.
pub fn report_panics_as_failures() {
    panic::set_hook(Box::new(|panic| {
        PANIC_LOCATION.set(panic.location().map(|location| format!(" ({}:{})", location.file(), location.line())));
        if std::env::var_os("FIRN_BACKTRACE").is_some() {
            writeln!(io::stderr(), "{panic}\n{}", Backtrace::force_capture()).ok();
        }
    }));
}

/// Runs `work`, and turns a panic into an internal failure at `place`.
pub fn isolate<T, E: From<CompileError>>(
    place: impl FnOnce() -> String,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let location = PANIC_LOCATION.take().unwrap_or_default();
        let message = format!("{}: internal compiler error: {}{location}", place(), text.unwrap_or("a panic"));
        Err(CompileError::new(FailureKind::Internal, &format!("internal compiler error{location}"), message).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_failure() {
        let error = isolate::<(), CompileError>(|| "a.ll: in `f`".into(), || panic!("lost {}", 1 + 1)).unwrap_err();
        let CompileError::Failed(failure) = error else { panic!("not a failure") };
        assert_eq!(failure.kind, FailureKind::Internal);
        assert!(failure.message.starts_with("a.ll: in `f`: internal compiler error: lost 2"));
    }

    #[test]
    fn causes_keep_opcodes_and_lose_names() {
        assert_eq!(without_names("`%x` is no operand of `add`\nmore"), "`…` is no operand of `add`");
    }
}
