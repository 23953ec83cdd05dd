//! Writing records.
//!
//! The store's invariant is that whatever a record names is there. A commit checks that under the lock, and writes
//! snapshots before the results and units that name them.

use std::{
    collections::{BTreeMap, HashSet, btree_map::Entry},
    sync::Arc,
};

use firn_schema::{Digest, Manifest, Memo, Outcome, Run, RunUnit, Snapshot};

use crate::{
    Session, digest,
    error::{Error, Result},
    key::{self, Key},
    session::{named_by, roots},
    table::Pages,
};

/// How many outcomes a key remembers. The oldest makes way.
const OUTCOMES_PER_KEY: usize = 8;

/// Records to be committed together.
#[derive(Default)]
pub struct Changes {
    snapshots: Vec<(Digest, Arc<[u8]>)>,
    /// What the manifests among the snapshots name.
    named: Vec<Digest>,
    memos: Vec<(Digest, Memo)>,
    runs: Vec<Run>,
    units: Vec<(String, RunUnit)>,
    size: usize,
}

impl Changes {
    /// Adds a snapshot, and gives its address.
    pub fn add_snapshot(&mut self, bytes: Arc<[u8]>) -> Digest {
        let address = digest(&bytes);
        self.add_hashed_snapshot(address, bytes);
        address
    }

    /// Adds a snapshot whose [`digest`] is known.
    pub fn add_hashed_snapshot(&mut self, address: Digest, bytes: Arc<[u8]>) {
        self.size += bytes.len();
        self.snapshots.push((address, bytes));
    }

    /// Adds a manifest, and gives its address. What it names must be added first, or be in the store.
    pub fn add_manifest(&mut self, manifest: &Snapshot<Manifest>) -> Digest {
        self.named.extend(named_by(manifest));
        self.add_snapshot(manifest.bytes().clone())
    }

    /// Remembers a result. The outcomes of a function join those that the key has.
    pub fn add_memo(&mut self, key: Digest, memo: Memo) {
        self.memos.push((key, memo));
    }

    /// Creates a run, or replaces its head and keeps its units.
    pub fn add_run(&mut self, run: Run) {
        self.runs.push(run);
    }

    /// Adds a unit to a run, or replaces the one of that name.
    pub fn add_unit(&mut self, run: &str, unit: RunUnit) {
        self.units.push((run.into(), unit));
    }

    /// The bytes of the snapshots.
    pub fn size(&self) -> usize {
        self.size
    }

    fn names(&self) -> impl Iterator<Item = Digest> {
        let by_memos = self.memos.iter().flat_map(|(_, memo)| named_by_memo(memo));
        let by_units = self.units.iter().flat_map(|(_, unit)| roots(&unit.artifacts));
        self.named.iter().copied().chain(by_memos).chain(by_units)
    }
}

pub(crate) fn named_by_memo(memo: &Memo) -> Vec<Digest> {
    match memo {
        Memo::Function(outcomes) => outcomes.iter().map(|outcome| outcome.output).collect(),
        Memo::Stage(stage) => vec![stage.manifest],
        Memo::Object(address) | Memo::Facts { manifest: address, .. } => vec![*address],
    }
}

impl Session<'_> {
    /// Writes the changes. They are durable within a second, or once the store is released.
    ///
    /// Nothing is written if they name a snapshot that is neither among them nor in the store, as happens when it was
    /// collected since it was looked up.
    pub fn commit(&self, changes: Changes) -> Result<()> {
        let mut present: HashSet<Digest> = changes.snapshots.iter().map(|&(address, _)| address).collect();
        for address in changes.names() {
            if present.insert(address) && !self.table().contains(&key::snapshot(address))? {
                return Err(Error::Missing(address));
            }
        }
        let snapshots = Pages::new(self.only_new(changes.snapshots)?);

        let _writing = self.shared.begin_writing();
        let mut records = self.merged_memos(changes.memos)?;
        records.extend(self.run_records(changes.runs, changes.units)?);
        self.table().write(snapshots)?;
        self.table().write(Pages::new(records))
    }

    /// Removes the units of a run that `keep` rejects by name.
    pub fn retain_units(&self, run: &str, keep: impl Fn(&str) -> bool) -> Result<()> {
        let _writing = self.shared.begin_writing();
        let keys = self.table().scan(&key::units_of(run)).map(|entry| Ok(entry?.0)).collect::<Result<Vec<_>>>()?;
        let (kept, dropped): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|key| key::names_in(key).is_some_and(|(_, unit)| keep(unit)));
        // The count goes first: a run with more units than it counts is sound.
        let head = Run { units: kept.len() as u32, ..self.run(run)? };
        self.table().write(Pages::new([(key::run(run), Snapshot::new(&head).bytes())]))?;
        dropped.iter().try_for_each(|key| self.table().remove(key))
    }

    /// Removes a run. Its snapshots stay until the next collection.
    pub fn forget(&self, run: &str) -> Result<()> {
        self.retain_units(run, |_| false)?;
        self.table().remove(&key::run(run))
    }

    fn only_new(&self, snapshots: Vec<(Digest, Arc<[u8]>)>) -> Result<Vec<(Key, Arc<[u8]>)>> {
        let mut seen = HashSet::new();
        let mut new = Vec::new();
        for (address, bytes) in snapshots.into_iter().filter(|&(address, _)| seen.insert(address)) {
            let key = key::snapshot(address);
            let was_unreadable = self.shared.unreadable().remove(&key);
            if was_unreadable || !self.table().contains(&key)? {
                new.push((key, bytes));
            }
        }
        Ok(new)
    }

    fn merged_memos(&self, memos: Vec<(Digest, Memo)>) -> Result<Vec<(Key, Arc<[u8]>)>> {
        let mut merged: BTreeMap<Digest, Memo> = BTreeMap::new();
        for (key, mut memo) in memos {
            if let Memo::Function(outcomes) = &mut memo {
                let known =
                    merged.remove(&key).map_or_else(|| unless_damaged(self.memo(key)), |memo| Ok(Some(memo)))?;
                if let Some(Memo::Function(older)) = known {
                    append_distinct(outcomes, older);
                }
            }
            merged.insert(key, memo);
        }
        Ok(merged.iter().map(|(&key, memo)| (key::memo(key), Snapshot::new(memo).bytes().clone())).collect())
    }

    /// The units, between the heads of their runs with the old counts and with the new. So wherever a kill cuts the
    /// write, every unit has a head and no head counts too many.
    fn run_records(&self, runs: Vec<Run>, units: Vec<(String, RunUnit)>) -> Result<Vec<(Key, Arc<[u8]>)>> {
        let mut heads = BTreeMap::new();
        for run in runs {
            let units = self.run_if_any(&run.name)?.map_or(0, |old| old.units);
            heads.insert(run.name.clone(), Run { units, ..run });
        }
        let encode = |(name, head): (&String, &Run)| (key::run(name), Snapshot::new(head).bytes().clone());
        let old_heads: Vec<_> = heads.iter().map(encode).collect();
        let mut records = BTreeMap::new();
        for (run, unit) in units {
            let key = key::unit(&run, &unit.name);
            if !records.contains_key(&key) && !self.table().contains(&key)? {
                match heads.entry(run) {
                    Entry::Occupied(head) => head.into_mut().units += 1,
                    Entry::Vacant(slot) => {
                        let head = self.run(slot.key())?;
                        slot.insert(head).units += 1;
                    }
                }
            }
            records.insert(key, Snapshot::new(&unit).bytes().clone());
        }
        Ok(old_heads.into_iter().chain(records).chain(heads.iter().map(encode)).collect())
    }

    pub(crate) fn run_if_any(&self, name: &str) -> Result<Option<Run>> {
        match self.run(name) {
            Err(Error::NoSuchRun(_)) => Ok(None),
            run => run.map(Some),
        }
    }
}

/// A damaged record that is about to be replaced is as good as none.
fn unless_damaged<T>(record: Result<Option<T>>) -> Result<Option<T>> {
    record.or_else(|error| if error.is_damage() { Ok(None) } else { Err(error) })
}

fn append_distinct(outcomes: &mut Vec<Outcome>, older: Vec<Outcome>) {
    for outcome in older {
        if outcomes.len() < OUTCOMES_PER_KEY && outcomes.iter().all(|newer| newer.notes != outcome.notes) {
            outcomes.push(outcome);
        }
    }
}
