//! What taking an edge says about values, and which other tests that settles.

use super::{interval::Interval, known_bits::is_word};
use crate::ir::{Binary, GraphView, Mode, NodeId, Op, Relation};

/// Finding a Switch edge's case takes a search, so larger switches say nothing.
const MAX_CASES: usize = 256;
/// How many Confirms of one value are looked through.
const MAX_CONFIRMS: usize = 8;

/// The Confirms between a value and its plain self, the latest first.
#[inline]
pub fn confirms(graph: &GraphView, value: NodeId) -> impl Iterator<Item = NodeId> {
    let confirm = |node: NodeId| Some(node).filter(|&node| graph.op(node) == Op::CONFIRM);
    std::iter::successors(confirm(value), move |&later| confirm(graph.input(later, 0))).take(MAX_CONFIRMS)
}

/// A value without its Confirms.
#[inline]
pub fn plain(graph: &GraphView, value: NodeId) -> NodeId {
    confirms(graph, value).last().map_or(value, |earliest| graph.input(earliest, 0))
}

/// Whether a value's Confirms say that it does, or does not, stand in a relation to another.
pub fn confirms_decide(graph: &GraphView, relation: Relation, Binary { left, right }: Binary) -> Option<bool> {
    confirms(graph, left)
        .filter(|&confirm| plain(graph, graph.input(confirm, 1)) == plain(graph, right))
        .find_map(|confirm| relation_decides(graph.attr(confirm).relation(), relation))
}

/// A statement about values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Within(NodeId, Interval),
    Relates(Relation, Binary),
}

impl Condition {
    /// That a boolean has this outcome.
    pub fn of_boolean(graph: &GraphView, boolean: NodeId, outcome: bool) -> Condition {
        let Some((relation, operands)) = graph.comparison(boolean) else {
            return Condition::Within(boolean, Interval::new(Mode::Bool, outcome.into(), outcome.into()));
        };
        let relation = if outcome { relation } else { relation.negated(graph.mode(operands.left)) };
        Condition::of_relation(graph, relation, operands)
    }

    /// That two values stand in a relation.
    pub fn of_relation(graph: &GraphView, relation: Relation, operands: Binary) -> Condition {
        let within = Interval::of_relation(graph, relation, operands.left, operands.right);
        within.map_or(Condition::Relates(relation, operands), |(value, interval)| Condition::Within(value, interval))
    }

    /// What holds on an edge out of a Cond or Switch.
    pub fn of_edge(graph: &GraphView, edge: NodeId) -> Option<Condition> {
        let fork = graph.unary(edge, Op::PROJ).filter(|&fork| matches!(graph.op(fork), Op::COND | Op::SWITCH))?;
        let (value, number) = (graph.operand(fork, 0), graph.proj_number(edge));
        if graph.op(fork) == Op::COND {
            return Some(Condition::of_boolean(graph, value, number == 1));
        }
        let (mode, cases) = (graph.mode(value), graph.cases(fork));
        if number == 0 || cases.len() > MAX_CASES || !is_word(mode) {
            return None;
        }
        let taken = cases.iter().filter(|case| case.successor == number);
        let interval = taken.map(|case| Interval::new(mode, case.low, case.high)).reduce(Interval::hull)?;
        Some(Condition::Within(value, interval))
    }

    /// The value that it is about, or the first of two.
    pub fn subject(self) -> NodeId {
        match self {
            Condition::Within(value, _) => value,
            Condition::Relates(_, operands) => operands.left,
        }
    }

    /// Whether a question is true or false wherever this holds.
    pub fn decides(self, question: Condition) -> Option<bool> {
        match (self, question) {
            (Condition::Within(value, known), Condition::Within(asked_of, asked)) if value == asked_of => {
                known.decides(asked)
            }
            (Condition::Relates(known, operands), Condition::Relates(asked, asked_of)) => {
                let order = operands.both_orders().iter().position(|&order| order == asked_of)?;
                relation_decides(known, if order == 0 { asked } else { asked.swapped() })
            }
            _ => None,
        }
    }
}

/// Whether two values that stand in one relation stand in another.
pub fn relation_decides(known: Relation, asked: Relation) -> Option<bool> {
    if !known.is_symmetric() && !asked.is_symmetric() && known.is_unsigned() != asked.is_unsigned() {
        return None;
    }
    let (known, asked) = (known.outcomes(), asked.outcomes());
    if asked.contains(known) { Some(true) } else { (!asked.intersects(known)).then_some(false) }
}
