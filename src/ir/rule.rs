//! Local rewrite rules, which run on each node as it is built and again whenever a pass asks.

use super::{Event, Graph, Level, NodeId, Op, OpFlags, Reason, RewriteKind};

/// Rules build nodes, which run rules. Past this depth new nodes stay as they are.
const MAX_DEPTH: u32 = 24;

/// A named identity. It may build floating nodes but edits none, as the gate may still refuse its result.
#[derive(Debug)]
pub struct Rule {
    pub reason: Reason,
    pub ops: &'static [Op],
    /// Gives another node with the same value.
    pub apply: fn(&mut Graph, NodeId) -> Option<NodeId>,
}

impl Rule {
    /// A rule for nodes of these ops.
    pub const fn new(
        name: &'static str,
        kind: RewriteKind,
        ops: &'static [Op],
        apply: fn(&mut Graph, NodeId) -> Option<NodeId>,
    ) -> Rule {
        Rule { reason: Reason::new(name, kind), ops, apply }
    }
}

/// Rules that `--disable` switches off together.
#[derive(Clone, Copy, Debug)]
pub struct RuleSet {
    pub name: &'static str,
    pub summary: &'static str,
    pub level: Level,
    pub rules: &'static [Rule],
}

impl Graph<'_> {
    /// Normalizes, numbers and simplifies a node. If that finds a better one, it replaces the node and is returned.
    pub fn simplify(&mut self, node: NodeId) -> NodeId {
        let (cursor, reason) = (self.cursor, self.view.data.gate.reason);
        self.move_to(node);
        self.normalize(node);
        let better = self.apply_rules(node).or_else(|| self.equal_node(node));
        if let Some(better) = better {
            self.replace(node, better);
        }
        (self.cursor, self.view.data.gate.reason) = (cursor, reason);
        better.unwrap_or(node)
    }

    /// What [`Graph::simplify`] does, for a node that nothing uses yet.
    pub(super) fn simplify_new(&mut self, node: NodeId) -> NodeId {
        let reason = self.view.data.gate.reason;
        self.normalize(node);
        let better = self.apply_rules(node).or_else(|| self.equal_node(node));
        if let Some(better) = better {
            self.discard(node, better);
        }
        self.view.data.gate.reason = reason;
        better.unwrap_or(node)
    }

    fn apply_rules(&mut self, node: NodeId) -> Option<NodeId> {
        let rules = self.registry.rules(self.op(node));
        if rules.is_empty() || self.view.data.rule_depth >= MAX_DEPTH {
            return None;
        }
        self.view.data.rule_depth += 1;
        let better = rules.iter().find_map(|rule| {
            let better = (rule.apply)(self, node)?;
            (better != node && self.allows(rule.reason)).then_some(better)
        });
        self.view.data.rule_depth -= 1;
        better
    }

    /// Puts commutative operands in canonical order: constants last, otherwise as in the source.
    fn normalize(&mut self, node: NodeId) {
        if !self.has(node, OpFlags::COMMUTATIVE) {
            return;
        }
        let (left, right) = (self.operand(node, 0), self.operand(node, 1));
        let key = |operand| (self.op(operand) == Op::CONST, self.has(operand, OpFlags::CONSTLIKE), self.rank(operand));
        if key(left) > key(right) {
            self.swap_operands(node);
            self.announce(Event::Normalize { node });
        }
    }
}
