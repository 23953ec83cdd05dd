//! Gives each Spill, and each phi of slots, a place in the frame. Phis share with their inputs where they can, and then
//! a linear scan lets slots that are in use at different times share too.

use std::{cmp::Reverse, collections::BinaryHeap};

use bevy_ecs::system::ResMut;

use super::{
    coalesce::{Groups, UnionFind},
    is_optimizing,
    lifetimes::Lifetimes,
    plan::Position,
};
use crate::{
    ir::{Attr, Attributes, Cfg, Graph, GraphView, Mode, NodeId, Op, Pass, system},
    x86::{frequency::frequency, ops},
};

pub const PACK_SLOTS: Pass = Pass::new("pack-slots", "Places spilled values in the frame", || system(pack_slots))
    .required()
    .only_if(|graph| graph.may_contain(Op::SPILL));

/// A place in one of the frame's spill areas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpillSlot {
    /// 0 for 8 bytes, and one more for each doubling.
    pub area: usize,
    pub number: u32,
}

impl SpillSlot {
    pub const AREAS: usize = 4;

    /// The place of a Spill or of a phi of slots. The area has one bit below the number and one above it.
    pub fn of(graph: &GraphView, slot: NodeId) -> SpillSlot {
        let bits = graph.attr(slot).bits;
        SpillSlot { area: (bits & 1 | bits >> 32 & 2) as usize, number: (bits >> 1) as u32 }
    }

    fn attr(self) -> Attr {
        let area = self.area as u64;
        Attr::bits(area & 1 | u64::from(self.number) << 1 | (area & 2) << 32)
    }

    pub fn bytes(self) -> u32 {
        8 << self.area
    }

    /// Whether a node's value is a spill slot.
    pub fn is_value(graph: &GraphView, node: NodeId) -> bool {
        graph.mode(node) == Mode::Memory && matches!(graph.op(node), Op::SPILL | Op::PHI)
    }
}

fn pack_slots(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    let Lifetimes { spans, owners, last_span, .. } =
        if is_optimizing(&graph) { Lifetimes::exact(&graph, &cfg) } else { Lifetimes::rough(&graph, &cfg) };
    let slots: Vec<NodeId> =
        (0..).zip(&owners).filter(|&(span, &slot)| last_span[slot] == span).map(|it| *it.1).collect();
    let mut sets = UnionFind::new(spans.len());
    (0..).zip(&owners).for_each(|(span, &slot)| sets.join(last_span[slot], span));
    // Slots that phis connect have one size, whether or not they come to share a place.
    let mut related = sets.clone();
    let mut pairs = Vec::new();
    for index in cfg.indices() {
        for phi in graph.phis(cfg.block(index)).filter(|&phi| graph.mode(phi) == Mode::Memory) {
            for (input, &source) in graph.inputs(phi).zip(cfg.predecessors(index)) {
                related.join(last_span[phi], last_span[input]);
                pairs.push((last_span[phi], last_span[input], frequency(&graph, cfg.block(source))));
            }
        }
    }
    let mut area_of = vec![0; spans.len()];
    for &slot in slots.iter().filter(|&&slot| graph.op(slot) == Op::SPILL) {
        let area = &mut area_of[related.find(last_span[slot]) as usize];
        *area = (graph.mode(graph.input(slot, 0)).bytes().div_ceil(8).ilog2() as usize).max(*area);
    }

    // A second return finds slots as they were left, on paths that the graph does not show.
    let sets_jump = |&block: &NodeId| graph.schedule().nodes[block].iter().any(|&node| graph.op(node) == ops::SET_JUMP);
    let may_share =
        !graph.header().attributes.contains(Attributes::CALLS_RETURNS_TWICE) && !cfg.blocks().iter().any(sets_jump);
    let mut groups = Groups::new(&spans, &mut sets);
    if may_share {
        groups.coalesce(&pairs);
    }
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_unstable_by_key(|members| members[0]);
    // For each area, its places by the position from which they are free.
    let mut areas: [BinaryHeap<Reverse<(Position, u32)>>; SpillSlot::AREAS] = Default::default();
    for members in groups {
        let area_number = area_of[related.find(members[0]) as usize];
        let area = &mut areas[area_number];
        let is_reusable = may_share && area.peek().is_some_and(|place| place.0.0 <= spans[members[0] as usize].start);
        let number = if is_reusable { area.pop().map_or(0, |place| place.0.1) } else { area.len() as u32 };
        area.push(Reverse((spans[members[members.len() - 1] as usize].end, number)));
        for &span in members.iter().filter(|&&span| last_span[owners[span as usize]] == span) {
            graph.set_attr(owners[span as usize], SpillSlot { area: area_number, number }.attr());
        }
    }
}
