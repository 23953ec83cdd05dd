//! Which edges need counters, and how the others follow from those. After Knuth and Stevenson, "Optimal measurement
//! points for program frequency counts" (1973).

use firn_store::KeyHasher;

use crate::{
    analysis::effects::{always_continues, effects_backwards},
    ir::{Cfg, GraphView, Index, NodeId, Op},
    pipeline::program::source_name,
};

/// A hash of a function's control flow and of where it calls. An edit that keeps it keeps the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Shape(u64);

/// From one block to another. The number after the last block's stands for the world outside the function.
#[derive(Clone, Copy, Debug, Hash, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
}

/// A function's control flow, closed so that as much enters each block as leaves it.
pub struct FlowGraph {
    pub name: String,
    pub outside: u32,
    /// First the function's entry. Then, block by block, the edges to its successors and one to the outside if it
    /// returns, or has a call that may not come back.
    pub edges: Vec<Edge>,
    pub indirect_calls: Vec<NodeId>,
    pub shape: Shape,
}

impl FlowGraph {
    pub fn of(graph: &GraphView, cfg: &Cfg) -> FlowGraph {
        let outside = cfg.blocks().len() as u32;
        let (mut edges, mut indirect_calls) = (vec![Edge { from: outside, to: 0 }], Vec::new());
        let mut shape = KeyHasher::default();
        for index in cfg.indices() {
            let (from, successors) = (index.index() as u32, cfg.successors(index));
            let calls = Vec::from_iter(calls_in(graph, cfg.block(index)));
            edges.extend(successors.iter().map(|to| Edge { from, to: to.index() as u32 }));
            if successors.is_empty() || calls.iter().any(|&call| !always_continues(graph, call)) {
                edges.push(Edge { from, to: outside });
            }
            indirect_calls.extend(calls.iter().filter(|&&call| graph.direct_callee(call).is_none()));
            shape = shape.with(&(graph.op(graph.terminator(cfg.block(index))), calls.len(), indirect_calls.len()));
        }
        let shape = Shape(std::hash::Hasher::finish(&shape.with(&edges)));
        let name = source_name(&graph.symbol_name(graph.own_symbol())).into();
        FlowGraph { name, outside, edges, indirect_calls, shape }
    }

    /// For each edge, whether it lies off a spanning tree of the heaviest edges, and so needs a counter.
    pub fn counted_edges(outside: u32, edges: &[Edge], weight: impl Fn(Edge) -> f32) -> Vec<bool> {
        // No counter can tell that a call has not come back.
        let weight = |edge: Edge| if edge.to == outside { f32::INFINITY } else { weight(edge) };
        let mut order = Vec::from_iter(0..edges.len());
        order.sort_by(|&a, &b| weight(edges[b]).total_cmp(&weight(edges[a])));
        let (mut parents, mut counted) = (Vec::from_iter(0..=outside as usize), vec![false; order.len()]);
        for position in order {
            let Edge { from, to } = edges[position];
            let [from, to] = [from, to].map(|block| root(&mut parents, block as usize));
            (counted[position], parents[from]) = (from == to, to);
        }
        counted
    }
}

pub fn calls_in<'a>(graph: &'a GraphView, block: NodeId) -> impl Iterator<Item = NodeId> + 'a {
    effects_backwards(graph, block).filter(|&effect| graph.op(effect) == Op::CALL)
}

fn root(parents: &mut [usize], mut node: usize) -> usize {
    while parents[node] != node {
        parents[node] = parents[parents[node]];
        node = parents[node];
    }
    node
}

/// The count of every edge, given those off a spanning tree. Each leaf of the tree gives away its edge's.
///
/// A call that returns twice, as `fork` does, takes less than nothing to the outside. That counts as nothing.
pub fn solve(outside: u32, edges: &[Edge], mut counts: Vec<Option<i64>>) -> Option<Vec<u64>> {
    #[derive(Clone, Copy, Default)]
    struct Block {
        /// What enters it less what leaves it, on the edges that are known.
        excess: i64,
        unknown_edges: u32,
        /// The exclusive or of their positions, which is the last one's once the others are known.
        positions: usize,
    }
    let mut blocks = vec![Block::default(); outside as usize + 1];
    for (position, (edge, count)) in edges.iter().zip(&counts).enumerate() {
        for (end, sign) in [(edge.from, -1), (edge.to, 1)] {
            let block = blocks.get_mut(end as usize)?;
            match count {
                Some(count) => block.excess = block.excess.wrapping_add(count.wrapping_mul(sign)),
                None => (block.unknown_edges, block.positions) = (block.unknown_edges + 1, block.positions ^ position),
            }
        }
    }
    for start in 0..blocks.len() {
        let mut leaf = start;
        while let Block { excess, unknown_edges: 1, positions } = blocks[leaf] {
            let Edge { from, to } = edges[positions];
            let (count, other) = if from as usize == leaf { (excess, to) } else { (excess.wrapping_neg(), from) };
            (counts[positions], blocks[leaf].unknown_edges) = (Some(count), 0);
            leaf = other as usize;
            blocks[leaf].excess = blocks[leaf].excess.wrapping_add(excess);
            blocks[leaf].unknown_edges -= 1;
            blocks[leaf].positions ^= positions;
        }
    }
    counts.into_iter().map(|count| Some(count?.max(0) as u64)).collect()
}

/// How often each block was entered.
pub fn block_counts(outside: u32, edges: &[Edge], counts: &[u64]) -> Vec<u64> {
    let mut blocks = vec![0u64; outside as usize + 1];
    for (edge, &count) in edges.iter().zip(counts) {
        blocks[edge.to as usize] = blocks[edge.to as usize].saturating_add(count);
    }
    blocks
}
