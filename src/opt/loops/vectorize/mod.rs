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
    ir::{Attributes, Graph, Pass, Reason, RewriteKind, system},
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
    fn of(aliases: Aliases, outs: &Outs, frequencies: &Frequencies, shape: Shape<'a>) -> Option<Vectorized<'a>> {
        let graph = aliases.graph;
        (frequencies.block(shape.preheader) >= SELDOM).then_some(())?;
        let mut body = Body::of(graph, frequencies, shape)?;
        body.bounds.iter().all(|bound| !bound.is_expected_to_leave(graph)).then_some(())?;
        let (mut plan, carried) = widen::widen(graph, outs, &mut body)?;
        cycles::classify(&mut plan, &carried)?;
        let hazards = Hazards::of(aliases, &body, &plan)?;
        let trips =
            body.most_trips().map(|trips| trips - u64::from(plan.reads_ahead || body.only_exit(graph).is_none()));
        let stages = Model {
            plan: &plan,
            hazards: &hazards,
            costs: Costs(graph.header().features),
            trips,
            hints: body.hints(graph),
            level: graph.level(),
        }
        .stages()?;
        let vectorized = Vectorized { body, plan, hazards, stages };
        vectorized.speculative_loads(graph).is_some().then_some(vectorized)
    }
}

fn vectorize(mut graph: Graph, analyses: LoopAnalyses, (outs, variables): (Res<Outs>, Res<Variables>)) {
    let aliases = Aliases { graph: &graph, variables: &variables };
    let shapes = Shape::leaves(&analyses.cfg, &analyses.loops);
    let loops: Vec<_> =
        shapes.filter_map(|shape| Vectorized::of(aliases, &outs, &analyses.frequencies, shape)).collect();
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
