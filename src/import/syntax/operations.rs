//! The operations that can be both instructions and constant expressions.

use super::Parser;
use crate::import::{
    body::{BinaryOp, Cast, Instruction, Kind, Operand, Predicate, Value},
    error::{Fault, Result},
    lexer::{Span, TokenKind},
    operations::{Indexing, check_rounding, is_valid_cast},
    types::{Scalar, Type},
};
use crate::ir::NodeFlags;

/// What an opcode alone tells of an operation.
#[derive(Clone, Copy)]
pub enum Opcode {
    Binary(BinaryOp),
    Cast(Cast),
    FloatNegate,
    CompareIntegers,
    CompareFloats,
    Select,
    Address,
    ExtractElement,
    InsertElement,
    Shuffle,
}

pub fn opcode(word: &[u8]) -> Option<Opcode> {
    Some(match word {
        b"getelementptr" => Opcode::Address,
        b"icmp" => Opcode::CompareIntegers,
        b"fcmp" => Opcode::CompareFloats,
        b"add" => Opcode::Binary(BinaryOp::Add),
        b"sub" => Opcode::Binary(BinaryOp::Sub),
        b"mul" => Opcode::Binary(BinaryOp::Mul),
        b"udiv" => Opcode::Binary(BinaryOp::UDiv),
        b"sdiv" => Opcode::Binary(BinaryOp::SDiv),
        b"urem" => Opcode::Binary(BinaryOp::URem),
        b"srem" => Opcode::Binary(BinaryOp::SRem),
        b"shl" => Opcode::Binary(BinaryOp::Shl),
        b"lshr" => Opcode::Binary(BinaryOp::LShr),
        b"ashr" => Opcode::Binary(BinaryOp::AShr),
        b"and" => Opcode::Binary(BinaryOp::And),
        b"or" => Opcode::Binary(BinaryOp::Or),
        b"xor" => Opcode::Binary(BinaryOp::Xor),
        b"fadd" => Opcode::Binary(BinaryOp::FAdd),
        b"fsub" => Opcode::Binary(BinaryOp::FSub),
        b"fmul" => Opcode::Binary(BinaryOp::FMul),
        b"fdiv" => Opcode::Binary(BinaryOp::FDiv),
        b"frem" => Opcode::Binary(BinaryOp::FRem),
        b"fneg" => Opcode::FloatNegate,
        b"trunc" => Opcode::Cast(Cast::Trunc),
        b"zext" => Opcode::Cast(Cast::ZExt),
        b"sext" => Opcode::Cast(Cast::SExt),
        b"fpext" | b"fptrunc" => Opcode::Cast(Cast::FloatResize),
        b"fptoui" => Opcode::Cast(Cast::FloatToUnsigned),
        b"fptosi" => Opcode::Cast(Cast::FloatToSigned),
        b"uitofp" => Opcode::Cast(Cast::UnsignedToFloat),
        b"sitofp" => Opcode::Cast(Cast::SignedToFloat),
        b"ptrtoint" | b"ptrtoaddr" => Opcode::Cast(Cast::PtrToInt),
        b"inttoptr" => Opcode::Cast(Cast::IntToPtr),
        b"bitcast" | b"addrspacecast" => Opcode::Cast(Cast::Bitcast),
        b"select" => Opcode::Select,
        b"extractelement" => Opcode::ExtractElement,
        b"insertelement" => Opcode::InsertElement,
        b"shufflevector" => Opcode::Shuffle,
        _ => return None,
    })
}

pub fn flag(word: &[u8]) -> Option<NodeFlags> {
    Some(match word {
        b"nsw" => NodeFlags::NO_SIGNED_WRAP,
        b"nuw" => NodeFlags::NO_UNSIGNED_WRAP,
        b"exact" => NodeFlags::EXACT,
        b"inbounds" => NodeFlags::IN_BOUNDS,
        b"disjoint" => NodeFlags::DISJOINT,
        b"nnan" => NodeFlags::NO_NANS,
        b"ninf" => NodeFlags::NO_INFINITIES,
        b"nsz" => NodeFlags::NO_SIGNED_ZEROS,
        b"reassoc" => NodeFlags::REASSOCIATE,
        b"fast" => {
            NodeFlags::NO_NANS
                | NodeFlags::NO_INFINITIES
                | NodeFlags::NO_SIGNED_ZEROS
                | NodeFlags::REASSOCIATE
                | NodeFlags::RECIPROCAL
        }
        b"arcp" => NodeFlags::RECIPROCAL,
        b"nneg" | b"nusw" | b"samesign" | b"contract" | b"afn" => NodeFlags::empty(),
        _ => return None,
    })
}

fn relation(word: &[u8]) -> Option<Predicate> {
    Some(match word {
        b"eq" => Predicate::EQUAL,
        b"ne" => Predicate::UNEQUAL,
        b"lt" => Predicate::LESS,
        b"le" => Predicate::AT_MOST,
        b"gt" => Predicate::GREATER,
        b"ge" => Predicate::AT_LEAST,
        _ => return None,
    })
}

pub fn integer_predicate(word: &[u8]) -> Option<Predicate> {
    match word {
        [b'u', rest @ ..] => relation(rest),
        [b's', rest @ ..] => Some(relation(rest)? | Predicate::SIGNED),
        b"eq" | b"ne" => relation(word),
        _ => None,
    }
}

pub fn float_predicate(word: &[u8]) -> Option<Predicate> {
    match word {
        b"false" => Some(Predicate::empty()),
        b"true" => Some(Predicate::all() - Predicate::SIGNED),
        b"ord" => Some(Predicate::EQUAL | Predicate::UNEQUAL),
        b"uno" => Some(Predicate::UNORDERED),
        [b'o', rest @ ..] => relation(rest),
        [b'u', rest @ ..] => Some(relation(rest)? | Predicate::UNORDERED),
        _ => None,
    }
}

impl Parser<'_, '_> {
    /// Parses an operation if one starts here. Its operands are left pending.
    pub(super) fn operation(&mut self, is_constant: bool) -> Result<Option<Instruction>> {
        let span = self.token.span;
        let Some(opcode) = self.eat_keyword(opcode) else { return Ok(None) };
        let flags = self.flags();
        let predicate = match opcode {
            Opcode::CompareIntegers => self.eat_keyword(integer_predicate),
            Opcode::CompareFloats => self.eat_keyword(float_predicate),
            _ => Some(Predicate::empty()),
        };
        let predicate = predicate.ok_or_else(|| self.expected("a comparison predicate"))?;
        if is_constant {
            if self.eat_word("inrange") {
                self.skip_brackets()?;
            }
            self.expect(b'(')?;
        }
        let (kind, ty) = match opcode {
            Opcode::Address => (Kind::Address, self.address()?),
            Opcode::Binary(op) => (Kind::Binary(op), self.operand_pair(op.is_float(), false, is_constant)?),
            Opcode::CompareIntegers | Opcode::CompareFloats => {
                let ty = self.operand_pair(matches!(opcode, Opcode::CompareFloats), true, is_constant)?;
                (Kind::Compare(predicate), ty.with_lane(Scalar::BOOL))
            }
            Opcode::Cast(cast) => (Kind::Cast(cast), self.cast(cast, span)?),
            Opcode::FloatNegate => (Kind::FloatNegate, self.push_lanes("a floating-point type", Scalar::is_float)?),
            Opcode::Select => (Kind::Select, self.select()?),
            Opcode::ExtractElement => (Kind::ExtractElement, self.extract_element()?),
            Opcode::InsertElement => (Kind::InsertElement, self.insert_element()?),
            Opcode::Shuffle => (Kind::Shuffle, self.shuffle()?),
        };
        if is_constant {
            self.expect(b')')?;
        }
        Ok(Some(Instruction { flags, ..Instruction::new(kind, ty, span) }))
    }

    pub(super) fn flags(&mut self) -> NodeFlags {
        std::iter::from_fn(|| self.eat_keyword(flag)).collect()
    }

    /// Parses an operand of any type and leaves it pending.
    pub(super) fn push_operand(&mut self) -> Result<Type> {
        let operand = self.operand()?;
        self.pending.push(operand);
        Ok(operand.ty)
    }

    pub(super) fn push_operand_of(&mut self, ty: Type) -> Result<()> {
        self.operand_of(ty).map(|operand| self.pending.push(operand))
    }

    /// Parses an operand whose type must pass a test.
    pub(super) fn push_checked(&mut self, expected: &str, is_valid: impl FnOnce(Type) -> bool) -> Result<Type> {
        let span = self.token.span;
        let ty = self.push_operand()?;
        if is_valid(ty) { Ok(ty) } else { Err(self.wrong_type(span, expected, ty)) }
    }

    fn push_lanes(&mut self, expected: &str, is_valid: impl FnOnce(Scalar) -> bool) -> Result<Type> {
        self.push_checked(expected, |ty| ty.lane().is_some_and(is_valid))
    }

    fn push_vector(&mut self) -> Result<Type> {
        self.push_checked("a vector", |ty| ty.lane_count().is_some())
    }

    fn operand_pair(&mut self, floats: bool, pointers: bool, repeats_type: bool) -> Result<Type> {
        let ty = match floats {
            true => self.push_lanes("a floating-point type", Scalar::is_float)?,
            false => self.push_lanes("an integer type", |lane| lane.is_integer() || pointers && lane.is_pointer())?,
        };
        self.expect(b',')?;
        let right = if repeats_type { self.operand_of(ty)? } else { self.value(ty)? };
        self.pending.push(right);
        Ok(ty)
    }

    fn cast(&mut self, cast: Cast, span: Span) -> Result<Type> {
        let from = self.push_operand()?;
        self.expect_word("to")?;
        let to = self.value_type()?;
        if is_valid_cast(cast, from, to) {
            return check_rounding(cast, from, to).map(|()| to).map_err(Fault::at(span));
        }
        let (from, to) = (self.types.name(from), self.types.name(to));
        Err(Fault::new(span, format!("{} cannot turn `{from}` into `{to}`", self.quoted(span))))
    }

    fn select(&mut self) -> Result<Type> {
        let span = self.token.span;
        let condition = self.push_lanes("type `i1`", |lane| lane == Scalar::BOOL)?;
        self.expect(b',')?;
        let ty = self.push_operand()?;
        self.expect(b',')?;
        self.push_operand_of(ty)?;
        if condition != Type::BOOL {
            self.check_type(span, ty.with_lane(Scalar::BOOL), condition)?;
        }
        Ok(ty)
    }

    fn extract_element(&mut self) -> Result<Type> {
        let vector = self.push_vector()?;
        self.expect(b',')?;
        self.push_checked("an integer", Type::is_integer)?;
        Ok(vector.lane().map_or(vector, Type::Scalar))
    }

    fn insert_element(&mut self) -> Result<Type> {
        let vector = self.push_vector()?;
        self.expect(b',')?;
        self.push_operand_of(vector.lane().map_or(vector, Type::Scalar))?;
        self.expect(b',')?;
        self.push_checked("an integer", Type::is_integer)?;
        Ok(vector)
    }

    fn shuffle(&mut self) -> Result<Type> {
        let vector = self.push_vector()?;
        self.expect(b',')?;
        self.push_operand_of(vector)?;
        self.expect(b',')?;
        let span = self.token.span;
        let mask = self.push_checked("a vector of `i32`", |ty| matches!(ty, Type::Vector(Scalar::Int(32), _)))?;
        if matches!(self.pending.last(), Some(Operand { value: Value::Local(_) | Value::Expression(_), .. })) {
            return Err(Fault::new(span, "the mask of a `shufflevector` must be a list of constants"));
        }
        let ty = vector.lane().map_or(vector, |lane| mask.with_lane(lane));
        self.check_value_type(span, ty)?;
        Ok(ty)
    }

    /// Parses a comma that another operand follows, not one before metadata.
    pub(super) fn eat_operand_comma(&mut self) -> bool {
        self.is_at(b',') && self.peek().kind != TokenKind::Metadata && self.eat(b',')
    }

    fn address(&mut self) -> Result<Type> {
        let mut indexing = Indexing::new(self.sized_type()?);
        self.expect(b',')?;
        let mut ty = self.push_lanes("a pointer", Scalar::is_pointer)?;
        while self.eat_operand_comma() {
            self.eat_word("inrange");
            let span = self.token.span;
            let index = self.operand()?;
            let lanes = index.ty.lane_count();
            if !index.ty.lane().is_some_and(Scalar::is_integer)
                || lanes.zip(ty.lane_count()).is_some_and(|(a, b)| a != b)
            {
                return Err(self.wrong_type(span, "an index", index.ty));
            }
            ty = ty.lane().zip(lanes).map_or(ty, |(pointer, count)| Type::Vector(pointer, count));
            self.add_index(&mut indexing, index, span)?;
        }
        indexing.finish(&mut self.pending);
        Ok(ty)
    }

    #[inline]
    pub(super) fn add_index(&mut self, indexing: &mut Indexing, index: Operand, span: Span) -> Result<()> {
        let added = indexing.add(index, &self.types, &self.body, &mut self.pending);
        added.ok_or_else(|| self.no_such_member(span, indexing.reached))
    }

    #[cold]
    pub(super) fn no_such_member(&self, span: Span, ty: Type) -> Fault {
        Fault::new(span, format!("type `{}` has no member at this index", self.types.name(ty)))
    }
}
