//! The checks that Firn's own tests and fuzz targets share. The product is built without them.

mod analyses;
mod exactness;
mod file_test;
mod listing;
pub mod properties;
pub mod robustness;
mod round_trip;
mod shuffle;
mod split;
mod steps;

pub use exactness::{Effort, check_exactness};
pub use file_test::FileTest;
pub use shuffle::reordered;

pub use super::{Runner, generate::choices::Choices};

use self::{listing::with_text, round_trip::check_round_trip};
use super::{ENTRY, Oracle, Verdict};

/// Panics with the report of a failed check, laid out for reading.
#[track_caller]
pub fn demand<T>(verdict: Verdict<T>) -> T {
    match verdict {
        Ok(value) => value,
        Err(report) => panic!("{report}"),
    }
}

/// The genes in a fuzzer's input.
pub fn genes(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}
