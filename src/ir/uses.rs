//! Keeps the graph's use lists current through every edit.
//!
//! Only live nodes are on them. Terminators and End are live; any other node becomes so with its first live user and
//! stops with its last. So a cycle of phis that dies stays listed until the lists are built again.

use smallvec::{SmallVec, smallvec};

use super::{Cfg, Graph, GraphView, NodeId, Op, OpFlags, State, def_use::Edge, node::Listed};

/// One input of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub user: NodeId,
    pub position: usize,
}

impl GraphView<'_> {
    /// The live uses of a value. Control edges have a [`Graph::target`] instead.
    pub fn uses(&self, node: NodeId) -> impl Iterator<Item = Use> + Clone {
        debug_assert!(self.keeps_uses(), "use lists are off");
        let uses = self.data.def_use.edges(node);
        uses.map(|(user, edge)| Use { user, position: (edge - self.nodes.row(user).inputs.start) as usize })
    }

    /// The use of a value that has exactly one.
    pub fn only_use(&self, node: NodeId) -> Option<Use> {
        let mut uses = self.uses(node);
        uses.next().filter(|_| uses.next().is_none())
    }

    /// The block by whose end a use needs its value: for a phi, the one that its edge comes from.
    pub fn block_of_use(&self, Use { user, position }: Use) -> Option<NodeId> {
        match self.op(user) {
            Op::PHI => self.predecessor(self.block(user), position),
            Op::END => None,
            _ => Some(self.block(user)),
        }
    }

    #[inline]
    fn keeps_uses(&self) -> bool {
        self.state().contains(State::CONSISTENT_OUT_EDGES)
    }

    #[inline]
    pub(super) fn is_listed(&self, node: NodeId) -> bool {
        self.keeps_uses() && self.nodes.row(node).listed.0
    }

    fn first_use(&self, node: NodeId) -> Option<(NodeId, Edge)> {
        self.data.def_use.edges(node).next()
    }

    fn is_unused(&self, node: NodeId) -> bool {
        self.first_use(node).is_none() && !self.has(node, OpFlags::CFOPCODE)
    }
}

impl Graph<'_> {
    /// Turns use lists on. The schedule does this for passes that require [`State::CONSISTENT_OUT_EDGES`].
    pub fn build_use_lists(&mut self, cfg: &Cfg) {
        (0..self.id_count()).for_each(|row| *self.view.nodes.row_mut(NodeId::new(row)).listed = Listed(false));
        self.view.data.def_use.reset(self.view.data.len, 0);
        self.view.data.state |= State::CONSISTENT_OUT_EDGES;
        for &block in cfg.blocks() {
            self.revive(self.terminator(block));
        }
        self.revive(self.end());
    }

    /// Keeps values, and all that they need, on the use lists while they are between users. Returns what
    /// [`Graph::release`] takes.
    pub fn hold(&mut self, values: impl IntoIterator<Item = NodeId>) -> usize {
        let kept = self.input_count(self.end());
        values.into_iter().for_each(|value| self.push_input(self.end(), value));
        kept
    }

    /// Undoes a [`Graph::hold`] and all later ones.
    pub fn release(&mut self, kept: usize) {
        self.retain_inputs(self.end(), |position| position < kept);
    }

    /// Points an existing edge at another node.
    #[inline]
    pub(super) fn write_edge(&mut self, user: NodeId, edge: usize, new: NodeId) {
        if !self.is_listed(user) {
            self.view.data.edges[edge] = new;
            return;
        }
        let old = self.unlink(edge);
        self.add_edge(user, edge, new);
        self.retire_if_unused(old);
    }

    /// Fills an edge that its user has just gained.
    #[inline]
    pub(super) fn add_edge(&mut self, user: NodeId, edge: usize, input: NodeId) {
        self.view.data.edges[edge] = input;
        if self.is_listed(user) {
            let input = self.link(user, edge);
            self.revive(input);
        }
    }

    /// Lets `rearrange` move or drop a node's edges; `moves` says whether it will.
    #[inline]
    pub(super) fn with_edges_unlinked(&mut self, node: NodeId, moves: bool, rearrange: impl FnOnce(&mut Self)) {
        if !(moves && self.is_listed(node)) {
            return rearrange(self);
        }
        let before: SmallVec<[NodeId; 8]> =
            self.view.nodes.row(node).inputs.edges().map(|edge| self.unlink(edge)).collect();
        rearrange(self);
        self.view.nodes.row(node).inputs.edges().for_each(|edge| _ = self.link(node, edge));
        before.into_iter().for_each(|input| self.retire_if_unused(input));
    }

    pub(super) fn move_uses(&mut self, old: NodeId, new: NodeId) {
        if self.first_use(old).is_some() {
            self.revive(new);
        }
        while let Some((user, edge)) = self.first_use(old) {
            self.unlink(edge as usize);
            self.view.data.edges[edge as usize] = new;
            self.link(user, edge as usize);
        }
        self.retire(old);
    }

    /// Puts a node's inputs on their lists, and so on for those that were dead.
    #[inline]
    pub(super) fn revive(&mut self, node: NodeId) {
        if !self.keeps_uses() || std::mem::replace(&mut self.view.nodes.row_mut(node).listed.0, true) {
            return;
        }
        let mut waking: SmallVec<[NodeId; 16]> = smallvec![node];
        while let Some(node) = waking.pop() {
            if self.op(node) == Op::BLOCK {
                continue;
            }
            for edge in self.view.nodes.row(node).inputs.edges() {
                let input = self.link(node, edge);
                if !std::mem::replace(&mut self.view.nodes.row_mut(input).listed.0, true) {
                    waking.push(input);
                }
            }
        }
    }

    /// Takes a node's inputs off their lists, and so on for those that it was the last user of.
    #[inline]
    pub(super) fn retire(&mut self, node: NodeId) {
        if !self.keeps_uses() {
            return;
        }
        let mut dying: SmallVec<[NodeId; 16]> = smallvec![node];
        while let Some(node) = dying.pop() {
            if !std::mem::take(&mut self.view.nodes.row_mut(node).listed.0) || self.op(node) == Op::BLOCK {
                continue;
            }
            for edge in self.view.nodes.row(node).inputs.edges() {
                let input = self.unlink(edge);
                if self.is_unused(input) {
                    dying.push(input);
                }
            }
        }
    }

    fn retire_if_unused(&mut self, node: NodeId) {
        if self.is_unused(node) {
            self.retire(node);
        }
    }

    /// Lists an edge, and returns the node that it points at.
    fn link(&mut self, user: NodeId, edge: usize) -> NodeId {
        let input = self.resolve(self.view.data.edges[edge]);
        self.view.data.edges[edge] = input;
        let data = &mut *self.view.data;
        data.def_use.make_room(data.edges.len());
        data.def_use.add(input, user, edge as Edge);
        input
    }

    /// Takes an edge off its list, and returns the node that it points at.
    fn unlink(&mut self, edge: usize) -> NodeId {
        let input = self.view.data.edges[edge];
        self.view.data.def_use.remove(input, edge as Edge);
        input
    }
}
