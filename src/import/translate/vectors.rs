//! Vectors. An operation stays whole where the IR has it, and otherwise goes lane by lane.

use smallvec::SmallVec;

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{BinaryOp, Cast, Predicate},
        types::{Scalar, Type, VectorForm},
    },
    ir::{Conversion, Mode, Modifiers, NodeId, Op, TargetFeatures},
};

const HALF: Scalar = Scalar::Float(Mode::F16);

impl Datum {
    pub(super) fn form(&self) -> Option<VectorForm> {
        form_of(self.ty)
    }

    /// The mode of the parts, if they are vectors whose lanes are the value's own.
    pub(super) fn native_mode(&self) -> Option<Mode> {
        native_mode(self.ty)
    }

    /// The same, if there is one part.
    pub(super) fn whole_mode(&self) -> Option<Mode> {
        self.native_mode().filter(|_| self.parts.len() == 1)
    }
}

pub fn form_of(ty: Type) -> Option<VectorForm> {
    if let Type::Vector(lane, count) = ty { Some(VectorForm::of(lane, count)) } else { None }
}

fn native_mode(ty: Type) -> Option<Mode> {
    let Some(VectorForm::Native(mode, _)) = form_of(ty) else { return None };
    (ty.lane().map(Scalar::mode) == Some(mode.lane())).then_some(mode)
}

/// The scalar in which the bits of a vector of less than 128 are loaded, stored and cast.
pub fn short_carrier(ty: Type) -> Option<Type> {
    let Some(VectorForm::Native(mode, _)) = form_of(ty).filter(|_| ty.bits() < 128) else { return None };
    Some(if mode.lane().is_float() { Type::Scalar(Scalar::Float(Mode::F64)) } else { Type::int(ty.bits() as u16) })
}

impl Translator<'_, '_> {
    fn extract(&mut self, vector: NodeId, index: u32) -> NodeId {
        match self.graph.constant_lanes(vector) {
            Some(lanes) => self.graph.constant(self.graph.mode(vector).lane(), lanes[index as usize]),
            None => self.graph.extract(vector, index),
        }
    }

    /// A scalar's bits as a lane.
    fn insert(&mut self, vector: NodeId, index: u32, scalar: NodeId) -> NodeId {
        let lane = self.graph.bitcast(scalar, self.graph.mode(vector).lane());
        self.graph.insert(vector, index, lane)
    }

    /// Starts from the lanes that are constants, and inserts the others. A short vector's constants repeat.
    fn assemble(&mut self, mode: Mode, lanes: &[NodeId]) -> NodeId {
        let known = Vec::from_iter(lanes.iter().map(|&lane| self.graph.constant_bits(lane)));
        let mut vector = match known.iter().flatten().next() {
            Some(&first) => self.graph.constant_of_lanes(mode, |at| known[at as usize % known.len()].unwrap_or(first)),
            None => self.graph.undef(mode),
        };
        for (&lane, index) in lanes.iter().zip(0..) {
            if !matches!(self.graph.op(lane), Op::CONST | Op::UNDEF) {
                vector = self.insert(vector, index, lane);
            }
        }
        vector
    }

    /// A short vector's bits as a scalar of the same width.
    pub(super) fn short_to_scalar(&mut self, vector: &Datum, ty: Type) -> Datum {
        let mode = self.types.modes(ty)[0];
        let lanes = self.graph.bitcast(vector.node(), mode.with_bytes(16));
        Datum::new(ty, self.extract(lanes, 0))
    }

    /// The other way. Zeros in the other lanes keep floating-point operations on them quick.
    pub(super) fn scalar_to_short(&mut self, scalar: &Datum, ty: Type) -> Datum {
        let zeros = self.graph.constant(self.graph.mode(scalar.node()).with_bytes(16), 0);
        let vector = self.graph.insert(zeros, 0, scalar.node());
        Datum::new(ty, self.graph.bitcast(vector, self.types.modes(ty)[0]))
    }

    pub(super) fn lane(&mut self, vector: &Datum, index: u32) -> Datum {
        let ty = Type::Scalar(vector.lane());
        match vector.form() {
            Some(VectorForm::Native(mode, _)) => {
                let bits = self.extract(vector.parts[(index / mode.lanes()) as usize], index % mode.lanes());
                Datum::new(ty, self.graph.bitcast(bits, vector.lane().mode()))
            }
            Some(VectorForm::Mask(_)) => {
                let bits = self.mask_bits(vector);
                let lowered = self.binary_with(BinaryOp::LShr, &bits, index.into());
                self.zero_extend(&lowered, ty)
            }
            Some(VectorForm::Scattered) => {
                let size = vector.lane().parts() as usize;
                Datum { ty, parts: vector.parts[index as usize * size..][..size].into() }
            }
            None => vector.clone(),
        }
    }

    pub(super) fn lanes(&mut self, vector: &Datum) -> Vec<Datum> {
        (0..vector.ty.lane_count().unwrap_or(1)).map(|index| self.lane(vector, index.into())).collect()
    }

    pub(super) fn join_lanes(&mut self, ty: Type, lanes: &[Datum]) -> Datum {
        let nodes: Parts = lanes.iter().flat_map(|lane| lane.parts.iter().copied()).collect();
        let parts = match form_of(ty) {
            Some(VectorForm::Native(mode, _)) => {
                nodes.chunks(mode.lanes() as usize).map(|lanes| self.assemble(mode, lanes)).collect()
            }
            Some(VectorForm::Mask(mode)) => {
                let lanes: Parts = nodes.into_iter().map(|lane| self.mask_lane(lane, mode)).collect();
                return Datum::new(ty, self.assemble(mode, &lanes));
            }
            _ => nodes,
        };
        Datum { ty, parts }
    }

    fn mask_lane(&mut self, boolean: NodeId, mode: Mode) -> NodeId {
        match self.graph.constant_bits(boolean) {
            Some(bit) => self.graph.constant(mode.lane(), bit.wrapping_neg()),
            None => self.graph.convert(Conversion::SignExtend, boolean, mode.lane()),
        }
    }

    /// A scalar in every lane of `ty`, which may be the scalar's own type.
    pub(super) fn splat(&mut self, ty: Type, lane: Datum) -> Datum {
        match ty.lane_count() {
            _ if let Some(mode) = native_mode(ty) => Datum {
                ty,
                parts: Parts::from_elem(self.graph.splat(lane.node(), mode), self.types.parts(ty) as usize),
            },
            Some(count) => self.join_lanes(ty, &vec![lane; count.into()]),
            None => lane,
        }
    }

    /// Computes each lane of a scalar or vector from those of the operands. A scalar operand serves every lane.
    pub(super) fn map_lanes(
        &mut self,
        ty: Type,
        operands: &[&Datum],
        mut compute: impl FnMut(&mut Self, &[Datum]) -> Datum,
    ) -> Datum {
        let lane = |index: u16| {
            let operands: SmallVec<[Datum; 3]> =
                operands.iter().map(|operand| self.lane(operand, index.into())).collect();
            compute(self, &operands)
        };
        let lanes: Vec<_> = (0..ty.lane_count().unwrap_or(1)).map(lane).collect();
        self.join_lanes(ty, &lanes)
    }

    pub(super) fn vector_binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        use BinaryOp::*;
        if left.is_mask() && matches!(op, And | Or | Xor) {
            return self.combine_masks(op, left, right);
        }
        if left.native_mode().is_none() || matches!(op, UDiv | SDiv | URem | SRem | FRem) {
            return self.map_lanes(left.ty, &[left, right], |this, lanes| this.binary(op, &lanes[0], &lanes[1]));
        }
        let part = |(&a, &b): (&NodeId, &NodeId)| {
            let count = self.graph.uniform_constant(b).filter(|_| matches!(op, Shl | LShr | AShr));
            let b = count.map_or(b, |count| self.graph.constant(Mode::I32, count));
            self.graph.combine(op.op(), a, b)
        };
        Datum { ty: left.ty, parts: left.parts.iter().zip(&right.parts).map(part).collect() }
    }

    pub(super) fn vector_cast(&mut self, cast: Cast, value: &Datum, ty: Type) -> Datum {
        self.whole_cast(cast, value, ty).unwrap_or_else(|| {
            let lane = ty.lane().map_or(ty, Type::Scalar);
            self.map_lanes(ty, &[value], |this, lanes| this.cast(cast, &lanes[0], lane))
        })
    }

    fn whole_cast(&mut self, cast: Cast, value: &Datum, ty: Type) -> Option<Datum> {
        let (count, lane) = (value.lane_count(), ty.lane()?);
        let (mode, parts) = match form_of(ty)? {
            VectorForm::Native(mode, parts) => (mode, parts),
            VectorForm::Mask(_) => {
                return value.whole_mode().filter(|_| value.lane().is_integer()).map(|_| self.lowest_bits(value));
            }
            VectorForm::Scattered => return None,
        };
        if value.is_mask() && parts == 1 && lane.is_integer() {
            let mask = Datum::new(ty, self.mask_for(value, mode));
            return Some(if cast == Cast::SExt { mask } else { self.binary_with(BinaryOp::And, &mask, 1) });
        }
        let VectorForm::Native(from, from_parts) = value.form().filter(|_| count.is_power_of_two())? else {
            return None;
        };
        if parts.max(from_parts) > 1 {
            let [low, high] = [0, count / 2].map(|first| {
                let half = self.lane_range(value, first, count / 2);
                self.vector_cast(cast, &half, Type::Vector(lane, count as u16 / 2))
            });
            return Some(self.shuffle(&low, &high, &Vec::from_iter((0..count).map(Some))));
        }
        let (Some(_), Some(_)) = (value.native_mode(), native_mode(ty)) else {
            return self.half_precision_cast(value, ty, [from, mode]);
        };
        let conversion = match cast {
            Cast::Trunc | Cast::ZExt | Cast::SExt if lane.bits() < value.lane().bits() => Conversion::Truncate,
            Cast::Trunc | Cast::ZExt => Conversion::ZeroExtend,
            Cast::SExt => Conversion::SignExtend,
            Cast::FloatResize => Conversion::Resize,
            Cast::FloatToSigned => Conversion::FloatToSigned,
            Cast::FloatToUnsigned => Conversion::FloatToUnsigned,
            Cast::SignedToFloat => Conversion::SignedToFloat,
            Cast::UnsignedToFloat => Conversion::UnsignedToFloat,
            Cast::Bitcast | Cast::PtrToInt | Cast::IntToPtr => return None,
        };
        Some(Datum::new(ty, self.graph.convert(conversion, value.node(), mode)))
    }

    /// Between `half` and `float`, by F16C.
    fn half_precision_cast(&mut self, value: &Datum, ty: Type, [from, to]: [Mode; 2]) -> Option<Datum> {
        let fits = from.bytes().max(to.bytes()) <= self.graph.header().features.vector_bytes();
        let (mnemonic, modifiers) = match (value.lane(), ty.lane()?) {
            _ if !fits || !self.has_feature(TargetFeatures::F16C) => return None,
            (HALF, Scalar::Float(Mode::F32)) => ("vcvtph2ps", Modifiers::NONE),
            (Scalar::Float(Mode::F32), HALF) => ("vcvtps2ph", Modifiers::immediate(4)),
            _ => return None,
        };
        Some(Datum::new(ty, self.instruction_value(mnemonic, modifiers, &[value.node()], to)))
    }

    /// An index that is a constant. One that is out of range gives poison, so any lane will do for it.
    fn known_index(&self, vector: &Datum, index: &Datum) -> Option<u32> {
        self.known_bits(index).map(|index| (index % u128::from(vector.ty.lane_count().unwrap_or(1))) as u32)
    }

    pub(super) fn extract_element(&mut self, vector: &Datum, index: &Datum) -> Datum {
        if let Some(index) = self.known_index(vector, index) {
            return self.lane(vector, index);
        }
        let (index, lanes) = (self.zero_extend(index, Type::I32), self.lanes(vector));
        lanes.iter().zip(0..).skip(1).fold(lanes[0].clone(), |others, (lane, position)| {
            let is_picked = self.compare_with(Predicate::EQUAL, &index, position);
            self.select(&is_picked, lane, &others)
        })
    }

    pub(super) fn insert_element(&mut self, vector: &Datum, element: &Datum, index: &Datum) -> Datum {
        let mut result = vector.clone();
        match (self.known_index(vector, index), vector.form()) {
            (Some(index), Some(VectorForm::Native(mode, _))) => {
                let part = &mut result.parts[(index / mode.lanes()) as usize];
                *part = self.insert(*part, index % mode.lanes(), element.node());
            }
            (Some(index), Some(VectorForm::Mask(mode))) => {
                let lane = self.mask_lane(element.node(), mode);
                result.parts[0] = self.insert(vector.node(), index, lane);
            }
            (Some(index), _) => result.parts[index as usize * element.parts.len()..][..element.parts.len()]
                .copy_from_slice(&element.parts),
            (None, _) => {
                let (index, mut position) = (self.zero_extend(index, Type::I32), -1);
                result = self.map_lanes(vector.ty, &[vector], |this, lanes| {
                    position += 1;
                    let is_picked = this.compare_with(Predicate::EQUAL, &index, position);
                    this.select(&is_picked, element, &lanes[0])
                });
            }
        }
        result
    }
}
