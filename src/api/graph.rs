//! What a pass may do with a function.

use bevy_ecs::system::{Res, SystemParam};

use super::{Conversion, Mode, Relation};
use crate::analysis::effects::guard;
use crate::ir::{self, Arity, AttrKind, Cfg, Dominators, NewNode, NodeId, Op, Pin, Reason, RewriteKind, State};

/// A node of the function that is being worked on, valid until the stage ends.
///
/// Nodes have no order, and their hashes differ from run to run. A pass that lets either decide anything breaks the
/// promise that output depends on input and options alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(pub(super) NodeId);

/// The function that is being worked on, as a parameter of a system.
///
/// Constructors simplify as they build, so they may return a node that was there before, or one with another op.
#[derive(SystemParam)]
pub struct Graph<'w> {
    pub(super) inner: ir::Graph<'w>,
}

impl Graph<'_> {
    /// The live nodes other than blocks, each after its inputs except around loops.
    pub fn nodes(&self) -> Vec<Node> {
        self.inner.live_nodes(&Cfg::new(&self.inner)).into_iter().map(Node).collect()
    }

    /// The reachable blocks, in reverse postorder.
    pub fn blocks(&self) -> Vec<Node> {
        Cfg::new(&self.inner).blocks().iter().copied().map(Node).collect()
    }

    /// A node's op, which is [`Op::ID`] once it has been replaced.
    pub fn op(&self, node: Node) -> Op {
        self.inner.op(node.0)
    }

    /// The mode of a node's result.
    pub fn mode(&self, node: Node) -> Mode {
        self.inner.mode(node.0)
    }

    /// The block that a node runs in, unless it floats.
    pub fn block(&self, node: Node) -> Option<Node> {
        self.inner.is_pinned(node.0).then(|| Node(self.inner.block(node.0)))
    }

    /// A node's inputs, other than the memory that it takes.
    pub fn operands(&self, node: Node) -> Vec<Node> {
        self.inner.operands(node.0).map(Node).collect()
    }

    /// The operands of a node that has this op and `N` of them. A constant is last among operands that may swap.
    pub fn operands_of<const N: usize>(&self, node: Node, op: Op) -> Option<[Node; N]> {
        let matches = self.op(node) == op && self.inner.operands(node.0).len() == N;
        matches.then(|| std::array::from_fn(|index| Node(self.inner.operand(node.0, index))))
    }

    /// The bits of a Const.
    pub fn constant_bits(&self, node: Node) -> Option<u128> {
        self.inner.constant_bits(node.0)
    }

    /// What a Cmp tests, if that is one of the [`Relation`]s.
    pub fn relation(&self, node: Node) -> Option<Relation> {
        Relation::of(self.inner.comparison(node.0)?.0)
    }

    /// What a Conv does.
    pub fn conversion(&self, node: Node) -> Option<Conversion> {
        (self.op(node) == Op::CONV).then(|| Conversion::of(self.inner.attr(node.0).conversion()))
    }

    /// How many inputs of live nodes are this node.
    ///
    /// # Panics
    /// Unless the pass requires [`State::CONSISTENT_OUT_EDGES`](super::State::CONSISTENT_OUT_EDGES).
    pub fn use_count(&self, node: Node) -> usize {
        let has_lists = self.inner.state().contains(State::CONSISTENT_OUT_EDGES);
        assert!(has_lists, "a pass that counts uses must require CONSISTENT_OUT_EDGES");
        self.inner.uses(node.0).count()
    }

    /// A constant: the low bits of `bits`, as many as the mode has.
    pub fn constant(&mut self, mode: Mode, bits: u128) -> Node {
        Node(self.inner.constant(mode, bits))
    }

    /// A node of a pure op that has no attributes: arithmetic, Mux, Offset, or a plugin's own. Any other op fails the
    /// function, as does a wrong number of operands.
    pub fn build(&mut self, op: Op, mode: Mode, operands: &[Node]) -> Node {
        let is_plain = |row: &ir::OpInfo| row.pin == Pin::Floats && matches!(row.attr, AttrKind::None);
        let arity = [Arity::Zero, Arity::Unary, Arity::Binary, Arity::Trinary].get(operands.len()).copied();
        let fault = match self.inner.registry.find(op) {
            None => Some(format!("op {} is not registered", op.0)),
            Some(row) if !is_plain(row) => Some(format!("{} is not a pure op without attributes", row.name)),
            Some(row) if Some(row.arity) != arity => {
                Some(format!("{} cannot take {} operands", row.name, operands.len()))
            }
            Some(_) => None,
        };
        if let Some(fault) = fault {
            self.fail(fault);
            return Node(self.inner.undef(mode));
        }
        let operands = Vec::from_iter(operands.iter().map(|operand| self.inner.resolve(operand.0)));
        Node(self.inner.build(NewNode::new(op, mode, &operands)))
    }

    /// [`Graph::build`] for two operands and a result in the mode of the first.
    pub fn binary(&mut self, op: Op, left: Node, right: Node) -> Node {
        self.build(op, self.mode(left), &[left, right])
    }

    /// A comparison of scalars.
    pub fn compare(&mut self, relation: Relation, left: Node, right: Node) -> Node {
        Node(self.inner.compare(relation.inner(), left.0, right.0))
    }

    /// A value in another mode.
    pub fn convert(&mut self, conversion: Conversion, value: Node, mode: Mode) -> Node {
        Node(self.inner.convert(conversion.inner(), value.0, mode))
    }

    /// Replaces a value by what `build` makes, which must have the same mode and not depend on the old node.
    ///
    /// Statistics, `blame` and `bisect` know the rewrite by the name `rule`. Bisection may refuse it, and then this
    /// returns false. So it does for a node that has an exception edge, which a mere value cannot stand for.
    pub fn rewrite(&mut self, rule: &'static str, node: Node, build: impl FnOnce(&mut Self) -> Node) -> bool {
        let old = self.inner.resolve(node.0);
        let may_fail = self.inner.op(old) == Op::INST_OF || guard(&self.inner, old).is_some();
        let is_allowed = !may_fail && self.allows(rule);
        if is_allowed {
            self.replace(node, build);
        }
        is_allowed
    }

    /// Gives up on the function. Its unit fails with the first such message.
    pub fn fail(&mut self, message: impl Into<String>) {
        self.inner.fail(message);
    }

    pub(super) fn allows(&mut self, rule: &'static str) -> bool {
        self.inner.allows(Reason::new(rule, RewriteKind::Plugin))
    }

    pub(super) fn replace(&mut self, node: Node, build: impl FnOnce(&mut Self) -> Node) {
        let old = self.inner.resolve(node.0);
        self.inner.move_to(old);
        let new = build(self).0;
        let new = self.inner.resolve(new);
        let [from, to] = [old, new].map(|node| self.inner.mode(node));
        if from == to && from.is_data() {
            self.inner.replace(old, new);
        } else {
            self.fail(format!("a node of mode {} cannot be replaced by one of mode {}", from.name(), to.name()));
        }
    }
}

/// The tree of dominators when a pass begins, as a parameter of that pass.
#[derive(SystemParam)]
pub struct Dominance<'w> {
    cfg: Res<'w, Cfg>,
    dominators: Res<'w, Dominators>,
}

impl Dominance<'_> {
    /// Whether both blocks are reachable, and every path to the second passes the first.
    pub fn dominates(&self, above: Node, below: Node) -> bool {
        let blocks = self.cfg.find(above.0).zip(self.cfg.find(below.0));
        blocks.is_some_and(|(above, below)| self.dominators.dominates(above, below))
    }
}
