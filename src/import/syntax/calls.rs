//! `call`, `invoke` and `callbr`.

use firn_schema::Attributes;

use super::{Parser, index::Global};
use crate::import::{
    body::{Assembly, Call, CallExit, Callee, Kind, Operand, Parameter, Value},
    error::{Fault, Result, printable},
    intrinsic::{Intrinsic, StackRegister},
    lexer::{Span, TokenKind},
    metadata::Metadata,
    operations::{OPERAND_BUNDLES, stack_register, unknown_intrinsic},
    types::Type,
};

impl Parser<'_, '_> {
    pub(super) fn call(&mut self, opcode: Span) -> Result<(Kind, Type)> {
        let opcode = &self.lexer.text[opcode.range()];
        if opcode.ends_with(b"tail") {
            self.expect_word("call")?;
        }
        self.flags();
        let convention = self.calling_convention()?;
        let result = self.parameter_attributes(Type::Void)?;
        let type_span = self.token.span;
        let ty = self.callee_type()?;
        let span = self.token.span;
        let callee = self.callee()?;
        if ty.result != Type::Void {
            self.check_value_type(type_span, ty.result)?;
        }
        if let Some(kind) = self.lexer.text[span.range()].strip_prefix(b"@llvm.dbg.") {
            self.note_debug_record(kind);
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
        let attributes = self.function_attributes(false)?;
        let marks = match opcode {
            b"tail" | b"musttail" => Attributes::MAY_TAIL_CALL,
            b"notail" => Attributes::NO_TAIL_CALLS,
            _ => Attributes::empty(),
        };
        if self.is_at(b'[') {
            self.operand_bundles(callee)?;
        }
        let exit = self.call_exit(opcode)?;
        let call = Call {
            callee,
            span,
            name: span,
            result: Parameter { ty: ty.result, ..result },
            parameters,
            variadic: ty.variadic == Some(true) || forwards,
            convention,
            attributes: marks,
            must_tail: opcode == b"musttail",
            exit,
        };
        Ok((Kind::Call(self.body.add_call(call, &attributes).map_err(Fault::at(span))?), ty.result))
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
        let intrinsic = match self.index.globals.get(name) {
            Some(&Global::Reserved(intrinsic)) => intrinsic,
            _ => Intrinsic::named(&name[b"llvm.".len()..]),
        };
        let intrinsic = intrinsic.ok_or_else(|| self.fault(unknown_intrinsic(&printable(name))))?;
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
                    return parser.metadata_argument(intrinsic, parser.body.parameters.len() - start);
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
        let node = self.metadata()?.and_then(|id| self.index.node(id, 1));
        let node = node.unwrap_or_else(|| self.index.node_at(span.start));
        stack_register(node.string(0).unwrap_or_default()).map_err(Fault::at(span))
    }

    /// Skips the argument unless it names a register or a comparison. A value that it names does not count as used.
    fn metadata_argument(&mut self, intrinsic: Intrinsic, position: usize) -> Result<()> {
        let value = match intrinsic {
            Intrinsic::ReadRegister | Intrinsic::WriteRegister => Value::Bits(self.named_register()? as u64),
            Intrinsic::Constrained(op) => {
                let (start, text) = (self.token.span, self.lexer.text);
                self.skip_to_end_of_operand()?;
                let string =
                    text[start.start as usize..self.token.span.start as usize].split(|&byte| byte == b'"').nth(1);
                Value::Bits(op.argument(position, string.unwrap_or_default()).map_err(Fault::at(start))?)
            }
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
            _ => Err(self.fault(OPERAND_BUNDLES)),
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
