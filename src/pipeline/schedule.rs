//! Builds a stage's schedule from its passes. Around each pass stands the bookkeeping that no pass does by hand:
//! establishing the state that it requires, clearing the state that it does not preserve, hooks, timing and verifying.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use bevy_ecs::{
    prelude::*,
    schedule::{ScheduleBuildSettings, SingleThreadedExecutor},
    system::BoxedSystem,
};

use super::table::{PLACEMENT, PROVIDERS};
use crate::ir::{Attributes, Event, Graph, GraphAccess, Level, Occasion, Pass, Placement, State};

/// Ordering a chain of systems takes bevy quadratic time, so a long stage is several schedules of this length.
const PASSES_PER_SCHEDULE: usize = 8;

/// What watches the passes.
#[derive(Resource, Default)]
pub struct Progress {
    /// The systems that read events, run after every pass.
    pub hooks: Option<Schedule>,
    /// They read only events that name their pass, so once at the end of a stage is enough.
    pub hooks_can_wait: bool,
    /// Checks the graph after every pass, and fails it if something is wrong.
    pub verifier: Option<BoxedSystem>,
    /// How long each pass has taken, if that is wanted.
    pub timings: Option<Vec<(&'static str, Duration)>>,
    desk: Option<SharedDesk>,
}

/// What the steps of all of a world's schedules share. They keep it at hand, since most only find that they are not due.
#[derive(Clone)]
struct SharedDesk(Arc<Mutex<Desk>>);

struct Desk {
    agenda: Agenda,
    graph: GraphAccess,
}

impl SharedDesk {
    fn of(world: &mut World) -> SharedDesk {
        let known = world.resource::<Progress>().desk.clone();
        let desk = known.unwrap_or_else(|| {
            SharedDesk(Arc::new(Mutex::new(Desk { agenda: Agenda::default(), graph: GraphAccess::new(world) })))
        });
        world.resource_mut::<Progress>().desk.insert(desk).clone()
    }

    fn position_due(&self) -> Option<usize> {
        let agenda = &self.lock().agenda;
        agenda.running.map(|_| agenda.position)
    }

    fn lock(&self) -> MutexGuard<'_, Desk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How far a stage has got. Borrowing the graph is dear beside a pass that has little to do, so one borrow ends a
/// pass, skips those that are not due and begins the next.
#[derive(Default)]
struct Agenda {
    passes: Arc<[Pass]>,
    /// The pass that is running, or whose requirements are being established.
    position: usize,
    /// Whether that pass has asked for placement.
    has_asked: bool,
    running: Option<Running>,
    /// The passes that have run in this stage.
    done: Vec<Done>,
    first_control_edits: u64,
    /// The systems of [`helpers`], in their order.
    helper_systems: Vec<Option<BoxedSystem>>,
    is_watched: bool,
    is_timed: bool,
}

/// A pass that has run, and the counts of edits after it.
struct Done {
    name: &'static str,
    changed: bool,
    edits: u64,
    control_edits: u64,
}

/// A pass that has begun, and how the graph stood then.
#[derive(Clone, Copy)]
struct Running {
    /// Its index among the [`helpers`], if it runs on demand.
    helper: Option<usize>,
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

/// Passes in order, each a step of a schedule.
pub struct StageSchedule {
    passes: Arc<[Pass]>,
    parts: Vec<Schedule>,
    desk: SharedDesk,
}

impl StageSchedule {
    /// A schedule for one world alone.
    pub fn new(world: &mut World, passes: impl IntoIterator<Item = Pass>) -> StageSchedule {
        let (passes, desk): (Arc<[Pass]>, _) = (passes.into_iter().collect(), SharedDesk::of(world));
        let part = |first: usize| {
            let positions = first..passes.len().min(first + PASSES_PER_SCHEDULE);
            let steps = positions.map(|position| step(desk.clone(), position).into_configs());
            let mut schedule = new_schedule();
            schedule.add_systems(steps.reduce(|earlier, later| (earlier, later).chain()).expect("a part has a pass"));
            schedule
        };
        StageSchedule { parts: (0..passes.len()).step_by(PASSES_PER_SCHEDULE).map(part).collect(), passes, desk }
    }

    /// Takes the world's graph through the passes.
    pub fn run(&mut self, world: &mut World) {
        if !self.passes.is_empty() {
            self.desk.lock().start(world, self.passes.clone());
            // A part in which no pass is due is not even built.
            while let Some(position) = self.desk.position_due() {
                self.parts[position / PASSES_PER_SCHEDULE].run(world);
            }
        }
    }
}

/// The step for the pass at a position. If that is due, it runs what the pass requires and then the pass.
fn step(desk: SharedDesk, position: usize) -> impl FnMut(&mut World) {
    let mut own_system = None;
    move |world| {
        let desk = &mut *desk.lock();
        while let Some(running) = desk.agenda.running.filter(|_| desk.agenda.position == position) {
            let make = desk.agenda.pass(running).system;
            let system = running.helper.map_or(&mut own_system, |index| &mut desk.agenda.helper_systems[index]);
            // Systems are made on first use, since a small unit needs few of them.
            let system = system.get_or_insert_with(|| {
                let mut system = make();
                system.initialize(world);
                system
            });
            system.run((), world).expect("the world has what every pass needs");
            desk.move_on(world, running);
        }
    }
}

impl Desk {
    fn start(&mut self, world: &mut World, passes: Arc<[Pass]>) {
        let (agenda, progress) = (&mut self.agenda, world.resource::<Progress>());
        agenda.is_watched = progress.hooks.is_some() && !progress.hooks_can_wait || progress.verifier.is_some();
        agenda.is_timed = progress.timings.is_some();
        (agenda.passes, agenda.position, agenda.has_asked) = (passes, 0, false);
        agenda.done.clear();
        agenda.helper_systems.resize_with(helpers().count(), || None);
        self.graph.with(world, |graph| {
            agenda.first_control_edits = graph.control_edits();
            agenda.begin_next(graph, false);
        });
    }

    fn move_on(&mut self, world: &mut World, running: Running) {
        let (position, agenda) = (self.agenda.position, &mut self.agenda);
        if let Some(since) = running.since
            && let Some(timings) = &mut world.resource_mut::<Progress>().timings
        {
            add_time(timings, agenda.pass(running).name, since.elapsed());
        }
        self.graph.with(world, |graph| {
            agenda.end(graph, running);
            if !agenda.is_watched {
                agenda.begin_next(graph, agenda.position == position);
            }
        });
        if agenda.is_watched {
            after_pass(world);
            self.graph.with(world, |graph| agenda.begin_next(graph, agenda.position == position));
        }
    }
}

/// The passes that run on demand. Placing may split edges, so it comes before the analyses.
fn helpers() -> impl Iterator<Item = &'static Pass> {
    std::iter::once(&PLACEMENT).chain(PROVIDERS)
}

/// The helper that has to run before a pass can, with its index.
fn first_need(graph: &Graph, pass: &Pass, has_asked: bool) -> Option<(usize, &'static Pass)> {
    if pass.needs_placement && (has_asked || !pass.asks_for_placement) && graph.placement() == Placement::Floating {
        return helpers().enumerate().next();
    }
    let missing = pass.requires - graph.state();
    let provider = || helpers().enumerate().find(|(_, helper)| helper.establishes.intersects(missing));
    (!missing.is_empty()).then(|| provider().expect("each property has a provider"))
}

impl Agenda {
    fn pass(&self, running: Running) -> &Pass {
        running.helper.and_then(|index| helpers().nth(index)).unwrap_or(&self.passes[self.position])
    }

    /// Begins the next pass that has anything to do, or the first helper that it needs. `is_due` says that the pass at
    /// the present position is already known to.
    fn begin_next(&mut self, graph: &mut Graph, is_due: bool) {
        self.running = None;
        if graph.failure().is_some() || graph.gate().is_cancelled() {
            return;
        }
        let mut positions = self.position..self.passes.len();
        let Some(position) = positions.find(|&at| is_due || self.is_due(graph, &self.passes[at])) else { return };
        self.position = position;
        let (mut helper, mut pass) = (None, &self.passes[position]);
        while let Some((index, need)) = first_need(graph, pass, self.has_asked) {
            (helper, pass) = (Some(index), need);
        }
        let placement = graph.placement();
        if placement == Placement::Placed && !pass.needs_placement && !pass.keeps_placement {
            graph.set_placement(Placement::Floating);
        }
        if !(pass.requires | pass.preserves).contains(State::CONSISTENT_OUT_EDGES) {
            graph.set_state(graph.state() - State::CONSISTENT_OUT_EDGES);
        }
        graph.gate().pass = pass.name;
        graph.announce(Event::PassStart { pass: pass.name });
        let (edits, control_edits, since) = (graph.edits(), graph.control_edits(), self.is_timed.then(Instant::now));
        self.running = Some(Running { helper, edits, control_edits, placement, since });
    }

    /// Whether a pass has anything to do. Its constraints hold from here on even if it has not.
    fn is_due(&self, graph: &mut Graph, pass: &Pass) -> bool {
        let attributes = graph.header().attributes;
        if pass.is_finishing && attributes.contains(Attributes::UNFINISHED)
            || pass.level > Level::O0 && attributes.contains(Attributes::NO_OPTIMIZE)
        {
            return false;
        }
        let place = self.done.iter().rposition(|done| done.name == pass.name);
        let (last, since) = (place.map(|place| &self.done[place]), &self.done[place.unwrap_or(0)..]);
        let follows = |names: &[&str]| since.iter().any(|done| done.changed && names.contains(&done.name));
        let has_occasion = match pass.occasion {
            Occasion::Any => true,
            Occasion::After(names) => follows(names),
            Occasion::AgainAfter(names) => last.is_none() || follows(names),
            Occasion::ControlEdit => {
                graph.control_edits() != last.map_or(self.first_control_edits, |last| last.control_edits)
            }
        };
        if !has_occasion {
            return false;
        }
        let constraints = pass.establishes & State::CONSTRAINTS;
        let is_settled = last.is_some_and(|last| !last.changed && last.edits == graph.edits())
            && graph.state().contains(constraints);
        graph.set_state(graph.state() | constraints);
        !is_settled && (pass.applies)(graph)
    }

    fn end(&mut self, graph: &mut Graph, running: Running) {
        let &Pass { name, preserves, establishes, keeps_placement, .. } = self.pass(running);
        let changed = graph.edits() != running.edits;
        let mut kept = State::CONSTRAINTS | preserves;
        if !changed {
            kept = State::all();
        } else if graph.control_edits() == running.control_edits {
            kept |= State::CONTROL_FLOW;
        }
        graph.set_state(graph.state() & kept | establishes);
        if running.placement == Placement::Placed && graph.placement() != Placement::Scheduled && !keeps_placement {
            graph.set_placement(if changed { Placement::Floating } else { Placement::Placed });
        }
        graph.announce(Event::PassEnd { pass: name, changed });
        if running.helper.is_some() {
            return;
        }
        self.has_asked = graph.take_placement_request();
        if self.has_asked {
            return;
        }
        self.position += 1;
        self.done.push(Done { name, changed, edits: graph.edits(), control_edits: graph.control_edits() });
    }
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
    run_hooks(world);
}

/// Lets the hooks read the events so far.
pub fn run_hooks(world: &mut World) {
    if !world.resource::<Messages<Event>>().is_empty() {
        if let Some(mut hooks) = world.resource_mut::<Progress>().hooks.take() {
            hooks.run(world);
            world.resource_mut::<Progress>().hooks = Some(hooks);
        }
        world.resource_mut::<Messages<Event>>().clear();
    }
}
