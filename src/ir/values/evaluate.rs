//! Exact target arithmetic on the bits of constants. What would be poison, fail or give a NaN has no value here, so it
//! is left for the machine.

use std::cmp::Ordering;

use rustc_apfloat::{
    Float, FloatConvert, Round, Status,
    ieee::{Double, Half, Quad, Single, X87DoubleExtended},
};

use crate::ir::{Attr, Conversion, GraphView, Mode, NodeId, Op, Overflow, Relation};

/// Evaluates `$body` with `$float` as the type for a floating-point mode.
macro_rules! with_float {
    ($mode:expr, $float:ident => $body:expr) => {
        with_float!($mode, $float => $body; F16 Half, F32 Single, F64 Double, F80 X87DoubleExtended, F128 Quad)
    };
    ($mode:expr, $float:ident => $body:expr; $($name:ident $format:ty),*) => {
        match $mode {
            $(Mode::$name => {
                type $float = $format;
                $body
            })*
            _ => None,
        }
    };
}

/// The bits of a mode as a signed number.
#[inline]
pub fn signed(mode: Mode, bits: u128) -> i128 {
    let unused = 128u32.saturating_sub(mode.bits());
    (bits << unused) as i128 >> unused
}

/// The value of a node whose numeric operands have the values that `value_of` gives.
pub fn evaluate(graph: &GraphView, node: NodeId, mut value_of: impl FnMut(NodeId) -> Option<u128>) -> Option<u128> {
    let mut operands = graph.operands(node);
    let first = operands.next().filter(|_| operands.len() <= 1)?;
    let left = value_of(first)?;
    let right = operands.next().map_or(Some(0), value_of)?;
    let (op, attr, from, to) = (graph.op(node), graph.attr(node), graph.mode(first), graph.mode(node));
    let result = if from.is_vector() || to.is_vector() {
        let right_is_scalar = graph.operands(node).last().is_some_and(|last| !graph.mode(last).is_vector());
        vector(op, attr, from, to, left, if right_is_scalar { Operand::Scalar(right) } else { Operand::Vector(right) })
    } else {
        scalar(op, attr, from, to, left, right)
    };
    result.map(|bits| bits & to.mask())
}

/// An operation on scalars. Bits above the result's width are left over.
pub fn scalar(op: Op, attr: Attr, from: Mode, to: Mode, left: u128, right: u128) -> Option<u128> {
    match op {
        Op::CMP => Some(holds(attr.relation(), from, left, right).into()),
        Op::CONV => convert(attr.conversion(), from, to, left),
        Op::OVERFLOWS => Some(overflows(Overflow::from_number(attr.bits), from, left, right).into()),
        Op::FREEZE => Some(left),
        Op::FNEG => Some(left ^ 1 << (from.bits() - 1)),
        Op::FABS => Some(left & from.mask() >> 1),
        _ if from.is_float() => with_float!(from, F => float(op, F::from_bits(left), F::from_bits(right))),
        _ => integer(op, from, left, right),
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Scalar(u128),
    Vector(u128),
}

/// Works on the 128 bits that a wide constant repeats, so it leaves out what would make its blocks differ.
fn vector(op: Op, attr: Attr, from: Mode, to: Mode, left: u128, right: Operand) -> Option<u128> {
    let (lane, width) = (from.lane(), from.lane().bits());
    let lane_of = |bits: u128, index: u32| bits >> (index * width % 128) & lane.mask();
    let right_lane = |index| match right {
        Operand::Scalar(bits) => bits,
        Operand::Vector(bits) => lane_of(bits, index),
    };
    let number = attr.bits as u32;
    match op {
        Op::CONV => (attr.conversion() == Conversion::Bitcast).then_some(left),
        Op::EXTRACT => Some(lane_of(left, number)),
        Op::INSERT if !to.is_wide() => Some(left ^ (lane_of(left, number) ^ right_lane(0)) << (number * width)),
        _ if from != to => None,
        _ => (0..128 / width).try_fold(0, |result, index| {
            let value = scalar(op, attr, lane, lane, lane_of(left, index), right_lane(index))?;
            Some(result | (value & lane.mask()) << (index * width))
        }),
    }
}

/// An integer operation. Bits above the mode's width are left over.
pub fn integer(op: Op, mode: Mode, left: u128, right: u128) -> Option<u128> {
    let (bits, signed_left, signed_right) = (mode.bits(), signed(mode, left), signed(mode, right));
    let count = (right < bits.into()).then_some(right as u32);
    let divides = || right != 0 && (signed_right != -1 || left != 1 << (bits - 1));
    Some(match op {
        Op::ADD | Op::OFFSET => left.wrapping_add(right),
        Op::SUB => left.wrapping_sub(right),
        Op::MUL => left.wrapping_mul(right),
        Op::MUL_HIGH if bits <= 64 => ((signed_left * signed_right) >> bits) as u128,
        Op::UMUL_HIGH if bits <= 64 => (left * right) >> bits,
        Op::DIV if divides() => (signed_left / signed_right) as u128,
        Op::REM if divides() => (signed_left % signed_right) as u128,
        Op::UDIV => left.checked_div(right)?,
        Op::UREM => left.checked_rem(right)?,
        Op::NEG => left.wrapping_neg(),
        Op::AND => left & right,
        Op::OR => left | right,
        Op::XOR => left ^ right,
        Op::NOT => !left,
        Op::SHL => left << count?,
        Op::SHR => left >> count?,
        Op::SAR => (signed_left >> count?) as u128,
        Op::ROTL => {
            let count = (right % u128::from(bits)) as u32;
            left << count | left.unbounded_shr(bits - count)
        }
        Op::CLZ => (left.leading_zeros() - (128 - bits)).into(),
        Op::CTZ => left.trailing_zeros().min(bits).into(),
        Op::POPCOUNT => left.count_ones().into(),
        Op::BSWAP => left.swap_bytes() >> (128 - bits),
        _ => return None,
    })
}

fn float<F: Float>(op: Op, left: F, right: F) -> Option<u128> {
    let result = match op {
        Op::FADD => left + right,
        Op::FSUB => left - right,
        Op::FMUL => left * right,
        Op::FDIV => left / right,
        _ => return None,
    };
    number_bits(result.value)
}

fn number_bits<F: Float>(value: F) -> Option<u128> {
    (!value.is_nan()).then(|| value.to_bits())
}

/// Whether two scalars stand in a relation.
pub fn holds(relation: Relation, mode: Mode, left: u128, right: u128) -> bool {
    let order = match mode {
        _ if mode.is_float() => with_float!(mode, F => F::from_bits(left).partial_cmp(&F::from_bits(right))),
        _ if relation.is_unsigned() => Some(left.cmp(&right)),
        _ => Some(signed(mode, left).cmp(&signed(mode, right))),
    };
    relation.contains(match order {
        Some(Ordering::Less) => Relation::LESS,
        Some(Ordering::Equal) => Relation::EQUAL,
        Some(Ordering::Greater) => Relation::GREATER,
        None => Relation::UNORDERED,
    })
}

/// Whether an operation's true result lies outside its mode.
pub fn overflows(overflow: Overflow, mode: Mode, left: u128, right: u128) -> bool {
    let (signed_left, signed_right) = (signed(mode, left), signed(mode, right));
    let with_sign = |result: Option<i128>| result.is_none_or(|result| signed(mode, result as u128) != result);
    let without_sign = |result: Option<u128>| result.is_none_or(|result| result > mode.mask());
    match overflow {
        Overflow::SignedAdd => with_sign(signed_left.checked_add(signed_right)),
        Overflow::SignedSub => with_sign(signed_left.checked_sub(signed_right)),
        Overflow::SignedMul => with_sign(signed_left.checked_mul(signed_right)),
        Overflow::UnsignedAdd => without_sign(left.checked_add(right)),
        Overflow::UnsignedSub => without_sign(left.checked_sub(right)),
        Overflow::UnsignedMul => without_sign(left.checked_mul(right)),
    }
}

fn convert(conversion: Conversion, from: Mode, to: Mode, bits: u128) -> Option<u128> {
    let width = to.bits() as usize;
    match conversion {
        Conversion::Truncate | Conversion::ZeroExtend | Conversion::Bitcast => Some(bits),
        Conversion::SignExtend => Some(signed(from, bits) as u128),
        Conversion::SignedToFloat => with_float!(to, F => number_bits(F::from_i128(signed(from, bits)).value)),
        Conversion::UnsignedToFloat => with_float!(to, F => number_bits(F::from_u128(bits).value)),
        Conversion::FloatToSigned => with_float!(from, F => {
            let result = F::from_bits(bits).to_i128_r(width, Round::TowardZero, &mut false);
            (!result.status.contains(Status::INVALID_OP)).then_some(result.value as u128)
        }),
        Conversion::FloatToUnsigned => with_float!(from, F => {
            let result = F::from_bits(bits).to_u128_r(width, Round::TowardZero, &mut false);
            (!result.status.contains(Status::INVALID_OP)).then_some(result.value)
        }),
        Conversion::Resize => with_float!(from, F => with_float!(to, T => {
            number_bits::<T>(F::from_bits(bits).convert(&mut false).value)
        })),
    }
}

/// A small integer as a floating-point constant.
pub fn float_of(mode: Mode, value: i32) -> Option<u128> {
    convert(Conversion::SignedToFloat, Mode::I32, mode, u128::from(value as u32))
}

/// One over a floating-point constant, if that is exact and normal.
pub fn exact_reciprocal(mode: Mode, bits: u128) -> Option<u128> {
    with_float!(mode, F => F::from_bits(bits).get_exact_inverse().map(F::to_bits))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn doubles_fold_as_the_machine_computes(left: f64, right: f64) {
            let fold = |op| scalar(op, Attr::NONE, Mode::F64, Mode::F64, left.to_bits().into(), right.to_bits().into());
            for (op, expected) in [(Op::FADD, left + right), (Op::FMUL, left * right), (Op::FDIV, left / right)] {
                prop_assert_eq!(fold(op), (!expected.is_nan()).then(|| expected.to_bits().into()));
            }
        }

        #[test]
        fn bytes_fold_as_the_machine_computes(left: i8, right: i8) {
            let bits = |value: i8| u128::from(value as u8);
            let fold = |op| integer(op, Mode::I8, bits(left), bits(right)).map(|result| result as i8);
            prop_assert_eq!(fold(Op::DIV), left.checked_div(right));
            prop_assert_eq!(fold(Op::REM), left.checked_rem(right));
            prop_assert_eq!(fold(Op::SAR), left.checked_shr(right as u32));
            prop_assert_eq!(fold(Op::ROTL), Some(left.rotate_left(right as u32)));
            let wraps = overflows(Overflow::SignedMul, Mode::I8, bits(left), bits(right));
            prop_assert_eq!(wraps, left.checked_mul(right).is_none());
        }
    }
}
