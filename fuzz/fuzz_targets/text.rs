//! Any bytes as `.firn` text: an error, or a unit that prints, parses, runs and compiles.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| firn::testing::demand(firn::testing::robustness::firn_text(text)));
