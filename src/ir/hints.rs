//! What the source asks for a loop, as with `#pragma clang loop` or `#pragma omp simd`.

use super::{Attr, Graph, GraphView, NodeId};

/// They are kept in the `extra` of the Cond that decides whether the loop goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoopHints(u32);

bitflags::bitflags! {
    impl LoopHints: u32 {
        /// Vectorize it whatever that costs. Its floating-point sums and products may be regrouped.
        const VECTORIZE = 1 << 0;
        /// Write out all its trips, even if that takes much code.
        const UNROLL = 1 << 1;
        const NO_UNROLL = 1 << 2;
        /// It only finishes what another loop has left.
        const FEW_TRIPS = 1 << 3;
        // The most trips that may run side by side, as a number in the bits from here on.
        const LANES_1 = 1 << 8;
        const LANES_2 = 2 << 8;
        const LANES_4 = 4 << 8;
        const LANES_8 = 8 << 8;
        const LANES_16 = 16 << 8;
        const LANES_32 = 32 << 8;
    }
}

impl LoopHints {
    /// The limit of this many lanes, rounded down to a power of two. No vector has more than 32.
    pub fn lanes(count: u64) -> LoopHints {
        LoopHints(LoopHints::LANES_1.0 << count.clamp(1, 32).ilog2())
    }

    /// The most trips that may run side by side, if the source says.
    pub fn most_lanes(self) -> Option<u32> {
        Some(self.0 / LoopHints::LANES_1.0).filter(|&lanes| lanes != 0)
    }
}

impl GraphView<'_> {
    /// The hints of a Cond.
    pub fn loop_hints(&self, cond: NodeId) -> LoopHints {
        LoopHints(self.attr(cond).extra)
    }
}

impl Graph<'_> {
    /// Gives a Cond more hints.
    pub fn add_loop_hints(&mut self, cond: NodeId, hints: LoopHints) {
        self.set_loop_hints(cond, self.loop_hints(cond) | hints);
    }

    /// Gives a Cond its hints.
    pub fn set_loop_hints(&mut self, cond: NodeId, hints: LoopHints) {
        if hints != self.loop_hints(cond) {
            self.set_attr(cond, Attr { extra: hints.0, ..self.attr(cond) });
        }
    }
}
