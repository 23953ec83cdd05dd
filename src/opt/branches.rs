//! What the local pass does for terminators: forks that can go only one way, or that test more than they need to.

use super::rules::comparisons::is_never_null;
use crate::{
    analysis::effects::call_attributes,
    ir::{
        Attributes, Expectation, Graph, GraphView, NodeId, Op, OpFlags, Reason, RewriteKind,
        values::{conditions::plain, interval::Interval, known_bits::is_word},
    },
};

const CONSTANT_BRANCH: Reason = Reason::new("constant-branch", RewriteKind::IfSimplify);
const NEGATED_BRANCH: Reason = Reason::new("negated-branch", RewriteKind::IfSimplify);
const CONFIRMED_SWITCH: Reason = Reason::new("switch-confirmed", RewriteKind::ConfirmEval);
const CANNOT_FAIL: Reason = Reason::new("cannot-fail", RewriteKind::ExceptionEdgeRemoved);

/// Simplifies a terminator whose operands are simplified.
pub fn simplify_fork(graph: &mut Graph, fork: NodeId) {
    if !matches!(graph.op(fork), Op::COND | Op::SWITCH | Op::TRY) {
        return;
    }
    let operand = graph.operand(fork, 0);
    if graph.op(fork) == Op::TRY {
        if cannot_fail(graph, operand) {
            take_successor(graph, fork, 0, CANNOT_FAIL);
        }
    } else if let Some(value) = graph.constant_bits(operand).or((graph.op(operand) == Op::UNDEF).then_some(0)) {
        take_successor(graph, fork, successor_for(graph, fork, value), CONSTANT_BRANCH);
    } else if let Some(opposite) = graph.unary(operand, Op::NOT).filter(|_| graph.op(fork) == Op::COND) {
        branch_on_opposite(graph, fork, opposite);
    } else if graph.op(operand) == Op::CONFIRM && graph.op(fork) == Op::SWITCH && is_word(graph.mode(operand)) {
        if let Some(number) = successor_within(graph, fork, Interval::of(graph, operand)) {
            take_successor(graph, fork, number, CONFIRMED_SWITCH);
        } else if graph.allows(CONFIRMED_SWITCH) {
            graph.set_operand(fork, 0, plain(graph, operand));
        }
    }
}

/// The number of the Proj that a Cond or Switch takes for a value.
pub fn successor_for(graph: &GraphView, fork: NodeId, value: u128) -> u32 {
    if graph.op(fork) == Op::COND {
        return value as u32;
    }
    let cases = graph.cases(fork);
    let case = cases.get(cases.partition_point(|case| u128::from(case.high) < value));
    case.filter(|case| u128::from(case.low) <= value).map_or(0, |case| case.successor)
}

/// The number of the Proj that a Switch takes for every value of an interval, if there is just one.
pub fn successor_within(graph: &GraphView, switch: NodeId, values: Interval) -> Option<u32> {
    let ((low, high), cases) = (values.bounds(false), graph.cases(switch));
    match cases.get(cases.partition_point(|case| i128::from(case.high) < low)) {
        Some(case) if i128::from(case.low) <= high => {
            (i128::from(case.low) <= low && high <= case.high.into()).then_some(case.successor)
        }
        _ => Some(0),
    }
}

/// The edge of a fork with this number, if it leads anywhere.
pub fn edge_of(graph: &GraphView, fork: NodeId, number: u32) -> Option<NodeId> {
    graph.find_proj(fork, number).filter(|&edge| graph.target(edge).is_some())
}

/// Turns a fork into a jump, if the gate allows it.
pub fn take_successor(graph: &mut Graph, fork: NodeId, number: u32, reason: Reason) -> bool {
    let edge = edge_of(graph, fork, number).filter(|_| graph.allows(reason));
    edge.inspect(|&edge| graph.always_take(edge)).is_some()
}

fn branch_on_opposite(graph: &mut Graph, cond: NodeId, opposite: NodeId) {
    let Some((if_true, if_false)) = edge_of(graph, cond, 1).zip(edge_of(graph, cond, 0)) else { return };
    if !graph.allows(NEGATED_BRANCH) {
        return;
    }
    let expectation = match graph.expectation(cond) {
        Expectation::True => Expectation::False,
        Expectation::False => Expectation::True,
        Expectation::Unknown => Expectation::Unknown,
    };
    graph.move_to(cond);
    let (holds, fails) = graph.branch(graph.input(cond, 0), opposite, expectation);
    let (negated, hints) = (graph.producer(holds), graph.loop_hints(cond));
    graph.set_loop_hints(negated, hints);
    graph.copy_chance(if_true, fails);
    graph.replace(if_true, fails);
    graph.replace(if_false, holds);
}

/// Whether a call never unwinds, or a check always passes.
fn cannot_fail(graph: &GraphView, fragile: NodeId) -> bool {
    match graph.op(fragile) {
        Op::CALL => call_attributes(graph, fragile).contains(Attributes::NO_UNWIND),
        Op::DIV | Op::UDIV | Op::REM | Op::UREM => {
            graph.signed_constant(graph.operand(fragile, 1)).is_some_and(|divisor| !matches!(divisor, 0 | -1))
        }
        Op::LOAD | Op::STORE => is_never_null(graph, graph.operand(fragile, 0)),
        Op::COPY_B => graph.operands(fragile).all(|address| is_never_null(graph, address)),
        Op::BOUND => is_word(graph.mode(fragile)) && is_within_bounds(graph, fragile),
        _ => !graph.has(fragile, OpFlags::FRAGILE),
    }
}

/// Whether a Bound passes for all the values that its operands can have.
fn is_within_bounds(graph: &GraphView, bound: NodeId) -> bool {
    let [index, lower, upper] =
        [0, 1, 2].map(|operand| Interval::of(graph, graph.operand(bound, operand)).bounds(true));
    lower.1 <= index.0 && index.1 < upper.0
}
