//! One thread's world and schedules, which take one function through one stage at a time.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use bevy_ecs::{resource::Resource, schedule::IntoScheduleConfigs, world::World};
use firn_schema::{Bindings, Code, Function, Snapshot, SymbolId};

use super::{
    Options, SharedAdditions,
    hooks::{Counters, Hook, Trace},
    schedule::{StageSchedule, Watchers, after_pass, new_schedule, prepare_for_schedules, run_hooks},
    table::{RULE_SETS, Stage, VALUE_NUMBERING, prepare_world},
    verifier::verifier,
};
use crate::{
    ir::{
        Body, Cfg, ChangeSet, Facts, Graph, GraphWorld, Level, Occasion, Pass, Query, Registry, Revision, SlotMap,
        Subscriptions, UnitContext, snapshot_of,
    },
    profile::Profiler,
    x86,
};

/// How a worker compiles, and what it keeps notes on.
#[derive(Clone, Debug)]
pub struct Setup {
    pub additions: SharedAdditions,
    pub level: Level,
    /// Names of optional passes, rule sets and rules.
    pub disabled: Vec<String>,
    /// Values of pass options, by pass and option name.
    pub settings: Vec<(String, String, i64)>,
    pub profiler: Profiler,
    pub hooks: Vec<Hook>,
    /// Runs the verifier after every pass.
    pub verify: bool,
    pub time_passes: bool,
    /// Records what each stage reads from outside its function.
    pub record_facts: bool,
}

impl Default for Setup {
    fn default() -> Setup {
        Setup::plain(SharedAdditions::default())
    }
}

impl Setup {
    /// Every pass and rule, and no hook but the plugin's.
    pub fn plain(additions: SharedAdditions) -> Setup {
        let (level, disabled, settings, profiler, hooks, verify, time_passes, record_facts) = Default::default();
        Setup { additions, level, disabled, settings, profiler, hooks, verify, time_passes, record_facts }
    }

    fn enables(&self, name: &str, level: Level) -> bool {
        level == Level::O0 || level <= self.level && !self.disabled.iter().any(|disabled| disabled == name)
    }

    fn is(&self, occasion: Occasion) -> bool {
        match occasion {
            Occasion::Always => true,
            Occasion::Verifying => self.verify,
            Occasion::GeneratingProfile => matches!(self.profiler, Profiler::Generate { .. }),
            Occasion::UsingProfile => matches!(self.profiler, Profiler::Use(_)),
        }
    }

    /// Every op, and the rules that are in force.
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        x86::register_ops(&mut registry);
        self.additions.ops.iter().for_each(|&row| registry.register(row));
        registry.numbers_values = self.enables(VALUE_NUMBERING, Level::O1);
        let rules = RULE_SETS.iter().filter(|set| self.enables(set.name, set.level)).flat_map(|set| set.rules);
        rules.filter(|rule| self.enables(rule.reason.rule, Level::O1)).for_each(|rule| registry.add_rule(rule));
        registry
    }
}

/// One function to work on.
#[derive(Clone)]
pub struct Job {
    pub context: Arc<dyn UnitContext>,
    pub function: SymbolId,
    /// The gate allows no more than this many rewrites.
    pub rewrite_limit: Option<u64>,
    pub cancelled: Option<Arc<AtomicBool>>,
}

impl Job {
    /// A job that runs to its end.
    pub fn new(context: Arc<dyn UnitContext>, function: SymbolId) -> Job {
        Job { context, function, rewrite_limit: None, cancelled: None }
    }
}

/// What a stage made.
#[derive(Debug)]
pub struct Outcome<T = Function> {
    pub body: Body<T>,
    /// The output's slots in terms of the stage's own, which [`Facts::bindings`] turns into bindings after a replay.
    pub slots: SlotMap,
    /// What the stage read from outside, and the digest of the answers, if facts are recorded.
    pub queries: Vec<Query>,
    pub digest: Option<blake3::Hash>,
    /// How many optional rewrites passed the gate.
    pub rewrites: u64,
    /// What the built-in hooks have noted.
    pub counters: Counters,
    pub trace: Trace,
}

/// Why a stage made nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StageError {
    #[error("{0}")]
    Failed(String),
    #[error("cancelled")]
    Cancelled,
}

/// A world with its schedules. One that has panicked must not be used again.
pub struct Worker {
    graphs: GraphWorld,
    setup: Setup,
    schedules: [StageSchedule; Stage::ALL.len()],
    /// That of the last call of [`Worker::run_passes`].
    custom: Option<StageSchedule>,
}

impl Worker {
    /// A worker with the built-in ops and rules, and what a library user has added.
    pub fn new(mut setup: Setup) -> Worker {
        let additions = setup.additions.clone();
        setup.hooks.extend(&additions.hooks);
        let mut graphs = GraphWorld::with_components(setup.registry(), |world| {
            prepare_world(world);
            additions.preparations.iter().for_each(|prepare| prepare(world));
        });
        let mut watchers = Watchers {
            timings: setup.time_passes.then(Vec::new),
            verifier: setup.verify.then(|| verifier(&mut graphs.world)),
            hooks_can_wait: setup.hooks.iter().all(|hook| hook.subscriptions == Subscriptions::REWRITES),
            ..Watchers::default()
        };
        setup.hooks.iter().for_each(|hook| graphs.subscribe(hook.subscriptions));
        let systems = setup.hooks.iter().map(|hook| (hook.system)().into_configs());
        if let Some(in_order) = systems.reduce(|earlier, later| (earlier, later).chain()) {
            watchers.hooks.insert(new_schedule()).add_systems(in_order);
        }
        prepare_for_schedules(&mut graphs.world, watchers);
        graphs.world.init_resource::<Counters>();
        graphs.world.init_resource::<Trace>();
        graphs.world.init_resource::<x86::Emitted>();
        graphs.with(|graph| (graph.gate().settings, graph.gate().level) = (setup.settings.clone(), setup.level));
        graphs.world.insert_resource(setup.profiler.clone());
        let is_enabled = |pass: &Pass| setup.enables(pass.name, pass.level) && setup.is(pass.occasion);
        let schedule = |stage| {
            StageSchedule::new(
                additions.passes(stage).iter().copied().filter(is_enabled),
                Stage::incoming_changes(stage),
            )
        };
        Worker { graphs, schedules: Stage::ALL.map(schedule), custom: None, setup }
    }

    /// The `import` stage: `build` makes the graph, starting with [`Graph::begin`].
    pub fn import<E: From<StageError>>(
        &mut self,
        job: &Job,
        build: impl FnOnce(&mut Graph) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        self.load(job, &Bindings::default(), "import", build)?;
        self.run_stage(Stage::Import)?;
        Ok(self.freeze())
    }

    /// A stage from `simplify` to `allocate`. One that changes nothing hands its input on.
    pub fn run(&mut self, stage: Stage, job: &Job, input: &Body) -> Result<Outcome, StageError> {
        let has_columns = !self.setup.additions.columns.is_empty() || !input.snapshot.record().extensions.is_empty();
        let is_watched = self.world().resource::<Watchers>().see_each_pass();
        if self.schedules[stage as usize].is_empty() && !has_columns && !is_watched {
            self.load(job, &input.bindings, "thaw", |graph| graph.clear());
            self.check()?;
        } else {
            let thawed = self.thaw(job, input);
            self.run_stage(stage)?;
            if has_columns || self.graphs.with(|graph| graph.revision()) != thawed {
                return Ok(self.freeze());
            }
        }
        Ok(self.outcome(input.snapshot.clone(), SlotMap::identity(input.snapshot.record())))
    }

    /// Any passes in place of a stage's, whatever the level, and with none waiting to be woken.
    pub fn run_passes(&mut self, passes: &[Pass], job: &Job, input: &Body) -> Result<Outcome, StageError> {
        self.thaw(job, input);
        after_pass(&mut self.graphs.world);
        let build =
            || StageSchedule::new(passes.iter().map(|&pass| Pass { woken_by: None, ..pass }), ChangeSet::empty());
        let mut schedule = self.custom.take().filter(|schedule| schedule.is_of(passes)).unwrap_or_else(build);
        schedule.run(&mut self.graphs.world);
        self.custom = Some(schedule);
        self.check()?;
        Ok(self.freeze())
    }

    /// The `emit` stage.
    pub fn emit(&mut self, job: &Job, input: &Body) -> Result<Outcome<Code>, StageError> {
        self.thaw(job, input);
        self.run_stage(Stage::Emit)?;
        let code = self.take::<x86::Emitted>().0;
        let size = 2 * code.bytes.len();
        let snapshot = Snapshot::of_record(code, size);
        Ok(self.outcome(snapshot, SlotMap::identity(input.snapshot.record())))
    }

    /// Looks at a stored function as a graph.
    #[cfg(feature = "_internals")]
    pub fn inspect<R>(&mut self, job: &Job, body: &Body, look: impl FnOnce(&mut Graph) -> R) -> R {
        self.thaw(job, body);
        self.graphs.with(look)
    }

    /// The default options for this worker's passes and ops.
    pub(super) fn default_options(&self) -> Options {
        Options::with_additions(Default::default(), self.setup.additions.clone()).expect("the defaults name nothing")
    }

    /// The world, where a hook of one's own leaves its findings.
    pub fn world(&mut self) -> &mut World {
        &mut self.graphs.world
    }

    /// Adds or removes ops or rules, and tells the hooks.
    #[cfg(feature = "_internals")]
    pub fn edit_registry(&mut self, edit: impl FnOnce(&mut Registry)) {
        self.graphs.edit_registry(edit);
    }

    /// The time that each pass has taken since the last call.
    pub fn take_timings(&mut self) -> Vec<(&'static str, Duration)> {
        self.world().resource_mut::<Watchers>().timings.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn thaw(&mut self, job: &Job, input: &Body) -> Revision {
        self.load(job, &input.bindings, "thaw", |graph| {
            graph.thaw(input.snapshot.record());
            if input.snapshot.is_of_record() && !input.snapshot.record().scheduled {
                graph.assume_walk_order();
            }
            graph.revision()
        })
    }

    fn load<R>(&mut self, job: &Job, bindings: &Bindings, step: &'static str, fill: impl FnOnce(&mut Graph) -> R) -> R {
        let facts = Facts::new(job.context.clone(), job.function, bindings);
        let facts = if self.setup.record_facts { facts.recording() } else { facts };
        self.timed(step, |graph| {
            *graph.facts() = facts;
            let gate = graph.gate();
            (gate.pass, gate.limit, gate.cancelled) = (step, job.rewrite_limit, job.cancelled.clone());
            fill(graph)
        })
    }

    fn timed<R>(&mut self, step: &'static str, work: impl FnOnce(&mut Graph) -> R) -> R {
        let since = self.setup.time_passes.then(Instant::now);
        let result = self.graphs.with(work);
        since.into_iter().for_each(|since| self.world().resource_mut::<Watchers>().add_time(step, since.elapsed()));
        result
    }

    fn run_stage(&mut self, stage: Stage) -> Result<(), StageError> {
        after_pass(&mut self.graphs.world);
        self.schedules[stage as usize].run(&mut self.graphs.world);
        self.check()
    }

    fn check(&mut self) -> Result<(), StageError> {
        run_hooks(&mut self.graphs.world);
        let error = self.graphs.with(|graph| {
            let cancelled = graph.gate().is_cancelled().then_some(StageError::Cancelled);
            cancelled.or_else(|| graph.failure().map(|message| StageError::Failed(message.to_owned())))
        });
        error.map_or(Ok(()), |error| {
            let _ = (self.take::<Counters>(), self.take::<Trace>());
            Err(error)
        })
    }

    fn freeze(&mut self) -> Outcome {
        let mut cfg = self.take::<Cfg>();
        let additions = self.setup.additions.clone();
        let columns = Vec::from_iter(additions.columns.iter().map(|it| (&it.name, (it.read)(&mut self.graphs.world))));
        let (snapshot, slots) = self.timed("freeze", |graph| {
            graph.gate().pass = "freeze";
            let (mut function, slots) = graph.freeze_with(&mut cfg);
            function
                .extensions
                .extend(columns.iter().filter_map(|(name, values)| graph.extension(&cfg, name, |node| values[node])));
            (snapshot_of(function), slots)
        });
        *self.world().resource_mut() = cfg;
        after_pass(&mut self.graphs.world);
        self.outcome(snapshot, slots)
    }

    fn outcome<T>(&mut self, snapshot: Snapshot<T>, slots: SlotMap) -> Outcome<T> {
        let rewrites = self.graphs.with(|graph| graph.gate().count);
        let facts = self.world().resource::<Facts>();
        let body = Body { snapshot, bindings: facts.bindings(&slots).expect("the graph's slots are bound") };
        let (queries, digest) = (facts.queries().cloned().collect(), facts.digest());
        Outcome { body, slots, queries, digest, rewrites, counters: self.take(), trace: self.take() }
    }

    fn take<R: Resource<Mutability = bevy_ecs::component::Mutable> + Default>(&mut self) -> R {
        std::mem::take(&mut *self.world().resource_mut::<R>())
    }
}
