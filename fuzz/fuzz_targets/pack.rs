//! Any bytes as a pack: decoding ends, with frames or with an error.

#![no_main]

use firn_store::pack::Reader;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut reader) = Reader::new(bytes) {
        while let Ok(Some(_)) = reader.next_frame() {}
    }
});
