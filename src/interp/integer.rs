//! Integer ops on one lane whose operands are not poison.
//!
//! Undefined bits spread no further than they must through bitwise ops and sums. Through other ops they spare the bits
//! that the optimizer can know, or a right rewrite would seem to make those undefined.

use std::cmp::Ordering;

use super::{Value, value::signed};
use crate::ir::{Mode, NodeFlags, Op, Overflow, Relation};

/// An op with one operand gets it as both `a` and `b`.
pub fn arithmetic(op: Op, mode: Mode, flags: NodeFlags, a: Value, b: Value) -> Value {
    if a.undefined | b.undefined == 0 {
        return exact(op, mode, flags, a.bits, b.bits)
            .map_or(Value::poison(mode), |bits| Value::new(bits & mode.mask()));
    }
    // The undefined bits may break a flag or make a shift too long, which is likeliest at the ends of their ranges.
    let sign = mode.mask() / 2 + 1;
    let ends = |value: Value| [0, u128::MAX, sign, !sign].map(|filling| value.bits | value.undefined & filling);
    if ends(a).into_iter().any(|a| ends(b).into_iter().any(|b| exact(op, mode, flags, a, b).is_none())) {
        return Value::poison(mode);
    }
    let plain = |a, b| exact(op, mode, NodeFlags::empty(), a, b).map(|bits| bits & mode.mask());
    let Some(bits) = plain(a.bits, b.bits) else { return Value::poison(mode) };
    let either = a.undefined | b.undefined;
    let (most_a, most_b) = (a.bits | a.undefined, b.bits | b.undefined);
    // A carry is defined where it is the same for the least and the greatest result.
    let carries = |[a, b]: [u128; 2], [c, d]: [u128; 2]| plain(a, b).zip(plain(c, d)).map_or(u128::MAX, |(x, y)| x ^ y);
    let undefined = match op {
        Op::AND => either & most_a & most_b,
        Op::OR => either & !a.bits & !b.bits,
        Op::XOR | Op::NOT => either,
        Op::ADD | Op::NEG => either | carries([a.bits, b.bits], [most_a, most_b]),
        Op::SUB => either | carries([a.bits, most_b], [most_a, b.bits]),
        Op::MUL => {
            let zeros = either.trailing_zeros().max(most_a.trailing_zeros() + most_b.trailing_zeros());
            u128::MAX.unbounded_shl(zeros) & bits_up_to(most_a.saturating_mul(most_b))
        }
        Op::SHL | Op::SHR | Op::SAR | Op::ROTL if b.undefined == 0 => plain(a.undefined, b.bits).unwrap_or(u128::MAX),
        Op::SHL => u128::MAX.unbounded_shl(most_a.trailing_zeros()),
        Op::SHR | Op::SAR => bits_up_to(most_a),
        Op::BSWAP => plain(either, 0).unwrap_or(u128::MAX),
        Op::CLZ | Op::CTZ | Op::POPCOUNT => (2 * mode.bits() - 1).into(),
        _ => u128::MAX,
    };
    Value::partial(bits, undefined & mode.mask())
}

/// The bits that are set in any number up to this one.
fn bits_up_to(most: u128) -> u128 {
    u128::MAX.unbounded_shr(most.leading_zeros())
}

/// The result, perhaps with more bits than the mode has, unless it is poison.
fn exact(op: Op, mode: Mode, flags: NodeFlags, a: u128, b: u128) -> Option<u128> {
    let (width, has) = (mode.bits(), |flag| flags.contains(flag));
    let unless_wraps = |bits, a, b, with_sign, without_sign| {
        let wraps = has(NodeFlags::NO_SIGNED_WRAP) && overflows(with_sign, mode, a, b)
            || has(NodeFlags::NO_UNSIGNED_WRAP) && overflows(without_sign, mode, a, b);
        (!wraps).then_some(bits)
    };
    let loses_bits = || has(NodeFlags::EXACT) && u128::from(a.trailing_zeros()) < b;
    match op {
        Op::ADD => unless_wraps(a.wrapping_add(b), a, b, Overflow::SignedAdd, Overflow::UnsignedAdd),
        Op::SUB => unless_wraps(a.wrapping_sub(b), a, b, Overflow::SignedSub, Overflow::UnsignedSub),
        Op::NEG => unless_wraps(a.wrapping_neg(), 0, a, Overflow::SignedSub, Overflow::UnsignedSub),
        Op::MUL => unless_wraps(a.wrapping_mul(b), a, b, Overflow::SignedMul, Overflow::UnsignedMul),
        Op::MUL_HIGH => Some(((signed(mode, a) * signed(mode, b)) >> width) as u128),
        Op::UMUL_HIGH => Some((a * b) >> width),
        Op::AND => Some(a & b),
        Op::OR => (!has(NodeFlags::DISJOINT) || a & b == 0).then_some(a | b),
        Op::XOR => Some(a ^ b),
        Op::NOT => Some(!a),
        Op::SHL | Op::SHR | Op::SAR if b >= width.into() => None,
        Op::SHL => {
            let bits = a << b & mode.mask();
            let wraps = has(NodeFlags::NO_SIGNED_WRAP) && signed(mode, bits) >> b != signed(mode, a)
                || has(NodeFlags::NO_UNSIGNED_WRAP) && bits >> b != a;
            (!wraps).then_some(bits)
        }
        Op::SHR => (!loses_bits()).then(|| a >> b),
        Op::SAR => (!loses_bits()).then(|| (signed(mode, a) >> b) as u128),
        Op::ROTL => {
            let count = (b % u128::from(width)) as u32;
            Some(a << count | a.unbounded_shr(width - count))
        }
        Op::CLZ | Op::CTZ if a == 0 => (!has(NodeFlags::NON_ZERO)).then_some(width.into()),
        Op::CLZ => Some((width - 1 - a.ilog2()).into()),
        Op::CTZ => Some(a.trailing_zeros().into()),
        Op::POPCOUNT => Some(a.count_ones().into()),
        Op::BSWAP => Some(a.swap_bytes() >> (128 - width)),
        _ => unreachable!("{op:?} is not integer arithmetic"),
    }
}

pub fn overflows(operation: Overflow, mode: Mode, a: u128, b: u128) -> bool {
    let (x, y) = (signed(mode, a), signed(mode, b));
    let escapes_signed =
        |exact: Option<i128>| exact.is_none_or(|exact| signed(mode, exact as u128 & mode.mask()) != exact);
    let escapes_unsigned = |exact: Option<u128>| exact.is_none_or(|exact| exact > mode.mask());
    match operation {
        Overflow::SignedAdd => escapes_signed(x.checked_add(y)),
        Overflow::SignedSub => escapes_signed(x.checked_sub(y)),
        Overflow::SignedMul => escapes_signed(x.checked_mul(y)),
        Overflow::UnsignedAdd => escapes_unsigned(a.checked_add(b)),
        Overflow::UnsignedSub => escapes_unsigned(a.checked_sub(b)),
        Overflow::UnsignedMul => escapes_unsigned(a.checked_mul(b)),
    }
}

/// A quotient or remainder, unless the division fails.
pub fn divide(op: Op, mode: Mode, flags: NodeFlags, a: Value, b: u128) -> Option<Value> {
    let has_sign = matches!(op, Op::DIV | Op::REM);
    let may_be_lowest = a.poison != 0 || a.allows(Value::new(mode.mask() / 2 + 1));
    if b == 0 || has_sign && b == mode.mask() && may_be_lowest {
        return None;
    }
    let may_be_poison = a.poison != 0 || flags.contains(NodeFlags::EXACT) && b != 1;
    let Some(a) = a.known() else {
        let most = a.bits | a.undefined;
        let has_sign = has_sign && (most | b) > mode.mask() / 2;
        return Some(match op {
            _ if may_be_poison => Value::poison(mode),
            _ if has_sign => Value::any(mode),
            Op::DIV | Op::UDIV => Value::partial(0, bits_up_to(most / b)),
            _ => Value::partial(0, bits_up_to(most.min(b - 1))),
        });
    };
    let (x, y) = (signed(mode, a), signed(mode, b));
    let (quotient, rest) = if has_sign { ((x / y) as u128, (x % y) as u128) } else { (a / b, a % b) };
    Some(match op {
        Op::REM | Op::UREM => Value::new(rest & mode.mask()),
        _ if flags.contains(NodeFlags::EXACT) && rest != 0 => Value::poison(mode),
        _ => Value::new(quotient & mode.mask()),
    })
}

pub fn outcome_of(order: Ordering) -> Relation {
    match order {
        Ordering::Less => Relation::LESS,
        Ordering::Equal => Relation::EQUAL,
        Ordering::Greater => Relation::GREATER,
    }
}

/// The outcomes that a comparison may have.
pub fn outcomes(mode: Mode, has_sign: bool, a: Value, b: Value) -> Relation {
    // With the sign bit flipped, signed numbers are in the order of unsigned ones.
    let flip = if has_sign { mode.mask() / 2 + 1 } else { 0 };
    let range = |value: Value| ((value.bits ^ flip) & !value.undefined, value.bits ^ flip | value.undefined);
    let ((a_least, a_most), (b_least, b_most)) = (range(a), range(b));
    let mut outcomes = Relation::empty();
    outcomes.set(Relation::LESS, a_least < b_most);
    outcomes.set(Relation::GREATER, a_most > b_least);
    outcomes.set(Relation::EQUAL, (a.bits ^ b.bits) & !(a.undefined | b.undefined) == 0);
    outcomes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_sum_of_small_undefined_numbers_is_small() {
        let bit = Value::partial(0, 1);
        assert_eq!(arithmetic(Op::ADD, Mode::I32, NodeFlags::empty(), bit, bit), Value::partial(0, 3));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn defined_bits_of_a_result_do_not_depend_on_undefined_ones(a: u8, b: u8, masks: [u8; 4]) {
            let (mode, flags) = (Mode::I8, NodeFlags::empty());
            let partly = |bits: u8, mask: u8| Value::partial(bits.into(), mask.into());
            for (op, most) in [Op::ADD, Op::SUB, Op::MUL, Op::NEG].map(|op| (op, 255)).into_iter()
                .chain([Op::SHL, Op::SHR, Op::SAR].map(|op| (op, 7)))
            {
                let (x, y) = (partly(a, masks[0] & masks[1]), partly(b & most, masks[2] & masks[3] & most));
                let (y, b) = if op == Op::NEG { (x, a) } else { (y, b & most) };
                let result = arithmetic(op, mode, flags, partly(a, 0), partly(b, 0));
                prop_assert!(arithmetic(op, mode, flags, x, y).allows(result), "{:?}", op);
            }
            for op in [Op::DIV, Op::UDIV, Op::REM, Op::UREM] {
                let [vague, exact] = [masks[0], 0].map(|mask| divide(op, mode, flags, partly(a, mask), b.into()));
                prop_assert!(vague.zip(exact).is_none_or(|(vague, exact)| vague.allows(exact)), "{:?}", op);
            }
        }
    }
}
