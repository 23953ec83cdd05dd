//! Passes on loops. They leave irreducible ones alone.

mod bypass;
pub mod carry;
pub mod dead;
mod dependence;
mod evolution;
pub mod idioms;
pub mod induction;
pub mod interchange;
pub mod invariants;
pub mod invert;
pub mod peel;
pub mod preheaders;
pub mod promote;
mod shape;
pub mod strength;
mod summary;
mod trips;
pub mod unroll;
pub mod unroll_counted;
pub mod unswitch;
pub mod vectorize;

use crate::ir::{GraphView, Op, State};

/// What every loop pass needs.
const LOOPS: State = State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO).union(State::NO_CRITICAL_EDGES);

/// False only if the function has no loop that changes anything.
fn may_loop(graph: &GraphView) -> bool {
    graph.may_contain(Op::PHI) && graph.may_have_cycles()
}
