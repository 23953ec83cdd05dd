//! What must hold of any input at all: it is refused with an error, or else all that follows can cope with it.
//! A panic is a finding too, so none is caught here.

use std::sync::Arc;

use firn_schema::{FailureKind, Snapshot};

use super::{Verdict, check_round_trip};
use crate::{
    interp::Value,
    ir::{
        Body, text,
        verify::{check_snapshot, verify},
    },
    pipeline::{
        CompileError, Compiler, Emit, Input, Options, Request, UnitState,
        table::Stage,
        worker::{Job, Worker},
    },
};

/// Enough to reach most of a small function.
const STEPS: u64 = 2000;

fn verifying_compiler() -> Compiler {
    let mut compiler = Compiler::default();
    compiler.instruments.verify = true;
    compiler
}

/// A refusal is fine, unless it is Firn's own fault.
fn unless_refused<T>(result: Result<T, CompileError>) -> Verdict<Option<T>> {
    match result {
        Err(CompileError::Failed(failure))
            if failure.kind == FailureKind::Internal || failure.message.contains("graph is malformed") =>
        {
            Err(failure.message)
        }
        result => Ok(result.ok()),
    }
}

/// Reads LLVM IR as text or bitcode, and takes it through `simplify`.
pub fn llvm_ir(text: &[u8]) -> Verdict {
    let input = Input { name: "input.ll".to_owned(), text: text.to_vec() };
    let request =
        Request { input: &input, options: &Options::at_level(2), emit: Emit::Ir(Stage::Simplify), store: None };
    unless_refused(verifying_compiler().compile(request)).map(drop)
}

/// Reads `.firn` text.
pub fn firn_text(text: &[u8]) -> Verdict {
    let registry = Options::at_level(0).setup().registry();
    let Ok(source) = str::from_utf8(text) else { return Ok(()) };
    match text::parse(source, &registry) {
        Ok(module) => exercise(UnitState::new(Stage::Import, Arc::new(module.unit), module.bodies)),
        Err(error) => source.get(error.span.clone()).map(drop).ok_or(format!("`{error}` points outside the text")),
    }
}

/// Changes bytes in the snapshot of a program's last function but one. Every three bytes of `damage` are a position
/// and the bits to flip there.
pub fn damaged_snapshot(program: &UnitState, damage: &[u8]) -> Verdict {
    let mut bodies: Vec<_> = program.graphs().iter().map(|member| (member.symbol, member.body.clone())).collect();
    let Some((symbol, body)) = bodies.iter_mut().nth_back(1) else { return Ok(()) };
    let mut bytes = body.snapshot.bytes().to_vec();
    for &[low, high, flipped] in damage.as_chunks().0 {
        let position = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[position] ^= flipped;
    }
    let Ok(snapshot) = Snapshot::from_bytes(bytes.into()) else { return Ok(()) };
    *body = Body { snapshot, bindings: body.bindings.clone() };
    if check_snapshot(body, &program.unit).is_err() {
        return Ok(());
    }
    let (mut worker, job) = (Worker::new(Options::at_level(0).setup()), Job::new(program.unit.clone(), *symbol));
    if worker.inspect(&job, body, |graph| verify(graph).map_err(|fault| fault.report(graph))).is_err() {
        return Ok(());
    }
    // What the damage has cut off goes, as it would in the next stage.
    *body = worker.run_passes(&[], &job, body).map_err(|error| error.to_string())?.body;
    exercise(UnitState::new(Stage::Import, program.unit.clone(), bodies))
}

/// Prints, parses, runs and compiles a unit that the verifier has accepted.
fn exercise(mut state: UnitState) -> Verdict {
    check_round_trip(&state)?;
    if state.graphs().iter().any(|member| member.body.snapshot.record().scheduled) {
        return Ok(());
    }
    let options = Options::at_level(2);
    let (registry, compiler) = (options.setup().registry(), verifying_compiler());
    if let Ok(mut interpreter) = state.interpreter(&registry) {
        for name in state.graphs().iter().map(|member| &state.unit.symbol(member.symbol).name) {
            let count = interpreter.signature(name).map_or(0, |signature| signature.params.len());
            interpreter.steps = STEPS;
            let _ = interpreter.call(name, &vec![Value::new(1); count]);
        }
    }
    for &stage in &Stage::ALL[1..] {
        let Some(next) = unless_refused(compiler.run_stage(stage, &state, &options))? else { break };
        state = next;
    }
    Ok(())
}
