//! Takes a program through passes, stages and the machine, and asks the oracle after each step. The verifier runs
//! after every pass.

use super::{Oracle, Runner, Verdict, with_text};
use crate::{
    ir::Pass,
    pipeline::{
        Compiler, Options, UnitState,
        table::Stage,
        worker::{Setup, Worker},
    },
};

impl Oracle {
    /// Runs passes and checks their result. If it is wrong, the first pass after which it is gets the blame.
    pub fn check_passes(&self, program: &UnitState, passes: &[Pass], setup: Setup) -> Verdict<UnitState> {
        let mut worker = Worker::new(Setup { verify: true, ..setup });
        let mut attempt = |passes: &[Pass]| {
            let state = worker.run_passes_on_unit(passes, program).map_err(|error| error.to_string())?;
            self.check_graphs(&state).map_err(|fault| with_text(&fault, &state)).map(|()| state)
        };
        attempt(passes).map_err(|fault| {
            let first = (1..passes.len()).find_map(|count| Some((count, attempt(&passes[..count]).err()?)));
            let (count, fault) = first.unwrap_or((passes.len(), fault));
            format!("after {}: {fault}", Vec::from_iter(passes[..count].iter().map(|pass| pass.name)).join(", "))
        })
    }

    /// Compiles a program up to a stage, checking it after each one that can be interpreted. Returns every state.
    pub fn check_stages(&self, program: &UnitState, options: &Options, until: Stage) -> Verdict<Vec<UnitState>> {
        let mut compiler = Compiler::default();
        (compiler.instruments.verify, compiler.instruments.stats) = (true, true);
        let mut states = vec![program.clone()];
        for stage in Stage::ALL.into_iter().filter(|&stage| program.stage < stage && stage <= until) {
            let before = &states[states.len() - 1];
            let blame = |fault: String| format!("in `{}` at -O{}: {fault}", stage.name(), options.settings().level);
            let after = compiler.run_stage(stage, before, options).map_err(|error| blame(error.to_string()))?;
            let is_same = after.graphs().iter().map(|it| &it.body).eq(before.graphs().iter().map(|it| &it.body));
            if stage <= Stage::Lower && !is_same {
                self.check_graphs(&after).map_err(|fault| blame(with_text(&fault, &after)))?;
            }
            states.push(after);
        }
        Ok(states)
    }

    /// [`Oracle::check_stages`] to the end, and then runs the machine code.
    pub fn check_native(&self, program: &UnitState, options: &Options, runner: &mut Runner) -> Verdict<Vec<UnitState>> {
        let states = self.check_stages(program, options, Stage::Emit)?;
        let code = &states[states.len() - 1];
        let object = code.to_object("unit", options).map_err(|error| error.to_string());
        let verdict = object.and_then(|object| self.check_object(&object, runner));
        verdict.map_err(|fault| format!("natively at -O{}: {}", options.settings().level, with_text(&fault, code)))?;
        Ok(states)
    }
}
