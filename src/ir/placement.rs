//! Where floating nodes may go: the range of blocks of Click's "Global Code Motion" (1995).

use super::{BlockIndex, Cfg, Dominators, Graph, NodeId, NodeMap, Op, OpFlags};

/// The blocks that a floating node may run in: `latest`, `earliest` and the dominators between them.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub node: NodeId,
    pub earliest: BlockIndex,
    pub latest: BlockIndex,
}

/// Gives each of the `live` nodes a block: its own if it is pinned, the entry if it is a constant, and otherwise what
/// `choose` picks. Users are placed before their operands. The graph is not changed.
pub fn find_places(
    graph: &Graph,
    cfg: &Cfg,
    dominators: &Dominators,
    live: &[NodeId],
    mut choose: impl FnMut(Choice) -> BlockIndex,
) -> NodeMap<BlockIndex> {
    let own_block = |node| cfg.find(graph.block(node)).unwrap_or_default();
    let mut places = NodeMap::filled(graph.id_count(), BlockIndex::ENTRY);
    let mut latest: NodeMap<Option<BlockIndex>> = NodeMap::filled(graph.id_count(), None);
    let use_in = |latest: &mut NodeMap<Option<BlockIndex>>, value: NodeId, block: BlockIndex| {
        if !graph.is_pinned(value) && !graph.has(value, OpFlags::CONSTLIKE) {
            latest[value] = Some(latest[value].map_or(block, |other| dominators.common(other, block)));
        }
    };
    for &node in live {
        if graph.op(node) == Op::PHI {
            let block = graph.block(node);
            for (position, input) in graph.inputs(node).enumerate() {
                cfg.source(graph, block, position).into_iter().for_each(|source| use_in(&mut latest, input, source));
            }
        }
        places[node] = if graph.is_pinned(node) {
            own_block(node)
        } else {
            let ready = graph.inputs(node).map(|input| available_from(graph, cfg, input).unwrap_or(places[input]));
            ready.max_by_key(|&block| dominators.depth(block)).unwrap_or_default()
        };
    }
    for &node in live.iter().rev().filter(|&&node| !matches!(graph.op(node), Op::PHI | Op::END)) {
        if let Some(latest) = latest[node] {
            let earliest = places[node];
            let free = dominators.dominates(earliest, latest) && !graph.has(node, OpFlags::FRAGILE);
            places[node] = if free { choose(Choice { node, earliest, latest }) } else { latest };
        }
        graph.inputs(node).for_each(|input| use_in(&mut latest, input, places[node]));
    }
    places
}

/// The successor from which on a value may be used, if it only exists on one edge out of its own block.
fn available_from(graph: &Graph, cfg: &Cfg, value: NodeId) -> Option<BlockIndex> {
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
