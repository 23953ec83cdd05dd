//! Takes each input as far as the command line asks, and links the results.

use std::{
    env,
    ffi::OsString,
    fs,
    num::NonZeroUsize,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use firn_store::Store;
use tempfile::TempDir;

use super::{
    DriverError, Invocation,
    arguments::{Goal, Item, Kind},
    streams, whole_program,
};
use crate::pipeline::{
    Compiler, Emit, Input, Options, Report, Request,
    frontend::{Clang, Language, Translation, as_operand},
    jobserver::Jobserver,
    table::Stage,
    write_file,
};

/// The run that stored units join unless `--run` names another.
const DEFAULT_RUN: &str = "cc";

pub fn run(invocation: &Invocation) -> Result<Report, DriverError> {
    check_files(invocation)?;
    let (jobserver, compiler) = (Jobserver::inherited(), compiler_for(invocation, NonZeroUsize::MIN));
    let options = Options::new(invocation.settings.clone())?;
    let mut build =
        Build { invocation, jobserver, compiler, options, store: None, scratch: None, report: Report::default() };

    // As gcc does, go on after an input fails, so that one run shows every error.
    let mut results = Vec::new();
    for (number, (path, kind)) in invocation.inputs().enumerate() {
        results.push(build.translate(number, path, kind).inspect_err(DriverError::print).ok());
    }
    let results: Vec<PathBuf> = results.into_iter().collect::<Option<_>>().ok_or(DriverError::Reported)?;
    if invocation.links() {
        build.link(&invocation.link_operands(results))?;
    }
    Ok(build.report)
}

fn compiler_for(invocation: &Invocation, threads: NonZeroUsize) -> Compiler {
    let mut compiler = Compiler::new(threads);
    compiler.instruments = invocation.instruments;
    compiler
}

fn check_files(invocation: &Invocation) -> Result<(), DriverError> {
    let identity = |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    let output = invocation.output.as_deref().and_then(identity);
    let mut has_input = false;
    for item in &invocation.items {
        let (Item::Input(path, _) | Item::LinkerFile(path)) = item else {
            has_input |= invocation.goal == Goal::Link;
            continue;
        };
        has_input = true;
        if !is_standard_stream(path) {
            fs::metadata(path).map_err(DriverError::of_file(path))?;
        }
        if output.is_some() && identity(path) == output {
            return Err(DriverError::OverwritesInput(path.clone()));
        }
        if matches!(item, Item::LinkerFile(_)) && invocation.goal != Goal::Link {
            streams::note(format_args!("firn-cc: warning: {} is unused, because nothing is linked", path.display()));
        }
    }
    let writes_one_each = !matches!(invocation.goal, Goal::Link | Goal::Check);
    if invocation.output.is_some() && writes_one_each && invocation.inputs().count() > 1 {
        return Err(DriverError::OneOutput);
    }
    if has_input { Ok(()) } else { Err(DriverError::NoInput) }
}

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// The input's name in the current folder, with another extension.
fn named_after(input: &Path, extension: &str) -> PathBuf {
    Path::new(input.file_name().unwrap_or_default()).with_extension(extension)
}

struct Build<'a> {
    invocation: &'a Invocation,
    jobserver: Jobserver,
    compiler: Compiler,
    options: Options,
    store: Option<Store>,
    scratch: Option<TempDir>,
    report: Report,
}

impl<'a> Build<'a> {
    /// Gives the file that was written for the input with this number.
    fn translate(&mut self, number: usize, path: &Path, kind: Kind) -> Result<PathBuf, DriverError> {
        let Invocation { goal, output, .. } = self.invocation;
        let is_precompiled = matches!(kind, Kind::Header(_)) && !matches!(goal, Goal::Preprocess | Goal::Check);
        let output = match (goal, output) {
            (_, Some(output)) if is_precompiled && !self.invocation.links() => output.clone(),
            _ if is_precompiled => path.with_added_extension("gch"),
            (Goal::Link, _) if let Some(kept) = self.kept_file(path, "o") => kept,
            (Goal::Link, _) => self.temporary(number, path, "o")?,
            (_, Some(output)) => output.clone(),
            (Goal::Object, None) => named_after(path, "o"),
            (Goal::Assembly, None) if kind != Kind::AssemblyWithMacros => named_after(path, "s"),
            (_, None) => PathBuf::from("-"),
        };
        let split_file = self.split_file(path, kind, &output);
        match (goal, kind) {
            (Goal::Preprocess | Goal::Check, Kind::Ir) | (Goal::Check, Kind::AssemblyWithMacros) => {}
            (Goal::Preprocess | Goal::Check | Goal::Assembly, Kind::Assembly) => {}
            (Goal::Check, _) => self.run_clang(path, kind, "-fsyntax-only", None)?,
            (Goal::Preprocess, _) | (Goal::Assembly, Kind::AssemblyWithMacros) => {
                self.run_clang(path, kind, "-E", Some(&output))?
            }
            (_, Kind::Header(_)) => self.run_clang(path, kind, "-c", Some(&output))?,
            (_, Kind::Assembly) => self.assemble(path, &output)?,
            (_, Kind::AssemblyWithMacros) => {
                let expanded = self.temporary(number, path, "s")?;
                self.run_clang(path, kind, "-E", Some(&expanded))?;
                self.assemble(&expanded, &output)?;
            }
            (_, Kind::Ir) => {
                let name = if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() };
                self.compile(&Input::read_text(name, path)?, &output)?
            }
            (_, Kind::Source(language)) => {
                let (clang, arguments) = (Clang::find()?, &mut self.clang_arguments(path));
                if let Some(file) = &split_file {
                    arguments.extend(["-Xclang".into(), "-split-dwarf-file".into(), "-Xclang".into(), file.into()]);
                }
                let level = self.invocation.settings.level;
                let translation =
                    Translation { arguments, show_diagnostics: true, ..Translation::of(path, language, level) };
                self.invocation.announce(&clang.translation_command(translation));
                let text = clang.translate(translation)?;
                let input = Input { name: path.display().to_string(), text };
                self.compile(&input, &output)?;
                self.save_temporaries(path, language, &input)?;
            }
        }
        if let Some(file) = split_file.filter(|_| matches!(goal, Goal::Object | Goal::Link)) {
            let (object, file) = (as_operand(&output), as_operand(&file));
            self.invocation.execute(Command::new("objcopy").arg("--extract-dwo").arg(&object).arg(file))?;
            self.invocation.execute(Command::new("objcopy").arg("--strip-dwo").arg(object))?;
        }
        Ok(output)
    }

    /// The `.dwo` file of an input, named as gcc would. An output that is no file has none.
    fn split_file(&self, input: &Path, kind: Kind, output: &Path) -> Option<PathBuf> {
        let is_file = !is_standard_stream(output) && fs::metadata(output).ok().is_none_or(|it| it.is_file());
        (self.invocation.splits_debug() && is_file && !matches!(kind, Kind::Header(_))).then_some(())?;
        if self.invocation.goal != Goal::Link {
            return Some(output.with_extension("dwo"));
        }
        let parts = [self.invocation.output.as_deref().unwrap_or(Path::new("a")), &named_after(input, "dwo")];
        Some(parts.map(Path::as_os_str).join("-".as_ref()).into())
    }

    /// Where `-save-temps` keeps a file that is made from an input.
    fn kept_file(&self, input: &Path, extension: &str) -> Option<PathBuf> {
        let beside_output = self.invocation.temporaries_beside_output.filter(|_| !is_standard_stream(input))?;
        let folder = self.invocation.output.as_deref().filter(|_| beside_output).and_then(Path::parent);
        Some(folder.unwrap_or(Path::new("")).join(named_after(input, extension)))
    }

    /// Firn needs neither the preprocessed source nor assembly, so they are made for the asking.
    fn save_temporaries(&self, path: &Path, language: Language, input: &Input) -> Result<(), DriverError> {
        let preprocessed = match language {
            Language::C => self.kept_file(path, "i"),
            Language::Cpp => self.kept_file(path, "ii"),
            Language::PreprocessedC | Language::PreprocessedCpp => None,
        };
        if let Some(file) = preprocessed {
            self.run_clang(path, Kind::Source(language), "-E", Some(&file))?;
        }
        if let Some(file) = self.kept_file(path, "s").filter(|_| self.invocation.goal != Goal::Assembly) {
            let request = Request { input, options: &self.options, emit: Emit::Assembly, store: None };
            write_file(&file, &self.compiler.compile(request)?.bytes)?;
        }
        Ok(())
    }

    /// A file that is removed at the end. It keeps the input's name, since the linker's messages show it.
    fn temporary(&mut self, number: usize, input: &Path, extension: &str) -> Result<PathBuf, DriverError> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            empty => empty.insert(TempDir::with_prefix("firn-").map_err(DriverError::of_file(env::temp_dir()))?),
        };
        let mut name = OsString::from(format!("{number}-"));
        name.push(named_after(input, extension));
        Ok(scratch.path().join(name))
    }

    /// Clang's output is not the file that the user asked for, so it must be told the names for a dependency file.
    fn clang_arguments(&self, input: &Path) -> Vec<OsString> {
        let Invocation { for_clang, level_flag, dependencies, output, goal, verbose, .. } = self.invocation;
        let mut arguments = Vec::from_iter(for_clang.iter().chain(level_flag).chain(&dependencies.flags).cloned());
        arguments.extend(verbose.then(|| "-v".into()));
        if dependencies.wanted && !dependencies.has_file {
            let file = output.as_ref().map_or_else(|| named_after(input, "d"), |output| output.with_extension("d"));
            arguments.extend(["-MF".into(), file.into()]);
        }
        if dependencies.wanted && !dependencies.has_target {
            let target = output.clone().filter(|_| *goal != Goal::Preprocess);
            arguments.extend(["-MQ".into(), target.unwrap_or_else(|| named_after(input, "o")).into()]);
        }
        arguments
    }

    fn run_clang(&self, input: &Path, kind: Kind, action: &str, output: Option<&Path>) -> Result<(), DriverError> {
        let mut command = Clang::find()?.command();
        command.args(self.clang_arguments(input)).args([action, "-x", kind.name()]).arg(as_operand(input));
        if let Some(output) = output {
            command.arg("-o").arg(output);
        }
        self.invocation.execute(&mut command)
    }

    fn assemble(&self, input: &Path, output: &Path) -> Result<(), DriverError> {
        let mut command = Command::new("as");
        command.arg("--64").args(self.invocation.debug.then_some("--gdwarf-2")).args(&self.invocation.for_assembler);
        for map in &self.invocation.prefix_maps {
            command.arg("--debug-prefix-map").arg(map);
        }
        self.invocation.execute(command.arg("-o").arg(output).arg(as_operand(input)))
    }

    fn compile(&mut self, input: &Input, output: &Path) -> Result<(), DriverError> {
        let Invocation { goal, is_whole_program, writes_stack_usage, .. } = *self.invocation;
        self.invocation.check_assembler_flags()?;
        let emit = if goal == Goal::Assembly { Emit::Assembly } else { Emit::Object };
        let for_assembler = self.invocation.for_assembler.iter().flat_map(|word| ["-Xassembler".into(), word.clone()]);
        let arguments = Vec::from_iter(self.invocation.for_clang.iter().cloned().chain(for_assembler));
        let jobs = self.jobserver.spare_jobs(input);
        self.compiler = compiler_for(self.invocation, jobs.threads());
        // An object that is only linked has another name each time.
        let mut bytes =
            self.run_firn(input, emit, &arguments, if goal == Goal::Link { self.program() } else { output })?;
        if is_whole_program && emit == Emit::Object {
            whole_program::embed(&mut bytes, input, self.options.settings());
        }
        if writes_stack_usage {
            let is_named = goal != Goal::Link && !is_standard_stream(output);
            let path = if is_named { output.with_extension("su") } else { named_after(Path::new(&input.name), "su") };
            let state = self.compiler.run_until(input, &self.options, Stage::Emit)?;
            write_file(&path, state.to_stack_usage(&input.name, &self.options)?.as_bytes())?;
        }
        if is_standard_stream(output) {
            return streams::print(&bytes);
        }
        Ok(write_file(output, &bytes)?)
    }

    fn program(&self) -> &'a Path {
        self.invocation.output.as_deref().unwrap_or(Path::new("a.out"))
    }

    fn link(&mut self, operands: &[OsString]) -> Result<(), DriverError> {
        let invocation = self.invocation;
        if invocation.is_whole_program
            && let Some(link) = whole_program::Link::survey(invocation, operands)?
        {
            self.options = Options::new(link.settings(&invocation.settings))?;
            self.compiler = compiler_for(invocation, thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
            // Each module has had its warnings.
            let object = self.run_firn(&link.input(self.program()), Emit::Object, &["-w".into()], self.program())?;
            if link.finish(&object)? {
                return Ok(());
            }
        }
        invocation.execute(&mut invocation.link_command(operands, invocation.output.as_deref())?)
    }

    /// `arguments` and `output` tell the unit from others of its run.
    fn run_firn(
        &mut self,
        input: &Input,
        emit: Emit,
        arguments: &[OsString],
        output: &Path,
    ) -> Result<Vec<u8>, DriverError> {
        let Invocation { store, run, .. } = self.invocation;
        let from_environment = || env::var_os("FIRN_STORE").filter(|path| !path.is_empty()).map(PathBuf::from);
        if let Some(path) = store.clone().or_else(from_environment).filter(|_| self.store.is_none()) {
            self.store = Some(Store::open_or_create(&path)?.with_automatic_runs(run.is_none()));
        }
        let store = self.store.as_ref().map(|store| (store, run.as_deref().unwrap_or(DEFAULT_RUN)));
        let mut compiled =
            self.compiler.compile_command(Request { input, options: &self.options, emit, store }, arguments, output)?;
        for warning in compiled.report.warnings.drain(..) {
            streams::note(format_args!("firn-cc: warning: {warning}"));
        }
        self.report.absorb(compiled.report);
        Ok(compiled.bytes)
    }
}
