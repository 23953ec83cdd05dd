//! The order of nodes within blocks: source order, as far as dependences allow.

use super::{BlockIndex, Cfg, GraphView, Lists, NodeId, NodeMap, NodeSet, Op};

/// Orders the `live` nodes of each block, given where each is. Phis, Projs and End are left out.
///
/// A node follows its inputs, and a link of the memory chain follows the reads of the state that it ends. Start comes
/// first and the terminator last, straight after the node whose outcome it tests unless something else needs that node.
pub fn order_blocks(
    graph: &GraphView,
    cfg: &Cfg,
    live: &[NodeId],
    place: impl Fn(NodeId) -> BlockIndex + Copy,
) -> Lists<BlockIndex, NodeId> {
    let is_listed = |node| !matches!(graph.op(node), Op::PHI | Op::PROJ | Op::END);
    let listed = live.iter().copied().filter(|&node| is_listed(node));
    let contents = Lists::group(cfg.blocks().len(), listed.map(|node| (place(node), node)));

    // For a memory state, the first of its readers in the current block; for a reader, the next.
    let mut readers: NodeMap<Option<NodeId>> = NodeMap::filled(graph.id_count(), None);
    let mut done = NodeSet::with_capacity(graph.id_count());
    let (mut ordered, mut roots, mut stack, mut order) =
        (Lists::with_capacity(cfg.blocks().len(), live.len()), Vec::new(), Vec::new(), Vec::new());
    for index in cfg.indices() {
        let terminator = graph.terminator(cfg.block(index));
        let tested = matches!(graph.op(terminator), Op::TRY | Op::ASM_GOTO).then(|| graph.operand(terminator, 0));
        roots.clear();
        roots.extend_from_slice(&contents[index]);
        roots.sort_by_key(|&node| {
            (node == terminator, Some(node) == tested, graph.op(node) != Op::START, graph.rank(node))
        });
        for &reader in roots.iter().rev().filter(|&&node| graph.reads_only(node)) {
            if let Some(memory) = graph.memory(reader) {
                readers[reader] = readers[memory].replace(reader);
            }
        }
        stack.extend(roots.iter().rev().map(|&root| (root, false)));
        while let Some((node, ready)) = stack.pop() {
            if ready {
                order.push(node);
            } else if done.insert(node) {
                stack.push((node, true));
                let first_needed = stack.len();
                let waits = |needed: &NodeId| !done.contains(*needed) && is_listed(*needed) && place(*needed) == index;
                let mut inputs = graph.inputs(node).map(|input| graph.producer(input));
                if let Some(memory) = graph.memory(node).filter(|_| graph.has_effect(node)) {
                    stack.extend(inputs.next().filter(waits).map(|needed| (needed, false)));
                    let reads = std::iter::successors(readers[memory], |&reader| readers[reader]);
                    stack.extend(reads.filter(waits).map(|needed| (needed, false)));
                }
                stack.extend(inputs.filter(waits).map(|needed| (needed, false)));
                stack[first_needed..].reverse();
            }
        }
        for memory in roots.iter().filter_map(|&node| graph.memory(node)) {
            readers[memory] = None;
        }
        ordered.push(order.drain(..));
    }
    ordered
}
