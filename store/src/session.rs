//! Reading typed records.

use std::{
    cell::RefCell,
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
};

use firn_schema::{Artifacts, Digest, Manifest, Memo, MemoGroup, Run, RunUnit, Snapshot, unarchive};
use hashbrown::HashMap;
use rkyv::{
    Archive, Deserialize,
    api::high::{HighDeserializer, HighValidator},
    bytecheck::CheckBytes,
    rancor,
};

use crate::{
    Progress, Store,
    error::{Error, Result, unless_damaged},
    index::Entry,
    key::{Key, Kind, RunId},
    progress::REMOVED,
    record::{Framed, Location, Position},
};

/// One thread's access to the store. It locks nothing, so it may also see commits that come after its start.
pub struct Session<'store> {
    pub(crate) store: &'store Store,
    /// Memos that have been read. Those that were written together tend to be read together.
    groups: RefCell<HashMap<Position, CachedGroup>>,
}

/// The keys of some memos, and the memos.
type CachedGroup = (Vec<Key>, Snapshot<MemoGroup>);

const MOST_CACHED_GROUPS: usize = 256;

/// Remembers a deferred snapshot that could not be read.
#[derive(Clone, Default)]
pub struct ReadFailure(Arc<OnceLock<Digest>>);

impl ReadFailure {
    /// An error if there was one.
    pub fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |address| Err(Error::Damaged(format!("snapshot {address} cannot be read"))))
    }
}

/// What a store holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub runs: u64,
    pub units: u64,
    pub snapshots: u64,
    /// Before compression.
    pub snapshot_bytes: u64,
    pub results: u64,
    pub disk_bytes: u64,
}

/// A record that can be checked and copied out of stored bytes.
pub trait Record: Archive<Archived: Readable<Self>> + Sized {}
impl<T: Archive<Archived: Readable<T>>> Record for T {}

/// The stored form of the record `T`.
pub trait Readable<T>:
    for<'a> CheckBytes<HighValidator<'a, rancor::Error>> + Deserialize<T, HighDeserializer<rancor::Panic>>
{
}
impl<T, A> Readable<T> for A where
    A: for<'a> CheckBytes<HighValidator<'a, rancor::Error>> + Deserialize<T, HighDeserializer<rancor::Panic>>
{
}

/// A unit with the name of its run, which lets a repair tell whose it is if the run's head is lost.
pub(crate) type StoredUnit = (String, RunUnit);

/// The contents of a record, unless they are no `T`.
pub(crate) fn decode<T: Record>(record: Framed) -> Option<Snapshot<T>> {
    Snapshot::from_bytes(record.contents()?).ok()
}

fn checked<T: Record>(address: Digest, bytes: Arc<[u8]>) -> Result<Snapshot<T>> {
    let snapshot = Snapshot::from_bytes(bytes).map_err(|_| Error::Damaged(format!("snapshot {address} is malformed")));
    Ok(snapshot?.at_address(address))
}

impl<'store> Session<'store> {
    pub(crate) fn new(store: &'store Store) -> Self {
        Session { store, groups: RefCell::default() }
    }

    fn locate(&self, key: Key) -> Result<Option<Location>> {
        self.store.ask(|view| view.get(key))
    }

    fn entries(&self, keys: RangeInclusive<Key>) -> Result<Vec<Entry>> {
        self.store.ask(|view| view.range(keys.clone()).collect())
    }

    /// The bytes with this address, checked against it.
    pub fn bytes(&self, address: Digest) -> Result<Arc<[u8]>> {
        let location = self.locate(Key::snapshot(address))?.ok_or(Error::Missing(address))?;
        self.store.reader.snapshot(address, location)
    }

    /// The snapshot with this address.
    pub fn snapshot<T: Record>(&self, address: Digest) -> Result<Snapshot<T>> {
        checked(address, self.bytes(address)?)
    }

    /// The same, to be read only when it is [loaded](Snapshot::load), unless it is gone already. If it cannot be read
    /// then, `failure` says so.
    pub fn deferred_snapshot<T: Record>(&self, address: Digest, failure: &ReadFailure) -> Result<Option<Snapshot<T>>> {
        let Some(location) = self.locate(Key::snapshot(address))? else { return Ok(None) };
        let (reader, failure) = (self.store.reader.clone(), failure.clone());
        let fetch = move || {
            let snapshot = reader.snapshot(address, location).and_then(|bytes| checked(address, bytes));
            snapshot.inspect_err(|_| _ = failure.0.set(address)).ok()
        };
        Ok(Some(Snapshot::deferred(address, location.plain_length as usize, fetch)))
    }

    /// What is remembered under `key`. A memo that is damaged is as good as none.
    pub fn memo(&self, key: Digest) -> Result<Option<Memo>> {
        let key = Key::memo(key);
        self.locate(key)?.map_or(Ok(None), |location| self.memo_at(key, location))
    }

    /// What is remembered under each key. Reading them in the order of the disk visits each group once.
    pub fn memos(&self, keys: &[Digest]) -> Result<Vec<Option<Memo>>> {
        let mut found = Vec::new();
        for (index, &key) in keys.iter().enumerate() {
            found.extend(self.locate(Key::memo(key))?.map(|location| (location, index)));
        }
        found.sort_unstable();
        let mut memos = vec![None; keys.len()];
        for (location, index) in found {
            memos[index] = self.memo_at(Key::memo(keys[index]), location)?;
        }
        Ok(memos)
    }

    /// Visits every memo in the store.
    pub(crate) fn each_memo(&self, mut visit: impl FnMut(Digest, Memo) -> Result<()>) -> Result<()> {
        let mut entries = self.entries(Key::all_of(Kind::Memo))?;
        entries.sort_unstable_by_key(|&(key, location)| (location, key));
        for (key, location) in entries {
            self.memo_at(key, location)?.map_or(Ok(()), |memo| visit(key.digest(), memo))?;
        }
        Ok(())
    }

    fn memo_at(&self, key: Key, location: Location) -> Result<Option<Memo>> {
        let mut groups = self.groups.borrow_mut();
        if !groups.contains_key(&location.position) {
            if groups.len() >= MOST_CACHED_GROUPS {
                groups.clear();
            }
            let group = self.store.reader.read(key, location, |it| Some((it.keys().collect(), decode(it)?)))?;
            groups.extend(group.map(|group| (location.position, group)));
        }
        let Some((keys, group)) = groups.get(&location.position) else { return Ok(None) };
        Ok(keys.iter().position(|&own| own == key).and_then(|index| group.view().memos.get(index)).map(unarchive))
    }

    /// Tells the records that a run has from those that it had before it was forgotten, or that remove a unit.
    fn is_present(&self, run: RunId) -> Result<impl Fn(&Location) -> bool + use<>> {
        let forgotten = self.locate(run.key(Kind::Forgotten))?;
        Ok(move |&location: &Location| Some(location) > forgotten && location.tag != REMOVED)
    }

    fn run_record<T: Record>(&self, (key, location): Entry, what: impl FnOnce() -> String) -> Result<T> {
        let record = self.store.reader.read(key, location, decode::<T>)?;
        record.map(|it| it.to_record()).ok_or_else(|| Error::Damaged(format!("{} cannot be read", what())))
    }

    fn unit_at(&self, run: &str, entry: Entry) -> Result<RunUnit> {
        self.run_record::<StoredUnit>(entry, || format!("a unit of run `{run}`")).map(|(_, unit)| unit)
    }

    fn unit_entries(&self, run: RunId, keys: RangeInclusive<Key>) -> Result<Vec<Entry>> {
        let (is_present, mut entries) = (self.is_present(run)?, self.entries(keys)?);
        entries.retain(|(_, location)| is_present(location));
        Ok(entries)
    }

    fn units_among(&self, run: &str, keys: RangeInclusive<Key>) -> Result<Vec<RunUnit>> {
        // A collection may remove a record that was replaced just after it was looked up.
        let read =
            || self.unit_entries(RunId::of(run), keys.clone())?.into_iter().map(|it| self.unit_at(run, it)).collect();
        let mut units: Vec<RunUnit> = self.retrying(read)?;
        units.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(units)
    }

    fn retrying<T>(&self, read: impl Fn() -> Result<T>) -> Result<T> {
        unless_damaged(read())?.map_or_else(|| self.store.catch_up().and_then(|()| read()), Ok)
    }

    /// Every run, by name.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let mut runs = self.retrying(|| {
            let mut runs: Vec<Run> = Vec::new();
            for (key, location) in self.entries(Key::all_of(Kind::Run))? {
                if self.is_present(key.run().expect("it is the key of a run"))?(&location) {
                    runs.push(self.run_record((key, location), || "the head of a run".into())?);
                }
            }
            Ok(runs)
        })?;
        runs.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(runs)
    }

    /// The run with this name.
    pub fn run(&self, name: &str) -> Result<Run> {
        self.run_if_any(name)?.ok_or_else(|| Error::NoSuchRun(name.into()))
    }

    pub(crate) fn run_if_any(&self, name: &str) -> Result<Option<Run>> {
        let (id, key) = (RunId::of(name), RunId::of(name).key(Kind::Run));
        self.retrying(|| {
            let location = self.locate(key)?.filter(self.is_present(id)?);
            location.map(|location| self.run_record((key, location), || format!("run `{name}`"))).transpose()
        })
    }

    /// A run's units, by name. There are none if there is no such run.
    pub fn units(&self, run: &str) -> Result<Vec<RunUnit>> {
        self.units_among(run, RunId::of(run).units())
    }

    /// Any one of a run's units. The others are not read.
    pub fn sample_unit(&self, run: &str) -> Result<Option<RunUnit>> {
        let first = || Ok::<_, Error>(self.unit_entries(RunId::of(run), RunId::of(run).units())?.into_iter().next());
        self.retrying(|| first()?.map(|entry| self.unit_at(run, entry)).transpose())
    }

    /// Those of a run's units whose names end in the same file name as this one. The others are not read.
    pub fn namesakes(&self, run: &str, name: &str) -> Result<Vec<RunUnit>> {
        let file_name = |name: &str| std::path::Path::new(name).file_name().map(std::ffi::OsStr::to_owned);
        let mut units = self.units_among(run, RunId::of(run).namesakes(name))?;
        units.retain(|unit| file_name(&unit.name) == file_name(name));
        Ok(units)
    }

    /// How far each of a run's units has come, in no order. This takes no reading of their records.
    pub fn progress(&self, run: &str) -> Result<Vec<Progress>> {
        let entries = self.unit_entries(RunId::of(run), RunId::of(run).units())?;
        Ok(entries.into_iter().map(|(_, location)| Progress::from_tag(location.tag)).collect())
    }

    /// One unit of a run.
    pub fn unit(&self, run: &str, name: &str) -> Result<Option<RunUnit>> {
        let (id, key) = (RunId::of(run), RunId::of(run).unit(name));
        self.retrying(|| {
            let location = self.locate(key)?.filter(self.is_present(id)?);
            location.map(|location| self.unit_at(run, (key, location))).transpose()
        })
    }

    /// The address of every snapshot that a unit needs, each manifest after what it names.
    pub(crate) fn closure(&self, artifacts: &Artifacts) -> Result<Vec<Digest>> {
        let mut addresses = Vec::new();
        for stage in &artifacts.stages {
            addresses.extend(named_by(&self.snapshot(stage.manifest)?).chain([stage.manifest]));
        }
        addresses.extend(artifacts.object);
        Ok(addresses)
    }

    /// Counts what the store holds.
    pub fn statistics(&self) -> Result<Statistics> {
        let measure = |kind| {
            let add = |(count, bytes), entry: Result<Entry>| Ok((count + 1, bytes + u64::from(entry?.1.plain_length)));
            self.store.ask(|view| view.range(Key::all_of(kind)).try_fold((0, 0), add))
        };
        let (runs, (snapshots, snapshot_bytes)) = (self.runs()?, measure(Kind::Snapshot)?);
        Ok(Statistics {
            runs: runs.len() as u64,
            units: runs.iter().map(|run| Ok(self.progress(&run.name)?.len() as u64)).sum::<Result<_>>()?,
            snapshots,
            snapshot_bytes,
            results: measure(Kind::Memo)?.0,
            disk_bytes: self.store.folder.size()?,
        })
    }
}

/// The snapshots that a manifest names.
pub(crate) fn named_by(manifest: &Snapshot<Manifest>) -> impl Iterator<Item = Digest> {
    let manifest = manifest.view();
    std::iter::once(&manifest.unit).chain(manifest.functions.iter().map(|entry| &entry.snapshot)).map(|it| Digest(it.0))
}

/// The snapshots that a memo names itself.
pub(crate) fn named_by_memo(memo: &Memo) -> Vec<Digest> {
    match memo {
        Memo::Function(outcomes) => outcomes.iter().map(|outcome| outcome.output).collect(),
        Memo::Stage(stage) => vec![stage.manifest],
        Memo::Object(address) | Memo::Facts { manifest: address, .. } => vec![*address],
    }
}
