//! Names the stage that is at fault when a test fails with no optional rewrite at all.

use super::Budget;
use crate::{
    interp::Stop,
    pipeline::{
        CompileError, Compiler, Input, Options, UnitState,
        program::{Exports, Program},
        table::Stage,
        worker::{Setup, Worker},
    },
};

/// A sentence. The verifier sees each pass, and the interpreter runs `main` after each stage up to `lower`.
pub(super) fn faulty_stage(inputs: &[Input], options: &Options) -> String {
    let modules = inputs.iter().map(|input| (input.name.clone(), input.text.clone())).collect();
    let linked =
        (inputs.len() != 1).then(|| Program { modules, exports: Exports::MainOrAll }.to_input("program".into()));
    locate(linked.as_ref().unwrap_or_else(|| &inputs[0]), options)
        .unwrap_or_else(|error| format!("the verifier objects: {error}"))
}

fn locate(input: &Input, options: &Options) -> Result<String, CompileError> {
    let (mut worker, registry) = (Worker::new(Setup { verify: true, ..options.setup() }), options.setup().registry());
    let run = |state: &UnitState| {
        let state = state.without_plugin_ops(options)?;
        let behaviour = state.interpreter(&registry).and_then(|mut interpreter| {
            let status = interpreter.run_main(&["program".into()])?;
            Ok((status, interpreter.output))
        });
        Ok::<_, CompileError>(behaviour)
    };
    let mut state = Compiler::default().run_until(input, &Options::at_level(0), Stage::Import)?;
    let expected = run(&state)?;
    for stage in Stage::ALL.into_iter().skip(state.stage as usize + 1) {
        state = worker.run_stage_on_unit(stage, &state, options, &mut Budget::new(0))?;
        if stage <= Stage::Lower && expected.is_ok() && run(&state)? != expected {
            return Ok(format!(
                "the fault is in stage `{}`, after which the interpreter's `main` behaves otherwise",
                stage.name()
            ));
        }
    }
    Ok(match expected {
        Ok(_) => {
            "the interpreter's `main` behaves the same up to `lower`, and the allocation checks: the fault is in the \
                  test, in `import`, or in the back end's stage `select` or `emit`"
                .into()
        }
        Err(stop @ Stop::Undefined(_)) => format!("the program has {stop}"),
        Err(stop) => format!("the fault is in the test, the program, required lowering or the back end, and {stop}"),
    })
}
