//! `firn compile`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use firn_store::Store;

use super::{
    Error, Exit, exit_status,
    options::{Common, Compilation, FrontEnd, check_distinct, run_name},
    print,
};
use crate::{
    cc::UnitCommand,
    pipeline::{Emit, Input, Request, table::Stage, write_file},
};

#[derive(Args)]
pub struct Compile {
    /// A .ll, .bc, .firn, .c or .cpp file; - is standard input
    file: PathBuf,
    /// Where the output goes; - is standard output [default: FILE's name with .o, or standard output for text]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write [default: obj, or ir with --until]
    #[arg(long)]
    emit: Option<Format>,
    /// The run that the unit joins, if there is a store [default: compile]
    #[arg(long, value_name = "NAME", value_parser = run_name)]
    run: Option<String>,
    #[command(flatten)]
    front_end: FrontEnd,
    #[command(flatten)]
    compilation: Compilation,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// An ELF object
    Obj,
    /// GNU assembler text
    Asm,
    /// The graphs as .firn text, after `optimize` or the stage that --until names
    Ir,
}

impl Compile {
    pub fn run(self, common: &Common) -> Exit {
        let (options, emit) = (self.compilation.tuning.overrides().options()?, self.emit()?);
        let output = self.output(emit)?;
        let command = UnitCommand::parse(&self.front_end.arguments(), Path::new("unit.c"));
        let for_clang = command.map_err(|error| Error::Usage(error.to_string()))?.for_clang;
        let input = Input::read_with(&self.file, &options, &for_clang)?;
        let store = common.named_store().map(|path| Store::open_or_create(&path)).transpose()?;
        let store = store.map(|store| store.with_automatic_runs(self.run.is_none()));
        let store = store.as_ref().map(|store| (store, self.run.as_deref().unwrap_or("compile")));
        let compiler = self.compilation.compiler();
        let request = Request { input, options: &options, emit, store };
        let compiled = compiler.compile_command(request, &[], output.as_deref().unwrap_or(Path::new("-")))?;
        print::report(&compiled.report, compiler.instruments, common.json);
        match output {
            Some(path) => write_file(&path, &compiled.bytes)?,
            None => print::bytes(&compiled.bytes)?,
        }
        exit_status(true)
    }

    fn emit(&self) -> Result<Emit, Error> {
        match (self.emit, self.compilation.until) {
            (None | Some(Format::Obj), None | Some(Stage::Emit)) => Ok(Emit::Object),
            (Some(Format::Asm), None | Some(Stage::Emit)) => Ok(Emit::Assembly),
            (None | Some(Format::Ir), until) => Ok(Emit::Ir(until.unwrap_or(Stage::Optimize))),
            (Some(_), Some(stage)) => {
                Err(Error::Usage(format!("there is no machine code after `{}`; use --emit ir", stage.name())))
            }
        }
    }

    /// `None` is standard output.
    fn output(&self, emit: Emit) -> Result<Option<PathBuf>, Error> {
        let stream = Path::new("-");
        let stem =
            if self.file == stream { Path::new("a") } else { Path::new(self.file.file_name().unwrap_or_default()) };
        let output = self.output.clone().or_else(|| (emit == Emit::Object).then(|| stem.with_extension("o")));
        let output = output.filter(|path| path != stream);
        output.iter().try_for_each(|output| check_distinct(&self.file, output))?;
        Ok(output)
    }
}
