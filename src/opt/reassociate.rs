//! Regroups sums, products and bitwise chains so that operands which change equally seldom meet first, after Briggs and
//! Cooper, "Effective Partial Redundancy Elimination" (1994). Constants then fold, and invariants leave their loops.

use bevy_ecs::system::Res;

use crate::{
    analysis::{loops::LoopMembership, node_data::NodeData},
    ir::{Binary, Cfg, Graph, GraphView, NodeId, NodeMap, Op, Pass, Reason, RewriteKind, State, system},
};

/// It forgets that sums cannot wrap, so it runs after the loop passes that need to know.
pub const REASSOCIATE: Pass =
    Pass::new("reassociate", "Groups constants and loop invariants in chains of one op", || system(reassociate))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO))
        .only_if(|graph| graph.may_contain(Op::PHI) && graph.may_contain(Op::ADD));

const INVARIANTS: Reason = Reason::new("group-invariants", RewriteKind::Reassociate);
const CONSTANTS: Reason = Reason::new("constant-last", RewriteKind::Reassociate);

fn reassociate(mut graph: Graph, cfg: Res<Cfg>, mut loops: NodeData<LoopMembership>) {
    let (live, loops) = (graph.live_nodes(&cfg), loops.column());
    let mut notes = Notes { uses: graph.use_counts(&live), depths: NodeMap::filled(graph.id_count(), 0) };
    for &node in &live {
        let own_depth = graph.is_pinned(node).then(|| loops[graph.block(node)].depth);
        notes.depths[node] = own_depth.unwrap_or_else(|| notes.deepest_input(&graph, node));
    }
    for node in live {
        let is_chain = matches!(graph.op(node), Op::ADD | Op::MUL | Op::AND | Op::OR | Op::XOR | Op::OFFSET);
        if is_chain && let Some(regrouped) = notes.regroup(&mut graph, node) {
            notes.uses[regrouped] += notes.uses[node];
            notes.depths[regrouped] = notes.depths[node];
            graph.replace(node, regrouped);
        }
    }
}

struct Notes {
    uses: NodeMap<u32>,
    /// How deep a loop a value changes in.
    depths: NodeMap<u32>,
}

impl Notes {
    fn deepest_input(&self, graph: &GraphView, node: NodeId) -> u32 {
        graph.inputs(node).map(|input| self.depths[input]).max().unwrap_or(0)
    }

    fn combine(&mut self, graph: &mut Graph, op: Op, left: NodeId, right: NodeId) -> NodeId {
        let result = graph.combine(op, left, right);
        self.uses[result] += 1;
        self.depths[result] = self.depths[left].max(self.depths[right]);
        result
    }

    fn regroup(&mut self, graph: &mut Graph, node: NodeId) -> Option<NodeId> {
        let op = graph.op(node);
        let has_link = |pair: &Binary| graph.op(pair.left) == op && self.uses[pair.left] == 1;
        let Binary { left: link, right: outer } = graph.pair(node).both_orders().into_iter().find(has_link)?;
        let (inner, is_constant) = (graph.pair(link), |value| graph.op(value) == Op::CONST);
        let (inner_is_constant, outer_is_constant) = (is_constant(inner.right), is_constant(outer));
        graph.move_to(node);
        if outer_is_constant {
            return None;
        }
        if inner_is_constant {
            // (x + c) + y => (x + y) + c, unless x + c is invariant
            let is_worthwhile = op == Op::ADD && self.depths[inner.left] >= self.depths[outer];
            let sum = (is_worthwhile && graph.allows(CONSTANTS)).then(|| self.combine(graph, op, inner.left, outer))?;
            return Some(graph.combine(op, sum, inner.right));
        }
        // (x + a) + b => (a + b) + x, where only x changes
        let varies_alone = |pair: &Binary| self.depths[pair.right] > self.depths[pair.left].max(self.depths[outer]);
        let orders = if op == Op::OFFSET { 1 } else { 2 };
        let Binary { left: steady, right: varying } =
            inner.both_orders().into_iter().take(orders).find(varies_alone)?;
        let invariant = graph.allows(INVARIANTS).then(|| self.combine(graph, op, steady, outer))?;
        Some(graph.combine(op, invariant, varying))
    }
}
