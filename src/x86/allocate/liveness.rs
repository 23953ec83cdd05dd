//! Liveness by path exploration from each use up to the definition (Brandner et al., "Computing Liveness Sets for
//! SSA-Form Programs", 2011). It costs as much as its result is large.

use crate::ir::{BlockIndex, Cfg, Graph, Lists, NodeId, Table};

/// For each block, the values that pass a test and are live at its head: its own phis, and then those from outside.
pub fn live_at_heads(
    graph: &Graph,
    cfg: &Cfg,
    is_tracked: impl Fn(NodeId) -> bool + Copy,
) -> Lists<BlockIndex, NodeId> {
    let mut live = Vec::new();
    let mut far_uses = Vec::new();
    let mut values = Vec::new();
    let mut numbers = Table::filled(graph.id_count(), u32::MAX);
    let mut use_in = |value: NodeId, index: BlockIndex| {
        if is_tracked(value) && graph.block(value) != cfg.block(index) {
            if numbers[value] == u32::MAX {
                numbers[value] = values.len() as u32;
                values.push(value);
            }
            far_uses.push((numbers[value], index));
        }
    };
    for index in cfg.indices() {
        let block = cfg.block(index);
        for phi in graph.phis(block).filter(|&phi| is_tracked(phi)) {
            live.push((index, phi));
            graph.inputs(phi).zip(cfg.predecessors(index)).for_each(|(value, &source)| use_in(value, source));
        }
        graph.schedule().nodes[block]
            .iter()
            .for_each(|&node| graph.inputs(node).for_each(|value| use_in(value, index)));
    }

    let far_uses = Lists::group(values.len(), far_uses.iter().copied());
    let mut last_visitor = Table::filled(cfg.blocks().len(), u32::MAX);
    let mut stack = Vec::new();
    for (number, &value) in (0..).zip(&values) {
        last_visitor[cfg.index(graph.block(value))] = number;
        stack.extend_from_slice(&far_uses[number]);
        while let Some(index) = stack.pop() {
            if std::mem::replace(&mut last_visitor[index], number) != number {
                live.push((index, value));
                stack.extend_from_slice(cfg.predecessors(index));
            }
        }
    }
    Lists::group(cfg.blocks().len(), live.iter().copied())
}

/// For each block that ends in a plain jump, the position of that edge at its target.
pub fn jump_positions(cfg: &Cfg) -> Table<BlockIndex, usize> {
    let mut positions = Table::filled(cfg.blocks().len(), 0);
    for index in cfg.indices() {
        cfg.predecessors(index).iter().enumerate().for_each(|(position, &source)| positions[source] = position);
    }
    positions
}

/// The value that must be live at the end of a predecessor for one that is live at a block's head.
#[inline]
pub fn value_on_edge(graph: &Graph, value: NodeId, block: NodeId, position: usize) -> NodeId {
    if is_phi_of(graph, value, block) { graph.input(value, position) } else { value }
}

#[inline]
pub fn is_phi_of(graph: &Graph, value: NodeId, block: NodeId) -> bool {
    graph.op(value) == crate::ir::Op::PHI && graph.block(value) == block
}
