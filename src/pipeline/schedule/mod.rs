//! A stage's schedule. Each pass is a system in it, with the run condition that it is the next to have work.
//!
//! Each pass is piped into [`advance`], which does the bookkeeping that no pass does by hand and decides which pass is
//! next. Deciding for all passes there takes one borrow of the graph, where a condition of each would take one each.

mod boxed;
mod progress;
mod watchers;

use std::sync::Arc;

use bevy_ecs::{
    prelude::*,
    schedule::{ScheduleBuildSettings, SingleThreadedExecutor},
};

pub use watchers::{Watchers, after_pass, run_hooks};

use crate::ir::{ChangeSet, GraphAccess, Pass};
use boxed::Boxed;
use progress::{PassList, PassProgress, Step};

/// Ordering a chain of systems takes bevy quadratic time, so a long stage is several schedules of this length.
const PASSES_PER_SCHEDULE: usize = 8;

#[derive(Resource)]
struct Scheduling {
    /// The position of the pass that runs next, which is all that run conditions read. `None` once the stage is over.
    next_pass: Option<usize>,
    /// It is taken out of the world while it works, since analyses and hooks need all of that.
    scheduler: Option<Box<Scheduler>>,
}

struct Scheduler {
    progress: PassProgress,
    graph: GraphAccess,
    /// The systems of the passes that run on demand, each made when it is first needed.
    on_demand: Vec<Option<bevy_ecs::system::BoxedSystem>>,
}

/// A schedule that runs on the worker's own thread.
pub fn new_schedule() -> Schedule {
    let mut schedule = Schedule::default();
    schedule.set_executor(SingleThreadedExecutor::new());
    schedule.set_build_settings(ScheduleBuildSettings { auto_insert_apply_deferred: false, ..Default::default() });
    schedule
}

/// Gives a world what its schedules need.
pub fn prepare_for_schedules(world: &mut World, watchers: Watchers) {
    let on_demand = super::table::on_demand_passes().map(|_| None).collect();
    let scheduler = Scheduler { progress: PassProgress::default(), graph: GraphAccess::new(world), on_demand };
    world.insert_resource(Scheduling { next_pass: None, scheduler: Some(Box::new(scheduler)) });
    world.insert_resource(watchers);
}

/// Passes in order, for one world alone.
pub struct StageSchedule {
    passes: Arc<PassList>,
    /// Each is built when one of its passes first has work, which keeps a short process short.
    parts: Vec<Option<Schedule>>,
}

impl StageSchedule {
    /// `incoming` is what may wake a pass before any other has run.
    pub fn new(passes: impl IntoIterator<Item = Pass>, incoming: ChangeSet) -> StageSchedule {
        let passes = Arc::new(PassList::new(passes.into_iter().collect(), incoming));
        StageSchedule { parts: passes.all().chunks(PASSES_PER_SCHEDULE).map(|_| None).collect(), passes }
    }

    /// Whether it runs these passes.
    pub fn is_of(&self, passes: &[Pass]) -> bool {
        let identity = |pass: &Pass| (pass.name, pass.system as usize, pass.level, pass.requires, pass.preserves);
        self.passes.all().iter().map(identity).eq(passes.iter().map(identity))
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Takes the world's graph through the passes.
    pub fn run(&mut self, world: &mut World) {
        if self.is_empty() {
            return;
        }
        with_scheduler(world, |scheduler, world| scheduler.start(world, self.passes.clone()));
        while let Some(position) = world.resource::<Scheduling>().next_pass {
            let part = position / PASSES_PER_SCHEDULE;
            self.parts[part].get_or_insert_with(|| build_part(&self.passes, part)).run(world);
        }
    }
}

fn build_part(passes: &PassList, part: usize) -> Schedule {
    let passes = passes.all().iter().enumerate().skip(part * PASSES_PER_SCHEDULE).take(PASSES_PER_SCHEDULE);
    let systems = passes.map(|(position, pass)| Boxed((pass.system)()).pipe(advance).run_if(is_next(position)));
    let mut schedule = new_schedule();
    schedule.add_systems(systems.reduce(|earlier, later| (earlier, later).chain()).expect("a part has a pass"));
    schedule
}

fn is_next(position: usize) -> impl Fn(Res<Scheduling>) -> bool {
    move |scheduling| scheduling.next_pass == Some(position)
}

/// Ends the pass that has just run, and readies the graph for the next that has work.
fn advance(world: &mut World) {
    with_scheduler(world, |scheduler, world| {
        let step = scheduler.end_step(world);
        scheduler.establish_requirements(world, step)
    });
}

/// `work` gives the position of the next pass.
fn with_scheduler(world: &mut World, work: impl FnOnce(&mut Scheduler, &mut World) -> Option<usize>) {
    let mut scheduler = world.resource_mut::<Scheduling>().scheduler.take().expect("no pass runs a schedule");
    let next_pass = work(&mut scheduler, world);
    *world.resource_mut() = Scheduling { next_pass, scheduler: Some(scheduler) };
}

impl Scheduler {
    fn start(&mut self, world: &mut World, passes: Arc<PassList>) -> Option<usize> {
        self.progress.restart(passes, world.resource::<Watchers>());
        let step = self.graph.with(world, |graph| self.progress.begin_next(graph));
        self.establish_requirements(world, step)
    }

    /// Runs analyses and repairs until the next step is a pass of the stage.
    fn establish_requirements(&mut self, world: &mut World, mut step: Option<Step>) -> Option<usize> {
        loop {
            let index = match step? {
                Step::Listed(position) => return Some(position),
                Step::OnDemand(index) => index,
            };
            let system = self.on_demand[index].get_or_insert_with(|| {
                let mut system = (self.progress.running_pass().system)();
                system.initialize(world);
                system
            });
            system.run((), world).expect("the world has what every analysis needs");
            step = self.end_step(world);
        }
    }

    /// Ends the running step, lets the verifier and the hooks see it, and begins the next.
    fn end_step(&mut self, world: &mut World) -> Option<Step> {
        let progress = &mut self.progress;
        if let Some(time) = progress.elapsed() {
            world.resource_mut::<Watchers>().add_time(progress.running_pass().name, time);
        }
        if progress.is_watched {
            self.graph.with(world, |graph| progress.end(graph));
            after_pass(world);
            return self.graph.with(world, |graph| progress.begin_next(graph));
        }
        self.graph.with(world, |graph| {
            progress.end(graph);
            progress.begin_next(graph)
        })
    }
}
