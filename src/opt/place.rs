//! Gives each floating node a block, by Click's "Global Code Motion" (1995).

use bevy_ecs::system::Res;

use crate::ir::{Cfg, Dominators, Graph, Pass, Placement, State, find_places, system};

/// Runs whenever a pass needs placement.
pub const PLACE: Pass =
    Pass::new("place", "Moves each floating node to a block that dominates its uses", || system(place))
        .required()
        .requires(State::NO_CRITICAL_EDGES.union(State::CONSISTENT_DOMINANCE))
        .preserves(State::all())
        .keeps_placement();

fn place(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>) {
    let live = graph.live_nodes(&cfg);
    graph.drop_dead_phis(&cfg, &live);
    let places = find_places(&graph, &cfg, &dominators, &live, |choice| choice.latest);
    for &node in &live {
        if !graph.is_pinned(node) {
            graph.set_block(node, cfg.block(places[node]));
        }
    }
    graph.set_placement(Placement::Placed);
}
