//! Where a block's branch goes when the block is entered by one particular edge.

use crate::{
    ir::{
        Binary, GraphView, Mode, NodeId, Op, Relation,
        values::{conditions::Condition, evaluate::evaluate, interval::Interval},
    },
    opt::{
        branches::{edge_of, successor_for, successor_within},
        rules::comparisons::{is_never_null, three_way},
    },
};

/// How many levels of operands are evaluated, and how many edges back conditions are sought.
const OPERAND_DEPTH: u32 = 4;
const EDGE_DEPTH: usize = 6;
/// Adding an edge takes a search through those of its fork and its target, so neither may have more than this.
const MAX_EDGES: usize = 1024;

/// What an edge gains from a copy of the block that it enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// The copy jumps straight to this successor.
    Decided(u32),
    /// The copy, which is for the edge at this position alone, branches on a comparison instead of on its stored result.
    Retested(usize),
}

/// One edge into a block that is not a loop's header.
#[derive(Clone, Copy)]
pub struct Arrival<'a, 'w> {
    pub graph: &'a GraphView<'w>,
    pub block: NodeId,
    pub position: usize,
}

impl Arrival<'_, '_> {
    pub fn route(self) -> Option<Route> {
        let graph = self.graph;
        let fork = graph.terminator(self.block);
        graph.predecessor(self.block, self.position).filter(|_| graph.cases(fork).len() <= MAX_EDGES)?;
        let has_room = |number| {
            let target = edge_of(graph, fork, number).and_then(|edge| graph.target(edge));
            target.is_some_and(|target| graph.input_count(target) <= MAX_EDGES)
        };
        let selector = graph.operand(fork, 0);
        let number = match self.constant(selector, OPERAND_DEPTH) {
            Some(value) => Some(successor_for(graph, fork, value)),
            None if graph.op(fork) == Op::COND => self.answer(self.question(selector)).map(u32::from),
            None => self.conditions().find_map(|condition| match condition {
                Condition::Within(value, known) if value == self.translate(selector) => {
                    successor_within(graph, fork, known)
                }
                _ => None,
            }),
        };
        match number {
            Some(number) => has_room(number).then_some(Route::Decided(number)),
            None => (graph.op(fork) == Op::COND && self.brings_boolean(selector) && has_room(0) && has_room(1))
                .then_some(Route::Retested(self.position)),
        }
    }

    /// A phi's input for this edge; any other value itself.
    fn translate(self, value: NodeId) -> NodeId {
        let is_own_phi = self.graph.op(value) == Op::PHI && self.graph.block(value) == self.block;
        if is_own_phi { self.graph.input(value, self.position) } else { value }
    }

    fn constant(self, value: NodeId, depth: u32) -> Option<u128> {
        match self.graph.op(value) {
            Op::CONST | Op::PHI => self.graph.constant_bits(self.translate(value)),
            Op::CONFIRM if depth > 0 => self.constant(self.graph.input(value, 0), depth - 1),
            _ if depth == 0 || self.graph.is_pinned(value) => None,
            _ => evaluate(self.graph, value, |operand| self.constant(operand, depth - 1)),
        }
    }

    /// That a boolean is true, in terms of the values on the edge.
    fn question(self, boolean: NodeId) -> Condition {
        let translated = self.translate(boolean);
        match Condition::of_boolean(self.graph, translated, true) {
            Condition::Within(value, asked) => Condition::Within(self.translate(value), asked),
            Condition::Relates(relation, Binary { left, right }) => {
                let (left, right) = (self.translate(left), self.translate(right));
                if self.graph.op(left) == Op::CONST {
                    return Condition::of_relation(self.graph, relation.swapped(), Binary { left: right, right: left });
                }
                Condition::of_relation(self.graph, relation, Binary { left, right })
            }
        }
    }

    fn answer(self, question: Condition) -> Option<bool> {
        let graph = self.graph;
        self.conditions().find_map(|condition| condition.decides(question)).or_else(|| match question {
            Condition::Within(value, asked) if graph.mode(value) == Mode::Ptr => {
                is_never_null(graph, value).then(|| Interval::new(Mode::Ptr, 1, u64::MAX).decides(asked))?
            }
            Condition::Within(value, asked) => Interval::of(graph, value).decides(asked),
            Condition::Relates(relation, Binary { left, right }) => {
                (left == right && !graph.mode(left).is_float()).then(|| relation.contains(Relation::EQUAL))
            }
        })
    }

    /// What the edge says, and the edges of its extended block before it.
    fn conditions(self) -> impl Iterator<Item = Condition> {
        let graph = self.graph;
        let before = move |&edge: &NodeId| {
            let source = graph.block(edge);
            (graph.input_count(source) == 1).then(|| graph.input(source, 0))
        };
        let edges = std::iter::successors(Some(graph.input(self.block, self.position)), before);
        edges.take(EDGE_DEPTH).filter_map(move |edge| Condition::of_edge(graph, edge))
    }

    /// Whether the branch tests a phi that on this edge only records a comparison.
    fn brings_boolean(self, selector: NodeId) -> bool {
        let graph = self.graph;
        let tested = graph.with_constant(selector, Op::CMP).map_or(selector, |(value, _)| value);
        let value = self.translate(tested);
        let is_choice = graph.op(value) == Op::MUX && graph.inputs(value).skip(1).all(|arm| graph.op(arm) == Op::CONST);
        let is_comparison = graph.op(graph.unary(value, Op::CONV).unwrap_or(value)) == Op::CMP;
        value != tested && (is_choice || is_comparison || three_way(graph, value).is_some())
    }
}
