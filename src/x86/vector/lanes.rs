//! Recipes that move values into and out of vectors, and that convert lanes.

use iced_x86::Mnemonic::{self, *};

use super::{Origin, Planner, Value, by_lane};
use crate::ir::{Conversion, Mode, Modifiers, NodeId, Op};

/// The instruction that converts lanes of one mode to another.
fn converter(conversion: Conversion, from: Mode, to: Mode) -> Option<Mnemonic> {
    use Mode::{F32, F64, I8, I16, I32, I64};
    const SIZES: [(Mode, Mode); 6] = [(I8, I16), (I8, I32), (I8, I64), (I16, I32), (I16, I64), (I32, I64)];
    const NUMBERS: [(Mode, Mode); 4] = [(I32, F32), (I32, F64), (I64, F32), (I64, F64)];
    let (pairs, key, mnemonics): (&[_], _, &[_]) = match conversion {
        Conversion::ZeroExtend => (&SIZES, (from, to), &[Pmovzxbw, Pmovzxbd, Pmovzxbq, Pmovzxwd, Pmovzxwq, Pmovzxdq]),
        Conversion::SignExtend => (&SIZES, (from, to), &[Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq]),
        Conversion::Truncate => (&SIZES, (to, from), &[Vpmovwb, Vpmovdb, Vpmovqb, Vpmovdw, Vpmovqw, Vpmovqd]),
        Conversion::SignedToFloat => (&NUMBERS, (from, to), &[Cvtdq2ps, Cvtdq2pd, Vcvtqq2ps, Vcvtqq2pd]),
        Conversion::UnsignedToFloat => (&NUMBERS, (from, to), &[Vcvtudq2ps, Vcvtudq2pd, Vcvtuqq2ps, Vcvtuqq2pd]),
        Conversion::FloatToSigned => (&NUMBERS, (to, from), &[Cvttps2dq, Cvttpd2dq, Vcvttps2qq, Vcvttpd2qq]),
        Conversion::FloatToUnsigned => (&NUMBERS, (to, from), &[Vcvttps2udq, Vcvttpd2udq, Vcvttps2uqq, Vcvttpd2uqq]),
        Conversion::Resize => (&[(F32, F64), (F64, F32)], (from, to), &[Cvtps2pd, Cvtpd2ps]),
        Conversion::Bitcast => return None,
    };
    Some(mnemonics[pairs.iter().position(|&pair| pair == key)?])
}

impl Planner<'_, '_> {
    pub(super) fn lane_node(&mut self, node: NodeId) -> Option<Value> {
        let (mode, number, [first]) = (self.graph.mode(node), self.graph.attr(node).bits as u8, self.operands(node));
        match self.graph.op(node) {
            Op::CONV => {
                let conversion = self.graph.attr(node).conversion();
                self.convert(conversion, first, mode)
            }
            Op::SPLAT => self.splat(self.graph.input(node, 0), mode),
            Op::SUBVECTOR if number == 0 => Some(first.viewed_as(mode)),
            Op::SUBVECTOR => self.part(first, mode, number),
            Op::CONCAT => match self.graph.input(node, 1) {
                high if self.graph.op(high) == Op::UNDEF => Some(first.viewed_as(mode)),
                high => self.with_high_half(first.viewed_as(mode), self.value(high)),
            },
            _ if first.mode.is_wide() => None,
            Op::EXTRACT => self.extract(first, number),
            _ => self.insert(node, number),
        }
    }

    pub(super) fn convert(&mut self, conversion: Conversion, value: Value, mode: Mode) -> Option<Value> {
        self.yielding(converter(conversion, value.mode.lane(), mode.lane())?, mode, &[value])
    }

    pub(super) fn part(&mut self, whole: Value, mode: Mode, number: u8) -> Option<Value> {
        let mnemonics = [Vextracti128, Vextractf128, Vextracti32x4, Vextracti64x4];
        mnemonics.into_iter().find_map(|mnemonic| self.step(mnemonic, mode, &[whole], Modifiers::immediate(number)))
    }

    pub(super) fn with_high_half(&mut self, whole: Value, half: Value) -> Option<Value> {
        [Vinserti128, Vinsertf128, Vinserti64x4].into_iter().find_map(|mnemonic| self.with(mnemonic, &[whole, half], 1))
    }

    /// A vector whose first lane is a scalar.
    fn in_first_lane(&mut self, scalar: Value) -> Option<Value> {
        let mode = scalar.mode.with_bytes(16);
        match scalar.mode {
            Mode::F32 | Mode::F64 => Some(scalar.viewed_as(mode)),
            Mode::I64 => self.yielding(Movq, mode, &[scalar]),
            _ => self.yielding(Movd, mode, &[scalar]),
        }
    }

    /// A vector's first lane in every lane of another, by one instruction.
    pub(super) fn broadcast(&mut self, source: Value, mode: Mode) -> Option<Value> {
        let [integer, float] =
            [[Vpbroadcastb, Vpbroadcastw, Vpbroadcastd, Vpbroadcastq], [INVALID, INVALID, Vbroadcastss, Vbroadcastsd]];
        [integer, float].into_iter().find_map(|mnemonics| self.yielding(by_lane(mode, mnemonics), mode, &[source]))
    }

    fn splat(&mut self, scalar: NodeId, mode: Mode) -> Option<Value> {
        let is_loaded = self.graph.op(scalar) == Op::LOAD && (self.absorbs)(scalar);
        let in_memory = is_loaded.then_some(Value { origin: Origin::Memory(scalar), mode: Mode::Ptr });
        in_memory.and_then(|address| self.broadcast(address, mode)).or_else(|| {
            let first = self.in_first_lane(self.value(scalar))?;
            let size = mode.lane().bytes();
            self.broadcast(first, mode).or_else(|| self.rearrange_bytes(first.viewed_as(mode), |byte| byte % size))
        })
    }

    fn extract(&mut self, vector: Value, lane: u8) -> Option<Value> {
        let mode = vector.mode.lane();
        if mode.is_integer() && (lane != 0 || mode.bytes() < 4) {
            let direct =
                self.step(by_lane(mode, [Pextrb, Pextrw, Pextrd, Pextrq]), mode, &[vector], Modifiers::immediate(lane));
            if direct.is_some() || mode.bytes() < 4 {
                return direct;
            }
        }
        let first = lane * mode.bytes() as u8 / 4;
        let lowered = if lane == 0 { vector } else { self.with(Pshufd, &[vector], first | (first | 1) << 2)? };
        match mode {
            Mode::I32 => self.yielding(Movd, mode, &[lowered]),
            Mode::I64 => self.yielding(Movq, mode, &[lowered]),
            _ => Some(lowered.viewed_as(mode)),
        }
    }

    fn insert(&mut self, node: NodeId, lane: u8) -> Option<Value> {
        let [vector, scalar] = self.operands(node);
        let (mode, size) = (vector.mode, scalar.mode.bytes());
        if lane == 0 && self.source(vector).is_some_and(|it| self.graph.op(it) == Op::UNDEF) {
            return self.in_first_lane(scalar);
        }
        let direct = match scalar.mode {
            Mode::I32 | Mode::I64 if lane == 0 && self.is_zero(vector) => self.in_first_lane(scalar),
            Mode::F64 if lane == 0 && self.is_zero(vector) => self.yielding(Movq, mode, &[scalar]),
            Mode::F32 => self.with(Insertps, &[vector, scalar], lane << 4),
            Mode::F64 => None,
            _ => self.with(by_lane(mode, [Pinsrb, Pinsrw, Pinsrd, Pinsrq]), &[vector, scalar], lane),
        };
        direct.or_else(|| {
            let first = (size >= 4).then(|| self.in_first_lane(scalar))??;
            let source = |byte: u32| if byte / size == u32::from(lane) { 16 + byte % size } else { byte };
            self.merge_bytes([vector, first], source)
        })
    }
}
