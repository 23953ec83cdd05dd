//! Ways to find miscompiles, shared by the tests and the fuzz targets, and open to anyone who writes a pass.
//!
//! A test program is a unit with a function [`ENTRY`], which takes and returns nothing, and a variable [`OBSERVED`].
//! Its behaviour is what it prints and what that variable holds afterwards. `docs/testing.md` has the whole picture.

mod exactness;
mod file_test;
mod generate;
mod native;
mod oracle;
pub mod properties;
pub mod robustness;
mod shuffle;

pub use exactness::{Effort, check_exactness};
pub use file_test::FileTest;
pub use generate::{EXPRESSION, Generator, boundary_values};
pub use native::Runner;
pub use oracle::{Behaviour, Oracle, check_round_trip};

/// The function that a test program is run by.
pub const ENTRY: &str = "test_entry";

/// The variable in which a test program leaves its results.
pub const OBSERVED: &str = "test_observed";

/// Says what went wrong, at length.
pub type Verdict<T = ()> = Result<T, String>;

/// Panics with the report of a failed check, laid out for reading.
#[track_caller]
pub fn demand<T>(verdict: Verdict<T>) -> T {
    match verdict {
        Ok(value) => value,
        Err(report) => panic!("{report}"),
    }
}
