//! What the spiller hands to register assignment.

use std::ops::Range;

use bevy_ecs::resource::Resource;

use crate::{
    ir::{BlockIndex, Index, Lists, NodeId, NodeSet, Register},
    x86::registers::RegisterSet,
};

/// A point in the code. A block's head and each of its nodes take two: one to read inputs and one to write results.
pub type Position = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentId(pub u32);

impl Index for SegmentId {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A stretch of one block during which a value is in a register.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub value: NodeId,
    pub block: BlockIndex,
    pub start: Position,
    /// Just after the last use, or past the end of the block.
    pub end: Position,
    /// Like `end`, but later if the last user's result must not take the register over.
    pub reach: Position,
    /// Whether the value is in its slot, or can be computed again, without a further Spill.
    pub saved: bool,
    /// Whether a Spill stands at its start.
    pub spills: bool,
    /// Whether it begins in a register that its node dictates.
    pub is_fixed: bool,
}

/// Something that has to happen on a control edge.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// The block expects a value in a register. Without a segment to come from, it is reloaded.
    Register { value: NodeId, from: Option<SegmentId>, to: SegmentId },
    /// The block expects a value in its slot, which it has not reached yet.
    Save { from: SegmentId },
    /// A phi that lives in a slot takes a value.
    Slot { value: NodeId, from: Option<SegmentId>, phi: NodeId },
}

#[derive(Clone, Debug, Default)]
pub struct BlockPlan {
    pub head: Position,
    /// The segments that begin at the head.
    pub entering: Range<u32>,
    /// The number of the block's first incoming edge.
    pub first_edge: u32,
}

/// Where every value is, at every point.
#[derive(Resource, Default)]
pub struct Plan {
    /// Sorted by start.
    pub segments: Vec<Segment>,
    pub blocks: Vec<BlockPlan>,
    /// The segments that reach the end of each block.
    pub leaving: Lists<BlockIndex, SegmentId>,
    /// The phis of each block that live in slots.
    pub slot_phis: Lists<BlockIndex, NodeId>,
    /// By edge number.
    pub transfers: Lists<u32, Transfer>,
    /// The values that are spilled once, where they are defined.
    pub spilled_at_definition: NodeSet,
    pub rematerialized: NodeSet,
    /// For each position, the registers that the node there needs for itself.
    pub blocked: Vec<RegisterSet>,
    /// Registers that would save a segment a move.
    pub hints: Vec<(SegmentId, Register)>,
    /// Pairs that would save a move of this frequency by sharing a register.
    pub affinities: Vec<(SegmentId, SegmentId, f32)>,
}

impl std::ops::Index<SegmentId> for Plan {
    type Output = Segment;

    #[inline]
    fn index(&self, id: SegmentId) -> &Segment {
        &self.segments[id.index()]
    }
}

impl std::ops::IndexMut<SegmentId> for Plan {
    #[inline]
    fn index_mut(&mut self, id: SegmentId) -> &mut Segment {
        &mut self.segments[id.index()]
    }
}

impl Plan {
    pub fn entering(&self, block: BlockIndex) -> impl Iterator<Item = SegmentId> + Clone + use<> {
        self.blocks[block.index()].entering.clone().map(SegmentId)
    }

    pub fn transfers(&self, block: BlockIndex, position: usize) -> &[Transfer] {
        &self.transfers[self.blocks[block.index()].first_edge + position as u32]
    }
}
