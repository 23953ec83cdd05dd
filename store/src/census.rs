//! Tells that a key is absent without asking sled.
//!
//! New work looks up more keys than it writes, and finds none of them. Keys are hashes, so in a large store each
//! search runs through memory that the processor's cache has long dropped.

use std::collections::HashSet;

use crate::key::Key;

/// The census begins after this many vain searches for each page. By then they have loaded much of the index, so a
/// process that does little in a large store never pays for it.
const MISSES_PER_PAGE: u64 = 4;

/// Each further miss counts this many keys, so that no search takes long.
const KEYS_PER_MISS: usize = 64;

/// The keys of an open database.
pub(crate) struct Census {
    fingerprints: HashSet<u32>,
    misses_to_wait: u64,
    /// The keys from this one on have yet to be counted.
    uncounted: Option<Key>,
}

impl Census {
    pub fn of_pages(pages: u64) -> Census {
        let misses_to_wait = pages.saturating_mul(MISSES_PER_PAGE);
        Census { fingerprints: HashSet::new(), misses_to_wait, uncounted: Some(Key::new()) }
    }

    pub fn rules_out(&self, key: &[u8]) -> bool {
        self.uncounted.is_none() && !self.fingerprints.contains(&crc32fast::hash(key))
    }

    /// Every key must be added as it is written.
    pub fn add(&mut self, key: &[u8]) {
        self.fingerprints.insert(crc32fast::hash(key));
    }

    /// Notes a vain search. `list` gives up to so many keys, from one on, or nothing if they cannot be read.
    pub fn note_miss(&mut self, list: impl FnOnce(&[u8], usize) -> Option<Vec<sled::IVec>>) {
        let Some(first) = &self.uncounted else { return };
        if self.misses_to_wait > 0 {
            self.misses_to_wait -= 1;
        } else if let Some(keys) = list(first, KEYS_PER_MISS + 1) {
            keys.iter().for_each(|key| self.add(key));
            self.uncounted = keys.get(KEYS_PER_MISS).map(|key| key.to_vec());
        } else {
            self.misses_to_wait = u64::MAX;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn key(number: u32) -> Key {
        number.to_be_bytes().into()
    }

    #[test]
    fn only_absent_keys_are_ruled_out_while_keys_are_counted_and_written() {
        let mut keys = BTreeSet::from_iter((0..1000).map(|number| key(4 * number)));
        let mut census = Census::of_pages(3);
        for miss in 0..40 {
            census.note_miss(|first, count| {
                Some(keys.range(first.to_vec()..).take(count).map(|key| key[..].into()).collect())
            });
            let written = key(100 * miss + 1);
            census.add(&written);
            keys.insert(written);
            assert!(!keys.iter().any(|key| census.rules_out(key)));
        }
        assert!((0..1000).all(|number| census.rules_out(&key(4 * number + 2))));
    }

    #[test]
    fn an_unreadable_index_ends_the_census() {
        let mut census = Census::of_pages(0);
        census.note_miss(|_, _| None);
        census.note_miss(|_, _| Some(Vec::new()));
        assert!(!census.rules_out(&key(1)));
    }
}
