//! A scheduled graph lists each node once, after the values that it uses.

use super::{Checked, structure::check_place};
use crate::ir::{Cfg, Dominators, GraphView, NodeId, NodeMap, NodeSet, Op, OpFlags};

/// The nodes that run, in the schedule's order.
pub fn check_listing(graph: &GraphView, cfg: &Cfg) -> Checked<Vec<NodeId>> {
    let schedule = graph.schedule();
    ensure!(schedule.blocks.first() == Some(&graph.entry()), graph.entry(), "is the entry, but is not scheduled first");
    let (mut listed, mut live) = (NodeSet::with_capacity(graph.id_count()), Vec::new());
    for &block in &schedule.blocks {
        ensure!(cfg.find(block).is_some(), block, "is scheduled, but never reached");
        ensure!(listed.insert(block), block, "is scheduled twice");
        let nodes = &schedule.nodes[block];
        ensure!(nodes.last() == Some(&graph.terminator(block)), graph.terminator(block), "is not last in its block");
        live.extend(graph.phis(block));
        for &node in nodes {
            ensure!(!matches!(graph.op(node), Op::ID | Op::PHI | Op::PROJ), node, "may not stand in a schedule");
            ensure!(graph.block(node) == block, node, "is scheduled in another block than its own");
            ensure!(listed.insert(node), node, "is scheduled twice");
            live.extend([node].into_iter().chain(graph.projs(node)));
        }
    }
    for &node in cfg.blocks().iter().chain([&graph.start()]) {
        ensure!(listed.contains(node), node, "is not scheduled");
    }
    live.iter().try_for_each(|&node| check_place(graph, cfg, node))?;
    Ok(live)
}

pub fn check_order(graph: &GraphView, cfg: &Cfg, dominators: &Dominators, live: &[NodeId]) -> Checked {
    let mut positions = NodeMap::filled(graph.id_count(), None);
    live.iter().enumerate().for_each(|(position, &node)| positions[node] = Some(position));
    for kept in graph.inputs(graph.end()).filter(|&kept| graph.op(kept) != Op::BLOCK) {
        ensure!(positions[kept].is_some(), kept, "is kept by End, but is not scheduled");
    }
    for &node in live {
        ensure!(!graph.has(node, OpFlags::HIGHLEVEL), node, "has outlived lowering");
        let is_known = |number: u8| usize::from(number) < graph.registry.register_names.len();
        ensure!(graph.register(node).is_none_or(|register| is_known(register.0)), node, "has an unknown register");
        let (block, is_phi) = (graph.block(node), graph.op(node) == Op::PHI);
        for (index, input) in graph.inputs(node).enumerate() {
            let Some(used_in) = (if is_phi { cfg.source(graph, block, index) } else { cfg.find(block) }) else {
                continue;
            };
            ensure!(positions[input].is_some(), node, "has an input {index} that is not scheduled");
            let defined_in = cfg.index(graph.block(input));
            let in_order = is_phi || defined_in != used_in || positions[input] < positions[node];
            ensure!(
                in_order && dominators.dominates(defined_in, used_in),
                node,
                "runs before its input {index} exists"
            );
        }
    }
    Ok(())
}
