//! Garbage collection, one segment at a time and while other processes go on working.
//!
//! A collection tells writers of itself, begins a new journal, and decides from the records before that what stays.
//! Until it has written a new index, a commit writes again whatever else it needs of the older segments. So a kill at
//! any moment loses nothing.

use std::collections::HashSet;

use crate::{
    Store,
    error::Result,
    folder::remove_tree,
    index, journal,
    key::{Kind, RunId},
    record::{Framed, Position},
    retention::{self, Decision},
    sealed,
    segment::Segment,
    survey::Survey,
};

/// About what the folders and small files of a store take, and those of each database.
const STORE_OVERHEAD: u64 = 128 << 10;
const DATABASE_OVERHEAD: u64 = 32 << 10;

/// What a collection did.
#[derive(Clone, Debug, Default)]
pub struct Collection {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub snapshots_kept: u64,
    pub snapshots_removed: u64,
    /// The automatic runs that did not fit.
    pub dropped_runs: Vec<String>,
    /// About what the automatic runs take that stayed because a command is working on them.
    pub bytes_in_use: u64,
    /// How many segments were left as they are because they are damaged.
    pub damaged_segments: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    Thorough,
    /// A database is not written again to free less than an eighth of it.
    Quick,
}

impl Store {
    /// Without a size, removes every snapshot that no run needs, and the results that lead to one.
    ///
    /// With one, removes only as much as it takes to get below it: the least recently used results first, and then
    /// automatic runs. A run that the user named always stays. This works on a full disk.
    pub fn collect_garbage(&self, max_size: Option<u64>) -> Result<Collection> {
        let _lock = self.lock_for_maintenance()?;
        self.collect_locked(max_size, Effort::Thorough)
    }

    pub(crate) fn collect_locked(&self, max_size: Option<u64>, effort: Effort) -> Result<Collection> {
        let mut collection = Collection { bytes_before: self.folder.size()?, ..Collection::default() };
        self.folder.use_reserve_if_full()?;
        let is_index_right = index::begin_collection(&self.folder)?;
        let (end, survey, kept) = loop {
            let (end, mut groups) = (self.rotate()?, Vec::new());
            let survey = Survey::take(self, end, |segment, scan| {
                groups.extend(retention::groups_in(segment.number, scan));
                Ok(())
            })?;
            let overhead = STORE_OVERHEAD + survey.segments.len() as u64 * DATABASE_OVERHEAD;
            match retention::decide(&survey, groups, max_size.map(|size| size.saturating_sub(overhead))) {
                Ok(Decision::Keep { kept, bytes_in_use }) => {
                    collection.bytes_in_use = bytes_in_use;
                    break (end, survey, kept);
                }
                Ok(Decision::Drop(runs)) => {
                    runs.iter().try_for_each(|run| self.session()?.forget(run))?;
                    collection.dropped_runs.extend(runs);
                }
                Err(error) if is_index_right => return index::end_collection(&self.folder).and(Err(error)),
                Err(error) => return Err(error),
            }
        };
        // A record goes because a later one replaces it, so that one must not be lost in a power failure.
        journal::sync_all(&self.folder)?;
        let mut sweep = Sweep { survey: &survey, kept: &kept, effort, stale_runs: HashSet::new() };
        for &number in &survey.segments {
            collection.damaged_segments += u64::from(!sweep.segment(number)?);
        }

        let entries = || survey.entries.iter().zip(&kept);
        let staying = || entries().filter(|(_, is_kept)| **is_kept).map(|(&entry, _)| entry);
        index::replace(&self.folder, Position::start_of(end), staying().count() as u64, staying())?;
        for (_, &is_kept) in entries().filter(|((key, _), _)| key.is(Kind::Snapshot)) {
            *if is_kept { &mut collection.snapshots_kept } else { &mut collection.snapshots_removed } += 1;
        }
        remove_tree(&self.folder.scratch())?;
        self.settle()?;
        self.folder.restore_reserve();
        Ok(Collection { bytes_after: self.folder.size()?, ..collection })
    }
}

/// Takes the garbage out of the segments, from the oldest on.
struct Sweep<'a> {
    survey: &'a Survey<'a>,
    kept: &'a [bool],
    effort: Effort,
    /// The runs of which records that no longer count are still in the segments so far.
    stale_runs: HashSet<RunId>,
}

impl Sweep<'_> {
    /// Gives false if the segment is damaged, and so is left for a repair.
    fn segment(&mut self, number: u32) -> Result<bool> {
        let folder = &self.survey.store.folder;
        let Some(segment) = Segment::open(folder, number)? else {
            return journal::remove(folder, number).and_then(|()| sealed::remove(folder, number)).map(|()| true);
        };
        let scan = segment.scan_all()?;
        let (needed, garbage): (Vec<_>, Vec<_>) =
            scan.records().partition(|&(offset, record)| self.is_needed(Position { segment: number, offset }, record));
        let size = |records: &[(u32, Framed)]| records.iter().map(|(_, it)| it.bytes.len() as u64).sum::<u64>();
        let tolerated = if self.effort == Effort::Quick { size(&needed) / 8 } else { 0 };
        let is_sound = segment.damage(&scan)?.is_empty();
        let is_in_order = segment.is_sealed() && size(&garbage) <= tolerated && !segment.has_holes();
        if is_sound && !is_in_order {
            if needed.is_empty() || sealed::check_space(folder, size(&needed)).is_ok() {
                return self.survey.store.replace_segment(number, &needed).map(|()| true);
            }
            // The records of runs all stay, so that none of them outlives the one that replaces it.
            let of_runs = garbage.iter().filter(|(_, record)| record.is_of_a_run());
            segment.punch_holes_around(needed.iter().chain(of_runs).copied())?;
        }
        self.stale_runs.extend(garbage.iter().filter_map(|(_, record)| record.keys().next()?.run()));
        if segment.is_sealed() {
            // A kill may have left these behind.
            journal::remove(folder, number).and_then(|()| sealed::remove_superseded(folder, number))?;
        }
        Ok(is_sound)
    }

    fn is_needed(&self, position: Position, record: Framed) -> bool {
        let location = record.location(position);
        record.keys().any(|key| {
            // A record that forgets a run or removes a unit stays as long as what it voids could be found again.
            let voids_stale = || record.is_empty() && key.run().is_some_and(|run| self.stale_runs.contains(&run));
            self.survey.find_current(key, location).is_some_and(|index| self.kept[index] || voids_stale())
        })
    }
}
