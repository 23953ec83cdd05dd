//! Liveness by path exploration from each use up to the definition (Brandner et al., "Computing Liveness Sets for
//! SSA-Form Programs", 2011). It costs as much as its result is large, so that is limited.

use crate::ir::{BlockIndex, Cfg, GraphView, Index, Lists, NodeId, Op, OpFlags, Table};

/// For each node of a function, this many values may be live at the head of a block. Real code stays far below that.
const ENTRIES_PER_NODE: usize = 24;
/// Past this many for each node, entries are only counted until it is clear that they stay within the limit.
const KEPT_PER_NODE: usize = 8;
/// A value that is live in no more blocks than this is always followed.
const FEW_BLOCKS: usize = 16;

/// The values that are live at the heads of blocks.
pub struct Liveness {
    /// For each block its own phis, and then the values from outside.
    pub at_heads: Lists<BlockIndex, NodeId>,
    /// The values that are live in so many blocks that they were not followed beyond their own.
    pub unfollowed: Vec<NodeId>,
}

impl Liveness {
    /// Follows the values that pass a test, as far as the limit allows.
    pub fn bounded(graph: &GraphView, cfg: &Cfg, is_tracked: impl Fn(NodeId) -> bool) -> Liveness {
        let (uses, budget) = (FarUses::new(graph, cfg, is_tracked), ENTRIES_PER_NODE * graph.id_count());
        let fair_share = (budget / uses.values.len().max(1)).max(FEW_BLOCKS);
        uses.explore(graph, cfg, KEPT_PER_NODE * graph.id_count(), usize::MAX).unwrap_or_else(|| {
            let most_each = if uses.fits(graph, cfg, budget) { usize::MAX } else { fair_share };
            uses.explore(graph, cfg, usize::MAX, most_each).expect("there is no limit in all")
        })
    }

    /// Follows all the values that pass a test.
    pub fn complete(graph: &GraphView, cfg: &Cfg, is_tracked: impl Fn(NodeId) -> bool) -> Liveness {
        FarUses::new(graph, cfg, is_tracked).explore(graph, cfg, usize::MAX, usize::MAX).expect("there is no limit")
    }
}

/// Where the search begins.
struct FarUses {
    phis: Vec<(BlockIndex, NodeId)>,
    /// The values that are used outside their blocks.
    values: Vec<NodeId>,
    /// Those blocks, by position in `values`.
    blocks: Lists<u32, BlockIndex>,
}

impl FarUses {
    fn new(graph: &GraphView, cfg: &Cfg, is_tracked: impl Fn(NodeId) -> bool) -> FarUses {
        let (mut phis, mut values, mut uses) = (Vec::new(), Vec::new(), Vec::with_capacity(graph.id_count()));
        let mut numbers = vec![u32::MAX; graph.id_count()];
        let mut use_in = |value: NodeId, index: BlockIndex| {
            let number = &mut numbers[value.index()];
            if *number == u32::MAX {
                *number = values.len() as u32;
                values.push(value);
            }
            uses.push((*number, index));
        };
        let is_far = |value: NodeId, block: NodeId| is_tracked(value) && graph.block(value) != block;
        for index in cfg.indices() {
            let block = cfg.block(index);
            for phi in graph.phis(block).filter(|&phi| is_tracked(phi)) {
                phis.push((index, phi));
                let inputs = graph.inputs(phi).zip(cfg.predecessors(index));
                inputs
                    .filter(|&(value, &from)| is_far(value, cfg.block(from)))
                    .for_each(|(value, &from)| use_in(value, from));
            }
            for &node in &graph.schedule().nodes[block] {
                graph.inputs(node).filter(|&value| is_far(value, block)).for_each(|value| use_in(value, index));
            }
        }
        FarUses { blocks: Lists::group(values.len(), uses.iter().copied()), phis, values }
    }

    /// Adds a value's entries to `live`, and stops at one more than `most`.
    #[inline(always)]
    fn follow(
        &self,
        graph: &GraphView,
        cfg: &Cfg,
        number: u32,
        most: usize,
        last_visitor: &mut [u32],
        live: &mut Vec<(BlockIndex, NodeId)>,
    ) {
        let (value, first) = (self.values[number as usize], live.len());
        last_visitor[cfg.index(graph.block(value)).index()] = number;
        // The value's new entries are also the queue of blocks whose predecessors are still to be visited.
        let (mut reached, mut next) = (&self.blocks[number], first);
        loop {
            for &index in reached {
                if std::mem::replace(&mut last_visitor[index.index()], number) != number {
                    live.push((index, value));
                    if live.len() - first > most {
                        return;
                    }
                }
            }
            let Some(&(index, _)) = live.get(next) else { return };
            (reached, next) = (cfg.predecessors(index), next + 1);
        }
    }

    /// Whether following every value gives no more than this many entries.
    fn fits(&self, graph: &GraphView, cfg: &Cfg, budget: usize) -> bool {
        let (mut total, mut live, mut last_visitor) = (self.phis.len(), Vec::new(), vec![u32::MAX; cfg.blocks().len()]);
        (0..self.values.len() as u32).all(|number| {
            live.clear();
            self.follow(graph, cfg, number, usize::MAX, &mut last_visitor, &mut live);
            total += live.len();
            total <= budget
        })
    }

    /// Gives up on a value after `most_each` blocks, and altogether after `most_in_all`.
    fn explore(&self, graph: &GraphView, cfg: &Cfg, most_in_all: usize, most_each: usize) -> Option<Liveness> {
        let (mut live, mut unfollowed) = (self.phis.clone(), Vec::new());
        live.reserve(4 * graph.id_count());
        let mut last_visitor = vec![u32::MAX; cfg.blocks().len()];
        for (number, &value) in (0..).zip(&self.values) {
            // Nothing can come between a terminator and its successors to spill what it defines.
            let is_exempt = graph.has(graph.producer(value), OpFlags::CFOPCODE);
            let (first, most) = (live.len(), if is_exempt { usize::MAX } else { most_each });
            self.follow(graph, cfg, number, most, &mut last_visitor, &mut live);
            if live.len() - first > most {
                live.truncate(first);
                unfollowed.push(value);
            }
            if live.len() > most_in_all {
                return None;
            }
        }
        Some(Liveness { at_heads: Lists::group(cfg.blocks().len(), live.iter().copied()), unfollowed })
    }
}

/// For each block that ends in a plain jump, the position of that edge at its target.
pub fn jump_positions(cfg: &Cfg) -> Table<BlockIndex, usize> {
    let mut positions = Table::filled(cfg.blocks().len(), 0);
    for index in cfg.indices() {
        cfg.predecessors(index).iter().enumerate().for_each(|(position, &source)| positions[source] = position);
    }
    positions
}

/// The predecessor of a block that has one edge and no phis, and so finds every value where that left it.
#[inline]
pub fn only_source(graph: &GraphView, cfg: &Cfg, index: BlockIndex) -> Option<BlockIndex> {
    let &[source] = cfg.predecessors(index) else { return None };
    graph.phis(cfg.block(index)).next().is_none().then_some(source)
}

/// The value that must be live at the end of a predecessor for one that is live at a block's head.
#[inline]
pub fn value_on_edge(graph: &GraphView, value: NodeId, block: NodeId, position: usize) -> NodeId {
    if is_phi_of(graph, value, block) { graph.input(value, position) } else { value }
}

#[inline]
pub fn is_phi_of(graph: &GraphView, value: NodeId, block: NodeId) -> bool {
    graph.op(value) == Op::PHI && graph.block(value) == block
}
