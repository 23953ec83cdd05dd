//! Compresses the contents of records.
//!
//! Columns of small numbers gain most from Zstandard's entropy coding. Building its tables takes longer than all of LZ4
//! does for a short record, so those are LZ4 blocks.

use std::cell::RefCell;

use zstd::zstd_safe::{CCtx, DCtx, MAGICNUMBER, compress_bound};

const LEAST_FOR_ZSTANDARD: usize = 3 << 10;
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// The stored form of some contents, which is either shorter than they are, or the same.
pub(crate) fn compress<'a>(plain: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    let length = if plain.len() >= LEAST_FOR_ZSTANDARD {
        buffer.clear();
        buffer.reserve(compress_bound(plain.len()));
        COMPRESSOR.with_borrow_mut(|context| context.compress(buffer, plain, LEVEL)).ok()
    } else {
        buffer.resize(lz4_flex::block::get_maximum_output_size(plain.len()), 0);
        lz4_flex::compress_into(plain, buffer).ok()
    };
    length.filter(|&length| length < plain.len()).map_or(plain, |length| &buffer[..length])
}

/// Whether the stored form has filled `plain` exactly.
pub(crate) fn decompress(stored: &[u8], plain: &mut [u8]) -> bool {
    // No LZ4 block starts like this, since its first match would lie before its start.
    let length = match stored.starts_with(&MAGICNUMBER.to_le_bytes()) {
        true => DECOMPRESSOR.with_borrow_mut(|context| context.decompress(plain, stored)).ok(),
        false => lz4_flex::decompress_into(stored, plain).ok(),
    };
    length == Some(plain.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_contents_come_back_at_their_own_length_only() {
        for length in [100, LEAST_FOR_ZSTANDARD - 1, LEAST_FOR_ZSTANDARD, 1 << 20] {
            let plain = Vec::from_iter(MAGICNUMBER.to_le_bytes().into_iter().cycle().take(length));
            let (stored, mut restored) = (compress(&plain, &mut Vec::new()).to_vec(), vec![0; length + 1]);
            assert!(stored.len() < length);
            assert!(!decompress(&stored, &mut restored) && !decompress(&stored, &mut restored[..length - 1]));
            assert!(decompress(&stored, &mut restored[..length]) && restored[..length] == plain);
        }
    }
}
