//! Expresses every scalar conversion between integers and floats by the signed 32-bit and 64-bit ones.

use bevy_ecs::system::Res;

use super::{lower_nodes, lowered};
use crate::ir::{Cfg, Conversion::*, Graph, Mode, NodeId, Op, Pass, Relation, State, system};

/// Runs once the conversions that need library calls are gone.
pub const LOWER_FLOAT_CONVERSIONS: Pass =
    Pass::new("lower-float-conversions", "Turns unsigned and narrow float conversions into signed ones", || {
        system(lower)
    })
    .required()
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| [Mode::F32, Mode::F64, Mode::F80].into_iter().any(|mode| graph.may_contain_mode(mode)));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    lower_nodes(&mut graph, &cfg, lowered("float-conversion"), by_signed_conversion);
}

fn by_signed_conversion(graph: &mut Graph, conv: NodeId) -> Option<NodeId> {
    let value = graph.unary(conv, Op::CONV).filter(|&value| !graph.mode(value).is_vector())?;
    let (from, to) = (graph.mode(value), graph.mode(conv));
    let holding = |mode: Mode| if mode == Mode::I32 { Mode::I64 } else { Mode::I32 };
    Some(match graph.attr(conv).conversion() {
        UnsignedToFloat if from == Mode::I64 => from_unsigned_word(graph, value, to),
        FloatToUnsigned if to == Mode::I64 => to_unsigned_word(graph, value),
        SignedToFloat if from.bits() >= 32 => return None,
        FloatToSigned if to.bits() >= 32 => return None,
        conversion @ (SignedToFloat | UnsignedToFloat) => {
            let extension = if conversion == SignedToFloat { SignExtend } else { ZeroExtend };
            let wide = graph.convert(extension, value, holding(from));
            graph.convert(SignedToFloat, wide, to)
        }
        FloatToSigned | FloatToUnsigned => {
            let wide = graph.convert(FloatToSigned, value, holding(to));
            graph.convert(Truncate, wide, to)
        }
        _ => return None,
    })
}

fn power_of_two(graph: &mut Graph, mode: Mode, exponent: u128) -> NodeId {
    let bits = match mode {
        Mode::F32 => (127 + exponent) << 23,
        Mode::F64 => (1023 + exponent) << 52,
        _ => (16383 + exponent) << 64 | 1 << 63,
    };
    graph.constant(mode, bits)
}

fn from_unsigned_word(graph: &mut Graph, value: NodeId, mode: Mode) -> NodeId {
    if mode == Mode::F64 {
        // Both halves are exact, so only their sum is rounded.
        let halves = [graph.combine_with(Op::SHR, value, 32), graph.combine_with(Op::AND, value, u32::MAX.into())];
        let [high, low] = halves.map(|half| graph.convert(SignedToFloat, half, mode));
        let weight = power_of_two(graph, mode, 32);
        let high = graph.combine(Op::FMUL, high, weight);
        return graph.combine(Op::FADD, high, low);
    }
    let zero = graph.integer(Mode::I64, 0);
    let is_large = graph.compare(Relation::LESS, value, zero);
    if mode == Mode::F80 {
        let (signed, range) = (graph.convert(SignedToFloat, value, mode), power_of_two(graph, mode, 64));
        let corrected = graph.combine(Op::FADD, signed, range);
        return graph.mux(is_large, corrected, signed);
    }
    // The lowest bit is kept in the half, where it decides the rounding just as it would have in the whole.
    let (half, lowest) = (graph.combine_with(Op::SHR, value, 1), graph.combine_with(Op::AND, value, 1));
    let half = graph.combine(Op::OR, half, lowest);
    let positive = graph.mux(is_large, half, value);
    let float = graph.convert(SignedToFloat, positive, mode);
    let doubled = graph.combine(Op::FADD, float, float);
    graph.mux(is_large, doubled, float)
}

fn to_unsigned_word(graph: &mut Graph, value: NodeId) -> NodeId {
    let limit = power_of_two(graph, graph.mode(value), 63);
    let is_large = graph.compare(Relation::GREATER_EQUAL, value, limit);
    let excess = graph.combine(Op::FSUB, value, limit);
    let excess = graph.convert(FloatToSigned, excess, Mode::I64);
    let (large, small) = (graph.combine_with(Op::XOR, excess, 1 << 63), graph.convert(FloatToSigned, value, Mode::I64));
    graph.mux(is_large, large, small)
}
