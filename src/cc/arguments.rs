//! Sorts a gcc command line into inputs, and the arguments for each tool.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use firn_schema::Settings;

use super::{
    DriverError,
    codegen::{self, Effect},
    flags::{self, Meaning, Value},
    response,
};
use crate::{
    import::support::Treatment,
    pipeline::{
        Instruments, check_run_name,
        frontend::{Language, has_extension, has_intel_syntax},
    },
    profile::ProfileFlags,
};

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
    /// For clang to precompile. The text is its name after `-x`.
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
    /// For clang.
    pub flags: Vec<OsString>,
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
    /// Whether clang is to link, because of a library that only it can find.
    pub(super) needs_runtime: bool,
    /// Whether the files between the steps are kept, and if so whether beside the output.
    pub(super) temporaries_beside_output: Option<bool>,
    pub(super) is_whole_program: bool,
    pub(super) writes_stack_usage: bool,
    profile: ProfileFlags,
    pub(super) query: Option<Query>,
    pub(super) dependencies: Dependencies,
    /// Without the level and the dependency flags.
    pub(super) for_clang: Vec<OsString>,
    pub(super) for_assembler: Vec<OsString>,
    /// Each is `OLD=NEW`, for the paths in debug information.
    pub(super) prefix_maps: Vec<OsString>,
    /// Flags that only clang could tell from mistakes.
    pub(super) unlisted: Vec<OsString>,
    pub(super) settings: Settings,
    pub(super) store: Option<PathBuf>,
    pub(super) run: Option<String>,
    pub instruments: Instruments,
    /// The last `-x`.
    pub(super) forced_kind: Option<Kind>,
    /// For clang, where it sets macros and language semantics.
    pub(super) level_flag: Option<OsString>,
    /// Where among clang's arguments `-Ofast` stood, if it is the last level.
    fast_level: Option<usize>,
    fast_math: bool,
    flush_denormals: Option<bool>,
    /// The flags so far that cannot be honoured, with the reasons.
    refused: Vec<(OsString, &'static str)>,
}

impl Invocation {
    /// Reads the arguments after the program's name, which may call for g++'s conventions.
    pub fn parse(program: &OsStr, arguments: impl IntoIterator<Item = OsString>) -> Result<Invocation, DriverError> {
        let mut invocation = Invocation { is_cpp: is_cpp_compiler(Path::new(program)), ..Invocation::default() };
        let mut arguments = response::expand(arguments.into_iter().collect(), Path::new(""))?.into_iter();
        let mut files = Vec::new();
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                continue;
            } else if !matches!(argument.as_bytes(), [b'-', _, ..]) {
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
                None => invocation.apply_other(argument),
            }
        }
        if let Some((flag, reason)) = invocation.refused.drain(..).next() {
            return Err(DriverError::Unsupported { flag: lossy(&flag), reason });
        }
        if invocation.goal == Goal::Assembly && has_intel_syntax(&invocation.for_clang) {
            return Err(DriverError::Unsupported { flag: "-masm=intel".into(), reason: "`-S` writes AT&T syntax" });
        }
        // `-E` and `--driver-mode` hold for the files before them too.
        files.into_iter().try_for_each(|(position, forced)| invocation.classify(position, forced))?;
        invocation.check_split_debug()?;
        invocation.finish_for_clang();
        invocation.settings.profiling = invocation.profile.profiling();
        Ok(invocation)
    }

    fn finish_for_clang(&mut self) {
        if let Some(position) = self.fast_level {
            self.for_clang.insert(position, "-ffast-math".into());
        }
        if self.debug {
            // Without the second, clang leaves the insides of `std::string` to the debug information of its library.
            self.for_clang.splice(0..0, ["-fdebug-default-version=5", "-fstandalone-debug"].map(OsString::from));
        }
        // This one check of `undefined` needs data before each function. gcc's `undefined` lacks it too.
        if self.for_clang.iter().any(|flag| flag.as_bytes().starts_with(b"-fsanitize=")) {
            self.for_clang.push("-fno-sanitize=function".into());
        }
        // A project that is written for gcc names warnings that clang lacks. One that mentions this group asks which.
        if !self.for_clang.iter().any(|flag| flag.as_bytes().ends_with(b"unknown-warning-option")) {
            self.for_clang.push("-Wno-error=unknown-warning-option".into());
        }
    }

    /// Whether a program is to start with denormals flushed to zero. No library may do that to its users.
    pub(super) fn flushes_denormals(&self) -> bool {
        let is_shared = |item: &Item| matches!(item, Item::LinkerFlag(flag) if flag.as_bytes().ends_with(b"-shared"));
        let is_implied = (self.fast_math || self.fast_level.is_some()) && !self.items.iter().any(is_shared);
        self.flush_denormals.unwrap_or(is_implied)
    }

    /// Whether there is a program to link. Headers alone make none.
    pub(super) fn links(&self) -> bool {
        let is_header = |item: &Item| matches!(item, Item::Input(_, Kind::Header(_)));
        let is_flag = |item: &Item| matches!(item, Item::LinkerFlag(_));
        let only_headers = self.items.iter().any(is_header) && self.items.iter().all(|it| is_header(it) || is_flag(it));
        self.goal == Goal::Link && !only_headers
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
                self.dependencies.flags.extend(words.iter().filter(|word| word.as_bytes().starts_with(b"-M")).cloned());
            }
            Meaning::Output => self.output = Some(value.into()),
            Meaning::InputLanguage => self.forced_kind = kind_named(&lossy(value))?,
            Meaning::Optimize => self.optimize(&words[0], &lossy(value))?,
            Meaning::DriverMode if value == "gcc" || value == "g++" => self.is_cpp = value == "g++",
            Meaning::DriverMode => return Err(unsupported("the modes are `gcc` and `g++`")),
            Meaning::Joins => self.apply_other([&words[0], value].join(OsStr::new("="))),
            Meaning::Target => {
                let flag = [OsStr::new("--target"), value].join(OsStr::new("="));
                self.override_refused(&flag);
                match is_own_target(&lossy(value)) {
                    true => self.for_clang.push(flag),
                    false => self.refused.push((flag, "Firn compiles for x86-64 Linux only")),
                }
            }
            Meaning::Verbose => self.verbose = true,
            Meaning::Version => self.query = Some(Query::Version),
            Meaning::Help => self.query = Some(Query::Help),
            Meaning::AskClang => self.query = Some(Query::Clang(words[0].clone())),
            Meaning::AskLinker => self.query = Some(Query::Linker(words[0].clone())),
            Meaning::WriteDependencies => self.dependencies.wanted = true,
            Meaning::DependencyFile => self.dependencies.has_file = true,
            Meaning::DependencyTarget => self.dependencies.has_target = true,
            Meaning::ForFrontEnd => match codegen::treatment(value.as_bytes()) {
                // The front end has many flags of its own, which only change the IR.
                Some(refusal @ Treatment::Refused(reason)) if refusal != Treatment::UNKNOWN => {
                    return Err(unsupported(reason));
                }
                Some(Treatment::Honoured(Effect::Object(flags, wanted))) => self.settings.object.set(flags, wanted),
                _ => {}
            },
            Meaning::Include => self.for_assembler.extend_from_slice(words),
            Meaning::ForPreprocessor => self.for_preprocessor(value)?,
            Meaning::ForAssembler if words.len() == 1 => self.for_assembler.extend(split_at_commas(value)),
            Meaning::ForAssembler => self.for_assembler.push(value.into()),
            Meaning::ForLinker | Meaning::ForClangAndLinker => {
                self.items.extend(words.iter().cloned().map(Item::LinkerFlag))
            }
            Meaning::Verify => self.instruments.verify = true,
            Meaning::Stats => self.instruments.stats = true,
            Meaning::TimePasses => self.instruments.time_passes = true,
            Meaning::Trace => self.instruments.trace = true,
            Meaning::Explain => self.instruments.explain = true,
            Meaning::Disable => self.settings.disabled.extend(lossy(value).split(',').map(String::from)),
            Meaning::Set => self.settings.assignments.push(lossy(value)),
            Meaning::Store => self.store = Some(value.into()),
            Meaning::Run => check_run_name(self.run.insert(lossy(value))).map_err(unsupported)?,
            Meaning::Parameter if value.as_bytes().starts_with(b"ssp-buffer-size=") => {
                self.for_clang.extend_from_slice(words)
            }
            Meaning::ForClang | Meaning::ForDependencies | Meaning::Parameter => {}
            Meaning::Unsupported(reason) => return Err(unsupported(reason)),
        }
        if meaning.reaches_clang() {
            self.for_clang.extend_from_slice(words);
        } else if meaning.concerns_dependencies() {
            self.dependencies.flags.extend_from_slice(words);
        }
        Ok(())
    }

    pub(super) fn splits_debug(&self) -> bool {
        self.debug && self.settings.object.contains(firn_schema::ObjectFlags::SPLIT_DEBUG)
    }

    fn check_split_debug(&self) -> Result<(), DriverError> {
        let reason = match self.splits_debug() {
            true if self.is_whole_program => "`-flto` keeps the debug information in the program",
            true if self.inputs().any(|(_, kind)| kind == Kind::Ir) => "it needs a source file, and not IR",
            _ => return Ok(()),
        };
        Err(DriverError::Unsupported { flag: "-gsplit-dwarf".into(), reason })
    }

    /// A flag for code generation, or else one that only clang knows.
    fn apply_other(&mut self, flag: OsString) {
        self.override_refused(&flag);
        let effect = match codegen::treatment(flag.as_bytes()) {
            Some(Treatment::Honoured(effect)) => effect,
            Some(Treatment::Ignored(_)) => return,
            Some(Treatment::Refused(reason)) => return self.refused.push((flag, reason)),
            None => {
                self.unlisted.push(flag.clone());
                return self.for_clang.push(flag);
            }
        };
        let value = flag.as_bytes().splitn(2, |&byte| byte == b'=').nth(1).map(OsStr::from_bytes).unwrap_or_default();
        match effect {
            Effect::Usual => return,
            Effect::Debug(wanted) => self.debug = wanted,
            Effect::LineTables => {
                // The second keeps the linkage names, which debuggers need for C++.
                self.debug = true;
                return self.for_clang.extend(["-gline-tables-only", "-fdebug-info-for-profiling"].map(OsString::from));
            }
            Effect::Object(flags, wanted) => return self.settings.object.set(flags, wanted),
            Effect::CompressDebug(wanted) => {
                self.items.push(Item::LinkerFlag(flag));
                return self.settings.object.set(firn_schema::ObjectFlags::COMPRESSED_DEBUG, wanted);
            }
            Effect::FlushDenormals(wanted) => return self.flush_denormals = Some(wanted),
            Effect::Runtime => self.needs_runtime = true,
            Effect::SaveTemporaries { beside_output } => return self.temporaries_beside_output = Some(beside_output),
            Effect::Linked => self.items.push(Item::LinkerFlag(flag.clone())),
            Effect::WholeProgram(wanted) => return self.is_whole_program = wanted,
            Effect::StackUsage => return self.writes_stack_usage = !flag.as_bytes().starts_with(b"-fno-"),
            Effect::Profile if self.profile.read(OsStr::from_bytes(&flag.as_bytes()[b"-f".len()..])) => return,
            Effect::Profile => return self.refused.push((flag, "it takes no such value")),
            Effect::FastMath(wanted) => self.fast_math = wanted,
            Effect::PrefixMap => self.prefix_maps.push(value.into()),
            Effect::CompilationDirectory => {
                let here = env::current_dir().unwrap_or_default().into_os_string();
                self.prefix_maps.push([&here, value].join(OsStr::new("=")));
            }
            Effect::FrontEnd | Effect::Foreign => {}
        }
        self.for_clang.push(flag);
    }

    /// Builds append a file's own flags to the common ones, so a refused flag is no error if a later one takes it back.
    fn override_refused(&mut self, later: &OsStr) {
        self.refused.retain_mut(|(earlier, _)| {
            let remainder = codegen::remainder(earlier.as_bytes(), later.as_bytes());
            remainder.map(|rest| *earlier = OsString::from_vec(rest)).is_some()
        });
        // What is left of a list of sanitizers may be fine.
        let is_honoured = |(flag, _): &mut (OsString, _)| {
            codegen::treatment(flag.as_bytes()) == Some(Treatment::Honoured(Effect::Runtime))
        };
        for (flag, _) in Vec::from_iter(self.refused.extract_if(.., is_honoured)) {
            self.needs_runtime = true;
            self.for_clang.push(flag);
        }
    }

    fn optimize(&mut self, flag: &OsStr, level: &str) -> Result<(), DriverError> {
        let number = match level {
            "" | "g" => 1,
            "s" | "z" => 2,
            "fast" => 4,
            number => number.parse::<u32>().map_err(|_| DriverError::Level(lossy(flag)))?,
        };
        self.settings.level = number.min(3) as u8;
        self.level_flag = Some(if number > 3 { "-O3".into() } else { flag.into() });
        self.fast_level = (level == "fast").then_some(self.for_clang.len());
        Ok(())
    }

    /// The dependency flags after `-Wp,` need a file and a target just as the driver's own do.
    fn for_preprocessor(&mut self, list: &OsStr) -> Result<(), DriverError> {
        let (mut words, mut rest) = (split_at_commas(list), vec![OsString::from("-Wp")]);
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or_else(|| DriverError::MissingValue(lossy(&word)));
            match flags::look_up(word.as_bytes()).filter(|(meaning, _)| meaning.concerns_dependencies()) {
                Some((Meaning::WriteDependencies, _)) => {
                    let file = value()?;
                    self.apply(Meaning::WriteDependencies, &[word], &file)?;
                    self.apply(Meaning::DependencyFile, &["-MF".into(), file.clone()], &file)?;
                }
                Some((meaning, Value::Next)) => self.apply(meaning, &[word.clone(), value()?], &word)?,
                Some((meaning, Value::From(_))) => self.apply(meaning, std::slice::from_ref(&word), &word)?,
                None => rest.push(word),
            }
        }
        self.for_clang.extend((rest.len() > 1).then(|| rest.join(OsStr::new(","))));
        Ok(())
    }

    /// Turns the file at this position into an input, unless it is for the linker.
    fn classify(&mut self, position: usize, forced: Option<Kind>) -> Result<(), DriverError> {
        let Item::LinkerFile(path) = &self.items[position] else { return Ok(()) };
        let kind = match self.kind_of(path, forced) {
            Some(kind) => kind,
            None if path != Path::new("-") => return Ok(()),
            None if self.goal != Goal::Preprocess => return Err(DriverError::UntypedInput),
            None => Kind::Source(if self.is_cpp { Language::Cpp } else { Language::C }),
        };
        self.items[position] = Item::Input(path.clone(), kind);
        Ok(())
    }

    /// What a file holds, given the `-x` before it.
    pub(super) fn kind_of(&self, path: &Path, forced: Option<Kind>) -> Option<Kind> {
        forced.or(kind_of_path(path).map(|kind| match kind {
            Kind::Source(Language::C) if self.is_cpp => Kind::Source(Language::Cpp),
            Kind::Source(Language::PreprocessedC) if self.is_cpp => Kind::Source(Language::PreprocessedCpp),
            Kind::Header(_) if self.is_cpp => Kind::Header("c++-header"),
            kind => kind,
        }))
    }

    /// Firn writes most objects without the assembler, so for what it compiles it takes only those of the assembler's
    /// flags that ask for nothing else.
    pub(super) fn check_assembler_flags(&self) -> Result<(), DriverError> {
        let mut words = self.for_assembler.iter();
        while let Some(word) = words.next() {
            if word == "-I" {
                words.next();
            } else if !HARMLESS_ASSEMBLER_FLAGS.iter().any(|prefix| word.as_bytes().starts_with(prefix.as_bytes())) {
                let reason = "the assembler gets it only for `.s` and `.S` files";
                return Err(DriverError::Unsupported { flag: format!("-Wa,{}", lossy(word)), reason });
            }
        }
        Ok(())
    }
}

/// By their beginnings. They name folders to search, tune, pick encodings or concern messages.
#[rustfmt::skip]
const HARMLESS_ASSEMBLER_FLAGS: &[&str] = &[
    "-I", "--noexecstack", "--64", "-g", "--gdwarf", "--compress-debug-sections", "--nocompress-debug-sections", "-W",
    "--warn", "--no-warn", "--fatal-warnings", "-O", "-march=", "-mtune=", "-mbig-obj", "-malign-branch",
    "-mbranches-within-32B-boundaries", "-mrelax-relocations=", "-mx86-used-note=no", "--crel", "--allow-experimental-crel",
];

/// Whether a compiler's name is like `c++`, `clang++-22` or `firn-cxx`.
pub fn is_cpp_compiler(program: &Path) -> bool {
    let name = lossy(program.file_name().unwrap_or_default());
    name.contains("++") || name.ends_with("cxx")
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

fn kind_of_path(path: &Path) -> Option<Kind> {
    Some(match path.extension()?.to_str()? {
        _ if ["ll", "bc", "firn"].iter().any(|extension| has_extension(path, extension)) => Kind::Ir,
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
