//! How a run was made: by which builds, with which options.

use std::{collections::BTreeSet, ffi::OsStr, fmt, os::unix::ffi::OsStrExt};

use firn_schema::{Profiling, RunUnit, Settings};

/// Enough hexadecimal digits of a build's fingerprint to tell it from others.
const BUILD_DIGITS: usize = 8;

/// The units of one run may differ in both.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Recipe {
    /// As a command line spells them.
    pub options: BTreeSet<String>,
    pub builds: BTreeSet<String>,
}

impl Recipe {
    pub fn of<'a>(units: impl IntoIterator<Item = &'a RunUnit>) -> Recipe {
        let build = |unit: &RunUnit| unit.compiler.to_string().chars().take(BUILD_DIGITS).collect::<String>();
        let (options, builds) = units.into_iter().map(|unit| (command_line(&unit.settings), build(unit))).unzip();
        Recipe { options, builds }
    }

    pub fn options_text(&self) -> String {
        Vec::from_iter(self.options.iter().map(String::as_str)).join(" and ")
    }

    pub fn builds_text(&self) -> String {
        Vec::from_iter(self.builds.iter().map(String::as_str)).join(" and ")
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}, build {}", self.options_text(), self.builds_text())
    }
}

fn command_line(settings: &Settings) -> String {
    let mut words = vec![format!("-O{}", settings.level)];
    words.extend((!settings.disabled.is_empty()).then(|| format!("--disable {}", settings.disabled.join(","))));
    words.extend(settings.assignments.iter().map(|assignment| format!("--set {assignment}")));
    words.extend(match &settings.profiling {
        Profiling::Off => None,
        Profiling::Generate { folder, .. } => {
            Some(format!("-fprofile-generate={}", OsStr::from_bytes(folder).display()))
        }
        Profiling::Use { folder } => Some(format!("-fprofile-use={}", OsStr::from_bytes(folder).display())),
    });
    words.join(" ")
}
