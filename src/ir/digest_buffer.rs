//! Digests of many small values.

use std::hash::{Hash, Hasher};

/// Values laid end to end, since BLAKE3 is quick only on long inputs. Most numbers are small, and take one byte.
#[derive(Default)]
pub struct DigestBuffer(Vec<u8>);

impl Hasher for DigestBuffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    fn write_u8(&mut self, number: u8) {
        self.0.push(number);
    }

    #[inline]
    fn write_u64(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    #[inline]
    fn write_u32(&mut self, number: u32) {
        self.write_u64(number.into());
    }

    #[inline]
    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole digest is read instead")
    }
}

impl DigestBuffer {
    /// An empty one with room for so many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        DigestBuffer(Vec::with_capacity(bytes))
    }

    /// Appends a value.
    #[inline]
    pub fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    /// The digest of all values so far.
    pub fn digest(&self) -> [u8; blake3::OUT_LEN] {
        blake3::hash(&self.0).into()
    }
}
