//! Says how a debugger finds a variable's bytes, or a call's arguments, at the point that the walk has reached.

use firn_schema::{AssignedValue, Assignment, DebugCall, DebugStep, Derivation, LocationPiece, MachineValue};
use smallvec::SmallVec;

use super::{
    Locator,
    contents::{Storage, carried},
    end_of,
};
use crate::{
    ir::{GraphView, Index, Mode, NodeId, Op, Passing},
    x86::{
        abi::{Arguments, Location},
        emit::frame::dwarf,
        ops,
        registers::Class,
    },
};

/// How many assignments are searched for the pieces of one variable.
const MOST_PIECES: usize = 64;
/// How many copies are followed back to a value.
const MOST_COPIES: usize = 64;

/// The value of which a node is a copy.
pub fn original(graph: &GraphView, node: NodeId) -> NodeId {
    std::iter::successors(Some(node), |&node| carried(graph, node)).take(MOST_COPIES).last().unwrap_or(node)
}

impl Locator<'_, '_> {
    /// Where a variable's bytes are now. An assignment hides the earlier ones that it overlaps.
    pub(super) fn find_pieces(&self, variable: usize, pieces: &mut Vec<LocationPiece>) {
        pieces.clear();
        let Some(latest) = self.states.of(variable).next() else { return };
        if u64::from(latest.size) == self.extents[variable] && latest.size > 0 {
            return pieces.extend(self.piece(latest, 0, latest.size.into()));
        }
        let mut covered = SmallVec::<[(u64, u64); 8]>::new();
        for assignment in self.states.of(variable).take(MOST_PIECES) {
            let (start, end) = (u64::from(assignment.offset), end_of(assignment.offset, assignment.size));
            let mut gaps = SmallVec::<[(u64, u64); 2]>::new();
            let mut next = start;
            for &(from, to) in covered.iter().filter(|&&(from, to)| from < end && start < to).chain([&(end, end)]) {
                gaps.extend((next < from).then_some((next, from)));
                next = next.max(to);
            }
            pieces.extend(gaps.iter().filter_map(|&(from, to)| self.piece(assignment, from - start, to - from)));
            covered.extend(gaps);
            covered.sort_unstable();
            if covered.iter().map(|(from, to)| to - from).sum::<u64>() == self.extents[variable] {
                break;
            }
        }
        pieces.sort_unstable_by_key(|piece| piece.offset);
    }

    /// Where `size` of an assignment's bytes are, from `skipped` on.
    fn piece(&self, assignment: &Assignment, skipped: u64, size: u64) -> Option<LocationPiece> {
        let Assignment { offset, derivation: Derivation { ref steps, is_address }, .. } = *assignment;
        let (value, mut all_steps) = match assignment.value {
            AssignedValue::Constant(bits) => (MachineValue::Constant(bits), Vec::new()),
            AssignedValue::Parameter(number) => (self.unused_parameter(number)?, Vec::new()),
            _ => self.find(self.graph.node_of(assignment)?)?,
        };
        all_steps.extend(steps);
        let is_computed = !steps.is_empty() || matches!(value, MachineValue::Constant(_) | MachineValue::OnEntry(_));
        let is_wide = assignment.size > 8 || matches!(value, MachineValue::Register(17..));
        match (skipped, is_address) {
            _ if !is_address && is_computed && is_wide => return None,
            (0, _) => {}
            (_, true) => all_steps.push(DebugStep::Add(skipped)),
            (_, false) => return None,
        }
        let (offset, derivation) = (offset.checked_add(skipped as u32)?, Derivation { steps: all_steps, is_address });
        Some(LocationPiece { offset, size: size as u32, value, derivation })
    }

    /// How a debugger gets at a node's value. The oldest copy is taken, which makes for long ranges.
    fn find(&self, node: NodeId) -> Option<(MachineValue, Vec<DebugStep>)> {
        let Locator { graph, frame, .. } = *self;
        if graph.op(node) == ops::FRAME {
            return Some((frame.address_for_debugger(frame.depth_of(graph, node)), Vec::new()));
        }
        let Some(place) = self.values.first_place(node) else {
            let &(register, _) = self.on_entry.iter().find(|&&(_, parameter)| parameter == node)?;
            return (Class::holding(register) == Class::General)
                .then(|| (MachineValue::OnEntry(dwarf(register)), Vec::new()));
        };
        Some(match self.tracker.storage(place) {
            Storage::Register(register) => (MachineValue::Register(dwarf(register)), Vec::new()),
            Storage::Slot(depth) => (frame.address_for_debugger(depth), vec![DebugStep::Load]),
        })
    }

    fn unused_parameter(&self, number: u32) -> Option<MachineValue> {
        let params = &self.graph.header().signature.params;
        match *Arguments::of(&self.graph.header().signature)
            .locations
            .get(number as usize)
            .filter(|_| !self.has_tail_calls)?
        {
            Location::Register(register) if Class::holding(register) == Class::General => {
                Some(MachineValue::OnEntry(dwarf(register)))
            }
            Location::Stack(offset) if matches!(params[number as usize].passing, Passing::ByValue { .. }) => {
                Some(MachineValue::Frame(offset as i32))
            }
            _ => None,
        }
    }

    /// The arguments that can still be found once a call has overwritten its registers.
    pub(super) fn describe_call(&self, call: NodeId, end: u32) -> Option<DebugCall> {
        let graph = self.graph;
        let argument = |input| {
            let register = graph.register(input).filter(|&it| Class::holding(it) == Class::General)?;
            let (value, steps) = match original(graph, input) {
                node if graph.op(node) == ops::CONST && graph.attr(node).symbol.is_none() => {
                    (MachineValue::Constant(graph.attr(node).bits), Vec::new())
                }
                node if graph.mode(node) == Mode::Memory && graph.op(node) != Op::PHI => return None,
                node => self.find(node)?,
            };
            Some((dwarf(register), value, steps))
        };
        let arguments = Vec::from_iter(graph.inputs(call).filter_map(argument));
        let callee = graph.attr(call).symbol?.index() as u32;
        (!arguments.is_empty()).then_some(DebugCall { end, callee, arguments })
    }
}
