//! Assignments on their way to and from a snapshot.

use firn_schema::{AssignedValue, Assignment, Assignments, NO_INDEX, Origin};

use super::caller_of;
use crate::ir::{Graph, GraphView, Index, NodeId, NodeMap, OriginId, ScopeSlot, Table};

impl GraphView<'_> {
    /// The assignments before these origins, each after its predecessor, given the numbers of the live nodes. Their
    /// variables and inlined calls keep the graph's numbers.
    pub(in crate::ir) fn freeze_assignments(&self, origins: &[OriginId], numbers: &NodeMap<u32>) -> Assignments {
        let mut frozen = Assignments {
            table: Vec::with_capacity(self.assignments().len()),
            of_origins: Vec::with_capacity(origins.len()),
        };
        let (mut places, mut new) = (vec![None; self.assignments().len()], Vec::new());
        for &origin in origins {
            let last = self.last_assignment(origin);
            let mut earlier = last;
            while let Some(index) = earlier.filter(|&index| places[index as usize].is_none()) {
                new.push(index);
                earlier = self.assignments()[index as usize].previous;
            }
            while let Some(index) = new.pop() {
                places[index as usize] = Some(frozen.table.len() as u32);
                let assignment = frozen.table.push_mut(self.assignments()[index as usize].clone());
                self.salvage(assignment, |node| numbers[node] != NO_INDEX);
                if let AssignedValue::Node(node) = &mut assignment.value {
                    *node = numbers[NodeId::new(*node as usize)];
                }
                assignment.previous = assignment.previous.and_then(|previous| places[previous as usize]);
            }
            frozen.of_origins.push(last.and_then(|last| places[last as usize]));
        }
        frozen
    }
}

impl Graph<'_> {
    /// Adds a snapshot's assignments, given where its nodes, scopes and origins went and the call that it is inlined at.
    pub(in crate::ir) fn append_assignments(
        &mut self,
        table: &[Assignment],
        first_node: u32,
        scopes: &[ScopeSlot],
        origins: &[OriginId],
        call: Option<OriginId>,
    ) {
        let first = self.assignments().len() as u32;
        let mut bare = Table::<OriginId, Option<OriginId>>::default();
        let mut entries = std::mem::take(&mut self.view.data.assignments.entries);
        entries.extend_from_slice(table);
        for assignment in &mut entries[first as usize..] {
            let call = assignment.inlined_at.map(|index| origins[index as usize]).or(call);
            let call = call.map(|call| *bare[call].get_or_insert_with(|| self.without_assignments(call)));
            assignment.inlined_at = call.map(|call| call.index() as u32);
            assignment.variable = scopes[assignment.variable as usize].index() as u32;
            assignment.previous = assignment.previous.map(|previous| first + previous);
            if let AssignedValue::Node(node) = &mut assignment.value {
                *node += first_node;
            }
        }
        self.view.data.assignments.entries = entries;
    }

    /// The same place in the source. It tells the instances of a variable apart, and keeps no assignment alive.
    fn without_assignments(&mut self, origin: OriginId) -> OriginId {
        if std::iter::successors(Some(origin), |&it| self.inlined_at(it)).all(|it| self.last_assignment(it).is_none()) {
            return origin;
        }
        let chain = std::iter::successors(Some(self.position(origin)), |&it| Some(self.position(caller_of(it)?)));
        let mut bare = None;
        for position in Vec::from_iter(chain).into_iter().rev() {
            let inlined_at = bare.map_or(NO_INDEX, |call: OriginId| call.index() as u32);
            bare = Some(self.intern_position(Origin { inlined_at, ..position }));
        }
        bare.unwrap_or(origin)
    }
}
