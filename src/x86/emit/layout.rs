//! The order of blocks in the code, by Pettis and Hansen's merging of chains along the most frequent edges (1990).

use smallvec::SmallVec;

use crate::{
    ir::{BlockIndex, Cfg, GraphView, Index, Mode, Op, Table},
    x86::{
        allocate::SpillSlot,
        frequency::{frequency, rising},
        ops,
        shrink_wrap::Frameless,
    },
};

/// Falling through a plain jump saves an instruction, which falling through a branch does not.
const JUMP_BONUS: f32 = 2.0;
/// A chain that never runs more often than this, per call, goes to the end.
const COLD: f32 = 1.0 / 64.0;

pub struct BlockLayout {
    /// The blocks that have code.
    pub order: Vec<BlockIndex>,
    /// Where going to each block really leads, past those that only jump.
    pub destinations: Table<BlockIndex, BlockIndex>,
}

impl BlockLayout {
    pub fn new(
        graph: &GraphView,
        cfg: &Cfg,
        jump_positions: &Table<BlockIndex, usize>,
        frameless: Option<&Frameless>,
    ) -> BlockLayout {
        let destinations = find_destinations(graph, cfg, jump_positions, frameless);
        let runs = |index| frequency(graph, cfg.block(index));
        let blocks = || cfg.indices().filter(|&index| destinations[index] == index);
        let mut edges = Vec::with_capacity(2 * cfg.blocks().len());
        for from in blocks() {
            let (successors, bonus) = match graph.op(graph.terminator(cfg.block(from))) {
                ops::JMP => (cfg.successors(from), JUMP_BONUS),
                ops::BRANCH => (cfg.successors(from), 1.0),
                ops::IJMP => continue,
                _ => (cfg.successors(from).get(..1).unwrap_or_default(), JUMP_BONUS),
            };
            // A loop that ends in a branch stays as it is: turning it round would only add a jump.
            let useful = successors.iter().filter(|&&to| bonus > 1.0 || destinations[to] > from);
            edges.extend(useful.map(|&to| (runs(from).min(runs(to)) * bonus, from, destinations[to])));
        }
        edges.sort_by_key(|&(weight, _, to)| u64::from(!rising(weight)) << 32 | u64::from(to.0));

        let mut next: Vec<Option<BlockIndex>> = vec![None; cfg.blocks().len()];
        let mut is_head = vec![true; cfg.blocks().len()];
        // For the first and last block of each chain, the one at its other end.
        let mut other_end: Vec<BlockIndex> = cfg.indices().collect();
        for (_, from, to) in edges {
            if next[from.index()].is_none() && is_head[to.index()] && other_end[from.index()] != to {
                (next[from.index()], is_head[to.index()]) = (Some(to), false);
                let (head, tail) = (other_end[from.index()], other_end[to.index()]);
                (other_end[head.index()], other_end[tail.index()]) = (tail, head);
            }
        }
        let chain = |head| std::iter::successors(Some(head), |index: &BlockIndex| next[index.index()]);
        let mut heads: SmallVec<[BlockIndex; 16]> = blocks().filter(|index| is_head[index.index()]).collect();
        heads.sort_by_cached_key(|&head| {
            (chain(head).all(|index| runs(index) < COLD) && head != BlockIndex::ENTRY, chain(head).min())
        });
        BlockLayout { order: heads.into_iter().flat_map(chain).collect(), destinations }
    }
}

fn find_destinations(
    graph: &GraphView,
    cfg: &Cfg,
    jump_positions: &Table<BlockIndex, usize>,
    frameless: Option<&Frameless>,
) -> Table<BlockIndex, BlockIndex> {
    let only_jumps = |index: BlockIndex| {
        let Some((&last, rest)) = graph.schedule().nodes[cfg.block(index)].split_last() else { return false };
        let is_silent =
            |&node| graph.op(node) == Op::COPY && graph.register(node) == graph.register(graph.input(node, 0));
        let copies_slot = |phi| {
            graph.mode(phi) == Mode::Memory
                && SpillSlot::of(graph, phi) != SpillSlot::of(graph, graph.input(phi, jump_positions[index]))
        };
        graph.op(last) == ops::JMP
            && frameless.is_none_or(|frameless| !frameless.ends_at(index))
            && rest.iter().all(is_silent)
            && !graph.phis(cfg.block(cfg.successors(index)[0])).any(copies_slot)
    };
    let mut destinations = Table::filled(cfg.blocks().len(), BlockIndex::ENTRY);
    cfg.indices().for_each(|index| destinations[index] = index);
    // The target of a back edge is never skipped, so every cycle keeps a block.
    let is_entered_from_behind = |index| cfg.predecessors(index).iter().any(|&source| source >= index);
    for index in cfg.indices().skip(1).rev().filter(|&index| only_jumps(index) && !is_entered_from_behind(index)) {
        destinations[index] = destinations[cfg.successors(index)[0]];
    }
    destinations
}
