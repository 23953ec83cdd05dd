//! Values as the little-endian bytes that they occupy in memory.

use crate::ir::{Conversion, Graph, Mode, NodeId, Op, Sources};

/// Whether values of a mode are cheaply taken apart and put together as integers.
pub fn is_divisible(mode: Mode) -> bool {
    mode.is_integer() || matches!(mode, Mode::Ptr | Mode::F32 | Mode::F64)
}

/// Whether [`extract`] can get a value of one mode out of one of another.
pub fn can_extract(whole: Mode, part: Mode) -> bool {
    whole == part || is_divisible(whole) && is_divisible(part) || whole.is_vector() && part.is_vector()
}

fn integer_like(mode: Mode) -> Mode {
    Mode::integer(mode.bits()).expect("the mode is divisible")
}

/// What a load finds this many bytes into a stored value.
pub fn extract(graph: &mut Graph, whole: NodeId, offset: u64, mode: Mode) -> NodeId {
    if graph.mode(whole).bits() == mode.bits() {
        return graph.convert(Conversion::Bitcast, whole, mode);
    }
    if mode.is_vector() {
        return part_of_vector(graph, whole, offset as u32, mode);
    }
    let mut bits = graph.convert(Conversion::Bitcast, whole, integer_like(graph.mode(whole)));
    if offset > 0 {
        bits = graph.combine_with(Op::SHR, bits, (8 * offset).into());
    }
    let part = graph.convert(Conversion::Truncate, bits, integer_like(mode));
    graph.convert(Conversion::Bitcast, part, mode)
}

/// The scalar with this number, if a vector is read as an array of them.
pub fn lane(graph: &mut Graph, vector: NodeId, number: u32, mode: Mode) -> NodeId {
    let lanes = graph.mode(vector).with_lanes(if mode == Mode::Ptr { Mode::I64 } else { mode });
    let vector = graph.bitcast(vector, lanes);
    let value = graph.extract(vector, number);
    graph.bitcast(value, mode)
}

fn part_of_vector(graph: &mut Graph, mut whole: NodeId, offset: u32, mode: Mode) -> NodeId {
    let (number, skew) = (offset / mode.bytes(), offset % mode.bytes());
    if skew != 0 {
        let bytes = graph.bitcast(whole, graph.mode(whole).with_lanes(Mode::I8));
        let lowered = (skew..graph.mode(bytes).lanes()).map(|byte| Some(byte as u8));
        whole = graph.shuffle(bytes, bytes, &Sources::from_iter(lowered));
    }
    let part = graph.subvector(whole, graph.mode(whole).with_bytes(mode.bytes()), number);
    graph.bitcast(part, mode)
}

/// What a load finds where these values were stored at these offsets.
pub fn join(graph: &mut Graph, parts: &[(u64, NodeId)], mode: Mode) -> NodeId {
    if let &[(_, only)] = parts {
        return graph.convert(Conversion::Bitcast, only, mode);
    }
    let mut whole = None;
    for &(offset, part) in parts {
        let bits = graph.convert(Conversion::Bitcast, part, integer_like(graph.mode(part)));
        let mut bits = graph.convert(Conversion::ZeroExtend, bits, integer_like(mode));
        if offset > 0 {
            bits = graph.combine_with(Op::SHL, bits, (8 * offset).into());
        }
        whole = Some(whole.map_or(bits, |low| graph.combine(Op::OR, low, bits)));
    }
    graph.convert(Conversion::Bitcast, whole.expect("a value has bytes"), mode)
}

/// What a load finds where every byte is the same. The byte is a constant, or the mode is divisible.
pub fn repeat(graph: &mut Graph, byte: NodeId, mode: Mode) -> NodeId {
    let whole = if graph.op(byte) == Op::CONST { mode } else { integer_like(mode) };
    let repeated = graph.repeat_byte(byte, whole);
    graph.convert(Conversion::Bitcast, repeated, mode)
}
