//! Loads and stores relative to the `fs` and `gs` segments.
//!
//! The IR has one address space. So such an access is a copy between the segment and a stack slot, by instructions that
//! no pass looks into, and an ordinary access of the slot.

use super::{Datum, Translator, assembly::Statement, memory::pieces};
use crate::{
    import::types::{Segment, Type},
    ir::{Access, NodeId},
};

impl Translator<'_, '_> {
    pub(super) fn load_from_segment(&mut self, segment: Segment, ty: Type, address: NodeId) -> Datum {
        let (slot, template) = (self.slot_for(ty), format!("mov %{}:($1), $0", segment.name()));
        for (offset, mode) in pieces(self.stored_bytes(ty)) {
            let inputs = &[self.graph.offset(address, offset.into())];
            let statement = Statement { template: &template, constraints: "=r,r,~{memory}", outputs: &[mode], inputs };
            let piece = self.assembled_parts(statement)[0];
            self.store_part(slot, offset.into(), piece, Access::aligned(8));
        }
        self.load(ty, slot, 0, Access::aligned(8))
    }

    pub(super) fn store_to_segment(&mut self, segment: Segment, value: &Datum, address: NodeId) {
        let (slot, template) = (self.slot_for(value.ty), format!("mov $0, %{}:($1)", segment.name()));
        self.store(value, slot, 0, Access::aligned(8));
        for (offset, mode) in pieces(self.stored_bytes(value.ty)) {
            let piece = self.load_part(slot, offset.into(), mode, Access::aligned(8));
            let inputs = &[piece, self.graph.offset(address, offset.into())];
            self.assembled_parts(Statement { template: &template, constraints: "r,r,~{memory}", outputs: &[], inputs });
        }
    }

    fn slot_for(&mut self, ty: Type) -> NodeId {
        self.graph.local(self.types.size(ty), 8)
    }

    fn stored_bytes(&self, ty: Type) -> u32 {
        if ty.lane().is_some() { ty.bits().div_ceil(8) } else { self.types.size(ty) as u32 }
    }
}
