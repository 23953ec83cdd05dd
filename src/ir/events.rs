//! What hooks hear about. Events come from the few functions that change a graph, so no pass can forget one.

use bevy_ecs::message::Message;
use firn_schema::SymbolId;

use super::{DetailId, GraphView, Mode, NodeId, Obstacle, Op, Reason, Slot};

/// Something that happened. It carries what a reader needs, since its nodes may be gone by the time hooks run.
#[derive(Message, Clone, Copy, Debug, PartialEq)]
pub enum Event {
    NewNode {
        node: NodeId,
        op: Op,
        mode: Mode,
        pass: &'static str,
    },
    SetInput {
        node: NodeId,
        position: u32,
        old: NodeId,
        new: NodeId,
    },
    Replace {
        old: NodeId,
        old_op: Op,
        new: NodeId,
        new_op: Op,
        pass: &'static str,
        reason: Reason,
    },
    TurnIntoId {
        node: NodeId,
        old_op: Op,
    },
    /// A commutative node's operands were put in order.
    Normalize {
        node: NodeId,
    },
    /// A node gave way to lower-level ones.
    Lower {
        node: NodeId,
        op: Op,
    },
    /// A rewrite passed the gate, or is required.
    Rewrite {
        pass: &'static str,
        reason: Reason,
    },
    /// A pass has ended. Its work is the number of nodes that the graph had made by then, plus that of its own edits.
    Work {
        pass: &'static str,
        amount: u32,
    },
    /// A rewrite was not made.
    Missed {
        pass: &'static str,
        node: NodeId,
        done: &'static str,
        obstacle: Obstacle,
    },

    NewGraph {
        function: SymbolId,
    },
    FreeGraph,
    Walk,
    BlockWalk,
    PassStart {
        pass: &'static str,
    },
    PassEnd {
        pass: &'static str,
        changed: bool,
    },
    Inline {
        call: NodeId,
        callee: Slot,
    },
    TailRecursion {
        calls: u32,
    },
    IfConversion {
        branch: NodeId,
        outcome: IfConversion,
    },

    OpAdded {
        op: Op,
        name: &'static str,
    },
    OpRemoved {
        op: Op,
        name: &'static str,
    },
    /// The graph has met a signature or alias class.
    NewType {
        detail: DetailId,
    },
    /// The graph has a new stack variable.
    NewEntity {
        local: NodeId,
    },
}

/// What became of a branch that might have turned into Mux nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfConversion {
    Converted,
    HasEffects,
    TooCostly,
}

/// The groups of events that some hook reads. Others cost one test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Subscriptions(u8);

bitflags::bitflags! {
    impl Subscriptions: u8 {
        /// New nodes, changed inputs, normalization and lowering.
        const NODES = 1 << 0;
        const REPLACEMENTS = 1 << 1;
        /// With the work that each pass took.
        const REWRITES = 1 << 2;
        const GRAPHS = 1 << 3;
        const REGISTRY = 1 << 4;
        const MISSES = 1 << 5;
    }
}

impl Event {
    /// The group that a hook subscribes to for this event.
    #[inline(always)]
    pub fn group(&self) -> Subscriptions {
        use Event::*;
        match self {
            NewNode { .. } | SetInput { .. } | TurnIntoId { .. } | Normalize { .. } | Lower { .. } => {
                Subscriptions::NODES
            }
            Replace { .. } => Subscriptions::REPLACEMENTS,
            Rewrite { .. } | Work { .. } => Subscriptions::REWRITES,
            Missed { .. } => Subscriptions::MISSES,
            NewGraph { .. } | FreeGraph | Walk | BlockWalk | PassStart { .. } | PassEnd { .. } => Subscriptions::GRAPHS,
            Inline { .. } | TailRecursion { .. } | IfConversion { .. } => Subscriptions::GRAPHS,
            OpAdded { .. } | OpRemoved { .. } | NewType { .. } | NewEntity { .. } => Subscriptions::REGISTRY,
        }
    }
}

impl GraphView<'_> {
    /// Tells the hooks, if any listens.
    #[inline(always)]
    pub fn announce(&self, event: Event) {
        if self.data.subscriptions.intersects(event.group()) {
            self.shared.events.borrow_mut().write(event);
        }
    }
}
