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
    /// For those without an assignment and those with one. Inlining looks only for the former, which are few.
    hashed: [Hashed; 2],
}

#[derive(Default)]
struct Hashed {
    ids: HashTable<OriginId>,
    /// How many entries have been considered.
    seen: usize,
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
        for Hashed { ids, seen } in &mut self.hashed {
            ids.clear();
            *seen = 0;
        }
    }

    /// Adds an entry that is known to be new.
    pub fn add(&mut self, entry: Entry) -> OriginId {
        self.entries.push(entry);
        OriginId::new(self.entries.len() - 1)
    }

    /// Adds entries that are known to be new.
    pub fn extend(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.entries.extend(entries);
    }

    pub fn intern(&mut self, entry: Entry) -> OriginId {
        let (entries, Hashed { ids, seen }) = (&mut self.entries, &mut self.hashed[usize::from(entry.1.is_some())]);
        let hash_of = |id: &OriginId| hash(&entries[id.index()]);
        for id in (*seen..entries.len()).filter(|&at| entries[at].1.is_some() == entry.1.is_some()).map(OriginId::new) {
            ids.insert_unique(hash_of(&id), id, hash_of);
        }
        let new = OriginId::new(entries.len());
        let id = *ids.entry(hash(&entry), |id| entries[id.index()] == entry, hash_of).or_insert(new).get();
        entries.extend((id == new).then_some(entry));
        *seen = entries.len();
        id
    }
}
