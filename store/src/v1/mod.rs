//! Upgrades the stores and packs of format 1.
//!
//! Runs are copied with every snapshot that they need. A graph is written anew and so gets another address, and with it
//! each manifest that names it. Results are left behind: their keys cover the build that wrote them.

mod database;
mod pack;
mod records;
mod stages;

use std::{collections::BTreeMap, path::Path};

use firn_schema::{Code, Digest, Function, Manifest, RunUnit, Snapshot, Unit};
use hashbrown::HashMap;

use crate::{
    Changes, Record, Store,
    error::{Error, Result},
    pack::bad,
};

/// The number of the stage whose snapshots are machine code.
const EMIT: usize = 6;

/// The contents of an old store or pack.
struct Old<S> {
    runs: Vec<records::Run>,
    /// Each with the name of its run.
    units: Vec<(String, records::RunUnit)>,
    snapshots: S,
}

trait Snapshots {
    /// `None` if the snapshot is lost.
    fn get(&mut self, address: Digest) -> Result<Option<Vec<u8>>>;
}

/// Adds the runs of the old database in this folder to a store, and names what could not be read.
pub(crate) fn copy_database(folder: &Path, to: &Store) -> Result<Vec<String>> {
    let mut damage = Vec::new();
    database::open(folder, &mut damage)?.map_or(Ok(()), |old| copy(old, to, &mut damage))?;
    Ok(damage)
}

/// Writes an old pack again as one of today's format.
pub(crate) fn upgrade_pack(old: &Path, new: &Path, scratch: &Store) -> Result<()> {
    let mut damage = Vec::new();
    copy(pack::open(old)?, scratch, &mut damage)?;
    if let Some(problem) = damage.first() {
        return Err(bad(&format!("{}: {problem}", old.display())));
    }
    let runs = Vec::from_iter(scratch.session()?.runs()?.into_iter().map(|run| run.name));
    scratch.export(&runs, new)
}

fn copy(Old { runs, units, snapshots }: Old<impl Snapshots>, to: &Store, damage: &mut Vec<String>) -> Result<()> {
    let mut runs = BTreeMap::from_iter(runs.into_iter().map(|run| (run.name.clone(), (run, Vec::new()))));
    for (run, unit) in units {
        let lost = |run: &String| {
            damage.push(format!("run `{run}` has lost its head"));
            (records::Run::named(run), Vec::new())
        };
        runs.entry(run).or_insert_with_key(lost).1.push(unit);
    }
    let mut copier = Copier { snapshots, addresses: HashMap::new(), changes: Changes::default() };
    for (name, (run, units)) in runs {
        if units.len() < run.units as usize {
            let lost = run.units as usize - units.len();
            damage.push(format!("run `{name}` has lost {lost} of its {} units", run.units));
        }
        copier.changes.add_run(stages::upgrade_run(run.into()));
        for unit in units {
            let place = format!("unit `{}` of run `{name}`", unit.name);
            let mut unit = RunUnit::from(unit);
            let had = unit.artifacts.stages.len();
            if !copier.unit(&mut unit)? {
                let kept = unit.artifacts.stages.len();
                damage.push(format!("{place} has lost snapshots; {kept} of its {had} stages are whole"));
            }
            copier.changes.add_unit(&name, stages::upgrade_unit(unit));
            to.commit(std::mem::take(&mut copier.changes))?;
        }
    }
    to.commit(copier.changes)
}

struct Copier<S> {
    snapshots: S,
    /// The new address of each snapshot that has been copied, by its old one.
    addresses: HashMap<Digest, Digest>,
    changes: Changes,
}

impl<S: Snapshots> Copier<S> {
    /// Gives false if snapshots are lost. The unit then ends with its last whole stage.
    fn unit(&mut self, unit: &mut RunUnit) -> Result<bool> {
        let object = unit.artifacts.object.take();
        for (stage, mut finished) in std::mem::take(&mut unit.artifacts.stages).into_iter().enumerate() {
            let Some(manifest) = unless_lost(self.manifest(finished.manifest, stage))? else {
                unit.efforts.truncate(stage);
                return Ok(false);
            };
            finished.manifest = manifest;
            unit.artifacts.stages.push(finished);
        }
        unit.artifacts.object = object.map_or(Ok(None), |address| unless_lost(self.verbatim(address)))?;
        Ok(unit.artifacts.object == object)
    }

    fn manifest(&mut self, address: Digest, stage: usize) -> Result<Digest> {
        self.copy(address, |copier, bytes| {
            let mut manifest = Manifest::from(decode::<records::Manifest>(&bytes).ok_or(Error::Missing(address))?);
            manifest.unit = copier.unit_record(manifest.unit)?;
            for entry in &mut manifest.functions {
                let copy = if stage == EMIT { Copier::code } else { Copier::graph };
                entry.snapshot = copy(copier, entry.snapshot)?;
            }
            Ok(copier.changes.add_manifest(&Snapshot::new(&manifest)))
        })
    }

    fn graph(&mut self, address: Digest) -> Result<Digest> {
        self.copy(address, |copier, bytes| {
            let function = Function::from(decode::<records::Function>(&bytes).ok_or(Error::Missing(address))?);
            Ok(copier.changes.add_snapshot(Snapshot::new(&function).bytes().clone()))
        })
    }

    fn unit_record(&mut self, address: Digest) -> Result<Digest> {
        self.copy(address, |copier, bytes| {
            let unit = Unit::from(decode::<records::Unit>(&bytes).ok_or(Error::Missing(address))?);
            Ok(copier.changes.add_snapshot(Snapshot::new(&unit).bytes().clone()))
        })
    }

    fn code(&mut self, address: Digest) -> Result<Digest> {
        self.copy(address, |copier, bytes| {
            let code = Code::from(decode::<records::Code>(&bytes).ok_or(Error::Missing(address))?);
            Ok(copier.changes.add_snapshot(Snapshot::new(&code).bytes().clone()))
        })
    }

    fn verbatim(&mut self, address: Digest) -> Result<Digest> {
        self.copy(address, |copier, bytes| Ok(copier.changes.add_snapshot(bytes.into())))
    }

    fn copy(&mut self, address: Digest, add: impl FnOnce(&mut Self, Vec<u8>) -> Result<Digest>) -> Result<Digest> {
        if let Some(&new) = self.addresses.get(&address) {
            return Ok(new);
        }
        let bytes = self.snapshots.get(address)?.filter(|bytes| Digest::of(bytes) == address);
        let new = add(self, bytes.ok_or(Error::Missing(address))?)?;
        self.addresses.insert(address, new);
        Ok(new)
    }
}

fn unless_lost<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if let Error::Missing(_) = error { Ok(None) } else { Err(error) })
}

/// `None` if the bytes are no `T`.
fn decode<T: Record>(bytes: &[u8]) -> Option<T> {
    rkyv::access::<T::Archived, rkyv::rancor::Error>(bytes).ok().map(firn_schema::unarchive)
}
