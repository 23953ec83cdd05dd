//! Questions about the nodes on the memory chain: their attributes, their order, and whether control continues past
//! them.

use crate::ir::{Attributes, GraphView, NodeId, Op, Param, SymbolKind};

/// The attributes of a call that always comes back to the next instruction.
pub const COMES_BACK: Attributes = Attributes::NO_UNWIND.union(Attributes::WILL_RETURN);

/// What a call and its callee's declaration say together.
pub fn call_attributes(graph: &GraphView, call: NodeId) -> Attributes {
    let declared = match graph.direct_callee(call).map(|callee| graph.symbol(callee).kind) {
        Some(SymbolKind::Function(attributes)) => attributes,
        _ => Attributes::empty(),
    };
    let attributes = graph.attr(call).call_attributes() | declared;
    // Any code may run between the two returns of a `returns_twice` call, so the callee's memory attributes do not
    // apply.
    let untouched = Attributes::NO_READS | Attributes::NO_WRITES | Attributes::ONLY_ARGUMENT_MEMORY;
    if attributes.contains(Attributes::RETURNS_TWICE) { attributes - untouched } else { attributes }
}

/// A call's arguments, each with how it is passed.
pub fn arguments<'a>(graph: &'a GraphView, call: NodeId) -> impl Iterator<Item = (NodeId, Param)> + 'a {
    graph.operands(call).skip(1).zip(graph.signature_of(call).params.iter().copied())
}

/// The Try that catches a node's failure, if there is one.
#[inline]
pub fn guard(graph: &GraphView, node: NodeId) -> Option<NodeId> {
    let terminator = graph.may_contain(Op::TRY).then(|| graph.find_terminator(graph.block(node)))??;
    (graph.op(terminator) == Op::TRY && graph.operand(terminator, 0) == node).then_some(terminator)
}

/// Whether a node is a Load, Store, CopyB or Fill that does nothing but move whole bytes.
pub fn is_simple_access(graph: &GraphView, node: NodeId) -> bool {
    let is_bit_field = |address| graph.op(address) == Op::SEL && graph.attr(address).bit_field().is_some();
    matches!(graph.op(node), Op::LOAD | Op::STORE | Op::COPY_B | Op::FILL)
        && graph.attr(node).access().is_plain()
        && !is_bit_field(graph.input(node, 1))
        && guard(graph, node).is_none()
}

/// Whether control is sure to go on past a link of the memory chain.
pub fn always_continues(graph: &GraphView, effect: NodeId) -> bool {
    match graph.op(effect) {
        Op::STORE | Op::COPY_B | Op::FILL => !graph.attr(effect).access().volatile,
        Op::LIFE_START | Op::LIFE_END | Op::PREFETCH => true,
        Op::CALL => call_attributes(graph, effect).contains(COMES_BACK),
        _ => false,
    }
}

/// The links of a block's memory chain, the last first.
pub fn effects_backwards<'a>(graph: &'a GraphView, block: NodeId) -> impl Iterator<Item = NodeId> + 'a {
    let before = move |node: NodeId| {
        Some(graph.producer(graph.input(node, 0))).filter(|&link| graph.has_effect(link) && graph.block(link) == block)
    };
    std::iter::successors(before(graph.terminator(block)), move |&effect| before(effect))
}

/// Sorts nodes that take memory into an order in which they may run. `live` is in the order of [`Graph::live_nodes`].
pub fn sort_by_execution(graph: &GraphView, cfg: &crate::ir::Cfg, live: &[NodeId], nodes: &mut [NodeId]) {
    let mut positions = crate::ir::NodeMap::filled(graph.id_count(), 0u32);
    live.iter().zip(0..).for_each(|(&node, position)| positions[node] = position);
    nodes.sort_by_cached_key(|&node| {
        let block = cfg.find(graph.block(node));
        (block, positions[graph.input(node, 0)], graph.has_effect(node), positions[node])
    });
}
