//! Removes the edges that cannot be taken. This is never optional: snapshots and most analyses need it.

use super::{Cfg, Graph, Op, Reason, RewriteKind};

const DEAD_EDGE: Reason = Reason::new("dead-edge", RewriteKind::DeadBlock);

/// Drops each edge that is Bad, was abandoned or comes from an unreachable block, and the phi inputs that go with it.
pub(super) fn remove_dead_edges(graph: &mut Graph, cfg: &Cfg) {
    let mut taken = Vec::new();
    for index in cfg.indices() {
        let block = cfg.block(index);
        if cfg.predecessors(index).len() == graph.input_count(block) {
            continue;
        }
        taken.clear();
        for position in 0..graph.input_count(block) {
            taken.push(cfg.source(graph, block, position).is_some());
            if !taken[position] && graph.op(graph.input(block, position)) != Op::BAD {
                graph.requires(DEAD_EDGE);
            }
        }
        graph.retain_edges(block, |position| taken[position]);
    }
    let end = graph.end();
    taken.clear();
    taken.extend(graph.inputs(end).map(|kept| cfg.find(graph.block(kept)).is_some()));
    if taken.contains(&false) {
        graph.retain_inputs(end, |position| taken[position]);
    }
}
