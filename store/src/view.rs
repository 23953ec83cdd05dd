//! What one process knows of the store: the index, and the records that have been appended since it was written.

use std::{collections::BTreeMap, ops::RangeInclusive};

use crate::{
    error::Result,
    folder::Folder,
    index::{Entries, Entry, Index},
    journal,
    key::Key,
    record::{Location, Position},
    segment::{self, Segment},
};

pub(crate) struct View {
    pub index: Index,
    /// The index is damaged, and `recent` has every record.
    pub ignores_index: bool,
    pub recent: BTreeMap<Key, Location>,
    /// How many bytes were read to fill `recent`. Every process that opens the store has to read those.
    pub recent_size: u64,
    /// The end of the last record that was read.
    pub position: Position,
    /// The current journal and its length when it was last read, unless it has yet to be created.
    journal: Option<(Segment, u64)>,
}

impl View {
    pub fn open(folder: &Folder, ignores_index: bool) -> Result<View> {
        View::open_reusing(folder, ignores_index, &Index::default())
    }

    /// Takes over those tables of an earlier index that are still in use.
    pub fn open_reusing(folder: &Folder, ignores_index: bool, earlier: &Index) -> Result<View> {
        loop {
            let index = if ignores_index { Index::without_tables(folder)? } else { earlier.reopen(folder)? };
            let mut view = View::after(index, ignores_index);
            if view.follow(folder)? {
                return Ok(view);
            }
        }
    }

    fn after(index: Index, ignores_index: bool) -> View {
        View { position: index.end(), index, ignores_index, recent: BTreeMap::new(), recent_size: 0, journal: None }
    }

    /// Whether there may be anything to catch up with.
    pub fn is_behind(&self) -> Result<bool> {
        let Some((journal, length)) = &self.journal else { return Ok(true) };
        Ok(self.index.is_collecting() || journal.file_length()? != *length)
    }

    /// Reads what has been committed since the last time.
    pub fn catch_up(&mut self, folder: &Folder) -> Result<()> {
        let is_kept = (!self.index.is_collecting() || self.index.is_current(folder)?) && self.follow(folder)?;
        if !is_kept {
            *self = View::open(folder, self.ignores_index)?;
        }
        Ok(())
    }

    pub fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    /// Reads up to the end of the current journal. Gives false if the view is of no use, because it has moved on to
    /// another segment and the index has changed. A collection does both before it removes anything.
    fn follow(&mut self, folder: &Folder) -> Result<bool> {
        let mut has_moved = self.journal.is_none();
        loop {
            let Position { segment: number, offset } = self.position;
            // This and `written` must be known before the segment is read, since it may grow meanwhile.
            let is_superseded = journal::is_superseded(folder, number)?;
            let (segment, written) = match self.journal.take() {
                Some((journal, _)) => (journal, offset),
                None => {
                    let Some(segment) = Segment::open(folder, number)? else {
                        match segment::all(folder)?.into_iter().find(|&later| later > number) {
                            Some(later) => self.position = Position::start_of(later),
                            None if offset > 0 => self.position = Position::start_of(number + 1),
                            None => break,
                        }
                        continue;
                    };
                    let written = segment.copied_length()?.max(offset);
                    (segment, written)
                }
            };
            let length = segment.file_length()?;
            let scan = segment.scan(offset, written)?;
            for (key, location) in scan.entries() {
                self.recent.entry(key).and_modify(|old| *old = location.max(*old)).or_insert(location);
            }
            self.recent_size += u64::from(scan.next - offset);
            // Nothing is appended to a journal that was cut short, since new records would take the lost ones' offsets.
            if !is_superseded && !segment.is_sealed() && !scan.is_ended && length >= written.into() {
                (self.position.offset, self.journal) = (scan.next, Some((segment, length)));
                break;
            }
            (self.position, has_moved) = (Position::start_of(number + 1), true);
            if !self.index.is_current(folder)? {
                return Ok(false);
            }
        }
        Ok(!has_moved || self.index.is_current(folder)?)
    }

    pub fn get(&self, key: Key) -> Result<Option<Location>> {
        self.recent.get(&key).map_or_else(|| self.index.get(key), |&location| Ok(Some(location)))
    }

    pub fn range(&self, keys: RangeInclusive<Key>) -> Entries<'_> {
        self.index.range(keys.clone(), Box::new(self.recent.range(keys).map(|(&key, &location)| Ok((key, location)))))
    }

    pub fn recent_entries(&self) -> impl ExactSizeIterator<Item = Entry> + use<'_> {
        self.recent.iter().map(|(&key, &location)| (key, location))
    }

    /// Whether a record that is here now may be removed by a collection that is under way.
    pub fn may_collect(&self, location: Location) -> bool {
        self.index.is_collecting() && location.position.segment < self.position.segment
    }
}
