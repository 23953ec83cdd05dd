//! Taking nodes apart, so that a rule reads like its identity.

use firn_schema::Case;

use super::{Conversion, Detail, Expectation, GraphView, NodeId, Op, Relation, Slot, SymbolicKind};

/// The two operands of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binary {
    pub left: NodeId,
    pub right: NodeId,
}

impl Binary {
    /// The other operand, if one of them is this.
    #[inline(always)]
    pub fn other_than(self, operand: NodeId) -> Option<NodeId> {
        self.both_orders().into_iter().find(|pair| pair.left == operand).map(|pair| pair.right)
    }

    /// The operands as they are and exchanged.
    #[inline(always)]
    pub fn both_orders(self) -> [Binary; 2] {
        [self, Binary { left: self.right, right: self.left }]
    }
}

impl GraphView<'_> {
    /// A node's first two numeric operands.
    #[inline(always)]
    pub fn pair(&self, node: NodeId) -> Binary {
        Binary { left: self.operand(node, 0), right: self.operand(node, 1) }
    }

    /// The operands of a node, if it has this op.
    #[inline(always)]
    pub fn binary(&self, node: NodeId, op: Op) -> Option<Binary> {
        (self.op(node) == op).then(|| self.pair(node))
    }

    /// The operands of an Add or an Offset.
    #[inline(always)]
    pub fn sum(&self, node: NodeId) -> Option<Binary> {
        matches!(self.op(node), Op::ADD | Op::OFFSET).then(|| self.pair(node))
    }

    /// The operand of a node, if it has this op.
    #[inline(always)]
    pub fn unary(&self, node: NodeId, op: Op) -> Option<NodeId> {
        (self.op(node) == op).then(|| self.operand(node, 0))
    }

    /// The left operand and the constant right operand of a node, if it has this op.
    #[inline(always)]
    pub fn with_constant(&self, node: NodeId, op: Op) -> Option<(NodeId, u128)> {
        let pair = self.binary(node, op)?;
        Some((pair.left, self.constant_bits(pair.right)?))
    }

    /// The operand of a node, if it is this conversion.
    #[inline(always)]
    pub fn converted(&self, node: NodeId, conversion: Conversion) -> Option<NodeId> {
        self.unary(node, Op::CONV).filter(|_| self.attr(node).conversion() == conversion)
    }

    /// The relation and operands of a Cmp.
    #[inline(always)]
    pub fn comparison(&self, node: NodeId) -> Option<(Relation, Binary)> {
        Some((self.attr(node).relation(), self.binary(node, Op::CMP)?))
    }

    /// The bits of a Const, zero-extended. A wide vector repeats them.
    #[inline(always)]
    pub fn constant_bits(&self, node: NodeId) -> Option<u128> {
        (self.op(node) == Op::CONST).then(|| match self.detail_of(node) {
            Some(&Detail::Wide(bits)) => bits,
            _ => self.attr(node).bits.into(),
        })
    }

    /// The bits of a Const, sign-extended.
    #[inline(always)]
    pub fn signed_constant(&self, node: NodeId) -> Option<i128> {
        let bits = self.constant_bits(node)?;
        let unused = 128u32.saturating_sub(self.mode(node).bits());
        Some((bits << unused) as i128 >> unused)
    }

    /// The symbol and offset of a SymConst that is an address.
    #[inline(always)]
    pub fn symbol_address(&self, node: NodeId) -> Option<(Slot, i64)> {
        let attr = self.attr(node);
        let is_address = self.op(node) == Op::SYM_CONST && attr.extra == SymbolicKind::Address as u32;
        attr.symbol.filter(|_| is_address).map(|symbol| (symbol, attr.bits as i64))
    }

    /// The function that a Call or TailCall names directly.
    pub fn direct_callee(&self, call: NodeId) -> Option<Slot> {
        self.symbol_address(self.operand(call, 0)).and_then(|(symbol, offset)| (offset == 0).then_some(symbol))
    }

    /// How likely the source says that a Cond is to be true.
    pub fn expectation(&self, cond: NodeId) -> Expectation {
        self.attr(cond).expectation()
    }

    /// The cases of a Switch.
    pub fn cases(&self, switch: NodeId) -> &[Case] {
        match self.detail_of(switch) {
            Some(Detail::Cases(cases)) => cases,
            _ => &[],
        }
    }
}
