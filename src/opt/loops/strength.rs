//! Turns products of counters into sums, after Cooper, Simpson and Vick, "Operator Strength Reduction" (2001), and gives
//! addresses the form that one address mode computes.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::{LOOPS, may_loop, shape::Shape, summary::Summary};
use crate::{
    analysis::{loops::Loops, outs::Outs},
    ir::{Cfg, Dominators, Graph, GraphView, Mode, NodeId, Op, Pass, Reason, RewriteKind, State, system},
};

/// Multiplications that an address mode can do are left alone.
pub const REDUCE_STRENGTH: Pass =
    Pass::new("reduce-strength", "Turns products of counters into counters", || system(reduce_strength))
        .costly()
        .requires(LOOPS.union(State::CONSISTENT_OUTS))
        .only_if(|graph| may_loop(graph) && (graph.may_contain(Op::MUL) || graph.may_contain(Op::SHL)));

const REBASING: Reason = Reason::new("rebase-index", RewriteKind::Reassociate);
const REDUCTION: Reason = Reason::new("reduce-strength", RewriteKind::StrengthReduction);

/// How many nodes of one expression are looked at, and how many new counters of each kind one loop gets.
const MAX_NODES: usize = 24;
const MAX_NEW_COUNTERS: usize = 3;

fn reduce_strength(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>, loops: Res<Loops>, outs: Res<Outs>) {
    for shape in Shape::leaves(&cfg, &loops) {
        let counters = shape.counters(&graph);
        let uses = counters.iter().flat_map(|&counter| outs.users(counter.phi).map(move |user| (counter, user)));
        let products = uses.filter(|&(counter, user)| {
            let factor = graph.binary(user, Op::MUL).and_then(|pair| pair.other_than(counter.phi));
            factor.is_some_and(|it| graph.op(it) != Op::CONST && shape.is_invariant(&graph, it))
                && is_needed_within(&graph, &outs, shape, user)
        });
        let products: SmallVec<[_; MAX_NEW_COUNTERS]> = products.take(MAX_NEW_COUNTERS).collect();
        if let Some(accesses) = Summary::of(&graph, &dominators, shape).and_then(|it| it.memory_nodes(&graph, &outs)) {
            reduce_addresses(&mut graph, shape, &accesses);
        }
        for (counter, product) in products {
            if graph.op(product) != Op::ID && graph.allows(REDUCTION) {
                graph.move_to(counter.next);
                let (first, step) = start_and_step(&mut graph, shape, product);
                let phi = new_counter(&mut graph, shape, first, step.expect("a product of a counter moves"));
                graph.replace(product, phi);
            }
        }
        let sums = counters.iter().flat_map(|counter| outs.users(counter.phi).map(|sum| (counter.phi, sum)));
        for (phi, sum) in sums.take(MAX_NODES) {
            rebase(&mut graph, &outs, shape, phi, sum);
        }
    }
}

/// If a value is linear in the loop's counters, whether it takes a multiplication that no address mode does.
fn has_product(graph: &GraphView, shape: Shape, value: NodeId, budget: &mut usize) -> Option<bool> {
    *budget = budget.checked_sub(1)?;
    if shape.increment(graph, value).is_some() || shape.is_invariant(graph, value) {
        return Some(false);
    }
    let mut of = |operand| has_product(graph, shape, operand, budget);
    match graph.op(value) {
        Op::ADD | Op::SUB | Op::OFFSET => Some(of(graph.input(value, 0))? | of(graph.input(value, 1))?),
        Op::SHL => graph.with_constant(value, Op::SHL).and_then(|(operand, count)| Some(of(operand)? || count > 3)),
        Op::MUL => {
            let pair =
                graph.pair(value).both_orders().into_iter().find(|pair| shape.is_invariant(graph, pair.right))?;
            Some(of(pair.left)? || !matches!(graph.constant_bits(pair.right), Some(1 | 2 | 4 | 8)))
        }
        _ => None,
    }
}

/// Builds what a linear value is on the first trip, and what it grows by on each unless it is invariant.
fn start_and_step(graph: &mut Graph, shape: Shape, value: NodeId) -> (NodeId, Option<NodeId>) {
    if let Some(step) = shape.increment(graph, value) {
        return (graph.input(value, shape.entry), Some(step));
    }
    if shape.is_invariant(graph, value) {
        return (value, None);
    }
    let [(left, left_step), (right, right_step)] =
        [0, 1].map(|side| start_and_step(graph, shape, graph.input(value, side)));
    let op = graph.op(value);
    let step = match (op, left_step, right_step) {
        (Op::MUL | Op::SHL, Some(step), _) => Some(graph.combine(op, step, right)),
        (Op::MUL, _, Some(step)) => Some(graph.combine(op, step, left)),
        (Op::SUB, None, Some(step)) => Some(graph.apply(Op::NEG, step)),
        (_, Some(left), Some(right)) => Some(graph.combine(if op == Op::SUB { op } else { Op::ADD }, left, right)),
        _ => left_step.or(right_step),
    };
    (graph.combine(op, left, right), step)
}

fn new_counter(graph: &mut Graph, shape: Shape, first: NodeId, step: NodeId) -> NodeId {
    let phi = graph.phi(shape.header, graph.mode(first), &[]);
    let next = graph.combine(if graph.mode(phi) == Mode::Ptr { Op::OFFSET } else { Op::ADD }, phi, step);
    shape.fill(graph, phi, first, next);
    phi
}

/// Gives the addresses that take a multiplication a counter for each stride: a pointer if they have one base, and else
/// the distance from their bases.
fn reduce_addresses(graph: &mut Graph, shape: Shape, accesses: &[NodeId]) {
    let mut strides: Vec<(NodeId, Vec<(NodeId, NodeId)>)> = Vec::new();
    for &access in accesses {
        let Some(address) = graph.unary(access, Op::LOAD).or(graph.unary(access, Op::STORE)) else { continue };
        let base = graph.with_constant(address, Op::OFFSET).map_or(address, |(base, _)| base);
        let is_known = strides.iter().flat_map(|stride| &stride.1).any(|&(known, _)| known == base);
        if is_known || has_product(graph, shape, base, &mut { MAX_NODES }) != Some(true) {
            continue;
        }
        graph.move_to(graph.input(shape.header, shape.entry));
        let (first, Some(step)) = start_and_step(graph, shape, base) else { continue };
        match strides.iter_mut().find(|stride| stride.0 == step) {
            Some((_, bases)) => bases.push((base, first)),
            None => strides.push((step, vec![(base, first)])),
        }
    }
    for (step, bases) in strides.into_iter().take(MAX_NEW_COUNTERS) {
        if !graph.allows(REDUCTION) {
            continue;
        }
        graph.move_to(bases[0].0);
        let start = if let [(_, first)] = bases[..] { first } else { graph.constant(Mode::I64, 0) };
        let counter = new_counter(graph, shape, start, step);
        for &(base, first) in &bases {
            let address = if bases.len() == 1 { counter } else { graph.combine(Op::OFFSET, first, counter) };
            graph.replace(base, address);
        }
    }
}

/// Whether a pinned node of the loop is found among the first few that depend on a value.
fn is_needed_within(graph: &GraphView, outs: &Outs, shape: Shape, value: NodeId) -> bool {
    let mut pending: SmallVec<[NodeId; 8]> = smallvec::smallvec![value];
    for _ in 0..MAX_NODES {
        match pending.pop() {
            Some(node) if !graph.is_pinned(node) => pending.extend(outs.users(node).take(MAX_NODES)),
            Some(node) if shape.holds(graph, node) => return true,
            _ => {}
        }
    }
    false
}

/// `base + ((counter + start) << n)` => `(base + (start << n)) + (counter << n)`, which is one address mode.
fn rebase(graph: &mut Graph, outs: &Outs, shape: Shape, counter: NodeId, sum: NodeId) -> Option<()> {
    let start = graph.binary(sum, Op::ADD)?.other_than(counter)?;
    let user = outs.only_user(sum).filter(|_| graph.op(start) != Op::CONST && shape.is_invariant(graph, start))?;
    let (scale, index, address) = match graph.with_constant(user, Op::SHL) {
        Some((_, scale @ ..=3)) => (scale, user, outs.only_user(user)?),
        _ => (0, sum, user),
    };
    let base = graph.binary(address, Op::OFFSET)?.other_than(index).filter(|&base| shape.is_invariant(graph, base))?;
    (is_needed_within(graph, outs, shape, address) && graph.allows(REBASING)).then_some(())?;
    graph.move_to(address);
    let [start, index] = [start, counter].map(|value| graph.combine_with(Op::SHL, value, scale));
    let base = graph.combine(Op::OFFSET, base, start);
    let rebased = graph.combine(Op::OFFSET, base, index);
    graph.replace(address, rebased);
    Some(())
}
