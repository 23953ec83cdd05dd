//! The locations of snapshots and results.
//!
//! Their keys are hashes. As keys of sled, each would fall on another leaf, which a large store must first fetch from
//! the disk. So they are only appended, in numbered parts, and are read into memory when the database is opened.

use std::{
    path::{Path, PathBuf},
    sync::{PoisonError, RwLock, RwLockReadGuard},
};

use hashbrown::HashMap;

use crate::{
    error::{Error, Result, guarded},
    key::{HashedKey, Key},
    location::{Location, StoredLocation},
    numbered::{number_in, one_past_last},
};

const ENTRY_SIZE: usize = size_of::<HashedKey>() + size_of::<StoredLocation>();

/// A part is then smaller than a page, and stays in sled's log as those do.
const ENTRIES_PER_PART: usize = 256;

pub(crate) struct Catalog {
    parts: sled::Tree,
    path: PathBuf,
    locations: RwLock<HashMap<HashedKey, StoredLocation>>,
    lost_parts: u64,
}

impl Catalog {
    /// Reads every part that is sound. The records that the others listed are as good as absent.
    pub fn load(parts: sled::Tree, path: &Path) -> Result<Catalog> {
        let count = guarded(path, || one_past_last(&parts, |_| true))?;
        let (mut locations, mut next, mut sound) = (HashMap::new(), 0, 0);
        while next < count {
            let read = guarded(path, || {
                for entry in parts.range(next.to_be_bytes()..) {
                    let (key, part) = entry?;
                    next = next.max(number_in(&key).unwrap_or(0));
                    if let (entries, []) = part.as_chunks::<ENTRY_SIZE>() {
                        locations.extend(entries.iter().filter_map(decode));
                        sound += 1;
                    }
                }
                Ok(())
            });
            match read {
                Ok(()) => break,
                // A damaged leaf ends a scan, so the next one starts a number further on.
                Err(error) if error.is_damage() => next += 1,
                Err(error) => return Err(error),
            }
        }
        Ok(Catalog { parts, path: path.into(), locations: locations.into(), lost_parts: count.saturating_sub(sound) })
    }

    pub fn locate(&self, key: &HashedKey) -> Option<Location> {
        self.locations().get(key).copied().map(Location::decode)
    }

    /// The keys that start with `prefix`, in no order, after an error if some may be lost.
    pub fn scan(&self, prefix: &[u8]) -> Vec<Result<(Key, Location)>> {
        let loss = (self.lost_parts > 0)
            .then(|| Err(Error::Damaged(format!("the catalog has lost {} of its parts", self.lost_parts))));
        let locations = self.locations();
        let found = locations.iter().filter(|(key, _)| key.starts_with(prefix));
        loss.into_iter().chain(found.map(|(key, &location)| Ok((key.to_vec(), Location::decode(location))))).collect()
    }

    /// A key that is listed again has the later location. Only one thread may append at a time.
    pub fn append(&self, entries: &[(HashedKey, StoredLocation)]) -> Result<()> {
        let first = guarded(&self.path, || one_past_last(&self.parts, |_| true))?;
        for (number, entries) in (first..).zip(entries.chunks(ENTRIES_PER_PART)) {
            let part = Vec::from_iter(entries.iter().flat_map(|(key, location)| [&key[..], location])).concat();
            guarded(&self.path, || self.parts.insert(number.to_be_bytes(), part))?;
            self.locations.write().unwrap_or_else(PoisonError::into_inner).extend(entries);
        }
        Ok(())
    }

    fn locations(&self) -> RwLockReadGuard<'_, HashMap<HashedKey, StoredLocation>> {
        self.locations.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn decode(entry: &[u8; ENTRY_SIZE]) -> Option<(HashedKey, StoredLocation)> {
    Some((*entry.first_chunk()?, *entry.last_chunk()?))
}
