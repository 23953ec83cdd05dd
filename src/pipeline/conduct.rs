//! Runs stages on a worker that the caller holds, one function after another, for replay and bisection.

use std::sync::Arc;

use firn_schema::{FailureKind, SymbolId};

use super::{
    CompileError, Functions, Input, Member, Options, UnitState,
    table::Stage,
    whole_unit::{Declarations, WholeUnit},
    worker::{Job, Outcome, StageError, Worker},
};
use crate::{import::Module, ir::Surroundings};

/// Has a say before each function enters each stage.
pub trait Conductor {
    /// May limit the job's rewrites, or prepare the worker's hooks.
    fn begin(&mut self, worker: &mut Worker, stage: Stage, job: &mut Job);

    /// Hears how many rewrites the job made.
    fn end(&mut self, worker: &mut Worker, rewrites: u64);
}

impl UnitState {
    /// The unit as the next stage saw it, given what that stage made of the functions.
    pub fn as_seen_by(&self, stage: Stage, results: &[Member]) -> Arc<dyn Surroundings> {
        if stage != Stage::Optimize {
            return Arc::new(Declarations::new(self.unit.clone()));
        }
        let (whole, _) = WholeUnit::new(self.unit.clone(), &self.inputs_of(stage));
        results.iter().for_each(|member| whole.publish(member));
        Arc::new(whole)
    }
}

impl Worker {
    /// The unit after `emit`. Stages come in order, and within `optimize` callees come first.
    pub fn compile_unit(
        &mut self,
        input: &Input,
        options: &Options,
        conductor: &mut dyn Conductor,
    ) -> Result<UnitState, CompileError> {
        let mut turns = Turns { worker: self, conductor, name: &input.name };
        let mut state = if input.is_firn() { input.parse_firn(options)? } else { turns.import(input)? };
        for stage in Stage::ALL.into_iter().skip(state.stage as usize + 1) {
            state = UnitState { stage, functions: turns.stage(stage, &state)?, ..state };
        }
        Ok(state)
    }
}

struct Turns<'a> {
    worker: &'a mut Worker,
    conductor: &'a mut dyn Conductor,
    name: &'a str,
}

impl Turns<'_> {
    fn import(&mut self, input: &Input) -> Result<UnitState, CompileError> {
        let name = self.name;
        let module = Module::parse(&input.text);
        let module =
            module.map_err(|error| CompileError::new(FailureKind::Input, &error.message, error.render(name)))?;
        let unit = Arc::new(module.unit().clone());
        let seen: Arc<dyn Surroundings> = Arc::new(Declarations::new(unit.clone()));
        let import = |worker: &mut Worker, job: &Job| {
            let failed = |error: crate::import::ImportError| StageError::Failed(error.render(name));
            worker.import(job, |graph| module.import_function(job.function, graph).map_err(failed))
        };
        let bodies = module.functions().iter().map(|&id| Ok((id, self.take(Stage::Import, &seen, id, import)?.body)));
        Ok(UnitState::new(Stage::Import, unit, bodies.collect::<Result<_, CompileError>>()?))
    }

    fn stage(&mut self, stage: Stage, before: &UnitState) -> Result<Functions, CompileError> {
        let inputs = before.inputs_of(stage);
        if stage == Stage::Optimize {
            return self.optimize(before, &inputs);
        }
        let seen = before.as_seen_by(stage, &[]);
        if stage == Stage::Emit {
            let emit =
                |input: &Member| self.take(stage, &seen, input.symbol, |worker, job| worker.emit(job, &input.body));
            return inputs.into_iter().map(emit).collect::<Result<_, _>>().map(Functions::Code);
        }
        let run =
            |input: &Member| self.take(stage, &seen, input.symbol, |worker, job| worker.run(stage, job, &input.body));
        inputs.into_iter().map(run).collect::<Result<_, _>>().map(Functions::Graphs)
    }

    fn optimize(&mut self, before: &UnitState, inputs: &[&Member]) -> Result<Functions, CompileError> {
        let (whole, waves) = WholeUnit::new(before.unit.clone(), inputs);
        let whole = Arc::new(whole);
        let seen: Arc<dyn Surroundings> = whole.clone();
        let mut members = vec![None; inputs.len()];
        for index in waves.into_iter().flatten() {
            let run = |worker: &mut Worker, job: &Job| worker.run(Stage::Optimize, job, &inputs[index].body);
            whole.publish(members[index].insert(self.take(Stage::Optimize, &seen, inputs[index].symbol, run)?));
        }
        Ok(Functions::Graphs(members.into_iter().flatten().collect()))
    }

    /// One function's turn.
    fn take<T>(
        &mut self,
        stage: Stage,
        seen: &Arc<dyn Surroundings>,
        symbol: SymbolId,
        work: impl FnOnce(&mut Worker, &Job) -> Result<Outcome<T>, StageError>,
    ) -> Result<Member<T>, CompileError> {
        let mut job = Job::new(seen.clone(), symbol);
        self.conductor.begin(self.worker, stage, &mut job);
        let outcome = work(self.worker, &job).map_err(|error| {
            let function = seen.unit().symbol(symbol).name.escape_debug();
            CompileError::at(
                FailureKind::Input,
                format!("{}: in `{function}`, stage {}", self.name, stage.name()),
                error,
            )
        })?;
        self.conductor.end(self.worker, outcome.rewrites);
        Ok(Member { symbol, body: outcome.body, address: None })
    }
}
