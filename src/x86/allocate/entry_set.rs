//! Which values are in registers when a block begins.

use super::{
    liveness::{is_phi_of, only_source},
    next_use::{CALL, Distance, NEVER, NextUses},
    plan::Plan,
};
use crate::{
    analysis::loops::{LoopIndex, Loops},
    ir::{BlockIndex, Cfg, GraphView, Index, NodeId, NodeMap},
    x86::{
        frequency::{frequency, rising},
        registers::{Class, RegisterSet},
    },
};

/// Loops nested deeper than this are judged by their first blocks alone, which keeps the cost near-linear.
const MAX_SCANNED_DEPTH: u32 = 12;
const BLOCKS_OF_DEEP_LOOP: usize = 16;

/// How a value arrives over the edges that have been planned.
#[derive(Clone, Copy, Default)]
struct Arrival {
    /// The frequency with which it arrives in a register.
    in_register: f32,
    edges: u32,
    /// Whether it may not have been spilled yet.
    unsaved: bool,
}

#[derive(Clone, Copy)]
struct Candidate {
    value: NodeId,
    distance: Distance,
    is_phi: bool,
    arrival: Arrival,
    /// At the head of a loop, what having it in a register saves.
    worth: f32,
}

pub struct EntrySets<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    next_uses: &'a NextUses<'a, 'w>,
    arrivals: NodeMap<Arrival>,
    /// The last block at whose end each value was seen in a register.
    left: NodeMap<Option<BlockIndex>>,
    use_frequencies: NodeMap<f32>,
    candidates: Vec<Candidate>,
    chosen: Vec<(NodeId, bool)>,
}

impl<'a, 'w> EntrySets<'a, 'w> {
    pub fn new(graph: &'a GraphView<'w>, cfg: &'a Cfg, loops: &'a Loops, next_uses: &'a NextUses<'a, 'w>) -> Self {
        let (use_frequencies, candidates, chosen) = Default::default();
        let (arrivals, left) =
            (NodeMap::filled(graph.id_count(), Arrival::default()), NodeMap::filled(graph.id_count(), None));
        EntrySets { graph, cfg, loops, next_uses, arrivals, left, use_frequencies, candidates, chosen }
    }

    fn frequency(&self, index: BlockIndex) -> f32 {
        frequency(self.graph, self.cfg.block(index))
    }

    /// The values to have in registers, each with whether it is in its slot too.
    /// `next` has the distances from the block's head.
    pub fn choose(&mut self, index: BlockIndex, plan: &Plan, next: &[Distance]) -> &[(NodeId, bool)] {
        self.chosen.clear();
        if let Some(source) = only_source(self.graph, self.cfg, index) {
            let staying = plan.leaving[source].iter().map(|&id| &plan[id]).filter(|it| next[it.value.index()] != NEVER);
            staying.for_each(|segment| self.chosen.push((segment.value, segment.saved)));
            return &self.chosen;
        }
        let (incoming, edges) = self.gather_arrivals(index, plan);
        let block = self.cfg.block(index);
        let inner = self.loops.headed_by(index);
        inner.into_iter().for_each(|inner| self.count_uses(inner));
        for class in Class::ALL {
            self.candidates.clear();
            for (value, distance) in
                self.next_uses.at_head(index).filter(|&(value, _)| Class::of(self.graph.mode(value)) == class)
            {
                self.candidates.push(Candidate {
                    value,
                    distance,
                    is_phi: is_phi_of(self.graph, value, block),
                    arrival: self.arrivals[value],
                    worth: 0.0,
                });
            }
            let room = (RegisterSet::allocatable(self.graph) & class.registers()).len();
            match inner {
                _ if self.candidates.is_empty() => {}
                Some(inner) => self.keep_for_loop(inner, class, room, incoming, plan),
                None => self.keep_for_join(room, incoming, edges),
            }
            self.chosen.extend(self.candidates.iter().map(|kept| (kept.value, !kept.is_phi && !kept.arrival.unsaved)));
        }
        &self.chosen
    }

    /// Returns the frequency and number of the edges from blocks that have been planned.
    fn gather_arrivals(&mut self, index: BlockIndex, plan: &Plan) -> (f32, u32) {
        let (graph, block) = (self.graph, self.cfg.block(index));
        self.next_uses.live[index].iter().for_each(|&value| self.arrivals[value] = Arrival::default());
        let (mut incoming, mut edges) = (0.0, 0);
        for (position, &source) in
            self.cfg.predecessors(index).iter().enumerate().filter(|&(_, &source)| source < index)
        {
            let weight = self.frequency(source);
            let mut arrive = |value: NodeId, saved: bool| {
                let Arrival { in_register, edges, unsaved } = self.arrivals[value];
                self.arrivals[value] =
                    Arrival { in_register: in_register + weight, edges: edges + 1, unsaved: unsaved || !saved };
            };
            for segment in plan.leaving[source].iter().map(|&id| plan[id]) {
                self.left[segment.value] = Some(source);
                arrive(segment.value, segment.saved);
            }
            graph
                .phis(block)
                .filter(|&phi| self.left[graph.input(phi, position)] == Some(source))
                .for_each(|phi| arrive(phi, false));
            (incoming, edges) = (incoming + weight, edges + 1);
        }
        (incoming, edges)
    }

    /// Keeps what is in a register anyway, and what mostly is if a reload on the other edges is likely to pay.
    fn keep_for_join(&mut self, room: usize, incoming: f32, edges: u32) {
        self.candidates.retain(|&Candidate { distance, arrival, .. }| {
            let share = arrival.in_register / incoming;
            arrival.edges == edges || share >= 0.4 && distance < CALL || share >= 0.7 && arrival.unsaved || share >= 0.9
        });
        if self.candidates.len() > room {
            self.candidates.sort_by_key(|candidate| candidate.distance);
            self.candidates.truncate(room);
        }
    }

    fn scanned_blocks(&self, inner: LoopIndex) -> &'a [BlockIndex] {
        let blocks = self.loops.blocks(inner);
        let is_deep = self.loops.depth(self.loops.header(inner)) > MAX_SCANNED_DEPTH;
        if is_deep { &blocks[..blocks.len().min(BLOCKS_OF_DEEP_LOOP)] } else { blocks }
    }

    fn count_uses(&mut self, inner: LoopIndex) {
        self.next_uses.live[self.loops.header(inner)].iter().for_each(|&value| self.use_frequencies[value] = 0.0);
        for &index in self.scanned_blocks(inner) {
            let weight = self.frequency(index);
            for &node in &self.graph.schedule().nodes[self.cfg.block(index)] {
                self.graph.inputs(node).for_each(|value| self.use_frequencies[value] += weight);
            }
        }
    }

    /// Drops the least used values for as long as keeping one would mean reloading it, after code that is short of
    /// registers, more often than it is used.
    fn keep_for_loop(&mut self, inner: LoopIndex, class: Class, room: usize, incoming: f32, plan: &Plan) {
        let iterations = self.frequency(self.loops.header(inner));
        let mut candidates = std::mem::take(&mut self.candidates);
        let worth = |candidate: &Candidate| match self.use_frequencies[candidate.value] {
            0.0 if candidate.arrival.edges == 0 && !candidate.is_phi => 0.0,
            uses if plan.rematerialized.contains(candidate.value) => uses / 2.0,
            // A phi in a slot needs stores as well.
            uses if candidate.is_phi => 2.0 * uses + iterations / 4.0,
            uses => uses + incoming / 2.0,
        };
        candidates.iter_mut().for_each(|candidate| candidate.worth = worth(candidate));
        candidates.sort_by_key(|candidate| u64::from(rising(candidate.worth)) << 32 | u64::from(!candidate.distance));
        let mut dropped = candidates.len().saturating_sub(room);
        let shortage = |dropped: usize| {
            let blocks = self.scanned_blocks(inner).iter();
            let short = blocks.filter(|index| self.next_uses.excess[index.index()][class as usize] > dropped as i32);
            short.map(|&index| self.frequency(index)).sum::<f32>().min(iterations + incoming)
        };
        while candidates.get(dropped).is_some_and(|candidate| candidate.worth <= shortage(dropped)) {
            dropped += 1;
        }
        candidates.drain(..dropped);
        self.candidates = candidates;
    }
}
