//! Building pure values, and putting them in the place of others.

use super::{Editor, Relation, plugin_rule};
use crate::{
    analysis::effects::guard,
    ir::{Arity, AttrKind, Conversion, Mode, NewNode, NodeId as Node, Obstacle, Op, OpInfo, Pin},
};

impl Editor<'_> {
    /// A constant: the low bits of `bits`, as many as the mode has.
    pub fn constant(&mut self, mode: Mode, bits: u128) -> Node {
        self.graph.constant(mode, bits)
    }

    /// A node of a pure op that has no attributes: arithmetic, Mux, Offset, or a plugin's own. Any other op fails the
    /// function, as does a wrong number of operands.
    pub fn build(&mut self, op: Op, mode: Mode, operands: &[Node]) -> Node {
        let is_plain = |row: &OpInfo| row.pin == Pin::Floats && matches!(row.attr, AttrKind::None);
        let arity = [Arity::Zero, Arity::Unary, Arity::Binary, Arity::Trinary].get(operands.len()).copied();
        let fault = match self.graph.registry.find(op) {
            None => Some(format!("op {} is not registered", op.0)),
            Some(row) if !is_plain(row) => Some(format!("{} is not a pure op without attributes", row.name)),
            Some(row) if Some(row.arity) != arity => {
                Some(format!("{} cannot take {} operands", row.name, operands.len()))
            }
            Some(_) => None,
        };
        if let Some(fault) = fault {
            self.fail(fault);
            return self.graph.undef(mode);
        }
        let operands = Vec::from_iter(operands.iter().map(|operand| self.graph.resolve(*operand)));
        self.graph.build(NewNode::new(op, mode, &operands))
    }

    /// [`Editor::build`] for two operands and a result in the mode of the first.
    pub fn binary(&mut self, op: Op, left: Node, right: Node) -> Node {
        self.build(op, self.mode(left), &[left, right])
    }

    /// An address this many bytes further on.
    pub fn offset(&mut self, address: Node, bytes: i64) -> Node {
        self.graph.offset(address, bytes)
    }

    /// A comparison of scalars.
    pub fn compare(&mut self, relation: Relation, left: Node, right: Node) -> Node {
        self.graph.compare(relation.inner(), left, right)
    }

    /// A value in another mode.
    pub fn convert(&mut self, conversion: Conversion, value: Node, mode: Mode) -> Node {
        self.graph.convert(conversion, value, mode)
    }

    /// Replaces a value by what `build` makes, which must have the same mode and not depend on the old node.
    ///
    /// It returns false for a node that has an exception edge, which a mere value cannot stand for.
    pub fn rewrite(&mut self, rule: &'static str, node: Node, build: impl FnOnce(&mut Self) -> Node) -> bool {
        let old = self.graph.resolve(node);
        let may_fail = self.graph.op(old) == Op::INST_OF || guard(&self.graph, old).is_some();
        let is_allowed = !may_fail && self.allows(plugin_rule(rule));
        if is_allowed {
            self.replace(node, build);
        }
        is_allowed
    }

    /// Tells `firn why` that a node was not `done`, because of a `cause`: `missed(node, "folded", "it may overflow")`.
    pub fn missed(&self, node: Node, done: &'static str, cause: &'static str) {
        self.graph.missed(self.graph.resolve(node), done, Obstacle::Fact(cause));
    }

    pub(crate) fn replace(&mut self, node: Node, build: impl FnOnce(&mut Self) -> Node) {
        let old = self.graph.resolve(node);
        self.graph.move_to(old);
        let new = build(self);
        let new = self.graph.resolve(new);
        let [from, to] = [old, new].map(|node| self.graph.mode(node));
        if from == to && from.is_data() {
            self.graph.replace(old, new);
        } else {
            self.fail(format!("a node of mode {} cannot be replaced by one of mode {}", from.name(), to.name()));
        }
    }
}
