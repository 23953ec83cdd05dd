//! Nodes whose operands are constants, or whose one constant operand settles the result.

use super::{algebra, rule_set};
use crate::ir::{
    Graph, NodeId, Op, Overflow, RewriteKind, Rule, RuleSet, SymbolicKind,
    values::{evaluate::evaluate, object_size},
};

#[rustfmt::skip]
const FOLDED: &[Op] = &[
    Op::ADD, Op::SUB, Op::MUL, Op::MUL_HIGH, Op::UMUL_HIGH, Op::DIV, Op::UDIV, Op::REM, Op::UREM, Op::NEG, Op::AND,
    Op::OR, Op::XOR, Op::NOT, Op::SHL, Op::SHR, Op::SAR, Op::ROTL, Op::CLZ, Op::CTZ, Op::POPCOUNT, Op::BSWAP,
    Op::OVERFLOWS, Op::FADD, Op::FSUB, Op::FMUL, Op::FDIV, Op::FNEG, Op::FABS, Op::CMP, Op::CONV, Op::FREEZE,
    Op::OFFSET, Op::EXTRACT, Op::INSERT,
];

#[rustfmt::skip]
const WITH_IDENTITY: &[Op] = &[
    Op::ADD, Op::SUB, Op::MUL, Op::MUL_HIGH, Op::UMUL_HIGH, Op::AND, Op::OR, Op::XOR, Op::SHL, Op::SHR, Op::SAR,
    Op::ROTL, Op::OFFSET,
];

pub const RULES: RuleSet = rule_set(
    "folding",
    "Computes operations on constants",
    &[
        Rule::new("fold", RewriteKind::ConstantFold, FOLDED, fold),
        Rule::new("type-number", RewriteKind::ConstantFold, &[Op::SYM_CONST], type_number),
        Rule::new("is-constant", RewriteKind::ConstantFold, &[Op::IS_CONSTANT], is_constant),
        Rule::new("object-size", RewriteKind::ConstantFold, &[Op::OBJECT_SIZE], object_size::settled),
        algebra("identity-element", WITH_IDENTITY, identity_element),
        algebra("undefined-is-zero", &[Op::AND, Op::OR, Op::XOR, Op::SHL, Op::SHR, Op::CONV], undefined_is_zero),
        algebra("cannot-overflow", &[Op::OVERFLOWS], cannot_overflow),
    ],
);

fn fold(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let bits = evaluate(graph, node, |operand| graph.constant_bits(operand))?;
    Some(graph.constant(graph.mode(node), bits))
}

/// IsConstant(c) => true
fn is_constant(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    graph.constant_bits(graph.input(node, 0)).map(|_| graph.boolean(true))
}

/// A type's size, alignment or field offset => the number
fn type_number(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let attr = graph.attr(node);
    (attr.extra != SymbolicKind::Address as u32).then(|| graph.constant(graph.mode(node), attr.bits.into()))
}

/// x + 0 => x, x * 0 => 0, x & -1 => x, 0 << x => 0, and their kin
fn identity_element(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (op, mode, left, right) = (graph.op(node), graph.mode(node), graph.input(node, 0), graph.input(node, 1));
    let Some(constant) = graph.constant_bits(right) else {
        return (matches!(op, Op::SHL | Op::SHR | Op::SAR) && graph.constant_bits(left) == Some(0)).then_some(left);
    };
    match (op, constant) {
        (Op::MUL | Op::MUL_HIGH | Op::UMUL_HIGH | Op::AND, 0) => Some(right),
        (_, 0) => Some(left),
        (Op::MUL, 1) if mode.is_integer() => Some(left),
        (Op::AND, _) if constant == mode.mask() => Some(left),
        (Op::OR, _) if constant == mode.mask() => Some(right),
        _ => None,
    }
}

/// An undefined operand may be anything, and zero makes the most of it vanish.
fn undefined_is_zero(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let position = graph.inputs(node).position(|input| graph.op(input) == Op::UNDEF)?;
    let mut inputs = graph.input_list(node);
    inputs[position] = graph.constant(graph.mode(inputs[position]), 0);
    Some(graph.build(graph.describe(node, &inputs)))
}

/// x + 0, x - 0, x * 0 and x * 1 do not overflow.
fn cannot_overflow(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (_, constant) = graph.with_constant(node, Op::OVERFLOWS)?;
    let multiplies =
        matches!(Overflow::from_number(graph.attr(node).bits), Overflow::SignedMul | Overflow::UnsignedMul);
    (constant <= multiplies.into()).then(|| graph.boolean(false))
}
