//! `firn prove`: translation validation with an SMT solver, after Pnueli, Siegel and Singerman (1998).
//!
//! One function *refines* another if, on every input for which that has no undefined behaviour, it has none either, makes
//! the same calls and leaves the same results and memory. Poison and undefined bits may become anything.

mod encoder;
mod rules;
mod runs;
mod script;
mod values;

use std::{io, num::NonZeroUsize, path::Path, time::Duration};

use firn_schema::{Definition, SymbolId};
use serde::Serialize;

use self::{
    encoder::{Encoded, Exit, Role, encode},
    script::{Answer, Script, all, any, bit_vector, solve},
};
use crate::{
    inspect::InspectError,
    interp::{Byte, Stop, Value},
    ir::{Facts, GraphWorld, Mode, Signature},
    pipeline::{Options, STACK_SIZE, UnitState, write_file},
};

const STEPS: u64 = 1_000_000;

pub struct Prover<'a> {
    /// For each query.
    pub time: Duration,
    /// Where the queries are kept.
    pub folder: Option<&'a Path>,
    pub threads: NonZeroUsize,
}

/// The answers to all claims.
#[derive(Default, Serialize)]
pub struct Proofs {
    pub proved: usize,
    /// How many of those needed no solver, since the stage changed nothing.
    pub unchanged: usize,
    pub refuted: Vec<Open>,
    pub unknown: Vec<Open>,
}

/// A claim that was not proved.
#[derive(Serialize)]
pub struct Open {
    #[serde(flatten)]
    pub claim: Claim,
    pub reason: String,
    /// For a refutation: the arguments, as literals or `poison`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Vec<String>>,
    /// For a rule: the instance that was not proved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<Instance>,
}

/// The text of a function before and after a rewrite.
pub type Instance = [String; 2];

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Claim {
    Rule { pass: &'static str, rule: &'static str, width: u32 },
    Stage { unit: String, function: String, stage: &'static str },
}

enum Verdict {
    Proved,
    Unchanged,
    Refuted { inputs: Vec<String>, reason: String },
    Unknown(String),
}

impl Proofs {
    fn add(&mut self, claim: Claim, verdict: Verdict, instance: Option<Instance>) {
        match verdict {
            Verdict::Proved => self.proved += 1,
            Verdict::Unchanged => (self.proved, self.unchanged) = (self.proved + 1, self.unchanged + 1),
            Verdict::Refuted { inputs, reason } => {
                self.refuted.push(Open { claim, reason, inputs: Some(inputs), instance })
            }
            Verdict::Unknown(reason) => self.unknown.push(Open { claim, reason, inputs: None, instance }),
        }
    }
}

impl Prover<'_> {
    fn pool(&self) -> io::Result<rayon::ThreadPool> {
        rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.get())
            .stack_size(STACK_SIZE)
            .build()
            .map_err(io::Error::other)
    }

    /// Whether a function of the second unit refines that of the first. Both have it.
    fn refines(&self, states: [&UnitState; 2], function: SymbolId) -> Result<Verdict, InspectError> {
        let [before, after] = states.map(|state| {
            &state.graphs().iter().find(|member| member.symbol == function).expect("both units have the function").body
        });
        let modes = |body: &crate::ir::Body| {
            let Signature { params, results, .. } = &body.snapshot.record().header.signature;
            Vec::from_iter(params.iter().chain(results).map(|it| it.mode))
        };
        if modes(before) != modes(after) {
            return Ok(Verdict::Unknown("its signature has changed".into()));
        }
        let query = match query(states, function) {
            _ if before == after && !crate::ir::Columns(before.snapshot.record()).has_cycle() => {
                return Ok(Verdict::Unchanged);
            }
            Ok(query) => query,
            Err(reason) => return Ok(Verdict::Unknown(reason)),
        };
        if let Some(folder) = self.folder {
            write_file(&folder.join(format!("{}.smt2", firn_store::digest(query.as_bytes()))), query.as_bytes())?;
        }
        let signature = &before.snapshot.record().header.signature;
        Ok(match solve(&query, self.time)? {
            Answer::Unsatisfiable => Verdict::Proved,
            Answer::Undecided => Verdict::Unknown("the solver ran out of time".into()),
            Answer::Satisfiable(numbers) => {
                let values = Vec::from_iter(numbers.as_chunks().0.iter().zip(signature.params.iter().cycle()).map(
                    |(&[bits, is_poison], param)| {
                        if is_poison == 0 { Value::new(bits) } else { Value::poison(param.mode) }
                    },
                ));
                let models = values.rchunks_exact(signature.params.len().max(1)).chain([&[][..]]);
                let mut models = models.filter(|model| model.len() == signature.params.len());
                let refutation = models.find_map(|model| confirm(states, function, signature, model));
                refutation.unwrap_or(Verdict::Unknown(
                    "they differ in the model, and the interpreter does not confirm it".into(),
                ))
            }
        })
    }
}

/// Asks for an input on which the second does not refine the first.
fn query(states: [&UnitState; 2], function: SymbolId) -> Encoded<String> {
    let (mut script, mut picks) = (Script::default(), Vec::new());
    let mut graphs = GraphWorld::new(Options::at_level(0).setup().registry());
    let mut behaviour = |state: &UnitState, role| {
        let body = &state.graphs().iter().find(|member| member.symbol == function).expect("the unit has it").body;
        graphs.with(|graph| {
            *graph.facts() = Facts::new(state.unit.clone(), function, &body.bindings);
            graph.thaw(body.snapshot.record());
            encode(graph, &mut script, role, &mut picks)
        })
    };
    let (target, source) = (behaviour(states[1], Role::Target), behaviour(states[0], Role::Source)?);
    let target = target?;
    if states[1].stage == crate::pipeline::table::Stage::Inline && source.calls.len() != target.calls.len() {
        return Err("calls were inlined or removed".into());
    }
    let address = script.unknown("any address", &[], &bit_vector(64));
    let is_matched = |exit: &Exit, others: &[Exit]| {
        format!("(=> {} {})", exit.is_taken, any(others.iter().map(|other| exit.allows(other, &address))))
    };
    let is_expected =
        |call: &Exit| format!("(=> {} {})", call.is_taken, any(source.calls.iter().map(|it| call.coincides_with(it))));
    let claims = (source.calls.iter().map(|call| is_matched(call, &target.calls)))
        .chain(source.returns.iter().map(|exit| is_matched(exit, &target.returns)))
        .chain(target.calls.iter().map(is_expected));
    let claims = all(claims);
    script.assume(&format!("(not {})", any(source.faults)));
    script.assume(&format!("(or {} (not {claims}))", any(target.faults)));
    let wanted = Vec::from_iter(source.params.iter().flat_map(|param| [param.bits.clone(), param.poison.clone()]));
    Ok(script.into_query(&wanted, &format!("(not {})", any(source.params.into_iter().map(|param| param.poison)))))
}

/// A refutation, if the interpreter sees the two differ on these arguments.
fn confirm(states: [&UnitState; 2], function: SymbolId, signature: &Signature, arguments: &[Value]) -> Option<Verdict> {
    let (registry, unit) = (Options::at_level(0).setup().registry(), &states[0].unit);
    let is_visible = |symbol: &&firn_schema::Symbol| {
        !symbol.traits.linkage.is_local() && matches!(symbol.definition, Definition::Variable { contents: Some(_), .. })
    };
    let run = |state: &UnitState| {
        let mut interpreter = state.interpreter(&registry)?;
        interpreter.steps = STEPS;
        let results = interpreter.call(&unit.symbol(function).name, arguments)?;
        let results =
            signature.results.iter().zip(results).map(|(it, value)| ("the result".to_owned(), it.mode, value));
        let variables = unit.symbols.iter().filter(is_visible).flat_map(|symbol| {
            let bytes = interpreter.contents(&symbol.name).unwrap_or_default().into_iter().enumerate();
            bytes.map(|(at, byte)| (format!("byte {at} of `{}`", symbol.name), Mode::I8, Byte::join(&[byte])))
        });
        // The addresses of the heap and the stack are not the same in the two.
        Ok::<_, Stop>(Vec::from_iter(results.filter(|it| it.1 != Mode::Ptr).chain(variables)))
    };
    let reason = match (run(states[0]).ok()?, run(states[1])) {
        (_, Err(stop @ (Stop::Undefined(_) | Stop::Trap))) => format!("it now has {stop}"),
        (old, new) => old.into_iter().zip(new.ok()?).find(|(old, new)| !old.2.allows(new.2)).map(
            |((what, mode, old), (.., new))| {
                format!("{what} is {} instead of {}", new.to_text(mode), old.to_text(mode))
            },
        )?,
    };
    let inputs = signature.params.iter().zip(arguments).map(|(param, value)| value.to_text(param.mode)).collect();
    Some(Verdict::Refuted { inputs, reason })
}
