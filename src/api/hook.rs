//! What a plugin's hooks hear.

use bevy_ecs::{prelude::*, system::SystemParam};

use super::{Mode, Node};
use crate::ir::{self, Facts, Op};

/// Something that happened to a function. It carries what a reader needs, since its nodes may be gone by now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A function has been loaded for a stage.
    #[non_exhaustive]
    NewGraph,
    /// A pass has begun.
    #[non_exhaustive]
    PassStart {
        /// Its name.
        pass: &'static str,
    },
    /// A pass has ended.
    #[non_exhaustive]
    PassEnd {
        /// Its name.
        pass: &'static str,
        /// Whether it edited the graph.
        changed: bool,
    },
    /// A node was made.
    #[non_exhaustive]
    NewNode {
        /// The node.
        node: Node,
        /// Its op.
        op: Op,
        /// Its mode.
        mode: Mode,
    },
    /// One input of a node was changed.
    #[non_exhaustive]
    SetInput {
        /// The node.
        node: Node,
        /// Which input, counting memory.
        position: usize,
        /// What it was.
        old: Node,
        /// What it is.
        new: Node,
    },
    /// A rule has applied. Its replacements follow.
    #[non_exhaustive]
    Rewrite {
        /// The pass that was running.
        pass: &'static str,
        /// The rule's name.
        rule: &'static str,
    },
    /// A node's users now use another.
    #[non_exhaustive]
    Replace {
        /// The node that was replaced.
        old: Node,
        /// The op that it had.
        old_op: Op,
        /// The node in its place.
        new: Node,
        /// The pass that was running.
        pass: &'static str,
        /// The rule's name.
        rule: &'static str,
    },
}

/// What has happened since a hook last ran, as a parameter of its system. A system cannot take both this and a
/// [`Graph`](super::Graph).
#[derive(SystemParam)]
pub struct Events<'w, 's> {
    reader: MessageReader<'w, 's, ir::Event>,
    facts: Res<'w, Facts>,
}

impl Events<'_, '_> {
    /// The name of the function that the events are about.
    pub fn function(&self) -> &str {
        let symbols = &self.facts.context().unit().symbols;
        symbols.get(self.facts.function().0 as usize).map_or("", |symbol| &symbol.name)
    }

    /// The events that have not been read yet, in order.
    pub fn read(&mut self) -> Vec<Event> {
        self.reader.read().copied().filter_map(publish).collect()
    }
}

fn publish(event: ir::Event) -> Option<Event> {
    Some(match event {
        ir::Event::NewGraph { .. } => Event::NewGraph,
        ir::Event::PassStart { pass } => Event::PassStart { pass },
        ir::Event::PassEnd { pass, changed } => Event::PassEnd { pass, changed },
        ir::Event::NewNode { node, op, mode, .. } => Event::NewNode { node, op, mode },
        ir::Event::SetInput { node, position, old, new } => {
            Event::SetInput { node, position: position as usize, old, new }
        }
        ir::Event::Rewrite { pass, reason } => Event::Rewrite { pass, rule: reason.rule },
        ir::Event::Replace { old, old_op, new, pass, reason, .. } => {
            Event::Replace { old, old_op, new, pass, rule: reason.rule }
        }
        _ => return None,
    })
}
