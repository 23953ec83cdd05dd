//! Adds or subtracts the outcome of a comparison straight from the carry flag.

use super::{Selector, Source};
use crate::{
    ir::{Binary, Conversion, Mode, NodeId, Op, Overflow, Relation},
    x86::{form::Width, ops},
};

/// A boolean that an instruction leaves in the carry flag.
#[derive(Clone, Copy)]
enum Carry {
    Below(Binary),
    IsZero(NodeId),
    OfOverflow(NodeId),
}

impl Selector<'_, '_> {
    /// An Add or Sub of an extended boolean, if the carry flag can be that or its opposite.
    pub(super) fn with_carry(&mut self, node: NodeId) -> Option<NodeId> {
        let (adds, width) = (self.graph.op(node) == Op::ADD, Width::of(self.graph.mode(node)).at_least_long());
        let mut orders = self.graph.pair(node).both_orders().into_iter().take(1 + usize::from(adds));
        let (value, (carry, is_set)) = orders.find_map(|pair| Some((pair.left, self.as_carry(pair.right)?)))?;
        let op = if adds == is_set { ops::ADD_CARRY } else { ops::SUB_BORROW };
        let inner = self.graph.binary(value, self.graph.op(node)).filter(|_| is_set && self.owns(value));
        let (first, last) = match inner {
            Some(Binary { left, right }) => (self.register(left), Source::Register(self.register(right))),
            // x + !c is x - -1 - c, and x - !c is x + -1 + c.
            None => (self.register(value), Source::Immediate(if is_set { 0 } else { -1 })),
        };
        self.set_carry(carry);
        Some(self.instruction(op, Mode::I64, width, Some(first), last))
    }

    /// The flag for a number that is 0 or 1, and whether it is set for 1.
    fn as_carry(&self, number: NodeId) -> Option<(Carry, bool)> {
        let boolean = self.graph.converted(number, Conversion::ZeroExtend).filter(|_| self.owns(number))?;
        if self.graph.op(boolean) == Op::OVERFLOWS {
            let kind = Overflow::from_number(self.graph.attr(boolean).bits);
            let carries = matches!(kind, Overflow::UnsignedAdd | Overflow::UnsignedSub);
            return carries.then_some((Carry::OfOverflow(boolean), true));
        }
        let (relation, pair) = self.graph.comparison(boolean)?;
        let mode = self.graph.mode(pair.left);
        let is_zero = self.immediate(pair.right) == Some(0) && self.graph.op(pair.left) != Op::INTRINSIC;
        match relation {
            _ if mode.is_float() || mode.bits() > 64 => None,
            Relation::BELOW | Relation::ABOVE_EQUAL => Some((Carry::Below(pair), relation == Relation::BELOW)),
            Relation::ABOVE | Relation::BELOW_EQUAL => {
                Some((Carry::Below(pair.both_orders()[1]), relation == Relation::ABOVE))
            }
            Relation::EQUAL | Relation::NOT_EQUAL if is_zero => {
                Some((Carry::IsZero(pair.left), relation == Relation::EQUAL))
            }
            _ => None,
        }
    }

    fn set_carry(&mut self, carry: Carry) {
        let (left, source) = match carry {
            Carry::OfOverflow(boolean) => {
                self.condition(boolean);
                return;
            }
            Carry::IsZero(value) => (value, Source::Immediate(1)),
            Carry::Below(Binary { left, right }) => {
                (left, self.immediate(right).map_or_else(|| self.stored_or_register(right), Source::Immediate))
            }
        };
        self.instruction(ops::CMP, Mode::None, Width::of(self.graph.mode(left)), Some(left), source);
    }
}
