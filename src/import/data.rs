//! Turns constants into the bytes and references of a variable. Zeros cost nothing.

use firn_schema::{Data, Reference, SymbolId};

use super::{
    body::{BinaryOp, Body, Cast, Instruction, Kind, Operand, Value},
    types::Type,
};

pub const NOT_LINK_TIME: &str =
    "this initializer is not a number, a symbol plus an offset, or the distance between two symbols";

/// The longest run of zeros that is kept within a chunk.
const LONGEST_GAP: u64 = 64;

/// A value that the linker can compute: `target + addend - base`.
#[derive(Clone, Copy, Default)]
pub struct LinkTimeValue {
    target: Option<SymbolId>,
    addend: i64,
    base: Option<SymbolId>,
}

impl LinkTimeValue {
    fn number(addend: i64) -> LinkTimeValue {
        LinkTimeValue { addend, ..LinkTimeValue::default() }
    }

    fn as_number(self) -> Option<i64> {
        (self.target.is_none() && self.base.is_none()).then_some(self.addend)
    }

    pub fn as_address(self) -> Option<(SymbolId, i64)> {
        self.target.filter(|_| self.base.is_none()).map(|target| (target, self.addend))
    }

    fn negated(self) -> LinkTimeValue {
        LinkTimeValue { target: self.base, addend: self.addend.wrapping_neg(), base: self.target }
    }

    fn plus(self, other: LinkTimeValue) -> Option<LinkTimeValue> {
        let either = |a: Option<SymbolId>, b: Option<SymbolId>| a.and(b).is_none().then_some(a.or(b));
        let (target, base) = (either(self.target, other.target)?, either(self.base, other.base)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if target == base { LinkTimeValue::number(addend) } else { LinkTimeValue { target, addend, base } })
    }
}

/// Offsets must rise from call to call.
pub fn write_bytes(data: &mut Data, offset: u64, bytes: &[u8]) {
    if bytes.iter().all(|&byte| byte == 0) {
        return;
    }
    match data.chunks.last_mut() {
        Some((start, chunk)) if offset <= *start + chunk.len() as u64 + LONGEST_GAP => {
            chunk.resize((offset - *start) as usize, 0);
            chunk.extend_from_slice(bytes);
        }
        _ => data.chunks.push((offset, bytes.to_vec())),
    }
}

impl Body {
    /// Writes a scalar or a vector. `None` if no linker can compute it.
    pub fn write_constant(&self, data: &mut Data, constant: Operand, offset: u64) -> Option<()> {
        let size = constant.ty.bits().div_ceil(8) as usize;
        match constant.value {
            Value::Zero | Value::Undefined => {}
            Value::Bits(bits) => write_bytes(data, offset, &bits.to_le_bytes()[..size]),
            Value::Limbs(limbs) => {
                let bytes: Vec<u8> = self.limbs[limbs.range()].iter().flat_map(|limb| limb.to_le_bytes()).collect();
                write_bytes(data, offset, &bytes[..size]);
            }
            Value::Elements(lanes) => self.write_lanes(data, self.operands(lanes), offset)?,
            _ => match self.evaluate(constant)? {
                LinkTimeValue { target: Some(target), addend, base } if matches!(size, 4 | 8) || base.is_some() => {
                    let size = size.is_power_of_two().then_some(size as u8)?;
                    data.references.push(Reference { offset, size, target, addend, base });
                }
                value => write_bytes(data, offset, value.as_number()?.to_le_bytes().get(..size)?),
            },
        }
        Some(())
    }

    /// Lanes have no padding between them, not even to whole bytes.
    fn write_lanes(&self, data: &mut Data, lanes: &[Operand], offset: u64) -> Option<()> {
        let width = lanes.first()?.ty.bits() as usize;
        if width.is_multiple_of(8) {
            let mut offsets = (offset..).step_by(width / 8);
            return lanes.iter().try_for_each(|&lane| self.write_constant(data, lane, offsets.next()?));
        }
        let mut bytes = vec![0; (width * lanes.len()).div_ceil(8)];
        for (index, &lane) in lanes.iter().enumerate().filter(|(_, lane)| lane.value != Value::Undefined) {
            let bits = self.constant_bits(lane).filter(|_| width <= 128)?;
            for position in (0..width).filter(|bit| bits >> bit & 1 == 1).map(|bit| index * width + bit) {
                bytes[position / 8] |= 1 << (position % 8);
            }
        }
        write_bytes(data, offset, &bytes);
        Some(())
    }

    /// The value of a scalar constant of at most 64 bits. Numbers are sign-extended.
    pub fn evaluate(&self, constant: Operand) -> Option<LinkTimeValue> {
        let unused = 64u32.checked_sub(constant.ty.bits()).filter(|_| matches!(constant.ty, Type::Scalar(_)))?;
        let value = match constant.value {
            Value::Symbol(symbol) => LinkTimeValue { target: Some(symbol), ..LinkTimeValue::default() },
            Value::Undefined => LinkTimeValue::default(),
            Value::Expression(index) => self.evaluate_expression(&self.expressions[index as usize])?,
            _ => LinkTimeValue::number(constant.signed()?),
        };
        Some(value.as_number().map_or(value, |number| LinkTimeValue::number(number << unused >> unused)))
    }

    fn evaluate_expression(&self, expression: &Instruction) -> Option<LinkTimeValue> {
        let operands = self.operands(expression.operands);
        let first = self.evaluate(operands[0])?;
        let number = |operand: Operand| self.evaluate(operand)?.as_number();
        match expression.kind {
            Kind::Address => operands[1..].chunks(2).try_fold(first, |sum, term| {
                sum.plus(LinkTimeValue::number(number(term[0])?.wrapping_mul(number(term[1])?)))
            }),
            Kind::Cast(Cast::Trunc | Cast::Bitcast | Cast::PtrToInt) => Some(first),
            Kind::Cast(Cast::IntToPtr) if operands[0].ty == Type::I64 => Some(first),
            Kind::Cast(Cast::SExt) => first.as_number().map(LinkTimeValue::number),
            Kind::Cast(Cast::ZExt | Cast::IntToPtr) => {
                Some(LinkTimeValue::number(first.as_number()? & (u64::MAX >> (64 - operands[0].ty.bits())) as i64))
            }
            Kind::Binary(BinaryOp::Add) => first.plus(self.evaluate(operands[1])?),
            Kind::Binary(BinaryOp::Sub) => first.plus(self.evaluate(operands[1])?.negated()),
            Kind::Binary(op) => {
                let (left, right) = (first.as_number()?, number(operands[1])?);
                Some(LinkTimeValue::number(match op {
                    BinaryOp::Mul => left.wrapping_mul(right),
                    BinaryOp::SDiv => left.checked_div(right)?,
                    BinaryOp::And => left & right,
                    BinaryOp::Or => left | right,
                    BinaryOp::Xor => left ^ right,
                    BinaryOp::Shl => left.wrapping_shl(right as u32),
                    _ => return None,
                }))
            }
            _ => None,
        }
    }
}
