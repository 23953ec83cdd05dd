//! Reads a snapshot's nodes in place, for questions that are not worth building a graph for.

use firn_schema::{ArchivedDetail, ArchivedFunction, NO_INDEX};

use super::{Mode, Op};

/// A snapshot whose nodes go by their numbers. Blocks come first, and then each node after its inputs, but for phis.
#[derive(Clone, Copy)]
pub struct Columns<'a>(pub &'a ArchivedFunction);

impl<'a> Columns<'a> {
    /// Every node.
    pub fn nodes(self) -> std::ops::Range<usize> {
        0..self.0.node_count()
    }

    /// A node's op.
    pub fn op(self, node: usize) -> Op {
        Op(self.0.op(node))
    }

    /// The mode of a node's result.
    pub fn mode(self, node: usize) -> Mode {
        Mode::ALL[usize::from(self.0.mode(node))]
    }

    /// All inputs, in order.
    pub fn inputs(self, node: usize) -> impl ExactSizeIterator<Item = usize> + 'a {
        self.0.inputs(node).map(|input| input as usize)
    }

    /// One input.
    pub fn input(self, node: usize, position: usize) -> usize {
        self.0.input(node, position).expect("the node has the input") as usize
    }

    /// The `bits` of a node's attributes.
    pub fn bits(self, node: usize) -> u64 {
        self.0.attribute(node).map_or(0, |attribute| attribute.bits)
    }

    /// The `extra` of a node's attributes.
    pub fn extra(self, node: usize) -> u32 {
        self.0.attribute(node).map_or(0, |attribute| attribute.extra)
    }

    /// The snapshot's slot for the symbol that a node names.
    pub fn slot(self, node: usize) -> Option<u32> {
        self.0.attribute(node).map(|attribute| attribute.symbol).filter(|&slot| slot != NO_INDEX)
    }

    /// The bits of a Const.
    pub fn constant(self, node: usize) -> Option<u128> {
        let detail = || self.0.details.get(self.0.attribute(node)?.detail as usize);
        (self.op(node) == Op::CONST).then(|| match detail() {
            Some(ArchivedDetail::Wide(bits)) => bits.to_native(),
            _ => self.bits(node).into(),
        })
    }

    /// Whether a control edge leads back to a block that does not come later.
    pub fn has_cycle(self) -> bool {
        let mut blocks = self.nodes().take_while(|&node| self.op(node) == Op::BLOCK);
        blocks.any(|block| self.inputs(block).any(|edge| self.0.block(edge) as usize >= block))
    }
}
