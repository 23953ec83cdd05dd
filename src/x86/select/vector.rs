//! 128-bit vectors in SSE2. What [`is_native`] denies has been taken apart lane by lane before selection.

use super::{Selector, Source};
use crate::{
    ir::{Attr, Binary, Conversion, Detail, Graph, Mode, NodeId, Op, Relation},
    x86::{
        form::{Form, Width},
        ops,
    },
};

/// Whether a node with a vector result can be selected.
pub fn is_native(graph: &Graph, node: NodeId) -> bool {
    let mode = graph.mode(node);
    match graph.op(node) {
        Op::MUL => mode != Mode::I8x16,
        Op::SHL | Op::SHR => mode != Mode::I8x16,
        Op::SAR => matches!(mode, Mode::I16x8 | Mode::I32x4),
        Op::CMP_LANES => graph.mode(graph.input(node, 0)) != Mode::I64x2,
        Op::CONV => graph.attr(node).conversion() == Conversion::Bitcast || lane_conversion_op(graph, node).is_some(),
        Op::SHUFFLE => Rearrangement::of(graph, node).is_some(),
        _ => true,
    }
}

fn lane_conversion_op(graph: &Graph, node: NodeId) -> Option<Op> {
    match (graph.attr(node).conversion(), graph.mode(node)) {
        (Conversion::SignedToFloat, Mode::F32x4) => Some(ops::LANES_TO_FLOAT),
        (Conversion::FloatToSigned, Mode::I32x4) => Some(ops::LANES_TO_INT),
        _ => None,
    }
}

/// The shuffles that take few instructions. A source is 0 or 1.
#[derive(Clone, Copy)]
enum Rearrangement {
    /// Two 32-bit pieces of one source and then two of another.
    Pieces {
        sources: [usize; 2],
        selector: u8,
    },
    Interleave {
        op: Op,
        sources: [usize; 2],
    },
    /// The first lane everywhere.
    Broadcast {
        source: usize,
    },
}

impl Rearrangement {
    fn of(graph: &Graph, shuffle: NodeId) -> Option<Rearrangement> {
        let &Detail::Wide(list) = graph.detail_of(shuffle)? else { return None };
        let count = graph.mode(shuffle).lanes() as usize;
        let list = list.to_le_bytes().map(usize::from);
        let lanes = &list[..count];
        let sources = [lanes[0] / count, lanes[1] / count];
        for (op, first) in [(ops::UNPACK_LOW, 0), (ops::UNPACK_HIGH, count / 2)] {
            if lanes.iter().enumerate().all(|(at, &lane)| lane == sources[at % 2] * count + first + at / 2) {
                return Some(Rearrangement::Interleave { op, sources });
            }
        }
        let source_byte = |byte: usize| lanes[byte * count / 16] * (16 / count) + byte % (16 / count);
        let pieces = [0, 1, 2, 3].map(|piece| source_byte(4 * piece) / 4);
        if (0..16).all(|byte| source_byte(byte) == 4 * pieces[byte / 4] + byte % 4) {
            let selector = pieces.iter().rev().fold(0, |selector, piece| selector << 2 | (piece % 4) as u8);
            let in_pairs = pieces[0] / 4 == pieces[1] / 4 && pieces[2] / 4 == pieces[3] / 4;
            return in_pairs.then_some(Rearrangement::Pieces { sources: [pieces[0] / 4, pieces[2] / 4], selector });
        }
        lanes.iter().all(|&lane| lane == sources[0] * count).then_some(Rearrangement::Broadcast { source: sources[0] })
    }
}

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, node: NodeId) -> Option<NodeId> {
        let mode = self.graph.mode(node);
        let first = self.graph.inputs(node).next().filter(|_| is_native(self.graph, node))?;
        let op = match self.graph.op(node) {
            Op::ADD => ops::PADD,
            Op::SUB => ops::PSUB,
            Op::AND => ops::PAND,
            Op::OR => ops::POR,
            Op::XOR => ops::PXOR,
            Op::MUL if mode == Mode::I16x8 => ops::PMUL,
            Op::MUL => return Some(self.multiply_lanes(mode, self.graph.pair(node))),
            Op::NOT => return Some(self.with_mask(ops::PXOR, mode, first, u128::MAX)),
            Op::NEG => {
                let zero = self.graph.constant(mode, 0);
                return Some(self.packed(ops::PSUB, Width::of(mode), &[zero, first]));
            }
            Op::SHL => return Some(self.shift_lanes(ops::PSHL, Width::of(mode), self.graph.pair(node))),
            Op::SHR => return Some(self.shift_lanes(ops::PSHR, Width::of(mode), self.graph.pair(node))),
            Op::SAR => return Some(self.shift_lanes(ops::PSAR, Width::of(mode), self.graph.pair(node))),
            Op::INSERT => return Some(self.insert(node)),
            Op::SHUFFLE => return self.shuffle(node),
            Op::CMP_LANES => return Some(self.compare_lanes(self.graph.attr(node).relation(), self.graph.pair(node))),
            _ => return self.float(node),
        };
        let source = self.float_source(self.graph.input(node, 1));
        Some(self.instruction(op, mode, Width::of(mode), Some(first), source))
    }

    fn packed(&mut self, op: Op, form: impl Into<Form>, inputs: &[NodeId]) -> NodeId {
        self.on_registers(op, Mode::I64x2, form, inputs)
    }

    fn permute(&mut self, value: NodeId, selector: u8) -> NodeId {
        self.packed(ops::PERMUTE, Form::new(Width::Long).with(selector.into()), &[value])
    }

    fn shift_by(&mut self, op: Op, value: NodeId, count: i32) -> NodeId {
        self.instruction(op, Mode::I64x2, Width::Quad, Some(value), Source::Immediate(count))
    }

    pub(super) fn lane_conversion(&mut self, node: NodeId) -> Option<NodeId> {
        Some(self.packed(lane_conversion_op(self.graph, node)?, Width::Long, &[self.graph.input(node, 0)]))
    }

    pub(super) fn shift_lanes(&mut self, op: Op, width: Width, Binary { left, right }: Binary) -> NodeId {
        let count = match self.graph.constant_bits(right) {
            Some(count) => Source::Immediate(count.min(127) as i32),
            None => Source::Register(self.packed(ops::TO_SSE, Width::Long, &[right])),
        };
        self.instruction(op, Mode::I64x2, width, Some(left), count)
    }

    /// From products of 32-bit halves, which are all that SSE2 has.
    fn multiply_lanes(&mut self, mode: Mode, Binary { left, right }: Binary) -> NodeId {
        let low = self.packed(ops::PMUL_WIDE, Width::Quad, &[left, right]);
        let is_half = |value| match self.graph.with_constant(value, Op::AND) {
            Some((_, mask)) => mask & Mode::I64x2.splat(0xffff_ffff << 32) == 0,
            None => {
                self.graph.constant_bits(value).is_some_and(|bits| bits & Mode::I64x2.splat(0xffff_ffff << 32) == 0)
            }
        };
        if mode == Mode::I64x2 && is_half(left) && is_half(right) {
            return low;
        }
        let [high_left, high_right] = [left, right].map(|value| self.shift_by(ops::PSHR, value, 32));
        if mode == Mode::I32x4 {
            let odd = self.packed(ops::PMUL_WIDE, Width::Quad, &[high_left, high_right]);
            let halves = [low, odd].map(|products| self.permute(products, 0b00_00_10_00));
            return self.packed(ops::UNPACK_LOW, Width::Long, &halves);
        }
        let crossed =
            [[high_left, right], [high_right, left]].map(|pair| self.packed(ops::PMUL_WIDE, Width::Quad, &pair));
        let middle = self.packed(ops::PADD, Width::Quad, &crossed);
        let middle = self.shift_by(ops::PSHL, middle, 32);
        self.packed(ops::PADD, Width::Quad, &[low, middle])
    }

    /// A relation is the union of its outcomes, or the complement of the others' union if that has fewer.
    fn compare_lanes(&mut self, relation: Relation, mut pair: Binary) -> NodeId {
        let mode = self.graph.mode(pair.left);
        let (width, is_float) = (Width::of(mode), mode.lane().is_float());
        if relation.is_unsigned() {
            let signs = mode.splat(1 << (mode.lane().bits() - 1));
            pair = Binary {
                left: self.with_mask(ops::PXOR, mode, pair.left, signs),
                right: self.with_mask(ops::PXOR, mode, pair.right, signs),
            };
        }
        let inverts = (relation.outcomes().bits().count_ones()) >= if is_float { 3 } else { 2 };
        let outcomes = if inverts { relation.negated(mode) } else { relation }.outcomes();
        let Binary { left, right } = pair;
        let mut mask = None;
        for outcome in outcomes.iter() {
            let lanes = match (outcome, is_float) {
                (Relation::EQUAL, false) => self.packed(ops::PEQUAL, width, &[left, right]),
                (Relation::GREATER, false) => self.packed(ops::PGREATER, width, &[left, right]),
                (Relation::LESS, false) => self.packed(ops::PGREATER, width, &[right, left]),
                (_, false) => continue,
                (Relation::EQUAL, true) => self.packed(ops::FCMP_LANES, Form::new(width).with(0), &[left, right]),
                (Relation::LESS, true) => self.packed(ops::FCMP_LANES, Form::new(width).with(1), &[left, right]),
                (Relation::GREATER, true) => self.packed(ops::FCMP_LANES, Form::new(width).with(1), &[right, left]),
                (_, true) => self.packed(ops::FCMP_LANES, Form::new(width).with(3), &[left, right]),
            };
            mask = Some(mask.map_or(lanes, |mask| self.packed(ops::POR, width, &[mask, lanes])));
        }
        let mask = mask.unwrap_or_else(|| self.graph.constant(mode, 0));
        if inverts { self.with_mask(ops::PXOR, mode, mask, u128::MAX) } else { mask }
    }

    fn shuffle(&mut self, node: NodeId) -> Option<NodeId> {
        let (inputs, width) = (self.graph.input_list(node), Width::of_bytes(self.graph.mode(node).lane().bytes()));
        Some(match Rearrangement::of(self.graph, node)? {
            Rearrangement::Interleave { op, sources } => self.packed(op, width, &sources.map(|source| inputs[source])),
            Rearrangement::Pieces { sources: [a, b], selector } if a == b => self.permute(inputs[a], selector),
            Rearrangement::Pieces { sources, selector } => self.packed(
                ops::SHUFFLE,
                Form::new(Width::Long).with(selector.into()),
                &sources.map(|source| inputs[source]),
            ),
            Rearrangement::Broadcast { source } => self.broadcast(inputs[source], width),
        })
    }

    /// A register's first lane in every lane.
    fn broadcast(&mut self, value: NodeId, width: Width) -> NodeId {
        let wider = match width {
            Width::Byte => self.packed(ops::UNPACK_LOW, width, &[value, value]),
            Width::Word => self.packed(ops::PERMUTE, width, &[value]),
            Width::Long => return self.permute(value, 0),
            Width::Quad => return self.permute(value, 0b01_00_01_00),
        };
        self.broadcast(wider, if width == Width::Byte { Width::Word } else { Width::Long })
    }

    /// Whether an Insert is the last of a run that puts one value in every lane.
    fn fills_every_lane(&self, insert: NodeId) -> bool {
        let (graph, lanes) = (&*self.graph, self.graph.mode(insert).lanes());
        let inserts_same =
            |&node: &NodeId| graph.op(node) == Op::INSERT && graph.input(node, 1) == graph.input(insert, 1);
        let run = std::iter::successors(Some(insert), |&node| Some(graph.input(node, 0)).filter(inserts_same));
        run.take(lanes as usize).fold(0u32, |filled, node| filled | 1 << graph.attr(node).bits).count_ones() == lanes
    }

    fn word_of(&mut self, vector: NodeId, word: i32) -> NodeId {
        self.on_registers(ops::EXTRACT_WORD, Mode::I32, Form::new(Width::Long).with(word), &[vector])
    }

    fn with_word(&mut self, vector: NodeId, word: i32, value: NodeId) -> NodeId {
        self.packed(ops::INSERT_WORD, Form::new(Width::Long).with(word), &[vector, value])
    }

    fn scalar_op(&mut self, op: Op, value: NodeId, immediate: i32) -> NodeId {
        self.instruction(op, Mode::I32, Width::Long, Some(value), Source::Immediate(immediate))
    }

    pub(super) fn extract(&mut self, node: NodeId) -> NodeId {
        let (vector, lane, mode) =
            (self.graph.input(node, 0), self.graph.attr(node).bits as i32, self.graph.mode(node));
        let first_piece = (lane * mode.bytes() as i32 / 4) as u8;
        match mode {
            Mode::I16 => self.word_of(vector, lane),
            Mode::I8 => {
                let word = self.word_of(vector, lane / 2);
                if lane % 2 == 0 { word } else { self.scalar_op(ops::SHR, word, 8) }
            }
            _ => {
                let lowest =
                    if lane == 0 { vector } else { self.permute(vector, first_piece | (first_piece | 1) << 2) };
                if mode.is_float() {
                    return self.create(Op::COPY, mode, &[lowest], Attr::NONE);
                }
                self.on_registers(ops::FROM_SSE, mode, Width::of(mode), &[lowest])
            }
        }
    }

    fn insert(&mut self, node: NodeId) -> NodeId {
        let (Binary { left: vector, right: value }, lane) = (self.graph.pair(node), self.graph.attr(node).bits as i32);
        let mode = self.graph.mode(value);
        let width = Width::of_bytes(mode.bytes());
        let is_first_of_undefined = lane == 0 && self.graph.op(vector) == Op::UNDEF;
        let is_broadcast = self.fills_every_lane(node);
        if is_broadcast || is_first_of_undefined || mode.bytes() == 8 || lane == 0 && mode.bytes() == 4 {
            let scalar =
                if mode.is_float() { value } else { self.packed(ops::TO_SSE, width.at_least_long(), &[value]) };
            return match lane {
                _ if is_broadcast => self.broadcast(scalar, width),
                0 if is_first_of_undefined => self.create(Op::COPY, Mode::I64x2, &[scalar], Attr::NONE),
                0 => self.packed(
                    ops::MOVE_LOW,
                    Width::of(if mode.bytes() == 4 { Mode::F32 } else { Mode::F64 }),
                    &[vector, scalar],
                ),
                _ => self.packed(ops::UNPACK_LOW, Width::Quad, &[vector, scalar]),
            };
        }
        match width {
            Width::Word => self.with_word(vector, lane, value),
            Width::Byte => {
                let (word, byte) = (self.word_of(vector, lane / 2), self.zero_extend(value));
                let kept = self.scalar_op(ops::AND, word, if lane % 2 == 0 { 0xff00 } else { 0xff });
                let placed = if lane % 2 == 0 { byte } else { self.scalar_op(ops::SHL, byte, 8) };
                let word = self.on_registers(ops::OR, Mode::I32, Width::Long, &[kept, placed]);
                self.with_word(vector, lane / 2, word)
            }
            _ => {
                let low = if mode.is_float() {
                    self.on_registers(ops::FROM_SSE, Mode::I32, Width::Long, &[value])
                } else {
                    value
                };
                let half_done = self.with_word(vector, 2 * lane, low);
                let high = self.scalar_op(ops::SHR, low, 16);
                self.with_word(half_done, 2 * lane + 1, high)
            }
        }
    }
}
