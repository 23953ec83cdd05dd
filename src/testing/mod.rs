//! Ways to find miscompiles: generated programs, and the interpreter as their oracle. `docs/testing.md` has the whole
//! picture.
//!
//! A test program is a unit with a function [`ENTRY`], which takes and returns nothing, and a variable [`OBSERVED`].
//! Its behaviour is what it prints and what that variable holds afterwards.

mod generate;
#[cfg(feature = "_internals")]
pub mod harness;
mod interpret;
mod oracle;

pub use generate::Generator;
pub use interpret::parse_arguments;
pub use oracle::Oracle;

/// The function that a test program is run by.
const ENTRY: &str = "test_entry";

/// The variable in which a test program leaves its results.
const OBSERVED: &str = "test_observed";

/// Says what went wrong, at length.
pub type Verdict<T = ()> = Result<T, String>;
