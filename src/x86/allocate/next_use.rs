//! How far each live value is from its next use, across blocks. Calls, unlikely edges and loop exits count as long.

use super::liveness::jump_positions;
use crate::{
    analysis::loops::Loops,
    ir::{BlockIndex, Cfg, GraphView, Index, Lists, Mode, NodeId, Table},
    x86::{
        demands::results,
        frequency::frequency,
        ops,
        registers::{Class, RegisterSet, has_wide_values},
    },
};

pub type Distance = u32;

/// The value has no further use.
pub const NEVER: Distance = Distance::MAX;
const FAR: Distance = Distance::MAX / 2;
pub const CALL: Distance = 1 << 10;
const LOOP_EXIT: Distance = 1 << 16;
const MAX_UNLIKELY_EDGE: f32 = 400.0;

/// The sum of two distances, neither of which is [`NEVER`].
#[inline]
pub fn after(start: Distance, distance: Distance) -> Distance {
    (start + distance).min(FAR)
}

pub fn is_call(graph: &GraphView, node: NodeId) -> bool {
    matches!(graph.op(node), ops::CALL | ops::TLS_CALL | ops::SET_JUMP)
}

/// The distance that running a node covers.
#[inline]
pub fn length(graph: &GraphView, node: NodeId) -> Distance {
    if is_call(graph, node) { CALL } else { 1 }
}

#[derive(Clone, Copy)]
struct Summary {
    /// Where its live values begin among the items of `live`, and how many of them are its own phis.
    first_item: usize,
    phis: usize,
    length: Distance,
}

/// Wherever `next` is an argument, it has a distance for each node id.
pub struct NextUses<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    pub live: Lists<BlockIndex, NodeId>,
    /// Parallel to the items of `live`.
    distances: Vec<Distance>,
    blocks: Vec<Summary>,
    /// For each block and each of its edges, the distance from its head to the successor's.
    exits: Lists<BlockIndex, Distance>,
    jump_positions: Table<BlockIndex, usize>,
    /// For each block in a loop and each class, by how many the live values outnumber the registers at the worst point.
    pub excess: Vec<[i32; 2]>,
}

impl<'a, 'w> NextUses<'a, 'w> {
    pub fn new(graph: &'a GraphView<'w>, cfg: &'a Cfg, loops: &'a Loops, live: Lists<BlockIndex, NodeId>) -> Self {
        let mut items = 0;
        let summary = |index| {
            let (block, first_item) = (cfg.block(index), items);
            items += live[index].len();
            let phis = graph.phis(block).filter(|&phi| graph.mode(phi).is_data()).count();
            let length = graph.schedule().nodes[block].iter().fold(0, |sum, &node| after(sum, length(graph, node)));
            Summary { first_item, phis, length }
        };
        let blocks: Vec<Summary> = cfg.indices().map(summary).collect();
        let mut exits = Lists::with_capacity(blocks.len(), 2 * blocks.len());
        for (from, block) in cfg.indices().zip(&blocks) {
            exits.push(
                cfg.successors(from).iter().map(|&to| after(block.length, edge_length(graph, cfg, loops, from, to))),
            );
        }
        let mut next_uses = NextUses {
            distances: vec![FAR; live.items().len()],
            blocks,
            exits,
            jump_positions: jump_positions(cfg),
            excess: vec![[0; 2]; cfg.blocks().len()],
            graph,
            cfg,
            loops,
            live,
        };
        let mut next = vec![NEVER; graph.id_count()];
        cfg.indices().rev().for_each(|index| next_uses.measure(index, &mut next));
        // One more round carries distances over back edges. Deeper nests would only sharpen an estimate.
        cfg.indices()
            .rev()
            .filter(|&index| loops.depth(index) > 0)
            .for_each(|index| next_uses.shorten(index, &mut next));
        next_uses
    }

    /// The distance from a block's head to its end.
    pub fn length(&self, index: BlockIndex) -> Distance {
        self.blocks[index.index()].length
    }

    /// The values that are live at a block's head, each with the distance to its next use.
    pub fn at_head(&self, index: BlockIndex) -> impl Iterator<Item = (NodeId, Distance)> + Clone {
        self.live[index].iter().copied().zip(self.distances[self.blocks[index.index()].first_item..].iter().copied())
    }

    /// Lowers `next` to the distances from a block's head to the uses after the block.
    pub fn note_uses_beyond(&self, index: BlockIndex, next: &mut [Distance]) {
        for (&successor, &start) in self.cfg.successors(index).iter().zip(&self.exits[index]) {
            let Summary { first_item, phis, .. } = self.blocks[successor.index()];
            let (values, distances) = (&self.live[successor], &self.distances[first_item..]);
            let mut note =
                |value: NodeId, distance| next[value.index()] = after(start, distance).min(next[value.index()]);
            for (&phi, &distance) in values[..phis].iter().zip(distances) {
                note(self.graph.input(phi, self.jump_positions[index]), distance);
            }
            values[phis..].iter().zip(&distances[phis..]).for_each(|(&value, &distance)| note(value, distance));
        }
    }

    /// Undoes [`NextUses::note_uses_beyond`].
    pub fn forget_uses_beyond(&self, index: BlockIndex, next: &mut [Distance]) {
        for &successor in self.cfg.successors(index) {
            let (phis, others) = self.live[successor].split_at(self.blocks[successor.index()].phis);
            phis.iter().for_each(|&phi| next[self.graph.input(phi, self.jump_positions[index]).index()] = NEVER);
            others.iter().for_each(|value| next[value.index()] = NEVER);
        }
    }

    /// Finds a block's distances from those of its successors. `next` says [`NEVER`] for everything, before and after.
    fn measure(&mut self, index: BlockIndex, next: &mut [Distance]) {
        let graph = self.graph;
        self.note_uses_beyond(index, next);
        let (mut position, mut pressure) = (self.length(index), Pressure::AT_END);
        for &node in graph.schedule().nodes[self.cfg.block(index)].iter().rev() {
            position = position.saturating_sub(length(graph, node));
            for &result in results(graph, node).iter() {
                let was_live = std::mem::replace(&mut next[result.index()], NEVER) != NEVER;
                pressure.add(graph, result, -i32::from(was_live));
            }
            if is_call(graph, node) {
                pressure.across_calls = larger(pressure.across_calls, pressure.now);
            }
            for value in graph.inputs(node).filter(|&value| graph.mode(value).is_data()) {
                let was_dead = std::mem::replace(&mut next[value.index()], position) == NEVER;
                pressure.add(graph, value, was_dead.into());
            }
            pressure.highest = larger(pressure.highest, pressure.now);
        }
        if self.loops.depth(index) > 0 {
            self.excess[index.index()] = pressure.excess(graph, self.count_used(index, next));
        }
        let distances = &mut self.distances[self.blocks[index.index()].first_item..];
        for (value, distance) in self.live[index].iter().zip(distances) {
            *distance = std::mem::replace(&mut next[value.index()], NEVER).min(FAR);
        }
    }

    /// How many values of each class are live at a block's head, without its unused phis.
    fn count_used(&self, index: BlockIndex, next: &[Distance]) -> [i32; 2] {
        let (values, phis) = (&self.live[index], self.blocks[index.index()].phis);
        let mut counts = [0; 2];
        if [Mode::F64, Mode::I64x2].into_iter().any(|mode| self.graph.may_contain_mode(mode))
            || has_wide_values(self.graph)
        {
            values.iter().for_each(|&value| counts[class(self.graph, value)] += 1);
        } else {
            counts[Class::General as usize] = values.len() as i32;
        }
        let unused = values[..phis].iter().filter(|phi| next[phi.index()] == NEVER);
        unused.for_each(|&phi| counts[class(self.graph, phi)] -= 1);
        counts
    }

    /// Takes up what a block's successors have learnt since it was measured. `next` is only room to work in.
    fn shorten(&mut self, index: BlockIndex, next: &mut [Distance]) {
        self.at_head(index).for_each(|(value, distance)| next[value.index()] = distance);
        self.note_uses_beyond(index, next);
        let distances = &mut self.distances[self.blocks[index.index()].first_item..];
        self.live[index].iter().zip(distances).for_each(|(value, distance)| *distance = next[value.index()]);
    }
}

fn edge_length(graph: &GraphView, cfg: &Cfg, loops: &Loops, from: BlockIndex, to: BlockIndex) -> Distance {
    if loops.innermost(from).is_some_and(|inner| !loops.contains(inner, to)) {
        return LOOP_EXIT;
    }
    let rarity = frequency(graph, cfg.block(from)) / frequency(graph, cfg.block(to));
    (8.0 * (rarity - 1.0)).clamp(0.0, MAX_UNLIKELY_EDGE) as Distance
}

/// For each class, how many more values are live than at the end of a block, on a walk up to its head.
struct Pressure {
    now: [i32; 2],
    highest: [i32; 2],
    across_calls: [i32; 2],
}

impl Pressure {
    const AT_END: Pressure = Pressure { now: [0; 2], highest: [i32::MIN / 2; 2], across_calls: [i32::MIN / 2; 2] };

    /// Without a branch or an index, since this runs for every operand.
    #[inline(always)]
    fn add(&mut self, graph: &GraphView, value: NodeId, change: i32) {
        let to_sse = change * class(graph, value) as i32;
        self.now = [self.now[0] + change - to_sse, self.now[1] + to_sse];
    }

    fn excess(&self, graph: &GraphView, at_head: [i32; 2]) -> [i32; 2] {
        Class::ALL.map(|class| {
            let (registers, at) = (RegisterSet::allocatable(graph) & class.registers(), class as usize);
            let (all, saved) = (registers.len() as i32, (registers & RegisterSet::CALLEE_SAVED).len() as i32);
            at_head[at] - self.now[at] + (self.highest[at] - all).max(self.across_calls[at] - saved)
        })
    }
}

fn class(graph: &GraphView, value: NodeId) -> usize {
    Class::of(graph.mode(value)) as usize
}

fn larger(a: [i32; 2], b: [i32; 2]) -> [i32; 2] {
    [a[0].max(b[0]), a[1].max(b[1])]
}
