//! Which bits of an integer of up to 64 bits are the same whenever it is not poison.

use super::interval::Interval;
use crate::ir::{Conversion, GraphView, Mode, NodeId, Op};

/// How many levels of operands [`KnownBits::of`] looks at.
const DEPTH: u32 = 4;

/// Neither set has a bit above the mode's width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
}

/// Whether a mode's values are bit patterns that fit a word.
#[inline]
pub fn is_word(mode: Mode) -> bool {
    (Mode::Bool..=Mode::I64).contains(&mode) || mode == Mode::Ptr
}

/// A word with this many low bits set.
#[inline]
pub fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl KnownBits {
    /// All the bits of a constant.
    pub fn exactly(mode: Mode, bits: u64) -> KnownBits {
        KnownBits { zeros: !bits & low_bits(mode.bits()), ones: bits & low_bits(mode.bits()) }
    }

    /// What a node and its nearest operands show. It never looks into a phi, which may still be under construction.
    pub fn of(graph: &GraphView, node: NodeId) -> KnownBits {
        KnownBits::within(graph, node, DEPTH)
    }

    fn within(graph: &GraphView, node: NodeId, depth: u32) -> KnownBits {
        KnownBits::derive(graph, node, |operand| {
            let is_near = depth > 0 || graph.op(operand) == Op::CONST;
            if is_near { KnownBits::within(graph, operand, depth.saturating_sub(1)) } else { KnownBits::default() }
        })
    }

    /// The value, if every bit is known.
    pub fn constant(self, mode: Mode) -> Option<u64> {
        (is_word(mode) && self.zeros | self.ones == low_bits(mode.bits())).then_some(self.ones)
    }

    /// The bits that may be set, which is also the highest possible value.
    pub fn possible(self, mode: Mode) -> u64 {
        !self.zeros & low_bits(mode.bits())
    }

    /// Whether the sign bit is clear.
    pub fn is_non_negative(self, mode: Mode) -> bool {
        is_word(mode) && self.zeros >> (mode.bits() - 1) != 0
    }

    /// What holds for both.
    pub fn meet(self, other: KnownBits) -> KnownBits {
        KnownBits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    fn inverted(self) -> KnownBits {
        KnownBits { zeros: self.ones, ones: self.zeros }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> KnownBits {
        KnownBits { zeros: change(self.zeros), ones: change(self.ones) }
    }

    fn at_most(highest: u64) -> KnownBits {
        KnownBits { zeros: !low_bits(64 - highest.leading_zeros()), ones: 0 }
    }

    /// A bit of the sum is known where both operands are, and the smallest and largest sums carry alike.
    fn plus(self, other: KnownBits, carry: u64) -> KnownBits {
        let smallest = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let largest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(smallest ^ largest);
        KnownBits { zeros: !smallest & known, ones: smallest & known }
    }

    /// What follows for a node from what `operand` knows about its operands.
    pub fn derive(graph: &GraphView, node: NodeId, operand: impl Fn(NodeId) -> KnownBits) -> KnownBits {
        let mode = graph.mode(node);
        if !is_word(mode) {
            return KnownBits::default();
        }
        let (op, width, input) = (graph.op(node), mode.bits(), |position| operand(graph.input(node, position)));
        let known = match op {
            Op::CONST => KnownBits::exactly(mode, graph.attr(node).bits),
            Op::CONFIRM => {
                let highest = Interval::confirmed_by(graph, node).map_or(u64::MAX, |it| it.bounds(false).1 as u64);
                let known = input(0);
                KnownBits { zeros: known.zeros | KnownBits::at_most(highest).zeros & !known.ones, ..known }
            }
            Op::NOT => input(0).inverted(),
            Op::AND | Op::OR | Op::XOR | Op::ADD | Op::SUB | Op::MUL => KnownBits::binary(op, mode, input(0), input(1)),
            Op::SHL | Op::SHR | Op::SAR => KnownBits::shift(op, mode, input(0), input(1)),
            Op::UDIV => KnownBits::at_most(input(1).possible(mode) / input(2).ones.max(1)),
            Op::UREM => KnownBits::at_most(input(2).possible(mode).saturating_sub(1)),
            Op::CLZ | Op::CTZ | Op::POPCOUNT => KnownBits::at_most(width.into()),
            Op::MUX => input(1).meet(input(2)),
            Op::CONV => {
                let from = graph.mode(graph.input(node, 0));
                match graph.attr(node).conversion() {
                    Conversion::Truncate => input(0),
                    Conversion::ZeroExtend => {
                        let narrow = input(0);
                        KnownBits { zeros: !narrow.possible(from), ..narrow }
                    }
                    Conversion::SignExtend => input(0).map(|bits| sign_extend(from, bits)),
                    _ => KnownBits::default(),
                }
            }
            _ => return KnownBits::default(),
        };
        known.map(|bits| bits & low_bits(width))
    }

    fn binary(op: Op, mode: Mode, left: KnownBits, right: KnownBits) -> KnownBits {
        match op {
            Op::AND => KnownBits { zeros: left.zeros | right.zeros, ones: left.ones & right.ones },
            Op::OR => KnownBits { zeros: left.zeros & right.zeros, ones: left.ones | right.ones },
            Op::XOR => {
                let (same, different) = (left.meet(right), left.meet(right.inverted()));
                KnownBits { zeros: same.zeros | same.ones, ones: different.zeros | different.ones }
            }
            Op::ADD => left.plus(right, 0),
            Op::SUB => left.plus(right.inverted(), 1),
            _ => {
                let high = KnownBits::at_most(left.possible(mode).saturating_mul(right.possible(mode)));
                let low = low_bits(left.zeros.trailing_ones() + right.zeros.trailing_ones());
                KnownBits { zeros: high.zeros | low, ones: 0 }
            }
        }
    }

    fn shift(op: Op, mode: Mode, value: KnownBits, count: KnownBits) -> KnownBits {
        match (op, count.constant(mode).filter(|&count| count < mode.bits().into())) {
            (Op::SHL, Some(count)) => KnownBits { zeros: !(!value.zeros << count), ones: value.ones << count },
            (Op::SHR, Some(count)) => KnownBits { zeros: !(value.possible(mode) >> count), ones: value.ones >> count },
            (_, Some(count)) => value.map(|bits| (sign_extend(mode, bits) as i64 >> count) as u64),
            (Op::SHL, None) => KnownBits { zeros: low_bits(value.zeros.trailing_ones()), ones: 0 },
            _ if op == Op::SHR || value.is_non_negative(mode) => KnownBits::at_most(value.possible(mode)),
            _ => KnownBits::default(),
        }
    }
}

fn sign_extend(mode: Mode, bits: u64) -> u64 {
    super::evaluate::signed(mode, bits.into()) as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ir::values::evaluate::integer;

    proptest! {
        #[test]
        fn derived_bits_agree_with_the_result(left: u8, right: u8, left_known: u8, right_known: u8) {
            let partly = |value: u8, known: u8| KnownBits::exactly(Mode::I8, value.into()).map(|b| b & u64::from(known));
            for op in [Op::AND, Op::OR, Op::XOR, Op::ADD, Op::SUB, Op::MUL, Op::SHL, Op::SHR, Op::SAR] {
                let known = if matches!(op, Op::SHL | Op::SHR | Op::SAR) {
                    KnownBits::shift(op, Mode::I8, partly(left, left_known), partly(right % 8, right_known | 0xfe))
                } else {
                    KnownBits::binary(op, Mode::I8, partly(left, left_known), partly(right, right_known))
                };
                let right = if matches!(op, Op::SHL | Op::SHR | Op::SAR) { right % 8 } else { right };
                let result = integer(op, Mode::I8, left.into(), right.into()).unwrap() as u8;
                prop_assert_eq!((known.zeros as u8 & result, known.ones as u8 & !result), (0, 0), "{:?}", op);
            }
        }
    }
}
