//! Takes one unit of a run through the stages, skipping each whose result the store has.
//!
//! A stage's key for a whole unit covers the manifest before it, and the first covers the input text. So an unchanged
//! unit costs one look-up a stage, and a change that one stage absorbs goes no further.

mod modules;
pub(super) mod naming;
mod provenance;

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use firn_schema::{Digest, Effort, FailureKind, FinishedStage, Manifest, Memo, RunUnit};
use firn_store::{Store, digest};

use super::{
    CompileError, Compiler, Input, Options, Report, UnitState,
    cache::{Cache, fingerprint},
    driver::{Driver, StageOutput},
    error::isolate,
    explain, new_run,
    table::Stage,
};
use crate::x86::object::IncludePath;

/// A unit is computed again if the store loses what it needs meanwhile, but not for ever.
const MOST_ATTEMPTS: usize = 4;

/// What to do with one unit of a run.
pub struct Assignment<'a> {
    pub store: &'a Store,
    /// A run that exists, unless the unit is a single command's.
    pub run: &'a str,
    /// Work starts after its finished stages.
    pub unit: &'a RunUnit,
    /// Needed only if it has none.
    pub input: Option<&'a Input>,
    /// What the run had under this name before, which explains misses.
    pub previous: Option<&'a RunUnit>,
    pub options: &'a Options,
    pub until: Stage,
    pub cancelled: Option<Arc<AtomicBool>>,
}

/// What became of an assignment.
pub struct Completion {
    /// As it is now stored, with the failure if there was one.
    pub unit: RunUnit,
    pub object: Option<Arc<[u8]>>,
    pub report: Report,
    /// The work was called off before the end.
    pub cancelled: bool,
}

impl Compiler {
    /// Brings a unit up to a stage, and records in its run how far it got. Only trouble with the store is an error.
    pub fn advance(&self, assignment: &Assignment) -> firn_store::Result<Completion> {
        let mut completion = Attempt::new(self, assignment, self.instruments.allow_reuse()).complete();
        for attempt in 2..=MOST_ATTEMPTS {
            // Something that the unit needs is damaged, or has been collected since it was stored or looked up.
            if completion.as_ref().is_err_and(firn_store::Error::is_damage) {
                let is_last = attempt == MOST_ATTEMPTS || assignment.input.is_none();
                completion = Attempt { is_last, ..Attempt::new(self, assignment, false) }.complete();
            }
        }
        completion
    }
}

struct Attempt<'a> {
    assignment: &'a Assignment<'a>,
    driver: Driver<'a>,
    unit: RunUnit,
    input_digest: OnceLock<Digest>,
    /// The unit after its last finished stage, unless that stage was skipped.
    state: Option<UnitState>,
    /// Otherwise it is a single command's, and is given its name in the run at the end.
    has_fixed_name: bool,
    is_last: bool,
}

impl<'a> Attempt<'a> {
    fn new(compiler: &'a Compiler, assignment: &'a Assignment, reuses: bool) -> Attempt<'a> {
        let Assignment { store, options, unit, .. } = *assignment;
        let mut driver = Driver::new(compiler, options, &unit.name, Some(Cache::new(store, options, reuses)));
        driver.cancelled = assignment.cancelled.clone();
        let mut unit = RunUnit { settings: options.settings().clone(), failure: None, ..unit.clone() };
        unit.efforts.resize(unit.artifacts.stages.len(), Effort::default());
        let has_fixed_name = naming::Entry::of(&unit).is_none() || assignment.input.is_none();
        Attempt { assignment, driver, unit, input_digest: OnceLock::new(), state: None, has_fixed_name, is_last: false }
    }

    fn cache(&self) -> &Cache<'a> {
        self.driver.cache.as_ref().expect("an attempt has a store")
    }

    fn complete(mut self) -> firn_store::Result<Completion> {
        let name = &self.assignment.unit.name;
        let (mut object, mut cancelled) = (None, false);
        match isolate(|| name.clone(), || self.build()) {
            Ok(built) => object = built,
            Err(CompileError::Failed(failure)) => self.unit.failure = Some(failure),
            Err(CompileError::Cancelled) => cancelled = true,
            Err(CompileError::Store(error)) if self.is_last && error.is_damage() && self.assignment.input.is_none() => {
                // With no source to fall back on, damage is this unit's failure. Its record stays as it was.
                let failure = CompileError::failure_at(FailureKind::Environment, name, error);
                let unit = RunUnit { failure: Some(failure), ..self.unit };
                return Ok(Completion { unit, object, report: Report::default(), cancelled });
            }
            Err(CompileError::Store(error)) => return Err(error),
        }
        self.record_progress(cancelled);
        self.cache().commit()?;
        if let Some(entry) = naming::Entry::of(&self.unit).filter(|_| !self.has_fixed_name) {
            entry.join(self.assignment.store, new_run(self.assignment.run, self.assignment.until))?;
        }
        let keys = std::mem::take(&mut self.cache().pending().keys);
        let report = Report { keys, ..std::mem::take(&mut *self.driver.report()) };
        Ok(Completion { unit: self.unit, object, report, cancelled })
    }

    fn build(&mut self) -> Result<Option<Arc<[u8]>>, CompileError> {
        for (stage, &finished) in Stage::ALL.into_iter().zip(&self.unit.artifacts.stages) {
            self.count_rewrites(stage, finished)?;
        }
        while let Some(&stage) =
            Stage::ALL.get(self.unit.artifacts.stages.len()).filter(|&&it| it <= self.assignment.until)
        {
            let key = self.key(stage)?;
            self.unit.compiler = fingerprint();
            match self.cache().memo(key)? {
                Some(Memo::Stage(finished)) => self.skip(stage, key, finished)?,
                _ => self.compute(stage, key)?,
            }
        }
        (self.assignment.until == Stage::Emit).then(|| self.object()).transpose()
    }

    fn last_manifest(&self) -> Option<Digest> {
        self.unit.artifacts.stages.last().map(|stage| stage.manifest)
    }

    fn input(&self) -> Result<&'a Input, CompileError> {
        let cause = "it was never imported, and its source is not at hand";
        self.assignment.input.ok_or_else(|| CompileError::at(FailureKind::Input, &self.unit.name, cause))
    }

    fn input_digest(&self) -> Result<Digest, CompileError> {
        self.input().map(|input| *self.input_digest.get_or_init(|| digest(&input.text)))
    }

    fn key(&self, stage: Stage) -> Result<Digest, CompileError> {
        let (before, is_firn) = match self.last_manifest() {
            Some(manifest) => (manifest, false),
            None => (self.input_digest()?, self.input()?.is_firn()),
        };
        Ok(self.driver.unit_key(self.cache(), stage, before, is_firn))
    }

    /// Has `--stats` count a stage that is not computed.
    fn count_rewrites(&self, stage: Stage, finished: FinishedStage) -> Result<(), CompileError> {
        if self.driver.setup_key.instruments.stats {
            let manifest = self.assignment.store.session()?.snapshot::<Manifest>(finished.manifest)?;
            self.driver.report().count(stage, &manifest.to_record().counters);
        }
        Ok(())
    }

    fn skip(&mut self, stage: Stage, key: Digest, finished: FinishedStage) -> Result<(), CompileError> {
        self.count_rewrites(stage, finished)?;
        // Storing the result again marks it as used, for a store that has a size limit.
        self.cache().pending().add_memo(key, Memo::Stage(finished));
        self.unit.artifacts.stages.push(finished);
        self.unit.efforts.push(Effort { reused: finished.functions, ..Effort::default() });
        self.state = None;
        Ok(())
    }

    fn compute(&mut self, stage: Stage, key: Digest) -> Result<(), CompileError> {
        let before = self.take_state()?;
        let mut output = match &before {
            Some(before) => self.committing_beside(stage, || self.driver.run(stage, before))?,
            None => self.driver.import(self.input()?)?,
        };
        if self.driver.setup_key.instruments.explain {
            let other = self.driver.compiler.explained_by.as_deref();
            let misses = explain::misses(self.assignment, other, self.cache(), before.as_ref(), &output)?;
            self.driver.report().misses.extend(misses);
        }
        self.driver.compiler.discard(before);
        let text = (stage == Stage::Import).then(|| self.input_digest()).transpose()?;
        let finished = self.driver.save(self.cache(), stage, key, &mut output.state, text);
        let StageOutput { state, effort, .. } = output;
        // Firn's own text can start at a later stage, and then stands for those before it too.
        self.unit.artifacts.stages.resize(state.stage as usize + 1, finished);
        self.unit.efforts.push(effort);
        self.unit.efforts.resize(state.stage as usize + 1, Effort::default());
        self.state = Some(state);
        self.record_progress(true);
        Ok(())
    }

    /// Commits what earlier stages have left, while `work` begins with its part for one thread.
    fn committing_beside<R>(
        &self,
        stage: Stage,
        work: impl FnOnce() -> Result<R, CompileError>,
    ) -> Result<R, CompileError> {
        let (driver, cache) = (&self.driver, self.cache());
        let (committed, result) =
            driver.compiler.beside(|| driver.timed(stage, "store", || cache.commit_while_idle()), work);
        committed?;
        result
    }

    /// The unit after its last finished stage, if there is one.
    fn take_state(&mut self) -> Result<Option<UnitState>, CompileError> {
        let (None, Some(manifest)) = (&self.state, self.last_manifest()) else { return Ok(self.state.take()) };
        let stage = Stage::ALL[(self.unit.artifacts.stages.len() - 1).min(Stage::Emit as usize)];
        let load = || UnitState::load(&self.assignment.store.session()?, stage, manifest, |_, _| true);
        Ok(Some(self.driver.timed(stage, "store", load)?))
    }

    /// No key can cover the system's assembler and the files that it reads, so its work is never reused.
    fn object(&mut self) -> Result<Arc<[u8]>, CompileError> {
        let Assignment { store, options, .. } = *self.assignment;
        let key = self.cache().unit_key(Stage::Emit, &(self.last_manifest(), self.unit.settings.object));
        if let Some(Memo::Object(address)) = self.cache().memo(key)? {
            self.cache().pending().add_memo(key, Memo::Object(address));
            self.unit.artifacts.object = Some(address);
            return Ok(store.session()?.bytes(address)?);
        }
        let state = self.take_state()?.expect("every stage is finished");
        self.driver.report().warnings = state.check(&self.unit.name, options, &self.unit.source.arguments)?;
        let has_checks = state.has_checks(options);
        let (has_assembly, stored) = (state.has_assembly(), self.unit.artifacts.object.filter(|_| !self.is_last));
        if let Some(address) = stored.filter(|_| !has_assembly) {
            return Ok(store.session()?.bytes(address)?);
        }
        let link = || state.to_object_including(&self.unit.name, options, &IncludePath::of(&self.unit.source));
        let linked = self.committing_beside(Stage::Emit, || self.driver.timed(Stage::Emit, "object", link));
        self.driver.compiler.discard(state);
        let object: Arc<[u8]> = match (linked, stored) {
            // Where the assembler or the sources are gone, the store stands in for them.
            (Err(CompileError::Failed(failure)), Some(address))
                if failure.kind == FailureKind::Environment
                    || !Path::new(OsStr::from_bytes(&self.unit.source.path)).exists() =>
            {
                return Ok(store.session()?.bytes(address)?);
            }
            (linked, _) => linked?.into(),
        };
        let address = self.cache().pending().changes.add_snapshot(object.clone());
        // A look-up would skip the warnings.
        if !has_assembly && !has_checks {
            self.cache().pending().add_memo(key, Memo::Object(address));
        }
        self.unit.artifacts.object = Some(address);
        Ok(object)
    }

    /// Queues the unit's record. Work under way never replaces a record that has the same stages and more.
    fn record_progress(&self, is_under_way: bool) {
        let stages = &self.unit.artifacts.stages;
        let is_behind = |previous: &RunUnit| {
            previous.settings == self.unit.settings && previous.artifacts.stages.starts_with(stages)
        };
        if self.has_fixed_name && !(is_under_way && self.assignment.previous.is_some_and(is_behind)) {
            self.cache().pending().changes.add_unit(self.assignment.run, self.unit.clone());
        }
    }
}
