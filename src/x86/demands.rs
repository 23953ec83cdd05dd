//! What each machine node asks of the register allocator.

use iced_x86::Code;
use smallvec::SmallVec;

use super::{
    encodings::Encoding,
    form::{Base, Form, Shape, Variant},
    ops::{self, Layout, Row, Traits},
    registers::{Class, RAX, RCX, RDX, RegisterSet},
};
use crate::ir::{Detail, GraphView, Mode, NodeId, Op, Register, TargetFeatures};

/// The registers that a node's first inputs and its results must be in, and those that it overwrites.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Convention {
    /// `None` leaves the choice to the allocator.
    pub inputs: SmallVec<[Option<Register>; 16]>,
    /// By Proj number; `None` for a control edge.
    pub outputs: SmallVec<[Option<Register>; 16]>,
    pub clobbers: RegisterSet,
}

const FREE: u32 = u8::MAX as u32;

impl Convention {
    /// The form that a node with [`Traits::FIXED`] keeps: the clobbers, the number of inputs, and the registers.
    pub fn to_detail(&self) -> Detail {
        let registers =
            self.inputs.iter().chain(&self.outputs).map(|register| register.map_or(FREE, |register| register.0.into()));
        Detail::Words([self.clobbers.0, self.inputs.len() as u32].into_iter().chain(registers).collect())
    }

    fn from_detail(detail: &Detail) -> Option<Convention> {
        let Detail::Words(words) = detail else { return None };
        let (&[clobbers, input_count], registers) = words.split_first_chunk()?;
        let (inputs, outputs) = registers.split_at_checked(input_count as usize)?;
        let decode = |words: &[u32]| words.iter().map(|&word| (word < 32).then_some(Register(word as u8))).collect();
        Some(Convention { inputs: decode(inputs), outputs: decode(outputs), clobbers: RegisterSet(clobbers) })
    }

    /// A node's convention, unless any registers will do for it.
    #[inline(always)]
    pub fn of(graph: &GraphView, node: NodeId) -> Option<Convention> {
        if !Row::of(graph.op(node)).has(Traits::FIXED | Traits::IMPLICIT) {
            return None;
        }
        Convention::of_constrained(graph, node)
    }

    fn of_constrained(graph: &GraphView, node: NodeId) -> Option<Convention> {
        let fixed = |inputs: &[Option<Register>], outputs: &[Option<Register>], clobbers| {
            Some(Convention { inputs: inputs.into(), outputs: outputs.into(), clobbers })
        };
        let (rax, rdx, none) = (Some(RAX), Some(RDX), RegisterSet::EMPTY);
        match graph.op(node) {
            ops::SHL | ops::SHR | ops::SAR | ops::ROL if graph.input_count(node) == 2 => {
                fixed(&[None, Some(RCX)], &[], none)
            }
            ops::MUL_WIDE | ops::UMUL_WIDE | ops::DIV | ops::UDIV => fixed(&[rax], &[rax, rdx], none),
            ops::CMPXCHG => fixed(&[rax], &[rax], none),
            ops::UPDATE_LOOP => fixed(&[], &[rax], RDX.into()),
            ops::TRY => fixed(&[], &[None, None, rax, rdx], none),
            ops::INSTRUCTION => Convention::of_instruction(graph, node),
            op if Row::of(op).has(Traits::FIXED) => graph.detail_of(node).and_then(Convention::from_detail),
            _ => None,
        }
    }

    fn of_instruction(graph: &GraphView, node: NodeId) -> Option<Convention> {
        let Encoding { code, implicit_inputs, implicit_outputs, .. } = *Encoding::of(variant(graph, node)?.code)?;
        if matches!(code, Code::VEX_Vzeroupper | Code::VEX_Vzeroall) {
            return Some(Convention { clobbers: Class::Sse.registers() & RegisterSet::ALL, ..Convention::default() });
        }
        let named = graph.input_count(node).checked_sub(form(graph, node).address_inputs() + implicit_inputs.len())?;
        (implicit_inputs.len() + implicit_outputs.len() > 0).then(|| Convention {
            inputs: std::iter::repeat_n(None, named).chain(implicit_inputs.iter().copied().map(Some)).collect(),
            outputs: implicit_outputs.iter().copied().map(Some).collect(),
            clobbers: RegisterSet::EMPTY,
        })
    }

    /// The registers in which nothing else may be while the node runs.
    pub fn blocked(&self) -> RegisterSet {
        let all = |registers: &[Option<Register>]| registers.iter().flatten().copied().collect::<RegisterSet>();
        all(&self.inputs) | all(&self.outputs) | self.clobbers
    }

    #[inline]
    pub fn input(&self, position: usize) -> Option<Register> {
        self.inputs.get(position).copied().flatten()
    }

    /// The register of one of the node's Projs.
    pub fn output(&self, graph: &GraphView, result: NodeId) -> Option<Register> {
        (graph.op(result) == Op::PROJ)
            .then(|| self.outputs.get(graph.proj_number(result) as usize).copied().flatten())?
    }
}

/// Whether a node's result overwrites its first input. An Add need not, since it can become a `lea`.
#[inline]
pub fn is_tied(graph: &GraphView, node: NodeId) -> bool {
    match graph.op(node) {
        _ if !graph.mode(node).is_data() => false,
        ops::ADD => form(graph, node).shape == Shape::Memory,
        ops::XCHG | ops::XADD | ops::MOVE_IF | ops::ALLOCA => true,
        ops::INSTRUCTION => variant(graph, node).is_some_and(|variant| variant.is_tied),
        op => matches!(Row::of(op).layout, Layout::Binary | Layout::InPlace) && !has_three_operands(graph, node),
    }
}

/// Whether a node is an SSE operation whose VEX form names its result apart from its sources.
#[inline]
pub fn has_three_operands(graph: &GraphView, node: NodeId) -> bool {
    graph.header().features.contains(TargetFeatures::AVX)
        && Class::of(graph.mode(node)) == Class::Sse
        && Row::of(graph.op(node)).layout == Layout::Binary
}

/// Which instruction a node is, if it is the generic one.
#[inline]
pub fn variant(graph: &GraphView, node: NodeId) -> Option<Variant> {
    (graph.op(node) == ops::INSTRUCTION).then(|| Variant::unpack(form(graph, node).immediate))
}

/// Whether the order of a node's two operands makes no difference.
#[inline]
pub fn commutes(graph: &GraphView, node: NodeId) -> bool {
    Row::of(graph.op(node)).has(Traits::SWAPS) || variant(graph, node).is_some_and(|variant| variant.swaps)
}

/// Whether a node's two inputs may change places.
#[inline]
pub fn can_swap(graph: &GraphView, node: NodeId) -> bool {
    commutes(graph, node) && form(graph, node).shape == Shape::Registers
}

/// Whether a node computes a constant, so that doing it again is better than spilling it.
pub fn is_rematerializable(graph: &GraphView, node: NodeId) -> bool {
    let form = form(graph, node);
    match graph.op(node) {
        ops::CONST | ops::FZERO | ops::UNDEF | ops::TYPE_ID => true,
        ops::LEA => form.scale == 0 && matches!(form.base, Base::Frame | Base::Symbol | Base::Incoming | Base::Table),
        ops::LOAD | ops::FLOAD => matches!(form.base, Base::Got | Base::Pool),
        _ => false,
    }
}

/// Whether a node must run even if its results are unused.
#[inline]
pub fn has_effect(graph: &GraphView, node: NodeId) -> bool {
    let row = Row::of(graph.op(node));
    row.has(Traits::EFFECT)
        || row.layout == Layout::Binary && form(graph, node).shape.writes_memory()
        || graph.op(node) == Op::START
        || variant(graph, node).is_some_and(|variant| variant.has_effect)
}

/// The values that a scheduled node leaves in registers, by Proj number.
#[inline(always)]
pub fn results(graph: &GraphView, node: NodeId) -> SmallVec<[NodeId; 4]> {
    match graph.mode(node) {
        Mode::Tuple if !matches!(graph.op(node), Op::START | ops::BRANCH) => tuple_results(graph, node),
        mode => SmallVec::from_buf_and_len([node; 4], mode.is_data().into()),
    }
}

fn tuple_results(graph: &GraphView, tuple: NodeId) -> SmallVec<[NodeId; 4]> {
    let mut projs = SmallVec::new();
    graph.projs(tuple).filter(|&proj| graph.mode(proj).is_data()).for_each(|proj| projs.push(proj));
    projs.sort_unstable_by_key(|&proj| graph.proj_number(proj));
    projs
}

/// The form of a machine node.
#[inline]
pub fn form(graph: &GraphView, node: NodeId) -> Form {
    graph.attr(node).into()
}
