//! Builds the exchanged nest.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{
    Exchange,
    values::{Expanded, counter_step},
};
use crate::{
    ir::{Access, Conversion, Expectation, Graph, Mode, NewNode, NodeFlags, NodeId, NodeSet, Op, Relation},
    opt::loops::{
        bypass::{LiveOut, go_on_if},
        evolution::{as_integer, multiple},
        shape::Shape,
        trips::fewer,
    },
};

/// How many outer trips the arrays of expanded values hold. Four of them stay within the first-level cache.
const STRIP: u64 = 256;

/// Builds a loop of at least one trip. Its body gets the trip's number and the memory, and returns the memory.
fn counted_loop(
    graph: &mut Graph,
    memory: NodeId,
    last: NodeId,
    body: impl FnOnce(&mut Graph, NodeId, NodeId) -> NodeId,
) -> NodeId {
    let (jump, cursor, zero) = (graph.jump(memory), graph.cursor, graph.constant(Mode::I64, 0));
    let (header, trips) = (graph.new_block(&[jump]), graph.combine_with(Op::ADD, last, 1));
    graph.cursor.block = header;
    let (trip, state) = (graph.phi(header, Mode::I64, &[zero]), graph.phi(header, Mode::Memory, &[memory]));
    let memory = body(graph, trip, state);
    graph.cursor.origin = cursor.origin;
    let one = graph.constant(Mode::I64, 1);
    let next = graph.build(NewNode::new(Op::ADD, Mode::I64, &[trip, one]).flags(NodeFlags::NO_UNSIGNED_WRAP));
    let is_done = graph.compare(Relation::EQUAL, next, trips);
    let again = go_on_if(graph, memory, is_done, Expectation::Unknown);
    graph.add_edge_to(header, again, |_, phi| if phi == trip { next } else { memory });
    memory
}

/// Some outer trips in a row.
#[derive(Clone, Copy)]
struct Strip<'a> {
    /// The number of the first, and how many follow it.
    first: NodeId,
    more: NodeId,
    /// One for each expanded value.
    arrays: &'a [NodeId],
}

impl Exchange<'_> {
    /// The cursor is at the jump into the old nest.
    pub(super) fn emit(&self, graph: &mut Graph, conditions: &[NodeId], live_outs: Vec<LiveOut>) {
        let outer @ Shape { header, entry, .. } = self.nest.outer;
        let in_nest: NodeSet = graph.assigned_nodes(|graph, node| outer.holds(graph, graph.block(node)));
        graph.forget_values_of(|node| in_nest.contains(node));
        let (before, always) = (graph.memory_at_end(graph.cursor.block), graph.boolean(true));
        let conditions = if conditions.is_empty() { &[always] } else { conditions };
        let failures = Vec::from_iter(conditions.iter().map(|&it| go_on_if(graph, before, it, Expectation::Unknown)));

        let after = self.emit_strips(graph, before);
        let done = graph.jump(after);
        graph.cursor.block = graph.new_block(&failures);
        let jump = graph.jump(before);
        graph.set_input(header, entry, jump);
        outer.bypass(graph, done, live_outs.into_iter().map(|live_out| (live_out, after)).collect());
    }

    fn emit_strips(&self, graph: &mut Graph, memory: NodeId) -> NodeId {
        let array = |it: &Expanded| graph.local(STRIP * u64::from(graph.mode(it.value).bytes()), 16);
        let arrays = &Vec::from_iter(self.values.expanded.iter().map(array));
        let last = self.nest.build_last_trip(graph);
        if arrays.is_empty() || graph.constant_bits(last).is_some_and(|last| last < STRIP.into()) {
            let first = graph.constant(Mode::I64, 0);
            return self.emit_parts(graph, memory, Strip { first, more: last, arrays });
        }
        let last_strip = graph.combine_with(Op::SHR, last, STRIP.ilog2().into());
        counted_loop(graph, memory, last_strip, |graph, strip, memory| {
            let (first, most) = (multiple(graph, strip, STRIP as i64), graph.constant(Mode::I64, (STRIP - 1).into()));
            let rest = graph.combine(Op::SUB, last, first);
            let more = fewer(graph, rest, most);
            self.emit_parts(graph, memory, Strip { first, more, arrays })
        })
    }

    fn emit_parts(&self, graph: &mut Graph, mut memory: NodeId, strip: Strip) -> NodeId {
        for (position, part) in self.nest.parts.iter().enumerate() {
            if part.stores.is_empty() && self.kept_by(graph, position).is_empty() {
                continue;
            }
            memory = match &part.inner {
                Some(inner) => {
                    let last = inner.build_last_trip(graph);
                    counted_loop(graph, memory, last, |graph, down, memory| {
                        self.emit_part(graph, memory, strip, position, down)
                    })
                }
                None => {
                    let down = graph.constant(Mode::I64, 0);
                    self.emit_part(graph, memory, strip, position, down)
                }
            };
        }
        memory
    }

    /// What a part leaves in the arrays: its expanded values, and the first values of the next part's phis.
    fn kept_by(&self, graph: &Graph, part: usize) -> Vec<(usize, NodeId)> {
        let kept = |(array, it): (usize, &Expanded)| match it.phi {
            Some(phi) if it.part == part + 1 => Some((array, graph.input(phi, self.nest.loop_of(graph, phi)?.entry))),
            _ => (it.part == part).then_some((array, it.value)),
        };
        self.values.expanded.iter().enumerate().filter_map(kept).collect()
    }

    /// Builds the loop that runs one inner trip of a part for each trip of a strip.
    fn emit_part(&self, graph: &mut Graph, memory: NodeId, strip: Strip, part: usize, down: NodeId) -> NodeId {
        let across = graph.constant(Mode::I64, 0);
        let mut trip = Trip { exchange: self, strip, part, across, down, memory, copies: HashMap::new() };
        // What all of the strip's trips read is loaded once.
        for (position, access) in self.values.accesses.iter().enumerate().filter(|(_, access)| access.part == part) {
            let is_shared = access.cell.as_ref().is_some_and(|cell| cell.across.as_number() == Some(0));
            if is_shared && graph.op(access.node) == Op::LOAD && !self.checks.meeting.contains(&position) {
                trip.value(graph, access.node);
            }
        }
        counted_loop(graph, memory, strip.more, |graph, across, mut memory| {
            (trip.across, trip.memory) = (across, memory);
            for &store in &self.nest.parts[part].stores {
                let (value, address) = (trip.value(graph, graph.input(store, 2)), trip.address(graph, store));
                graph.cursor.origin = graph.origin(store);
                memory = graph.store(memory, address, value, graph.attr(store).access());
                trip.copies.insert(store, memory);
            }
            let kept = self.kept_by(graph, part).into_iter().map(|(array, value)| (array, trip.value(graph, value)));
            for (array, value) in Vec::from_iter(kept) {
                let (address, access) = trip.element(graph, array);
                memory = graph.store(memory, address, value, access);
            }
            memory
        })
    }
}

/// Copies the values of a part for one trip of the new nest.
struct Trip<'a, 'l> {
    exchange: &'a Exchange<'l>,
    strip: Strip<'a>,
    part: usize,
    /// The number of the trip within the strip, and that of the inner trip.
    across: NodeId,
    down: NodeId,
    /// At the start of the trip.
    memory: NodeId,
    copies: HashMap<NodeId, NodeId>,
}

impl Trip<'_, '_> {
    fn value(&mut self, graph: &mut Graph, node: NodeId) -> NodeId {
        let node = self.exchange.nest.past_guards(graph, node);
        if let Some(&copy) = self.copies.get(&node) {
            return copy;
        }
        let copy = self.copy(graph, node);
        self.copies.insert(node, copy);
        copy
    }

    fn copy(&mut self, graph: &mut Graph, node: NodeId) -> NodeId {
        let Exchange { nest, values, .. } = self.exchange;
        let holds_it =
            |it: &Expanded| it.part < self.part && it.value == node || it.part == self.part && it.phi == Some(node);
        if nest.outer.is_invariant(graph, node) {
            return node;
        } else if let Some(array) = values.expanded.iter().position(holds_it) {
            let (address, access) = self.element(graph, array);
            return graph.load(self.memory, address, graph.mode(node), access).1;
        } else if let Some(shape) = nest.loop_of(graph, node) {
            return self.counter(graph, shape, node);
        }
        let mut inputs: SmallVec<[NodeId; 4]> = SmallVec::new();
        let memory = graph.memory(node).map(|state| nest.past_guards(graph, state));
        inputs.extend(memory.map(|state| self.copies.get(&state).copied().unwrap_or(self.memory)));
        if graph.op(node) == Op::LOAD && memory.is_some() {
            inputs.push(self.address(graph, node));
        } else {
            let operands = graph.input_list(node).into_iter().skip(inputs.len());
            inputs.extend(operands.map(|operand| self.value(graph, operand)));
        }
        graph.cursor.origin = graph.origin(node);
        graph.build(graph.describe(node, &inputs))
    }

    fn counter(&mut self, graph: &mut Graph, shape: Shape, phi: NodeId) -> NodeId {
        let (mode, step) = (graph.mode(phi), counter_step(graph, shape, phi).expect("the other phis are expanded"));
        let (first, step) = (self.value(graph, graph.input(phi, shape.entry)), self.value(graph, step));
        let is_outer = shape.header == self.exchange.nest.outer.header;
        let trips = if is_outer { graph.combine(Op::ADD, self.strip.first, self.across) } else { self.down };
        let trips = graph.convert(Conversion::Truncate, trips, as_integer(mode));
        let distance = graph.combine(Op::MUL, trips, step);
        graph.combine(if mode == Mode::Ptr { Op::OFFSET } else { Op::ADD }, first, distance)
    }

    fn address(&mut self, graph: &mut Graph, access: NodeId) -> NodeId {
        let Exchange { nest, values, .. } = self.exchange;
        let Some(cell) = values.accesses.iter().find(|it| it.node == access).and_then(|it| it.cell.as_ref()) else {
            return self.value(graph, graph.input(access, 1));
        };
        let mut address = nest.evolutions.build(graph, &cell.start, Mode::Ptr);
        for (step, trips) in [(&cell.across, self.strip.first), (&cell.down, self.down), (&cell.across, self.across)] {
            let step = nest.evolutions.build(graph, step, Mode::I64);
            let distance = graph.combine(Op::MUL, trips, step);
            address = graph.combine(Op::OFFSET, address, distance);
        }
        address
    }

    /// Where this trip's element of an array is.
    fn element(&self, graph: &mut Graph, array: usize) -> (NodeId, Access) {
        let bytes = graph.mode(self.exchange.values.expanded[array].value).bytes();
        let offset = multiple(graph, self.across, bytes.into());
        (graph.combine(Op::OFFSET, self.strip.arrays[array], offset), Access::aligned(bytes))
    }
}
