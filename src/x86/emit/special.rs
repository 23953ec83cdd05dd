//! The nodes that are not one instruction of the op table.

use iced_x86::{Code, Instruction, OpKind, Register as Iced};

use super::{
    Emitter,
    calls::Transfer,
    encode::{Operand, indexed, variant, with_condition},
};
use crate::{
    ir::{Index, NodeId, Op, Register, Update},
    x86::{
        demands::form,
        form::{Condition, Form, Shape, Width},
        ops::{self, Layout, Row, Traits},
        registers::{RAX, RBP, RCX, RDX, RSP},
    },
};

impl Emitter<'_, '_> {
    /// Any node but a terminator. `keeps_flags` says whether a later one reads the flags as they are now.
    pub(super) fn node(&mut self, node: NodeId, keeps_flags: bool) {
        let (op, form, result) = (self.graph.op(node), form(self.graph, node), self.register_of(node));
        let row = Row::of(op);
        match op {
            Op::START | Op::KEEP | ops::ENTRY | ops::FRAME | ops::UNDEF | ops::VOLATILE => {}
            Op::COPY => self.copy_value(node, self.graph.input(node, 0)),
            Op::PERM => self.perm(node),
            Op::SPILL => self.spill(node),
            Op::RELOAD => self.reload(node),
            ops::CONST => self.constant(result, self.graph.attr(node).bits, keeps_flags),
            ops::FZERO => self.clear_sse(result),
            ops::TYPE_ID => {
                let symbol = self.graph.attr(node).symbol.map(|slot| slot.index() as u32);
                let selector = self.exception_types.insert_full(symbol).0 + 1;
                self.constant(result, selector as u64, keeps_flags);
            }
            ops::ADD if matches!(form.shape, Shape::Registers | Shape::Immediate) => self.add(node, form),
            ops::CALL => self.call(node, Transfer::Call),
            ops::INSTRUCTION => self.instruction(node, form),
            ops::FLOAD if self.graph.mode(node).is_wide() => {
                let address = self.address(node, form);
                self.load_vector(result, address, self.graph.mode(node).bytes());
            }
            ops::FSTORE if form.width == Width::Quad => {
                let (address, value) = (self.address(node, form), self.graph.input(node, 0));
                self.store_vector(address, self.register_of(value), self.graph.mode(value).bytes().max(16));
            }
            ops::ASM_TEXT => self.assembly_text(node),
            ops::ASM => self.assembly_statement(node),
            ops::TLS_CALL => self.tls_call(node),
            ops::SET_JUMP => self.set_jump(),
            ops::LONG_JUMP => {
                [(RCX, 8), (RBP, 0), (RSP, 16)]
                    .into_iter()
                    .for_each(|(to, at)| self.op(Code::Mov_r64_rm64, &[Operand::quad(to), Operand::memory(RAX, at)]));
                self.branch_to_register(Transfer::Jump, RCX, false);
            }
            ops::ALLOCA => self.alloca(result),
            ops::READ_REGISTER => self.copy(result, Register(form.immediate as u8 % 16)),
            ops::SET_STACK => self.copy(RSP, self.input_register(node, 0)),
            ops::COPY_BYTES => self.prefixed(Code::Movsb_m8_m8, &[], |instruction| {
                instruction.set_op0_kind(OpKind::MemoryESRDI);
                instruction.set_op1_kind(OpKind::MemorySegRSI);
                instruction.set_has_rep_prefix(true);
            }),
            ops::SET => self.op(with_condition(Code::Seto_rm8, 1, form), &[Operand::register(result, Width::Byte)]),
            ops::MOVE_IF => {
                let skip = self.assembler.new_label();
                self.assembler.jump(form.condition.map(|condition| condition.negated()), skip);
                self.copy_value(node, self.graph.input(node, 1));
                self.assembler.bind(skip);
            }
            ops::MUL_WIDE | ops::UMUL_WIDE | ops::DIV | ops::UDIV => {
                match op {
                    ops::DIV => self.op(if form.width == Width::Quad { Code::Cqo } else { Code::Cdq }, &[]),
                    ops::UDIV => self.constant(RDX, 0, false),
                    _ => {}
                }
                self.op(variant(row.plain, form.width), &[Operand::register(self.input_register(node, 1), form.width)]);
            }
            ops::XCHG | ops::XADD | ops::CMPXCHG => {
                let value = self.input_register(node, usize::from(op == ops::CMPXCHG));
                self.atomic(op, node, value);
            }
            ops::SHLX | ops::SHRX | ops::SARX => {
                let registers = [result, self.input_register(node, 0), self.input_register(node, 1)];
                self.op(variant(row.plain, form.width), &registers.map(|it| Operand::register(it, form.width)));
            }
            ops::UPDATE_LOOP => self.update_loop(node, form),
            ops::X87_ADD | ops::X87_SUB | ops::X87_MUL | ops::X87_DIV => {
                self.op(row.plain[0], &[Iced::ST1, Iced::ST0].map(Operand::Register))
            }
            ops::X87_COMPARE => {
                self.op(Code::Fucomip_st0_sti, &[Iced::ST0, Iced::ST1].map(Operand::Register));
                self.op(Code::Fstp_sti, &[Operand::Register(Iced::ST0)]);
            }
            _ if row.layout != Layout::Special => self.tabulated(node),
            _ => self.error = Some(format!("{} is not a machine op", self.graph.info(node).name)),
        }
    }

    /// Whether an Add is an `add`, which sets the flags, and not a `lea`.
    pub(super) fn adds_in_place(&self, node: NodeId) -> bool {
        self.graph.inputs(node).any(|input| self.graph.register(input) == self.graph.register(node))
    }

    fn add(&mut self, node: NodeId, form: Form) {
        let (result, left) = (self.register_of(node), self.input_register(node, 0));
        let right = (form.shape == Shape::Registers).then(|| self.input_register(node, 1));
        let sized = |register| Operand::register(register, form.width);
        match right {
            _ if result == left => self.tabulated(node),
            Some(right) if result == right => {
                self.op(variant(Row::of(ops::ADD).plain, form.width), &[sized(result), sized(left)])
            }
            _ => {
                let sum = Operand::Memory(indexed(Some(left), right.map(|right| (right, 1)), form.immediate), None);
                self.op(variant(Row::of(ops::LEA).plain, form.width), &[sized(result), sum]);
            }
        }
    }

    fn set_jump(&mut self) {
        let (resume, done) = (self.assembler.new_label(), self.assembler.new_label());
        self.assembler.address_in_rcx(resume);
        [(RBP, 0), (RCX, 8), (RSP, 16)]
            .into_iter()
            .for_each(|(from, at)| self.op(Code::Mov_rm64_r64, &[Operand::memory(RAX, at), Operand::quad(from)]));
        self.constant(RAX, 0, false);
        self.assembler.jump(None, done);
        self.assembler.bind(resume);
        self.mark_indirect_target();
        self.constant(RAX, 1, false);
        self.assembler.bind(done);
    }

    fn atomic(&mut self, op: Op, node: NodeId, value: Register) {
        let (row, form) = (Row::of(op), form(self.graph, node));
        let operands = [self.address(node, form), Operand::register(value, form.width)];
        self.prefixed(variant(row.to_memory, form.width), &operands, |instruction: &mut Instruction| {
            instruction.set_has_lock_prefix(row.has(Traits::LOCKED));
        });
    }

    /// The bitwise updates have no instruction that returns the old value, so they compare and swap until it works.
    fn update_loop(&mut self, node: NodeId, form: Form) {
        let combine = match Update::from_number(form.immediate as u64) {
            Update::And => Code::And_r64_rm64,
            Update::Or => Code::Or_r64_rm64,
            _ => Code::Xor_r64_rm64,
        };
        let (again, address) = (self.assembler.new_label(), self.address(node, form));
        self.op(
            variant(Row::of(ops::LOAD).plain, form.width),
            &[Operand::register(RAX, form.width.at_least_long()), address],
        );
        self.assembler.bind(again);
        self.copy(RDX, RAX);
        self.op(combine, &[Operand::quad(RDX), Operand::quad(self.input_register(node, 0))]);
        self.atomic(ops::CMPXCHG, node, RDX);
        self.assembler.jump(Some(Condition::NotEqual), again);
    }
}
