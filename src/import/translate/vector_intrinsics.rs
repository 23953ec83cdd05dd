//! The generic intrinsics that have ops on whole vectors, or instructions among the function's features.

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{BinaryOp, Predicate},
        intrinsic::{Extremum, Intrinsic, Reduction, Sign},
        types::{Scalar, Type},
    },
    ir::{Mode, Modifiers, NewNode, Op, Overflow, TargetFeatures},
};

/// The immediate of `roundps` for a function of the C library. Bit 3 suppresses the inexact exception.
fn rounding_immediate(function: &str) -> Option<u8> {
    let known = [("roundeven", 8), ("floor", 9), ("ceil", 10), ("trunc", 11), ("rint", 4), ("nearbyint", 12)];
    known.into_iter().find(|entry| entry.0 == function).map(|entry| entry.1)
}

impl Translator<'_, '_> {
    pub(super) fn has_feature(&self, features: TargetFeatures) -> bool {
        self.graph.header().features.contains(features)
    }

    /// Whether the function may use a part of AVX-512 on vectors of this size.
    pub(super) fn has_avx512(&self, part: TargetFeatures, mode: Mode) -> bool {
        self.has_feature(part) && (mode.bytes() == 64 || self.has_feature(TargetFeatures::AVX512VL))
    }

    /// An intrinsic in one step, where there is one.
    pub(super) fn direct_computation(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Datum]) -> Option<Datum> {
        use TargetFeatures as F;
        let first = operands.first()?;
        let mode = match first.ty {
            Type::Scalar(Scalar::Float(mode @ (Mode::F32 | Mode::F64))) => mode,
            _ => first.native_mode()?,
        };
        let size = mode.lane().bytes();
        let letter = ['b', 'w', 'd', 'q'][size.ilog2() as usize];
        let by_parts = |this: &mut Self, build: &dyn Fn(&mut Self, &[_]) -> _| {
            let part =
                |index| build(this, &Parts::from_iter(operands.iter().map_while(|it| it.parts.get(index).copied())));
            Some(Datum { ty, parts: (0..first.parts.len()).map(part).collect() })
        };
        match intrinsic {
            Intrinsic::MultiplyAdd | Intrinsic::Math(_) if operands.len() == 3 && self.has_feature(F::FMA) => {
                by_parts(self, &|this, parts| this.graph.build(NewNode::new(Op::FMUL_ADD, mode, parts)))
            }
            Intrinsic::Math(function)
                if self.has_feature(F::SSE4_1) && mode.bytes() <= self.graph.header().features.vector_bytes() =>
            {
                let modifiers = Modifiers::immediate(rounding_immediate(function.name())?);
                let stem = if mode.bytes() == 64 { "vrndscale" } else { "round" };
                let mnemonic =
                    format!("{stem}{}{}", if mode.is_vector() { 'p' } else { 's' }, if size == 4 { 's' } else { 'd' });
                let count = if mode.is_vector() { 1 } else { 2 };
                by_parts(self, &|this, parts| {
                    this.instruction_value(&mnemonic, modifiers, &[parts[0]; 2][..count], mode)
                })
            }
            Intrinsic::Saturating(sign, op @ (BinaryOp::Add | BinaryOp::Sub)) if size <= 2 => {
                let operation =
                    Overflow::ALL[2 * usize::from(op == BinaryOp::Sub) + usize::from(sign == Sign::Unsigned)];
                by_parts(self, &|this, parts| this.graph.build(NewNode::new(Op::SATURATE, mode, parts).attr(operation)))
            }
            Intrinsic::PopulationCount
                if self.has_avx512(if size < 4 { F::AVX512BITALG } else { F::AVX512VPOPCNTDQ }, mode) =>
            {
                by_parts(self, &|this, parts| {
                    this.instruction_value(&format!("vpopcnt{letter}"), Modifiers::NONE, parts, mode)
                })
            }
            Intrinsic::LeadingZeros if size >= 4 && self.has_avx512(F::AVX512CD, mode) => {
                by_parts(self, &|this, parts| {
                    this.instruction_value(&format!("vplzcnt{letter}"), Modifiers::NONE, &parts[..1], mode)
                })
            }
            Intrinsic::ByteSwap => {
                let count = u16::try_from(first.lane_count() * size).ok()?;
                let bytes = self.bitcast(first, Type::Vector(Scalar::Int(8), count));
                let swapped = self.shuffle(
                    &bytes,
                    &bytes,
                    &Vec::from_iter((0..count.into()).map(|at: u32| Some(at ^ (size - 1)))),
                );
                Some(self.bitcast(&swapped, ty))
            }
            _ => None,
        }
    }

    /// Combines the lanes in order, after the starting value if there is one. Integers can go in any order, so their
    /// vector is folded in half until one lane is left.
    pub(super) fn reduce(&mut self, reduction: Reduction, operands: &[Datum]) -> Datum {
        if let Some(answer) = self.reduce_mask(reduction, &operands[0]) {
            return answer;
        }
        let combine = |this: &mut Self, a: &Datum, b: &Datum| match reduction {
            Reduction::Binary(op) => this.binary(op, a, b),
            Reduction::Integer(sign, extremum) => this.extreme(sign, extremum, a, b),
            Reduction::Number(extremum) => this.number_extreme(extremum, a, b),
            Reduction::Float(extremum) => this.float_extreme(extremum, a, b),
        };
        let mut operands = operands.to_vec();
        while let [vector] = &operands[..]
            && vector.lane().is_integer()
            && vector.native_mode().is_some()
            && let half @ 2.. = vector.lane_count() / 2
        {
            let [low, high] = [0, half].map(|first| self.lane_range(vector, first, half));
            operands[0] = combine(self, &low, &high);
        }
        let lanes: Vec<_> = operands.iter().flat_map(|operand| self.lanes(operand)).collect();
        lanes[1..].iter().fold(lanes[0].clone(), |sum, lane| combine(self, &sum, lane))
    }

    /// Whether any or all lanes of a mask are set.
    fn reduce_mask(&mut self, reduction: Reduction, mask: &Datum) -> Option<Datum> {
        let (predicate, bound) = match reduction {
            _ if !mask.is_mask() => return None,
            Reduction::Binary(BinaryOp::Or) | Reduction::Integer(Sign::Unsigned, Extremum::Max) => {
                (Predicate::UNEQUAL, 0)
            }
            Reduction::Binary(BinaryOp::And) | Reduction::Integer(Sign::Unsigned, Extremum::Min) => {
                (Predicate::EQUAL, -1)
            }
            _ => return None,
        };
        let bits = self.mask_bits(mask);
        Some(self.compare_with(predicate, &bits, bound))
    }
}
