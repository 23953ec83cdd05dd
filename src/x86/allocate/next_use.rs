//! How far each live value is from its next use, across blocks. Calls, unlikely edges and loop exits count as long.

use super::liveness::{is_phi_of, jump_positions};
use crate::{
    analysis::loops::Loops,
    ir::{BlockIndex, Cfg, Graph, Index, Lists, NodeId, NodeMap, Table},
    x86::{
        demands::{frequency, results},
        ops,
        registers::{Class, RegisterSet},
    },
};

pub type Distance = u32;

/// The value has no further use.
pub const NEVER: Distance = Distance::MAX;
const FAR: Distance = Distance::MAX / 2;
pub const CALL: Distance = 1 << 10;
const LOOP_EXIT: Distance = 1 << 16;
const MAX_UNLIKELY_EDGE: f32 = 400.0;

pub fn after(start: Distance, distance: Distance) -> Distance {
    start.saturating_add(distance).min(FAR)
}

pub fn is_call(graph: &Graph, node: NodeId) -> bool {
    matches!(graph.op(node), ops::CALL | ops::TLS_CALL | ops::SET_JUMP)
}

/// The distance that running a node covers.
#[inline]
pub fn length(graph: &Graph, node: NodeId) -> Distance {
    if is_call(graph, node) { CALL } else { 1 }
}

pub struct NextUses<'a, 'w> {
    graph: &'a Graph<'w>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    pub live: Lists<BlockIndex, NodeId>,
    /// Parallel to the items of `live`.
    distances: Vec<Distance>,
    first_item: Vec<usize>,
    jump_positions: Table<BlockIndex, usize>,
    pub lengths: Vec<Distance>,
    /// For each block and class, by how many the live values outnumber the registers at the worst point.
    pub excess: Vec<[i32; 2]>,
}

impl<'a, 'w> NextUses<'a, 'w> {
    pub fn new(graph: &'a Graph<'w>, cfg: &'a Cfg, loops: &'a Loops, live: Lists<BlockIndex, NodeId>) -> Self {
        let first_item =
            cfg.indices().scan(0, |next, index| Some(std::mem::replace(next, *next + live[index].len()))).collect();
        let block_length =
            |&block| graph.schedule().nodes[block].iter().fold(0, |sum, &node| after(sum, length(graph, node)));
        let mut next_uses = NextUses {
            distances: vec![FAR; live.items().len()],
            jump_positions: jump_positions(cfg),
            lengths: cfg.blocks().iter().map(block_length).collect(),
            excess: vec![[0; 2]; cfg.blocks().len()],
            graph,
            cfg,
            loops,
            live,
            first_item,
        };
        // A second round carries distances over back edges. Deeper nests would only sharpen an estimate.
        let mut next = NodeMap::filled(graph.id_count(), NEVER);
        for round in 0..if loops.is_empty() { 1 } else { 2 } {
            for index in cfg.indices().rev().filter(|&index| round == 0 || loops.depth(index) > 0) {
                next_uses.update(index, &mut next);
            }
        }
        next_uses
    }

    /// The values that are live at a block's head, each with the distance to its next use.
    pub fn at_head(&self, index: BlockIndex) -> impl Iterator<Item = (NodeId, Distance)> + Clone {
        self.live[index].iter().copied().zip(self.distances[self.first_item[index.index()]..].iter().copied())
    }

    /// Notes in `next`, which says [`NEVER`] for everything, the distances from a block's head to the uses after the
    /// block. Returns how many values of each class are live at its end.
    fn beyond(&self, index: BlockIndex, next: &mut NodeMap<Distance>) -> [i32; 2] {
        let mut counts = [0; 2];
        self.note_uses_beyond(index, next, |value| counts[Class::of(self.graph.mode(value)) as usize] += 1);
        counts
    }

    /// [`NextUses::beyond`], which shows each value once instead of counting them.
    #[inline]
    pub fn note_uses_beyond(&self, index: BlockIndex, next: &mut NodeMap<Distance>, mut show: impl FnMut(NodeId)) {
        for &successor in self.cfg.successors(index) {
            let (block, position) = (self.cfg.block(successor), self.jump_positions[index]);
            let start = after(self.lengths[index.index()], self.edge_length(index, successor));
            let mut is_among_phis = true;
            for (mut value, distance) in self.at_head(successor) {
                is_among_phis = is_among_phis && is_phi_of(self.graph, value, block);
                if is_among_phis {
                    value = self.graph.input(value, position);
                }
                let next = &mut next[value];
                if *next == NEVER {
                    show(value);
                }
                *next = after(start, distance).min(*next);
            }
        }
    }

    /// The values that a block hands to its successor's phis.
    pub fn phi_inputs(&self, index: BlockIndex) -> impl Iterator<Item = NodeId> {
        let phis = self.cfg.successors(index).iter().flat_map(|&successor| self.graph.phis(self.cfg.block(successor)));
        phis.map(move |phi| self.graph.input(phi, self.jump_positions[index]))
    }

    fn edge_length(&self, from: BlockIndex, to: BlockIndex) -> Distance {
        if self.loops.innermost(from).is_some_and(|inner| !self.loops.contains(inner, to)) {
            return LOOP_EXIT;
        }
        let rarity = frequency(self.graph, self.cfg.block(from)) / frequency(self.graph, self.cfg.block(to));
        (8.0 * (rarity - 1.0)).clamp(0.0, MAX_UNLIKELY_EDGE) as Distance
    }

    fn update(&mut self, index: BlockIndex, next: &mut NodeMap<Distance>) {
        let graph = self.graph;
        let class = |value| Class::of(graph.mode(value)) as usize;
        let registers = |set: RegisterSet| Class::ALL.map(|class| (set & class.registers()).len() as i32);
        let allocatable = RegisterSet::allocatable(graph);
        let (all, across_calls) = (registers(allocatable), registers(allocatable & RegisterSet::CALLEE_SAVED));
        let mut counts = self.beyond(index, next);
        let mut excess = [i32::MIN; 2];
        let mut note = |counts: [i32; 2], room: [i32; 2]| {
            excess = [0, 1].map(|class| excess[class].max(counts[class] - room[class]))
        };
        let mut position = self.lengths[index.index()];
        for &node in graph.schedule().nodes[self.cfg.block(index)].iter().rev() {
            position = position.saturating_sub(length(graph, node));
            for result in results(graph, node) {
                counts[class(result)] -= i32::from(std::mem::replace(&mut next[result], NEVER) != NEVER);
            }
            if is_call(graph, node) {
                note(counts, across_calls);
            }
            for value in graph.inputs(node).filter(|&value| graph.mode(value).is_data()) {
                counts[class(value)] += i32::from(std::mem::replace(&mut next[value], position) == NEVER);
            }
            note(counts, all);
        }
        self.excess[index.index()] = excess;
        for (&value, distance) in self.live[index].iter().zip(&mut self.distances[self.first_item[index.index()]..]) {
            *distance = std::mem::replace(&mut next[value], NEVER).min(FAR);
        }
    }
}
