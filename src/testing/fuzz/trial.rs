//! Compiles a subject, checks it on the way, and finds the rewrite or the pass that is to blame for a failure.

use super::{
    Treatment,
    subject::{Expected, Subject},
};
use crate::{
    inspect::Budget,
    ir::{Graph, Level, Occasion, Pass, Reason},
    pipeline::{
        CompileError, UnitState, isolate,
        table::Stage,
        worker::{Setup, Worker},
    },
    testing::Runner,
};

/// No program has this many rewrites.
const ALL: u64 = 1 << 24;

pub struct Trial {
    pub treatment: Treatment,
    /// No later stage is run. At `import` only the treatment's own passes are.
    pub until: Stage,
    worker: Worker,
    /// The stage that is running, or that failed.
    reached: Stage,
}

pub struct Culprit {
    pub pass: &'static str,
    /// Empty if no optional rewrite is to blame.
    pub rule: &'static str,
    pub message: String,
    pub stage: Stage,
}

struct Failure {
    message: String,
    /// The last rewrite that was allowed, if it came in the step that failed.
    rewrite: Option<(&'static str, Reason)>,
    /// The pass that failed, or the stage if that is all that is known.
    place: &'static str,
}

impl Trial {
    pub fn new(treatment: Treatment) -> Trial {
        Trial {
            worker: Worker::new(Setup { verify: true, ..treatment.options.setup() }),
            treatment,
            until: Stage::Emit,
            reached: Stage::Import,
        }
    }

    /// `None` if the subject passes. Otherwise a binary search finds the fewest rewrites with which it fails.
    pub fn blame(&mut self, subject: &Subject, runner: &mut Runner) -> Option<Culprit> {
        let mut check = |limit| self.check(subject, limit, runner).err().map(|failure| (failure, self.reached));
        let mut failure = check(ALL)?;
        let (mut good, mut bad) = (None, ALL);
        while bad > good.map_or(0, |good| good + 1) {
            let limit = good.map_or(0, |good: u64| good.midpoint(bad).min(2 * good + 8));
            match check(limit) {
                Some(earlier) => (bad, failure) = (limit, earlier),
                None => good = Some(limit),
            }
        }
        let (failure, stage) = failure;
        let (pass, rule) = failure.rewrite.map_or((failure.place, ""), |(pass, reason)| (pass, reason.rule));
        Some(Culprit { pass, rule, message: failure.message, stage })
    }

    fn check(&mut self, subject: &Subject, limit: u64, runner: &mut Runner) -> Result<(), Failure> {
        let (mut budget, passes, options) =
            (Budget::new(limit), self.treatment.passes.clone(), self.treatment.options.clone());
        let mut state = subject.unit.clone();
        self.reached = Stage::Import;
        if !passes.is_empty() {
            let after = self.worker.run_passes_observed(&passes, &state, &mut budget);
            state = self.judge(subject, &state, after, &passes, "passes")?;
        }
        for stage in [Stage::Simplify, Stage::Inline, Stage::Optimize, Stage::Lower] {
            if stage > self.until {
                return Ok(());
            }
            self.reached = stage;
            let after = self.worker.run_stage_on_unit(stage, &state, &options, &mut budget);
            state = self.judge(subject, &state, after, stage.passes(), stage.name())?;
        }
        let (Expected::Behaviour { oracle, runs_natively }, Stage::Emit) = (&subject.expected, self.until) else {
            return Ok(());
        };
        self.reached = Stage::Emit;
        let mut next = |state, stage| self.worker.run_stage_on_unit(stage, &state, &options, &mut budget);
        let code = [Stage::Select, Stage::Allocate, Stage::Emit].into_iter().try_fold(state, &mut next);
        let object = code.and_then(|code| isolate(|| "object".into(), || code.to_object("subject", &options)));
        let object = object.map_err(|error| self.crash(&error))?;
        let rewrite = self.take_gate().1;
        let verdict = if *runs_natively { oracle.check_object(&object, runner) } else { Ok(()) };
        verdict.map_err(|message| Failure { message: format!("natively, {message}"), rewrite, place: "back end" })
    }

    /// Interprets what some passes have made.
    fn judge(
        &mut self,
        subject: &Subject,
        before: &UnitState,
        after: Result<UnitState, CompileError>,
        passes: &[Pass],
        name: &'static str,
    ) -> Result<UnitState, Failure> {
        let after = after.map_err(|error| self.crash(&error))?;
        let rewrite = self.take_gate().1;
        let is_same = after.graphs().iter().map(|it| &it.body).eq(before.graphs().iter().map(|it| &it.body));
        let Some(message) = (!is_same).then(|| self.fault_of(subject, &after)).flatten() else { return Ok(after) };
        let required = Vec::from_iter(
            passes.iter().copied().filter(|it| it.level == Level::O0 && it.occasion == Occasion::Always),
        );
        let is_wrong = |&count: &usize| {
            let mut worker = Worker::new(self.treatment.options.setup());
            let after = worker.run_passes_observed(&required[..count], before, &mut Budget::new(0));
            after.map_or(true, |after| self.fault_of(subject, &after).is_some())
        };
        let is_asked = rewrite.is_none() && !required.is_empty() && is_wrong(&required.len());
        let first = is_asked.then(|| (1..=required.len()).find(is_wrong)).flatten();
        Err(Failure { message, rewrite, place: first.map_or(name, |count| required[count - 1].name) })
    }

    fn fault_of(&self, subject: &Subject, state: &UnitState) -> Option<String> {
        let plain = state.without_plugin_ops(&self.treatment.options).map_err(|error| error.to_string());
        plain.and_then(|plain| subject.check(&plain)).err()
    }

    /// A pass has panicked, or the verifier has objected to it. The worker is then of no more use.
    fn crash(&mut self, error: &CompileError) -> Failure {
        let (place, rewrite) =
            isolate::<_, CompileError>(String::new, || Ok(self.take_gate())).unwrap_or(("unknown", None));
        self.worker = Trial::new(self.treatment.clone()).worker;
        Failure { message: error.to_string(), rewrite: rewrite.filter(|&(pass, _)| pass == place), place }
    }

    /// The pass that ran last, and the rewrite that reached the limit since the last call.
    fn take_gate(&mut self) -> (&'static str, Option<(&'static str, Reason)>) {
        Graph::of(self.worker.world(), |graph| (graph.gate().pass, graph.gate().last_allowed.take()))
    }
}
