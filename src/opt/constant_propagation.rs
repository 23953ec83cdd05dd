//! Wegman and Zadeck's "Constant Propagation with Conditional Branches" (1991), on the lattice of known bits. It assumes
//! that no code runs and every bit is constant until shown otherwise, so it sees through loops where rules cannot.

use bevy_ecs::{component::Component, system::Res};

use super::branches::{successor_for, take_successor};
use crate::{
    analysis::{
        node_data::{Column, NodeData},
        outs::Outs,
    },
    ir::{
        Cfg, Graph, GraphView, NodeId, NodeMap, NodeSet, Op, OpFlags, Pass, Reason, RewriteKind, State, system,
        values::{
            evaluate::evaluate,
            interval::Interval,
            known_bits::{KnownBits, is_word, low_bits},
        },
    },
};

/// Runs only on functions with loops. Elsewhere the rules find the same constants.
pub const PROPAGATE_CONSTANTS: Pass =
    Pass::new("propagate-constants", "Finds the constants and known bits of phis", || system(propagate))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_OUTS))
        .only_if(|graph| graph.may_have_cycles());

const CONSTANT: Reason = Reason::new("propagated-constant", RewriteKind::ConstantFold);
const BRANCH: Reason = Reason::new("propagated-branch", RewriteKind::IfSimplify);
const MASK: Reason = Reason::new("propagated-mask", RewriteKind::Algebra);

/// Widening. A counter's phi would lose one known bit per sweep, so after this many changes a phi keeps only its
/// trailing zeros, and after a few more nothing.
const EXACT_CHANGES: u8 = 3;
const ALIGNED_CHANGES: u8 = 5;
/// A function that has not settled after this many sweeps is left alone.
const MAX_SWEEPS: usize = 40;

/// The known bits of a value. `None` is the top of the lattice: no path that computes the value has been reached yet.
#[derive(Component, Clone, Copy, Default, PartialEq)]
pub struct Bits(Option<KnownBits>);

fn propagate(mut graph: Graph, cfg: Res<Cfg>, outs: Res<Outs>, mut bits: NodeData<Bits>) {
    let is_tracked = |&node: &NodeId| is_word(graph.mode(node)) || graph.has(node, OpFlags::CFOPCODE);
    let nodes: Vec<NodeId> = outs.live().iter().copied().filter(is_tracked).collect();
    let mut solver = Solver {
        graph: &graph,
        outs: &outs,
        bits: bits.cleared(graph.id_count()),
        changes: NodeMap::filled(graph.id_count(), 0),
        reached: NodeSet::with_capacity(graph.id_count()),
        settled: NodeSet::with_capacity(graph.id_count()),
    };
    solver.reached.insert(graph.entry());
    if (0..MAX_SWEEPS).all(|_| solver.sweep(&nodes)) {
        return;
    }
    let bits = solver.bits;
    for &block in cfg.blocks() {
        let fork = graph.terminator(block);
        if matches!(graph.op(fork), Op::COND | Op::SWITCH)
            && let Some(value) = constant(&graph, &bits, graph.operand(fork, 0))
        {
            let number = successor_for(&graph, fork, value);
            take_successor(&mut graph, fork, number, BRANCH);
        }
    }
    nodes.into_iter().for_each(|node| rewrite(&mut graph, &bits, node));
}

fn constant(graph: &GraphView, bits: &Column<Bits>, node: NodeId) -> Option<u128> {
    bits.get(node)?.0?.constant(graph.mode(node)).map(u128::from)
}

fn rewrite(graph: &mut Graph, bits: &Column<Bits>, node: NodeId) {
    if matches!(graph.op(node), Op::CONST | Op::ID) || graph.has(node, OpFlags::FRAGILE) {
        return;
    }
    if let Some(value) = constant(graph, bits, node) {
        if graph.allows(CONSTANT) {
            let value = graph.constant(graph.mode(node), value);
            graph.replace(node, value);
        }
    } else if let Some((value, mask)) = graph.with_constant(node, Op::AND)
        && bits
            .get(value)
            .and_then(|it| it.0)
            .is_some_and(|known| u128::from(known.possible(graph.mode(node))) & !mask == 0)
        && graph.allows(MASK)
    {
        graph.replace(node, value);
    }
}

struct Solver<'a, 'w, 'c> {
    graph: &'a GraphView<'w>,
    outs: &'a Outs,
    bits: Column<'c, Bits>,
    changes: NodeMap<u8>,
    /// The blocks and edges that can run.
    reached: NodeSet,
    /// The nodes that have been evaluated since their inputs last changed.
    settled: NodeSet,
}

impl Solver<'_, '_, '_> {
    /// Returns whether it found anything to evaluate.
    fn sweep(&mut self, nodes: &[NodeId]) -> bool {
        let mut is_busy = false;
        for &node in nodes {
            if self.settled.insert(node) {
                is_busy = true;
                if self.graph.has(node, OpFlags::CFOPCODE) { self.follow(node) } else { self.update(node) }
            }
        }
        is_busy
    }

    fn follow(&mut self, terminator: NodeId) {
        let (graph, block) = (self.graph, self.graph.block(terminator));
        let selector = matches!(graph.op(terminator), Op::COND | Op::SWITCH).then(|| graph.operand(terminator, 0));
        if !self.reached.contains(block) || selector.is_some_and(|selector| self.known(selector).is_none()) {
            return;
        }
        let value = selector.and_then(|selector| constant(graph, &self.bits, selector));
        let taken = value.map(|value| successor_for(graph, terminator, value));
        for edge in graph.out_edges(block) {
            if taken.is_none_or(|number| number == graph.proj_number(edge))
                && self.reached.insert(edge)
                && let Some(target) = graph.target(edge)
            {
                if self.reached.insert(target) {
                    self.settled.remove(graph.terminator(target));
                }
                graph.phis(target).for_each(|phi| _ = self.settled.remove(phi));
            }
        }
    }

    fn known(&self, value: NodeId) -> Option<KnownBits> {
        if is_word(self.graph.mode(value)) { self.bits[value].0 } else { Some(KnownBits::default()) }
    }

    fn update(&mut self, node: NodeId) {
        let Some(mut new) = self.evaluate(node) else { return };
        let old = self.bits[node].0;
        new = old.map_or(new, |old| old.meet(new));
        if old == Some(new) {
            return;
        }
        if self.graph.op(node) == Op::PHI {
            self.changes[node] += 1;
            if self.changes[node] > EXACT_CHANGES {
                let aligned = if self.changes[node] > ALIGNED_CHANGES { 0 } else { new.zeros.trailing_ones() };
                new = KnownBits { zeros: low_bits(aligned), ones: 0 };
            }
        }
        self.bits[node].0 = Some(new);
        self.outs.users(node).for_each(|user| _ = self.settled.remove(user));
    }

    fn evaluate(&self, node: NodeId) -> Option<KnownBits> {
        let (graph, mode) = (self.graph, self.graph.mode(node));
        if graph.op(node) == Op::PHI {
            let arrivals = graph.inputs(node).zip(graph.inputs(graph.block(node)));
            let values =
                arrivals.filter(|&(_, edge)| self.reached.contains(edge)).filter_map(|(value, _)| self.bits[value].0);
            return values.reduce(KnownBits::meet);
        }
        if graph.is_pinned(node) && graph.op(node) != Op::CONFIRM || graph.op(node) == Op::FREEZE {
            return Some(KnownBits::default());
        }
        if graph.inputs(node).any(|input| self.known(input).is_none()) {
            return None;
        }
        if let Some(bit) = graph.unary(node, Op::MUX).and_then(|condition| constant(graph, &self.bits, condition)) {
            return self.bits[graph.input(node, 2 - bit as usize)].0;
        }
        let exact =
            evaluate(graph, node, |operand| constant(graph, &self.bits, operand)).or_else(|| self.compare(node));
        let derive = || KnownBits::derive(graph, node, |operand| self.bits[operand].0.unwrap_or_default());
        Some(exact.map_or_else(derive, |value| KnownBits::exactly(mode, value as u64)))
    }

    /// A comparison that the known bits of its left operand decide.
    fn compare(&self, cmp: NodeId) -> Option<u128> {
        let (relation, operands) = self.graph.comparison(cmp)?;
        let (mode, known) = (self.graph.mode(operands.left), self.bits[operands.left].0?);
        let passing = Interval::satisfying(relation, mode, constant(self.graph, &self.bits, operands.right)? as u64)?;
        Interval::new(mode, known.ones, known.possible(mode)).decides(passing).map(u128::from)
    }
}
