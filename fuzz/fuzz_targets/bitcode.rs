//! Any bytes as bitcode: an error, or graphs that the verifier accepts. Start it from a folder of small `.bc` files.

#![no_main]

use firn::internals::testing::{demand, robustness};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"BC\xC0\xDE") {
        demand(robustness::llvm_ir(bytes));
    }
});
