//! Undoes what value numbering cost. A node that several rarely run blocks share ends up in their common dominator,
//! such as an interpreter's dispatch, where it is mostly dead. This pass gives each of those blocks a copy.

use smallvec::{SmallVec, smallvec};

use super::place::{Choice, LoopAnalyses, is_absorbed, is_free};
use crate::ir::{BlockIndex, Graph, Index, NodeId, Op, OpFlags, Pass, Reason, RewriteKind, State, Use, system};

/// Runs just before selection, since the next value numbering would merge the copies again.
pub const SINK: Pass = Pass::new("sink", "Copies shared nodes into the blocks that need them", || system(sink))
    .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO).union(State::CONSISTENT_OUT_EDGES))
    .preserves(State::CONSISTENT_OUT_EDGES)
    .needs_placement()
    .keeps_placement()
    .only_if(|graph| graph.may_contain(Op::COND) || graph.may_contain(Op::SWITCH) || graph.may_contain(Op::IJMP));

const PARTLY_DEAD: Reason = Reason::new("partly-dead", RewriteKind::Normalize);

/// What a copy must save, in runs per call of the function, to be worth its bytes.
const COPY_PRICE: f32 = 0.02;

fn sink(mut graph: Graph, analyses: LoopAnalyses) {
    let live = graph.live_nodes(&analyses.cfg);
    let most_nodes = graph.id_count() + 100 + live.len();
    let mut order = vec![0; analyses.cfg.blocks().len()];
    analyses.dominators.preorder().iter().zip(0..).for_each(|(block, number)| order[block.index()] = number);
    let mut sinker = Sinker { graph: &mut graph, analyses: &analyses, order, uses: Vec::new() };
    for &node in live.iter().rev() {
        let graph = &*sinker.graph;
        let is_movable = !graph.is_pinned(node) && !graph.has(node, OpFlags::CONSTLIKE | OpFlags::FRAGILE);
        if is_movable && graph.op(node) != Op::FREEZE && graph.id_count() < most_nodes {
            let value = sinker.split_off_value(node);
            value.into_iter().chain([node]).for_each(|node| sinker.sink(node));
        }
    }
}

struct Sinker<'a, 'w, 't> {
    graph: &'a mut Graph<'w>,
    analyses: &'a LoopAnalyses<'t>,
    /// Each block's place in a preorder of the dominator tree.
    order: Vec<u32>,
    uses: Vec<(BlockIndex, Use)>,
}

/// A block for a node or a copy of it, and the first of the sorted uses that it serves.
type Sites = SmallVec<[(BlockIndex, usize); 8]>;

impl Sinker<'_, '_, '_> {
    /// An address that is also a value gets a copy for that, which need not be computed where only the address is.
    fn split_off_value(&mut self, node: NodeId) -> Option<NodeId> {
        let graph = &mut *self.graph;
        graph.with_constant(node, Op::OFFSET)?;
        let as_value: SmallVec<[Use; 4]> =
            graph.uses(node).filter(|used| !is_absorbed(graph, node, used.user, used.position)).collect();
        let is_at_home = |used: &Use| graph.op(used.user) != Op::PHI && graph.block(used.user) == graph.block(node);
        let is_mixed = !as_value.is_empty() && graph.uses(node).nth(as_value.len()).is_some();
        if !is_mixed || as_value.iter().any(is_at_home) || !graph.allows(PARTLY_DEAD) {
            return None;
        }
        graph.move_to(node);
        let copy = graph.create(graph.describe(node, &graph.input_list(node)));
        as_value.into_iter().for_each(|Use { user, position }| graph.set_input(user, position, copy));
        Some(copy)
    }

    fn sink(&mut self, node: NodeId) {
        let (graph, cfg) = (&*self.graph, &self.analyses.cfg);
        let (home, may_repeat) = (cfg.index(graph.block(node)), matches!(graph.op(node), Op::CMP | Op::AND));
        self.uses.clear();
        for used @ Use { user, position } in graph.uses(node) {
            let block = cfg.index(graph.block(user));
            let block = if graph.op(user) == Op::PHI { cfg.predecessors(block)[position] } else { block };
            if block == home && !may_repeat || graph.op(user) == Op::END {
                return;
            }
            self.uses.push((block, used));
        }
        if self.uses.iter().all(|&(block, _)| block == home) {
            return;
        }
        self.uses.sort_unstable_by_key(|&(block, _)| self.order[block.index()]);
        let sites = if self.is_repeated_by_selector(node) {
            self.one_site_per_block()
        } else {
            self.cheapest_sites(node, home)
        };
        if sites.len() == 1 || self.graph.allows(PARTLY_DEAD) {
            self.graph.set_block(node, cfg.block(sites[0].0));
            self.copy_to(node, &sites[1..]);
        }
    }

    /// A comparison is made again for each user, and so is a mask that is only tested against zero.
    fn is_repeated_by_selector(&self, node: NodeId) -> bool {
        let graph = &*self.graph;
        let tests_zero = |&(_, used): &(BlockIndex, Use)| {
            graph.with_constant(used.user, Op::CMP) == Some((node, 0))
                && graph.attr(used.user).relation().is_symmetric()
        };
        graph.op(node) == Op::CMP || graph.with_constant(node, Op::AND).is_some() && self.uses.iter().all(tests_zero)
    }

    fn one_site_per_block(&self) -> Sites {
        let mut sites: Sites = self.uses.iter().enumerate().map(|(index, &(block, _))| (block, index)).collect();
        sites.dedup_by_key(|site| site.0);
        sites
    }

    fn cheapest_sites(&self, node: NodeId, home: BlockIndex) -> Sites {
        let (graph, LoopAnalyses { dominators, frequencies, .. }) = (&*self.graph, self.analyses);
        let is_computed = !is_free(graph, node)
            && self.uses.iter().any(|&(_, Use { user, position })| !is_absorbed(graph, node, user, position));
        let choice = |latest| Choice { node, earliest: home, latest, is_among_reads: false };
        let best = |latest| self.analyses.best_block(graph, choice(latest), is_computed);
        // Each site serves the uses that it dominates, which are a run of the sorted list.
        let mut sites = Sites::new();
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
        if sites.len() == 1 {
            return sites;
        }
        let common = best(sites.iter().fold(sites[0].0, |common, &(site, _)| dominators.common(common, site)));
        let apart: f32 = sites.iter().map(|&(site, _)| frequencies.block(site) + COPY_PRICE).sum();
        // Two operands that wait only for the copies take a register more than their result would.
        let must_wait = |&input: &NodeId| !graph.has(input, OpFlags::CONSTLIKE) && graph.uses(input).nth(3).is_none();
        let share = if graph.inputs(node).filter(must_wait).count() > 1 { 0.5 } else { 0.8 };
        if apart < share * frequencies.block(common) { sites } else { smallvec![(common, 0)] }
    }

    fn copy_to(&mut self, node: NodeId, sites: &[(BlockIndex, usize)]) {
        let (graph, cfg) = (&mut *self.graph, &self.analyses.cfg);
        graph.move_to(node);
        for (index, &(site, first)) in sites.iter().enumerate() {
            graph.cursor.block = cfg.block(site);
            let copy = graph.create(graph.describe(node, &graph.input_list(node)));
            let end = sites.get(index + 1).map_or(self.uses.len(), |&(_, next)| next);
            self.uses[first..end].iter().for_each(|&(_, Use { user, position })| graph.set_input(user, position, copy));
        }
    }
}
