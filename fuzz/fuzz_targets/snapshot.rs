//! A damaged snapshot: refused, or a graph that prints, runs and compiles.

#![no_main]

use firn::internals::testing::{Generator, demand, genes, robustness::damaged_snapshot};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((damage, rest)) = bytes.split_first_chunk::<12>() else { return };
    demand(damaged_snapshot(&Generator::default().program(&genes(rest)), damage));
});
