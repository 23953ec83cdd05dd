//! Reads a segment, whether it is still a journal or has been sealed into a database.
//!
//! The store's history is one sequence of records, cut into numbered segments. Sealing a segment or collecting its
//! garbage leaves each record at its offset, so the index and the processes that are reading need not hear of it.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use rustix::fs::FallocateFlags;

use crate::{
    error::{At, Result, if_found},
    folder::{Folder, link_tree, numbers_in, sync},
    journal,
    key::Key,
    record::{self, Framed, Location, Piece, Position, Role},
    sealed::{self, COPIES_FILE, Page},
    sled_log::LOG_FILE,
};

/// What the disk loses at once.
const BLOCK_SIZE: u64 = 4096;

pub(crate) struct Segment {
    pub number: u32,
    path: PathBuf,
    /// `None` if it is lost.
    file: Option<File>,
    copies: PathBuf,
    holes: PathBuf,
    /// `None` for a journal, whose offsets are those of its file.
    pages: Option<Vec<Page>>,
    has_lost_map: bool,
}

/// The records of a segment from some offset on.
#[derive(Default)]
pub(crate) struct Scan {
    segment: u32,
    bytes: Vec<u8>,
    /// Each offset, with the place of its record in `bytes`.
    records: Vec<(u32, Range<usize>)>,
    /// What could not be read.
    pub gaps: Vec<Range<u32>>,
    /// Where the next scan of a journal starts.
    pub next: u32,
    /// Whether the journal's end marker was reached.
    pub is_ended: bool,
}

/// The number of every segment, in order.
pub(crate) fn all(folder: &Folder) -> Result<Vec<u32>> {
    // A segment moves from the first folder to the second, so this order misses none.
    let mut numbers = [numbers_in(&folder.journals())?, numbers_in(&folder.databases())?].concat();
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

impl Segment {
    /// `None` if there is no such segment.
    pub fn open(folder: &Folder, number: u32) -> Result<Option<Segment>> {
        let journal::Paths { records: path, copies, holes } = journal::Paths::of(folder, number);
        let file = if_found(File::open(&path)).at(&path)?;
        let journal = Segment { number, path, file, copies, holes, pages: None, has_lost_map: false };
        if journal.file_length()? > 0 {
            return Ok(Some(journal));
        }
        while let Some(database) = sealed::find(folder, number)? {
            let (path, map) = (database.join(LOG_FILE), sealed::read_map(&database)?);
            let (file, has_lost_map) = (if_found(File::open(&path)).at(&path)?, map.is_none());
            // A collection may have replaced the database just now.
            if (has_lost_map || file.is_none()) && sealed::find(folder, number)?.as_ref() != Some(&database) {
                continue;
            }
            let pages = Some(map.map_or_else(|| sealed::find_pages(&database), Ok)?);
            let (copies, holes) = (database.join(COPIES_FILE), database.join("holes"));
            return Ok(Some(Segment { number, path, file, copies, holes, pages, has_lost_map }));
        }
        if journal.file.is_none() && journal.path.exists() {
            return Segment::open(folder, number);
        }
        // A journal whose file is lost lives on in the copies of its records.
        Ok((journal.file.is_some() || journal.copied_length()? > 0 && !journal.path.exists()).then_some(journal))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_sealed(&self) -> bool {
        self.pages.is_some()
    }

    pub fn has_holes(&self) -> bool {
        self.holes.exists()
    }

    pub fn file_length(&self) -> Result<u64> {
        self.file.as_ref().map_or(Ok(0), |file| file.metadata().map(|it| it.len())).at(&self.path)
    }

    /// How long the segment has been, to judge by the last copies of its records.
    pub fn copied_length(&self) -> Result<u32> {
        let Some(file) = if_found(File::open(&self.copies)).at(&self.copies)? else { return Ok(0) };
        let length = file.metadata().at(&self.copies)?.len();
        let mut last = vec![0; length.min(BLOCK_SIZE) as usize];
        read_what_is_left(&file, &mut last, length.saturating_sub(BLOCK_SIZE)).at(&self.copies)?;
        Ok(record::copies(&last).map(|(offset, record)| offset + record.bytes.len() as u32).max().unwrap_or(0))
    }

    /// The sound record with this key at a location, or its copy.
    pub fn record(&self, key: Key, location: Location) -> Result<Option<Vec<u8>>> {
        let is_wanted = |record: Framed| record.keys().any(|own| own == key);
        let mut bytes = vec![0; location.length as usize];
        self.read(location.position.offset, &mut bytes)?;
        if Framed::parse(&bytes).is_some_and(is_wanted) {
            return Ok(Some(bytes));
        }
        let copies = if key.run().is_some() { self.read_copies()? } else { Vec::new() };
        let mut copies = record::copies(&copies).filter(|&(offset, _)| offset == location.position.offset);
        Ok(copies.find(|&(_, record)| is_wanted(record)).map(|(_, record)| record.bytes.into()))
    }

    /// Leaves zeros where the segment has nothing.
    fn read(&self, offset: u32, bytes: &mut [u8]) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        for Page { offset: start, length, in_file } in self.stretches(offset..offset.saturating_add(bytes.len() as u32))
        {
            let part = &mut bytes[(start - offset) as usize..][..length as usize];
            read_what_is_left(file, part, in_file.into()).at(&self.path)?;
        }
        Ok(())
    }

    /// The parts of the file that hold these offsets.
    fn stretches(&self, Range { start, end }: Range<u32>) -> Vec<Page> {
        let Some(pages) = &self.pages else { return vec![Page { offset: start, length: end - start, in_file: start }] };
        let first = pages.partition_point(|page| page.offset + page.length <= start);
        let clip = |page: &Page| {
            let (from, to) = (page.offset.max(start), (page.offset + page.length).min(end));
            Page { offset: from, length: to.saturating_sub(from), in_file: page.in_file + (from - page.offset) }
        };
        pages[first..].iter().take_while(|page| page.offset < end).map(clip).collect()
    }

    fn read_copies(&self) -> Result<Vec<u8>> {
        Ok(if_found(fs::read(&self.copies)).at(&self.copies)?.unwrap_or_default())
    }

    /// Reads the records from an offset on. Those of runs come from their copies if they are damaged.
    ///
    /// The segment is known to have been `written` bytes long.
    pub fn scan(&self, from: u32, written: u32) -> Result<Scan> {
        let mut scan = Scan { segment: self.number, next: from, ..Scan::default() };
        let length = if self.is_sealed() { u32::MAX } else { self.file_length()?.try_into().unwrap_or(u32::MAX) };
        let stretches = self.stretches(from..length.max(from));
        for adjacent in stretches.chunk_by(|a, b| a.offset + a.length == b.offset) {
            let (start, offset) = (scan.bytes.len(), adjacent[0].offset);
            scan.bytes.resize(start + adjacent.iter().map(|page| page.length as usize).sum::<usize>(), 0);
            self.read(offset, &mut scan.bytes[start..])?;
            scan.split(start, offset, self.is_sealed());
        }
        if length < written {
            scan.gaps.push(length..written);
        }
        if !scan.gaps.is_empty() || self.has_lost_map {
            scan.restore(from, &self.read_copies()?);
            if self.has_holes() {
                scan.gaps.clear();
            }
        }
        Ok(scan)
    }

    pub fn scan_all(&self) -> Result<Scan> {
        self.scan(0, self.copied_length()?)
    }

    /// What is wrong with the segment's files, given a scan of all its records.
    pub fn damage(&self, scan: &Scan) -> Result<Vec<String>> {
        let gap = |Range { start, end }: &Range<u32>| {
            format!("{} has lost the records from offset {start} to {end}", self.path.display())
        };
        let mut damage = Vec::from_iter(scan.gaps.iter().map(gap));
        if self.has_lost_map {
            damage.push(format!("the page map of {} cannot be read", self.path.display()));
        }
        let has_lost_copies = record::pieces(&self.read_copies()?).any(|(_, piece)| match piece {
            Piece::Record(_) => false,
            Piece::Unfinished => self.is_sealed(),
            Piece::Damage => true,
        });
        if has_lost_copies {
            damage.push(format!("{} has lost some of its copies", self.copies.display()));
        }
        Ok(damage)
    }

    /// Whether sled's own messages still lead to every page. Readers do without them until the page map is lost.
    pub fn is_log_whole(&self) -> Result<bool> {
        match self.pages.as_ref().zip(self.path.parent()).filter(|_| !self.has_holes()) {
            Some((pages, database)) => Ok(sealed::find_pages(database)? == *pages),
            None => Ok(true),
        }
    }

    /// Keeps the segment's files in another folder too.
    pub fn set_aside(&self, folder: &Path) -> Result<()> {
        let name = folder.join(format!("{:08}", self.number));
        match self.path.parent().filter(|_| self.is_sealed()) {
            Some(database) => link_tree(database, &name),
            None => link_tree(&self.path, &name).and_then(|()| link_tree(&self.copies, &name.with_extension("runs"))),
        }
    }

    /// Frees the disk blocks that hold none of these records, which takes no room. Sled could not open a database after
    /// that, but its page map stays right, and the next collection that has room writes it again.
    pub fn punch_holes_around<'a>(&self, kept: impl Iterator<Item = (u32, Framed<'a>)>) -> Result<()> {
        let stretches = kept.flat_map(|(offset, it)| self.stretches(offset..offset + it.bytes.len() as u32));
        let mut kept = Vec::from_iter(stretches.map(|it| u64::from(it.in_file)..u64::from(it.in_file + it.length)));
        kept.sort_unstable_by_key(|range| range.start);
        kept.push(self.file_length()?..u64::MAX);
        File::create(&self.holes).at(&self.holes)?;
        self.holes.parent().map_or(Ok(()), sync)?;
        let (file, mut start) = (File::options().write(true).open(&self.path).at(&self.path)?, 0);
        for range in kept {
            if range.start.saturating_sub(start) >= BLOCK_SIZE {
                let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
                rustix::fs::fallocate(&file, flags, start, range.start - start)
                    .map_err(io::Error::from)
                    .at(&self.path)?;
            }
            start = range.end;
        }
        Ok(())
    }
}

/// Leaves alone the bytes that are past the end of the file, or on a block that the disk cannot read.
fn read_what_is_left(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        let position = offset + done as u64;
        match file.read_at(&mut bytes[done..], position) {
            Ok(0) => break,
            Ok(read) => done += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error()) => {
                done += (BLOCK_SIZE - position % BLOCK_SIZE) as usize;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Scan {
    /// Each with its offset, in order.
    pub fn records(&self) -> impl Iterator<Item = (u32, Framed<'_>)> {
        self.records.iter().map(|(offset, range)| (*offset, Framed::of_checked(&self.bytes[range.clone()])))
    }

    /// Every key, with the location of its record.
    pub fn entries(&self) -> impl Iterator<Item = (Key, Location)> {
        self.records().flat_map(|(offset, record)| {
            let location = record.location(Position { segment: self.segment, offset });
            record.keys().map(move |key| (key, location))
        })
    }

    /// Takes in the bytes from `start` on, which are at `base` in the segment. A database has no unfinished records.
    fn split(&mut self, start: usize, base: u32, is_sealed: bool) {
        for (range, piece) in record::pieces(&self.bytes[start..]) {
            let offsets = base + range.start as u32..base + range.end as u32;
            match piece {
                Piece::Record(record) if record.role() == Role::End => {
                    self.is_ended = true;
                    return;
                }
                Piece::Record(record) => {
                    self.next = offsets.end;
                    if record.role() == Role::Data {
                        self.records.push((offsets.start, start + range.start..start + range.end));
                    }
                }
                Piece::Unfinished if !is_sealed => {}
                Piece::Unfinished | Piece::Damage => match self.gaps.last_mut() {
                    Some(last) if last.end == offsets.start => last.end = offsets.end,
                    _ => self.gaps.push(offsets),
                },
            }
        }
    }

    /// Adds the copies whose originals were not found.
    fn restore(&mut self, from: u32, copies: &[u8]) {
        let found = self.records.len();
        for (offset, record) in record::copies(copies).filter(|&(offset, _)| offset >= from) {
            if self.records[..found].binary_search_by_key(&offset, |&(offset, _)| offset).is_err() {
                self.records.push((offset, self.bytes.len()..self.bytes.len() + record.bytes.len()));
                self.bytes.extend_from_slice(record.bytes);
            }
        }
        self.records.sort_unstable_by_key(|&(offset, _)| offset);
    }
}
