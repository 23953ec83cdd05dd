//! Reading typed records.

use std::{
    cell::RefCell,
    sync::{Arc, RwLockReadGuard},
};

use firn_schema::{Artifacts, Digest, Manifest, Memo, Run, RunUnit, Snapshot};
use rkyv::{
    Archive, Deserialize,
    api::high::{HighDeserializer, HighValidator},
    bytecheck::CheckBytes,
    rancor,
};

use crate::{
    digest,
    error::{Error, Result},
    key,
    store::{Shared, Tenure},
    table::{PageCache, Table, damaged},
};

/// One thread's access to the database. While it lives, no other process can change the store.
pub struct Session<'store> {
    pub(crate) shared: &'store Shared,
    tenure: RwLockReadGuard<'store, Option<Tenure>>,
    cache: RefCell<PageCache>,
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

/// Checks the layout of the record that was read from `key`.
pub(crate) fn decode<T: Record>(key: &[u8], bytes: Arc<[u8]>) -> Result<Snapshot<T>> {
    Snapshot::from_bytes(bytes).map_err(|_| damaged(key, "is malformed"))
}

impl<'store> Session<'store> {
    pub(crate) fn new(shared: &'store Shared, tenure: RwLockReadGuard<'store, Option<Tenure>>) -> Self {
        Session { shared, tenure, cache: RefCell::default() }
    }

    pub(crate) fn table(&self) -> &Table {
        &self.tenure.as_ref().expect("a session starts with the database open").table
    }

    fn get(&self, key: &[u8]) -> Result<Option<Arc<[u8]>>> {
        self.table().get(key, &mut self.cache.borrow_mut())
    }

    fn record<T: Record>(&self, key: &[u8]) -> Result<Option<T>> {
        self.get(key)?.map(|bytes| Ok(decode::<T>(key, bytes)?.to_record())).transpose()
    }

    fn records<T: Record>(&self, prefix: &[u8]) -> Result<Vec<T>> {
        let read = |(key, location): (key::Key, _)| {
            let bytes = self.table().read(&key, location, &mut self.cache.borrow_mut())?;
            Ok(decode::<T>(&key, bytes)?.to_record())
        };
        self.table().scan(prefix).map(|entry| read(entry?)).collect()
    }

    /// The bytes with this address, checked against it.
    pub fn bytes(&self, address: Digest) -> Result<Arc<[u8]>> {
        let key = key::snapshot(address);
        let checked = self.get(&key).and_then(|bytes| match bytes {
            Some(bytes) if digest(&bytes) == address => Ok(bytes),
            Some(_) => Err(damaged(&key, "has changed")),
            None => Err(Error::Missing(address)),
        });
        if let Err(Error::Damaged(_)) = checked {
            self.shared.unreadable().insert(key);
        }
        checked
    }

    /// The snapshot with this address.
    pub fn snapshot<T: Record>(&self, address: Digest) -> Result<Snapshot<T>> {
        decode(&key::snapshot(address), self.bytes(address)?)
    }

    /// What is remembered under `key`.
    pub fn memo(&self, key: Digest) -> Result<Option<Memo>> {
        self.record(&key::memo(key))
    }

    /// What is remembered under each key. Reading them in the order of the disk visits each page once.
    pub fn memos(&self, keys: &[Digest]) -> Vec<Result<Option<Memo>>> {
        let mut found = Vec::new();
        let mut memos = Vec::from_iter(keys.iter().enumerate().map(|(index, &key)| {
            found.extend(self.table().locate(&key::memo(key))?.map(|location| (location, index)));
            Ok(None)
        }));
        found.sort_unstable();
        for (location, index) in found {
            let key = key::memo(keys[index]);
            let bytes = self.table().read(&key, location, &mut self.cache.borrow_mut());
            memos[index] = bytes.and_then(|bytes| Ok(Some(decode::<Memo>(&key, bytes)?.to_record())));
        }
        memos
    }

    /// Every run, by name.
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.records(key::RUNS)
    }

    /// The run with this name.
    pub fn run(&self, name: &str) -> Result<Run> {
        self.record(&key::run(name))?.ok_or_else(|| Error::NoSuchRun(name.into()))
    }

    /// A run's units, by name. There are none if there is no such run.
    pub fn units(&self, run: &str) -> Result<Vec<RunUnit>> {
        let units = self.records(&key::units_of(run))?;
        self.record(&key::run(run))?.map_or(Ok(()), |head| check_count(&head, units.len()))?;
        Ok(units)
    }

    /// The names of a run's units, which takes no reading of their records.
    pub fn unit_names(&self, run: &str) -> Result<Vec<String>> {
        let name = |(key, _): (key::Key, _)| key::names_in(&key).unwrap_or_default().1.to_owned();
        self.table().scan(&key::units_of(run)).map(|entry| entry.map(name)).collect()
    }

    /// One unit of a run.
    pub fn unit(&self, run: &str, name: &str) -> Result<Option<RunUnit>> {
        self.record(&key::unit(run, name))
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
        let measure = |prefix| {
            let mut entries = self.table().scan(prefix);
            entries.try_fold((0, 0), |(count, bytes), entry| Ok((count + 1, bytes + u64::from(entry?.1.length))))
        };
        let (snapshots, snapshot_bytes) = measure(key::SNAPSHOTS)?;
        Ok(Statistics {
            runs: measure(key::RUNS)?.0,
            units: measure(key::UNITS)?.0,
            snapshots,
            snapshot_bytes,
            results: measure(key::MEMOS)?.0,
            disk_bytes: self.shared.folder.size()?,
        })
    }
}

/// Notices that a run has fewer units than its head counts.
pub(crate) fn check_count(run: &Run, found: usize) -> Result<()> {
    match (run.units as usize).saturating_sub(found) {
        0 => Ok(()),
        lost => Err(Error::Damaged(format!("run `{}` has lost {lost} of its {} units", run.name, run.units))),
    }
}

/// The snapshots that a manifest names.
pub(crate) fn named_by(manifest: &Snapshot<Manifest>) -> impl Iterator<Item = Digest> {
    let manifest = manifest.view();
    std::iter::once(&manifest.unit).chain(manifest.functions.iter().map(|entry| &entry.snapshot)).map(|it| Digest(it.0))
}

/// The snapshots that artifacts name themselves, leaving out those that their manifests name.
pub(crate) fn roots(artifacts: &Artifacts) -> impl Iterator<Item = Digest> {
    artifacts.stages.iter().map(|stage| stage.manifest).chain(artifacts.object)
}
