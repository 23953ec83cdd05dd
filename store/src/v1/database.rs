//! Reads the database of a format 1 store, and changes none of its files.
//!
//! Records were laid end to end and cut into pages, which sled held under their numbers: each an LZ4 block of the
//! page's bytes, sorted by their place in a group of four. Sled held the location of a run or a unit under its key,
//! and the keys and locations of snapshots and results in numbered parts of a catalog.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use firn_schema::Digest;
use hashbrown::HashMap;

use super::{Old, decode, records};
use crate::{
    error::{At, Result},
    sled_log::{self, LOG_FILE, Value},
};

const PAGE_SIZE: usize = 16 << 10;

/// A letter for its kind, and a digest.
type HashedKey = [u8; 21];
/// The offset (8 bytes, counting every page as full), the length (4), and the CRC-32 of key and record (4).
type Location = [u8; 16];
const ENTRY_SIZE: usize = size_of::<HashedKey>() + size_of::<Location>();

pub(super) struct Database {
    path: PathBuf,
    log: File,
    pages: HashMap<u64, Value>,
    snapshots: HashMap<Digest, Location>,
    /// The page that was read last.
    page: (Option<u64>, Vec<u8>),
}

/// Reads the runs of the database at `path`. What cannot be read is added to `damage`.
pub(super) fn open(path: &Path, damage: &mut Vec<String>) -> Result<Option<Old<Database>>> {
    let flushed_pages: u64 =
        fs::read_to_string(path.join("pages")).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    let log = match File::open(path.join(LOG_FILE)) {
        // The store was created and never written to.
        Err(error) if error.kind() == ErrorKind::NotFound => {
            damage.extend((flushed_pages > 0).then(|| "its log is lost".into()));
            return Ok(None);
        }
        log => log.at(path)?,
    };
    let contents = sled_log::read(path).at(path)?;
    let mut database =
        Database { path: path.into(), log, pages: HashMap::new(), snapshots: HashMap::new(), page: (None, Vec::new()) };
    let (mut named, mut catalog) = (BTreeMap::new(), BTreeMap::new());
    for (key, value) in contents.entries.into_iter().filter(|(_, value)| value.len() > 0) {
        let read = || value.read(&database.log).at(path);
        match key.as_slice().try_into().map(u64::from_be_bytes) {
            _ if matches!(key[..], [b'r' | b'u', ..]) => _ = named.insert(key, read()?),
            Ok(number) if value.len().is_multiple_of(ENTRY_SIZE) && is_catalog_part(&read()?) => {
                catalog.insert(number, value);
            }
            Ok(number) => _ = database.pages.insert(number, value),
            Err(_) => {}
        }
    }
    for part in catalog.into_values() {
        for entry in part.read(&database.log).at(path)?.as_chunks::<ENTRY_SIZE>().0 {
            if let Some(([b's', address @ ..], location)) = entry.first_chunk::<21>().zip(entry.last_chunk()) {
                database.snapshots.insert(Digest(*address), *location);
            }
        }
    }
    if contents.has_gaps || flushed_pages.checked_sub(1).is_some_and(|last| !database.pages.contains_key(&last)) {
        damage.push("a part of its log cannot be read".into());
    }

    let (mut runs, mut units) = (Vec::new(), Vec::new());
    for (key, location) in named {
        let bytes = location.try_into().map_or(Ok(None), |location| database.record(&key, location))?;
        let names = Vec::from_iter(key[1..].splitn(2, |&byte| byte == 0xff).map(String::from_utf8_lossy));
        match &names[..] {
            [run, unit] => match bytes.and_then(|bytes| decode::<records::RunUnit>(&bytes)) {
                Some(record) => units.push((run.to_string(), record)),
                None => damage.push(format!("unit `{unit}` of run `{run}` cannot be read")),
            },
            _ => runs.extend(bytes.and_then(|bytes| decode::<records::Run>(&bytes))),
        }
    }
    Ok(Some(Old { runs, units, snapshots: database }))
}

/// Tells a part of the catalog from a page. The log does not say which tree held a value.
fn is_catalog_part(value: &[u8]) -> bool {
    let is_entry = |entry: &[u8; ENTRY_SIZE]| matches!(entry[0], b's' | b'm') && entry[27..29] == [0, 0];
    value.as_chunks().0.iter().all(is_entry)
}

impl super::Snapshots for Database {
    fn get(&mut self, address: Digest) -> Result<Option<Vec<u8>>> {
        let Some(&location) = self.snapshots.get(&address) else { return Ok(None) };
        self.record(&[b"s", &address.0[..]].concat(), location)
    }
}

impl Database {
    /// `None` if the record is damaged.
    fn record(&mut self, key: &[u8], location: Location) -> Result<Option<Vec<u8>>> {
        let bits = u128::from_le_bytes(location);
        let (start, length, checksum) = (bits as u64, (bits >> 64) as u32 as usize, (bits >> 96) as u32);
        let mut record = Vec::new();
        while record.len() < length {
            let position = start.saturating_add(record.len() as u64);
            let page = self.page(position / PAGE_SIZE as u64)?;
            let Some(rest @ [_, ..]) = page.get(position as usize % PAGE_SIZE..) else { return Ok(None) };
            record.extend_from_slice(&rest[..rest.len().min(length - record.len())]);
        }
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(key);
        hasher.update(&record);
        Ok((hasher.finalize() == checksum).then_some(record))
    }

    /// A page that is lost is empty.
    fn page(&mut self, number: u64) -> Result<&[u8]> {
        if self.page.0 != Some(number) {
            let compressed = self.pages.get(&number).map(|value| value.read(&self.log)).transpose().at(&self.path)?;
            let mut page = compressed.and_then(|it| lz4_flex::decompress(&it, PAGE_SIZE).ok()).unwrap_or_default();
            let (planes, words) = (page.clone(), page.len() / 4);
            for (index, byte) in page[..4 * words].iter_mut().enumerate() {
                *byte = planes[index % 4 * words + index / 4];
            }
            self.page = (Some(number), page);
        }
        Ok(&self.page.1)
    }
}
