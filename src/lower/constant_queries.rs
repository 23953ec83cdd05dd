//! Answers each ObjectSize and IsConstant that is left, now that inlining can reveal no more, and removes the code that
//! the answers rule out. Programs rely on that at every level: such code may hold assembly that needs a constant, or a
//! call that must not remain.

use bevy_ecs::system::ResMut;

use super::{folding::fold_constants, lowered, may_contain_any};
use crate::ir::{Cfg, ChangeSet, Graph, Op, Pass, Reason, State, system, values::object_size};

/// Runs first, so that the other passes see what is left.
pub const LOWER_CONSTANT_QUERIES: Pass =
    Pass::new("lower-constant-queries", "Replaces ObjectSize and IsConstant nodes by their answers", || {
        system(lower_constant_queries)
    })
    .required()
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| may_contain_any(graph, &[Op::OBJECT_SIZE, Op::IS_CONSTANT]))
    .makes(ChangeSet::VALUES.union(ChangeSet::ARGUMENTS));

const ANSWER: Reason = lowered("constant-query");
const CONSEQUENCE: Reason = lowered("constant-query-consequence");

fn lower_constant_queries(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    fold_constants(&mut graph, &mut cfg, CONSEQUENCE, |graph, node| match graph.op(node) {
        Op::OBJECT_SIZE => Some((object_size::best(graph, node), ANSWER)),
        Op::IS_CONSTANT => Some((graph.boolean(graph.op(graph.input(node, 0)) == Op::CONST), ANSWER)),
        _ => None,
    });
}
