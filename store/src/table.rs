//! Checksummed records in sled.
//!
//! Sled's cost is per value, and it copes badly with large ones. So the records of one write are laid end to end and
//! cut into compressed pages under consecutive numbers. The location of a run or a unit is kept under its own key, and
//! that of any other record in the catalog.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use crate::{
    catalog::{self, Catalog},
    error::{At, Error, Result, guarded},
    folder,
    key::{self, Key},
    location::Location,
    log::{Log, SEGMENT_SIZE},
    numbered::one_past_last,
    page::{Codec, PAGE_SIZE},
    salvage,
    seal::Seal,
};

/// Sled writes both halves of a leaf again when it splits, which would triple the bytes of pages on disk. So pages are
/// first inserted empty, this far ahead, and by the time that they are filled their leaf has split for good.
const PAGES_AHEAD: u64 = 17;

/// Only pages pass through it, and the operating system caches those too.
const CACHE_SIZE: u64 = 32 << 20;
const CATALOG_TREE: &str = "catalog";
const PAGE_TREE: &str = "pages";

/// An open database.
pub(crate) struct Table {
    /// Its default tree holds the locations of runs and units.
    db: sled::Db,
    page_tree: sled::Tree,
    path: PathBuf,
    pages: AtomicU64,
    seal: Mutex<Seal>,
    lost_pages: u64,
    catalog: Catalog,
}

/// The page that a reader used last. Records that were written together tend to be read together.
#[derive(Default)]
pub(crate) struct PageCache {
    number: Option<u64>,
    codec: Codec,
}

/// Records that are ready to be written. Preparing them needs no turn at the database.
pub(crate) struct Pages {
    compressed: Vec<sled::IVec>,
    records: Vec<(Key, Location)>,
}

impl Table {
    /// Opens or creates the database at `path`. One whose log is damaged is refused untouched. The caller
    /// holds the store's lock.
    pub fn open(path: PathBuf) -> Result<Table> {
        fs::create_dir_all(&path).at(&path)?;
        folder::check_space_to_open(&path)?;
        wait_for_sled_to_let_go(&path)?;
        let seal = Seal::read(&path);
        Log::open(&path)?.check(seal.tip)?;
        let db = open_sled(&path)?;
        let page_tree = guarded(&path, || db.open_tree(PAGE_TREE))?;
        let pages = guarded(&path, || one_past_last(&page_tree, |page| !page.is_empty()))?;
        let lost_pages = seal.pages.saturating_sub(pages);
        if seal.tip.is_none() && lost_pages == 0 {
            // From now on, what a kill tears is known not to have been flushed.
            Seal { tip: Some(0), ..seal.clone() }.write(&path, &seal)?;
        }
        let catalog = Catalog::load(guarded(&path, || db.open_tree(CATALOG_TREE))?, &path)?;
        Ok(Table { db, page_tree, path, pages: pages.into(), seal: seal.into(), lost_pages, catalog })
    }

    /// Makes a database at `path` of what can be read in the `damaged` one.
    pub fn salvage(damaged: &Path, path: PathBuf) -> Result<Table> {
        fs::create_dir_all(&path).at(&path)?;
        folder::check_space_to_open(&path)?;
        let db = open_sled(&path)?;
        let (pages, catalog) = guarded(&path, || Ok((db.open_tree(PAGE_TREE)?, db.open_tree(CATALOG_TREE)?)))?;
        salvage::each_entry(damaged, |key, value| {
            let tree = match key {
                _ if key.starts_with(key::RUNS) || key.starts_with(key::UNITS) => &*db,
                [0, _, _, _, _, _, _, _] if catalog::is_part(value) => &catalog,
                [0, _, _, _, _, _, _, _] if !value.is_empty() => &pages,
                _ => return Ok(()),
            };
            folder::check_space_to_write(&path, value.len() as u64)?;
            guarded(&path, || tree.insert(key, value).map(drop))
        })?;
        guarded(&path, || db.flush())?;
        drop((pages, catalog, db));
        Seal { tip: None, ..Seal::read(damaged) }.write(&path, &Seal::default())?;
        Table::open(path)
    }

    /// The names of the runs that there were at the last flush.
    pub fn sealed_runs(&self) -> Vec<String> {
        self.seal.lock().unwrap_or_else(PoisonError::into_inner).runs.clone()
    }

    /// How many pages were once flushed and are now gone from the end of the database.
    pub fn lost_pages(&self) -> u64 {
        self.lost_pages
    }

    pub fn contains(&self, key: &[u8]) -> Result<bool> {
        match key::as_hashed(key) {
            Some(key) => Ok(self.catalog.locate(&key).is_some()),
            None => guarded(&self.path, || self.db.contains_key(key)),
        }
    }

    pub fn locate(&self, key: &[u8]) -> Result<Option<Location>> {
        match key::as_hashed(key) {
            Some(key) => Ok(self.catalog.locate(&key)),
            None => guarded(&self.path, || self.db.get(key))?.map(|value| location_in(key, &value)).transpose(),
        }
    }

    /// The keys that start with `prefix`. Those of runs and units are in order, and the first error ends them.
    pub fn scan(&self, prefix: &[u8]) -> Box<dyn Iterator<Item = Result<(Key, Location)>> + '_> {
        if key::is_hashed(prefix) {
            return Box::new(self.catalog.scan(prefix).into_iter());
        }
        let mut entries = Some(self.db.scan_prefix(prefix));
        Box::new(std::iter::from_fn(move || {
            let mut rest = entries.take()?;
            let entry = guarded(&self.path, || rest.next().transpose()).transpose()?;
            entries = entry.is_ok().then_some(rest);
            Some(entry.and_then(|(key, value)| Ok((key.to_vec(), location_in(&key, &value)?))))
        }))
    }

    /// Like [`Table::scan`], but it goes on after an error.
    pub fn scan_past_damage(&self, prefix: &[u8]) -> Vec<Result<(Key, Location)>> {
        if key::is_hashed(prefix) {
            return self.catalog.scan(prefix);
        }
        (0..=u8::MAX).flat_map(|next| self.scan(&[prefix, &[next]].concat())).collect()
    }

    pub fn get(&self, key: &[u8], cache: &mut PageCache) -> Result<Option<Arc<[u8]>>> {
        self.locate(key)?.map(|location| self.read(key, location, cache)).transpose()
    }

    pub fn read(&self, key: &[u8], location: Location, cache: &mut PageCache) -> Result<Arc<[u8]>> {
        // The length may be damaged, and is no ground for setting much aside.
        let mut record = Vec::with_capacity((location.length as usize).min(64 * PAGE_SIZE));
        while record.len() < location.length as usize {
            let position = location.start.saturating_add(record.len() as u64);
            let page = self.page(position / PAGE_SIZE as u64, cache)?;
            let rest = page.and_then(|page| page.get(position as usize % PAGE_SIZE..)).filter(|rest| !rest.is_empty());
            let rest = rest.ok_or_else(|| damaged(key, "is on a page that is lost"))?;
            record.extend_from_slice(&rest[..rest.len().min(location.length as usize - record.len())]);
        }
        if checksum(key, &record) == location.checksum { Ok(record.into()) } else { Err(damaged(key, "has changed")) }
    }

    fn page<'c>(&self, number: u64, cache: &'c mut PageCache) -> Result<Option<&'c [u8]>> {
        if cache.number != Some(number) {
            cache.number = None;
            let Some(compressed) = guarded(&self.path, || self.page_tree.get(number.to_be_bytes()))? else {
                return Ok(None);
            };
            if !cache.codec.decompress(&compressed) {
                return Ok(None);
            }
            cache.number = Some(number);
        }
        Ok(Some(cache.codec.page()))
    }

    /// Writes the pages, the catalog and the other keys, each in order. Sled recovers a prefix of its log, so whatever
    /// survives a kill names only what survives too. Only one thread may write at a time.
    pub fn write(&self, pages: Pages) -> Result<()> {
        if pages.records.is_empty() {
            return Ok(());
        }
        let index_bytes = pages.records.iter().map(|(key, _)| 8 * (key.len() + size_of::<Location>()));
        let bytes: usize = pages.compressed.iter().map(|page| page.len()).chain(index_bytes).sum();
        folder::check_space_to_write(&self.path, bytes as u64)?;
        let first = self.pages.load(SeqCst);
        guarded(&self.path, || {
            for number in one_past_last(&self.page_tree, |_| true)?..first + pages.compressed.len() as u64 + PAGES_AHEAD
            {
                self.page_tree.insert(number.to_be_bytes(), &[])?;
            }
            for (number, page) in (first..).zip(pages.compressed) {
                self.page_tree.insert(number.to_be_bytes(), page)?;
                self.pages.store(number + 1, SeqCst);
            }
            Ok(())
        })?;
        let (mut hashed, mut named) = (Vec::new(), Vec::new());
        for (key, location) in pages.records {
            let location = Location { start: location.start + first * PAGE_SIZE as u64, ..location }.encode();
            match key::as_hashed(&key) {
                Some(key) => hashed.push((key, location)),
                None => named.push((key, location)),
            }
        }
        self.catalog.append(&hashed)?;
        guarded(&self.path, || {
            named.into_iter().try_for_each(|(key, location)| self.db.insert(key, &location).map(drop))
        })
    }

    /// Removes a run or a unit.
    pub fn remove(&self, key: &[u8]) -> Result<()> {
        guarded(&self.path, || self.db.remove(key)).map(drop)
    }

    /// Makes every finished write durable. No write may be under way.
    pub fn flush(&self) -> Result<()> {
        guarded(&self.path, || self.db.flush())?;
        let tip = u64::try_from(self.db.context.pagecache.log.stable_offset() + 1).ok();
        let mut seal = self.seal.lock().unwrap_or_else(PoisonError::into_inner);
        // A loss stays on record until the store is repaired.
        if tip == seal.tip || self.lost_pages > 0 {
            return Ok(());
        }
        let name = |(key, _): (Key, _)| String::from_utf8_lossy(&key[key::RUNS.len()..]).into_owned();
        let runs = self.scan(key::RUNS).map(|entry| entry.map(name)).collect::<Result<_>>();
        let new = Seal { pages: self.pages.load(SeqCst), tip, runs: runs.unwrap_or_else(|_| seal.runs.clone()) };
        new.write(&self.path, &seal)?;
        *seal = new;
        Ok(())
    }

    /// Flushes and closes the database.
    pub fn close(self) -> Result<()> {
        let flushed = self.flush();
        let Table { db, page_tree, catalog, path, .. } = self;
        guarded(&path, || {
            drop((catalog, page_tree, db));
            Ok(())
        })?;
        flushed.and(wait_for_sled_to_let_go(&path))
    }
}

impl Pages {
    pub fn new<R: AsRef<[u8]>>(records: impl IntoIterator<Item = (Key, R)>) -> Pages {
        let mut pages = Pages { compressed: Vec::new(), records: Vec::new() };
        let mut page = Vec::with_capacity(PAGE_SIZE);
        let mut codec = Codec::default();
        for (key, record) in records {
            let mut rest = record.as_ref();
            let start = (pages.compressed.len() * PAGE_SIZE + page.len()) as u64;
            let location = Location { start, length: rest.len() as u32, checksum: checksum(&key, rest) };
            pages.records.push((key, location));
            while let Some((head, tail)) = rest.split_at_checked(PAGE_SIZE - page.len()) {
                page.extend_from_slice(head);
                pages.compressed.push(codec.compress(&page).into());
                page.clear();
                rest = tail;
            }
            page.extend_from_slice(rest);
        }
        if !page.is_empty() {
            pages.compressed.push(codec.compress(&page).into());
        }
        pages
    }
}

fn location_in(key: &[u8], value: &[u8]) -> Result<Location> {
    value.try_into().map(Location::decode).map_err(|_| damaged(key, "has no location"))
}

fn checksum(key: &[u8], record: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(record);
    hasher.finalize()
}

pub(crate) fn damaged(key: &[u8], problem: &str) -> Error {
    Error::Damaged(format!("{} {problem}", key::describe(key)))
}

fn open_sled(path: &Path) -> Result<sled::Db> {
    let config = sled::Config::new().path(path).cache_capacity(CACHE_SIZE).segment_size(SEGMENT_SIZE);
    guarded(path, || config.flush_every_ms(None).mode(sled::Mode::LowSpace).open())
}

/// Sled's background threads keep its own lock for a moment after the database is dropped.
fn wait_for_sled_to_let_go(path: &Path) -> Result<()> {
    match File::open(path.join("db")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        file => file.and_then(|file| file.lock().and_then(|()| file.unlock())).at(path),
    }
}
