//! The graph state that a plugin's pass can name.

use std::ops::BitOr;

use crate::ir;

/// A set of properties of a graph, which a [`Pass`](super::Pass) requires or preserves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct State(pub(super) ir::State);

impl State {
    /// No edge from a node with several successors enters a block that has other edges or phis.
    pub const NO_CRITICAL_EDGES: State = State(ir::State::NO_CRITICAL_EDGES);
    /// No reachable block has a Bad edge.
    pub const NO_BADS: State = State(ir::State::NO_BADS);
    /// Every edge into a reachable block is Bad or comes from a reachable block.
    pub const NO_UNREACHABLE_CODE: State = State(ir::State::NO_UNREACHABLE_CODE);
    /// There is at most one Return.
    pub const ONE_RETURN: State = State(ir::State::ONE_RETURN);
    /// [`Dominance`](super::Dominance) is current.
    pub const CONSISTENT_DOMINANCE: State = State(ir::State::CONSISTENT_DOMINANCE);
    /// [`Graph::use_count`](super::Graph::use_count) can be asked, and follows every edit.
    pub const CONSISTENT_OUT_EDGES: State = State(ir::State::CONSISTENT_OUT_EDGES);
    /// All the properties that depend on blocks and their edges alone.
    pub const CONTROL_FLOW: State = State(ir::State::CONTROL_FLOW);

    /// The properties of both, as `|` gives them outside a constant.
    #[must_use]
    pub const fn union(self, other: State) -> State {
        State(self.0.union(other.0))
    }
}

impl BitOr for State {
    type Output = State;

    fn bitor(self, other: State) -> State {
        self.union(other)
    }
}
