//! Gives each floating node a block, by Click's "Global Code Motion" (1995): as late as possible, unless a block in
//! front of a loop runs less often.

use bevy_ecs::system::{Res, SystemParam};

use crate::{
    analysis::{frequency::Frequencies, loops::Loops},
    ir::{
        BlockIndex, Cfg, Conversion, Dominators, Graph, GraphView, Level, Mode, NodeId, NodeMap, NodeSet, Op, Pass,
        Placement, State, earliest_places, find_places, latest_places, system,
    },
};

/// Runs whenever a pass needs placement.
pub const PLACE: Pass =
    Pass::new("place", "Moves each floating node to the least often run block that dominates its uses", || {
        system(place)
    })
    .required()
    .requires(State::NO_CRITICAL_EDGES.union(State::CONSISTENT_DOMINANCE).union(State::CONSISTENT_LOOPINFO))
    .preserves(State::all())
    .keeps_placement();

/// A hoisted value takes a register all through the loop, so it must save at least this share of its runs.
const LEAST_SAVING: f32 = 0.4;
/// How many loops a node is lifted out of at most, which keeps deep nests linear.
const MAX_LEVELS: usize = 8;

/// What the choice of a block depends on.
#[derive(SystemParam)]
pub struct LoopAnalyses<'w> {
    pub cfg: Res<'w, Cfg>,
    pub dominators: Res<'w, Dominators>,
    pub loops: Res<'w, Loops>,
    pub frequencies: Res<'w, Frequencies>,
}

fn place(mut graph: Graph, analyses: LoopAnalyses) {
    let live = graph.live_nodes_dropping_phis(&analyses.cfg);
    let places = if analyses.loops.is_empty() || graph.level() == Level::O0 {
        latest_places(&graph, &analyses.cfg, &analyses.dominators, &live)
    } else {
        analyses.hoisting_places(&graph, &live)
    };
    for &node in &live {
        if !graph.is_pinned(node) {
            graph.set_block(node, analyses.cfg.block(places[node]));
        }
    }
    graph.set_placement(Placement::Placed);
}

/// The blocks that a floating node may run in: `latest`, `earliest` and the dominators between them.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub node: NodeId,
    pub earliest: BlockIndex,
    pub latest: BlockIndex,
    /// Whether `latest` is known to hold loads or divisions, and so would not be empty without the node.
    pub is_among_reads: bool,
}

impl LoopAnalyses<'_> {
    fn hoisting_places(&self, graph: &GraphView, live: &[NodeId]) -> NodeMap<BlockIndex> {
        let unabsorbed = unabsorbed_nodes(graph, live);
        let earliest = earliest_places(graph, &self.cfg, &self.dominators, live);
        let reading = reading_blocks(graph, live);
        find_places(graph, &self.cfg, &self.dominators, live, |node, latest| {
            if self.loops.innermost(latest).is_none() || !self.dominators.dominates(earliest[node], latest) {
                return latest;
            }
            let is_among_reads = reading.contains(self.cfg.block(latest));
            let choice = Choice { node, earliest: earliest[node], latest, is_among_reads };
            let is_absorbed = may_be_absorbed(graph, node) && !unabsorbed.contains(node);
            self.best_block(graph, choice, !is_absorbed && !is_free(graph, node))
        })
    }

    /// The block for a node, which takes an instruction of its own if it `is_computed`.
    pub fn best_block(&self, graph: &GraphView, choice: Choice, is_computed: bool) -> BlockIndex {
        let Choice { node, earliest, latest, is_among_reads } = choice;
        if earliest == latest || self.loops.innermost(latest).is_none() || graph.mode(node) == Mode::Bool {
            return latest;
        }
        let mut best = self.before_back_edge(graph, latest).filter(|_| !is_among_reads).unwrap_or(latest);
        let enclosing = std::iter::successors(self.loops.innermost(latest), |&inner| self.loops.parent(inner));
        for enclosing in enclosing.take(if is_computed { MAX_LEVELS } else { 0 }) {
            let before = self.dominators.parent(self.loops.header(enclosing));
            let is_allowed = |&before: &BlockIndex| {
                self.dominators.dominates(earliest, before) && self.dominators.dominates(before, latest)
            };
            let Some(before) = before.filter(is_allowed) else { break };
            if self.frequencies.block(before) < (1.0 - LEAST_SAVING) * self.frequencies.block(best) {
                best = before;
            }
        }
        best
    }

    /// The branch before an otherwise empty back edge. Code on the edge would cost each iteration a jump.
    fn before_back_edge(&self, graph: &GraphView, latch: BlockIndex) -> Option<BlockIndex> {
        let (&[source], &[header]) = (self.cfg.predecessors(latch), self.cfg.successors(latch)) else { return None };
        let (before, block) = (self.cfg.block(source), self.cfg.block(latch));
        let is_usual = self.frequencies.block(latch) > 0.6 * self.frequencies.block(source);
        let is_empty = graph.memory_at_end(block) == graph.memory_at_end(before);
        (header <= source && is_usual && is_empty && graph.op(graph.terminator(before)) == Op::COND).then_some(source)
    }
}

/// Whether the selector makes one node part of the instruction for another, at no cost.
pub fn is_absorbed(graph: &GraphView, node: NodeId, user: NodeId, position: usize) -> bool {
    match (graph.op(node), graph.op(user), position) {
        _ if !may_be_absorbed(graph, node) => false,
        (Op::OFFSET, Op::LOAD | Op::STORE, 1) => graph.op(graph.input(node, 0)) != Op::SYM_CONST,
        (Op::OFFSET, Op::OFFSET, 0) => {
            graph.op(graph.input(user, 1)) == Op::CONST && graph.op(graph.input(node, 0)) != Op::SYM_CONST
        }
        (Op::SHL, Op::OFFSET, 1) => graph.with_constant(node, Op::SHL).is_some_and(|(_, count)| count <= 3),
        _ => false,
    }
}

/// Whether a node has an op for which [`is_absorbed`] can hold.
fn may_be_absorbed(graph: &GraphView, node: NodeId) -> bool {
    matches!(graph.op(node), Op::OFFSET | Op::SHL)
}

/// Whether a node is no dearer than the copy that its value would need anyway.
pub fn is_free(graph: &GraphView, node: NodeId) -> bool {
    let keeps_register = |conv| match graph.attr(conv).conversion() {
        Conversion::Truncate => true,
        Conversion::Bitcast => graph.mode(conv).is_float() == graph.mode(graph.input(conv, 0)).is_float(),
        _ => false,
    };
    graph.with_constant(node, Op::OFFSET).is_some() || graph.op(node) == Op::CONV && keeps_register(node)
}

/// The blocks with loads or divisions, which their memory chains do not show.
pub fn reading_blocks(graph: &GraphView, live: &[NodeId]) -> NodeSet {
    let mut blocks = NodeSet::with_capacity(graph.id_count());
    for &node in live.iter().filter(|&&node| graph.reads_only(node) && graph.is_pinned(node)) {
        blocks.insert(graph.block(node));
    }
    blocks
}

/// The nodes that some user could absorb, but that one of theirs does not.
fn unabsorbed_nodes(graph: &GraphView, live: &[NodeId]) -> NodeSet {
    let mut unabsorbed = NodeSet::with_capacity(graph.id_count());
    for &user in live {
        for (position, input) in graph.inputs(user).enumerate() {
            if may_be_absorbed(graph, input) && !is_absorbed(graph, input, user, position) {
                unabsorbed.insert(input);
            }
        }
    }
    unabsorbed
}
