//! `call`, `invoke` and `callbr`.

use firn_schema::Attributes;

use super::{attributes::convention, constants::Form, function::FunctionDecoder, require, stream::Fields};
use crate::import::{
    body::{Call, CallExit, Callee, Instruction, Kind, Operand, Parameter, Value},
    error::{Checked, printable},
    intrinsic::Intrinsic,
    lexer::Span,
    metadata::Metadata,
    operations::{OPERAND_BUNDLES, stack_register, unknown_intrinsic},
    types::Type,
};

/// The bits around the convention, which a `call` and a `callbr` have one bit higher than an `invoke`.
const TAIL: u64 = 1;
const MUST_TAIL: u64 = 1 << 14;
const NO_TAIL: u64 = 1 << 16;
const HAS_FAST_MATH: u64 = 1 << 17;
const CONVENTION: u64 = 0x3FF;

impl FunctionDecoder<'_> {
    pub fn call(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let [attributes, flags] = fields.array()?;
        if flags & HAS_FAST_MATH != 0 {
            fields.next()?;
        }
        self.any_call(attributes, flags, CallExit::Next, fields)
    }

    pub fn invoke(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let [attributes, flags, normal, unwind] = fields.array()?;
        self.successor(normal)?;
        self.successor(unwind)?;
        self.any_call(attributes, (flags & CONVENTION) << 1, CallExit::Invoke, fields)
    }

    pub fn call_branch(&mut self, fields: &mut Fields) -> Checked<Instruction> {
        let [attributes, flags, normal, count] = fields.array()?;
        [normal].iter().chain(fields.take(count)?).try_for_each(|&target| self.successor(target))?;
        self.any_call(attributes, flags & CONVENTION << 1, CallExit::Goto, fields)
    }

    /// Reads from the callee's type on.
    fn any_call(&mut self, list: u64, flags: u64, exit: CallExit, fields: &mut Fields) -> Checked<Instruction> {
        let bitcode = self.values.bitcode;
        let signature = bitcode.types.signature(fields.next()?)?;
        let (callee, name) = self.callee(fields)?;
        // Bundles on `llvm.assume` are hints; others change what a call does.
        if std::mem::take(&mut self.has_bundle) && !matches!(callee, Callee::Intrinsic(_)) {
            return Err(OPERAND_BUNDLES.into());
        }
        if let Some(kind) = bitcode.text()[name.range()].strip_prefix(b"llvm.dbg.") {
            self.debug_call(kind, fields.0);
        }
        self.operands.clear();
        for &ty in &signature.parameters {
            let argument = match (ty, callee) {
                (Type::Metadata, Callee::Intrinsic(intrinsic)) => self.metadata_argument(intrinsic, fields.next()?)?,
                _ => self.values.operand_of(ty, fields)?,
            };
            self.operands.push(argument);
        }
        require(signature.variadic || fields.is_empty(), "a call has too many arguments")?;
        while !fields.is_empty() {
            self.operands.push(self.values.operand(fields)?);
        }
        if let Callee::Intrinsic(intrinsic) = callee
            && !intrinsic.accepts(signature.result, &self.operands, &self.values.types)
        {
            let name = printable(&bitcode.text()[name.range()]);
            return Err(format!("these are not the arguments and result of `@{name}`"));
        }

        let instruction = self.values.instruction(Kind::Unreachable, signature.result, &self.operands);
        let body = &mut self.values.body;
        let (first, mut result) = (body.parameters.len(), Parameter::plain(signature.result));
        body.parameters.extend(self.operands.iter().map(|argument| Parameter::plain(argument.ty)));
        bitcode.attributes.apply(list, &mut result, &mut body.parameters[first..])?;
        let mut attributes = Attributes::empty();
        attributes.set(Attributes::MAY_TAIL_CALL, flags & (TAIL | MUST_TAIL) != 0);
        attributes.set(Attributes::NO_TAIL_CALLS, flags & NO_TAIL != 0);
        let call = Call {
            callee,
            span: instruction.span,
            name,
            result,
            parameters: Span::new(first, body.parameters.len()),
            variadic: signature.variadic,
            convention: convention(flags >> 1 & CONVENTION)?,
            attributes,
            must_tail: flags & MUST_TAIL != 0,
            exit,
        };
        Ok(Instruction { kind: Kind::Call(body.add_call(call, bitcode.attributes.of_function(list)?)?), ..instruction })
    }

    /// With the name, if it is an intrinsic.
    fn callee(&mut self, fields: &mut Fields) -> Checked<(Callee, Span)> {
        let mut after = *fields;
        let callee = match self.values.lookup(self.values.absolute(after.next()?)).map(|constant| constant.form) {
            Some(Form::Assembly(assembly)) => (Callee::Assembly(assembly), Span::default()),
            Some(Form::Reserved(name, Some(intrinsic))) => (Callee::Intrinsic(intrinsic), name),
            Some(Form::Reserved(name, None)) => {
                return Err(unknown_intrinsic(&printable(&self.values.bitcode.text()[name.range()])));
            }
            _ => return Ok((Callee::Address(self.values.pointer(fields)?), Span::default())),
        };
        *fields = after;
        Ok(callee)
    }

    /// Passes over the argument unless it names a register or a comparison. It is relative to the next value, though it is none.
    fn metadata_argument(&self, intrinsic: Intrinsic, distance: u64) -> Checked<Operand> {
        let value = match intrinsic {
            Intrinsic::ReadRegister | Intrinsic::WriteRegister => {
                let node =
                    self.values.bitcode.metadata.node(self.numbering.id(self.values.absolute(distance).into()), 1);
                Value::Bits(stack_register(node.unwrap_or_default().string(0).unwrap_or_default())? as u64)
            }
            Intrinsic::Constrained(op) => {
                let text =
                    self.values.bitcode.metadata.string(self.numbering.id(self.values.absolute(distance).into()));
                Value::Bits(op.argument(self.operands.len(), text.unwrap_or_default())?)
            }
            _ => Value::Undefined,
        };
        Ok(Operand { ty: Type::Metadata, value })
    }
}
