//! Keeps the [`Cfg`] and [`Dominators`] resources current.

use bevy_ecs::system::ResMut;

use crate::ir::{Cfg, Dominators, Graph, Pass, State, system};

/// Since it prunes first, the graph's edges and the `Cfg`'s predecessors match one for one.
pub const DOMINANCE: Pass =
    Pass::new("dominance", "Numbers the blocks and finds their dominators", || system(dominance))
        .requires(State::NO_UNREACHABLE_CODE.union(State::NO_BADS))
        .establishes(State::CONSISTENT_DOMINANCE)
        .preserves(State::all())
        .keeps_placement();

fn dominance(graph: Graph, mut cfg: ResMut<Cfg>, mut dominators: ResMut<Dominators>) {
    *cfg = Cfg::new(&graph);
    *dominators = Dominators::new(&cfg);
}
