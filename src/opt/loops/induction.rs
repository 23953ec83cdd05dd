//! Widens the counters that are extended on every trip.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::{
    LOOPS, may_loop,
    shape::{Counter, Shape},
};
use crate::{
    analysis::{loops::Loops, outs::Outs},
    ir::{
        Cfg, Conversion, Graph, GraphView, Mode, NewNode, NodeFlags, NodeId, Op, Pass, Reason, Relation, RewriteKind,
        State, system,
    },
};

/// Only counters that may not wrap are widened.
pub const WIDEN: Pass = Pass::new("widen-counters", "Counts in 64 bits where addresses need that", || system(widen))
    .requires(LOOPS.union(State::CONSISTENT_OUTS))
    .only_if(|graph| may_loop(graph) && graph.may_contain(Op::CONV));

const WIDENING: Reason = Reason::new("widen-counter", RewriteKind::StrengthReduction);
const BOUNDED: Reason = Reason::new("bounded-counter", RewriteKind::Loop);

/// How many values are derived from one counter.
const MAX_DERIVED: usize = 24;

fn widen(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>, outs: Res<Outs>) {
    for shape in loops.indices().filter_map(|index| Shape::of(&cfg, &loops, index)) {
        note_unsigned_bound(&mut graph, shape);
        let stepping = |phi| {
            let next = shape.increment(&graph, phi).and_then(|_| shape.next_value(&graph, phi))?;
            Some(Stepping { phi, first: graph.input(phi, shape.entry), next })
        };
        for counter in SmallVec::<[_; 4]>::from_iter(graph.phis(shape.header).filter_map(stepping)) {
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

/// Marks a counter's step of one as `nuw` where the loop's unsigned test proves that it cannot wrap.
fn note_unsigned_bound(graph: &mut Graph, shape: Shape) {
    let Some(counted) = shape.bottom_test(graph).and_then(|test| shape.counted(graph, test)) else { return };
    let Counter { first, next, step, .. } = counted.counter;
    let starts_low = graph.constant_bits(first).is_some_and(|first| first < graph.mode(next).mask());
    if (counted.relation, counted.ahead, step, graph.op(next)) == (Relation::BELOW, 1, 1, Op::ADD)
        && starts_low
        && !graph.flags(next).contains(NodeFlags::NO_UNSIGNED_WRAP)
        && graph.allows(BOUNDED)
    {
        graph.set_flags(next, graph.flags(next) | NodeFlags::NO_UNSIGNED_WRAP);
    }
}

/// A phi that moves by a step from before its loop, which need not be a constant.
#[derive(Clone, Copy)]
struct Stepping {
    phi: NodeId,
    first: NodeId,
    next: NodeId,
}

/// An extension, and the flag under which it commutes with arithmetic.
#[derive(Clone, Copy)]
struct Widening(Conversion, NodeFlags);

impl Widening {
    const SIGNED: Widening = Widening(Conversion::SignExtend, NodeFlags::NO_SIGNED_WRAP);
    const UNSIGNED: Widening = Widening(Conversion::ZeroExtend, NodeFlags::NO_UNSIGNED_WRAP);

    /// The counter and what is computed from it without wrapping, each after its operand, if one of them is extended.
    fn derived(self, graph: &GraphView, outs: &Outs, shape: Shape, counter: Stepping) -> Option<Vec<NodeId>> {
        if graph.mode(counter.phi) != Mode::I32 || !graph.flags(counter.next).contains(self.1) {
            return None;
        }
        let (mut derived, mut next) = (vec![counter.phi, counter.next], 0);
        while let Some(&value) = derived.get(next) {
            next += 1;
            for user in outs.users(value) {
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
            outs.users(value).any(|user| self.extends(graph, user) || kept.contains(&user))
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
    fn extends(self, graph: &GraphView, node: NodeId) -> bool {
        graph.mode(node) == Mode::I64 && graph.converted(node, self.0).is_some()
    }

    fn apply(self, graph: &mut Graph, outs: &Outs, shape: Shape, counter: Stepping, derived: &[NodeId]) {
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
        shape.fill(graph, phi, first, wide[1]);
        for (position, &value) in derived.iter().enumerate() {
            for user in outs.users(value) {
                if self.extends(graph, user) {
                    graph.replace(user, wide[position]);
                }
            }
        }
        for position in [1, 0] {
            for user in outs.users(derived[position]) {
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
