//! The passes of the `lower` stage, one to a file. They leave only what instruction selection understands, and need
//! neither rules nor value numbering to get there.

pub mod block_copies;
pub mod booleans;
pub mod canary;
pub mod checks;
pub mod constant_arithmetic;
pub mod constant_queries;
pub mod float_conversions;
pub mod folding;
pub mod library_calls;
pub mod markers;
pub mod narrow_integers;
pub mod popcount;
pub mod resume;
pub mod selections;
pub mod switches;
pub mod trace_calls;
pub mod wide_integers;

mod halves;

use crate::ir::{Cfg, Graph, GraphView, NodeId, Op, Reason, RewriteKind};

/// The reason for a rewrite that lowering cannot leave out.
const fn lowered(rule: &'static str) -> Reason {
    Reason::new(rule, RewriteKind::Lowered)
}

/// Whether the graph may hold any of these ops.
fn may_contain_any(graph: &GraphView, ops: &[Op]) -> bool {
    ops.iter().any(|&op| graph.may_contain(op))
}

/// Replaces each live node, operands first, by what `lower` builds in its place.
fn lower_nodes(graph: &mut Graph, cfg: &Cfg, reason: Reason, lower: impl Fn(&mut Graph, NodeId) -> Option<NodeId>) {
    for node in graph.live_nodes(cfg) {
        graph.move_to(node);
        if let Some(lowered) = lower(graph, node) {
            graph.requires(reason);
            graph.replace(node, lowered);
        }
    }
}
