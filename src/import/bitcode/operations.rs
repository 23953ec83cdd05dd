//! Checks the operations that can be both instructions and constant expressions, and finds the types of their results.

use super::{
    damaged,
    operands::{Decoder, WRONG_TYPE},
    require, unknown,
};
use crate::{
    import::{
        body::{BinaryOp, Cast, Instruction, Kind, Operand, Predicate, Value},
        error::Checked,
        lexer::Span,
        operations::{Indexing, check_rounding, is_valid_cast},
        types::{Scalar, Type},
    },
    ir::NodeFlags,
};

/// What each bit of an instruction's flags means.
type FlagBits = &'static [(u64, NodeFlags)];

const NO_WRAP: FlagBits = &[(1, NodeFlags::NO_UNSIGNED_WRAP), (2, NodeFlags::NO_SIGNED_WRAP)];
const FAST_MATH: FlagBits = &[
    (2, NodeFlags::NO_NANS),
    (4, NodeFlags::NO_INFINITIES),
    (8, NodeFlags::NO_SIGNED_ZEROS),
    (16, NodeFlags::RECIPROCAL),
    (128, NodeFlags::REASSOCIATE),
];

#[inline]
fn decode_flags(meanings: FlagBits, bits: u64) -> NodeFlags {
    meanings.iter().filter(|(bit, _)| bits & bit != 0).map(|&(_, flag)| flag).collect()
}

pub fn address_flags(bits: u64) -> NodeFlags {
    decode_flags(&[(1, NodeFlags::IN_BOUNDS), (4, NodeFlags::NO_UNSIGNED_WRAP)], bits)
}

pub fn fast_math(bits: u64) -> NodeFlags {
    decode_flags(FAST_MATH, bits)
}

fn binary_op(opcode: u64, lane: Scalar) -> Option<(BinaryOp, FlagBits)> {
    use BinaryOp::*;
    let op = match lane {
        Scalar::Int(_) => {
            *[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor].get(opcode as usize)?
        }
        Scalar::Ptr | Scalar::Segmented(_) => return None,
        _ => (*[Some(FAdd), Some(FSub), Some(FMul), None, Some(FDiv), None, Some(FRem)].get(opcode as usize)?)?,
    };
    let meanings: FlagBits = match op {
        Add | Sub | Mul | Shl => NO_WRAP,
        UDiv | SDiv | LShr | AShr => &[(1, NodeFlags::EXACT)],
        Or => &[(1, NodeFlags::DISJOINT)],
        URem | SRem | And | Xor => &[],
        FAdd | FSub | FMul | FDiv | FRem => FAST_MATH,
    };
    Some((op, meanings))
}

fn predicate(number: u64, lane: Scalar) -> Option<Predicate> {
    const ORDERS: [Predicate; 4] = [Predicate::GREATER, Predicate::AT_LEAST, Predicate::LESS, Predicate::AT_MOST];
    const OUTCOMES: [Predicate; 4] = [Predicate::EQUAL, Predicate::GREATER, Predicate::LESS, Predicate::UNORDERED];
    Some(match (number, lane.is_float()) {
        (0..16, true) => (0..4).filter(|bit| number >> bit & 1 == 1).map(|bit| OUTCOMES[bit]).collect(),
        (32, false) => Predicate::EQUAL,
        (33, false) => Predicate::UNEQUAL,
        (34..38, false) => ORDERS[number as usize - 34],
        (38..42, false) => ORDERS[number as usize - 38] | Predicate::SIGNED,
        _ => return None,
    })
}

fn wrong_type() -> String {
    damaged(WRONG_TYPE)
}

impl Decoder<'_> {
    /// An instruction with these operands. Its number is its place, and that of the constants within it.
    #[inline]
    pub fn instruction(&mut self, kind: Kind, ty: Type, operands: &[Operand]) -> Instruction {
        let (start, number) = (self.body.operands.len(), self.body.instructions.len());
        self.body.operands.extend_from_slice(operands);
        let operands = Span::new(start, self.body.operands.len());
        Instruction { operands, ..Instruction::new(kind, ty, Span::new(number, number + 1)) }
    }

    pub fn unary(&mut self, opcode: u64, operand: Operand) -> Checked<Instruction> {
        require(opcode == 0 && operand.ty.lane().is_some_and(Scalar::is_float), WRONG_TYPE)?;
        Ok(self.instruction(Kind::FloatNegate, operand.ty, &[operand]))
    }

    pub fn binary(&mut self, opcode: u64, both @ [left, right]: [Operand; 2], flags: u64) -> Checked<Instruction> {
        let lane = left.ty.lane().filter(|_| left.ty == right.ty);
        let (op, meanings) = lane.and_then(|lane| binary_op(opcode, lane)).ok_or_else(wrong_type)?;
        Ok(Instruction { flags: decode_flags(meanings, flags), ..self.instruction(Kind::Binary(op), left.ty, &both) })
    }

    pub fn compare(&mut self, number: u64, both @ [left, right]: [Operand; 2]) -> Checked<Instruction> {
        let lane = left.ty.lane().filter(|_| left.ty == right.ty);
        let predicate = lane.and_then(|lane| predicate(number, lane)).ok_or_else(wrong_type)?;
        Ok(self.instruction(Kind::Compare(predicate), left.ty.with_lane(Scalar::BOOL), &both))
    }

    pub fn cast(&mut self, opcode: u64, operand: Operand, to: Type, flags: u64) -> Checked<Instruction> {
        let cast = match opcode {
            0 => Cast::Trunc,
            1 => Cast::ZExt,
            2 => Cast::SExt,
            3 => Cast::FloatToUnsigned,
            4 => Cast::FloatToSigned,
            5 => Cast::UnsignedToFloat,
            6 => Cast::SignedToFloat,
            7 | 8 => Cast::FloatResize,
            9 | 13 => Cast::PtrToInt,
            10 => Cast::IntToPtr,
            11 | 12 => Cast::Bitcast,
            _ => return Err(unknown("a cast", opcode)),
        };
        require(is_valid_cast(cast, operand.ty, to), "a cast has the wrong types")?;
        check_rounding(cast, operand.ty, to)?;
        let flags = decode_flags(if cast == Cast::Trunc { NO_WRAP } else { &[] }, flags);
        Ok(Instruction { flags, ..self.instruction(Kind::Cast(cast), to, &[operand]) })
    }

    pub fn select(&mut self, all @ [condition, yes, no]: [Operand; 3]) -> Checked<Instruction> {
        let is_condition = condition.ty == Type::BOOL || condition.ty == yes.ty.with_lane(Scalar::BOOL);
        require(is_condition && yes.ty == no.ty, WRONG_TYPE)?;
        self.body.admit(yes.ty, &self.types)?;
        Ok(self.instruction(Kind::Select, yes.ty, &all))
    }

    pub fn extract_element(&mut self, both @ [vector, index]: [Operand; 2]) -> Checked<Instruction> {
        require(index.ty.is_integer(), WRONG_TYPE)?;
        Ok(self.instruction(Kind::ExtractElement, lane_of(vector)?, &both))
    }

    pub fn insert_element(&mut self, all @ [vector, lane, index]: [Operand; 3]) -> Checked<Instruction> {
        require(lane.ty == lane_of(vector)? && index.ty.is_integer(), WRONG_TYPE)?;
        Ok(self.instruction(Kind::InsertElement, vector.ty, &all))
    }

    pub fn shuffle(&mut self, all @ [left, right, mask]: [Operand; 3]) -> Checked<Instruction> {
        let (Type::Vector(lane, _), Type::Vector(Scalar::Int(32), count)) = (left.ty, mask.ty) else {
            return Err(wrong_type());
        };
        require(left.ty == right.ty && !matches!(mask.value, Value::Local(_) | Value::Expression(_)), WRONG_TYPE)?;
        Ok(self.instruction(Kind::Shuffle, Type::Vector(lane, count), &all))
    }

    /// A `getelementptr` from its base and indices.
    pub fn address(&mut self, pointee: u64, flags: NodeFlags, operands: &[Operand]) -> Checked<Instruction> {
        let mut indexing = Indexing::new(self.bitcode.types.sized(pointee)?);
        let (&base, indices) = operands.split_first().ok_or_else(wrong_type)?;
        require(base.ty.lane().is_some_and(Scalar::is_pointer), WRONG_TYPE)?;
        let (mut ty, mut terms) = (base.ty, std::mem::take(&mut self.terms));
        terms.clear();
        terms.push(base);
        for &index in indices {
            let lanes = index.ty.lane_count();
            let lanes_agree = lanes.zip(ty.lane_count()).is_none_or(|(own, others)| own == others);
            require(index.ty.lane().is_some_and(Scalar::is_integer) && lanes_agree, WRONG_TYPE)?;
            ty = ty.lane().zip(lanes).map_or(ty, |(pointer, count)| Type::Vector(pointer, count));
            indexing.add(index, &self.types, &self.body, &mut terms).ok_or_else(no_such_member)?;
        }
        indexing.finish(&mut terms);
        let address = self.instruction(Kind::Address, ty, &terms);
        self.terms = terms;
        Ok(Instruction { flags, ..address })
    }
}

pub fn lane_of(vector: Operand) -> Checked<Type> {
    if let Type::Vector(lane, _) = vector.ty { Ok(Type::Scalar(lane)) } else { Err(wrong_type()) }
}

pub fn no_such_member() -> String {
    damaged("a type has no member at an index")
}
