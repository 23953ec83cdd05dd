//! What the vectorizers take an operation to cost with a function's instruction sets, in simple instructions.

use crate::ir::{Conversion, Mode, Op, Relation, TargetFeatures};

/// A division or a square root.
pub const DIVISION: u32 = 6;
/// An operation without a vector instruction takes this many for each lane.
pub const BY_LANES: u32 = 4;

/// The lanes that hold whole values of a mode.
pub fn lane_for(mode: Mode) -> Option<Mode> {
    Some(if mode == Mode::Ptr { Mode::I64 } else { mode }).filter(|&lane| Mode::holding(lane, 1).is_some())
}

/// Unless a method takes a number of lanes, its cost is that for one register. `None` means lane by lane.
#[derive(Clone, Copy)]
pub struct Costs(pub TargetFeatures);

impl Costs {
    pub fn has(self, features: TargetFeatures) -> bool {
        self.0.contains(features)
    }

    /// The size of the registers that work on these lanes. Those of AVX-512 are left alone, as they can lower the clock.
    pub fn register_bytes(self, lane: Mode) -> u32 {
        if self.has(if lane.is_float() { TargetFeatures::AVX } else { TargetFeatures::AVX2 }) { 32 } else { 16 }
    }

    pub fn registers(self, lane: Mode, lanes: u32) -> u32 {
        (lanes * lane.bytes()).div_ceil(self.register_bytes(lane))
    }

    /// Whether one instruction loads or stores just the lanes that a mask picks.
    pub fn has_masked_moves(self, lane: Mode, lanes: u32) -> bool {
        self.has(TargetFeatures::AVX) && lane.bytes() >= 4 && matches!(lane.bytes() * lanes, 16 | 32)
    }

    pub fn arithmetic(self, op: Op, lane: Mode) -> u32 {
        match (op, lane) {
            (Op::FREEZE, _) => 0,
            (Op::FDIV | Op::FSQRT, _) => DIVISION + 2,
            (Op::MUL, Mode::I32) if self.has(TargetFeatures::SSE4_1) => 1,
            (Op::MUL, Mode::I8 | Mode::I32 | Mode::I64) => 6,
            _ => 1,
        }
    }

    /// A shift with the same count in every lane.
    pub fn uniform_shift(self, op: Op, lane: Mode, is_constant: bool) -> Option<u32> {
        match (op, lane) {
            (_, Mode::I8) => is_constant.then_some(if op == Op::SAR { 4 } else { 2 }),
            (Op::SAR, Mode::I64) => Some(3),
            _ => Some(1),
        }
    }

    pub fn shift_by_lanes(self, lane: Mode) -> Option<u32> {
        (self.has(TargetFeatures::AVX2) && lane.bits() >= 32).then_some(2)
    }

    pub fn comparison(self, relation: Relation, lane: Mode) -> Option<u32> {
        match lane {
            Mode::I64 if !self.has(TargetFeatures::SSE4_2) => relation.is_symmetric().then_some(3),
            _ => Some(1 + u32::from(relation.is_unsigned())),
        }
    }

    /// Whether a minimum or a maximum is one instruction.
    pub fn has_extremes(self, lane: Mode) -> bool {
        lane.is_float() || lane.bits() <= if self.has(TargetFeatures::SSE4_1) { 32 } else { 16 }
    }

    pub fn blend(self) -> u32 {
        if self.has(TargetFeatures::SSE4_1) { 1 } else { 3 }
    }

    /// Moving bytes or words in any but the simplest patterns takes SSSE3, and crossing 128 bits takes a second step.
    pub fn shuffle(self, lane: Mode) -> u32 {
        if lane.bytes() >= 4 || self.has(TargetFeatures::SSSE3) { self.register_bytes(lane) / 16 } else { 3 }
    }

    pub fn conversion(self, conversion: Conversion, from: Mode, to: Mode, lanes: u32) -> u32 {
        use Conversion::*;
        let registers = self.registers(from, lanes).max(self.registers(to, lanes));
        let doublings = from.bits().ilog2().abs_diff(to.bits().ilog2());
        match conversion {
            Bitcast => 0,
            ZeroExtend | SignExtend if self.has(TargetFeatures::SSE4_1) => registers,
            ZeroExtend => registers + doublings - 1,
            SignExtend | Truncate | Resize => registers + doublings * registers.div_ceil(2),
            SignedToFloat | UnsignedToFloat if from.bits() < 32 => 3 * registers,
            SignedToFloat if from == Mode::I32 => registers + doublings,
            FloatToSigned if to == Mode::I32 => registers + doublings,
            _ if self.has(TargetFeatures::AVX512DQ | TargetFeatures::AVX512VL) => registers,
            _ => BY_LANES * lanes,
        }
    }
}
