//! A damaged snapshot: refused, or a graph that prints, runs and compiles.

#![no_main]

use firn::internals::testing::{Generator, demand, robustness::damaged_snapshot};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((damage, genes)) = bytes.split_first_chunk::<12>() else { return };
    demand(damaged_snapshot(&Generator::default().program(&Generator::genes(genes)), damage));
});
