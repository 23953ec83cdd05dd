//! Leads every Return to one, so that a choice between results is a phi like any other.

use bevy_ecs::system::Res;

use crate::ir::{Cfg, Graph, NodeId, Op, Pass, Reason, RewriteKind, State, system};

/// Runs on demand.
pub const MERGE_RETURNS: Pass = Pass::new("merge-returns", "Leads every Return to one", || system(merge_returns))
    .requires(State::CONSISTENT_DOMINANCE)
    .establishes(State::ONE_RETURN)
    .preserves(State::NO_BADS.union(State::NO_UNREACHABLE_CODE).union(State::NO_CRITICAL_EDGES));

const ONE_RETURN: Reason = Reason::new("one-return", RewriteKind::Normalize);

fn merge_returns(mut graph: Graph, cfg: Res<Cfg>) {
    let terminators = cfg.blocks().iter().map(|&block| graph.terminator(block));
    let returns: Vec<NodeId> = terminators.filter(|&terminator| graph.op(terminator) == Op::RETURN).collect();
    let [_, .., last] = returns[..] else { return };
    graph.requires(ONE_RETURN);
    let jump_instead = |&old: &NodeId| {
        graph.move_to(old);
        graph.jump(graph.input(old, 0))
    };
    let edges: Vec<NodeId> = returns.iter().map(jump_instead).collect();
    let (exit, count) = (graph.new_block(&edges), graph.input_count(last));
    let merged_input = |position| {
        let values: Vec<NodeId> = returns.iter().map(|&old| graph.input(old, position)).collect();
        let is_same = values.iter().all(|&value| value == values[0]);
        if is_same { values[0] } else { graph.phi(exit, graph.mode(values[0]), &values) }
    };
    let inputs: Vec<NodeId> = (0..count).map(merged_input).collect();
    graph.cursor.block = exit;
    graph.create(graph.describe(last, &inputs));
}
