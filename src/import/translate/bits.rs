//! Any scalar or vector as a string of bits in 64-bit limbs, lowest first: the common ground of bitcasts and of
//! integers of unusual widths.

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        intrinsic::Sign,
        types::{Scalar, Type, VectorForm},
    },
    ir::{Access, Conversion, Mode, NodeId, Op},
};

impl Translator<'_, '_> {
    /// The first `count` limbs of a scalar integer that is extended without end.
    pub(super) fn limbs(&mut self, sign: Sign, value: &Datum, count: usize) -> Parts {
        let mut limbs = value.parts.clone();
        let last = limbs.len() - 1;
        let extension = if sign == Sign::Signed { Conversion::SignExtend } else { Conversion::ZeroExtend };
        let top = if sign == Sign::Signed { self.signed_node(value) } else { limbs[last] };
        limbs[last] = self.graph.resize(extension, top, Mode::I64);
        if self.graph.mode(top) == Mode::I128 {
            let high = self.graph.combine_with(Op::SHR, top, 64);
            limbs.push(self.graph.convert(Conversion::Truncate, high, Mode::I64));
        }
        let fill = match sign {
            Sign::Signed => self.graph.combine_with(Op::SAR, limbs[limbs.len() - 1], 63),
            Sign::Unsigned => self.graph.constant(Mode::I64, 0),
        };
        limbs.resize(count, fill);
        limbs
    }

    /// The scalar integer in the low bits of just enough limbs.
    pub(super) fn join_limbs(&mut self, ty: Type, limbs: &[NodeId]) -> Datum {
        let value = match ty.lane().map_or(Mode::I64, Scalar::mode) {
            _ if ty.bits() > 128 => Datum { ty, parts: limbs.into() },
            Mode::I128 => {
                let [low, high] =
                    [0, 1].map(|limb| self.graph.convert(Conversion::ZeroExtend, limbs[limb], Mode::I128));
                let high = self.graph.combine_with(Op::SHL, high, 64);
                Datum::new(ty, self.graph.combine(Op::OR, low, high))
            }
            mode => Datum::new(ty, self.graph.convert(Conversion::Truncate, limbs[0], mode)),
        };
        self.clear_excess(value)
    }

    /// The bits of a scalar or vector, and zeros above them.
    pub(super) fn pack(&mut self, value: &Datum) -> Parts {
        let count = value.ty.bits().div_ceil(64) as usize;
        match (value.ty, value.form()) {
            (Type::Scalar(Scalar::Int(_)), _) => self.limbs(Sign::Unsigned, value, count),
            (Type::Scalar(Scalar::Float(Mode::F80)), _) => {
                let slot = self.graph.local(16, 16);
                self.store_part(slot, 0, value.node(), Access::aligned(16));
                let low = self.load_part(slot, 0, Mode::I64, Access::aligned(16));
                let high = self.load_part(slot, 8, Mode::I16, Access::aligned(16));
                [low, self.graph.convert(Conversion::ZeroExtend, high, Mode::I64)][..].into()
            }
            (Type::Scalar(scalar), _) => {
                let integer = self.bitcast(value, Type::int(scalar.bits() as u16));
                self.pack(&integer)
            }
            (ty, Some(VectorForm::Native(..) | VectorForm::Mask(_))) if ty.bits() <= 64 => {
                let integer = self.bitcast(value, Type::int(ty.bits() as u16));
                self.pack(&integer)
            }
            (_, Some(VectorForm::Native(..))) => {
                let limbs = self.bitcast(value, Type::Vector(Scalar::Int(64), count as u16));
                self.lanes(&limbs).iter().map(Datum::node).collect()
            }
            _ => {
                let mut limbs = vec![None; count];
                for (lane, offset) in self.lanes(value).iter().zip((0..).step_by(value.lane().bits() as usize)) {
                    for (piece, position) in self.pack(lane).into_iter().zip((offset..).step_by(64)) {
                        let width = (offset + lane.ty.bits() - position).min(64);
                        self.deposit(&mut limbs, position, piece, width);
                    }
                }
                limbs.into_iter().flatten().collect()
            }
        }
    }

    fn deposit(&mut self, limbs: &mut [Option<NodeId>], position: u32, piece: NodeId, width: u32) {
        let (index, shift) = ((position / 64) as usize, position % 64);
        let low = if shift == 0 { piece } else { self.graph.combine_with(Op::SHL, piece, shift.into()) };
        limbs[index] = Some(limbs[index].map_or(low, |below| self.graph.combine(Op::OR, below, low)));
        if shift + width > 64 {
            limbs[index + 1] = Some(self.graph.combine_with(Op::SHR, piece, (64 - shift).into()));
        }
    }

    /// The 64 bits from a position on, of which the first `width` matter.
    pub(super) fn limb_at(&mut self, limbs: &[NodeId], position: u32, width: u32) -> NodeId {
        let (index, shift) = ((position / 64) as usize, position % 64);
        if shift == 0 {
            return limbs[index];
        }
        let low = self.graph.combine_with(Op::SHR, limbs[index], shift.into());
        if shift + width <= 64 {
            return low;
        }
        let high = self.graph.combine_with(Op::SHL, limbs[index + 1], (64 - shift).into());
        self.graph.combine(Op::OR, low, high)
    }

    /// The scalar or vector whose bits begin at a position.
    pub(super) fn unpack(&mut self, limbs: &[NodeId], position: u32, ty: Type) -> Datum {
        match ty {
            Type::Vector(lane, count) => match VectorForm::of(lane, count) {
                VectorForm::Native(..) | VectorForm::Mask(_) if lane != Scalar::Int(64) => {
                    let words = Type::Vector(Scalar::Int(64), (ty.bits() / 64) as u16);
                    let bits =
                        self.unpack(limbs, position, if ty.bits() <= 64 { Type::int(ty.bits() as u16) } else { words });
                    self.bitcast(&bits, ty)
                }
                _ => {
                    let positions = (0..u32::from(count)).map(|index| position + index * lane.bits());
                    let lanes: Vec<_> =
                        positions.map(|position| self.unpack(limbs, position, Type::Scalar(lane))).collect();
                    self.join_lanes(ty, &lanes)
                }
            },
            Type::Scalar(Scalar::Int(_)) => {
                let pieces = (0..ty.bits()).step_by(64);
                let pieces: Parts =
                    pieces.map(|start| self.limb_at(limbs, position + start, (ty.bits() - start).min(64))).collect();
                self.join_limbs(ty, &pieces)
            }
            Type::Scalar(Scalar::Float(Mode::F80)) => {
                let (low, high) =
                    (self.unpack(limbs, position, Type::I64), self.unpack(limbs, position + 64, Type::int(16)));
                let slot = self.graph.local(16, 16);
                self.store_part(slot, 0, low.node(), Access::aligned(16));
                self.store_part(slot, 8, high.node(), Access::aligned(16));
                Datum::new(ty, self.load_part(slot, 0, Mode::F80, Access::aligned(16)))
            }
            _ => {
                let integer = self.unpack(limbs, position, Type::int(ty.bits() as u16));
                self.bitcast(&integer, ty)
            }
        }
    }
}
