//! Reads a snapshot's nodes, for questions that are not worth building a graph for.

use firn_schema::{Attribute, Detail, Function, NO_INDEX};

use super::{Mode, Op};

/// A snapshot whose nodes go by their numbers. Blocks come first, and then each node after its inputs, but for phis.
#[derive(Clone, Copy)]
pub struct Columns<'a>(pub &'a Function);

impl<'a> Columns<'a> {
    /// Every node.
    pub fn nodes(self) -> std::ops::Range<usize> {
        0..self.0.ops.len()
    }

    /// A node's op.
    #[inline]
    pub fn op(self, node: usize) -> Op {
        Op(self.0.ops[node])
    }

    /// The mode of a node's result.
    #[inline]
    pub fn mode(self, node: usize) -> Mode {
        Mode::ALL[usize::from(self.0.modes[node])]
    }

    #[inline]
    fn edges(self, node: usize) -> &'a [u32] {
        let start = node.checked_sub(1).map_or(0, |before| self.0.input_ends[before]);
        &self.0.inputs[start as usize..self.0.input_ends[node] as usize]
    }

    /// All inputs, in order.
    #[inline]
    pub fn inputs(self, node: usize) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator + 'a {
        self.edges(node).iter().map(|&input| input as usize)
    }

    /// One input.
    #[inline]
    pub fn input(self, node: usize, position: usize) -> usize {
        self.edges(node)[position] as usize
    }

    #[inline]
    fn attribute(self, node: usize) -> Option<&'a Attribute> {
        self.0.attribute_table.get(self.0.attributes[node] as usize)
    }

    /// The `bits` of a node's attributes.
    pub fn bits(self, node: usize) -> u64 {
        self.attribute(node).map_or(0, |attribute| attribute.bits)
    }

    /// The `extra` of a node's attributes.
    pub fn extra(self, node: usize) -> u32 {
        self.attribute(node).map_or(0, |attribute| attribute.extra)
    }

    /// The snapshot's slot for the symbol that a node names.
    #[inline]
    pub fn slot(self, node: usize) -> Option<u32> {
        self.attribute(node).map(|attribute| attribute.symbol).filter(|&slot| slot != NO_INDEX)
    }

    /// The bits of a Const.
    pub fn constant(self, node: usize) -> Option<u128> {
        let detail = || self.0.details.get(self.attribute(node)?.detail as usize);
        (self.op(node) == Op::CONST).then(|| match detail() {
            Some(&Detail::Wide(bits)) => bits,
            _ => self.bits(node).into(),
        })
    }

    /// Whether a control edge leads back to a block that does not come later.
    pub fn has_cycle(self) -> bool {
        let mut blocks = self.nodes().take_while(|&node| self.op(node) == Op::BLOCK);
        blocks.any(|block| self.inputs(block).any(|edge| self.0.blocks[edge] as usize >= block))
    }
}
