//! Stack variables, their lifetimes, and variadic arguments.

use firn_schema::CodegenFlags;

use super::{Datum, Storage, Translator};
use crate::{
    import::{
        body::{BinaryOp, Cast, Instruction, Operand, Predicate},
        error::{Fault, Result},
        lexer::Span,
        limits,
        module_flags::KeptVariables,
        promotion::Promotion,
        types::{Scalar, Shape, Type},
    },
    ir::{Access, Attr, Attributes, Mode, NodeFlags, NodeId, Op},
};

/// The smallest array that counts as a buffer, unless the function says otherwise.
const BUFFER_SIZE: u64 = 8;

/// The psABI's `va_list`.
mod va_list {
    pub const SIZE: u64 = 24;
    pub const INTEGER_OFFSET: u64 = 0;
    pub const FLOAT_OFFSET: u64 = 4;
    pub const STACK_AREA: u64 = 8;
    pub const REGISTER_AREA: u64 = 16;
    pub const INTEGERS_END: i128 = 48;
    pub const FLOATS_END: i128 = 176;
}

impl Translator<'_, '_> {
    pub(super) fn alloca(&mut self, instruction: &Instruction, element: Type, align: u32) -> Result<()> {
        let Some(result) = instruction.result else { return Ok(()) };
        let variables = match self.promotions[result.0 as usize] {
            Promotion::As(ty) => Some(self.new_variables(ty)),
            Promotion::Unused(_) => Some(Span::default()),
            _ => None,
        };
        if let Some(variables) = variables {
            self.storage[result.0 as usize] = Storage::Slot(variables);
            return Ok(());
        }
        let (count, size) = (self.body.operands(instruction.operands)[0], self.types.size(element));
        let address = match count.unsigned().filter(|_| self.block == 0) {
            Some(count) => {
                let size = size.saturating_mul(count);
                self.frame_bytes = self.frame_bytes.saturating_add(size).saturating_add(align.into());
                if self.frame_bytes > limits::FRAME_BYTES {
                    return Err(Fault::new(
                        instruction.span,
                        "a function's stack variables must total less than the limit of 2 GiB",
                    ));
                }
                let (local, class) = (self.graph.local(size, align), self.overflow_class(element, count));
                self.graph.set_flags(local, class);
                local
            }
            None => {
                let count = self.operand(count);
                let count = self.zero_extend(&count, Type::I64);
                let bytes = self.binary_with(BinaryOp::Mul, &count, size.into());
                self.effect_with_value(Op::ALLOCA, &[bytes.node()], Attr { extra: align, ..Attr::NONE }, Mode::Ptr)
            }
        };
        self.define(Some(result), Datum::new(Type::PTR, address));
        if self.kept == KeptVariables::All && self.graph.op(address) != Op::LOCAL {
            self.keep_address(result);
        }
        Ok(())
    }

    /// What the stack protector takes `count` elements for. Without it the difference does not matter.
    fn overflow_class(&self, element: Type, count: u64) -> NodeFlags {
        let attributes = &self.header.attributes;
        let is_strong = attributes.codegen.contains(CodegenFlags::PROTECT_VARIABLES)
            || attributes.flags.contains(Attributes::STACK_PROTECTOR);
        if !is_strong && !attributes.codegen.contains(CodegenFlags::PROTECT_BUFFERS) {
            return NodeFlags::empty();
        }
        let mut largest = (count > 1).then(|| self.types.size(element).saturating_mul(count));
        let (mut seen, mut pending) = (hashbrown::HashSet::new(), vec![element]);
        while let Some(ty) = pending.pop() {
            match self.types.shape(ty).filter(|_| seen.insert(ty)) {
                Some(Shape::Array { element, .. }) if is_strong || *element == Type::I8 => {
                    largest = largest.max(Some(self.types.size(ty)));
                }
                Some(Shape::Array { element, .. }) => pending.push(*element),
                Some(Shape::Struct { fields, .. }) => pending.extend(fields),
                None => {}
            }
        }
        match largest {
            Some(size) if size >= attributes.buffer_size.unwrap_or(BUFFER_SIZE) => NodeFlags::BUFFER,
            Some(_) => NodeFlags::ARRAY,
            None => NodeFlags::empty(),
        }
    }

    /// Lets the cast of a promoted slot's address stand for the slot, if this is one.
    pub(super) fn rename_slot(&mut self, cast: &Instruction) -> bool {
        let slot = self.promoted(self.body.operands(cast.operands)[0]).zip(cast.result);
        slot.inspect(|&(variables, result)| self.storage[result.0 as usize] = Storage::Slot(variables)).is_some()
    }

    pub(super) fn lifetime_marker(&mut self, op: Op, address: Operand) {
        match self.promoted(address) {
            // No value is carried round a loop into a new lifetime, which saves phis.
            Some(variables) if op == Op::LIFE_START && variables.len() > 0 => {
                let undefined = self.undefined(self.slot_type(address));
                self.write(variables, &undefined);
            }
            Some(_) => {}
            None => {
                let address = self.node(address);
                if self.graph.op(address) == Op::LOCAL {
                    self.effect(op, &[address], Attr::NONE);
                }
            }
        }
    }

    pub(super) fn slot_type(&self, address: Operand) -> Type {
        let mut promotion = address.local().map(|local| self.promotions[local.0 as usize]);
        if let Some(Promotion::SameAs(slot)) = promotion {
            promotion = Some(self.promotions[slot.0 as usize]);
        }
        if let Some(Promotion::As(ty)) = promotion { ty } else { Type::Void }
    }

    pub(super) fn va_copy(&mut self, target: NodeId, source: NodeId) {
        self.effect(Op::COPY_B, &[target, source], Access::aligned(8).with_bits(va_list::SIZE));
    }

    /// Takes the next argument from the saved registers while they last, and then from the stack.
    pub(super) fn va_arg(&mut self, instruction: &Instruction, list: Operand) -> Result<Datum> {
        let (ty, list, access) = (instruction.ty, self.node(list), Access::aligned(8));
        let size = i128::from(self.types.size(ty).next_multiple_of(8));
        let registers = match ty {
            Type::Scalar(Scalar::Float(Mode::F80)) => None,
            Type::Scalar(Scalar::Int(..=128) | Scalar::Ptr) => {
                Some((va_list::INTEGER_OFFSET, size, va_list::INTEGERS_END))
            }
            _ if ty.lane().is_some() && size <= 16 => Some((va_list::FLOAT_OFFSET, 16, va_list::FLOATS_END)),
            _ => {
                return Err(Fault::new(
                    instruction.span,
                    "`va_arg` of an aggregate or of more than 16 bytes is not supported",
                ));
            }
        };
        let stack = self.load(Type::PTR, list, va_list::STACK_AREA, access);
        let mut address = stack.clone();
        if size > 8 {
            let position = self.cast(Cast::PtrToInt, &stack, Type::I64);
            let padding = self.binary_with(BinaryOp::And, &position, 8);
            address = Datum::new(Type::PTR, self.graph.combine(Op::OFFSET, stack.node(), padding.node()));
        }
        let mut next_on_stack = Datum::new(Type::PTR, self.graph.offset(address.node(), size as i64));
        if let Some((field, step, end)) = registers {
            let offset = self.load(Type::I32, list, field, access);
            let is_saved = self.compare_with(Predicate::AT_MOST, &offset, end - step);
            let (area, distance) =
                (self.load(Type::PTR, list, va_list::REGISTER_AREA, access), self.zero_extend(&offset, Type::I64));
            let saved = Datum::new(Type::PTR, self.graph.combine(Op::OFFSET, area.node(), distance.node()));
            let advanced = self.binary_with(BinaryOp::Add, &offset, step);
            let offset = self.select(&is_saved, &advanced, &offset);
            self.store(&offset, list, field, access);
            address = self.select(&is_saved, &saved, &address);
            next_on_stack = self.select(&is_saved, &stack, &next_on_stack);
        }
        self.store(&next_on_stack, list, va_list::STACK_AREA, access);
        Ok(self.load(ty, address.node(), 0, access))
    }
}
