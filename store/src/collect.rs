//! Garbage collection. Deleting from sled frees almost nothing, so what runs need is copied to a new database.

use std::{collections::HashSet, sync::Arc};

use firn_schema::{Digest, Manifest, Memo, Run, RunUnit, Snapshot};

use crate::{
    Store,
    commit::named_by_memo,
    error::{Error, Result},
    folder::Folder,
    key::{self, Key},
    location::Location,
    session::{Record, check_count, decode, named_by, roots},
    table::{PageCache, Pages, Table},
};

/// How many bytes of records are copied at a time.
const COPY_SIZE: usize = 4 << 20;

/// What a collection did.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub snapshots_kept: u64,
    pub snapshots_removed: u64,
}

impl Store {
    /// Removes every snapshot that no run needs, and the results that lead to one.
    ///
    /// A damaged store is refused, since what it needs cannot be told. Other processes wait meanwhile.
    pub fn collect_garbage(&self) -> Result<Collection> {
        self.exclusively(|folder| {
            let bytes_before = folder.size()?;
            let old = Table::open(folder.database())?;
            if old.lost_pages() > 0 {
                return Err(Error::Damaged("its latest commits are lost".into()));
            }
            let live = live_snapshots(&old)?;
            let mut snapshots = in_stored_order(old.scan(key::SNAPSHOTS).collect::<Result<_>>()?);
            let total = snapshots.len();
            snapshots.retain(|(key, _)| key::digest_in(key).is_some_and(|address| live.contains(&address)));
            let kept = snapshots.len();
            let built = Successor::build(folder, |new| copy_live(&old, new, snapshots, &live));
            old.close().and(built)?;
            if kept < total || folder.successor_is_smaller()? {
                folder.promote_successor()?
            } else {
                folder.tidy()?
            }
            let (snapshots_kept, snapshots_removed) = (kept as u64, (total - kept) as u64);
            Ok(Collection { bytes_before, bytes_after: folder.size()?, snapshots_kept, snapshots_removed })
        })
    }
}

fn live_snapshots(table: &Table) -> Result<HashSet<Digest>> {
    let mut cache = PageCache::default();
    let mut live = HashSet::new();
    for entry in table.scan(key::RUNS) {
        let (key, location) = entry?;
        let run = decode::<Run>(&key, table.read(&key, location, &mut cache)?)?.to_record();
        check_count(&run, table.scan(&key::units_of(&run.name)).count())?;
    }
    for entry in table.scan(key::UNITS) {
        let (key, location) = entry?;
        let unit = decode::<RunUnit>(&key, table.read(&key, location, &mut cache)?)?.to_record();
        for stage in unit.artifacts.stages.iter().filter(|stage| !live.contains(&stage.manifest)).collect::<Vec<_>>() {
            live.extend(named_by(&read_snapshot::<Manifest>(table, stage.manifest, &mut cache)?));
        }
        live.extend(roots(&unit.artifacts));
    }
    Ok(live)
}

fn copy_live(old: &Table, new: &mut Successor, snapshots: Vec<(Key, Location)>, live: &HashSet<Digest>) -> Result<()> {
    let mut cache = PageCache::default();
    let runs = old.scan(key::UNITS).chain(old.scan(key::RUNS)).collect::<Result<Vec<_>>>()?;
    for (key, location) in snapshots.into_iter().chain(runs) {
        let bytes = old.read(&key, location, &mut cache)?;
        new.add(key, bytes)?;
    }
    for (key, location) in in_stored_order(old.scan(key::MEMOS).collect::<Result<_>>()?) {
        let memo = decode::<Memo>(&key, old.read(&key, location, &mut cache)?)?.to_record();
        if let Some(memo) = surviving_part(memo, |address| live.contains(&address)) {
            new.add(key, Snapshot::new(&memo).bytes().clone())?;
        }
    }
    Ok(())
}

pub(crate) fn read_snapshot<T: Record>(table: &Table, address: Digest, cache: &mut PageCache) -> Result<Snapshot<T>> {
    let key = key::snapshot(address);
    decode(&key, table.get(&key, cache)?.ok_or(Error::Missing(address))?)
}

/// Sorts records so that reading them visits each page once.
pub(crate) fn in_stored_order(mut records: Vec<(Key, Location)>) -> Vec<(Key, Location)> {
    records.sort_unstable_by_key(|&(_, location)| location);
    records
}

/// The part of a memo that names only snapshots that `survive`.
pub(crate) fn surviving_part(memo: Memo, survives: impl Fn(Digest) -> bool) -> Option<Memo> {
    match memo {
        Memo::Function(mut outcomes) => {
            outcomes.retain(|outcome| survives(outcome.output));
            (!outcomes.is_empty()).then_some(Memo::Function(outcomes))
        }
        _ => named_by_memo(&memo).into_iter().all(survives).then_some(memo),
    }
}

/// A new database that is being filled.
pub(crate) struct Successor {
    table: Table,
    pending: Vec<(Key, Arc<[u8]>)>,
    pending_size: usize,
}

impl Successor {
    pub fn add(&mut self, key: Key, bytes: Arc<[u8]>) -> Result<()> {
        self.pending_size += bytes.len();
        self.pending.push((key, bytes));
        if self.pending_size < COPY_SIZE { Ok(()) } else { self.write_pending() }
    }

    fn write_pending(&mut self) -> Result<()> {
        self.pending_size = 0;
        self.table.write(Pages::new(self.pending.drain(..)))
    }

    /// Builds the successor of the store's database. It is removed again unless `fill` succeeds.
    pub fn build<T>(folder: &Folder, fill: impl FnOnce(&mut Successor) -> Result<T>) -> Result<T> {
        let built = Table::open(folder.successor()).and_then(|table| {
            let mut new = Successor { table, pending: Vec::new(), pending_size: 0 };
            let filled = fill(&mut new).and_then(|value| new.write_pending().map(|()| value));
            new.table.close().and(filled)
        });
        built.or_else(|error| folder.tidy().and(Err(error)))
    }
}
