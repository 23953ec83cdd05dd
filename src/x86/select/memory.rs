//! Loads, stores and the other links of the memory chain.

use super::{Selector, Source, address::Address, integer::two_address_op};
use crate::{
    ir::{Mode, NodeId, Op, OpFlags, Ordering, Update},
    x86::{
        form::{Form, Shape, Width},
        ops,
        registers::Class,
        vector::holder,
    },
};

impl Selector<'_, '_> {
    pub(super) fn effect(&mut self, node: NodeId) {
        let attr = self.graph.attr(node);
        match self.graph.op(node) {
            Op::STORE => self.store(node),
            Op::CALL => self.call(node),
            Op::ASM => self.inline_assembly(node),
            Op::INTRINSIC_EFFECT => self.intrinsic_effect(node),
            Op::ORDERED_LOAD => self.ordered_load(node),
            Op::ATOMIC | Op::COMPARE_SWAP => self.atomic(node),
            Op::FENCE if attr.access().ordering == Ordering::Sequential => {
                _ = self.on_registers(ops::MFENCE, Mode::None, Form::QUAD, &[])
            }
            Op::FENCE => {}
            Op::TRAP => _ = self.on_registers(ops::TRAP, Mode::None, Width::of_bytes(1 << attr.bits.min(1)), &[]),
            Op::PREFETCH => {
                let address = Source::Memory(self.address(self.graph.operand(node, 0)));
                self.instruction(ops::PREFETCH, Mode::None, Width::of_bytes(1 << attr.bits.min(3)), None, address);
            }
            Op::ALLOCA | Op::STACK_SAVE | Op::STACK_RESTORE | Op::VA_START | Op::SET_JUMP | Op::LONG_JUMP => {
                self.stack_effect(node)
            }
            _ => self.reject(node),
        }
    }

    pub(super) fn load(&mut self, node: NodeId) -> NodeId {
        let address = self.address(self.graph.operand(node, 0));
        self.load_from(address, self.graph.mode(node))
    }

    pub(super) fn load_from(&mut self, address: Address, mode: Mode) -> NodeId {
        match mode {
            Mode::F80 => {
                self.x87_access(ops::X87_LOAD, mode, address);
                self.x87_pop(mode)
            }
            Mode::F16 => {
                let bits = self.load_from(address, Mode::I16);
                self.on_registers(ops::TO_SSE, mode, Width::Long, &[bits])
            }
            _ => {
                let (op, width) = if Class::of(mode) == Class::General {
                    (ops::LOAD, Width::of(mode))
                } else {
                    (ops::FLOAD, sse_move_width(mode))
                };
                self.instruction(op, mode, width, None, Source::Memory(address))
            }
        }
    }

    fn ordered_load(&mut self, node: NodeId) {
        let unused = match self.graph.attr(node).bits {
            ..=1 => Mode::I8,
            2..=3 => Mode::I16,
            4..=7 => Mode::I32,
            8..=15 => Mode::I64,
            bytes => Mode::I64.with_bytes(1 << bytes.min(self.graph.header().features.vector_bytes().into()).ilog2()),
        };
        let mode = self.graph.find_proj(node, 1).map_or(unused, |result| self.graph.mode(result));
        let address = self.address(self.graph.operand(node, 0));
        let value = self.load_from(address, mode);
        self.on_registers(ops::VOLATILE, Mode::None, Form::QUAD, &[value]);
        self.define_result(node, 1, value);
    }

    fn store(&mut self, node: NodeId) {
        let (pointer, value, access) =
            (self.graph.operand(node, 0), self.graph.operand(node, 1), self.graph.attr(node).access());
        let mode = self.graph.mode(value);
        if access.is_plain() && self.store_swapped(pointer, value).is_some() {
            return;
        }
        let address = self.address(pointer);
        if access.ordering == Ordering::Sequential && Class::of(mode) == Class::General {
            self.at_address(
                ops::XCHG,
                mode,
                Form { shape: Shape::ToMemory, ..Width::of(mode).into() },
                &[value],
                address,
            );
        } else if let Some((op, operand)) = self.update_in_place(pointer, value).filter(|_| access.is_plain()) {
            self.on_memory(op, Width::of(mode), address, self.immediate_or_register(operand));
        } else {
            self.store_to(address, value, mode);
            if access.ordering == Ordering::Sequential {
                self.on_registers(ops::MFENCE, Mode::None, Form::QUAD, &[]);
            }
        }
    }

    /// The instruction and other operand, if a value is what a pointer points at combined with something.
    fn update_in_place(&self, pointer: NodeId, value: NodeId) -> Option<(Op, NodeId)> {
        let op =
            two_address_op(self.graph.op(value)).filter(|_| self.owns(value) && !self.graph.mode(value).is_vector())?;
        let orders = 1 + usize::from(self.graph.has(value, OpFlags::COMMUTATIVE));
        let mut pairs = self.graph.pair(value).both_orders().into_iter().take(orders);
        pairs
            .find(|pair| self.can_fold(pair.left) && self.graph.operand(pair.left, 0) == pointer)
            .map(|pair| (op, pair.right))
    }

    pub(super) fn store_to(&mut self, address: Address, value: NodeId, mode: Mode) {
        if let Some(vector) =
            self.graph.unary(value, Op::EXTRACT).filter(|_| mode.bits() >= 32 && self.graph.attr(value).bits == 0)
        {
            let (first_lane, width) =
                (Source::Register(holder(self.graph, vector)), if mode.bits() == 32 { Mode::F32 } else { Mode::F64 });
            self.on_memory(ops::FSTORE, Width::of(width), address, first_lane);
            return;
        }
        let bits = self.graph.signed_constant(value).filter(|_| mode.bits() <= 64);
        if let Some(immediate) = bits.and_then(|bits| i32::try_from(bits).ok()) {
            self.on_memory(ops::STORE, Width::of_bytes(mode.bytes()), address, Source::Immediate(immediate));
            return;
        }
        let (op, width, value) = match (mode, Class::of(mode)) {
            (Mode::F80, _) => {
                self.x87_push(value);
                return self.x87_access(ops::X87_STORE, mode, address);
            }
            (Mode::F16, _) => {
                (ops::STORE, Width::Word, self.on_registers(ops::FROM_SSE, Mode::I32, Width::Long, &[value]))
            }
            (_, Class::General) => (ops::STORE, Width::of(mode), value),
            (_, Class::Sse) => (ops::FSTORE, sse_move_width(mode), value),
        };
        self.on_memory(op, width, address, Source::Register(value));
    }

    fn atomic(&mut self, node: NodeId) {
        let operand = self.graph.operand(node, 1);
        let mode = self.graph.mode(operand);
        if Class::of(mode) != Class::General || mode == Mode::I128 {
            return self.reject(node);
        }
        let form = Form { shape: Shape::ToMemory, ..Width::of(mode).into() };
        let address = self.address(self.graph.operand(node, 0));
        let update = (self.graph.op(node) == Op::ATOMIC).then(|| Update::from_number(self.graph.attr(node).bits));
        let old = match update {
            Some(Update::Exchange) => self.at_address(ops::XCHG, mode, form, &[operand], address),
            Some(Update::Add) => self.at_address(ops::XADD, mode, form, &[operand], address),
            Some(Update::Sub) => {
                let negated = self.on_registers(ops::NEG, mode, form.width.at_least_long(), &[operand]);
                self.at_address(ops::XADD, mode, form, &[negated], address)
            }
            Some(bitwise) => {
                let tuple =
                    self.at_address(ops::UPDATE_LOOP, Mode::Tuple, form.with(bitwise as i32), &[operand], address);
                self.result(tuple, 0, mode)
            }
            None => {
                let tuple =
                    self.at_address(ops::CMPXCHG, Mode::Tuple, form, &[operand, self.graph.operand(node, 2)], address);
                self.result(tuple, 0, mode)
            }
        };
        self.define_result(node, 1, old);
    }
}

/// The variant of FLoad and FStore that moves a value of this mode.
pub fn sse_move_width(mode: Mode) -> Width {
    if mode.bits() > 64 { Width::Quad } else { Width::of(mode) }
}
