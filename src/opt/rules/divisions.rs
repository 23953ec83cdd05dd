//! Quotients and remainders that need no divider, or cannot fail.

use super::{algebra, by_constant, flagged, normalize, rule_set};
use crate::ir::{
    Binary, Conversion, Graph, GraphView, Mode, NewNode, NodeFlags, NodeId, Op, RewriteKind, Rule, RuleSet, State,
    values::{evaluate::signed, known_bits::KnownBits},
};

const DIVISIONS: &[Op] = &[Op::DIV, Op::UDIV, Op::REM, Op::UREM];

pub const RULES: RuleSet = rule_set(
    "divisions",
    "Simplifies quotients and remainders",
    &[
        algebra("divide-by-one", DIVISIONS, divide_by_one),
        Rule::new("divide-by-power-of-two", RewriteKind::StrengthReduction, &[Op::UDIV, Op::UREM], by_power_of_two),
        Rule::new("divide-exactly", RewriteKind::StrengthReduction, &[Op::DIV, Op::UDIV], divide_exactly),
        algebra("divide-without-sign", &[Op::DIV, Op::REM], divide_without_sign),
        algebra("divide-narrow", &[Op::UDIV, Op::UREM], divide_narrow),
        normalize("division-floats", DIVISIONS, division_floats),
    ],
);

/// The operands of a division, unless a Try depends on it.
fn untested(graph: &GraphView, division: NodeId) -> Option<Binary> {
    let fork = graph.find_terminator(graph.block(division));
    fork.is_none_or(|fork| graph.unary(fork, Op::TRY) != Some(division)).then(|| graph.pair(division))
}

/// x / 1 => x, x / -1 => -x, x % 1 => 0
fn divide_by_one(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let Binary { left, right } = untested(graph, division)?;
    match (graph.op(division), graph.signed_constant(right)?) {
        (Op::DIV | Op::UDIV, 1) => Some(left),
        (Op::DIV, -1) => Some(graph.apply(Op::NEG, left)),
        (Op::REM, 1 | -1) | (Op::UREM, 1) => Some(graph.constant(graph.mode(left), 0)),
        _ => None,
    }
}

/// x / 2^k => x >> k, and x % 2^k => x & (2^k - 1)
fn by_power_of_two(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let Binary { left, right } = untested(graph, division)?;
    let count = match graph.constant_bits(right) {
        Some(divisor) => divisor.is_power_of_two().then(|| graph.constant(graph.mode(left), divisor.ilog2().into()))?,
        None => graph.binary(right, Op::SHL).filter(|shift| graph.constant_bits(shift.left) == Some(1))?.right,
    };
    if graph.op(division) == Op::UDIV {
        return Some(graph.combine(Op::SHR, left, count));
    }
    let mask = graph.combine_with(Op::ADD, right, u128::MAX);
    Some(graph.combine(Op::AND, left, mask))
}

/// x / (c * 2^k) => (x >> k) * the inverse of c, if nothing remains
fn divide_exactly(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let (op, mode) = (graph.op(division), graph.mode(division));
    untested(graph, division).filter(|_| graph.flags(division).contains(NodeFlags::EXACT))?;
    let (value, divisor) = by_constant(graph, division, op).filter(|&(_, divisor)| divisor != 0)?;
    let (shift, divisor) = if op == Op::DIV { (Op::SAR, signed(mode, divisor)) } else { (Op::SHR, divisor as i128) };
    let count = divisor.trailing_zeros();
    let odd = if op == Op::DIV { (divisor >> count) as u128 } else { divisor as u128 >> count };
    // Each step of Newton's method doubles the number of right bits, and an odd number is its own inverse modulo 8.
    let inverse = (0..6).fold(odd, |inverse, _| inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse))));
    let shifted = flagged(graph, shift, value, count.into(), NodeFlags::EXACT);
    Some(graph.combine_with(Op::MUL, shifted, inverse))
}

/// Signed division of numbers that are not negative => unsigned division
fn divide_without_sign(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let (Binary { left, right }, mode) = (untested(graph, division)?, graph.mode(division));
    let op = if graph.op(division) == Op::DIV { Op::UDIV } else { Op::UREM };
    ([right, left].into_iter().all(|operand| KnownBits::of(graph, operand).is_non_negative(mode)))
        .then(|| graph.build(NewNode::new(op, mode, &graph.input_list(division))))
}

/// 64-bit division of numbers that fit in 32 bits => 32-bit division, which is faster
fn divide_narrow(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let Binary { left, right } = untested(graph, division).filter(|_| graph.mode(division) == Mode::I64)?;
    if [right, left].into_iter().any(|operand| KnownBits::of(graph, operand).possible(Mode::I64) >> 32 != 0) {
        return None;
    }
    let [left, right] = [left, right].map(|operand| graph.convert(Conversion::Truncate, operand, Mode::I32));
    let narrow = graph.build(NewNode::new(graph.op(division), Mode::I32, &[graph.input(division, 0), left, right]));
    Some(graph.convert(Conversion::ZeroExtend, narrow, Mode::I64))
}

/// A division by a constant other than 0 and -1 cannot fail, so it needs no place in the memory chain.
fn division_floats(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let Binary { left, right } = untested(graph, division)?;
    graph.signed_constant(right).filter(|divisor| !matches!(divisor, 0 | -1))?;
    graph.memory(division).filter(|_| !graph.state().contains(State::ARCH_DEP))?;
    let inputs = [graph.no_memory(), left, right];
    Some(graph.build(graph.describe(division, &inputs)))
}
