//! Any bytes as `.firn` text: an error, or a unit that prints, parses, runs and compiles.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| firn::internals::testing::demand(
    firn::internals::testing::robustness::firn_text(text)
));
