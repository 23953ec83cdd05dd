//! Where the source's variables are in the code.
//!
//! An instruction's origin says which value each variable has ([`states`]), and an analysis of the allocated code where
//! that value is, if anywhere ([`contents`]).

mod contents;
mod states;

use firn_schema::{
    AssignedValue, Assignment, CodePoint, DebugCall, DebugStep, Derivation, LocationPiece, LocationRange, MachineValue,
    VariableLocations,
};

use self::{
    contents::{Contents, Place, Tracker, carried},
    states::States,
};
use super::frame::{Frame, dwarf};
use crate::{
    ir::{BlockIndex, Cfg, GraphView, Index, Mode, NodeId, NodeMap, NodeSet, Op, OriginId, Passing, Table},
    x86::{
        abi::{Arguments, Location},
        ops,
        registers::Class,
    },
};

/// A function that needs more steps than this keeps only the places of its stack variables.
const MOST_STEPS: usize = 1 << 28;
/// How many assignments are searched for the pieces of one variable.
const MOST_PIECES: usize = 64;

/// A node in the code, with the origin that the line table gives it. A block may be there several times.
#[derive(Clone, Copy)]
pub struct Encoded {
    pub node: NodeId,
    pub offset: u32,
    pub origin: Option<OriginId>,
}

/// A function that has been encoded.
pub struct Function<'a, 'w> {
    pub graph: &'a GraphView<'w>,
    pub cfg: &'a Cfg,
    pub frame: &'a Frame,
    pub jump_positions: &'a Table<BlockIndex, usize>,
    pub nodes: &'a [Encoded],
    /// Where the last of those ends.
    pub end: u32,
    /// The offset that each call returns to, in the order of the code.
    pub call_ends: &'a [u32],
    /// For each origin, its number in the code.
    pub origins: &'a [u32],
}

struct Locator<'a, 'w> {
    tracker: Tracker<'a, 'w>,
    states: States<'a>,
    contents: Contents,
    /// The registers that parameters came in, if a debugger can trust the caller about them.
    on_entry: Contents,
    /// A function that jumps to another may be entered again, with other arguments than its caller's.
    has_tail_calls: bool,
    /// For each value, the variables that it is ever assigned to.
    variables_of: NodeMap<Vec<usize>>,
    /// For each variable, how many bytes lie between the first and the last that are ever assigned.
    extents: Vec<u64>,
    /// The variables whose places may have changed.
    stale: Vec<usize>,
    /// Kept for its memory.
    pieces: Vec<LocationPiece>,
    /// The last range of a variable is still open if it ends at [`OPEN`].
    ranges: Vec<Vec<LocationRange>>,
}

const OPEN: CodePoint = CodePoint { offset: u32::MAX, is_within: false };

/// The value of which a node is a copy.
fn original(graph: &GraphView, node: NodeId) -> NodeId {
    std::iter::successors(Some(node), |&node| carried(graph, node)).take(MOST_PIECES).last().unwrap_or(node)
}

pub fn locate(function: Function) -> (Vec<VariableLocations>, Vec<DebugCall>) {
    let Function { graph, cfg, nodes, .. } = function;
    let mut locator = Locator::new(&function);
    let has_values = !locator.has_tail_calls && graph.assignments().iter().any(|it| !it.derivation.is_address);
    let is_call = |node| has_values && graph.op(node) == ops::CALL && graph.attr(node).symbol.is_some();
    for call in nodes.iter().filter(|it| is_call(it.node)) {
        graph.inputs(call.node).for_each(|argument| _ = locator.tracker.wanted.insert(original(graph, argument)));
    }
    if !locator.has_tail_calls {
        locator.on_entry = locator.tracker.on_entry();
    }
    let mut steps = MOST_STEPS;
    let at_heads = locator.tracker.at_heads(cfg, function.jump_positions, &mut steps).unwrap_or_else(|| {
        locator.tracker.wanted = NodeSet::default();
        vec![Contents::new(); cfg.blocks().len()]
    });

    let first_origin = nodes.iter().find_map(|it| it.origin.filter(|&it| States::at(graph, it)[0].is_some()));
    let on_entry = [locator.states.first_values(first_origin.and_then(|origin| States::at(graph, origin)[0]))];
    locator.enter(&at_heads[0]);
    locator.move_to(&on_entry);
    locator.update(CodePoint { offset: 0, is_within: false });
    let (mut origin, mut calls, mut call_ends) = (None, Vec::new(), function.call_ends.iter());
    for (index, encoded) in nodes.iter().enumerate() {
        let (Encoded { node, offset, .. }, block) = (*encoded, graph.block(encoded.node));
        if graph.schedule().nodes[block].first() == Some(&node) {
            locator.enter(&at_heads[cfg.index(block).index()]);
        }
        let has_code = offset < nodes.get(index + 1).map_or(function.end, |next| next.offset);
        if has_code {
            if let Some(new) = encoded.origin.filter(|&new| origin.replace(new) != Some(new)) {
                let lasts = States::at(graph, new);
                let changes =
                    locator.move_to(if lasts[..] == [None] && block == graph.entry() { &on_entry } else { &lasts });
                steps = steps.saturating_sub(changes);
            }
            if steps == 0 {
                locator.end_ranges(CodePoint { offset, is_within: false });
                break;
            }
            locator.update(CodePoint { offset, is_within: false });
        }
        let made = locator.begin(node);
        if has_code {
            locator.update(CodePoint { offset, is_within: true });
        }
        let end = (graph.op(node) == ops::CALL).then(|| call_ends.next()).flatten();
        calls.extend(end.filter(|_| is_call(node)).and_then(|&end| locator.describe_call(node, end)));
        made.iter().for_each(|(_, value)| locator.stale.extend(&locator.variables_of[*value]));
        locator.contents.extend(made);
    }
    locator.end_ranges(CodePoint { offset: function.end, is_within: false });
    let located = locator.states.variables.into_iter().zip(locator.ranges).filter(|(_, ranges)| !ranges.is_empty());
    (
        located.map(|((variable, inlined_at), ranges)| VariableLocations { variable, inlined_at, ranges }).collect(),
        calls,
    )
}

impl<'a, 'w> Locator<'a, 'w> {
    fn new(&Function { graph, frame, origins, nodes, .. }: &Function<'a, 'w>) -> Self {
        let states = States::new(graph.assignments(), origins);
        let (mut wanted, mut variables_of) = (NodeSet::default(), NodeMap::<Vec<usize>>::default());
        let mut bounds = vec![(u64::MAX, 0); states.variables.len()];
        for (assignment, &variable) in graph.assignments().iter().zip(&states.variable_of) {
            let (start, end) = bounds[variable];
            bounds[variable] =
                (start.min(assignment.offset.into()), end.max(end_of(assignment.offset, assignment.size)));
            if let Some(node) = graph.node_of(assignment) {
                wanted.insert(node);
                if variables_of[node].last() != Some(&variable) {
                    variables_of[node].push(variable);
                }
            }
        }
        Locator {
            tracker: Tracker { graph, frame, wanted },
            contents: Contents::new(),
            on_entry: Contents::new(),
            has_tail_calls: nodes.iter().any(|it| graph.op(it.node) == ops::TAIL_CALL),
            variables_of,
            extents: bounds.iter().map(|(start, end)| end - start).collect(),
            stale: Vec::new(),
            pieces: Vec::new(),
            ranges: vec![Vec::new(); states.variables.len()],
            states,
        }
    }

    fn enter(&mut self, contents: &Contents) {
        let same = self.contents.iter().zip(contents).take_while(|(old, new)| old == new).count();
        let moved = self.contents[same..].iter().chain(&contents[same..]);
        self.stale.extend(moved.flat_map(|&(_, value)| &self.variables_of[value]));
        self.contents.clone_from(contents);
    }

    /// Gives the number of assignments that came or went.
    fn move_to(&mut self, lasts: &[Option<u32>]) -> usize {
        let before = self.stale.len();
        self.states.move_to(lasts, |variable| self.stale.push(variable));
        self.stale.len() - before
    }

    /// Forgets what a node overwrites, and gives what it will have made.
    fn begin(&mut self, node: NodeId) -> smallvec::SmallVec<[(Place, NodeId); 4]> {
        let (graph, mut lost) = (self.tracker.graph, |value| self.stale.extend(&self.variables_of[value]));
        let made = self.tracker.begin(node, &mut self.contents, &mut lost);
        if let Some(target) = (graph.op(node) == ops::JMP).then(|| graph.target(node)).flatten() {
            for (_, slot) in self.tracker.phi_places(target).filter(|(_, place)| matches!(place, Place::Slot(_))) {
                self.contents.retain(|&(place, value)| (place == slot).then(|| lost(value)).is_none());
            }
        }
        made
    }

    /// Starts a new range for each variable that has moved.
    fn update(&mut self, here: CodePoint) {
        if self.stale.is_empty() {
            return;
        }
        let (mut stale, mut pieces) = (std::mem::take(&mut self.stale), std::mem::take(&mut self.pieces));
        stale.sort_unstable();
        stale.dedup();
        for variable in stale.drain(..) {
            self.find_pieces(variable, &mut pieces);
            let ranges = &mut self.ranges[variable];
            if let Some(open) = ranges.last_mut().filter(|last| last.end == OPEN) {
                if open.pieces == pieces {
                    continue;
                }
                open.end = here;
            }
            ranges.pop_if(|last| is_empty(last.start, last.end));
            match ranges.last_mut() {
                _ if pieces.is_empty() => {}
                Some(last) if last.pieces == pieces && is_empty(last.end, here) => last.end = OPEN,
                _ => ranges.push(LocationRange { start: here, end: OPEN, pieces: pieces.clone() }),
            }
        }
        (self.stale, self.pieces) = (stale, pieces);
    }

    fn end_ranges(&mut self, here: CodePoint) {
        for ranges in &mut self.ranges {
            ranges.last_mut().filter(|last| last.end == OPEN).into_iter().for_each(|open| open.end = here);
            ranges.pop_if(|last| is_empty(last.start, last.end));
        }
    }

    /// Where a variable's bytes are now. An assignment hides the earlier ones that it overlaps.
    fn find_pieces(&self, variable: usize, pieces: &mut Vec<LocationPiece>) {
        pieces.clear();
        let Some(latest) = self.states.of(variable).next() else { return };
        if u64::from(latest.size) == self.extents[variable] && latest.size > 0 {
            return pieces.extend(self.piece(latest, 0, latest.size.into()));
        }
        let mut covered = smallvec::SmallVec::<[(u64, u64); 8]>::new();
        for assignment in self.states.of(variable).take(MOST_PIECES) {
            let (start, end) = (u64::from(assignment.offset), end_of(assignment.offset, assignment.size));
            let mut gaps = smallvec::SmallVec::<[(u64, u64); 2]>::new();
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
            _ => self.find(self.tracker.graph.node_of(assignment)?)?,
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
        let Tracker { graph, frame, .. } = self.tracker;
        if graph.op(node) == ops::FRAME {
            return Some((frame.address_for_debugger(frame.depth_of(graph, node)), Vec::new()));
        }
        let place = |contents: &Contents| contents.iter().find(|held| held.1 == node).map(|held| held.0);
        Some(match (place(&self.contents), place(&self.on_entry)) {
            (Some(Place::Register(register)), _) => (MachineValue::Register(dwarf(register)), Vec::new()),
            (Some(Place::Slot(depth)), _) => (frame.address_for_debugger(depth), vec![DebugStep::Load]),
            (None, Some(Place::Register(register))) if Class::holding(register) == Class::General => {
                (MachineValue::OnEntry(dwarf(register)), Vec::new())
            }
            _ => return None,
        })
    }

    fn unused_parameter(&self, number: u32) -> Option<MachineValue> {
        let params = &self.tracker.graph.header().signature.params;
        match *Arguments::of(&self.tracker.graph.header().signature)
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
    fn describe_call(&self, call: NodeId, end: u32) -> Option<DebugCall> {
        let graph = self.tracker.graph;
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

fn end_of(offset: u32, size: u32) -> u64 {
    u64::from(offset) + u64::from(size)
}

fn is_empty(start: CodePoint, end: CodePoint) -> bool {
    let byte = |point: CodePoint| u64::from(point.offset) + u64::from(point.is_within);
    byte(start) >= byte(end)
}
