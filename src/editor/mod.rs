//! The editor: changes to a function that keep its memory chain, its phis and its edges in step.
//!
//! Firn's passes and a plugin's use the same [`Editor`], which the library exports as `Graph`. Its methods check their
//! arguments and ask the gate. Firn's own passes may also reach the graph below it, whose edits do neither.

mod control;
mod effects;
mod insertion;
mod reading;
pub mod region;
mod relation;
mod sequence;
pub mod split;
mod values;

pub use control::Clones;
pub use insertion::{Point, Variable};
pub use reading::Dominance;
pub use relation::Relation;

use crate::ir::{Graph, Reason, RewriteKind, wrapping_param};
use sequence::Sequence;

/// The function that is being worked on, as a parameter of a system.
///
/// Constructors simplify as they build, so they may return a node that was there before, or one with another op. Each
/// edit names a rule, by which statistics, `blame` and `bisect` know it. Bisection may refuse an edit, which then
/// returns false. An edit that makes no sense fails the function, with a message that names the rule.
pub struct Editor<'w> {
    pub(crate) graph: Graph<'w>,
    /// The order within blocks, once something has been inserted.
    sequence: Option<Box<Sequence>>,
}

wrapping_param!(Editor, Graph, |graph| Editor { graph, sequence: None });

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.commit();
        }
    }
}

impl Editor<'_> {
    /// Gives up on the function. Its unit fails with the first such message.
    pub fn fail(&mut self, message: impl Into<String>) {
        self.graph.fail(message);
    }

    /// Links what has been inserted into the memory chain, and gives variables their phis.
    fn commit(&mut self) {
        if let Some(sequence) = self.sequence.take().filter(|_| self.graph.failure().is_none()) {
            sequence.thread(&mut self.graph);
        }
    }

    /// Asks the gate, unless the pass is one that cannot be left out.
    fn allows(&mut self, reason: Reason) -> bool {
        if self.graph.gate().is_required {
            self.graph.requires(reason);
            return true;
        }
        self.graph.allows(reason)
    }

    fn refuse(&mut self, rule: &str, cause: &str) -> bool {
        self.fail(format!("in rule `{rule}`: {cause}"));
        false
    }
}

fn plugin_rule(name: &'static str) -> Reason {
    Reason::new(name, RewriteKind::Plugin)
}
