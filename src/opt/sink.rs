//! Undoes what value numbering cost. A node that several rarely run blocks share ends up in their common dominator,
//! such as an interpreter's dispatch, where it is mostly dead. This pass gives each of those blocks a copy.

use smallvec::SmallVec;

use super::place::{Terrain, is_absorbed, is_free};
use crate::ir::{BlockIndex, Choice, Graph, NodeId, Op, OpFlags, Pass, Reason, RewriteKind, State, Use, system};

/// Runs just before selection, since the next value numbering would merge the copies again.
pub const SINK: Pass = Pass::new("sink", "Copies shared nodes into the blocks that need them", || system(sink))
    .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO))
    .needs_placement()
    .keeps_placement()
    .only_if(|graph| graph.may_contain(Op::COND) || graph.may_contain(Op::SWITCH) || graph.may_contain(Op::IJMP));

const PARTLY_DEAD: Reason = Reason::new("partly-dead", RewriteKind::Normalize);

/// What a copy must save, in runs per call of the function, to be worth its bytes.
const COPY_PRICE: f32 = 0.02;

fn sink(mut graph: Graph, terrain: Terrain) {
    let live = graph.live_nodes(&terrain.cfg);
    graph.build_use_lists(&terrain.cfg);
    let most_nodes = graph.id_count() + 100 + live.len();
    let mut order = vec![0; terrain.cfg.blocks().len()];
    terrain.dominators.preorder().iter().zip(0..).for_each(|(block, number)| order[block.0 as usize] = number);
    let mut sinker = Sinker { graph: &mut graph, terrain: &terrain, order, uses: Vec::new() };
    for &node in live.iter().rev() {
        let graph = &*sinker.graph;
        let is_movable = !graph.is_pinned(node) && !graph.has(node, OpFlags::CONSTLIKE | OpFlags::FRAGILE);
        if is_movable && graph.op(node) != Op::FREEZE && graph.id_count() < most_nodes {
            sinker.sink(node);
        }
    }
    graph.set_state(graph.state() - State::CONSISTENT_OUT_EDGES);
}

struct Sinker<'a, 'w, 't> {
    graph: &'a mut Graph<'w>,
    terrain: &'a Terrain<'t>,
    /// Each block's place in a preorder of the dominator tree.
    order: Vec<u32>,
    uses: Vec<(BlockIndex, Use)>,
}

impl Sinker<'_, '_, '_> {
    fn sink(&mut self, node: NodeId) {
        let (graph, Terrain { cfg, dominators, frequencies, .. }) = (&*self.graph, self.terrain);
        let home = cfg.index(graph.block(node));
        self.uses.clear();
        for used @ Use { user, position } in graph.uses(node) {
            let block = cfg.index(graph.block(user));
            let block = if graph.op(user) == Op::PHI { cfg.predecessors(block)[position] } else { block };
            if block == home || graph.op(user) == Op::END {
                return;
            }
            self.uses.push((block, used));
        }
        self.uses.sort_unstable_by_key(|&(block, _)| self.order[block.0 as usize]);
        let is_computed = !is_free(graph, node)
            && self.uses.iter().any(|&(_, Use { user, position })| !is_absorbed(graph, node, user, position));
        let best = |latest| self.terrain.best_block(graph, Choice { node, earliest: home, latest }, is_computed);

        // Each site serves the uses that it dominates, which are a run of the sorted list.
        let mut sites: SmallVec<[(BlockIndex, usize); 8]> = SmallVec::new();
        for (index, &(block, _)) in self.uses.iter().enumerate() {
            if sites.last().is_none_or(|&(site, _)| !dominators.dominates(site, block)) {
                let (site, mut first) = (best(block), index);
                while let Some(&(_, covered)) = sites.last().filter(|earlier| dominators.dominates(site, earlier.0)) {
                    first = covered;
                    sites.pop();
                }
                sites.push((site, first));
            }
        }
        let Some(common) = sites.iter().map(|&(site, _)| site).reduce(|a, b| dominators.common(a, b)) else { return };
        let common = if sites.len() > 1 { best(common) } else { common };
        let apart: f32 = sites.iter().map(|&(site, _)| frequencies.block(site) + COPY_PRICE).sum();
        // Two operands that wait for the copies take a register more than their result would.
        let variables = graph.inputs(node).filter(|&input| !graph.has(input, OpFlags::CONSTLIKE)).count();
        let share = if variables > 1 { 0.5 } else { 0.8 };
        if sites.len() > 1 && apart < share * frequencies.block(common) && self.graph.allows(PARTLY_DEAD) {
            self.copy_to(node, &sites);
        } else {
            self.graph.set_block(node, cfg.block(common));
        }
    }

    fn copy_to(&mut self, node: NodeId, sites: &[(BlockIndex, usize)]) {
        let (graph, cfg) = (&mut *self.graph, &self.terrain.cfg);
        graph.set_block(node, cfg.block(sites[0].0));
        graph.move_to(node);
        for (index, &(site, first)) in sites.iter().enumerate().skip(1) {
            graph.cursor.block = cfg.block(site);
            let copy = graph.create(graph.describe(node, &graph.input_list(node)));
            let end = sites.get(index + 1).map_or(self.uses.len(), |&(_, next)| next);
            self.uses[first..end].iter().for_each(|&(_, Use { user, position })| graph.set_input(user, position, copy));
        }
    }
}
