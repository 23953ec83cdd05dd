//! Finds where to clear the upper halves of the vector registers. While they are in use, the legacy SSE instructions of
//! other functions are slow, so `vzeroupper` comes before each call and return that may find them so.

use iced_x86::Code;

use crate::{
    ir::{BlockIndex, Cfg, GraphView, NodeId, NodeSet, Table},
    x86::{
        demands::{results, variant},
        ops,
        registers::has_wide_values,
    },
};

/// The calls and returns that need a `vzeroupper` before them. No value in a vector register lives across one.
pub fn exits_in_use(graph: &GraphView, cfg: &Cfg) -> NodeSet {
    let mut exits = NodeSet::default();
    if !has_wide_values(graph) {
        return exits;
    }
    let mut begins_in_use: Table<BlockIndex, bool> = Table::filled(cfg.blocks().len(), false);
    let mut pending: Vec<BlockIndex> = cfg.indices().rev().collect();
    while let Some(index) = pending.pop() {
        let mut in_use = begins_in_use[index];
        for &node in &graph.schedule().nodes[cfg.block(index)] {
            let is_wide = |value: NodeId| graph.mode(value).is_wide();
            let takes_wide = graph.inputs(node).any(is_wide);
            let leaves = matches!(graph.op(node), ops::CALL | ops::TAIL_CALL | ops::RETURN);
            if leaves && in_use && !takes_wide {
                exits.insert(node);
            }
            let clears =
                variant(graph, node).is_some_and(|it| matches!(it.code, Code::VEX_Vzeroupper | Code::VEX_Vzeroall));
            in_use = in_use && !leaves && !clears || takes_wide || results(graph, node).into_iter().any(is_wide);
        }
        for &successor in cfg.successors(index).iter().filter(|_| in_use) {
            if !std::mem::replace(&mut begins_in_use[successor], true) {
                pending.push(successor);
            }
        }
    }
    exits
}
