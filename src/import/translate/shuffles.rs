//! `shufflevector`, whose result may be longer or shorter than its operands.

use super::{Datum, Translator, vectors::form_of};
use crate::{
    import::{
        body::{Operand, Value},
        types::{Type, VectorForm},
    },
    ir::{Mode, NodeId, Op, Sources},
};

/// A lane of one of several vectors.
#[derive(Clone, Copy)]
struct Source {
    vector: usize,
    lane: u32,
}

/// The different items in the order of their first appearance.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        seen.extend(Some(item).filter(|item| !seen.contains(item)));
        seen
    })
}

impl Translator<'_, '_> {
    pub(super) fn shuffle_instruction(&mut self, left: &Datum, right: Operand, mask: Operand) -> Datum {
        let sources: Vec<Option<u32>> = match mask.value {
            Value::Elements(lanes) => {
                let limit = 2 * u64::from(left.lane_count());
                let source =
                    |lane: &Operand| lane.unsigned().filter(|&source| source < limit).map(|source| source as u32);
                self.body.operands(lanes).iter().map(source).collect()
            }
            _ => vec![Some(0); mask.ty.lane_count().unwrap_or(1).into()],
        };
        let right = self.operand(right);
        self.shuffle(left, &right, &sources)
    }

    /// The lanes of a vector from one on.
    pub(super) fn lane_range(&mut self, vector: &Datum, first: u32, count: u32) -> Datum {
        self.shuffle(vector, vector, &Vec::from_iter((first..first + count).map(Some)))
    }

    /// Picks lanes from `left` and then `right`.
    pub(super) fn shuffle(&mut self, left: &Datum, right: &Datum, sources: &[Option<u32>]) -> Datum {
        let (ty, count) = (Type::Vector(left.lane(), sources.len() as u16), left.lane_count());
        let whole = match (left.form(), form_of(ty)) {
            (Some(VectorForm::Native(from, parts)), Some(VectorForm::Native(mode, _))) => {
                let vectors = [&left.parts[..], &right.parts].concat();
                let locate = |source: u32| Source {
                    vector: (source / count * parts + source % count / from.lanes()) as usize,
                    lane: source % count % from.lanes(),
                };
                let located = Vec::from_iter(sources.iter().map(|source| source.map(locate)));
                let parts =
                    located.chunks(mode.lanes() as usize).map(|sources| self.shuffle_part(mode, &vectors, sources));
                parts.collect::<Option<_>>().map(|parts| Datum { ty, parts })
            }
            (Some(VectorForm::Mask(_)), Some(VectorForm::Mask(_))) => self.shuffle_masks([left, right], sources, ty),
            _ => None,
        };
        whole.unwrap_or_else(|| {
            let lane = |source: &Option<u32>| match *source {
                Some(source) => self.lane(if source < count { left } else { right }, source % count),
                None => self.undefined(Type::Scalar(left.lane())),
            };
            let lanes = Vec::from_iter(sources.iter().map(lane));
            self.join_lanes(ty, &lanes)
        })
    }

    /// One vector of a result, if its lanes come from no more than two vectors' worth of the operands.
    fn shuffle_part(&mut self, mode: Mode, vectors: &[NodeId], sources: &[Option<Source>]) -> Option<NodeId> {
        let from = self.graph.mode(vectors[0]);
        let piece = from.with_bytes(from.bytes().min(mode.bytes()));
        let piece_of = |source: &Source| (source.vector, source.lane / piece.lanes());
        let (used, per_operand) = (distinct(sources.iter().flatten().map(piece_of)), mode.lanes() / piece.lanes());
        if used.len() > 2 * per_operand as usize {
            let wider = (from != piece).then(|| self.shuffle_part(from, vectors, sources))??;
            return Some(self.graph.subvector(wider, mode, 0));
        }
        let mut operands =
            Vec::from_iter(used.iter().map(|&(vector, number)| self.graph.subvector(vectors[vector], piece, number)));
        operands.resize(2 * per_operand as usize, self.graph.undef(piece));
        while operands.len() > 2 {
            operands = operands.chunks(2).map(|pair| self.joined(pair[0], pair[1])).collect();
        }
        let place = |source: Source| {
            let position = used.iter().position(|&used| used == piece_of(&source))? as u32;
            Some((position * piece.lanes() + source.lane % piece.lanes()) as u8)
        };
        let sources: Sources = sources.iter().map(|&source| place(source?)).collect();
        let is_in_place = sources.iter().zip(0..).all(|(source, own)| source.is_none_or(|source| source == own));
        Some(if is_in_place { operands[0] } else { self.graph.shuffle(operands[0], operands[1], &sources) })
    }

    fn joined(&mut self, low: NodeId, high: NodeId) -> NodeId {
        let mode = self.graph.mode(low);
        match self.graph.op(low) {
            Op::UNDEF if low == high => self.graph.undef(mode.with_bytes(2 * mode.bytes())),
            _ => self.graph.concat(low, high),
        }
    }
}
