//! Follows values through registers and spill slots, by a forward analysis of what each holds on every path.

use std::collections::BTreeSet;

use firn_schema::CodegenFlags;
use smallvec::SmallVec;

use crate::{
    ir::{BlockIndex, Cfg, GraphView, Index, NodeId, NodeSet, Op, Register, Table},
    x86::{
        abi,
        allocate::SpillSlot,
        demands::{Convention, results},
        emit::frame::Frame,
        ops,
        registers::{R10, RegisterSet},
    },
};

/// A register, or a spill slot by its depth in the frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Register(Register),
    Slot(i32),
}

/// Which values are where, the newest copies last.
pub type Contents = Vec<(Place, NodeId)>;

pub struct Tracker<'a, 'w> {
    pub graph: &'a GraphView<'w>,
    pub frame: &'a Frame,
    /// The values that anybody asks for.
    pub wanted: NodeSet,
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

impl Tracker<'_, '_> {
    /// The contents at the head of each block, unless that takes more steps than are left.
    pub fn at_heads(&self, cfg: &Cfg, jumps: &Table<BlockIndex, usize>, steps: &mut usize) -> Option<Vec<Contents>> {
        let mut at_heads: Vec<Option<Contents>> = vec![None; cfg.blocks().len()];
        at_heads[0] = Some(self.on_entry());
        let mut pending = BTreeSet::from([BlockIndex::ENTRY]);
        let key = |&(place, value): &(Place, NodeId)| (place, value.index());
        while let Some(index) = pending.pop_first() {
            let mut contents = at_heads[index.index()].clone().unwrap_or_default();
            for &node in &self.graph.schedule().nodes[cfg.block(index)] {
                *steps = steps.checked_sub(1 + contents.len())?;
                let made = self.begin(node, &mut contents, |_| ());
                contents.extend(made);
            }
            for &successor in cfg.successors(index) {
                *steps = steps.checked_sub(1 + contents.len())?;
                let mut arriving = self.cross_edge(cfg.block(successor), jumps[index], &contents);
                if let Some(known) = &mut at_heads[successor.index()] {
                    let before = known.len();
                    arriving.sort_unstable_by_key(key);
                    known.retain(|held| arriving.binary_search_by_key(&key(held), key).is_ok());
                    pending.extend((known.len() < before).then_some(successor));
                } else {
                    at_heads[successor.index()] = Some(arriving);
                    pending.insert(successor);
                }
            }
        }
        Some(at_heads.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// The parameters in their registers.
    pub fn on_entry(&self) -> Contents {
        let graph = self.graph;
        let entry = graph.schedule().nodes[graph.entry()].iter().find(|&&node| graph.op(node) == ops::ENTRY);
        let parameters = entry.into_iter().flat_map(|&entry| results(graph, entry));
        parameters.filter(|&it| self.wanted.contains(it)).filter_map(|it| Some((self.place(it)?, it))).collect()
    }

    pub fn place(&self, value: NodeId) -> Option<Place> {
        let slot = SpillSlot::is_value(self.graph, value).then(|| self.frame.depth_of(self.graph, value));
        slot.map(Place::Slot).or(self.graph.register(value).map(Place::Register))
    }

    /// Takes out what a node overwrites, tells `lost` of it, and gives what the node will have put there.
    pub fn begin(
        &self,
        node: NodeId,
        contents: &mut Contents,
        mut lost: impl FnMut(NodeId),
    ) -> SmallVec<[(Place, NodeId); 4]> {
        let (graph, op) = (self.graph, self.graph.op(node));
        if op == ops::ENTRY {
            return SmallVec::new();
        }
        let mut registers = Convention::of(graph, node).map_or(RegisterSet::EMPTY, |it| it.blocked());
        let is_exit = matches!(op, ops::RETURN | ops::TAIL_CALL);
        if is_exit {
            let header = graph.header();
            let clears = header.codegen.contains(CodegenFlags::ZERO_GENERAL);
            registers = if clears { RegisterSet::ALL } else { abi::preserved(&header.signature) | R10.into() };
        }
        let (mut made, mut slot) = (SmallVec::new(), None);
        let targets = if op == Op::SPILL { SmallVec::from_slice(&[node]) } else { results(graph, node) };
        for (target, place) in targets.into_iter().filter_map(|target| Some((target, self.place(target)?))) {
            self.arrive(target, place, carried(graph, target), contents, |held| made.push(held));
            match place {
                Place::Register(register) => registers |= register.into(),
                Place::Slot(depth) => slot = Some(depth),
            }
        }
        if registers == RegisterSet::EMPTY && slot.is_none() {
            return made;
        }
        contents.retain(|&(place, value)| {
            let is_overwritten = match place {
                Place::Register(register) => registers.contains(register),
                Place::Slot(depth) => is_exit || slot == Some(depth),
            };
            is_overwritten.then(|| lost(value)).is_none()
        });
        made
    }

    /// What a place holds once `target` is there, which is a copy of `source` if it has one.
    fn arrive(
        &self,
        target: NodeId,
        place: Place,
        source: Option<NodeId>,
        contents: &Contents,
        mut add: impl FnMut((Place, NodeId)),
    ) {
        if let Some(from) = source.and_then(|source| self.place(source)) {
            contents.iter().filter(|held| held.0 == from && held.1 != target).for_each(|held| add((place, held.1)));
        }
        if self.wanted.contains(target) {
            add((place, target));
        }
    }

    /// The places of a block's phis.
    pub fn phi_places(&self, block: NodeId) -> impl Iterator<Item = (NodeId, Place)> {
        self.graph.phis(block).filter_map(|phi| Some((phi, self.place(phi)?)))
    }

    fn cross_edge(&self, block: NodeId, position: usize, contents: &Contents) -> Contents {
        let phis = Vec::from_iter(self.phi_places(block));
        let is_kept = |held: &(Place, NodeId)| phis.iter().all(|&(_, place)| place != held.0);
        let mut arriving = Vec::from_iter(contents.iter().copied().filter(is_kept));
        for &(phi, place) in &phis {
            self.arrive(phi, place, Some(self.graph.input(phi, position)), contents, |held| arriving.push(held));
        }
        arriving
    }
}
