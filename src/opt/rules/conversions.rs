//! Chains of conversions, and arithmetic that C widens only to narrow it again.

use super::{algebra, by_constant, normalize, rule_set};
use crate::ir::{
    Binary, Conversion,
    Conversion::*,
    Graph, GraphView, Mode, NodeFlags, NodeId, Op, Relation, RuleSet,
    values::known_bits::{KnownBits, is_word},
};

pub const RULES: RuleSet = rule_set(
    "conversions",
    "Merges conversions and narrows arithmetic",
    &[
        algebra("convert-twice", &[Op::CONV], convert_twice),
        normalize("truncate-to-boolean", &[Op::CONV], truncate_to_boolean),
        algebra("extend-truncated", &[Op::CONV], extend_truncated),
        algebra("extend-without-sign", &[Op::CONV], extend_without_sign),
        algebra("narrow-arithmetic", &[Op::CONV], narrow_arithmetic),
        algebra("mask-extension", &[Op::AND], mask_extension),
        algebra("freeze-frozen", &[Op::FREEZE], freeze_frozen),
        algebra("extract-inserted", &[Op::EXTRACT], extract_inserted),
    ],
);

/// The conversion and operand of a Conv between scalars.
pub(super) fn scalar_conversion(graph: &GraphView, node: NodeId) -> Option<(Conversion, NodeId)> {
    let value = graph.unary(node, Op::CONV).filter(|&value| !graph.mode(value).is_vector())?;
    Some((graph.attr(node).conversion(), value)).filter(|_| !graph.mode(node).is_vector())
}

/// The kind and operand of an extension.
pub(super) fn extension(graph: &GraphView, node: NodeId) -> Option<(Conversion, NodeId)> {
    scalar_conversion(graph, node).filter(|(conversion, _)| matches!(conversion, ZeroExtend | SignExtend))
}

/// Two conversions => one or none
fn convert_twice(graph: &mut Graph, conv: NodeId) -> Option<NodeId> {
    let (inner, mode) = (graph.input(conv, 0), graph.mode(conv));
    if let Some(value) = graph.converted(inner, Bitcast).filter(|_| graph.converted(conv, Bitcast).is_some()) {
        let skips_pointer = [mode, graph.mode(value)].contains(&Mode::Ptr) && mode != graph.mode(value);
        return (!skips_pointer).then(|| graph.convert(Bitcast, value, mode));
    }
    let ((first, value), (second, _)) = (scalar_conversion(graph, inner)?, scalar_conversion(graph, conv)?);
    match (first, second) {
        (Truncate, Truncate) | (ZeroExtend, ZeroExtend | SignExtend) | (SignExtend, SignExtend) => {
            Some(graph.convert(first, value, mode))
        }
        (ZeroExtend | SignExtend, Truncate) => Some(graph.resize(first, value, mode)),
        (Resize, Resize) if graph.mode(value) == mode && mode < graph.mode(inner) => Some(value),
        _ => None,
    }
}

/// The lowest bit as a boolean => x & 1 != 0
fn truncate_to_boolean(graph: &mut Graph, conv: NodeId) -> Option<NodeId> {
    let value = graph.converted(conv, Truncate).filter(|_| graph.mode(conv) == Mode::Bool)?;
    let is_bit = graph.flags(conv).contains(NodeFlags::NO_UNSIGNED_WRAP);
    let bit = if is_bit { value } else { graph.combine_with(Op::AND, value, 1) };
    let zero = graph.constant(graph.mode(value), 0);
    Some(graph.compare(Relation::NOT_EQUAL, bit, zero))
}

/// zext(trunc(x)) => x, if the truncation loses only zeros; and zext(b != 0) => b, if b is 0 or 1
fn extend_truncated(graph: &mut Graph, conv: NodeId) -> Option<NodeId> {
    let narrow = graph.converted(conv, ZeroExtend)?;
    let value = graph.converted(narrow, Truncate).or_else(|| {
        let (value, bound) = graph.with_constant(narrow, Op::CMP)?;
        (bound == 0 && graph.attr(narrow).relation() == Relation::NOT_EQUAL).then_some(value)
    })?;
    let mode = Some(graph.mode(value)).filter(|&mode| is_word(mode) && mode.is_integer())?;
    let fits = u128::from(KnownBits::of(graph, value).possible(mode)) <= graph.mode(narrow).mask();
    fits.then(|| graph.resize(ZeroExtend, value, graph.mode(conv)))
}

/// sext(x) => zext(x), and an unsigned conversion to float => the signed one, if x is not negative
fn extend_without_sign(graph: &mut Graph, conv: NodeId) -> Option<NodeId> {
    let (conversion, value) = scalar_conversion(graph, conv)?;
    let cheaper = match conversion {
        SignExtend => ZeroExtend,
        UnsignedToFloat => SignedToFloat,
        _ => return None,
    };
    let is_non_negative = KnownBits::of(graph, value).is_non_negative(graph.mode(value));
    is_non_negative.then(|| graph.convert(cheaper, value, graph.mode(conv)))
}

/// Whether truncating a value takes no new conversion.
fn narrows_freely(graph: &GraphView, value: NodeId, mode: Mode, depth: u32) -> bool {
    match graph.op(value) {
        Op::CONST => true,
        Op::CONV => extension(graph, value).is_some_and(|(_, narrow)| graph.mode(narrow) <= mode),
        _ if depth == 0 => false,
        Op::ADD | Op::SUB | Op::AND | Op::OR | Op::XOR | Op::NEG | Op::NOT | Op::MUL => {
            (graph.op(value) != Op::MUL || mode >= Mode::I32)
                && graph.inputs(value).all(|input| narrows_freely(graph, input, mode, depth - 1))
        }
        Op::SHL => by_constant(graph, value, Op::SHL)
            .is_some_and(|(input, count)| count < mode.bits().into() && narrows_freely(graph, input, mode, depth - 1)),
        _ => false,
    }
}

/// trunc(ext(x) + ext(y)) => x + y, and trunc(x & c) or trunc(x | y << k) => trunc(x) if that is all that is left
fn narrow_arithmetic(graph: &mut Graph, conv: NodeId) -> Option<NodeId> {
    let mode = graph.mode(conv);
    let wide = graph.converted(conv, Truncate).filter(|_| mode.is_integer())?;
    if let Some((value, _)) = graph.with_constant(wide, Op::AND).filter(|&(_, mask)| !mask & mode.mask() == 0) {
        return Some(graph.convert(Truncate, value, mode));
    }
    let is_above =
        |pair: &Binary| by_constant(graph, pair.right, Op::SHL).is_some_and(|(_, count)| count >= mode.bits().into());
    if let Some(pair) = graph.binary(wide, Op::OR).and_then(|pair| pair.both_orders().into_iter().find(is_above)) {
        return Some(graph.convert(Truncate, pair.left, mode));
    }
    let op = graph.op(wide);
    if matches!(op, Op::CONST | Op::CONV) || !narrows_freely(graph, wide, mode, 2) {
        return None;
    }
    let left = graph.convert(Truncate, graph.input(wide, 0), mode);
    if graph.input_count(wide) == 1 {
        return Some(graph.apply(op, left));
    }
    let right = graph.convert(Truncate, graph.input(wide, 1), mode);
    Some(graph.combine(op, left, right))
}

/// sext(x) & c => zext(x) & c, if c has no bit of the extension
fn mask_extension(graph: &mut Graph, and: NodeId) -> Option<NodeId> {
    let (extended, mask) = by_constant(graph, and, Op::AND)?;
    let value = graph.converted(extended, SignExtend).filter(|&value| mask <= graph.mode(value).mask())?;
    let extended = graph.convert(ZeroExtend, value, graph.mode(and));
    Some(graph.combine_with(Op::AND, extended, mask))
}

/// Freeze of what cannot be poison => the value
fn freeze_frozen(graph: &mut Graph, freeze: NodeId) -> Option<NodeId> {
    Some(graph.input(freeze, 0)).filter(|&value| matches!(graph.op(value), Op::FREEZE | Op::LOCAL | Op::SYM_CONST))
}

/// A lane of an Insert => the inserted scalar, or that lane of the vector before
fn extract_inserted(graph: &mut Graph, extract: NodeId) -> Option<NodeId> {
    let insert = graph.input(extract, 0);
    let Binary { left: vector, right: scalar } = graph.binary(insert, Op::INSERT)?;
    let is_same_lane = graph.attr(insert).bits == graph.attr(extract).bits;
    Some(if is_same_lane { scalar } else { graph.build(graph.describe(extract, &[vector])) })
}
