//! Keeps assignments true when a pass copies code, so that one value of the source becomes several nodes.

use firn_schema::{NO_INDEX, Origin};
use hashbrown::HashMap;
use indexmap::IndexSet;

use super::{MOST_DEPTH, caller_of};
use crate::ir::{Graph, GraphView, Index, NodeId, Op, OriginId, Placement, node::NodeOrigin};

/// The assignments whose values are copied, or are computed from ones that are.
#[derive(Default)]
pub struct CopiedAssignments {
    values: IndexSet<NodeId, hashbrown::DefaultHashBuilder>,
    /// For each such assignment, the place of its value among those.
    places: HashMap<u32, usize>,
}

/// What stands for each of the copied values in some part of the function.
type Version = Vec<Option<NodeId>>;

/// The assignments and origins that have been made for one version.
#[derive(Default)]
struct Twins {
    assignments: HashMap<u32, u32>,
    origins: HashMap<OriginId, OriginId>,
}

impl GraphView<'_> {
    pub(super) fn is_computed_from(&self, node: NodeId, is_copied: &impl Fn(NodeId) -> bool, depth: u32) -> bool {
        is_copied(node)
            || depth > 0
                && !self.is_pinned(node)
                && self.inputs(node).any(|input| self.is_computed_from(input, is_copied, depth - 1))
    }
}

impl Graph<'_> {
    /// The first of two steps, before the uses of copied values are repaired. The graph must keep use lists.
    pub fn copied_assignments(&mut self, is_copied: impl Fn(NodeId) -> bool) -> CopiedAssignments {
        let mut copied = CopiedAssignments::default();
        if !self.may_search_assignments(0) {
            return copied;
        }
        for index in 0..self.assignments().len() {
            let node = self.node_of(&self.assignments()[index]);
            if !node.is_some_and(|node| self.is_computed_from(node, &is_copied, MOST_DEPTH)) {
                continue;
            }
            // Nobody repairs the operands of a dead node.
            let mut assignment = self.assignments()[index].clone();
            self.salvage(&mut assignment, |node| is_copied(node) || self.uses(node).next().is_some());
            if let Some(node) = self.node_of(&assignment) {
                copied.places.insert(index as u32, copied.values.insert_full(node).0);
            }
            self.view.data.assignments.entries[index] = assignment;
        }
        copied
    }

    /// The second step. `value_in` says which node stands for a value in a block, if any is known to.
    pub fn repair_assignments(
        &mut self,
        copied: CopiedAssignments,
        value_in: impl Fn(&GraphView, NodeId, NodeId) -> Option<NodeId>,
    ) {
        if copied.values.is_empty() || !self.may_search_assignments(4 * self.id_count()) {
            return;
        }
        let (versions, nodes) = self.versions(&copied, value_in);
        // The version that most nodes have keeps the old assignments.
        let mut counts = vec![0; versions.len()];
        nodes.iter().for_each(|&(.., version)| counts[version] += 1);
        let commonest = (0..versions.len()).max_by_key(|&version| counts[version]).unwrap_or_default();
        let mut twins = Vec::from_iter(versions.iter().map(|_| Twins::default()));
        for (node, origin, version) in nodes.into_iter().filter(|&(.., version)| version != commonest) {
            let twin = self.twin_origin(origin, &copied, &versions[version], &mut twins[version]);
            *self.view.nodes.row_mut(node).origin = NodeOrigin(Some(twin));
        }
        for (&index, &place) in &copied.places {
            self.assign_node(index as usize, versions[commonest][place]);
        }
    }

    /// The distinct versions, and each node that comes after a copied assignment with its origin and its version.
    fn versions(
        &self,
        copied: &CopiedAssignments,
        value_in: impl Fn(&GraphView, NodeId, NodeId) -> Option<NodeId>,
    ) -> (IndexSet<Version>, Vec<(NodeId, OriginId, usize)>) {
        const UNKNOWN: usize = 0;
        let mut versions = IndexSet::from([vec![None; copied.values.len()]]);
        let is_affected = self.origins_after(copied);
        let nodes = (0..self.id_count()).map(NodeId::new).filter(|&node| !matches!(self.op(node), Op::ID | Op::BAD));
        let nodes = nodes.filter_map(|node| Some((node, self.origin(node).filter(|it| is_affected[it.index()])?)));
        let (placed, floating): (Vec<_>, Vec<_>) =
            nodes.partition(|&(node, _)| self.placement() != Placement::Floating || self.is_pinned(node));
        // A floating node goes with the pinned ones of its line, if those agree.
        let line = |origin| (Origin { column: 0, ..self.position(origin) }, self.last_assignment(origin));
        let (mut of_block, mut of_line, mut found) = (HashMap::new(), HashMap::new(), Vec::new());
        for (node, origin) in placed {
            let block = self.block(node);
            let version = *of_block.entry(block).or_insert_with(|| match self.op(block) {
                Op::BLOCK => {
                    versions.insert_full(copied.values.iter().map(|&it| value_in(self, block, it)).collect()).0
                }
                _ => UNKNOWN,
            });
            if !floating.is_empty() && *of_line.entry(line(origin)).or_insert(version) != version {
                of_line.insert(line(origin), UNKNOWN);
            }
            found.push((node, origin, version));
        }
        let version_of = |origin| of_line.get(&line(origin)).copied().unwrap_or(UNKNOWN);
        found.extend(floating.into_iter().map(|(node, origin)| (node, origin, version_of(origin))));
        (versions, found)
    }

    /// For each origin, whether one of the copied assignments comes before it.
    fn origins_after(&self, copied: &CopiedAssignments) -> Vec<bool> {
        let mut follows: Vec<Option<bool>> = vec![None; self.assignments().len()];
        copied.places.keys().for_each(|&index| follows[index as usize] = Some(true));
        let (mut is_affected, mut path) = (Vec::<bool>::new(), Vec::new());
        for &(origin, last) in self.view.data.origins.entries() {
            let mut next = last;
            while let Some(index) = next.filter(|&index| follows[index as usize].is_none()) {
                path.push(index);
                next = self.assignments()[index as usize].previous;
            }
            let answer = next.is_some_and(|index| follows[index as usize] == Some(true));
            path.drain(..).for_each(|index| follows[index as usize] = Some(answer));
            is_affected.push(answer || caller_of(origin).is_some_and(|call| is_affected[call.index()]));
        }
        is_affected
    }

    fn twin_origin(
        &mut self,
        origin: OriginId,
        copied: &CopiedAssignments,
        version: &Version,
        twins: &mut Twins,
    ) -> OriginId {
        let chain = std::iter::successors(Some(origin), |&origin| self.inlined_at(origin));
        for old in Vec::from_iter(chain.take_while(|origin| !twins.origins.contains_key(origin))).into_iter().rev() {
            let inlined_at = self.inlined_at(old).map_or(NO_INDEX, |call| twins.origins[&call].index() as u32);
            let last = self.last_assignment(old).map(|last| self.twin_assignment(last, copied, version, twins));
            twins.origins.insert(old, self.intern_position_after(Origin { inlined_at, ..self.position(old) }, last));
        }
        twins.origins[&origin]
    }

    fn twin_assignment(&mut self, last: u32, copied: &CopiedAssignments, version: &Version, twins: &mut Twins) -> u32 {
        let chain = std::iter::successors(Some(last), |&index| self.assignments()[index as usize].previous);
        let new = Vec::from_iter(chain.take_while(|index| !twins.assignments.contains_key(index)));
        self.view.data.assignments.work += 16 * new.len();
        for old in new.into_iter().rev() {
            let assignment = &self.assignments()[old as usize];
            let (previous, place) = (assignment.previous.map(|it| twins.assignments[&it]), copied.places.get(&old));
            let mut twin = old;
            if previous != assignment.previous || place.is_some() {
                twin = self.add_assignment(firn_schema::Assignment { previous, ..assignment.clone() });
                place.into_iter().for_each(|&place| self.assign_node(twin as usize, version[place]));
            }
            twins.assignments.insert(old, twin);
        }
        twins.assignments[&last]
    }
}
