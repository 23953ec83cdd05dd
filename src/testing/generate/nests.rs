//! Every way to apply one integer op to the result of another. Most rules match no deeper than that.

use super::builder::Builder;
use crate::ir::{Attr, Mode, NodeFlags, NodeId, Op, Relation};

#[rustfmt::skip]
const BINARY: [Op; 10] = [Op::ADD, Op::SUB, Op::MUL, Op::AND, Op::OR, Op::XOR, Op::SHL, Op::SHR, Op::SAR, Op::ROTL];
const UNARY: [Op; 2] = [Op::NEG, Op::NOT];
/// The ops of a second inner node, with the same operands as the first.
const SIBLINGS: &[Op] = BINARY.split_at(6).0;

#[rustfmt::skip]
const RELATIONS: [Relation; 10] = [
    Relation::EQUAL, Relation::NOT_EQUAL, Relation::LESS, Relation::LESS_EQUAL, Relation::GREATER,
    Relation::GREATER_EQUAL, Relation::BELOW, Relation::BELOW_EQUAL, Relation::ABOVE, Relation::ABOVE_EQUAL,
];

/// The outer op's other operand.
#[derive(Clone, Copy)]
enum Other {
    Param(usize),
    /// The inner op's second operand.
    Same,
    Number(i64),
    AnyConstant,
    Sibling(Op),
}

/// The outer op.
#[derive(Clone, Copy)]
enum Outer {
    Binary(Op),
    Comparison(Relation),
}

/// `outer(inner(x, y or a constant), other)`.
#[derive(Clone, Copy)]
pub struct Nest {
    outer: Outer,
    inner: Op,
    has_constant: bool,
    other: Other,
    is_swapped: bool,
    has_flags: bool,
}

impl Nest {
    /// The product of the numbers of choices for the fields.
    pub const COUNT: u64 = 20 * 12 * 2 * 13 * 2 * 2;

    /// Consecutive numbers give all nests in turn.
    pub fn number(mut number: u64) -> Nest {
        fn digit<T: Copy>(number: &mut u64, items: &[&[T]]) -> T {
            let items = items.concat();
            let item = items[(*number % items.len() as u64) as usize];
            *number /= items.len() as u64;
            item
        }
        let (number, either) = (&mut number, [&[false, true][..]]);
        let others = [Other::Same, Other::Param(0), Other::Param(1), Other::AnyConstant];
        let siblings = Vec::from_iter(SIBLINGS.iter().copied().map(Other::Sibling));
        Nest {
            has_flags: digit(number, &either),
            outer: digit(number, &[&BINARY.map(Outer::Binary), &RELATIONS.map(Outer::Comparison)]),
            inner: digit(number, &[&BINARY, &UNARY]),
            has_constant: digit(number, &either),
            other: digit(number, &[&others, &[0, 1, -1].map(Other::Number), &siblings]),
            is_swapped: digit(number, &either),
        }
    }
}

impl Builder<'_, '_> {
    /// A nest of the first two parameters.
    pub fn nest(&mut self, nest: Nest, mode: Mode) -> NodeId {
        self.is_risky = nest.has_flags;
        let x = self.graph.param(0);
        let y = if nest.has_constant { self.constant_for(nest.inner, mode) } else { self.graph.param(1) };
        let inner = self.flagged(nest.inner, [x, y]);
        let other = match (nest.other, nest.outer) {
            (Other::Param(index), _) => self.graph.param(index),
            (Other::Same, _) => y,
            (Other::Number(number), _) => self.graph.integer(mode, number),
            (Other::AnyConstant, Outer::Binary(op)) => self.constant_for(op, mode),
            (Other::AnyConstant, _) => self.constant(mode),
            (Other::Sibling(op), _) => self.flagged(op, [x, y]),
        };
        let operands = if nest.is_swapped { [other, inner] } else { [inner, other] };
        match nest.outer {
            Outer::Binary(op) => self.flagged(op, operands),
            Outer::Comparison(relation) => self.node(Op::CMP, Mode::Bool, &operands, relation, NodeFlags::empty()),
        }
    }

    fn flagged(&mut self, op: Op, operands: [NodeId; 2]) -> NodeId {
        let (mode, count) = (self.graph.mode(operands[0]), if UNARY.contains(&op) { 1 } else { 2 });
        self.node(op, mode, &operands[..count], Attr::NONE, super::expression::promises(op))
    }

    fn constant_for(&mut self, op: Op, mode: Mode) -> NodeId {
        if ![Op::SHL, Op::SHR, Op::SAR].contains(&op) {
            return self.constant(mode);
        }
        let count = 1 + self.choices.below(mode.bits() as usize - 1);
        self.graph.constant(mode, count as u128)
    }
}
