//! Instructions that cannot be constant expressions, except for calls.

use super::Parser;
use crate::import::{
    body::{Access, Instruction, Kind, Operand, Update, Value},
    error::{Fault, Result},
    lexer::{Span, TokenKind},
    operations::{
        ATOMIC_TYPES, UPDATES, WINDOWS_EXCEPTIONS, exchange_ordering, fence_ordering, is_address_type, is_atomic_type,
    },
    types::{Member, Shape, Type},
};
use crate::ir::{NodeFlags, Ordering};

fn ordering(word: &[u8]) -> Option<Ordering> {
    Some(match word {
        b"unordered" | b"monotonic" => Ordering::Relaxed,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcquireRelease,
        b"seq_cst" => Ordering::Sequential,
        _ => return None,
    })
}

fn update(word: &[u8]) -> Option<Update> {
    UPDATES.iter().find(|(name, _)| name.as_bytes() == word)?.1
}

impl Parser<'_, '_> {
    /// Parses an instruction from its opcode to its metadata. `returned` is the function's result type.
    pub(super) fn instruction(&mut self, returned: Type) -> Result<Instruction> {
        let mut instruction = match self.operation(false)? {
            Some(operation) => operation,
            None => {
                let opcode = self.expect_kind(TokenKind::Word, "an instruction")?;
                let (kind, ty) = self.after_opcode(opcode.span, returned)?;
                Instruction::new(kind, ty, opcode.span)
            }
        };
        instruction.operands = self.commit_operands(0);
        while self.eat(b',') {
            let name = self.expect_kind(TokenKind::Metadata, "metadata")?;
            let node = self.metadata()?;
            match self.lexer.name(name) {
                b"dbg" => instruction.location = node,
                b"nonnull" => instruction.flags |= NodeFlags::NON_NULL,
                b"range" => instruction.range = node,
                b"tbaa" | b"prof" => instruction.annotation = node,
                b"llvm.loop" => instruction.annotation = instruction.annotation.or(node),
                _ => {}
            }
        }
        Ok(instruction)
    }

    fn after_opcode(&mut self, opcode: Span, returned: Type) -> Result<(Kind, Type)> {
        let kind = match &self.lexer.text[opcode.range()] {
            b"load" => return self.load(),
            b"alloca" => return self.alloca(),
            b"phi" => return self.phi(),
            b"call" | b"tail" | b"musttail" | b"notail" | b"invoke" | b"callbr" => return self.call(opcode),
            b"freeze" => return Ok((Kind::Freeze, self.push_operand()?)),
            b"extractvalue" => return self.extract_value(),
            b"insertvalue" => return self.insert_value(),
            b"atomicrmw" => return self.atomic_update(),
            b"cmpxchg" => return self.compare_exchange(),
            b"landingpad" => return self.landing_pad(),
            b"va_arg" => return self.va_arg(),
            b"store" => self.store()?,
            b"br" => self.branch()?,
            b"switch" => self.switch()?,
            b"indirectbr" => self.indirect_branch()?,
            b"fence" => self.fence()?,
            b"unreachable" => Kind::Unreachable,
            b"ret" if returned == Type::Void => self.expect_type(returned).map(|()| Kind::Return)?,
            b"ret" => self.push_operand_of(returned).map(|()| Kind::Return)?,
            b"resume" => {
                let exception = self.exception_type(opcode)?;
                self.push_operand_of(exception).map(|()| Kind::Resume)?
            }
            b"catchswitch" | b"catchpad" | b"cleanuppad" | b"catchret" | b"cleanupret" => {
                return Err(Fault::new(opcode, WINDOWS_EXCEPTIONS));
            }
            _ => return Err(Fault::new(opcode, format!("{} is not an instruction", self.quoted(opcode)))),
        };
        Ok((kind, Type::Void))
    }

    fn load(&mut self) -> Result<(Kind, Type)> {
        let (is_atomic, volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let ty = self.value_type()?;
        self.expect(b',')?;
        self.push_address(is_atomic)?;
        Ok((Kind::Load(self.access(ty, is_atomic, volatile)?), ty))
    }

    fn store(&mut self) -> Result<Kind> {
        let (is_atomic, volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let ty = self.push_operand()?;
        self.expect(b',')?;
        self.push_address(is_atomic)?;
        self.access(ty, is_atomic, volatile).map(Kind::Store)
    }

    fn push_address(&mut self, is_atomic: bool) -> Result<Type> {
        self.push_checked("type `ptr`", |ty| is_address_type(ty, is_atomic))
    }

    /// The ordering and alignment that end a memory instruction.
    fn access(&mut self, ty: Type, is_atomic: bool, volatile: bool) -> Result<Access> {
        if is_atomic && !is_atomic_type(ty) {
            return Err(self.wrong_type(self.token.span, ATOMIC_TYPES, ty));
        }
        let ordering = if is_atomic { self.ordering()? } else { Ordering::NotAtomic };
        let align = match self.eat_operand_comma() {
            true => self.expect_word("align").and_then(|()| self.alignment())?,
            false => self.types.align(ty) as u32,
        };
        Ok(Access { align, volatile, ordering })
    }

    fn ordering(&mut self) -> Result<Ordering> {
        if self.eat_word("syncscope") {
            self.skip_brackets()?;
        }
        let success = self.eat_keyword(ordering).ok_or_else(|| self.expected("an atomic ordering"))?;
        // Only a `cmpxchg` has a second one, for failure.
        Ok(self.eat_keyword(ordering).map_or(success, |failure| exchange_ordering(success, failure)))
    }

    fn fence(&mut self) -> Result<Kind> {
        let is_signal_fence = self.lexer.text[self.token.span.range().start..].starts_with(b"syncscope(\"singlethread");
        Ok(Kind::Fence(fence_ordering(self.ordering()?, is_signal_fence)))
    }

    fn atomic_update(&mut self) -> Result<(Kind, Type)> {
        let volatile = self.eat_word("volatile");
        let update = self.eat_keyword(update).ok_or_else(|| self.expected("an atomic operation that Firn supports"))?;
        self.push_operand_of(Type::PTR)?;
        self.expect(b',')?;
        let ty = self.push_checked("a type that fits the operation", |ty| update.accepts(ty))?;
        Ok((Kind::Update(update, self.access(ty, true, volatile)?), ty))
    }

    fn compare_exchange(&mut self) -> Result<(Kind, Type)> {
        let span = self.token.span;
        self.eat_word("weak");
        let volatile = self.eat_word("volatile");
        self.push_operand_of(Type::PTR)?;
        self.expect(b',')?;
        let ty = self.push_checked("an integer or pointer", |ty| ty.is_integer() || ty == Type::PTR)?;
        self.expect(b',')?;
        self.push_operand_of(ty)?;
        let kind = Kind::CompareExchange(self.access(ty, true, volatile)?);
        Ok((kind, self.intern(span, Shape::Struct { fields: vec![ty, Type::BOOL], packed: false })?))
    }

    fn alloca(&mut self) -> Result<(Kind, Type)> {
        if matches!(self.word(), b"inalloca" | b"swifterror") {
            return Err(self.unsupported());
        }
        let element = self.sized_type()?;
        let mut align = self.types.align(element) as u32;
        while self.eat_operand_comma() {
            match self.word() {
                b"align" => align = self.expect_word("align").and_then(|()| self.alignment())?,
                b"addrspace" => self.address_space()?,
                _ if self.pending.is_empty() => drop(self.push_checked("an integer", Type::is_integer)?),
                _ => return Err(self.expected("`align`")),
            }
        }
        if self.pending.is_empty() {
            self.pending.push(Operand::integer(1));
        }
        Ok((Kind::Alloca { element, align }, Type::PTR))
    }

    fn phi(&mut self) -> Result<(Kind, Type)> {
        self.flags();
        let ty = self.value_type()?;
        while self.eat(b'[') {
            let value = self.value(ty)?;
            self.expect(b',')?;
            let label = Operand { ty: Type::Label, value: Value::Local(self.use_local(Type::Label)?) };
            self.pending.extend([value, label]);
            self.expect(b']')?;
            if !self.eat_operand_comma() {
                break;
            }
        }
        Ok((Kind::Phi, ty))
    }

    fn extract_value(&mut self) -> Result<(Kind, Type)> {
        let aggregate = self.push_operand()?;
        let Member { ty, first_part, .. } = self.member_path(aggregate)?;
        Ok((Kind::ExtractValue { first_part }, ty))
    }

    fn insert_value(&mut self) -> Result<(Kind, Type)> {
        let aggregate = self.push_operand()?;
        self.expect(b',')?;
        let span = self.token.span;
        let inserted = self.push_operand()?;
        let Member { ty, first_part, .. } = self.member_path(aggregate)?;
        self.check_type(span, ty, inserted)?;
        Ok((Kind::InsertValue { first_part }, aggregate))
    }

    fn member_path(&mut self, ty: Type) -> Result<Member> {
        let mut reached = Member { ty, offset: 0, first_part: 0 };
        self.expect(b',')?;
        loop {
            let span = self.token.span;
            let index = self.number()?;
            let member = self.types.member(reached.ty, index).ok_or_else(|| self.no_such_member(span, reached.ty))?;
            reached = Member { first_part: reached.first_part + member.first_part, ..member };
            if !self.eat_operand_comma() {
                return Ok(reached);
            }
        }
    }

    fn va_arg(&mut self) -> Result<(Kind, Type)> {
        self.push_operand_of(Type::PTR)?;
        self.expect(b',')?;
        Ok((Kind::VaArg, self.value_type()?))
    }

    fn exception_type(&mut self, span: Span) -> Result<Type> {
        self.intern(span, Shape::Struct { fields: vec![Type::PTR, Type::I32], packed: false })
    }

    fn landing_pad(&mut self) -> Result<(Kind, Type)> {
        let ty = self.exception_type(self.token.span)?;
        self.expect_type(ty)?;
        let cleanup = self.eat_word("cleanup");
        loop {
            if self.eat_word("catch") {
                self.push_operand_of(Type::PTR)?;
            } else if self.eat_word("filter") {
                self.push_checked("an array", |ty| matches!(ty, Type::Aggregate(_)))?;
            } else {
                return Ok((Kind::LandingPad { cleanup }, ty));
            }
        }
    }

    /// `label %name`, which becomes the next successor of the current block.
    pub(super) fn successor(&mut self) -> Result<()> {
        self.expect_word("label")?;
        let label = self.use_local(Type::Label)?;
        self.names.successors.push(label);
        Ok(())
    }

    fn branch(&mut self) -> Result<Kind> {
        if self.word() == b"label" {
            return self.successor().map(|()| Kind::Jump);
        }
        self.push_operand_of(Type::BOOL)?;
        for _ in 0..2 {
            self.expect(b',')?;
            self.successor()?;
        }
        Ok(Kind::Branch)
    }

    fn switch(&mut self) -> Result<Kind> {
        let ty = self.push_checked("an integer", Type::is_integer)?;
        self.expect(b',')?;
        self.successor()?;
        self.expect(b'[')?;
        while !self.eat(b']') {
            let span = self.token.span;
            let case = self.operand_of(ty)?;
            if self.body.constant_bits(case).is_none() {
                return Err(Fault::new(span, "a case must be a constant integer"));
            }
            self.pending.push(case);
            self.expect(b',')?;
            self.successor()?;
        }
        Ok(Kind::Switch)
    }

    fn indirect_branch(&mut self) -> Result<Kind> {
        self.push_operand_of(Type::PTR)?;
        self.expect(b',')?;
        self.expect(b'[')?;
        self.list(b']', Self::successor)?;
        Ok(Kind::IndirectBranch)
    }
}
