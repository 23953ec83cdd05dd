//! What each part of a nest computes and accesses, and which values have to be kept for each outer trip.

use hashbrown::{HashMap, HashSet};

use super::nest::Nest;
use crate::{
    analysis::{alias::access_size, effects::is_simple_access},
    ir::{GraphView, Mode, NodeId, Op},
    opt::loops::{evolution::Linear, shape::Shape},
};

const MAX_NODES: usize = 256;
const MAX_ACCESSES: usize = 24;
/// Each takes an array on the stack.
const MAX_EXPANDED: usize = 4;

/// An address that is `start + across * outer trip + down * inner trip`.
pub struct Cell {
    pub start: Linear,
    pub across: Linear,
    pub down: Linear,
}

/// A load or a store.
pub struct Access {
    pub node: NodeId,
    pub part: usize,
    pub size: u64,
    pub cell: Option<Cell>,
}

/// A value that a part leaves in an array, with an element for each outer trip.
pub struct Expanded {
    pub value: NodeId,
    pub part: usize,
    /// The inner loop's phi that gets the value on the next trip.
    pub phi: Option<NodeId>,
}

#[derive(Default)]
pub struct Values {
    pub accesses: Vec<Access>,
    pub expanded: Vec<Expanded>,
}

/// What a phi of a loop's header grows by, if it can be computed from the number of the trip.
pub fn counter_step(graph: &GraphView, shape: Shape, phi: NodeId) -> Option<NodeId> {
    let mode = graph.mode(phi);
    shape.increment(graph, phi).filter(|_| mode == Mode::Ptr || mode.is_integer() && mode.bits() <= 64)
}

struct Search<'a, 'w, 'l> {
    graph: &'a GraphView<'w>,
    nest: &'a mut Nest<'l>,
    values: Values,
    /// For each node, the last part that it depends on, if any.
    last_parts: HashMap<NodeId, Option<usize>>,
    needed: HashSet<(NodeId, usize)>,
}

impl Values {
    /// It fails if one outer trip hands another anything but counters.
    pub fn of(graph: &GraphView, nest: &mut Nest) -> Option<Values> {
        let (values, last_parts, needed) = Default::default();
        let mut search = Search { graph, nest, values, last_parts, needed };
        for part in 0..search.nest.parts.len() {
            for store in search.nest.parts[part].stores.clone() {
                search.access(store, part)?;
                search.need(graph.input(store, 2), part)?;
            }
        }
        let Values { accesses, expanded } = &search.values;
        let fits = |it: &Expanded| graph.mode(it.value) != Mode::Bool && graph.mode(it.value).bytes() <= 8;
        (accesses.len() <= MAX_ACCESSES && expanded.len() <= MAX_EXPANDED && expanded.iter().all(fits))
            .then_some(search.values)
    }
}

impl Search<'_, '_, '_> {
    fn last_part(&mut self, node: NodeId) -> Option<Option<usize>> {
        let (graph, outer, node) = (self.graph, self.nest.outer, self.nest.past_guards(self.graph, node));
        if let Some(&known) = self.last_parts.get(&node) {
            return Some(known);
        }
        // The entry stands in until the answer is known, so that the limit also bounds the depth.
        self.last_parts.insert(node, None);
        let last = match graph.op(node) {
            _ if self.last_parts.len() > MAX_NODES => return None,
            _ if outer.is_invariant(graph, node) => None,
            Op::PROJ => return None,
            Op::PHI if graph.block(node) == outer.header => counter_step(graph, outer, node).map(|_| None)?,
            _ if graph.is_pinned(node) => Some(self.nest.part_of(graph, node)?),
            _ => graph.operands(node).try_fold(None, |last, operand| Some(self.last_part(operand)?.max(last)))?,
        };
        self.last_parts.insert(node, last);
        Some(last)
    }

    /// Notes that a part reads a value.
    fn need(&mut self, node: NodeId, part: usize) -> Option<()> {
        let (graph, node) = (self.graph, self.nest.past_guards(self.graph, node));
        let Some(last) = self.last_part(node)? else { return Some(()) };
        if !self.needed.insert((node, part)) {
            return Some(());
        }
        if last < part && self.keep(node, last)? {
            return Some(());
        }
        match (graph.op(node), self.nest.loop_of(graph, node)) {
            (Op::PHI, Some(inner)) => {
                let first = graph.input(node, inner.entry);
                if let Some(step) = counter_step(graph, inner, node) {
                    return self.need(first, part).and_then(|()| self.need(step, part));
                }
                let value = inner.next_value(graph, node)?;
                self.values.expanded.push(Expanded { value, part, phi: Some(node) });
                self.need(first, part - 1).and_then(|()| self.need(value, part))
            }
            (Op::LOAD, _) if graph.is_pinned(node) => self.access(node, part),
            (Op::DIV | Op::UDIV | Op::REM | Op::UREM, _) => graph.operands(node).try_for_each(|it| self.need(it, part)),
            _ if graph.is_pinned(node) => None,
            _ => graph.operands(node).try_for_each(|operand| self.need(operand, part)),
        }
    }

    /// Lets a part keep a value for later ones, unless those had better compute it from its operands.
    fn keep(&mut self, value: NodeId, part: usize) -> Option<bool> {
        let graph = self.graph;
        if let Some(inner) = self.nest.parts[part].inner.as_ref().map(|inner| inner.shape) {
            let is_handed = |&phi: &NodeId| {
                inner.next_value(graph, phi) == Some(value) && counter_step(graph, inner, phi).is_none()
            };
            if let Some(phi) = graph.phis(inner.header).find(is_handed) {
                return self.need(phi, part).map(|()| true);
            } else if !graph.is_pinned(value) {
                return Some(false);
            }
        } else if graph.mode(value) == Mode::Bool && !graph.is_pinned(value) {
            return Some(false);
        }
        if !self.values.expanded.iter().any(|it| (it.value, it.part) == (value, part)) {
            self.values.expanded.push(Expanded { value, part, phi: None });
        }
        self.need(value, part).map(|()| true)
    }

    fn access(&mut self, node: NodeId, part: usize) -> Option<()> {
        let (graph, address) = (self.graph, self.graph.input(node, 1));
        let cell = is_simple_access(graph, node).then(|| self.cell(address, part))?;
        if cell.is_none() {
            self.need(address, part)?;
        }
        self.values.accesses.push(Access { node, part, size: access_size(graph, node), cell });
        Some(())
    }

    fn cell(&mut self, address: NodeId, part: usize) -> Option<Cell> {
        let Nest { outer, parts, evolutions, .. } = &mut *self.nest;
        let sum = evolutions.certain(self.graph, address)?.start;
        let (rest, across) = evolutions.split(&sum, outer.index);
        let (start, down) = match &parts[part].inner {
            Some(inner) => evolutions.split(&rest, inner.shape.index),
            None => (rest, Linear::default()),
        };
        (!evolutions.counts_trips(&start)).then_some(Cell { start, across, down })
    }
}
