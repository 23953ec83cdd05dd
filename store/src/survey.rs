//! What the records say that a store holds, found by reading all of them and without the index.

use std::collections::BTreeMap;

use firn_schema::{Digest, Manifest, Run, RunUnit, Snapshot};

use crate::{
    Record, Store,
    error::Result,
    index::Entry,
    key::{Key, Kind, RunId},
    progress::REMOVED,
    record::Location,
    segment::{self, Scan, Segment},
    session::{StoredUnit, decode},
};

pub(crate) struct Survey<'a> {
    pub store: &'a Store,
    /// The numbers of the segments that were read.
    pub segments: Vec<u32>,
    /// The newest sound record under each key, sorted by key.
    pub entries: Vec<Entry>,
}

/// A run as the records have it.
#[derive(Default)]
pub(crate) struct SurveyedRun {
    pub name: String,
    /// `None` if it is lost.
    pub head: Option<Run>,
    pub units: Vec<RunUnit>,
    /// Where its head and units are in the survey's entries.
    pub entries: Vec<usize>,
}

impl<'a> Survey<'a> {
    /// Reads the segments before `end`, and shows each to `visit`.
    pub fn take(store: &'a Store, end: u32, mut visit: impl FnMut(&Segment, &Scan) -> Result<()>) -> Result<Self> {
        let segments = Vec::from_iter(segment::all(&store.folder)?.into_iter().filter(|&number| number < end));
        let mut entries = Vec::new();
        for &number in &segments {
            if let Some(segment) = Segment::open(&store.folder, number)? {
                let scan = segment.scan_all()?;
                entries.extend(scan.entries());
                visit(&segment, &scan)?;
            }
        }
        entries.sort_unstable_by_key(|&(key, location)| (key, std::cmp::Reverse(location.position)));
        entries.dedup_by_key(|&mut (key, _)| key);
        Ok(Survey { store, segments, entries })
    }

    pub fn find(&self, key: Key) -> Option<usize> {
        self.entries.binary_search_by_key(&key, |&(key, _)| key).ok()
    }

    pub fn find_snapshot(&self, address: Digest) -> Option<usize> {
        self.find(Key::snapshot(address))
    }

    /// Where the key is among the entries, if this is its newest record.
    pub fn find_current(&self, key: Key, location: Location) -> Option<usize> {
        self.find(key).filter(|&index| self.entries[index].1 == location)
    }

    pub fn read<T: Record>(&self, index: usize) -> Result<Option<Snapshot<T>>> {
        let (key, location) = self.entries[index];
        self.store.reader.read(key, location, decode)
    }

    pub fn manifest(&self, address: Digest) -> Result<Option<Snapshot<Manifest>>> {
        self.find_snapshot(address).map_or(Ok(None), |index| self.read(index))
    }

    /// Whether an entry is the head of a run or a unit that has been neither forgotten nor removed.
    pub fn is_part_of_a_run(&self, (key, location): Entry) -> bool {
        let Some(run) = key.run().filter(|_| !key.is(Kind::Forgotten) && location.tag != REMOVED) else { return false };
        self.find(run.key(Kind::Forgotten)).is_none_or(|index| self.entries[index].1 < location)
    }

    pub fn runs(&self) -> Result<BTreeMap<RunId, SurveyedRun>> {
        let mut runs = BTreeMap::<RunId, SurveyedRun>::new();
        for (index, &(key, location)) in self.entries.iter().enumerate() {
            let Some(id) = key.run().filter(|_| self.is_part_of_a_run((key, location))) else { continue };
            let run = runs.entry(id).or_default();
            run.entries.push(index);
            if key.is(Kind::Run) {
                run.head = self.read::<Run>(index)?.map(|head| head.to_record());
                run.name = run.head.as_ref().map(|head| head.name.clone()).unwrap_or_default();
            } else if let Some((name, unit)) = self.read::<StoredUnit>(index)?.map(|unit| unit.to_record()) {
                run.name = name;
                run.units.push(unit);
            }
        }
        Ok(runs)
    }
}
