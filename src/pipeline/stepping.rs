//! The driver's ways in for bisection and tests, which go a step at a time or bring a worker of their own.

use std::sync::Mutex;

use super::{
    CompileError, Compiler, Input, JobObserver, Options, UnitState, driver::Driver, table::Stage, worker::Worker,
};
use crate::ir::Pass;

impl Compiler {
    /// The unit after a stage, which must not come before the one that it has been through.
    #[cfg(feature = "_internals")]
    pub fn run_stage(&self, stage: Stage, state: &UnitState, options: &Options) -> Result<UnitState, CompileError> {
        super::isolate(|| stage.name().into(), || Ok(Driver::new(self, options, "unit", None).run(stage, state)?.state))
    }
}

impl Worker {
    /// The unit after `emit`, compiled by this worker one function after another.
    pub fn compile_unit(
        &mut self,
        input: &Input,
        options: &Options,
        observer: &mut dyn JobObserver,
    ) -> Result<UnitState, CompileError> {
        self.drive(&input.name, options, observer, |driver| driver.run_until(input, Stage::Emit))
    }

    /// Every function after these passes, which see the unit as those of `inline` do: whole, and callees first.
    pub fn run_passes_on_unit(&mut self, passes: &[Pass], state: &UnitState) -> Result<UnitState, CompileError> {
        self.run_passes_observed(passes, state, &mut ())
    }

    /// The unit after a stage.
    pub fn run_stage_on_unit(
        &mut self,
        stage: Stage,
        state: &UnitState,
        options: &Options,
        observer: &mut dyn JobObserver,
    ) -> Result<UnitState, CompileError> {
        let run = || self.drive("unit", options, observer, |driver| Ok(driver.run(stage, state)?.state));
        super::isolate(|| stage.name().into(), run)
    }

    /// [`Worker::run_passes_on_unit`] with an observer.
    pub fn run_passes_observed(
        &mut self,
        passes: &[Pass],
        state: &UnitState,
        observer: &mut dyn JobObserver,
    ) -> Result<UnitState, CompileError> {
        let options = self.default_options();
        self.drive("unit", &options, observer, |mut driver| {
            driver.selection = |state, _| state.graphs().iter().collect();
            let run = |worker: &mut Worker, job: &_, input: &_| worker.run_passes(passes, job, input);
            let after = driver.run_with(Stage::Inline, state, run, |member| Some(&member.body))?;
            Ok(UnitState { stage: state.stage, ..after.state })
        })
    }

    fn drive<R>(
        &mut self,
        name: &str,
        options: &Options,
        observer: &mut dyn JobObserver,
        work: impl FnOnce(Driver) -> R,
    ) -> R {
        let compiler = Compiler::default();
        let mut driver = Driver::new(&compiler, options, name, None);
        driver.sole_worker = Some(Mutex::new((self, observer)));
        work(driver)
    }
}
