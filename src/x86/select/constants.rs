//! Constants that no instruction absorbed. Each is built where it is used, or before a loop that calls nothing; if
//! registers run short, the allocator builds it again.

use firn_schema::TlsModel;
use hashbrown::HashMap;

use super::{Selector, Source, address::Address, memory::sse_move_width};
use crate::{
    ir::{Attr, BlockIndex, Dominators, Mode, NodeId, NodeMap, Op, OpFlags, Schedule, Table},
    x86::{
        demands::Convention,
        form::{Base, Form, Width},
        frequency::frequency,
        ops::{self, Row, Traits},
        registers::{Class, RAX, RegisterSet},
    },
};

/// A constant leaves a loop only for a block that runs this many times less often.
const HOISTING_GAIN: f32 = 2.0;

impl Selector<'_, '_> {
    /// Whether a value is built anew for its users.
    pub(super) fn is_constant(&self, value: NodeId) -> bool {
        match self.graph.op(value) {
            Op::LOCAL => self.fits_frame(value),
            Op::CONCAT => self.graph.is_constant_vector(value),
            _ => self.graph.has(value, OpFlags::CONSTLIKE),
        }
    }

    /// Computes the address of a thread-local variable, if a value is one.
    pub(super) fn thread_local_address(&mut self, value: NodeId) -> Option<NodeId> {
        let (symbol, offset) = self.graph.symbol_address(value)?;
        let model = self.graph.symbol(symbol).traits.thread_local?;
        let variable = if model == TlsModel::GeneralDynamic {
            let convention = Convention {
                outputs: [Some(RAX)][..].into(),
                clobbers: RegisterSet::CALLER_SAVED,
                ..Convention::default()
            };
            let call = self.with_convention(
                ops::TLS_CALL,
                Mode::Tuple,
                &[],
                Attr { symbol: Some(symbol), ..Attr::NONE },
                &convention,
            );
            self.result(call, 0, Mode::Ptr)
        } else {
            let thread = self.load_from(Address::new(Base::Thread, 0), Mode::Ptr);
            if model == TlsModel::LocalExec {
                self.lea(Address { base_input: Some(thread), ..Address::symbol(Base::ThreadOffset, symbol) })
            } else {
                let distance = Source::Memory(Address::symbol(Base::GotThreadOffset, symbol));
                self.instruction(ops::ADD, Mode::Ptr, Width::Quad, Some(thread), distance)
            }
        };
        Some(self.displace(variable, offset))
    }

    /// Adds a constant without touching the flags.
    fn displace(&mut self, pointer: NodeId, offset: i64) -> NodeId {
        match i32::try_from(offset) {
            Ok(0) => pointer,
            Ok(offset) => self.lea(Address::register(pointer).plus(offset)),
            Err(_) => {
                let offset = self.create(ops::CONST, Mode::I64, &[], Attr::bits(offset as u64));
                self.lea(Address { index: Some((offset, 1)), ..Address::register(pointer) })
            }
        }
    }

    pub(super) fn materialize_constants(&mut self, schedule: &mut Schedule, dominators: &Dominators) {
        let hoisting_targets = self.hoisting_targets(schedule, dominators);
        let mut hoisted: HashMap<(NodeId, NodeId), NodeId> = HashMap::new();
        // The last copy of each constant, and the stretch of code without calls that it was built in.
        let (mut recent, mut stretch): (NodeMap<Option<(NodeId, u32)>>, u32) =
            (NodeMap::filled(self.graph.id_count(), None), 0);
        let mut with_constants = Vec::new();
        for index in self.cfg.indices() {
            let block = self.cfg.block(index);
            let mut nodes = std::mem::take(&mut schedule.nodes[block]);
            stretch += 1;
            for &node in &nodes {
                let is_fixed = Row::of(self.graph.op(node)).has(Traits::FIXED);
                for position in 0..self.graph.input_count(node) {
                    let constant = self.graph.input(node, position);
                    if !self.is_constant(constant) {
                        continue;
                    }
                    self.graph.move_to(node);
                    let value = match (hoisting_targets[index], recent[constant]) {
                        (Some(before_loop), _) => *hoisted
                            .entry((before_loop, constant))
                            .or_insert_with(|| self.materialize_at_end(schedule, before_loop, constant)),
                        (_, Some((value, built_in))) if built_in == stretch && !is_fixed => value,
                        _ => self.materialize(constant),
                    };
                    recent[constant] = Some((value, stretch));
                    self.graph.set_input(node, position, value);
                }
                stretch += u32::from(is_fixed);
                if !self.sequence.is_empty() {
                    with_constants.append(&mut self.sequence);
                }
                with_constants.push(node);
            }
            if with_constants.len() > nodes.len() {
                nodes.clone_from(&with_constants);
            }
            with_constants.clear();
            schedule.nodes[block] = nodes;
        }
        self.materialize_phi_inputs(schedule);
    }

    /// Each phi gets a copy of its own, which can then be built in the phi's register.
    fn materialize_phi_inputs(&mut self, schedule: &mut Schedule) {
        for index in self.cfg.indices() {
            for phi in self.graph.phi_list(self.cfg.block(index)) {
                for (position, &source) in self.cfg.predecessors(index).iter().enumerate() {
                    let constant = self.graph.input(phi, position);
                    if self.is_constant(constant) {
                        let value = self.materialize_at_end(schedule, self.cfg.block(source), constant);
                        self.graph.set_input(phi, position, value);
                    }
                }
            }
        }
    }

    /// For each block, the block before its loop if its constants are better built there.
    fn hoisting_targets(&self, schedule: &Schedule, dominators: &Dominators) -> Table<BlockIndex, Option<NodeId>> {
        let header = |index| self.loops.innermost(index).map(|inner| self.loops.header(inner));
        let runs = |index| frequency(self.graph, self.cfg.block(index));
        let mut calls: Table<BlockIndex, f32> = Table::filled(self.cfg.blocks().len(), 0.0);
        let mut targets = Table::filled(self.cfg.blocks().len(), None);
        let has_call =
            |index| schedule.nodes[self.cfg.block(index)].iter().any(|&node| self.graph.op(node) == ops::CALL);
        for (index, header) in self.cfg.indices().filter_map(|index| Some((index, header(index)?))) {
            calls[header] += if has_call(index) { runs(index) } else { 0.0 };
        }
        for (index, header) in self.cfg.indices().filter_map(|index| Some((index, header(index)?))) {
            let before = dominators.parent(header).filter(|&before| {
                let ends_plainly = self.graph.op(self.graph.terminator(self.cfg.block(before))) == ops::JMP;
                ends_plainly
                    && dominators.dominates(before, index)
                    && HOISTING_GAIN * (runs(before) + calls[header]) < runs(index)
            });
            targets[index] = before.map(|before| self.cfg.block(before));
        }
        targets
    }

    fn materialize_at_end(&mut self, schedule: &mut Schedule, block: NodeId, constant: NodeId) -> NodeId {
        let (cursor, first) = (self.graph.cursor, self.sequence.len());
        self.graph.move_to(self.graph.terminator(block));
        let value = self.materialize(constant);
        let nodes = &mut schedule.nodes[block];
        let before_terminator = nodes.len() - 1;
        nodes.splice(before_terminator..before_terminator, self.sequence.drain(first..));
        self.graph.cursor = cursor;
        value
    }

    fn materialize(&mut self, constant: NodeId) -> NodeId {
        let mode = self.graph.mode(constant);
        if let Some((symbol, offset)) =
            self.graph.symbol_address(constant).filter(|&(symbol, _)| !self.is_direct(symbol))
        {
            let address = self.load_from(Address::symbol(Base::Got, symbol), Mode::Ptr);
            return self.displace(address, offset);
        }
        match (self.graph.op(constant), self.graph.constant_bits(constant)) {
            (_, Some(bits)) if Class::of(mode) == Class::General => {
                self.create(ops::CONST, mode, &[], Attr::bits(bits as u64))
            }
            (_, Some(0)) => self.on_registers(ops::FZERO, mode, Form::QUAD, &[]),
            _ if mode.is_wide()
                && let Some(bytes) = self.graph.constant_bytes(constant) =>
            {
                let pooled = Source::Memory(self.pooled_bytes(&bytes));
                self.instruction(ops::FLOAD, mode, Width::Quad, None, pooled)
            }
            (_, Some(bits)) => {
                let width = if mode == Mode::F16 { Width::of(Mode::F32) } else { sse_move_width(mode) };
                let pooled = Source::Memory(self.pooled(bits, mode.bytes()));
                self.instruction(ops::FLOAD, mode, width, None, pooled)
            }
            (Op::TYPE_ID, _) => self.create(ops::TYPE_ID, mode, &[], self.graph.attr(constant)),
            (Op::UNDEF | Op::BAD, _) => self.on_registers(ops::UNDEF, mode, Form::QUAD, &[]),
            _ => match (self.address(constant), self.graph.symbol_address(constant)) {
                (address, _) if address.base != Base::Register => self.lea(address),
                (_, Some((symbol, far))) => {
                    let address = self.lea(Address::symbol(Base::Symbol, symbol));
                    self.displace(address, far)
                }
                (_, None) => {
                    self.reject(constant);
                    constant
                }
            },
        }
    }
}
