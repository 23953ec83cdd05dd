//! Named identities, by topic. They run on each node as it is built, and again in the local pass.
//!
//! A rule cannot count a node's users, so none makes code worse if the nodes that it looks through stay alive. None
//! looks into a phi other than its own node, since phis gain their inputs late.

pub mod addresses;
pub mod arithmetic;
pub mod bitwise;
pub mod choices;
pub mod comparisons;
pub mod conversions;
pub mod divisions;
pub mod floats;
pub mod folding;
pub mod shifts;
pub mod vectors;

use crate::ir::{Graph, GraphView, Level, NewNode, NodeFlags, NodeId, Op, RewriteKind, Rule, RuleSet, State};

type Apply = fn(&mut Graph, NodeId) -> Option<NodeId>;

const NO_WRAP: NodeFlags = NodeFlags::NO_SIGNED_WRAP.union(NodeFlags::NO_UNSIGNED_WRAP);

const fn rule_set(name: &'static str, summary: &'static str, rules: &'static [Rule]) -> RuleSet {
    RuleSet { name, summary, level: Level::O1, rules }
}

const fn algebra(name: &'static str, ops: &'static [Op], apply: Apply) -> Rule {
    Rule::new(name, RewriteKind::Algebra, ops, apply)
}

const fn normalize(name: &'static str, ops: &'static [Op], apply: Apply) -> Rule {
    Rule::new(name, RewriteKind::Normalize, ops, apply)
}

const fn reassociate(name: &'static str, ops: &'static [Op], apply: Apply) -> Rule {
    Rule::new(name, RewriteKind::Reassociate, ops, apply)
}

/// [`Graph::with_constant`] for scalar integers only.
#[inline]
fn by_constant(graph: &GraphView, node: NodeId, op: Op) -> Option<(NodeId, u128)> {
    graph.with_constant(node, op).filter(|_| graph.mode(node).is_integer())
}

/// [`Graph::combine_with`], with facts about the result.
fn flagged(graph: &mut Graph, op: Op, left: NodeId, right: u128, flags: NodeFlags) -> NodeId {
    let mode = graph.mode(left);
    let right = graph.constant(mode, right);
    graph.build(NewNode::new(op, mode, &[left, right]).flags(flags))
}

/// Whether a rule may build boolean nodes other than comparisons.
fn allows_booleans(graph: &GraphView) -> bool {
    !graph.state().contains(State::MODEB_LOWERED)
}
