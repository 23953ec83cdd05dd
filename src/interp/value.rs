//! Values, of which parts may be undefined or poison.

use super::{Outcome, undefined};
use crate::ir::{Mode, text::print_literal};

/// The result of a node. The three masks have no bit in common, except in the handle of a wide vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    pub bits: u128,
    /// The bits that may be anything.
    pub undefined: u128,
    /// Whole lanes, unless the value was loaded from bytes of which only some are poison.
    pub poison: u128,
}

impl Value {
    /// A value that is fully defined.
    pub const fn new(bits: u128) -> Value {
        Value { bits, undefined: 0, poison: 0 }
    }

    pub(super) const fn partial(bits: u128, undefined: u128) -> Value {
        Value { bits: bits & !undefined, undefined, poison: 0 }
    }

    pub(super) const fn any(mode: Mode) -> Value {
        Value::partial(0, mode.mask())
    }

    /// All of a value of this mode is poison.
    pub const fn poison(mode: Mode) -> Value {
        Value { bits: 0, undefined: 0, poison: mode.mask() }
    }

    /// Stands for the wide vector with this number.
    pub(super) const fn handle(number: usize) -> Value {
        Value { bits: number as u128, undefined: u128::MAX, poison: u128::MAX }
    }

    pub(super) fn handle_number(self) -> Option<usize> {
        (self.undefined & self.poison == u128::MAX).then_some(self.bits as usize)
    }

    /// The bits, if they are all defined.
    pub fn known(self) -> Option<u128> {
        (self.undefined | self.poison == 0).then_some(self.bits)
    }

    /// The bits of a value that decides what the program does.
    pub(super) fn demand(self, role: &str) -> Outcome<u128> {
        let kind = if self.poison != 0 { "poison" } else { "undefined" };
        self.known().map_or_else(|| undefined(format!("{role} is {kind}")), Ok)
    }

    /// Whether a program that computes this may compute `other` instead.
    pub fn allows(self, other: Value) -> bool {
        let differs = (self.bits ^ other.bits | other.undefined) & !self.undefined;
        (differs | other.poison) & !self.poison == 0
    }

    /// The value with a pattern, which no program is likely to be right by, in place of all that is not defined.
    pub(super) fn frozen(self) -> Value {
        if self.handle_number().is_some() {
            return self;
        }
        Value::new(self.bits | (self.undefined | self.poison) & u128::from_le_bytes([0x5b; 16]))
    }

    pub(super) fn map(self, change: impl Fn(u128) -> u128) -> Value {
        Value { bits: change(self.bits), undefined: change(self.undefined), poison: change(self.poison) }
    }

    /// The union of two values that lie in different bits.
    pub(super) fn beside(self, other: Value) -> Value {
        Value {
            bits: self.bits | other.bits,
            undefined: self.undefined | other.undefined,
            poison: self.poison | other.poison,
        }
    }

    /// One lane of a value of this mode.
    pub fn lane(self, mode: Mode, index: u32) -> Value {
        let lane = mode.lane();
        self.map(|bits| bits >> (index * lane.bits() % 128) & lane.mask())
    }

    pub(super) fn from_lanes(mode: Mode, lane: impl Fn(u32) -> Value) -> Value {
        let placed = (0..mode.lanes()).map(|index| lane(index).map(|bits| bits << (index * mode.lane().bits())));
        placed.fold(Value::default(), Value::beside)
    }

    /// The value as a literal of this mode, or else what is wrong with it.
    pub fn to_text(self, mode: Mode) -> String {
        match self.known() {
            Some(bits) => print_literal(mode, bits),
            None if self.poison != 0 => "poison".to_owned(),
            None if self.is_nan(mode) => "nan".to_owned(),
            None => "undef".to_owned(),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Value::new(truth.into())
    }
}

impl From<u64> for Value {
    fn from(bits: u64) -> Value {
        Value::new(bits.into())
    }
}

/// The bits of a mode as a signed number.
pub fn signed(mode: Mode, bits: u128) -> i128 {
    let sign = 1 << (mode.bits() - 1);
    (bits ^ sign).wrapping_sub(sign) as i128
}
