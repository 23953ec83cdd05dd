//! The locations of snapshots and results.
//!
//! Their keys are hashes. As keys of sled, each would fall on another leaf, which a large store must first fetch from
//! the disk. So they are only appended, in numbered parts, and are indexed in memory when the database is opened.

use std::{
    hash::BuildHasher,
    path::{Path, PathBuf},
    sync::{PoisonError, RwLock, RwLockReadGuard},
};

use hashbrown::{DefaultHashBuilder, HashTable};
use sled::IVec;

use crate::{
    error::{Error, Result, guarded},
    key::{self, HashedKey, Key},
    location::{Location, StoredLocation},
    numbered::{number_in, one_past_last},
};

const KEY_SIZE: usize = size_of::<HashedKey>();
const ENTRY_SIZE: usize = KEY_SIZE + size_of::<StoredLocation>();

/// A part is then smaller than a page, and stays in sled's log as those do.
const ENTRIES_PER_PART: usize = 256;

/// The catalog of an open database.
pub(crate) struct Catalog {
    tree: sled::Tree,
    path: PathBuf,
    index: RwLock<Index>,
    lost_parts: u64,
}

/// Finds the last entry of each key. The entries stay in their parts, whose bytes are shared with sled's cache.
struct Index {
    parts: Vec<IVec>,
    places: HashTable<Place>,
    hasher: DefaultHashBuilder,
}

/// Where an entry starts.
#[derive(Clone, Copy)]
struct Place {
    part: u32,
    offset: u32,
}

impl Catalog {
    /// Reads every part that is sound. The records that the others listed are as good as absent.
    pub fn load(tree: sled::Tree, path: &Path) -> Result<Catalog> {
        let count = guarded(path, || one_past_last(&tree, |_| true))?;
        let (mut parts, mut next) = (Vec::new(), 0);
        while next < count {
            let read = guarded(path, || {
                for entry in tree.range(next.to_be_bytes()..) {
                    let (key, part) = entry?;
                    next = next.max(number_in(&key).unwrap_or(0));
                    parts.extend(part.len().is_multiple_of(ENTRY_SIZE).then_some(part));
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
        let lost_parts = count.saturating_sub(parts.len() as u64);
        Ok(Catalog { tree, path: path.into(), index: Index::new(parts).into(), lost_parts })
    }

    pub fn locate(&self, key: &HashedKey) -> Option<Location> {
        let Index { parts, places, hasher } = &*self.index();
        places.find(hasher.hash_one(key), |place| place.key(parts) == key).map(|place| place.location(parts))
    }

    /// The keys that start with `prefix`, in no order, after an error if some may be lost.
    pub fn scan(&self, prefix: &[u8]) -> Vec<Result<(Key, Location)>> {
        let loss = || Err(Error::Damaged(format!("the catalog has lost {} of its parts", self.lost_parts)));
        let Index { parts, places, .. } = &*self.index();
        let found = places.iter().filter(|place| place.key(parts).starts_with(prefix));
        let entries = found.map(|place| Ok((place.key(parts).to_vec(), place.location(parts))));
        (self.lost_parts > 0).then(loss).into_iter().chain(entries).collect()
    }

    /// Only one thread may append at a time.
    pub fn append(&self, entries: &[(HashedKey, StoredLocation)]) -> Result<()> {
        let first = guarded(&self.path, || one_past_last(&self.tree, |_| true))?;
        for (number, entries) in (first..).zip(entries.chunks(ENTRIES_PER_PART)) {
            let fields = Vec::from_iter(entries.iter().flat_map(|(key, location)| [&key[..], location]));
            let part = IVec::from(fields.concat());
            guarded(&self.path, || self.tree.insert(number.to_be_bytes(), part.clone()))?;
            self.index.write().unwrap_or_else(PoisonError::into_inner).add(part);
        }
        Ok(())
    }

    fn index(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells a part from a compressed page, where the tree that held a value is not known.
pub(crate) fn is_part(value: &[u8]) -> bool {
    let (entries, rest) = value.as_chunks::<ENTRY_SIZE>();
    let is_entry = |entry: &[u8; ENTRY_SIZE]| key::is_hashed(entry) && entry[KEY_SIZE + 6..][..2] == [0, 0];
    !entries.is_empty() && rest.is_empty() && entries.iter().all(is_entry)
}

impl Index {
    fn new(parts: Vec<IVec>) -> Index {
        let places = HashTable::with_capacity(parts.iter().map(|part| part.len() / ENTRY_SIZE).sum());
        let mut index = Index { parts: Vec::new(), places, hasher: DefaultHashBuilder::default() };
        parts.into_iter().for_each(|part| index.add(part));
        index
    }

    fn add(&mut self, part: IVec) {
        let Index { parts, places, hasher } = self;
        let (number, length) = (parts.len() as u32, part.len() as u32);
        parts.push(part);
        let hash = |place: &Place| hasher.hash_one(place.key(parts));
        for place in (0..length).step_by(ENTRY_SIZE).map(|offset| Place { part: number, offset }) {
            places.entry(hash(&place), |other| other.key(parts) == place.key(parts), hash).insert(place);
        }
    }
}

impl Place {
    fn key(self, parts: &[IVec]) -> &HashedKey {
        self.field(parts, 0)
    }

    fn location(self, parts: &[IVec]) -> Location {
        Location::decode(*self.field(parts, KEY_SIZE))
    }

    fn field<const N: usize>(self, parts: &[IVec], start: usize) -> &[u8; N] {
        parts[self.part as usize][self.offset as usize + start..].first_chunk().expect("parts hold whole entries")
    }
}
