//! Runs graphs of any stage before `select`, and notices undefined behaviour. It is the oracle for tests, so it shares
//! neither arithmetic nor code placement with the compiler. `docs/ir.md` gives the semantics.

mod calls;
mod effects;
mod exceptions;
mod float;
mod integer;
mod intrinsics;
mod libc;
mod libgcc;
mod machine;
mod memory;
mod printf;
mod pure;
mod routine;
mod softfloat;
mod value;
mod vectors;

pub use machine::Interpreter;
pub use memory::Byte;
pub use value::Value;

/// Why a call did not return.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    #[error("the interpreter cannot run {0}")]
    Unsupported(String),
    #[error("the program went beyond the limit on {0}")]
    Limit(&'static str),
    #[error("the program trapped")]
    Trap,
    #[error("an exception was not caught")]
    Uncaught,
    #[error("the program exited with status {0}")]
    Exit(i32),
}

type Outcome<T = ()> = Result<T, Stop>;

fn undefined<T>(what: impl Into<String>) -> Outcome<T> {
    Err(Stop::Undefined(what.into()))
}

fn unsupported<T>(what: impl Into<String>) -> Outcome<T> {
    Err(Stop::Unsupported(what.into()))
}
