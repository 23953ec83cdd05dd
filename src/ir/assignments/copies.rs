//! Keeps assignments true when a pass copies code, so that one value of the source becomes several nodes.

use firn_schema::{NO_INDEX, Origin};
use hashbrown::HashMap;
use indexmap::IndexSet;
use smallvec::{SmallVec, smallvec};

use super::MOST_DEPTH;
use crate::ir::{Graph, GraphView, Index, NodeId, NodeMap, NodeSet, Op, OriginId, Placement, node::NodeOrigin};

/// The assignments whose values are copied, or are computed from ones that are.
#[derive(Default)]
pub struct CopiedAssignments {
    values: IndexSet<NodeId, hashbrown::DefaultHashBuilder>,
    /// For each such assignment, the place of its value among those.
    places: HashMap<u32, usize>,
}

/// What stands for each of the copied values in some part of the function.
type Version = SmallVec<[Option<NodeId>; 8]>;
type Versions = IndexSet<Version, hashbrown::DefaultHashBuilder>;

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

    /// Whether a dead node, which is on no use list, is computed from one of these.
    fn is_dead_dependent(&self, node: NodeId, nodes: &NodeSet, depth: u32) -> bool {
        let depends = |input| {
            nodes.contains(input)
                || depth > 1 && !self.is_listed(input) && self.is_dead_dependent(input, nodes, depth - 1)
        };
        !self.is_pinned(node) && self.inputs(node).any(depends)
    }

    /// These nodes, and the live ones that are computed from them.
    fn with_dependents(&self, nodes: &[NodeId]) -> NodeSet {
        let (mut found, mut level) = (NodeSet::with_capacity(self.id_count()), nodes.to_vec());
        level.retain(|&node| found.insert(node));
        for _ in 0..MOST_DEPTH {
            let users = level.iter().flat_map(|&node| self.uses(node)).map(|used| used.user);
            level = users.filter(|&user| !self.is_pinned(user) && found.insert(user)).collect();
        }
        found
    }
}

impl Graph<'_> {
    /// The first of two steps, before the uses of copied values are repaired. The graph must keep use lists.
    pub fn copied_assignments(&mut self, nodes: &[NodeId]) -> CopiedAssignments {
        let mut copied = CopiedAssignments::default();
        if !self.may_search_assignments(0) {
            return copied;
        }
        let (all_copied, dependents) = (NodeSet::from_iter(nodes.iter().copied()), self.with_dependents(nodes));
        let is_copied = |node| all_copied.contains(node);
        let is_affected = |node| {
            dependents.contains(node) || !self.is_listed(node) && self.is_dead_dependent(node, &dependents, MOST_DEPTH)
        };
        let mut affected = Vec::new();
        for (index, assignment) in self.assignments().iter().enumerate() {
            if self.node_of(assignment).is_some_and(is_affected) {
                affected.push(index);
            }
        }
        for index in affected {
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

    /// The second step. `value_in` says which node stands for a value in a block, if any is known to. It is asked only
    /// about the blocks that `stand_in` gives, each of which answers for any number of others.
    pub fn repair_assignments(
        &mut self,
        copied: CopiedAssignments,
        stand_in: impl Fn(NodeId) -> NodeId,
        value_in: impl Fn(&GraphView, NodeId, NodeId) -> Option<NodeId>,
    ) {
        if copied.values.is_empty() || !self.may_search_assignments(4 * self.id_count()) {
            return;
        }
        let (versions, nodes) = self.versions(&copied, stand_in, value_in);
        // The version that most nodes have keeps the old assignments.
        let mut counts = vec![0; versions.len()];
        nodes.iter().for_each(|&(.., version)| counts[version as usize] += 1);
        let commonest = (0..versions.len()).max_by_key(|&version| counts[version]).unwrap_or_default();
        let mut twins = Vec::from_iter(versions.iter().map(|_| Twins::default()));
        for (node, origin, version) in nodes.into_iter().filter(|&(.., version)| version as usize != commonest) {
            let version = version as usize;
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
        stand_in: impl Fn(NodeId) -> NodeId,
        value_in: impl Fn(&GraphView, NodeId, NodeId) -> Option<NodeId>,
    ) -> (Versions, Vec<(NodeId, OriginId, u32)>) {
        const UNKNOWN: u32 = 0;
        let mut versions = IndexSet::from_iter([smallvec![None; copied.values.len()]]);
        let is_affected = self.origins_after(copied);
        let [mut of_block, mut of_stand_in] = std::array::from_fn(|_| NodeMap::filled(self.id_count(), None));
        let (mut found, mut floating) = (Vec::with_capacity(self.id_count()), Vec::new());
        for node in (0..self.id_count()).map(NodeId::new) {
            let Some(origin) = self.origin(node).filter(|origin| is_affected[origin.index()]) else { continue };
            if matches!(self.op(node), Op::ID | Op::BAD) {
                continue;
            } else if self.placement() == Placement::Floating && !self.is_pinned(node) {
                floating.push((node, origin));
                continue;
            }
            let block = self.block(node);
            let version = of_block[block].unwrap_or_else(|| {
                let like = (self.op(block) == Op::BLOCK).then(|| stand_in(block));
                let values = |like| copied.values.iter().map(|&value| value_in(self, like, value)).collect();
                let of = |like| *of_stand_in[like].get_or_insert_with(|| versions.insert_full(values(like)).0 as u32);
                *of_block[block].insert(like.map_or(UNKNOWN, of))
            });
            found.push((node, origin, version));
        }
        // A floating node goes with the pinned ones of its line, if those agree.
        let line = |origin| (Origin { column: 0, ..self.position(origin) }, self.last_assignment(origin));
        let mut of_line = HashMap::new();
        for &(_, origin, version) in found.iter().take_while(|_| !floating.is_empty()) {
            let agreed = of_line.entry(line(origin)).or_insert(version);
            *agreed = if *agreed == version { version } else { UNKNOWN };
        }
        let version_of = |origin| of_line.get(&line(origin)).copied().unwrap_or(UNKNOWN);
        found.extend(floating.into_iter().map(|(node, origin)| (node, origin, version_of(origin))));
        (versions, found)
    }

    /// For each origin, whether one of the copied assignments comes before it.
    fn origins_after(&self, copied: &CopiedAssignments) -> Vec<bool> {
        let assignments = self.assignments();
        // One more entry stands for no assignment at all.
        let (mut follows, none) = (vec![false; assignments.len() + 1], assignments.len() as u32);
        copied.places.keys().for_each(|&index| follows[index as usize] = true);
        for (index, assignment) in assignments.iter().enumerate() {
            let mut previous = assignment.previous;
            // The part of an assignment that was split off comes before it, and has not had its turn yet.
            while let Some(part) = previous.filter(|&it| it as usize > index && !follows[it as usize]) {
                previous = assignments[part as usize].previous;
            }
            follows[index] |= follows[previous.unwrap_or(none) as usize];
        }
        let origins = self.view.data.origins.entries();
        let mut is_affected = vec![false; origins.len()];
        for (index, &(origin, last)) in origins.iter().enumerate() {
            is_affected[index] =
                follows[last.unwrap_or(none) as usize] | (is_affected.get(origin.inlined_at as usize) == Some(&true));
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
        let (mut new, mut next) = (SmallVec::<[_; 8]>::new(), Some(origin));
        let mut twin = loop {
            let Some(old) = next else { break None };
            if let Some(&known) = twins.origins.get(&old) {
                break Some(known);
            }
            new.push(old);
            next = self.inlined_at(old);
        };
        while let Some(old) = new.pop() {
            let inlined_at = twin.map_or(NO_INDEX, |call| call.index() as u32);
            let last = self.last_assignment(old).map(|last| self.twin_assignment(last, copied, version, twins));
            let (entry, origins) = ((Origin { inlined_at, ..self.position(old) }, last), &mut self.view.data.origins);
            // What differs from the old origin has just been made, so no other has it.
            let id = if origins.entries()[old.index()] == entry { old } else { origins.add(entry) };
            twins.origins.insert(old, *twin.insert(id));
        }
        twin.expect("an origin is known or new")
    }

    fn twin_assignment(&mut self, last: u32, copied: &CopiedAssignments, version: &Version, twins: &mut Twins) -> u32 {
        if let Some(&known) = twins.assignments.get(&last) {
            return known;
        }
        let chain = std::iter::successors(Some(last), |&index| self.assignments()[index as usize].previous);
        let new = SmallVec::<[_; 8]>::from_iter(chain.take_while(|index| !twins.assignments.contains_key(index)));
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
