//! IEEE 754 arithmetic in all five formats, rounding to nearest and ties to even.

use std::cmp::Ordering;

use crate::ir::Mode;

/// How many bits of a quotient or root are computed: enough for `f128`, a rounding bit and a sticky bit.
const DIGITS: u32 = 120;

/// A number before rounding. A result that is not exact has its lowest bit set, far below those that any format keeps.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    NaN,
    Infinite { negative: bool },
    Finite(Finite),
}

/// `significand` times two to the `exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Finite {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

/// The layout of a floating-point mode.
#[derive(Clone, Copy)]
pub struct Format {
    precision: u32,
    /// How many bits lie below the exponent.
    fraction: u32,
    width: u32,
}

impl Format {
    pub fn of(mode: Mode) -> Format {
        let (precision, fraction) = match mode {
            Mode::F16 => (11, 10),
            Mode::F32 => (24, 23),
            Mode::F64 => (53, 52),
            Mode::F80 => (64, 64),
            _ => (113, 112),
        };
        Format { precision, fraction, width: mode.bits() }
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.width - 1)
    }

    fn leading_bit(self) -> u128 {
        1 << (self.precision - 1)
    }

    fn top_exponent(self) -> i32 {
        (1 << (self.width - 1 - self.fraction)) - 1
    }

    /// The exponent of the smallest number above zero.
    fn least_exponent(self) -> i32 {
        2 - self.top_exponent() / 2 - self.precision as i32
    }

    fn pack(self, negative: bool, exponent: i32, significand: u128) -> u128 {
        u128::from(negative) << (self.width - 1)
            | (exponent as u128) << self.fraction
            | significand & ((1 << self.fraction) - 1)
    }

    /// The bits that every quiet NaN has set.
    pub fn quiet_nan(self) -> u128 {
        self.pack(false, self.top_exponent(), self.leading_bit() | self.leading_bit() >> 1)
    }

    pub fn decode(self, bits: u128) -> Number {
        let (negative, biased) = (bits & self.sign_bit() != 0, (bits >> self.fraction) as i32 & self.top_exponent());
        let fraction = bits & (self.leading_bit() - 1);
        // The x87 format stores its leading bit, and the processor takes no number whose exponent belies it.
        let has_leading_bit =
            if self.fraction == self.precision { bits & self.leading_bit() != 0 } else { biased != 0 };
        if biased != 0 && !has_leading_bit {
            return Number::NaN;
        } else if biased == self.top_exponent() {
            return if fraction == 0 { Number::Infinite { negative } } else { Number::NaN };
        }
        let significand = if has_leading_bit { fraction | self.leading_bit() } else { fraction };
        Number::Finite(Finite { negative, significand, exponent: self.least_exponent() + biased.max(1) - 1 })
    }

    pub fn encode(self, number: Number) -> u128 {
        let finite = match number {
            Number::NaN => return self.quiet_nan(),
            Number::Infinite { negative } => return self.pack(negative, self.top_exponent(), self.leading_bit()),
            Number::Finite(finite) if finite.significand == 0 => return self.pack(finite.negative, 0, 0),
            Number::Finite(finite) => finite.with_top_bit(127),
        };
        let mut exponent = (finite.exponent + 128 - self.precision as i32).max(self.least_exponent());
        // Two bits are kept below the last place: the half, and whether anything follows it.
        let wide = shift_sticky(finite.significand, (exponent - finite.exponent - 2) as u32);
        let mut significand = (wide >> 2) + u128::from(wide & 3 == 3 || wide & 7 == 6);
        if significand >> self.precision != 0 {
            (significand, exponent) = (significand >> 1, exponent + 1);
        }
        let biased = if significand < self.leading_bit() { 0 } else { exponent - self.least_exponent() + 1 };
        if biased >= self.top_exponent() {
            return self.encode(Number::Infinite { negative: finite.negative });
        }
        self.pack(finite.negative, biased, significand)
    }
}

fn shift_sticky(bits: u128, count: u32) -> u128 {
    let kept = bits.unbounded_shr(count);
    kept | u128::from(kept.unbounded_shl(count) != bits)
}

impl Finite {
    /// The same number, which is not zero, with its highest set bit at this position.
    fn with_top_bit(self, position: u32) -> Finite {
        let shift = self.significand.leading_zeros() - (127 - position);
        Finite { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    /// The whole part of the magnitude, if it has no more than 128 bits.
    pub fn whole(self) -> Option<u128> {
        match u32::try_from(self.exponent) {
            Ok(shift) => (self.significand == 0 || shift <= self.significand.leading_zeros())
                .then(|| self.significand.unbounded_shl(shift)),
            Err(_) => Some(self.significand.unbounded_shr(self.exponent.unsigned_abs())),
        }
    }

    fn plus(self, other: Finite) -> Finite {
        let (a, b) = (self.with_top_bit(125), other.with_top_bit(125));
        let (large, small) = if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
        let aligned = shift_sticky(small.significand, (large.exponent - small.exponent) as u32);
        let significand =
            if a.negative == b.negative { large.significand + aligned } else { large.significand - aligned };
        Finite { negative: large.negative && significand != 0, significand, ..large }
    }
}

impl Number {
    pub fn integer(negative: bool, magnitude: u128) -> Number {
        Number::Finite(Finite { negative, significand: magnitude, exponent: 0 })
    }

    fn is_zero(self) -> bool {
        matches!(self, Number::Finite(Finite { significand: 0, .. }))
    }

    fn is_negative(self) -> bool {
        matches!(self, Number::Infinite { negative: true } | Number::Finite(Finite { negative: true, .. }))
    }

    pub fn negated(self) -> Number {
        match self {
            Number::NaN => self,
            Number::Infinite { negative } => Number::Infinite { negative: !negative },
            Number::Finite(finite) => Number::Finite(Finite { negative: !finite.negative, ..finite }),
        }
    }

    pub fn plus(self, other: Number) -> Number {
        match (self, other) {
            (Number::NaN, _) | (_, Number::NaN) => Number::NaN,
            (Number::Infinite { negative: a }, Number::Infinite { negative: b }) if a != b => Number::NaN,
            _ if self.is_zero() && other.is_zero() => Number::integer(self.is_negative() && other.is_negative(), 0),
            (Number::Infinite { .. }, _) => self,
            (_, Number::Infinite { .. }) => other,
            _ if self.is_zero() => other,
            _ if other.is_zero() => self,
            (Number::Finite(a), Number::Finite(b)) => Number::Finite(a.plus(b)),
        }
    }

    pub fn times(self, other: Number) -> Number {
        let (negative, has_zero) = (self.is_negative() != other.is_negative(), self.is_zero() || other.is_zero());
        match (self, other) {
            (Number::NaN, _) | (_, Number::NaN) => Number::NaN,
            (Number::Finite(_), Number::Finite(_)) if has_zero => Number::integer(negative, 0),
            (Number::Finite(a), Number::Finite(b)) => {
                let (a, b) = (a.with_top_bit(127), b.with_top_bit(127));
                let (low, high) = a.significand.carrying_mul(b.significand, 0);
                Number::Finite(Finite {
                    negative,
                    significand: high | u128::from(low != 0),
                    exponent: a.exponent + b.exponent + 128,
                })
            }
            _ if has_zero => Number::NaN,
            _ => Number::Infinite { negative },
        }
    }

    pub fn over(self, other: Number) -> Number {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Number::NaN, _) | (_, Number::NaN) | (Number::Infinite { .. }, Number::Infinite { .. }) => Number::NaN,
            _ if self.is_zero() && other.is_zero() => Number::NaN,
            (Number::Infinite { .. }, _) => Number::Infinite { negative },
            (_, Number::Infinite { .. }) => Number::integer(negative, 0),
            _ if other.is_zero() => Number::Infinite { negative },
            _ if self.is_zero() => Number::integer(negative, 0),
            (Number::Finite(a), Number::Finite(b)) => {
                let (a, b) = (a.with_top_bit(125), b.with_top_bit(125));
                let (mut quotient, mut rest) = (0u128, a.significand);
                for _ in 0..DIGITS {
                    let fits = rest >= b.significand;
                    quotient = quotient << 1 | u128::from(fits);
                    rest = if fits { rest - b.significand } else { rest } << 1;
                }
                let exponent = a.exponent - b.exponent - (DIGITS as i32 - 1);
                Number::Finite(Finite { negative, significand: quotient | u128::from(rest != 0), exponent })
            }
        }
    }

    pub fn root(self) -> Number {
        let finite = match self {
            _ if self.is_zero() => return self,
            _ if self.is_negative() => return Number::NaN,
            Number::Finite(finite) => finite.with_top_bit(126),
            _ => return self,
        };
        let finite = if finite.exponent % 2 == 0 { finite } else { finite.with_top_bit(127) };
        let (mut digits, mut root, mut rest) = (finite.significand, 0u128, 0u128);
        for _ in 0..DIGITS {
            (rest, digits) = (rest << 2 | digits >> 126, digits << 2);
            let step = root << 2 | 1;
            root = root << 1 | u128::from(rest >= step);
            rest = rest.checked_sub(step).unwrap_or(rest);
        }
        let exponent = finite.exponent / 2 + 64 - DIGITS as i32;
        Number::Finite(Finite { negative: false, significand: root | u128::from(rest != 0), exponent })
    }

    pub fn compare(self, other: Number) -> Option<Ordering> {
        match (self, other, self.plus(other.negated())) {
            (Number::NaN, ..) | (_, Number::NaN, _) => None,
            (.., Number::NaN) => Some(Ordering::Equal),
            (.., difference) if difference.is_zero() => Some(Ordering::Equal),
            (.., difference) => Some(if difference.is_negative() { Ordering::Less } else { Ordering::Greater }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn same(format: Format, number: Number, expected: u128) -> bool {
        format.encode(number) == expected || matches!((number, format.decode(expected)), (Number::NaN, Number::NaN))
    }

    #[test]
    fn an_x87_number_without_its_leading_bit_is_not_a_number() {
        let decode = |bits| Format::of(Mode::F80).decode(bits);
        assert!(matches!(decode(0x3fff_4000_0000_0000_0000), Number::NaN));
        assert!(matches!(decode(0x3fff_8000_0000_0000_0000), Number::Finite(it) if it.whole() == Some(1)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_the_hardware(a in prop::num::f64::ANY, b in prop::num::f64::ANY, near in 0.5..2.0, whole: u128) {
            let (single, double) = (Format::of(Mode::F32), Format::of(Mode::F64));
            for b in [b, a * near, -a] {
                let (x, y) = (double.decode(a.to_bits().into()), double.decode(b.to_bits().into()));
                for (ours, theirs) in [(x.plus(y), a + b), (x.times(y), a * b), (x.over(y), a / b), (x.root(), a.sqrt())] {
                    prop_assert!(same(double, ours, theirs.to_bits().into()), "{ours:?} is not {theirs:e}");
                }
                prop_assert_eq!(x.compare(y), a.partial_cmp(&b));
                prop_assert!(same(single, x, (a as f32).to_bits().into()));
            }
            prop_assert!(same(single, Number::integer(false, whole), (whole as f32).to_bits().into()));
        }
    }
}
