//! Passes on calls that stay calls, and on what functions know about each other.

pub mod arguments;
pub mod callees;
pub(super) mod cleanups;
pub mod fortified;
pub mod infer;
pub mod library;
pub mod square_roots;
pub mod tail;

use crate::{
    analysis::effects::effects_backwards,
    ir::{Cfg, GraphView, NodeId, Op},
};

/// The calls on the memory chain.
pub(super) fn calls(graph: &GraphView, cfg: &Cfg) -> Vec<NodeId> {
    let effects = cfg.blocks().iter().flat_map(|&block| effects_backwards(graph, block));
    effects.filter(|&effect| graph.op(effect) == Op::CALL).collect()
}
