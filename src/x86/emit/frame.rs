//! The stack frame: its layout, and the code that builds it and takes it down.
//!
//! From the top: the return address, saved registers, the canary, stack variables, spill slots, arguments for calls.
//! In a frame that is realigned for its contents, all below the saved registers moves down with the stack pointer.

use firn_schema::{CallingConvention, CodegenFlags, MachineValue, RelocationTarget, UnwindStep};
use iced_x86::{Code, MemoryOperand, Register as Iced};

use super::{Emitter, calls::Transfer, encode::Operand};
use crate::{
    ir::{Attributes, GraphView, Header, NodeFlags, NodeId, NodeMap, Op, Register},
    x86::{
        abi,
        allocate::SpillSlot,
        demands::{Convention, form, results},
        form::{Condition, Width},
        ops::{self, Row, Traits},
        registers::{Class, R10, R11, RAX, RBP, RSP, RegisterSet, SCRATCH},
        select::MAX_ALIGNMENT,
    },
};

const RED_ZONE: u64 = 128;
const PAGE: i32 = 4096;
/// Offsets within a frame must fit 32 bits with room to spare.
const MAX_FRAME: u64 = 1 << 30;
/// Where the thread control block keeps the stack protector's secret.
const CANARY_OFFSET: i64 = 0x28;

#[derive(Default)]
pub struct Frame {
    has_pointer: bool,
    /// The registers that the code may write.
    pub used: RegisterSet,
    /// The general registers that are pushed.
    saved: RegisterSet,
    /// The SSE registers that are saved, and the depth of the first.
    saved_vectors: (RegisterSet, i32),
    pub moves_stack: bool,
    /// From the frame's address, just above the return address, down to the stack pointer.
    size: i32,
    pub outgoing: i32,
    /// The alignment that the stack pointer is forced to.
    realignment: Option<i32>,
    /// Whether variables and slots are found from the realigned stack pointer.
    is_shifted: bool,
    has_canary: bool,
    /// How far below the frame's address each object and each spill area begins.
    depths: NodeMap<i32>,
    spill_depths: [i32; SpillSlot::AREAS],
    /// Room for one value while slots are exchanged.
    pub spare_depth: i32,
}

impl Frame {
    pub fn new(graph: &GraphView) -> Result<Frame, &'static str> {
        let &Header { attributes, codegen, ref signature, .. } = graph.header();
        let mut frame = Frame {
            has_pointer: attributes.contains(Attributes::FRAME_POINTER),
            realignment: attributes.contains(Attributes::REALIGN_STACK).then_some(16),
            has_canary: attributes.contains(Attributes::STACK_PROTECTOR),
            ..Frame::default()
        };
        let (mut objects, mut spill_counts, mut has_slot_phis) = (Vec::new(), [0u64; SpillSlot::AREAS], false);
        // A retpoline pushes a return address.
        let mut is_leaf = !frame.has_canary
            && !attributes.intersects(Attributes::NO_RED_ZONE | Attributes::FRAME_POINTER)
            && !codegen.contains(CodegenFlags::RETPOLINE)
            && signature.convention != CallingConvention::Win64;
        for &block in &graph.schedule().blocks {
            for node in graph.phis(block).chain(graph.schedule().nodes[block].iter().copied()) {
                let op = graph.op(node);
                frame.used |= graph.register(node).into_iter().collect();
                if op == Op::PERM || Row::of(op).has(Traits::FIXED | Traits::IMPLICIT) {
                    frame.used |= results(graph, node).into_iter().filter_map(|proj| graph.register(proj)).collect();
                    frame.used |=
                        Convention::of(graph, node).map_or(RegisterSet::EMPTY, |convention| convention.blocked());
                    is_leaf &=
                        !Row::of(op).has(Traits::FIXED) || matches!(op, ops::ENTRY | ops::RETURN | ops::TAIL_CALL);
                }
                if SpillSlot::is_value(graph, node) {
                    let SpillSlot { area, number } = SpillSlot::of(graph, node);
                    spill_counts[area] = spill_counts[area].max(u64::from(number) + 1);
                    has_slot_phis |= op == Op::PHI;
                } else if op == ops::FRAME {
                    objects.push(node);
                } else if matches!(op, ops::ALLOCA | ops::SET_STACK) {
                    frame.moves_stack = true;
                } else if op == ops::CALL {
                    let call = form(graph, node);
                    frame.outgoing = frame.outgoing.max(call.displacement);
                    frame.realignment = frame.realignment.max((call.immediate != 0).then_some(call.immediate));
                }
            }
        }
        let widest_slot = (0..SpillSlot::AREAS).rfind(|&area| spill_counts[area] > 0).map_or(8, |area| 8 << area);
        let wanted =
            objects.iter().map(|&object| graph.attr(object).extra).fold(widest_slot, u32::max).min(MAX_ALIGNMENT);
        // Slots are only faster if they are aligned, and selection has made sure of this for variables.
        frame.is_shifted = wanted > 16 && !frame.moves_stack && (frame.has_pointer || !frame.used.contains(RBP));
        let alignment = if frame.is_shifted { u64::from(wanted) } else { 16 };
        if frame.is_shifted {
            (frame.has_pointer, frame.realignment, is_leaf) = (true, frame.realignment.max(Some(wanted as i32)), false);
        }
        if frame.has_canary {
            frame.used |= [R10, R11].into_iter().collect();
        }
        if !(frame.used & Class::Sse.registers()).is_empty() || spill_counts.iter().any(|&count| count > 0) {
            frame.used |= SCRATCH.into();
        }
        let saved = (frame.used & abi::preserved(signature)) - frame.has_pointer.then_some(RBP).into_iter().collect();
        let saved_vectors = saved & Class::Sse.registers();
        frame.saved = saved - saved_vectors;

        let mut depth = frame.pushed() as u64 + if frame.has_canary { 8 } else { 0 };
        let mut reserve = |size: u64, align: u64| {
            depth = depth.saturating_add(size).min(2 * MAX_FRAME).next_multiple_of(if size == 0 { 1 } else { align });
            depth as i32
        };
        // An array that overflows must reach the canary before any other variable. Otherwise the smallest go last,
        // within short reach of the stack pointer.
        let classes = [NodeFlags::BUFFER, NodeFlags::ARRAY];
        let key = |object| (classes.map(|class| graph.flags(object).contains(class)), graph.attr(object).bits);
        objects.sort_by_key(|&object| std::cmp::Reverse(key(object)));
        for object in objects {
            let attr = graph.attr(object);
            frame.depths[object] = reserve(attr.bits.max(1), u64::from(attr.extra).clamp(1, alignment));
        }
        frame.saved_vectors = (saved_vectors, reserve(16 * saved_vectors.len() as u64, 16));
        frame.spare_depth = reserve(if has_slot_phis { widest_slot.max(16).into() } else { 0 }, 8);
        for area in (0..SpillSlot::AREAS).rev() {
            frame.spill_depths[area] = reserve(spill_counts[area] * (8 << area), alignment.min(8 << area));
        }
        let outgoing = (frame.outgoing as u64).next_multiple_of(16);
        let size = (depth + outgoing).next_multiple_of(alignment);
        if size > MAX_FRAME {
            return Err("its stack frame is larger than the limit of 1 GiB");
        }
        frame.outgoing = outgoing as i32;
        frame.size = if is_leaf && depth - frame.pushed() as u64 <= RED_ZONE { frame.pushed() } else { size as i32 };
        Ok(frame)
    }

    /// The size of the return address and the saved registers.
    fn pushed(&self) -> i32 {
        8 * (1 + i32::from(self.has_pointer) + self.saved.len() as i32)
    }

    /// The bytes that the prologue takes.
    pub fn bytes(&self) -> u32 {
        self.size as u32 - 8
    }

    /// Each SSE register that is saved, with its depth.
    fn vector_places(&self) -> impl Iterator<Item = (Register, i32)> + use<> {
        let (registers, first) = self.saved_vectors;
        registers.iter().zip((0..).map(move |number| first - 16 * number))
    }

    pub fn is_empty(&self) -> bool {
        self.size == 8
    }

    /// Whether the prologue is worth putting off, and can be: it then changes only the stack and the flags.
    pub fn can_wait(&self) -> bool {
        !self.is_empty() && !self.has_pointer && self.realignment.is_none() && self.size <= PAGE
    }

    /// The register and offset for the place this far below the frame's address.
    pub fn at_depth(&self, depth: i32) -> (Register, i32) {
        if self.has_pointer && !(self.is_shifted && depth > self.pushed()) {
            (RBP, 16 - depth)
        } else {
            (RSP, self.size - depth)
        }
    }

    /// The address of the place this far below the frame's address, in terms that hold throughout the body.
    pub fn address_for_debugger(&self, depth: i32) -> MachineValue {
        if self.is_shifted { MachineValue::Stack(self.size - depth) } else { MachineValue::Frame(-depth) }
    }

    pub fn depth_of_slot(&self, slot: SpillSlot) -> i32 {
        self.spill_depths[slot.area] - (slot.number * slot.bytes()) as i32
    }

    /// The depth of a Frame node or a spill slot.
    pub fn depth_of(&self, graph: &GraphView, object: NodeId) -> i32 {
        if graph.op(object) == ops::FRAME {
            self.depths[object]
        } else {
            self.depth_of_slot(SpillSlot::of(graph, object))
        }
    }
}

/// DWARF's number for a register. The return address has 16, between the general and the SSE ones.
pub fn dwarf(register: Register) -> u8 {
    [0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(register.0)).copied().unwrap_or(register.0 + register.0 / 16)
}

impl Emitter<'_, '_> {
    fn unwind(&mut self, step: UnwindStep) {
        self.unwind.push((self.assembler.here(), step));
    }

    fn frame_address(&mut self, register: Register, offset: i32) {
        self.unwind(UnwindStep::FrameAddress { register: dwarf(register), offset });
    }

    pub(super) fn prologue(&mut self) {
        self.is_framed = true;
        let (has_pointer, pushed) = (self.frame.has_pointer, self.frame.pushed());
        let saved = has_pointer.then_some(RBP).into_iter().chain(self.frame.saved.iter());
        for (depth, register) in (2..).map(|count| 8 * count).zip(saved) {
            self.op(Code::Push_r64, &[Operand::quad(register)]);
            if !has_pointer || register == RBP {
                self.frame_address(RSP, depth);
            }
            self.unwind(UnwindStep::Saved { register: dwarf(register), offset: -depth });
            if has_pointer && register == RBP {
                self.copy(RBP, RSP);
                self.frame_address(RBP, 16);
            }
        }
        let room = self.frame.size - pushed;
        if room > PAGE && self.probes_stack() {
            self.op(Code::Lea_r64_m, &[Operand::quad(R11), Operand::memory(RSP, -room)]);
            if !has_pointer {
                self.frame_address(R11, self.frame.size);
            }
            self.probe_down_to(R11);
        } else if room == 8 {
            self.op(Code::Push_r64, &[Operand::quad(RAX)]);
        } else if room > 0 {
            self.with_immediate(ops::SUB, Width::Quad, Operand::quad(RSP), room);
        }
        if room > 0 && !has_pointer {
            self.frame_address(RSP, self.frame.size);
        }
        self.realign();
        for (register, depth) in self.frame.vector_places() {
            self.store_vector(self.at_depth(depth), register, 16);
        }
        if self.frame.has_canary {
            self.op(Code::Mov_r64_rm64, &[Operand::quad(R11), secret()]);
            self.op(Code::Mov_rm64_r64, &[self.at_depth(pushed + 8), Operand::quad(R11)]);
        }
    }

    /// Tells unwinders whether the frame stands in the code from here on, in a function that runs partly without it.
    pub(super) fn set_framed(&mut self, is_framed: bool) {
        match (std::mem::replace(&mut self.is_framed, is_framed), is_framed) {
            (true, false) => self.unwind(UnwindStep::RestoreState),
            (false, true) => {
                self.unwind(UnwindStep::RememberState);
                self.frame_address(RSP, self.frame.size);
                for (count, register) in (2..).zip(self.frame.saved.iter()) {
                    self.unwind(UnwindStep::Saved { register: dwarf(register), offset: -8 * count });
                }
            }
            _ => {}
        }
    }

    /// A prologue where the code leaves the blocks without a frame.
    pub(super) fn late_prologue(&mut self) {
        self.unwind(UnwindStep::RememberState);
        self.prologue();
    }

    fn realign(&mut self) {
        if let Some(align) = self.frame.realignment {
            self.with_immediate(ops::AND, Width::Quad, Operand::quad(RSP), -align);
        }
    }

    fn probes_stack(&self) -> bool {
        self.graph.header().attributes.contains(Attributes::PROBE_STACK)
    }

    /// Lowers the stack pointer to a register's value, touching each page on the way.
    fn probe_down_to(&mut self, bottom: Register) {
        let again = self.assembler.new_label();
        self.assembler.bind(again);
        self.op(Code::Or_rm64_imm8, &[Operand::memory(RSP, 0), Operand::Immediate(0)]);
        self.with_immediate(ops::SUB, Width::Quad, Operand::quad(RSP), PAGE);
        self.op(Code::Cmp_r64_rm64, &[Operand::quad(RSP), Operand::quad(bottom)]);
        self.assembler.jump(Some(Condition::Above), again);
        self.copy(RSP, bottom);
    }

    /// Takes the frame down, and lets `leave` append the instruction that ends the function.
    pub(super) fn epilogue(&mut self, leave: impl FnOnce(&mut Self)) {
        let Frame { has_pointer, saved, size, has_canary, .. } = self.frame;
        let pushed = self.frame.pushed();
        if has_canary {
            let smashed = *self.smashed.get_or_insert_with(|| self.assembler.new_label());
            self.op(Code::Mov_r64_rm64, &[Operand::quad(R10), secret()]);
            self.op(Code::Sub_r64_rm64, &[Operand::quad(R10), self.at_depth(pushed + 8)]);
            self.assembler.jump(Some(Condition::NotEqual), smashed);
        }
        if self.frame.is_empty() || !self.is_framed {
            return leave(self);
        }
        for (register, depth) in self.frame.vector_places() {
            self.load_vector(register, self.at_depth(depth), 16);
        }
        self.unwind(UnwindStep::RememberState);
        if has_pointer {
            self.op(Code::Lea_r64_m, &[Operand::quad(RSP), self.at_depth(pushed)]);
        } else if size > pushed {
            self.with_immediate(ops::ADD, Width::Quad, Operand::quad(RSP), size - pushed);
            self.frame_address(RSP, pushed);
        }
        let registers: smallvec::SmallVec<[Register; 6]> =
            has_pointer.then_some(RBP).into_iter().chain(saved.iter()).collect();
        for (count, &register) in registers.iter().enumerate().rev() {
            self.op(Code::Pop_r64, &[Operand::quad(register)]);
            if !has_pointer || register == RBP {
                self.frame_address(RSP, 8 + 8 * count as i32);
            }
        }
        leave(self);
        self.unwind(UnwindStep::RestoreState);
    }

    /// The code that an overwritten canary leads to.
    pub(super) fn report_smashed_stack(&mut self) {
        if let Some(label) = self.smashed {
            self.assembler.bind(label);
            self.call_symbol(Transfer::Call, RelocationTarget::StackCheckFail);
            self.op(Code::Ud2, &[]);
        }
    }

    /// Takes a register's count of bytes from the stack, and leaves their address in it.
    pub(super) fn alloca(&mut self, register: Register) {
        if self.probes_stack() {
            self.op(Code::Neg_rm64, &[Operand::quad(register)]);
            self.op(Code::Add_r64_rm64, &[Operand::quad(register), Operand::quad(RSP)]);
            self.probe_down_to(register);
        } else {
            self.op(Code::Sub_r64_rm64, &[Operand::quad(RSP), Operand::quad(register)]);
        }
        self.realign();
        self.op(Code::Lea_r64_m, &[Operand::quad(register), Operand::memory(RSP, self.frame.outgoing)]);
    }

    pub(super) fn at_depth(&self, depth: i32) -> Operand {
        let (base, offset) = self.frame.at_depth(depth);
        Operand::memory(base, offset)
    }
}

fn secret() -> Operand {
    Operand::Memory(MemoryOperand::new(Iced::None, Iced::None, 1, CANARY_OFFSET, 8, false, Iced::FS), None)
}
