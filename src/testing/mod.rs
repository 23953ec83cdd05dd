//! Ways to find miscompiles: generated programs, and the interpreter as their oracle. `docs/testing.md` has the whole
//! picture.
//!
//! A test program is a unit with a function [`ENTRY`], which takes and returns nothing, and a variable [`OBSERVED`].
//! Its behaviour is what it prints and what that variable holds afterwards.

mod calls;
pub mod fuzz;
mod generate;
#[cfg(feature = "_internals")]
pub mod harness;
mod interpret;
mod native;
mod oracle;
pub mod prove;

pub use generate::Generator;
pub use interpret::parse_arguments;
pub use native::Runner;
pub use oracle::Oracle;

use crate::{
    ir::{Occasion, Pass},
    pipeline::table::Stage,
};

/// The function that a test program is run by.
const ENTRY: &str = "test_entry";

/// The variable in which a test program leaves its results.
const OBSERVED: &str = "test_observed";

/// Says what went wrong, at length.
pub type Verdict<T = ()> = Result<T, String>;

/// The passes before `lower`, each once.
pub fn early_passes() -> Vec<Pass> {
    let stages = [Stage::Simplify, Stage::Inline, Stage::Optimize].into_iter();
    let mut passes =
        Vec::from_iter(stages.flat_map(Stage::passes).copied().filter(|it| it.occasion == Occasion::Always));
    passes.sort_by_key(|pass| pass.name);
    passes.dedup_by_key(|pass| pass.name);
    passes
}
