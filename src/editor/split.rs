//! Ends blocks after given calls, all in one sweep, since a block does not list its nodes.

use hashbrown::{HashMap, HashSet};

use crate::ir::{Graph, Index, Mode, NodeId, Op, OpFlags, Table};

/// A part of a block: the block's position in reverse postorder, and how many cuts come before it there.
type Part = (u32, u32);

/// Moves what depends on each call to a new block that the call's block jumps to. `blocks` are in reverse postorder,
/// and `nodes` are theirs, each after its inputs.
pub fn end_blocks_after(graph: &mut Graph, blocks: &[NodeId], nodes: &[NodeId], calls: &[NodeId]) {
    if calls.is_empty() {
        return;
    }
    let calls: HashSet<NodeId> = calls.iter().copied().collect();
    // For each node, the first part in which its value exists.
    let (mut parts, first) = (Table::<u32, Part>::filled(nodes.len(), (0, 0)), blocks[0].index());
    // Nodes that are older than the first block exist before it, and all fall on the one row that is never written.
    let row = |node: NodeId| (node.index() + 1).saturating_sub(first) as u32;
    blocks.iter().zip(0..).for_each(|(&block, position)| parts[row(block)] = (position, 0));
    let (mut new_blocks, mut cuts) = (HashMap::<Part, NodeId>::new(), Vec::new());
    for &node in nodes {
        if matches!(graph.op(node), Op::ID | Op::END) || graph.has(node, OpFlags::CONSTLIKE) {
            continue;
        }
        let is_pinned = graph.op(node) != Op::PROJ && graph.is_pinned(node);
        let mut part = if is_pinned { parts[row(graph.block(node))] } else { (0, 0) };
        if graph.op(node) != Op::PHI {
            part = graph.inputs(node).map(|input| parts[row(input)]).fold(part, Part::max);
        }
        if is_pinned && part.1 > 0 {
            graph.set_block(node, new_blocks[&part]);
        }
        if graph.op(node) == Op::CALL && calls.contains(&node) {
            graph.move_to(node);
            part.1 += 1;
            new_blocks.insert(part, graph.new_block(&[]));
            cuts.push((node, part));
        }
        parts[row(node)] = part;
    }
    for (call, rest) in cuts {
        graph.move_to(call);
        let memory = graph.proj(call, 0, Mode::Memory);
        let jump = graph.jump(memory);
        graph.push_input(new_blocks[&rest], jump);
    }
}
