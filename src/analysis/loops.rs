//! The tree of loops, after Havlak, "Nesting of Reducible and Irreducible Loops" (1997).

use std::ops::Range;

use bevy_ecs::{
    component::Component,
    resource::Resource,
    system::{Res, ResMut},
};

use super::{frequency::Frequencies, node_data::NodeData};
use crate::ir::{
    BlockIndex, Cfg, GraphView, Index, Lists, NodeId, Pass, Placement, State, Table, system, verify::Claim,
};

/// Keeps [`Loops`] and [`Frequencies`] current.
pub const LOOP_INFO: Pass = Pass::new("loop-info", "Finds loops and estimates block frequencies", || system(loop_info))
    .requires(State::CONSISTENT_DOMINANCE)
    .establishes(State::CONSISTENT_LOOPINFO)
    .preserves(State::all())
    .keeps_placement();

/// The loops equal what a fresh run would find. Frequencies are guesses, and may lag.
pub const CLAIM: Claim = Claim { flag: State::CONSISTENT_LOOPINFO, holds: || Claim::system(is_current) };

fn is_current(graph: GraphView, loops: Res<Loops>) -> bool {
    Loops::new(&Cfg::new(&graph)) == *loops
}

fn loop_info(
    graph: GraphView,
    cfg: Res<Cfg>,
    mut loops: ResMut<Loops>,
    mut frequencies: ResMut<Frequencies>,
    mut memberships: NodeData<LoopMembership>,
) {
    *loops = Loops::new(&cfg);
    let mut memberships = memberships.cleared(graph.id_count());
    for block in cfg.indices() {
        if let Some(innermost) = loops.innermost(block) {
            let header = Some(cfg.block(loops.header(innermost)));
            memberships[cfg.block(block)] = LoopMembership { header, depth: loops.depth(block) };
        }
    }
    // Selection has left the frequencies on the blocks.
    if graph.placement() != Placement::Scheduled {
        *frequencies = Frequencies::new(&graph, &cfg, &loops);
    }
}

/// The loops that a block is in, as a component of the block. It is current in a pass that requires
/// [`State::CONSISTENT_LOOPINFO`].
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopMembership {
    /// The first block of the innermost one.
    pub header: Option<NodeId>,
    /// How many there are.
    pub depth: u32,
}

/// A loop's position in a preorder of the tree: the loops within it follow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopIndex(pub u32);

impl Index for LoopIndex {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Loop {
    header: BlockIndex,
    parent: Option<LoopIndex>,
    depth: u32,
    reducible: bool,
    /// The first index past the loops within this one.
    end: LoopIndex,
    /// Its run of the nested order.
    blocks: Range<u32>,
}

/// Every cycle of the control-flow graph lies in a loop, and two loops are nested or disjoint.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<LoopIndex>>,
    order: Vec<BlockIndex>,
}

impl Loops {
    /// The loops of a control-flow graph.
    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops = Loops { innermost: vec![None; cfg.blocks().len()], ..Loops::default() };
        if cfg.indices().any(|block| cfg.is_header(block)) {
            loops.number(cfg, &Nesting::new(cfg));
        } else {
            loops.order.extend(cfg.indices());
        }
        loops
    }

    fn number(&mut self, cfg: &Cfg, nesting: &Nesting) {
        // The entry heads no loop, so it can stand for the whole function.
        let owned = cfg.indices().skip(1).map(|block| (nesting.owners[block.index()], block));
        let members = Lists::group(cfg.blocks().len(), owned);
        self.order.push(BlockIndex::ENTRY);
        let mut open = vec![(None, members[BlockIndex::ENTRY].iter())];
        while let Some((current, rest)) = open.last_mut() {
            let mut current = *current;
            let Some(&block) = rest.next() else {
                if let Some(LoopIndex(finished)) = current {
                    self.loops[finished as usize].end = LoopIndex(self.loops.len() as u32);
                    self.loops[finished as usize].blocks.end = self.order.len() as u32;
                }
                open.pop();
                continue;
            };
            if cfg.is_header(block) {
                let (index, first) = (LoopIndex(self.loops.len() as u32), self.order.len() as u32);
                let (depth, reducible) = (open.len() as u32, nesting.reducible[block.index()]);
                let (parent, blocks) = (current.replace(index), first..first);
                self.loops.push(Loop { header: block, parent, depth, reducible, end: index, blocks });
                open.push((current, members[block].iter()));
            }
            self.innermost[block.index()] = current;
            self.order.push(block);
        }
    }

    /// Whether the function has no loop.
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Every loop, each before those within it.
    pub fn indices(&self) -> impl DoubleEndedIterator<Item = LoopIndex> + ExactSizeIterator + Clone + use<> {
        (0..self.loops.len() as u32).map(LoopIndex)
    }

    /// The smallest loop that a block is in.
    #[inline]
    pub fn innermost(&self, block: BlockIndex) -> Option<LoopIndex> {
        self.innermost[block.index()]
    }

    /// How many loops a block is in.
    #[inline]
    pub fn depth(&self, block: BlockIndex) -> u32 {
        self.innermost(block).map_or(0, |index| self.loops[index.index()].depth)
    }

    /// The loop whose header a block is.
    #[inline]
    pub fn headed_by(&self, block: BlockIndex) -> Option<LoopIndex> {
        self.innermost(block).filter(|&index| self.header(index) == block)
    }

    /// A loop's first block in reverse postorder. It dominates the others if the loop is reducible.
    #[inline]
    pub fn header(&self, index: LoopIndex) -> BlockIndex {
        self.loops[index.index()].header
    }

    /// The smallest loop around a loop.
    #[inline]
    pub fn parent(&self, index: LoopIndex) -> Option<LoopIndex> {
        self.loops[index.index()].parent
    }

    /// Whether a loop is entered through its header alone.
    pub fn is_reducible(&self, index: LoopIndex) -> bool {
        self.loops[index.index()].reducible
    }

    /// Whether a loop has no other within it.
    pub fn is_leaf(&self, index: LoopIndex) -> bool {
        self.loops[index.index()].end.0 == index.0 + 1
    }

    /// Whether `inner` is `outer` or lies within it.
    #[inline]
    pub fn encloses(&self, outer: LoopIndex, inner: LoopIndex) -> bool {
        (outer..self.loops[outer.index()].end).contains(&inner)
    }

    /// Whether a block is in a loop, or in one within it.
    #[inline]
    pub fn contains(&self, index: LoopIndex, block: BlockIndex) -> bool {
        self.innermost(block).is_some_and(|inner| self.encloses(index, inner))
    }

    /// A loop's run of [`Loops::nested_order`]: the header first, and inner loops included.
    pub fn blocks(&self, index: LoopIndex) -> &[BlockIndex] {
        let run = &self.loops[index.index()].blocks;
        &self.order[run.start as usize..run.end as usize]
    }

    /// Every block, in a reverse postorder that keeps each loop together.
    pub fn nested_order(&self) -> &[BlockIndex] {
        &self.order
    }
}

/// The sources of the edges that lead back to a block.
fn latches(cfg: &Cfg, block: BlockIndex) -> impl Iterator<Item = BlockIndex> {
    cfg.predecessors(block).iter().copied().filter(move |&source| source >= block)
}

struct Nesting {
    /// For each block the header of the smallest loop that it is in and does not head, or the entry.
    owners: Vec<BlockIndex>,
    reducible: Vec<bool>,
}

impl Nesting {
    /// Collapses loops into their headers, inner ones first. On the way back from a latch, a block is below the header
    /// in the depth-first tree exactly if it follows it in reverse postorder.
    fn new(cfg: &Cfg) -> Nesting {
        let count = cfg.blocks().len();
        let mut nesting = Nesting { owners: vec![BlockIndex::ENTRY; count], reducible: vec![true; count] };
        let mut collapsed: Vec<BlockIndex> = cfg.indices().collect();
        let mut side_entries: Table<BlockIndex, Vec<BlockIndex>> = Table::default();
        let mut pending = Vec::new();
        for header in cfg.indices().rev() {
            pending.extend(latches(cfg, header));
            while let Some(block) = pending.pop() {
                let block = representative(&mut collapsed, block);
                if block < header {
                    nesting.reducible[header.index()] = false;
                    side_entries[header].push(block);
                } else if block != header {
                    collapsed[block.index()] = header;
                    nesting.owners[block.index()] = header;
                    pending.extend(cfg.predecessors(block));
                    if !nesting.reducible[block.index()] {
                        pending.append(&mut side_entries[block]);
                    }
                }
            }
        }
        nesting
    }
}

fn representative(collapsed: &mut [BlockIndex], mut block: BlockIndex) -> BlockIndex {
    while collapsed[block.index()] != block {
        collapsed[block.index()] = collapsed[collapsed[block.index()].index()];
        block = collapsed[block.index()];
    }
    block
}
