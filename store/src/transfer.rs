//! Exporting runs to a pack, and importing one.

use std::{collections::HashSet, path::Path};

use firn_schema::{Digest, Frame, Manifest, Memo, Snapshot};

use crate::{
    Changes, Store,
    collect::in_stored_order,
    commit::named_by_memo,
    digest,
    error::Result,
    key,
    pack::{Writer, bad, each_frame},
    session::{named_by, roots},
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
        let results = in_stored_order(self.session()?.table().scan(key::MEMOS).collect::<Result<_>>()?);
        pack.add_results(self, &Vec::from_iter(results.iter().filter_map(|(key, _)| key::digest_in(key))))?;
        pack.finish()
    }

    /// Adds a pack's records, and gives the names of its runs. Units join the run of the same name and replace their
    /// namesakes. Nothing is added from a pack that is damaged.
    pub fn import(&self, path: &Path) -> Result<Vec<String>> {
        let mut check = Check::default();
        each_frame(path, |frame| check.note(&frame))?;
        each_frame(path, |frame| check.manifests_in(&frame))?;
        each_frame(path, |frame| self.session()?.commit(check.changes_of(frame)))?;
        Ok(check.runs)
    }
}

/// Checks that a pack holds all that it names.
#[derive(Default)]
struct Check {
    snapshots: HashSet<Digest>,
    manifests: HashSet<Digest>,
    runs: Vec<String>,
}

impl Check {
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
            self.require(roots(artifacts))?;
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

    fn changes_of(&self, frame: Frame) -> Changes {
        let mut changes = Changes::default();
        for bytes in frame.snapshots {
            // A manifest is added as one, so that the commit notices if a collection took what it names meanwhile.
            let address = digest(&bytes);
            match self.manifests.contains(&address).then(|| Snapshot::<Manifest>::from_bytes(bytes.as_slice().into())) {
                Some(Ok(manifest)) => _ = changes.add_manifest(&manifest),
                _ => changes.add_hashed_snapshot(address, bytes.into()),
            }
        }
        frame.memos.into_iter().for_each(|(key, memo)| changes.add_memo(key, memo));
        frame.runs.into_iter().for_each(|run| changes.add_run(run));
        frame.units.into_iter().for_each(|(run, unit)| changes.add_unit(&run, unit));
        changes
    }
}
