//! The register that each segment prefers, after Braun, Mallon and Hack, "Preference-Guided Register Assignment" (2010).
//!
//! The segments of a value that edges connect form a web, and webs that moves connect form a chunk. Chunks choose in
//! order of weight. One that finds no good register for all of itself falls apart into webs, and a web into segments.

use std::ops::Range;

use super::{
    coalesce::{Groups, UnionFind},
    plan::{Plan, Position, SegmentId, Transfer},
};
use crate::{
    ir::{Cfg, Graph, Lists, Register},
    x86::{
        demands::frequency,
        registers::{Class, RegisterSet},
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
    graph: &'a Graph<'w>,
    plan: &'a Plan,
    homes: Homes,
    spans: &'a [Range<Position>],
    weights: Vec<f32>,
    /// The registers that some node needs while each segment lasts.
    blocked: Vec<RegisterSet>,
    /// For each position, the registers that hints ask for.
    wished: Vec<RegisterSet>,
    hints: Lists<u32, Register>,
    partners: Lists<u32, (u32, f32)>,
    webs: UnionFind,
    used: RegisterSet,
}

pub fn find_homes(graph: &Graph, cfg: &Cfg, plan: &Plan) -> Homes {
    let count = plan.segments.len();
    let spans: Vec<_> = plan.segments.iter().map(|segment| segment.start..segment.reach).collect();
    let mut webs = UnionFind::new(count);
    let mut pairs: Vec<_> = plan.affinities.iter().map(|&(a, b, weight)| (a.0, b.0, weight)).collect();
    let moves = pairs.clone();
    let runs = |id: SegmentId| frequency(graph, cfg.block(plan[id].block));
    for &transfer in plan.transfers.items() {
        if let Transfer::Register { value, from: Some(from), to } = transfer
            && value == plan[to].value
        {
            webs.join(from.0, to.0);
            pairs.push((from.0, to.0, runs(from).min(runs(to))));
        }
    }
    let mut chunks = Groups::new(&spans, webs.clone());
    chunks.coalesce(moves);

    let blocked_during = |(segment, span): (&super::plan::Segment, &Range<Position>)| {
        let positions = &plan.blocked[(span.start + u32::from(segment.is_fixed)) as usize..span.end as usize];
        positions.iter().fold(RegisterSet::EMPTY, |all, &blocked| all | blocked)
    };
    let mut chooser = Chooser {
        homes: Homes { of: vec![None; count], taken: vec![RegisterSet::EMPTY; plan.blocked.len()] },
        weights: (0..count as u32).map(|id| runs(SegmentId(id))).collect(),
        blocked: plan.segments.iter().zip(&spans).map(blocked_during).collect(),
        wished: wishes(plan),
        hints: Lists::group(count, plan.hints.iter().map(|&(id, register)| (id.0, register))),
        partners: Lists::group(count, pairs.iter().flat_map(|&(a, b, weight)| [(a, (b, weight)), (b, (a, weight))])),
        used: RegisterSet::CALLER_SAVED,
        spans: &spans,
        graph,
        plan,
        webs,
    };
    let mut order: Vec<_> = chunks
        .members
        .iter()
        .filter(|members| !members.is_empty())
        .map(|members| (chooser.priority(members), members))
        .collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1[0].cmp(&b.1[0])));
    order.into_iter().for_each(|(_, members)| chooser.choose(members, Grain::Chunk));
    chooser.homes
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
        members.iter().map(|&id| self.weights[id as usize]).sum()
    }

    fn positions(&self, id: u32) -> Range<usize> {
        self.spans[id as usize].start as usize..self.spans[id as usize].end as usize
    }

    fn choose(&mut self, members: &[u32], grain: Grain) {
        if let Some(register) = self.best_register(members, members.len() == 1) {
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
            let mut parts: Vec<Vec<u32>> =
                keyed.chunk_by(|a, b| a.0 == b.0).map(|part| part.iter().map(|entry| entry.1).collect()).collect();
            let weight = |part: &[u32]| part.iter().map(|&id| self.weights[id as usize]).sum::<f32>();
            parts.sort_by_cached_key(|part| std::cmp::Reverse(weight(part).to_bits()));
            parts.iter().for_each(|part| self.choose(part, finer));
        }
    }

    /// The cheapest register that is free throughout. Unless it is the last resort, one is refused that would have to
    /// be vacated about as often as the segments run.
    fn best_register(&self, members: &[u32], is_last_resort: bool) -> Option<Register> {
        let class = Class::of(self.graph.mode(self.plan[SegmentId(members[0])].value));
        let mut free = RegisterSet::allocatable(self.graph) & class.registers();
        let (mut costs, mut vacating, mut heaviest) = ([0.0f32; 16], [0.0f32; 16], 0.0f32);
        let slot = |register: Register| usize::from(register.0 % 16);
        for &id in members {
            let weight = self.weights[id as usize];
            let union =
                |sets: &[RegisterSet]| sets[self.positions(id)].iter().fold(RegisterSet::EMPTY, |all, &set| all | set);
            free = free - union(&self.homes.taken);
            if free.is_empty() {
                return None;
            }
            heaviest = heaviest.max(weight);
            let hints = &self.hints[id];
            let wished_by_others = union(&self.wished) - hints.iter().copied().collect();
            (self.blocked[id as usize] & free).iter().for_each(|register| vacating[slot(register)] += 2.0 * weight);
            (wished_by_others & free).iter().for_each(|register| costs[slot(register)] += 0.4 * weight);
            hints.iter().for_each(|&register| costs[slot(register)] -= weight);
            for &(partner, weight) in &self.partners[id] {
                self.homes.of[partner as usize].into_iter().for_each(|register| costs[slot(register)] -= weight);
            }
        }
        let cost = |&register: &Register| {
            // Even one that is in use is better left to values that live across calls.
            let callee_saved = match (self.used.contains(register), RegisterSet::CALLEE_SAVED.contains(register)) {
                (false, _) if vacating[slot(register)] == 0.0 && vacating.iter().any(|&cost| cost > 0.0) => {
                    1e-2 * heaviest.min(1.0)
                }
                (false, _) => FIRST_USE_OF_CALLEE_SAVED,
                (true, true) => 1e-3 * heaviest.min(1.0),
                (true, false) => 0.0,
            };
            costs[slot(register)] + vacating[slot(register)] + callee_saved
        };
        let best = free.iter().map(|register| (cost(&register), register)).min_by(|a, b| a.0.total_cmp(&b.0))?.1;
        (is_last_resort || vacating[slot(best)] <= heaviest / 2.0).then_some(best)
    }
}
