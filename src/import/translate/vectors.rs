//! Vectors. An operation stays whole where the IR has it for 128-bit vectors, and otherwise goes lane by lane.

use smallvec::SmallVec;

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{BinaryOp, Cast, Operand, Predicate, Value},
        intrinsic::Sign,
        types::{Scalar, Type, VectorForm},
    },
    ir::{Attr, Conversion, Detail, Mode, NewNode, NodeId, Op},
};

impl Datum {
    pub(super) fn form(&self) -> Option<VectorForm> {
        form_of(self.ty)
    }

    /// The mode of the parts, if they are vectors whose lanes are the value's own.
    pub(super) fn native_mode(&self) -> Option<Mode> {
        if let Some(VectorForm::Native(mode, _)) = self.form() { Some(mode) } else { None }
    }
}

fn form_of(ty: Type) -> Option<VectorForm> {
    if let Type::Vector(lane, count) = ty { Some(VectorForm::of(lane, count)) } else { None }
}

/// The integer vector mode with as many lanes.
fn mask_mode(mode: Mode) -> Mode {
    Scalar::Int(mode.lane().bits() as u16).vector_mode().unwrap_or(mode)
}

/// Whether SSE2 has the operation, or a short sequence for it.
fn is_native(op: BinaryOp, mode: Mode) -> bool {
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => true,
        BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv => true,
        BinaryOp::AShr => matches!(mode, Mode::I16x8 | Mode::I32x4),
        BinaryOp::Mul | BinaryOp::Shl | BinaryOp::LShr => mode != Mode::I8x16,
        _ => false,
    }
}

impl Translator<'_, '_> {
    fn extract(&mut self, vector: NodeId, index: u32) -> NodeId {
        let lane = self.graph.mode(vector).lane();
        match self.graph.constant_bits(vector) {
            Some(bits) => self.graph.constant(lane, bits >> (index * lane.bits())),
            None => self.graph.build(NewNode::new(Op::EXTRACT, lane, &[vector]).attr(Attr::bits(index.into()))),
        }
    }

    fn insert(&mut self, vector: NodeId, index: u32, lane: NodeId) -> NodeId {
        self.graph
            .build(NewNode::new(Op::INSERT, self.graph.mode(vector), &[vector, lane]).attr(Attr::bits(index.into())))
    }

    /// Starts from the lanes that are constants, and inserts the others.
    fn assemble(&mut self, mode: Mode, lanes: &[NodeId]) -> NodeId {
        let known = |&lane: &NodeId| self.graph.constant_bits(lane).unwrap_or(0);
        let bits = lanes.iter().map(known).rfold(0, |high, lane| high << mode.lane().bits() | lane);
        let has_constants = lanes.iter().any(|&lane| self.graph.op(lane) == Op::CONST);
        let mut vector = if has_constants { self.graph.constant(mode, bits) } else { self.graph.undef(mode) };
        for (&lane, index) in lanes.iter().zip(0..) {
            if !matches!(self.graph.op(lane), Op::CONST | Op::UNDEF) {
                vector = self.insert(vector, index, lane);
            }
        }
        vector
    }

    pub(super) fn lane(&mut self, vector: &Datum, index: u32) -> Datum {
        let ty = Type::Scalar(vector.lane());
        match vector.form() {
            Some(VectorForm::Native(mode, _)) => {
                Datum::new(ty, self.extract(vector.parts[(index / mode.lanes()) as usize], index % mode.lanes()))
            }
            Some(VectorForm::Mask(_)) => {
                let lane = self.extract(vector.node(), index);
                Datum::new(ty, self.graph.convert(Conversion::Truncate, lane, Mode::Bool))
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
        if let Some(shifted) = self.shift_bytes(op, left, right) {
            return shifted;
        }
        let is_whole = match left.form() {
            Some(VectorForm::Native(mode, _)) => is_native(op, mode),
            Some(VectorForm::Mask(_)) => matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor),
            _ => false,
        };
        let operands: Option<Parts> = match op {
            _ if !is_whole => None,
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
                right.parts.iter().map(|&counts| self.uniform_count(counts)).collect()
            }
            _ => Some(right.parts.clone()),
        };
        match operands {
            Some(operands) => {
                let pairs = left.parts.iter().zip(operands);
                Datum { ty: left.ty, parts: pairs.map(|(&a, b)| self.graph.combine(op.op(), a, b)).collect() }
            }
            None => self.map_lanes(left.ty, &[left, right], |this, lanes| this.binary(op, &lanes[0], &lanes[1])),
        }
    }

    /// SSE2 shifts no bytes, so a shift by a constant moves pairs of them and clears the bits that have crossed over.
    fn shift_bytes(&mut self, op: BinaryOp, value: &Datum, counts: &Datum) -> Option<Datum> {
        if !matches!(op, BinaryOp::Shl | BinaryOp::LShr) || value.ty != Type::Vector(Scalar::Int(8), 16) {
            return None;
        }
        let count = self.uniform_count(counts.node())?;
        let bits = self.graph.constant_bits(count).filter(|&bits| bits < 8)?;
        if (op, bits) == (BinaryOp::LShr, 7) {
            let (zero, signs) =
                (self.zero(value.ty), self.compare_with(Predicate::LESS.with_sign(Sign::Signed), value, 0));
            return Some(Datum::new(value.ty, self.graph.combine(Op::SUB, zero.node(), signs.node())));
        }
        // One byte's poison must not reach its neighbour.
        let frozen = self.graph.apply(Op::FREEZE, value.node());
        let pairs = self.graph.convert(Conversion::Bitcast, frozen, Mode::I16x8);
        let shifted = self.graph.combine(op.op(), pairs, count);
        let bytes = Datum::new(value.ty, self.graph.convert(Conversion::Bitcast, shifted, Mode::I8x16));
        let kept = if op == BinaryOp::Shl { u8::MAX << bits } else { u8::MAX >> bits };
        Some(self.binary_with(BinaryOp::And, &bytes, kept.into()))
    }

    /// The `i32` that is in every lane, if the vector is known to have just one.
    fn uniform_count(&mut self, counts: NodeId) -> Option<NodeId> {
        let mode = self.graph.mode(counts);
        let (pattern, width) = match (self.graph.op(counts), self.graph.detail_of(counts)) {
            (Op::SHUFFLE, Some(&Detail::Wide(sources))) => (sources, 8),
            _ => (self.graph.constant_bits(counts)?, mode.lane().bits()),
        };
        let lane = |index: u32| pattern >> (index * width) & u128::MAX >> (128 - width);
        (1..mode.lanes()).all(|index| lane(index) == lane(0)).then(|| {
            let count = self.extract(counts, 0);
            self.graph.resize(Conversion::ZeroExtend, count, Mode::I32)
        })
    }

    pub(super) fn vector_compare(&mut self, predicate: Predicate, left: &Datum, right: &Datum) -> Datum {
        let ty = left.ty.with_lane(Scalar::BOOL);
        let is_constant = matches!((predicate - Predicate::SIGNED).bits().count_ones(), 0 | 4);
        match left.form() {
            Some(VectorForm::Native(mode, 1)) if mode != Mode::I64x2 && !is_constant => {
                let operands = [left.node(), right.node()];
                let compare =
                    NewNode::new(Op::CMP_LANES, mask_mode(mode), &operands).attr(predicate.relation(left.lane()));
                Datum::new(ty, self.graph.build(compare))
            }
            _ => self.map_lanes(ty, &[left, right], |this, lanes| this.compare(predicate, &lanes[0], &lanes[1])),
        }
    }

    pub(super) fn vector_select(&mut self, condition: &Datum, if_true: &Datum, if_false: &Datum) -> Datum {
        let Some(VectorForm::Native(mode, 1) | VectorForm::Mask(mode)) = if_true.form() else {
            let operands = [condition, if_true, if_false];
            return self.map_lanes(if_true.ty, &operands, |this, lanes| this.select(&lanes[0], &lanes[1], &lanes[2]));
        };
        // A lane that is not picked may be poison, which must not leak through the masks.
        let [a, b] = [if_true, if_false].map(|value| {
            let frozen = self.graph.apply(Op::FREEZE, value.node());
            self.graph.convert(Conversion::Bitcast, frozen, mask_mode(mode))
        });
        let difference = self.graph.combine(Op::XOR, a, b);
        let change = self.graph.combine(Op::AND, difference, condition.node());
        let picked = self.graph.combine(Op::XOR, b, change);
        Datum::new(if_true.ty, self.graph.convert(Conversion::Bitcast, picked, mode))
    }

    pub(super) fn vector_cast(&mut self, cast: Cast, value: &Datum, ty: Type) -> Datum {
        let (conversion, mode) = match (cast, value.form(), form_of(ty)) {
            (Cast::SExt, Some(VectorForm::Mask(_)), Some(VectorForm::Native(_, 1))) => {
                return Datum::new(ty, value.node());
            }
            (Cast::ZExt, Some(VectorForm::Mask(_)), Some(VectorForm::Native(_, 1))) => {
                return self.binary_with(BinaryOp::And, &Datum::new(ty, value.node()), 1);
            }
            (Cast::Trunc, Some(VectorForm::Native(_, 1)), Some(VectorForm::Mask(_))) => {
                return self.lowest_bits(value, ty);
            }
            (
                Cast::SignedToFloat,
                Some(VectorForm::Native(Mode::I32x4, _)),
                Some(VectorForm::Native(Mode::F32x4, _)),
            ) => (Conversion::SignedToFloat, Mode::F32x4),
            (
                Cast::FloatToSigned,
                Some(VectorForm::Native(Mode::F32x4, _)),
                Some(VectorForm::Native(Mode::I32x4, _)),
            ) => (Conversion::FloatToSigned, Mode::I32x4),
            _ => {
                let lane = ty.lane().map_or(ty, Type::Scalar);
                return self.map_lanes(ty, &[value], |this, lanes| this.cast(cast, &lanes[0], lane));
            }
        };
        Datum { ty, parts: value.parts.iter().map(|&part| self.graph.convert(conversion, part, mode)).collect() }
    }

    /// The mask of the lanes that are odd.
    fn lowest_bits(&mut self, value: &Datum, ty: Type) -> Datum {
        let graph = &*self.graph;
        let difference = graph.binary(value.node(), Op::SUB).filter(|pair| graph.constant_bits(pair.left) == Some(0));
        let negated = difference.map(|pair| pair.right).or(graph.unary(value.node(), Op::NEG));
        if let Some(mask) = negated.filter(|&mask| graph.op(mask) == Op::CMP_LANES) {
            return Datum::new(ty, mask);
        }
        let bits = self.binary_with(BinaryOp::And, value, 1);
        self.compare_with(Predicate::EQUAL, &bits, 1)
    }

    /// The lanes of a mask as the bits of an integer.
    pub(super) fn mask_bits(&mut self, mask: &Datum) -> Datum {
        let signs = match self.graph.mode(mask.node()) {
            Mode::I8x16 => self.machine_instruction("pmovmskb", std::slice::from_ref(mask), Type::I32),
            Mode::I16x8 => {
                let bytes = self.machine_instruction(
                    "packsswb",
                    &[mask.clone(), mask.clone()],
                    Type::Vector(Scalar::Int(8), 16),
                );
                self.machine_instruction("pmovmskb", &[bytes], Type::I32)
            }
            Mode::I32x4 => self.machine_instruction("movmskps", std::slice::from_ref(mask), Type::I32),
            _ => self.machine_instruction("movmskpd", std::slice::from_ref(mask), Type::I32),
        };
        self.zero_extend(&signs, Type::int(mask.ty.bits() as u16))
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

    pub(super) fn shuffle_instruction(&mut self, left: &Datum, right: Operand, mask: Operand) -> Datum {
        let count = u64::from(left.ty.lane_count().unwrap_or(1));
        let sources: Vec<Option<u32>> = match mask.value {
            Value::Elements(lanes) => {
                let source =
                    |lane: &Operand| lane.unsigned().filter(|&source| source < 2 * count).map(|source| source as u32);
                self.body.operands(lanes).iter().map(source).collect()
            }
            _ => vec![Some(0); mask.ty.lane_count().unwrap_or(1).into()],
        };
        // Lanes that do not matter repeat one that does, which keeps a broadcast recognizable.
        let filler = sources.iter().flatten().next().copied().unwrap_or(0);
        let sources: Vec<u32> = sources.into_iter().map(|source| source.unwrap_or(filler)).collect();
        let right = self.operand(right);
        self.shuffle(left, &right, &sources)
    }

    /// Picks lanes from `left` and then `right`.
    pub(super) fn shuffle(&mut self, left: &Datum, right: &Datum, sources: &[u32]) -> Datum {
        let ty = Type::Vector(left.lane(), sources.len() as u16);
        if let (Some(mode), Some(VectorForm::Native(..))) = (left.native_mode(), form_of(ty)) {
            let inputs: Parts = left.parts.iter().chain(&right.parts).copied().collect();
            let parts = sources.chunks(mode.lanes() as usize).map(|sources| self.shuffle_part(mode, &inputs, sources));
            if let Some(parts) = parts.collect() {
                return Datum { ty, parts };
            }
        }
        let count = u32::from(left.ty.lane_count().unwrap_or(1));
        let lanes: Vec<_> = sources
            .iter()
            .map(|&source| self.lane(if source < count { left } else { right }, source % count))
            .collect();
        self.join_lanes(ty, &lanes)
    }

    /// One Shuffle, if the lanes come from no more than two of the inputs.
    fn shuffle_part(&mut self, mode: Mode, inputs: &[NodeId], sources: &[u32]) -> Option<NodeId> {
        let width = mode.lanes();
        let first = sources[0] / width;
        let second = sources.iter().map(|source| source / width).find(|&input| input != first).unwrap_or(first);
        let mut pattern = 0;
        for &source in sources.iter().rev() {
            let side = [first, second].iter().position(|&input| input == source / width)? as u32;
            pattern = pattern << 8 | u128::from(side * width + source % width);
        }
        if sources.iter().copied().eq(first * width..(first + 1) * width) {
            return Some(inputs[first as usize]);
        }
        let pattern = Attr::detail(self.graph.intern(Detail::Wide(pattern)));
        Some(
            self.graph.build(
                NewNode::new(Op::SHUFFLE, mode, &[inputs[first as usize], inputs[second as usize]]).attr(pattern),
            ),
        )
    }
}
