//! Loads and stores of any type, and the intrinsics that copy and fill memory.

use super::{Datum, Parts, Storage, Translator, assembly::Statement, vectors::short_carrier};
use crate::{
    import::{
        body::{self, Call, Instruction, Operand, Value},
        intrinsic::Intrinsic,
        lexer::Span,
        types::{Scalar, Type, VectorForm},
    },
    ir::{Access, Attributes, Conversion, Mode, NewNode, NodeFlags, NodeId, Op, Ordering},
};

/// An inline copy or fill of more bytes is a string instruction.
const MOST_UNROLLED: u32 = 64;

impl From<body::Access> for Access {
    fn from(access: body::Access) -> Access {
        Access { volatile: access.volatile, ordering: access.ordering, ..Access::aligned(access.align) }
    }
}

/// How a scalar or vector lies in memory.
enum Layout {
    /// As its parts, one after another.
    Parts(Mode, u32),
    /// As its lanes, each this many bytes.
    Lanes(u64),
    /// As a string of bits in this many bytes.
    Bits(u32),
}

fn layout(ty: Type) -> Layout {
    match ty {
        Type::Vector(lane, count) => match VectorForm::of(lane, count) {
            VectorForm::Native(mode, parts) => Layout::Parts(mode, parts),
            _ if lane.bits() % 8 == 0 => Layout::Lanes((lane.bits() / 8).into()),
            _ => Layout::Bits(ty.bits().div_ceil(8)),
        },
        Type::Scalar(scalar) if scalar.parts() * scalar.mode().bytes() == scalar.bits().div_ceil(8) => {
            Layout::Parts(scalar.mode(), scalar.parts())
        }
        _ => Layout::Bits(ty.bits().div_ceil(8)),
    }
}

/// The offsets and modes of the fewest accesses that cover some bytes.
pub(super) fn pieces(bytes: u32) -> impl Iterator<Item = (u32, Mode)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let mode = Mode::integer(8 << (bytes - offset).checked_ilog2()?.min(3))?;
        offset += mode.bytes();
        Some((offset - mode.bytes(), mode))
    })
}

impl Translator<'_, '_> {
    /// The variables of the promoted slot at this address, if it is one.
    pub(super) fn promoted(&self, address: Operand) -> Option<Span> {
        let Value::Local(local) = address.value else { return None };
        if let Storage::Slot(variables) = self.storage[local.0 as usize] { Some(variables) } else { None }
    }

    fn annotated(&mut self, instruction: &Instruction, access: body::Access) -> Access {
        Access { alias_class: instruction.annotation.and_then(|tag| self.alias_class(tag)), ..access.into() }
    }

    pub(super) fn load_instruction(
        &mut self,
        instruction: &Instruction,
        access: body::Access,
        address: Operand,
    ) -> Datum {
        if let Some(variables) = self.promoted(address) {
            return self.read(instruction.ty, variables);
        }
        let segment = address.ty.segment();
        let (address, access) = (self.node(address), self.annotated(instruction, access));
        let value = match access.ordering {
            _ if let Some(segment) = segment => self.load_from_segment(segment, instruction.ty, address),
            _ if instruction.ty == Type::PTR && access.is_plain() => {
                let (inputs, flags) = ([self.memory, address], instruction.flags & NodeFlags::NON_NULL);
                Datum::new(
                    Type::PTR,
                    self.graph.build(NewNode::new(Op::LOAD, Mode::Ptr, &inputs).attr(access).flags(flags)),
                )
            }
            Ordering::NotAtomic => self.load(instruction.ty, address, 0, access),
            _ => self.atomic_load(instruction.ty, address, access),
        };
        self.as_loaded(value, instruction)
    }

    pub(super) fn store_instruction(
        &mut self,
        instruction: &Instruction,
        access: body::Access,
        value: Operand,
        address: Operand,
    ) {
        let value = self.operand(value);
        if let Some(variables) = self.promoted(address) {
            return self.write(variables, &value);
        }
        let segment = address.ty.segment();
        let (address, access) = (self.node(address), self.annotated(instruction, access));
        match access.ordering {
            _ if let Some(segment) = segment => self.store_to_segment(segment, &value, address),
            Ordering::NotAtomic => self.store(&value, address, 0, access),
            _ => self.atomic_store(&value, address, access),
        }
    }

    pub(super) fn load_part(&mut self, base: NodeId, offset: u64, mode: Mode, access: Access) -> NodeId {
        let address = self.graph.offset(base, offset as i64);
        let value;
        (self.memory, value) = self.graph.load(self.memory, address, mode.max(Mode::I8), access.at_offset(offset));
        self.graph.convert(Conversion::Truncate, value, mode)
    }

    pub(super) fn store_part(&mut self, base: NodeId, offset: u64, value: NodeId, access: Access) {
        let address = self.graph.offset(base, offset as i64);
        let value = self.graph.convert(Conversion::ZeroExtend, value, self.graph.mode(value).max(Mode::I8));
        self.memory = self.graph.store(self.memory, address, value, access.at_offset(offset));
    }

    pub(super) fn load(&mut self, ty: Type, base: NodeId, offset: u64, access: Access) -> Datum {
        if let Some(mode) = ty.exact_mode() {
            return Datum::new(ty, self.load_part(base, offset, mode, access));
        }
        if let Some(carrier) = short_carrier(ty) {
            let bits = self.load(carrier, base, offset, access);
            return self.bitcast(&bits, ty);
        }
        let mut parts = Parts::new();
        match (ty.lane(), layout(ty)) {
            (None, _) => {
                for (leaf, within) in self.types.leaves(ty) {
                    parts.extend(self.load(leaf, base, offset + within, access).parts);
                }
            }
            (_, Layout::Parts(mode, count)) => {
                for index in 0..count {
                    parts.push(self.load_part(base, offset + u64::from(index * mode.bytes()), mode, access));
                }
            }
            (Some(lane), Layout::Lanes(size)) => {
                for index in 0..u64::from(ty.lane_count().unwrap_or(1)) {
                    parts.extend(self.load(Type::Scalar(lane), base, offset + index * size, access).parts);
                }
            }
            (_, Layout::Bits(bytes)) => {
                for (within, mode) in pieces(bytes) {
                    let piece = self.load_part(base, offset + u64::from(within), mode, access);
                    let mut limb = self.graph.convert(Conversion::ZeroExtend, piece, Mode::I64);
                    if within % 8 != 0
                        && let Some(below) = parts.pop()
                    {
                        limb = self.graph.combine_with(Op::SHL, limb, (within % 8 * 8).into());
                        limb = self.graph.combine(Op::OR, below, limb);
                    }
                    parts.push(limb);
                }
                return self.unpack(&parts, 0, ty);
            }
        }
        self.clear_excess(Datum { ty, parts })
    }

    pub(super) fn store(&mut self, value: &Datum, base: NodeId, offset: u64, access: Access) {
        if let Some(carrier) = short_carrier(value.ty) {
            let bits = self.bitcast(value, carrier);
            return self.store(&bits, base, offset, access);
        }
        match (value.ty.lane(), layout(value.ty)) {
            (None, _) => {
                for (leaf, within) in self.members(value) {
                    self.store(&leaf, base, offset + within, access);
                }
            }
            (_, Layout::Parts(mode, _)) => {
                for (&part, index) in value.parts.iter().zip(0..) {
                    self.store_part(base, offset + index * u64::from(mode.bytes()), part, access);
                }
            }
            (_, Layout::Lanes(size)) => {
                for (lane, index) in self.lanes(value).iter().zip(0..) {
                    self.store(lane, base, offset + index * size, access);
                }
            }
            (_, Layout::Bits(bytes)) => {
                let limbs = self.pack(value);
                for (within, mode) in pieces(bytes) {
                    let piece = self.unpack(&limbs, 8 * within, Type::Scalar(Scalar::Int(mode.bits() as u16)));
                    self.store_part(base, offset + u64::from(within), piece.node(), access);
                }
            }
        }
    }

    /// `llvm.memcpy`, `llvm.memmove` or `llvm.memset`.
    pub(super) fn block_operation(&mut self, intrinsic: Intrinsic, call: &Call, operands: &[Datum]) {
        let (target, source, access) = (operands[0].node(), operands[1].node(), self.block_access(call, operands));
        let size = self.known_bits(&operands[2]).and_then(|size| u32::try_from(size).ok());
        let (name, source) = match (intrinsic, size) {
            (_, Some(0)) => return,
            (Intrinsic::MemoryCopy, Some(size)) => {
                return self.effect(Op::COPY_B, &[target, source], access.with_bits(size.into()));
            }
            (Intrinsic::MemorySet, Some(size)) => {
                return self.effect(Op::FILL, &[target, source], access.with_bits(size.into()));
            }
            (Intrinsic::MemoryMove, Some(size @ ..=32)) => return self.move_small(target, source, size, access),
            (Intrinsic::MemoryCopy, _) => ("memcpy", source),
            (Intrinsic::MemoryMove, _) => ("memmove", source),
            _ => ("memset", self.graph.convert(Conversion::ZeroExtend, source, Mode::I32)),
        };
        let size = self.zero_extend(&operands[2], Type::I64).node();
        // No pass may look into a volatile one, and so find it to be needless.
        let opaque = Attributes::NO_BUILTIN | Attributes::NO_INLINE;
        let effects = if access.volatile { opaque } else { Attributes::ONLY_ARGUMENT_MEMORY };
        self.call_runtime(name, &[target, source, size], &[Mode::Ptr], effects);
    }

    /// `llvm.memcpy.inline` or `llvm.memset.inline`. A CopyB or Fill could become a call, so they are neither.
    pub(super) fn inline_block(&mut self, intrinsic: Intrinsic, call: &Call, operands: &[Datum]) {
        let (target, source, access) = (operands[0].node(), operands[1].node(), self.block_access(call, operands));
        let size = self.known_bits(&operands[2]).and_then(|size| u32::try_from(size).ok());
        let (template, constraints) = match (intrinsic, size) {
            (Intrinsic::InlineMemoryCopy, Some(size @ ..=MOST_UNROLLED)) => {
                return self.move_small(target, source, size, access);
            }
            (_, Some(size @ ..=MOST_UNROLLED)) => {
                return pieces(size).for_each(|(offset, mode)| {
                    let value = self.graph.repeat_byte(source, mode);
                    self.store_part(target, offset.into(), value, access);
                });
            }
            (Intrinsic::InlineMemoryCopy, _) => ("rep movsb", "={di},={cx},={si},0,1,2,~{memory}"),
            _ => ("rep stosb", "={di},={cx},={ax},0,1,2,~{memory}"),
        };
        let inputs = [target, self.zero_extend(&operands[2], Type::I64).node(), source];
        let outputs = inputs.map(|input| self.graph.mode(input));
        self.assembled(Type::Void, Statement { template, constraints, outputs: &outputs, inputs: &inputs });
    }

    fn block_access(&self, call: &Call, operands: &[Datum]) -> Access {
        let pointers =
            self.body.parameters[call.parameters.range()].iter().filter(|parameter| parameter.ty == Type::PTR);
        let align = pointers.map(|pointer| pointer.align.max(1)).min().unwrap_or(1);
        Access { volatile: self.known_bits(&operands[3]) != Some(0), ..Access::aligned(align) }
    }

    /// Reads every byte before it writes any, so the places may overlap.
    fn move_small(&mut self, target: NodeId, source: NodeId, size: u32, access: Access) {
        let values: Parts =
            pieces(size).map(|(offset, mode)| self.load_part(source, offset.into(), mode, access)).collect();
        pieces(size).zip(values).for_each(|((offset, _), value)| self.store_part(target, offset.into(), value, access));
    }
}
