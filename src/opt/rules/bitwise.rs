//! And, Or, Xor and Not, of booleans too.

use super::{algebra, allows_booleans, normalize, reassociate, rule_set};
use crate::ir::{
    Binary, Conversion, Graph, Mode, NodeId, Op, RuleSet,
    values::{
        evaluate::integer,
        known_bits::{KnownBits, is_word},
    },
};

const BITWISE: &[Op] = &[Op::AND, Op::OR, Op::XOR];

pub const RULES: RuleSet = rule_set(
    "bitwise",
    "Simplifies And, Or, Xor and Not",
    &[
        algebra("same-operand", BITWISE, same_operand),
        normalize("xor-all-ones", &[Op::XOR], xor_all_ones),
        reassociate("bitwise-constants", BITWISE, bitwise_constants),
        algebra("known-operand-bits", &[Op::AND, Op::OR], known_operand_bits),
        algebra("mask-ignores-operand", &[Op::AND], mask_ignores_operand),
        algebra("merge-masks", &[Op::OR, Op::XOR], merge_masks),
        algebra("bitwise-of-booleans", BITWISE, bitwise_of_booleans),
        algebra("not-not", &[Op::NOT], not_not),
    ],
);

/// x & x => x, x ^ x => 0, x & ~x => 0, (x ^ y) ^ y => x, (x | y) & x => x, (x & y) & x => x & y
fn same_operand(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (op, mode, operands) = (graph.op(node), graph.mode(node), graph.pair(node));
    if operands.left == operands.right {
        return Some(if op == Op::XOR { graph.constant(mode, 0) } else { operands.left });
    }
    operands.both_orders().into_iter().find_map(|Binary { left, right }| match (graph.op(left), op) {
        (Op::NOT, _) if graph.input(left, 0) == right => {
            Some(graph.constant(mode, if op == Op::AND { 0 } else { u128::MAX }))
        }
        (Op::XOR, Op::XOR) => graph.pair(left).other_than(right),
        (inner @ (Op::AND | Op::OR), Op::AND | Op::OR) => {
            graph.pair(left).other_than(right).map(|_| if inner == op { left } else { right })
        }
        _ => None,
    })
}

/// x ^ -1 => ~x
fn xor_all_ones(graph: &mut Graph, xor: NodeId) -> Option<NodeId> {
    let (value, constant) = graph.with_constant(xor, Op::XOR)?;
    (constant == graph.mode(xor).mask()).then(|| graph.apply(Op::NOT, value))
}

/// (x & c) & d => x & (c & d)
fn bitwise_constants(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let op = graph.op(node);
    let (inner, outer_constant) = graph.with_constant(node, op)?;
    let (value, constant) = graph.with_constant(inner, op)?;
    Some(graph.combine_with(op, value, integer(op, graph.mode(node), constant, outer_constant)?))
}

/// x & c => x if c keeps every bit that may be set, a constant if it keeps only known ones; likewise for Or
fn known_operand_bits(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let (op, mode) = (graph.op(node), graph.mode(node));
    let (value, constant) = graph.with_constant(node, op).filter(|_| is_word(mode))?;
    let known = KnownBits::of(graph, value);
    let (forced, agreeing) =
        if op == Op::AND { (!constant & mode.mask(), known.zeros) } else { (constant, known.ones) };
    if forced as u64 & !agreeing == 0 {
        return Some(value);
    }
    let is_settled = u128::from(known.zeros | known.ones) | forced == mode.mask();
    let result = integer(op, mode, known.ones.into(), constant).filter(|_| is_settled)?;
    Some(graph.constant(mode, result))
}

/// (x | y) & c => x & c, if y has no bit of c
fn mask_ignores_operand(graph: &mut Graph, and: NodeId) -> Option<NodeId> {
    let mode = graph.mode(and);
    let (inner, mask) = graph.with_constant(and, Op::AND).filter(|_| is_word(mode))?;
    let relevant = match graph.op(inner) {
        Op::OR | Op::XOR => mask as u64,
        Op::ADD => u64::MAX.unbounded_shr((mask as u64).leading_zeros()),
        _ => return None,
    };
    let is_ignored = |pair: &Binary| KnownBits::of(graph, pair.right).possible(mode) & relevant == 0;
    let kept = graph.pair(inner).both_orders().into_iter().find(is_ignored)?.left;
    Some(graph.combine_with(Op::AND, kept, mask))
}

/// (x & c) | (x & d) => x & (c | d)
fn merge_masks(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let Binary { left, right } = graph.pair(node);
    let (value, first) = graph.with_constant(left, Op::AND)?;
    let (_, second) = graph.with_constant(right, Op::AND).filter(|&(other, _)| other == value)?;
    Some(graph.combine_with(Op::AND, value, integer(graph.op(node), graph.mode(node), first, second)?))
}

/// zext(a) & zext(b) => zext(a & b), and zext(a) ^ 1 => zext(!a), for booleans
fn bitwise_of_booleans(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let Binary { left, right } = graph.pair(node);
    let boolean = |node| graph.converted(node, Conversion::ZeroExtend).filter(|&value| graph.mode(value) == Mode::Bool);
    let left = boolean(left).filter(|_| allows_booleans(graph))?;
    let right = boolean(right).or_else(|| (graph.constant_bits(right)? == 1).then(|| graph.boolean(true)))?;
    let result = graph.combine(graph.op(node), left, right);
    Some(graph.convert(Conversion::ZeroExtend, result, graph.mode(node)))
}

/// ~~x => x
fn not_not(graph: &mut Graph, not: NodeId) -> Option<NodeId> {
    graph.unary(graph.input(not, 0), Op::NOT)
}
