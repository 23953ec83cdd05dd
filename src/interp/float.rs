//! Floating-point ops on one lane. The sign and payload of a computed NaN are undefined.

use super::{
    Value,
    softfloat::{Format, Number},
    value::signed,
};
use crate::ir::{Conversion, Mode, NodeFlags, Op, Relation};

impl Value {
    /// Whether the value is a NaN of this mode, whatever its undefined bits are.
    pub fn is_nan(self, mode: Mode) -> bool {
        mode.is_float() && self.poison == 0 && matches!(Format::of(mode).decode(self.bits), Number::NaN)
    }

    fn number(self, mode: Mode) -> Option<Number> {
        (self.undefined == 0 || self.is_nan(mode)).then(|| Format::of(mode).decode(self.bits))
    }
}

fn rounded(mode: Mode, number: Number) -> Value {
    let bits = Format::of(mode).encode(number);
    Value::partial(bits, if matches!(number, Number::NaN) { !bits & mode.mask() } else { 0 })
}

/// Whether fast-math flags make poison of an op with this operand or result.
pub fn breaks_promise(flags: NodeFlags, mode: Mode, value: Value) -> bool {
    match value.number(mode) {
        Some(Number::NaN) => flags.contains(NodeFlags::NO_NANS),
        Some(Number::Infinite { .. }) => flags.contains(NodeFlags::NO_INFINITIES),
        Some(_) => false,
        // Its undefined bits may make it either.
        None => flags.intersects(NodeFlags::NO_NANS | NodeFlags::NO_INFINITIES),
    }
}

/// An op with one operand gets it as both `a` and `b`.
pub fn arithmetic(op: Op, mode: Mode, a: Value, b: Value) -> Value {
    let sign = Format::of(mode).sign_bit();
    let result = |x: Number, y: Number| match op {
        Op::FADD => x.plus(y),
        Op::FSUB => x.plus(y.negated()),
        Op::FMUL => x.times(y),
        Op::FDIV => x.over(y),
        _ => x.root(),
    };
    match op {
        Op::FNEG => Value::partial(a.bits ^ sign, a.undefined),
        Op::FABS => a.map(|bits| bits & !sign),
        _ => a.number(mode).zip(b.number(mode)).map_or(Value::any(mode), |(x, y)| rounded(mode, result(x, y))),
    }
}

/// `a * b + c` of `f32` or `f64`, rounded once.
pub fn fused(mode: Mode, operands: [Value; 3]) -> Value {
    if operands.iter().any(|value| value.poison != 0) {
        return Value::poison(mode);
    }
    if operands.iter().any(|value| value.number(mode).is_none()) {
        return Value::any(mode);
    }
    let [a, b, c] = operands.map(|value| value.bits as u64);
    let bits = match mode {
        Mode::F32 => {
            f32::from_bits(a as u32).mul_add(f32::from_bits(b as u32), f32::from_bits(c as u32)).to_bits().into()
        }
        _ => f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits().into(),
    };
    rounded(mode, Format::of(mode).decode(bits))
}

/// Which of the four outcomes a comparison has.
pub fn outcome(mode: Mode, a: Value, b: Value) -> Option<Relation> {
    if a.is_nan(mode) || b.is_nan(mode) {
        return Some(Relation::UNORDERED);
    }
    a.number(mode)?.compare(b.number(mode)?).map(super::integer::outcome_of)
}

/// A conversion from or to a floating-point mode, other than a bitcast.
pub fn convert(conversion: Conversion, from: Mode, to: Mode, value: Value) -> Value {
    let number = match conversion {
        Conversion::UnsignedToFloat => value.known().map(|bits| Number::integer(false, bits)),
        Conversion::SignedToFloat => {
            value.known().map(|bits| signed(from, bits)).map(|whole| Number::integer(whole < 0, whole.unsigned_abs()))
        }
        _ => value.number(from),
    };
    match number {
        None => Value::any(to),
        Some(number) if to.is_float() => rounded(to, number),
        Some(number) => {
            truncated(number, to, conversion == Conversion::FloatToSigned).map_or(Value::poison(to), Value::new)
        }
    }
}

/// A number's whole part, if the mode holds it.
fn truncated(number: Number, to: Mode, has_sign: bool) -> Option<u128> {
    let Number::Finite(finite) = number else { return None };
    let most = match (has_sign, finite.negative) {
        (true, negative) => to.mask() / 2 + u128::from(negative),
        (false, true) => 0,
        (false, false) => to.mask(),
    };
    let magnitude = finite.whole().filter(|&magnitude| magnitude <= most)?;
    Some(if finite.negative { magnitude.wrapping_neg() & to.mask() } else { magnitude })
}
