//! Extended blocks: the trees of blocks in which only the root has more than one edge into it.

use bevy_ecs::{
    resource::Resource,
    system::{Res, ResMut},
};

use crate::ir::{BlockIndex, Cfg, GraphView, Index, Pass, State, system, verify::Claim};

/// Keeps [`ExtendedBlocks`] current.
pub const EXTENDED_BLOCKS: Pass =
    Pass::new("extended-blocks", "Groups blocks into trees with one entry", || system(extended_blocks))
        .requires(State::CONSISTENT_DOMINANCE)
        .establishes(State::VALID_EXTENDED_BLOCKS)
        .preserves(State::all())
        .keeps_placement();

/// The resource equals what a fresh run would find.
pub const CLAIM: Claim = Claim { flag: State::VALID_EXTENDED_BLOCKS, holds: || Claim::system(is_current) };

fn extended_blocks(cfg: Res<Cfg>, mut trees: ResMut<ExtendedBlocks>) {
    *trees = ExtendedBlocks::new(&cfg);
}

fn is_current(graph: GraphView, trees: Res<ExtendedBlocks>) -> bool {
    *trees == ExtendedBlocks::new(&Cfg::new(&graph))
}

/// The root of each block's tree.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
pub struct ExtendedBlocks(Vec<BlockIndex>);

impl ExtendedBlocks {
    pub fn new(cfg: &Cfg) -> ExtendedBlocks {
        let mut roots = Vec::with_capacity(cfg.blocks().len());
        for block in cfg.indices() {
            roots.push(if let [source] = cfg.predecessors(block) { roots[source.index()] } else { block });
        }
        ExtendedBlocks(roots)
    }

    /// The block through which a block's tree is entered.
    pub fn root(&self, block: BlockIndex) -> BlockIndex {
        self.0[block.index()]
    }
}
