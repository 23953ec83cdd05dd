//! Keeps the [`Cfg`] and [`Dominators`] resources current.

use bevy_ecs::system::{Res, ResMut};

use crate::ir::{BlockIndex, Cfg, Dominators, GraphView, Pass, State, system, verify::Claim};

/// Dead edges are removed first, so a block's inputs and its predecessors in the `Cfg` match one for one.
pub const DOMINANCE: Pass =
    Pass::new("dominance", "Numbers the blocks and finds their dominators", || system(dominance))
        .requires(State::PRUNED)
        .establishes(State::CONSISTENT_DOMINANCE)
        .preserves(State::all())
        .keeps_placement();

/// The resources equal what a fresh run would find.
pub const CLAIM: Claim = Claim { flag: State::CONSISTENT_DOMINANCE, holds: || Claim::system(is_current) };

fn is_current(graph: GraphView, cfg: Res<Cfg>, dominators: Res<Dominators>) -> bool {
    let fresh = Cfg::new(&graph);
    let (successors, predecessors) = (|block| fresh.successors(block), |block| fresh.predecessors(block));
    let tree = Dominators::of(fresh.blocks().len(), BlockIndex::ENTRY, successors, predecessors);
    fresh.blocks() == cfg.blocks()
        && fresh.indices().all(|block| {
            fresh.successors(block) == cfg.successors(block)
                && fresh.predecessors(block) == cfg.predecessors(block)
                && tree.parent(block) == dominators.parent(block)
        })
}

fn dominance(graph: GraphView, mut cfg: ResMut<Cfg>, mut dominators: ResMut<Dominators>) {
    cfg.update(&graph);
    dominators.update(&cfg);
}
