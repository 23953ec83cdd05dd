//! Moves loads and divisions that give the same value on every trip out of loops. Placement moves everything else.

use bevy_ecs::system::Res;

use super::{LOOPS, may_loop, shape::Shape, summary::Summary};
use crate::{
    analysis::{
        alias::Aliases,
        effects::{guard, is_simple_access},
        frequency::Frequencies,
        loops::Loops,
        outs::Outs,
        variables::Variables,
    },
    ir::{Cfg, ChangeSet, Dominators, Graph, Index, NodeFlags, NodeId, Op, Pass, Reason, RewriteKind, system},
    opt::memory::ALIASES,
};

/// A node moves only if it would have run anyway, or cannot fault.
pub const INVARIANTS: Pass = Pass::new("invariants", "Moves invariant loads out of loops", || system(invariants))
    .requires(LOOPS.union(ALIASES))
    .only_if(may_loop)
    .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY));

const HOIST: Reason = Reason::new("hoist-invariant", RewriteKind::Loop);

/// How many loops a node may leave.
const MAX_LEVELS: usize = 3;

fn invariants(
    mut graph: Graph,
    (cfg, dominators, loops, frequencies): (Res<Cfg>, Res<Dominators>, Res<Loops>, Res<Frequencies>),
    (outs, variables): (Res<Outs>, Res<Variables>),
) {
    let summarize = |index| Summary::of(&graph, &dominators, Shape::of(&cfg, &loops, index)?);
    let summaries: Vec<Option<Summary>> = loops.indices().map(summarize).collect();
    for &node in outs.live() {
        if !graph.reads_only(node) || graph.memory(node).is_none() || guard(&graph, node).is_some() {
            continue;
        }
        for _ in 0..MAX_LEVELS {
            let block = cfg.index(graph.block(node));
            let Some(summary) = loops.innermost(block).and_then(|index| summaries[index.index()].as_ref()) else {
                break;
            };
            let aliases = Aliases { graph: &graph, variables: &variables };
            let pays = frequencies.block(block) >= 2.0 * frequencies.block(summary.shape.preheader);
            if !(pays && can_leave(aliases, &dominators, summary, node) && graph.allows(HOIST)) {
                break;
            }
            let preheader = cfg.block(summary.shape.preheader);
            graph.set_input(node, 0, graph.memory_at_end(preheader));
            graph.set_block(node, preheader);
            graph.set_flags(node, NodeFlags::empty());
        }
    }
}

fn can_leave(aliases: Aliases, dominators: &Dominators, summary: &Summary, node: NodeId) -> bool {
    let graph = aliases.graph;
    if !graph.operands(node).all(|operand| summary.shape.is_invariant(graph, operand)) {
        return false;
    }
    match graph.op(node) {
        Op::LOAD if is_simple_access(graph, node) => {
            let location = aliases.location(node);
            (location.is_always_valid(graph) || summary.is_sure_to_run(graph, dominators, node))
                && !summary.may_write(aliases, &location)
        }
        Op::DIV | Op::UDIV | Op::REM | Op::UREM => summary.is_sure_to_run(graph, dominators, node),
        _ => false,
    }
}
