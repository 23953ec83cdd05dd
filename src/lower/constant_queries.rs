//! Answers each ObjectSize and IsConstant that is left, now that inlining can reveal no more, and removes the code that
//! the answers rule out. Programs rely on that at every level: such code may hold assembly that needs a constant, or a
//! call that must not remain.

use bevy_ecs::system::ResMut;

use super::{lowered, may_contain_any};
use crate::{
    analysis::effects::guard,
    ir::{
        Cfg, ChangeSet, Graph, GraphView, NodeId, Op, Pass, Reason, State, system,
        values::{evaluate::evaluate, object_size},
    },
    opt::branches::{edge_of, successor_for},
};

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

/// Each round decides the branches that the last one made constant, such as the next operand of `&&`.
const MAX_ROUNDS: usize = 16;

fn lower_constant_queries(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    for _ in 0..MAX_ROUNDS {
        let control_edits = graph.control_edits();
        for node in graph.live_nodes(&cfg) {
            graph.move_to(node);
            if let Some((value, reason)) = value_of(&mut graph, node) {
                graph.requires(reason);
                graph.replace(node, value);
            }
        }
        cfg.blocks().iter().for_each(|&block| follow_constant(&mut graph, block));
        if graph.control_edits() == control_edits {
            break;
        }
        cfg.prune(&mut graph);
    }
}

fn value_of(graph: &mut Graph, node: NodeId) -> Option<(NodeId, Reason)> {
    let is_constant = |graph: &GraphView, position| graph.op(graph.input(node, position)) == Op::CONST;
    let value = match graph.op(node) {
        Op::OBJECT_SIZE => return Some((object_size::best(graph, node), ANSWER)),
        Op::IS_CONSTANT => return Some((graph.boolean(is_constant(graph, 0)), ANSWER)),
        Op::MUX => graph.input(node, if graph.constant_bits(graph.input(node, 0))? == 0 { 2 } else { 1 }),
        Op::PHI => {
            let first = graph.inputs(node).next().filter(|&first| graph.op(first) == Op::CONST)?;
            graph.inputs(node).all(|input| input == first).then_some(first)?
        }
        Op::LOAD | Op::PROJ | Op::CONFIRM => return None,
        _ if graph.mode(node).is_data() && guard(graph, node).is_none() => {
            let bits = evaluate(graph, node, |operand| graph.constant_bits(operand))?;
            graph.constant(graph.mode(node), bits)
        }
        _ => return None,
    };
    Some((value, CONSEQUENCE))
}

fn follow_constant(graph: &mut Graph, block: NodeId) {
    let fork = graph.terminator(block);
    if matches!(graph.op(fork), Op::COND | Op::SWITCH)
        && let Some(value) = graph.constant_bits(graph.operand(fork, 0))
        && let Some(edge) = edge_of(graph, fork, successor_for(graph, fork, value))
    {
        graph.requires(CONSEQUENCE);
        graph.always_take(edge);
    }
}
