//! Recipes for arithmetic that works lane by lane.

use iced_x86::Mnemonic::{self, *};

use super::{Planner, Value, by_lane, by_precision};
use crate::ir::{Binary, Conversion, Mode, NodeId, Op, Overflow};

const SUBTRACT: [Mnemonic; 4] = [Psubb, Psubw, Psubd, Psubq];

/// By whether the product is negated, then the addend; then the form that overwrites a factor and the one that
/// overwrites the addend; then for `ss`, `sd`, `ps` and `pd`.
#[rustfmt::skip]
const FUSED: [[[[Mnemonic; 4]; 2]; 2]; 2] = [
    [
        [[Vfmadd213ss, Vfmadd213sd, Vfmadd213ps, Vfmadd213pd], [Vfmadd231ss, Vfmadd231sd, Vfmadd231ps, Vfmadd231pd]],
        [[Vfmsub213ss, Vfmsub213sd, Vfmsub213ps, Vfmsub213pd], [Vfmsub231ss, Vfmsub231sd, Vfmsub231ps, Vfmsub231pd]],
    ],
    [
        [[Vfnmadd213ss, Vfnmadd213sd, Vfnmadd213ps, Vfnmadd213pd], [Vfnmadd231ss, Vfnmadd231sd, Vfnmadd231ps, Vfnmadd231pd]],
        [[Vfnmsub213ss, Vfnmsub213sd, Vfnmsub213ps, Vfnmsub213pd], [Vfnmsub231ss, Vfnmsub231sd, Vfnmsub231ps, Vfnmsub231pd]],
    ],
];

impl Planner<'_, '_> {
    pub(super) fn arithmetic(&mut self, node: NodeId) -> Option<Value> {
        let (op, mode) = (self.graph.op(node), self.graph.mode(node));
        let (a, b) = (self.value(self.graph.inputs(node).next()?), self.value(self.graph.inputs(node).next_back()?));
        match op {
            Op::ADD => self.op(by_lane(mode, [Paddb, Paddw, Paddd, Paddq]), &[a, b]),
            Op::SUB => self.op(by_lane(mode, SUBTRACT), &[a, b]),
            Op::NEG => {
                let zero = self.uniform(mode, 0);
                self.op(by_lane(mode, SUBTRACT), &[zero, a])
            }
            Op::MUL => self.multiply(self.graph.pair(node)),
            Op::SATURATE => {
                let choices = match Overflow::from_number(self.graph.attr(node).bits) {
                    Overflow::SignedAdd => [Paddsb, Paddsw],
                    Overflow::UnsignedAdd => [Paddusb, Paddusw],
                    Overflow::SignedSub => [Psubsb, Psubsw],
                    _ => [Psubusb, Psubusw],
                };
                self.op(choices[usize::from(mode.lane() == Mode::I16)], &[a, b])
            }
            Op::AND => match (self.complemented(a), self.complemented(b)) {
                (Some(a), _) => self.and_not(a, b),
                (_, Some(b)) => self.and_not(b, a),
                _ => self.and(a, b),
            },
            Op::OR => self.rotation(a, b).or_else(|| self.or(a, b)),
            Op::XOR => self.rotation(a, b).or_else(|| self.xor(a, b)),
            Op::NOT => self.not(a),
            Op::SHL | Op::SHR | Op::SAR => self.shift(op, a, self.graph.input(node, 1)),
            Op::FADD => self.op(by_precision(mode, [Addps, Addpd]), &[a, b]),
            Op::FSUB => self.op(by_precision(mode, [Subps, Subpd]), &[a, b]),
            Op::FMUL => self.op(by_precision(mode, [Mulps, Mulpd]), &[a, b]),
            Op::FDIV => self.op(by_precision(mode, [Divps, Divpd]), &[a, b]),
            Op::FSQRT => self.op(by_precision(mode, [Sqrtps, Sqrtpd]), &[a]),
            Op::FNEG => {
                let signs = self.signs(mode);
                self.xor(a, signs)
            }
            Op::FABS => {
                let magnitude = self.uniform(mode, mode.lane().mask() >> 1);
                self.and(a, magnitude)
            }
            Op::FMUL_ADD => self.fused(node),
            _ => None,
        }
    }

    /// What a value is the complement of.
    fn complemented(&self, value: Value) -> Option<Value> {
        Some(self.value(self.graph.unary(self.source(value)?, Op::NOT)?))
    }

    /// `x << k | x >> (width - k)`, as a rotation or, by whole bytes, as a shuffle.
    fn rotation(&mut self, a: Value, b: Value) -> Option<Value> {
        let (graph, pair) = (self.graph, Binary { left: self.source(a)?, right: self.source(b)? });
        let shifts =
            |pair: Binary| graph.with_constant(pair.left, Op::SHL).zip(graph.with_constant(pair.right, Op::SHR));
        let ((value, up), (same, down)) = pair.both_orders().into_iter().find_map(shifts)?;
        let mode = graph.mode(value);
        let is_uniform = [pair.left, pair.right].iter().all(|&shift| graph.mode(graph.input(shift, 1)) == Mode::I32);
        (value == same && is_uniform && up * down != 0 && up + down == u128::from(mode.lane().bits())).then_some(())?;
        let (value, size) = (self.value(value), mode.lane().bytes());
        self.with(by_lane(mode, [INVALID, INVALID, Vprold, Vprolq]), &[value], up as u8).or_else(|| {
            let source = |byte: u32| byte - byte % size + (byte + down as u32 / 8) % size;
            (up % 8 == 0).then(|| self.rearrange_bytes(value, source))?
        })
    }

    fn multiply(&mut self, pair: Binary) -> Option<Value> {
        let (a, b) = (self.value(pair.left), self.value(pair.right));
        match a.mode.lane() {
            Mode::I8 => {
                let words = a.mode.with_lanes(Mode::I16);
                let (low_bytes, high_bytes) = (self.uniform(words, 0xff), self.uniform(words, 0xff00));
                let (even, odd_a, odd_b) =
                    (self.op(Pmullw, &[a, b])?, self.with(Psrlw, &[a], 8)?, self.and(b, high_bytes)?);
                let (even, odd) = (self.and(even, low_bytes)?, self.op(Pmullw, &[odd_a, odd_b])?);
                self.or(even, odd)
            }
            Mode::I16 => self.op(Pmullw, &[a, b]),
            Mode::I32 => self.op(Pmulld, &[a, b]).or_else(|| {
                let odd = [self.with(Psrlq, &[a], 32)?, self.with(Psrlq, &[b], 32)?];
                let products = [self.op(Pmuludq, &[a, b])?, self.op(Pmuludq, &odd)?];
                let halves = [self.with(Pshufd, &products[..1], 0b1000)?, self.with(Pshufd, &products[1..], 0b1000)?];
                self.op(Punpckldq, &halves)
            }),
            _ => self.multiply_quads(pair),
        }
    }

    /// Only AVX-512 multiplies more than the low halves of 64-bit lanes.
    fn multiply_quads(&mut self, Binary { left, right }: Binary) -> Option<Value> {
        let (a, b) = (self.value(left), self.value(right));
        if let Some(product) =
            self.signed_half(left).zip(self.signed_half(right)).and_then(|(a, b)| self.op(Pmuldq, &[a, b]))
        {
            return Some(product);
        }
        let halves = [self.unsigned_half(left), self.unsigned_half(right)];
        if halves == [None, None]
            && let Some(product) = self.op(Vpmullq, &[a, b])
        {
            return Some(product);
        }
        let lows = [halves[0].unwrap_or(a), halves[1].unwrap_or(b)];
        let low = self.op(Pmuludq, &lows)?;
        let mut middle = None;
        for (side, whole) in [a, b].into_iter().enumerate().filter(|&(side, _)| halves[side].is_none()) {
            let high = self.with(Psrlq, &[whole], 32)?;
            let crossed = self.op(Pmuludq, &[high, lows[1 - side]])?;
            middle = Some(middle.map_or(Some(crossed), |other| self.op(Paddq, &[other, crossed]))?);
        }
        let Some(middle) = middle else { return Some(low) };
        let raised = self.with(Psllq, &[middle], 32)?;
        self.op(Paddq, &[low, raised])
    }

    /// A value with the same low halves, if the high halves of a vector's 64-bit lanes are zero.
    fn unsigned_half(&self, node: NodeId) -> Option<Value> {
        let graph = self.graph;
        let is_small = |node| graph.constant_lanes(node).is_some_and(|lanes| lanes.iter().all(|lane| lane >> 32 == 0));
        let is_half = match graph.op(node) {
            Op::AND if graph.uniform_constant(graph.input(node, 1)) == Some(0xffff_ffff) => {
                return Some(self.value(graph.input(node, 0)));
            }
            Op::AND => graph.inputs(node).any(is_small),
            Op::SHR => graph.uniform_constant(graph.input(node, 1)).is_some_and(|count| count >= 32),
            // Without SSE4.1 an extension has become an interleaving with zeros.
            Op::CONV if let Some(words) = graph.converted(node, Conversion::Bitcast) => {
                graph.mode(words) == Mode::I32x4
                    && graph.with_constant(words, Op::SHUFFLE).is_some_and(|(_, zero)| zero == 0)
                    && graph.sources(words).iter().skip(1).step_by(2).all(|source| source.is_some_and(|it| it >= 4))
            }
            Op::CONV => graph.converted(node, Conversion::ZeroExtend).is_some(),
            _ => is_small(node),
        };
        is_half.then(|| self.value(node))
    }

    /// The same if they are copies of the low halves' signs.
    fn signed_half(&self, node: NodeId) -> Option<Value> {
        let graph = self.graph;
        let by_half = |node, op| graph.binary(node, op).filter(|shift| graph.uniform_constant(shift.right) == Some(32));
        let fits = |&lane: &u128| i32::try_from(lane as i64).is_ok();
        let is_half = graph.converted(node, Conversion::SignExtend).is_some()
            || graph.constant_lanes(node).is_some_and(|lanes| lanes.iter().all(fits));
        let extended = by_half(node, Op::SAR).and_then(|shift| by_half(shift.left, Op::SHL)).map(|shift| shift.left);
        extended.or(is_half.then_some(node)).map(|node| self.value(node))
    }

    fn shift(&mut self, op: Op, value: Value, count: NodeId) -> Option<Value> {
        let (mode, constant) = (value.mode, self.graph.constant_bits(count).map(|count| count.min(127) as u8));
        let (alike, each) = match op {
            Op::SHL => ([Psllw, Psllw, Pslld, Psllq], [INVALID, Vpsllvw, Vpsllvd, Vpsllvq]),
            Op::SHR => ([Psrlw, Psrlw, Psrld, Psrlq], [INVALID, Vpsrlvw, Vpsrlvd, Vpsrlvq]),
            _ => ([INVALID, Psraw, Psrad, Vpsraq], [INVALID, Vpsravw, Vpsravd, Vpsravq]),
        };
        if self.graph.mode(count).is_vector() {
            return self
                .op(by_lane(mode, each), &[value, self.value(count)])
                .or_else(|| self.shift_in_sign(op, value, count));
        }
        let shifted = match constant {
            Some(count) => self.with(by_lane(mode, alike), &[value], count),
            None if mode.lane() == Mode::I8 => None,
            None => {
                let count = self.yielding(Movd, Mode::I64x2, &[self.value(count)])?;
                self.op(by_lane(mode, alike), &[value, count])
            }
        };
        match (shifted, constant) {
            (None, _) => self.shift_in_sign(op, value, count),
            // Bytes are shifted in pairs, so the bits that have crossed over are cleared.
            (Some(pairs), Some(count)) if mode.lane() == Mode::I8 => {
                let count = u32::from(count);
                let kept = self.uniform(mode, if op == Op::SHL { 0xff << count } else { 0xff >> count });
                self.and(pairs, kept)
            }
            _ => shifted,
        }
    }

    /// An arithmetic shift from a logical one: flipping the shifted sign and subtracting it spreads it upwards.
    fn shift_in_sign(&mut self, op: Op, value: Value, count: NodeId) -> Option<Value> {
        (op == Op::SAR).then_some(())?;
        let (mode, signs) = (value.mode, self.signs(value.mode));
        let sign = match self.graph.uniform_constant(count) {
            Some(count) => self.uniform(mode, (1u128 << (mode.lane().bits() - 1)) >> count.min(127)),
            None => self.shift(Op::SHR, signs, count)?,
        };
        let shifted = self.shift(Op::SHR, value, count)?;
        let flipped = self.xor(shifted, sign)?;
        self.op(by_lane(mode, SUBTRACT), &[flipped, sign])
    }

    /// The result overwrites an operand, so that should be one that is not needed again.
    fn fused(&mut self, node: NodeId) -> Option<Value> {
        let (graph, mode) = (self.graph, self.graph.mode(node));
        let [(a, negates_a), (b, negates_b), (c, negates_c)] = [0, 1, 2].map(|position| {
            let operand = graph.input(node, position);
            graph.unary(operand, Op::FNEG).map_or((operand, false), |value| (value, true))
        });
        let is_in_memory =
            |value| graph.is_constant_vector(value) || graph.op(value) == Op::LOAD && (self.absorbs)(value);
        let dies = |value| (self.absorbs)(value) && !is_in_memory(value);
        let (a, b) = if is_in_memory(a) || dies(b) && !dies(a) { (b, a) } else { (a, b) };
        let overwrites_addend = dies(c) || graph.op(c) == Op::PHI || !dies(a);
        let forms = FUSED[usize::from(negates_a != negates_b)][usize::from(negates_c)][usize::from(overwrites_addend)];
        let mnemonic = forms[2 * usize::from(mode.is_vector()) + by_precision(mode, [0, 1])];
        let inputs = if overwrites_addend { [c, a, b] } else { [a, b, c] };
        self.op(mnemonic, &inputs.map(|input| self.value(input)))
    }
}
