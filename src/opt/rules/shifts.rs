//! Shifts, and the rotations and byte swaps that C has to spell with them.

use super::{algebra, by_constant, flagged, normalize, reassociate, rule_set};
use crate::ir::{
    Binary, Conversion, Graph, GraphView, Mode, NodeFlags, NodeId, Op, RuleSet, State,
    values::known_bits::{KnownBits, is_word},
};

const SHIFTS: &[Op] = &[Op::SHL, Op::SHR, Op::SAR];

pub const RULES: RuleSet = rule_set(
    "shifts",
    "Merges shifts, and finds rotations and byte swaps",
    &[
        reassociate("shift-twice", SHIFTS, shift_twice),
        algebra("shift-back", SHIFTS, shift_back),
        algebra("shift-out-part", &[Op::SHR], shift_out_part),
        algebra("shift-all-ones", &[Op::SAR], shift_all_ones),
        algebra("shift-known-bits", &[Op::SHR, Op::SAR], shift_known_bits),
        normalize("shift-inside-mask", &[Op::SHR], shift_inside_mask),
        normalize("shift-outside-mask", &[Op::AND], shift_outside_mask),
        algebra("rotate", &[Op::OR, Op::XOR, Op::ADD], rotate),
        algebra("byte-swap", &[Op::OR], byte_swap),
    ],
);

/// The operand and count of a shift by a constant within the width.
fn shifted(graph: &GraphView, node: NodeId, op: Op) -> Option<(NodeId, u128)> {
    by_constant(graph, node, op).filter(|&(_, count)| count < graph.mode(node).bits().into())
}

/// -1 >> x => -1, with the sign
fn shift_all_ones(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let value = graph.input(shift, 0);
    (graph.constant_bits(value)? == graph.mode(value).mask()).then_some(value)
}

/// (x << j) << k => x << (j + k)
fn shift_twice(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let (op, mode) = (graph.op(shift), graph.mode(shift));
    let (inner, outer_count) = shifted(graph, shift, op)?;
    let (value, count) = shifted(graph, inner, op)?;
    let (total, highest) = (count + outer_count, u128::from(mode.bits() - 1));
    Some(match op {
        _ if total <= highest => flagged(graph, op, value, total, graph.flags(shift) & graph.flags(inner)),
        Op::SAR => graph.combine_with(op, value, highest),
        _ => graph.constant(mode, 0),
    })
}

/// (x << k) >> k and (x >> k) << k => x, a mask of it or an extension of its low part
fn shift_back(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let (op, mode) = (graph.op(shift), graph.mode(shift));
    let (inner, back) = shifted(graph, shift, op)?;
    let inner_op = graph.op(inner);
    let lossless = match (inner_op, op) {
        (Op::SHL, Op::SHR) => NodeFlags::NO_UNSIGNED_WRAP,
        (Op::SHL, Op::SAR) => NodeFlags::NO_SIGNED_WRAP,
        (Op::SHR | Op::SAR, Op::SHL) => NodeFlags::EXACT,
        _ => return None,
    };
    let (value, forth) = shifted(graph, inner, inner_op)?;
    if graph.flags(inner).contains(lossless) {
        return Some(graph.combine_with(if back > forth { op } else { inner_op }, value, back.abs_diff(forth)));
    }
    match op {
        _ if back != forth => None,
        Op::SHL => Some(graph.combine_with(Op::AND, value, u128::MAX << back)),
        Op::SHR => Some(graph.combine_with(Op::AND, value, mode.mask() >> back)),
        _ => {
            let low = graph.convert(Conversion::Truncate, value, Mode::integer(mode.bits() - back as u32)?);
            Some(graph.convert(Conversion::SignExtend, low, mode))
        }
    }
}

/// x >> k => 0 if no set bit stays, and a shift of a known zero sign brings in zeros
fn shift_known_bits(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let (Binary { left, right }, mode) = (graph.pair(shift), Some(graph.mode(shift)).filter(|&mode| is_word(mode))?);
    let known = KnownBits::of(graph, left);
    if graph.op(shift) == Op::SAR {
        return known.is_non_negative(mode).then(|| graph.combine(Op::SHR, left, right));
    }
    let (_, count) = shifted(graph, shift, Op::SHR)?;
    (known.possible(mode) >> count == 0).then(|| graph.constant(mode, 0))
}

/// (x & c) >> k => (x >> k) & (c >> k), where it meets other shifts and masks
fn shift_inside_mask(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let (and, count) = shifted(graph, shift, Op::SHR).filter(|_| !graph.state().contains(State::NORMALISATION2))?;
    let (value, mask) = graph.with_constant(and, Op::AND)?;
    let value = graph.combine_with(Op::SHR, value, count);
    Some(graph.combine_with(Op::AND, value, mask >> count))
}

/// (x << k) & c => (x & (c >> k)) << k, where an address mode can scale by it
fn shift_outside_mask(graph: &mut Graph, and: NodeId) -> Option<NodeId> {
    let (shift, mask) = by_constant(graph, and, Op::AND).filter(|_| graph.state().contains(State::NORMALISATION2))?;
    let (value, count) = shifted(graph, shift, Op::SHL).filter(|&(_, count)| count <= 3 && mask >> 31 == 0)?;
    let masked = graph.combine_with(Op::AND, value, mask >> count);
    Some(graph.combine_with(Op::SHL, masked, count))
}

/// (x << n) | (x >> (width - n)) => x rotated by n
fn rotate(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let shifts = |pair: Binary| Some((graph.binary(pair.left, Op::SHL)?, graph.binary(pair.right, Op::SHR)?));
    let (up, down) = graph.pair(node).both_orders().into_iter().find_map(shifts)?;
    let width = u128::from(graph.mode(node).bits());
    if up.left != down.left || !graph.mode(node).is_integer() {
        return None;
    }
    let is_opposite = |count, other| match graph.op(other) {
        Op::NEG => modulo(graph, graph.input(other, 0), width) == count,
        Op::SUB => {
            modulo(graph, graph.input(other, 1), width) == count
                && graph.constant_bits(graph.input(other, 0)).is_some_and(|whole| whole % width == 0)
        }
        _ => false,
    };
    let (left, right) = (modulo(graph, up.right, width), modulo(graph, down.right, width));
    let rotates = match (graph.constant_bits(up.right), graph.constant_bits(down.right)) {
        (Some(up), Some(down)) => up.checked_add(down) == Some(width),
        // With a count of zero both shifts give x, which only Or leaves alone.
        _ => graph.op(node) == Op::OR && (is_opposite(left, right) || is_opposite(right, left)),
    };
    let count = rotates.then(|| graph.resize(Conversion::ZeroExtend, left, graph.mode(node)))?;
    Some(graph.combine(Op::ROTL, up.left, count))
}

/// The simplest value that equals a count modulo a width.
fn modulo(graph: &GraphView, count: NodeId, width: u128) -> NodeId {
    let inner = |&count: &NodeId| match graph.op(count) {
        Op::AND => by_constant(graph, count, Op::AND).filter(|&(_, mask)| !mask % width == 0).map(|it| it.0),
        Op::CONV => Some(graph.input(count, 0)).filter(|&source| graph.mode(source).is_integer()),
        _ => None,
    };
    std::iter::successors(Some(count), inner).take(6).last().unwrap_or(count)
}

/// (low | high << k) >> k => high, if low is narrower than k bits and high loses none
fn shift_out_part(graph: &mut Graph, shift: NodeId) -> Option<NodeId> {
    let (whole, count) = shifted(graph, shift, Op::SHR)?;
    let bits = |part| Some(u128::from(graph.mode(graph.converted(part, Conversion::ZeroExtend)?).bits()));
    graph.binary(whole, Op::OR)?.both_orders().into_iter().find_map(|Binary { left: low, right }| {
        let (high, _) = shifted(graph, right, Op::SHL).filter(|&(_, up)| up == count)?;
        (bits(low)? <= count && bits(high)? + count <= graph.mode(shift).bits().into()).then_some(high)
    })
}

/// For each byte of a value, the byte of one source that it holds, or nothing if it is zero.
type Bytes = [Option<u8>; 8];

/// Shifts and masks that reverse the bytes of x => Bswap(x)
fn byte_swap(graph: &mut Graph, or: NodeId) -> Option<NodeId> {
    let mode = Some(graph.mode(or)).filter(|mode| matches!(mode, Mode::I32 | Mode::I64))?;
    graph.inputs(or).find(|&input| graph.op(input) == Op::OR)?;
    let (source, bytes) = trace_bytes(graph, or, &mut 32)?;
    let is_reversed = (0..mode.bytes() as u8).rev().zip(bytes).all(|(wanted, byte)| byte == Some(wanted));
    is_reversed.then(|| graph.apply(Op::BSWAP, source))
}

fn trace_bytes(graph: &GraphView, node: NodeId, budget: &mut u32) -> Option<(NodeId, Bytes)> {
    *budget = budget.checked_sub(1)?;
    let (op, len) = (graph.op(node), graph.mode(node).bytes() as usize);
    let gather = |byte: &dyn Fn(usize) -> Option<u8>| std::array::from_fn(|at| (at < len).then(|| byte(at)).flatten());
    if let Some(Binary { left, right }) = graph.binary(node, Op::OR) {
        let (source, first) = trace_bytes(graph, left, budget)?;
        let (_, second) = trace_bytes(graph, right, budget).filter(|&(other, _)| other == source)?;
        let is_disjoint = first.iter().zip(second).all(|(first, second)| first.is_none() || second.is_none());
        return is_disjoint.then(|| (source, gather(&|at| first[at].or(second[at]))));
    }
    if !matches!(op, Op::AND | Op::SHL | Op::SHR) {
        return Some((node, gather(&|at| Some(at as u8))));
    }
    let (value, constant) = graph.with_constant(node, op)?;
    let (masks, distance) = (constant.to_le_bytes(), (constant / 8) as usize);
    let is_whole = if op == Op::AND { masks.iter().all(|mask| matches!(mask, 0 | 0xff)) } else { constant % 8 == 0 };
    let (source, bytes) = is_whole.then(|| trace_bytes(graph, value, budget))??;
    let moved = gather(&|at| match op {
        Op::AND => bytes[at].filter(|_| masks[at] != 0),
        Op::SHL => bytes[at.checked_sub(distance)?],
        _ => *bytes.get(at.checked_add(distance)?)?,
    });
    Some((source, moved))
}
