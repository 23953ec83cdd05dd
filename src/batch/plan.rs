//! What a batch sets out to do: the units of a run, and where each starts.

use std::{
    collections::{BTreeMap, HashSet},
    env, fs,
    os::unix::ffi::OsStringExt,
    path::Path,
};

use firn_schema::{Effort, FinishedStage, RunUnit, Source};
use firn_store::{Changes, Store};

use super::{
    BatchError, Corpus, Overrides, Place, Shard,
    discover::object_path,
    sources::{command_of, path_of},
};
use crate::pipeline::{Options, archive::file_of, new_run, new_unit, table::Stage};

/// The work of one batch.
pub struct Plan {
    pub run: String,
    pub until: Stage,
    /// Sorted by name.
    pub(super) tasks: Vec<Task>,
    /// The units that the run has from now on, other shards' included.
    members: HashSet<String>,
    /// Whether a unit keeps its stages only if its source is unchanged or gone.
    pub(super) checks_sources: bool,
}

/// The work on one unit.
pub(super) struct Task {
    /// With the stages that it starts after.
    pub unit: RunUnit,
    pub options: Options,
    /// What the run held under this name, if that still counts for anything.
    pub previous: Option<RunUnit>,
}

impl Task {
    /// What `import` made of the unit when the run last had it.
    pub fn previous_import(&self) -> Option<FinishedStage> {
        self.previous.as_ref()?.artifacts.stages.first().copied()
    }
}

impl Plan {
    /// Compiles a corpus from its sources.
    pub fn of_corpus(run: &str, until: Stage, corpus: Corpus, options: &Options) -> Plan {
        // The work may go on from another folder, and inline assembly must find the same files then.
        let here = env::current_dir().unwrap_or_default().into_os_string().into_vec();
        let unit = |(name, source): (String, Source)| {
            let options = options.with_object(command_of(&source).map(|it| it.object).unwrap_or_default());
            let directory = if source.directory.is_empty() { here.clone() } else { source.directory };
            (new_unit(name, Source { directory, ..source }, &options), options)
        };
        Plan::new(run, until, corpus.units.into_iter().map(unit))
    }

    /// Starts from another run's snapshots, with new options for the stages after them. If a corpus is given, only
    /// its units are taken.
    pub fn from_place(
        store: &Store,
        run: &str,
        until: Stage,
        from: &Place,
        corpus: Option<Corpus>,
        options: &Options,
    ) -> Result<Plan, BatchError> {
        let mut units = from.units(&store.session()?)?;
        if let Some(corpus) = corpus {
            let known: HashSet<&String> = units.iter().map(|unit| &unit.name).collect();
            if let Some(name) = corpus.units.keys().find(|name| !known.contains(name)) {
                return Err(BatchError::NotFound(format!("run `{}` has no unit `{name}`", from.run)));
            }
            units.retain(|unit| corpus.units.contains_key(&unit.name));
        }
        let last = from.stage.unwrap_or(Stage::Import).min(until);
        let start = |unit: RunUnit| {
            let options = options.with_object(unit.settings.object);
            (cut_after(unit, last), options)
        };
        Ok(Plan::new(run, until, units.into_iter().map(start)))
    }

    /// Goes on with a stored run. A unit whose source has not changed keeps its stages, even those past `until`.
    pub fn resuming(store: &Store, run: &str, until: Stage, overrides: &Overrides) -> Result<Plan, BatchError> {
        overrides.options()?;
        let with_options = |unit: RunUnit| match overrides.over(unit.settings.clone()) {
            Ok(options) => Ok((unit, options)),
            Err(source) => Err(BatchError::StoredOptions { unit: unit.name, source }),
        };
        let units = Place { run: run.into(), stage: None }.units(&store.session()?)?;
        overrides.check_in_time(run, &units)?;
        let units = units.into_iter().map(with_options).collect::<Result<Vec<_>, _>>()?;
        Ok(Plan { checks_sources: true, ..Plan::new(run, until, units) })
    }

    fn new(run: &str, until: Stage, units: impl IntoIterator<Item = (RunUnit, Options)>) -> Plan {
        let task = |(unit, options): (RunUnit, Options)| {
            let unit = RunUnit { settings: options.settings().clone(), failure: None, ..unit };
            Task { unit, options, previous: None }
        };
        let tasks: Vec<Task> = units.into_iter().map(task).collect();
        let members = tasks.iter().map(|task| task.unit.name.clone()).collect();
        Plan { run: run.into(), until, members, tasks, checks_sources: false }
    }

    /// Leaves only one share of the work.
    pub fn restrict_to(&mut self, shard: Shard) {
        let sizes: Vec<u64> = self.tasks.iter().map(|task| task.unit.source.size).collect();
        let mut taken = shard.takes(&sizes).into_iter();
        self.tasks.retain(|_| taken.next() == Some(true));
    }

    /// How many units it works on.
    pub fn units(&self) -> usize {
        self.tasks.len()
    }

    /// Whether any unit has a stage to go through, as far as the store can tell.
    pub fn has_stages_to_do(&self) -> bool {
        self.tasks.iter().any(|task| task.unit.artifacts.stages.len() <= self.until as usize)
    }

    /// Readies the folder for objects, before the run is registered. The object of a unit whose source was deleted or
    /// renamed goes, since it would be linked with the rest.
    pub fn prepare_out(&self, store: &Store, out: &Path) -> Result<(), BatchError> {
        let mut objects = BTreeMap::new();
        for name in self.tasks.iter().map(|task| &task.unit.name) {
            if let Some(first) = objects.insert(object_path(name), name) {
                return Err(BatchError::Clash { first: first.into(), second: name.into(), object: object_path(name) });
            }
        }
        let wanted: HashSet<_> = self.members.iter().map(|name| object_path(name)).collect();
        for unit in store.session()?.units(&self.run)? {
            let object = object_path(&unit.name);
            if !wanted.contains(&object) && !unit.source.path.is_empty() && !file_of(path_of(&unit.source)).exists() {
                fs::remove_file(out.join(object)).ok();
            }
        }
        Ok(())
    }

    /// Records the run before any work, so that `status` and `resume` know all its units. A unit that seems unchanged
    /// keeps its record meanwhile: killing a second batch does not undo the first.
    pub fn register(&mut self, store: &Store) -> firn_store::Result<()> {
        let session = store.session()?;
        let stored = session.units(&self.run)?;
        let mut stored: BTreeMap<String, RunUnit> = stored.into_iter().map(|unit| (unit.name.clone(), unit)).collect();
        let mut changes = Changes::default();
        changes.add_run(new_run(&self.run, self.until));
        for Task { unit, previous, .. } in &mut self.tasks {
            *previous = stored.remove(&unit.name);
            let is_current = |old: &RunUnit| {
                old.settings == unit.settings
                    && old.source == unit.source
                    && old.artifacts.stages.starts_with(&unit.artifacts.stages)
            };
            if !previous.as_ref().is_some_and(is_current) {
                changes.add_unit(&self.run, unit.clone());
            }
        }
        stored
            .keys()
            .filter(|&name| !self.members.contains(name))
            .for_each(|name| changes.remove_unit(&self.run, name));
        session.commit(changes)
    }
}

fn cut_after(mut unit: RunUnit, last: Stage) -> RunUnit {
    unit.artifacts.stages.truncate(last as usize + 1);
    unit.efforts = unit.artifacts.stages.iter().map(reused).collect();
    unit.artifacts.object = None;
    unit
}

/// The effort of a stage that was finished before.
pub(super) fn reused(stage: &FinishedStage) -> Effort {
    Effort { reused: stage.functions, ..Effort::default() }
}
