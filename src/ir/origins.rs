//! A graph's distinct source positions.

use firn_schema::Origin;
use hashbrown::HashTable;

use super::{Index, OriginId};

/// A position, and the last assignment before it.
pub type Entry = (Origin, Option<u32>);

/// Most stages add none to those of their snapshot, so entries are only hashed once one is looked for.
#[derive(Default)]
pub struct Origins {
    entries: Vec<Entry>,
    /// The ids of the first so many.
    ids: HashTable<OriginId>,
}

fn hash(&(Origin { scope, line, column, inlined_at }, last): &Entry) -> u64 {
    let words = [scope, line.cast_unsigned(), column, inlined_at, last.unwrap_or(u32::MAX)];
    let mixed = words.iter().fold(0u64, |hash, &word| (hash ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed ^ mixed >> 32
}

impl Origins {
    /// In the order of their ids.
    #[inline]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.ids.clear();
    }

    /// Adds an entry that is known to be new.
    pub fn add(&mut self, entry: Entry) -> OriginId {
        self.entries.push(entry);
        OriginId::new(self.entries.len() - 1)
    }

    pub fn intern(&mut self, entry: Entry) -> OriginId {
        let Origins { entries, ids } = self;
        let hash_of = |id: &OriginId| hash(&entries[id.index()]);
        ids.reserve(entries.len() - ids.len(), hash_of);
        for id in (ids.len()..entries.len()).map(OriginId::new) {
            ids.insert_unique(hash_of(&id), id, hash_of);
        }
        ids.find(hash(&entry), |id| entries[id.index()] == entry).copied().unwrap_or_else(|| self.add(entry))
    }
}
