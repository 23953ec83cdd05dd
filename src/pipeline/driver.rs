//! Takes all of a unit's functions through one stage.

use std::{
    borrow::Borrow,
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use firn_schema::{Bindings, Code, Digest, Effort, FailureKind, Function, Snapshot, SymbolId, Unit};
use firn_store::Record;

use super::{
    CompileError, Compiler, Functions, Input, Member, Options, Report, UnitState,
    cache::{Cache, ImportLookup, Known},
    compiler::SetupKey,
    dependencies::{Dependencies, Metadata},
    error::isolate,
    frontend::Language,
    program::Program,
    reach,
    report::RuleCounts,
    summary::{Summary, summarize},
    table::{MERGE_TWINS, Stage},
    unit_facts::UnitFacts,
    whole_unit::UnitView,
    worker::{Job, Outcome, StageError, Worker},
};
use crate::{
    import::{Identities, Identity, ImportError, Module},
    ir::{Body, Graph, UnitContext},
};

/// Has a say before each function enters each stage, for bisection.
pub trait JobObserver: Send {
    /// May limit the job's rewrites, or prepare the worker's hooks.
    fn begin(&mut self, _worker: &mut Worker, _stage: Stage, _job: &mut Job) {}

    /// Hears how many rewrites the job made.
    fn end(&mut self, _worker: &mut Worker, _rewrites: u64) {}
}

impl JobObserver for () {}

/// The work on one unit.
pub(super) struct Driver<'a> {
    pub compiler: &'a Compiler,
    pub setup_key: SetupKey,
    /// What messages call the unit.
    pub name: &'a str,
    pub cancelled: Option<Arc<AtomicBool>>,
    pub cache: Option<Cache<'a>>,
    /// Takes the place of the threads' own workers.
    pub sole_worker: Option<Mutex<(&'a mut Worker, &'a mut dyn JobObserver)>>,
    /// Picks the functions that a stage works on.
    pub selection: fn(&UnitState, Stage) -> Vec<&Member>,
    report: Mutex<Report>,
}

/// A unit that has been through a stage.
pub(super) struct StageOutput {
    pub state: UnitState,
    pub effort: Effort,
    /// The functions for which no stored result held.
    pub computed: Vec<SymbolId>,
}

/// One function after a stage.
pub(super) struct Finished<T> {
    pub member: Member<T>,
    pub nodes: u32,
    pub rule_counts: RuleCounts,
    pub trace: String,
    pub reused: bool,
}

/// What a stage can make.
pub(super) trait Product: Record + Send + Sync + 'static {
    fn nodes(snapshot: &Snapshot<Self>) -> usize;
    fn summary(snapshot: &Snapshot<Self>) -> Option<Summary>;
    fn functions(members: Vec<Member<Self>>) -> Functions;
}

impl Product for Function {
    fn nodes(snapshot: &Snapshot<Self>) -> usize {
        snapshot.record().ops.len()
    }

    fn summary(snapshot: &Snapshot<Self>) -> Option<Summary> {
        Some(summarize(snapshot))
    }

    fn functions(members: Vec<Member>) -> Functions {
        Functions::Graphs(members)
    }
}

impl Product for Code {
    fn nodes(_: &Snapshot<Self>) -> usize {
        0
    }

    fn summary(_: &Snapshot<Self>) -> Option<Summary> {
        None
    }

    fn functions(members: Vec<Member<Code>>) -> Functions {
        Functions::Code(members)
    }
}

/// Why a worker made nothing.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Stage(#[from] StageError),
    #[error(transparent)]
    Import(#[from] ImportError),
}

/// One stage's view of the unit.
struct Step<T> {
    stage: Stage,
    context: Arc<dyn UnitContext>,
    inputs: Vec<StepInput>,
    /// For each input, the stored results that may hold. Without a store the list is empty, and no key is made.
    known: Vec<Known<T>>,
}

struct StepInput {
    symbol: SymbolId,
    size: usize,
    /// Taken when its turn comes, so that a unit is not in memory twice.
    body: Mutex<Option<Body>>,
}

impl<'a> Driver<'a> {
    pub fn new(compiler: &'a Compiler, options: &Options, name: &'a str, cache: Option<Cache<'a>>) -> Driver<'a> {
        let setup_key =
            SetupKey { options: options.clone(), instruments: compiler.instruments, stores: cache.is_some() };
        let (cancelled, sole_worker, report) = Default::default();
        Driver { compiler, setup_key, name, cancelled, cache, sole_worker, selection: UnitState::inputs_of, report }
    }

    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a step that concerns the unit as a whole, and notes its time.
    pub fn timed<R>(&self, stage: Stage, step: &'static str, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        if self.setup_key.instruments.time_passes {
            self.report().time(stage, [(step, start.elapsed())]);
        }
        result
    }

    /// The `import` stage. Firn's own text may be at a later one.
    pub fn import(&self, input: &Input) -> Result<StageOutput, CompileError> {
        Program::of(input).map_or_else(|| self.import_module(input), |program| self.import_program(program?))
    }

    pub fn import_module(&self, input: &Input) -> Result<StageOutput, CompileError> {
        let start = Instant::now();
        if input.is_firn() {
            let state = input.parse_firn(&self.setup_key.options)?;
            let effort = effort(state.graphs().len(), 0, start.elapsed());
            return Ok(StageOutput { state, effort, computed: Vec::new() });
        }
        let module = self.timed(Stage::Import, "parse", || Module::parse(&input.text));
        let mut module = module.map_err(|error| self.bad_input(&error))?;
        let (identified, module) = (self.merge_twins(&mut module)?, &module);
        let (unit, symbols) = (Arc::new(module.unit().clone()), module.functions());
        let context: Arc<dyn UnitContext> = Arc::new(UnitView::new(Stage::Import, unit.clone(), &[], None));
        let weight = |index: usize| module.text_size(symbols[index]);
        let stored = self.cache.as_ref().map(Cache::import_lookup).transpose()?;
        let stored = stored.map(|lookup| (lookup, Identities::of(module)));
        let import = |index: usize| {
            self.check_cancelled()?;
            let job = self.job(&context, symbols[index]);
            let parse = || self.timed(Stage::Import, "parse", || module.parse_function(job.function));
            // A function is parsed for its identity, or else only if no stored result holds.
            let mut parsed = None;
            let look_up = |(lookup, identities): &(ImportLookup, Identities)| {
                let identity = match identified.get(index) {
                    Some(Identity { digest, mentions }) => Identity { digest: *digest, mentions: mentions.clone() },
                    None => {
                        let parse = || parse().map_err(|error| self.bad_input(&error));
                        let parsed = parsed.insert(isolate(|| self.place(Stage::Import, &job), parse)?);
                        self.timed(Stage::Import, "keys", || identities.function(job.function, parsed))
                    }
                };
                let known = self.timed(Stage::Import, "store", || lookup.look_up(&identity))?;
                Ok::<_, CompileError>((identity.mentions, Some(known)))
            };
            let (mentions, known) = stored.as_ref().map(look_up).transpose()?.unwrap_or_default();
            let build = |graph: &mut Graph| {
                // A stored result then speaks of the same slots in any file.
                mentions.symbols.iter().for_each(|binding| _ = graph.bind(binding.clone()));
                mentions.scopes.iter().for_each(|&scope| _ = graph.bind_scope(scope));
                Ok(module.translate_function(job.function, parsed.map_or_else(parse, Ok)?, graph)?)
            };
            self.finish(Stage::Import, &job, &mentions, known.as_ref(), |worker, job| worker.import(job, build))
        };
        let finished = self.compiler.for_each(symbols.len(), |_| 0, weight, import).into_iter();
        Ok(self.gather(Stage::Import, unit, None, finished.collect::<Result<_, _>>()?, start))
    }

    /// Returns the identities of the functions that remain, or none if twins are not looked for.
    fn merge_twins(&self, module: &mut Module) -> Result<Vec<Identity>, CompileError> {
        let settings = self.setup_key.options.settings();
        if settings.level == 0 || settings.disabled.iter().any(|name| name == MERGE_TWINS) || !module.may_have_twins() {
            return Ok(Vec::new());
        }
        let (identities, symbols) = (Identities::of(module), module.functions());
        let identify = |index: usize| {
            self.check_cancelled()?;
            let identify = || {
                let parsed = self.timed(Stage::Import, "parse", || module.parse_function(symbols[index]));
                let parsed = parsed.map_err(|error| self.bad_input(&error))?;
                Ok(self.timed(Stage::Import, "keys", || identities.function(symbols[index], &parsed)))
            };
            isolate(|| self.place_of(Stage::Import, module.unit(), symbols[index]), identify)
        };
        let found = self.compiler.for_each(symbols.len(), |_| 0, |index| module.text_size(symbols[index]), identify);
        let mut found = found.into_iter().collect::<Result<Vec<_>, CompileError>>()?;
        let pinned = Vec::from_iter(reach::used_from_outside(module.unit()));
        self.timed(Stage::Import, MERGE_TWINS, || module.merge_twins(&mut found, &pinned));
        Ok(found)
    }

    /// The stages from `import` up to this one. An input that is handed over is freed as soon as it has been read.
    pub fn run_until(&self, input: impl Borrow<Input>, until: Stage) -> Result<UnitState, CompileError> {
        let mut state = self.import(input.borrow())?.state;
        drop(input);
        while state.stage < until {
            state = self.run(Stage::ALL[state.stage as usize + 1], state)?.state;
        }
        Ok(state)
    }

    /// Any stage but the first. A unit that is handed over is freed function by function.
    pub fn run(&self, stage: Stage, before: impl Borrow<UnitState>) -> Result<StageOutput, CompileError> {
        if stage == Stage::Emit {
            return self.run_with(stage, before, |worker, job, input| worker.emit(job, input), |_| None);
        }
        self.run_with(stage, before, |worker, job, input| worker.run(stage, job, input), |member| Some(&member.body))
    }

    /// Applies `run` to the functions that a stage works on, in its order and with its view of the unit.
    pub fn run_with<T: Product>(
        &self,
        stage: Stage,
        before: impl Borrow<UnitState>,
        run: impl Fn(&mut Worker, &Job, &Body) -> Result<Outcome<T>, StageError> + Sync,
        graph_of: fn(&Member<T>) -> Option<&Body>,
    ) -> Result<StageOutput, CompileError> {
        let (start, state) = (Instant::now(), before.borrow());
        let (unit, unit_address, members) = (state.unit.clone(), state.unit_address, (self.selection)(state, stage));
        let view = Arc::new(self.view(stage, state, &members)?);
        let look_up = |cache: &Cache| cache.look_up(cache.function_keys(stage, &unit, &members));
        let known = self.cache.as_ref().map_or(Ok(Vec::new()), |it| self.timed(stage, "store", || look_up(it)))?;
        let input = |&&Member { symbol, ref body, .. }: &&Member| StepInput {
            symbol,
            size: body.snapshot.size(),
            body: Mutex::new(Some(body.clone())),
        };
        let step = Step { stage, context: view.clone(), inputs: members.iter().map(input).collect(), known };
        drop(before);
        let publish = |symbol, member: Option<&Member<T>>| view.publish(symbol, member.and_then(graph_of));
        let finished = self.run_waves(&step, |symbol| view.wave(symbol), run, publish)?;
        let mut output = self.gather(stage, unit, unit_address, finished, start);
        self.link(&mut output.state, view.take_links())?;
        Ok(output)
    }

    fn view(&self, stage: Stage, state: &UnitState, inputs: &[&Member]) -> firn_store::Result<UnitView> {
        let derive = || self.timed(stage, "whole-unit facts", || UnitFacts::derive(&state.unit, inputs));
        let find = || self.cache.as_ref().map_or_else(|| Ok(derive()), |cache| cache.unit_facts(state, derive));
        let facts = stage.sees_other_functions().then(find).transpose()?;
        Ok(UnitView::new(stage, state.unit.clone(), inputs, facts).under_way())
    }

    /// Every function is published, even one that fails, since those of later waves may be waiting for it.
    fn run_waves<T: Product>(
        &self,
        step: &Step<T>,
        wave_of: impl Fn(SymbolId) -> u32,
        run: impl Fn(&mut Worker, &Job, &Body) -> Result<Outcome<T>, StageError> + Sync,
        publish: impl Fn(SymbolId, Option<&Member<T>>) + Sync,
    ) -> Result<Vec<Finished<T>>, CompileError> {
        let Step { stage, context, inputs, known } = step;
        let process = |index: usize| {
            let (StepInput { symbol, body, .. }, job) = (&inputs[index], self.job(context, inputs[index].symbol));
            let body = body.lock().unwrap_or_else(PoisonError::into_inner).take().expect("each function has one turn");
            let work = |worker: &mut Worker, job: &Job| {
                if !body.snapshot.load() {
                    return Err(StageError::Failed("its input cannot be read".into()).into());
                }
                Ok(run(worker, job, &body)?)
            };
            let result = self.finish(*stage, &job, &body.bindings, known.get(index), work);
            publish(*symbol, result.as_ref().ok().map(|finished| &finished.member));
            result
        };
        let (wave, weight) = (|at: usize| wave_of(inputs[at].symbol), |at: usize| inputs[at].size);
        let mut results = self.compiler.for_each(inputs.len(), wave, weight, process);
        // A failure in a later wave may only follow from an earlier one.
        if let Some(first) = (0..inputs.len()).filter(|&index| results[index].is_err()).min_by_key(|&at| wave(at)) {
            results.swap(0, first);
        }
        results.into_iter().collect()
    }

    fn job(&self, context: &Arc<dyn UnitContext>, function: SymbolId) -> Job {
        Job { cancelled: self.cancelled.clone(), ..Job::new(context.clone(), function) }
    }

    fn check_cancelled(&self) -> Result<(), CompileError> {
        let is_cancelled = self.cancelled.as_ref().is_some_and(|cancelled| cancelled.load(Ordering::Relaxed));
        if is_cancelled { Err(CompileError::Cancelled) } else { Ok(()) }
    }

    /// One function after a stage: a stored result if one holds, or else what `work` makes.
    fn finish<T: Product>(
        &self,
        stage: Stage,
        job: &Job,
        input: &Bindings,
        known: Option<&Known<T>>,
        work: impl FnOnce(&mut Worker, &Job) -> Result<Outcome<T>, Refusal>,
    ) -> Result<Finished<T>, CompileError> {
        self.check_cancelled()?;
        let reuse_or_compute = || match known.and_then(|known| known.reuse(job, input)) {
            // The object is made of the code of all functions.
            Some(finished) if stage != Stage::Emit || finished.member.body.snapshot.load() => Ok(finished),
            _ => {
                let outcome = self.compute(stage, job, work);
                self.cache.as_ref().map_or(Ok(()), Cache::check_reads)?;
                self.keep(stage, job, known, outcome?)
            }
        };
        let finished = isolate(|| self.place(stage, job), reuse_or_compute)?;
        match self.compiler.max_nodes {
            Some(limit) if finished.nodes as usize > limit => {
                let cause = format!("a function has more than {limit} nodes");
                Err(CompileError::at(FailureKind::Limit, self.place(stage, job), cause))
            }
            _ => Ok(finished),
        }
    }

    fn compute<T>(
        &self,
        stage: Stage,
        job: &Job,
        work: impl FnOnce(&mut Worker, &Job) -> Result<Outcome<T>, Refusal>,
    ) -> Result<Outcome<T>, CompileError> {
        let (result, timings) = match &self.sole_worker {
            None => self.setup_key.with_worker(|worker| (work(worker, job), worker.take_timings())),
            Some(sole) => {
                let (worker, observer) = &mut *sole.lock().unwrap_or_else(PoisonError::into_inner);
                let mut job = job.clone();
                observer.begin(worker, stage, &mut job);
                (work(worker, &job).inspect(|outcome| observer.end(worker, outcome.rewrites)), Vec::new())
            }
        };
        if !timings.is_empty() {
            self.report().time(stage, timings);
        }
        result.map_err(|refusal| match refusal {
            Refusal::Import(error) => self.bad_input(&error),
            Refusal::Stage(StageError::Cancelled) => CompileError::Cancelled,
            Refusal::Stage(StageError::Failed(cause)) => {
                CompileError::at(FailureKind::Input, self.place(stage, job), cause)
            }
        })
    }

    /// Takes in a new result, and stores it if there is a store.
    fn keep<T: Product>(
        &self,
        stage: Stage,
        job: &Job,
        known: Option<&Known<T>>,
        mut outcome: Outcome<T>,
    ) -> Result<Finished<T>, CompileError> {
        let snapshot = &outcome.body.snapshot;
        let nodes = T::nodes(snapshot) as u32;
        let summary = (stage == Stage::Simplify || stage == Stage::Inline && self.cache.is_some())
            .then(|| T::summary(snapshot))
            .flatten()
            .map(Arc::new);
        let mut rule_counts = RuleCounts::of(&outcome.counters, self.setup_key.options.additions(), stage);
        if let Some((cache, known)) = self.cache.as_ref().zip(known) {
            let metadata = Metadata {
                dependencies: Dependencies::take_from(&mut outcome),
                nodes,
                rule_counts,
                summary: summary.clone(),
            };
            cache.remember(known, &outcome.body.snapshot, &metadata)?;
            rule_counts = metadata.rule_counts;
        }
        let member = Member { symbol: job.function, body: outcome.body, summary, work: rule_counts.total_work() };
        Ok(Finished { member, nodes, rule_counts, trace: outcome.trace.0, reused: false })
    }

    fn bad_input(&self, error: &ImportError) -> CompileError {
        // The line is one of what clang printed, and would mean something else in the source.
        let is_source = Language::of_path(Path::new(self.name)).is_some();
        let suffix = if is_source && error.line != 0 { " (as LLVM IR)" } else { "" };
        CompileError::new(FailureKind::Input, &error.message, error.render(&format!("{}{suffix}", self.name)))
    }

    fn place(&self, stage: Stage, job: &Job) -> String {
        self.place_of(stage, job.context.unit(), job.function)
    }

    fn place_of(&self, stage: Stage, unit: &Unit, function: SymbolId) -> String {
        let function = unit.symbol(function).name.escape_debug();
        format!("{}: in `{function}`, stage {}", self.name, stage.name())
    }

    fn gather<T: Product>(
        &self,
        stage: Stage,
        unit: Arc<Unit>,
        unit_address: Option<Digest>,
        finished: Vec<Finished<T>>,
        start: Instant,
    ) -> StageOutput {
        let counters = RuleCounts::sum(finished.iter().map(|function| &function.rule_counts));
        let work =
            RuleCounts::sum_work(finished.iter().map(|it| &it.rule_counts), self.setup_key.options.additions(), stage);
        let mut report = self.report();
        report.count(stage, &counters);
        for Finished { member, trace, .. } in finished.iter().filter(|function| !function.trace.is_empty()) {
            report.trace += &format!("{} {} in {}\n{trace}", stage.name(), unit.symbol(member.symbol).name, self.name);
        }
        let computed: Vec<_> = finished.iter().filter(|it| !it.reused).map(|it| it.member.symbol).collect();
        let effort = effort(computed.len(), finished.len() - computed.len(), start.elapsed());
        let functions = T::functions(finished.into_iter().map(|function| function.member).collect());
        StageOutput {
            state: UnitState { stage, unit, unit_address, manifest: None, functions, counters, work },
            effort,
            computed,
        }
    }
}

fn effort(computed: usize, reused: usize, time: Duration) -> Effort {
    Effort { computed: computed as u32, reused: reused as u32, microseconds: time.as_micros() as u64 }
}
