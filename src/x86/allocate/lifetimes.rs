//! The stretches of code during which spill slots are live.

use std::ops::Range;

use super::{
    SpillSlot,
    liveness::{Liveness, jump_positions, value_on_edge},
    plan::Position,
};
use crate::ir::{BlockIndex, Cfg, GraphView, Index, NodeId, NodeMap, NodeSet, Table};

pub struct Lifetimes {
    /// Sorted by start.
    pub spans: Vec<Range<Position>>,
    pub owners: Vec<NodeId>,
    pub last_span: NodeMap<u32>,
    /// The slots that have one span, as long as the function.
    permanent: NodeSet,
}

impl Lifetimes {
    /// A span for each block in which a slot is live.
    pub fn exact(graph: &GraphView, cfg: &Cfg) -> Lifetimes {
        let is_slot = |node| SpillSlot::is_value(graph, node);
        let Liveness { at_heads: live, unfollowed } = Liveness::bounded(graph, cfg, is_slot);
        let (mut position, jump_positions) = (0, jump_positions(cfg));
        let mut lifetimes = Lifetimes {
            spans: Vec::with_capacity(2 * live.items().len()),
            owners: Vec::with_capacity(2 * live.items().len()),
            last_span: NodeMap::filled(graph.id_count(), 0),
            permanent: NodeSet::default(),
        };
        for slot in unfollowed {
            lifetimes.open(slot, 0);
            lifetimes.extend(slot, Position::MAX);
            lifetimes.permanent.insert(slot);
        }
        for index in cfg.indices() {
            live[index].iter().for_each(|&slot| lifetimes.open(slot, position));
            for &node in &graph.schedule().nodes[cfg.block(index)] {
                position += 1;
                graph.inputs(node).filter(|&input| is_slot(input)).for_each(|slot| lifetimes.extend(slot, position));
                if is_slot(node) {
                    lifetimes.open(node, position);
                }
            }
            position += 1;
            for &successor in cfg.successors(index) {
                let leaving = live[successor]
                    .iter()
                    .map(|&slot| value_on_edge(graph, slot, cfg.block(successor), jump_positions[index]));
                leaving.for_each(|slot| lifetimes.extend(slot, position));
            }
        }
        lifetimes
    }

    /// One span for each slot, from its definition to its last use or to the end of a loop that leads back to that.
    pub fn rough(graph: &GraphView, cfg: &Cfg) -> Lifetimes {
        let is_slot = |&node: &NodeId| SpillSlot::is_value(graph, node);
        let (spans, owners, permanent) = Default::default();
        let mut lifetimes = Lifetimes { spans, owners, last_span: NodeMap::filled(graph.id_count(), 0), permanent };
        let (mut position, jump_positions, loop_ends) = (0, jump_positions(cfg), loop_ends(graph, cfg));
        // The loops around the current block, the outermost first.
        let mut loops: Vec<Range<Position>> = Vec::new();
        for index in cfg.indices() {
            while loops.pop_if(|inner| inner.end <= position).is_some() {}
            loops.extend(loop_ends[index].map(|end| position..end));
            let use_at = |lifetimes: &mut Lifetimes, slot: NodeId, position: Position| {
                let span = &mut lifetimes.spans[lifetimes.last_span[slot] as usize];
                let entered_since = loops.get(loops.partition_point(|outer| outer.start <= span.start));
                span.end = span.end.max(entered_since.map_or(position, |outermost| outermost.end));
            };
            graph.phis(cfg.block(index)).filter(is_slot).for_each(|phi| lifetimes.open(phi, position));
            for &node in &graph.schedule().nodes[cfg.block(index)] {
                position += 1;
                graph.inputs(node).filter(is_slot).for_each(|slot| use_at(&mut lifetimes, slot, position));
                if is_slot(&node) {
                    lifetimes.open(node, position);
                }
            }
            position += 1;
            for phi in cfg.successors(index).iter().flat_map(|&it| graph.phis(cfg.block(it))).filter(is_slot) {
                use_at(&mut lifetimes, graph.input(phi, jump_positions[index]), position);
            }
        }
        lifetimes
    }

    fn open(&mut self, slot: NodeId, position: Position) {
        if self.permanent.contains(slot) {
            return;
        }
        self.last_span[slot] = self.spans.len() as u32;
        self.spans.push(position..position + 1);
        self.owners.push(slot);
    }

    fn extend(&mut self, slot: NodeId, position: Position) {
        if !self.permanent.contains(slot) {
            self.spans[self.last_span[slot] as usize].end = position;
        }
    }
}

/// For each block that an edge leads back to, where the last such edge leaves. A loop that begins within another and ends
/// after it lengthens that one, so that all nest.
fn loop_ends(graph: &GraphView, cfg: &Cfg) -> Table<BlockIndex, Option<Position>> {
    let mut position = 0;
    let block_ends = Vec::from_iter(cfg.blocks().iter().map(|&block| {
        position += graph.schedule().nodes[block].len() as Position + 1;
        position
    }));
    let (mut ends, mut later) = (Table::filled(cfg.blocks().len(), None), Vec::new());
    for header in cfg.indices().rev() {
        let Some(mut last) = cfg.predecessors(header).iter().copied().max().filter(|&it| it >= header) else {
            continue;
        };
        while let Some((_, inner_last)) = later.pop_if(|(inner, _)| *inner <= last) {
            last = last.max(inner_last);
        }
        later.push((header, last));
        ends[header] = Some(block_ends[last.index()]);
    }
    ends
}
