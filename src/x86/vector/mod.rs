//! The instructions for each vector operation.
//!
//! A [`Recipe`] is a short sequence of instructions that a function's features allow. Legalization rewrites the nodes that
//! have none, and selection follows the recipes of what is left.

mod arithmetic;
mod lanes;
mod legalize;
mod masks;
mod picks;
mod shuffle;

use iced_x86::Mnemonic;
use smallvec::SmallVec;

pub use self::legalize::LEGALIZE_VECTORS;
use super::{
    encodings::{Encoding, Request},
    form::Variant,
};
use crate::ir::{Conversion, GraphView, Mode, Modifiers, NodeId, Op, TargetFeatures, VectorBytes, bytes_of_lanes};

/// Where an operand comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Node(NodeId),
    /// The address of a Load that the instruction absorbs.
    Memory(NodeId),
    /// An index into the recipe's steps.
    Step(usize),
    /// An index into its constants.
    Constant(usize),
}

/// An operand. Its mode is how the instruction sees it: a register may be read at another size than it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub origin: Origin,
    pub mode: Mode,
}

impl Value {
    fn viewed_as(self, mode: Mode) -> Value {
        Value { mode, ..self }
    }

    /// The low 128 bits.
    fn narrow(self) -> Value {
        self.viewed_as(self.mode.with_bytes(16))
    }
}

/// One instruction.
pub struct Step {
    pub encoding: &'static Encoding,
    pub variant: Variant,
    pub mode: Mode,
    pub inputs: SmallVec<[Value; 4]>,
}

/// The instructions for one node. Steps that the result does not depend on are left over from attempts that failed.
pub struct Recipe {
    pub steps: Vec<Step>,
    pub constants: Vec<(Mode, VectorBytes)>,
    pub result: Value,
}

impl Recipe {
    /// `absorbs` says whether a node has no other user than this one, and if it is a Load, may happen here. That makes
    /// recipes better, but whether there is one depends on the node's own op, modes and constant operands alone.
    pub fn of(graph: &GraphView, node: NodeId, absorbs: &dyn Fn(NodeId) -> bool) -> Option<Recipe> {
        let features = graph.header().features;
        let mut planner = Planner { graph, features, absorbs, steps: Vec::new(), constants: Vec::new() };
        let result = planner.node(node)?;
        Some(Recipe { steps: planner.steps, constants: planner.constants, result })
    }

    /// How often the steps that count read something.
    pub fn readers(&self, origin: Origin) -> usize {
        let (mut needed, mut count) = (vec![self.result.origin], 0);
        for (number, step) in self.steps.iter().enumerate().rev() {
            if needed.contains(&Origin::Step(number)) {
                needed.extend(step.inputs.iter().map(|input| input.origin));
                count += step.inputs.iter().filter(|input| input.origin == origin).count();
            }
        }
        count
    }
}

struct Planner<'a, 'w> {
    graph: &'a GraphView<'w>,
    features: TargetFeatures,
    absorbs: &'a dyn Fn(NodeId) -> bool,
    steps: Vec<Step>,
    constants: Vec<(Mode, VectorBytes)>,
}

/// The one of four things, for lanes of 1, 2, 4 and 8 bytes, that suits a mode.
fn by_lane<T: Copy>(mode: Mode, choices: [T; 4]) -> T {
    choices[mode.lane().bytes().ilog2() as usize]
}

/// The one of two things, for `f32` and `f64`, that suits a mode.
fn by_precision<T: Copy>(mode: Mode, choices: [T; 2]) -> T {
    choices[usize::from(mode.lane().bytes() == 8)]
}

/// Whether an instruction's two sources may change places.
pub fn commutes(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Paddb | Paddw | Paddd | Paddq | Paddsb | Paddsw | Paddusb | Paddusw | Pavgb | Pavgw | Psadbw)
        || matches!(mnemonic, Pand | Por | Pxor | Andps | Orps | Xorps | Addps | Addpd | Mulps | Mulpd)
        || matches!(mnemonic, Pmullw | Pmulld | Pmuludq | Pmuldq | Pmulhw | Pmulhuw | Pmulhrsw | Pmaddwd)
        || matches!(mnemonic, Pcmpeqb | Pcmpeqw | Pcmpeqd | Pcmpeqq)
        || matches!(mnemonic, Pminub | Pminuw | Pminud | Pminsb | Pminsw | Pminsd)
        || matches!(mnemonic, Pmaxub | Pmaxuw | Pmaxud | Pmaxsb | Pmaxsw | Pmaxsd)
}

/// The node whose register holds a value's low bits: casts and changes of size cost no instruction.
pub fn holder(graph: &GraphView, mut node: NodeId) -> NodeId {
    while graph.mode(node).is_vector() {
        let is_free = match graph.op(node) {
            Op::CONV => graph.converted(node, Conversion::Bitcast).is_some_and(|it| graph.mode(it).is_vector()),
            Op::SUBVECTOR => graph.attr(node).bits == 0,
            Op::CONCAT => graph.op(graph.input(node, 1)) == Op::UNDEF,
            _ => false,
        };
        if !is_free {
            break;
        }
        node = graph.input(node, 0);
    }
    node
}

impl Planner<'_, '_> {
    fn node(&mut self, node: NodeId) -> Option<Value> {
        let modes = self.graph.operands(node).chain([node]).map(|it| self.graph.mode(it));
        if modes.into_iter().any(|mode| mode.bytes() > self.features.vector_bytes()) {
            return None;
        }
        match self.graph.op(node) {
            Op::SHUFFLE => self.shuffle_node(node),
            Op::CMP_LANES | Op::BLEND | Op::SIGN_BITS | Op::MASK_LANES => self.mask_node(node),
            Op::EXTRACT | Op::INSERT | Op::SPLAT | Op::CONCAT | Op::SUBVECTOR | Op::CONV => self.lane_node(node),
            _ => self.arithmetic(node),
        }
    }

    fn value(&self, node: NodeId) -> Value {
        Value { origin: Origin::Node(node), mode: self.graph.mode(node) }
    }

    fn operands<const N: usize>(&self, node: NodeId) -> [Value; N] {
        std::array::from_fn(|position| self.value(self.graph.input(node, position)))
    }

    /// The node of a value, seen through casts between vectors.
    fn source(&self, value: Value) -> Option<NodeId> {
        let Origin::Node(node) = value.origin else { return None };
        Some(holder(self.graph, node)).filter(|&source| self.graph.mode(source).bytes() == value.mode.bytes())
    }

    fn is_zero(&self, value: Value) -> bool {
        self.source(value).is_some_and(|node| self.graph.constant_bits(node) == Some(0))
    }

    fn constant(&mut self, mode: Mode, lane: impl FnMut(u32) -> u128) -> Value {
        self.constants.push((mode, bytes_of_lanes(mode, lane)));
        Value { origin: Origin::Constant(self.constants.len() - 1), mode }
    }

    fn uniform(&mut self, mode: Mode, lane: u128) -> Value {
        self.constant(mode, |_| lane)
    }

    fn step(&mut self, mnemonic: Mnemonic, mode: Mode, inputs: &[Value], modifiers: Modifiers) -> Option<Value> {
        // The result overwrites the first input, and an accumulator's is wanted in the same register on the next trip.
        let is_phi = |value: Value| self.source(value).is_some_and(|node| self.graph.op(node) == Op::PHI);
        let inputs = match *inputs {
            [a, b] if commutes(mnemonic) && a.mode == b.mode && is_phi(b) && !is_phi(a) => &[b, a],
            _ => inputs,
        };
        let modes: SmallVec<[Mode; 4]> = inputs.iter().map(|input| input.mode).collect();
        let (encoding, variant) = Request { mnemonic, result: mode, inputs: &modes, modifiers }.find(self.features)?;
        let variant = Variant { swaps: commutes(mnemonic), ..variant };
        self.steps.push(Step { encoding, variant, mode, inputs: inputs.into() });
        Some(Value { origin: Origin::Step(self.steps.len() - 1), mode })
    }

    /// An instruction with a result of this mode.
    fn yielding(&mut self, mnemonic: Mnemonic, mode: Mode, inputs: &[Value]) -> Option<Value> {
        self.step(mnemonic, mode, inputs, Modifiers::NONE)
    }

    /// An instruction whose result is like its first input.
    fn op(&mut self, mnemonic: Mnemonic, inputs: &[Value]) -> Option<Value> {
        self.yielding(mnemonic, inputs[0].mode, inputs)
    }

    /// The same with an immediate.
    fn with(&mut self, mnemonic: Mnemonic, inputs: &[Value], immediate: u8) -> Option<Value> {
        self.step(mnemonic, inputs[0].mode, inputs, Modifiers::immediate(immediate))
    }

    /// The first of these instructions that is allowed.
    fn any(&mut self, mnemonics: &[Mnemonic], inputs: &[Value]) -> Option<Value> {
        mnemonics.iter().find_map(|&mnemonic| self.op(mnemonic, inputs))
    }

    fn and(&mut self, a: Value, b: Value) -> Option<Value> {
        self.any(&[Mnemonic::Pand, Mnemonic::Vpandq, Mnemonic::Andps], &[a, b])
    }

    /// `!a & b`.
    fn and_not(&mut self, a: Value, b: Value) -> Option<Value> {
        self.any(&[Mnemonic::Pandn, Mnemonic::Vpandnq, Mnemonic::Andnps], &[a, b])
    }

    fn or(&mut self, a: Value, b: Value) -> Option<Value> {
        self.any(&[Mnemonic::Por, Mnemonic::Vporq, Mnemonic::Orps], &[a, b])
    }

    fn xor(&mut self, a: Value, b: Value) -> Option<Value> {
        self.any(&[Mnemonic::Pxor, Mnemonic::Vpxorq, Mnemonic::Xorps], &[a, b])
    }

    fn not(&mut self, value: Value) -> Option<Value> {
        let ones = self.uniform(value.mode, u128::MAX);
        self.xor(value, ones)
    }

    /// A constant with only the sign of each lane set.
    fn signs(&mut self, mode: Mode) -> Value {
        self.uniform(mode, 1 << (mode.lane().bits() - 1))
    }
}
