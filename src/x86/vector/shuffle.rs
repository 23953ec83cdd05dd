//! Recipes for shuffles. Whatever its lanes, a shuffle is matched as picks of bytes: first with single instructions, the
//! cheapest first, and then by rearranging each operand alone and blending the two.

use iced_x86::Mnemonic::{self, *};

use super::{
    Planner, Value,
    picks::{Pick, Picks},
};
use crate::ir::{Conversion, Mode, NodeId, Op, TargetFeatures};

/// For each size of element: whether it takes the high halves, the instruction, and its twin for floating point.
#[rustfmt::skip]
const UNPACKS: [(u32, bool, [Mnemonic; 2]); 8] = [
    (8, false, [Punpcklqdq, Unpcklpd]), (8, true, [Punpckhqdq, Unpckhpd]),
    (4, false, [Punpckldq, Unpcklps]), (4, true, [Punpckhdq, Unpckhps]),
    (2, false, [Punpcklwd, INVALID]), (2, true, [Punpckhwd, INVALID]),
    (1, false, [Punpcklbw, INVALID]), (1, true, [Punpckhbw, INVALID]),
];

/// The source of a byte of 16 when elements of this size are interleaved.
fn interleaved(at: u32, size: u32, is_high: bool) -> u32 {
    at / size % 2 * 16 + u32::from(is_high) * 8 + at / (2 * size) * size + at % size
}

/// A vector as one of integers of this many bytes.
fn with_elements(value: Value, size: u32) -> Value {
    value.viewed_as(value.mode.with_lanes(Mode::integer(8 * size).expect("elements have up to 8 bytes")))
}

impl Planner<'_, '_> {
    pub(super) fn shuffle_node(&mut self, node: NodeId) -> Option<Value> {
        let (graph, inputs) = (self.graph, self.operands::<2>(node));
        let (size, bytes) = (inputs[0].mode.lane().bytes() as u8, inputs[0].mode.bytes());
        let bytes_of =
            |source: Option<u8>| (0..size).map(move |at| source.map_or(Pick::Any, |it| Pick::From(it * size + at)));
        let picks: Picks = graph.sources(node).into_iter().flat_map(bytes_of).collect();
        let constants = [0, 1].map(|side| graph.constant_bytes(graph.input(node, side)));
        let refined = picks.map(|_, source| {
            let (side, within) = ((source / bytes) as usize, source % bytes);
            match &constants[side] {
                Some(constant) if constant[within as usize] == 0 => Pick::Zero,
                _ if graph.op(graph.input(node, side)) == Op::UNDEF => Pick::Any,
                _ => Pick::From(if inputs[0] == inputs[1] { within } else { source } as u8),
            }
        });
        self.shuffle(inputs, &refined).or_else(|| self.shuffle(inputs, &picks))
    }

    /// A vector whose bytes come from these bytes of another.
    pub(super) fn rearrange_bytes(&mut self, value: Value, source: impl Fn(u32) -> u32) -> Option<Value> {
        self.permute(value, &Picks::of(value.mode.bytes(), source))
    }

    /// The same from two vectors.
    pub(super) fn merge_bytes(&mut self, inputs: [Value; 2], source: impl Fn(u32) -> u32) -> Option<Value> {
        self.merge(inputs, &Picks::of(inputs[0].mode.bytes(), source))
    }

    fn shuffle(&mut self, [a, b]: [Value; 2], picks: &Picks) -> Option<Value> {
        match (picks.uses(0), picks.uses(1), picks.has_zeros()) {
            (false, false, _) => Some(self.uniform(a.mode, 0)),
            (false, true, _) => self.shuffle([b, a], &picks.swapped()),
            (true, false, false) => self.permute(a, picks),
            (true, false, true) => self.permute_with_zeros(a, picks),
            (true, true, false) => self.merge([a, b], picks),
            (true, true, true) => {
                let merged = self.merge([a, b], &picks.zeros_as(|_| Pick::Any))?;
                self.clear(merged, picks)
            }
        }
    }

    /// Makes the bytes zero that are picked to be.
    fn clear(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        let kept = self
            .constant(value.mode.with_lanes(Mode::I8), |at| if picks.0[at as usize] == Pick::Zero { 0 } else { 0xff });
        self.and(value, kept)
    }

    /// An instruction for integers or its twin, whichever suits the operands and is allowed.
    fn either(&mut self, mut twins: [Mnemonic; 2], inputs: &[Value], immediate: Option<u8>) -> Option<Value> {
        if inputs[0].mode.lane().is_float() {
            twins.reverse();
        }
        twins.into_iter().find_map(|mnemonic| match immediate {
            Some(immediate) => self.with(mnemonic, inputs, immediate),
            None => self.op(mnemonic, inputs),
        })
    }

    /// From one operand, without zeros.
    fn permute(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        if picks.is(|at| at) {
            return Some(value);
        }
        let block = picks.per_block();
        block
            .as_ref()
            .and_then(|block| self.permute_blocks_alike(value, block))
            .or_else(|| self.spread_first(value, picks))
            .or_else(|| self.look_up_bytes(value, picks))
            .or_else(|| self.permute_across_blocks(value, picks))
            .or_else(|| self.permute_without_table(value, block.as_ref()?))
    }

    /// By one instruction that needs no constant.
    fn permute_blocks_alike(&mut self, value: Value, block: &Picks) -> Option<Value> {
        if let Some(pieces) = block.widened(4) {
            return self.either([Pshufd, Vpermilps], &[value], Some(pieces.selector(0)));
        }
        for (size, is_high, twins) in UNPACKS {
            if block.is(|at| interleaved(at, size, is_high) % 16) {
                return self.either(twins, &[value, value], None);
            }
        }
        let moves_one_half =
            |words: &Picks| [0, 1].iter().any(|&half| words.sources().all(|(at, from)| at / 4 == half || at == from));
        let words = block.widened(2).filter(moves_one_half);
        words.and_then(|words| self.permute_halves(value, &words)).or_else(|| {
            let distance = (1..16).find(|distance| block.is(|at| (at + distance) % 16))?;
            self.with(Palignr, &[value, value], distance as u8)
        })
    }

    /// Words that stay in their halves of each block.
    fn permute_halves(&mut self, mut value: Value, words: &Picks) -> Option<Value> {
        words.sources().all(|(at, source)| at / 4 == source / 4).then_some(())?;
        for (half, mnemonic) in [(0, Pshuflw), (1, Pshufhw)] {
            if words.sources().any(|(at, source)| at / 4 == half && at != source) {
                value = self.with(mnemonic, &[value], words.selector(4 * half))?;
            }
        }
        Some(value)
    }

    fn spread_first(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        let size = [8, 4, 2, 1].into_iter().find(|size| picks.is(|at| at % size))?;
        let value = with_elements(value, size);
        self.broadcast(value.narrow(), value.mode)
    }

    /// `pshufb`, which also makes zeros.
    fn look_up_bytes(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        picks.stays_in_blocks().then_some(())?;
        let index =
            |at: u32| if let Pick::From(source) = picks.0[at as usize] { u128::from(source % 16) } else { 0x80 };
        let table = self.constant(value.mode.with_lanes(Mode::I8), index);
        self.op(Pshufb, &[value, table])
    }

    /// The sources of elements of this size, as a constant of such elements.
    fn indices(&mut self, like: Value, picks: &Picks, size: u32) -> Option<Value> {
        let elements = picks.widened(size)?;
        Some(self.constant(with_elements(like, size).mode, |at| elements.source(at).into()))
    }

    fn permute_across_blocks(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        let bytes = Some(picks.len()).filter(|&bytes| bytes > 16)?;
        let by_immediate = (bytes == 32).then(|| {
            let quads = picks.widened(8)?;
            self.either([Vpermq, Vpermpd], &[value], Some(quads.selector(0)))
                .or_else(|| self.move_blocks([value; 2], picks))
        });
        let by_table = |planner: &mut Self, (size, mnemonic)| {
            let indices = planner.indices(value, picks, size)?;
            planner.yielding(mnemonic, value.mode, &[indices, value])
        };
        by_immediate
            .flatten()
            .or_else(|| [(4, Vpermd), (2, Vpermw), (1, Vpermb)].into_iter().find_map(|it| by_table(self, it)))
            .or_else(|| {
                // Each byte is in the right block either of the operand or of that with its blocks exchanged.
                (bytes == 32 && !picks.stays_in_blocks()).then_some(())?;
                let exchanged = self.move_blocks([value; 2], &Picks::of(32, |at| at ^ 16))?;
                let in_blocks =
                    picks.map(|at, from| Pick::From(if from / 16 == at / 16 { from } else { 32 + (from ^ 16) } as u8));
                self.shuffle([value, exchanged], &in_blocks)
            })
    }

    /// For SSE2, which has no `pshufb`.
    fn permute_without_table(&mut self, value: Value, block: &Picks) -> Option<Value> {
        if let Some(words) = block.widened(2) {
            let truncates = words.is(|at| 2 * at) && words.sources().count() > 2;
            return if truncates { self.pack([value; 2], 2, 0) } else { self.permute_words(value, &words) };
        }
        let from = |source: u32| Pick::From(source as u8);
        if let Some(words) = block.map(|_, source| from(source ^ 1)).widened(2) {
            let (low, high) = (self.with(Psrlw, &[value], 8)?, self.with(Psllw, &[value], 8)?);
            let exchanged = self.or(low, high)?;
            return self.permute_words(exchanged, &words);
        }
        if let Some(parity) = (0..2).find(|parity| block.is(|at| 2 * at + parity)) {
            return self.pack([value; 2], 1, parity);
        }
        // Bytes that are doubled become words.
        let half = block.sources().next()?.1 / 8;
        block.sources().all(|(_, source)| source / 8 == half).then_some(())?;
        let words = block.map(|at, source| from(source % 8 * 2 + at % 2)).widened(2)?;
        let doubled = self.op(if half == 0 { Punpcklbw } else { Punpckhbw }, &[value, value])?;
        self.permute_words(doubled, &words)
    }

    /// Brings the pairs of words that each half needs into it, and then arranges the halves.
    fn permute_words(&mut self, value: Value, words: &Picks) -> Option<Value> {
        let needed = [0, 1].map(|half| {
            let is_needed = |&pair: &u32| words.sources().any(|(at, source)| at / 4 == half && source / 2 == pair);
            Vec::from_iter((0..4).filter(is_needed))
        });
        if let Some(arranged) = self.permute_halves(value, words) {
            return Some(arranged);
        }
        if needed.iter().any(|pairs| pairs.len() > 2) {
            let [low, high] = [0, 1]
                .map(|half| words.map(|_, from| if from / 4 == half { Pick::From(from as u8) } else { Pick::Any }));
            let halves = [self.permute_words(value, &low)?, self.permute_words(value, &high)?];
            let mask =
                self.constant(with_elements(value, 2).mode, |at| if words.source(at % 8) < 4 { 0 } else { 0xffff });
            return self.blend_by_lanes(mask, halves[1], halves[0]);
        }
        let pairs = Picks::of(4, |at| needed[at as usize / 2].get(at as usize % 2).copied().unwrap_or(0));
        let gathered = self.with(Pshufd, &[value], pairs.selector(0))?;
        let place =
            |at: u32, source: u32| at / 4 * 4 + 2 * u32::from(needed[at as usize / 4][0] != source / 2) + source % 2;
        self.permute_halves(gathered, &words.map(|at, source| Pick::From(place(at, source) as u8)))
    }

    fn permute_with_zeros(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        let without_zeros = picks.zeros_as(|_| Pick::Any);
        if without_zeros.is(|at| at) {
            return self.clear(value, picks);
        }
        self.shift_bytes(value, picks)
            .or_else(|| self.extend_elements(value, picks))
            .or_else(|| {
                let (block, zero) = (picks.per_block()?, self.uniform(value.mode, 0));
                [([value, zero], 0), ([zero, value], 1)].into_iter().find_map(|(inputs, side)| {
                    let byte =
                        |source: u32| if source / 16 == side { Pick::From(source as u8 % 16) } else { Pick::Zero };
                    let unpack = UNPACKS.iter().find(|it| block.allows(|at| byte(interleaved(at, it.0, it.1))))?;
                    self.either(unpack.2, &inputs, None)
                })
            })
            .or_else(|| self.look_up_bytes(value, picks))
            .or_else(|| self.move_blocks([value; 2], picks))
            .or_else(|| {
                let permuted = self.permute(value, &without_zeros)?;
                self.clear(permuted, picks)
            })
    }

    fn shift_bytes(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        let (at, source) = picks.sources().next()?;
        let (distance, goes_up) = (at.abs_diff(source), at > source);
        let shifts =
            [(2, [Psrlw, Psllw], 8), (4, [Psrld, Pslld], 8), (8, [Psrlq, Psllq], 8), (16, [Psrldq, Pslldq], 1)];
        shifts.into_iter().find_map(|(size, mnemonics, unit)| {
            let byte = |at: u32| match if goes_up { at.checked_sub(distance) } else { Some(at + distance) } {
                Some(source) if source / size == at / size => Pick::From(source as u8),
                _ => Pick::Zero,
            };
            picks.allows(byte).then(|| self.with(mnemonics[usize::from(goes_up)], &[value], (distance * unit) as u8))?
        })
    }

    fn extend_elements(&mut self, value: Value, picks: &Picks) -> Option<Value> {
        let extends = |&(from, to): &(u32, u32)| {
            picks.allows(|at| if at % to < from { Pick::From((at / to * from + at % to) as u8) } else { Pick::Zero })
        };
        let (from, to) = [(1, 2), (1, 4), (1, 8), (2, 4), (2, 8), (4, 8)].into_iter().find(extends)?;
        let mode = with_elements(value, to).mode;
        let source = value.viewed_as(Mode::holding(with_elements(value, from).mode.lane(), mode.lanes())?);
        self.convert(Conversion::ZeroExtend, source, mode)
    }

    /// From both operands, without zeros.
    fn merge(&mut self, [a, b]: [Value; 2], picks: &Picks) -> Option<Value> {
        let orders = [([a, b], picks.clone()), ([b, a], picks.swapped())];
        self.blend_by_immediate([a, b], picks)
            .or_else(|| orders.iter().find_map(|(inputs, picks)| self.merge_blocks_alike(*inputs, picks)))
            .or_else(|| self.move_blocks([a, b], picks))
            .or_else(|| {
                [(4, Vpermi2d), (2, Vpermi2w), (1, Vpermi2b)].into_iter().find_map(|(size, mnemonic)| {
                    let indices = self.indices(a, picks, size)?;
                    self.yielding(mnemonic, a.mode, &[indices, a, b])
                })
            })
            .or_else(|| orders.iter().find_map(|(inputs, picks)| self.slide(*inputs, picks)))
            .or_else(|| orders.iter().find_map(|(inputs, picks)| self.merge_around_quads(*inputs, picks)))
            .or_else(|| orders.iter().find_map(|(inputs, picks)| self.merge_in_two_steps(*inputs, picks)))
            .or_else(|| self.merge_apart([a, b], picks))
    }

    /// The end of one operand and the start of the other, where `palignr` is missing or would stay within blocks.
    fn slide(&mut self, [a, b]: [Value; 2], picks: &Picks) -> Option<Value> {
        let distance = (1..picks.len()).find(|distance| picks.is(|at| at + distance))?;
        if picks.len() == 16 {
            picks.widened(4).is_none().then_some(())?;
            let (low, high) = (self.with(Psrldq, &[a], distance as u8)?, self.with(Pslldq, &[b], 16 - distance as u8)?);
            return self.or(low, high);
        }
        let middle = self.move_blocks([a, b], &Picks::of(picks.len(), |at| at + 16))?;
        self.with(Palignr, &if distance < 16 { [middle, a] } else { [b, middle] }, distance as u8 % 16)
    }

    /// Packing or interleaving across 256 bits: an instruction that stays within blocks, with the two middle quadwords
    /// exchanged after it or before it.
    fn merge_around_quads(&mut self, inputs: [Value; 2], picks: &Picks) -> Option<Value> {
        const EXCHANGE: Option<u8> = Some(0b11_01_10_00);
        (picks.len() == 32).then_some(())?;
        let exchanged = |at: u32| if matches!(at % 32 / 8, 1 | 2) { at ^ 24 } else { at };
        let before_exchange: Picks = (0..32).map(|at| picks.0[exchanged(at) as usize]).collect();
        if let Some(merged) = self.merge_blocks_alike(inputs, &before_exchange) {
            return self.either([Vpermq, Vpermpd], &[merged], EXCHANGE);
        }
        let [a, b] = inputs.map(|input| self.either([Vpermq, Vpermpd], &[input], EXCHANGE));
        self.merge_blocks_alike([a?, b?], &picks.map(|_, source| Pick::From(exchanged(source) as u8)))
    }

    /// Any four pieces of 32 bits, by a `shufps` that collects some and one more instruction that places them.
    fn merge_in_two_steps(&mut self, [a, b]: [Value; 2], picks: &Picks) -> Option<Value> {
        let pieces = picks.per_block()?.widened(4)?;
        let [first, second] = [0, 1].map(|side| Vec::from_iter(pieces.sources().filter(|(_, from)| from / 4 == side)));
        let blends = self.features.contains(TargetFeatures::SSE4_1);
        (!blends || [&first, &second].iter().all(|side| side.iter().any(|(at, from)| *at != from % 4))).then_some(())?;
        if let [(lone, from)] = second[..] {
            let pair = self.with(
                Shufps,
                &[b, a],
                Picks::of(4, |at| if at < 2 { from } else { pieces.source(lone ^ 1) }).selector(0),
            )?;
            let places =
                Picks::of(4, |at| if at / 2 != lone / 2 { pieces.source(at) } else { 2 * u32::from(at != lone) });
            return self.with(Shufps, &if lone < 2 { [pair, a] } else { [a, pair] }, places.selector(0));
        }
        let collected =
            <[_; 4]>::try_from([first, second].concat()).ok().filter(|all| all[1].1 < 4 && all[2].1 >= 4)?;
        let all = self.with(Shufps, &[a, b], Picks::of(4, |at| collected[at as usize].1).selector(0))?;
        let places = Picks::of(4, |at| collected.iter().position(|piece| piece.0 == at).unwrap_or(0) as u32);
        self.either([Pshufd, Vpermilps], &[all], Some(places.selector(0)))
    }

    /// Elements that stay where they are.
    fn blend_by_immediate(&mut self, inputs: [Value; 2], picks: &Picks) -> Option<Value> {
        picks.sources().all(|(at, source)| source % picks.len() == at).then_some(())?;
        let pieces =
            picks.widened(4).and_then(|it| self.either([Vpblendd, Blendps], &inputs, Some(it.second_bits() as u8)));
        pieces.or_else(|| self.with(Pblendw, &inputs, picks.per_block()?.widened(2)?.second_bits() as u8))
    }

    fn merge_blocks_alike(&mut self, [a, b]: [Value; 2], picks: &Picks) -> Option<Value> {
        let block = picks.per_block();
        let unpack =
            block.as_ref().and_then(|block| UNPACKS.iter().find(|it| block.is(|at| interleaved(at, it.0, it.1))));
        if let Some(unpack) = unpack {
            return self.either(unpack.2, &[a, b], None);
        }
        let aligned = block.as_ref().and_then(|block| (1..16).find(|distance| block.is(|at| at + distance)));
        if let Some(aligned) = aligned.and_then(|distance| self.with(Palignr, &[b, a], distance as u8)) {
            return Some(aligned);
        }
        let alternates = |quads: &Picks| quads.sources().all(|(at, source)| source / quads.len() == at % 2);
        if let Some(quads) = picks.widened(8).filter(|quads| picks.stays_in_blocks() && alternates(quads)) {
            return self.with(Shufpd, &[a, b], quads.sources().map(|(at, source)| (source as u8 % 2) << at).sum());
        }
        let block = block?;
        match block.widened(4) {
            Some(pieces) if pieces.sources().all(|(at, from)| from / 4 == at / 2) => {
                self.with(Shufps, &[a, b], pieces.selector(0))
            }
            Some(pieces) if pieces.is(|at| if at == 0 { 4 } else { at }) => self.op(Movss, &[a, b]),
            Some(_) => None,
            None => [(1, 0), (1, 1), (2, 0), (2, 1)]
                .into_iter()
                .find(|&(size, parity)| block.is(|at| (at / size * 2 + parity) * size + at % size))
                .and_then(|(size, parity)| self.pack([a, b], size, parity)),
        }
    }

    /// The even or the odd bytes or words of two vectors.
    fn pack(&mut self, inputs: [Value; 2], size: u32, parity: u32) -> Option<Value> {
        let mut within_range = |value: Value| {
            if parity == 1 {
                return self.with(if size == 1 { Psrlw } else { Psrad }, &[value], 8 * size as u8);
            }
            if size == 1 {
                let low_bytes = self.uniform(with_elements(value, 2).mode, 0xff);
                return self.and(value, low_bytes);
            }
            let raised = self.with(Pslld, &[value], 16)?;
            self.with(Psrad, &[raised], 16)
        };
        let first = within_range(inputs[0])?;
        let second = if inputs[0] == inputs[1] { first } else { within_range(inputs[1])? };
        self.op(if size == 1 { Packuswb } else { Packssdw }, &[first, second])
    }

    /// 256 bits whose halves are whole halves of the operands, or zero.
    fn move_blocks(&mut self, inputs: [Value; 2], picks: &Picks) -> Option<Value> {
        let blocks = (picks.len() == 32).then(|| picks.widened(16))??;
        match blocks.0[..] {
            [Pick::From(low @ (0 | 2)), Pick::From(high @ (0 | 2))] => {
                self.with_high_half(inputs[usize::from(low / 2)], inputs[usize::from(high / 2)].narrow())
            }
            _ => {
                let field = |pick: Pick| if let Pick::From(source) = pick { source } else { 8 };
                self.either([Vperm2i128, Vperm2f128], &inputs, Some(field(blocks.0[0]) | field(blocks.0[1]) << 4))
            }
        }
    }

    /// Brings each operand's elements to their places, and then blends.
    fn merge_apart(&mut self, inputs: [Value; 2], picks: &Picks) -> Option<Value> {
        let bytes = picks.len();
        let alone = |side: u32, others: Pick| {
            picks.map(|_, from| if from / bytes == side { Pick::From((from % bytes) as u8) } else { others })
        };
        let in_place = picks.map(|at, source| Pick::From((source / bytes * bytes + at) as u8));
        let looks_up =
            picks.stays_in_blocks() && picks.widened(4).is_none() && self.features.contains(TargetFeatures::SSSE3);
        if looks_up && in_place != *picks {
            let low = self.look_up_bytes(inputs[0], &alone(0, Pick::Zero))?;
            let high = self.look_up_bytes(inputs[1], &alone(1, Pick::Zero))?;
            return self.or(low, high);
        }
        let placed = [self.permute(inputs[0], &alone(0, Pick::Any))?, self.permute(inputs[1], &alone(1, Pick::Any))?];
        self.blend_by_immediate(placed, &in_place).or_else(|| {
            let mask = self
                .constant(inputs[0].mode.with_lanes(Mode::I8), |at| if picks.source(at) < bytes { 0 } else { 0xff });
            self.blend_by_lanes(mask, placed[1], placed[0])
        })
    }
}
