//! Finding damage, and keeping what is sound.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use firn_schema::{Artifacts, Digest, Manifest, Memo, Run, RunUnit, Snapshot};

use crate::{
    Store,
    collect::{Successor, in_stored_order, read_snapshot, surviving_part},
    digest,
    error::{Error, Result},
    folder::Folder,
    key::{self, Key},
    session::{Record, decode, named_by},
    table::{PageCache, Table},
};

/// One thing that is wrong with a store, in words.
type Damage = String;

/// What a repair found and did.
#[derive(Debug, Default)]
pub struct Repair {
    pub damage: Vec<Damage>,
    /// Where the damaged database is kept, if there was damage.
    pub set_aside: Option<PathBuf>,
}

impl Store {
    /// Reads every record, checks it against its hash, and checks that all that it names is there.
    pub fn verify(&self) -> Result<Vec<Damage>> {
        self.exclusively(|folder| {
            let (table, mut damage) = open_or_salvage(folder)?;
            let surveyed = survey(&table, &mut damage, &mut |_, _| Ok(()));
            surveyed.and(close(table, &mut damage)).and(folder.tidy()).map(|()| damage)
        })
    }

    /// Like [`Store::verify`], and if there is damage, rebuilds the store from what is sound. Each unit falls back
    /// to its last whole stage. The damaged database is kept.
    pub fn repair(&self) -> Result<Repair> {
        self.exclusively(|folder| {
            let (table, mut damage) = open_or_salvage(folder)?;
            let mut built = survey(&table, &mut damage, &mut |_, _| Ok(()));
            let is_damaged = !damage.is_empty();
            if is_damaged && built.is_ok() {
                built =
                    Successor::build(folder, |new| survey(&table, &mut damage, &mut |key, bytes| new.add(key, bytes)));
            }
            built.and(close(table, &mut damage))?;
            let set_aside = is_damaged.then(|| folder.promote_successor_and_set_aside()).transpose()?;
            Ok(Repair { damage, set_aside })
        })
    }
}

/// The database, or if sled cannot list all its runs and units, a salvaged copy and the reason.
fn open_or_salvage(folder: &Folder) -> Result<(Table, Vec<Damage>)> {
    let opened = Table::open(folder.database()).and_then(|table| {
        let unlisted = [key::RUNS, key::UNITS].into_iter().find_map(|prefix| table.scan(prefix).find_map(Result::err));
        match unlisted {
            Some(error) => Err(error).inspect_err(|_| _ = table.close()),
            None => Ok(table),
        }
    });
    match opened {
        Err(Error::Damaged(problem)) => Ok((Table::salvage(&folder.database(), folder.salvage())?, vec![problem])),
        opened => Ok((opened?, Vec::new())),
    }
}

fn close(table: Table, damage: &mut Vec<Damage>) -> Result<()> {
    match table.close() {
        Err(Error::Damaged(problem)) => damage.push(problem),
        closed => closed?,
    }
    Ok(())
}

type Keep<'a> = dyn FnMut(Key, Arc<[u8]>) -> Result<()> + 'a;

/// Hands every sound record to `keep`, and adds the rest to `damage`: runs and units first, since they matter most.
fn survey(table: &Table, damage: &mut Vec<Damage>, keep: &mut Keep) -> Result<()> {
    let mut survey = Survey { table, cache: PageCache::default(), sound: HashSet::new(), damage: Vec::new() };
    if table.lost_pages() > 0 {
        damage.push(format!("the last {} pages that were written are lost", table.lost_pages()));
    }
    survey.snapshots(keep)?;
    survey.memos(keep)?;
    let of_snapshots = std::mem::take(&mut survey.damage);
    let runs = survey.runs(keep)?;
    // In a sound store, a sealed name without a run is only a `forget` that was killed.
    if !(damage.is_empty() && of_snapshots.is_empty() && survey.damage.is_empty()) {
        let lost = table.sealed_runs().into_iter().filter(|name| !runs.contains(name));
        damage.extend(lost.map(|name| format!("run `{name}` is lost")));
    }
    damage.extend(survey.damage.into_iter().chain(of_snapshots));
    let mut told = HashSet::new();
    damage.retain(|damage| told.insert(damage.clone()));
    Ok(())
}

struct Survey<'a> {
    table: &'a Table,
    cache: PageCache,
    /// The snapshots that match their addresses.
    sound: HashSet<Digest>,
    damage: Vec<Damage>,
}

impl Survey<'_> {
    fn snapshots(&mut self, keep: &mut Keep) -> Result<()> {
        self.each_record(key::SNAPSHOTS, |survey, key, bytes| {
            let address = digest(&bytes);
            if key::digest_in(&key) != Some(address) {
                survey.note(&key, "has changed");
                return Ok(());
            }
            survey.sound.insert(address);
            keep(key, bytes)
        })
    }

    fn memos(&mut self, keep: &mut Keep) -> Result<()> {
        self.each_decoded(key::MEMOS, |survey, key, memo: Memo| {
            let part = match &memo {
                Memo::Stage(stage) => survey.is_whole(stage.manifest).then(|| memo.clone()),
                _ => surviving_part(memo.clone(), |address| survey.sound.contains(&address)),
            };
            if part.as_ref() != Some(&memo) {
                survey.note(&key, "names a snapshot that is lost");
            }
            part.map_or(Ok(()), |part| keep(key, Snapshot::new(&part).bytes().clone()))
        })
    }

    /// Gives the names of the runs that are kept.
    fn runs(&mut self, keep: &mut Keep) -> Result<HashSet<String>> {
        let mut found: BTreeMap<String, (u32, u8)> = BTreeMap::new();
        self.each_decoded(key::UNITS, |survey, key, mut unit: RunUnit| {
            let whole = survey.whole_part(&unit.artifacts);
            let (count, until) = found.entry(key::names_in(&key).unwrap_or_default().0.into()).or_default();
            *count += 1;
            *until = (*until).max(unit.artifacts.stages.len().saturating_sub(1) as u8);
            if whole != unit.artifacts {
                let (kept, had) = (whole.stages.len(), unit.artifacts.stages.len());
                survey.note(&key, &format!("has lost snapshots; {kept} of its {had} stages are whole"));
                unit.efforts.truncate(kept);
                unit.artifacts = whole;
            }
            keep(key, Snapshot::new(&unit).bytes().clone())
        })?;
        let mut names: HashSet<String> = found.keys().cloned().collect();
        self.each_decoded(key::RUNS, |survey, key, run: Run| {
            let (units, _) = found.remove(&run.name).unwrap_or_default();
            names.insert(run.name.clone());
            if units < run.units {
                survey.note(&key, &format!("has lost {} of its {} units", run.units - units, run.units));
            }
            keep(key, Snapshot::new(&Run { units, ..run }).bytes().clone())
        })?;
        found.into_iter().try_for_each(|(name, (units, until))| {
            let key = key::run(&name);
            self.note(&key, "has lost its head");
            keep(key, Snapshot::new(&Run { name, started: 0, until, units }).bytes().clone())
        })?;
        Ok(names)
    }

    /// The stages up to the first that lacks a snapshot.
    fn whole_part(&mut self, artifacts: &Artifacts) -> Artifacts {
        let stages: Vec<_> = artifacts.stages.iter().copied().take_while(|it| self.is_whole(it.manifest)).collect();
        let object = artifacts.object.filter(|it| stages.len() == artifacts.stages.len() && self.sound.contains(it));
        Artifacts { stages, object }
    }

    fn is_whole(&mut self, manifest: Digest) -> bool {
        self.sound.contains(&manifest)
            && read_snapshot::<Manifest>(self.table, manifest, &mut self.cache)
                .is_ok_and(|manifest| named_by(&manifest).all(|address| self.sound.contains(&address)))
    }

    fn each_decoded<T: Record>(
        &mut self,
        prefix: &[u8],
        mut visit: impl FnMut(&mut Self, Key, T) -> Result<()>,
    ) -> Result<()> {
        self.each_record(prefix, |survey, key, bytes| match survey.unless_damaged(decode::<T>(&key, bytes))? {
            Some(record) => visit(survey, key, record.to_record()),
            None => Ok(()),
        })
    }

    fn each_record(
        &mut self,
        prefix: &[u8],
        mut visit: impl FnMut(&mut Self, Key, Arc<[u8]>) -> Result<()>,
    ) -> Result<()> {
        let mut records = Vec::new();
        for entry in self.table.scan_past_damage(prefix) {
            records.extend(self.unless_damaged(entry)?);
        }
        for (key, location) in in_stored_order(records) {
            match self.table.read(&key, location, &mut self.cache) {
                Ok(bytes) => visit(self, key, bytes)?,
                Err(error) if error.is_damage() => self.note(&key, "cannot be read"),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn unless_damaged<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Error::Damaged(problem)) => {
                self.damage.push(problem);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn note(&mut self, key: &[u8], problem: &str) {
        self.damage.push(format!("{} {problem}", key::describe(key)));
    }
}
