//! Regroups sums, products and bitwise chains so that operands which change equally seldom meet first, after Briggs and
//! Cooper, "Effective Partial Redundancy Elimination" (1994). Constants then fold, and invariants leave their loops.

use bevy_ecs::system::Res;

use crate::{
    analysis::{loops::LoopMembership, node_data::NodeData},
    ir::{
        Binary, Cfg, Graph, GraphView, NewNode, NodeFlags, NodeId, NodeMap, Op, Pass, Reason, RewriteKind, State,
        system, values::evaluate::float_of,
    },
};

/// It forgets that sums cannot wrap, so it runs after the loop passes that need to know.
pub const REASSOCIATE: Pass =
    Pass::new("reassociate", "Groups constants and loop invariants in chains of one op", || system(reassociate))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO))
        .only_if(|graph| graph.may_contain(Op::PHI) && graph.may_contain(Op::ADD) || graph.may_contain(Op::FDIV));

const INVARIANTS: Reason = Reason::new("group-invariants", RewriteKind::Reassociate);
const CONSTANTS: Reason = Reason::new("constant-last", RewriteKind::Reassociate);
const ACCUMULATOR: Reason = Reason::new("accumulator-last", RewriteKind::Reassociate);
const RECIPROCAL: Reason = Reason::new("by-reciprocal", RewriteKind::StrengthReduction);

fn reassociate(mut graph: Graph, cfg: Res<Cfg>, mut loops: NodeData<LoopMembership>) {
    let (live, loops) = (graph.live_nodes(&cfg), loops.column());
    let mut notes = Notes { uses: graph.use_counts(&live), depths: NodeMap::filled(graph.id_count(), 0) };
    for &node in &live {
        let own_depth = graph.is_pinned(node).then(|| loops[graph.block(node)].depth);
        notes.depths[node] = own_depth.unwrap_or_else(|| notes.deepest_input(&graph, node));
    }
    for node in live {
        let regrouped = match graph.op(node) {
            Op::ADD | Op::MUL | Op::AND | Op::OR | Op::XOR | Op::OFFSET => notes.regroup(&mut graph, node),
            Op::FADD | Op::FMUL if graph.flags(node).contains(REGROUPS) => notes.regroup(&mut graph, node),
            Op::FDIV if graph.flags(node).contains(NodeFlags::RECIPROCAL) => notes.by_reciprocal(&mut graph, node),
            _ => None,
        };
        if let Some(regrouped) = regrouped {
            notes.uses[regrouped] += notes.uses[node];
            notes.depths[regrouped] = notes.depths[node];
            graph.replace(node, regrouped);
        }
    }
}

/// What lets floating-point operations be regrouped. That can also change the sign of a zero.
const REGROUPS: NodeFlags = NodeFlags::REASSOCIATE.union(NodeFlags::NO_SIGNED_ZEROS);

/// An operation in a regrouped chain, which may be regrouped further.
fn link_of(graph: &mut Graph, op: Op, left: NodeId, right: NodeId) -> NodeId {
    let flags = if matches!(op, Op::FADD | Op::FMUL) { REGROUPS } else { NodeFlags::empty() };
    graph.build(NewNode::new(op, graph.mode(left), &[left, right]).flags(flags))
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
        let result = link_of(graph, op, left, right);
        self.uses[result] += 1;
        self.depths[result] = self.depths[left].max(self.depths[right]);
        result
    }

    /// x / y => x * (1 / y), where only x changes
    fn by_reciprocal(&mut self, graph: &mut Graph, division: NodeId) -> Option<NodeId> {
        let (Binary { left, right }, mode) = (graph.pair(division), graph.mode(division));
        let is_steady = graph.op(right) == Op::CONST || self.depths[right] < self.depths[left];
        let one = float_of(mode.lane(), 1).filter(|_| is_steady && graph.allows(RECIPROCAL))?;
        graph.move_to(division);
        let one = graph.constant(mode, if mode.is_vector() { mode.splat(one) } else { one });
        let reciprocal = self.combine(graph, Op::FDIV, one, right);
        Some(graph.combine(Op::FMUL, left, reciprocal))
    }

    fn regroup(&mut self, graph: &mut Graph, node: NodeId) -> Option<NodeId> {
        let op = graph.op(node);
        let has_link = |pair: &Binary| {
            let may_regroup = !matches!(op, Op::FADD | Op::FMUL) || graph.flags(pair.left).contains(REGROUPS);
            graph.op(pair.left) == op && self.uses[pair.left] == 1 && may_regroup
        };
        let Binary { left: link, right: outer } = graph.pair(node).both_orders().into_iter().find(has_link)?;
        let (inner, is_constant) = (graph.pair(link), |value| graph.op(value) == Op::CONST);
        let (inner_is_constant, outer_is_constant) = (is_constant(inner.right), is_constant(outer));
        graph.move_to(node);
        let is_accumulator = |pair: &Binary| graph.op(pair.left) == Op::PHI && self.depths[pair.left] > 0;
        let accumulated = inner.both_orders().into_iter().find(is_accumulator).filter(|pair| match op {
            // An index wants its constant last, and is seldom loaded and added to a phi.
            Op::ADD => outer_is_constant && graph.op(pair.right) == Op::LOAD,
            _ => !outer_is_constant && matches!(op, Op::FADD | Op::FMUL),
        });
        // (sum + a) + b => sum + (a + b), so that a trip waits for one operation of the last and not for two
        if let Some(pair) = accumulated {
            let terms = graph.allows(ACCUMULATOR).then(|| self.combine(graph, op, pair.right, outer))?;
            return Some(link_of(graph, op, pair.left, terms));
        }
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
        Some(link_of(graph, op, invariant, varying))
    }
}
