//! Runs of consecutive integers that may wrap around, so that one form serves signed and unsigned comparisons
//! (Navas et al., "Signedness-Agnostic Program Analysis", 2012).

use super::{
    conditions::{confirms, plain},
    known_bits::{KnownBits, is_word, low_bits},
};
use crate::ir::{Conversion, GraphView, Mode, NodeId, Op, Relation};

/// The values from `first` to `first + span`, modulo the mode's range. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub first: u64,
    pub span: u64,
    mask: u64,
}

/// What two intervals have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Nothing,
    Exactly(Interval),
    BothEnds,
}

impl Interval {
    /// The values from `first` up to `last`, in a mode of at most 64 bits.
    pub fn new(mode: Mode, first: u64, last: u64) -> Interval {
        let mask = low_bits(mode.bits());
        Interval { first: first & mask, span: last.wrapping_sub(first) & mask, mask }
    }

    /// Every value of a mode.
    pub fn full(mode: Mode) -> Interval {
        Interval::new(mode, 0, u64::MAX)
    }

    /// The values that stand in a relation to a constant, if there are any.
    pub fn satisfying(relation: Relation, mode: Mode, bound: u64) -> Option<Interval> {
        let lowest = if relation.is_unsigned() { 0 } else { 1 << (mode.bits() - 1) };
        let (up_to, from) = (Interval::new(mode, lowest, bound), Interval::new(mode, bound, lowest.wrapping_sub(1)));
        match relation & Relation::ORDERED {
            Relation::EQUAL => Some(Interval::new(mode, bound, bound)),
            Relation::NOT_EQUAL => Interval::new(mode, bound, bound).complement(),
            Relation::LESS_EQUAL => Some(up_to),
            Relation::GREATER_EQUAL => Some(from),
            Relation::LESS => from.complement(),
            Relation::GREATER => up_to.complement(),
            Relation::ORDERED => Some(Interval::full(mode)),
            _ => None,
        }
    }

    /// What a node of at most 64 bits and its nearest operands show.
    pub fn of(graph: &GraphView, node: NodeId) -> Interval {
        if graph.op(node) != Op::CONFIRM {
            return Interval::of_plain(graph, node);
        }
        let confirmed = confirms(graph, node).filter_map(|confirm| Interval::confirmed_by(graph, confirm));
        confirmed.fold(Interval::of_plain(graph, plain(graph, node)), Interval::narrowed)
    }

    /// The values that a Confirm allows, if its bound is a constant.
    pub fn confirmed_by(graph: &GraphView, confirm: NodeId) -> Option<Interval> {
        let bound = graph.constant_bits(graph.input(confirm, 1))?;
        Interval::satisfying(graph.attr(confirm).relation(), graph.mode(confirm), bound as u64)
    }

    fn of_plain(graph: &GraphView, node: NodeId) -> Interval {
        let mode = graph.mode(node);
        if let Some(narrow) = graph.converted(node, Conversion::SignExtend) {
            let half = 1u64 << (graph.mode(narrow).bits() - 1);
            return Interval::new(mode, half.wrapping_neg(), half - 1);
        }
        let known = KnownBits::of(graph, node);
        Interval::new(mode, known.ones, known.possible(mode))
    }

    /// For a comparison with a constant: the value that it is about, and the interval in which it is true.
    pub fn tested_by(graph: &GraphView, cmp: NodeId) -> Option<(NodeId, Interval)> {
        let (relation, operands) = graph.comparison(cmp)?;
        Interval::of_relation(graph, relation, operands.left, operands.right)
    }

    /// [`Interval::tested_by`] for a comparison that need not exist.
    pub fn of_relation(
        graph: &GraphView,
        relation: Relation,
        left: NodeId,
        right: NodeId,
    ) -> Option<(NodeId, Interval)> {
        let mode = Some(graph.mode(left)).filter(|&mode| is_word(mode))?;
        let interval = Interval::satisfying(relation, mode, graph.constant_bits(right)? as u64)?;
        Some(match graph.with_constant(left, Op::ADD) {
            Some((value, addend)) => (value, interval.plus((addend as u64).wrapping_neg())),
            None => (left, interval),
        })
    }

    /// The normal form of a test for it, if one comparison does it.
    pub fn as_relation(self, mode: Mode) -> Option<(Relation, u64)> {
        let (failing, lowest) = (self.complement()?, 1 << (mode.bits() - 1));
        Some(match (self.first, failing.first) {
            (only, _) if self.span == 0 => (Relation::EQUAL, only),
            (_, only) if failing.span == 0 => (Relation::NOT_EQUAL, only),
            (first, bound) if first == lowest => (Relation::LESS, bound),
            (_, first) if first == lowest => (Relation::GREATER, failing.last()),
            (0, bound) => (Relation::BELOW, bound),
            (_, 0) => (Relation::ABOVE, failing.last()),
            _ => return None,
        })
    }

    pub fn last(self) -> u64 {
        self.first.wrapping_add(self.span) & self.mask
    }

    pub fn is_full(self) -> bool {
        self.span == self.mask
    }

    /// The value, if there is only one.
    pub fn single(self) -> Option<u64> {
        (self.span == 0).then_some(self.first)
    }

    /// Each value moved by a constant.
    pub fn plus(self, addend: u64) -> Interval {
        Interval { first: self.first.wrapping_add(addend) & self.mask, ..self }
    }

    /// All other values, if there are any.
    pub fn complement(self) -> Option<Interval> {
        let first = self.last().wrapping_add(1) & self.mask;
        (!self.is_full()).then(|| Interval { first, span: self.mask - self.span - 1, ..self })
    }

    fn distance_to(self, value: u64) -> u64 {
        value.wrapping_sub(self.first) & self.mask
    }

    pub fn contains(self, other: Interval) -> bool {
        self.is_full() || self.span.checked_sub(self.distance_to(other.first)).is_some_and(|room| other.span <= room)
    }

    /// Whether all of these values pass a test, or none does.
    pub fn decides(self, test: Interval) -> Option<bool> {
        if test.contains(self) { Some(true) } else { (self.overlap(test) == Overlap::Nothing).then_some(false) }
    }

    pub fn overlap(self, other: Interval) -> Overlap {
        let rest_of = |outer: Interval, inner: Interval| {
            let room = outer.span.checked_sub(outer.distance_to(inner.first))?;
            Some(Interval { span: inner.span.min(room), ..inner })
        };
        match (rest_of(self, other), rest_of(other, self)) {
            _ if self.contains(other) => Overlap::Exactly(other),
            _ if other.contains(self) => Overlap::Exactly(self),
            (Some(_), Some(_)) => Overlap::BothEnds,
            (Some(common), None) | (None, Some(common)) => Overlap::Exactly(common),
            (None, None) => Overlap::Nothing,
        }
    }

    /// A small interval with all the values that are in both.
    pub fn narrowed(self, other: Interval) -> Interval {
        match self.overlap(other) {
            Overlap::Exactly(common) => common,
            _ => std::cmp::min_by_key(self, other, |interval| interval.span),
        }
    }

    /// A small interval with all the values of both.
    pub fn hull(self, other: Interval) -> Interval {
        let from = |start: Interval, end: Interval| {
            let reach = start.distance_to(end.first).saturating_add(end.span);
            Interval { span: reach.max(start.span).min(self.mask), ..start }
        };
        std::cmp::min_by_key(from(self, other), from(other, self), |interval| interval.span)
    }

    /// Every sum of two values.
    pub fn sum(self, other: Interval) -> Interval {
        Interval { span: self.span.saturating_add(other.span).min(self.mask), ..self.plus(other.first) }
    }

    /// The negation of each value.
    pub fn negated(self) -> Interval {
        Interval { first: self.last().wrapping_neg() & self.mask, ..self }
    }

    /// The lowest and highest value, as numbers with or without sign.
    pub fn bounds(self, is_signed: bool) -> (i128, i128) {
        let bias = if is_signed { self.mask / 2 + 1 } else { 0 };
        let biased = self.plus(bias);
        let (low, high) = if biased.first <= biased.last() { (biased.first, biased.last()) } else { (0, self.mask) };
        (i128::from(low) - i128::from(bias), i128::from(high) - i128::from(bias))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ir::values::evaluate::holds;

    fn has(interval: Interval, value: u64) -> bool {
        interval.contains(Interval::new(Mode::I8, value, value))
    }

    proptest! {
        #[test]
        fn intervals_behave_as_sets(ends: [u8; 4]) {
            let [a, b] = [0, 2].map(|at| Interval::new(Mode::I8, ends[at].into(), ends[at + 1].into()));
            for value in 0..256 {
                let in_both = has(a, value) && has(b, value);
                match a.overlap(b) {
                    Overlap::Nothing => prop_assert!(!in_both),
                    Overlap::Exactly(common) => prop_assert_eq!(has(common, value), in_both),
                    Overlap::BothEnds => prop_assert!(!in_both || has(a.narrowed(b), value)),
                }
                prop_assert!(has(a.hull(b), value) || !has(a, value) && !has(b, value));
                prop_assert_eq!(a.complement().is_some_and(|rest| has(rest, value)), !has(a, value));
            }
        }

        #[test]
        fn an_interval_is_where_its_relation_holds(relation in 0..32u8, bound in 0..256u64) {
            let relation = Relation::from_bits_truncate(relation);
            let interval = Interval::satisfying(relation, Mode::I8, bound);
            for value in 0..256 {
                let expected = holds(relation, Mode::I8, value.into(), bound.into());
                prop_assert_eq!(interval.is_some_and(|interval| has(interval, value)), expected);
            }
        }
    }
}
