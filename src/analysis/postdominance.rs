//! Post-dominators: the dominators of the reversed control-flow graph, from one exit that every way out leads to.

use bevy_ecs::{
    resource::Resource,
    system::{Res, ResMut},
};

use crate::ir::{BlockIndex, Cfg, Dominators, GraphView, Index, Lists, Pass, State, Table, system, verify::Claim};

/// Keeps [`PostDominators`] current.
pub const POSTDOMINANCE: Pass =
    Pass::new("postdominance", "Finds the blocks that lie on every way out", || system(postdominance))
        .requires(State::CONSISTENT_DOMINANCE)
        .establishes(State::CONSISTENT_POSTDOMINANCE)
        .preserves(State::all())
        .keeps_placement();

/// The resource equals what a fresh run would find.
pub const CLAIM: Claim = Claim { flag: State::CONSISTENT_POSTDOMINANCE, holds: || Claim::system(is_current) };

fn postdominance(cfg: Res<Cfg>, mut tree: ResMut<PostDominators>) {
    *tree = PostDominators::new(&cfg);
}

fn is_current(graph: GraphView, tree: Res<PostDominators>) -> bool {
    *tree == PostDominators::new(&Cfg::new(&graph))
}

/// One block of each endless loop counts as a way out.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
pub struct PostDominators {
    parents: Vec<Option<BlockIndex>>,
    endless: Vec<BlockIndex>,
}

impl PostDominators {
    pub fn new(cfg: &Cfg) -> PostDominators {
        let (len, exit) = (cfg.blocks().len(), BlockIndex(cfg.blocks().len() as u32));
        let (mut exits, mut endless, mut leaves) = (Vec::new(), Vec::new(), Table::filled(len, false));
        let returning = cfg.indices().filter(|&block| cfg.successors(block).is_empty());
        for block in returning.chain(cfg.indices().rev()) {
            if std::mem::replace(&mut leaves[block], true) {
                continue;
            }
            exits.push(block);
            endless.extend(Some(block).filter(|&block| !cfg.successors(block).is_empty()));
            let mut pending = vec![block];
            while let Some(block) = pending.pop() {
                let sources = cfg.predecessors(block).iter();
                pending.extend(sources.filter(|&&source| !std::mem::replace(&mut leaves[source], true)));
            }
        }
        let edges = cfg.indices().flat_map(|block| cfg.successors(block).iter().map(move |&target| (block, target)));
        let onward = Lists::group(len, edges.chain(exits.iter().map(|&block| (block, exit))));
        let backward = |block| if block == exit { &exits[..] } else { cfg.predecessors(block) };
        let tree = Dominators::of(len + 1, exit, backward, |block| &onward[block]);
        let parents = cfg.indices().map(|block| tree.parent(block).filter(|&parent| parent != exit)).collect();
        PostDominators { parents, endless }
    }

    /// The first block that every way out from a block passes, if there is one.
    pub fn parent(&self, block: BlockIndex) -> Option<BlockIndex> {
        self.parents[block.index()]
    }

    /// A block of each loop that has no way out.
    pub fn endless(&self) -> &[BlockIndex] {
        &self.endless
    }
}
