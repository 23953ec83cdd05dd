//! What a pass may do with branches and memory.

use super::{Graph, Node};
use crate::{
    analysis::effects::is_simple_access,
    ir::{Index, Op, State},
};

impl Graph<'_> {
    /// The blocks that a Cond goes to if its operand is true, and if it is false.
    pub fn targets(&self, branch: Node) -> Option<[Node; 2]> {
        let target = |outcome| self.inner.target(self.inner.find_proj(branch.0, outcome)?).map(Node);
        self.is_branch(branch).then(|| Some([target(1)?, target(0)?]))?
    }

    /// Turns a Cond into a jump to where it goes for this outcome. Any other node fails the function, as does a Cond
    /// that has been decided. `rule` and the result are as for [`Graph::rewrite`].
    ///
    /// Whatever the pass says that it preserves, [`State::CONTROL_FLOW`](super::State::CONTROL_FLOW) is established
    /// again for the next that needs it.
    pub fn decide(&mut self, rule: &'static str, branch: Node, outcome: bool) -> bool {
        let edge = self.targets(branch).and_then(|_| self.inner.find_proj(branch.0, outcome.into()));
        let Some(edge) = edge else { return self.refuse(rule, "only a Cond that ends its block can be decided") };
        let is_allowed = self.allows(rule);
        if is_allowed {
            self.inner.always_take(edge);
            self.inner.set_state(self.inner.state() - State::CONTROL_FLOW);
        }
        is_allowed
    }

    /// What made the memory that a node takes: a Store, a Call or another effect, a Phi, or Start.
    pub fn previous_effect(&self, node: Node) -> Option<Node> {
        self.inner.memory(node.0).map(|memory| Node(self.inner.producer(memory)))
    }

    /// Whether a node is a Load `(address)` or a Store `(address, value)` that only moves its value: it is not
    /// volatile, atomic or of a bit-field, and has no exception edge. [`Graph::rewrite`] replaces such a Load.
    pub fn is_plain_access(&self, node: Node) -> bool {
        (self.is_own(node, Op::LOAD) || self.is_own(node, Op::STORE)) && is_simple_access(&self.inner, node.0)
    }

    /// Takes a [plain](Graph::is_plain_access) Store off the memory chain. Any other node fails the function. `rule`
    /// and the result are as for [`Graph::rewrite`].
    pub fn remove_store(&mut self, rule: &'static str, store: Node) -> bool {
        let is_allowed = self.may_change_store(rule, store);
        if is_allowed {
            self.inner.replace(store.0, self.inner.input(store.0, 0));
        }
        is_allowed
    }

    /// Makes a [plain](Graph::is_plain_access) Store write what `build` makes, which must have the mode of its value.
    /// Any other node fails the function. `rule` and the result are as for [`Graph::rewrite`].
    pub fn rewrite_store(&mut self, rule: &'static str, store: Node, build: impl FnOnce(&mut Self) -> Node) -> bool {
        if !self.may_change_store(rule, store) {
            return false;
        }
        self.inner.move_to(store.0);
        let (mode, value) = (self.inner.mode(self.inner.operand(store.0, 1)), build(self).0);
        if !self.is_own(store, Op::STORE) || self.inner.mode(self.inner.resolve(value)) != mode {
            return self.refuse(rule, &format!("the Store must stay, and needs a value of mode {}", mode.name()));
        }
        self.inner.set_operand(store.0, 1, value);
        true
    }

    fn may_change_store(&mut self, rule: &'static str, store: Node) -> bool {
        if self.is_own(store, Op::STORE) && self.is_plain_access(store) {
            self.allows(rule)
        } else {
            self.refuse(rule, "only a plain Store can be removed or rewritten")
        }
    }

    fn is_branch(&self, node: Node) -> bool {
        self.is_own(node, Op::COND) && self.inner.find_terminator(self.inner.block(node.0)) == Some(node.0)
    }

    /// Whether a node has this op, and is not left over from a larger function.
    fn is_own(&self, node: Node, op: Op) -> bool {
        node.0.index() < self.inner.id_count() && self.op(node) == op
    }

    fn refuse(&mut self, rule: &str, reason: &str) -> bool {
        self.fail(format!("in rule `{rule}`: {reason}"));
        false
    }
}
