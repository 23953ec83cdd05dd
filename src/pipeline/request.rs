//! Compiling one unit in one call.

use std::{borrow::Borrow, env, ffi::OsString, os::unix::ffi::OsStringExt, path::Path};

use firn_schema::{Artifacts, Run, RunUnit, Source};
use firn_store::{Changes, Store};

use super::{
    Assignment, CompileError, Compiler, Input, Options, Report, UnitState, driver::Driver, error::isolate, fingerprint,
    stored::naming, table::Stage,
};
use crate::x86::object::IncludePath;

/// What a compilation hands back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    Object,
    Assembly,
    /// The unit as text after this stage.
    Ir(Stage),
}

/// One unit to compile. If it owns its input, that is freed early.
#[derive(Clone, Copy)]
pub struct Request<'a, I = &'a Input> {
    pub input: I,
    pub options: &'a Options,
    pub emit: Emit,
    /// A store, and the run in it that the unit joins. Without one, nothing is hashed.
    pub store: Option<(&'a Store, &'a str)>,
}

/// The result of a [`Request`].
pub struct Output {
    pub bytes: Vec<u8>,
    pub report: Report,
}

impl Compiler {
    /// Compiles one unit.
    pub fn compile(&self, request: Request) -> Result<Output, CompileError> {
        self.compile_source(request, Source::default())
    }

    /// Compiles one unit for a command that runs in the current folder, gives clang these arguments and writes `output`.
    /// In a run it replaces only the unit that was made of the same file for the same output.
    pub fn compile_command(
        &self,
        request: Request<impl Borrow<Input>>,
        arguments: &[OsString],
        output: &Path,
    ) -> Result<Output, CompileError> {
        let directory = env::current_dir().unwrap_or_default().into_os_string().into_vec();
        let mut arguments = Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy().into_owned()));
        arguments.extend(naming::operands(&request.input.borrow().name, output));
        self.compile_source(request, Source { directory, arguments, ..Source::default() })
    }

    fn compile_source(&self, request: Request<impl Borrow<Input>>, source: Source) -> Result<Output, CompileError> {
        let Request { input, options, emit, store } = request;
        let (name, until) =
            (&input.borrow().name.clone(), if let Emit::Ir(stage) = emit { stage } else { Stage::Emit });
        let compile = || match store {
            Some((opened, run)) => {
                self.compile_stored(Request { input: input.borrow(), options, emit, store }, source, until, opened, run)
            }
            None => {
                let driver = Driver::new(self, options, name, None);
                let state = driver.run_until(input, until)?;
                if !matches!(emit, Emit::Ir(_)) {
                    driver.report().warnings = state.check(name, options, &source.arguments)?;
                }
                let bytes = driver.timed(until, "output", || render(&state, name, options, emit, &source))?;
                Ok(Output { bytes, report: std::mem::take(&mut driver.report()) })
            }
        };
        isolate(|| name.clone(), compile)
    }

    /// The unit after a stage, with no store.
    pub fn run_until(&self, input: &Input, options: &Options, until: Stage) -> Result<UnitState, CompileError> {
        isolate(|| input.name.clone(), || Driver::new(self, options, &input.name, None).run_until(input, until))
    }

    fn compile_stored(
        &self,
        request: Request,
        source: Source,
        until: Stage,
        store: &Store,
        run: &str,
    ) -> Result<Output, CompileError> {
        let Request { input, options, .. } = request;
        let unit = &new_unit(input.name.clone(), source, options);
        // A single command's unit brings its run along when it is finished.
        let mut in_use = None;
        if naming::Entry::of(unit).is_none() {
            in_use = Some(store.use_run(run)?);
            let mut changes = Changes::default();
            changes.add_run(new_run(run, until));
            store.commit(changes)?;
        }
        let previous = naming::predecessor(&store.session()?, run, unit).ok().flatten();
        let (input, previous) = (Some(input), previous.as_ref());
        let completion =
            self.advance(&Assignment { store, run, unit, input, previous, options, until, cancelled: None })?;
        if let Some(failure) = completion.unit.failure {
            return Err(CompileError::Failed(failure));
        }
        let bytes = match completion.object.filter(|_| request.emit == Emit::Object) {
            Some(object) => object.to_vec(),
            None => {
                let stages = &completion.unit.artifacts.stages;
                let (stage, manifest) = (Stage::ALL[stages.len() - 1], stages[stages.len() - 1].manifest);
                let state = UnitState::load(&store.session()?, stage, manifest, |_, _| true)?;
                render(&state, &unit.name, options, request.emit, &unit.source)?
            }
        };
        drop(in_use);
        store.maintain()?;
        Ok(Output { bytes, report: completion.report })
    }
}

/// Refuses a name that `RUN@STAGE` or a terminal would misread.
pub fn check_run_name(name: &str) -> Result<(), &'static str> {
    let is_usable = !name.is_empty() && !name.contains(|c: char| c == '@' || c.is_control());
    if is_usable { Ok(()) } else { Err("a run's name is not empty, and has no `@` and no control character") }
}

/// The head of a run that starts now.
pub fn new_run(name: &str, until: Stage) -> Run {
    let started = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    Run { name: name.into(), started, until: until as u8, is_automatic: false }
}

/// The record of a unit that no stage has seen.
pub fn new_unit(name: String, source: Source, options: &Options) -> RunUnit {
    let (settings, artifacts) = (options.settings().clone(), Artifacts::default());
    RunUnit { name, source, settings, compiler: fingerprint(), artifacts, efforts: Vec::new(), failure: None }
}

fn render(
    state: &UnitState,
    name: &str,
    options: &Options,
    emit: Emit,
    source: &Source,
) -> Result<Vec<u8>, CompileError> {
    match emit {
        Emit::Object => state.to_object_including(name, options, &IncludePath::of(source)),
        Emit::Assembly => state.to_assembly(name, options).map(Into::into),
        Emit::Ir(_) => state.to_text(name).map(Into::into),
    }
}
