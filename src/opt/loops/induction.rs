//! Induction variables: counters that are extended on every trip are widened, and products of counters become sums,
//! after Cooper, Simpson and Vick, "Operator Strength Reduction" (2001).

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::{
    LOOPS, may_loop,
    shape::{Counter, Shape},
};
use crate::{
    analysis::{loops::Loops, outs::Outs},
    ir::{Cfg, Conversion, Graph, Mode, NewNode, NodeFlags, NodeId, Op, Pass, Reason, RewriteKind, State, system},
};

/// Only counters that may not wrap are widened.
pub const WIDEN: Pass = Pass::new("widen-counters", "Counts in 64 bits where addresses need that", || system(widen))
    .requires(LOOPS.union(State::CONSISTENT_OUTS))
    .only_if(|graph| may_loop(graph) && graph.may_contain(Op::CONV));

/// Multiplications that an address mode can do are left alone.
pub const REDUCE_STRENGTH: Pass =
    Pass::new("reduce-strength", "Turns products of counters into counters", || system(reduce_strength))
        .costly()
        .requires(LOOPS.union(State::CONSISTENT_OUTS))
        .only_if(|graph| may_loop(graph) && (graph.may_contain(Op::MUL) || graph.may_contain(Op::SHL)));

const WIDENING: Reason = Reason::new("widen-counter", RewriteKind::StrengthReduction);
const REDUCTION: Reason = Reason::new("reduce-strength", RewriteKind::StrengthReduction);

/// How many values are derived from one counter, and how many new counters one loop gets.
const MAX_DERIVED: usize = 24;
const MAX_NEW_COUNTERS: usize = 3;

fn widen(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>, outs: Res<Outs>) {
    for shape in loops.indices().filter_map(|index| Shape::of(&cfg, &loops, index)) {
        for counter in shape.counters(&graph) {
            let widening = [Widening::SIGNED, Widening::UNSIGNED].into_iter().find_map(|widening| {
                let derived = widening.derived(&graph, &outs, shape, counter)?;
                Some((widening, derived))
            });
            if let Some((widening, derived)) = widening.filter(|_| graph.allows(WIDENING)) {
                widening.apply(&mut graph, &outs, shape, counter, &derived);
            }
        }
    }
}

/// An extension, and the flag under which it commutes with arithmetic.
#[derive(Clone, Copy)]
struct Widening(Conversion, NodeFlags);

impl Widening {
    const SIGNED: Widening = Widening(Conversion::SignExtend, NodeFlags::NO_SIGNED_WRAP);
    const UNSIGNED: Widening = Widening(Conversion::ZeroExtend, NodeFlags::NO_UNSIGNED_WRAP);

    /// The counter and what is computed from it without wrapping, each after its operand, if one of them is extended.
    fn derived(self, graph: &Graph, outs: &Outs, shape: Shape, counter: Counter) -> Option<Vec<NodeId>> {
        if graph.mode(counter.phi) != Mode::I32 || !graph.flags(counter.next).contains(self.1) {
            return None;
        }
        let (mut derived, mut next) = (vec![counter.phi, counter.next], 0);
        while let Some(&value) = derived.get(next) {
            next += 1;
            for &user in outs.users(value) {
                if matches!(graph.op(user), Op::ADD | Op::SUB | Op::MUL)
                    && graph.flags(user).contains(self.1)
                    && derived.len() < MAX_DERIVED
                    && !derived.contains(&user)
                    && graph.pair(user).other_than(value).is_some_and(|other| shape.is_invariant(graph, other))
                {
                    derived.push(user);
                }
            }
        }
        let leads_to_extension = |kept: &[NodeId], value: NodeId| {
            outs.users(value).iter().any(|&user| self.extends(graph, user) || kept.contains(&user))
        };
        let mut kept = Vec::new();
        for &value in derived.iter().rev() {
            if leads_to_extension(&kept, value) {
                kept.insert(0, value);
            }
        }
        kept.retain(|&value| value != counter.next);
        (kept.first() == Some(&counter.phi)).then(|| kept.insert(1, counter.next))?;
        Some(kept)
    }

    /// Whether a node is this extension, to 64 bits.
    fn extends(self, graph: &Graph, node: NodeId) -> bool {
        graph.mode(node) == Mode::I64 && graph.converted(node, self.0).is_some()
    }

    fn apply(self, graph: &mut Graph, outs: &Outs, shape: Shape, counter: Counter, derived: &[NodeId]) {
        let phi = graph.phi(shape.header, Mode::I64, &[]);
        let mut wide: SmallVec<[NodeId; 8]> = smallvec::smallvec![phi];
        let widened = |graph: &mut Graph, wide: &[NodeId], value: NodeId| {
            let known = derived.iter().position(|&it| it == value).and_then(|position| wide.get(position).copied());
            known.unwrap_or_else(|| graph.convert(self.0, value, Mode::I64))
        };
        for &value in &derived[1..] {
            graph.move_to(value);
            let operands = [0, 1].map(|index| graph.operand(value, index)).map(|it| widened(graph, &wide, it));
            wide.push(graph.build(NewNode::new(graph.op(value), Mode::I64, &operands).flags(self.1)));
        }
        let first = widened(graph, &[], counter.first);
        fill(graph, shape, phi, first, wide[1]);
        for (position, &value) in derived.iter().enumerate() {
            for &user in outs.users(value) {
                if self.extends(graph, user) {
                    graph.replace(user, wide[position]);
                }
            }
        }
        for position in [1, 0] {
            for &user in outs.users(derived[position]) {
                self.widen_comparison(graph, shape, user, derived[position], wide[position]);
            }
            graph.move_to(derived[position]);
            let narrow = graph.create(NewNode::new(Op::CONV, Mode::I32, &[wide[position]]).attr(Conversion::Truncate));
            graph.replace(derived[position], narrow);
        }
    }

    /// Compares the wide counter with an invariant in place of the narrow one.
    fn widen_comparison(self, graph: &mut Graph, shape: Shape, node: NodeId, narrow: NodeId, wide: NodeId) {
        let Some((relation, operands)) = graph.comparison(node) else { return };
        let keeps_order = self.0 == Conversion::SignExtend || relation.is_symmetric() || relation.is_unsigned();
        if let Some(limit) = operands.other_than(narrow).filter(|&it| keeps_order && shape.is_invariant(graph, it)) {
            graph.move_to(node);
            let limit = graph.convert(self.0, limit, Mode::I64);
            let wider = graph.compare(if operands.left == narrow { relation } else { relation.swapped() }, wide, limit);
            graph.replace(node, wider);
        }
    }
}

/// Gives a new header phi its inputs.
fn fill(graph: &mut Graph, shape: Shape, phi: NodeId, first: NodeId, next: NodeId) {
    for position in 0..graph.input_count(shape.header) {
        graph.push_input(phi, if position == shape.entry { first } else { next });
    }
}

fn reduce_strength(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>, outs: Res<Outs>) {
    for shape in Shape::leaves(&cfg, &loops) {
        let counters = shape.counters(&graph);
        let uses =
            counters.iter().flat_map(|&counter| outs.users(counter.phi).iter().map(move |&user| (counter, user)));
        let products = uses.filter(|&(counter, user)| is_costly_product(&graph, &outs, shape, counter, user));
        for (counter, product) in products.take(MAX_NEW_COUNTERS).collect::<SmallVec<[_; MAX_NEW_COUNTERS]>>() {
            if graph.op(product) != Op::ID && graph.allows(REDUCTION) {
                reduce(&mut graph, &outs, shape, counter, product);
            }
        }
    }
}

fn is_costly_product(graph: &Graph, outs: &Outs, shape: Shape, counter: Counter, node: NodeId) -> bool {
    let factor = match graph.op(node) {
        Op::MUL => graph.pair(node).other_than(counter.phi).filter(|&factor| shape.is_invariant(graph, factor)),
        Op::SHL => Some(graph.operand(node, 1)).filter(|&count| graph.op(count) == Op::CONST),
        _ => None,
    };
    factor.is_some_and(|factor| match (graph.op(node), graph.constant_bits(factor)) {
        (Op::MUL, Some(1 | 2 | 4 | 8)) | (Op::SHL, Some(0..=3)) => false,
        (_, Some(_)) => indexed_base(graph, outs, shape, node).is_some(),
        (_, None) => true,
    }) && is_needed_within(graph, outs, shape, node)
}

/// Whether a pinned node of the loop is found among the first few that depend on a value.
fn is_needed_within(graph: &Graph, outs: &Outs, shape: Shape, value: NodeId) -> bool {
    let mut pending: SmallVec<[NodeId; 8]> = smallvec::smallvec![value];
    for _ in 0..MAX_DERIVED {
        match pending.pop() {
            Some(node) if !graph.is_pinned(node) => pending.extend(outs.users(node).iter().copied().take(MAX_DERIVED)),
            Some(node) if shape.holds(graph, node) => return true,
            _ => {}
        }
    }
    false
}

/// The address that is a product's only use, if its base is invariant.
fn indexed_base(graph: &Graph, outs: &Outs, shape: Shape, product: NodeId) -> Option<NodeId> {
    let &[address] = outs.users(product) else { return None };
    shape.is_invariant(graph, graph.binary(address, Op::OFFSET)?.left).then_some(address)
}

/// Gives a product, or the address that it is part of, a counter of its own.
fn reduce(graph: &mut Graph, outs: &Outs, shape: Shape, counter: Counter, product: NodeId) {
    graph.move_to(product);
    let (op, factor) = (graph.op(product), graph.pair(product).other_than(counter.phi).expect("it has the counter"));
    let step = graph.constant(graph.mode(product), counter.step as u128);
    let [mut first, step] = [counter.first, step].map(|value| graph.combine(op, value, factor));
    let address = indexed_base(graph, outs, shape, product);
    if let Some(address) = address {
        first = graph.combine(Op::OFFSET, graph.input(address, 0), first);
    }
    let phi = graph.phi(shape.header, graph.mode(first), &[]);
    graph.move_to(counter.next);
    let next = graph.combine(if address.is_some() { Op::OFFSET } else { Op::ADD }, phi, step);
    fill(graph, shape, phi, first, next);
    graph.replace(address.unwrap_or(product), phi);
}
