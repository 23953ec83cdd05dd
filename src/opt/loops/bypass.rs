//! Lets new code do a loop's work in its place, by leading an edge past the loop to its exit.
//!
//! The graph must be placed, and keep use lists.

use super::shape::Shape;
use crate::{
    editor::region::Contents,
    ir::{Expectation, Graph, GraphView, Mode, NodeId, Op, Use},
};

/// A value or memory state of a loop that is used after it.
pub struct LiveOut {
    pub node: NodeId,
    uses: Vec<Use>,
}

/// Goes on in a new block if a condition holds, and returns the edge for when it does not.
pub fn go_on_if(graph: &mut Graph, memory: NodeId, condition: NodeId, expectation: Expectation) -> NodeId {
    let (holds, fails) = graph.branch(memory, condition, expectation);
    graph.cursor.block = graph.new_block(&[holds]);
    fails
}

/// The distinct conditions that are not constant. It fails if one is known not to hold.
pub fn open_conditions(graph: &GraphView, conditions: Vec<NodeId>) -> Option<Vec<NodeId>> {
    let mut open = Vec::new();
    for condition in conditions {
        match graph.constant_bits(condition) {
            Some(0) => return None,
            None if !open.contains(&condition) => open.push(condition),
            _ => {}
        }
    }
    Some(open)
}

impl Shape<'_> {
    /// The block that its first exit leads to.
    fn exit_block(self) -> Option<NodeId> {
        self.exits().next().map(|(_, exit)| self.cfg.block(exit))
    }

    /// What a loop with one exit leaves behind, unless other edges lead to that exit too.
    pub fn live_outs(self, graph: &GraphView, contents: &Contents) -> Option<Vec<LiveOut>> {
        let exit = self.exit_block().filter(|&exit| graph.input_count(exit) == 1)?;
        let is_outside = |&used: &Use| {
            graph.op(used.user) == Op::PHI && graph.block(used.user) == exit
                || graph.block_of_use(used).is_some_and(|block| !self.holds(graph, block))
        };
        let nodes_of = |&block| graph.phis(self.cfg.block(block)).chain(contents[block].iter().copied());
        let projs_of = |node| (graph.mode(node) == Mode::Tuple).then(|| graph.projs(node)).into_iter().flatten();
        let results = self.blocks().iter().flat_map(nodes_of).flat_map(|node| projs_of(node).chain([node]));
        let live_outs = results
            .filter(|&node| graph.mode(node).is_data() || graph.mode(node) == Mode::Memory)
            .map(|node| LiveOut { node, uses: graph.uses(node).filter(is_outside).collect() })
            .filter(|it| !it.uses.is_empty() && !self.is_invariant(graph, it.node));
        Some(live_outs.collect())
    }

    /// Leads an edge to the exit, with a value for each live-out. Returns each live-out's node with the phi that now
    /// stands for it.
    pub fn bypass(self, graph: &mut Graph, edge: NodeId, finals: Vec<(LiveOut, NodeId)>) -> Vec<(NodeId, NodeId)> {
        let exit = self.exit_block().expect("the loop has an exit");
        graph.add_edge_to(exit, edge, |graph, phi| {
            let value = graph.input(phi, 0);
            finals.iter().find(|(live_out, _)| live_out.node == value).map_or(value, |&(_, value)| value)
        });
        let join = |(LiveOut { node, uses }, value)| {
            let joined = graph.phi(exit, graph.mode(node), &[node, value]);
            for Use { user, position } in uses {
                if graph.op(user) != Op::PHI || graph.block(user) != exit {
                    graph.set_input(user, position, joined);
                }
            }
            (node, joined)
        };
        finals.into_iter().map(join).collect()
    }
}
