//! The comparisons that have names. A Cmp can test any set of outcomes.

use crate::ir;

/// What a comparison tests. Each is false if a floating-point operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Relation {
    /// `==`
    Equal,
    /// Less or greater.
    NotEqual,
    /// `<`, with sign.
    Less,
    /// `<=`, with sign.
    LessEqual,
    /// `>`, with sign.
    Greater,
    /// `>=`, with sign.
    GreaterEqual,
    /// `<`, without sign.
    Below,
    /// `<=`, without sign.
    BelowEqual,
    /// `>`, without sign.
    Above,
    /// `>=`, without sign.
    AboveEqual,
}

const RELATIONS: [(Relation, ir::Relation); 10] = [
    (Relation::Equal, ir::Relation::EQUAL),
    (Relation::NotEqual, ir::Relation::NOT_EQUAL),
    (Relation::Less, ir::Relation::LESS),
    (Relation::LessEqual, ir::Relation::LESS_EQUAL),
    (Relation::Greater, ir::Relation::GREATER),
    (Relation::GreaterEqual, ir::Relation::GREATER_EQUAL),
    (Relation::Below, ir::Relation::BELOW),
    (Relation::BelowEqual, ir::Relation::BELOW_EQUAL),
    (Relation::Above, ir::Relation::ABOVE),
    (Relation::AboveEqual, ir::Relation::ABOVE_EQUAL),
];

impl Relation {
    pub(super) fn inner(self) -> ir::Relation {
        RELATIONS[self as usize].1
    }

    pub(super) fn of(inner: ir::Relation) -> Option<Relation> {
        RELATIONS.iter().find(|pair| pair.1 == inner).map(|pair| pair.0)
    }
}
