//! Spreads the carried values over vectors before a vector loop, and folds them back into scalars after it.

use super::{Progress, round::Round, shuffles::pick};
use crate::{
    ir::{Conversion, Graph, Mode, NewNode, NodeId, Op, Relation, values::evaluate::float_of},
    opt::loops::vectorize::plan::{Combiner, Cycle, StepId},
};

/// The bits of the value that leaves an operation's other operand as it is.
fn identity(op: Op, lane: Mode) -> u128 {
    match op {
        Op::MUL => 1,
        Op::AND => lane.mask(),
        Op::FADD => 1 << (lane.bits() - 1),
        Op::FMUL => float_of(lane, 1).expect("lanes of floating point hold 1"),
        _ => 0,
    }
}

/// For each member of each cycle, the first vector of each part. The parts share a recurrence's.
pub(super) fn first_vectors(round: &mut Round, start: &Progress, parts: u32) -> Vec<Vec<NodeId>> {
    let (mut scalars, mut vectors) = (start.carried.iter().copied(), Vec::new());
    for cycle in &round.plan.cycles {
        for carried in cycle.members() {
            let lane = round.plan[carried.current].lane;
            let first = match (cycle, carried.phi.and_then(|_| scalars.next())) {
                (&Cycle::Reduction(_, Combiner::Op(op)), _) => round.graph.constant(lane, identity(op, lane)),
                (_, Some(scalar)) => scalar,
                (_, None) => round.graph.integer(lane, -1),
            };
            let (first, lanes) = (round.splat(first, lane), round.lanes);
            vectors.push(match *cycle {
                Cycle::Recurrence(_) => vec![first],
                Cycle::Progression(_, step) => {
                    (0..parts).map(|part| progressed(round, first, step, |lane| part * lanes + lane)).collect()
                }
                _ => vec![first; parts as usize],
            });
        }
    }
    vectors
}

/// A vector of a progression, with each lane some trips further on.
pub(super) fn progressed(round: &mut Round, vector: NodeId, step: StepId, trips: impl Fn(u32) -> u32) -> NodeId {
    let (mode, step) = (round.graph.mode(vector), round.value(step));
    let number = |lane| float_of(mode.lane(), trips(lane) as i32).expect("lanes of floating point hold small numbers");
    let trips = round.graph.constant_of_lanes(mode, number);
    let distance = round.graph.combine(Op::FMUL, step, trips);
    round.graph.combine(Op::FADD, vector, distance)
}

/// The values of the scalar loop's carried phis, from vectors that are listed as by [`first_vectors`].
pub(super) fn last_values(round: &mut Round, start: &Progress, mut vectors: &[Vec<NodeId>]) -> Vec<NodeId> {
    let (graph, mut scalars) = (&mut *round.graph, Vec::new());
    for cycle in &round.plan.cycles {
        let own;
        (own, vectors) = vectors.split_at(cycle.members().len());
        let (folded, lane) = match cycle {
            Cycle::Recurrence(_) => (own[0].clone(), round.lanes - 1),
            Cycle::Progression(..) => (own[0].clone(), 0),
            _ => (fold(graph, cycle, own, round.lanes), 0),
        };
        for (_, vector) in cycle.members().iter().zip(folded).filter(|(carried, _)| carried.phi.is_some()) {
            let first = start.carried[scalars.len()];
            let mut last = graph.extract(vector, lane);
            if let &Cycle::Reduction(_, Combiner::Op(op)) = cycle {
                let first = graph.bitcast(first, graph.mode(last));
                last = graph.combine(op, first, last);
            }
            scalars.push(graph.bitcast(last, graph.mode(first)));
        }
    }
    scalars
}

/// For each member of a cycle, a vector whose first lane stands for all lanes of all parts.
fn fold(graph: &mut Graph, cycle: &Cycle, members: &[Vec<NodeId>], mut lanes: u32) -> Vec<NodeId> {
    let part = |part: usize| Vec::from_iter(members.iter().map(|parts| parts[part]));
    let mut folded =
        (1..members[0].len()).fold(part(0), |folded, next| merge(graph, cycle, &folded, &part(next), lanes));
    while lanes > 1 {
        let halves = folded.iter().map(|&vector| match graph.mode(vector) {
            mode if mode.is_wide() => {
                (graph.subvector(vector, mode.half(), 0), graph.subvector(vector, mode.half(), 1))
            }
            _ => (vector, pick(graph, &[vector], lanes, lanes / 2..lanes)),
        });
        let (low, high): (Vec<NodeId>, Vec<NodeId>) = halves.unzip();
        lanes /= 2;
        folded = merge(graph, cycle, &low, &high, lanes);
    }
    folded
}

fn merge(graph: &mut Graph, cycle: &Cycle, old: &[NodeId], new: &[NodeId], lanes: u32) -> Vec<NodeId> {
    let mask_for = |graph: &mut Graph, mask, value| {
        let mode =
            Mode::holding(graph.mode(value).with_integer_lanes().lane(), lanes).expect("the value has this mode");
        let narrows = mode.lane().bits() < graph.mode(mask).lane().bits();
        graph.convert(if narrows { Conversion::Truncate } else { Conversion::SignExtend }, mask, mode)
    };
    let takes_over = match *cycle {
        Cycle::Reduction(_, Combiner::Op(op)) => return vec![graph.combine(op, old[0], new[0])],
        Cycle::Reduction(_, Combiner::Extreme(relation)) => graph.compare_lanes(relation, new[0], old[0]),
        Cycle::Selection(_, Some(relation)) => {
            // Among equal values the scalar loop keeps the first, unless an equal one takes over.
            let tie = if relation.contains(Relation::EQUAL) { Relation::GREATER } else { Relation::LESS };
            let wins_tie = graph.compare_lanes(tie, new[0], old[0]);
            let (wins_tie, is_tie) =
                (mask_for(graph, wins_tie, new[1]), graph.compare_lanes(Relation::EQUAL, new[1], old[1]));
            let (is_better, by_tie) = (
                graph.compare_lanes(relation - Relation::EQUAL, new[1], old[1]),
                graph.combine(Op::AND, is_tie, wins_tie),
            );
            graph.combine(Op::OR, is_better, by_tie)
        }
        _ => graph.compare_lanes(Relation::GREATER, new[0], old[0]),
    };
    let blend = |(&old, &new): (&NodeId, &NodeId)| {
        let mask = mask_for(graph, takes_over, old);
        graph.build(NewNode::new(Op::BLEND, graph.mode(old), &[mask, new, old]))
    };
    old.iter().zip(new).map(blend).collect()
}
