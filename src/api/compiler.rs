//! Compiling units.

use std::{num::NonZeroUsize, path::Path};

use firn_schema::Settings;

use super::{Error, Graphs, Plugin, Result, Stage, Store, error::Cause};
use crate::pipeline::{self, Additions, Emit, Input, Request, SharedAdditions};

/// A translation unit, ready to be compiled.
///
/// It comes from text, from [`Compiler::read`] or from a [`UnitBuilder`](super::UnitBuilder). Faults in its text are
/// reported when it is compiled.
#[derive(Clone, Debug)]
pub struct Unit(pub(super) Input);

impl Unit {
    /// A unit of LLVM IR text. `.ll` is added to a name that lacks it.
    pub fn from_llvm(name: &str, text: impl Into<Vec<u8>>) -> Unit {
        Unit::with_extension(name, ".ll", text.into())
    }

    /// A unit in Firn's own text form. `.firn` is added to a name that lacks it.
    pub fn from_text(name: &str, text: impl Into<String>) -> Unit {
        Unit::with_extension(name, ".firn", text.into().into_bytes())
    }

    /// What messages and runs call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    fn with_extension(name: &str, extension: &str, text: Vec<u8>) -> Unit {
        Unit(Input { name: format!("{}{extension}", name.strip_suffix(extension).unwrap_or(name)), text })
    }
}

/// How a [`Compiler`] works. Start from `Options::default()` and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// 0 to 3, as with `-O`. The default is 2, and any greater number than 3 means 3.
    pub level: u8,
    /// The passes and rules to leave out, as with `--disable`.
    pub disabled: Vec<String>,
    /// Each `PASS.OPTION=VALUE`, as with `--set`.
    pub settings: Vec<String>,
    /// How many functions are worked on at once. With the default of 1, the calling thread does all the work.
    pub threads: NonZeroUsize,
    /// Runs the verifier after every pass, and reuses no stored result.
    pub verify: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { level: 2, disabled: Vec::new(), settings: Vec::new(), threads: NonZeroUsize::MIN, verify: false }
    }
}

/// Turns units into x86-64 ELF objects, whose bytes depend on the unit and the options alone.
pub struct Compiler {
    inner: pipeline::Compiler,
    options: pipeline::Options,
}

impl Default for Compiler {
    fn default() -> Compiler {
        Compiler::new(Options::default()).expect("the defaults name nothing")
    }
}

impl Compiler {
    /// Fails if the options name a pass, rule or option that does not exist.
    pub fn new(options: Options) -> Result<Compiler> {
        Compiler::with_additions(options, Additions::installed().clone())
    }

    /// A compiler with a plugin of its own, in the place of any that is [installed](Plugin::install).
    pub fn with_plugin(options: Options, plugin: Plugin) -> Result<Compiler> {
        Compiler::with_additions(options, plugin.into_additions()?.share())
    }

    fn with_additions(options: Options, additions: SharedAdditions) -> Result<Compiler> {
        let Options { level, disabled, settings: assignments, threads, verify } = options;
        let settings = Settings { level, disabled, assignments, ..Settings::default() };
        let mut inner = pipeline::Compiler::new(threads);
        inner.instruments.verify = verify;
        Ok(Compiler { inner, options: pipeline::Options::with_additions(settings, additions).map_err(Cause::publish)? })
    }

    /// Reads a `.ll` or `.firn` file, or through clang a `.bc`, C or C++ file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Unit> {
        Input::read(path.as_ref(), &self.options).map(Unit).map_err(Cause::publish)
    }

    /// The unit's object file.
    pub fn compile(&self, unit: &Unit) -> Result<Vec<u8>> {
        self.object(unit, None)
    }

    /// The same bytes, reusing what the store has. The unit joins the named run with a snapshot of every stage.
    pub fn compile_into(&self, unit: &Unit, store: &Store, run: &str) -> Result<Vec<u8>> {
        pipeline::check_run_name(run).map_err(Error::usage)?;
        self.object(unit, Some((&store.0, run)))
    }

    /// The unit's graphs after a stage before [`Stage::Emit`].
    pub fn graphs(&self, unit: &Unit, stage: Stage) -> Result<Graphs> {
        Graphs::check_stage(stage)?;
        self.inner
            .run_until(&unit.0, &self.options, stage)
            .map(|state| Graphs::new(state, self.options.clone()))
            .map_err(Cause::publish)
    }

    fn object(&self, Unit(input): &Unit, store: Option<(&firn_store::Store, &str)>) -> Result<Vec<u8>> {
        let request = Request { input, options: &self.options, emit: Emit::Object, store };
        self.inner.compile(request).map(|output| output.bytes).map_err(Cause::publish)
    }
}
