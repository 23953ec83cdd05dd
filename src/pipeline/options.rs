//! The options that decide a unit's output, checked against the pass table.

use firn_schema::{ObjectFlags, Settings};

use super::{
    Additions, SharedAdditions,
    table::{MERGE_TWINS, RULE_SETS, Stage, VALUE_NUMBERING, on_demand_passes},
    worker::Setup,
};
use crate::{
    ir::{Level, Pass},
    profile::Profiler,
};

/// [`Settings`] that name only what this build has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    settings: Settings,
    /// By pass and option name.
    values: Vec<(String, String, i64)>,
    profiler: Profiler,
    additions: SharedAdditions,
}

/// A setting that this build does not understand.
#[derive(Debug, thiserror::Error)]
pub enum OptionError {
    #[error("there is no pass or rule named `{0}`; `firn passes --rules` lists them")]
    UnknownName(String),
    #[error("`{0}` is required and cannot be disabled")]
    Required(String),
    #[error("`{0}` is not of the form PASS.OPTION=NUMBER")]
    Malformed(String),
    #[error("there is no option `{0}`; `firn passes` lists them")]
    UnknownOption(String),
}

impl Options {
    /// Checks the settings, and puts them in one order.
    pub fn new(settings: Settings) -> Result<Options, OptionError> {
        Options::with_additions(settings, SharedAdditions::default())
    }

    /// The same for a compiler that has a plugin of its own.
    pub fn with_additions(mut settings: Settings, additions: SharedAdditions) -> Result<Options, OptionError> {
        settings.level = settings.level.min(3);
        settings.disabled.sort();
        settings.disabled.dedup();
        settings.disabled.iter().try_for_each(|name| check_optional(&additions, name))?;
        let values =
            settings.assignments.iter().map(|text| parse_assignment(&additions, text)).collect::<Result<_, _>>()?;
        Ok(Options { profiler: Profiler::new(&settings.profiling), settings, values, additions })
    }

    /// The defaults of `-O0`, `-O1` or `-O2`.
    pub fn at_level(level: u8) -> Options {
        let settings = Settings { level: level.min(3), ..Settings::default() };
        Options { settings, values: Vec::new(), profiler: Profiler::Off, additions: SharedAdditions::default() }
    }

    /// These options for a unit whose own command chose the layout of its object.
    pub fn with_object(&self, object: ObjectFlags) -> Options {
        Options { settings: Settings { object, ..self.settings.clone() }, ..self.clone() }
    }

    /// Whether one of Firn's own passes, rules or rule sets has this name.
    pub fn is_built_in(name: &str) -> bool {
        let mut passes = Stage::ALL.into_iter().flat_map(Stage::built_in_passes).chain(on_demand_passes());
        passes.any(|pass| pass.name == name) || rule_levels(name).next().is_some()
    }

    /// The stored form.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What is done about profiles.
    pub fn profiler(&self) -> &Profiler {
        &self.profiler
    }

    /// The passes and ops that the settings speak of.
    pub fn additions(&self) -> &Additions {
        &self.additions
    }

    /// A worker's setup with these options and no hooks.
    pub fn setup(&self) -> Setup {
        Setup {
            level: [Level::O0, Level::O1, Level::O2, Level::O3][usize::from(self.settings.level)],
            disabled: self.settings.disabled.clone(),
            settings: self.values.clone(),
            profiler: self.profiler.clone(),
            ..Setup::plain(self.additions.clone())
        }
    }

    /// Whether `stage` may make something else of the same input with the other options.
    pub fn differ_in(&self, other: &Options, stage: Stage) -> bool {
        self.of_stage(stage) != other.of_stage(stage)
    }

    /// The part that can change what `stage` makes of its input.
    pub(super) fn of_stage(&self, stage: Stage) -> impl std::hash::Hash + Eq + '_ {
        let matters = |name: &str| {
            let mut passes = self.additions.passes(stage).iter().chain(on_demand_passes());
            passes.any(|pass| pass.name == name) || rule_levels(name).next().is_some()
        };
        let disabled: Vec<_> = self.settings.disabled.iter().filter(|name| matters(name)).collect();
        let values: Vec<_> = self.values.iter().filter(|(pass, ..)| matters(pass)).collect();
        let profiler = match stage {
            Stage::Simplify => Some(&self.profiler),
            Stage::Lower => Some(&self.profiler).filter(|it| matches!(it, Profiler::Generate { .. })),
            _ => None,
        };
        (self.settings.level, disabled, values, profiler, self.additions.identity())
    }
}

impl std::str::FromStr for Stage {
    type Err = String;

    fn from_str(name: &str) -> Result<Stage, String> {
        let stage = Stage::ALL.into_iter().find(|stage| stage.name() == name);
        stage.ok_or_else(|| {
            format!("there is no stage `{name}`; the stages are {}", Stage::ALL.map(Stage::name).join(", "))
        })
    }
}

fn passes_named<'a>(additions: &'a Additions, name: &'a str) -> impl Iterator<Item = &'a Pass> {
    additions.stages.iter().flatten().chain(on_demand_passes()).filter(move |pass| pass.name == name)
}

/// The levels of the rules and rule sets with this name. They apply in every stage.
fn rule_levels(name: &str) -> impl Iterator<Item = Level> {
    let sets = RULE_SETS.iter().filter(move |set| set.name == name).map(|set| set.level);
    let mut rules = RULE_SETS.iter().flat_map(|set| set.rules);
    sets.chain(
        ([VALUE_NUMBERING, MERGE_TWINS].contains(&name) || rules.any(|rule| rule.reason.rule == name))
            .then_some(Level::O1),
    )
}

fn check_optional(additions: &Additions, name: &str) -> Result<(), OptionError> {
    match passes_named(additions, name).map(|pass| pass.level).chain(rule_levels(name)).max() {
        None => Err(OptionError::UnknownName(name.into())),
        Some(Level::O0) => Err(OptionError::Required(name.into())),
        Some(_) => Ok(()),
    }
}

fn parse_assignment(additions: &Additions, text: &str) -> Result<(String, String, i64), OptionError> {
    let parts = || {
        let (name, value) = text.split_once('=')?;
        Some((name.split_once('.')?, value.parse().ok()?))
    };
    let ((pass, option), value) = parts().ok_or_else(|| OptionError::Malformed(text.into()))?;
    if !passes_named(additions, pass).flat_map(|pass| pass.options).any(|known| known.name == option) {
        return Err(OptionError::UnknownOption(format!("{pass}.{option}")));
    }
    Ok((pass.into(), option.into(), value))
}
