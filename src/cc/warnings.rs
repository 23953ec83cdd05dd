//! Applies `-w`, `-Werror` and their kin to the warnings that Firn gives in the place of LLVM's back end.

use std::ffi::OsString;

use super::{DriverError, streams};
use crate::x86::object::Finding;

/// Prints the warnings about one input. It fails if the flags make an error of any.
pub fn report(flags: &[OsString], input: &str, warnings: &[Finding]) -> Result<(), DriverError> {
    let mut result = Ok(());
    for warning in warnings {
        let group = if matches!(warning, Finding::LargeFrame { .. }) { "frame-larger-than" } else { "attribute-warning" };
        match severity(flags, group) {
            Severity::Silent => {}
            Severity::Warning => streams::note(format_args!("{input}: warning: {warning} [-W{group}]")),
            Severity::Error => {
                streams::note(format_args!("{input}: error: {warning} [-Werror,-W{group}]"));
                result = Err(DriverError::Reported);
            }
        }
    }
    result
}

enum Severity {
    Silent,
    Warning,
    Error,
}

fn severity(flags: &[OsString], group: &str) -> Severity {
    let (mut is_on, mut all_are_errors, mut is_error) = (true, false, None);
    for flag in flags.iter().filter_map(|flag| flag.to_str()) {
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
