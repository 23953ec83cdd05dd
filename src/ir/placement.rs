//! Where floating nodes may go: the range of blocks of Click's "Global Code Motion" (1995).

use super::{BlockIndex, Cfg, Dominators, GraphView, NodeId, NodeMap, NodeSet, Op, OpFlags};

/// A floating node that has no user yet.
const NOWHERE: BlockIndex = BlockIndex(u32::MAX);

/// Gives each of the `live` nodes a block: its own if it is pinned, the entry if it is a constant, and otherwise the
/// last that dominates its uses. The graph is not changed.
pub fn latest_places(graph: &GraphView, cfg: &Cfg, dominators: &Dominators, live: &[NodeId]) -> NodeMap<BlockIndex> {
    find_places(graph, cfg, dominators, live, |_, latest| latest)
}

/// Like [`latest_places`], but `choose` may pick a dominator of a floating node's latest block instead. Users are placed
/// before their operands.
pub fn find_places(
    graph: &GraphView,
    cfg: &Cfg,
    dominators: &Dominators,
    live: &[NodeId],
    mut choose: impl FnMut(NodeId, BlockIndex) -> BlockIndex,
) -> NodeMap<BlockIndex> {
    let mut places = NodeMap::filled(graph.id_count(), BlockIndex::ENTRY);
    let (mut floating, mut phis) = (NodeSet::with_capacity(graph.id_count()), Vec::new());
    for &node in live {
        if graph.is_pinned(node) {
            places[node] = cfg.find(graph.block(node)).unwrap_or_default();
            phis.extend((graph.op(node) == Op::PHI).then_some(node));
        } else if !graph.has(node, OpFlags::CONSTLIKE) {
            places[node] = NOWHERE;
            floating.insert(node);
        }
    }
    let use_in = |place: &mut BlockIndex, block| {
        *place = if *place == NOWHERE || *place == block { block } else { dominators.common(*place, block) };
    };
    for phi in phis {
        for (position, input) in graph.inputs(phi).enumerate().filter(|&(_, input)| floating.contains(input)) {
            cfg.source(graph, graph.block(phi), position).into_iter().for_each(|from| use_in(&mut places[input], from));
        }
    }
    let mut earliest = None;
    for &node in live.iter().rev() {
        if matches!(graph.op(node), Op::PHI | Op::END) {
            continue;
        }
        let mut place = places[node];
        if floating.contains(node) && !(graph.has(node, OpFlags::FRAGILE) && place != NOWHERE) {
            place = match place {
                NOWHERE => earliest.get_or_insert_with(|| earliest_places(graph, cfg, dominators, live))[node],
                latest => choose(node, latest),
            };
            places[node] = place;
        }
        for input in graph.inputs(node) {
            if floating.contains(input) {
                use_in(&mut places[input], place);
            }
        }
    }
    places
}

/// For each of the `live` nodes, the first block in which its inputs are there, or its own if it is pinned.
pub fn earliest_places(graph: &GraphView, cfg: &Cfg, dominators: &Dominators, live: &[NodeId]) -> NodeMap<BlockIndex> {
    let mut places = NodeMap::filled(graph.id_count(), BlockIndex::ENTRY);
    let has_late_values = graph.may_contain(Op::TRY) || graph.may_contain(Op::ASM_GOTO);
    for &node in live {
        let mut place = BlockIndex::ENTRY;
        if graph.is_pinned(node) {
            place = cfg.find(graph.block(node)).unwrap_or_default();
        } else {
            for input in graph.inputs(node) {
                let late = if has_late_values { available_from(graph, cfg, input) } else { None };
                place = std::cmp::max_by_key(place, late.unwrap_or(places[input]), |&block| dominators.depth(block));
            }
        }
        places[node] = place;
    }
    places
}

/// The successor from which on a value may be used, if it only exists on one edge out of its own block.
fn available_from(graph: &GraphView, cfg: &Cfg, value: NodeId) -> Option<BlockIndex> {
    let producer = graph.producer(value);
    if !graph.has(producer, OpFlags::FRAGILE | OpFlags::FORKING) && graph.op(producer) != Op::ASM {
        return None;
    }
    let fork = graph
        .find_terminator(graph.block(producer))
        .filter(|&fork| matches!(graph.op(fork), Op::TRY | Op::ASM_GOTO))?;
    let edge = if producer == fork { 1 } else { (graph.operand(fork, 0) == producer).then_some(0)? };
    cfg.find(graph.target(graph.find_proj(fork, edge)?)?)
}
