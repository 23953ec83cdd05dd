//! Vectors of `i1`. One is held as a vector of integers that are all ones or all zeros, in the mode that its length says.
//! Its users look through that conversion, so a comparison and the choice that it makes meet in their own mode.

use super::{Datum, Translator};
use crate::{
    import::{
        body::{BinaryOp, Predicate},
        intrinsic::Sign,
        types::{Scalar, Type, VectorForm},
    },
    ir::{Conversion, Mode, NewNode, NodeId, Op},
};

/// A shuffle of masks that takes more runs of lanes than this goes lane by lane.
const MOST_RUNS: usize = 8;

impl Datum {
    pub(super) fn is_mask(&self) -> bool {
        matches!(self.form(), Some(VectorForm::Mask(_)))
    }

    pub(super) fn lane_count(&self) -> u32 {
        self.ty.lane_count().unwrap_or(1).into()
    }
}

impl Translator<'_, '_> {
    /// A mask in the mode that it was computed in.
    fn as_computed(&self, mask: NodeId) -> NodeId {
        [Conversion::Truncate, Conversion::SignExtend]
            .into_iter()
            .find_map(|it| self.graph.converted(mask, it))
            .unwrap_or(mask)
    }

    /// A mask with lanes of another size.
    fn mask_in(&mut self, mask: NodeId, mode: Mode) -> NodeId {
        let mask = self.as_computed(mask);
        if let Some(bits) = self.graph.unary(mask, Op::MASK_LANES) {
            return self.graph.mask_lanes(bits, mode);
        }
        let narrows = mode.lane().bits() < self.graph.mode(mask).lane().bits();
        self.graph.convert(if narrows { Conversion::Truncate } else { Conversion::SignExtend }, mask, mode)
    }

    /// The mask that suits vectors of this mode.
    pub(super) fn mask_for(&mut self, mask: &Datum, mode: Mode) -> NodeId {
        self.mask_in(mask.node(), mode.with_integer_lanes())
    }

    fn held_mask(&mut self, mask: NodeId, ty: Type) -> Datum {
        Datum::new(ty, self.mask_in(mask, self.types.modes(ty)[0]))
    }

    /// An integer node as a value of an integer type.
    pub(super) fn integer_of(&mut self, node: NodeId, ty: Type) -> Datum {
        self.zero_extend(&Datum::new(Type::int(self.graph.mode(node).bits() as u16), node), ty)
    }

    /// The lanes of a mask as the bits of an integer.
    pub(super) fn mask_bits(&mut self, mask: &Datum) -> Datum {
        let computed =
            Some(self.as_computed(mask.node())).filter(|&it| self.graph.mode(it).lanes() == mask.lane_count());
        let bits = match self.graph.unary(mask.node(), Op::MASK_LANES) {
            Some(bits) => bits,
            None => self.graph.sign_bits(computed.unwrap_or(mask.node())),
        };
        self.integer_of(bits, Type::int(mask.lane_count() as u16))
    }

    pub(super) fn mask_of_bits(&mut self, bits: NodeId, ty: Type) -> Datum {
        Datum::new(ty, self.graph.mask_lanes(bits, self.types.modes(ty)[0]))
    }

    /// And, Or or Xor.
    pub(super) fn combine_masks(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let computed = [left, right].map(|mask| self.as_computed(mask.node()));
        let is_bits = |&node: &NodeId| self.graph.op(node) == Op::MASK_LANES || self.graph.is_constant_vector(node);
        let Some(mode) = computed.iter().find(|node| !is_bits(node)).map(|&node| self.graph.mode(node)) else {
            let [a, b] = [left, right].map(|mask| self.mask_bits(mask));
            let bits = self.binary(op, &a, &b);
            return self.mask_of_bits(bits.node(), left.ty);
        };
        let [a, b] = computed.map(|mask| self.mask_in(mask, mode));
        let combined = self.graph.combine(op.op(), a, b);
        self.held_mask(combined, left.ty)
    }

    pub(super) fn vector_compare(&mut self, predicate: Predicate, left: &Datum, right: &Datum) -> Datum {
        let ty = left.ty.with_lane(Scalar::BOOL);
        let is_constant = matches!((predicate - Predicate::SIGNED).bits().count_ones(), 0 | 4);
        if left.whole_mode().is_none() || is_constant {
            return self.map_lanes(ty, &[left, right], |this, lanes| this.compare(predicate, &lanes[0], &lanes[1]));
        }
        let mask = self.graph.compare_lanes(predicate.relation(left.lane()), left.node(), right.node());
        self.held_mask(mask, ty)
    }

    pub(super) fn vector_select(&mut self, condition: &Datum, if_true: &Datum, if_false: &Datum) -> Datum {
        let Some(VectorForm::Native(mode, 1) | VectorForm::Mask(mode)) = if_true.form() else {
            let operands = [condition, if_true, if_false];
            return self.map_lanes(if_true.ty, &operands, |this, lanes| this.select(&lanes[0], &lanes[1], &lanes[2]));
        };
        let inputs = [self.mask_for(condition, mode), if_true.node(), if_false.node()];
        Datum::new(if_true.ty, self.graph.build(NewNode::new(Op::BLEND, mode, &inputs)))
    }

    /// The mask of the lanes that are odd. Most often that bit has just been made from a mask or from the sign.
    pub(super) fn lowest_bits(&mut self, value: &Datum) -> Datum {
        let (graph, node, last) = (&*self.graph, value.node(), value.lane().bits() - 1);
        let difference = graph.binary(node, Op::SUB).filter(|pair| graph.constant_bits(pair.left) == Some(0));
        let negated = difference.map(|pair| pair.right).or(graph.unary(node, Op::NEG)).unwrap_or(node);
        let shifted = [Op::SHR, Op::SAR].into_iter().find_map(|op| graph.binary(node, op));
        let signed =
            shifted.filter(|shift| graph.uniform_constant(shift.right) == Some(last.into())).map(|shift| shift.left);
        let signs = match signed.or(Some(negated).filter(|&it| graph.is_mask(it, value.lane().bits() / 8))) {
            Some(signs) => Datum::new(value.ty, signs),
            None => self.binary_with(BinaryOp::Shl, value, last.into()),
        };
        self.compare_with(Predicate::LESS.with_sign(Sign::Signed), &signs, 0)
    }

    /// Shuffles masks as integers, if the lanes come in few runs.
    pub(super) fn shuffle_masks(&mut self, operands: [&Datum; 2], sources: &[Option<u32>], ty: Type) -> Option<Datum> {
        let count = operands[0].lane_count();
        let placed = Vec::from_iter(sources.iter().zip(0..).filter_map(|(&source, at): (_, u32)| Some((source?, at))));
        let runs = Vec::from_iter(placed.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b && b.0 != count));
        (runs.len() <= MOST_RUNS).then_some(())?;
        let mut bits = self.graph.constant(Mode::I64, 0);
        for run in runs {
            let (source, at) = run[0];
            let all = self.mask_bits(operands[(source / count) as usize]);
            let all = self.zero_extend(&all, Type::I64).node();
            let lowered = self.graph.combine_with(Op::SHR, all, (source % count).into());
            let kept = self.graph.combine_with(Op::AND, lowered, (1 << run.len()) - 1);
            let raised = self.graph.combine_with(Op::SHL, kept, at.into());
            bits = self.graph.combine(Op::OR, bits, raised);
        }
        Some(self.mask_of_bits(bits, ty))
    }
}
