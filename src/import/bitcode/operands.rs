//! Turns the numbers of values into operands. A constant is written out in full wherever it is used, as it is in text.

use std::ops::Range;

use firn_schema::Mode;
use smallvec::SmallVec;

use super::{
    Bitcode,
    codes::constant,
    constants::{Constant, Form},
    damaged,
    operations::address_flags,
    require,
    stream::{Fields, signed},
    unknown,
};
use crate::{
    import::{
        body::{Body, Instruction, LocalId, Operand, Value},
        error::Checked,
        lexer::Span,
        limits,
        types::{Scalar, Shape, Type, Types},
    },
    ir::NodeFlags,
};

/// Decodes one function, or the initializers of a module.
pub struct Decoder<'m> {
    pub bitcode: &'m Bitcode<'m>,
    pub types: Types<'m>,
    pub body: Body,
    /// The function's constants in the module's table.
    constants: Range<u32>,
    /// The number of the first of them. Parameters come before, and results after.
    first_constant: u32,
    /// The local for the first result. Parameters and labels come before it.
    first_result: u32,
    /// The number that the next result gets.
    pub next_value: u32,
    /// The results that are used before they are defined, with the types that they must have.
    pub forward_uses: Vec<(LocalId, Type)>,
    /// Room for the terms of an address.
    pub terms: Vec<Operand>,
    depth: u32,
    /// How many more parts constants may have. They can share parts, so a few records could stand for any number.
    pub parts_left: u64,
}

pub const WRONG_TYPE: &str = "an operand has the wrong type";

impl<'m> Decoder<'m> {
    pub fn new(bitcode: &'m Bitcode<'m>) -> Decoder<'m> {
        let count = bitcode.constants.module_count;
        Decoder {
            bitcode,
            types: Types::new(&bitcode.types.table),
            body: Body::default(),
            constants: 0..0,
            first_constant: count,
            first_result: 0,
            next_value: count,
            forward_uses: Vec::new(),
            terms: Vec::new(),
            depth: 0,
            parts_left: limits::SPLAT_LANES.into(),
        }
    }

    /// Numbers a function's values, once its parameters and labels are among the locals.
    pub fn enter_function(&mut self, constants: Range<u32>) {
        self.first_constant += self.body.parameter_count as u32;
        self.next_value = self.first_constant + constants.len() as u32;
        (self.constants, self.first_result) = (constants, self.body.locals.len() as u32);
    }

    /// The global or constant with this number, unless it is a local's.
    #[inline]
    pub fn lookup(&self, number: u32) -> Option<Constant> {
        let table = &self.bitcode.constants;
        let index = match number.checked_sub(self.first_constant) {
            None => Some(number).filter(|&number| number < table.module_count),
            Some(own) => (own < self.constants.len() as u32).then(|| self.constants.start + own),
        };
        index.map(|index| table.get(index))
    }

    /// The number of a value that a field gives by its distance from the next result. It wraps around for a later one.
    #[inline]
    pub fn absolute(&self, distance: u64) -> u32 {
        self.next_value.wrapping_sub(distance as u32)
    }

    /// An operand that is followed by its type if it is not defined yet.
    #[inline]
    pub fn operand(&mut self, fields: &mut Fields) -> Checked<Operand> {
        let number = self.absolute(fields.next()?);
        if number < self.next_value {
            return self.earlier_value(number);
        }
        let ty = self.bitcode.types.get(fields.next()?)?;
        self.later_value(number, ty)
    }

    #[inline]
    pub fn pointer(&mut self, fields: &mut Fields) -> Checked<Operand> {
        let operand = self.operand(fields)?;
        require(operand.ty == Type::PTR, WRONG_TYPE).map(|()| operand)
    }

    /// An operand whose type follows from what came before.
    #[inline]
    pub fn operand_of(&mut self, ty: Type, fields: &mut Fields) -> Checked<Operand> {
        self.value_of(ty, self.absolute(fields.next()?))
    }

    #[inline]
    pub fn value_of(&mut self, ty: Type, number: u32) -> Checked<Operand> {
        if number >= self.next_value {
            return self.later_value(number, ty);
        }
        let operand = self.earlier_value(number)?;
        require(operand.ty == ty, WRONG_TYPE).map(|()| operand)
    }

    /// A value that has been defined, if Firn can hold it.
    pub fn known_value(&mut self, number: u32) -> Option<Operand> {
        (number < self.next_value).then(|| self.earlier_value(number).ok()).flatten()
    }

    #[inline]
    fn earlier_value(&mut self, number: u32) -> Checked<Operand> {
        if let Some(constant) = self.lookup(number) {
            self.body.admit(constant.ty, &self.types)?;
            return self.write_out(constant);
        }
        let local = match number.checked_sub(self.first_constant + self.constants.len() as u32) {
            Some(result) => LocalId(self.first_result + result),
            None => LocalId(number - self.bitcode.constants.module_count),
        };
        Ok(Operand { ty: self.body.local(local).ty, value: Value::Local(local) })
    }

    fn later_value(&mut self, number: u32, ty: Type) -> Checked<Operand> {
        self.body.admit(ty, &self.types)?;
        let local = LocalId((self.body.locals.len() as u32).saturating_add(number - self.next_value));
        self.forward_uses.push((local, ty));
        Ok(Operand { ty, value: Value::Local(local) })
    }

    pub fn find_constant(&self, number: u64) -> Checked<Constant> {
        number.try_into().ok().and_then(|number| self.lookup(number)).ok_or_else(|| damaged("a constant is missing"))
    }

    pub fn constant(&mut self, number: u64) -> Checked<Operand> {
        self.write_out(self.find_constant(number)?)
    }

    pub fn constant_of(&mut self, ty: Type, number: u64) -> Checked<Operand> {
        let operand = self.constant(number)?;
        require(operand.ty == ty, WRONG_TYPE).map(|()| operand)
    }

    #[inline]
    pub fn write_out(&mut self, Constant { ty, form }: Constant) -> Checked<Operand> {
        let value = match form {
            Form::Plain(value) => value,
            _ => self.nested(|decoder| decoder.compound(ty, form))?,
        };
        Ok(Operand { ty, value })
    }

    /// Runs a step that may recur.
    pub fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth >= limits::NESTING {
            return Err(limits::too_deep());
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn spend(&mut self, parts: usize) -> Checked<()> {
        let left = self.parts_left.checked_sub(parts as u64);
        self.parts_left = left.ok_or("the constants here have more than the limit of 2^22 parts in all")?;
        Ok(())
    }

    fn compound(&mut self, ty: Type, form: Form) -> Checked<Value> {
        let table = &self.bitcode.constants;
        let (code, fields) = match form {
            Form::Plain(value) => return Ok(value),
            Form::Reserved(..) => return Err("an intrinsic has no address".into()),
            Form::Assembly(_) => return Err(damaged("inline assembly is used as a value")),
            Form::Bytes(bytes) => {
                let bytes = self.string(ty, bytes)?;
                self.spend(bytes.len())?;
                let elements = bytes.iter().map(|&byte| Operand { ty: Type::I8, value: Value::Bits(byte.into()) });
                return Ok(self.body.add_elements(elements));
            }
            Form::Record(code, fields) => (code, &table.fields[fields.range()]),
        };
        self.spend(fields.len())?;
        match code {
            constant::AGGREGATE | constant::DATA => {
                let mut elements = SmallVec::<[Operand; 16]>::new();
                self.for_each_member(ty, fields, |decoder, ty, _, field| {
                    let element =
                        if code == constant::DATA { datum(ty, field) } else { decoder.constant_of(ty, field) };
                    element.map(|element| elements.push(element))
                })?;
                Ok(self.body.add_elements(elements.into_iter()))
            }
            constant::NULL | constant::INTEGER | constant::WIDE_INTEGER | constant::FLOAT => {
                self.number(code, fields, ty)
            }
            constant::BYTE => self.number(constant::INTEGER, fields, ty),
            constant::WIDE_BYTE => self.number(constant::WIDE_INTEGER, fields, ty),
            _ => {
                let expression = self.expression(code, Fields(fields), ty)?;
                require(expression.ty == ty, "a constant expression has the wrong type")?;
                self.body.expressions.push(expression);
                Ok(Value::Expression(self.body.expressions.len() as u32 - 1))
            }
        }
    }

    pub fn string(&self, ty: Type, bytes: Span) -> Checked<&'m [u8]> {
        let shape = Shape::Array { element: Type::I8, length: bytes.len() as u64 };
        require(self.types.shape(ty) == Some(&shape), "a string has the wrong type")?;
        Ok(&self.bitcode.constants.bytes[bytes.range()])
    }

    /// Visits the fields of an aggregate or vector, each with the type and offset of its member. A lane has offset 0.
    pub fn for_each_member(
        &mut self,
        ty: Type,
        fields: &[u64],
        mut visit: impl FnMut(&mut Self, Type, u64, u64) -> Checked<()>,
    ) -> Checked<()> {
        let count = ty.lane_count().map_or(self.types.member_count(ty), u64::from);
        require(count > 0 && count == fields.len() as u64, "a constant has the wrong number of members")?;
        for (index, &field) in (0..).zip(fields) {
            let member = self.types.member(ty, index).map(|member| (member.ty, member.offset));
            let (ty, offset) = member.unwrap_or((ty.lane().map_or(ty, Type::Scalar), 0));
            visit(self, ty, offset, field)?;
        }
        Ok(())
    }

    /// A scalar, or a vector that has it in every lane.
    fn number(&mut self, code: u64, fields: &[u64], ty: Type) -> Checked<Value> {
        let lane = ty.lane().ok_or_else(|| damaged("a number has the wrong type"))?;
        let mut limbs: SmallVec<[u64; 2]> = match (code, lane, fields) {
            (constant::NULL, ..) => SmallVec::new(),
            (constant::INTEGER | constant::WIDE_INTEGER, Scalar::Int(_), _) => {
                fields.iter().map(|&limb| signed(limb) as u64).collect()
            }
            (constant::FLOAT, Scalar::Float(Mode::F80), &[high, low]) => [high << 16 | low & 0xFFFF, high >> 48].into(),
            (constant::FLOAT, ..) if lane.is_float() => fields.into(),
            _ => return Err(damaged("a number has the wrong type")),
        };
        let (bits, count) = (lane.bits(), lane.bits().div_ceil(64) as usize);
        self.spend(count + ty.lane_count().map_or(0, usize::from))?;
        limbs.resize(count, 0);
        limbs[count - 1] &= u64::MAX >> (bits.next_multiple_of(64) - bits);
        let value = if count == 1 { Value::Bits(limbs[0]) } else { self.body.add_limbs(&limbs) };
        let lanes = |count: u16| std::iter::repeat_n(Operand { ty: Type::Scalar(lane), value }, count.into());
        Ok(ty.lane_count().map_or(value, |count| self.body.add_elements(lanes(count))))
    }

    /// Each operand knows its own type, so the types that some records state beside them are passed over.
    fn expression(&mut self, code: u64, fields: Fields, ty: Type) -> Checked<Instruction> {
        match (code, fields.0) {
            (constant::CAST, &[opcode, _, value]) => self.constant(value).and_then(|it| self.cast(opcode, it, ty, 0)),
            (constant::UNARY, &[opcode, value]) => self.constant(value).and_then(|it| self.unary(opcode, it)),
            (constant::BINARY, &[opcode, left, right, ref flags @ ..]) => {
                self.constants([left, right]).and_then(|both| self.binary(opcode, both, Fields(flags).optional()))
            }
            (constant::COMPARE, &[_, left, right, predicate]) => {
                self.constants([left, right]).and_then(|both| self.compare(predicate, both))
            }
            (constant::SELECT, &[condition, yes, no]) => {
                self.constants([condition, yes, no]).and_then(|all| self.select(all))
            }
            (constant::EXTRACT_ELEMENT, &[_, vector, _, index]) => {
                self.constants([vector, index]).and_then(|both| self.extract_element(both))
            }
            (constant::INSERT_ELEMENT, &[vector, lane, _, index]) => {
                self.constants([vector, lane, index]).and_then(|all| self.insert_element(all))
            }
            (constant::SHUFFLE, &[left, right, mask]) | (constant::RESIZING_SHUFFLE, &[_, left, right, mask]) => {
                self.constants([left, right, mask]).and_then(|all| self.shuffle(all))
            }
            (constant::ADDRESS_WITHOUT_FLAGS | constant::ADDRESS_IN_BOUNDS, &[pointee, ref rest @ ..]) => {
                self.constant_address(pointee, address_flags((code == constant::ADDRESS_IN_BOUNDS).into()), rest)
            }
            (constant::ADDRESS_WITH_RANGE_INDEX, &[pointee, flags, ref rest @ ..]) => {
                self.constant_address(pointee, address_flags(flags & 1), rest)
            }
            (constant::ADDRESS, &[pointee, flags, ref rest @ ..]) => {
                self.constant_address(pointee, address_flags(flags), rest)
            }
            (constant::ADDRESS_WITH_RANGE, &[pointee, flags, bits, ref rest @ ..]) => {
                let mut rest = Fields(rest);
                rest.range(bits)?;
                self.constant_address(pointee, address_flags(flags), rest.0)
            }
            _ => Err(unknown("a constant", code)),
        }
    }

    fn constants<const N: usize>(&mut self, numbers: [u64; N]) -> Checked<[Operand; N]> {
        let mut operands = [Operand::integer(0); N];
        for (operand, number) in operands.iter_mut().zip(numbers) {
            *operand = self.constant(number)?;
        }
        Ok(operands)
    }

    fn constant_address(&mut self, pointee: u64, flags: NodeFlags, pairs: &[u64]) -> Checked<Instruction> {
        let operands = pairs.as_chunks().0.iter().map(|&[_, number]| self.constant(number));
        let operands = operands.collect::<Checked<SmallVec<[Operand; 4]>>>()?;
        self.address(pointee, flags, &operands)
    }
}

/// An element of a list of plain numbers.
pub fn datum(ty: Type, bits: u64) -> Checked<Operand> {
    require(matches!(ty, Type::Scalar(_)) && !ty.is_pointer() && ty.bits() <= 64, "a number has the wrong type")?;
    Ok(Operand { ty, value: Value::Bits(bits & u64::MAX >> (64 - ty.bits())) })
}
