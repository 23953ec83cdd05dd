//! Keeps assignments true when a stack variable no longer holds what the source says.

use std::ops::Range;

use firn_schema::{AssignedValue, Assignment, DebugStep, Derivation};

use super::{assigned_node, forget};
use crate::ir::{Graph, GraphView, NodeId, Op};

impl GraphView<'_> {
    /// The stack variable in which an assignment's bytes are, and which of its bytes they are.
    fn bytes_in_local(&self, assignment: &Assignment) -> Option<(NodeId, Range<u64>)> {
        let mut assignment = assignment.derivation.is_address.then(|| assignment.clone())?;
        self.salvage(&mut assignment, |node| self.op(node) == Op::LOCAL);
        let add =
            |sum: u64, step: &DebugStep| if let DebugStep::Add(more) = step { sum.checked_add(*more) } else { None };
        let start = assignment.derivation.steps.iter().try_fold(0, add)?;
        Some((self.node_of(&assignment)?, start..start.checked_add(assignment.size.into())?))
    }
}

impl Graph<'_> {
    /// Says that some bytes of a stack variable may be out of date, because a write to them is dropped or put off.
    pub fn forget_bytes(&mut self, local: NodeId, bytes: Range<u64>) {
        if self.op(local) != Op::LOCAL || !self.may_search_assignments(0) {
            return;
        }
        for index in 0..self.assignments().len() {
            let Some((base, held)) = self.bytes_in_local(&self.assignments()[index]) else { continue };
            let (start, end) = (bytes.start.max(held.start), bytes.end.min(held.end));
            if base != local || start >= end {
                continue;
            }
            // What lies on either side is still there.
            let whole = self.assignments()[index].clone();
            for side in [held.start..start, end..held.end].into_iter().filter(|side| !side.is_empty()) {
                let derivation = Derivation { steps: vec![DebugStep::Add(side.start)], is_address: true };
                self.add_part(
                    index,
                    &whole,
                    side.start - held.start..side.end - held.start,
                    assigned_node(local),
                    derivation,
                );
            }
            let hole = &mut self.view.data.assignments.entries[index];
            (hole.offset, hole.size) = (whole.offset.saturating_add((start - held.start) as u32), (end - start) as u32);
            forget(hole);
        }
    }

    /// Says that stack variables are going, and which values some of their bytes have held all along.
    pub fn assign_pieces<'p>(&mut self, pieces_of: impl Fn(NodeId) -> Option<&'p [(Range<u64>, NodeId)]>) {
        if !self.may_search_assignments(0) {
            return;
        }
        for index in 0..self.assignments().len() {
            let Some((local, held)) = self.bytes_in_local(&self.assignments()[index]) else { continue };
            let Some(pieces) = pieces_of(local) else { continue };
            // The bytes are given up first, and those that are known then assigned.
            let mut whole = self.assignments()[index].clone();
            forget(&mut whole);
            self.view.data.assignments.entries[index] = whole.clone();
            for (bytes, value) in pieces.iter().filter(|(bytes, _)| held.start <= bytes.start && bytes.end <= held.end)
            {
                let earlier = self.add_assignment(self.assignments()[index].clone());
                self.view.data.assignments.entries[index] = Assignment {
                    previous: Some(earlier),
                    offset: whole.offset.saturating_add((bytes.start - held.start) as u32),
                    size: (bytes.end - bytes.start) as u32,
                    value: assigned_node(*value),
                    ..whole.clone()
                };
            }
        }
    }

    /// Puts an assignment to some of the bytes of `whole` before the one at `index`.
    fn add_part(
        &mut self,
        index: usize,
        whole: &Assignment,
        bytes: Range<u64>,
        value: AssignedValue,
        derivation: Derivation,
    ) {
        let (offset, size) = (whole.offset.saturating_add(bytes.start as u32), (bytes.end - bytes.start) as u32);
        let previous = self.assignments()[index].previous;
        let part = self.add_assignment(Assignment { previous, offset, size, value, derivation, ..whole.clone() });
        self.view.data.assignments.entries[index].previous = Some(part);
    }
}
