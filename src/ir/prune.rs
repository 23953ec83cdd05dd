//! Removes the edges that cannot be taken. This is never optional: snapshots and most analyses need it.

use super::{Cfg, Graph, Mode, NodeId, Op, Reason, RewriteKind};

const DEAD_EDGE: Reason = Reason::new("dead-edge", RewriteKind::DeadBlock);

/// Turns each edge that was abandoned, or comes from an unreachable block, into Bad.
pub fn remove_unreachable(graph: &mut Graph, cfg: &Cfg) {
    for index in cfg.indices() {
        let block = cfg.block(index);
        if cfg.predecessors(index).len() == graph.input_count(block) {
            continue;
        }
        for position in 0..graph.input_count(block) {
            if cfg.source(graph, block, position).is_none() && graph.op(graph.input(block, position)) != Op::BAD {
                graph.requires(DEAD_EDGE);
                let bad = graph.bad(Mode::Control);
                graph.set_input(block, position, bad);
            }
        }
    }
    let end = graph.end();
    let reachable: Vec<bool> = graph.inputs(end).map(|kept| cfg.find(graph.block(kept)).is_some()).collect();
    if reachable.contains(&false) {
        graph.retain_inputs(end, |position| reachable[position]);
    }
}

/// Drops Bad edges and the phi inputs that go with them.
pub fn remove_bads(graph: &mut Graph, cfg: &Cfg) {
    let is_bad = |graph: &Graph, edge: NodeId| graph.op(edge) == Op::BAD;
    for &block in cfg.blocks() {
        if graph.inputs(block).any(|edge| is_bad(graph, edge)) {
            let bad: Vec<bool> = graph.inputs(block).map(|edge| is_bad(graph, edge)).collect();
            graph.retain_edges(block, |position| !bad[position]);
        }
    }
}
