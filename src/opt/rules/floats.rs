//! The few identities that hold for every floating-point number.

use super::{algebra, rule_set};
use crate::ir::{
    Binary, Conversion, Graph, GraphView, NewNode, NodeFlags, NodeId, Op, Relation, RewriteKind, Rule, RuleSet,
    values::evaluate::{exact_reciprocal, float_of},
};

pub const RULES: RuleSet = rule_set(
    "floats",
    "Simplifies floating-point arithmetic without changing a result",
    &[
        algebra("float-identity", &[Op::FADD, Op::FSUB, Op::FMUL], float_identity),
        Rule::new("float-reciprocal", RewriteKind::StrengthReduction, &[Op::FDIV], float_reciprocal),
        algebra("float-sign-twice", &[Op::FNEG, Op::FABS], float_sign_twice),
        algebra("float-add-negation", &[Op::FADD, Op::FSUB], float_add_negation),
        algebra("magnitude-not-negative", &[Op::CMP], magnitude_not_negative),
    ],
);

/// x - 0 => x, x + -0 => x, x * 1 => x, x * 2 => x + x
fn float_identity(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (op, mode) = (graph.op(node), graph.mode(node));
    let (value, constant) = graph.with_constant(node, op).filter(|_| mode.is_float())?;
    let ignores_sign = graph.flags(node).contains(NodeFlags::NO_SIGNED_ZEROS);
    match op {
        Op::FSUB => (constant == 0).then_some(value),
        Op::FADD => (constant == 1 << (mode.bits() - 1) || constant == 0 && ignores_sign).then_some(value),
        _ if Some(constant) == float_of(mode, 1) => Some(value),
        _ => (Some(constant) == float_of(mode, 2)).then(|| graph.combine(Op::FADD, value, value)),
    }
}

/// x / 2^k => x * 2^-k
fn float_reciprocal(graph: &mut Graph, division: NodeId) -> Option<NodeId> {
    let (value, divisor) = graph.with_constant(division, Op::FDIV)?;
    Some(graph.combine_with(Op::FMUL, value, exact_reciprocal(graph.mode(division), divisor)?))
}

/// --x => x, and |-x| => |x|
fn float_sign_twice(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let inner = graph.input(node, 0);
    match (graph.op(node), graph.op(inner)) {
        (Op::FNEG, Op::FNEG) => Some(graph.input(inner, 0)),
        (Op::FABS, Op::FNEG | Op::FABS) => Some(graph.apply(Op::FABS, graph.input(inner, 0))),
        _ => None,
    }
}

/// x + -y => x - y, and x - -y => x + y, also if it is a factor of y that is negated
fn float_add_negation(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (is_sum, flags) = (graph.op(node) == Op::FADD, graph.flags(node));
    let mut orders = graph.pair(node).both_orders().into_iter().take(1 + usize::from(is_sum));
    let negated_factor = |graph: &GraphView, product| {
        graph
            .binary(product, Op::FMUL)?
            .both_orders()
            .into_iter()
            .find_map(|it| Some([graph.unary(it.left, Op::FNEG)?, it.right]))
    };
    let Binary { left, right } =
        orders.find(|it| graph.op(it.right) == Op::FNEG || negated_factor(graph, it.right).is_some())?;
    let mode = graph.mode(node);
    let negated = match negated_factor(graph, right) {
        Some(factors) => graph.build(NewNode::new(Op::FMUL, mode, &factors).flags(graph.flags(right))),
        None => graph.input(right, 0),
    };
    Some(graph.build(NewNode::new(if is_sum { Op::FSUB } else { Op::FADD }, mode, &[left, negated]).flags(flags)))
}

/// Whether a value is never less than zero, though it may be NaN.
fn is_magnitude(graph: &GraphView, value: NodeId, depth: u32) -> bool {
    let has_none_below = |operand| depth > 0 && is_magnitude(graph, operand, depth - 1);
    match graph.op(value) {
        Op::FABS | Op::FSQRT => true,
        Op::CONST => graph.signed_constant(value).is_some_and(|bits| bits >= 0),
        Op::FMUL | Op::FMUL_ADD if graph.input(value, 0) == graph.input(value, 1) => {
            graph.inputs(value).skip(2).all(has_none_below)
        }
        Op::FADD | Op::FMUL | Op::FMUL_ADD => graph.inputs(value).all(has_none_below),
        Op::CONV => {
            graph.converted(value, Conversion::Resize).is_some_and(has_none_below)
                || graph.attr(value).conversion() == Conversion::UnsignedToFloat
        }
        _ => false,
    }
}

/// |x| < 0 and x * x + y * y < 0 => false, and their opposites => true
fn magnitude_not_negative(graph: &mut Graph, cmp: NodeId) -> Option<NodeId> {
    let (magnitude, bound) = graph.with_constant(cmp, Op::CMP)?;
    (bound == 0 && graph.mode(magnitude).is_float() && is_magnitude(graph, magnitude, 4)).then_some(())?;
    match graph.attr(cmp).relation() {
        Relation::LESS => Some(graph.boolean(false)),
        relation => (relation == Relation::LESS.negated(graph.mode(magnitude))).then(|| graph.boolean(true)),
    }
}
