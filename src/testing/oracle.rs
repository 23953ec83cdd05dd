//! Holds a test program to what the interpreter saw it do before anything changed it.

use super::{ENTRY, OBSERVED, Runner, Verdict};
use crate::{
    interp::{Byte, Interpreter, Stop, Value},
    ir::{Mode, Pass, Registry, text, verify::check_snapshot},
    pipeline::{
        Compiler, Options, UnitState,
        table::Stage,
        worker::{Job, Setup, Worker},
    },
};

/// How many nodes a program may run as it is written, and how many times that after it has been compiled.
const STEPS: u64 = 200_000;
const SLOWDOWN: u64 = 50;

/// All that can be seen of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub output: Vec<u8>,
    pub observed: Vec<Byte>,
}

impl Behaviour {
    fn interpret(state: &UnitState, registry: &Registry, steps: u64) -> Result<Behaviour, Stop> {
        let bodies = state.graphs().iter().map(|member| (member.symbol, &member.body));
        let mut interpreter = Interpreter::new(&state.unit, bodies, registry)?;
        interpreter.steps = steps;
        interpreter.call(ENTRY, &[])?;
        Ok(Behaviour { observed: interpreter.contents(OBSERVED).unwrap_or_default(), output: interpreter.output })
    }

    /// Checks that a run is this one, or differs only where this one left poison or undefined bits.
    pub fn admit(&self, other: &Behaviour) -> Verdict {
        if self.output != other.output {
            return Err(format!(
                "it prints \"{}\" instead of \"{}\"",
                other.output.escape_ascii(),
                self.output.escape_ascii()
            ));
        }
        let words = |behaviour: &Behaviour| behaviour.observed.chunks(8).map(Byte::join).collect::<Vec<Value>>();
        match words(self).into_iter().zip(words(other)).enumerate().find(|&(_, (ours, theirs))| !ours.allows(theirs)) {
            Some((index, (ours, theirs))) => {
                let (ours, theirs) = (ours.to_text(Mode::I64), theirs.to_text(Mode::I64));
                Err(format!("the word at {OBSERVED}+{} is {theirs} instead of {ours}", 8 * index))
            }
            None => Ok(()),
        }
    }
}

/// A program's behaviour, against which its later forms are checked. The verifier runs after every pass.
pub struct Oracle {
    expected: Behaviour,
    registry: Registry,
}

impl Oracle {
    /// Interprets a program. One that does not run to its end says nothing about the compiler.
    pub fn new(program: &UnitState) -> Result<Oracle, Stop> {
        let registry = Options::at_level(0).setup().registry();
        Ok(Oracle { expected: Behaviour::interpret(program, &registry, STEPS)?, registry })
    }

    /// Checks the graphs of any stage up to `lower`.
    pub fn check_graphs(&self, state: &UnitState) -> Verdict {
        match Behaviour::interpret(state, &self.registry, STEPS * SLOWDOWN) {
            Ok(behaviour) => self.expected.admit(&behaviour),
            // Lowering puts instructions into an `asm goto`, after which only the machine can check it.
            Err(Stop::Unsupported(what)) if what == "inline assembly" => Ok(()),
            Err(stop) => Err(stop.to_string()),
        }
    }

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
        let behaviour = object.and_then(|object| runner.run(&object, self.expected.observed.len()));
        let verdict = behaviour.and_then(|behaviour| self.expected.admit(&behaviour));
        verdict.map_err(|fault| format!("natively at -O{}: {}", options.settings().level, with_text(&fault, code)))?;
        Ok(states)
    }
}

fn with_text(fault: &str, state: &UnitState) -> String {
    format!("{fault}\n{}", state.functions_to_text())
}

/// Checks that a unit's snapshots come back from a graph byte for byte, and its text from the parser.
pub fn check_round_trip(state: &UnitState) -> Verdict {
    let setup = Options::at_level(0).setup();
    let (registry, mut worker) = (setup.registry(), Worker::new(setup));
    let fault = |what: &str| format!("after `{}`, {what}", state.stage.name());
    for member in state.graphs() {
        check_snapshot(&member.body, &state.unit).map_err(|error| fault(&error))?;
        let again = worker.run_passes(&[], &Job::new(state.unit.clone(), member.symbol), &member.body);
        if !again.is_ok_and(|again| again.body == member.body) {
            return Err(with_text(&fault("a snapshot changes when it is thawed and frozen"), state));
        }
    }
    let bodies = state.graphs().iter().map(|member| (member.symbol, member.body.clone())).collect();
    let printed = text::Module { stage: None, unit: (*state.unit).clone(), bodies }.print(registry.clone());
    let parsed = text::parse(&printed, &registry).map_err(|error| fault(&locate(&printed, &error)))?;
    let reprinted = parsed.print(registry);
    match printed.lines().zip(reprinted.lines()).find(|(before, after)| before != after) {
        None if printed == reprinted => Ok(()),
        differing => Err(fault(&format!("the text changes when it is parsed and printed: {differing:#?}\n{printed}"))),
    }
}

/// A parse error with its line.
pub(super) fn locate(source: &str, error: &text::ParseError) -> String {
    let index = source[..error.span.start].matches('\n').count();
    format!("line {}: {error}\n{}", index + 1, source.lines().nth(index).unwrap_or_default())
}
