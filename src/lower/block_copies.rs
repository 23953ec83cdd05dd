//! Turns CopyB and Fill into loads and stores if they are small, and into library calls if not.

use bevy_ecs::system::Res;

use super::{lower_nodes, lowered, may_contain_any};
use crate::ir::{Access, Cfg, Conversion, Graph, Mode, NodeId, Op, Pass, PassOption, State, system};

const INLINE_BYTES: PassOption =
    PassOption { name: "inline-bytes", default: 128, summary: "The largest size that becomes loads and stores" };

/// Sixteen bytes move at a time.
pub const LOWER_BLOCK_COPIES: Pass =
    Pass::new("lower-block-copies", "Turns CopyB and Fill into loads and stores, or calls", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .options(&[INLINE_BYTES])
        .only_if(|graph| may_contain_any(graph, &[Op::COPY_B, Op::FILL]));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    let limit = graph.option(&INLINE_BYTES).clamp(0, 4096) as u64;
    lower_nodes(&mut graph, &cfg, lowered("block-copy"), |graph, node| match graph.op(node) {
        Op::COPY_B | Op::FILL if graph.attr(node).bits > limit => Some(call_library(graph, node)),
        Op::COPY_B | Op::FILL => Some(expand(graph, node)),
        _ => None,
    });
}

fn call_library(graph: &mut Graph, node: NodeId) -> NodeId {
    let (name, source) = match (graph.op(node), graph.operand(node, 1)) {
        (Op::FILL, byte) => ("memset", graph.convert(Conversion::ZeroExtend, byte, Mode::I32)),
        (_, from) => ("memcpy", from),
    };
    let size = graph.constant(Mode::I64, graph.attr(node).bits.into());
    let call = graph.call_runtime(graph.input(node, 0), name, &[graph.operand(node, 0), source, size], &[Mode::Ptr]);
    graph.new_proj(call, 0, Mode::Memory)
}

fn expand(graph: &mut Graph, node: NodeId) -> NodeId {
    let (mut memory, to, source) = (graph.input(node, 0), graph.operand(node, 0), graph.operand(node, 1));
    let whole = Access { alias_class: None, ..graph.attr(node).access() };
    let is_fill = graph.op(node) == Op::FILL;
    // Overlapping loads of bytes that were just stored would stall, so only fills overlap.
    for (offset, mode) in pieces(graph.attr(node).bits, is_fill && whole.is_plain()) {
        let value;
        let access = whole.at_offset(offset);
        if is_fill {
            value = piece_of_fill(graph, source, mode);
        } else {
            let from = graph.offset(source, offset as i64);
            (memory, value) = graph.load(memory, from, mode, access);
        }
        let to = graph.offset(to, offset as i64);
        memory = graph.store(memory, to, value, access);
    }
    memory
}

/// The offsets and modes of accesses that cover `size` bytes. The last may reach back over its predecessor.
fn pieces(size: u64, may_overlap: bool) -> impl Iterator<Item = (u64, Mode)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let rest = size.checked_sub(done).filter(|&rest| rest > 0)?.min(16);
        let covering = rest.next_power_of_two();
        let bytes = if may_overlap && covering <= size { covering } else { 1 << rest.ilog2() };
        done = size.min(done + bytes);
        Some((done - bytes, Mode::integer(8 * bytes as u32).filter(|_| bytes < 16).unwrap_or(Mode::I64x2)))
    })
}

/// Pieces of every size share one product.
fn piece_of_fill(graph: &mut Graph, byte: NodeId, mode: Mode) -> NodeId {
    if graph.op(byte) == Op::CONST {
        return graph.repeat_byte(byte, mode);
    }
    let word = graph.repeat_byte(byte, Mode::I64);
    if mode != Mode::I64x2 {
        return graph.convert(Conversion::Truncate, word, mode);
    }
    super::halves::to_vector(graph, word, word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_exactly_the_block() {
        for (size, may_overlap) in (0..70).flat_map(|size| [(size, false), (size, true)]) {
            let mut writes = vec![0; size as usize];
            for (offset, mode) in pieces(size, may_overlap) {
                writes[offset as usize..][..mode.bytes() as usize].iter_mut().for_each(|count| *count += 1);
            }
            assert!(writes.iter().all(|&count| count == 1 || may_overlap && count == 2), "{size}: {writes:?}");
        }
    }
}
