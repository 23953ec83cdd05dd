//! The records of instructions, except for calls.

use super::{
    codes::instruction as code,
    damaged,
    function::FunctionDecoder,
    globals::alignment,
    operands::WRONG_TYPE,
    operations::{address_flags, fast_math, lane_of, no_such_member},
    require,
    stream::{Fields, signed},
    unknown,
};
use crate::{
    import::{
        body::{Access, Instruction, Kind, Operand},
        error::Checked,
        operations::{
            ATOMIC_TYPES, UPDATES, WINDOWS_EXCEPTIONS, exchange_ordering, fence_ordering, is_address_type,
            is_atomic_type,
        },
        types::{Member, Shape, Type},
    },
    ir::Ordering,
};

/// The scope of a fence that only orders a thread with its own signal handlers.
const SINGLE_THREAD: u64 = 0;

/// The bits of an `alloca`'s last field that are not its alignment.
const IN_ALLOCA: u64 = 1 << 5;
const EXPLICIT_TYPE: u64 = 1 << 6;
const SWIFT_ERROR: u64 = 1 << 7;

fn ordering(field: u64) -> Checked<Ordering> {
    Ok(match field {
        // The first is `unordered`.
        1 | 2 => Ordering::Relaxed,
        3 => Ordering::Acquire,
        4 => Ordering::Release,
        5 => Ordering::AcquireRelease,
        6 => Ordering::Sequential,
        _ => return Err(unknown("an atomic ordering", field)),
    })
}

impl FunctionDecoder<'_> {
    #[inline]
    pub fn instruction(&mut self, code: u64, mut fields: Fields) -> Checked<Instruction> {
        let (values, fields) = (&mut self.values, &mut fields);
        match code {
            code::LOAD | code::ATOMIC_LOAD => {
                let (address, ty) = (values.operand(fields)?, values.bitcode.types.sized(fields.next()?)?);
                require(is_address_type(address.ty, code == code::ATOMIC_LOAD), WRONG_TYPE)?;
                let access = self.plain_access(ty, code == code::ATOMIC_LOAD, fields)?;
                Ok(self.values.instruction(Kind::Load(access), ty, &[address]))
            }
            code::STORE | code::ATOMIC_STORE => {
                let (address, value) = (values.operand(fields)?, values.operand(fields)?);
                require(is_address_type(address.ty, code == code::ATOMIC_STORE), WRONG_TYPE)?;
                let access = self.plain_access(value.ty, code == code::ATOMIC_STORE, fields)?;
                Ok(self.values.instruction(Kind::Store(access), Type::Void, &[value, address]))
            }
            code::ADDRESS => {
                let [flags, pointee] = fields.array()?;
                self.operands.clear();
                while !fields.is_empty() {
                    self.operands.push(values.operand(fields)?);
                }
                values.address(pointee, address_flags(flags), &self.operands)
            }
            code::BINARY | code::COMPARE => {
                let left = values.operand(fields)?;
                let (both, opcode) = ([left, values.operand_of(left.ty, fields)?], fields.next()?);
                if code == code::BINARY {
                    values.binary(opcode, both, fields.optional())
                } else {
                    values.compare(opcode, both)
                }
            }
            code::CAST => {
                let (operand, [to, opcode]) = (values.operand(fields)?, fields.array()?);
                values.cast(opcode, operand, values.bitcode.types.get(to)?, fields.optional())
            }
            code::UNARY => {
                let (operand, opcode) = (values.operand(fields)?, fields.next()?);
                Ok(Instruction { flags: fast_math(fields.optional()), ..values.unary(opcode, operand)? })
            }
            code::SELECT => {
                let yes = values.operand(fields)?;
                let (no, condition) = (values.operand_of(yes.ty, fields)?, values.operand(fields)?);
                Ok(Instruction { flags: fast_math(fields.optional()), ..values.select([condition, yes, no])? })
            }
            code::FREEZE => {
                values.operand(fields).map(|operand| values.instruction(Kind::Freeze, operand.ty, &[operand]))
            }
            code::EXTRACT_ELEMENT => {
                let both = [values.operand(fields)?, values.operand(fields)?];
                values.extract_element(both)
            }
            code::INSERT_ELEMENT => {
                let vector = values.operand(fields)?;
                let all = [vector, values.operand_of(lane_of(vector)?, fields)?, values.operand(fields)?];
                values.insert_element(all)
            }
            code::SHUFFLE => {
                let left = values.operand(fields)?;
                let all = [left, values.operand_of(left.ty, fields)?, values.operand(fields)?];
                values.shuffle(all)
            }
            code::EXTRACT_VALUE => {
                let aggregate = values.operand(fields)?;
                let Member { ty, first_part, .. } = self.member(aggregate.ty, *fields)?;
                Ok(self.values.instruction(Kind::ExtractValue { first_part }, ty, &[aggregate]))
            }
            code::INSERT_VALUE => {
                let both @ [aggregate, inserted] = [values.operand(fields)?, values.operand(fields)?];
                let Member { ty, first_part, .. } = self.member(aggregate.ty, *fields)?;
                require(inserted.ty == ty, WRONG_TYPE)?;
                Ok(self.values.instruction(Kind::InsertValue { first_part }, aggregate.ty, &both))
            }
            code::VA_ARG => {
                let list = fields.next().and_then(|_| values.operand_of(Type::PTR, fields))?;
                Ok(values.instruction(Kind::VaArg, values.bitcode.types.sized(fields.next()?)?, &[list]))
            }
            code::FENCE => {
                let [order, scope] = fields.array()?;
                Ok(values.instruction(
                    Kind::Fence(fence_ordering(ordering(order)?, scope == SINGLE_THREAD)),
                    Type::Void,
                    &[],
                ))
            }
            code::CALL => self.call(fields),
            code::INVOKE => self.invoke(fields),
            code::CALL_BRANCH => self.call_branch(fields),
            code::ALLOCA => self.alloca(fields),
            code::PHI => self.phi(fields),
            code::LANDING_PAD => self.landing_pad(fields),
            code::ATOMIC_UPDATE => self.atomic_update(fields),
            code::COMPARE_EXCHANGE => self.compare_exchange(fields),
            _ => {
                self.operands.clear();
                let kind = self.terminator(code, fields)?;
                Ok(self.values.instruction(kind, Type::Void, &self.operands))
            }
        }
    }

    /// Leaves its operands in [`FunctionDecoder::operands`].
    fn terminator(&mut self, code: u64, fields: &mut Fields) -> Checked<Kind> {
        match code {
            code::BRANCH => {
                self.successor(fields.next()?)?;
                if fields.is_empty() {
                    return Ok(Kind::Jump);
                }
                self.successor(fields.next()?)?;
                self.operands.push(self.values.operand_of(Type::BOOL, fields)?);
                Ok(Kind::Branch)
            }
            code::RETURN => {
                let value = (!fields.is_empty()).then(|| self.values.operand(fields)).transpose()?;
                self.operands.extend(value);
                require(value.map_or(Type::Void, |value| value.ty) == self.returned, WRONG_TYPE).map(|()| Kind::Return)
            }
            code::SWITCH => self.switch(fields).map(|()| Kind::Switch),
            code::INDIRECT_BRANCH => {
                fields.next()?;
                self.operands.push(self.values.operand_of(Type::PTR, fields)?);
                fields.0.iter().try_for_each(|&target| self.successor(target)).map(|()| Kind::IndirectBranch)
            }
            code::RESUME => {
                let exception = self.values.operand(fields)?;
                self.operands.push(exception);
                self.check_exception(exception.ty).map(|()| Kind::Resume)
            }
            code::UNREACHABLE => Ok(Kind::Unreachable),
            code::FIRST_WINDOWS_EXCEPTION..=code::LAST_WINDOWS_EXCEPTION => Err(WINDOWS_EXCEPTIONS.into()),
            _ => Err(unknown("an instruction", code)),
        }
    }

    fn switch(&mut self, fields: &mut Fields) -> Checked<()> {
        let ty = self.values.bitcode.types.get(fields.next()?)?;
        require(ty.is_integer(), WRONG_TYPE)?;
        self.operands.push(self.values.operand_of(ty, fields)?);
        self.successor(fields.next()?)?;
        while !fields.is_empty() {
            let [case, target] = fields.array()?;
            let case = self.values.constant_of(ty, case)?;
            require(self.values.body.constant_bits(case).is_some(), "a case is not a constant integer")?;
            self.operands.push(case);
            self.successor(target)?;
        }
        Ok(())
    }

    /// The last fields of a load or store.
    #[inline]
    fn plain_access(&self, ty: Type, is_atomic: bool, fields: &mut Fields) -> Checked<Access> {
        let [align, volatile] = fields.array()?;
        self.access(ty, align, volatile, if is_atomic { ordering(fields.next()?)? } else { Ordering::NotAtomic })
    }

    #[inline]
    fn access(&self, ty: Type, align: u64, volatile: u64, ordering: Ordering) -> Checked<Access> {
        let types = &self.values.types;
        if ordering != Ordering::NotAtomic && !is_atomic_type(ty) {
            return Err(format!("expected {ATOMIC_TYPES}, found type `{}`", types.name(ty)));
        }
        Ok(Access {
            align: alignment(align)?.unwrap_or_else(|| types.align(ty) as u32),
            volatile: volatile != 0,
            ordering,
        })
    }

    fn atomic_update(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let both @ [_, value] = [self.values.pointer(fields)?, self.values.operand(fields)?];
        let [operation, volatile, order, _, align] = fields.array()?;
        let update = match UPDATES.get(operation as usize) {
            Some(&(_, Some(update))) => update,
            Some((name, None)) => return Err(format!("`atomicrmw {name}` is not supported")),
            None => return Err(unknown("an atomic operation", operation)),
        };
        let access = self.access(value.ty, align, volatile, ordering(order)?)?;
        require(update.accepts(value.ty), WRONG_TYPE)?;
        Ok(self.values.instruction(Kind::Update(update, access), value.ty, &both))
    }

    fn compare_exchange(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let (address, expected) = (self.values.pointer(fields)?, self.values.operand(fields)?);
        let (ty, all) = (expected.ty, [address, expected, self.values.operand_of(expected.ty, fields)?]);
        require(ty.is_integer() || ty == Type::PTR, WRONG_TYPE)?;
        let [volatile, success, _, failure, _, align] = fields.array()?;
        let access = self.access(ty, align, volatile, exchange_ordering(ordering(success)?, ordering(failure)?))?;
        let result = self.values.types.intern(Shape::Struct { fields: vec![ty, Type::BOOL], packed: false })?;
        Ok(self.values.instruction(Kind::CompareExchange(access), result, &all))
    }

    fn alloca(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let ([element, count_type, count, flags], types) = (fields.array()?, &self.values.bitcode.types);
        if flags & (IN_ALLOCA | SWIFT_ERROR) != 0 {
            return Err("`inalloca` and `swifterror` are not supported".into());
        }
        let (element, count_type) = (types.sized(element)?, types.get(count_type)?);
        require(flags & EXPLICIT_TYPE != 0 && count_type.is_integer() && fields.optional() == 0, WRONG_TYPE)?;
        let count = self.values.value_of(count_type, count as u32)?;
        let align = alignment(flags & 31 | flags >> 8 << 5)?.unwrap_or_else(|| self.values.types.align(element) as u32);
        // Text leaves out a count of one.
        let count = if count.ty == Type::I32 && count.unsigned() == Some(1) { Operand::integer(1) } else { count };
        Ok(self.values.instruction(Kind::Alloca { element, align }, Type::PTR, &[count]))
    }

    fn phi(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let ty = self.values.bitcode.types.sized(fields.next()?)?;
        self.operands.clear();
        // Fast-math flags may be left over.
        for &[distance, block] in fields.0.as_chunks().0 {
            let value = self.values.value_of(ty, self.values.absolute(signed(distance) as u64))?;
            self.operands.extend([value, self.label(block)?]);
        }
        Ok(self.values.instruction(Kind::Phi, ty, &self.operands))
    }

    fn member(&self, ty: Type, Fields(path): Fields) -> Checked<Member> {
        require(!path.is_empty(), "a member has no index")?;
        path.iter().try_fold(Member { ty, offset: 0, first_part: 0 }, |reached, &index| {
            let member = self.values.types.member(reached.ty, index).ok_or_else(no_such_member)?;
            Ok(Member { first_part: reached.first_part + member.first_part, ..member })
        })
    }

    fn check_exception(&self, ty: Type) -> Checked<()> {
        match self.values.types.shape(ty) {
            Some(Shape::Struct { fields, packed: false }) if fields[..] == [Type::PTR, Type::I32] => Ok(()),
            _ => Err("an exception must have type `{ ptr, i32 }`".into()),
        }
    }

    fn landing_pad(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let [ty, cleanup, clauses] = fields.array()?;
        let ty = self.values.bitcode.types.get(ty)?;
        self.check_exception(ty)?;
        self.operands.clear();
        for _ in 0..clauses {
            match (fields.next()?, self.values.operand(fields)?) {
                (0, clause @ Operand { ty: Type::PTR, .. }) | (1, clause @ Operand { ty: Type::Aggregate(_), .. }) => {
                    self.operands.push(clause)
                }
                _ => return Err(damaged("a clause of a `landingpad` has the wrong type")),
            }
        }
        Ok(self.values.instruction(Kind::LandingPad { cleanup: cleanup != 0 }, ty, &self.operands))
    }
}
