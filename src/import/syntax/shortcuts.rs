//! Reads the commonest instructions straight from the bytes, several times as fast as by tokens.
//!
//! A shortcut knows only scalars, and only the spelling that LLVM prints. On anything else, faults included, it gives
//! up and the rest of the parser reads the line again. That finds the same locals, so they need no undoing.

use firn_schema::Mode;

use super::{
    Parser,
    operations::{Opcode, flag, integer_predicate, opcode},
};
use crate::{
    import::{
        body::{Access, Instruction, Kind, LocalId, Operand, Value},
        error::Result,
        lexer::{Span, Token, TokenKind, end_of_name},
        limits,
        metadata::Location,
        operations::{Indexing, is_valid_cast},
        outline::MetadataId,
        types::{Scalar, Type},
    },
    ir::{NodeFlags, Ordering},
};

/// The name of a local, with its number if it is one.
type Name = (Token, Option<u64>);

impl Parser<'_, '_> {
    /// Adds instructions to the current block for as long as there is a shortcut, and gives the kind of the last.
    pub(super) fn take_shortcuts(&mut self) -> Result<Option<Kind>> {
        let mut line = Line::at(self.lexer.text, self.token.span.start);
        let (mut start, mut last) = (line.position(), None);
        while !matches!(last, Some(Kind::Jump | Kind::Branch)) {
            let (first_operand, first_successor) = (self.body.operands.len(), self.names.successors.len());
            let Some((name, mut instruction)) = self.line(&mut line) else {
                self.body.operands.truncate(first_operand);
                self.names.successors.truncate(first_successor);
                self.pending.clear();
                break;
            };
            instruction.operands = Span::new(first_operand, self.body.operands.len());
            if let Some((token, number)) = name {
                instruction.result = Some(self.define_numbered(token, number, instruction.ty)?);
            }
            (start, last) = (line.position(), Some(instruction.kind));
            self.body.instructions.push(instruction);
        }
        if last.is_some() {
            self.seek(start as u32);
        }
        Ok(last)
    }

    fn line(&mut self, line: &mut Line) -> Option<(Option<Name>, Instruction)> {
        let name = if line.is_at(b"%") { Some(line.name().filter(|_| line.eat(b" = "))?) } else { None };
        let start = line.position();
        let new = |opcode: &[u8], (kind, ty)| Instruction::new(kind, ty, Span::new(start, start + opcode.len()));
        let mut instruction = match name {
            Some(_) if line.eat(b"load ") => new(b"load", self.printed_load(line)?),
            Some(_) if line.eat(b"alloca ") => new(b"alloca", self.printed_alloca(line)?),
            Some(_) => self.printed_operation(line)?,
            None if line.eat(b"store ") => new(b"store", (self.printed_store(line)?, Type::Void)),
            None if line.eat(b"br ") => new(b"br", (self.printed_branch(line)?, Type::Void)),
            None => return None,
        };
        if line.eat(b", !dbg !") {
            instruction.location = Some(self.printed_reference(line)?);
        }
        if line.eat(b", !tbaa !") {
            instruction.annotation = Some(self.printed_reference(line)?);
        }
        line.end().then_some((name, instruction))
    }

    fn printed_load(&mut self, line: &mut Line) -> Option<(Kind, Type)> {
        let ty = line.scalar_type()?;
        Some((Kind::Load(self.printed_access(line)?), ty))
    }

    fn printed_store(&mut self, line: &mut Line) -> Option<Kind> {
        self.push_printed_operand(line)?;
        self.printed_access(line).map(Kind::Store)
    }

    #[inline(always)]
    fn printed_access(&mut self, line: &mut Line) -> Option<Access> {
        line.expect(b", ptr ")?;
        self.push_printed_value(line, Type::PTR)?;
        Some(Access { align: line.alignment()?, volatile: false, ordering: Ordering::NotAtomic })
    }

    fn printed_alloca(&mut self, line: &mut Line) -> Option<(Kind, Type)> {
        self.body.operands.push(Operand::integer(1));
        Some((Kind::Alloca { element: line.scalar_type()?, align: line.alignment()? }, Type::PTR))
    }

    fn printed_branch(&mut self, line: &mut Line) -> Option<Kind> {
        let is_conditional = line.eat(b"i1 ");
        if is_conditional {
            self.push_printed_value(line, Type::BOOL)?;
            line.expect(b", ")?;
            self.printed_successor(line)?;
            line.expect(b", ")?;
        }
        self.printed_successor(line)?;
        Some(if is_conditional { Kind::Branch } else { Kind::Jump })
    }

    #[inline(always)]
    fn printed_successor(&mut self, line: &mut Line) -> Option<()> {
        line.expect(b"label ")?;
        self.printed_local(line, Type::Label).map(|label| self.names.successors.push(label))
    }

    fn printed_operation(&mut self, line: &mut Line) -> Option<Instruction> {
        let start = line.position();
        let opcode = if line.eat(b"getelementptr ") { Opcode::Address } else { line.keyword(opcode)? };
        let span = Span::new(start, line.position() - 1);
        let mut flags = if line.eat(b"inbounds ") { NodeFlags::IN_BOUNDS } else { NodeFlags::empty() };
        while let Some(found) = line.keyword(flag) {
            flags |= found;
        }
        let (kind, ty) = match opcode {
            Opcode::Address => (Kind::Address, self.printed_address(line, span)?),
            Opcode::Binary(op) if !op.is_float() => {
                (Kind::Binary(op), self.printed_pair(line).filter(|ty| ty.is_integer())?)
            }
            Opcode::CompareIntegers => {
                let predicate = line.keyword(integer_predicate)?;
                self.printed_pair(line).filter(|&ty| ty.is_integer() || ty == Type::PTR)?;
                (Kind::Compare(predicate), Type::BOOL)
            }
            Opcode::Cast(cast) => {
                let from = self.push_printed_operand(line)?;
                line.expect(b" to ")?;
                (Kind::Cast(cast), line.scalar_type().filter(|&to| is_valid_cast(cast, from, to))?)
            }
            _ => return None,
        };
        Some(Instruction { flags, ..Instruction::new(kind, ty, span) })
    }

    #[inline(always)]
    fn printed_pair(&mut self, line: &mut Line) -> Option<Type> {
        let ty = self.push_printed_operand(line)?;
        line.expect(b", ")?;
        self.push_printed_value(line, ty).map(|()| ty)
    }

    fn printed_address(&mut self, line: &mut Line, span: Span) -> Option<Type> {
        let indexed = if line.is_at(b"%") { self.declared_type(line.name()?.0)? } else { line.scalar_type()? };
        line.expect(b", ptr ")?;
        self.push_printed_value(line, Type::PTR)?;
        let mut indexing = Indexing::new(indexed);
        while line.is_at(b", i") && line.eat(b", ") {
            let ty = line.scalar_type().filter(|_| line.eat(b" "))?;
            let index = self.printed_value(line, ty)?;
            self.add_index(&mut indexing, index, span).ok()?;
        }
        indexing.finish(&mut self.pending);
        self.commit_operands(0);
        Some(Type::PTR)
    }

    fn declared_type(&self, name: Token) -> Option<Type> {
        let position = self.index.types.get(self.lexer.name(name))?;
        self.declarations.named_types.get(position)?.filter(|ty| ty.is_sized())
    }

    #[inline(always)]
    fn push_printed_operand(&mut self, line: &mut Line) -> Option<Type> {
        let ty = line.scalar_type().filter(|_| line.eat(b" "))?;
        self.push_printed_value(line, ty).map(|()| ty)
    }

    #[inline(always)]
    fn push_printed_value(&mut self, line: &mut Line, ty: Type) -> Option<()> {
        self.printed_value(line, ty).map(|operand| self.body.operands.push(operand))
    }

    #[inline(always)]
    fn printed_value(&mut self, line: &mut Line, ty: Type) -> Option<Operand> {
        let value = match ty {
            _ if line.is_at(b"%") => Value::Local(self.printed_local(line, ty)?),
            Type::Scalar(Scalar::Int(bits)) => {
                let value = if line.eat(b"-") { line.number()?.wrapping_neg() } else { line.number()? };
                Value::Bits(value & u64::MAX >> (64 - bits))
            }
            Type::PTR if line.eat(b"null") => Value::Zero,
            _ => return None,
        };
        Some(Operand { ty, value })
    }

    #[inline(always)]
    fn printed_local(&mut self, line: &mut Line, ty: Type) -> Option<LocalId> {
        let (token, number) = line.name()?;
        self.local(token, number, ty).ok()
    }

    #[inline(always)]
    fn printed_reference(&self, line: &mut Line) -> Option<MetadataId> {
        MetadataId::new(line.number()?).filter(|&id| self.index.position(id).is_some())
    }
}

/// What is left of the text. A number or type that is read here may be only the beginning of a longer token, but then
/// what has to follow it is missing.
struct Line<'t> {
    rest: &'t [u8],
    text_length: usize,
}

/// The `DILocation` whose text starts here. A module with debug information has one for most instructions.
pub(super) fn printed_location(text: &[u8], position: u32) -> Option<Location> {
    Line::at(text, position).location()
}

/// The `!N = !DILocation(...)` that follows a line break here: its number, and the text of the node.
pub(super) fn printed_location_item(text: &[u8], position: u32) -> Option<(MetadataId, Span)> {
    let mut line = Line::at(text, position);
    line.expect(b"\n!")?;
    let id = MetadataId::new(line.number()?).filter(|_| line.eat(b" = "))?;
    let start = line.position();
    line.location().map(|_| (id, Span::new(start, line.position())))
}

impl<'t> Line<'t> {
    fn at(text: &'t [u8], position: u32) -> Line<'t> {
        Line { rest: &text[position as usize..], text_length: text.len() }
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.text_length - self.rest.len()
    }

    #[inline(always)]
    fn is_at<const N: usize>(&self, phrase: &[u8; N]) -> bool {
        self.rest.first_chunk() == Some(phrase)
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, phrase: &[u8; N]) -> bool {
        let found = self.is_at(phrase);
        if found {
            self.rest = &self.rest[N..];
        }
        found
    }

    #[inline(always)]
    fn expect<const N: usize>(&mut self, phrase: &[u8; N]) -> Option<()> {
        self.eat(phrase).then_some(())
    }

    /// Takes a word and the space after it, if `meaning` knows the word.
    #[inline(always)]
    fn keyword<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let (word, after) = self.rest.split_at(self.rest.iter().position(|byte| !byte.is_ascii_lowercase())?);
        let (rest, found) = (after.strip_prefix(b" ")?, meaning(word)?);
        self.rest = rest;
        Some(found)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let (mut value, mut digits) = (0u64, 0);
        while let Some(&digit @ b'0'..=b'9') = self.rest.get(digits) {
            (value, digits) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), digits + 1);
        }
        self.rest = &self.rest[digits..];
        (1..=u64::MAX.ilog10() as usize).contains(&digits).then_some(value)
    }

    /// `%12` or `%name`, whole.
    #[inline(always)]
    fn name(&mut self) -> Option<Name> {
        let start = self.position();
        self.expect(b"%")?;
        let is_numbered = self.rest.first()?.is_ascii_digit();
        let number = if is_numbered { Some(self.number()?) } else { None };
        let letters = end_of_name(self.rest, 0);
        self.rest = &self.rest[letters..];
        let token = Token { kind: TokenKind::Local, span: Span::new(start, self.position()) };
        (is_numbered == (letters == 0)).then_some((token, number))
    }

    #[inline(always)]
    fn scalar_type(&mut self) -> Option<Type> {
        let (scalar, rest) = match self.rest {
            [b'p', b't', b'r', rest @ ..] => (Scalar::Ptr, rest),
            [b'i', b'3', b'2', rest @ ..] => (Scalar::Int(32), rest),
            [b'i', b'6', b'4', rest @ ..] => (Scalar::Int(64), rest),
            [b'i', b'1', b'6', rest @ ..] => (Scalar::Int(16), rest),
            [b'i', b'8', rest @ ..] => (Scalar::Int(8), rest),
            [b'i', b'1', rest @ ..] => (Scalar::BOOL, rest),
            other => match other.strip_prefix(b"double") {
                Some(rest) => (Scalar::Float(Mode::F64), rest),
                None => (Scalar::Float(Mode::F32), other.strip_prefix(b"float")?),
            },
        };
        self.rest = rest;
        Some(Type::Scalar(scalar))
    }

    #[inline(always)]
    fn alignment(&mut self) -> Option<u32> {
        self.expect(b", align ")?;
        self.number().filter(|&align| align.is_power_of_two() && align <= limits::ALIGNMENT).map(|align| align as u32)
    }

    #[inline(always)]
    fn location(&mut self) -> Option<Location> {
        self.expect(b"!DILocation(line: ")?;
        let line = self.number()? as u32;
        let column = if self.eat(b", column: ") { self.number()? as u32 } else { 0 };
        self.expect(b", scope: !")?;
        let scope = MetadataId::new(self.number()?)?;
        let inlined_at = if self.eat(b", inlinedAt: !") { Some(MetadataId::new(self.number()?)?) } else { None };
        if self.eat(b", atomGroup: ") {
            self.number().filter(|_| self.eat(b", atomRank: "))?;
            self.number()?;
        }
        self.eat(b")").then_some(Location { scope, line, column, inlined_at })
    }

    /// Moves to the next line, unless the instruction might go on there.
    fn end(&mut self) -> bool {
        if self.is_at(b"\n  %") {
            return self.eat(b"\n  ");
        }
        let is_line_break = matches!(self.rest.first(), Some(b'\n' | b'\r'));
        while let [b'\n' | b'\r' | b' ', rest @ ..] = self.rest {
            self.rest = rest;
        }
        is_line_break
            && matches!(self.rest.first(), Some(b'%' | b'#' | b'}' | b'0'..=b'9' | b'a'..=b'z'))
            && !self.is_at(b"addrspace")
    }
}
