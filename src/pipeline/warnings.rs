//! The warnings and errors that the source asks of its final code, under `-w`, `-Werror` and their kin.

use firn_schema::FailureKind;

use super::{CompileError, Options, UnitState};
use crate::{profile::Profiler, x86::object::Finding};

impl UnitState {
    /// Whether its source asks for any, or a profile may lead to some.
    pub(super) fn has_checks(&self, options: &Options) -> bool {
        matches!(options.profiler(), Profiler::Use(_))
            || self.unit.symbols.iter().any(|symbol| symbol.checks().is_some())
    }

    /// The warnings about a unit that has been through `emit`, given the front end's arguments.
    pub(super) fn check(&self, name: &str, options: &Options, flags: &[String]) -> Result<Vec<String>, CompileError> {
        if !self.has_checks(options) {
            return Ok(Vec::new());
        }
        let (mut warnings, mut errors) = (Vec::new(), Vec::new());
        // These are never errors, since the code is right without a profile.
        if let Profiler::Use(profile) = options.profiler() {
            warnings.extend(profile.notes.iter().map(|note| format!("{name}: {note}")));
        }
        for finding in self.with_contents(name, options, |contents| Ok(contents.findings()))? {
            let group = match finding {
                Finding::ForbiddenCall { .. } => {
                    errors.push(finding.to_string());
                    continue;
                }
                Finding::StaleProfile { .. } => {
                    warnings.push(format!("{name}: {finding}"));
                    continue;
                }
                Finding::DiscouragedCall { .. } => "attribute-warning",
                Finding::LargeFrame { .. } => "frame-larger-than",
            };
            match severity(flags, group) {
                Severity::Silent => {}
                Severity::Warning => warnings.push(format!("{name}: {finding} [-W{group}]")),
                Severity::Error => errors.push(format!("{finding} [-Werror,-W{group}]")),
            }
        }
        if errors.is_empty() {
            Ok(warnings)
        } else {
            Err(CompileError::at(FailureKind::Input, name, errors.join("\n")))
        }
    }
}

enum Severity {
    Silent,
    Warning,
    Error,
}

fn severity(flags: &[String], group: &str) -> Severity {
    let (mut is_on, mut all_are_errors, mut is_error) = (true, false, None);
    for flag in flags.iter().map(String::as_str) {
        let is = |prefix: &str| flag.strip_prefix(prefix).is_some_and(|rest| rest.split('=').next() == Some(group));
        match flag {
            "-w" => return Severity::Silent,
            "-Werror" | "-Wno-error" => all_are_errors = flag == "-Werror",
            _ if is("-Werror=") => (is_on, is_error) = (true, Some(true)),
            _ if is("-Wno-error=") => is_error = Some(false),
            _ if is("-W") || is("-Wno-") => is_on = is("-W"),
            _ => {}
        }
    }
    match (is_on, is_error.unwrap_or(all_are_errors)) {
        (false, _) => Severity::Silent,
        (true, false) => Severity::Warning,
        (true, true) => Severity::Error,
    }
}
