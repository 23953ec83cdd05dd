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
    ir::{
        Cfg, ChangeSet, Dominators, Graph, GraphView, Index, NodeFlags, NodeId, Obstacle, Op, Pass, Reason,
        RewriteKind, system,
    },
    opt::memory::ALIASES,
};

/// A node moves only if it would have run anyway, or cannot fault.
pub const INVARIANTS: Pass = Pass::new("invariants", "Moves invariant loads out of loops", || system(invariants))
    .requires(LOOPS.union(ALIASES))
    .only_if(may_loop)
    .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY));

/// What a function's parameters promise is lost when it is inlined, so this uses it before.
pub const EARLY_INVARIANTS: Pass =
    Pass::new("early-invariants", "Moves loads out of loops by what parameters promise", || system(invariants))
        .costly()
        .requires(LOOPS.union(ALIASES))
        .only_if(|graph| may_loop(graph) && graph.header().signature.params.iter().any(|it| it.dereferenceable > 0));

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
            if !pays || !is_invariant(&graph, summary, node) {
                break;
            } else if let Some(obstacle) = obstacle(aliases, &dominators, summary, node) {
                graph.missed(node, "hoisted out of its loop", obstacle);
                break;
            } else if !graph.allows(HOIST) {
                break;
            }
            let preheader = cfg.block(summary.shape.preheader);
            graph.set_input(node, 0, graph.memory_at_end(preheader));
            graph.set_block(node, preheader);
            graph.set_flags(node, NodeFlags::empty());
        }
    }
}

/// Whether a node is a plain load or a division, with the same operands on every trip.
fn is_invariant(graph: &GraphView, summary: &Summary, node: NodeId) -> bool {
    let is_division = matches!(graph.op(node), Op::DIV | Op::UDIV | Op::REM | Op::UREM);
    graph.operands(node).all(|operand| summary.shape.is_invariant(graph, operand))
        && (is_division || graph.op(node) == Op::LOAD && is_simple_access(graph, node))
}

fn obstacle(aliases: Aliases, dominators: &Dominators, summary: &Summary, node: NodeId) -> Option<Obstacle> {
    let graph = aliases.graph;
    let location = (graph.op(node) == Op::LOAD).then(|| aliases.location(node));
    let mut effects = summary.effects.iter().filter(|&&effect| !stores_back(graph, effect, node));
    let mut writer = || location.and_then(|it| effects.find(|&&effect| aliases.may_write(effect, &it)));
    if location.is_some_and(|it| it.is_always_valid(graph)) || summary.is_sure_to_run(graph, dominators, node) {
        return writer().map(|&effect| Obstacle::Effect(effect));
    }
    let unsure = Obstacle::Fact("it may fault, and is not sure to run");
    Some(graph.reports_misses().then(writer).flatten().map_or(unsure, |&effect| Obstacle::Effect(effect)))
}

/// Whether an effect stores what a load has read, either to the same bytes or to none of them. So `std::fill` does not
/// change the value that it is given by reference.
fn stores_back(graph: &GraphView, effect: NodeId, load: NodeId) -> bool {
    let is_aligned = |access| graph.attr(access).access().align >= graph.mode(load).bytes();
    graph.binary(effect, Op::STORE).is_some_and(|store| store.right == load)
        && is_simple_access(graph, effect)
        && is_aligned(effect)
        && is_aligned(load)
}
