//! The `llvm.masked.*` accesses, which touch only the lanes that a mask picks.

use super::{Datum, Translator};
use crate::{
    import::{
        intrinsic::MaskedAccess,
        types::{Type, VectorForm},
    },
    ir::{Access, Masking, Mode, Modifiers, Op, TargetFeatures},
};

impl Translator<'_, '_> {
    /// Older versions of LLVM have an alignment before the mask.
    pub(super) fn masked_access(&mut self, access: MaskedAccess, operands: &[Datum], ty: Type) -> Datum {
        let last = operands.len() - 1;
        let (value, address, mask) = match access.writes() {
            true => (&operands[0], &operands[1], &operands[last]),
            false => (&operands[last], &operands[0], &operands[last - 1]),
        };
        let result = self.masked_instruction(access, value, address, mask);
        result.unwrap_or_else(|| self.masked_lanes(access, value, address, mask, ty))
    }

    fn masked_instruction(
        &mut self,
        access: MaskedAccess,
        value: &Datum,
        address: &Datum,
        mask: &Datum,
    ) -> Option<Datum> {
        use TargetFeatures as F;
        let Some(VectorForm::Native(mode, 1)) = value.form() else { return None };
        (address.ty == Type::PTR && value.ty.bits() == mode.bits()).then_some(())?;
        let (size, is_packed) = (mode.lane().bytes(), matches!(access, MaskedAccess::Expand | MaskedAccess::Compress));
        let (destination, ty) = if access.writes() { (Mode::None, Type::Void) } else { (mode, value.ty) };
        let (results, plain) = (&[mode][..usize::from(!access.writes())], Modifiers { destination, ..Modifiers::NONE });
        let for_small_lanes = if is_packed { F::AVX512VBMI2 } else { F::AVX512BW };
        if self.has_avx512(if size < 4 { for_small_lanes } else { F::AVX512F }, mode) {
            let letter = ['b', 'w', 'd', 'q'][size.ilog2() as usize];
            let mnemonic = match access {
                MaskedAccess::Expand => format!("vpexpand{letter}"),
                MaskedAccess::Compress => format!("vpcompress{letter}"),
                _ => format!("vmovdqu{}", 8 * size),
            };
            let (bits, modifiers) = (self.instruction_operand(mask), Modifiers { masking: Masking::Merge, ..plain });
            let [first, second] = if access.writes() { [address, value] } else { [value, address] };
            return Some(Datum {
                ty,
                parts: self.instruction_effect(&mnemonic, modifiers, &[first.node(), second.node(), bits], results),
            });
        }
        (self.has_feature(F::AVX) && !is_packed && size >= 4 && mode.bytes() <= 32).then_some(())?;
        let (mnemonic, lanes) = (if size == 4 { "vmaskmovps" } else { "vmaskmovpd" }, self.mask_for(mask, mode));
        if access.writes() {
            return Some(Datum {
                ty,
                parts: self.instruction_effect(mnemonic, plain, &[address.node(), lanes, value.node()], &[]),
            });
        }
        let loaded = Datum { ty, parts: self.instruction_effect(mnemonic, plain, &[lanes, address.node()], results) };
        Some(self.select(mask, &loaded, value))
    }

    /// A lane that is not picked goes to a stack variable instead, which takes no branches.
    fn masked_lanes(&mut self, access: MaskedAccess, value: &Datum, address: &Datum, mask: &Datum, ty: Type) -> Datum {
        let (lane, anywhere) = (Type::Scalar(value.lane()), Access::aligned(1));
        let size = u64::from(lane.bits() / 8);
        let (spare, mut next) = (self.graph.local(size, 1), address.node());
        let mut loaded = Vec::new();
        for index in 0..value.lane_count() {
            let (is_picked, own) = (self.lane(mask, index), self.lane(value, index));
            let place = if address.ty == Type::PTR { next } else { self.lane(address, index).node() };
            let chosen = self.graph.mux(is_picked.node(), place, spare);
            if access.writes() {
                self.store(&own, chosen, 0, anywhere);
            } else {
                let found = self.load(lane, chosen, 0, anywhere);
                loaded.push(self.select(&is_picked, &found, &own));
            }
            let [whole, none] = [size, 0].map(|bytes| self.graph.constant(Mode::I64, bytes.into()));
            let is_packed = matches!(access, MaskedAccess::Expand | MaskedAccess::Compress);
            let step = if is_packed { self.graph.mux(is_picked.node(), whole, none) } else { whole };
            next = self.graph.combine(Op::OFFSET, place, step);
        }
        if access.writes() { self.zero(ty) } else { self.join_lanes(ty, &loaded) }
    }
}
