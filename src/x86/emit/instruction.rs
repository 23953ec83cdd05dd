//! Encodes the generic Instruction, and gives the SSE instructions of a function with AVX their VEX forms.
//!
//! Mask registers are not allocated. A mask lives in a general register, and is moved to or from one for each instruction.

use iced_x86::{Code, EncodingKind, Instruction, OpKind, Register as Iced, RoundingControl};
use smallvec::SmallVec;

use super::{Emitter, encode::Operand};
use crate::{
    ir::{Masking, NodeId, Register, Rounding, TargetFeatures},
    x86::{
        encodings::{Encoding, Slot},
        form::{Form, Variant, Width},
        op_codes::{Abilities, abilities, memory_bytes},
        registers::{RDI, SCRATCH},
    },
};

const WRITE_MASK: Iced = Iced::K1;
const MASK_OPERAND: Iced = Iced::K2;

type Operands = SmallVec<[Operand; 5]>;

/// The VEX encoding for a legacy one with these operands. Where that takes one more, the destination is also a source.
pub fn vex_form(code: Code, operands: &[Operand]) -> Option<(Code, Operands)> {
    let is_sse = operands.iter().any(|operand| matches!(operand, Operand::Register(register) if register.is_xmm()));
    let legacy = (is_sse && code.encoding() == EncodingKind::Legacy).then(|| Encoding::of(code))??;
    let takes = |twin: &Encoding, operands: &[Operand]| {
        let fits = |(position, (&slot, operand)): (usize, (&Slot, &Operand))| match (slot, *operand) {
            (Slot::Vector(16), Operand::Register(register)) => register.is_xmm(),
            (Slot::General(width), Operand::Register(register)) => {
                register.is_gpr() && register.size() == 1 << width as u8
            }
            (_, Operand::Memory(..)) => twin.memory == Some(position) && memory_bytes(twin.code) == memory_bytes(code),
            _ => false,
        };
        twin.has_immediate == legacy.has_immediate
            && operands.len() == twin.slots.len() + usize::from(twin.has_immediate)
            && twin.slots.iter().zip(operands).enumerate().all(fits)
    };
    [operands.into(), operands[..1].iter().chain(operands).copied().collect::<Operands>()]
        .into_iter()
        .find_map(|operands| Some((legacy.vex_twins().find(|twin| takes(twin, &operands))?.code, operands)))
}

impl Emitter<'_, '_> {
    pub(super) fn instruction(&mut self, node: NodeId, form: Form) {
        let variant = Variant::unpack(form.immediate);
        let allowed = Encoding::of(variant.code).filter(|it| self.graph.header().features.contains(it.features));
        if allowed.and_then(|encoding| self.encode_variant(node, form, variant, encoding)).is_none() {
            self.error.get_or_insert_with(|| format!("{:?} does not suit its operands or this function", variant.code));
        }
    }

    fn encode_variant(&mut self, node: NodeId, form: Form, variant: Variant, encoding: &Encoding) -> Option<()> {
        let count = self.graph.input_count(node).checked_sub(form.address_inputs())?;
        let mut registers: SmallVec<[Register; 4]> =
            (0..count).map(|position| self.input_register(node, position)).collect();
        if variant.masking != Masking::None {
            self.move_mask(Operand::Register(WRITE_MASK), registers.pop()?);
        }
        let result = self.graph.register(node).filter(|_| !variant.is_tied);
        let mut registers = result.into_iter().chain(registers);
        let mut operands = Operands::new();
        for (position, &slot) in encoding.slots.iter().enumerate() {
            operands.push(match slot {
                _ if form.shape.has_address() && encoding.memory == Some(position) => {
                    self.memory_operand(node, form, slot)
                }
                Slot::General(width) => Operand::register(registers.next()?, width),
                // An AVX2 gather clears its mask, so it gets a copy.
                Slot::Vector(bytes) if position == 2 && encoding.index_bytes().is_some() => {
                    self.copy_vector(SCRATCH, registers.next()?, bytes);
                    Operand::vector(SCRATCH, bytes)
                }
                Slot::Vector(bytes) => Operand::vector(registers.next()?, bytes),
                Slot::Mask => {
                    let register = registers.next()?;
                    if position != 0 {
                        self.move_mask(Operand::Register(MASK_OPERAND), register);
                    }
                    Operand::Register(MASK_OPERAND)
                }
                Slot::Memory | Slot::Indexed(_) => return None,
            });
        }
        operands.extend(encoding.has_immediate.then_some(Operand::Immediate(variant.immediate.into())));
        if encoding.implicit_inputs == [RDI] {
            operands.insert(0, Operand::AtRdi);
        }
        self.encode(variant.code, &operands, |instruction| decorate(instruction, variant));
        if let Some(result) = result.filter(|_| encoding.slots.first() == Some(&Slot::Mask)) {
            let (code, width) = self.mask_move([Code::VEX_Kmovw_r32_kr, Code::VEX_Kmovq_r64_kr]);
            self.op(code, &[Operand::register(result, width), Operand::Register(MASK_OPERAND)]);
        }
        Some(())
    }

    fn memory_operand(&mut self, node: NodeId, form: Form, slot: Slot) -> Operand {
        let mut operand = self.address(node, form);
        if let (Slot::Indexed(bytes), Operand::Memory(memory, _)) = (slot, &mut operand)
            && let Operand::Register(index) =
                Operand::vector(self.input_register(node, self.graph.input_count(node) - 1), bytes)
        {
            memory.index = index;
        }
        operand
    }

    /// The one of two codes, for 16 and 64 bits, that moves whole masks here, and the size of its general register.
    fn mask_move(&self, [short, long]: [Code; 2]) -> (Code, Width) {
        if self.graph.header().features.contains(TargetFeatures::AVX512BW) {
            (long, Width::Quad)
        } else {
            (short, Width::Long)
        }
    }

    fn move_mask(&mut self, to: Operand, from: Register) {
        let (code, width) = self.mask_move([Code::VEX_Kmovw_kr_r32, Code::VEX_Kmovq_kr_r64]);
        self.op(code, &[to, Operand::register(from, width)]);
    }
}

/// Adds the write mask and the rounding.
fn decorate(instruction: &mut Instruction, Variant { code, masking, rounding, .. }: Variant) {
    if masking != Masking::None {
        instruction.set_op_mask(WRITE_MASK);
        instruction.set_zeroing_masking(masking == Masking::Zero);
    }
    let control = match rounding {
        Rounding::Current => return,
        Rounding::Nearest => RoundingControl::RoundToNearest,
        Rounding::Down => RoundingControl::RoundDown,
        Rounding::Up => RoundingControl::RoundUp,
        Rounding::TowardZero => RoundingControl::RoundTowardZero,
    };
    if abilities(code).contains(Abilities::ROUNDING) {
        instruction.set_rounding_control(control);
    } else {
        instruction.set_suppress_all_exceptions(abilities(code).contains(Abilities::SUPPRESSING_EXCEPTIONS));
    }
}

/// An instruction with any operands, whose immediate is a byte.
pub fn with_operands(code: Code, operands: &[Operand]) -> Result<Instruction, iced_x86::IcedError> {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (position, &operand) in (0..).zip(operands) {
        let kind = match operand {
            Operand::Register(register) => {
                instruction.try_set_op_register(position, register)?;
                OpKind::Register
            }
            Operand::Memory(memory, _) => {
                instruction.set_memory_base(memory.base);
                instruction.set_memory_index(memory.index);
                instruction.set_memory_index_scale(memory.scale);
                instruction.set_memory_displ_size(memory.displ_size);
                instruction.set_memory_displacement64(memory.displacement as u64);
                instruction.set_segment_prefix(memory.segment_prefix);
                OpKind::Memory
            }
            Operand::Immediate(value) => {
                instruction.set_immediate8(value as u8);
                OpKind::Immediate8
            }
            Operand::AtRdi => OpKind::MemorySegRDI,
        };
        instruction.try_set_op_kind(position, kind)?;
    }
    Ok(instruction)
}
