//! Address arithmetic. In normal form the constant part is added last, where an address mode absorbs it.

use super::{algebra, by_constant, normalize, reassociate, rule_set};
use crate::ir::{
    Binary,
    Conversion::*,
    Graph, GraphView, Mode, NewNode, NodeFlags, NodeId, Op, RewriteKind, Rule, RuleSet, Slot,
    values::{evaluate::signed, known_bits::KnownBits},
};

/// Larger offsets stay out of relocations, which have 32 bits for the symbol's distance too.
const SYMBOL_REACH: i64 = 1 << 24;

pub const RULES: RuleSet = rule_set(
    "addresses",
    "Gathers the constant parts of addresses",
    &[
        Rule::new("offset-symbol", RewriteKind::ConstantFold, &[Op::OFFSET], offset_symbol),
        reassociate("offset-twice", &[Op::OFFSET], offset_twice),
        normalize("constant-out-of-index", &[Op::OFFSET], constant_out_of_index),
        algebra("address-difference", &[Op::SUB], address_difference),
    ],
);

/// &s + c => one SymConst
fn offset_symbol(graph: &mut Graph, offset: NodeId) -> Option<NodeId> {
    let (base, distance) = graph.with_constant(offset, Op::OFFSET)?;
    let (symbol, start) = graph.symbol_address(base)?;
    let total = start.checked_add(distance as i64).filter(|total| (-SYMBOL_REACH..SYMBOL_REACH).contains(total))?;
    Some(graph.address(symbol, total))
}

/// (p + c) + d => p + (c + d), and (p + c) + x => (p + x) + c
fn offset_twice(graph: &mut Graph, offset: NodeId) -> Option<NodeId> {
    let Binary { left: inner, right: distance } = graph.pair(offset);
    let (base, constant) = graph.with_constant(inner, Op::OFFSET)?;
    let Some(second) = graph.constant_bits(distance) else {
        let indexed = graph.combine(Op::OFFSET, base, distance);
        return Some(graph.offset(indexed, constant as i64));
    };
    let (sum, flags) = (graph.constant(Mode::I64, constant + second), graph.flags(offset) & graph.flags(inner));
    Some(graph.build(NewNode::new(Op::OFFSET, Mode::Ptr, &[base, sum]).flags(flags & NodeFlags::IN_BOUNDS)))
}

/// p + (ext(x + c) << k) => (p + (ext(x) << k)) + (c << k), also with another term beside x + c
fn constant_out_of_index(graph: &mut Graph, offset: NodeId) -> Option<NodeId> {
    let Binary { left: base, right: distance } = graph.pair(offset);
    let (index, scale) = match graph.op(distance) {
        Op::SHL => graph.with_constant(distance, Op::SHL).map(|(index, count)| (index, 1 << count.min(64)))?,
        Op::MUL => graph.with_constant(distance, Op::MUL)?,
        _ => (distance, 1),
    };
    let (extension, sum, needs) = match super::conversions::extension(graph, index) {
        Some((SignExtend, sum)) => (SignExtend, sum, NodeFlags::NO_SIGNED_WRAP),
        Some((_, sum)) => (ZeroExtend, sum, NodeFlags::NO_UNSIGNED_WRAP),
        None => (SignExtend, index, NodeFlags::empty()),
    };
    let nested = |pair: Binary| by_constant(graph, pair.right, Op::ADD).map(|inner| (Some(pair.left), inner));
    let (other, (value, addend)) = match by_constant(graph, sum, Op::ADD) {
        Some(plain @ (value, addend)) => {
            let mode = graph.mode(sum);
            let cannot_wrap = || u128::from(KnownBits::of(graph, value).possible(mode)) + addend <= mode.mask() >> 1;
            (graph.flags(sum).contains(needs) || cannot_wrap()).then_some((None, plain))?
        }
        None => graph.binary(sum, Op::ADD).filter(|_| needs.is_empty())?.both_orders().into_iter().find_map(nested)?,
    };
    let addend = if extension == SignExtend { signed(graph.mode(sum), addend) } else { addend as i128 };
    let constant = i32::try_from(addend.checked_mul(signed(Mode::I64, scale))?).ok().filter(|_| scale >> 64 == 0)?;
    let value = other.map_or(value, |other| graph.combine(Op::ADD, other, value));
    let index = graph.convert(extension, value, Mode::I64);
    let distance = graph.combine_with(Op::MUL, index, scale);
    let indexed = graph.combine(Op::OFFSET, base, distance);
    Some(graph.offset(indexed, constant.into()))
}

/// (p + x) - p => x, and (p + x) - (p + y) => x - y
fn address_difference(graph: &mut Graph, sub: NodeId) -> Option<NodeId> {
    let pointer = |node| graph.converted(node, Bitcast).filter(|&value| graph.mode(value) == Mode::Ptr);
    let (left, right) = (pointer(graph.input(sub, 0))?, pointer(graph.input(sub, 1))?);
    if let Some(((_, end), (_, start))) = same_symbol(graph, left, right) {
        return Some(graph.integer(Mode::I64, end.wrapping_sub(start)));
    }
    match (graph.binary(left, Op::OFFSET), graph.binary(right, Op::OFFSET)) {
        (Some(end), _) if end.left == right => Some(end.right),
        (_, Some(start)) if start.left == left => Some(graph.apply(Op::NEG, start.right)),
        (Some(end), Some(start)) if end.left == start.left => Some(graph.combine(Op::SUB, end.right, start.right)),
        _ => None,
    }
}

fn same_symbol(graph: &GraphView, left: NodeId, right: NodeId) -> Option<((Slot, i64), (Slot, i64))> {
    graph.symbol_address(left).zip(graph.symbol_address(right)).filter(|(left, right)| left.0 == right.0)
}
