//! Any bytes as LLVM IR text: an error, or graphs that the verifier accepts.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| firn::internals::testing::demand(
    firn::internals::testing::robustness::llvm_ir(text)
));
