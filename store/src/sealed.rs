//! The sled databases that hold the store's records.
//!
//! Sled writes a database once, and from then on it is only read. Its values are pages: stretches of the segment's
//! records, each under its offset. A page map beside it says where in sled's log each page lies, so any number of
//! processes can read a record with no lock and without sled's work of opening. The map can be made again from the log.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use crate::{
    error::{At, Result, if_found},
    folder::{Folder, names_in, numbers_in, remove_tree, sync},
    record::{Encoder, Framed},
    sled_log::{self, CHUNK_SIZE, LOG_FILE, Value},
};

/// So small that even a full leaf of pages stays in sled's log, and does not become a file of its own.
const PAGE_SIZE: usize = 7 << 10;

/// Sled writes both halves of a leaf again when it splits, which would triple the bytes of pages on disk. So pages are
/// first inserted empty, this far ahead, and by the time that they are filled their leaf has split for good.
const PAGES_AHEAD: usize = 17;

/// Nothing is read back while a database is written.
const CACHE_SIZE: u64 = 4 << 20;

const MAP_FILE: &str = "pages";
pub(crate) const COPIES_FILE: &str = "runs";

/// A stretch of a segment, and where it is in a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Page {
    pub offset: u32,
    pub length: u32,
    pub in_file: u32,
}

/// The folder of a segment's databases. A collection writes the next generation, and then deletes the one before.
pub(crate) fn generations(folder: &Folder, segment: u32) -> PathBuf {
    folder.databases().join(format!("{segment:08}"))
}

/// The segment's database, if it has one.
pub(crate) fn find(folder: &Folder, segment: u32) -> Result<Option<PathBuf>> {
    let generations = generations(folder, segment);
    Ok(numbers_in(&generations)?.last().map(|latest| generations.join(latest.to_string())))
}

/// The database's pages in order, unless its map is lost or damaged.
pub(crate) fn read_map(database: &Path) -> Result<Option<Vec<Page>>> {
    let bytes = if_found(fs::read(database.join(MAP_FILE))).at(database)?.unwrap_or_default();
    let Some((entries, &checksum)) = bytes.split_last_chunk() else { return Ok(None) };
    let page = |entry: &[[u8; 4]; 3]| {
        let [offset, length, in_file] = entry.map(u32::from_le_bytes);
        Page { offset, length, in_file }
    };
    let is_sound = !entries.is_empty() && crc32fast::hash(entries) == u32::from_le_bytes(checksum);
    Ok(is_sound.then(|| entries.as_chunks().0.as_chunks().0.iter().map(page).collect()))
}

/// The pages that can be found in the database's log, in order.
pub(crate) fn find_pages(database: &Path) -> Result<Vec<Page>> {
    let page = |(key, value): (Vec<u8>, Value)| match value {
        Value::InLog { offset, length: length @ 1.. } => {
            Some(Page { offset: u32::from_be_bytes(key.try_into().ok()?), length, in_file: offset.try_into().ok()? })
        }
        _ => None,
    };
    let contents = if_found(sled_log::read(database)).at(database)?.unwrap_or_default();
    let mut pages = Vec::from_iter(contents.entries.into_iter().filter_map(page));
    pages.sort_unstable_by_key(|page| page.offset);
    pages.dedup_by_key(|page| page.offset);
    Ok(pages)
}

/// Refuses to start a database of this size unless it will surely fit. Sled hangs if the disk fills under it.
pub(crate) fn check_space(folder: &Folder, bytes: u64) -> Result<()> {
    folder.check_space(bytes + bytes / 2)
}

/// Makes these records, which are in order and not none, the segment's database. The caller has the maintenance lock.
pub(crate) fn write(folder: &Folder, segment: u32, records: &[(u32, Framed)]) -> Result<()> {
    let pages = cut_into_pages(records);
    check_space(folder, pages.iter().map(|page| page.length as u64).sum())?;
    let new = folder.scratch().join("database");
    remove_tree(&new)?;
    insert_pages(&new, &pages).at(&new)?;

    let found = find_pages(&new)?;
    if !found.iter().map(|it| (it.offset, it.length as usize)).eq(pages.iter().map(|it| (it.offset, it.length))) {
        return Err(io::Error::other("sled's log does not hold the pages that were written")).at(&new);
    }
    let mut map =
        Vec::from_iter(found.iter().flat_map(|it| [it.offset, it.length, it.in_file]).flat_map(u32::to_le_bytes));
    map.extend(crc32fast::hash(&map).to_le_bytes());
    let mut copies = Encoder::default();
    records.iter().filter(|(_, it)| it.is_of_a_run()).for_each(|&(offset, it)| copies.copy(offset, it.bytes));
    fs::write(new.join(MAP_FILE), map).and_then(|()| fs::write(new.join(COPIES_FILE), copies.bytes)).at(&new)?;
    [LOG_FILE, MAP_FILE, COPIES_FILE, "."].into_iter().try_for_each(|name| sync(&new.join(name)))?;

    let generations = generations(folder, segment);
    let next = numbers_in(&generations)?.last().map_or(1, |latest| latest + 1);
    fs::create_dir_all(&generations).and_then(|()| fs::rename(&new, generations.join(next.to_string()))).at(&new)?;
    [&generations, &folder.databases(), folder.path()].into_iter().try_for_each(sync)?;
    remove_superseded(folder, segment)
}

/// Deletes every generation but the latest.
pub(crate) fn remove_superseded(folder: &Folder, segment: u32) -> Result<()> {
    let generations = generations(folder, segment);
    numbers_in(&generations)?.iter().rev().skip(1).try_for_each(|old| remove_tree(&generations.join(old.to_string())))
}

/// Deletes the segment's database in one step.
pub(crate) fn remove(folder: &Folder, segment: u32) -> Result<()> {
    let (generations, trash) = (generations(folder, segment), folder.scratch().join("deleted"));
    if names_in(&generations)?.is_empty() {
        return remove_tree(&generations);
    }
    fs::create_dir_all(folder.scratch()).and_then(|()| fs::rename(&generations, &trash)).at(&generations)?;
    sync(&folder.databases())?;
    remove_tree(&trash)
}

/// A page that is still in the records that it is cut from.
struct NewPage<'a> {
    offset: u32,
    length: usize,
    parts: Vec<&'a [u8]>,
}

fn cut_into_pages<'a>(records: &[(u32, Framed<'a>)]) -> Vec<NewPage<'a>> {
    let mut pages: Vec<NewPage> = Vec::new();
    for &(mut offset, Framed { bytes: mut rest, .. }) in records {
        while !rest.is_empty() {
            let page = match pages.last_mut() {
                Some(last) if last.length < PAGE_SIZE && last.offset + last.length as u32 == offset => last,
                _ => pages.push_mut(NewPage { offset, length: 0, parts: Vec::new() }),
            };
            let (head, tail) = rest.split_at(rest.len().min(PAGE_SIZE - page.length));
            page.parts.push(head);
            page.length += head.len();
            (offset, rest) = (offset + head.len() as u32, tail);
        }
    }
    pages
}

fn insert_pages(path: &Path, pages: &[NewPage]) -> io::Result<()> {
    let insert = || -> sled::Result<()> {
        let config = sled::Config::new().path(path).cache_capacity(CACHE_SIZE).segment_size(CHUNK_SIZE);
        let database = config.flush_every_ms(None).mode(sled::Mode::HighThroughput).open()?;
        let mut ahead = pages.iter().map(|page| database.insert(page.offset.to_be_bytes(), &[]).map(drop));
        ahead.by_ref().take(PAGES_AHEAD).collect::<sled::Result<()>>()?;
        for page in pages {
            ahead.next().transpose()?;
            database.insert(page.offset.to_be_bytes(), page.parts.concat())?;
        }
        database.flush().map(drop)
    };
    // Sled reports some failures of the disk by panicking.
    catch_unwind(AssertUnwindSafe(insert)).map_err(|_| io::Error::from(ErrorKind::Other))??;
    // Its background threads keep its lock for a moment after the database is dropped.
    let log = File::open(path.join(LOG_FILE))?;
    log.lock().and_then(|()| log.unlock())
}
