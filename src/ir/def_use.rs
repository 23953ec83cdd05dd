//! The one structure for def-use edges: for each node, a list of the edges that point at it.
//!
//! The graph keeps one up on every edit while [`State::CONSISTENT_OUT_EDGES`](super::State) holds. For
//! `CONSISTENT_OUTS`, an analysis builds one that edits leave alone, so that a pass can walk it while it rewrites.

use super::{GraphView, Index, NodeId, NodeMap};

/// A position in the graph's array of edges.
pub(super) type Edge = u32;

const NO_EDGE: Edge = Edge::MAX;

/// Lists that are threaded through an array parallel to the graph's edges.
#[derive(Clone, Debug)]
pub struct DefUse {
    first: NodeMap<Edge>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    user: NodeId,
    previous: Edge,
    next: Edge,
}

impl Default for DefUse {
    fn default() -> DefUse {
        DefUse { first: NodeMap::filled(0, NO_EDGE), links: Vec::new() }
    }
}

impl DefUse {
    /// Lists the inputs of these nodes, each node's users in their order. Such lists are only read, so they get no links
    /// backwards.
    pub fn rebuild(&mut self, graph: &GraphView, users: &[NodeId]) {
        let edges = graph.data.edges.as_slice();
        self.reset(graph.id_count(), edges.len());
        let (first, links) = (self.first.rows_mut(), &mut self.links[..edges.len()]);
        for &user in users.iter().rev() {
            for edge in graph.nodes.row(user).inputs.edges().rev() {
                let next = std::mem::replace(&mut first[graph.resolve(edges[edge]).index()], edge as Edge);
                (links[edge].user, links[edge].next) = (user, next);
            }
        }
    }

    /// The nodes that have this one as an input, once for each such input.
    #[inline]
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = NodeId> + Clone + use<'_> {
        self.edges(node).map(|(user, _)| user)
    }

    /// The edges that point at a node, each with its user.
    #[inline]
    pub(super) fn edges(&self, node: NodeId) -> impl Iterator<Item = (NodeId, Edge)> + Clone + use<'_> {
        let mut edge = self.first[node];
        std::iter::from_fn(move || {
            let link = self.links.get(edge as usize)?;
            Some((link.user, std::mem::replace(&mut edge, link.next)))
        })
    }

    /// Empties every list. A link means nothing until its edge is added, so the old ones can stay.
    pub(super) fn reset(&mut self, nodes: usize, edges: usize) {
        self.first = NodeMap::filled(nodes, NO_EDGE);
        self.make_room(edges);
    }

    #[inline]
    pub(super) fn make_room(&mut self, edges: usize) {
        if self.links.len() < edges {
            self.links.resize(edges, Link { user: NodeId::new(0), previous: NO_EDGE, next: NO_EDGE });
        }
    }

    /// Puts an edge first on the list of the node that it points at.
    #[inline]
    pub(super) fn add(&mut self, input: NodeId, user: NodeId, edge: Edge) {
        let next = std::mem::replace(&mut self.first[input], edge);
        self.links[edge as usize] = Link { user, previous: NO_EDGE, next };
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = edge;
        }
    }

    pub(super) fn remove(&mut self, input: NodeId, edge: Edge) {
        let Link { previous, next, .. } = self.links[edge as usize];
        match self.links.get_mut(previous as usize) {
            Some(previous) => previous.next = next,
            None => self.first[input] = next,
        }
        if let Some(next) = self.links.get_mut(next as usize) {
            next.previous = previous;
        }
    }
}
