//! What is known to hold for a graph.

/// The 16 flags of graph state. Constraints bind the passes and are stored; properties are established on demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct State(u16);

bitflags::bitflags! {
    impl State: u16 {
        /// Vector operations, and multiplies and divides by constants, are being expanded; no rule may build them again.
        const ARCH_DEP = 1 << 0;
        /// No new boolean nodes but Cmp and Overflows.
        const MODEB_LOWERED = 1 << 1;
        /// Clear: `(x & c) >> k` moves the shift inside, for algebra. Set: outside again, for address modes.
        const NORMALISATION2 = 1 << 2;
        /// Lowering, not the front end, masks loads and stores through a bit-field Sel.
        const IMPLICIT_BITFIELD_MASKING = 1 << 3;
        /// Local rules may cut edges to unreachable code; set only on the way to a fixpoint.
        const OPTIMIZE_UNREACHABLE_CODE = 1 << 4;

        /// No edge from a forking node enters a block that has other edges or phis.
        const NO_CRITICAL_EDGES = 1 << 5;
        /// No reachable block has a Bad edge.
        const NO_BADS = 1 << 6;
        /// Every edge into a reachable block is Bad or comes from a reachable block.
        const NO_UNREACHABLE_CODE = 1 << 7;
        /// There is at most one Return.
        const ONE_RETURN = 1 << 8;
        /// The `Cfg` and `Dominators` resources are current.
        const CONSISTENT_DOMINANCE = 1 << 9;
        /// The tree of post-dominators is current.
        const CONSISTENT_POSTDOMINANCE = 1 << 10;
        /// The tree of loops is current.
        const CONSISTENT_LOOPINFO = 1 << 11;
        /// Use lists are kept up on every edit.
        const CONSISTENT_OUT_EDGES = 1 << 12;
        /// The def-use edges that edits leave alone are current.
        const CONSISTENT_OUTS = 1 << 13;
        /// What is known about the use of each stack variable is current.
        const CONSISTENT_ENTITY_USAGE = 1 << 14;
        /// The single-entry trees of blocks are current.
        const VALID_EXTENDED_BLOCKS = 1 << 15;
    }
}

impl State {
    /// The flags that snapshots keep and that no pass clears by accident.
    pub const CONSTRAINTS: State = State(0b1_1111);

    /// Every edge into a reachable block can be taken.
    pub(crate) const PRUNED: State = State::NO_UNREACHABLE_CODE.union(State::NO_BADS);

    /// The properties that depend on blocks and their edges alone.
    pub const CONTROL_FLOW: State = State::NO_CRITICAL_EDGES
        .union(State::NO_BADS)
        .union(State::NO_UNREACHABLE_CODE)
        .union(State::ONE_RETURN)
        .union(State::CONSISTENT_DOMINANCE)
        .union(State::CONSISTENT_POSTDOMINANCE)
        .union(State::CONSISTENT_LOOPINFO)
        .union(State::VALID_EXTENDED_BLOCKS);
}
