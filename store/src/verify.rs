//! Finding damage, and keeping what is sound.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use firn_schema::{Artifacts, Digest, FORMAT_VERSION, Run, RunUnit};

use crate::{
    Changes, Store, digest,
    error::{Error, Result},
    folder::Folder,
    index::{self, Index},
    key::{Key, Kind, RunId},
    record::{Framed, Position},
    segment::Segment,
    session::named_by,
    survey::{Survey, SurveyedRun},
    upgrade,
};

/// One thing that is wrong with a store, in words.
type Damage = String;

/// What a repair found and did.
#[derive(Debug, Default)]
pub struct Repair {
    pub damage: Vec<Damage>,
    /// Where the damaged files are kept, if there was damage.
    pub set_aside: Option<PathBuf>,
}

impl Store {
    /// Reads every record of the store at `path`, checks it against its hash, and checks that each unit has all that it
    /// names. Nothing is changed.
    pub fn verify(path: &Path) -> Result<Vec<Damage>> {
        let (folder, version) = Folder::recognize(path, false)?;
        if version < FORMAT_VERSION && !folder.marker(FORMAT_VERSION).exists() {
            return upgrade::verify(&folder);
        }
        let store = Store::in_folder(folder)?;
        // The lock keeps collections away. Where it cannot be had, neither can they.
        let _lock =
            store.lock_for_maintenance().map(Some).or_else(|it| if it.is_read_only() { Ok(None) } else { Err(it) })?;
        Ok(Findings::of(&store, u32::MAX)?.0.damage)
    }

    /// Like [`Store::verify`], and if there is damage, leaves only what is sound. Each unit falls back to its last whole
    /// stage. The damaged files are set aside.
    pub fn repair(path: &Path) -> Result<Repair> {
        let (folder, version) = Folder::recognize(path, false)?;
        if version < FORMAT_VERSION {
            return upgrade::repair(&folder);
        }
        let store = Store::in_folder(folder)?;
        let _lock = store.lock_for_maintenance()?;
        let damage = Findings::of(&store, u32::MAX)?.0.damage;
        if damage.is_empty() {
            return Ok(Repair::default());
        }
        store.folder.check_space(0)?;
        index::begin_collection(&store.folder)?;
        let end = store.rotate()?;
        let (findings, survey) = Findings::of(&store, end)?;
        // The units are cut back first, so that a repair that is killed leaves none that names what is gone.
        store.mend_runs(&findings)?;
        let set_aside = store.folder.create_set_aside()?;
        for &number in &findings.damaged_segments {
            let Some(segment) = Segment::open(&store.folder, number)? else { continue };
            segment.set_aside(&set_aside)?;
            let scan = segment.scan_all()?;
            store.replace_segment(number, &Vec::from_iter(scan.records().filter(|&(_, record)| is_sound(record))))?;
        }
        let entries = || survey.entries.iter().copied().filter(|(_, it)| !findings.unsound.contains(&it.position));
        index::replace(&store.folder, Position::start_of(end), entries().count() as u64, entries())?;
        store.settle().and_then(|()| store.sync())?;
        Ok(Repair { damage, set_aside: Some(set_aside) })
    }

    fn mend_runs(&self, findings: &Findings) -> Result<()> {
        let (session, mut changes) = (self.session()?, Changes::default());
        findings.new_heads.iter().for_each(|head| changes.add_run(head.clone()));
        findings.cut_units.iter().for_each(|(run, unit)| changes.add_unit(run, unit.clone()));
        self.append(|| session.encode_unchecked(&changes))
    }
}

#[derive(Default)]
struct Findings {
    /// That of runs and units comes first, since it matters most.
    damage: Vec<Damage>,
    damaged_segments: Vec<u32>,
    /// The records whose checksums are right but whose contents are not.
    unsound: HashSet<Position>,
    new_heads: Vec<Run>,
    /// What is whole of each unit that has lost snapshots, with the name of its run.
    cut_units: Vec<(String, RunUnit)>,
}

impl Findings {
    /// Looks at the segments before `end`.
    fn of(store: &Store, end: u32) -> Result<(Findings, Survey<'_>)> {
        let (mut findings, mut of_files) = (Findings::default(), Vec::new());
        let survey = Survey::take(store, end, |segment, scan| {
            let mut damage = segment.damage(scan)?;
            for (offset, _) in scan.records().filter(|&(_, record)| !is_sound(record)) {
                damage.push(format!(
                    "{} has a record at offset {offset} that is not what it says",
                    segment.path().display()
                ));
                findings.unsound.insert(Position { segment: segment.number, offset });
            }
            if damage.is_empty() && !segment.is_log_whole()? {
                damage.push(format!("{} is damaged between its records", segment.path().display()));
            }
            findings.damaged_segments.extend((!damage.is_empty()).then_some(segment.number));
            of_files.extend(damage);
            Ok(())
        })?;
        let runs = survey.runs()?;
        runs.values().try_for_each(|run| findings.check_run(&survey, run))?;
        match findings.check_index(&survey, &runs) {
            Err(Error::Damaged(problem)) => findings.damage.push(problem),
            checked => checked?,
        }
        findings.damage.extend(of_files);
        Ok((findings, survey))
    }

    fn check_run(&mut self, survey: &Survey, run: &SurveyedRun) -> Result<()> {
        if run.head.is_none() && !run.units.is_empty() {
            self.damage.push(format!("run `{}` has lost its head", run.name));
            let stages = run.units.iter().map(|unit| unit.artifacts.stages.len()).max().unwrap_or(0);
            let until = stages.saturating_sub(1) as u8;
            self.new_heads.push(Run { name: run.name.clone(), started: 0, until, is_automatic: false });
        }
        for unit in &run.units {
            let whole = self.whole_part(survey, &unit.artifacts)?;
            if whole != unit.artifacts {
                let (kept, had) = (whole.stages.len(), unit.artifacts.stages.len());
                self.damage.push(format!(
                    "unit `{}` of run `{}` has lost snapshots; {kept} of its {had} stages are whole",
                    unit.name, run.name
                ));
                let efforts = unit.efforts.iter().copied().take(kept).collect();
                self.cut_units.push((run.name.clone(), RunUnit { artifacts: whole, efforts, ..unit.clone() }));
            }
        }
        Ok(())
    }

    /// The stages up to the first that lacks a snapshot.
    fn whole_part(&self, survey: &Survey, artifacts: &Artifacts) -> Result<Artifacts> {
        let is_there = |address: Digest| {
            survey.find_snapshot(address).is_some_and(|it| !self.unsound.contains(&survey.entries[it].1.position))
        };
        let mut whole = Artifacts::default();
        for &stage in &artifacts.stages {
            if !is_there(stage.manifest)
                || !survey.manifest(stage.manifest)?.is_some_and(|it| named_by(&it).all(is_there))
            {
                return Ok(whole);
            }
            whole.stages.push(stage);
        }
        Ok(Artifacts { object: artifacts.object.filter(|&address| is_there(address)), ..whole })
    }

    /// The index is the only witness of records that are gone without a trace.
    fn check_index(&mut self, survey: &Survey, runs: &BTreeMap<RunId, SurveyedRun>) -> Result<()> {
        let index = Index::open(&survey.store.folder)?;
        if index.is_collecting() {
            return Ok(());
        }
        index.check_upper_levels()?;
        let (mut lost, mut lost_of_runs) = (0, BTreeMap::<RunId, u64>::new());
        for entry in index.range(Key::ALL, Box::new(std::iter::empty())) {
            let (key, location) = entry?;
            if survey.find(key).is_none_or(|found| survey.entries[found].1 < location) {
                match key.run().filter(|_| survey.is_part_of_a_run((key, location))) {
                    Some(run) => *lost_of_runs.entry(run).or_default() += 1,
                    None => lost += 1,
                }
            }
        }
        for (run, count) in lost_of_runs {
            self.damage.push(match runs.get(&run) {
                Some(run) => format!("run `{}` has lost {count} of its own records", run.name),
                None => "a run is lost, with its name".into(),
            });
        }
        self.damage.extend((lost > 0).then(|| format!("the index lists {lost} snapshots and results that are lost")));
        Ok(())
    }
}

/// Whether a record can be decompressed and, if it is a snapshot, matches its address.
fn is_sound(record: Framed) -> bool {
    let matches = |contents: &[u8], key: Key| !key.is(Kind::Snapshot) || key == Key::snapshot(digest(contents));
    record.contents().is_some_and(|contents| record.keys().all(|key| matches(&contents, key)))
}
