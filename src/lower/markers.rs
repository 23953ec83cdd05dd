//! Removes the nodes that only tell the optimizer something.

use bevy_ecs::system::Res;

use super::{lower_nodes, lowered, may_contain_any};
use crate::ir::{Cfg, Graph, NodeId, Op, Pass, State, system};

/// Runs after every rule that could still take advantage of poison.
pub const LOWER_MARKERS: Pass =
    Pass::new("lower-markers", "Removes Confirm, Freeze and lifetime nodes", || system(lower_markers))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| may_contain_any(graph, &[Op::CONFIRM, Op::FREEZE, Op::LIFE_START, Op::LIFE_END]));

fn lower_markers(mut graph: Graph, cfg: Res<Cfg>) {
    lower_nodes(&mut graph, &cfg, lowered("marker"), without_marker);
}

fn without_marker(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    match graph.op(node) {
        Op::FREEZE if graph.op(graph.input(node, 0)) == Op::UNDEF => Some(graph.constant(graph.mode(node), 0)),
        Op::FREEZE | Op::CONFIRM | Op::LIFE_START | Op::LIFE_END => Some(graph.input(node, 0)),
        _ => None,
    }
}
