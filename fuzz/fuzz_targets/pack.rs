//! Any bytes as a pack: decoding ends, with frames or with an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(firn_store::pack::check_encoding(bytes)));
