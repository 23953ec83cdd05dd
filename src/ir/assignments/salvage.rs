//! Describes a value that no instruction computes in terms of one that some instruction does.

use firn_schema::{AssignedValue, Assignment, DebugStep};
use smallvec::{SmallVec, smallvec};

use super::{assigned_node, forget};
use crate::ir::{Conversion, GraphView, Mode, NodeId, Op, Placement};

/// How many nodes one description may leave out.
const MOST_SKIPPED: usize = 6;
const MOST_STEPS: usize = 12;

type Steps = SmallVec<[DebugStep; 2]>;

fn is_word(mode: Mode) -> bool {
    matches!(mode, Mode::I8 | Mode::I16 | Mode::I32 | Mode::I64 | Mode::Ptr)
}

impl GraphView<'_> {
    /// The operand from which a debugger can compute a node, and how. The bits above a narrow value are undefined.
    fn derivation_of(&self, node: NodeId) -> Option<(NodeId, Steps)> {
        let (op, mode) = (self.op(node), self.mode(node));
        if self.input_count(node) == 0 || !mode.is_data() {
            return None;
        }
        let first = self.input(node, 0);
        if matches!(op, Op::CONFIRM | Op::FREEZE) || op == Op::PHI && self.inputs(node).all(|input| input == first) {
            return Some((first, Steps::new()));
        } else if !is_word(mode) || !is_word(self.mode(first)) {
            return None;
        }
        let constant =
            || (self.input_count(node) == 2).then(|| self.constant_bits(self.input(node, 1)))?.map(|it| it as u64);
        let count = || constant().filter(|&count| count < mode.bits().into()).map(|count| count as u8);
        let steps = match op {
            Op::ADD | Op::OFFSET => smallvec![DebugStep::Add(constant()?)],
            Op::SEL if self.input_count(node) == 1 && self.attr(node).extra == 0 => {
                smallvec![DebugStep::Add(self.attr(node).bits)]
            }
            Op::SUB => smallvec![DebugStep::Add(constant()?.wrapping_neg())],
            Op::MUL => smallvec![DebugStep::Multiply(constant()?)],
            Op::NEG => smallvec![DebugStep::Multiply(u64::MAX)],
            Op::NOT => smallvec![DebugStep::Xor(u64::MAX)],
            Op::AND => smallvec![DebugStep::And(constant()?)],
            Op::OR => smallvec![DebugStep::Or(constant()?)],
            Op::XOR => smallvec![DebugStep::Xor(constant()?)],
            Op::SHL => smallvec![DebugStep::Multiply(1 << count()?)],
            Op::SHR => smallvec![DebugStep::And(mode.mask() as u64), DebugStep::ShiftRight(count()?)],
            Op::CONV => match self.attr(node).conversion() {
                Conversion::Truncate => Steps::new(),
                // A machine node may be wider than the value that it stands for.
                _ if self.placement() == Placement::Scheduled => return None,
                _ if self.mode(first).bits() == mode.bits() => Steps::new(),
                Conversion::ZeroExtend => smallvec![DebugStep::And(self.mode(first).mask() as u64)],
                Conversion::SignExtend => smallvec![DebugStep::SignExtend(self.mode(first).bits() as u8)],
                _ => return None,
            },
            _ => return None,
        };
        Some((first, steps))
    }

    /// A node, and then those that it might be described by.
    pub(super) fn operands_to_salvage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| Some(self.derivation_of(node)?.0)).take(MOST_SKIPPED + 1)
    }

    /// Makes an assignment start from a constant or from a node that passes a test, or else gives its value up.
    pub(super) fn salvage(&self, assignment: &mut Assignment, is_kept: impl Fn(NodeId) -> bool) {
        let Some(mut node) = self.node_of(assignment) else { return };
        for _ in 0..=MOST_SKIPPED {
            if self.op(node) == Op::CONST && self.mode(node).bits() <= 64 {
                assignment.value = AssignedValue::Constant(self.attr(node).bits);
                return;
            } else if self.op(node) == Op::UNDEF {
                break;
            }
            // An address in the frame can be found anywhere, and the node that computes it only where it is used.
            let is_in_frame = || {
                self.may_contain(Op::LOCAL) && self.operands_to_salvage(node).skip(1).any(|it| self.op(it) == Op::LOCAL)
            };
            if is_kept(node) && !(self.mode(node) == Mode::Ptr && is_in_frame()) {
                assignment.value = assigned_node(node);
                return;
            }
            if self.op(node) == Op::PROJ && self.input(node, 0) == self.start() && self.mode(node).is_data() {
                assignment.value = AssignedValue::Parameter(self.proj_number(node).wrapping_sub(1));
                return;
            }
            match self.derivation_of(node) {
                Some((operand, steps)) if assignment.derivation.steps.len() < MOST_STEPS => {
                    assignment.derivation.steps.splice(0..0, steps);
                    node = operand;
                }
                _ => break,
            }
        }
        forget(assignment);
    }
}
