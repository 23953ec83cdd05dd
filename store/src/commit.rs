//! Writing records.
//!
//! The store's invariant is that whatever a unit names is there. A commit checks that, and writes snapshots before the
//! units that name them, so any part of it that survives a kill is sound. A memo may outlive the snapshots that it
//! names, and then leads to a miss.

use std::{collections::BTreeMap, sync::Arc, time::UNIX_EPOCH};

use firn_schema::{Artifacts, Digest, Manifest, Memo, MemoGroup, Outcome, Run, RunUnit, Snapshot};
use hashbrown::{HashMap, hash_map::Entry};

use crate::{
    Progress, Session, digest,
    error::{Result, unless_damaged},
    key::{Key, Kind, RunId},
    progress::REMOVED,
    record::Encoder,
    session::{StoredUnit, named_by},
};

/// How many outcomes a key remembers. The oldest makes way.
const OUTCOMES_PER_KEY: usize = 8;

/// About how many bytes of memos share a record.
const GROUP_SIZE: usize = 32 << 10;

/// Records to be committed together.
#[derive(Default)]
pub struct Changes {
    snapshots: Vec<(Digest, Arc<[u8]>)>,
    memos: Vec<(Digest, Memo)>,
    runs: BTreeMap<String, Run>,
    /// By the names of run and unit. `None` removes the unit.
    units: BTreeMap<(String, String), Option<RunUnit>>,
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

    /// Adds a manifest, and gives its address.
    pub fn add_manifest(&mut self, manifest: &Snapshot<Manifest>) -> Digest {
        self.add_snapshot(manifest.bytes().clone())
    }

    /// Remembers a result, or notes that it has been used again. The outcomes of a function join those that the key has.
    pub fn add_memo(&mut self, key: Digest, memo: Memo) {
        self.memos.push((key, memo));
    }

    /// Creates a run, or replaces its head and keeps its units.
    pub fn add_run(&mut self, run: Run) {
        self.runs.insert(run.name.clone(), run);
    }

    /// Adds a unit to a run, or replaces the one of that name.
    pub fn add_unit(&mut self, run: &str, unit: RunUnit) {
        self.units.insert((run.into(), unit.name.clone()), Some(unit));
    }

    /// Takes a unit out of a run.
    pub fn remove_unit(&mut self, run: &str, name: &str) {
        self.units.insert((run.into(), name.into()), None);
    }

    /// The bytes of the snapshots.
    pub fn size(&self) -> usize {
        self.size
    }
}

/// The records of one commit, as far as they have been made.
struct Commit<'a> {
    session: &'a Session<'a>,
    changes: &'a Changes,
    records: Encoder,
    /// The snapshots that are among the records or that the store will keep, with the bytes of those among the changes.
    present: HashMap<Digest, Option<&'a Arc<[u8]>>>,
}

impl Session<'_> {
    /// Writes the changes. Other processes see them at once, and a kill does not lose them.
    ///
    /// Nothing is written if a unit needs a snapshot that is neither among them nor in the store, as happens when it
    /// was collected since it was looked up.
    pub fn commit(&self, changes: Changes) -> Result<()> {
        self.store.append(|| {
            let records = self.encode(&changes)?;
            if !records.bytes.is_empty() {
                self.store.folder.check_space(records.bytes.len() as u64)?;
            }
            Ok(records)
        })
    }

    /// The heads and units among the changes, whatever they name.
    pub(crate) fn encode_unchecked(&self, changes: &Changes) -> Result<Encoder> {
        let mut commit = Commit { session: self, changes, records: Encoder::default(), present: HashMap::new() };
        commit.runs()?;
        commit.units();
        Ok(commit.records)
    }

    fn encode(&self, changes: &Changes) -> Result<Encoder> {
        let mut commit = Commit { session: self, changes, records: Encoder::default(), present: HashMap::new() };
        commit.records.bytes.reserve(changes.size / 2);
        for (address, bytes) in &changes.snapshots {
            commit.snapshot(*address, Some(bytes))?;
        }
        commit.memos()?;
        commit.check_units()?;
        commit.runs()?;
        commit.units();
        Ok(commit.records)
    }

    /// Removes a run. Its snapshots stay until the next collection. This works on a full disk.
    pub fn forget(&self, run: &str) -> Result<()> {
        // A run whose head is damaged can be forgotten too.
        unless_damaged(self.run(run))?;
        self.store.writable_folder()?.use_reserve_if_full()?;
        self.store.folder.forget_floor()?;
        self.store.append(|| {
            let mut records = Encoder::default();
            records.data(&[RunId::of(run).key(Kind::Forgotten)], 0, &[]);
            Ok(records)
        })
    }
}

impl<'a> Commit<'a> {
    /// Writes a snapshot unless the store can be relied on to keep it.
    fn snapshot(&mut self, address: Digest, bytes: Option<&'a Arc<[u8]>>) -> Result<()> {
        let Entry::Vacant(entry) = self.present.entry(address) else { return Ok(()) };
        entry.insert(bytes);
        let key = Key::snapshot(address);
        if self.session.store.locate_reliable(key)?.is_none() {
            self.records.data(&[key], 0, &bytes.cloned().map_or_else(|| self.session.bytes(address), Ok)?);
        }
        Ok(())
    }

    /// Keeps the order in which they were made, since those of one stage compress well and are read together.
    fn memos(&mut self) -> Result<()> {
        let (mut keys, mut memos, mut indices) = (Vec::new(), Vec::<Memo>::new(), HashMap::new());
        let of_functions = self.changes.memos.iter().filter(|(_, memo)| matches!(memo, Memo::Function(_)));
        let mut stored = self.session.memos(&Vec::from_iter(of_functions.map(|&(key, _)| key)))?.into_iter();
        for (key, memo) in &self.changes.memos {
            let (mut memo, index) = (memo.clone(), *indices.entry(key).or_insert(memos.len()));
            if let Memo::Function(outcomes) = &mut memo
                && let Some(Memo::Function(older)) = memos.get(index).cloned().or(stored.next().flatten())
            {
                append_distinct(outcomes, older);
            }
            match memos.get_mut(index) {
                Some(earlier) => *earlier = memo,
                None => _ = (keys.push(Key::memo(*key)), memos.push(memo)),
            }
        }
        let used = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let (mut pending, mut start, mut size) = (Vec::new(), 0, 0);
        for (end, memo) in (1..).zip(memos) {
            size += size_of_memo(&memo);
            pending.push(memo);
            if size >= GROUP_SIZE || end == keys.len() {
                let group = MemoGroup { used, memos: std::mem::take(&mut pending) };
                self.records.data(&keys[start..end], 0, Snapshot::of_record(group, size + 64).bytes());
                (start, size) = (end, 0);
            }
        }
        Ok(())
    }

    fn runs(&mut self) -> Result<()> {
        for (name, run) in &self.changes.runs {
            // A head that cannot be read may have been a named run's.
            let was_automatic = unless_damaged(self.session.run_if_any(name))?
                .is_some_and(|stored| stored.is_none_or(|stored| stored.is_automatic));
            let is_automatic = was_automatic && self.session.store.has_automatic_runs;
            let head = Snapshot::new(&Run { is_automatic, ..run.clone() });
            self.records.data(&[RunId::of(name).key(Kind::Run)], 0, head.bytes());
        }
        Ok(())
    }

    fn check_units(&mut self) -> Result<()> {
        let mut checked_run = None;
        for ((run, name), unit) in &self.changes.units {
            let Some(unit) = unit else { continue };
            if checked_run.replace(run) != Some(run) && !self.changes.runs.contains_key(run) {
                unless_damaged(self.session.run(run))?;
            }
            // What the stored unit names needs no check, since no collection removes it.
            let stored = unless_damaged(self.session.unit(run, name))?.flatten();
            let kept = stored.filter(|_| !self.session.store.reader.has_met_damage()).map(|it| it.artifacts);
            self.require(&unit.artifacts, &kept.unwrap_or_default())?;
        }
        Ok(())
    }

    fn units(&mut self) {
        for ((run, name), unit) in &self.changes.units {
            let Some(unit) = unit else { continue };
            let record = Snapshot::<StoredUnit>::new(&(run.clone(), unit.clone()));
            self.records.data(&[RunId::of(run).unit(name)], Progress::of(unit).to_tag(), record.bytes());
        }
        // These come last, so that a kill in the middle of a renaming leaves the unit under both names.
        for ((run, name), _) in self.changes.units.iter().filter(|(_, unit)| unit.is_none()) {
            self.records.data(&[RunId::of(run).unit(name)], REMOVED, &[]);
        }
    }

    /// Makes sure of every snapshot that a unit needs. One that a collection might remove is written again.
    fn require(&mut self, needed: &Artifacts, kept: &Artifacts) -> Result<()> {
        let session = self.session;
        for address in needed.stages.iter().filter(|stage| !kept.stages.contains(stage)).map(|stage| stage.manifest) {
            let manifest =
                self.present.get(&address).copied().flatten().and_then(|it| Snapshot::from_bytes(it.clone()).ok());
            let manifest = manifest.map_or_else(|| session.snapshot(address), Ok)?;
            named_by(&manifest).chain([address]).try_for_each(|it| self.snapshot(it, None))?;
        }
        let object = needed.object.filter(|_| needed.object != kept.object);
        object.map_or(Ok(()), |address| self.snapshot(address, None))
    }
}

/// Roughly, when it is archived.
fn size_of_memo(memo: &Memo) -> usize {
    const FIXED: usize = 32;
    match memo {
        Memo::Function(outcomes) => FIXED + outcomes.iter().map(|it| FIXED + it.notes.len()).sum::<usize>(),
        Memo::Facts { facts, .. } => FIXED + facts.len(),
        Memo::Stage(_) | Memo::Object(_) => FIXED,
    }
}

fn append_distinct(outcomes: &mut Vec<Outcome>, older: Vec<Outcome>) {
    for outcome in older {
        if outcomes.len() < OUTCOMES_PER_KEY && outcomes.iter().all(|newer| newer.notes != outcome.notes) {
            outcomes.push(outcome);
        }
    }
}
