//! Compressing one page.
//!
//! Snapshots are mostly small 32-bit numbers. Sorting a page's bytes by their place in such a number, as Blosc's
//! shuffle does, leaves long runs, which LZ4 packs tighter and sooner.

/// Small enough that even a whole leaf of pages stays in sled's log. What it keeps elsewhere is never synced.
pub(crate) const PAGE_SIZE: usize = 16 << 10;

/// Buffers that serve one page after another.
#[derive(Default)]
pub(crate) struct Codec {
    planes: Vec<u8>,
    output: Vec<u8>,
}

impl Codec {
    pub fn compress(&mut self, page: &[u8]) -> &[u8] {
        let (words, rest) = page.as_chunks::<4>();
        self.planes.resize(page.len(), 0);
        let (low, high) = self.planes.split_at_mut(2 * words.len());
        let (high, tail) = high.split_at_mut(2 * words.len());
        let ((a, b), (c, d)) = (low.split_at_mut(words.len()), high.split_at_mut(words.len()));
        for ((((word, a), b), c), d) in words.iter().zip(a).zip(b).zip(c).zip(d) {
            let word = u32::from_le_bytes(*word);
            (*a, *b, *c, *d) = (word as u8, (word >> 8) as u8, (word >> 16) as u8, (word >> 24) as u8);
        }
        tail.copy_from_slice(rest);
        self.output.resize(lz4_flex::block::get_maximum_output_size(page.len()), 0);
        let length = lz4_flex::compress_into(&self.planes, &mut self.output).expect("there is room for the worst case");
        &self.output[..length]
    }

    /// Returns false if the bytes are no page.
    pub fn decompress(&mut self, compressed: &[u8]) -> bool {
        self.planes.resize(PAGE_SIZE, 0);
        let Ok(length) = lz4_flex::decompress_into(compressed, &mut self.planes) else { return false };
        self.output.resize(length, 0);
        let (words, rest) = self.output.as_chunks_mut::<4>();
        let [a, b, c, d] = std::array::from_fn(|plane| &self.planes[plane * words.len()..][..words.len()]);
        rest.copy_from_slice(&self.planes[4 * words.len()..length]);
        for ((((word, &a), &b), &c), &d) in words.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *word = (u32::from(a) | u32::from(b) << 8 | u32::from(c) << 16 | u32::from(d) << 24).to_le_bytes();
        }
        true
    }

    /// The page that was decompressed last.
    pub fn page(&self) -> &[u8] {
        &self.output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_any_length_comes_back() {
        let (mut writer, mut reader) = (Codec::default(), Codec::default());
        for length in [PAGE_SIZE, PAGE_SIZE - 1].into_iter().chain(1..10) {
            let page = Vec::from_iter((0..length).map(|index| (index * index / 7) as u8));
            assert!(reader.decompress(writer.compress(&page)));
            assert_eq!(reader.page(), page);
        }
    }
}
