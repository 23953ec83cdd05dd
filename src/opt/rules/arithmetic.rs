//! Integer sums, differences and products.

use super::{NO_WRAP, algebra, by_constant, flagged, normalize, reassociate, rule_set};
use crate::ir::{
    Binary, Graph, GraphView, NodeFlags, NodeId, Op, Overflow, RewriteKind, Rule, RuleSet, State,
    values::evaluate::overflows,
};

pub const RULES: RuleSet = rule_set(
    "arithmetic",
    "Simplifies sums, differences and products",
    &[
        normalize("sub-constant", &[Op::SUB], sub_constant),
        algebra("sub-from-constant", &[Op::SUB], sub_from_constant),
        algebra("sub-cancels", &[Op::SUB], sub_cancels),
        reassociate("add-constants", &[Op::ADD], add_constants),
        algebra("add-cancels", &[Op::ADD], add_cancels),
        algebra("negate-negation", &[Op::NEG], negate_negation),
        reassociate("mul-constants", &[Op::MUL], mul_constants),
        Rule::new("mul-power-of-two", RewriteKind::StrengthReduction, &[Op::MUL], mul_power_of_two),
        algebra("add-multiples", &[Op::ADD, Op::SUB], add_multiples),
    ],
);

/// x - c => x + -c
fn sub_constant(graph: &mut Graph, sub: NodeId) -> Option<NodeId> {
    let (value, constant) = by_constant(graph, sub, Op::SUB)?;
    let mut flags = graph.flags(sub) & NodeFlags::NO_SIGNED_WRAP;
    if overflows(Overflow::SignedSub, graph.mode(sub), 0, constant) {
        flags = NodeFlags::empty();
    }
    Some(flagged(graph, Op::ADD, value, constant.wrapping_neg(), flags))
}

/// 0 - x => -x, and c - (x + d) => (c - d) - x
fn sub_from_constant(graph: &mut Graph, sub: NodeId) -> Option<NodeId> {
    let Binary { left, right } = graph.pair(sub);
    let constant = graph.constant_bits(left)?;
    if constant == 0 {
        return Some(graph.apply(Op::NEG, right));
    }
    let (value, addend) = by_constant(graph, right, Op::ADD)?;
    let difference = graph.constant(graph.mode(sub), constant.wrapping_sub(addend));
    Some(graph.combine(Op::SUB, difference, value))
}

/// x - x => 0, (x + y) - y => x, x - (x - y) => y, x - (x + y) => -y, (x + y) - (x + z) => y - z, x - -y => x + y
fn sub_cancels(graph: &mut Graph, sub: NodeId) -> Option<NodeId> {
    let Binary { left, right } = graph.pair(sub);
    if left == right {
        return Some(graph.constant(graph.mode(sub), 0));
    }
    let (left_sum, right_sum) = (graph.binary(left, Op::ADD), graph.binary(right, Op::ADD));
    if let Some(rest) = left_sum.and_then(|sum| sum.other_than(right)) {
        return Some(rest);
    }
    if let Some(inner) = graph.binary(right, Op::SUB).filter(|inner| inner.left == left) {
        return Some(inner.right);
    }
    if let Some(rest) = right_sum.and_then(|sum| sum.other_than(left)) {
        return Some(graph.apply(Op::NEG, rest));
    }
    if let Some(negated) = graph.unary(right, Op::NEG) {
        return Some(graph.combine(Op::ADD, left, negated));
    }
    let right_sum = right_sum?;
    let (kept, taken) =
        left_sum?.both_orders().into_iter().find_map(|sum| Some((sum.right, right_sum.other_than(sum.left)?)))?;
    Some(graph.combine(Op::SUB, kept, taken))
}

/// (x + c) + d => x + (c + d), (c - x) + d => (c + d) - x, ~x + c => (c - 1) - x
fn add_constants(graph: &mut Graph, add: NodeId) -> Option<NodeId> {
    let (inner, outer_constant) = by_constant(graph, add, Op::ADD)?;
    let mode = graph.mode(add);
    if let Some((value, constant)) = graph.with_constant(inner, Op::ADD) {
        let mut flags = graph.flags(add) & graph.flags(inner) & NO_WRAP;
        if overflows(Overflow::SignedAdd, mode, constant, outer_constant) {
            flags -= NodeFlags::NO_SIGNED_WRAP;
        }
        return Some(flagged(graph, Op::ADD, value, constant.wrapping_add(outer_constant), flags));
    }
    let (constant, value) = match graph.op(inner) {
        Op::SUB => (graph.constant_bits(graph.input(inner, 0))?, graph.input(inner, 1)),
        Op::NOT => (u128::MAX, graph.input(inner, 0)),
        Op::NEG => (0, graph.input(inner, 0)),
        _ => return None,
    };
    let sum = graph.constant(mode, constant.wrapping_add(outer_constant));
    Some(graph.combine(Op::SUB, sum, value))
}

/// (x - y) + y => x, and x + -y => x - y
fn add_cancels(graph: &mut Graph, add: NodeId) -> Option<NodeId> {
    graph.pair(add).both_orders().into_iter().find_map(|Binary { left, right }| match graph.op(left) {
        Op::SUB => (graph.input(left, 1) == right).then(|| graph.input(left, 0)),
        Op::NEG => Some(graph.combine(Op::SUB, right, graph.input(left, 0))),
        _ => None,
    })
}

/// --x => x, and -(x - y) => y - x
fn negate_negation(graph: &mut Graph, neg: NodeId) -> Option<NodeId> {
    let value = graph.input(neg, 0);
    graph.unary(value, Op::NEG).or_else(|| {
        let difference = graph.binary(value, Op::SUB)?;
        Some(graph.combine(Op::SUB, difference.right, difference.left))
    })
}

/// A value as a multiple of another.
fn as_multiple(graph: &GraphView, node: NodeId) -> (NodeId, u128) {
    let shifted = || by_constant(graph, node, Op::SHL).filter(|&(_, count)| count < graph.mode(node).bits().into());
    (by_constant(graph, node, Op::MUL).or_else(|| shifted().map(|(value, count)| (value, 1 << count))))
        .unwrap_or((node, 1))
}

/// (x * c) * d => x * (c * d)
fn mul_constants(graph: &mut Graph, mul: NodeId) -> Option<NodeId> {
    let (inner, outer_factor) =
        by_constant(graph, mul, Op::MUL).filter(|_| !graph.state().contains(State::ARCH_DEP))?;
    let (value, factor) = Some(as_multiple(graph, inner)).filter(|&(value, _)| value != inner)?;
    Some(graph.combine_with(Op::MUL, value, factor.wrapping_mul(outer_factor)))
}

/// x * 2^k => x << k, and x * -1 => -x
fn mul_power_of_two(graph: &mut Graph, mul: NodeId) -> Option<NodeId> {
    let (value, factor) = by_constant(graph, mul, Op::MUL)?;
    let mask = graph.mode(mul).mask();
    if factor == mask {
        return Some(graph.apply(Op::NEG, value));
    }
    let kept = if factor <= mask >> 1 { NO_WRAP } else { NodeFlags::NO_UNSIGNED_WRAP };
    factor.is_power_of_two().then(|| flagged(graph, Op::SHL, value, factor.ilog2().into(), graph.flags(mul) & kept))
}

/// x * c + x * d => x * (c + d)
fn add_multiples(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let Binary { left, right } = graph.pair(node);
    let ((value, first), (other, second)) = (as_multiple(graph, left), as_multiple(graph, right));
    if value != other || !graph.mode(node).is_integer() || graph.state().contains(State::ARCH_DEP) {
        return None;
    }
    let factor = if graph.op(node) == Op::ADD { first.wrapping_add(second) } else { first.wrapping_sub(second) };
    let flags = if left == value && right == value { graph.flags(node) & NO_WRAP } else { NodeFlags::empty() };
    Some(flagged(graph, Op::MUL, value, factor, flags))
}
