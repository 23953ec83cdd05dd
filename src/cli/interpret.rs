//! `firn interpret`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use firn_schema::FailureKind;
use serde_json::json;

use super::{Error, Exit, options::Common, print};
use crate::{
    interp::{Interpreter, Stop},
    pipeline::{CompileError, Compiler, Input, Options, table::Stage},
    testing::parse_arguments,
};

#[derive(Args)]
pub struct Interpret {
    /// A .ll, .bc, .firn, .c or .cpp file; - is standard input
    file: PathBuf,
    /// Run the graphs that this stage leaves: import, simplify, optimize or lower
    #[arg(long, value_name = "STAGE", default_value = "import")]
    at: Stage,
    /// Call this function and print its results, instead of running `main`
    #[arg(long, value_name = "F")]
    function: Option<String>,
    /// Give up after running this many nodes
    #[arg(long, value_name = "N", default_value_t = 100_000_000)]
    steps: u64,
    /// The function's arguments, written as in .firn text, or the program's
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    arguments: Vec<String>,
}

/// How a program or a function has ended.
struct Ending {
    status: u8,
    /// As literals of `.firn` text.
    results: Vec<String>,
}

impl Interpret {
    pub fn run(self, common: &Common) -> Exit {
        if self.at > Stage::Lower {
            let stage = self.at.name();
            return Err(Error::Usage(format!("the graphs after `{stage}` are machine code; use --at lower")));
        }
        let options = Options::at_level(2);
        let state = Compiler::default().run_until(&Input::read(&self.file, &options)?, &options, self.at)?;
        let internal = |error| CompileError::at(FailureKind::Internal, self.file.display(), error);
        let (state, registry) = (state.without_plugin_ops(&options).map_err(internal)?, options.setup().registry());
        let mut interpreter = state.interpreter(&registry)?;
        interpreter.steps = self.steps;
        let ended = match self.start(&mut interpreter) {
            Err(Error::Interpreter(Stop::Exit(status))) => Ok(Ending::with_status(status)),
            ended => ended,
        };
        let results = ended.as_ref().map_or(&[][..], |ending| &ending.results);
        if common.json {
            print::json(&json!({
                "output": String::from_utf8_lossy(&interpreter.output), "results": results,
                "status": ended.as_ref().ok().map(|ending| ending.status),
                "error": ended.as_ref().err().map(Error::to_string),
            }))?;
        } else {
            print::bytes(&interpreter.output)?;
            results.iter().try_for_each(print::line)?;
        }
        ended.map(|ending| ExitCode::from(ending.status))
    }

    fn start(&self, interpreter: &mut Interpreter) -> Result<Ending, Error> {
        let Some(name) = &self.function else {
            let words = [&[self.file.display().to_string()], self.arguments.as_slice()].concat();
            return Ok(Ending::with_status(interpreter.run_main(&words)?));
        };
        let missing = || Stop::Unsupported(format!("`{name}`, which has no body after `{}`", self.at.name()));
        let signature = interpreter.signature(name).ok_or_else(missing)?;
        let modes = || Vec::from_iter(signature.params.iter().map(|param| param.mode.name())).join(", ");
        let arguments = parse_arguments(&signature, &self.arguments);
        let arguments = arguments.ok_or_else(|| Error::Usage(format!("`{name}` takes ({})", modes())))?;
        let results = signature.results.iter().zip(interpreter.call(name, &arguments)?);
        Ok(Ending { status: 0, results: results.map(|(result, value)| value.to_text(result.mode)).collect() })
    }
}

impl Ending {
    /// A process keeps only the low byte.
    fn with_status(status: i32) -> Ending {
        Ending { status: status as u8, results: Vec::new() }
    }
}
