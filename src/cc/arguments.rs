//! Sorts a gcc command line into inputs, and the arguments for each tool.

use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use firn_schema::Settings;

use super::{
    DriverError,
    flags::{self, Meaning, Value},
};
use crate::pipeline::{Instruments, check_run_name, frontend::Language};

/// Response files that name one another would never end.
const MAX_RESPONSE_FILES: usize = 1000;

/// Where the driver stops. The earliest one that is asked for counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Preprocess,
    Check,
    Assembly,
    Object,
    #[default]
    Link,
}

/// What an input file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Source(Language),
    /// For preprocessing and checking only. The text is its name after `-x`.
    Header(&'static str),
    /// LLVM IR text or `.firn` text.
    Ir,
    Assembly,
    AssemblyWithMacros,
}

/// Something whose place on the command line matters.
#[derive(Debug, PartialEq, Eq)]
pub enum Item {
    Input(PathBuf, Kind),
    /// An object, a library or a linker script.
    LinkerFile(PathBuf),
    LinkerFlag(OsString),
}

/// A question about the compiler, which takes the place of compiling.
#[derive(Debug)]
pub enum Query {
    Version,
    Help,
    Clang(OsString),
    Linker(OsString),
}

/// What the command line says about writing a dependency file as a side effect.
#[derive(Debug, Default)]
pub struct Dependencies {
    pub wanted: bool,
    pub has_file: bool,
    pub has_target: bool,
}

/// A command line, understood.
#[derive(Debug, Default)]
pub struct Invocation {
    pub(super) goal: Goal,
    pub(super) items: Vec<Item>,
    pub(super) output: Option<PathBuf>,
    pub(super) is_cpp: bool,
    pub(super) verbose: bool,
    pub(super) debug: bool,
    pub(super) query: Option<Query>,
    pub(super) dependencies: Dependencies,
    pub(super) for_clang: Vec<OsString>,
    pub(super) for_assembler: Vec<OsString>,
    /// Flags that only clang could tell from mistakes.
    pub(super) unlisted: Vec<OsString>,
    pub(super) settings: Settings,
    pub(super) store: Option<PathBuf>,
    pub(super) run: Option<String>,
    pub instruments: Instruments,
    /// The last `-x`.
    forced_kind: Option<Kind>,
}

impl Invocation {
    /// Reads the arguments after the program's name. A name that ends in `++` means g++'s conventions.
    pub fn parse(program: &OsStr, arguments: impl IntoIterator<Item = OsString>) -> Result<Invocation, DriverError> {
        let mut invocation = Invocation { is_cpp: program.as_bytes().ends_with(b"++"), ..Invocation::default() };
        let mut arguments = expand_response_files(arguments.into_iter().collect())?.into_iter();
        let mut files = Vec::new();
        while let Some(argument) = arguments.next() {
            if !matches!(argument.as_bytes(), [b'-', _, ..]) {
                files.push((invocation.items.len(), invocation.forced_kind));
                invocation.items.push(Item::LinkerFile(argument.into()));
                continue;
            }
            match flags::look_up(argument.as_bytes()) {
                Some((meaning, Value::From(start))) => {
                    let value = OsStr::from_bytes(&argument.as_bytes()[start..]);
                    invocation.apply(meaning, std::slice::from_ref(&argument), value)?;
                }
                Some((meaning, Value::Next)) => {
                    let value = arguments.next().ok_or_else(|| DriverError::MissingValue(lossy(&argument)))?;
                    invocation.apply(meaning, &[argument, value.clone()], &value)?;
                }
                None => {
                    invocation.unlisted.push(argument.clone());
                    invocation.for_clang.push(argument);
                }
            }
        }
        // `-E` and `--driver-mode` hold for the files before them too.
        files.into_iter().try_for_each(|(position, forced)| invocation.classify(position, forced))?;
        if invocation.debug {
            // The second keeps the linkage names, which debuggers need for C++.
            invocation.for_clang.extend(["-gline-tables-only", "-fdebug-info-for-profiling"].map(OsString::from));
        }
        Ok(invocation)
    }

    /// The files that are translated, with their kinds.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (&Path, Kind)> {
        self.items.iter().filter_map(|item| match item {
            Item::Input(path, kind) => Some((path.as_path(), *kind)),
            _ => None,
        })
    }

    /// `words` is the flag as it was written.
    fn apply(&mut self, meaning: Meaning, words: &[OsString], value: &OsStr) -> Result<(), DriverError> {
        let unsupported = |reason| DriverError::Unsupported { flag: lossy(&words.join(OsStr::new(" "))), reason };
        match meaning {
            Meaning::Stop(goal) => {
                self.goal = self.goal.min(goal);
                self.for_clang.extend(words.iter().filter(|word| word.as_bytes().starts_with(b"-M")).cloned());
            }
            Meaning::Output => self.output = Some(value.into()),
            Meaning::InputLanguage => self.forced_kind = kind_named(&lossy(value))?,
            Meaning::Optimize => self.optimize(&words[0], &lossy(value))?,
            Meaning::Debug => self.debug = wants_lines(&lossy(value)).unwrap_or(self.debug),
            Meaning::DriverMode if value == "gcc" || value == "g++" => self.is_cpp = value == "g++",
            Meaning::DriverMode => return Err(unsupported("the modes are `gcc` and `g++`")),
            Meaning::Target if is_own_target(&lossy(value)) => self.for_clang.extend_from_slice(words),
            Meaning::Target => return Err(unsupported("Firn compiles for x86-64 Linux only")),
            Meaning::Verbose => self.verbose = true,
            Meaning::Version => self.query = Some(Query::Version),
            Meaning::Help => self.query = Some(Query::Help),
            Meaning::AskClang => self.query = Some(Query::Clang(words[0].clone())),
            Meaning::AskLinker => self.query = Some(Query::Linker(words[0].clone())),
            Meaning::WriteDependencies => self.dependencies.wanted = true,
            Meaning::DependencyFile => self.dependencies.has_file = true,
            Meaning::DependencyTarget => self.dependencies.has_target = true,
            Meaning::FunctionSections(wanted) => self.settings.function_sections = wanted,
            Meaning::DataSections(wanted) => self.settings.data_sections = wanted,
            Meaning::Include => self.for_assembler.extend_from_slice(words),
            Meaning::ForPreprocessor => self.for_preprocessor(&words[0], value),
            Meaning::ForAssembler if words.len() == 1 => self.for_assembler.extend(split_at_commas(value)),
            Meaning::ForAssembler => self.for_assembler.push(value.into()),
            Meaning::ForLinker | Meaning::ForClangAndLinker => {
                self.items.extend(words.iter().cloned().map(Item::LinkerFlag))
            }
            Meaning::Verify => self.instruments.verify = true,
            Meaning::Stats => self.instruments.stats = true,
            Meaning::TimePasses => self.instruments.time_passes = true,
            Meaning::Trace => self.instruments.trace = true,
            Meaning::Disable => self.settings.disabled.extend(lossy(value).split(',').map(String::from)),
            Meaning::Set => self.settings.assignments.push(lossy(value)),
            Meaning::Store => self.store = Some(value.into()),
            Meaning::Run => check_run_name(self.run.insert(lossy(value))).map_err(unsupported)?,
            Meaning::ForClang | Meaning::Ignored => {}
            Meaning::Unsupported(reason) => return Err(unsupported(reason)),
        }
        if meaning.reaches_clang() {
            self.for_clang.extend_from_slice(words);
        }
        Ok(())
    }

    fn optimize(&mut self, flag: &OsStr, level: &str) -> Result<(), DriverError> {
        self.settings.level = match level {
            "" | "g" => 1,
            "s" | "z" | "fast" => 2,
            number => number.parse::<u32>().map_err(|_| DriverError::Level(lossy(flag)))?.min(2) as u8,
        };
        if level == "fast" {
            self.for_clang.extend(["-O3", "-ffast-math"].map(OsString::from));
            self.items.push(Item::LinkerFlag(flag.into()));
        } else {
            self.for_clang.push(if level.parse().is_ok_and(|number: u32| number > 3) {
                "-O3".into()
            } else {
                flag.into()
            });
        }
        Ok(())
    }

    /// `-Wp,-MD,FILE` needs a target just as `-MD` does.
    fn for_preprocessor(&mut self, flag: &OsStr, value: &OsStr) {
        match split_at_commas(value).collect::<Vec<_>>().as_slice() {
            [request, file] if request == "-MD" || request == "-MMD" => {
                self.dependencies = Dependencies { wanted: true, has_file: true, ..self.dependencies };
                self.for_clang.extend([request.clone(), "-MF".into(), file.clone()]);
            }
            _ => self.for_clang.push(flag.into()),
        }
    }

    /// Turns the file at this position into an input, unless it is for the linker.
    fn classify(&mut self, position: usize, forced: Option<Kind>) -> Result<(), DriverError> {
        let Item::LinkerFile(path) = &self.items[position] else { return Ok(()) };
        let kind = match (forced, kind_of_path(path)) {
            (Some(kind), _) => kind,
            (None, None) if path != Path::new("-") => return Ok(()),
            (None, None) if self.goal != Goal::Preprocess => return Err(DriverError::UntypedInput),
            (None, None | Some(Kind::Source(Language::C))) if self.is_cpp => Kind::Source(Language::Cpp),
            (None, Some(Kind::Source(Language::PreprocessedC))) if self.is_cpp => {
                Kind::Source(Language::PreprocessedCpp)
            }
            (None, Some(Kind::Header(_))) if self.is_cpp => Kind::Header("c++-header"),
            (None, kind) => kind.unwrap_or(Kind::Source(Language::C)),
        };
        self.items[position] = Item::Input(path.clone(), kind);
        Ok(())
    }
}

fn lossy(text: &OsStr) -> String {
    text.to_string_lossy().into_owned()
}

fn split_at_commas(list: &OsStr) -> impl Iterator<Item = OsString> {
    list.as_bytes().split(|&byte| byte == b',').map(|part| OsStr::from_bytes(part).into())
}

fn is_own_target(triple: &str) -> bool {
    triple.starts_with("x86_64-") && triple.contains("linux") && !triple.ends_with("x32")
}

/// Whether `-gFORM` turns debug information on or off. Many forms only say how it is written.
fn wants_lines(form: &str) -> Option<bool> {
    match form.strip_prefix("gdb").unwrap_or(form) {
        "0" => Some(false),
        "" | "1" | "2" | "3" | "lldb" | "mlt" | "line-tables-only" => Some(true),
        other => other.starts_with("dwarf").then_some(true),
    }
}

fn kind_of_path(path: &Path) -> Option<Kind> {
    Some(match path.extension()?.to_str()? {
        "ll" | "firn" => Kind::Ir,
        "s" => Kind::Assembly,
        "S" | "sx" => Kind::AssemblyWithMacros,
        "h" => Kind::Header("c-header"),
        "hh" | "hpp" | "hxx" | "H" => Kind::Header("c++-header"),
        _ => Kind::Source(Language::of_path(path)?),
    })
}

/// The kind that `-x NAME` asks for. `-x none` goes back to judging by the file's name.
fn kind_named(name: &str) -> Result<Option<Kind>, DriverError> {
    let sources = [Language::C, Language::PreprocessedC, Language::Cpp, Language::PreprocessedCpp].map(Kind::Source);
    let headers = ["c-header", "c++-header"].map(Kind::Header);
    let mut kinds = sources.into_iter().chain(headers).chain([Kind::Ir, Kind::Assembly, Kind::AssemblyWithMacros]);
    match kinds.find(|kind| kind.name() == name) {
        None if name != "none" => Err(DriverError::Language(name.into())),
        kind => Ok(kind),
    }
}

impl Kind {
    /// Its name after `-x`.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Source(language) => language.name(),
            Kind::Header(name) => name,
            Kind::Ir => "ir",
            Kind::Assembly => "assembler",
            Kind::AssemblyWithMacros => "assembler-with-cpp",
        }
    }
}

/// Puts the words of each `@FILE` in its place. As with gcc, it is an ordinary argument if there is no such file.
fn expand_response_files(mut pending: Vec<OsString>) -> Result<Vec<OsString>, DriverError> {
    let mut expanded = Vec::new();
    let mut files = 0;
    pending.reverse();
    while let Some(argument) = pending.pop() {
        let path = argument.as_bytes().strip_prefix(b"@").map(|path| Path::new(OsStr::from_bytes(path)));
        let Some(path) = path.filter(|path| path.exists()) else {
            expanded.push(argument);
            continue;
        };
        let problem = |problem| DriverError::ResponseFile { path: path.into(), problem };
        files += 1;
        if files > MAX_RESPONSE_FILES {
            return Err(problem("response files include one another without end"));
        }
        let mut text = fs::read(path).map_err(DriverError::of_file(path))?;
        text.retain(|&byte| byte != b'\r');
        let words = shlex::bytes::split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
        pending.extend(
            words.ok_or_else(|| problem("a quotation is not closed"))?.into_iter().rev().map(OsString::from_vec),
        );
    }
    Ok(expanded)
}
