//! Vectors that are put together from lanes, converted and rearranged, and the instruction sets that they are compiled for.

use super::{builder::Builder, choices::Choices};
use crate::ir::{
    Attr, Conversion::*, Mode, NodeFlags, NodeId, Op, Overflow, Relation, Sources, TargetFeatures, bytes_of_lanes,
};

const LANES: [Mode; 6] = [Mode::I8, Mode::I16, Mode::I32, Mode::I64, Mode::F32, Mode::F64];

/// A vector of any size.
pub fn pick_vector(choices: &mut Choices) -> Mode {
    choices.pick(&LANES).with_bytes(choices.weighted(&[(4, 16), (3, 32), (1, 64)]))
}

/// The features that this processor has, among those that generated programs use.
pub fn host_features() -> TargetFeatures {
    use TargetFeatures as F;
    #[cfg(target_arch = "x86_64")]
    macro_rules! detected {
        ($($name:tt $feature:ident),*) => { F::empty() $(| if std::is_x86_feature_detected!($name) { F::$feature } else { F::empty() })* };
    }
    #[cfg(not(target_arch = "x86_64"))]
    macro_rules! detected {
        ($($all:tt)*) => {
            F::empty()
        };
    }
    detected!(
        "popcnt" POPCNT, "lzcnt" LZCNT, "bmi1" BMI1, "bmi2" BMI2, "movbe" MOVBE, "sse3" SSE3, "ssse3" SSSE3, "sse4.1" SSE4_1,
        "sse4.2" SSE4_2, "avx" AVX, "avx2" AVX2, "fma" FMA, "f16c" F16C, "avx512f" AVX512F, "avx512vl" AVX512VL,
        "avx512bw" AVX512BW, "avx512dq" AVX512DQ, "avx512vbmi" AVX512VBMI
    )
}

/// Features for one function, of those that this processor can run.
pub fn pick_features(choices: &mut Choices) -> TargetFeatures {
    use TargetFeatures as F;
    let levels =
        [(7, F::empty()), (2, F::POPCNT), (1, F::SSSE3), (2, F::v2()), (2, F::AVX), (4, F::v3()), (1, F::AVX512F)];
    let lower = choices.weighted(&levels);
    choices.weighted(&[(16, lower), (1, F::v4()), (1, F::v4() | F::AVX512VBMI)]).with_implied() & host_features()
}

/// Sources in one of the patterns that instructions exist for, or in none.
fn pick_sources(choices: &mut Choices, mode: Mode) -> Sources {
    let (count, per_block) = (mode.lanes() as usize, mode.with_bytes(16).lanes() as usize);
    let group = 1 << choices.below(count.ilog2() as usize);
    let (step, operands, shape) = (choices.below(count), 1 + choices.below(2), choices.below(9));
    let table = Vec::from_iter((0..count).map(|_| choices.below(operands * count)));
    let source = |at: usize| {
        let (block, within) = (at / per_block * per_block, at % per_block);
        let other = |is_second: bool| usize::from(is_second) * (operands - 1) * count;
        match shape {
            0 => at % group,
            1 => block + table[within] % per_block + other(table[within] >= count),
            2 => at + other(table[at / group] % 2 == 1),
            3 => {
                block
                    + step % 2 * per_block / 2
                    + within / (2 * group) * group
                    + within % group
                    + other(within / group % 2 == 1)
            }
            4 => block + (within + step % per_block) % per_block + other(within + step % per_block >= per_block),
            5 => at * group,
            6 => at ^ (group - 1) ^ (step & group),
            _ => table[at / group] / group * group + at % group,
        }
    };
    (0..count).map(|at| Some((source(at) % (2 * count)) as u8)).collect()
}

impl Builder<'_, '_> {
    /// A constant whose blocks of 128 bits differ.
    pub fn wide_constant(&mut self, mode: Mode) -> NodeId {
        let bytes = bytes_of_lanes(mode, |_| self.choices.constant(mode.lane()));
        self.graph.constant_of_bytes(mode, &bytes)
    }

    /// A vector that comes from an op that only vectors have, or from a conversion.
    pub fn rearranged(&mut self, mode: Mode, depth: usize) -> NodeId {
        let (is_integer, none) = (mode.lane().is_integer(), NodeFlags::empty());
        match self.choices.below(20) {
            0..6 => {
                let ([a, mut b], sources) = (self.pair(mode, depth), pick_sources(&mut self.choices, mode));
                if self.choices.one_in(5) {
                    b = self.graph.constant(mode, 0);
                }
                self.graph.shuffle(a, b, &sources)
            }
            6 | 7 if is_integer => self.mask(mode, depth),
            8 | 9 => self.blended(mode, depth),
            10 => {
                let from = mode.with_lanes(self.choices.pick(&LANES));
                let value = self.safely(from, depth);
                let value = self.without_nan(value);
                self.graph.bitcast(value, mode)
            }
            11..14 if let Some(converted) = self.converted_lanes(mode, depth) => converted,
            14 => {
                let value = self.expression(mode.lane(), depth);
                self.graph.splat(value, mode)
            }
            15 if mode.is_wide() => {
                let [low, high] = self.pair(mode.half(), depth);
                self.graph.concat(low, high)
            }
            16 if mode.bytes() < 64 => {
                let parts = self.choices.pick(&[2, 64 / mode.bytes()]);
                let whole = self.expression(mode.with_bytes(parts * mode.bytes()), depth);
                self.graph.subvector(whole, mode, self.choices.below(parts as usize) as u32)
            }
            17 | 18 if mode.lane().bits() <= 16 => {
                let (operands, operation) = (self.pair(mode, depth), self.choices.pick(&Overflow::ALL[..4]));
                self.node(Op::SATURATE, mode, &operands, operation, none)
            }
            _ => {
                let operands = [self.expression(mode, depth), self.expression(mode.lane(), depth)];
                let lane = Attr::bits(self.choices.below(mode.lanes() as usize) as u64);
                self.node(Op::INSERT, mode, &operands, lane, none)
            }
        }
    }

    fn mask(&mut self, mode: Mode, depth: usize) -> NodeId {
        if self.choices.one_in(4) {
            let bits = self.expression(mode.bit_per_lane(), depth);
            return self.graph.mask_lanes(bits, mode);
        }
        let like = LANES.into_iter().filter(|lane| lane.bits() == mode.lane().bits());
        let compared = mode.with_lanes(self.choices.pick_any(like).unwrap_or(mode.lane()));
        let ([a, b], relation) = (self.pair(compared, depth), self.relation(compared));
        self.graph.compare_lanes(relation, a, b)
    }

    fn blended(&mut self, mode: Mode, depth: usize) -> NodeId {
        let [a, b] = self.pair(mode, depth);
        let mask = if self.choices.one_in(2) {
            let relation = self.relation(mode);
            self.graph.compare_lanes(relation, a, b)
        } else {
            self.mask(mode.with_integer_lanes(), depth)
        };
        self.node(Op::BLEND, mode, &[mask, a, b], Attr::NONE, NodeFlags::empty())
    }

    fn converted_lanes(&mut self, mode: Mode, depth: usize) -> Option<NodeId> {
        let (lane, to) = (self.choices.pick(&LANES), mode.lane());
        let fewest = if lane.bits() > to.bits() && !mode.is_wide() { 128 / lane.bits() } else { mode.lanes() };
        let count = mode.lanes().min(fewest << self.choices.below(3));
        let (from, has_sign) = (Mode::holding(lane, count).filter(|_| lane != to)?, self.choices.one_in(2));
        let conversion = match (lane.is_float(), to.is_float()) {
            (true, true) => Resize,
            (true, false) => self.is_risky.then_some(if has_sign { FloatToSigned } else { FloatToUnsigned })?,
            (false, true) => {
                if has_sign {
                    SignedToFloat
                } else {
                    UnsignedToFloat
                }
            }
            (false, false) if lane.bits() > to.bits() => Truncate,
            (false, false) => {
                if has_sign {
                    SignExtend
                } else {
                    ZeroExtend
                }
            }
        };
        let value = self.expression(from, depth);
        let converted = self.graph.convert(conversion, value, mode);
        // The lanes that the operand has too few for are undefined.
        let repeated = Sources::from_iter((0..mode.lanes()).map(|at| Some((at % count) as u8)));
        Some(if count == mode.lanes() { converted } else { self.graph.shuffle(converted, converted, &repeated) })
    }

    /// A scalar that comes from the lanes of a vector.
    pub fn scalar_of(&mut self, vector: NodeId) -> NodeId {
        if self.choices.one_in(3) {
            let numbers = self.without_nan(vector);
            return self.graph.sign_bits(numbers);
        }
        self.graph.extract(vector, self.choices.below(self.graph.mode(vector).lanes() as usize) as u32)
    }

    /// A vector with zero in place of each NaN.
    pub fn only_numbers(&mut self, vector: NodeId) -> NodeId {
        let (mode, numbers) = (self.graph.mode(vector), self.graph.compare_lanes(Relation::ORDERED, vector, vector));
        let bits = self.graph.bitcast(vector, mode.with_integer_lanes());
        let bits = self.graph.combine(Op::AND, bits, numbers);
        self.graph.bitcast(bits, mode)
    }
}
