//! Divides by constants with multiplications, after Granlund and Montgomery, "Division by Invariant Integers using
//! Multiplication" (1994), and multiplies by the neighbours of powers of two with a shift and a sum.

use bevy_ecs::system::Res;

use super::may_contain_any;
use crate::ir::{
    Cfg,
    Conversion::*,
    Graph, Mode, NodeId, Op, Pass, Reason, Relation, RewriteKind, State, system,
    values::{evaluate::signed, known_bits::KnownBits},
};

/// Runs once narrow divisions have been widened.
pub const CONSTANT_ARITHMETIC: Pass =
    Pass::new("constant-arithmetic", "Expands divisions and multiplications by constants", || system(expand))
        .requires(State::CONSISTENT_DOMINANCE)
        .establishes(State::ARCH_DEP)
        .only_if(|graph| may_contain_any(graph, EXPANDED));

const EXPANDED: &[Op] = &[Op::MUL, Op::DIV, Op::UDIV, Op::REM, Op::UREM];
const DIVIDE: Reason = Reason::new("divide-by-constant", RewriteKind::ArchDep);
const MULTIPLY: Reason = Reason::new("multiply-by-constant", RewriteKind::ArchDep);

fn expand(mut graph: Graph, cfg: Res<Cfg>) {
    for node in graph.live_nodes(&cfg) {
        let op = graph.op(node);
        if !EXPANDED.contains(&op) || !matches!(graph.mode(node), Mode::I32 | Mode::I64) {
            continue;
        }
        let Some((value, constant)) = graph.with_constant(node, op).filter(|&(_, constant)| constant > 1) else {
            continue;
        };
        graph.move_to(node);
        let expanded = match op {
            Op::MUL => multiply(&mut graph, value, constant),
            _ => graph.allows(DIVIDE).then(|| divide(&mut graph, op, value, constant)),
        };
        expanded.into_iter().for_each(|expanded| graph.replace(node, expanded));
    }
}

/// An expansion reads its operand more than once, and each read of an `Undef` may give other bits.
fn stable(graph: &mut Graph, value: NodeId) -> NodeId {
    if graph.may_contain(Op::UNDEF) { graph.apply(Op::FREEZE, value) } else { value }
}

/// Factors up to nine are left to the selector, which has `lea` for them.
fn multiply(graph: &mut Graph, value: NodeId, factor: u128) -> Option<NodeId> {
    let (op, power) =
        [(Op::ADD, factor - 1), (Op::SUB, factor + 1)].into_iter().find(|pair| pair.1.is_power_of_two())?;
    if factor <= 9 || power > graph.mode(value).mask() || !graph.allows(MULTIPLY) {
        return None;
    }
    let value = stable(graph, value);
    let shifted = graph.combine_with(Op::SHL, value, power.ilog2().into());
    Some(graph.combine(op, shifted, value))
}

fn divide(graph: &mut Graph, op: Op, dividend: NodeId, divisor: u128) -> NodeId {
    let as_signed = signed(graph.mode(dividend), divisor);
    let is_signed = matches!(op, Op::DIV | Op::REM);
    let magnitude = if is_signed { as_signed.unsigned_abs() } else { divisor };
    let known = KnownBits::of(graph, dividend);
    let dividend = stable(graph, dividend);
    let quotient = if is_signed {
        signed_quotient(graph, dividend, magnitude)
    } else {
        unsigned_quotient(graph, dividend, known, magnitude)
    };
    if matches!(op, Op::REM | Op::UREM) {
        let whole = graph.combine_with(Op::MUL, quotient, magnitude);
        return graph.combine(Op::SUB, dividend, whole);
    }
    if is_signed && as_signed < 0 { graph.apply(Op::NEG, quotient) } else { quotient }
}

/// The smallest `shift`, with its `factor`, for which `x * factor >> (width + shift)` is `x / divisor` for every `x` of
/// `significant` bits. The divisor is below 2^63 and no power of two.
fn reciprocal(divisor: u128, width: u32, significant: u32) -> (u128, u32) {
    let attempt = |shift: u32| {
        let power = 1u128 << (width + shift);
        let factor = power.div_ceil(divisor);
        (factor * divisor - power <= power >> significant).then_some((factor, shift))
    };
    (0..width).find_map(attempt).expect("a shift by the divisor's length always serves")
}

fn unsigned_quotient(graph: &mut Graph, dividend: NodeId, known: KnownBits, divisor: u128) -> NodeId {
    let mode = graph.mode(dividend);
    if divisor.is_power_of_two() {
        return graph.combine_with(Op::SHR, dividend, divisor.ilog2().into());
    }
    if divisor > mode.mask() >> 1 {
        let divisor = graph.constant(mode, divisor);
        let fits = graph.compare(Relation::ABOVE_EQUAL, dividend, divisor);
        return graph.convert(ZeroExtend, fits, mode);
    }
    let significant = 64 - known.possible(mode).leading_zeros();
    let (factor, shift) = reciprocal(divisor, mode.bits(), significant);
    let (word, shift) = (graph.convert(ZeroExtend, dividend, Mode::I64), u128::from(shift));
    let quotient = match (mode, factor <= mode.mask()) {
        (Mode::I32, true) => {
            let product = graph.combine_with(Op::MUL, word, factor);
            graph.combine_with(Op::SHR, product, 32 + shift)
        }
        (Mode::I32, false) => graph.combine_with(Op::UMUL_HIGH, word, factor << (32 - shift)),
        (_, true) => {
            let high = graph.combine_with(Op::UMUL_HIGH, word, factor);
            graph.combine_with(Op::SHR, high, shift)
        }
        (_, false) => {
            // The factor's 65th bit adds the dividend once more; halving first keeps the sum within a word.
            let high = graph.combine_with(Op::UMUL_HIGH, word, factor);
            let gap = graph.combine(Op::SUB, word, high);
            let half_gap = graph.combine_with(Op::SHR, gap, 1);
            let half_sum = graph.combine(Op::ADD, half_gap, high);
            graph.combine_with(Op::SHR, half_sum, shift - 1)
        }
    };
    graph.convert(Truncate, quotient, mode)
}

fn signed_quotient(graph: &mut Graph, dividend: NodeId, divisor: u128) -> NodeId {
    if divisor == 1 {
        return dividend;
    }
    let mode = graph.mode(dividend);
    let width = u128::from(mode.bits());
    let sign = graph.combine_with(Op::SAR, dividend, width - 1);
    if divisor.is_power_of_two() {
        let count = u128::from(divisor.ilog2());
        let bias = graph.combine_with(Op::SHR, if count == 1 { dividend } else { sign }, width - count);
        let biased = graph.combine(Op::ADD, dividend, bias);
        return graph.combine_with(Op::SAR, biased, count);
    }
    let (factor, shift) = reciprocal(divisor, mode.bits(), mode.bits() - 1);
    let rounded_down = if mode == Mode::I32 {
        let word = graph.convert(SignExtend, dividend, Mode::I64);
        let product = graph.combine_with(Op::MUL, word, factor);
        let shifted = graph.combine_with(Op::SAR, product, (32 + shift).into());
        graph.convert(Truncate, shifted, mode)
    } else {
        let mut high = graph.combine_with(Op::MUL_HIGH, dividend, factor);
        if factor >> 63 != 0 {
            high = graph.combine(Op::ADD, high, dividend);
        }
        graph.combine_with(Op::SAR, high, shift.into())
    };
    graph.combine(Op::SUB, rounded_down, sign)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::reciprocal;

    proptest! {
        #[test]
        fn reciprocals_divide_exactly(divisor in prop_oneof![3..1000u128, 3..1u128 << 31], dividend: u32) {
            prop_assume!(!divisor.is_power_of_two());
            let (factor, shift) = reciprocal(divisor, 32, 32);
            let last_multiple = u128::from(u32::MAX) / divisor * divisor;
            for dividend in [dividend.into(), last_multiple - 1, last_multiple, u32::MAX.into()] {
                prop_assert_eq!((dividend * factor) >> (32 + shift), dividend / divisor);
            }
        }
    }
}
