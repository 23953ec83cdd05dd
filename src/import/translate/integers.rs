//! The intrinsics on integers, for every width.

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{BinaryOp, Predicate},
        intrinsic::{Extremum, Sign},
        types::{Scalar, Type},
    },
    ir::{Mode, NewNode, NodeFlags, NodeId, Op, Overflow},
};

impl Extremum {
    /// Holds if the left operand is the one to pick.
    pub(super) fn predicate(self) -> Predicate {
        if self == Extremum::Min { Predicate::LESS } else { Predicate::GREATER }
    }
}

fn fills_a_register(ty: Type) -> bool {
    ty.is_integer() && ty.exact_mode().is_some()
}

impl Translator<'_, '_> {
    pub(super) fn is_negative(&mut self, value: &Datum) -> Datum {
        self.compare_with(Predicate::LESS | Predicate::SIGNED, value, 0)
    }

    pub(super) fn negate_if(&mut self, condition: &Datum, value: &Datum) -> Datum {
        let zero = self.zero(value.ty);
        let negated = self.binary(BinaryOp::Sub, &zero, value);
        self.select(condition, &negated, value)
    }

    pub(super) fn extreme(&mut self, sign: Sign, extremum: Extremum, left: &Datum, right: &Datum) -> Datum {
        let picks_left = self.compare(extremum.predicate().with_sign(sign), left, right);
        self.select(&picks_left, left, right)
    }

    /// The least or greatest integer of a type.
    pub(super) fn bound(&mut self, sign: Sign, extremum: Extremum, ty: Type) -> Datum {
        let lane = ty.lane().unwrap_or(Scalar::BOOL);
        let flipped = self.integer(ty, if extremum == Extremum::Max { -1 } else { 0 });
        if sign == Sign::Unsigned {
            return flipped;
        }
        let one = self.integer(ty, 1);
        let sign_bit = self.binary_with(BinaryOp::Shl, &one, (lane.bits() - 1).into());
        self.binary(BinaryOp::Xor, &flipped, &sign_bit)
    }

    pub(super) fn three_way_compare(&mut self, sign: Sign, left: &Datum, right: &Datum, ty: Type) -> Datum {
        let [greater, less] = [Predicate::GREATER, Predicate::LESS].map(|predicate| {
            let holds = self.compare(predicate.with_sign(sign), left, right);
            self.zero_extend(&holds, ty)
        });
        self.binary(BinaryOp::Sub, &greater, &less)
    }

    pub(super) fn overflows(&mut self, sign: Sign, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let overflow = match (sign, op) {
            (_, BinaryOp::Shl) => {
                let shifted = self.binary(op, left, right);
                let restored =
                    self.binary(if sign == Sign::Signed { BinaryOp::AShr } else { BinaryOp::LShr }, &shifted, right);
                return self.compare(Predicate::UNEQUAL, &restored, left);
            }
            _ if !fills_a_register(left.ty) => return self.derive_overflow(sign, op, left, right),
            (Sign::Signed, BinaryOp::Add) => Overflow::SignedAdd,
            (Sign::Signed, BinaryOp::Sub) => Overflow::SignedSub,
            (Sign::Signed, _) => Overflow::SignedMul,
            (Sign::Unsigned, BinaryOp::Add) => Overflow::UnsignedAdd,
            (Sign::Unsigned, BinaryOp::Sub) => Overflow::UnsignedSub,
            (Sign::Unsigned, _) => Overflow::UnsignedMul,
        };
        Datum::new(
            Type::BOOL,
            self.graph.build(NewNode::new(Op::OVERFLOWS, Mode::Bool, &[left.node(), right.node()]).attr(overflow)),
        )
    }

    fn derive_overflow(&mut self, sign: Sign, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        if op == BinaryOp::Mul {
            return self.map_lanes(left.ty.with_lane(Scalar::BOOL), &[left, right], |this, lanes| {
                let double = Type::int(2 * lanes[0].ty.bits() as u16);
                let [a, b] = [0, 1].map(|index| this.extend(sign, &lanes[index], double));
                let product = this.binary(op, &a, &b);
                let kept = this.zero_extend(&product, lanes[0].ty);
                let kept = this.extend(sign, &kept, double);
                this.compare(Predicate::UNEQUAL, &kept, &product)
            });
        }
        // Without overflow, the result moves away from the left operand in the direction that the right one says.
        let result = self.binary(op, left, right);
        let backwards = if op == BinaryOp::Add { Predicate::LESS } else { Predicate::GREATER };
        let went_backwards = self.compare(backwards.with_sign(sign), &result, left);
        if sign == Sign::Unsigned {
            return went_backwards;
        }
        let is_negative = self.is_negative(right);
        self.binary(BinaryOp::Xor, &went_backwards, &is_negative)
    }

    pub(super) fn saturating(&mut self, sign: Sign, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let (result, overflows) = (self.binary(op, left, right), self.overflows(sign, op, left, right));
        let [least, greatest] = [Extremum::Min, Extremum::Max].map(|extremum| self.bound(sign, extremum, left.ty));
        let bound = match (sign, op) {
            (Sign::Unsigned, BinaryOp::Sub) => least,
            (Sign::Unsigned, _) => greatest,
            (Sign::Signed, _) => {
                let is_negative = self.is_negative(left);
                self.select(&is_negative, &least, &greatest)
            }
        };
        self.select(&overflows, &bound, &result)
    }

    /// Shifts `high` and `low` as one number, and keeps the half that `op` shifts towards.
    pub(super) fn funnel_shift(&mut self, op: BinaryOp, high: &Datum, low: &Datum, count: &Datum) -> Datum {
        let width = high.lane().bits();
        if fills_a_register(high.ty) && high.node() == low.node() {
            let count = if op == BinaryOp::Shl { count.node() } else { self.graph.apply(Op::NEG, count.node()) };
            return Datum::new(high.ty, self.graph.combine(Op::ROTL, high.node(), count));
        }
        let (kept, other, opposite) =
            if op == BinaryOp::Shl { (high, low, BinaryOp::LShr) } else { (low, high, BinaryOp::Shl) };
        if width == 1 {
            return kept.clone();
        }
        let count = match width.is_power_of_two() {
            true => self.binary_with(BinaryOp::And, count, (width - 1).into()),
            false => self.binary_with(BinaryOp::URem, count, width.into()),
        };
        let last = self.integer(high.ty, (width - 1).into());
        let (kept, complement) = (self.binary(op, kept, &count), self.binary(BinaryOp::Sub, &last, &count));
        // In two steps, since a count of the whole width would be poison.
        let incoming = self.binary_with(opposite, other, 1);
        let incoming = self.binary(opposite, &incoming, &complement);
        self.binary(BinaryOp::Or, &kept, &incoming)
    }

    /// The limbs of a scalar, or its one node if a register holds it.
    fn words(&mut self, value: &Datum) -> Parts {
        match value.ty.bits() {
            2..=64 => value.parts.clone(),
            _ => self.pack(value),
        }
    }

    fn word_count(&mut self, op: Op, word: NodeId, flags: NodeFlags) -> Datum {
        let mode = self.graph.mode(word);
        Datum::new(Type::int(mode.bits() as u16), self.graph.build(NewNode::new(op, mode, &[word]).flags(flags)))
    }

    pub(super) fn count_ones(&mut self, value: &Datum) -> Datum {
        let words = self.words(value);
        let mut sum = self.word_count(Op::POPCOUNT, words[0], NodeFlags::empty());
        for &word in &words[1..] {
            let count = self.word_count(Op::POPCOUNT, word, NodeFlags::empty());
            sum = self.binary(BinaryOp::Add, &sum, &count);
        }
        self.zero_extend(&sum, value.ty)
    }

    pub(super) fn count_zeros(&mut self, op: Op, value: &Datum, is_non_zero: bool) -> Datum {
        if fills_a_register(value.ty) {
            return self.word_count(
                op,
                value.node(),
                if is_non_zero { NodeFlags::NON_ZERO } else { NodeFlags::empty() },
            );
        }
        let mut limbs = self.pack(value);
        let mut excess = 0;
        if op == Op::CLZ {
            limbs.reverse();
            excess = 64 * limbs.len() as i128 - i128::from(value.ty.bits());
        }
        // Goes from the far end: each limb that is not zero overrules those beyond it.
        let mut count = self.integer(Type::I64, value.ty.bits().into());
        for (index, &limb) in limbs.iter().enumerate().rev() {
            let within = self.word_count(op, limb, NodeFlags::NON_ZERO);
            let here = self.binary_with(BinaryOp::Add, &within, 64 * index as i128 - excess);
            let is_zero = self.compare_with(Predicate::EQUAL, &Datum::new(Type::I64, limb), 0);
            count = self.select(&is_zero, &count, &here);
        }
        self.zero_extend(&count, value.ty)
    }

    pub(super) fn swap_bytes(&mut self, value: &Datum) -> Datum {
        if fills_a_register(value.ty) {
            return Datum::new(value.ty, self.graph.apply(Op::BSWAP, value.node()));
        }
        self.mirror(value, |this, limb| this.swap_bytes(&limb))
    }

    pub(super) fn reverse_bits(&mut self, value: &Datum) -> Datum {
        self.mirror(value, |this, limb| {
            let swapped = this.swap_bytes(&limb);
            this.reverse_bits_of_bytes(swapped)
        })
    }

    /// Reverses the bits within each byte of an integer of up to 64 bits, or of a vector of such.
    pub(super) fn reverse_bits_of_bytes(&mut self, value: Datum) -> Datum {
        let masks = [(4, 0x0F0F_0F0F_0F0F_0F0F), (2, 0x3333_3333_3333_3333), (1, 0x5555_5555_5555_5555)];
        masks.into_iter().fold(value, |value, (distance, mask)| {
            let (low, high) =
                (self.binary_with(BinaryOp::And, &value, mask), self.binary_with(BinaryOp::LShr, &value, distance));
            let (raised, lowered) =
                (self.binary_with(BinaryOp::Shl, &low, distance), self.binary_with(BinaryOp::And, &high, mask));
            self.binary(BinaryOp::Or, &raised, &lowered)
        })
    }

    /// Reverses the order of the limbs, and within each by `reverse`.
    fn mirror(&mut self, value: &Datum, mut reverse: impl FnMut(&mut Self, Datum) -> Datum) -> Datum {
        let limbs = self.pack(value).into_iter().rev();
        let limbs: Parts = limbs.map(|limb| reverse(self, Datum::new(Type::I64, limb)).node()).collect();
        self.unpack(&limbs, 64 * limbs.len() as u32 - value.ty.bits(), value.ty)
    }
}
