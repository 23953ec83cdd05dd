//! What a batch sets out to do: the units of a run, and where each starts.

use std::collections::{BTreeMap, HashSet};

use firn_schema::{RunUnit, Settings};
use firn_store::{Changes, Store};

use super::{BatchError, Corpus, Place, Shard};
use crate::pipeline::{OptionError, Options, new_run, new_unit, table::Stage};

/// The work of one batch.
pub struct Plan {
    pub run: String,
    pub until: Stage,
    /// Sorted by name.
    pub(super) tasks: Vec<Task>,
    /// The units that the run has from now on, other shards' included.
    members: HashSet<String>,
}

/// The work on one unit.
pub(super) struct Task {
    /// With the stages that it starts after.
    pub unit: RunUnit,
    pub options: Options,
    /// What the run held under this name, if that still counts for anything.
    pub previous: Option<RunUnit>,
}

/// The options that a command line names. They take the place of a stored unit's.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub level: Option<u8>,
    pub disabled: Option<Vec<String>>,
    pub assignments: Option<Vec<String>>,
}

impl Overrides {
    /// These options, with the defaults for the rest.
    pub fn options(&self) -> Result<Options, OptionError> {
        self.over(Options::at_level(2).settings().clone())
    }

    fn over(&self, stored: Settings) -> Result<Options, OptionError> {
        Options::new(Settings {
            level: self.level.unwrap_or(stored.level),
            disabled: self.disabled.clone().unwrap_or(stored.disabled),
            assignments: self.assignments.clone().unwrap_or(stored.assignments),
            ..stored
        })
    }
}

impl Plan {
    /// Compiles a corpus from its sources.
    pub fn of_corpus(run: &str, until: Stage, corpus: Corpus, options: &Options) -> Plan {
        let units = corpus.units.into_iter().map(|(name, source)| (new_unit(name, source, options), options.clone()));
        Plan::new(run, until, units)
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
        Ok(Plan::new(run, until, units.into_iter().map(|unit| (cut_after(unit, last), options.clone()))))
    }

    /// Goes on with a stored run. Each unit keeps the stages that it has, even those past `until`.
    pub fn resuming(store: &Store, run: &str, until: Stage, overrides: &Overrides) -> Result<Plan, BatchError> {
        overrides.options()?;
        let with_options = |unit: RunUnit| match overrides.over(unit.settings.clone()) {
            Ok(options) => Ok((unit, options)),
            Err(source) => Err(BatchError::StoredOptions { unit: unit.name, source }),
        };
        let units = Place { run: run.into(), stage: None }.units(&store.session()?)?;
        Ok(Plan::new(run, until, units.into_iter().map(with_options).collect::<Result<Vec<_>, _>>()?))
    }

    fn new(run: &str, until: Stage, units: impl IntoIterator<Item = (RunUnit, Options)>) -> Plan {
        let task = |(unit, options): (RunUnit, Options)| {
            let unit = RunUnit { settings: options.settings().clone(), failure: None, ..unit };
            Task { unit, options, previous: None }
        };
        let tasks: Vec<Task> = units.into_iter().map(task).collect();
        Plan { run: run.into(), until, members: tasks.iter().map(|task| task.unit.name.clone()).collect(), tasks }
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

    /// Records the run before any work, so that `status` and `resume` know all its units. A unit that seems unchanged
    /// keeps its record meanwhile: killing a second batch does not undo the first.
    pub fn register(&mut self, store: &Store) -> firn_store::Result<()> {
        let session = store.session()?;
        let stored =
            session.units(&self.run).or_else(|error| if error.is_damage() { Ok(Vec::new()) } else { Err(error) })?;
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
        session.commit(changes)?;
        session.retain_units(&self.run, |name| self.members.contains(name))
    }
}

fn cut_after(mut unit: RunUnit, last: Stage) -> RunUnit {
    unit.artifacts.stages.truncate(last as usize + 1);
    unit.efforts.truncate(last as usize + 1);
    unit.artifacts.object = None;
    unit
}
