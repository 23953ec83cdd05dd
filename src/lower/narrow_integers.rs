//! Does the 8-bit and 16-bit operations that the machine lacks, or has only in awkward forms, in 32 bits.

use bevy_ecs::system::Res;

use super::{lower_nodes, lowered, may_contain_any};
use crate::ir::{
    Cfg, Conversion::*, Graph, Mode, NewNode, NodeFlags, NodeId, Op, Overflow, Pass, Relation, State, system,
};

#[rustfmt::skip]
const WIDENED: &[Op] = &[
    Op::DIV, Op::UDIV, Op::REM, Op::UREM, Op::MUL_HIGH, Op::UMUL_HIGH, Op::CLZ, Op::CTZ, Op::POPCOUNT, Op::BSWAP,
    Op::OVERFLOWS,
];

/// Afterwards divisions, high products, bit counts and byte swaps have 32 bits or more.
pub const LOWER_NARROW_INTEGERS: Pass =
    Pass::new("lower-narrow-integers", "Widens 8-bit and 16-bit divisions and bit counts", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            may_contain_any(graph, WIDENED) && (graph.may_contain_mode(Mode::I8) || graph.may_contain_mode(Mode::I16))
        });

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    lower_nodes(&mut graph, &cfg, lowered("narrow-integer"), widen);
}

fn widen(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let op = Some(graph.op(node)).filter(|op| WIDENED.contains(op))?;
    let mode = Some(graph.mode(graph.operand(node, 0))).filter(|mode| matches!(mode, Mode::I8 | Mode::I16))?;
    let overflow = (op == Op::OVERFLOWS).then(|| Overflow::from_number(graph.attr(node).bits));
    if overflow.is_some_and(|overflow| !matches!(overflow, Overflow::SignedMul | Overflow::UnsignedMul)) {
        return None;
    }
    let is_signed = matches!(op, Op::DIV | Op::REM | Op::MUL_HIGH) || overflow == Some(Overflow::SignedMul);
    let extension = if is_signed { SignExtend } else { ZeroExtend };
    let left = graph.convert(extension, graph.operand(node, 0), Mode::I32);
    let right = graph.convert(extension, graph.input(node, graph.input_count(node) - 1), Mode::I32);
    let bits = u128::from(mode.bits());
    let wide = match op {
        Op::OVERFLOWS => {
            let product = graph.combine(Op::MUL, left, right);
            let kept = graph.convert(Truncate, product, mode);
            let kept = graph.convert(extension, kept, Mode::I32);
            return Some(graph.compare(Relation::NOT_EQUAL, product, kept));
        }
        Op::MUL_HIGH | Op::UMUL_HIGH => {
            let product = graph.combine(Op::MUL, left, right);
            graph.combine_with(Op::SHR, product, bits)
        }
        Op::CLZ => {
            let count = graph.build(NewNode::new(op, Mode::I32, &[left]).flags(graph.flags(node)));
            graph.combine_with(Op::SUB, count, 32 - bits)
        }
        Op::CTZ => {
            let may_be_zero = !graph.flags(node).contains(NodeFlags::NON_ZERO);
            let stopped = if may_be_zero { graph.combine_with(Op::OR, left, 1 << bits) } else { left };
            graph.build(NewNode::new(op, Mode::I32, &[stopped]).flags(NodeFlags::NON_ZERO))
        }
        Op::POPCOUNT => graph.apply(op, left),
        Op::BSWAP => {
            let swapped = graph.apply(op, left);
            graph.combine_with(Op::SHR, swapped, 32 - bits)
        }
        _ => graph.build(NewNode::new(op, Mode::I32, &[graph.input(node, 0), left, right])),
    };
    Some(graph.convert(Truncate, wide, mode))
}
