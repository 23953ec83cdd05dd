//! The passes that give a graph a shape that another pass requires.

use bevy_ecs::system::{Res, ResMut};

use crate::ir::{Cfg, Graph, Op, OpFlags, Pass, Reason, RewriteKind, State, system};

/// Bad edges are rare, so it drops them straight away.
pub const REMOVE_UNREACHABLE: Pass =
    Pass::new("remove-unreachable", "Cuts the edges from unreachable code", || system(prune))
        .establishes(State::PRUNED)
        .preserves(State::NO_CRITICAL_EDGES.union(State::ONE_RETURN))
        .keeps_placement();

/// Gives each edge from a fork a block of its own, unless it has one.
pub const SPLIT_CRITICAL_EDGES: Pass =
    Pass::new("split-critical-edges", "Puts a block on each critical edge", || system(split))
        .requires(State::PRUNED)
        .establishes(State::NO_CRITICAL_EDGES)
        .preserves(State::PRUNED.union(State::ONE_RETURN))
        .keeps_placement();

/// Turns use lists on.
pub const USE_LISTS: Pass = Pass::new("use-lists", "Builds the use lists", || system(use_lists))
    .requires(State::CONSISTENT_DOMINANCE)
    .establishes(State::CONSISTENT_OUT_EDGES)
    .preserves(State::all())
    .keeps_placement();

const CRITICAL_EDGE: Reason = Reason::new("critical-edge", RewriteKind::Normalize);

/// Leaves the blocks that it found for the dominators, which nearly always come next.
fn prune(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.prune(&mut graph);
}

fn split(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    for &block in cfg.blocks() {
        if graph.input_count(block) == 1 && graph.phis(block).next().is_none() {
            continue;
        }
        for position in 0..graph.input_count(block) {
            let edge = graph.input(block, position);
            if graph.op(edge) == Op::PROJ && graph.has(graph.producer(edge), OpFlags::FORKING) {
                graph.requires(CRITICAL_EDGE);
                graph.split_edge(block, position);
            }
        }
    }
}

fn use_lists(mut graph: Graph, cfg: Res<Cfg>) {
    graph.build_use_lists(&cfg);
}
