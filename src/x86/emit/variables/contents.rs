//! Follows values through registers and spill slots, by a forward analysis of what each holds on every path.

use std::ops::Range;

use firn_schema::CodegenFlags;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::value_lists::{ValueList, ValueLists};
use crate::{
    ir::{BlockIndex, Cfg, GraphView, Index, NodeId, NodeMap, NodeSet, Op, Register, Table},
    x86::{
        abi,
        allocate::SpillSlot,
        demands::{Convention, results},
        emit::frame::Frame,
        ops,
        registers::{NAMES, R10, RegisterSet},
    },
};

/// A function whose blocks times its places are more than this is not analysed.
const MOST_CONTENTS: usize = 1 << 25;

/// The registers by their own numbers, and then the spill slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(pub u32);

/// What a place is.
pub enum Storage {
    Register(Register),
    /// By its depth in the frame.
    Slot(i32),
}

/// A node puts a value in a place.
#[derive(Clone, Copy)]
struct Write {
    place: Place,
    /// Where it is copied from.
    source: Option<Place>,
    /// The new value, if anybody asks for it.
    value: Option<NodeId>,
    /// What the place held the last time. Lists that are reused compare equal at once.
    result: ValueList,
}

/// What a node, or the phis of one edge, do to the places.
#[derive(Clone, Default)]
struct Effect {
    clobbers: RegisterSet,
    writes: Range<u32>,
}

/// What places hold once a node has run.
pub type Arrivals = SmallVec<[(Place, ValueList); 4]>;

pub struct Tracker<'a, 'w> {
    graph: &'a GraphView<'w>,
    frame: &'a Frame,
    wanted: NodeSet,
    slot_depths: IndexSet<i32, hashbrown::DefaultHashBuilder>,
    /// A block's is that of the edge that leaves it, if it has only one.
    effects: NodeMap<Effect>,
    writes: Vec<Write>,
    pub lists: ValueLists,
}

/// The value that one of the allocator's nodes carries.
pub fn carried(graph: &GraphView, node: NodeId) -> Option<NodeId> {
    let producer = graph.producer(node);
    match graph.op(producer) {
        Op::COPY | Op::SPILL | Op::RELOAD => Some(graph.input(producer, 0)),
        Op::PERM => graph.inputs(producer).nth(graph.proj_number(node) as usize),
        _ => None,
    }
}

impl<'a, 'w> Tracker<'a, 'w> {
    /// Follows the `wanted` values.
    pub fn new(
        graph: &'a GraphView<'w>,
        frame: &'a Frame,
        cfg: &Cfg,
        jump_positions: &Table<BlockIndex, usize>,
        wanted: NodeSet,
    ) -> Self {
        let (effects, writes) =
            (NodeMap::filled(graph.id_count(), Effect::default()), Vec::with_capacity(graph.id_count()));
        let (slot_depths, lists) = Default::default();
        let mut tracker = Tracker { graph, frame, wanted, slot_depths, effects, writes, lists };
        for index in cfg.indices() {
            let block = cfg.block(index);
            graph.schedule().nodes[block].iter().for_each(|&node| tracker.add_effect_of(node));
            let first = tracker.writes.len() as u32;
            if let &[successor] = cfg.successors(index) {
                for phi in graph.phis(cfg.block(successor)) {
                    tracker.add_write(phi, Some(graph.input(phi, jump_positions[index])));
                }
            }
            tracker.effects[block].writes = first..tracker.writes.len() as u32;
        }
        tracker
    }

    fn add_effect_of(&mut self, node: NodeId) {
        let (graph, first) = (self.graph, self.writes.len() as u32);
        let clobbers = match graph.op(node) {
            ops::ENTRY => return,
            ops::RETURN | ops::TAIL_CALL if graph.header().codegen.contains(CodegenFlags::ZERO_GENERAL) => {
                RegisterSet::ALL
            }
            ops::RETURN | ops::TAIL_CALL => abi::preserved(&graph.header().signature) | R10.into(),
            _ => Convention::of(graph, node).map_or(RegisterSet::EMPTY, |it| it.blocked()),
        };
        match graph.op(node) {
            Op::SPILL => self.add_write(node, carried(graph, node)),
            _ => results(graph, node).iter().for_each(|&result| self.add_write(result, carried(graph, result))),
        }
        self.effects[node] = Effect { clobbers, writes: first..self.writes.len() as u32 };
    }

    fn add_write(&mut self, target: NodeId, source: Option<NodeId>) {
        let Some(place) = self.place(target) else { return };
        let (source, value) = (source.and_then(|it| self.place(it)), self.wanted.contains(target).then_some(target));
        self.writes.push(Write { place, source, value, result: ValueList::EMPTY });
    }

    pub fn place(&mut self, value: NodeId) -> Option<Place> {
        if !SpillSlot::is_value(self.graph, value) {
            return self.graph.register(value).map(|register| Place(register.0.into()));
        }
        Some(Place((NAMES.len() + self.slot_depths.insert_full(self.frame.depth_of(self.graph, value)).0) as u32))
    }

    pub fn place_count(&self) -> usize {
        NAMES.len() + self.slot_depths.len()
    }

    pub fn storage(&self, place: Place) -> Storage {
        match (place.0 as usize).checked_sub(NAMES.len()) {
            Some(slot) => Storage::Slot(self.slot_depths[slot]),
            None => Storage::Register(Register(place.0 as u8)),
        }
    }

    /// The parameters in their registers.
    pub fn on_entry(&self) -> Vec<(Register, NodeId)> {
        let graph = self.graph;
        let entry = graph.schedule().nodes[graph.entry()].iter().find(|&&node| graph.op(node) == ops::ENTRY);
        let parameters = entry.into_iter().flat_map(|&entry| results(graph, entry));
        parameters.filter(|&it| self.wanted.contains(it)).filter_map(|it| Some((graph.register(it)?, it))).collect()
    }

    /// Block after block, what each place holds at its head, unless that takes more steps than are left.
    pub fn at_heads(&mut self, cfg: &Cfg, steps: &mut usize) -> Option<Vec<ValueList>> {
        let (graph, places, blocks) = (self.graph, self.place_count(), cfg.blocks().len());
        let mut at_heads = vec![ValueList::EMPTY; Some(blocks * places).filter(|&all| all <= MOST_CONTENTS)?];
        for (register, parameter) in self.on_entry() {
            at_heads[usize::from(register.0)] = self.lists.with(parameter, ValueList::EMPTY);
        }
        let (mut is_reached, mut is_pending) = (vec![false; blocks], vec![false; blocks]);
        (is_reached[0], is_pending[0]) = (true, true);
        let (mut contents, mut arrivals) = (vec![ValueList::EMPTY; places], Arrivals::new());
        while is_pending.contains(&true) {
            *steps = steps.checked_sub(blocks)?;
            for index in cfg.indices() {
                if !std::mem::take(&mut is_pending[index.index()]) {
                    continue;
                }
                let block = cfg.block(index);
                contents.copy_from_slice(&at_heads[index.index() * places..][..places]);
                for &node in graph.schedule().nodes[block].iter().chain([&block]) {
                    self.arrivals(node, &contents, &mut arrivals);
                    self.clobbers(node).iter().for_each(|it| contents[usize::from(it.0)] = ValueList::EMPTY);
                    arrivals.iter().for_each(|&(place, list)| contents[place.0 as usize] = list);
                }
                *steps =
                    steps.checked_sub(graph.schedule().nodes[block].len() + places * cfg.successors(index).len())?;
                for successor in cfg.successors(index).iter().map(|successor| successor.index()) {
                    let known = &mut at_heads[successor * places..][..places];
                    if std::mem::replace(&mut is_reached[successor], true) {
                        is_pending[successor] |= self.lists.meet(known, &contents, steps)?;
                    } else {
                        known.copy_from_slice(&contents);
                        is_pending[successor] = true;
                    }
                }
            }
        }
        Some(at_heads)
    }

    /// The registers that a node overwrites, apart from those of its [`Tracker::arrivals`].
    pub fn clobbers(&self, node: NodeId) -> RegisterSet {
        self.effects[node].clobbers
    }

    /// Lists the places that a node writes, with what they hold afterwards.
    #[inline]
    pub fn arrivals(&mut self, node: NodeId, contents: &[ValueList], arrivals: &mut Arrivals) {
        let Range { start, end } = self.effects[node].writes;
        arrivals.clear();
        for write in &mut self.writes[start as usize..end as usize] {
            let copied = write.source.map_or(ValueList::EMPTY, |source| contents[source.0 as usize]);
            write.result = match write.value {
                Some(_) if self.lists.rest(write.result) == Some(copied) => write.result,
                Some(value) => self.lists.with(value, copied),
                None => copied,
            };
            arrivals.push((write.place, write.result));
        }
    }
}
