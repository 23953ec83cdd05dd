//! Where the source's variables are in the code.
//!
//! An instruction's origin says which value each variable has ([`states`]), and an analysis of the allocated code where
//! that value is, if anywhere ([`contents`]).

mod contents;
mod pieces;
mod states;
mod value_lists;

use firn_schema::{CodePoint, DebugCall, LocationPiece, LocationRange, VariableLocations};
use smallvec::SmallVec;

use self::{
    contents::{Arrivals, Place, Tracker},
    pieces::original,
    states::States,
    value_lists::{ValueList, differences},
};
use super::frame::Frame;
use crate::{
    ir::{BlockIndex, Cfg, GraphView, Index, NodeId, NodeMap, NodeSet, OriginId, Register, Table},
    x86::{allocate::SpillSlot, ops, registers::NAMES},
};

/// A function that needs more steps than this keeps only the places of its stack variables.
const MOST_STEPS: usize = 1 << 28;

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
    graph: &'a GraphView<'w>,
    frame: &'a Frame,
    tracker: Tracker<'a, 'w>,
    states: States<'a>,
    /// By place.
    contents: Vec<ValueList>,
    values: Values,
    /// The registers that parameters came in, if a debugger can trust the caller about them.
    on_entry: Vec<(Register, NodeId)>,
    /// A function that jumps to another may be entered again, with other arguments than its caller's.
    has_tail_calls: bool,
    /// For each variable, how many bytes lie between the first and the last that are ever assigned.
    extents: Vec<u64>,
    stale: Stale,
    /// Kept for its memory.
    pieces: Vec<LocationPiece>,
    /// The last range of a variable is still open if it ends at [`OPEN`].
    ranges: Vec<Vec<LocationRange>>,
}

/// The values that are followed, which are few of all nodes.
struct Values {
    numbers: NodeMap<Option<u32>>,
    list: Vec<Value>,
}

impl Values {
    fn of(&mut self, node: NodeId) -> &mut Value {
        let number = *self.numbers[node].get_or_insert_with(|| {
            self.list.push(Value::default());
            self.list.len() as u32 - 1
        });
        &mut self.list[number as usize]
    }

    fn first_place(&self, node: NodeId) -> Option<Place> {
        self.list[self.numbers[node]? as usize].places.first().copied()
    }
}

#[derive(Default)]
struct Value {
    /// The variables that it is ever assigned to.
    variables: SmallVec<[u32; 4]>,
    /// Where it is now, the oldest copy first.
    places: SmallVec<[Place; 4]>,
}

/// The variables whose places may have changed.
struct Stale {
    variables: Vec<u32>,
    is_listed: Vec<bool>,
}

impl Stale {
    #[inline]
    fn add(&mut self, variable: u32) {
        if !std::mem::replace(&mut self.is_listed[variable as usize], true) {
            self.variables.push(variable);
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.variables.pop().map(|variable| variable as usize).inspect(|&variable| self.is_listed[variable] = false)
    }
}

const OPEN: CodePoint = CodePoint { offset: u32::MAX, is_within: false };

pub fn locate(function: Function) -> (Vec<VariableLocations>, Vec<DebugCall>) {
    let Function { graph, cfg, nodes, .. } = function;
    let has_tail_calls = nodes.iter().any(|it| graph.op(it.node) == ops::TAIL_CALL);
    let has_values = !has_tail_calls && graph.assignments().iter().any(|it| !it.derivation.is_address);
    let is_call = |node| has_values && graph.op(node) == ops::CALL && graph.attr(node).symbol.is_some();
    let arguments = nodes.iter().filter(|it| is_call(it.node)).flat_map(|call| graph.inputs(call.node));
    let mut locator = Locator::new(&function, has_tail_calls, arguments.map(|it| original(graph, it)).collect());
    let (mut steps, places) = (MOST_STEPS, locator.contents.len());
    let at_heads = locator.tracker.at_heads(cfg, &mut steps);
    let at_head = |index: BlockIndex| Some(&at_heads.as_ref()?[index.index() * places..][..places]);

    let first_origin = nodes.iter().find_map(|it| it.origin.filter(|&it| States::at(graph, it)[0].is_some()));
    let on_entry = [locator.states.first_values(first_origin.and_then(|origin| States::at(graph, origin)[0]))];
    at_head(BlockIndex::ENTRY).into_iter().for_each(|contents| locator.enter(contents));
    locator.move_to(&on_entry);
    locator.update(CodePoint { offset: 0, is_within: false });
    let (mut origin, mut calls, mut call_ends) = (None, Vec::new(), function.call_ends.iter());
    let mut arrivals = Arrivals::new();
    for (index, encoded) in nodes.iter().enumerate() {
        let (Encoded { node, offset, .. }, block) = (*encoded, graph.block(encoded.node));
        if graph.schedule().nodes[block].first() == Some(&node) {
            at_head(cfg.index(block)).into_iter().for_each(|contents| locator.enter(contents));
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
        if at_heads.is_some() {
            locator.begin(node, &mut arrivals);
        }
        if has_code {
            locator.update(CodePoint { offset, is_within: true });
        }
        let end = (graph.op(node) == ops::CALL).then(|| call_ends.next()).flatten();
        calls.extend(end.filter(|_| is_call(node)).and_then(|&end| locator.describe_call(node, end)));
        arrivals.iter().for_each(|&(place, list)| locator.fill(place, list));
    }
    locator.end_ranges(CodePoint { offset: function.end, is_within: false });
    let located = locator.states.variables.into_iter().zip(locator.ranges).filter(|(_, ranges)| !ranges.is_empty());
    (
        located.map(|((variable, inlined_at), ranges)| VariableLocations { variable, inlined_at, ranges }).collect(),
        calls,
    )
}

impl<'a, 'w> Locator<'a, 'w> {
    /// `wanted` has the values to follow besides those of variables.
    fn new(function: &Function<'a, 'w>, has_tail_calls: bool, mut wanted: NodeSet) -> Self {
        let &Function { graph, cfg, frame, jump_positions, origins, .. } = function;
        let states = States::new(graph.assignments(), origins);
        let mut values = Values { numbers: NodeMap::filled(graph.id_count(), None), list: Vec::new() };
        let mut bounds = vec![(u64::MAX, 0); states.variables.len()];
        for (assignment, &variable) in graph.assignments().iter().zip(&states.variable_of) {
            let (start, end) = &mut bounds[variable as usize];
            *start = u64::min(*start, assignment.offset.into());
            *end = u64::max(*end, end_of(assignment.offset, assignment.size));
            if let Some(node) = graph.node_of(assignment) {
                wanted.insert(node);
                let variables = &mut values.of(node).variables;
                if variables.last() != Some(&variable) {
                    variables.push(variable);
                }
            }
        }
        let tracker = Tracker::new(graph, frame, cfg, jump_positions, wanted);
        Locator {
            graph,
            frame,
            contents: vec![ValueList::EMPTY; tracker.place_count()],
            on_entry: if has_tail_calls { Vec::new() } else { tracker.on_entry() },
            tracker,
            has_tail_calls,
            values,
            extents: bounds.iter().map(|(start, end)| end - start).collect(),
            stale: Stale { variables: Vec::new(), is_listed: vec![false; states.variables.len()] },
            pieces: Vec::new(),
            ranges: vec![Vec::new(); states.variables.len()],
            states,
        }
    }

    fn enter(&mut self, contents: &[ValueList]) {
        differences(&self.contents, contents).into_iter().for_each(|at| self.fill(Place(at as u32), contents[at]));
    }

    /// Changes what a place holds.
    #[inline]
    fn fill(&mut self, place: Place, new: ValueList) {
        let old = std::mem::replace(&mut self.contents[place.0 as usize], new);
        if old != new {
            self.note_moves(place, old, new);
        }
    }

    fn note_moves(&mut self, place: Place, old: ValueList, new: ValueList) {
        let lists = &self.tracker.lists;
        for value in lists.values(old).filter(|&value| !lists.contains(new, value)) {
            let Value { variables, places } = self.values.of(value);
            if places.first() == Some(&place) {
                variables.iter().for_each(|&variable| self.stale.add(variable));
            }
            places.retain(|own| *own != place);
        }
        for value in lists.values(new).filter(|&value| !lists.contains(old, value)) {
            let Value { variables, places } = self.values.of(value);
            if places.is_empty() {
                variables.iter().for_each(|&variable| self.stale.add(variable));
            }
            places.push(place);
        }
    }

    /// Gives the number of assignments that came or went.
    fn move_to(&mut self, lasts: &[Option<u32>]) -> usize {
        let mut changes = 0;
        self.states.move_to(lasts, |variable| {
            self.stale.add(variable);
            changes += 1;
        });
        changes
    }

    /// Forgets what a node overwrites, and lists what it will have made.
    fn begin(&mut self, node: NodeId, arrivals: &mut Arrivals) {
        let graph = self.graph;
        self.tracker.arrivals(node, &self.contents, arrivals);
        self.tracker.clobbers(node).iter().for_each(|register| self.fill(Place(register.0.into()), ValueList::EMPTY));
        arrivals.iter().for_each(|&(place, _)| self.fill(place, ValueList::EMPTY));
        if matches!(graph.op(node), ops::RETURN | ops::TAIL_CALL) {
            (NAMES.len()..self.contents.len()).for_each(|slot| self.fill(Place(slot as u32), ValueList::EMPTY));
        } else if let Some(target) = (graph.op(node) == ops::JMP).then(|| graph.target(node)).flatten() {
            for phi in graph.phis(target).filter(|&phi| SpillSlot::is_value(graph, phi)) {
                self.tracker.place(phi).into_iter().for_each(|slot| self.fill(slot, ValueList::EMPTY));
            }
        }
    }

    /// Starts a new range for each variable that has moved.
    fn update(&mut self, here: CodePoint) {
        if self.stale.variables.is_empty() {
            return;
        }
        let mut pieces = std::mem::take(&mut self.pieces);
        while let Some(variable) = self.stale.pop() {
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
        self.pieces = pieces;
    }

    fn end_ranges(&mut self, here: CodePoint) {
        for ranges in &mut self.ranges {
            ranges.last_mut().filter(|last| last.end == OPEN).into_iter().for_each(|open| open.end = here);
            ranges.pop_if(|last| is_empty(last.start, last.end));
        }
    }
}

fn end_of(offset: u32, size: u32) -> u64 {
    u64::from(offset) + u64::from(size)
}

fn is_empty(start: CodePoint, end: CodePoint) -> bool {
    let byte = |point: CodePoint| u64::from(point.offset) + u64::from(point.is_within);
    byte(start) >= byte(end)
}
