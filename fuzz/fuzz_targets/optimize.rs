//! The optimizer and lowering against the interpreter.

#![no_main]

use firn::internals::testing::{Generator, demand, genes, properties::*};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(([kind, picks @ ..], rest)) = bytes.split_first_chunk::<8>() else { return };
    let program = Generator::default().program(&genes(rest));
    demand(match kind % 4 {
        0 | 1 => stages_keep_behaviour(&program, 2),
        kind => passes_keep_behaviour(&program, picks, kind == 2),
    });
});
