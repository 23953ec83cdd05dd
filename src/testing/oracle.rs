//! Holds a test program to what the interpreter saw it do before anything changed it.

use super::{ENTRY, OBSERVED, Runner, Verdict};
use crate::{
    interp::{Byte, Interpreter, Stop, Value},
    ir::{Mode, Registry},
    pipeline::{Options, UnitState},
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
        Behaviour::of(&mut state.interpreter(registry)?, steps)
    }

    fn of(interpreter: &mut Interpreter, steps: u64) -> Result<Behaviour, Stop> {
        interpreter.steps = steps;
        interpreter.call(ENTRY, &[])?;
        let observed = interpreter.contents(OBSERVED).unwrap_or_default();
        Ok(Behaviour { observed, output: std::mem::take(&mut interpreter.output) })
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

/// A program's behaviour, against which its later forms are checked.
pub struct Oracle {
    pub(super) expected: Behaviour,
    registry: Registry,
}

impl Oracle {
    /// Interprets a program. One that does not run to its end says nothing about the compiler.
    pub fn new(program: &UnitState) -> Result<Oracle, Stop> {
        let registry = Options::at_level(0).setup().registry();
        Ok(Oracle { expected: Behaviour::interpret(program, &registry, STEPS)?, registry })
    }

    /// Whether the program has no other right behaviour. It must freeze nothing that is undefined, and do the same with
    /// its stack and heap elsewhere, as they are once it is optimized.
    pub fn is_determinate(&self, program: &UnitState) -> bool {
        program.interpreter(&self.registry).is_ok_and(|mut interpreter| {
            let shifted = interpreter.shift_addresses().and_then(|()| Behaviour::of(&mut interpreter, STEPS));
            shifted.is_ok_and(|it| it == self.expected) && !interpreter.has_guessed
        })
    }

    /// Checks the machine code.
    pub fn check_object(&self, object: &[u8], runner: &mut Runner) -> Verdict {
        self.expected.admit(&runner.run(object, self.expected.observed.len())?)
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
}
