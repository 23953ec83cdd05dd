//! Builds a stage's schedule from its passes. Around each pass stands the bookkeeping that no pass does by hand:
//! establishing the state that it requires, clearing the state that it does not preserve, hooks, timing and verifying.

use std::time::{Duration, Instant};

use bevy_ecs::{
    prelude::*,
    schedule::{ScheduleBuildSettings, SingleThreadedExecutor},
    system::BoxedSystem,
};

use super::table::{PLACEMENT, PROVIDERS};
use crate::ir::{Event, Graph, Pass, Placement, State};

/// What the bookkeeping keeps between systems.
#[derive(Resource, Default)]
pub struct Progress {
    /// The systems that read events, run after every pass.
    pub hooks: Option<Schedule>,
    /// Checks the graph after every pass, and fails it if something is wrong.
    pub verifier: Option<BoxedSystem>,
    /// How long each pass has taken, if that is wanted.
    pub timings: Option<Vec<(&'static str, Duration)>>,
    /// The count of edits at which each pass last changed nothing.
    settled: Vec<(&'static str, u64)>,
    /// The passes that have changed the graph in this stage.
    effective: Vec<&'static str>,
    on_demand: Vec<(&'static str, BoxedSystem)>,
}

/// A pass that has begun, and how the graph stood then.
#[derive(Clone, Copy)]
struct Running {
    pass: Pass,
    edits: u64,
    control_edits: u64,
    placement: Placement,
    since: Option<Instant>,
}

/// A schedule that runs on the worker's own thread.
pub fn new_schedule() -> Schedule {
    let mut schedule = Schedule::default();
    schedule.set_executor(SingleThreadedExecutor::new());
    schedule.set_build_settings(ScheduleBuildSettings { auto_insert_apply_deferred: false, ..Default::default() });
    schedule
}

/// The schedule that runs these passes in order.
pub fn stage_schedule(passes: impl IntoIterator<Item = Pass>) -> Schedule {
    let steps = passes.into_iter().map(|pass| {
        let mut system = None;
        let step = move |world: &mut World| {
            if is_due(world, &pass) {
                run(world, pass, &mut system);
            }
        };
        step.into_configs()
    });
    let mut schedule = new_schedule();
    schedule.add_systems(steps.fold(start_stage.into_configs(), |earlier, later| (earlier, later).chain()));
    schedule
}

fn start_stage(mut progress: ResMut<Progress>) {
    progress.settled.clear();
    progress.effective.clear();
}

/// Whether a pass has anything to do.
fn is_due(world: &mut World, pass: &Pass) -> bool {
    let Progress { effective, settled, .. } = world.resource::<Progress>();
    if !pass.follows.is_empty() && !pass.follows.iter().any(|name| effective.contains(name)) {
        return false;
    }
    let settled = settled.iter().rfind(|entry| entry.0 == pass.name).map(|entry| entry.1);
    Graph::of(world, |graph| {
        let constraints = pass.establishes & State::CONSTRAINTS;
        let is_settled = settled == Some(graph.edits()) && graph.state().contains(constraints);
        graph.set_state(graph.state() | constraints);
        graph.failure().is_none() && !graph.gate().is_cancelled() && !is_settled && (pass.applies)(graph)
    })
}

/// Makes ready for a pass. Returns nothing if the graph has failed on the way.
fn begin(world: &mut World, pass: Pass) -> Option<Running> {
    let look =
        |world: &mut World| Graph::of(world, |graph| (graph.state(), graph.placement(), graph.failure().is_some()));
    loop {
        let (state, placement, failed) = look(world);
        if failed {
            return None;
        }
        // Placing may split edges, so it comes before the analyses.
        let helper = if pass.needs_placement && placement == Placement::Floating {
            &PLACEMENT
        } else if state.contains(pass.requires) {
            break;
        } else {
            let missing = pass.requires - state;
            PROVIDERS
                .iter()
                .find(|provider| provider.establishes.intersects(missing))
                .expect("each property has a provider")
        };
        run_on_demand(world, *helper);
    }
    let since = world.resource::<Progress>().timings.is_some().then(Instant::now);
    Graph::of(world, |graph| {
        let placement = graph.placement();
        if placement == Placement::Placed && !pass.needs_placement && !pass.keeps_placement {
            graph.set_placement(Placement::Floating);
        }
        if !(pass.requires | pass.preserves).contains(State::CONSISTENT_OUT_EDGES) {
            graph.set_state(graph.state() - State::CONSISTENT_OUT_EDGES);
        }
        graph.gate().pass = pass.name;
        graph.announce(Event::PassStart { pass: pass.name });
        Some(Running { pass, edits: graph.edits(), control_edits: graph.control_edits(), placement, since })
    })
}

/// Runs a pass. Its system is made on first use, since a small unit needs few of them.
fn run(world: &mut World, pass: Pass, system: &mut Option<BoxedSystem>) {
    let Some(running) = begin(world, pass) else { return };
    let system = system.get_or_insert_with(|| {
        let mut system = (pass.system)();
        system.initialize(world);
        system
    });
    system.run((), world).expect("the world has what every pass needs");
    end(world, running);
}

fn run_on_demand(world: &mut World, pass: Pass) {
    let systems = &mut world.resource_mut::<Progress>().into_inner().on_demand;
    let mut system = systems.iter().position(|entry| entry.0 == pass.name).map(|index| systems.swap_remove(index).1);
    run(world, pass, &mut system);
    world.resource_mut::<Progress>().on_demand.extend(system.map(|system| (pass.name, system)));
}

fn end(world: &mut World, Running { pass, edits, control_edits, placement, since }: Running) {
    let changed = Graph::of(world, |graph| {
        let changed = graph.edits() != edits;
        let mut kept = State::CONSTRAINTS | pass.preserves;
        if !changed {
            kept = State::all();
        } else if graph.control_edits() == control_edits {
            kept |= State::CONTROL_FLOW;
        }
        graph.set_state(graph.state() & kept | pass.establishes);
        if placement == Placement::Placed && graph.placement() != Placement::Scheduled && !pass.keeps_placement {
            graph.set_placement(if changed { Placement::Floating } else { Placement::Placed });
        }
        graph.announce(Event::PassEnd { pass: pass.name, changed });
        changed
    });
    let mut progress = world.resource_mut::<Progress>();
    progress.effective.extend(changed.then_some(pass.name));
    if !changed && (pass.establishes - State::CONSTRAINTS).is_empty() {
        progress.settled.push((pass.name, edits));
    }
    if let Some((timings, since)) = progress.timings.as_mut().zip(since) {
        add_time(timings, pass.name, since.elapsed());
    }
    after_pass(world);
}

/// Adds to a pass's total.
pub fn add_time(timings: &mut Vec<(&'static str, Duration)>, pass: &'static str, time: Duration) {
    match timings.iter_mut().find(|entry| entry.0 == pass) {
        Some(entry) => entry.1 += time,
        None => timings.push((pass, time)),
    }
}

/// Runs the verifier and the hooks.
pub fn after_pass(world: &mut World) {
    if let Some(mut verifier) = world.resource_mut::<Progress>().verifier.take() {
        verifier.run((), world).expect("the world has what the verifier needs");
        world.resource_mut::<Progress>().verifier = Some(verifier);
    }
    if !world.resource::<Messages<Event>>().is_empty() {
        if let Some(mut hooks) = world.resource_mut::<Progress>().hooks.take() {
            hooks.run(world);
            world.resource_mut::<Progress>().hooks = Some(hooks);
        }
        world.resource_mut::<Messages<Event>>().clear();
    }
}
