//! One file of the index: a static B-tree of keys and locations, and a Bloom filter.
//!
//! The file holds the leaves, then each level above them, then the filter. Every block ends in its CRC-32. A level
//! holds the first key of each block of the level below. Opening reads nothing, and a look-up one block of each level.

use std::{
    fs::File,
    io::{BufWriter, IntoInnerError, Write},
    ops::RangeInclusive,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::Entry;
use crate::{
    error::{At, Error, Result},
    key::{KEY_SIZE, Key},
    record::{Location, Position},
};

/// How many entries or keys a block has.
const FANOUT: u64 = 128;
const ENTRY_SIZE: usize = KEY_SIZE + 17;
const CHECKSUM_SIZE: usize = 4;

/// With four bits set in one word for each key, about one absent key in seventy passes the filter.
const KEYS_PER_FILTER_WORD: u64 = 5;

/// What a key costs on disk, in bytes.
pub(crate) const SIZE_PER_KEY: u64 = ENTRY_SIZE as u64 + 2;

pub(crate) struct Table {
    path: PathBuf,
    file: File,
    /// From the leaves up.
    levels: Vec<Level>,
    filter_start: u64,
    filter_length: u64,
    filter: OnceLock<Vec<u8>>,
    lookups: AtomicU64,
}

struct Level {
    start: u64,
    items: u64,
    item_size: usize,
    /// The blocks that have been read. Leaves are not kept.
    cache: Vec<OnceLock<Vec<u8>>>,
}

impl Table {
    /// A table that is known to have this many entries.
    pub fn new(path: PathBuf, file: File, entries: u64) -> Result<Table> {
        let length = file.metadata().at(&path)?.len();
        let (mut levels, mut start, mut items) = (Vec::<Level>::new(), 0, entries);
        while levels.last().is_none_or(|top| top.items > FANOUT) {
            let (blocks, item_size) = (items.div_ceil(FANOUT), if levels.is_empty() { ENTRY_SIZE } else { KEY_SIZE });
            let end = start + items.min(length) * item_size as u64 + blocks * CHECKSUM_SIZE as u64;
            if end + (size_of::<u64>() + CHECKSUM_SIZE) as u64 > length {
                return Err(damaged(&path));
            }
            let cache = (0..if levels.is_empty() { 0 } else { blocks }).map(|_| OnceLock::new()).collect();
            levels.push(Level { start, items, item_size, cache });
            (start, items) = (end, blocks);
        }
        let (filter_start, filter_length) = (start, length - start - CHECKSUM_SIZE as u64);
        Ok(Table { path, file, levels, filter_start, filter_length, filter: OnceLock::new(), lookups: 0.into() })
    }

    pub fn get(&self, key: Key) -> Result<Option<Location>> {
        // The filter is read once that costs less than the leaves that have been read without it.
        if self.filter.get().is_some() || self.lookups.fetch_add(1, Relaxed) * 4096 >= self.filter_length {
            let words = self.filter()?.as_chunks::<8>().0;
            let (word, bits) = filter_bits(key, words.len());
            if u64::from_le_bytes(words[word]) & bits != bits {
                return Ok(None);
            }
        }
        let Some(leaf) = self.leaf_of(key)? else { return Ok(None) };
        let leaf = self.block(&self.levels[0], leaf)?;
        let entries = leaf.as_chunks::<ENTRY_SIZE>().0;
        Ok(entries.binary_search_by_key(&key, |entry| key_of(entry)).ok().map(|index| decode(&entries[index]).1))
    }

    /// The entries with these keys, in order.
    pub fn range(&self, keys: RangeInclusive<Key>) -> impl Iterator<Item = Result<Entry>> {
        let (first, mut failure) = match self.leaf_of(*keys.start()) {
            Ok(leaf) => (leaf.unwrap_or(0), None),
            Err(error) => (u64::MAX, Some(error)),
        };
        let mut leaves = first..self.levels[0].items.div_ceil(FANOUT);
        let (mut leaf, mut next) = (Vec::new(), 0);
        std::iter::from_fn(move || {
            while failure.is_none() {
                let Some(entry) = leaf.as_chunks::<ENTRY_SIZE>().0.get(next) else {
                    match self.block(&self.levels[0], leaves.next()?) {
                        Ok(block) => (leaf, next) = (block, 0),
                        Err(error) => failure = Some(error),
                    }
                    continue;
                };
                next += 1;
                if key_of(entry) >= *keys.start() {
                    return (key_of(entry) <= *keys.end()).then(|| Ok(decode(entry)));
                }
            }
            failure.take().map(Err)
        })
    }

    /// Reads all but the leaves.
    pub fn check_upper_levels(&self) -> Result<()> {
        for level in &self.levels {
            (0..level.cache.len() as u64).try_for_each(|number| self.block(level, number).map(drop))?;
        }
        self.filter().map(drop)
    }

    /// The last leaf that does not start after the key.
    fn leaf_of(&self, key: Key) -> Result<Option<u64>> {
        let mut number = 0;
        for level in self.levels[1..].iter().rev() {
            let block = cached(&level.cache[number as usize], || self.block(level, number))?;
            let not_after = block.as_chunks::<KEY_SIZE>().0.partition_point(|first| key_of(first) <= key) as u64;
            let Some(child) = not_after.checked_sub(1) else { return Ok(None) };
            number = number * FANOUT + child;
        }
        Ok(Some(number).filter(|_| self.levels[0].items > 0))
    }

    fn filter(&self) -> Result<&[u8]> {
        cached(&self.filter, || self.read(self.filter_start, self.filter_length as usize))
    }

    fn block(&self, level: &Level, number: u64) -> Result<Vec<u8>> {
        let start = level.start + number * (FANOUT * level.item_size as u64 + CHECKSUM_SIZE as u64);
        self.read(start, (level.items - number * FANOUT).min(FANOUT) as usize * level.item_size)
    }

    /// Whatever keeps a block from being read is damage, since the index can be made again.
    fn read(&self, start: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length + CHECKSUM_SIZE];
        let is_read = self.file.read_exact_at(&mut bytes, start).is_ok();
        let is_sound = is_read && crc32fast::hash(&bytes[..length]).to_le_bytes() == bytes[length..];
        bytes.truncate(length);
        if is_sound { Ok(bytes) } else { Err(damaged(&self.path)) }
    }
}

/// Writes sorted entries, of which there are `at_most` so many, and counts them.
pub(super) fn write(path: &Path, at_most: u64, entries: impl Iterator<Item = Result<Entry>>) -> Result<u64> {
    let mut output = BufWriter::with_capacity(64 << 10, File::create(path).at(path)?);
    let mut put = |block: &[u8]| {
        output.write_all(block).and_then(|()| output.write_all(&crc32fast::hash(block).to_le_bytes())).at(path)
    };
    let mut filter = vec![0_u64; (at_most / KEYS_PER_FILTER_WORD + 1) as usize];
    let (mut count, mut leaf, mut firsts) = (0, Vec::new(), Vec::new());
    for entry in entries {
        let (key, location) = entry?;
        let (word, bits) = filter_bits(key, filter.len());
        filter[word] |= bits;
        firsts.extend(leaf.is_empty().then(|| key.to_bytes()));
        encode(key, location, &mut leaf);
        count += 1;
        if count % FANOUT == 0 {
            put(&leaf)?;
            leaf.clear();
        }
    }
    if !leaf.is_empty() {
        put(&leaf)?;
    }
    while firsts.len() > 1 {
        firsts.chunks(FANOUT as usize).try_for_each(|block| put(block.as_flattened()))?;
        firsts = firsts.into_iter().step_by(FANOUT as usize).collect();
    }
    put(&Vec::from_iter(filter.into_iter().flat_map(u64::to_le_bytes)))?;
    let file = output.into_inner().map_err(IntoInnerError::into_error).at(path)?;
    // A small table that a power failure spoils is noticed, and only a large one is worth waiting for.
    if count > FANOUT * FANOUT {
        file.sync_all().at(path)?;
    }
    Ok(count)
}

fn damaged(path: &Path) -> Error {
    Error::Damaged(format!("the index file {} cannot be read", path.display()))
}

fn cached(cell: &OnceLock<Vec<u8>>, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<&[u8]> {
    match cell.get() {
        Some(bytes) => Ok(bytes),
        None => read().map(|bytes| cell.get_or_init(|| bytes).as_slice()),
    }
}

/// The word of a filter that a key falls on, and its bits there. Keys are hashes already.
fn filter_bits(key: Key, words: usize) -> (usize, u64) {
    let hash = (key.0 >> 64) as u64 ^ key.0 as u64;
    let word = (u128::from(hash) * words as u128) >> 64;
    (word as usize, (0..4).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63)))
}

fn key_of(item: &[u8]) -> Key {
    Key::from_bytes(*item.first_chunk().expect("an item starts with its key"))
}

fn encode(key: Key, Location { position, length, plain_length, tag }: Location, leaf: &mut Vec<u8>) {
    leaf.extend(key.to_bytes());
    leaf.extend([position.segment, position.offset, length, plain_length].map(u32::to_le_bytes).as_flattened());
    leaf.push(tag);
}

fn decode(entry: &[u8; ENTRY_SIZE]) -> Entry {
    let numbers = entry[KEY_SIZE..].as_chunks().0;
    let [segment, offset, length, plain_length] = std::array::from_fn(|index| u32::from_le_bytes(numbers[index]));
    let (position, tag) = (Position { segment, offset }, entry[ENTRY_SIZE - 1]);
    (key_of(entry), Location { position, length, plain_length, tag })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_of_any_height_finds_its_keys_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        let entry = |number: u64| {
            let position = Position { segment: 1, offset: number as u32 };
            (Key(2 * u128::from(number) + 1), Location { position, length: 2, plain_length: 3, tag: 4 })
        };
        for count in [0, 1, FANOUT, FANOUT + 1, FANOUT * FANOUT, FANOUT * FANOUT + 1] {
            assert_eq!(write(&path, count, (0..count).map(entry).map(Ok)).unwrap(), count);
            let table = Table::new(path.clone(), File::open(&path).unwrap(), count).unwrap();
            table.check_upper_levels().unwrap();
            for number in (0..count).step_by(61).chain(count.checked_sub(1)) {
                let (key, location) = entry(number);
                assert_eq!(table.get(key).unwrap(), Some(location));
                assert_eq!([key.0 - 1, key.0 + 1].map(|absent| table.get(Key(absent)).unwrap()), [None; 2]);
            }
            assert!(table.range(Key::ALL).map(Result::unwrap).eq((0..count).map(entry)));
            assert!(table.range(Key(200)..=Key(600)).map(Result::unwrap).eq((100..count.min(300)).map(entry)));
        }
    }
}
