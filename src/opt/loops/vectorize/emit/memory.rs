//! Builds the loads and stores of a vector loop.

use super::{
    go_on_if,
    round::Round,
    shuffles::{reverse, unzip, zip},
};
use crate::{
    ir::{self, Expectation, Mode, Modifiers, NewNode, NodeId, Op, Relation},
    opt::loops::{
        evolution::{Evolution, Linear, multiple},
        vectorize::plan::{Access, Guard, Kind, Place, StepId},
    },
    opt::vector_costs::Costs,
};

/// A run of adjacent elements in memory, one for each lane.
#[derive(Clone, Copy)]
struct Run {
    address: NodeId,
    lane: Mode,
    access: ir::Access,
}

impl Round<'_, '_, '_> {
    /// An evolution's value on the trip of one lane, plus a constant.
    fn value_in_lane(&mut self, evolution: &Evolution, mode: Mode, lane: u32, addend: i64) -> NodeId {
        let moved = evolution.step.wrapping_mul((self.ahead + lane).into()).wrapping_add(addend);
        let evolution = Evolution { start: evolution.start.plus(&Linear::number(moved), 1), ..evolution.clone() };
        self.vectorized.body.evolutions.build_at(self.graph, &evolution, mode, self.done)
    }

    fn address(&mut self, address: &Evolution, lane: u32, bytes: i64) -> NodeId {
        self.value_in_lane(address, Mode::Ptr, lane, bytes)
    }

    fn address_of_lane(&mut self, access: &Access, lane: u32) -> NodeId {
        match &access.place {
            Place::Strided(stream) => self.address(&stream.address, lane, 0),
            &Place::Indexed { ref base, index, extension, scale } => {
                let index = self.scalar(index, lane).unwrap_or_else(|| self.graph.extract(self.value(index), lane));
                let index = self.graph.convert(extension, index, Mode::I64);
                let (base, distance) = (self.address(base, lane, 0), multiple(self.graph, index, scale));
                self.graph.combine(Op::OFFSET, base, distance)
            }
        }
    }

    /// One lane of an index, if scalar code gets it more cheaply than by taking it out of a vector.
    fn scalar(&mut self, id: StepId, lane: u32) -> Option<NodeId> {
        let (plan, step) = (self.plan, &self.plan[id]);
        match step.kind {
            Kind::Load(access) if plan.accesses[access].guard == Guard::Unneeded => {
                let (access, vector) = (&plan.accesses[access], self.value(id));
                // It reads the memory that the vector was loaded from, which later stores may have changed.
                (self.graph.op(vector) == Op::LOAD && self.graph.block(vector) == self.graph.cursor.block)
                    .then_some(())?;
                let address = self.address(&access.stream()?.address, lane, 0);
                let (memory, how) = (self.graph.input(vector, 0), self.graph.attr(access.node).access());
                Some(self.graph.load(memory, address, step.lane, how).1)
            }
            Kind::Series(ref series) => Some(self.value_in_lane(series, step.lane, lane, 0)),
            Kind::Op(op @ (Op::SHR | Op::SAR | Op::AND), _) => {
                let (Kind::Series(_), &Kind::Constant(bits)) = (&plan[step.inputs[0]].kind, &plan[step.inputs[1]].kind)
                else {
                    return None;
                };
                let series = self.scalar(step.inputs[0], lane)?;
                Some(self.graph.combine_with(op, series, bits))
            }
            _ => None,
        }
    }

    /// The whole vectors that an access moves, if it moves any, and whether their lanes are in reverse.
    fn runs(&mut self, access: &Access) -> Option<(Vec<Run>, bool)> {
        let stream = access.stream().filter(|stream| stream.is_consecutive() || access.group.is_some())?;
        let (fields, member) = access.group.map_or((1, 0), |group| (group.fields, group.member));
        let lowest = if stream.address.step < 0 { self.lanes - 1 } else { 0 };
        let how = self.graph.attr(access.node).access();
        // The other fields of a record may have other types.
        let how =
            ir::Access { alias_class: how.alias_class.filter(|_| fields == 1), ..how.at_offset(stream.size as u64) };
        let runs = (0..fields).map(|number| {
            let elements = i64::from(number * self.lanes) - i64::from(member);
            Run {
                address: self.address(&stream.address, lowest, elements * stream.size),
                lane: self.plan[access.step].lane,
                access: how,
            }
        });
        Some((runs.collect(), stream.address.step < 0 && !self.plan.runs_backwards()))
    }

    fn oriented(&mut self, vector: NodeId, is_reversed: bool) -> NodeId {
        if is_reversed { reverse(self.graph, vector, self.lanes) } else { vector }
    }

    pub(super) fn load(&mut self, access: &Access) -> NodeId {
        self.graph.cursor.origin = self.graph.origin(access.node);
        let Some((runs, is_reversed)) = self.runs(access) else {
            let (lane, how) = (self.plan[access.step].lane, self.graph.attr(access.node).access());
            let load_lane = |this: &mut Self, number| {
                let address = this.address_of_lane(access, number);
                this.graph.load(this.memory, address, lane, how).1
            };
            if access.stream().is_some_and(|stream| stream.address.step == 0) {
                let value = load_lane(self, 0);
                return self.splat(value, lane);
            }
            return self.gather(lane, load_lane);
        };
        let vector = match (access.guard, access.group) {
            (Guard::Masked(mask), _) => {
                let mask = self.oriented(self.value(mask), is_reversed);
                self.load_masked(runs[0], mask)
            }
            (_, Some(group)) => {
                let vectors: Vec<NodeId> = runs.into_iter().map(|run| self.load_run(run)).collect();
                unzip(self.graph, &vectors, self.lanes, group.member)
            }
            _ => self.load_run(runs[0]),
        };
        self.oriented(vector, is_reversed)
    }

    /// Returns the memory afterwards.
    pub(super) fn store(&mut self, access: &Access, values: &[NodeId]) -> NodeId {
        self.graph.cursor.origin = self.graph.origin(access.node);
        let Some((runs, is_reversed)) = self.runs(access) else {
            for lane in 0..self.lanes {
                let (address, value) = (self.address_of_lane(access, lane), self.graph.extract(values[0], lane));
                self.memory = self.graph.store(self.memory, address, value, self.graph.attr(access.node).access());
            }
            return self.memory;
        };
        let value = self.oriented(values[0], is_reversed);
        match access.guard {
            Guard::Masked(mask) => {
                let mask = self.oriented(self.value(mask), is_reversed);
                self.store_masked(runs[0], value, mask);
            }
            Guard::WritesBack(mask) => {
                let untyped = Run { access: ir::Access::aligned(runs[0].access.align), ..runs[0] };
                let (mask, old) = (self.oriented(self.value(mask), is_reversed), self.load_run(untyped));
                let merged = self.graph.build(NewNode::new(Op::BLEND, self.graph.mode(value), &[mask, value, old]));
                self.store_run(runs[0], merged);
            }
            _ if runs.len() == 1 => self.store_run(runs[0], value),
            _ => runs
                .into_iter()
                .zip(zip(self.graph, values, self.lanes))
                .for_each(|(run, records)| self.store_run(run, records)),
        }
        self.memory
    }

    fn gather(&mut self, lane: Mode, mut load_lane: impl FnMut(&mut Self, u32) -> NodeId) -> NodeId {
        let values: Vec<NodeId> = (0..self.lanes).map(|number| load_lane(self, number)).collect();
        self.graph.vector_of(self.vector(lane), &values)
    }

    fn load_run(&mut self, run: Run) -> NodeId {
        let (mode, bytes) = (self.vector(run.lane), self.lanes * run.lane.bytes());
        self.graph.load_low_bytes(self.memory, run.address, mode, bytes, run.access)
    }

    fn store_run(&mut self, run: Run, vector: NodeId) {
        let value = self.graph.low_bytes_of(vector, self.lanes * run.lane.bytes());
        self.memory = self.graph.store(self.memory, run.address, value, run.access);
    }

    /// Runs `vmaskmov`, and returns its tuple.
    fn masked_move(&mut self, run: Run, operands: &[NodeId], destination: Mode) -> NodeId {
        let mnemonic = if run.lane.bytes() == 4 { "vmaskmovps" } else { "vmaskmovpd" };
        let attr = self.graph.instruction_attr(mnemonic, Modifiers { destination, ..Modifiers::NONE });
        let tuple = self
            .graph
            .create(NewNode::new(Op::INTRINSIC_EFFECT, Mode::Tuple, &[&[self.memory], operands].concat()).attr(attr));
        self.memory = self.graph.new_proj(tuple, 0, Mode::Memory);
        tuple
    }

    /// Branches on the bits of a mask. It goes on in a new block if they are mixed, and returns the edges for when all are
    /// set and when none is.
    fn sort_by_bits(&mut self, bits: NodeId) -> (NodeId, NodeId) {
        let (graph, all) = (&mut *self.graph, (1 << self.lanes) - 1);
        let (raised, zero) = (graph.combine_with(Op::ADD, bits, 1), graph.constant(graph.mode(bits), 0));
        let inner = graph.combine_with(Op::AND, raised, all - 1);
        let are_alike = graph.compare(Relation::EQUAL, inner, zero);
        let mixed = go_on_if(graph, self.memory, are_alike, Expectation::True);
        let are_set = graph.compare(Relation::NOT_EQUAL, bits, zero);
        let edges = graph.branch(self.memory, are_set, Expectation::Unknown);
        graph.cursor.block = graph.new_block(&[mixed]);
        edges
    }

    /// The address of a lane if its bit is set, and else that of a spare stack variable. That takes no branch.
    fn guarded_address(&mut self, run: Run, bits: NodeId, spare: NodeId, lane: u32) -> NodeId {
        let (bit, zero) =
            (self.graph.combine_with(Op::AND, bits, 1 << lane), self.graph.constant(self.graph.mode(bits), 0));
        let (is_set, own) = (
            self.graph.compare(Relation::NOT_EQUAL, bit, zero),
            self.graph.offset(run.address, (lane * run.lane.bytes()).into()),
        );
        self.graph.mux(is_set, own, spare)
    }

    fn load_masked(&mut self, run: Run, mask: NodeId) -> NodeId {
        let mode = self.vector(run.lane);
        // The instruction is a link of the memory chain, which a loop without stores has no phi for.
        if Costs(self.graph.header().features).has_masked_moves(run.lane, self.lanes)
            && !self.vectorized.body.stores.is_empty()
        {
            let tuple = self.masked_move(run, &[mask, run.address], mode);
            return self.graph.new_proj(tuple, 1, mode);
        }
        let (bits, spare) = (self.bits(mask), self.graph.local(8, 8));
        let (all, none) = self.sort_by_bits(bits);
        let some = self.gather(run.lane, |this, lane| {
            let address = this.guarded_address(run, bits, spare, lane);
            this.graph.load(this.memory, address, run.lane, ir::Access::aligned(run.access.align)).1
        });
        let after_some = self.graph.jump(self.memory);
        self.graph.cursor.block = self.graph.new_block(&[all]);
        let (whole, after_all) = (self.load_run(run), self.graph.jump(self.memory));
        self.graph.cursor.block = self.graph.new_block(&[after_all, none, after_some]);
        let zero = self.graph.constant(mode, 0);
        self.graph.phi_of(self.graph.cursor.block, &[whole, zero, some])
    }

    /// Masked stores are slow on some processors, so a vector whose lanes are all alike does without.
    fn store_masked(&mut self, run: Run, value: NodeId, mask: NodeId) {
        let (bits, before) = (self.bits(mask), self.memory);
        let (all, none) = self.sort_by_bits(bits);
        if Costs(self.graph.header().features).has_masked_moves(run.lane, self.lanes) {
            self.masked_move(run, &[run.address, mask, value], Mode::None);
        } else {
            let spare = self.graph.local(8, 8);
            for lane in 0..self.lanes {
                let (address, value) = (self.guarded_address(run, bits, spare, lane), self.graph.extract(value, lane));
                self.memory = self.graph.store(self.memory, address, value, ir::Access::aligned(run.access.align));
            }
        }
        let (after_some, some) = (self.graph.jump(self.memory), std::mem::replace(&mut self.memory, before));
        self.graph.cursor.block = self.graph.new_block(&[all]);
        self.store_run(run, value);
        let after_all = self.graph.jump(self.memory);
        self.graph.cursor.block = self.graph.new_block(&[after_all, none, after_some]);
        self.memory = self.graph.phi_of(self.graph.cursor.block, &[self.memory, before, some]);
    }
}
