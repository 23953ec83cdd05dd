//! What the source's variables hold, for debuggers.
//!
//! No node stands for an assignment, so no pass decides anything differently under `-g`. Instead each origin names the
//! last assignment before its place in the source, and each assignment the one before it, as the frame states of a
//! just-in-time compiler do. Wherever an instruction ends up, its origin says what the variables are on its line.
//!
//! An assignment names a node without keeping it alive, and follows its replacements. A pass has more to do only if it
//! copies code ([`copies`]), changes what a stack variable holds ([`memory`]), or changes the value of a node.

mod copies;
mod memory;
mod salvage;
mod snapshot;

use firn_schema::{AssignedValue, Assignment, Derivation, NO_INDEX, Origin};

use super::{Graph, GraphView, Index, NodeId, Op, OriginId};

/// How far the floating operands of a value are searched for one that is copied or changes.
const MOST_DEPTH: u32 = 6;
/// How many assignments and nodes may be searched for one function in one stage. After that its values are given up.
const MOST_WORK: usize = 1 << 26;

/// A function's assignments, in no order.
#[derive(Default)]
pub(super) struct AssignmentTable {
    entries: Vec<Assignment>,
    work: usize,
}

impl AssignmentTable {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.work = 0;
    }
}

/// The value of a node, for an assignment.
pub fn assigned_node(node: NodeId) -> AssignedValue {
    AssignedValue::Node(node.index() as u32)
}

fn caller_of(origin: Origin) -> Option<OriginId> {
    (origin.inlined_at != NO_INDEX).then(|| OriginId::new(origin.inlined_at as usize))
}

fn forget(assignment: &mut Assignment) {
    (assignment.value, assignment.derivation) = (AssignedValue::Gone, Derivation::default());
}

impl GraphView<'_> {
    /// Every assignment, those of dead code included.
    #[inline]
    pub fn assignments(&self) -> &[Assignment] {
        &self.data.assignments.entries
    }

    /// The last assignment before an origin. Those of the call that it was inlined at hold too.
    #[inline]
    pub fn last_assignment(&self, origin: OriginId) -> Option<u32> {
        self.data.origins.entries()[origin.index()].1
    }

    /// The origin of the call that an origin was inlined at.
    #[inline]
    pub fn inlined_at(&self, origin: OriginId) -> Option<OriginId> {
        caller_of(self.position(origin))
    }

    /// The nodes that pass a test, if there are assignments that might name them. Their order must decide nothing.
    pub fn assigned_nodes<C: FromIterator<NodeId>>(&self, passes: impl Fn(&GraphView, NodeId) -> bool) -> C {
        let is_wanted = !self.assignments().is_empty() && self.data.assignments.work <= MOST_WORK;
        let is_value = |&node: &NodeId| !matches!(self.op(node), Op::ID | Op::BAD) && self.mode(node).is_data();
        let values = (0..if is_wanted { self.id_count() } else { 0 }).map(NodeId::new).filter(is_value);
        values.filter(|&node| passes(self, node)).collect()
    }

    /// The node that an assignment starts from.
    #[inline]
    pub fn node_of(&self, assignment: &Assignment) -> Option<NodeId> {
        let AssignedValue::Node(index) = assignment.value else { return None };
        Some(self.resolve(NodeId::new(index as usize)))
    }
}

impl Graph<'_> {
    /// Gives the number by which origins and later assignments name it.
    pub fn add_assignment(&mut self, assignment: Assignment) -> u32 {
        self.view.data.assignments.entries.push(assignment);
        self.assignments().len() as u32 - 1
    }

    /// Fills in a value that was not known when the assignment was added.
    pub fn set_assigned_value(&mut self, assignment: u32, value: AssignedValue) {
        self.view.data.assignments.entries[assignment as usize].value = value;
    }

    /// The id of a source position that comes after an assignment.
    pub fn intern_position_after(&mut self, origin: Origin, assignment: Option<u32>) -> OriginId {
        self.view.data.origins.intern((origin, assignment))
    }

    /// Gives each assignment of a node the node that `new` says. `None` means that the value is gone.
    pub fn redirect_assignments(&mut self, new: impl Fn(&GraphView, NodeId) -> Option<NodeId>) {
        for index in 0..self.assignments().len() {
            if let Some(node) = self.node_of(&self.assignments()[index]) {
                self.assign_node(index, new(self, node));
            }
        }
    }

    /// Gives the assignments from `first` on, where they name a parameter, the argument that stands for it. If there is none,
    /// the value is gone.
    pub fn assign_arguments(&mut self, first: usize, arguments: &[NodeId]) {
        for index in first..self.assignments().len() {
            if let AssignedValue::Parameter(number) = self.assignments()[index].value {
                self.assign_node(index, arguments.get(number as usize).copied());
            }
        }
    }

    /// Gives up the values of nodes that are about to change, and what could be worked out from them.
    pub fn forget_values_of(&mut self, changes: impl Fn(NodeId) -> bool) {
        if self.may_search_assignments(0) {
            self.redirect_assignments(|graph, node| {
                let is_changed = graph.is_computed_from(node, &changes, MOST_DEPTH);
                (!is_changed && !graph.operands_to_salvage(node).any(&changes)).then_some(node)
            });
        }
    }

    /// A floating node that takes over for one from another line may run where only that line would, so it has neither.
    pub(super) fn merge_origins(&mut self, kept: NodeId, other: NodeId) {
        let line = |node| self.origin(node).map(|origin| Origin { column: 0, ..self.position(origin) });
        if !self.is_pinned(kept) && line(kept) != line(other) {
            self.view.nodes.row_mut(kept).origin.0 = None;
        }
    }

    fn assign_node(&mut self, index: usize, node: Option<NodeId>) {
        let assignment = &mut self.view.data.assignments.entries[index];
        match node {
            Some(node) => assignment.value = assigned_node(node),
            None => forget(assignment),
        }
    }

    /// Whether there are assignments, and time to search them and this many nodes. That keeps the cost linear.
    #[inline]
    fn may_search_assignments(&mut self, nodes: usize) -> bool {
        let AssignmentTable { entries, work } = &mut self.view.data.assignments;
        if entries.is_empty() || *work > MOST_WORK {
            return false;
        }
        *work += entries.len() + nodes;
        if *work > MOST_WORK {
            entries.iter_mut().for_each(forget);
        }
        *work <= MOST_WORK
    }
}
