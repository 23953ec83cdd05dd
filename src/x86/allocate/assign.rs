//! Hands out registers in one walk over the code, and builds the nodes that carry values between registers and slots.
//!
//! A segment is in its home whenever that is free, and at the head of a block always.

use bevy_ecs::system::{Res, ResMut};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{
    carriers::{Carriers, Moves},
    homes::{Homes, find_homes},
    is_optimizing,
    liveness::{is_phi_of, jump_positions},
    plan::{Plan, Position, SegmentId, Transfer},
};
use crate::{
    ir::{
        BlockIndex, Cfg, Graph, Index, Mode, NodeId, NodeMap, Op, OpFlags, Pass, Register, Schedule, Ssa, State, Table,
        Variable, system,
    },
    x86::{
        demands::{Convention, can_swap, is_tied, results},
        registers::{Class, RegisterSet},
    },
};

pub const ASSIGN: Pass =
    Pass::new("assign", "Gives each value a register, with the spills and copies that this needs", || system(assign))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(is_optimizing);

struct Assigner<'a, 'w> {
    graph: &'a mut Graph<'w>,
    cfg: &'a Cfg,
    plan: &'a Plan,
    homes: Homes,
    allocatable: RegisterSet,
    /// The new schedule, so far without terminators.
    code: NodeMap<Vec<NodeId>>,
    position: Position,
    next_segment: SegmentId,
    /// Each segment's current version, and the register that it is in.
    versions: Vec<NodeId>,
    registers: Vec<Register>,
    /// The version with which each segment began.
    first_versions: Vec<NodeId>,
    segment_of: NodeMap<SegmentId>,
    holders: [SegmentId; 32],
    occupied: RegisterSet,
    slots: Slots,
    /// Kept for their memory.
    expected: Vec<(NodeId, Register)>,
    arriving: Vec<NodeId>,
}

/// Where spilled values are.
#[derive(Default)]
struct Slots {
    /// The slots of values that are spilled once.
    single: NodeMap<Option<NodeId>>,
    /// The slots of the others, by value and block.
    several: HashMap<(NodeId, NodeId), NodeId>,
    ssa: Ssa,
    variables: NodeMap<Option<Variable>>,
    /// Inputs that wait until every Spill is known: the user, its position, the value and the block.
    waiting: Vec<(NodeId, usize, NodeId, NodeId)>,
}

fn assign(mut graph: Graph, cfg: Res<Cfg>, mut plan: ResMut<Plan>) {
    let plan = std::mem::take(&mut *plan);
    let homes = find_homes(&graph, &cfg, &plan);
    let old = graph.take_schedule();
    let versions: Vec<_> = plan.segments.iter().map(|segment| segment.value).collect();
    let mut assigner = Assigner {
        allocatable: RegisterSet::allocatable(&graph),
        segment_of: NodeMap::filled(graph.id_count(), SegmentId(0)),
        first_versions: versions.clone(),
        registers: vec![Register(0); versions.len()],
        graph: &mut graph,
        cfg: &cfg,
        plan: &plan,
        code: NodeMap::filled(cfg.blocks().len(), Vec::new()),
        position: 0,
        next_segment: SegmentId(0),
        holders: Default::default(),
        occupied: RegisterSet::EMPTY,
        slots: Slots::default(),
        expected: Vec::new(),
        arriving: Vec::new(),
        homes,
        versions,
    };
    let jump_positions = jump_positions(&cfg);
    cfg.indices().for_each(|index| assigner.block(index, &old.nodes[cfg.block(index)], &jump_positions));
    let Assigner { mut code, mut slots, .. } = assigner;
    for (user, position, value, block) in slots.waiting {
        let variable = slots.variables[value].expect("a value that is reloaded has been spilled");
        let slot = slots.ssa.read_on_entry(&mut graph, variable, block);
        graph.set_input(user, position, slot);
    }
    slots.ssa.finish(&mut graph);
    // A phi that lives in a slot has given way to a phi of slots.
    graph.redirect_assignments(|graph, node| {
        slots.single[node].filter(|&slot| graph.op(slot) == Op::PHI).or(Some(node))
    });
    old.blocks.iter().for_each(|&block| code[block].push(graph.terminator(block)));
    graph.set_schedule(Schedule { blocks: old.blocks, nodes: code });
}

impl<'w> Assigner<'_, 'w> {
    fn block(&mut self, index: BlockIndex, nodes: &[NodeId], jump_positions: &Table<BlockIndex, usize>) {
        let block = self.cfg.block(index);
        self.code[block].reserve(nodes.len() + 4);
        self.enter(index);
        for &node in nodes {
            self.position += 2;
            self.graph.move_to(node);
            self.node(node);
        }
        for &header in self.cfg.successors(index).iter().filter(|&&successor| successor <= index) {
            let registers: Moves = self
                .plan
                .entering(header)
                .map(|id| self.first_versions[id.index()])
                .map(|phi| (phi, self.register(phi)))
                .collect();
            let mut arriving = Vec::with_capacity(registers.len());
            self.cross_edge(header, jump_positions[index], &registers, &mut arriving);
            for (&(phi, _), version) in registers.iter().zip(arriving) {
                self.graph.set_input(phi, jump_positions[index], version);
            }
        }
    }

    /// Puts the block's first segments in their homes, and lets the edges from earlier blocks bring them there.
    fn enter(&mut self, index: BlockIndex) {
        let (block, plan) = (self.cfg.block(index), self.plan);
        self.position = plan.blocks[index.index()].head;
        self.occupied = plan.entering(index).filter_map(|id| self.homes.of[id.index()]).collect();
        let mut registers = std::mem::take(&mut self.expected);
        registers.clear();
        for id in plan.entering(index) {
            let register = self.homes.of[id.index()].unwrap_or_else(|| self.pick(id, RegisterSet::EMPTY));
            self.occupied |= register.into();
            registers.push((plan[id].value, register));
        }
        let edges = self.cfg.predecessors(index);
        for &phi in &plan.slot_phis[index] {
            self.slots.single[phi] = Some(self.graph.phi(block, Mode::Memory, &vec![block; edges.len()]));
        }
        // Edge after edge, the version in each register. The block stands in for those that come over back edges.
        let mut arriving = std::mem::take(&mut self.arriving);
        arriving.clear();
        for (position, &source) in edges.iter().enumerate() {
            if source < index {
                self.cross_edge(index, position, &registers, &mut arriving);
            } else {
                arriving.resize(arriving.len() + registers.len(), block);
            }
        }
        let has_phis = self.graph.phis(block).next().is_some();
        for (number, (id, &(value, register))) in plan.entering(index).zip(&registers).enumerate() {
            let inputs = (0..edges.len()).map(|position| arriving[position * registers.len() + number]);
            let version = if has_phis && is_phi_of(self.graph, value, block) {
                inputs.enumerate().for_each(|(position, input)| self.graph.set_input(value, position, input));
                value
            } else if inputs.clone().skip(1).all(|input| input == arriving[number]) {
                arriving[number]
            } else {
                self.graph.phi(block, self.graph.mode(value), &inputs.collect::<SmallVec<[NodeId; 4]>>())
            };
            self.first_versions[id.index()] = version;
            self.begin(id, version, register);
        }
        (self.expected, self.arriving) = (registers, arriving);
        self.graph.move_to(block);
        plan.entering(index).for_each(|id| self.settle(id));
    }

    /// Builds the code of an edge, and appends the version in each of the registers that the block expects.
    fn cross_edge(
        &mut self,
        index: BlockIndex,
        position: usize,
        registers: &[(NodeId, Register)],
        arriving: &mut Vec<NodeId>,
    ) {
        let first = arriving.len();
        let transfers = self.plan.transfers(index, position);
        for (&transfer, &(_, register)) in transfers.iter().zip(registers) {
            match transfer {
                Transfer::Register { from: Some(from), .. } if self.register_of(from) == register => {
                    arriving.push(self.versions[from.index()]);
                }
                _ => break,
            }
        }
        // Most edges need no code.
        if arriving.len() - first == transfers.len() {
            return;
        }
        arriving.truncate(first);
        let source = self.cfg.block(self.cfg.predecessors(index)[position]);
        let terminator = self.graph.terminator(source);
        self.graph.move_to(terminator);
        if self.graph.has(terminator, OpFlags::FORKING) {
            self.graph.cursor.block = self.cfg.block(index);
        }
        let (mut moves, mut arrivals) = (Moves::new(), SmallVec::<[_; 16]>::new());
        for &transfer in transfers {
            match transfer {
                Transfer::Save { from } if self.plan.spilled_at_definition.contains(self.plan[from].value) => {}
                Transfer::Save { from } => self.spill(from),
                Transfer::Slot { value, from, phi } => self.feed_slot_phi(phi, position, value, from),
                Transfer::Register { value, from, .. } => {
                    let register = registers[arrivals.len()].1;
                    moves.extend(from.map(|from| (self.versions[from.index()], register)));
                    arrivals.push(from.is_none().then_some((value, register)));
                }
            }
        }
        let mut moved = self.carriers().move_all(&moves).into_iter();
        let arrive = |reload: Option<_>| match reload {
            Some((value, register)) => self.reload(value, register),
            None => moved.next().expect("each move has a result"),
        };
        arriving.extend(arrivals.into_iter().map(arrive));
    }

    fn feed_slot_phi(&mut self, phi: NodeId, position: usize, value: NodeId, from: Option<SegmentId>) {
        let slot_phi = self.slots.single[phi].expect("the block has been entered");
        // The value may be another phi of the block, whose slot then still holds the last iteration's.
        match from.filter(|&from| !self.plan[from].saved && !self.plan.spilled_at_definition.contains(value)) {
            Some(from) => {
                let version = self.versions[from.index()];
                let slot = self.carriers().spill(version);
                self.graph.set_input(slot_phi, position, slot);
            }
            None => self.read_slot(slot_phi, position, value),
        }
    }

    fn node(&mut self, node: NodeId) {
        while let Some(id) = self.segment_at(self.position) {
            let register = self.pick(id, RegisterSet::EMPTY);
            let version = self.reload(self.plan[id].value, register);
            self.begin(id, version, register);
        }
        let mut inputs: SmallVec<[(usize, SegmentId); 8]> = SmallVec::new();
        for (position, value) in self.graph.inputs(node).enumerate() {
            if self.graph.mode(value).is_data() {
                inputs.push((position, self.segment_of[value]));
            }
        }
        let convention = Convention::of(self.graph, node);
        let blocked = convention.as_ref().map_or(RegisterSet::EMPTY, Convention::blocked);
        let tied = is_tied(self.graph, node).then_some(self.next_segment);
        if tied
            .is_some_and(|result| can_swap(self.graph, node) && self.is_better_donor(inputs[1].1, inputs[0].1, result))
        {
            (inputs[0].1, inputs[1].1) = (inputs[1].1, inputs[0].1);
        }
        match &convention {
            Some(convention) => self.meet(convention, node, &inputs),
            None => {
                for &(position, id) in inputs.iter() {
                    if self.graph.input(node, position) != self.versions[id.index()] {
                        self.graph.set_input(node, position, self.versions[id.index()]);
                    }
                }
            }
        }
        let overwritten = tied.map(|result| self.overwritable(node, inputs[0].1, result, blocked));
        for &(_, id) in &inputs {
            if self.dies(id) {
                self.release(id);
            }
        }
        let is_terminator = self.graph.has(node, OpFlags::CFOPCODE);
        if !is_terminator {
            self.code[self.graph.cursor.block].push(node);
        }
        let first = self.next_segment.0;
        for &result in results(self.graph, node).iter() {
            let id = self.next_segment;
            let fixed = convention.as_ref().and_then(|convention| convention.output(self.graph, result));
            let register = fixed.or(overwritten).unwrap_or_else(|| self.pick(id, blocked));
            self.begin(id, result, register);
        }
        let defined = (first..self.next_segment.0).map(SegmentId);
        if self.graph.mode(node) == Mode::Tuple && !is_terminator {
            self.go_home(defined.clone());
        }
        defined.for_each(|id| self.settle(id));
    }

    /// The next segment, if it starts at this position.
    fn segment_at(&self, position: Position) -> Option<SegmentId> {
        Some(self.next_segment)
            .filter(|id| self.plan.segments.get(id.index()).is_some_and(|segment| segment.start == position))
    }

    fn dies(&self, id: SegmentId) -> bool {
        self.plan[id].end == self.position + 1
    }

    fn is_better_donor(&self, this: SegmentId, other: SegmentId, result: SegmentId) -> bool {
        self.dies(this) && (!self.dies(other) || self.homes.of[result.index()] == Some(self.register_of(this)))
    }

    /// The register for a result that overwrites the first input, which is copied there if need be.
    fn overwritable(&mut self, node: NodeId, input: SegmentId, result: SegmentId, blocked: RegisterSet) -> Register {
        let home_is_free = self.homes.of[result.index()].is_some_and(|home| !(self.occupied | blocked).contains(home));
        if self.dies(input) && !home_is_free {
            return self.register_of(input);
        }
        let register = self.pick(result, blocked);
        let version = self.versions[input.index()];
        let copy = self.carriers().move_all(&[(version, register)])[0];
        self.graph.set_input(node, 0, copy);
        register
    }

    /// Moves fixed inputs to their registers, and whatever must survive out of the way.
    fn meet(&mut self, convention: &Convention, node: NodeId, inputs: &[(usize, SegmentId)]) {
        let blocked = convention.blocked();
        let is_free_input =
            |id| inputs.iter().any(|&(position, input)| input == id && convention.input(position).is_none());
        let held = self.occupied.iter().map(|register| self.holders[usize::from(register.0)]);
        let survivors: SmallVec<[SegmentId; 16]> = held.filter(|&id| !self.dies(id) || is_free_input(id)).collect();
        let fixed =
            inputs.iter().filter_map(|&(position, id)| Some((self.versions[id.index()], convention.input(position)?)));
        let mut moves: Moves = fixed.collect();
        let fixed_count = moves.len();
        self.occupied = survivors.iter().map(|&id| self.register_of(id)).collect::<RegisterSet>() - blocked;
        let displaced: SmallVec<[SegmentId; 16]> =
            survivors.into_iter().filter(|&id| blocked.contains(self.register_of(id))).collect();
        for &id in &displaced {
            let register = self.pick(id, blocked);
            self.occupied |= register.into();
            moves.push((self.versions[id.index()], register));
        }
        let moved = self.carriers().move_all(&moves);
        displaced
            .iter()
            .zip(&moved[fixed_count..])
            .for_each(|(&id, &version)| self.hold(id, version, self.register(version)));
        let mut fixed = moved.into_iter();
        for &(position, id) in inputs {
            let version = convention.input(position).and_then(|_| fixed.next()).unwrap_or(self.versions[id.index()]);
            self.graph.set_input(node, position, version);
        }
    }

    /// Moves results from the registers that their node dictated to their homes, where those are free.
    fn go_home(&mut self, results: impl Iterator<Item = SegmentId>) {
        let away = results
            .filter(|&id| self.plan[id].end > self.position + 2)
            .filter_map(|id| Some((id, self.homes.of[id.index()]?)));
        let mut movers: SmallVec<[_; 16]> = away.filter(|&(id, home)| home != self.register_of(id)).collect();
        if movers.is_empty() {
            return;
        }
        loop {
            let staying = self.occupied - movers.iter().map(|&(id, _)| self.register_of(id)).collect();
            let Some(stuck) = movers.iter().position(|&(_, home)| staying.contains(home)) else { break };
            movers.remove(stuck);
        }
        let moves: Moves = movers.iter().map(|&(id, home)| (self.versions[id.index()], home)).collect();
        movers.iter().for_each(|&(id, _)| self.release(id));
        for (&(id, home), version) in movers.iter().zip(self.carriers().move_all(&moves)) {
            self.hold(id, version, home);
        }
    }

    /// A free register for a segment: its home, or the one that is nobody else's for longest.
    fn pick(&self, id: SegmentId, excluded: RegisterSet) -> Register {
        let segment = self.plan[id];
        let mut free =
            (self.allocatable & Class::of(self.graph.mode(segment.value)).registers()) - self.occupied - excluded;
        if let Some(home) = self.homes.of[id.index()].filter(|&home| free.contains(home)) {
            return home;
        }
        for position in (self.position.max(segment.start)..segment.reach).take(256) {
            let still_free = free - self.homes.taken[position as usize] - self.plan.blocked[position as usize];
            if !still_free.is_empty() {
                free = still_free;
            }
        }
        (free & RegisterSet::CALLER_SAVED).first().or(free.first()).expect("the spiller leaves enough registers")
    }

    fn register(&self, version: NodeId) -> Register {
        self.graph.register(version).expect("a version has a register")
    }

    fn register_of(&self, id: SegmentId) -> Register {
        self.registers[id.index()]
    }

    #[inline(always)]
    fn begin(&mut self, id: SegmentId, version: NodeId, register: Register) {
        self.graph.set_register(version, register);
        self.segment_of[self.plan[id].value] = id;
        self.next_segment = SegmentId(id.0 + 1);
        self.hold(id, version, register);
    }

    #[inline(always)]
    fn hold(&mut self, id: SegmentId, version: NodeId, register: Register) {
        (self.versions[id.index()], self.registers[id.index()]) = (version, register);
        self.holders[usize::from(register.0)] = id;
        self.occupied |= register.into();
    }

    fn release(&mut self, id: SegmentId) {
        let register = self.register_of(id);
        if self.holders[usize::from(register.0)] == id {
            self.occupied = self.occupied - register.into();
        }
    }

    /// Spills a segment that has just begun if the plan says so, and ends it if nothing uses it.
    #[inline(always)]
    fn settle(&mut self, id: SegmentId) {
        if self.plan[id].spills {
            self.spill(id);
        }
        if self.plan[id].end == self.plan[id].start + 1 {
            self.release(id);
        }
    }

    fn carriers(&mut self) -> Carriers<'_, 'w> {
        Carriers { code: &mut self.code[self.graph.cursor.block], graph: self.graph }
    }

    fn spill(&mut self, id: SegmentId) {
        let (value, version, block) = (self.plan[id].value, self.versions[id.index()], self.graph.cursor.block);
        let slot = self.carriers().spill(version);
        let slots = &mut self.slots;
        if self.plan.spilled_at_definition.contains(value) {
            slots.single[value] = Some(slot);
        } else {
            let variable = *slots.variables[value].get_or_insert_with(|| slots.ssa.variable(Mode::Memory));
            slots.ssa.write(variable, block, slot);
            slots.several.insert((value, block), slot);
        }
    }

    fn reload(&mut self, value: NodeId, register: Register) -> NodeId {
        if self.plan.rematerialized.contains(value) {
            return self.carriers().rematerialize(value, register);
        }
        // The block stands in for the slot.
        let (block, mode) = (self.graph.cursor.block, self.graph.mode(value));
        let reload = self.carriers().reload(block, mode, register);
        self.read_slot(reload, 0, value);
        reload
    }

    /// Gives a node a value's slot as an input, now or once it is known.
    fn read_slot(&mut self, user: NodeId, position: usize, value: NodeId) {
        let block = self.graph.cursor.block;
        match self.slots.single[value].or_else(|| self.slots.several.get(&(value, block)).copied()) {
            Some(slot) => self.graph.set_input(user, position, slot),
            None => self.slots.waiting.push((user, position, value, block)),
        }
    }
}
