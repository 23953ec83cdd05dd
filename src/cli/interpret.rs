//! `firn interpret`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::Args;

use super::{Error, Exit, exit_status};
use crate::{
    interp::{Interpreter, Stop, Value},
    ir::text::parse_literal,
    pipeline::{Compiler, Input, Options, table::Stage},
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

impl Interpret {
    pub fn run(self) -> Exit {
        if self.at > Stage::Lower {
            return Err(Error::Usage(format!(
                "the graphs after `{}` are machine code; use --at lower",
                self.at.name()
            )));
        }
        let options = Options::at_level(2);
        let state = Compiler::default().run_until(&Input::read(&self.file, &options)?, &options, self.at)?;
        let registry = options.setup().registry();
        let bodies = state.graphs().iter().map(|member| (member.symbol, &member.body));
        let mut interpreter = Interpreter::new(&state.unit, bodies, &registry)?;
        interpreter.steps = self.steps;
        let ended = match &self.function {
            Some(name) => self.call(&mut interpreter, name),
            None => {
                let words = [&[self.file.display().to_string()], self.arguments.as_slice()].concat();
                interpreter.run_main(&words).map(|status| ExitCode::from(status as u8)).map_err(Error::from)
            }
        };
        io::stdout().write_all(&interpreter.output).and_then(|()| io::stdout().flush())?;
        match ended {
            Err(Error::Interpreter(Stop::Exit(status))) => Ok(ExitCode::from(status as u8)),
            ended => ended,
        }
    }

    fn call(&self, interpreter: &mut Interpreter, name: &str) -> Exit {
        let missing = || Stop::Unsupported(format!("`{name}`, which has no body after `{}`", self.at.name()));
        let signature = interpreter.signature(name).ok_or_else(missing)?;
        let modes = || Vec::from_iter(signature.params.iter().map(|param| param.mode.name())).join(", ");
        let arguments = signature
            .params
            .iter()
            .zip(&self.arguments)
            .map(|(param, text)| parse_literal(param.mode, text).map(Value::new));
        let arguments =
            arguments.collect::<Option<Vec<_>>>().filter(|_| self.arguments.len() == signature.params.len());
        let arguments = arguments.ok_or_else(|| Error::Usage(format!("`{name}` takes ({})", modes())))?;
        for (result, value) in signature.results.iter().zip(interpreter.call(name, &arguments)?) {
            writeln!(interpreter.output, "{}", value.to_text(result.mode))?;
        }
        exit_status(true)
    }
}
