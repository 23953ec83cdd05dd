//! Takes a unit one step further, by a stage or by any passes, for those who look at what each step does.

use std::sync::{Arc, Mutex};

use super::{
    CompileError, Compiler, Conductor, Input, Member, Options, UnitState,
    driver::Driver,
    report::Firings,
    table::Stage,
    whole_unit::WholeUnit,
    worker::{Job, StageError, Worker},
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
    /// The unit after `emit`, compiled by this worker one function after another. Within `optimize` callees come first.
    pub fn compile_unit(
        &mut self,
        input: &Input,
        options: &Options,
        conductor: &mut dyn Conductor,
    ) -> Result<UnitState, CompileError> {
        let compiler = Compiler::default();
        let mut driver = Driver::new(&compiler, options, &input.name, None);
        driver.conducted = Some(Mutex::new((self, conductor)));
        driver.run_until(input, Stage::Emit)
    }

    /// The unit after these passes, which see it as those of `optimize` do: whole, and callees first.
    pub fn run_passes_on_unit(&mut self, passes: &[Pass], state: &UnitState) -> Result<UnitState, StageError> {
        let inputs = Vec::from_iter(state.graphs());
        let whole = Arc::new(WholeUnit::new(state.unit.clone(), &inputs));
        let (mut bodies, mut counters) = (Vec::new(), Vec::new());
        let mut order = inputs;
        order.sort_by_key(|member| whole.wave(member.symbol));
        for &Member { symbol, ref body, .. } in order {
            let outcome = self.run_passes(passes, &Job::new(whole.clone(), symbol), body)?;
            whole.publish(symbol, Some(&outcome.body));
            bodies.push((symbol, outcome.body));
            counters.push(Firings::of(&outcome.counters));
        }
        bodies.sort_by_key(|&(symbol, _)| symbol);
        Ok(UnitState {
            counters: Firings::sum(counters.iter()),
            ..UnitState::new(state.stage, state.unit.clone(), bodies)
        })
    }
}
