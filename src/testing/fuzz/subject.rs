//! A unit under test, with what the interpreter saw it do.

use std::{mem::take, sync::Arc};

use super::{Culprit, Treatment};
use crate::{
    interp::Value,
    ir::{Registry, text::print_literal},
    pipeline::{CompileError, Compiler, Input, Options, UnitState, table::Stage},
    testing::{
        Oracle, Verdict,
        calls::{Call, entry_text},
        generate::choices::{Choices, boundary_values},
    },
};

const CALLS: usize = 32;
const STEPS: u64 = 100_000;

#[derive(Clone)]
pub struct Subject {
    pub unit: UnitState,
    pub expected: Expected,
}

#[derive(Clone)]
pub enum Expected {
    /// It is a test program.
    Behaviour { oracle: Arc<Oracle>, runs_natively: bool },
    /// Its one function gives these results for these arguments.
    Results(Vec<(Vec<Value>, Vec<Value>)>),
}

thread_local! {
    static REGISTRY: Registry = Options::at_level(0).setup().registry();
}

pub fn parse(text: &str) -> Option<UnitState> {
    let input = Input { name: "subject.firn".into(), text: text.into() };
    Compiler::default().run_until(&input, &Options::at_level(0), Stage::Import).ok()
}

impl Subject {
    /// `None` unless the program runs to its end, and has only one right behaviour.
    pub fn of_program(unit: UnitState, runs_natively: bool) -> Option<Subject> {
        let oracle = Oracle::new(&unit).ok().filter(|oracle| oracle.is_determinate(&unit))?;
        Some(Subject { unit, expected: Expected::Behaviour { oracle: Arc::new(oracle), runs_natively } })
    }

    /// A unit of one function, which is called with boundary values and others.
    pub fn of_function(unit: UnitState, choices: &mut Choices) -> Option<Subject> {
        let params = &unit.graphs().first()?.body.snapshot.record().header.signature.params;
        let mut arguments = || {
            let mut last = None;
            Vec::from_iter(params.iter().map(|param| {
                let bits = match (choices.below(8), last) {
                    (0, Some(last)) => last & param.mode.mask(),
                    (1..4, _) if !param.mode.is_vector() => choices.pick(&boundary_values(param.mode)),
                    _ => choices.constant(param.mode),
                };
                Value::new(*last.insert(bits))
            }))
        };
        let lists = Vec::from_iter((0..CALLS).map(|_| arguments()));
        Subject::with_calls(unit, lists)
    }

    fn with_calls(unit: UnitState, lists: Vec<Vec<Value>>) -> Option<Subject> {
        let results = REGISTRY.with(|registry| {
            let (name, mut interpreter) = (function_name(&unit)?, unit.interpreter(registry).ok()?);
            interpreter.steps = STEPS;
            let call = |arguments: Vec<Value>| {
                let (results, has_guessed) = (interpreter.call(name, &arguments), take(&mut interpreter.has_guessed));
                Some((arguments, results.ok().filter(|_| !has_guessed)?))
            };
            Some(Vec::from_iter(lists.into_iter().filter_map(call)))
        })?;
        (!results.is_empty()).then_some(Subject { unit, expected: Expected::Results(results) })
    }

    /// The same test of another unit.
    pub fn with_text(&self, text: &str) -> Option<Subject> {
        match &self.expected {
            &Expected::Behaviour { runs_natively, .. } => Subject::of_program(parse(text)?, runs_natively),
            Expected::Results(calls) => {
                Subject::with_calls(parse(text)?, calls.iter().map(|it| it.0.clone()).collect())
            }
        }
    }

    /// A program that makes its calls.
    pub fn as_program(&self) -> Option<Subject> {
        let calls = Vec::from_iter(self.calls().take(CALLS / 2).map(|(call, _)| call));
        Subject::of_program(parse(&(self.unit.to_text("subject").ok()? + &entry_text(&calls, 0, "")))?, true)
    }

    /// Each with its results as text.
    fn calls(&self) -> impl Iterator<Item = (Call, Vec<String>)> {
        let calls = if let Expected::Results(calls) = &self.expected { calls.as_slice() } else { &[] };
        calls.iter().filter_map(|(arguments, results)| {
            let signature = self.unit.graphs().first()?.body.snapshot.record().header.signature.clone();
            let arguments =
                signature.params.iter().zip(arguments).map(|(it, value)| print_literal(it.mode, value.bits));
            let results = signature.results.iter().zip(results).map(|(it, value)| value.to_text(it.mode)).collect();
            Some((
                Call { function: function_name(&self.unit)?.into(), arguments: arguments.collect(), signature },
                results,
            ))
        })
    }

    /// Checks the unit's graphs after some passes.
    pub fn check(&self, after: &UnitState) -> Verdict {
        let calls = match &self.expected {
            Expected::Behaviour { oracle, .. } => return oracle.check_graphs(after),
            Expected::Results(calls) => calls,
        };
        REGISTRY.with(|registry| {
            let mut interpreter = after.interpreter(registry).map_err(|stop| stop.to_string())?;
            let name = function_name(&self.unit).unwrap_or_default();
            // Lowering passes a wide integer as two, and then only a program can call the function.
            if interpreter.signature(name) != self.calls().next().map(|(call, _)| call.signature) {
                return Ok(());
            }
            interpreter.steps = 50 * STEPS;
            let fault = calls.iter().enumerate().find_map(|(index, (arguments, expected))| {
                match interpreter.call(name, arguments) {
                    Ok(found) if expected.iter().zip(&found).all(|(old, &new)| old.allows(new)) => None,
                    Err(crate::interp::Stop::Unsupported(_)) => None,
                    found => Some((index, found)),
                }
            });
            let Some(((call, expected), found)) = fault.and_then(|(at, found)| Some((self.calls().nth(at)?, found)))
            else {
                return Ok(());
            };
            let texts = |values: Vec<Value>| {
                Vec::from_iter(call.signature.results.iter().zip(values).map(|(it, value)| value.to_text(it.mode)))
                    .join(", ")
            };
            let found = found.map_or_else(|stop| stop.to_string(), texts);
            Err(format!("@{name}({}) gives {found} instead of {}", call.arguments.join(", "), expected.join(", ")))
        })
    }

    pub fn nodes(&self) -> usize {
        self.unit.graphs().iter().map(|member| member.body.snapshot.record().ops.len()).sum()
    }

    /// A file for `tests/files` that fails in the same way.
    pub fn to_file_test(&self, treatment: &Treatment, culprit: &Culprit) -> Result<String, CompileError> {
        let message = culprit.message.lines().next().unwrap_or_default();
        let calls =
            self.calls().map(|(call, results)| (format!("@{}({})", call.function, call.arguments.join(", ")), results));
        let (failing, others): (Vec<_>, Vec<_>) = calls.partition(|(call, _)| message.contains(call));
        let calls = failing.into_iter().take(1).chain(others).take(1);
        let calls =
            String::from_iter(calls.map(|(call, results)| format!("; call: {call} = {}\n", results.join(", "))));
        let head = format!("; After {}: {message}\n", [culprit.pass, culprit.rule].join(" ").trim());
        Ok(head + &treatment.directives() + &calls + "\n" + &self.unit.to_text("finding")?)
    }
}

fn function_name(unit: &UnitState) -> Option<&str> {
    Some(&unit.unit.symbol(unit.graphs().first()?.symbol).name)
}
