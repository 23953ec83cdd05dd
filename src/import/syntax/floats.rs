//! Floating-point literals, in the spellings of every LLVM from 14 to 23.

use firn_schema::Mode;
use rustc_apfloat::{
    Float, FloatConvert,
    ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended},
};

use crate::import::{lexer::hexadecimal, types::Scalar};

/// Exact decimal arithmetic takes quadratic time. The longest exact spelling of any `fp128` is shorter than this.
const LONGEST_LITERAL: usize = 20_000;

/// The bits of a literal. `payload` is the number in parentheses after a NaN.
pub fn float_bits(spelling: &[u8], payload: Option<u128>, scalar: Scalar) -> Option<u128> {
    match (spelling, scalar) {
        ([b'f', b'0', b'x', digits @ ..], _) => {
            hexadecimal(digits).filter(|_| digits.len() * 4 == scalar.bits() as usize)
        }
        ([b'0', b'x', b'K', digits @ ..], Scalar::Float(Mode::F80))
        | ([b'0', b'x', b'H', digits @ ..], Scalar::Float(Mode::F16))
        | ([b'0', b'x', b'R', digits @ ..], Scalar::BrainFloat) => {
            hexadecimal(digits).filter(|&bits| bits <= scalar.mode().mask())
        }
        // The low half is written first.
        ([b'0', b'x', b'L', digits @ ..], Scalar::Float(Mode::F128)) => Some(hexadecimal(digits)?.rotate_left(64)),
        (_, Scalar::BrainFloat) => value_in::<BFloat>(spelling, payload),
        (_, Scalar::Float(Mode::F16)) => value_in::<Half>(spelling, payload),
        (_, Scalar::Float(Mode::F32)) => value_in::<Single>(spelling, payload),
        (_, Scalar::Float(Mode::F64)) => value_in::<Double>(spelling, payload),
        (_, Scalar::Float(Mode::F80)) => value_in::<X87DoubleExtended>(spelling, payload),
        _ => value_in::<Quad>(spelling, payload),
    }
}

/// A literal that gives a value, not the bits of its own type. A decimal is rounded once, to that type.
fn value_in<T: Float>(spelling: &[u8], payload: Option<u128>) -> Option<u128>
where
    Double: FloatConvert<T>,
{
    let magnitude = match (spelling, payload) {
        ([b'+' | b'-', name @ ..], _) if name.first().is_some_and(u8::is_ascii_alphabetic) => match (name, payload) {
            (b"inf", None) => T::INFINITY,
            (b"qnan", None) | (b"nan", Some(_)) => T::qnan(payload),
            (b"snan", Some(_)) => T::snan(payload),
            _ => return None,
        },
        ([b'0', b'x', digits @ ..], None) if !digits.contains(&b'.') => {
            return Some(from_double::<T>(u64::try_from(hexadecimal(digits)?).ok()?).to_bits());
        }
        (_, None) if spelling.len() <= LONGEST_LITERAL => {
            return str::from_utf8(spelling).ok()?.parse::<T>().ok().map(T::to_bits);
        }
        _ => return None,
    };
    Some(if spelling[0] == b'-' { -magnitude } else { magnitude }.to_bits())
}

/// Before LLVM 23, a `float` that has no short decimal is written as the bits of the equal `double`.
fn from_double<T: Float>(bits: u64) -> T
where
    Double: FloatConvert<T>,
{
    let double = Double::from_bits(bits.into());
    if !double.is_signaling() {
        return double.convert(&mut false).value;
    }
    // A conversion would make it quiet.
    let payload = u128::from(bits) % (1 << (Double::PRECISION - 1));
    let nan = T::snan(Some(payload << 60 >> (60 + Double::PRECISION - T::PRECISION)));
    if double.is_negative() { -nan } else { nan }
}
