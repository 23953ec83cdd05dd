//! Answers each IsConstant that is left, now that inlining can reveal no more constants.

use bevy_ecs::system::Res;

use super::{lower_nodes, lowered};
use crate::ir::{Cfg, Graph, NodeId, Op, Pass, State, system};

/// Runs first, so that the code which only a constant would have reached is still removed.
pub const LOWER_CONSTANT_QUERIES: Pass =
    Pass::new("lower-constant-queries", "Replaces IsConstant nodes by their answers", || {
        system(lower_constant_queries)
    })
    .required()
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| graph.may_contain(Op::IS_CONSTANT));

fn lower_constant_queries(mut graph: Graph, cfg: Res<Cfg>) {
    lower_nodes(&mut graph, &cfg, lowered("constant-query"), answer);
}

fn answer(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let operand = graph.unary(node, Op::IS_CONSTANT)?;
    Some(graph.boolean(graph.op(operand) == Op::CONST))
}
