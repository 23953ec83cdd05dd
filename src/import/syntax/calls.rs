//! `call`, `invoke` and `callbr`.

use firn_schema::{Attributes, ParamFacts};

use super::{FunctionAttributes, Parser};
use crate::import::{
    body::{Assembly, Call, CallExit, Callee, Kind, Operand, Parameter, Value},
    error::{Fault, Result},
    intrinsic::{Intrinsic, StackRegister},
    lexer::{Span, TokenKind},
    outline::Global,
    types::Type,
};

impl Parser<'_, '_> {
    pub(super) fn call(&mut self, opcode: Span) -> Result<(Kind, Type)> {
        let opcode = &self.lexer.text[opcode.range()];
        if opcode.ends_with(b"tail") {
            self.expect_word("call")?;
        }
        self.promises();
        self.calling_convention()?;
        let result = self.parameter_attributes(Type::Void)?;
        let type_span = self.token.span;
        let ty = self.callee_type()?;
        let span = self.token.span;
        let callee = self.callee()?;
        if ty.result != Type::Void {
            self.check_value_type(type_span, ty.result)?;
        }
        let (parameters, forwards) = self.arguments(callee)?;
        if forwards && opcode != b"musttail" {
            return Err(Fault::new(span, "only a `musttail` call can forward variadic arguments"));
        }
        if let Callee::Intrinsic(intrinsic) = callee
            && !intrinsic.accepts(ty.result, &self.pending, &self.types)
        {
            return Err(Fault::new(span, format!("these are not the arguments and result of {}", self.quoted(span))));
        }
        let FunctionAttributes { flags: mut attributes, allocation_size, .. } = self.function_attributes(false)?;
        // One argument that is its own multiplier cannot be marked twice.
        for index in allocation_size.into_iter().flatten().filter(|_| allocation_size[0] != allocation_size[1]) {
            let parameter = self.body.parameters[parameters.range()].get_mut(index as usize);
            let parameter = parameter.ok_or_else(|| Fault::new(span, "`allocsize` names no argument of this call"))?;
            parameter.facts |= ParamFacts::ALLOCATION_SIZE;
        }
        attributes |= match opcode {
            b"tail" | b"musttail" => Attributes::MAY_TAIL_CALL,
            b"notail" => Attributes::NO_TAIL_CALLS,
            _ => Attributes::empty(),
        };
        if self.is_at(b'[') {
            self.operand_bundles(callee)?;
        }
        let exit = self.call_exit(opcode)?;
        if exit == CallExit::Goto && !matches!(callee, Callee::Assembly(_)) {
            return Err(Fault::new(span, "`callbr` can only call inline assembly"));
        }
        if exit == CallExit::Invoke && matches!(callee, Callee::Assembly(Assembly { may_unwind: true, .. })) {
            return Err(Fault::new(span, "catching an exception from inline assembly is not supported"));
        }
        self.body.calls.push(Call {
            callee,
            span,
            result: Parameter { ty: ty.result, ..result },
            parameters,
            variadic: ty.variadic == Some(true) || forwards,
            attributes,
            must_tail: opcode == b"musttail",
            exit,
        });
        Ok((Kind::Call(self.body.calls.len() as u32 - 1), ty.result))
    }

    fn callee(&mut self) -> Result<Callee> {
        if self.eat_word("asm") {
            return self.inline_assembly().map(Callee::Assembly);
        }
        let name = self.lexer.name(self.token);
        if self.token.kind != TokenKind::Global || !name.starts_with(b"llvm.") {
            return self.value(Type::PTR).map(Callee::Address);
        }
        // Recent versions of LLVM let a file call intrinsics without declaring them.
        let intrinsic = match self.outline.globals.get(name) {
            Some(&Global::Reserved(intrinsic)) => intrinsic,
            _ => Intrinsic::named(&name[b"llvm.".len()..]),
        };
        let Some(intrinsic) = intrinsic else {
            let reason = if name.starts_with(b"llvm.x86.") { "; Firn has the x86 intrinsics up to SSE2" } else { "" };
            return Err(self.fault(format!("intrinsic {} is not supported{reason}", self.quoted(self.token.span))));
        };
        self.advance();
        Ok(Callee::Intrinsic(intrinsic))
    }

    fn inline_assembly(&mut self) -> Result<Assembly> {
        let has_side_effects = self.eat_word("sideeffect");
        self.eat_word("alignstack");
        let intel_syntax = self.eat_word("inteldialect");
        let may_unwind = self.eat_word("unwind");
        let template = self.string_contents()?;
        self.expect(b',')?;
        Ok(Assembly { template, constraints: self.string_contents()?, has_side_effects, intel_syntax, may_unwind })
    }

    fn string_contents(&mut self) -> Result<Span> {
        let span = self.expect_kind(TokenKind::String, "a string")?.span;
        Ok(Span { start: span.start + 1, end: span.end - 1 })
    }

    /// The parameters, and whether the function's own variadic arguments follow them.
    fn arguments(&mut self, callee: Callee) -> Result<(Span, bool)> {
        let (start, mut forwards) = (self.body.parameters.len(), false);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if forwards {
                return Err(parser.expected("`)` after `...`"));
            }
            forwards = parser.eat_word("...");
            match callee {
                _ if forwards => return Ok(()),
                Callee::Intrinsic(intrinsic) if parser.eat_word("metadata") => {
                    return parser.metadata_argument(intrinsic);
                }
                _ => {}
            }
            let ty = parser.value_type()?;
            let parameter = parser.parameter_attributes(ty)?;
            parser.body.parameters.push(parameter);
            parser.value(ty).map(|argument| parser.pending.push(argument))
        })?;
        Ok((Span::new(start, self.body.parameters.len()), forwards))
    }

    /// The register that a node such as `!{!"rsp"}` names.
    fn named_register(&mut self) -> Result<StackRegister> {
        let span = self.token.span;
        let node = self.metadata()?.and_then(|id| self.outline.node(id));
        let node = node.unwrap_or_else(|| self.outline.node_at(span.start));
        match node.name(node.operand(0)).unwrap_or_default() {
            b"rsp" | b"esp" => Ok(StackRegister::Stack),
            b"rbp" | b"ebp" => Ok(StackRegister::Frame),
            _ => Err(Fault::new(span, "a register variable other than `rsp` or `rbp` is not supported")),
        }
    }

    /// Skips the argument unless it names a register. A value that it names does not count as used.
    fn metadata_argument(&mut self, intrinsic: Intrinsic) -> Result<()> {
        let value = match intrinsic {
            Intrinsic::ReadRegister | Intrinsic::WriteRegister => Value::Bits(self.named_register()? as u64),
            _ => self.skip_to_end_of_operand().map(|()| Value::Undefined)?,
        };
        let parameter = self.parameter_attributes(Type::Metadata)?;
        self.body.parameters.push(parameter);
        self.pending.push(Operand { ty: Type::Metadata, value });
        Ok(())
    }

    /// Bundles on `llvm.assume` are hints; others change what a call does.
    fn operand_bundles(&mut self, callee: Callee) -> Result<()> {
        match callee {
            Callee::Intrinsic(_) => self.skip_brackets(),
            _ => Err(self.fault("operand bundles are not supported")),
        }
    }

    fn call_exit(&mut self, opcode: &[u8]) -> Result<CallExit> {
        if !matches!(opcode, b"invoke" | b"callbr") {
            return Ok(CallExit::Next);
        }
        self.expect_word("to")?;
        self.successor()?;
        if opcode == b"invoke" {
            self.expect_word("unwind")?;
            return self.successor().map(|()| CallExit::Invoke);
        }
        self.expect(b'[')?;
        self.list(b']', Self::successor).map(|()| CallExit::Goto)
    }
}
