//! Keeps the store quick to open: indexes new records, seals full journals, and finishes what a kill interrupted.
//!
//! Whichever process has written does this, if no other is at it. Nobody waits for it, and nothing is lost without it.

use std::sync::atomic::Ordering::Relaxed;

use crate::{
    Lock, Store,
    error::{Result, unless_damaged},
    folder::{Folder, numbers_in, remove_tree},
    index, journal,
    record::Framed,
    sealed,
    segment::Segment,
};

/// The index is brought up to date once a process that opens the store would have to read this many bytes of records.
pub(crate) const MOST_UNINDEXED: u64 = 128 << 10;

/// A smaller journal is not worth a database of its own at the end of a command.
const LEAST_SEALED: u32 = 4 << 20;

impl Folder {
    pub(crate) fn maintenance_lock(&self) -> std::path::PathBuf {
        self.path().join("lock")
    }
}

impl Store {
    /// Does the maintenance that is due after this process's commits, which includes keeping the store to its limit.
    pub fn maintain(&self) -> Result<()> {
        let is_due = {
            let view = self.view();
            view.recent_size >= MOST_UNINDEXED || view.ignores_index || view.index.is_collecting()
        };
        if self.has_written.swap(false, Relaxed) && (is_due || self.has_rotated.load(Relaxed)) {
            self.try_maintenance()?;
        }
        Ok(())
    }

    /// Makes every commit so far survive a power failure.
    pub fn flush(&self) -> Result<()> {
        journal::sync_all(&self.folder)
    }

    /// For the end of a command that has written much: seals and indexes its work, and [flushes](Store::flush).
    pub fn sync(&self) -> Result<()> {
        let folder = self.writable_folder()?;
        let offset = self.view().position.offset;
        if offset >= LEAST_SEALED && sealed::check_space(folder, offset.into()).is_ok() {
            self.rotate()?;
        }
        // The index is written last, so that it lists nothing that a power failure can take.
        self.flush().and_then(|()| self.try_maintenance())
    }

    fn try_maintenance(&self) -> Result<()> {
        let Some(_lock) = Lock::try_take(&self.folder.maintenance_lock())? else { return Ok(()) };
        let is_sealing_due = self.has_rotated.swap(false, Relaxed);
        let maintain = || {
            self.tidy()?;
            self.update_index()?;
            self.keep_to_limit()?;
            if is_sealing_due { self.seal_journals() } else { Ok(()) }
        };
        let maintained = maintain();
        self.has_written.store(false, Relaxed);
        // It is done next time, and it is for the next commit to say that the disk is full.
        maintained.or_else(|error| if error.is_out_of_space() { self.tidy() } else { Err(error) })
    }

    /// Waits for the maintenance lock.
    pub(crate) fn lock_for_maintenance(&self) -> Result<Lock> {
        let lock = Lock::take(&self.writable_folder()?.maintenance_lock())?;
        self.tidy().map(|()| lock)
    }

    fn tidy(&self) -> Result<()> {
        remove_tree(&self.folder.scratch())
    }

    fn update_index(&self) -> Result<()> {
        let (is_current, ignores_index) = {
            let view = self.view();
            (view.index.is_current(&self.folder)?, view.ignores_index)
        };
        if is_current {
            self.catch_up()?
        } else {
            self.reopen_view(ignores_index)?
        }
        let extended = {
            let view = self.view();
            match () {
                // With the lock free, a collection that seems to be under way has been killed.
                () if view.ignores_index || view.index.is_collecting() => None,
                () if view.position == view.index.end() => return Ok(()),
                () => unless_damaged(view.index.extend(&self.folder, view.position, view.recent_entries()))?,
            }
        };
        if extended.is_some() {
            return self.reopen_extended_view();
        }
        self.reopen_view(true)?;
        {
            let view = self.view();
            index::replace(&self.folder, view.position, view.recent.len() as u64, view.recent_entries())?;
        }
        self.reopen_view(false)
    }

    /// A damaged journal is left as it is, for a repair to set aside.
    fn seal_journals(&self) -> Result<()> {
        for number in numbers_in(&self.folder.journals())? {
            if !journal::is_superseded(&self.folder, number)? {
                break;
            }
            if let Some(segment) = Segment::open(&self.folder, number)?.filter(|segment| !segment.is_sealed()) {
                let scan = segment.scan_all()?;
                if segment.damage(&scan)?.is_empty() {
                    self.replace_segment(number, &Vec::from_iter(scan.records()))?;
                }
            } else {
                journal::remove(&self.folder, number)?;
            }
        }
        Ok(())
    }

    /// Leaves a closed segment as a database of just these records. The caller has the maintenance lock.
    pub(crate) fn replace_segment(&self, number: u32, records: &[(u32, Framed)]) -> Result<()> {
        match records {
            [] => sealed::remove(&self.folder, number)?,
            _ => sealed::write(&self.folder, number, records)?,
        }
        self.reader.close_segments();
        journal::remove(&self.folder, number)
    }

    /// For after a collection or a repair, which leave nothing due.
    pub(crate) fn settle(&self) -> Result<()> {
        self.has_rotated.store(false, Relaxed);
        self.has_written.store(false, Relaxed);
        self.reopen_view(false)
    }
}
