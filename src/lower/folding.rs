//! Computes what follows from constants, and removes the code that they rule out, without the rules.

use bevy_ecs::system::ResMut;

use crate::{
    analysis::effects::guard,
    ir::{
        Cfg, ChangeSet, Graph, Level, NodeId, Op, Pass, Reason, RewriteKind, State, system, values::evaluate::evaluate,
    },
    opt::branches::{edge_of, successor_for},
};

/// An `always_inline` function is often a template, of which each call's constant arguments choose a small part. Above
/// -O0 the rules see to that.
pub const PRUNE_INLINED: Pass =
    Pass::new("prune-inlined", "At -O0, drops the inlined code that constant arguments rule out", || system(prune))
        .required()
        .requires(State::PRUNED)
        .woken_by(ChangeSet::VALUES)
        .only_if(|graph| graph.level() == Level::O0);

const PRUNED: Reason = Reason::new("inlined-constant", RewriteKind::ConstantFold);

/// Each round decides the branches that the last one made constant, such as the next operand of `&&`.
const MAX_ROUNDS: usize = 16;

fn prune(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    fold_constants(&mut graph, &mut cfg, PRUNED, |_, _| None);
}

/// `answer` gives the values of further nodes, each with a reason of its own.
pub fn fold_constants(
    graph: &mut Graph,
    cfg: &mut Cfg,
    reason: Reason,
    answer: impl Fn(&mut Graph, NodeId) -> Option<(NodeId, Reason)>,
) {
    for _ in 0..MAX_ROUNDS {
        let control_edits = graph.control_edits();
        for node in graph.live_nodes(cfg) {
            graph.move_to(node);
            if let Some((value, reason)) = answer(graph, node).or_else(|| Some((value_of(graph, node)?, reason))) {
                graph.requires(reason);
                graph.replace(node, value);
            }
        }
        cfg.blocks().iter().for_each(|&block| follow_constant(graph, block, reason));
        if graph.control_edits() == control_edits {
            break;
        }
        cfg.prune(graph);
    }
}

fn value_of(graph: &mut Graph, node: NodeId) -> Option<NodeId> {
    let first = graph.inputs(node).next()?;
    match graph.op(node) {
        Op::MUX => Some(graph.input(node, if graph.constant_bits(first)? == 0 { 2 } else { 1 })),
        Op::PHI => graph.inputs(node).all(|input| input == first).then_some(first),
        Op::LOAD | Op::PROJ | Op::CONFIRM => None,
        _ if graph.mode(node).is_data() && guard(graph, node).is_none() => {
            let bits = evaluate(graph, node, |operand| graph.constant_bits(operand))?;
            Some(graph.constant(graph.mode(node), bits))
        }
        _ => None,
    }
}

fn follow_constant(graph: &mut Graph, block: NodeId, reason: Reason) {
    let fork = graph.terminator(block);
    if matches!(graph.op(fork), Op::COND | Op::SWITCH)
        && let Some(value) = graph.constant_bits(graph.operand(fork, 0))
        && let Some(edge) = edge_of(graph, fork, successor_for(graph, fork, value))
    {
        graph.requires(reason);
        graph.always_take(edge);
    }
}
