//! Which accesses must keep their order when trips run side by side, and what must be checked at run time for that.

use super::{
    body::Body,
    plan::{Access, Plan, StepId},
};
use crate::{
    analysis::alias::Aliases,
    ir::{Obstacle, Op},
    opt::loops::{dependence::Stream, evolution::Linear},
};

/// How many distances may have to be checked at run time.
const MAX_GAPS: usize = 12;

/// One step must come before another if their lanes include trips that are this far apart.
#[derive(Clone, Copy, Debug)]
pub struct Precedence {
    pub before: StepId,
    pub after: StepId,
    pub trips: u64,
    /// Whether the second is known to read what the first has written.
    pub is_flow: bool,
}

/// How far the forbidden distances reach in one direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    pub bytes: i64,
    /// For each lane after the first.
    pub per_lane: i64,
    /// For each trip after the first.
    pub per_trip: i64,
}

/// The distance between two arrays, which must not lie strictly between `-below` and `above`.
#[derive(Clone, Debug)]
pub struct Gap {
    pub distance: Linear,
    pub below: Reach,
    pub above: Reach,
}

#[derive(Default)]
pub struct Hazards {
    pub precedences: Vec<Precedence>,
    pub gaps: Vec<Gap>,
}

impl Hazards {
    /// It fails if two accesses may meet in ways that no cheap check rules out.
    pub fn of(aliases: Aliases, body: &Body, plan: &Plan) -> Result<Hazards, Obstacle> {
        let mut accesses: Vec<&Access> =
            plan.accesses.iter().filter(|it| aliases.graph.memory(it.node).is_some()).collect();
        accesses.sort_by_key(|access| access.order);
        let mut hazards = Hazards::default();
        for (position, second) in accesses.iter().enumerate() {
            for first in accesses[..position].iter().filter(|first| first.step != second.step) {
                let store = if aliases.graph.op(first.node) == Op::STORE { first } else { second };
                hazards.add(aliases, body, first, second).ok_or(Obstacle::Effect(store.node))?;
            }
        }
        (hazards.gaps.len() <= MAX_GAPS).then_some(hazards).ok_or(Obstacle::Fact("too many of its arrays may overlap"))
    }

    fn add(&mut self, aliases: Aliases, body: &Body, first: &Access, second: &Access) -> Option<()> {
        let [first_writes, second_writes] = [first, second].map(|access| aliases.graph.op(access.node) == Op::STORE);
        if !first_writes && !second_writes {
            return Some(());
        }
        let in_order = Precedence { before: first.step, after: second.step, trips: 0, is_flow: false };
        let streams = first.stream().zip(second.stream());
        if let Some(distances) = streams.and_then(|(first, second)| first.distances_to(second)) {
            let nearest = i64::from(!body.leads_to(first.order.0, second.order.0)).max(*distances.start());
            if distances.contains(&nearest) {
                self.precedences.push(Precedence { trips: nearest as u64, is_flow: !second_writes, ..in_order });
            }
            let nearest = (-1).min(*distances.end());
            if distances.contains(&nearest) {
                let (before, after, trips) = (second.step, first.step, nearest.unsigned_abs());
                self.precedences.push(Precedence { before, after, trips, is_flow: !first_writes });
            }
            return Some(());
        }
        let (a, b) = (aliases.location(first.node), aliases.location(second.node));
        if !aliases.may_share_memory(&a.of_any_type(), &b) {
            return Some(());
        }
        self.precedences.push(in_order);
        // A write may change the type of memory, so types only show that a read does not see an earlier write.
        if first_writes || aliases.may_share_memory(&a, &b) {
            let (first, second) = streams?;
            self.keep_apart(first, second)?;
        }
        Some(())
    }

    /// Streams with one stride may overlap, unless the second is ahead by less than a vector. Others must be disjoint.
    fn keep_apart(&mut self, first: &Stream, second: &Stream) -> Option<()> {
        let (step, other) = (first.address.step, second.address.step);
        let distance = second.address.start.plus(&first.address.start, -1);
        let constant = i64::from(i32::try_from(distance.constant).ok()?);
        let mut below = Reach { bytes: second.size + constant, ..Reach::default() };
        let mut above = Reach { bytes: first.size - constant, ..Reach::default() };
        if step != other {
            (below.per_trip, above.per_trip) = (other.max(0) + (-step).max(0), (-other).max(0) + step.max(0));
        } else if step > 0 {
            (below.bytes, above.per_lane) = (below.bytes - step, step);
        } else {
            (above.bytes, below.per_lane) = (above.bytes + step, -step);
        }
        let distance = distance.without_constant();
        let is_alike = |gap: &&mut Gap| {
            gap.distance.past(&distance) == Some(0)
                && (gap.below.per_trip, gap.above.per_trip) == (below.per_trip, above.per_trip)
        };
        match self.gaps.iter_mut().find(is_alike) {
            Some(gap) => {
                for (known, new) in [(&mut gap.below, below), (&mut gap.above, above)] {
                    (known.bytes, known.per_lane) = (known.bytes.max(new.bytes), known.per_lane.max(new.per_lane));
                }
            }
            None => self.gaps.push(Gap { distance, below, above }),
        }
        Some(())
    }
}
