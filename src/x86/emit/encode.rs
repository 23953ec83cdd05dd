//! Instructions from the rows of the op table.

use firn_schema::{PoolEntry, Relocation, RelocationKind, RelocationTarget};
use iced_x86::{Code, Instruction, MemoryOperand, OpKind, Register as Iced};
use smallvec::SmallVec;

use super::{
    Emitter,
    instruction::{vex_form, with_operands},
};
use crate::{
    ir::{Detail, Index, NodeId, Op, Register, TargetFeatures},
    x86::{
        demands::{form, has_three_operands},
        form::{Base, Form, Shape, Width},
        ops::{self, Layout, Row, Size, Traits},
        registers::{Class, RSP},
    },
};

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Iced),
    /// With what the linker must fill in, if anything.
    Memory(MemoryOperand, Option<(RelocationKind, RelocationTarget, i32)>),
    Immediate(i64),
    /// The memory that `rdi` points at, for an instruction that can have no other.
    AtRdi,
}

fn sized(register: Register, width: Width) -> Iced {
    let number = u32::from(register.0 % 16);
    match (Class::holding(register), width) {
        (Class::Sse, _) => Iced::XMM0 + number,
        // The four high-byte registers come in between.
        (_, Width::Byte) => Iced::AL + if number < 4 { number } else { number + 4 },
        (_, Width::Word) => Iced::AX + number,
        (_, Width::Long) => Iced::EAX + number,
        (_, Width::Quad) => Iced::RAX + number,
    }
}

impl Operand {
    pub fn register(register: Register, width: Width) -> Operand {
        Operand::Register(sized(register, width))
    }

    pub fn quad(register: Register) -> Operand {
        Operand::register(register, Width::Quad)
    }

    /// A vector register at a size of 16, 32 or 64 bytes.
    pub fn vector(register: Register, bytes: u32) -> Operand {
        let first = match bytes {
            64 => Iced::ZMM0,
            32 => Iced::YMM0,
            _ => Iced::XMM0,
        };
        Operand::Register(first + u32::from(register.0 % 16))
    }

    pub fn memory(base: Register, displacement: i32) -> Operand {
        Operand::Memory(indexed(Some(base), None, displacement), None)
    }
}

pub fn indexed(base: Option<Register>, index: Option<(Register, u8)>, displacement: i32) -> MemoryOperand {
    let quad = |register| sized(register, Width::Quad);
    let size = if base.is_none() { 8 } else { u32::from(displacement != 0) };
    let (index, scale) = index.map_or((Iced::None, 1), |(index, scale)| (quad(index), scale.into()));
    MemoryOperand::new(base.map_or(Iced::None, quad), index, scale, displacement.into(), size, false, Iced::None)
}

/// The variant for a width, of a list that may have only one.
pub fn variant(codes: &[Code], width: Width) -> Code {
    match codes {
        &[only] => only,
        _ => codes.get(width as usize).copied().unwrap_or(Code::INVALID),
    }
}

/// The common instructions that are a byte shorter if they work on `al`, `eax` or `rax`.
fn for_accumulator(code: Code) -> Code {
    use Code::*;
    match code {
        Add_rm8_imm8 => Add_AL_imm8,
        Add_rm32_imm32 => Add_EAX_imm32,
        Add_rm64_imm32 => Add_RAX_imm32,
        And_rm8_imm8 => And_AL_imm8,
        And_rm32_imm32 => And_EAX_imm32,
        Cmp_rm8_imm8 => Cmp_AL_imm8,
        Cmp_rm32_imm32 => Cmp_EAX_imm32,
        Cmp_rm64_imm32 => Cmp_RAX_imm32,
        Test_rm8_imm8 => Test_AL_imm8,
        Test_rm32_imm32 => Test_EAX_imm32,
        other => other,
    }
}

/// A code of a family that has `stride` entries for each condition.
pub fn with_condition(first: Code, stride: usize, form: Form) -> Code {
    Code::try_from(first as usize + stride * form.condition.map_or(0, |condition| condition as usize % 16))
        .unwrap_or(Code::INVALID)
}

/// The instruction with these operands. iced works out the kind of an immediate from the code.
fn instruction(code: Code, operands: &[Operand]) -> Result<Instruction, iced_x86::IcedError> {
    use Operand::{Immediate, Memory, Register};
    match *operands {
        _ if operands.is_empty() || code == Code::INVALID => {
            // The caller adds the operands that are not of these kinds, and the encoder refuses an invalid code.
            let mut instruction = Instruction::default();
            instruction.set_code(code);
            Ok(instruction)
        }
        [Register(a)] => Instruction::with1(code, a),
        [Memory(a, _)] => Instruction::with1(code, a),
        [Register(a), Register(b)] => Instruction::with2(code, a, b),
        [Register(a), Memory(b, _)] => Instruction::with2(code, a, b),
        [Memory(a, _), Register(b)] => Instruction::with2(code, a, b),
        [Register(a), Immediate(b)] if code == Code::Mov_r64_imm64 => Instruction::with2(code, a, b),
        [Register(a), Immediate(b)] => Instruction::with2(code, a, b as i32),
        [Memory(a, _), Immediate(b)] => Instruction::with2(code, a, b as i32),
        [Register(a), Register(b), Register(c)] => Instruction::with3(code, a, b, c),
        [Register(a), Register(b), Immediate(c)] => Instruction::with3(code, a, b, c as i32),
        [Register(a), Memory(b, _), Immediate(c)] => Instruction::with3(code, a, b, c as i32),
        _ => with_operands(code, operands),
    }
}

impl Emitter<'_, '_> {
    pub(super) fn op(&mut self, code: Code, operands: &[Operand]) {
        self.prefixed(code, operands, |_| {});
    }

    pub(super) fn prefixed(&mut self, code: Code, operands: &[Operand], add_prefix: impl FnOnce(&mut Instruction)) {
        match self.graph.header().features.contains(TargetFeatures::AVX).then(|| vex_form(code, operands)).flatten() {
            Some((code, operands)) => self.encode(code, &operands, add_prefix),
            None => self.encode(code, operands, add_prefix),
        }
    }

    /// Appends just this encoding.
    pub(super) fn encode(&mut self, code: Code, operands: &[Operand], add_prefix: impl FnOnce(&mut Instruction)) {
        let start = self.assembler.here();
        let encoded = instruction(code, operands).and_then(|mut instruction| {
            add_prefix(&mut instruction);
            self.assembler.encode(&instruction)
        });
        let len = match encoded {
            Ok(len) => len,
            Err(error) => {
                self.error.get_or_insert_with(|| format!("{code:?} cannot be encoded: {error}"));
                return;
            }
        };
        for operand in operands {
            if let &Operand::Memory(memory, Some((kind, target, addend))) = operand {
                let field = self.assembler.displacement_offset();
                let to_end = if memory.base == Iced::RIP { (len - field) as i64 } else { 0 };
                self.relocations.push((
                    start.plus(field),
                    Relocation { offset: 0, kind, target, addend: i64::from(addend) - to_end },
                ));
            }
        }
    }

    /// A call or jump whose 32-bit distance the linker fills in.
    pub(super) fn branch_to_symbol(&mut self, code: Code, kind: RelocationKind, target: RelocationTarget) {
        self.relocations.push((self.assembler.here().plus(1), Relocation { offset: 0, kind, target, addend: -4 }));
        self.prefixed(code, &[], |instruction| instruction.set_op0_kind(OpKind::NearBranch64));
    }

    pub(super) fn with_immediate(&mut self, op: Op, width: Width, first: Operand, immediate: i32) {
        use Code::{Dec_rm8, Dec_rm16, Dec_rm32, Dec_rm64, Inc_rm8, Inc_rm16, Inc_rm32, Inc_rm64};
        // These are a byte shorter, and nothing reads the carry flag of an Add.
        match (op, immediate) {
            (ops::ADD, 1) => return self.op(variant(&[Inc_rm8, Inc_rm16, Inc_rm32, Inc_rm64], width), &[first]),
            (ops::ADD, -1) => return self.op(variant(&[Dec_rm8, Dec_rm16, Dec_rm32, Dec_rm64], width), &[first]),
            _ => {}
        }
        let row = Row::of(op);
        let is_short = !row.short_immediate.is_empty() && i8::try_from(immediate).is_ok();
        let mut code = variant(if is_short { row.short_immediate } else { row.immediate }, width);
        if matches!(first, Operand::Register(Iced::AL | Iced::EAX | Iced::RAX)) {
            code = for_accumulator(code);
        }
        self.op(code, &[first, Operand::Immediate(immediate.into())]);
    }

    pub(super) fn register_of(&self, value: NodeId) -> Register {
        self.graph.register(value).unwrap_or(RSP)
    }

    pub(super) fn input_register(&self, node: NodeId, position: usize) -> Register {
        self.register_of(self.graph.input(node, position))
    }

    pub(super) fn symbol_of(&self, node: NodeId) -> Option<RelocationTarget> {
        self.graph.attr(node).symbol.map(|slot| RelocationTarget::Slot(slot.index() as u32))
    }

    /// A node's memory operand.
    pub(super) fn address(&mut self, node: NodeId, form: Form) -> Operand {
        let (graph, count) = (self.graph, self.graph.input_count(node));
        let index = (form.scale != 0).then(|| (self.input_register(node, count - 1), form.scale));
        let base_input = || graph.input(node, count - form.address_inputs());
        let from = |(base, offset): (Register, i32)| {
            Operand::Memory(indexed(Some(base), index, offset.wrapping_add(form.displacement)), None)
        };
        let relative = |kind, target: Option<RelocationTarget>, addend| {
            Operand::Memory(MemoryOperand::with_base(Iced::RIP), target.map(|target| (kind, target, addend)))
        };
        match form.base {
            Base::None => Operand::Memory(indexed(None, index, form.displacement), None),
            Base::Register => from((self.register_of(base_input()), 0)),
            Base::Frame => from(self.frame.at_depth(self.frame.depth_of(graph, base_input()))),
            Base::Outgoing => from((RSP, 0)),
            Base::Incoming => from(self.frame.at_depth(0)),
            Base::Symbol => relative(RelocationKind::Pc32, self.symbol_of(node), form.displacement),
            Base::Got => relative(RelocationKind::GotLoad, self.symbol_of(node), 0),
            Base::GotThreadOffset => relative(RelocationKind::GotThreadOffset, self.symbol_of(node), 0),
            Base::Pool => relative(RelocationKind::Pc32, self.pooled_constant(node), 0),
            Base::Table => {
                relative(RelocationKind::Pc32, Some(RelocationTarget::Pool(self.table_entry(form.displacement))), 0)
            }
            Base::Thread => Operand::Memory(
                MemoryOperand { segment_prefix: Iced::FS, ..indexed(None, None, form.displacement) },
                None,
            ),
            Base::ThreadOffset => {
                let memory = MemoryOperand { displ_size: 8, ..indexed(Some(self.register_of(base_input())), None, 0) };
                Operand::Memory(memory, self.symbol_of(node).map(|target| (RelocationKind::ThreadOffset, target, 0)))
            }
        }
    }

    fn pooled_constant(&mut self, node: NodeId) -> Option<RelocationTarget> {
        let id = self.graph.attr(node).detail?;
        let Detail::Words(words) = self.graph.detail(id) else { return None };
        let entry = *self.pooled_constants[id].get_or_insert_with(|| {
            self.pool.push(PoolEntry::Constant(words.iter().flat_map(|word| word.to_le_bytes()).collect()));
            self.pool.len() as u32 - 1
        });
        Some(RelocationTarget::Pool(entry))
    }

    /// The pool entry of a jump table, which is filled once offsets are known.
    pub(super) fn table_entry(&mut self, number: i32) -> u32 {
        *self.table_entries.entry(number).or_insert_with(|| {
            self.pool.push(PoolEntry::JumpTable(Vec::new()));
            self.pool.len() as u32 - 1
        })
    }

    /// An op whose row says everything.
    pub(super) fn tabulated(&mut self, node: NodeId) {
        let (op, form) = (self.graph.op(node), form(self.graph, node));
        let row = Row::of(op);
        let result = self.graph.register(node).filter(|_| row.layout == Layout::Unary);
        let input_count =
            self.graph.input_count(node) - if form.shape.has_address() { form.address_inputs() } else { 0 };
        let mut operands = SmallVec::<[Operand; 3]>::new();
        if form.shape.writes_memory() {
            operands.push(self.address(node, form));
        }
        let mut push_register = |register| {
            let width = match row.sizes.get(operands.len()) {
                Some(Size::Long) if op == ops::LOAD => form.width.at_least_long(),
                Some(Size::Own) => form.width,
                Some(Size::Byte) => Width::Byte,
                Some(Size::Long) => Width::Long,
                Some(Size::Quad) => Width::Quad,
                None => return,
            };
            operands.push(Operand::register(register, width));
        };
        result.into_iter().for_each(&mut push_register);
        (0..input_count).for_each(|position| push_register(self.input_register(node, position)));
        if form.shape == Shape::Memory {
            operands.push(self.address(node, form));
        }
        if has_three_operands(self.graph, node) {
            operands.insert(0, Operand::quad(self.register_of(node)));
        }
        if let Some(result) = result
            .filter(|&result| row.has(Traits::MERGES) && (input_count == 0 || self.input_register(node, 0) != result))
        {
            self.clear_sse(result);
        }
        let codes = match form.shape {
            Shape::Immediate if operands.len() == 2 => {
                operands.push(Operand::Immediate(form.immediate.into()));
                row.immediate
            }
            Shape::Immediate | Shape::ImmediateToMemory => {
                return self.with_immediate(op, form.width, operands[0], form.immediate);
            }
            Shape::ToMemory => row.to_memory,
            _ if op == ops::MUL_BY && i8::try_from(form.immediate).is_ok() => row.short_immediate,
            _ => row.plain,
        };
        if row.has(Traits::IMMEDIATE) {
            operands.push(Operand::Immediate(form.immediate.into()));
        }
        self.op(with_condition(variant(codes, form.width), 3, form), &operands);
    }
}
