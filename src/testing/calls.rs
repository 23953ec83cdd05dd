//! Makes a test program of some calls, by writing the entry that makes them and keeps their results.

use std::fmt::Write;

use super::{ENTRY, OBSERVED};
use crate::ir::{Signature, text::print_signature};

/// Each result has this many bytes of the observed variable.
pub const SLOT_SIZE: usize = 16;

/// A call of a function of the unit.
#[derive(Clone)]
pub struct Call {
    pub function: String,
    pub signature: Signature,
    /// Literals, or addresses such as `@table+8`.
    pub arguments: Vec<String>,
}

/// The text of the entry and of the observed variable, which has at least `size` bytes and starts with `contents`.
pub fn entry_text(calls: &[Call], size: usize, contents: &str) -> String {
    let (mut statements, mut offset) = (String::new(), 0);
    for (number, call) in calls.iter().enumerate() {
        statements += &call.statements(number, offset);
        offset += SLOT_SIZE * call.signature.results.len();
    }
    let size = size.max(offset).max(SLOT_SIZE);
    format!(
        "variable @{OBSERVED} size {size} align 16 dso_local {{{contents}}}\n\
         function @{ENTRY}() dso_local {{\nentry:\n  %callee: ptr = Local {{size 8, align 8}}\n{statements}  Return\n}}\n"
    )
}

impl Call {
    /// The call goes through a pointer that the optimizer cannot see through.
    fn statements(&self, number: usize, offset: usize) -> String {
        let (mut results, mut arguments, mut stores) = (Vec::new(), String::new(), String::new());
        for (index, result) in self.signature.results.iter().enumerate() {
            results.push(format!("%r{number}.{index}: {}", result.mode.name()));
            let _ = writeln!(stores, "  Store @{OBSERVED}+{}, %r{number}.{index}", offset + SLOT_SIZE * index);
        }
        for (param, text) in self.signature.params.iter().zip(&self.arguments) {
            let mode = if text.starts_with('@') { "" } else { param.mode.name() };
            let _ = write!(arguments, ", {mode} {text}");
        }
        let (function, results, signature) =
            (&self.function, results.join(", "), print_signature(&self.signature, false));
        format!(
            "  Store.volatile %callee, @{function} {{align 8}}\n  %f{number}: ptr = OrderedLoad.volatile %callee {{align 8}}\n  \
             ({results}) = Call %f{number}{arguments} {{{signature}}}\n{stores}"
        )
    }
}
