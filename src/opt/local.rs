//! Runs the rules and value numbering over a whole function, operands first, and follows the branches that they decide.
//!
//! One walk finds everything but what a loop's phi learns from its back edge, so few functions need a second.

use bevy_ecs::system::Res;

use super::branches::simplify_fork;
use crate::ir::{
    BlockIndex, Cfg, ChangeSet, Dominators, Graph, GraphView, Mode, NodeId, Op, OpFlags, Pass, State, Table, system,
};

/// It may leave unreachable code, which is removed when a later pass requires that.
pub const LOCAL: Pass =
    Pass::new("local", "Applies the rules, merges equal nodes and folds branches", || system(local))
        .requires(State::CONSISTENT_DOMINANCE)
        .makes(ChangeSet::empty())
        .woken_by(ChangeSet::VALUES);

/// For a graph whose nodes the rules have seen in an earlier stage, at a fraction of the cost.
pub const TOUCH_UP: Pass =
    Pass::new("touch-up", "Applies the rules to phis, branches and what has changed", || system(touch_up))
        .requires(State::CONSISTENT_DOMINANCE);

/// The same after lowering, with shifts outside their masks, as x86 address modes want them.
pub const LATE_TOUCH_UP: Pass =
    Pass::new("late-touch-up", "Applies the rules after lowering, in the normal form for x86", || system(touch_up))
        .requires(State::CONSISTENT_DOMINANCE)
        .establishes(State::NORMALISATION2);

const MAX_ROUNDS: usize = 4;

fn local(graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>) {
    settle(graph, &cfg, &dominators, |_, _| true);
}

/// Visits the changed nodes and every And, since the two normal forms differ in where masks stand.
fn touch_up(graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>) {
    settle(graph, &cfg, &dominators, |graph, node| graph.op(node) == Op::AND || graph.is_touched(node));
}

/// Simplifies every phi and fork, and the other nodes for which that `is_due`.
fn settle(mut graph: Graph, cfg: &Cfg, dominators: &Dominators, is_due: impl Fn(&GraphView, NodeId) -> bool + Copy) {
    let state = graph.state();
    graph.set_state(state | State::OPTIMIZE_UNREACHABLE_CODE);
    let mut walk = Walk { cfg, dominators, is_dead: Table::default(), phis: Vec::new() };
    let control_edits = graph.control_edits();
    for _ in 0..MAX_ROUNDS {
        // Removing an edge outdates the dominators, so the rest waits for this pass's next run.
        if !walk.run(&mut graph, is_due) || graph.control_edits() != control_edits {
            break;
        }
    }
    graph.set_state(state);
}

struct Walk<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    is_dead: Table<BlockIndex, bool>,
    phis: Vec<NodeId>,
}

impl Walk<'_> {
    /// Returns whether a phi has gone after its users were visited.
    fn run(&mut self, graph: &mut Graph, is_due: impl Fn(&GraphView, NodeId) -> bool) -> bool {
        let live = graph.live_nodes_dropping_phis(self.cfg);
        let (control_edits, mut current) = (graph.control_edits(), BlockIndex::ENTRY);
        // The nodes come block by block, each run ending in its terminator, and then those that only back edges need.
        for node in live {
            let (op, mode) = (graph.op(node), graph.mode(node));
            if graph.has(node, OpFlags::CFOPCODE) {
                if !self.is_dead[current] {
                    simplify_fork(graph, node);
                }
                current.0 += 1;
                if graph.control_edits() != control_edits && (current.0 as usize) < self.cfg.blocks().len() {
                    self.cut_dead_edges(graph, current);
                }
            } else if op == Op::PHI {
                if graph.simplify(node) == node {
                    self.phis.push(node);
                }
            } else if (mode.is_data() || mode == Mode::Memory)
                && !matches!(op, Op::PROJ | Op::ID)
                && is_due(graph, node)
            {
                graph.simplify_if_changed(node);
            }
        }
        let mut found_more = false;
        for phi in self.phis.drain(..).rev() {
            let has_back_edge = self.cfg.is_header(self.cfg.index(graph.block(phi)));
            found_more |= (has_back_edge || found_more) && graph.op(phi) == Op::PHI && graph.simplify(phi) != phi;
        }
        found_more
    }

    /// Turns the edges into a block that can no longer be taken into Bad, so that its phis ignore them.
    fn cut_dead_edges(&mut self, graph: &mut Graph, index: BlockIndex) {
        let (block, sources) = (self.cfg.block(index), self.cfg.predecessors(index));
        let is_cut = |graph: &GraphView, position: usize| {
            self.is_dead[sources[position]] || graph.predecessor(block, position).is_none()
        };
        if (0..sources.len()).all(|position| sources[position] >= index || is_cut(graph, position)) {
            // An irreducible loop may still be entered through another block. Its edges are kept, or a phi could be
            // folded into a value that depends on itself.
            let is_entered = |&source: &BlockIndex| source > index && !self.dominators.dominates(index, source);
            self.is_dead[index] = !sources.iter().any(is_entered);
            return;
        }
        for position in 0..sources.len() {
            if is_cut(graph, position) {
                let bad = graph.bad(Mode::Control);
                graph.set_input(block, position, bad);
            }
        }
    }
}
