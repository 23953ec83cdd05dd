//! Types. Every pointer type of LLVM 14 becomes `ptr`.

use firn_schema::Mode;
use smallvec::SmallVec;

use super::Parser;
use crate::import::{
    error::{Fault, Result},
    lexer::{Span, TokenKind, decimal},
    limits,
    types::{ADDRESS_SPACES, SCALABLE_VECTORS, Scalar, Shape, Type},
};

/// In bytes of text.
const LONG_TYPE: u32 = 128;

/// What stands between `call` and the callee: a function type, or only its result.
pub struct CalleeType {
    pub result: Type,
    /// `None` if no parameters were listed.
    pub variadic: Option<bool>,
}

fn primitive(word: &[u8]) -> Option<Type> {
    let float = |mode| Type::Scalar(Scalar::Float(mode));
    Some(match word {
        b"ptr" => Type::PTR,
        b"void" => Type::Void,
        b"label" => Type::Label,
        b"double" => float(Mode::F64),
        b"float" => float(Mode::F32),
        b"half" => float(Mode::F16),
        b"x86_fp80" => float(Mode::F80),
        b"fp128" => float(Mode::F128),
        b"bfloat" => Type::Scalar(Scalar::BrainFloat),
        b"metadata" => Type::Metadata,
        b"x86_mmx" => Type::Vector(Scalar::Int(64), 1),
        // Only intrinsics that Firn refuses take these, but it must read their declarations.
        b"token" => Type::TOKEN,
        b"opaque" | b"x86_amx" => Type::Opaque,
        _ => return None,
    })
}

impl Parser<'_, '_> {
    #[inline]
    pub(super) fn parse_type(&mut self) -> Result<Type> {
        let span = self.token.span;
        match self.callee_type()? {
            CalleeType { result, variadic: None } => Ok(result),
            _ => Err(Fault::new(span, "a function type is not allowed here")),
        }
    }

    /// A type that memory can hold.
    pub(super) fn sized_type(&mut self) -> Result<Type> {
        let span = self.token.span;
        let ty = self.parse_type()?;
        if ty.is_sized() { Ok(ty) } else { Err(self.wrong_type(span, "a type with a size", ty)) }
    }

    /// A type that an instruction can take or yield.
    #[inline]
    pub(super) fn value_type(&mut self) -> Result<Type> {
        let span = self.token.span;
        let ty = self.parse_type()?;
        self.check_value_type(span, ty)?;
        Ok(ty)
    }

    #[inline]
    pub(super) fn check_value_type(&mut self, span: Span, ty: Type) -> Result<()> {
        self.body.admit(ty, &self.types).map_err(Fault::at(span))
    }

    pub(super) fn callee_type(&mut self) -> Result<CalleeType> {
        let mut ty = CalleeType { result: self.base_type()?, variadic: None };
        loop {
            match self.token.kind {
                TokenKind::Punctuation(b'*') => {
                    self.advance();
                    ty = CalleeType { result: Type::PTR, variadic: None };
                }
                TokenKind::Punctuation(b'(') => ty.variadic = Some(self.nested(Self::parameter_types)?),
                TokenKind::Word if self.word() == b"addrspace" => {
                    let is_opaque = ty.result == Type::PTR && ty.variadic.is_none();
                    ty = CalleeType { result: self.pointer_in_space()?, variadic: None };
                    if !self.eat(b'*') && !is_opaque {
                        return Err(self.expected("`*`"));
                    }
                }
                _ => return Ok(ty),
            }
        }
    }

    fn pointer_in_space(&mut self) -> Result<Type> {
        let keyword = self.advance();
        self.expect(b'(')?;
        let pointer = Type::pointer(self.number()?).map_err(Fault::at(keyword.span))?;
        self.expect(b')').map(|()| pointer)
    }

    /// The address space of a symbol, a call or a stack slot.
    pub(super) fn address_space(&mut self) -> Result<()> {
        let span = self.token.span;
        if self.pointer_in_space()? == Type::PTR { Ok(()) } else { Err(Fault::new(span, ADDRESS_SPACES)) }
    }

    /// Skips the parameters of a function type, and tells whether it is variadic.
    fn parameter_types(&mut self) -> Result<bool> {
        let mut variadic = false;
        self.advance();
        self.list(b')', |parser| {
            variadic = parser.eat_word("...");
            if variadic { Ok(()) } else { parser.parse_type().map(drop) }
        })?;
        Ok(variadic)
    }

    #[inline]
    fn base_type(&mut self) -> Result<Type> {
        let ty = match (self.token.kind, self.word()) {
            // LLVM's byte types, `bN`, hold what integers of their size hold.
            (TokenKind::Word, [b'i' | b'b', digits @ ..]) if digits != b"float" => match decimal(digits) {
                Some(bits) => Type::integer(bits).map_err(Fault::at(self.token.span))?,
                None => return Err(self.expected("a type")),
            },
            (TokenKind::Word, b"ppc_fp128" | b"target") => return Err(self.unsupported()),
            (TokenKind::Word, word) => primitive(word).ok_or_else(|| self.expected("a type"))?,
            (TokenKind::Local, _) => self.named_type()?,
            (TokenKind::Punctuation(b'[' | b'{' | b'<'), _) => return self.nested(Self::bracketed_type),
            _ => return Err(self.expected("a type")),
        };
        self.advance();
        Ok(ty)
    }

    /// The type that the current token names. Its definition is parsed when it is first needed.
    pub(super) fn named_type(&mut self) -> Result<Type> {
        let name = self.token;
        let &position = self.index.types.get(self.lexer.name(name)).ok_or_else(|| self.undefined(name.span))?;
        match self.declarations.named_types.get(&position).or_else(|| self.named_types.get(&position)) {
            Some(&Some(ty)) => return Ok(ty),
            Some(None) => return Err(self.fault(format!("{} contains itself", self.quoted(name.span)))),
            None => {}
        }
        self.named_types.insert(position, None);
        self.seek(position);
        self.expect_word("type")?;
        let ty = self.member_type()?;
        self.named_types.insert(position, Some(ty));
        self.seek(name.span.start);
        Ok(ty)
    }

    /// A type within another. What a typed pointer points at is skipped unread, since it may be the enclosing type.
    fn member_type(&mut self) -> Result<Type> {
        let start = self.token.span.start;
        if self.skip_type()? {
            return Ok(Type::PTR);
        }
        self.seek(start);
        // A definition that only renames another type passes no bracket, which would count the depth.
        if self.token.kind == TokenKind::Local { self.nested(Self::parse_type) } else { self.parse_type() }
    }

    /// Tells whether it was a typed pointer.
    pub(super) fn skip_type(&mut self) -> Result<bool> {
        let mut is_pointer = false;
        match self.token.kind {
            TokenKind::Punctuation(b'[' | b'{' | b'<') => self.skip_type_brackets()?,
            _ => drop(self.advance()),
        }
        while self.is_at(b'(') || self.is_at(b'*') {
            is_pointer = self.eat(b'*');
            if !is_pointer {
                self.skip_type_brackets()?;
            }
        }
        Ok(is_pointer)
    }

    /// Skips the bracket at the current token. Each level of a type is skipped before it is read, so the ends of long
    /// inner brackets are noted.
    fn skip_type_brackets(&mut self) -> Result<()> {
        if let Some(&end) = self.bracket_ends.get(&self.token.span.start) {
            self.seek(end);
            return Ok(());
        }
        // Each open bracket, with how deep it is. The two of a packed struct count as one.
        let (mut starts, mut follows_angle) = (SmallVec::<[(u32, u32); 8]>::new(), false);
        loop {
            let Span { start, end } = self.token.span;
            match self.token.kind {
                TokenKind::Punctuation(b'(' | b'[' | b'{' | b'<') => {
                    let outer = starts.last().map_or(self.depth, |&(_, depth)| depth);
                    let depth = outer + u32::from(!(follows_angle && self.is_at(b'{')));
                    if depth > limits::NESTING {
                        return Err(self.too_deep());
                    }
                    starts.push((start, depth));
                }
                TokenKind::Punctuation(b')' | b']' | b'}' | b'>') => {
                    let start = starts.pop().map(|(start, _)| start).filter(|start| end - start > LONG_TYPE);
                    self.bracket_ends.extend(start.zip(Some(end)));
                }
                TokenKind::End => return Err(self.expected("a closing bracket")),
                _ => {}
            }
            follows_angle = self.is_at(b'<');
            self.advance();
            if starts.is_empty() {
                return Ok(());
            }
        }
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let span = self.token.span;
        let shape = if self.eat(b'[') {
            let length = self.number()?;
            self.expect_word("x")?;
            let element = self.member_type()?;
            self.expect(b']')?;
            Shape::Array { element, length }
        } else {
            let packed = self.eat(b'<');
            if !self.eat(b'{') {
                return self.vector_type();
            }
            let mut fields = Vec::new();
            self.list(b'}', |parser| parser.member_type().map(|field| fields.push(field)))?;
            if packed {
                self.expect(b'>')?;
            }
            Shape::Struct { fields, packed }
        };
        self.intern(span, shape)
    }

    pub(super) fn intern(&mut self, span: Span, shape: Shape) -> Result<Type> {
        self.types.intern(shape).map_err(|message| Fault::new(span, message))
    }

    fn vector_type(&mut self) -> Result<Type> {
        if self.word() == b"vscale" {
            return Err(self.fault(SCALABLE_VECTORS));
        }
        let span = self.token.span;
        let count = self.number()?;
        let count = Type::checked_lane_count(count).map_err(Fault::at(span))?;
        self.expect_word("x")?;
        let span = self.token.span;
        let lane = self.member_type()?;
        let vector = self.types.vector(lane, count).map_err(Fault::at(span))?;
        self.expect(b'>').map(|()| vector)
    }
}
