//! The ops on vectors, lane by lane.
//!
//! A [`Value`] has 128 bits. Like a constant, it stands for a wider vector that repeats them. Any other wide vector is kept
//! in a table, and its value is a handle.

use indexmap::IndexSet;
use smallvec::SmallVec;

use super::{
    Interpreter, Outcome, Stop, Value, intrinsics, pure,
    routine::{Node, Routine},
    value::signed,
};
use crate::ir::{Conversion, Detail, Mode, Op, Overflow, shuffle_sources};

/// The most wide vectors that a run may make.
const CAPACITY: usize = 1 << 20;

/// A vector as its parts of 128 bits, the lowest first.
pub type Blocks = SmallVec<[Value; 4]>;

/// The wide vectors that a run has made.
#[derive(Default)]
pub struct WideVectors(IndexSet<Blocks>);

impl WideVectors {
    pub fn blocks(&self, value: Value, mode: Mode) -> Blocks {
        match value.handle_number() {
            Some(number) => self.0[number].clone(),
            None => SmallVec::from_elem(value, mode.bytes().div_ceil(16) as usize),
        }
    }

    pub fn value(&mut self, blocks: Blocks) -> Outcome<Value> {
        if blocks.iter().all(|&block| block == blocks[0]) {
            return Ok(blocks[0]);
        }
        let number = self.0.insert_full(blocks).0;
        if number < CAPACITY { Ok(Value::handle(number)) } else { Err(Stop::Limit("wide vectors")) }
    }
}

/// The lanes of a vector, or a scalar alone.
fn lanes(blocks: &[Value], mode: Mode) -> Vec<Value> {
    let per_block = mode.lanes() / blocks.len() as u32;
    blocks.iter().flat_map(|block| (0..per_block).map(move |index| block.lane(mode, index))).collect()
}

fn join(mode: Mode, lane: impl Fn(usize) -> Value) -> Blocks {
    let (block, count) = (mode.with_bytes(16), mode.bytes() / 16);
    (0..count).map(|number| Value::from_lanes(block, |index| lane((number * block.lanes() + index) as usize))).collect()
}

impl Interpreter<'_> {
    /// The value of a pure node that takes or gives vectors, if it is one. `frozen` says whether every value counts as that.
    pub(super) fn vector(
        &mut self,
        routine: &Routine,
        node: &Node,
        operands: &[Value],
        frozen: bool,
    ) -> Outcome<Option<Value>> {
        let modes: SmallVec<[Mode; 3]> = node.operands.iter().map(|&operand| routine[operand].mode).collect();
        let blocks = |(&value, &mode): (&Value, &Mode)| {
            self.wide.blocks(value, mode).into_iter().map(|block| if frozen { block.frozen() } else { block }).collect()
        };
        let operands: SmallVec<[Blocks; 3]> = operands.iter().zip(&modes).map(blocks).collect();
        evaluate(node, routine.detail(node), &modes, &operands).map(|blocks| self.wide.value(blocks)).transpose()
    }

    pub(super) fn load(&mut self, address: u64, mode: Mode, align: u32) -> Outcome<Value> {
        let blocks = self.memory.read(address, mode.bytes().into(), align)?.chunks(16).map(super::Byte::join).collect();
        self.wide.value(blocks)
    }

    pub(super) fn store(&mut self, address: u64, mode: Mode, align: u32, value: Value) -> Outcome {
        self.memory.write(address, mode.bytes().into(), align)?;
        let mut places = (address..).step_by(16).zip(self.wide.blocks(value, mode));
        places.try_for_each(|(place, block)| self.memory.store(place, mode.bytes().min(16), 1, block))
    }

    /// `vmaskmov`, which touches only the lanes whose mask has its sign set. It stores if it is given a value.
    pub(super) fn masked_move(
        &mut self,
        address: u64,
        mode: Mode,
        mask: Value,
        stored: Option<Value>,
    ) -> Outcome<Value> {
        let (size, stored) = (mode.lane().bytes(), stored.map(|value| lanes(&self.wide.blocks(value, mode), mode)));
        let mut loaded = vec![Value::new(0); mode.lanes() as usize];
        for (index, picks) in lanes(&self.wide.blocks(mask, mode), mode).into_iter().enumerate() {
            let place = address.wrapping_add(index as u64 * u64::from(size));
            match (signed(mode.lane(), picks.demand("a mask")?) < 0, &stored) {
                (false, _) => {}
                (true, Some(stored)) => self.memory.store(place, size, 1, stored[index])?,
                (true, None) => loaded[index] = self.memory.load(place, size, 1)?,
            }
        }
        self.wide.value(join(mode, |index| loaded[index]))
    }
}

fn evaluate(node: &Node, detail: Option<&Detail>, modes: &[Mode], operands: &[Blocks]) -> Option<Blocks> {
    let (mode, from, number) = (node.mode, *modes.first()?, node.attr.bits as usize);
    let by_operand: SmallVec<[Vec<Value>; 3]> = operands.iter().zip(modes).map(|(it, &mode)| lanes(it, mode)).collect();
    let (first, lane) = (&by_operand[0], mode.lane());
    let scalar = |value| Some(Blocks::from_elem(value, 1));
    Some(match (node.op, detail) {
        (Op::CONV, _) if node.attr.conversion() == Conversion::Bitcast => operands[0].clone(),
        (Op::CONCAT, _) => operands.iter().flatten().copied().collect(),
        (Op::SUBVECTOR, _) => operands[0].chunks(mode.bytes() as usize / 16).nth(number)?.into(),
        (Op::EXTRACT, _) => return scalar(first[number]),
        (Op::INSERT, _) => join(mode, |index| if index == number { by_operand[1][0] } else { first[index] }),
        (Op::SPLAT, _) => join(mode, |_| first[0]),
        (Op::SHUFFLE, Some(detail)) => {
            let (sources, all) = (shuffle_sources(detail, mode)?, by_operand.concat());
            join(mode, |index| sources[index].map_or(Value::any(lane), |source| all[usize::from(source)]))
        }
        (Op::SIGN_BITS, _) if first.iter().any(|lane| lane.poison != 0) => return scalar(Value::poison(mode)),
        (Op::SIGN_BITS, _) => {
            let signs =
                first.iter().zip(0..).map(|(value, at)| value.map(|bits| bits >> (from.lane().bits() - 1) << at));
            return scalar(signs.fold(Value::default(), Value::beside));
        }
        (Op::MASK_LANES, _) => join(mode, |at| first[0].map(|bits| (bits >> at & 1).wrapping_neg() & lane.mask())),
        (Op::INTRINSIC, Some(Detail::Name(mnemonic))) if node.attr.bits == 0 => {
            let is_regular = modes.iter().all(|&it| it == from) && (mode.bytes() == from.bytes() || !from.is_wide());
            let modes = (is_regular && from.is_vector())
                .then(|| [from, mode].map(|it| if it.is_wide() { it.with_bytes(16) } else { it }))?;
            let block = |at| {
                intrinsics::evaluate(mnemonic, modes[0], modes[1], &Blocks::from_iter(operands.iter().map(|it| it[at])))
            };
            (0..operands[0].len()).map(block).collect::<Option<_>>()?
        }
        _ if mode.is_vector() => {
            let on_lanes = node.for_lanes();
            let result = |index: usize| {
                // A scalar serves every lane, and a conversion may have fewer lanes than its result.
                let inputs = by_operand.iter().map(|it| it.get(if it.len() == 1 { 0 } else { index }).copied());
                inputs.collect::<Option<Blocks>>().map_or(Some(Value::any(lane)), |inputs| one_lane(&on_lanes, &inputs))
            };
            let results: Vec<Value> = (0..mode.lanes() as usize).map(result).collect::<Option<_>>()?;
            join(mode, |index| results[index])
        }
        _ => return None,
    })
}

fn one_lane(node: &Node, inputs: &[Value]) -> Option<Value> {
    let mode = node.mode;
    Some(match (node.op, inputs) {
        (Op::BLEND, &[mask, a, b]) => match mask.known() {
            Some(0) => b,
            Some(ones) if ones == mode.mask() => a,
            None if mask.undefined == mode.mask() => pure::choose(mode, Value::any(Mode::Bool), a, b),
            _ => Value::poison(mode),
        },
        (Op::SATURATE, &[a, b]) if a.poison | b.poison != 0 => Value::poison(mode),
        (Op::SATURATE, &[a, b]) => match a.known().zip(b.known()) {
            Some((a, b)) => Value::new(saturated(Overflow::from_number(node.attr.bits), mode, a, b)),
            None => Value::any(mode),
        },
        _ => return pure::evaluate(node, 0, inputs),
    })
}

fn saturated(operation: Overflow, mode: Mode, a: u128, b: u128) -> u128 {
    let (most, [x, y]) = (mode.mask() as i128, [a, b].map(|bits| signed(mode, bits)));
    let exact = match operation {
        Overflow::SignedAdd => (x + y).clamp(!(most / 2), most / 2),
        Overflow::SignedSub => (x - y).clamp(!(most / 2), most / 2),
        Overflow::UnsignedAdd => most.min((a + b) as i128),
        _ => a.saturating_sub(b) as i128,
    };
    exact as u128 & mode.mask()
}
