//! Reads the sources of a run, and holds stored units against them.
//!
//! The front end runs again, and its output is compared. That covers whatever it reads: headers, a new header that
//! shadows another, response files, the environment and clang itself.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use firn_schema::{Artifacts, FailureKind, RunUnit, Source};
use firn_store::{Changes, Store};

use super::{Plan, program};
use crate::{
    cc::{DriverError, UnitCommand},
    pipeline::{CompileError, Input, Options, archive::file_of, frontend::Translation},
};

/// How a stored unit stands to its source.
pub(super) enum Freshness {
    Current,
    /// The source or the front end is gone.
    Unknown,
    /// With the new text, if that was made at the unit's level.
    Changed(Option<Input>),
}

/// A unit's text, with the front end at this level. The front end is killed once `cancelled` is set.
pub(super) fn read(
    name: &str,
    source: &Source,
    level: u8,
    cancelled: Option<&AtomicBool>,
) -> Result<Input, CompileError> {
    if source.path.is_empty() {
        return Err(CompileError::at(FailureKind::Input, name, "it was never imported, and its source is not known"));
    }
    if program::paths_of(source).is_some() {
        return program::read(name, source, level, cancelled);
    }
    let command = command_of(source).map_err(|error| CompileError::at(FailureKind::Input, name, error))?;
    let Some(language) = command.language else { return Input::read_text(name.into(), path_of(source)) };
    // The source's path is absolute, so only arguments need the folder to be there.
    let directory = Some(Path::new(OsStr::from_bytes(&source.directory)))
        .filter(|directory| directory.is_dir() || !source.directory.is_empty() && !source.arguments.is_empty());
    let plain = Translation::of(path_of(source), language, level);
    Input::translate(name.into(), Translation { arguments: &command.for_clang, directory, cancelled, ..plain })
}

pub(super) fn command_of(source: &Source) -> Result<UnitCommand, DriverError> {
    UnitCommand::parse(&source.arguments, path_of(source))
}

/// Checks a unit that has been imported. It is an error if the front end now rejects its source.
pub(super) fn check(store: &Store, unit: &RunUnit, cancelled: Option<&AtomicBool>) -> Result<Freshness, CompileError> {
    let Some(&imported) = unit.artifacts.stages.first().filter(|_| is_at_hand(&unit.source)) else {
        return Ok(Freshness::Unknown);
    };
    let is_untouched = restamped(&unit.source) == unit.source;
    let level = match Input::level_of(&store.session()?, imported, unit.settings.level)? {
        Some(level) => level,
        None if is_untouched && !has_front_end(&unit.source) => return Ok(Freshness::Current),
        None => unit.settings.level,
    };
    match read(&unit.name, &unit.source, level, cancelled) {
        Ok(input) if input.gave(&store.session()?, imported)? => Ok(Freshness::Current),
        Ok(input) => Ok(Freshness::Changed((level == unit.settings.level).then_some(input))),
        Err(_) if cancelled.is_some_and(|it| it.load(Relaxed)) => Err(CompileError::Cancelled),
        Err(_) if is_untouched && has_front_end(&unit.source) && !front_end_works() => Ok(Freshness::Unknown),
        Err(error) => Err(error),
    }
}

pub(super) fn path_of(source: &Source) -> &Path {
    Path::new(OsStr::from_bytes(&source.path))
}

/// Whether the source can be read again. A pipe cannot, and arguments need the folder that they were given in.
fn is_at_hand(source: &Source) -> bool {
    if let Some(paths) = program::paths_of(source) {
        return paths.iter().all(|path| path.exists());
    }
    let has_folder = source.directory.is_empty() || Path::new(OsStr::from_bytes(&source.directory)).is_dir();
    file_of(path_of(source)).is_file() && (source.arguments.is_empty() || has_folder)
}

/// Whether the unit is made of more files than its own.
pub(super) fn has_front_end(source: &Source) -> bool {
    program::paths_of(source).is_some() || command_of(source).is_ok_and(|command| command.language.is_some())
}

fn front_end_works() -> bool {
    let empty = tempfile::Builder::new().suffix(".c").tempfile();
    empty.map_or(true, |empty| Input::read(empty.path(), &Options::at_level(0)).is_ok())
}

/// The source with its present size and time.
pub(super) fn restamped(source: &Source) -> Source {
    let Ok(file) = fs::metadata(file_of(path_of(source))) else { return source.clone() };
    let modified = (file.mtime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec() as u64);
    Source { size: file.len(), modified, ..source.clone() }
}

/// The unit with no stage done.
pub(super) fn started_over(unit: &RunUnit) -> RunUnit {
    let (source, artifacts) = (restamped(&unit.source), Artifacts::default());
    RunUnit { source, artifacts, efforts: Vec::new(), failure: None, ..unit.clone() }
}

/// The C and C++ units whose stored records are older than this command, and have not been checked yet.
///
/// They stay in the run while nothing is known to have changed, so that killing a second batch does not undo the first.
/// Once one has changed, a header of any other may have. They are then all marked as still to do, so that a run never
/// holds finished units from both before and after an edit.
pub(super) struct Unchecked<'a> {
    store: &'a Store,
    run: &'a str,
    units: Mutex<BTreeMap<&'a str, &'a RunUnit>>,
}

impl<'a> Unchecked<'a> {
    pub fn new(store: &'a Store, plan: &'a Plan) -> Unchecked<'a> {
        let stored = plan.tasks.iter().filter(|task| match task.unit.artifacts.stages.is_empty() {
            true => task.previous_import().is_some(),
            false => plan.checks_sources,
        });
        let units =
            stored.map(|task| &task.unit).filter(|unit| has_front_end(&unit.source) && is_at_hand(&unit.source));
        Unchecked { store, run: &plan.run, units: Mutex::new(units.map(|unit| (&*unit.name, unit)).collect()) }
    }

    pub fn contains(&self, unit: &RunUnit) -> bool {
        self.units().contains_key(&*unit.name)
    }

    pub fn confirm(&self, unit: &RunUnit) {
        self.units().remove(&*unit.name);
    }

    /// Marks a unit whose source has changed as still to do, and with it those that may share the change.
    pub fn withdraw(&self, changed: &RunUnit) -> firn_store::Result<()> {
        let mut unchecked = self.units();
        let others = if has_front_end(&changed.source) { std::mem::take(&mut *unchecked) } else { BTreeMap::new() };
        let mut changes = Changes::default();
        others.into_values().chain([changed]).for_each(|unit| changes.add_unit(self.run, started_over(unit)));
        // The lock is held, so that no thread records a unit's new stages before this.
        self.store.session()?.commit(changes)
    }

    fn units(&self) -> MutexGuard<'_, BTreeMap<&'a str, &'a RunUnit>> {
        self.units.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
