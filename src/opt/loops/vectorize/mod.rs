//! Runs the trips of an innermost loop side by side in the lanes of vectors, after Allen and Kennedy, "Automatic
//! Translation of Fortran Programs to Vector Form" (1987).
//!
//! The [`body`] loses its branches and is [`widen`]ed into a [`plan`] for any number of lanes. Its [`cycles`] and
//! [`hazards`] say which numbers are allowed and in what [`order`] the steps run, and the [`cost`] model picks one. The
//! vector loops that are then [`emit`]ted go in front of the scalar loop. That stays, for the last few trips, or for all
//! of them if one of the [`checks`] fails.

mod accesses;
mod body;
mod checks;
mod cost;
mod cycles;
mod emit;
mod hazards;
mod idioms;
mod order;
mod plan;
mod ranges;
mod widen;

use bevy_ecs::system::Res;

use self::{
    body::Body,
    cost::{Model, Stage},
    hazards::Hazards,
    plan::Plan,
};
use super::{LOOPS, may_loop, shape::Shape};
use crate::{
    analysis::{
        alias::Aliases,
        frequency::{Frequencies, SELDOM},
        outs::Outs,
        variables::Variables,
    },
    editor::region::contents,
    ir::{Attributes, Graph, Obstacle, Pass, Reason, RewriteKind, system},
    opt::{memory::ALIASES, place::LoopAnalyses, vector_costs::Costs},
};

/// It takes loops whose trips can be counted, and whose only effects are plain stores.
pub const VECTORIZE: Pass = Pass::new("vectorize", "Runs the trips of array loops side by side", || system(vectorize))
    .costly()
    .requires(LOOPS.union(ALIASES))
    .may_need_placement()
    .only_if(|graph| {
        may_loop(graph) && !graph.header().attributes.intersects(Attributes::OPTIMIZE_SIZE | Attributes::COLD)
    });

const VECTORIZATION: Reason = Reason::new("vectorize", RewriteKind::Loop);

/// A loop, and the vector loops that are to take over its trips.
struct Vectorized<'a> {
    body: Body<'a>,
    plan: Plan,
    hazards: Hazards,
    stages: Vec<Stage>,
}

impl<'a> Vectorized<'a> {
    fn of(aliases: Aliases, outs: &Outs, frequencies: &Frequencies, shape: Shape<'a>) -> Result<Self, Obstacle> {
        let (graph, unless) = (aliases.graph, |holds: bool, fact| holds.then_some(()).ok_or(Obstacle::Fact(fact)));
        unless(frequencies.block(shape.preheader) >= SELDOM, "it seldom runs")?;
        let mut body = Body::of(graph, frequencies, shape)?;
        unless(body.bounds.iter().all(|bound| !bound.is_expected_to_leave(graph)), "it is expected to end at once")?;
        let widened = widen::widen(graph, outs, &mut body);
        let (mut plan, carried) = widened.ok_or(Obstacle::Fact("a value or an access of it has no vector form"))?;
        let carries_floats = carried.iter().any(|it| plan[it.current].lane.is_float());
        cycles::classify(&mut plan, &carried).ok_or(Obstacle::Fact(match carries_floats {
            true => "each trip depends on a floating-point value of the last; sums need -ffast-math or a pragma",
            false => "each trip depends on a value of the last, which is not a reduction",
        }))?;
        let hazards = Hazards::of(aliases, &body, &plan)?;
        let trips =
            body.most_trips().map(|trips| trips - u64::from(plan.reads_ahead || body.only_exit(graph).is_none()));
        let (costs, hints, level) = (Costs(graph.header().features), body.hints(graph), graph.level());
        let stages =
            Model { plan: &plan, hazards: &hazards, costs, trips, hints, level }.stages().ok_or_else(|| {
                Obstacle::Fact(match () {
                    _ if hints.most_lanes() == Some(1) => "a pragma forbids it",
                    _ if order::order(&plan, &hazards, 2).is_none() => {
                        "each trip depends on memory that the last accessed"
                    }
                    _ => "vector code would cost as much as the scalar loop",
                })
            })?;
        let vectorized = Vectorized { body, plan, hazards, stages };
        unless(vectorized.speculative_loads(graph).is_some(), "loads past its early exit might fault")?;
        Ok(vectorized)
    }
}

fn vectorize(mut graph: Graph, analyses: LoopAnalyses, (outs, variables): (Res<Outs>, Res<Variables>)) {
    let aliases = Aliases { graph: &graph, variables: &variables };
    let shapes = Shape::leaves(&analyses.cfg, &analyses.loops);
    let missed = |shape: Shape, obstacle| shape.missed(&graph, "vectorized", obstacle);
    let loops = Vec::from_iter(shapes.filter_map(|shape| {
        Vectorized::of(aliases, &outs, &analyses.frequencies, shape).map_err(|it| missed(shape, it)).ok()
    }));
    if loops.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &analyses.cfg);
    graph.build_use_lists(&analyses.cfg);
    // A plan may read what an earlier loop leaves, so it is carried out while that value is still the only one.
    for mut vectorized in loops.into_iter().rev() {
        let Shape { header, entry, .. } = vectorized.body.shape;
        let results = vectorized.results(&graph, &contents);
        graph.move_to(graph.input(header, entry));
        if let Some(checks) = vectorized.build_checks(&mut graph, results.is_some())
            && graph.allows(VECTORIZATION)
        {
            vectorized.emit(&mut graph, &checks, results);
        }
    }
}
