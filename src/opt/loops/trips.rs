//! How often a loop's exit test lets it go on.

use super::{
    evolution::{Evolution, Evolutions, Linear, as_integer, extend},
    shape::Test,
};
use crate::ir::{Conversion, Expectation, Graph, GraphView, Mode, NewNode, NodeId, Op, Relation};

/// An exit test that compares a moving value with a fixed one. The loop goes on while `counter RELATION limit`.
#[derive(Clone, Debug)]
pub struct Bound {
    pub test: Test,
    pub counter: Evolution,
    relation: Relation,
    limit: Linear,
    mode: Mode,
}

impl Bound {
    /// A test as a bound, if its counter runs towards its limit.
    pub fn of(graph: &GraphView, evolutions: &mut Evolutions, test: Test) -> Option<Bound> {
        let (relation, operands) = graph.comparison(graph.operand(test.cond, 0))?;
        let mode = as_integer(graph.mode(operands.left));
        let relation = if test.stays_if { relation } else { relation.negated(mode) };
        operands.both_orders().into_iter().zip([relation, relation.swapped()]).find_map(|(operands, relation)| {
            let limit = evolutions.certain(graph, operands.right).filter(|limit| limit.step == 0)?.start;
            let counter = evolutions.of(graph, operands.left).filter(|counter| counter.step != 0)?;
            let towards = if counter.step > 0 { Relation::LESS } else { Relation::GREATER };
            let approaches = [towards, towards | Relation::EQUAL, Relation::NOT_EQUAL].contains(&relation.outcomes());
            approaches.then_some(Bound { test, counter, relation, limit, mode })
        })
    }

    /// Whether [`Bound::build_passes`] is sure to be the exact count, or else the loop does not end.
    pub fn is_exact(&self) -> bool {
        self.counter.assumptions.is_empty() && self.counter.step.unsigned_abs().is_power_of_two()
    }

    /// Whether the source expects the loop to be left here.
    pub fn is_expected_to_leave(&self, graph: &GraphView) -> bool {
        graph.expectation(self.test.cond) == if self.test.stays_if { Expectation::False } else { Expectation::True }
    }

    /// What [`Bound::build_passes`] yields, if that is a constant.
    pub fn constant_passes(&self) -> Option<u64> {
        let (step, direction) = (self.counter.step.unsigned_abs(), self.counter.step.signum());
        if self.relation.is_symmetric() {
            let distance = self.limit.past(&self.counter.start)?.wrapping_mul(direction);
            return Some(extend(distance, self.mode, Conversion::ZeroExtend) as u64 / step);
        }
        let exact = |sum: &Linear| match self.relation.is_unsigned() {
            true => Some(i128::from(extend(sum.as_number()?, self.mode, Conversion::ZeroExtend) as u64)),
            false => Some(i128::from(extend(sum.as_number()?, self.mode, Conversion::SignExtend))),
        };
        let distance = (exact(&self.limit)? - exact(&self.counter.start)?) * i128::from(direction);
        let values = distance + i128::from(self.relation.contains(Relation::EQUAL));
        u64::try_from((values.max(0) as u128).div_ceil(step.into())).ok()
    }

    /// Builds an `i64` number of trips, from the first on, that are sure to pass the test. More may, if the counter
    /// wraps around or steps over its limit.
    pub fn build_passes(&self, graph: &mut Graph, evolutions: &Evolutions) -> NodeId {
        if let Some(passes) = self.constant_passes() {
            return graph.constant(Mode::I64, passes.into());
        }
        let (step, direction) = (self.counter.step.unsigned_abs(), self.counter.step.signum());
        let distance = Linear::default().plus(&self.limit.plus(&self.counter.start, -1), direction);
        let is_strict = !self.relation.is_symmetric() && !self.relation.contains(Relation::EQUAL);
        let rounds_up = is_strict && step > 1;
        let distance = evolutions.build(graph, &distance.plus(&Linear::number(rounds_up.into()), -1), self.mode);
        let distance = graph.convert(Conversion::ZeroExtend, distance, Mode::I64);
        let mut passes = quotient(graph, distance, step);
        if self.relation.is_symmetric() {
            return passes;
        }
        if rounds_up || !is_strict {
            passes = graph.combine_with(Op::ADD, passes, 1);
        }
        let none = graph.constant(Mode::I64, 0);
        let starts = self.build_test(graph, evolutions, none);
        graph.mux(starts, passes, none)
    }

    /// Builds the condition under which the loop goes on after the test of a trip.
    pub fn build_test(&self, graph: &mut Graph, evolutions: &Evolutions, trip: NodeId) -> NodeId {
        let counter = evolutions.build_at(graph, &self.counter, self.mode, trip);
        let limit = evolutions.build(graph, &self.limit, self.mode);
        graph.compare(self.relation, counter, limit)
    }
}

fn quotient(graph: &mut Graph, dividend: NodeId, divisor: u64) -> NodeId {
    if divisor.is_power_of_two() {
        return graph.combine_with(Op::SHR, dividend, divisor.ilog2().into());
    }
    let inputs = [graph.no_memory(), dividend, graph.constant(Mode::I64, divisor.into())];
    graph.build(NewNode::new(Op::UDIV, Mode::I64, &inputs))
}

/// Builds the lesser of two numbers of trips.
pub fn fewer(graph: &mut Graph, a: NodeId, b: NodeId) -> NodeId {
    let is_less = graph.compare(Relation::BELOW, a, b);
    graph.mux(is_less, a, b)
}
