//! The options of a command line, and whether a stored run can still take them.

use firn_schema::{Profiling, RunUnit, Settings};

use super::BatchError;
use crate::pipeline::{OptionError, Options, table::Stage};

/// The options that a command line names. They take the place of a stored unit's.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub level: Option<u8>,
    pub disabled: Option<Vec<String>>,
    pub assignments: Option<Vec<String>>,
    pub profiling: Option<Profiling>,
}

impl Overrides {
    /// These options, with the defaults for the rest.
    pub fn options(&self) -> Result<Options, OptionError> {
        self.over(Options::at_level(2).settings().clone())
    }

    pub(super) fn over(&self, stored: Settings) -> Result<Options, OptionError> {
        Options::new(Settings {
            level: self.level.unwrap_or(stored.level),
            disabled: self.disabled.clone().unwrap_or(stored.disabled),
            assignments: self.assignments.clone().unwrap_or(stored.assignments),
            profiling: self.profiling.clone().unwrap_or(stored.profiling),
            ..stored
        })
    }

    /// Refuses an option that comes too late for a unit, or that would reach more stages in one unit than in another.
    /// The output would then depend on the moment at which the run was stopped.
    pub(super) fn check_in_time(&self, run: &str, units: &[RunUnit]) -> Result<(), BatchError> {
        let mut missed_so_far = hashbrown::HashMap::new();
        for unit in units {
            // Options that this build lacks can only be replaced.
            let Ok(stored) = Options::new(unit.settings.clone()) else { continue };
            for (option, settings) in self.each_over(&unit.settings) {
                let changed = Options::new(settings)?;
                let affected =
                    Vec::from_iter(Stage::ALL.into_iter().filter(|&stage| stored.differ_in(&changed, stage)));
                let Some(&first) = affected.first() else { continue };
                let missed = affected.partition_point(|&stage| (stage as usize) < unit.artifacts.stages.len());
                let is_uneven =
                    unit.failure.is_none() && *missed_so_far.entry(option.clone()).or_insert(missed) != missed;
                if missed == affected.len() || is_uneven {
                    let from = Stage::ALL[(first as usize).saturating_sub(1)].name();
                    return Err(BatchError::TooLate { option, run: run.into(), stage: first.name(), from });
                }
            }
        }
        Ok(())
    }

    /// Each single change as a message calls it, and the settings with that change alone.
    fn each_over(&self, stored: &Settings) -> Vec<(String, Settings)> {
        let mut each = Vec::new();
        each.extend(self.level.map(|level| (format!("`-O{level}`"), Settings { level, ..stored.clone() })));
        each.extend(
            self.profiling.clone().map(|profiling| ("`-fprofile`".into(), Settings { profiling, ..stored.clone() })),
        );
        for (option, disabled) in single_changes("--disable", &stored.disabled, self.disabled.as_deref()) {
            each.push((option, Settings { disabled, ..stored.clone() }));
        }
        for (option, assignments) in single_changes("--set", &stored.assignments, self.assignments.as_deref()) {
            each.push((option, Settings { assignments, ..stored.clone() }));
        }
        each
    }
}

/// The `old` list with one value of the `new` list added, or with one that it lacks taken out.
fn single_changes(flag: &str, old: &[String], new: Option<&[String]>) -> Vec<(String, Vec<String>)> {
    let new = new.unwrap_or(old);
    let added = new.iter().filter(|value| !old.contains(value));
    let added = added.map(|value| (format!("`{flag} {value}`"), old.iter().chain([value]).cloned().collect()));
    let dropped = old.iter().filter(|value| !new.contains(value)).map(|value| {
        (format!("leaving out `{flag} {value}`"), old.iter().filter(|other| *other != value).cloned().collect())
    });
    added.chain(dropped).collect()
}
