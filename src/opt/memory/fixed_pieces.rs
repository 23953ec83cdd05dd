//! Finds the pieces of replaced stack variables that only ever hold one value, which a debugger can then show.

use std::{collections::BTreeMap, ops::Range};

use hashbrown::HashMap;

use super::pieces::Piece;
use crate::ir::{Graph, GraphView, Mode, NodeId, Op};

#[derive(Default)]
struct History {
    end: u64,
    /// The block in which its lifetime last began.
    born_in: Option<NodeId>,
    writes: u32,
    value: Option<NodeId>,
}

/// What happens to each piece, by variable and offset.
#[derive(Default)]
pub struct Writes(HashMap<NodeId, BTreeMap<u64, History>>);

impl Writes {
    /// Takes the writes and lifetime markers of each block in the order in which they run.
    pub fn note(
        &mut self,
        graph: &GraphView,
        local: NodeId,
        piece: Piece,
        op: Op,
        block: NodeId,
        value: Option<NodeId>,
    ) {
        let history = self.0.entry(local).or_default().entry(piece.offset).or_default();
        history.end = piece.end();
        match op {
            Op::LIFE_START => history.born_in = Some(block),
            Op::LIFE_END => {}
            _ => {
                // In a loop, the node may be computed again while the piece keeps an older value of it.
                let is_current = !graph.may_have_cycles() || block == graph.entry() || history.born_in == Some(block);
                history.writes += 1;
                history.value =
                    value.filter(|&it| piece.mode != Mode::F80 && (is_current || graph.op(it) == Op::CONST));
            }
        }
    }

    pub fn tell_debugger(self, graph: &mut Graph) {
        let fixed = |(start, it): (u64, History)| Some((start..it.end, it.value.filter(|_| it.writes == 1)?));
        let pieces: HashMap<NodeId, Vec<(Range<u64>, NodeId)>> =
            self.0.into_iter().map(|(local, pieces)| (local, pieces.into_iter().filter_map(fixed).collect())).collect();
        graph.assign_pieces(|local| pieces.get(&local).map(Vec::as_slice));
    }
}
