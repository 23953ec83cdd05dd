//! Recognizes the loops whose trips can run side by side.

use smallvec::SmallVec;

use super::{advance, lanes};
use crate::{
    analysis::{
        alias::{Aliases, access_mode},
        effects::{effects_backwards, is_simple_access},
        outs::Outs,
    },
    ir::{Conversion, Expectation, Graph, GraphView, Mode, NewNode, NodeId, Op, Relation},
    opt::loops::shape::{CountedTest, Counter, Shape, Test},
};

/// How many stores a loop may have, and how many nodes may go into their values or into one address.
const MAX_STORES: usize = 8;
const MAX_OPERATIONS: usize = 48;
const MAX_ADDRESS_NODES: u32 = 24;
/// How many pairs of accesses may have to be told apart at run time.
const MAX_TESTS: usize = 8;

/// A loop without inner branches whose accesses all move on by their own size on every trip.
pub struct Kernel<'a> {
    pub shape: Shape<'a>,
    pub test: Test,
    counted: CountedTest,
    pub counters: SmallVec<[Counter; 4]>,
    /// The header's phi of memory.
    pub memory: NodeId,
    pub element_bytes: u32,
    /// The stores and the loads that they need, in an order in which they may run.
    pub accesses: Vec<NodeId>,
    /// What goes into the stored values and differs from trip to trip.
    pub varying: Vec<NodeId>,
    /// Positions of two accesses, the earlier first, that may touch one array and do not both only read.
    pub hazards: Vec<(usize, usize)>,
}

impl<'a> Kernel<'a> {
    /// A loop's kernel, if it has one.
    pub fn of(aliases: Aliases, outs: &Outs, shape: Shape<'a>) -> Option<Kernel<'a>> {
        let graph = aliases.graph;
        let (_, body) = shape.blocks().split_last()?;
        let forks = body.iter().filter(|&&block| shape.cfg.successors(block).len() > 1);
        let test = (forks.count() == 1).then(|| shape.bottom_test(graph))??;
        let counted = shape.counted(graph, test).filter(|counted| is_bounded(graph, shape, counted))?;
        let effects = body.iter().rev().flat_map(|&block| effects_backwards(graph, shape.cfg.block(block)));
        let mut stores: Vec<NodeId> = effects.take(MAX_STORES + 1).collect();
        stores.reverse();
        let is_store = |&effect: &NodeId| graph.op(effect) == Op::STORE && is_simple_access(graph, effect);
        let is_plain = stores.len() <= MAX_STORES && stores.iter().all(is_store);
        let &first = stores.first().filter(|_| is_plain && graph.expectation(test.cond) == Expectation::Unknown)?;
        let memory = Some(graph.input(first, 0)).filter(|&memory| graph.phis(shape.header).any(|phi| phi == memory))?;
        let carried = graph.phis(shape.header).filter(|&phi| phi != memory && outs.users(phi).next().is_some());
        let mut kernel = Kernel {
            counters: carried.map(|phi| shape.counter(graph, phi)).collect::<Option<_>>()?,
            element_bytes: access_mode(graph, first).bytes(),
            accesses: Vec::new(),
            varying: Vec::new(),
            hazards: Vec::new(),
            shape,
            test,
            counted,
            memory,
        };
        kernel.list_accesses(graph, &stores)?;
        kernel.find_hazards(aliases)?;
        Some(kernel)
    }

    fn list_accesses(&mut self, graph: &GraphView, stores: &[NodeId]) -> Option<()> {
        let mut loads = Vec::new();
        let mut pending: Vec<NodeId> = stores.iter().map(|&store| graph.input(store, 2)).collect();
        while let Some(value) = pending.pop() {
            lanes::vector_of(graph.mode(value)).filter(|_| graph.mode(value).bytes() == self.element_bytes)?;
            if self.varying.contains(&value) || self.shape.is_invariant(graph, value) {
                continue;
            }
            self.varying.push(value);
            if graph.op(value) == Op::LOAD && is_simple_access(graph, value) {
                loads.push(value);
            } else {
                pending.extend(lanes::lane_operands(graph, value).filter(|_| self.varying.len() <= MAX_OPERATIONS)?);
            }
        }
        for &store in stores {
            let before = loads.iter().rev().filter(|&&load| graph.input(load, 0) == graph.input(store, 0));
            self.accesses.extend(before.chain([&store]));
        }
        let moves_on = |&access: &NodeId| {
            let stride = self.stride(graph, graph.input(access, 1), &mut { MAX_ADDRESS_NODES });
            self.shape.holds(graph, access) && stride == Some(self.element_bytes.into())
        };
        (self.accesses.len() == loads.len() + stores.len() && self.accesses.iter().all(moves_on)).then_some(())
    }

    /// By how much a pointer or an `i64` changes from each trip to the next.
    fn stride(&self, graph: &GraphView, value: NodeId, budget: &mut u32) -> Option<i64> {
        *budget = budget.checked_sub(1).filter(|_| matches!(graph.mode(value), Mode::I64 | Mode::Ptr))?;
        if self.shape.is_invariant(graph, value) {
            return Some(0);
        }
        let mut of = |index| self.stride(graph, graph.operand(value, index), budget);
        let constant = || graph.signed_constant(graph.operand(value, 1)).map(|constant| constant as i64);
        match graph.op(value) {
            Op::PHI => Some(self.counters.iter().find(|counter| counter.phi == value)?.step as i64),
            Op::ADD | Op::OFFSET => of(0)?.checked_add(of(1)?),
            Op::SUB => of(0)?.checked_sub(of(1)?),
            Op::MUL => of(0)?.checked_mul(constant()?),
            Op::SHL => of(0)?.checked_mul(1 << constant().filter(|count| (0..32).contains(count))?),
            _ => None,
        }
    }

    fn find_hazards(&mut self, aliases: Aliases) -> Option<()> {
        let mut tests = 0;
        for (later, &second) in self.accesses.iter().enumerate() {
            for (earlier, &first) in self.accesses[..later].iter().enumerate() {
                let (a, b) = (aliases.location(first), aliases.location(second));
                let is_related = a.address.base == b.address.base;
                let [first_writes, second_writes] = [first, second].map(|access| aliases.graph.op(access) == Op::STORE);
                // The first access of a later trip moves ahead of the second of this one.
                let a = if first_writes { a.of_any_type() } else { a };
                if (first_writes || second_writes) && (is_related || aliases.overlap(&a, &b)) {
                    self.hazards.push((earlier, later));
                    tests += usize::from(!is_related);
                }
            }
        }
        (tests <= MAX_TESTS).then_some(())
    }

    /// An address that has a stride, as it is on the first trip.
    pub fn on_first_trip(&self, graph: &mut Graph, value: NodeId) -> NodeId {
        if self.counters.iter().any(|counter| counter.phi == value) {
            return graph.input(value, self.shape.entry);
        }
        if self.shape.is_invariant(graph, value) {
            return value;
        }
        let inputs = [0, 1].map(|index| self.on_first_trip(graph, graph.operand(value, index)));
        graph.build(NewNode::new(graph.op(value), graph.mode(value), &inputs))
    }

    /// A number of trips that the loop is sure to make before its last one, and the condition for that if there is any.
    pub fn spare_trips(&self, graph: &mut Graph) -> (Option<NodeId>, NodeId) {
        let CountedTest { counter, ahead, relation, limit } = self.counted;
        let ahead = graph.constant(Mode::I64, ahead as u128);
        let first = advance(graph, graph.input(counter.phi, self.shape.entry), ahead);
        let goes_on = (!relation.is_symmetric()).then(|| graph.compare(relation, first, limit));
        let [first, limit] = [first, limit].map(|value| match graph.mode(value) {
            Mode::Ptr => graph.convert(Conversion::Bitcast, value, Mode::I64),
            _ => value,
        });
        let (low, high) = if counter.step > 0 { (first, limit) } else { (limit, first) };
        let distance = graph.combine(Op::SUB, high, low);
        let distance = graph.convert(Conversion::ZeroExtend, distance, Mode::I64);
        (goes_on, graph.combine_with(Op::SHR, distance, counter.step.trailing_zeros().into()))
    }
}

/// Whether a counter runs towards a fixed limit, in steps of a power of two.
fn is_bounded(graph: &GraphView, shape: Shape, counted: &CountedTest) -> bool {
    let towards = if counted.counter.step > 0 { Relation::LESS } else { Relation::GREATER };
    [towards, towards | Relation::EQUAL, Relation::NOT_EQUAL].contains(&counted.relation.outcomes())
        && counted.counter.step.unsigned_abs().is_power_of_two()
        && shape.is_invariant(graph, counted.limit)
}
