//! Removes innermost loops that have no effect, are sure to end, and yield nothing that their last trip alone would not.

use bevy_ecs::system::Res;

use super::{
    LOOPS,
    evolution::Evolutions,
    may_loop,
    shape::{Shape, Test},
    trips::Bound,
    unroll::decide,
};
use crate::{
    analysis::{loops::Loops, outs::Outs},
    ir::{
        Attributes, Cfg, Graph, GraphView, NodeFlags, NodeId, NodeSet, Op, Pass, Reason, Relation, RewriteKind, State,
        system,
    },
};

/// It only makes the loop exit at its first test. Later clean-up removes the body.
pub const DEAD_LOOPS: Pass = Pass::new("dead-loops", "Removes loops that do nothing", || system(dead_loops))
    .requires(LOOPS.union(State::CONSISTENT_OUTS))
    .only_if(may_loop);

const DEAD_LOOP: Reason = Reason::new("dead-loop", RewriteKind::Loop);

const LAST_TRIP: Reason = Reason::new("last-trip", RewriteKind::Loop);

/// How many values are followed.
const MAX_VALUES: usize = 64;

fn dead_loops(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>, outs: Res<Outs>) {
    for shape in Shape::leaves(&cfg, &loops) {
        if let Some(test) = shape.bottom_test(&graph)
            && shape.exits().count() == 1
            && shape.effects(&graph).next().is_none()
            && (graph.header().attributes.contains(Attributes::MUST_PROGRESS) || ends(&graph, shape, test))
        {
            let is_dead = yields_nothing(&graph, &outs, shape) && graph.allows(DEAD_LOOP);
            if !is_dead && skip_to_last_trip(&mut graph, &outs, shape, test).is_none() {
                continue;
            }
            // The one trip that is left would pass for the last, but only the counters that are used know that.
            let is_stale = |graph: &GraphView, node| {
                graph.op(node) == Op::PHI && shape.holds(graph, node) && (is_dead || outs.users(node).next().is_none())
            };
            let stale: NodeSet = graph.assigned_nodes(is_stale);
            graph.forget_values_of(|node| stale.contains(node));
            decide(&mut graph, test.cond, !test.stays_if);
        }
    }
}

/// Lets a loop that carries nothing but counters begin with its last trip.
fn skip_to_last_trip(graph: &mut Graph, outs: &Outs, shape: Shape, test: Test) -> Option<()> {
    let mut evolutions = Evolutions::new(shape);
    let phis = graph.phis(shape.header).filter(|&phi| graph.mode(phi).is_data() && outs.users(phi).next().is_some());
    let counters: Vec<_> = phis.map(|phi| Some((phi, evolutions.certain(graph, phi)?))).collect::<Option<_>>()?;
    let bound = Bound::of(graph, &mut evolutions, test).filter(|bound| bound.is_exact() && graph.allows(LAST_TRIP))?;
    graph.move_to(graph.input(shape.header, shape.entry));
    let last = bound.build_passes(graph, &evolutions);
    for (phi, evolution) in counters {
        let value = evolutions.build_at(graph, &evolution, graph.mode(phi), last);
        graph.set_input(phi, shape.entry, value);
    }
    Some(())
}

/// Whether the loop is sure to end: its counter steps by one, or is not allowed to wrap.
fn ends(graph: &GraphView, shape: Shape, test: Test) -> bool {
    shape.counted(graph, test).is_some_and(|counted| {
        let bounded = NodeFlags::NO_SIGNED_WRAP | NodeFlags::NO_UNSIGNED_WRAP | NodeFlags::IN_BOUNDS;
        let meets_limit = counted.counter.step.abs() == 1 && !counted.relation.contains(Relation::EQUAL);
        graph.flags(counted.counter.next).intersects(bounded) || meets_limit && shape.is_invariant(graph, counted.limit)
    })
}

/// Whether no value that the loop computes is used after it. Every such value derives from a phi in the loop, so the
/// search starts at those.
fn yields_nothing(graph: &GraphView, outs: &Outs, shape: Shape) -> bool {
    let phis = shape.blocks().iter().flat_map(|&block| graph.phis(shape.cfg.block(block)));
    let mut values: Vec<NodeId> = phis.filter(|&phi| graph.mode(phi).is_data()).collect();
    let mut next = 0;
    while let Some(&value) = values.get(next) {
        next += 1;
        for user in outs.users(value) {
            if values.len() > MAX_VALUES || graph.is_pinned(graph.producer(user)) && !shape.holds(graph, user) {
                return false;
            }
            if graph.op(user) != Op::COND && !values.contains(&user) {
                values.push(user);
            }
        }
    }
    true
}
