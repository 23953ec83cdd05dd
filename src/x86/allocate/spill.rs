//! Decides where each value is in a register, by Belady's rule: when there are too few, the value whose next use is
//! furthest goes. After Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009).

use bevy_ecs::system::{Res, ResMut};
use smallvec::SmallVec;

use super::{
    demote::demote,
    entry_set::EntrySets,
    is_optimizing,
    liveness::Liveness,
    next_use::{Distance, NEVER, NextUses, after, length},
    plan::{BlockPlan, Plan, Position, Segment, SegmentId},
    transfers::add_transfers,
};
use crate::{
    analysis::loops::Loops,
    ir::{BlockIndex, Cfg, Graph, GraphView, Index, Lists, NodeId, NodeSet, Op, Pass, State, system},
    x86::{
        demands::{Convention, can_swap, is_rematerializable, is_tied, results},
        frequency::frequency,
        ops,
        registers::{Class, RegisterSet},
    },
};

pub const SPILL: Pass = Pass::new("spill", "Decides which values are in registers where", || system(spill))
    .required()
    .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO))
    .only_if(is_optimizing);

/// An Add whose result is in another register is a `lea`, which is only a little worse.
const UNTIED_AFFINITY: f32 = 0.25;

struct Spiller<'a, 'w> {
    graph: &'a GraphView<'w>,
    plan: Plan,
    allocatable: RegisterSet,
    /// How many registers of each class those are.
    room: [usize; 2],
    block: BlockIndex,
    frequency: f32,
    position: Position,
    /// The distance from the block's head to the current node.
    travelled: Distance,
    /// The distance from the block's head to each value's next use, by node id.
    next: Vec<Distance>,
    /// What `next` becomes after each definition and use in the rest of the block, the nearest last.
    upcoming: Vec<Distance>,
    /// By class.
    residents: [Vec<SegmentId>; 2],
    /// By node id.
    segment_of: Vec<Option<SegmentId>>,
}

fn spill(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>, mut plan: ResMut<Plan>) {
    let mut live = Liveness::bounded(&graph, &cfg, |value| graph.mode(value).is_data());
    if !live.unfollowed.is_empty() {
        demote(&mut graph, &cfg, &live.unfollowed);
        live = Liveness::complete(&graph, &cfg, |value| graph.mode(value).is_data());
    }
    let next_uses = NextUses::new(&graph, &cfg, &loops, live.at_heads);
    let mut entry_sets = EntrySets::new(&graph, &cfg, &loops, &next_uses);
    let allocatable = RegisterSet::allocatable(&graph);
    let mut spiller = Spiller {
        graph: &graph,
        plan: Plan {
            rematerialized: find_rematerializable(&graph, &cfg),
            segments: Vec::with_capacity(graph.id_count() + next_uses.live.items().len().min(8 * cfg.blocks().len())),
            leaving: Lists::with_capacity(cfg.blocks().len(), 8 * cfg.blocks().len()),
            blocks: Vec::with_capacity(cfg.blocks().len()),
            blocked: Vec::with_capacity(4 * graph.id_count()),
            ..Plan::default()
        },
        allocatable,
        room: Class::ALL.map(|class| (allocatable & class.registers()).len()),
        block: BlockIndex::ENTRY,
        frequency: 1.0,
        position: 0,
        travelled: 0,
        next: vec![NEVER; graph.id_count()],
        upcoming: Vec::new(),
        residents: Default::default(),
        segment_of: vec![None; graph.id_count()],
    };
    for index in cfg.indices() {
        let block = cfg.block(index);
        (spiller.block, spiller.frequency, spiller.travelled) = (index, frequency(&graph, block), 0);
        spiller.look_ahead(block, &next_uses);
        spiller.enter(block, entry_sets.choose(index, &spiller.plan, &spiller.next));
        graph.schedule().nodes[block].iter().for_each(|&node| spiller.node(node));
        spiller.leave(&next_uses);
    }
    *plan = spiller.plan;
    add_transfers(&graph, &cfg, &next_uses.live, &mut plan);
}

/// A phi's input is left out: if the phi lives in a slot, there may be no register to compute the input in.
fn find_rematerializable(graph: &GraphView, cfg: &Cfg) -> NodeSet {
    let mut set = NodeSet::with_capacity(graph.id_count());
    let nodes = cfg.blocks().iter().flat_map(|&block| &graph.schedule().nodes[block]);
    nodes.filter(|&&node| is_rematerializable(graph, node)).for_each(|&node| _ = set.insert(node));
    cfg.blocks()
        .iter()
        .flat_map(|&block| graph.phis(block))
        .flat_map(|phi| graph.inputs(phi))
        .for_each(|input| _ = set.remove(input));
    set
}

impl Spiller<'_, '_> {
    fn look_ahead(&mut self, block: NodeId, next_uses: &NextUses) {
        let graph = self.graph;
        next_uses.note_uses_beyond(self.block, &mut self.next);
        let mut distance = next_uses.length(self.block);
        for &node in graph.schedule().nodes[block].iter().rev() {
            distance = distance.saturating_sub(length(graph, node));
            for &result in results(graph, node).iter().rev() {
                self.upcoming.push(std::mem::replace(&mut self.next[result.index()], NEVER));
            }
            for value in graph.inputs(node).rev().filter(|&value| graph.mode(value).is_data()) {
                self.upcoming.push(std::mem::replace(&mut self.next[value.index()], distance));
            }
        }
    }

    fn enter(&mut self, block: NodeId, in_registers: &[(NodeId, bool)]) {
        let first = self.plan.segments.len() as u32;
        for &(value, saved) in in_registers {
            self.open(value, self.position, saved);
        }
        self.plan.blocks.push(BlockPlan {
            head: self.position,
            entering: first..self.plan.segments.len() as u32,
            first_edge: 0,
        });
        self.plan.slot_phis.push(self.graph.phis(block).filter(|&phi| self.segment_of[phi.index()].is_none()));
        self.position += 2;
    }

    fn leave(&mut self, next_uses: &NextUses) {
        let Plan { segments, leaving, .. } = &mut self.plan;
        let (next, segment_of, end) = (&self.next[..], &mut self.segment_of[..], self.position + 1);
        let [general, sse] = &self.residents;
        leaving.push(general.iter().chain(sse).copied().filter(|id| {
            let segment = &mut segments[id.index()];
            segment_of[segment.value.index()] = None;
            let lives_on = next[segment.value.index()] != NEVER;
            if lives_on {
                (segment.end, segment.reach) = (end, end);
            }
            lives_on
        }));
        self.residents.iter_mut().for_each(Vec::clear);
        self.position += 2;
        self.plan.blocked.resize(self.position as usize, RegisterSet::EMPTY);
        next_uses.forget_uses_beyond(self.block, &mut self.next);
    }

    fn class(&self, value: NodeId) -> Class {
        Class::of(self.graph.mode(value))
    }

    #[inline(always)]
    fn open(&mut self, value: NodeId, start: Position, saved: bool) -> SegmentId {
        let id = SegmentId(self.plan.segments.len() as u32);
        let saved = saved || self.plan.rematerialized.contains(value);
        let (end, reach) = (start + 1, start + 1);
        self.plan.segments.push(Segment {
            value,
            block: self.block,
            start,
            end,
            reach,
            saved,
            spills: false,
            is_fixed: false,
        });
        self.residents[self.class(value) as usize].push(id);
        self.segment_of[value.index()] = Some(id);
        id
    }

    /// Ends a segment at its last use so far. If the value is still needed, it must be in its slot from then on.
    fn close(&mut self, id: SegmentId) {
        let Segment { value, saved, .. } = self.plan[id];
        if self.segment_of[value.index()].take().is_some() {
            self.plan[id].spills = !saved && self.next[value.index()] != NEVER;
            self.residents[self.class(value) as usize].retain(|&other| other != id);
        }
    }

    /// Closes the candidate whose next use is furthest, counting a use as further where a reload costs less.
    fn evict(&mut self, class: Class, is_candidate: impl Fn(SegmentId) -> bool) -> bool {
        let remoteness = |&id: &SegmentId| {
            let Segment { value, saved, .. } = self.plan[id];
            let weight = 2 + u64::from(saved) + 3 * u64::from(self.plan.rematerialized.contains(value));
            weight * u64::from(self.next[value.index()].saturating_sub(self.travelled))
        };
        let victim =
            self.residents[class as usize].iter().copied().filter(|&id| is_candidate(id)).max_by_key(remoteness);
        victim.inspect(|&id| self.close(id)).is_some()
    }

    fn node(&mut self, node: NodeId) {
        let graph = self.graph;
        let convention = Convention::of(graph, node);
        let (mut inputs, mut unfixed) = (SmallVec::new(), SmallVec::new());
        self.read_inputs(node, convention.as_ref(), &mut inputs, &mut unfixed);
        let (inputs, free_inputs): (&[SegmentId], &[SegmentId]) =
            (&inputs, if convention.is_some() { &unfixed } else { &inputs });
        let blocked = convention.as_ref().map_or(RegisterSet::EMPTY, Convention::blocked);
        let is_tied = is_tied(graph, node);
        // The inputs whose register a result may take over, if they die here.
        let donors = if is_tied { &inputs[..1 + usize::from(can_swap(graph, node))] } else { free_inputs };
        let free_result = graph.mode(node).is_data().then(|| self.class(node));
        if !blocked.is_empty() {
            for class in Class::ALL {
                self.make_room(class, blocked, free_inputs, (free_result == Some(class)).then_some(donors));
            }
        } else if let Some(class) = free_result.filter(|&class| self.is_full(class)) {
            self.make_room(class, blocked, free_inputs, Some(donors));
        }
        for &id in inputs {
            if self.next[self.plan[id].value.index()] == NEVER {
                self.close(id);
            }
        }
        if is_tied || !blocked.is_empty() {
            for &id in free_inputs.iter().filter(|id| !(is_tied && donors.contains(id))) {
                self.plan[id].reach = self.position + 2;
            }
        }
        for &result in results(graph, node).iter() {
            self.next[result.index()] = self.upcoming.pop().expect("every result was seen");
            let id = self.open(result, self.position + 1, false);
            if let Some(register) = convention.as_ref().and_then(|convention| convention.output(graph, result)) {
                self.plan[id].is_fixed = true;
                self.plan.hints.push((id, register));
            }
            self.note_affinities(node, id, if is_tied { donors } else { inputs }, is_tied);
            if self.next[result.index()] == NEVER {
                self.close(id);
            }
        }
        if !blocked.is_empty() {
            self.plan.blocked.resize(self.position as usize + 1, RegisterSet::EMPTY);
            self.plan.blocked.push(blocked);
        }
        self.position += 2;
        self.travelled = after(self.travelled, length(graph, node));
    }

    fn is_full(&self, class: Class) -> bool {
        self.residents[class as usize].len() >= self.room[class as usize]
    }

    /// Brings a node's inputs into registers, and lists their segments. Those for which a convention fixes no register
    /// are also listed as `unfixed`.
    #[inline(always)]
    fn read_inputs(
        &mut self,
        node: NodeId,
        convention: Option<&Convention>,
        inputs: &mut SmallVec<[SegmentId; 8]>,
        unfixed: &mut SmallVec<[SegmentId; 4]>,
    ) {
        let graph = self.graph;
        let values = || graph.inputs(node).enumerate().filter(|&(_, value)| graph.mode(value).is_data());
        for (position, value) in values() {
            let id = self.segment_of[value.index()].unwrap_or_else(|| {
                let class = self.class(value);
                if self.is_full(class) {
                    let in_use: SmallVec<[_; 8]> =
                        values().filter_map(|(_, value)| self.segment_of[value.index()]).collect();
                    self.evict(class, |id| !in_use.contains(&id));
                }
                self.open(value, self.position, true)
            });
            (self.plan[id].end, self.plan[id].reach) = (self.position + 1, self.position + 1);
            inputs.push(id);
            match convention.map(|convention| convention.input(position)) {
                Some(Some(register)) => self.plan.hints.push((id, register)),
                Some(None) => unfixed.push(id),
                None => {}
            }
        }
        for &id in inputs.iter() {
            self.next[self.plan[id].value.index()] = self.upcoming.pop().expect("every use was seen");
        }
    }

    /// Evicts until all that must lie outside the blocked registers fits there: the values that live on, the inputs
    /// that no register is fixed for, and a result that cannot take over the register of a dying donor.
    fn make_room(
        &mut self,
        class: Class,
        blocked: RegisterSet,
        free_inputs: &[SegmentId],
        donors: Option<&[SegmentId]>,
    ) {
        let room = ((self.allocatable - blocked) & class.registers()).len();
        if self.residents[class as usize].len() + free_inputs.len() + usize::from(donors.is_some()) <= room {
            return;
        }
        let mut free_inputs: SmallVec<[SegmentId; 4]> =
            free_inputs.iter().copied().filter(|&id| self.class(self.plan[id].value) == class).collect();
        free_inputs.sort_unstable();
        free_inputs.dedup();
        loop {
            let lives_on = |id: SegmentId| {
                self.segment_of[self.plan[id].value.index()] == Some(id)
                    && self.next[self.plan[id].value.index()] != NEVER
            };
            let others: SmallVec<[SegmentId; 16]> = self.residents[class as usize]
                .iter()
                .copied()
                .filter(|&id| lives_on(id) && !free_inputs.contains(&id))
                .collect();
            let needy = donors.filter(|donors| donors.iter().all(|&id| lives_on(id) || !free_inputs.contains(&id)));
            if others.len() + free_inputs.len() + usize::from(needy.is_some()) <= room
                || !self.evict(class, |id| others.contains(&id) || needy.is_some_and(|donors| donors.contains(&id)))
            {
                return;
            }
        }
    }

    fn note_affinities(&mut self, node: NodeId, result: SegmentId, inputs: &[SegmentId], is_tied: bool) {
        let weight = match self.graph.op(node) {
            _ if is_tied => 1.0,
            Op::COPY => 1.0,
            ops::ADD => UNTIED_AFFINITY,
            _ => return,
        };
        self.plan.affinities.extend(inputs.iter().map(|&input| (result, input, weight * self.frequency)));
    }
}
