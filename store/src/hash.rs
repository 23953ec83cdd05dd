//! Addresses of snapshots, and keys of results.

use std::hash::{Hash, Hasher};

use firn_schema::Digest;

/// The address of these bytes.
pub fn digest(bytes: &[u8]) -> Digest {
    Digest::of(bytes)
}

/// Builds a key from its parts.
///
/// [`Hash`] may feed it differently in another build, which is harmless: every key covers the build's fingerprint.
#[derive(Clone, Default)]
pub struct KeyHasher(Vec<u8>);

impl KeyHasher {
    /// Adds a part.
    pub fn with(mut self, part: &(impl Hash + ?Sized)) -> Self {
        part.hash(&mut self);
        self
    }

    /// The key of the parts so far.
    pub fn key(&self) -> Digest {
        digest(&self.0)
    }
}

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        let key = self.key();
        u64::from_le_bytes(std::array::from_fn(|index| key.0[index]))
    }
}
