//! Takes a unit one step further, by a stage or by any passes, for those who look at what each step does.

use std::sync::Arc;

use super::{
    CompileError, Compiler, Member, Options, UnitState,
    driver::Driver,
    error::isolate,
    report::{stored_counters, sum_counters},
    table::Stage,
    whole_unit::WholeUnit,
    worker::{Job, StageError, Worker},
};
use crate::ir::Pass;

impl Compiler {
    /// The unit after a stage, which must not come before the one that it has been through.
    pub fn run_stage(&self, stage: Stage, state: &UnitState, options: &Options) -> Result<UnitState, CompileError> {
        isolate(|| stage.name().into(), || Ok(Driver::new(self, options, "unit", None).run(stage, state)?.state))
    }
}

impl Worker {
    /// The unit after these passes, which see it as those of `optimize` do: whole, and callees first.
    pub fn run_passes_on_unit(&mut self, passes: &[Pass], state: &UnitState) -> Result<UnitState, StageError> {
        let inputs = Vec::from_iter(state.graphs());
        let (whole, waves) = WholeUnit::new(state.unit.clone(), &inputs);
        let whole = Arc::new(whole);
        let (mut bodies, mut counters) = (Vec::new(), Vec::new());
        for &Member { symbol, ref body, .. } in waves.iter().flatten().map(|&index| inputs[index]) {
            let outcome = self.run_passes(passes, &Job::new(whole.clone(), symbol), body)?;
            whole.publish(&Member { symbol, body: outcome.body.clone(), address: None });
            bodies.push((symbol, outcome.body));
            counters.extend(stored_counters(outcome.counters));
        }
        bodies.sort_by_key(|&(symbol, _)| symbol);
        Ok(UnitState {
            counters: sum_counters(counters.iter()),
            ..UnitState::new(state.stage, state.unit.clone(), bodies)
        })
    }
}
