//! Cuts a stack variable into pieces such that every access covers whole pieces.

use super::bytes::{can_extract, is_divisible};
use crate::{
    analysis::{
        alias::{access_mode, access_size, fixed_step},
        outs::Outs,
    },
    ir::{GraphView, Mode, NodeId, Op},
};

/// More pieces than this would only crowd the registers.
const MAX_PIECES: usize = 64;
/// Bytes that are only ever copied are better moved as a block, if there are more than this.
const MAX_COPIED_BYTES: u64 = 64;

/// A node that touches a variable, and where.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub node: NodeId,
    pub offset: u64,
    pub size: u64,
}

/// A part of a variable that one value can hold.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: u64,
    pub mode: Mode,
}

impl Piece {
    /// The offset just past it.
    pub fn end(self) -> u64 {
        self.offset + u64::from(self.mode.bytes())
    }

    /// The number of the lane that a load reads, if this is a vector whose lanes of that size are cheap to get at.
    pub fn lane_read_by(self, graph: &GraphView, touch: Touch) -> Option<u32> {
        let is_scalar_load = graph.op(touch.node) == Op::LOAD && is_divisible(graph.mode(touch.node));
        let start = touch.offset.checked_sub(self.offset).filter(|_| touch.offset < self.end())?;
        (self.mode.is_vector() && is_scalar_load && matches!(touch.size, 4 | 8) && start.is_multiple_of(touch.size))
            .then(|| (start / touch.size) as u32)
    }
}

/// The accesses to a Local that is only used at fixed offsets, lifetime markers included, unless one is out of bounds.
pub fn touches(graph: &GraphView, outs: &Outs, local: NodeId) -> Option<Vec<Touch>> {
    let (total, mut touches, mut pointers) = (graph.attr(local).bits, Vec::new(), vec![(local, 0i64)]);
    while let Some((pointer, offset)) = pointers.pop() {
        for node in outs.users(pointer) {
            if let Some(step) = fixed_step(graph, node) {
                pointers.push((node, offset.checked_add(step)?));
            } else if is_marker(graph, node) {
                touches.push(Touch { node, offset: 0, size: total });
            } else {
                let (offset, size) = (u64::try_from(offset).ok()?, access_size(graph, node));
                touches.push((offset.checked_add(size)? <= total).then_some(Touch { node, offset, size })?);
            }
        }
    }
    Some(touches)
}

/// Whether a node begins or ends a variable's lifetime.
pub fn is_marker(graph: &GraphView, node: NodeId) -> bool {
    matches!(graph.op(node), Op::LIFE_START | Op::LIFE_END)
}

/// The pieces for these accesses, in order, unless the variable is better left in memory.
pub fn cut(graph: &GraphView, touches: &[Touch]) -> Option<Vec<Piece>> {
    let of = |ops: &'static [Op]| touches.iter().filter(move |touch| ops.contains(&graph.op(touch.node)));
    let piece = |touch: &Touch| Piece { offset: touch.offset, mode: access_mode(graph, touch.node) };
    let vectors = Vec::from_iter(of(&[Op::STORE]).map(piece).filter(|it| it.mode.is_vector()).take(MAX_PIECES));
    let is_lane = |touch: &Touch| vectors.iter().any(|vector| vector.lane_read_by(graph, *touch).is_some());
    let mut typed: Vec<Piece> = of(&[Op::LOAD, Op::STORE]).filter(|touch| !is_lane(touch)).map(piece).collect();
    // Where modes compete for the same bytes, the last in this order wins: pointers and floats over integers.
    typed.sort_unstable_by_key(|piece| (piece.offset, piece.mode));
    typed.dedup_by_key(|piece| (piece.offset, piece.mode));
    let mut copied: Vec<_> = of(&[Op::COPY_B, Op::FILL]).map(|it| (it.offset, it.offset + it.size)).collect();
    copied.sort_unstable();
    copied.dedup();
    if typed.len() + copied.len() > 4 * MAX_PIECES {
        return None;
    }
    let pieces = cut_ranges(&typed, &copied);
    let fits = |access: &Piece| {
        let covered = within(pieces.as_deref().unwrap_or_default(), access.offset, access.mode.bytes().into());
        let has_integer = |piece: &Piece| Mode::integer(piece.mode.bits()).is_some();
        matches!(covered, [only] if can_extract(only.mode, access.mode))
            || is_divisible(access.mode) && covered.iter().all(has_integer)
    };
    let has_constant_byte = |fill: &Touch| graph.op(graph.input(fill.node, 2)) == Op::CONST;
    (typed.iter().all(fits) && of(&[Op::FILL]).all(has_constant_byte)).then_some(pieces?)
}

/// Cuts at both ends of every range, and then as far as it takes for each piece to have a mode.
pub fn cut_ranges(typed: &[Piece], copied: &[(u64, u64)]) -> Option<Vec<Piece>> {
    let ranges = typed.iter().map(|piece| (piece.offset, piece.end())).chain(copied.iter().copied());
    let mut cuts: Vec<u64> = ranges.flat_map(|(start, end)| [start, end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let (mut pieces, mut untyped_bytes) = (Vec::new(), 0);
    for &[start, end] in cuts.array_windows() {
        if let Some(&exact) = typed.iter().rfind(|piece| (piece.offset, piece.end()) == (start, end)) {
            pieces.push(exact);
            continue;
        }
        if !typed.iter().any(|piece| (piece.offset..piece.end()).contains(&start)) {
            if !copied.iter().any(|&(from, to)| (from..to).contains(&start)) {
                continue;
            }
            untyped_bytes += end - start;
            if untyped_bytes > MAX_COPIED_BYTES {
                return None;
            }
        }
        let mut offset = start;
        while offset < end {
            let size = 1 << (end - offset).ilog2().min((offset | 8).trailing_zeros());
            pieces.push(Piece { offset, mode: Mode::integer(8 * size)? });
            offset += u64::from(size);
        }
    }
    (pieces.len() <= MAX_PIECES).then_some(pieces)
}

/// The positions of the pieces that begin within a range.
pub fn positions(pieces: &[Piece], offset: u64, size: u64) -> std::ops::Range<usize> {
    pieces.partition_point(|piece| piece.offset < offset)..pieces.partition_point(|piece| piece.offset < offset + size)
}

/// The pieces that begin within a range.
pub fn within(pieces: &[Piece], offset: u64, size: u64) -> &[Piece] {
    &pieces[positions(pieces, offset, size)]
}
