//! Runs the trips of a simple loop side by side in the lanes of vectors.
//!
//! A vector loop is put in front of the loop, which stays as it is and makes the last few trips: or all of them, if a
//! test finds that the arrays overlap too closely.

mod kernel;
mod lanes;

use bevy_ecs::system::Res;
use smallvec::{SmallVec, smallvec};

use self::{kernel::Kernel, lanes::Lanes};
use super::{LOOPS, may_loop, shape::Shape};
use crate::{
    analysis::{
        alias::{Address, Aliases},
        frequency::{Frequencies, SELDOM},
        loops::Loops,
        outs::Outs,
        variables::Variables,
    },
    ir::{
        Attributes, Cfg, Conversion, Expectation, Graph, Mode, NodeId, Op, Pass, Reason, Relation, RewriteKind, system,
    },
    opt::memory::ALIASES,
};

/// It takes loops without inner branches that store to consecutive elements, and carry nothing but counters from trip to trip.
pub const VECTORIZE: Pass =
    Pass::new("vectorize", "Runs the trips of simple array loops side by side", || system(vectorize))
        .costly()
        .requires(LOOPS.union(ALIASES))
        .only_if(|graph| {
            may_loop(graph)
                && graph.may_contain(Op::STORE)
                && !graph.header().attributes.intersects(Attributes::OPTIMIZE_SIZE | Attributes::COLD)
        });

const VECTORIZATION: Reason = Reason::new("vectorize", RewriteKind::Loop);

const VECTOR_BYTES: u32 = 16;

fn vectorize(
    mut graph: Graph,
    cfg: Res<Cfg>,
    (loops, frequencies): (Res<Loops>, Res<Frequencies>),
    (outs, variables): (Res<Outs>, Res<Variables>),
) {
    let aliases = Aliases { graph: &graph, variables: &variables };
    let shapes = Shape::leaves(&cfg, &loops).filter(|shape| frequencies.block(shape.preheader) >= SELDOM);
    let kernels: Vec<Kernel> = shapes.filter_map(|shape| Kernel::of(aliases, &outs, shape)).collect();
    for kernel in kernels {
        graph.move_to(graph.input(kernel.shape.header, kernel.shape.entry));
        if let Some(setup) = Setup::new(&mut graph, &kernel).filter(|_| graph.allows(VECTORIZATION)) {
            setup.insert_loop(&mut graph, &kernel);
        }
    }
}

/// What is computed before the vector loop.
struct Setup {
    /// For each of the kernel's accesses, its address on the first trip.
    starts: Vec<NodeId>,
    /// How many trips the vector loop takes over.
    trips: NodeId,
    /// It runs only if all of these hold.
    conditions: SmallVec<[(NodeId, Expectation); 8]>,
}

/// Wide elements get two vectors on each round, since one holds so few.
fn vectors_per_round(kernel: &Kernel) -> u32 {
    if kernel.element_bytes >= 4 { 2 } else { 1 }
}

impl Setup {
    /// Builds floating nodes only. It gives nothing if a condition is known to fail.
    fn new(graph: &mut Graph, kernel: &Kernel) -> Option<Setup> {
        let starts: Vec<NodeId> =
            kernel.accesses.iter().map(|&access| kernel.on_first_trip(graph, graph.input(access, 1))).collect();
        let (goes_on, spare) = kernel.spare_trips(graph);
        let per_round = vectors_per_round(kernel) * VECTOR_BYTES / kernel.element_bytes;
        let trips = graph.combine_with(Op::AND, spare, !u128::from(per_round - 1));
        let zero = graph.constant(Mode::I64, 0);
        let is_long_enough = graph.compare(Relation::NOT_EQUAL, trips, zero);
        let mut conditions: SmallVec<[_; 8]> = smallvec![(is_long_enough, Expectation::Unknown)];
        conditions.extend(goes_on.map(|condition| (condition, Expectation::True)));
        for &(earlier, later) in &kernel.hazards {
            conditions.push((is_harmless(graph, starts[earlier], starts[later]), Expectation::True));
        }
        conditions.retain(|&mut (condition, _)| graph.constant_bits(condition) != Some(1));
        let may_run = conditions.iter().all(|&(condition, _)| graph.constant_bits(condition).is_none());
        may_run.then_some(Setup { starts, trips, conditions })
    }

    fn insert_loop(&self, graph: &mut Graph, kernel: &Kernel) {
        let Shape { header, entry, .. } = kernel.shape;
        let memory = graph.input(kernel.memory, entry);
        let mut edges = Vec::new();
        for &(condition, expectation) in &self.conditions {
            let (holds, fails) = graph.branch(memory, condition, expectation);
            edges.push(fails);
            graph.cursor.block = graph.new_block(&[holds]);
        }
        let (exit, memory_afterwards) = self.vector_loop(graph, kernel, memory);
        edges.push(exit);

        let join = graph.new_block(&edges);
        graph.cursor.block = join;
        let resume_at = |graph: &mut Graph, phi: NodeId, value: NodeId| {
            let mut inputs = vec![graph.input(phi, entry); self.conditions.len()];
            inputs.push(value);
            let joined = graph.phi(join, graph.mode(phi), &inputs);
            graph.set_input(phi, entry, joined);
            joined
        };
        for counter in &kernel.counters {
            let distance = graph.combine_with(Op::MUL, self.trips, counter.step as u128);
            let value = advance(graph, graph.input(counter.phi, entry), distance);
            resume_at(graph, counter.phi, value);
        }
        let memory = resume_at(graph, kernel.memory, memory_afterwards);
        let jump = graph.jump(memory);
        graph.set_input(header, entry, jump);
        // This also keeps the loop from being taken again, once it has been inlined.
        let leaves = if kernel.test.stays_if { Expectation::False } else { Expectation::True };
        graph.set_attr(kernel.test.cond, leaves.into());
    }

    /// Returns the edge that leaves it, and the memory there.
    fn vector_loop(&self, graph: &mut Graph, kernel: &Kernel, memory: NodeId) -> (NodeId, NodeId) {
        let (zero, jump) = (graph.constant(Mode::I64, 0), graph.jump(memory));
        let body = graph.new_block(&[jump]);
        let (memory_phi, done) = (graph.phi(body, Mode::Memory, &[memory]), graph.phi(body, Mode::I64, &[zero]));
        let mut memory = memory_phi;
        for vector in 0..vectors_per_round(kernel) {
            let mut lanes = Lanes::new(&kernel.varying);
            for (&access, &start) in kernel.accesses.iter().zip(&self.starts) {
                graph.move_to(access);
                graph.cursor.block = body;
                let address = graph.combine(Op::OFFSET, start, done);
                let address = graph.offset(address, (vector * VECTOR_BYTES).into());
                memory = lanes.access(graph, access, memory, address);
            }
        }
        graph.move_to(kernel.test.cond);
        graph.cursor.block = body;
        let next = graph.combine_with(Op::ADD, done, (vectors_per_round(kernel) * VECTOR_BYTES).into());
        let bytes = graph.combine_with(Op::MUL, self.trips, kernel.element_bytes.into());
        let goes_on = graph.compare(Relation::BELOW, next, bytes);
        let (again, exit) = graph.branch(memory, goes_on, Expectation::Unknown);
        graph.add_edge_to(body, again, |_, phi| if phi == done { next } else { memory });
        (exit, memory)
    }
}

/// Whether all lanes of one access may go before all lanes of a later one. They may unless that is less than a vector
/// ahead, where it touches what the first comes to on a later trip.
fn is_harmless(graph: &mut Graph, earlier: NodeId, later: NodeId) -> NodeId {
    let [earlier, later] = [earlier, later].map(|pointer| Address::of(graph, pointer));
    if let Some(ahead) = later.past(earlier) {
        return graph.boolean(!(1..VECTOR_BYTES.into()).contains(&ahead));
    }
    let [from, to] = [earlier, later].map(|address| {
        let base = Address { offset: 0, ..address }.build(graph);
        graph.convert(Conversion::Bitcast, base, Mode::I64)
    });
    let between_bases = graph.combine(Op::SUB, to, from);
    let excess =
        graph.combine_with(Op::ADD, between_bases, later.offset.wrapping_sub(earlier.offset).wrapping_sub(1) as u128);
    let least = graph.constant(Mode::I64, (VECTOR_BYTES - 1).into());
    graph.compare(Relation::ABOVE_EQUAL, excess, least)
}

/// An integer or pointer plus an `i64`.
fn advance(graph: &mut Graph, value: NodeId, distance: NodeId) -> NodeId {
    match graph.mode(value) {
        Mode::Ptr => graph.combine(Op::OFFSET, value, distance),
        mode => {
            let distance = graph.convert(Conversion::Truncate, distance, mode);
            graph.combine(Op::ADD, value, distance)
        }
    }
}
