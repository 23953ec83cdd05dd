//! Machine code against the interpreter.

#![no_main]

use std::cell::RefCell;

use firn::internals::testing::{Generator, Runner, demand, genes, properties::native_code_agrees};

thread_local! {
    static RUNNER: RefCell<Runner> = RefCell::new(demand(Runner::new()));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(([level, ..], rest)) = bytes.split_first_chunk::<8>() else { return };
    let program = Generator::default().program(&genes(rest));
    demand(RUNNER.with_borrow_mut(|runner| native_code_agrees(&program, level % 3, runner)));
});
