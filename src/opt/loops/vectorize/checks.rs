//! Builds what is computed before a vector loop: how many trips it may take over, and the conditions for that.

use super::{
    Vectorized,
    accesses::within_variable,
    hazards::{Gap, Reach},
    plan::{Access, Cycle, Guard, Kind},
};
use crate::{
    ir::{Graph, GraphView, Mode, NodeId, Op, Relation},
    opt::loops::{
        bypass::open_conditions,
        evolution::{Assumption, Linear, multiple},
        trips::fewer,
    },
};

/// Where checks multiply by the number of trips, or lanes count them, any more are left to the scalar loop.
const MOST_TRIPS: u64 = i32::MAX as u64;

pub struct Checks {
    /// An `i64`.
    pub trips: NodeId,
    /// The first says that there are enough trips. None is a constant.
    pub conditions: Vec<NodeId>,
}

impl Vectorized<'_> {
    /// The loads that may be made for trips that would not make them. It fails if one is not within a known variable.
    pub(super) fn speculative_loads(&self, graph: &GraphView) -> Option<Vec<&Access>> {
        let order = &self.stages[0].order;
        let early = &order[..order.iter().position(|&id| self.plan[id].kind == Kind::Depart).unwrap_or(0)];
        let loads = self.plan.accesses.iter().filter(|it| it.guard == Guard::Speculated || early.contains(&it.step));
        loads.map(|load| within_variable(graph, &load.stream()?.address.start).map(|_| load)).collect()
    }

    /// Builds floating nodes only. It fails if a condition is known not to hold. If the vector loops cannot `finish`, the
    /// scalar loop keeps the trip on which it is left.
    pub(super) fn build_checks(&self, graph: &mut Graph, finishes: bool) -> Option<Checks> {
        let (body, plan, evolutions) = (&self.body, &self.plan, &self.body.evolutions);
        // What a later test or a conditional access reads may be poison where the scalar loop would not get to it.
        let has_branches = body.branches() > 1;
        let defined = |graph: &mut Graph, value| if has_branches { graph.apply(Op::FREEZE, value) } else { value };
        let mut trips = None;
        for bound in &body.bounds {
            let passes = bound.build_passes(graph, evolutions);
            let passes = defined(graph, passes);
            trips = Some(trips.map_or(passes, |trips| fewer(graph, trips, passes)));
        }
        let mut trips = graph.combine_with(Op::ADD, trips?, finishes.into());
        let has_long_check =
            has_branches && self.hazards.gaps.iter().any(|gap| gap.below.per_trip + gap.above.per_trip != 0);
        let speculative = self.speculative_loads(graph)?;
        if has_long_check
            || !speculative.is_empty()
            || plan.assumptions.iter().any(|it| matches!(it, Assumption::StaysInRange { .. }))
            || plan.cycles.iter().any(|cycle| matches!(cycle, Cycle::Selection(..)))
        {
            let most = graph.constant(Mode::I64, MOST_TRIPS.into());
            trips = fewer(graph, trips, most);
        }
        let last = graph.combine_with(Op::SUB, trips, 1);

        let fewest = graph.constant(Mode::I64, self.stages.last()?.trips().into());
        let mut conditions = vec![graph.compare(Relation::ABOVE_EQUAL, trips, fewest)];
        conditions.extend(plan.assumptions.iter().map(|&assumption| evolutions.build_check(graph, assumption, last)));
        conditions.extend(self.hazards.gaps.iter().map(|gap| self.is_wide_enough(graph, gap, last)));
        for stream in speculative.into_iter().filter_map(Access::stream) {
            let (size, offset) = within_variable(graph, &stream.address.start)?;
            let highest = graph.constant(Mode::I64, size.checked_sub(stream.size as u64)?.into());
            let (first, distance) =
                (evolutions.build(graph, &offset, Mode::I64), multiple(graph, last, stream.address.step));
            let ends = [first, graph.combine(Op::ADD, first, distance)];
            conditions.extend(ends.map(|end| graph.compare(Relation::BELOW_EQUAL, end, highest)));
        }
        let open = open_conditions(graph, conditions)?;
        Some(Checks { trips, conditions: open.into_iter().map(|condition| defined(graph, condition)).collect() })
    }

    /// One comparison without sign tests both ends of the forbidden distances.
    fn is_wide_enough(&self, graph: &mut Graph, gap: &Gap, last_trip: NodeId) -> NodeId {
        let fixed = |reach: Reach| reach.bytes + reach.per_lane * i64::from(self.stages[0].lanes - 1);
        let mut with_trips = |sum: Linear, per_trip| {
            let (sum, trips) =
                (self.body.evolutions.build(graph, &sum, Mode::I64), multiple(graph, last_trip, per_trip));
            graph.combine(Op::ADD, sum, trips)
        };
        let distance = with_trips(gap.distance.plus(&Linear::number(fixed(gap.below) - 1), 1), gap.below.per_trip);
        let forbidden = with_trips(
            Linear::number(fixed(gap.below) + fixed(gap.above) - 1),
            gap.below.per_trip + gap.above.per_trip,
        );
        graph.compare(Relation::ABOVE_EQUAL, distance, forbidden)
    }
}
