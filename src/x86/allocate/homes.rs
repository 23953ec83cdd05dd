//! The register that each segment prefers, after Braun, Mallon and Hack, "Preference-Guided Register Assignment" (2010).
//!
//! The segments of a value that edges connect form a web, and webs that moves connect form a chunk. Chunks choose in
//! order of weight. One that finds no good register for all of itself falls apart into webs, and a web into segments.

use std::{cell::OnceCell, ops::Range};

use super::{
    coalesce::{Groups, UnionFind, heaviest_first},
    plan::{Plan, Position, Segment, SegmentId, Transfer},
};
use crate::{
    ir::{Cfg, GraphView, Index, Lists, Register},
    x86::{
        frequency::frequency,
        registers::{Class, RegisterSet},
        shrink_wrap::Frameless,
    },
};

/// A push and a pop, per call.
const FIRST_USE_OF_CALLEE_SAVED: f32 = 2.0;
/// A hint keeps others away from its register for this many positions around it.
const HINT_REACH: u32 = 24;

/// No two segments that overlap have the same home.
pub struct Homes {
    pub of: Vec<Option<Register>>,
    /// For each position, the homes of the segments there.
    pub taken: Vec<RegisterSet>,
}

#[derive(Clone, Copy, PartialEq)]
enum Grain {
    Chunk,
    Web,
    Segment,
}

struct Chooser<'a, 'w> {
    graph: &'a GraphView<'w>,
    plan: &'a Plan,
    homes: Homes,
    spans: &'a [Range<Position>],
    weights: Vec<f32>,
    /// The registers that some node needs while each segment lasts.
    blocked: Vec<RegisterSet>,
    /// For each position, the registers that hints ask for.
    wished: Vec<RegisterSet>,
    hints: Lists<u32, Register>,
    /// The segments that moves connect each one with, and how often those run.
    partners: Lists<u32, (u32, f32)>,
    /// The segments that edges connect each one with. They matter only once a web has fallen apart.
    neighbours: OnceCell<Lists<u32, u32>>,
    webs: UnionFind,
    used: RegisterSet,
}

pub fn find_homes(graph: &GraphView, cfg: &Cfg, plan: &Plan) -> Homes {
    let count = plan.segments.len();
    let spans: Vec<_> = plan.segments.iter().map(|segment| segment.start..segment.reach).collect();
    let mut webs = UnionFind::new(count);
    continuations(plan).for_each(|(from, to)| webs.join(from, to));
    let moves: Vec<_> = plan.affinities.iter().map(|&(a, b, weight)| (a.0, b.0, weight)).collect();
    let mut chunks = Groups::new(&spans, &mut webs);
    chunks.coalesce(&moves);

    let runs: Vec<f32> = cfg.blocks().iter().map(|&block| frequency(graph, block)).collect();
    let blocked_during = |(segment, span): (&Segment, &Range<Position>)| {
        let positions = &plan.blocked[(span.start + u32::from(segment.is_fixed)) as usize..span.end as usize];
        positions.iter().fold(RegisterSet::EMPTY, |all, &blocked| all | blocked)
    };
    let mut chooser = Chooser {
        homes: Homes { of: vec![None; count], taken: vec![RegisterSet::EMPTY; plan.blocked.len()] },
        weights: plan.segments.iter().map(|segment| runs[segment.block.index()]).collect(),
        blocked: plan.segments.iter().zip(&spans).map(blocked_during).collect(),
        wished: wishes(plan),
        hints: Lists::group(count, plan.hints.iter().map(|&(id, register)| (id.0, register))),
        partners: Lists::group(count, moves.iter().flat_map(|&(a, b, weight)| [(a, (b, weight)), (b, (a, weight))])),
        neighbours: OnceCell::new(),
        used: RegisterSet::CALLER_SAVED,
        spans: &spans,
        graph,
        plan,
        webs,
    };
    let order = heaviest_first(chunks.iter().map(|members| (chooser.priority(members), members[0])));
    order.into_iter().for_each(|first| chooser.choose(chunks.around(first), Grain::Chunk));
    if chooser.used != RegisterSet::CALLER_SAVED
        && let Some(frameless) = Frameless::of(graph, cfg)
    {
        chooser.avoid_saved_registers(&chunks, &frameless);
    }
    chooser.homes
}

/// The pairs of segments in which one value crosses an edge.
fn continuations(plan: &Plan) -> impl Iterator<Item = (u32, u32)> + Clone {
    plan.transfers.items().iter().filter_map(|&transfer| match transfer {
        Transfer::Register { value, from: Some(from), to } if value == plan[to].value => Some((from.0, to.0)),
        _ => None,
    })
}

fn wishes(plan: &Plan) -> Vec<RegisterSet> {
    let mut wished = vec![RegisterSet::EMPTY; plan.blocked.len()];
    for &(id, register) in plan.hints.iter().filter(|hint| plan[hint.0].end - plan[hint.0].start <= HINT_REACH) {
        wished[plan[id].start as usize..plan[id].end as usize].iter_mut().for_each(|set| *set |= register.into());
    }
    wished
}

impl Chooser<'_, '_> {
    /// Chunks within one block that nothing constrains come last and in order, where a free register is easy to find.
    fn priority(&self, members: &[u32]) -> f32 {
        let block = |id: u32| self.plan[SegmentId(id)].block;
        let is_local = block(members[0]) == block(members[members.len() - 1]);
        if is_local && members.iter().all(|&id| self.blocked[id as usize].is_empty()) {
            return 0.0;
        }
        self.weight(members)
    }

    fn weight(&self, members: &[u32]) -> f32 {
        members.iter().map(|&id| self.weights[id as usize]).sum()
    }

    fn neighbours(&self, id: u32) -> &[u32] {
        let both_ways = continuations(self.plan).flat_map(|(from, to)| [(from, to), (to, from)]);
        &self.neighbours.get_or_init(|| Lists::group(self.spans.len(), both_ways))[id]
    }

    fn positions(&self, id: u32) -> Range<usize> {
        self.spans[id as usize].start as usize..self.spans[id as usize].end as usize
    }

    /// Finds other homes for what would be in a callee-saved register before that has been saved.
    fn avoid_saved_registers(&mut self, chunks: &Groups, frameless: &Frameless) {
        let is_early = |id: &u32| frameless.contains(self.plan[SegmentId(*id)].block);
        let is_saved = |id: &u32| self.homes.of[*id as usize].is_some_and(|it| RegisterSet::CALLEE_SAVED.contains(it));
        let moving =
            chunks.iter().map(|members| Vec::from_iter(members.iter().copied().filter(is_early).filter(is_saved)));
        let moving = Vec::from_iter(moving.filter(|members| !members.is_empty()));
        for &id in moving.iter().flatten() {
            let positions = self.positions(id);
            self.homes.of[id as usize] = None;
            self.homes.taken[positions].iter_mut().for_each(|set| *set |= RegisterSet::CALLEE_SAVED);
        }
        moving.iter().for_each(|members| self.choose(members, Grain::Chunk));
    }

    fn choose(&mut self, members: &[u32], grain: Grain) {
        if let Some(register) = self.best_register(members, grain) {
            self.used |= register.into();
            for &id in members {
                self.homes.of[id as usize] = Some(register);
                let positions = self.positions(id);
                self.homes.taken[positions].iter_mut().for_each(|set| *set |= register.into());
            }
        } else if members.len() > 1 {
            let finer = if grain == Grain::Chunk { Grain::Web } else { Grain::Segment };
            let mut keyed: Vec<_> =
                members.iter().map(|&id| (if finer == Grain::Web { self.webs.find(id) } else { id }, id)).collect();
            keyed.sort_unstable();
            let ids: Vec<u32> = keyed.iter().map(|entry| entry.1).collect();
            let mut rest = &ids[..];
            let parts: Vec<&[u32]> =
                keyed.chunk_by(|a, b| a.0 == b.0).filter_map(|part| rest.split_off(..part.len())).collect();
            let order = heaviest_first(parts.iter().map(|part| self.weight(part)).zip(0..));
            order.into_iter().for_each(|number| self.choose(parts[number as usize], finer));
        }
    }

    /// The cheapest register that is free throughout. While the segments can still be split up, one is refused that
    /// would have to be vacated about as often as they run.
    fn best_register(&self, members: &[u32], grain: Grain) -> Option<Register> {
        let class = Class::of(self.graph.mode(self.plan[SegmentId(members[0])].value));
        let mut free = RegisterSet::allocatable(self.graph) & class.registers();
        let (mut costs, mut vacating, mut heaviest) = ([0.0f32; 16], [0.0f32; 16], 0.0f32);
        let slot = |register: Register| usize::from(register.0 % 16);
        for &id in members {
            let weight = self.weights[id as usize];
            let sets = self.homes.taken[self.positions(id)].iter().zip(&self.wished[self.positions(id)]);
            let (taken, wished) = sets
                .fold(Default::default(), |(a, b): (RegisterSet, RegisterSet), (&taken, &wished)| {
                    (a | taken, b | wished)
                });
            free = free - taken;
            if free.is_empty() {
                return None;
            }
            heaviest = heaviest.max(weight);
            let hints = &self.hints[id];
            let wished_by_others = wished - hints.iter().copied().collect();
            (self.blocked[id as usize] & free).iter().for_each(|register| vacating[slot(register)] += 2.0 * weight);
            (wished_by_others & free).iter().for_each(|register| costs[slot(register)] += 0.4 * weight);
            hints.iter().for_each(|&register| costs[slot(register)] -= weight);
            let mut attract = |other: u32, weight: f32| {
                self.homes.of[other as usize].into_iter().for_each(|register| costs[slot(register)] -= weight);
            };
            self.partners[id].iter().for_each(|&(partner, weight)| attract(partner, weight));
            if grain == Grain::Segment {
                self.neighbours(id).iter().for_each(|&other| attract(other, weight.min(self.weights[other as usize])));
            }
        }
        let vacates_some = vacating != [0.0; 16];
        let cost = |&register: &Register| {
            // Even one that is in use is better left to values that live across calls.
            let callee_saved = match (self.used.contains(register), RegisterSet::CALLEE_SAVED.contains(register)) {
                (false, _) if vacating[slot(register)] == 0.0 && vacates_some => 1e-2 * heaviest.min(1.0),
                (false, _) => FIRST_USE_OF_CALLEE_SAVED,
                (true, true) => 1e-3 * heaviest.min(1.0),
                (true, false) => 0.0,
            };
            costs[slot(register)] + vacating[slot(register)] + callee_saved
        };
        let best =
            free.iter().map(|register| (cost(&register), register)).reduce(|a, b| if b.0 < a.0 { b } else { a })?.1;
        (members.len() == 1 || vacating[slot(best)] <= heaviest / 2.0).then_some(best)
    }
}
