//! The allocator for -O0: one walk over the code, with no liveness analysis.
//!
//! Registers are only a cache, which is empty wherever paths join. A value that is missed there comes from a slot,
//! and only then gets a Spill, right after its definition. Every phi lives in a slot.

use bevy_ecs::system::ResMut;
use smallvec::SmallVec;

use super::{
    carriers::{Carriers, Moves, SPILLED},
    is_optimizing,
};
use crate::{
    ir::{BlockIndex, Cfg, Cursor, Graph, Lists, Mode, NewNode, NodeId, NodeMap, Op, Pass, Register, Schedule, system},
    x86::{
        demands::{Convention, is_rematerializable, is_tied, results},
        ops,
        registers::{Class, NAMES, RegisterSet},
    },
};

pub const ALLOCATE_IN_ONE_PASS: Pass =
    Pass::new("allocate-in-one-pass", "At -O0, does the work of the next three passes quickly", || system(allocate))
        .required()
        .only_if(|graph| !is_optimizing(graph));

/// What a register holds.
#[derive(Clone, Copy)]
struct Cached {
    value: NodeId,
    version: NodeId,
    last_used: u32,
}

#[derive(Clone, Copy, Default)]
struct Value {
    /// How many of its uses the walk has yet to pass.
    uses: u32,
    /// The register that one of those needs it in.
    wish: Option<Register>,
    /// Where it was last cached.
    register: Option<Register>,
    slot: Option<NodeId>,
}

struct Allocator<'a, 'w> {
    graph: &'a mut Graph<'w>,
    allocatable: RegisterSet,
    values: NodeMap<Value>,
    cache: [Cached; NAMES.len()],
    occupied: RegisterSet,
    /// All blocks' nodes so far, without Spills.
    code: Vec<NodeId>,
    /// Each Spill, with the node or the head of a block that it follows.
    spills: Vec<(NodeId, NodeId)>,
}

fn allocate(mut graph: Graph, mut cfg: ResMut<Cfg>) {
    cfg.update(&graph);
    let Schedule { blocks, mut nodes } = graph.take_schedule();
    let mut allocator = Allocator {
        allocatable: RegisterSet::allocatable(&graph),
        values: NodeMap::filled(graph.id_count(), Value::default()),
        cache: [Cached { value: graph.entry(), version: graph.entry(), last_used: 0 }; _],
        occupied: RegisterSet::EMPTY,
        code: Vec::with_capacity(2 * graph.id_count()),
        spills: Vec::new(),
        graph: &mut graph,
    };
    blocks.iter().flat_map(|&block| &nodes[block]).for_each(|&node| allocator.note_uses(node));
    let slot_phis = allocator.move_phis_to_slots(&blocks);
    let (mut at_ends, mut ends) = (Lists::<BlockIndex, Cached>::default(), Vec::with_capacity(blocks.len()));
    for index in cfg.indices() {
        allocator.occupied = RegisterSet::EMPTY;
        if let &[source] = cfg.predecessors(index) {
            at_ends[source].iter().for_each(|cached| allocator.hold_if_needed(cached.value, cached.version));
        }
        nodes[cfg.block(index)].iter().for_each(|&node| allocator.node(node));
        at_ends.push(allocator.occupied.iter().map(|register| allocator.cache[usize::from(register.0)]));
        ends.push(allocator.code.len());
    }

    let Allocator { values, code, spills, .. } = allocator;
    let spills = Lists::group(graph.id_count(), spills.iter().copied());
    for ((&block, &end), &start) in cfg.blocks().iter().zip(&ends).zip([0].iter().chain(&ends)) {
        let listed = &mut nodes[block];
        listed.clear();
        listed.extend(&spills[block]);
        for &node in &code[start..end] {
            listed.push(node);
            spills[node].iter().for_each(|&spill| listed.push(spill));
        }
    }
    graph.redirect_assignments(|graph, node| values[node].slot.filter(|_| graph.op(node) == Op::PHI).or(Some(node)));
    graph.drop_dead_phis(&cfg, &slot_phis);
    graph.set_schedule(Schedule { blocks, nodes });
}

impl<'w> Allocator<'_, 'w> {
    fn note_uses(&mut self, node: NodeId) {
        let convention = Convention::of(self.graph, node);
        for (position, input) in self.graph.inputs(node).enumerate() {
            let value = &mut self.values[input];
            value.uses += 1;
            value.wish = value.wish.or(convention.as_ref().and_then(|convention| convention.input(position)));
        }
    }

    /// Gives each phi a phi of slots to take its place, and returns those.
    fn move_phis_to_slots(&mut self, blocks: &[NodeId]) -> Vec<NodeId> {
        let phis = Vec::from_iter(blocks.iter().flat_map(|&block| self.graph.phis(block)));
        let mut slot_phis = Vec::with_capacity(phis.len());
        for &phi in &phis {
            let slot_phi = self.graph.phi(self.graph.block(phi), Mode::Memory, &self.graph.input_list(phi));
            self.values[phi].slot = Some(slot_phi);
            slot_phis.push(slot_phi);
        }
        for &phi in &slot_phis {
            for position in 0..self.graph.input_count(phi) {
                let slot = self.slot_of(self.graph.input(phi, position));
                self.graph.set_input(phi, position, slot);
            }
        }
        slot_phis
    }

    fn node(&mut self, node: NodeId) {
        self.graph.move_to(node);
        let convention = Convention::of(self.graph, node);
        let blocked = convention.as_ref().map_or(RegisterSet::EMPTY, Convention::blocked);
        let (inputs, mut fixed, mut taken) = (self.graph.input_list(node), SmallVec::<[_; 8]>::new(), blocked);
        for (position, &value) in inputs.iter().enumerate() {
            if let Some(register) = convention.as_ref().and_then(|convention| convention.input(position)) {
                fixed.push((position, register));
            } else if self.graph.mode(value).is_data() {
                let version = self.fetch(value, blocked, taken);
                taken |= self.register(version).into();
                self.graph.set_input(node, position, version);
            }
        }
        if !fixed.is_empty() {
            self.fetch_fixed(node, &fixed);
        }
        // An exception arrives from within the call, before anything that has been loaded since.
        self.occupied = if self.graph.op(node) == ops::TRY { RegisterSet::EMPTY } else { self.occupied - blocked };
        inputs.iter().for_each(|&value| self.pass_use(value));
        let overwritten = is_tied(self.graph, node).then(|| self.overwritable(node, inputs[0], taken));
        self.code.push(node);
        let mut taken = blocked;
        for &result in results(self.graph, node).iter() {
            let fixed = convention.as_ref().and_then(|convention| convention.output(self.graph, result));
            let register = fixed.or(overwritten).unwrap_or_else(|| self.pick(result, taken));
            taken |= register.into();
            self.occupied = self.occupied - register.into();
            self.graph.set_register(result, register);
            self.hold_if_needed(result, result);
        }
    }

    /// A version of a value outside the `blocked` registers. A new one is outside the `taken` ones too.
    #[inline]
    fn fetch(&mut self, value: NodeId, blocked: RegisterSet, taken: RegisterSet) -> NodeId {
        let version = match self.cached(value) {
            Some(version) if !blocked.contains(self.register(version)) => version,
            Some(version) => {
                self.occupied = self.occupied - self.register(version).into();
                self.copy(version, self.pick(value, taken))
            }
            None => self.reload(value, self.pick(value, taken)),
        };
        self.hold_if_needed(value, version);
        version
    }

    /// Brings the inputs at some positions into the registers that the node needs them in.
    fn fetch_fixed(&mut self, node: NodeId, fixed: &[(usize, Register)]) {
        let cached = |&(position, register): &(usize, Register)| {
            Some((self.cached(self.graph.input(node, position))?, register))
        };
        let moves: Moves = fixed.iter().filter_map(cached).collect();
        let mut moved = self.carriers().move_all(&moves).into_iter();
        for &(position, register) in fixed {
            let value = self.graph.input(node, position);
            let version = self.cached(value).and_then(|_| moved.next()).unwrap_or_else(|| self.reload(value, register));
            self.graph.set_input(node, position, version);
        }
    }

    /// The register for a result that overwrites the first input, which is copied there if it is still needed.
    fn overwritable(&mut self, node: NodeId, value: NodeId, taken: RegisterSet) -> Register {
        let mut version = self.graph.input(node, 0);
        if self.values[value].uses > 0 {
            version = self.copy(version, self.pick(node, taken));
            self.graph.set_input(node, 0, version);
        }
        self.register(version)
    }

    fn pass_use(&mut self, value: NodeId) {
        self.values[value].uses -= 1;
        if let Some(version) = self.cached(value).filter(|_| self.values[value].uses == 0) {
            self.occupied = self.occupied - self.register(version).into();
        }
    }

    /// A free register for a value, or else the one that has gone unused for longest. One that would have to be saved
    /// is the last resort.
    fn pick(&self, value: NodeId, excluded: RegisterSet) -> Register {
        let usable = (self.allocatable & Class::of(self.graph.mode(value)).registers()) - excluded;
        let candidates = Some(usable & RegisterSet::CALLER_SAVED).filter(|set| !set.is_empty()).unwrap_or(usable);
        let free = candidates - self.occupied;
        let stalest = || candidates.iter().min_by_key(|register| self.cache[usize::from(register.0)].last_used);
        let wish = self.values[value].wish.filter(|&wish| free.contains(wish));
        wish.or(free.first()).or_else(stalest).expect("no node needs more registers than there are")
    }

    #[inline]
    fn cached(&self, value: NodeId) -> Option<NodeId> {
        let register = self.values[value].register.filter(|&register| self.occupied.contains(register))?;
        Some(self.cache[usize::from(register.0)]).filter(|cached| cached.value == value).map(|cached| cached.version)
    }

    #[inline]
    fn hold_if_needed(&mut self, value: NodeId, version: NodeId) {
        if self.values[value].uses > 0 {
            let register = self.register(version);
            self.values[value].register = Some(register);
            self.cache[usize::from(register.0)] = Cached { value, version, last_used: self.code.len() as u32 };
            self.occupied |= register.into();
        }
    }

    fn register(&self, version: NodeId) -> Register {
        self.graph.register(version).expect("a version has a register")
    }

    fn carriers(&mut self) -> Carriers<'_, 'w> {
        Carriers { graph: self.graph, code: &mut self.code }
    }

    fn copy(&mut self, version: NodeId, register: Register) -> NodeId {
        self.carriers().move_all(&[(version, register)])[0]
    }

    fn reload(&mut self, value: NodeId, register: Register) -> NodeId {
        if is_rematerializable(self.graph, value) {
            return self.carriers().rematerialize(value, register);
        }
        let (slot, mode) = (self.slot_of(value), self.graph.mode(value));
        self.carriers().reload(slot, mode, register)
    }

    fn slot_of(&mut self, value: NodeId) -> NodeId {
        if let Some(slot) = self.values[value].slot {
            return slot;
        }
        let graph = &mut *self.graph;
        let (cursor, producer) = (graph.cursor, graph.producer(value));
        // What a Try defines is there once its exception edge has been taken.
        let landing_pad = (graph.op(producer) == ops::TRY).then(|| graph.target(graph.find_proj(producer, 1)?));
        let anchor = landing_pad.flatten().unwrap_or(producer);
        graph.cursor = Cursor { block: graph.block(anchor), origin: graph.origin(producer), ..cursor };
        graph.requires(SPILLED);
        let slot = graph.create(NewNode::new(Op::SPILL, Mode::Memory, &[value]));
        graph.cursor = cursor;
        self.spills.push((anchor, slot));
        *self.values[value].slot.insert(slot)
    }
}
