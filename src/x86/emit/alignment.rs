//! Finds the loops that are worth aligning.

use super::{Emitter, assembler::Label};
use crate::{
    ir::{Attributes, BlockIndex, Table},
    x86::frequency::frequency,
};

/// A loop is aligned if it is jumped to at least this often per call, and this many times as often as it is fallen into.
const HOT_LOOP: f32 = 4.0;

impl Emitter<'_, '_> {
    /// What follows the last block.
    pub(super) fn end_label(&self) -> Label {
        Label(self.cfg.blocks().len() as u32)
    }

    /// For each block that a hot loop jumps back to, where the loop ends.
    pub(super) fn hot_loops(&self) -> Table<BlockIndex, Option<Label>> {
        let (order, runs) = (&self.layout.order, |index| frequency(self.graph, self.cfg.block(index)));
        let (mut placed, mut ends) =
            (Table::filled(self.cfg.blocks().len(), None), Table::filled(self.cfg.blocks().len(), None));
        if self.graph.header().attributes.intersects(Attributes::OPTIMIZE_SIZE | Attributes::COLD) {
            return ends;
        }
        let mut fallen_into = 0.0;
        for (place, &index) in order.iter().enumerate() {
            placed[index] = Some(fallen_into);
            fallen_into = 0.0;
            let next = order.get(place + 1).copied();
            for &successor in self.cfg.successors(index) {
                let (to, taken) = (self.layout.destinations[successor], runs(index).min(runs(successor)));
                if placed[to]
                    .is_some_and(|entered: f32| taken >= HOT_LOOP * entered.max(1.0) && 2.0 * taken >= runs(to))
                {
                    ends[to] = Some(next.map_or(self.end_label(), |next| Label(next.0)));
                }
                fallen_into += if next == Some(to) { taken } else { 0.0 };
            }
        }
        ends
    }
}
