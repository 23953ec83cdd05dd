//! One file of the index: a static B-tree of keys and locations, and a Bloom filter.
//!
//! The file holds the leaves, then each level above them, then the filter. Every block ends in its CRC-32. A level
//! holds the first key of each block of the level below. Opening reads nothing. A look-up reads one block of the filter
//! and, if the key may be there, one of each level.

use std::{
    borrow::Cow,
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

const FILTER_BLOCK_WORDS: usize = 32;
const FILTER_BLOCK_SIZE: usize = FILTER_BLOCK_WORDS * size_of::<u64>() + CHECKSUM_SIZE;

/// A table with up to this many leaves keeps those that have been read, since they are likely to be read again.
const MOST_CACHED_LEAVES: u64 = 1024;

/// What a key costs on disk, in bytes.
pub(crate) const SIZE_PER_KEY: u64 = ENTRY_SIZE as u64 + 2;

pub(crate) struct Table {
    path: PathBuf,
    file: File,
    /// From the leaves up.
    levels: Vec<Level>,
    filter_start: u64,
    filter_blocks: usize,
    /// With its checksums.
    filter: OnceLock<Vec<u8>>,
    lookups: AtomicU64,
}

struct Level {
    start: u64,
    items: u64,
    item_size: usize,
    /// The blocks that have been read. It is empty if they are not kept.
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
            if end + FILTER_BLOCK_SIZE as u64 > length {
                return Err(damaged(&path));
            }
            let is_cached = !levels.is_empty() || blocks <= MOST_CACHED_LEAVES;
            let cache = (0..if is_cached { blocks } else { 0 }).map(|_| OnceLock::new()).collect();
            levels.push(Level { start, items, item_size, cache });
            (start, items) = (end, blocks);
        }
        let (filter_start, filter_blocks) = (start, (length - start) as usize / FILTER_BLOCK_SIZE);
        Ok(Table { path, file, levels, filter_start, filter_blocks, filter: OnceLock::new(), lookups: 0.into() })
    }

    pub fn get(&self, key: Key) -> Result<Option<Location>> {
        if !self.may_have(key)? {
            return Ok(None);
        }
        let Some(leaf) = self.leaf_of(key)? else { return Ok(None) };
        let leaf = self.cached_block(&self.levels[0], leaf)?;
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
        for level in &self.levels[1..] {
            (0..level.cache.len() as u64).try_for_each(|number| self.block(level, number).map(drop))?;
        }
        self.filter().map(drop)
    }

    /// The last leaf that does not start after the key.
    fn leaf_of(&self, key: Key) -> Result<Option<u64>> {
        let mut number = 0;
        for level in self.levels[1..].iter().rev() {
            let block = self.cached_block(level, number)?;
            let not_after = block.as_chunks::<KEY_SIZE>().0.partition_point(|first| key_of(first) <= key) as u64;
            let Some(child) = not_after.checked_sub(1) else { return Ok(None) };
            number = number * FANOUT + child;
        }
        Ok(Some(number).filter(|_| self.levels[0].items > 0))
    }

    fn filter(&self) -> Result<&[u8]> {
        cached(&self.filter, || self.read_filter(0, self.filter_blocks))
    }

    fn read_filter(&self, offset: usize, blocks: usize) -> Result<Vec<u8>> {
        self.read_blocks(self.filter_start + offset as u64, FILTER_BLOCK_SIZE, blocks, self.filter_blocks as u32)
    }

    fn may_have(&self, key: Key) -> Result<bool> {
        let (word, bits) = filter_bits(key, self.filter_blocks * FILTER_BLOCK_WORDS);
        let start = word / FILTER_BLOCK_WORDS * FILTER_BLOCK_SIZE;
        let passes = |block: &[u8]| u64::from_le_bytes(block.as_chunks().0[word % FILTER_BLOCK_WORDS]) & bits == bits;
        // The whole filter is read once that costs about as much as the single blocks have.
        if self.filter.get().is_some() || (self.lookups.fetch_add(1, Relaxed) + 1) * 16 >= self.filter_blocks as u64 {
            return Ok(passes(&self.filter()?[start..]));
        }
        Ok(passes(&self.read_filter(start, 1)?))
    }

    fn cached_block<'a>(&self, level: &'a Level, number: u64) -> Result<Cow<'a, [u8]>> {
        match level.cache.get(number as usize) {
            Some(cell) => cached(cell, || self.block(level, number)).map(Cow::Borrowed),
            None => self.block(level, number).map(Cow::Owned),
        }
    }

    fn block(&self, level: &Level, number: u64) -> Result<Vec<u8>> {
        let start = level.start + number * (FANOUT * level.item_size as u64 + CHECKSUM_SIZE as u64);
        let length = (level.items - number * FANOUT).min(FANOUT) as usize * level.item_size;
        let mut bytes = self.read_blocks(start, length + CHECKSUM_SIZE, 1, 0)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Whatever keeps a block from being read is damage, since the index can be made again.
    fn read_blocks(&self, start: u64, size: usize, count: usize, seed: u32) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size * count];
        let is_right = |block: &[u8]| block.split_last_chunk().is_some_and(|(data, &sum)| checksum(data, seed) == sum);
        let is_sound = self.file.read_exact_at(&mut bytes, start).is_ok() && bytes.chunks(size).all(is_right);
        if is_sound { Ok(bytes) } else { Err(damaged(&self.path)) }
    }
}

/// Writes sorted entries, of which there are `at_most` so many, and counts them.
pub(super) fn write(path: &Path, at_most: u64, entries: impl Iterator<Item = Result<Entry>>) -> Result<u64> {
    let mut output =
        BufWriter::with_capacity((at_most * SIZE_PER_KEY).min(64 << 10) as usize + 512, File::create(path).at(path)?);
    let mut put =
        |block: &[u8], seed| output.write_all(block).and_then(|()| output.write_all(&checksum(block, seed))).at(path);
    let mut filter =
        vec![0_u64; (at_most / KEYS_PER_FILTER_WORD + 1).next_multiple_of(FILTER_BLOCK_WORDS as u64) as usize];
    let (mut count, mut leaf, mut firsts) = (0, Vec::new(), Vec::new());
    for entry in entries {
        let (key, location) = entry?;
        let (word, bits) = filter_bits(key, filter.len());
        filter[word] |= bits;
        firsts.extend(leaf.is_empty().then(|| key.to_bytes()));
        encode(key, location, &mut leaf);
        count += 1;
        if count % FANOUT == 0 {
            put(&leaf, 0)?;
            leaf.clear();
        }
    }
    if !leaf.is_empty() {
        put(&leaf, 0)?;
    }
    while firsts.len() > 1 {
        firsts.chunks(FANOUT as usize).try_for_each(|block| put(block.as_flattened(), 0))?;
        firsts = firsts.into_iter().step_by(FANOUT as usize).collect();
    }
    // A filter that was cut short would send keys to other words, so its checksums start from its number of blocks.
    let (blocks, seed) = (filter.as_chunks::<FILTER_BLOCK_WORDS>().0, (filter.len() / FILTER_BLOCK_WORDS) as u32);
    blocks.iter().try_for_each(|block| put(block.map(u64::to_le_bytes).as_flattened(), seed))?;
    let file = output.into_inner().map_err(IntoInnerError::into_error).at(path)?;
    // A small table that a power failure spoils is noticed, and only a large one is worth waiting for.
    if count > FANOUT * FANOUT {
        file.sync_all().at(path)?;
    }
    Ok(count)
}

fn checksum(block: &[u8], seed: u32) -> [u8; CHECKSUM_SIZE] {
    let mut hasher = crc32fast::Hasher::new_with_initial(seed);
    hasher.update(block);
    hasher.finalize().to_le_bytes()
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

            let file = File::options().read(true).write(true).open(&path).unwrap();
            file.set_len(file.metadata().unwrap().len() - FILTER_BLOCK_SIZE as u64).unwrap();
            assert!(Table::new(path.clone(), file, count).and_then(|cut| cut.get(Key(1))).is_err());
        }
    }
}
