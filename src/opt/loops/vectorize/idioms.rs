//! Expressions that one vector instruction computes, though scalar code spells them out in wider integers.

use super::{
    body::{Choice, Scalar},
    plan::{Kind, Plan, StepId},
    ranges::Range,
    widen::Widener,
};
use crate::{
    ir::{Binary, Conversion, Mode, NodeFlags, NodeId, Op, Overflow, Relation, TargetFeatures},
    opt::vector_costs::Costs,
};

use Conversion::{SignExtend, ZeroExtend};

impl Widener<'_, '_, '_> {
    /// A choice as a comparison without sign problems, in both of the ways to read it: the relation, its operands, and the
    /// values for when it holds and when it does not.
    fn readings(&mut self, choice: Choice) -> Option<[(Relation, Binary, Scalar, Scalar); 2]> {
        let (relation, pair) = self.graph.comparison(choice.condition)?;
        let mode = Some(self.graph.mode(pair.left)).filter(|mode| mode.is_integer() && mode.bits() <= 64)?;
        (!relation.is_unsigned() || self.range_of(pair.left).hull(self.range_of(pair.right)).low >= 0).then_some(())?;
        let relation = relation.outcomes();
        Some([
            (relation, pair, choice.if_true, choice.if_false),
            (relation.negated(mode), pair, choice.if_false, choice.if_true),
        ])
    }

    /// A value that is another one kept within a range.
    pub(super) fn clamp(&mut self, value: Scalar) -> Option<(NodeId, Range)> {
        let (graph, value) = (self.graph, self.body.resolve(self.graph, value));
        let choice = self.body.choice(value).filter(|_| self.spend())?;
        self.readings(choice)?.into_iter().find_map(|(relation, pair, taken, other)| {
            let Scalar::Node(taken) = taken else { return None };
            let (limit, bound) = (graph.signed_constant(taken)?, graph.signed_constant(pair.right)?);
            let (inner, limits) = self.clamp(other).or(match other {
                Scalar::Node(other) => Some((other, Range::of_mode(Mode::I64, SignExtend))),
                _ => None,
            })?;
            (inner == pair.left || other == Scalar::Node(pair.left)).then_some(())?;
            // How far beyond the limit the first value lies that is replaced.
            let strictly = i128::from(!relation.contains(Relation::EQUAL));
            let (margin, narrower) = match relation - Relation::EQUAL {
                Relation::GREATER => (bound + strictly - limit, Range { high: limit, ..limits }),
                Relation::LESS => (limit - (bound - strictly), Range { low: limit, ..limits }),
                _ => return None,
            };
            (matches!(margin, 0 | 1) && (limits.low..=limits.high).contains(&limit)).then_some((inner, narrower))
        })
    }

    /// The value whose magnitude a choice is.
    pub(super) fn magnitude(&mut self, choice: Choice) -> Option<NodeId> {
        let graph = self.graph;
        self.readings(choice)?.into_iter().find_map(|(relation, pair, taken, other)| {
            let (Scalar::Node(value), Scalar::Node(negation)) = (taken, other) else { return None };
            let difference = graph.binary(value, Op::SUB);
            let is_negation = graph.unary(negation, Op::NEG) == Some(value)
                || difference.is_some_and(|it| graph.binary(negation, Op::SUB) == Some(it.both_orders()[1]));
            let is_positive = match (relation, graph.signed_constant(pair.right)) {
                (Relation::GREATER, Some(0 | -1)) | (Relation::GREATER_EQUAL, Some(0 | 1)) if pair.left == value => {
                    true
                }
                (Relation::GREATER | Relation::GREATER_EQUAL, _) if difference == Some(pair) => {
                    let (both, mode) = (self.range_of(pair.left).hull(self.range_of(pair.right)), graph.mode(value));
                    both.narrowest().0.bits() < mode.bits()
                }
                _ => false,
            };
            (is_negation && is_positive).then_some(value)
        })
    }

    /// Two operands in lanes that hold all of both.
    fn both_within(&mut self, pair: Binary, lane: Mode, extension: Conversion) -> Option<[StepId; 2]> {
        let is_wider = self.graph.mode(pair.left).bits() > lane.bits();
        (is_wider && self.range_of(pair.left).hull(self.range_of(pair.right)).fits(lane, extension)).then_some(())?;
        Some([self.low_bits(pair.left, lane)?, self.low_bits(pair.right, lane)?])
    }

    /// Saturating sums and differences, and magnitudes.
    pub(super) fn chosen_idiom(&mut self, value: Scalar, lane: Mode) -> Option<StepId> {
        let choice = self.body.choice(value).filter(|_| lane.is_integer())?;
        let is_small = lane.bits() <= 16;
        if let Some(inner) = self.magnitude(choice) {
            let difference = self.graph.binary(inner, Op::SUB).filter(|_| is_small);
            if let Some(operands) = difference.and_then(|pair| self.both_within(pair, lane, ZeroExtend)) {
                return Some(self.plan.add(Kind::Distance, lane, &operands));
            }
            let with_sign = self.range_of(inner).hull(Range { low: -1, high: -1 }).narrowest().0;
            let signed = self.low_bits(inner, if with_sign.bits() > lane.bits() { with_sign } else { lane })?;
            let (zero, negated) = (self.plan.constant(self.plan[signed].lane, 0), self.plan.op(Op::NEG, &[signed]));
            let is_negative = self.plan.compare(Relation::LESS, [signed, zero], NodeFlags::empty());
            let magnitude = self.plan.blend(is_negative, negated, signed);
            return Some(self.plan.resize(Conversion::Truncate, magnitude, lane));
        }
        match is_small.then(|| self.clamped_sum(value, lane).or_else(|| self.checked_sum(choice, lane)))? {
            Some((overflow, operands)) => Some(self.plan.add(Kind::Op(Op::SATURATE, overflow.into()), lane, &operands)),
            None => self.packed(value, lane),
        }
    }

    /// Any other value that is clamped to just the range of the lanes.
    fn packed(&mut self, value: Scalar, lane: Mode) -> Option<StepId> {
        let (inner, limits) = self.clamp(value)?;
        let range = self.range_of(inner);
        let fills = |&extension: &Conversion| range.clamped(limits) == range.clamped(Range::of_mode(lane, extension));
        let mnemonic = match (lane, [SignExtend, ZeroExtend].into_iter().find(fills)?) {
            (Mode::I8, SignExtend) => "packsswb",
            (Mode::I8, _) => "packuswb",
            (_, SignExtend) => "packssdw",
            _ => self.graph.header().features.contains(TargetFeatures::SSE4_1).then_some("packusdw")?,
        };
        let holds = |&wide: &Mode| wide > lane && wide <= self.graph.mode(inner) && range.fits(wide, SignExtend);
        let wide = [Mode::I16, Mode::I32].into_iter().find(holds)?;
        let mut wider = self.low_bits(inner, wide)?;
        if (wide, lane) == (Mode::I32, Mode::I8) {
            wider = self.plan.add(Kind::Pack("packssdw"), Mode::I16, &[wider]);
        }
        Some(self.plan.add(Kind::Pack(mnemonic), lane, &[wider]))
    }

    /// `clamp(a + b)` and `clamp(a - b)`, to just the range of the lanes.
    fn clamped_sum(&mut self, value: Scalar, lane: Mode) -> Option<(Overflow, [StepId; 2])> {
        let (sum, limits) = self.clamp(value)?;
        let kinds = match self.graph.op(sum) {
            Op::ADD => [Overflow::UnsignedAdd, Overflow::SignedAdd],
            Op::SUB => [Overflow::UnsignedSub, Overflow::SignedSub],
            _ => return None,
        };
        let range = self.range_of(sum);
        kinds.into_iter().zip([ZeroExtend, SignExtend]).find_map(|(overflow, extension)| {
            (range.clamped(limits) == range.clamped(Range::of_mode(lane, extension))).then_some(())?;
            Some((overflow, self.both_within(self.graph.pair(sum), lane, extension)?))
        })
    }

    /// `overflows(a + b) ? limit : a + b` in the lanes' own width, and `a > b ? a - b : 0`.
    fn checked_sum(&mut self, choice: Choice, lane: Mode) -> Option<(Overflow, [StepId; 2])> {
        let graph = self.graph;
        let (Scalar::Node(if_true), Scalar::Node(if_false)) = (choice.if_true, choice.if_false) else { return None };
        if let Some(pair) = graph.binary(choice.condition, Op::OVERFLOWS).filter(|_| choice.mode == lane) {
            let overflow = Overflow::from_number(graph.attr(choice.condition).bits);
            let (least, is_sum) =
                (1 << (lane.bits() - 1), matches!(overflow, Overflow::UnsignedAdd | Overflow::SignedAdd));
            let is_limit = match overflow {
                Overflow::UnsignedAdd => graph.constant_bits(if_true) == Some(lane.mask()),
                Overflow::UnsignedSub => graph.constant_bits(if_true) == Some(0),
                Overflow::SignedAdd | Overflow::SignedSub => graph.unary(if_true, Op::MUX).is_some_and(|sign| {
                    graph.with_constant(sign, Op::CMP) == Some((pair.left, 0))
                        && graph.attr(sign).relation() == Relation::LESS
                        && [1, 2].map(|arm| graph.constant_bits(graph.input(if_true, arm)))
                            == [Some(least), Some(least - 1)]
                }),
                _ => false,
            };
            let result = graph.binary(if_false, if is_sum { Op::ADD } else { Op::SUB })?;
            (is_limit && (result == pair || is_sum && result.both_orders()[1] == pair)).then_some(())?;
            return Some((overflow, [self.whole(pair.left)?, self.whole(pair.right)?]));
        }
        let pair = self.readings(choice)?.into_iter().find_map(|(relation, pair, taken, other)| {
            let (Scalar::Node(difference), Scalar::Node(zero)) = (taken, other) else { return None };
            let is_above = relation - Relation::EQUAL == Relation::GREATER;
            (is_above && graph.binary(difference, Op::SUB) == Some(pair) && graph.constant_bits(zero) == Some(0))
                .then_some(pair)
        })?;
        Some((Overflow::UnsignedSub, self.both_within(pair, lane, ZeroExtend)?))
    }

    /// `(a + b + 1) >> 1` and `(a * b) >> 16`.
    pub(super) fn shifted_idiom(&mut self, shift: NodeId, count: u128, lane: Mode) -> Option<StepId> {
        let (graph, value) = (self.graph, self.graph.input(shift, 0));
        let (mnemonic, operands) = match (count, lane) {
            (1, Mode::I8 | Mode::I16) => {
                let (sum, _) = graph.with_constant(value, Op::ADD).filter(|&(_, addend)| addend == 1)?;
                (
                    if lane == Mode::I8 { "pavgb" } else { "pavgw" },
                    self.both_within(graph.binary(sum, Op::ADD)?, lane, ZeroExtend)?,
                )
            }
            (16, Mode::I16) => {
                [("pmulhw", SignExtend), ("pmulhuw", ZeroExtend)].into_iter().find_map(|(mnemonic, extension)| {
                    Some((mnemonic, self.both_within(graph.binary(value, Op::MUL)?, lane, extension)?))
                })?
            }
            _ => return None,
        };
        Some(self.plan.add(Kind::Instruction(mnemonic), lane, &operands))
    }

    /// A product with a constant next to a power of two, in lanes that are slow to multiply.
    pub(super) fn product_by_shift(&mut self, product: NodeId, lane: Mode) -> Option<StepId> {
        let (value, factor) = self.graph.with_constant(product, Op::MUL)?;
        let (factor, is_slow) =
            (factor & lane.mask(), Costs(self.graph.header().features).arithmetic(Op::MUL, lane) > 2);
        let ways = [(Op::ADD, factor.wrapping_sub(1)), (Op::SUB, factor + 1)];
        let (op, power) =
            ways.into_iter().find(|&(_, power)| is_slow && power.is_power_of_two() && power <= lane.mask())?;
        let value = self.low_bits(value, lane)?;
        let shifted = self.plan.op_with(Op::SHL, value, power.ilog2().into());
        Some(self.plan.op(op, &[shifted, value]))
    }

    /// The quotient of a division or remainder by a constant. Its lanes may be wider than asked for.
    pub(super) fn quotient(&mut self, division: NodeId, lane: Mode) -> Option<StepId> {
        let (graph, dividend) = (self.graph, self.graph.operand(division, 0));
        let divisor = graph.signed_constant(graph.operand(division, 1)).filter(|&divisor| divisor > 1)? as u128;
        let (mut range, is_signed) = (self.range_of(dividend), matches!(graph.op(division), Op::DIV | Op::REM));
        if range.low < 0 && !is_signed {
            range = Range::of_mode(graph.mode(dividend), ZeroExtend);
        }
        if divisor.is_power_of_two() && range.low >= 0 {
            return self.shift_right(Op::SHR, dividend, divisor.ilog2(), lane);
        }
        let width = range.hull(Range { low: 0, high: divisor as i128 }).narrowest().0.min(graph.mode(dividend));
        let value = self.low_bits(dividend, width.max(lane))?;
        if range.low >= 0 {
            return quotient_by_product(&mut self.plan, value, range.high as u128, divisor);
        }
        let sign = self.plan.op_with(Op::SAR, value, (self.plan[value].lane.bits() - 1).into());
        if divisor.is_power_of_two() {
            // A negative number is rounded up.
            let bias = self.plan.op_with(Op::AND, sign, divisor - 1);
            let biased = self.plan.op(Op::ADD, &[value, bias]);
            return Some(self.plan.op_with(Op::SAR, biased, divisor.ilog2().into()));
        }
        let with_sign = |plan: &mut Plan, value| {
            let flipped = plan.op(Op::XOR, &[value, sign]);
            plan.op(Op::SUB, &[flipped, sign])
        };
        let magnitude = with_sign(&mut self.plan, value);
        let quotient = quotient_by_product(&mut self.plan, magnitude, range.high.max(-range.low) as u128, divisor)?;
        Some(with_sign(&mut self.plan, quotient))
    }
}

/// The quotient of unsigned lanes that are at most `highest`, as the high part of a product.
fn quotient_by_product(plan: &mut Plan, value: StepId, highest: u128, divisor: u128) -> Option<StepId> {
    let reciprocal = |bits: u128| {
        let mut attempts = (bits..2 * bits).map(|shift| (shift, (1u128 << shift).div_ceil(divisor)));
        attempts.find(|&(shift, factor)| {
            (factor | highest) >> bits == 0 && highest * (factor * divisor - (1 << shift)) < 1 << shift
        })
    };
    let quotient = if let Some((shift, factor)) = reciprocal(16) {
        let operands = [plan.resize(ZeroExtend, value, Mode::I16), plan.constant(Mode::I16, factor)];
        let high = plan.add(Kind::Instruction("pmulhuw"), Mode::I16, &operands);
        plan.op_with(Op::SHR, high, shift - 16)
    } else {
        let ((shift, factor), narrow) = (reciprocal(32)?, plan.resize(ZeroExtend, value, Mode::I32));
        let wide = plan.resize(ZeroExtend, narrow, Mode::I64);
        let product = plan.op_with(Op::MUL, wide, factor);
        plan.op_with(Op::SHR, product, shift)
    };
    Some(plan.resize(ZeroExtend, quotient, plan[value].lane))
}

/// A cheaper step whose lanes have the same total as this one's: sums of bytes, of distances and of products.
pub fn partial_sums(plan: &mut Plan, addend: StepId) -> Option<StepId> {
    let lane = Some(plan[addend].lane).filter(|lane| lane.bits() >= 32)?;
    if let Some((ZeroExtend, bytes)) = plan.converted(addend).filter(|&(_, source)| plan[source].lane == Mode::I8) {
        let operands = match plan[bytes].kind {
            Kind::Distance => [plan[bytes].inputs[0], plan[bytes].inputs[1]],
            _ => [bytes, plan.constant(Mode::I8, 0)],
        };
        return Some(plan.add(Kind::PartialSums("psadbw"), lane, &operands));
    }
    let is_extended = matches!(plan.converted(addend), Some((SignExtend, source)) if plan[source].lane == Mode::I16);
    let factors = match plan.inputs_of(addend, Op::MUL) {
        Some(&[left, right]) => [left, right],
        _ => is_extended.then(|| [addend, plan.constant(lane, 1)])?,
    };
    let [left, right] = factors.map(|factor| match (plan.converted(factor), &plan[factor].kind) {
        (Some((SignExtend, source)), _) => {
            Some(plan.resize(SignExtend, source, Mode::I16)).filter(|_| plan[source].lane.bits() <= 16)
        }
        (Some((ZeroExtend, source)), _) if plan[source].lane == Mode::I8 => {
            Some(plan.resize(ZeroExtend, source, Mode::I16))
        }
        (_, &Kind::Constant(bits)) if i16::try_from(bits as i32).is_ok() => Some(plan.constant(Mode::I16, bits)),
        _ => None,
    });
    let operands = [left?, right?];
    (lane == Mode::I32).then(|| plan.add(Kind::PartialSums("pmaddwd"), lane, &operands))
}
