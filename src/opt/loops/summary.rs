//! What a loop does to memory, and which of its blocks are sure to run.

use super::shape::Shape;
use crate::{
    analysis::{effects::always_continues, outs::Outs},
    ir::{BlockIndex, Dominators, GraphView, NodeId},
};

/// Larger loops are left as they are, which keeps deep nests cheap.
const MAX_BLOCKS: usize = 256;
const MAX_EFFECTS: usize = 128;
const MAX_ACCESSES: usize = 128;

/// A loop that is small enough to be looked through again and again.
pub struct Summary<'a> {
    pub shape: Shape<'a>,
    pub effects: Vec<NodeId>,
    /// The last block that runs on every trip before the loop can be left.
    sure_until: BlockIndex,
    /// The first block with an effect that control may not come back from.
    first_stop: Option<BlockIndex>,
}

impl<'a> Summary<'a> {
    /// Summarizes a loop, unless it is too large.
    pub fn of(graph: &GraphView, dominators: &Dominators, shape: Shape<'a>) -> Option<Summary<'a>> {
        let blocks = Some(shape.blocks()).filter(|blocks| blocks.len() <= MAX_BLOCKS)?;
        let effects = Vec::from_iter(shape.effects(graph).take(MAX_EFFECTS + 1));
        (effects.len() <= MAX_EFFECTS).then_some(())?;
        // An inner loop may never end.
        let inner_headers = blocks[1..].iter().copied().filter(|&block| shape.loops.headed_by(block).is_some());
        let ends = shape.exits().map(|(source, _)| source).chain(shape.latches()).chain(inner_headers);
        let sure_until = ends.reduce(|a, b| dominators.common(a, b))?;
        let stops = effects.iter().filter(|&&effect| !always_continues(graph, effect));
        let first_stop = stops.map(|&effect| shape.cfg.index(graph.block(effect))).min();
        Some(Summary { shape, effects, sure_until, first_stop })
    }

    /// Whether a node that takes memory runs whenever the loop is entered.
    pub fn is_sure_to_run(&self, graph: &GraphView, dominators: &Dominators, node: NodeId) -> bool {
        let (home, block) = (graph.block(node), self.shape.cfg.index(graph.block(node)));
        let mut earlier = std::iter::successors(Some(node), |&later| {
            Some(graph.producer(graph.input(later, 0))).filter(|&it| graph.has_effect(it) && graph.block(it) == home)
        });
        earlier.next();
        dominators.dominates(block, self.sure_until)
            && self
                .first_stop
                .is_none_or(|stop| stop > block || stop == block && earlier.all(|it| always_continues(graph, it)))
    }

    /// The loop's effects and reads, block by block as they run.
    pub fn memory_nodes(&self, graph: &GraphView, outs: &Outs) -> Option<Vec<NodeId>> {
        let mut nodes = Vec::new();
        for block in self.shape.blocks().iter().map(|&block| self.shape.cfg.block(block)) {
            let effects = self.effects.iter().copied().filter(|&effect| graph.block(effect) == block);
            for later in effects.rev().chain([graph.terminator(block)]) {
                let users = Some(outs.users(graph.input(later, 0)))
                    .filter(|users| users.clone().nth(4 * MAX_ACCESSES).is_none())?;
                nodes.extend(users.filter(|&user| graph.reads_only(user) && graph.block(user) == block));
                nodes.extend(Some(later).filter(|&later| graph.has_effect(later)));
            }
        }
        (nodes.len() <= MAX_ACCESSES).then_some(nodes)
    }

    /// Whether every trip that is begun also ends, by a back edge or an exit.
    pub fn always_continues(&self) -> bool {
        self.first_stop.is_none()
    }
}
