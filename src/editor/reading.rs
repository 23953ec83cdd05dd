//! What a pass may ask about its function.

use bevy_ecs::system::{Res, SystemParam};

use super::{Editor, Relation};
use crate::ir::{Cfg, Conversion, Dominators, Mode, NodeId as Node, Op, PassOption, State, SymbolKind};

impl Editor<'_> {
    /// The live nodes other than blocks, each after its inputs except around loops.
    pub fn nodes(&self) -> Vec<Node> {
        self.graph.live_nodes(&Cfg::new(&self.graph))
    }

    /// The reachable blocks, in reverse postorder.
    pub fn blocks(&self) -> Vec<Node> {
        Cfg::new(&self.graph).blocks().to_vec()
    }

    /// A node's op, which is [`Op::ID`] once it has been replaced.
    pub fn op(&self, node: Node) -> Op {
        self.graph.op(node)
    }

    /// The mode of a node's result.
    pub fn mode(&self, node: Node) -> Mode {
        self.graph.mode(node)
    }

    /// The block that a node runs in, unless it floats.
    pub fn block(&self, node: Node) -> Option<Node> {
        self.graph.is_pinned(node).then(|| self.graph.block(node))
    }

    /// A node's inputs, other than the memory that it takes.
    pub fn operands(&self, node: Node) -> Vec<Node> {
        self.graph.operands(node).collect()
    }

    /// The operands of a node that has this op and `N` of them. A constant is last among operands that may swap.
    pub fn operands_of<const N: usize>(&self, node: Node, op: Op) -> Option<[Node; N]> {
        let matches = self.op(node) == op && self.graph.operands(node).len() == N;
        matches.then(|| std::array::from_fn(|index| self.graph.operand(node, index)))
    }

    /// The bits of a Const.
    pub fn constant_bits(&self, node: Node) -> Option<u128> {
        self.graph.constant_bits(node)
    }

    /// What a Cmp tests, if that is one of the [`Relation`]s.
    pub fn relation(&self, node: Node) -> Option<Relation> {
        Relation::of(self.graph.comparison(node)?.0)
    }

    /// What a Conv does.
    pub fn conversion(&self, node: Node) -> Option<Conversion> {
        (self.op(node) == Op::CONV).then(|| self.graph.attr(node).conversion())
    }

    /// How many inputs of live nodes are this node.
    ///
    /// # Panics
    /// Unless the pass requires [`State::CONSISTENT_OUT_EDGES`](State::CONSISTENT_OUT_EDGES).
    pub fn use_count(&self, node: Node) -> usize {
        let has_lists = self.graph.state().contains(State::CONSISTENT_OUT_EDGES);
        assert!(has_lists, "a pass that counts uses must require CONSISTENT_OUT_EDGES");
        self.graph.uses(node).count()
    }

    /// The name of the function's symbol.
    pub fn function_name(&self) -> String {
        self.graph.symbol_name(self.graph.own_symbol())
    }

    /// The name of the symbol that a Call calls, unless it calls through a pointer.
    pub fn callee_name(&self, call: Node) -> Option<String> {
        Some(self.graph.symbol_name(self.called_symbol(call)?))
    }

    /// The size in bytes of the stack variable or the global variable that begins at this address.
    pub fn variable_size(&self, address: Node) -> Option<u64> {
        if self.op(address) == Op::LOCAL {
            return Some(self.graph.attr(address).bits);
        }
        let facts = self.graph.symbol(self.graph.symbol_address(address).filter(|&(_, offset)| offset == 0)?.0);
        // The linker may pick a larger definition.
        let SymbolKind::Variable { size } = facts.kind else { return None };
        (facts.defined && !facts.interposable).then_some(size)
    }

    /// The value of one of the running pass's options.
    pub fn option(&self, option: &PassOption) -> i64 {
        self.graph.option(option)
    }

    pub(crate) fn called_symbol(&self, call: Node) -> Option<crate::ir::Slot> {
        matches!(self.op(call), Op::CALL | Op::TAIL_CALL).then(|| self.graph.direct_callee(call))?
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
        let blocks = self.cfg.find(above).zip(self.cfg.find(below));
        blocks.is_some_and(|(above, below)| self.dominators.dominates(above, below))
    }
}
