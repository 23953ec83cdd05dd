//! Takes all of a unit's functions through one stage.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use firn_schema::{Bindings, Code, Counter, Digest, Effort, FailureKind, Function, Snapshot, SymbolId, Unit};
use firn_store::Record;

use super::{
    CompileError, Compiler, Functions, Input, Member, Options, Report, UnitState,
    cache::{Cache, Known},
    compiler::Recipe,
    error::isolate,
    report::{stored_counters, sum_counters},
    table::Stage,
    whole_unit::{Declarations, WholeUnit},
    worker::{Job, Outcome, StageError, Worker},
};
use crate::{
    import::{ImportError, Module},
    ir::Surroundings,
};

/// The work on one unit.
pub(super) struct Driver<'a> {
    pub compiler: &'a Compiler,
    pub recipe: Recipe,
    /// What messages call the unit.
    pub name: &'a str,
    pub cancelled: Option<Arc<AtomicBool>>,
    pub cache: Option<Cache<'a>>,
    report: Mutex<Report>,
}

/// A unit that has been through a stage.
pub(super) struct Advance {
    pub state: UnitState,
    pub effort: Effort,
    /// The functions for which no stored result held.
    pub computed: Vec<SymbolId>,
}

/// One function after a stage.
pub(super) struct Finished<T> {
    pub member: Member<T>,
    pub counters: Vec<Counter>,
    pub trace: String,
    pub reused: bool,
}

/// What a stage can make.
pub(super) trait Product: Record {
    fn nodes(snapshot: &Snapshot<Self>) -> usize;
    fn functions(members: Vec<Member<Self>>) -> Functions;
}

impl Product for Function {
    fn nodes(snapshot: &Snapshot<Self>) -> usize {
        snapshot.view().ops.len()
    }

    fn functions(members: Vec<Member>) -> Functions {
        Functions::Graphs(members)
    }
}

impl Product for Code {
    fn nodes(_: &Snapshot<Self>) -> usize {
        0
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
struct Step<'a> {
    stage: Stage,
    surroundings: Arc<dyn Surroundings>,
    inputs: Vec<&'a Member>,
    /// Indices of inputs. A wave starts when the one before it is done.
    waves: Vec<Vec<usize>>,
}

impl<'a> Driver<'a> {
    pub fn new(compiler: &'a Compiler, options: &Options, name: &'a str, cache: Option<Cache<'a>>) -> Driver<'a> {
        let recipe = Recipe { options: options.clone(), instruments: compiler.instruments, stores: cache.is_some() };
        Driver { compiler, recipe, name, cancelled: None, cache, report: Mutex::default() }
    }

    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a step that concerns the unit as a whole, and notes its time.
    pub fn timed<R>(&self, stage: Stage, step: &'static str, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        if self.recipe.instruments.time_passes {
            self.report().time(stage, [(step, start.elapsed())]);
        }
        result
    }

    /// The `import` stage. Firn's own text may be at a later one.
    pub fn import(&self, input: &Input) -> Result<Advance, CompileError> {
        let start = Instant::now();
        if input.is_firn() {
            let state = input.parse_firn(&self.recipe.options)?;
            let effort = effort(state.graphs().len(), 0, start.elapsed());
            return Ok(Advance { state, effort, computed: Vec::new() });
        }
        let module = self.timed(Stage::Import, "parse", || Module::parse(&input.text));
        let module = &module.map_err(|error| self.bad_input(&error))?;
        let (unit, symbols) = (Arc::new(module.unit().clone()), module.functions());
        let surroundings: Arc<dyn Surroundings> = Arc::new(Declarations::new(unit.clone()));
        let known = self.look_up(Stage::Import, |cache| cache.import_keys(module))?;
        let import = |index: usize| {
            let job = self.job(&surroundings, symbols[index]);
            let build =
                |worker: &mut Worker| worker.import(&job, |graph| Ok(module.import_function(job.function, graph)?));
            self.reuse_or_compute(Stage::Import, &job, &Bindings::default(), known.get(index), build)
        };
        let weight = |index: usize| module.text_size(symbols[index]);
        let results = self.compiler.for_each(&Vec::from_iter(0..symbols.len()), weight, import);
        let finished = results.into_iter().map(|(_, result)| result).collect::<Result<_, _>>()?;
        Ok(self.gather(Stage::Import, unit, None, finished, start))
    }

    /// Any stage but the first.
    pub fn run(&self, stage: Stage, before: &UnitState) -> Result<Advance, CompileError> {
        let start = Instant::now();
        let (unit, address, inputs) = (before.unit.clone(), before.unit_address, before.inputs_of(stage));
        let run = |worker: &mut Worker, job: &Job, input: &Member| worker.run(stage, job, &input.body);
        if stage == Stage::Optimize {
            let (whole, waves) = self.timed(stage, "whole-unit facts", || WholeUnit::new(unit.clone(), &inputs));
            let whole = Arc::new(whole);
            let step = Step { stage, surroundings: whole.clone(), inputs, waves };
            let finished = self.run_waves(&step, run, |member| whole.publish(member))?;
            return Ok(self.gather(stage, unit, address, finished, start));
        }
        let waves = vec![Vec::from_iter(0..inputs.len())];
        let step = Step { stage, surroundings: Arc::new(Declarations::new(unit.clone())), inputs, waves };
        if stage == Stage::Emit {
            let finished = self.run_waves(&step, |worker, job, input| worker.emit(job, &input.body), |_| ())?;
            return Ok(self.gather(stage, unit, address, finished, start));
        }
        Ok(self.gather(stage, unit, address, self.run_waves(&step, run, |_| ())?, start))
    }

    fn run_waves<T: Product>(
        &self,
        step: &Step,
        run: impl Fn(&mut Worker, &Job, &Member) -> Result<Outcome<T>, StageError> + Sync,
        publish: impl Fn(&Member<T>),
    ) -> Result<Vec<Finished<T>>, CompileError> {
        let Step { stage, surroundings, inputs, waves } = step;
        let known = self.look_up(*stage, |cache| cache.function_keys(*stage, surroundings.unit(), inputs))?;
        let process = |index: usize| {
            let (input, job) = (inputs[index], self.job(surroundings, inputs[index].symbol));
            let work = |worker: &mut Worker| Ok(run(worker, &job, input)?);
            self.reuse_or_compute(*stage, &job, &input.body.bindings, known.get(index), work)
        };
        let weight = |index: usize| inputs[index].body.snapshot.bytes().len();
        let mut finished = Vec::with_capacity(inputs.len());
        for wave in waves {
            for (index, result) in self.compiler.for_each(wave, weight, process) {
                let function: Finished<T> = result?;
                publish(&function.member);
                finished.push((index, function));
            }
        }
        finished.sort_unstable_by_key(|&(index, _)| index);
        Ok(finished.into_iter().map(|(_, function)| function).collect())
    }

    fn job(&self, surroundings: &Arc<dyn Surroundings>, function: SymbolId) -> Job {
        Job { cancelled: self.cancelled.clone(), ..Job::new(surroundings.clone(), function) }
    }

    /// What the store has for each function. Without a store the list is empty, and no key is made.
    fn look_up<T: Product>(
        &self,
        stage: Stage,
        keys: impl Fn(&Cache) -> Vec<Digest>,
    ) -> firn_store::Result<Vec<Known<T>>> {
        let look_up = |cache: &Cache| self.timed(stage, "store", || cache.look_up(stage, keys(cache)));
        self.cache.as_ref().map_or(Ok(Vec::new()), look_up)
    }

    fn reuse_or_compute<T: Product>(
        &self,
        stage: Stage,
        job: &Job,
        input: &Bindings,
        known: Option<&Known<T>>,
        work: impl FnOnce(&mut Worker) -> Result<Outcome<T>, Refusal>,
    ) -> Result<Finished<T>, CompileError> {
        if self.cancelled.as_ref().is_some_and(|cancelled| cancelled.load(Ordering::Relaxed)) {
            return Err(CompileError::Cancelled);
        }
        let finished = match known.and_then(|known| known.reuse(job, input)) {
            Some(finished) => finished,
            None => {
                let mut outcome = isolate(|| self.place(stage, job), || self.compute(stage, job, work))?;
                let counters = stored_counters(std::mem::take(&mut outcome.counters));
                let cache = self.cache.as_ref().zip(known);
                let address = cache.map(|(cache, known)| cache.remember(known, &outcome, &counters)).transpose()?;
                let member = Member { symbol: job.function, body: outcome.body, address };
                Finished { member, counters, trace: outcome.trace.0, reused: false }
            }
        };
        match self.compiler.max_nodes {
            Some(limit) if T::nodes(&finished.member.body.snapshot) > limit => {
                let cause = format!("a function has more than {limit} nodes");
                Err(CompileError::at(FailureKind::Limit, self.place(stage, job), cause))
            }
            _ => Ok(finished),
        }
    }

    /// Runs `work` on this thread's worker.
    fn compute<R>(
        &self,
        stage: Stage,
        job: &Job,
        work: impl FnOnce(&mut Worker) -> Result<R, Refusal>,
    ) -> Result<R, CompileError> {
        let (result, timings) = self.recipe.with_worker(|worker| (work(worker), worker.take_timings()));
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

    fn bad_input(&self, error: &ImportError) -> CompileError {
        CompileError::new(FailureKind::Input, &error.message, error.render(self.name))
    }

    fn place(&self, stage: Stage, job: &Job) -> String {
        let function = job.surroundings.unit().symbol(job.function).name.escape_debug();
        format!("{}: in `{function}`, stage {}", self.name, stage.name())
    }

    fn gather<T: Product>(
        &self,
        stage: Stage,
        unit: Arc<Unit>,
        unit_address: Option<Digest>,
        finished: Vec<Finished<T>>,
        start: Instant,
    ) -> Advance {
        let counters = sum_counters(finished.iter().flat_map(|function| &function.counters));
        let mut report = self.report();
        report.count(stage, &counters);
        for Finished { member, trace, .. } in finished.iter().filter(|function| !function.trace.is_empty()) {
            report.trace += &format!("{} {} in {}\n{trace}", stage.name(), unit.symbol(member.symbol).name, self.name);
        }
        let computed: Vec<_> = finished.iter().filter(|it| !it.reused).map(|it| it.member.symbol).collect();
        let effort = effort(computed.len(), finished.len() - computed.len(), start.elapsed());
        let functions = T::functions(finished.into_iter().map(|function| function.member).collect());
        Advance { state: UnitState { stage, unit, unit_address, functions, counters }, effort, computed }
    }
}

fn effort(computed: usize, reused: usize, time: Duration) -> Effort {
    Effort { computed: computed as u32, reused: reused as u32, microseconds: time.as_micros() as u64 }
}
