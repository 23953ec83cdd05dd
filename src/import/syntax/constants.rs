//! Operands: names of values, and constants of every kind.

use firn_schema::SymbolId;

use super::{Parser, floats::float_bits, index::Global};
use crate::import::{
    body::{Operand, Value},
    error::{Fault, Result},
    lexer::{Token, TokenKind, decimal, hexadecimal, unescape},
    limits,
    outline::MetadataId,
    types::{Scalar, Shape, Type},
};

impl Parser<'_, '_> {
    /// A type and a value of it.
    #[inline]
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let ty = self.value_type()?;
        self.value(ty)
    }

    /// A type, which must be `expected`, and a value of it.
    #[inline]
    pub(super) fn operand_of(&mut self, expected: Type) -> Result<Operand> {
        self.expect_type(expected)?;
        self.value(expected)
    }

    #[inline]
    pub(super) fn expect_type(&mut self, expected: Type) -> Result<()> {
        let span = self.token.span;
        let found = self.parse_type()?;
        self.check_type(span, expected, found)
    }

    pub(super) fn value(&mut self, ty: Type) -> Result<Operand> {
        let token = self.token;
        let value = match token.kind {
            TokenKind::Local if self.depth == 0 && self.names.in_function => Value::Local(self.use_local(ty)?),
            TokenKind::Number => self.number_constant(ty)?,
            TokenKind::Global => {
                self.check_type(token.span, ty, Type::PTR)?;
                Value::Symbol(self.symbol()?)
            }
            TokenKind::Word => self.word_constant(ty)?,
            TokenKind::Punctuation(b'[' | b'{' | b'<') => self.nested(|parser| parser.elements(ty))?,
            _ => return Err(self.expected(if self.names.in_function { "a value" } else { "a constant" })),
        };
        Ok(Operand { ty, value })
    }

    pub(super) fn symbol(&mut self) -> Result<SymbolId> {
        let token = self.expect_kind(TokenKind::Global, "a global name")?;
        match self.index.globals.get(self.lexer.name(token)) {
            Some(&Global::Symbol(symbol)) => Ok(symbol),
            Some(Global::Reserved(_)) => Err(Fault::new(token.span, "an intrinsic has no address")),
            None => Err(self.undefined(token.span)),
        }
    }

    fn word_constant(&mut self, ty: Type) -> Result<Value> {
        let span = self.token.span;
        let (value, found) = match self.word() {
            b"null" => (Value::Zero, if ty.is_pointer() { ty } else { Type::PTR }),
            b"true" => (Value::Bits(1), Type::BOOL),
            b"false" => (Value::Bits(0), Type::BOOL),
            b"zeroinitializer" => (Value::Zero, ty),
            b"none" => (Value::Zero, Type::TOKEN),
            b"undef" | b"poison" => (Value::Undefined, ty),
            [b'f' | b'u' | b's', b'0', b'x', ..] => return self.number_constant(ty),
            b"c" => return self.string_elements(ty),
            b"splat" => return self.nested(|parser| parser.splat(ty)),
            b"blockaddress" => (self.block_address()?, Type::PTR),
            b"dso_local_equivalent" | b"no_cfi" => {
                self.advance();
                self.check_type(span, ty, Type::PTR)?;
                return self.symbol().map(Value::Symbol);
            }
            _ => return self.nested(|parser| parser.constant_expression(ty)),
        };
        self.check_type(span, ty, found)?;
        self.advance();
        Ok(value)
    }

    /// Stops at the closing parenthesis.
    fn block_address(&mut self) -> Result<Value> {
        self.advance();
        self.expect(b'(')?;
        let function = self.symbol()?;
        self.expect(b',')?;
        let block = self.expect_kind(TokenKind::Local, "a label")?;
        let label = self.index.labels.symbol(function, self.lexer.name(block));
        let label = label.ok_or_else(|| self.undefined(block.span))?;
        if self.is_at(b')') { Ok(Value::Symbol(label)) } else { Err(self.expected("`)`")) }
    }

    fn constant_expression(&mut self, ty: Type) -> Result<Value> {
        let mark = self.pending.len();
        let mut expression = self.operation(true)?.ok_or_else(|| self.expected("a value"))?;
        self.check_type(expression.span, ty, expression.ty)?;
        expression.operands = self.commit_operands(mark);
        self.body.expressions.push(expression);
        Ok(Value::Expression(self.body.expressions.len() as u32 - 1))
    }

    fn splat(&mut self, ty: Type) -> Result<Value> {
        let keyword = self.advance();
        let Type::Vector(lane, count) = ty else { return Err(self.wrong_type(keyword.span, "a vector", ty)) };
        self.expect(b'(')?;
        let lane = self.operand_of(Type::Scalar(lane))?;
        self.expect(b')')?;
        self.splat_lanes += if self.names.in_function { count.into() } else { 0 };
        if self.splat_lanes > limits::SPLAT_LANES {
            return Err(Fault::new(
                keyword.span,
                "this function's splats have more than the limit of 2^22 lanes in all",
            ));
        }
        Ok(self.body.add_elements(std::iter::repeat_n(lane, count.into())))
    }

    fn string_elements(&mut self, ty: Type) -> Result<Value> {
        let bytes = self.byte_string(ty)?;
        Ok(self.body.add_elements(bytes.iter().map(|&byte| Operand { ty: Type::I8, value: Value::Bits(byte.into()) })))
    }

    /// `c"text"`
    pub(super) fn byte_string(&mut self, ty: Type) -> Result<Vec<u8>> {
        self.advance();
        let token = self.expect_kind(TokenKind::String, "a string")?;
        let bytes = unescape(self.lexer.name(token)).into_owned();
        if self.types.shape(ty) != Some(&Shape::Array { element: Type::I8, length: bytes.len() as u64 }) {
            return Err(self.wrong_type(token.span, &format!("type `[{} x i8]` for this string", bytes.len()), ty));
        }
        Ok(bytes)
    }

    fn elements(&mut self, ty: Type) -> Result<Value> {
        let mark = self.pending.len();
        self.for_each_element(ty, |parser, ty, _| parser.value(ty).map(|element| parser.pending.push(element)))?;
        Ok(Value::Elements(self.commit_operands(mark)))
    }

    /// Parses the brackets and element types of a constant. `element` parses each value, given its type and offset.
    pub(super) fn for_each_element(
        &mut self,
        ty: Type,
        mut element: impl FnMut(&mut Self, Type, u64) -> Result<()>,
    ) -> Result<()> {
        let (open, close): (&[u8], &[u8]) = match (ty, self.types.shape(ty)) {
            (Type::Vector(..), _) => (b"<", b">"),
            (_, Some(Shape::Array { .. })) => (b"[", b"]"),
            (_, Some(Shape::Struct { packed: false, .. })) => (b"{", b"}"),
            (_, Some(Shape::Struct { packed: true, .. })) => (b"<{", b"}>"),
            _ => return Err(self.wrong_type(self.token.span, "an aggregate or vector for this constant", ty)),
        };
        open.iter().try_for_each(|&bracket| self.expect(bracket))?;
        for index in 0..ty.lane_count().map_or(self.types.member_count(ty), u64::from) {
            if index > 0 {
                self.expect(b',')?;
            }
            let member = self.types.member(ty, index).map(|member| (member.ty, member.offset));
            let (ty, offset) = member.unwrap_or((ty.lane().map_or(ty, Type::Scalar), 0));
            self.expect_type(ty)?;
            element(self, ty, offset)?;
        }
        close.iter().try_for_each(|&bracket| self.expect(bracket))
    }

    #[inline]
    fn number_constant(&mut self, ty: Type) -> Result<Value> {
        let token = self.advance();
        let spelling = self.lexer.spelling(token);
        let value = match ty {
            Type::Scalar(Scalar::Int(bits)) => self.integer(spelling, bits.into()),
            Type::Scalar(scalar) if scalar.is_float() => {
                let payload = if spelling.ends_with(b"nan") && self.is_at(b'(') { Some(self.payload()?) } else { None };
                float_bits(spelling, payload, scalar).map(|bits| self.body.add_scalar(bits, scalar.bits()))
            }
            _ => None,
        };
        value.ok_or_else(|| self.not_a_constant(token, ty))
    }

    /// `(0x1)` after a NaN.
    fn payload(&mut self) -> Result<u128> {
        self.expect(b'(')?;
        let payload = self.lexer.spelling(self.token).strip_prefix(b"0x").and_then(hexadecimal);
        let payload = payload.ok_or_else(|| self.expected("a hexadecimal payload"))?;
        self.advance();
        self.expect(b')').map(|()| payload)
    }

    #[cold]
    fn not_a_constant(&self, token: Token, ty: Type) -> Fault {
        let (spelling, ty) = (self.quoted(token.span), self.types.name(ty));
        Fault::new(token.span, format!("{spelling} is not a constant of type `{ty}`"))
    }

    /// As in LLVM, a number that is too large wraps around.
    #[inline]
    fn integer(&mut self, spelling: &[u8], bits: u32) -> Option<Value> {
        if let [sign @ (b'u' | b's'), b'0', b'x', digits @ ..] = spelling {
            let value = hexadecimal(digits).filter(|_| bits <= 128)?;
            // The highest bit that is set is the sign.
            let extension = if *sign == b's' { value.checked_ilog2().map_or(0, |top| u128::MAX << top) } else { 0 };
            return Some(self.body.add_scalar(value | extension, bits));
        }
        let digits = spelling.strip_prefix(b"-").unwrap_or(spelling);
        let is_negative = digits.len() < spelling.len();
        if bits <= 64 {
            let magnitude = decimal(digits)?;
            let value = if is_negative { magnitude.wrapping_neg() } else { magnitude };
            return Some(Value::Bits(value & u64::MAX >> (64 - bits)));
        }
        let mut limbs = vec![0u64; bits.div_ceil(64) as usize];
        for digit in digits.chunks(1) {
            let digit = i128::from(decimal(digit)?);
            let mut carry = if is_negative { -digit } else { digit };
            for limb in &mut limbs {
                let sum = i128::from(*limb) * 10 + carry;
                (*limb, carry) = (sum as u64, sum >> 64);
            }
        }
        *limbs.last_mut()? &= u64::MAX >> (bits.next_multiple_of(64) - bits);
        Some(self.body.add_limbs(&limbs))
    }

    /// Skips a metadata operand, and gives its number if it is a reference.
    pub(super) fn metadata(&mut self) -> Result<Option<MetadataId>> {
        let token = self.expect_kind(TokenKind::Metadata, "metadata")?;
        if let Some(number) = self.lexer.number(token) {
            let id = MetadataId::new(number).filter(|&id| self.index.position(id).is_some());
            return id.map(Some).ok_or_else(|| self.cut_off(token.span));
        }
        if !self.lexer.spelling(token).ends_with(b"\"") {
            self.skip_brackets()?;
        }
        Ok(None)
    }
}
