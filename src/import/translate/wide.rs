//! Integers of more than 128 bits, by the school methods on 64-bit limbs.

use smallvec::smallvec;

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{BinaryOp, Cast, Predicate},
        intrinsic::{Extremum, Sign},
        types::{Scalar, Type},
    },
    ir::{Conversion, Mode, NodeId, Op, Relation},
};

const I128: Type = Type::int(128);

impl Translator<'_, '_> {
    pub(super) fn wide_binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let (a, b) = (&left.parts, &right.parts);
        let parts = match op {
            BinaryOp::Add | BinaryOp::Sub => self.add_limbs(op.op(), a, b),
            BinaryOp::Mul => self.multiply_limbs(a, b),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.shift_limbs(op, left, b[0]),
            BinaryOp::UDiv => self.long_division(left, right).0.parts,
            BinaryOp::URem => self.long_division(left, right).1.parts,
            BinaryOp::SDiv | BinaryOp::SRem => self.signed_division(op, left, right).parts,
            _ => a.iter().zip(b).map(|(&a, &b)| self.graph.combine(op.op(), a, b)).collect(),
        };
        self.clear_excess(Datum { ty: left.ty, parts })
    }

    /// The sum or difference of two limbs, and its carry as a limb.
    fn carrying(&mut self, op: Op, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        let result = self.graph.combine(op, a, b);
        let carry = self.graph.compare(Relation::BELOW, if op == Op::ADD { result } else { a }, b);
        (result, self.graph.convert(Conversion::ZeroExtend, carry, Mode::I64))
    }

    fn add_limbs(&mut self, op: Op, a: &[NodeId], b: &[NodeId]) -> Parts {
        let mut carry = self.graph.constant(Mode::I64, 0);
        let add = |(&a, &b): (&NodeId, &NodeId)| {
            let (partial, first) = self.carrying(op, a, b);
            let (limb, second) = self.carrying(op, partial, carry);
            carry = self.graph.combine(Op::OR, first, second);
            limb
        };
        a.iter().zip(b).map(add).collect()
    }

    fn multiply_limbs(&mut self, a: &[NodeId], b: &[NodeId]) -> Parts {
        let zero = self.graph.constant(Mode::I64, 0);
        let mut product: Parts = smallvec![zero; a.len()];
        for (row, &factor) in b.iter().enumerate() {
            if self.graph.constant_bits(factor) == Some(0) {
                continue;
            }
            let mut carry = zero;
            for (limb, &other) in product[row..].iter_mut().zip(a) {
                let [low, high] = [Op::MUL, Op::UMUL_HIGH].map(|op| self.graph.combine(op, other, factor));
                let (partial, first) = self.carrying(Op::ADD, *limb, low);
                let (sum, second) = self.carrying(Op::ADD, partial, carry);
                let carries = self.graph.combine(Op::ADD, first, second);
                (*limb, carry) = (sum, self.graph.combine(Op::ADD, high, carries));
            }
        }
        product
    }

    /// A shift to the left is one to the right of the limbs in reverse, with the two directions exchanged.
    fn shift_limbs(&mut self, op: BinaryOp, value: &Datum, count: NodeId) -> Parts {
        let length = value.parts.len();
        let sign = if op == BinaryOp::AShr { Sign::Signed } else { Sign::Unsigned };
        let mut limbs = self.limbs(sign, value, length + 1);
        let (along, against) = if op == BinaryOp::Shl { (Op::SHL, Op::SHR) } else { (Op::SHR, Op::SHL) };
        if op == BinaryOp::Shl {
            limbs[..length].reverse();
        }
        let known = self.graph.constant_bits(count);
        for distance in (0..).map(|stage| 1 << stage).take_while(|&distance| distance < length) {
            let bit = self.graph.combine_with(Op::AND, count, 64 * distance as u128);
            let moves = self.compare_with(Predicate::UNEQUAL, &Datum::new(Type::I64, bit), 0).node();
            for index in 0..length {
                let (moved, kept) = (limbs[length.min(index + distance)], limbs[index]);
                limbs[index] = match known {
                    Some(count) if count & (64 * distance as u128) == 0 => kept,
                    Some(_) => moved,
                    None => self.graph.mux(moves, moved, kept),
                };
            }
        }
        let bits = self.graph.combine_with(Op::AND, count, 63);
        let complement = self.graph.combine_with(Op::XOR, bits, 63);
        let shift = |pair: &[NodeId]| {
            let own = self.graph.combine(along, pair[0], bits);
            // In two steps, since a count of 64 would be poison.
            let incoming = self.graph.combine_with(against, pair[1], 1);
            let incoming = self.graph.combine(against, incoming, complement);
            self.graph.combine(Op::OR, own, incoming)
        };
        let mut shifted: Parts = limbs.windows(2).map(shift).collect();
        if op == BinaryOp::Shl {
            shifted.reverse();
        }
        shifted
    }

    /// Restoring division, a bit at a time. The quotient enters the dividend as that leaves for the remainder.
    fn long_division(&mut self, dividend: &Datum, divisor: &Datum) -> (Datum, Datum) {
        let ty = dividend.ty;
        let start = [dividend.clone(), self.zero(ty), self.integer(Type::I32, ty.bits().into())];
        let [quotient, remainder, _] = self.repeat(start, |this, [quotient, remainder, steps]| {
            let [incoming, outgoing] = [&quotient, &remainder].map(|value| this.is_negative(value));
            let remainder = this.shift_in(&remainder, &incoming);
            let fits = this.compare(Predicate::AT_LEAST, &remainder, divisor);
            let fits = this.binary(BinaryOp::Or, &fits, &outgoing);
            let reduced = this.binary(BinaryOp::Sub, &remainder, divisor);
            let steps = this.binary_with(BinaryOp::Sub, &steps, 1);
            let is_done = this.compare_with(Predicate::EQUAL, &steps, 0);
            ([this.shift_in(&quotient, &fits), this.select(&fits, &reduced, &remainder), steps], is_done)
        });
        (quotient, remainder)
    }

    fn shift_in(&mut self, value: &Datum, bit: &Datum) -> Datum {
        let (doubled, bit) = (self.binary_with(BinaryOp::Shl, value, 1), self.zero_extend(bit, value.ty));
        self.binary(BinaryOp::Or, &doubled, &bit)
    }

    fn signed_division(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let [left_sign, right_sign] = [left, right].map(|value| self.is_negative(value));
        let (dividend, divisor) = (self.negate_if(&left_sign, left), self.negate_if(&right_sign, right));
        let (quotient, remainder) = self.long_division(&dividend, &divisor);
        if op == BinaryOp::SRem {
            return self.negate_if(&left_sign, &remainder);
        }
        let differ = self.binary(BinaryOp::Xor, &left_sign, &right_sign);
        self.negate_if(&differ, &quotient)
    }

    /// Goes up from the lowest limb: each that differs overrules those below.
    pub(super) fn wide_compare(&mut self, predicate: Predicate, left: &Datum, right: &Datum) -> Datum {
        let sign = if predicate.contains(Predicate::SIGNED) { Sign::Signed } else { Sign::Unsigned };
        let [a, b] = [left, right].map(|value| self.limbs(sign, value, left.parts.len()));
        let unsigned = (predicate - Predicate::SIGNED).relation(left.lane());
        let mut outcome = self.graph.compare(unsigned, a[0], b[0]);
        for index in 1..a.len() {
            let relation = if index + 1 == a.len() { predicate.relation(left.lane()) } else { unsigned };
            let [same, here] =
                [Relation::EQUAL, relation].map(|relation| self.graph.compare(relation, a[index], b[index]));
            outcome = self.graph.mux(same, outcome, here);
        }
        Datum::new(Type::BOOL, outcome)
    }

    /// Converts the top 128 bits, with all that lie below folded into the last so that it rounds the same.
    pub(super) fn wide_to_float(&mut self, sign: Sign, value: &Datum, ty: Type) -> Datum {
        let is_negative = if sign == Sign::Signed { self.is_negative(value) } else { self.zero(Type::BOOL) };
        let magnitude = self.negate_if(&is_negative, value);
        let zeros = self.count_zeros(Op::CLZ, &magnitude, false);
        let most = self.integer(value.ty, (value.ty.bits() - 128).into());
        let dropped = self.saturating(Sign::Unsigned, BinaryOp::Sub, &most, &zeros);
        let top = self.binary(BinaryOp::LShr, &magnitude, &dropped);
        let restored = self.binary(BinaryOp::Shl, &top, &dropped);
        let is_inexact = self.compare(Predicate::UNEQUAL, &restored, &magnitude);
        let [top, sticky] = [&top, &is_inexact].map(|value| self.zero_extend(value, I128));
        let top = self.binary(BinaryOp::Or, &top, &sticky);
        let number = self.cast(Cast::UnsignedToFloat, &top, ty);
        let number = self.scale_by_exponent(&number, &dropped);
        let negated = self.float_unary(Op::FNEG, &number);
        self.select(&is_negative, &negated, &number)
    }

    /// Scales the number down until it fits 128 bits, which loses nothing, and shifts the integer up again.
    pub(super) fn float_to_wide(&mut self, value: &Datum, ty: Type) -> Datum {
        let (_, exponent) = self.split_exponent(value, Scalar::Int(32));
        let (excess, zero) = (self.binary_with(BinaryOp::Sub, &exponent, 126), self.zero(Type::I32));
        let excess = self.extreme(Sign::Signed, Extremum::Max, &excess, &zero);
        let down = self.binary(BinaryOp::Sub, &zero, &excess);
        let scaled = self.scale_by_exponent(value, &down);
        let integer = self.cast(Cast::FloatToSigned, &scaled, I128);
        let [integer, excess] = [&integer, &excess].map(|value| self.extend(Sign::Signed, value, ty));
        self.binary(BinaryOp::Shl, &integer, &excess)
    }
}
