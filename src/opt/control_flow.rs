//! Cleans up control flow: merges blocks that follow each other, skips empty ones, and drops choices between edges that
//! lead to the same place.

use bevy_ecs::system::ResMut;
use firn_schema::Case;
use hashbrown::HashSet;
use smallvec::SmallVec;

use super::{
    branches::{edge_of, take_successor},
    calls::cleanups::drop_empty_cleanup,
    rules::comparisons::merge,
};
use crate::ir::{
    Attr, Cfg, Chance, ChangeSet, Detail, Expectation, Graph, GraphView, Mode, NodeId, NodeSet, Op, OpFlags, Pass,
    Reason, Relation, RewriteKind, State, system,
};

/// One sweep in reverse postorder, so that each block finds its predecessors clean.
pub const CONTROL_FLOW: Pass =
    Pass::new("control-flow", "Merges blocks, skips empty ones and drops needless branches", || system(clean_up))
        .requires(State::PRUNED)
        .makes(ChangeSet::empty())
        .woken_by(ChangeSet::BLOCKS);

const STRAIGHTEN: Reason = Reason::new("straighten", RewriteKind::Straighten);
const EMPTY_BLOCK: Reason = Reason::new("empty-block", RewriteKind::Straighten);
const SAME_TARGET: Reason = Reason::new("same-target", RewriteKind::IfSimplify);
const NEVER_TAKEN: Reason = Reason::new("never-taken", RewriteKind::IfSimplify);
const SINGLE_CASE: Reason = Reason::new("single-case", RewriteKind::IfSimplify);
const MERGE_BRANCHES: Reason = Reason::new("merge-branches", RewriteKind::IfSimplify);

/// Each round at a block undoes one more level of nesting.
const MAX_ROUNDS: usize = 8;
/// An empty block with more predecessors is kept. Otherwise a long chain of joins would take quadratic time, since each
/// would pass all its edges to the next.
const MAX_MOVED_EDGES: usize = 32;
/// Merging edges of a Switch rewrites its whole table, so it is done only if the table has at most this many cases per
/// merged edge.
const CASES_PER_EDGE: usize = 512;
/// Only this many of a block's edges are searched for two branches to merge.
const MAX_SEARCHED_EDGES: usize = 64;

/// It needs no dominators, and would mostly outdate them.
fn clean_up(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    let live = graph.live_nodes_dropping_phis(&cfg);
    let occupied = occupied_blocks(&graph, &live);
    if graph.may_contain(Op::RESUME) {
        cfg.blocks().iter().for_each(|&block| drop_empty_cleanup(&mut graph, block));
    }
    let mut cleaner = Cleaner { graph: &mut graph, occupied, forks: NodeSet::default() };
    for index in cfg.indices().skip(1) {
        cleaner.clean(cfg.block(index), cfg.is_header(index));
    }
    for index in cfg.indices().filter(|&index| cfg.is_header(index)) {
        cleaner.skip_empty_predecessors(cfg.block(index), true);
    }
}

/// The blocks that hold more than a terminator and phis that only the phis of their successors read.
fn occupied_blocks(graph: &GraphView, live: &[NodeId]) -> NodeSet {
    let mut occupied = NodeSet::with_capacity(graph.id_count());
    occupied.insert(graph.entry());
    for &node in live {
        let (op, is_terminator) = (graph.op(node), graph.has(node, OpFlags::CFOPCODE));
        if !is_terminator && !matches!(op, Op::PHI | Op::PROJ) && graph.is_pinned(node) {
            occupied.insert(graph.block(node));
        }
        for (position, input) in graph.inputs(node).enumerate() {
            if graph.op(input) != Op::PHI || occupied.contains(graph.block(input)) {
                continue;
            }
            let reader = match op {
                Op::PHI => Some(graph.block(graph.input(graph.block(node), position))),
                _ => (is_terminator && position == 0).then(|| graph.block(node)),
            };
            if reader != Some(graph.block(input)) {
                occupied.insert(graph.block(input));
            }
        }
    }
    graph.inputs(graph.end()).filter(|&kept| graph.op(kept) == Op::BLOCK).for_each(|kept| _ = occupied.insert(kept));
    occupied
}

/// Whether each phi of a block has the same value for two of its edges.
fn phis_agree(graph: &GraphView, block: NodeId, first: usize, second: usize) -> bool {
    graph.phis(block).all(|phi| graph.input(phi, first) == graph.input(phi, second))
}

struct Cleaner<'a, 'w> {
    graph: &'a mut Graph<'w>,
    occupied: NodeSet,
    /// Empty between uses.
    forks: NodeSet,
}

impl Cleaner<'_, '_> {
    fn clean(&mut self, block: NodeId, is_header: bool) {
        for _ in 0..MAX_ROUNDS {
            let edits = self.graph.control_edits();
            self.drop_abandoned_edges(block);
            if self.graph.input_count(block) > 1 && !is_header {
                self.skip_empty_predecessors(block, false);
                self.merge_parallel_edges(block);
                self.merge_branches(block);
            }
            if self.graph.control_edits() == edits {
                break;
            }
        }
        if is_header {
            return;
        }
        self.avoid_if_unreachable(block);
        self.straighten(block);
    }

    fn drop_abandoned_edges(&mut self, block: NodeId) {
        let graph = &mut *self.graph;
        let is_taken = |position| graph.predecessor(block, position).is_some();
        if graph.input_count(block) == 1 || (0..graph.input_count(block)).all(is_taken) {
            return;
        }
        let taken: Vec<bool> = (0..graph.input_count(block)).map(is_taken).collect();
        if taken.contains(&true) {
            graph.retain_edges(block, |position| taken[position]);
        }
    }

    fn straighten(&mut self, block: NodeId) {
        let graph = &mut *self.graph;
        if graph.input_count(block) != 1 {
            return;
        }
        let Some(source) = graph.predecessor(block, 0) else { return };
        if graph.op(graph.input(block, 0)) != Op::JMP || !graph.allows(STRAIGHTEN) {
            return;
        }
        let had_phis = graph.phis(block).next().is_some();
        graph.phi_list(block).into_iter().for_each(|phi| graph.replace(phi, graph.input(phi, 0)));
        graph.replace(block, source);
        if self.occupied.contains(block) || had_phis && graph.phis(source).next().is_some() {
            self.occupied.insert(source);
        }
    }

    /// Bypasses a block's empty predecessors. A loop header never gains edges this way, so that it keeps one entry and
    /// one latch.
    fn skip_empty_predecessors(&mut self, block: NodeId, is_header: bool) {
        let mut position = 0;
        while position < self.graph.input_count(block) {
            let is_skipped = |cleaner: &Self, &source: &NodeId| {
                let graph = &*cleaner.graph;
                graph.op(graph.input(block, position)) == Op::JMP
                    && source != block
                    && !cleaner.occupied.contains(source)
                    && (1..=if is_header { 1 } else { MAX_MOVED_EDGES }).contains(&graph.input_count(source))
                    && (0..graph.input_count(source)).all(|edge| graph.predecessor(source, edge).is_some())
            };
            match self.graph.predecessor(block, position).filter(|source| is_skipped(self, source)) {
                Some(source) if self.graph.allows(EMPTY_BLOCK) => self.bypass(source, block, position),
                _ => position += 1,
            }
        }
    }

    /// Leads the edges into an empty block straight to the block that it jumps to.
    fn bypass(&mut self, empty: NodeId, block: NodeId, position: usize) {
        let graph = &mut *self.graph;
        let value_on = |graph: &GraphView, phi, edge: usize| {
            let value = graph.input(phi, position);
            if graph.op(value) == Op::PHI && graph.block(value) == empty { graph.input(value, edge) } else { value }
        };
        for edge in 1..graph.input_count(empty) {
            graph.add_edge_to(block, graph.input(empty, edge), |graph, phi| value_on(graph, phi, edge));
        }
        for phi in graph.phi_list(block) {
            graph.set_input(phi, position, value_on(graph, phi, 0));
        }
        graph.set_input(block, position, graph.input(empty, 0));
    }

    /// Where several edges of one Cond or Switch enter a block with the same values, keeps one.
    fn merge_parallel_edges(&mut self, block: NodeId) {
        let graph = &mut *self.graph;
        let fork_of = |graph: &GraphView, edge| Some(graph.producer(edge)).filter(|&fork| fork != edge);
        let mut has_parallel_edges = false;
        for fork in graph.inputs(block).filter_map(|edge| fork_of(graph, edge)) {
            has_parallel_edges |= !self.forks.insert(fork);
        }
        graph.inputs(block).for_each(|edge| _ = self.forks.remove(graph.producer(edge)));
        if !has_parallel_edges {
            return;
        }
        let mut groups: indexmap::IndexMap<SmallVec<[NodeId; 4]>, SmallVec<[NodeId; 2]>> = Default::default();
        for (position, edge) in graph.inputs(block).enumerate() {
            let fork = graph.producer(edge);
            if matches!(graph.op(fork), Op::COND | Op::SWITCH) && graph.predecessor(block, position).is_some() {
                let key = std::iter::once(fork).chain(graph.phis(block).map(|phi| graph.input(phi, position)));
                groups.entry(key.collect()).or_default().push(edge);
            }
        }
        let mut dropped: HashSet<NodeId> = HashSet::new();
        for mut edges in groups.into_values().filter(|edges| edges.len() > 1) {
            let fork = graph.producer(edges[0]);
            let is_current = graph.find_terminator(graph.block(fork)) == Some(fork);
            if is_current && graph.cases(fork).len() <= CASES_PER_EDGE * edges.len() && graph.allows(SAME_TARGET) {
                edges.sort_unstable_by_key(|&edge| graph.proj_number(edge));
                merge_edges(graph, fork, &edges);
                dropped.extend(&edges[1..]);
            }
        }
        let kept: Vec<bool> = graph.inputs(block).map(|edge| !dropped.contains(&edge)).collect();
        if kept.contains(&false) {
            graph.retain_edges(block, |position| kept[position]);
        }
    }

    /// `if (a) if (b) goto x; goto block` => one branch, if a single comparison says `a && b`.
    fn merge_branches(&mut self, block: NodeId) {
        for position in 0..self.graph.input_count(block).min(MAX_SEARCHED_EDGES) {
            let Some((outer, other_position)) = self.branch_before(block, position) else { continue };
            let graph = &mut *self.graph;
            let edge = graph.input(block, position);
            let inner = graph.producer(edge);
            graph.move_to(inner);
            // The merged condition is an And or an Or, depending on which outcome of the inner branch leaves.
            let leaves_if_true = graph.proj_number(edge) == 1;
            let mut first = graph.operand(outer, 0);
            if (graph.proj_number(graph.input(block, other_position)) == 1) != leaves_if_true {
                first = graph.apply(Op::NOT, first);
            }
            let op = if leaves_if_true { Op::OR } else { Op::AND };
            if let Some(merged) = merge(graph, op, first, graph.operand(inner, 0))
                && graph.allows(MERGE_BRANCHES)
            {
                let middle = graph.block(inner);
                let chances = graph.chance_of(graph.input(block, other_position)).zip(graph.chance_of(edge));
                graph.set_chance_of(edge, chances.map(|(earlier, later)| earlier.or(later)));
                graph.set_operand(inner, 0, merged);
                graph.always_take(graph.input(middle, 0));
                self.straighten(middle);
            }
        }
    }

    /// If an edge comes from a Cond that is alone in its block, the Cond before that and the position of its other edge.
    fn branch_before(&self, block: NodeId, position: usize) -> Option<(NodeId, usize)> {
        let graph = &*self.graph;
        let is_plain = |fork| {
            graph.op(fork) == Op::COND
                && (graph.expectation(fork) == Expectation::Unknown || graph.attr(fork).chance().is_some())
                && graph.op(graph.operand(fork, 0)) == Op::CMP
        };
        let middle = graph.predecessor(block, position).filter(|&middle| !self.occupied.contains(middle))?;
        if graph.input_count(middle) != 1 || graph.phis(middle).next().is_some() {
            return None;
        }
        let (outer, inner) = (graph.terminator(graph.predecessor(middle, 0)?), graph.terminator(middle));
        let subject = |fork| {
            let left = graph.input(graph.operand(fork, 0), 0);
            graph.with_constant(left, Op::ADD).map_or(left, |(value, _)| value)
        };
        if !is_plain(outer) || !is_plain(inner) || subject(outer) != subject(inner) {
            return None;
        }
        let other = edge_of(graph, outer, 1 - graph.proj_number(graph.input(middle, 0)))?;
        let other_position = graph.inputs(block).take(MAX_SEARCHED_EDGES).position(|edge| edge == other)?;
        phis_agree(graph, block, position, other_position).then_some((outer, other_position))
    }

    /// Removes a Cond's edge to a block that holds only Unreachable, since that edge is never taken.
    fn avoid_if_unreachable(&mut self, block: NodeId) {
        let graph = &mut *self.graph;
        if graph.op(graph.terminator(block)) != Op::UNREACHABLE || self.occupied.contains(block) {
            return;
        }
        for position in 0..graph.input_count(block) {
            let edge = graph.input(block, position);
            if graph.op(graph.producer(edge)) == Op::COND && graph.predecessor(block, position).is_some() {
                take_successor(graph, graph.producer(edge), 1 - graph.proj_number(edge), NEVER_TAKEN);
            }
        }
    }
}

/// Replaces several edges of a fork by the first of them. They must be sorted by Proj number.
fn merge_edges(graph: &mut Graph, fork: NodeId, edges: &[NodeId]) {
    let numbers: Vec<u32> = edges.iter().map(|&edge| graph.proj_number(edge)).collect();
    let mut cases: Vec<Case> = graph.cases(fork).to_vec();
    for case in cases.iter_mut().filter(|case| numbers.binary_search(&case.successor).is_ok()) {
        case.successor = numbers[0];
    }
    cases.retain(|case| case.successor != 0);
    cases.dedup_by(|next, last| {
        let continues = last.successor == next.successor && last.high + 1 == next.low;
        if continues {
            (last.high, last.chance) = (next.high, last.chance.saturating_add(next.chance));
        }
        continues
    });
    match cases[..] {
        [] => graph.always_take(edges[0]),
        [case] if graph.mode(graph.operand(fork, 0)) != Mode::Bool => branch_on_case(graph, fork, case),
        _ => {
            let detail = graph.intern(Detail::Cases(cases));
            graph.set_attr(fork, Attr::detail(detail));
        }
    }
}

fn branch_on_case(graph: &mut Graph, switch: NodeId, case: Case) {
    graph.requires(SINGLE_CASE);
    graph.move_to(switch);
    let distance = graph.combine_with(Op::SUB, graph.operand(switch, 0), case.low.into());
    let span = graph.constant(graph.mode(distance), (case.high - case.low).into());
    let matches = graph.compare(Relation::BELOW_EQUAL, distance, span);
    let (inside, outside) = graph.branch(graph.input(switch, 0), matches, Expectation::Unknown);
    graph.set_chance_of(inside, (case.chance != 0).then(|| Chance::from_millionths(case.chance)));
    for (number, edge) in [(case.successor, inside), (0, outside)] {
        graph.find_proj(switch, number).into_iter().for_each(|old| graph.replace(old, edge));
    }
}
