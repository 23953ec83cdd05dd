//! Changing the branches and stores that are there.

use super::{Editor, plugin_rule};
use crate::{
    analysis::effects::is_simple_access,
    ir::{Index, NodeId as Node, Op, State},
};

impl Editor<'_> {
    /// The blocks that a Cond goes to if its operand is true, and if it is false.
    pub fn targets(&self, branch: Node) -> Option<[Node; 2]> {
        let target = |outcome| self.graph.target(self.graph.find_proj(branch, outcome)?);
        self.is_branch(branch).then(|| Some([target(1)?, target(0)?]))?
    }

    /// Turns a Cond into a jump to where it goes for this outcome. Any other node fails the function, as does a Cond
    /// that has been decided. `rule` and the result are as for [`Editor::rewrite`].
    ///
    /// Whatever the pass says that it preserves, [`State::CONTROL_FLOW`](State::CONTROL_FLOW) is established
    /// again for the next that needs it.
    pub fn decide(&mut self, rule: &'static str, branch: Node, outcome: bool) -> bool {
        let edge = self.targets(branch).and_then(|_| self.graph.find_proj(branch, outcome.into()));
        let Some(edge) = edge else { return self.refuse(rule, "only a Cond that ends its block can be decided") };
        let is_allowed = self.allows(plugin_rule(rule));
        if is_allowed {
            self.graph.always_take(edge);
            self.graph.set_state(self.graph.state() - State::CONTROL_FLOW);
        }
        is_allowed
    }

    /// What made the memory that a node takes: a Store, a Call or another effect, a Phi, or Start.
    pub fn previous_effect(&self, node: Node) -> Option<Node> {
        self.graph.memory(node).map(|memory| self.graph.producer(memory))
    }

    /// Whether a node is a Load `(address)` or a Store `(address, value)` that only moves its value: it is not
    /// volatile, atomic or of a bit-field, and has no exception edge. [`Editor::rewrite`] replaces such a Load.
    pub fn is_plain_access(&self, node: Node) -> bool {
        (self.is_own(node, Op::LOAD) || self.is_own(node, Op::STORE)) && is_simple_access(&self.graph, node)
    }

    /// Takes a [plain](Editor::is_plain_access) Store off the memory chain. Any other node fails the function. `rule`
    /// and the result are as for [`Editor::rewrite`].
    pub fn remove_store(&mut self, rule: &'static str, store: Node) -> bool {
        let is_allowed = self.may_change_store(rule, store);
        if is_allowed {
            self.graph.replace(store, self.graph.input(store, 0));
        }
        is_allowed
    }

    /// Makes a [plain](Editor::is_plain_access) Store write what `build` makes, which must have the mode of its value.
    /// Any other node fails the function. `rule` and the result are as for [`Editor::rewrite`].
    pub fn rewrite_store(&mut self, rule: &'static str, store: Node, build: impl FnOnce(&mut Self) -> Node) -> bool {
        if !self.may_change_store(rule, store) {
            return false;
        }
        self.graph.move_to(store);
        let (mode, value) = (self.graph.mode(self.graph.operand(store, 1)), build(self));
        if !self.is_own(store, Op::STORE) || self.graph.mode(self.graph.resolve(value)) != mode {
            return self.refuse(rule, &format!("the Store must stay, and needs a value of mode {}", mode.name()));
        }
        self.graph.set_operand(store, 1, value);
        true
    }

    fn may_change_store(&mut self, rule: &'static str, store: Node) -> bool {
        if self.is_own(store, Op::STORE) && self.is_plain_access(store) {
            self.allows(plugin_rule(rule))
        } else {
            self.refuse(rule, "only a plain Store can be removed or rewritten")
        }
    }

    fn is_branch(&self, node: Node) -> bool {
        self.is_own(node, Op::COND) && self.graph.find_terminator(self.graph.block(node)) == Some(node)
    }

    /// Whether a node has this op, and is not left over from a larger function.
    pub(super) fn is_own(&self, node: Node, op: Op) -> bool {
        node.index() < self.graph.id_count() && self.op(node) == op
    }
}
