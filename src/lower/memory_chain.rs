//! Lets a pass put new effects, such as calls, where floating nodes were.

use crate::ir::{Cfg, Graph, Mode, NodeId, Op, order_blocks};

/// Visits the nodes of a placed graph in the order in which they run. `visit` gets the memory at that point and may
/// advance it; everything later in the function then follows the new effect.
pub fn extend_chain(graph: &mut Graph, cfg: &Cfg, mut visit: impl FnMut(&mut Graph, &mut NodeId, NodeId)) {
    let live = graph.live_nodes_dropping_phis(cfg);
    let order = order_blocks(graph, cfg, &live, |node| cfg.find(graph.block(node)).unwrap_or_default());
    let mut phis = Vec::new();
    for index in cfg.indices() {
        let block = cfg.block(index);
        let own_phi = graph.phis(block).find(|&phi| graph.mode(phi) == Mode::Memory);
        let mut memory = match (own_phi, cfg.predecessors(index)) {
            (Some(phi), _) => phi,
            (None, []) => graph.proj(graph.start(), 0, Mode::Memory),
            (None, &[source]) => graph.memory_at_end(cfg.block(source)),
            (None, _) => graph.phi(block, Mode::Memory, &[]),
        };
        if graph.op(memory) == Op::PHI && graph.block(memory) == block {
            phis.push(memory);
        }
        for &node in &order[index] {
            if graph.memory(node).is_some() {
                graph.set_input(node, 0, memory);
            }
            if graph.has_effect(node) {
                memory = if graph.mode(node) == Mode::Tuple { graph.proj(node, 0, Mode::Memory) } else { node };
            } else {
                graph.move_to(node);
                visit(graph, &mut memory, node);
            }
        }
    }
    for phi in phis {
        graph.retain_inputs(phi, |_| false);
        for &source in cfg.predecessors(cfg.index(graph.block(phi))) {
            graph.push_input(phi, graph.memory_at_end(cfg.block(source)));
        }
    }
}
