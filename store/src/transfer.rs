//! Exporting runs to a pack, and importing one.

use std::{collections::HashSet, path::Path};

use firn_schema::{Digest, FailureKind, Frame, Manifest, Memo, RunUnit, Snapshot};

use crate::{
    Changes, Session, Store, digest,
    error::{At, Error, Result},
    pack::{Writer, add_all_results, bad, each_frame, version_of},
    session::{named_by, named_by_memo},
    v1,
};

impl Store {
    /// Writes runs to a pack.
    pub fn export(&self, runs: &[String], path: &Path) -> Result<()> {
        let mut pack = Writer::create(path)?;
        for name in runs {
            let run = self.session()?.run(name)?;
            let units = self.session()?.units(name)?;
            pack.add_run(run);
            units.into_iter().try_for_each(|unit| pack.add_unit(self, name, unit))?;
        }
        add_all_results(self, std::slice::from_mut(&mut pack))?;
        pack.finish()
    }

    /// Adds a pack's records, and gives the names of its runs. Units join the run of the same name. Nothing is added
    /// from a pack that is damaged, or that has another unit under a name that the run has here.
    pub fn import(&self, path: &Path) -> Result<Vec<String>> {
        self.import_as(path, None)
    }

    /// Like [`Store::import`]. If a name is given, the pack's one run gets that name.
    pub fn import_as(&self, path: &Path, name: Option<&str>) -> Result<Vec<String>> {
        if version_of(path)? == 1 {
            let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
            let upgraded = scratch.path().join("pack");
            v1::upgrade_pack(path, &upgraded, &Store::open_or_create(&scratch.path().join("store"))?)?;
            return self.import_as(&upgraded, name);
        }
        let mut check = Check::of(path)?;
        if let Some(name) = name {
            if check.runs.iter().any(|run| *run != check.runs[0]) {
                return Err(bad("it holds several runs, which cannot share one name"));
            }
            check.runs = vec![name.into()];
        }
        each_frame(path, |frame| merge(&self.session()?, frame, name).map(drop))?;
        each_frame(path, |frame| {
            // Another process may have written since the trial.
            self.commit(changes_of(merge(&self.session()?, frame, name)?))
        })?;
        Ok(check.runs)
    }

    /// Adds a pack of work that was done for this store, whose units replace their namesakes.
    pub fn import_replacing(&self, path: &Path) -> Result<()> {
        Check::of(path)?;
        each_frame(path, |frame| self.commit(changes_of(frame)))
    }
}

/// A frame without the units that add nothing to the store's. It is an error if one would take another's place.
fn merge(session: &Session, mut frame: Frame, name: Option<&str>) -> Result<Frame> {
    for run in &mut frame.runs {
        run.name = name.unwrap_or(&run.name).into();
        if let Some(local) = session.run_if_any(&run.name)? {
            (run.started, run.until) = (run.started.max(local.started), run.until.max(local.until));
        }
    }
    for (run, unit) in std::mem::take(&mut frame.units) {
        let run = name.map_or(run, String::from);
        match session.unit(&run, &unit.name)? {
            Some(local) if continues(&local, &unit) => {}
            Some(local) if !continues(&unit, &local) => return Err(Error::Conflict { run, unit: unit.name }),
            _ => frame.units.push((run, unit)),
        }
    }
    Ok(frame)
}

/// Whether `later` holds all that `earlier` does: the same compilation, taken at least as far.
fn continues(later: &RunUnit, earlier: &RunUnit) -> bool {
    // Another failure may pass with a second try, but bad input is a result.
    let is_rejected = earlier.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Input);
    let got_further = later.artifacts != earlier.artifacts;
    later.settings == earlier.settings
        && later.artifacts.stages.starts_with(&earlier.artifacts.stages)
        && earlier.artifacts.object.is_none_or(|object| later.artifacts.object == Some(object))
        && (earlier.failure.is_none() || later.failure == earlier.failure || got_further && !is_rejected)
}

/// Checks that a pack holds all that it names.
#[derive(Default)]
struct Check {
    snapshots: HashSet<Digest>,
    manifests: HashSet<Digest>,
    runs: Vec<String>,
}

impl Check {
    fn of(path: &Path) -> Result<Check> {
        let mut check = Check::default();
        each_frame(path, |frame| check.note(&frame))?;
        each_frame(path, |frame| check.manifests_in(&frame))?;
        Ok(check)
    }

    fn note(&mut self, frame: &Frame) -> Result<()> {
        self.snapshots.extend(frame.snapshots.iter().map(|bytes| digest(bytes)));
        self.runs.extend(frame.runs.iter().map(|run| run.name.clone()));
        if frame.runs.iter().any(|run| run.name.is_empty())
            || frame.units.iter().any(|(run, _)| !self.runs.contains(run))
        {
            return Err(bad("a unit belongs to no run"));
        }
        self.manifests.extend(frame.memos.iter().filter_map(|(_, memo)| match memo {
            Memo::Stage(stage) => Some(stage.manifest),
            _ => None,
        }));
        for artifacts in frame.units.iter().map(|(_, unit)| &unit.artifacts) {
            self.manifests.extend(artifacts.stages.iter().map(|stage| stage.manifest));
            self.require(artifacts.stages.iter().map(|stage| stage.manifest).chain(artifacts.object))?;
        }
        self.require(frame.memos.iter().flat_map(|(_, memo)| named_by_memo(memo)))
    }

    fn manifests_in(&self, frame: &Frame) -> Result<()> {
        for bytes in frame.snapshots.iter().filter(|bytes| self.manifests.contains(&digest(bytes))) {
            let manifest = Snapshot::<Manifest>::from_bytes(bytes.as_slice().into());
            self.require(named_by(&manifest.map_err(|_| bad("a manifest is malformed"))?))?;
        }
        Ok(())
    }

    fn require(&self, mut addresses: impl Iterator<Item = Digest>) -> Result<()> {
        let missing = addresses.find(|address| !self.snapshots.contains(address));
        missing.map_or(Ok(()), |address| Err(bad(&format!("it lacks snapshot {address}"))))
    }
}

fn changes_of(frame: Frame) -> Changes {
    let mut changes = Changes::default();
    frame.snapshots.into_iter().for_each(|bytes| _ = changes.add_snapshot(bytes.into()));
    frame.memos.into_iter().for_each(|(key, memo)| changes.add_memo(key, memo));
    frame.runs.into_iter().for_each(|run| changes.add_run(run));
    frame.units.into_iter().for_each(|(run, unit)| changes.add_unit(&run, unit));
    changes
}
