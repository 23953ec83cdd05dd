//! The flags that steer the driver, the preprocessor, the assembler and the linker. Those for code generation are in
//! [`codegen`](super::codegen). Any other goes to clang, which knows or rejects it.

use Meaning::*;
use Shape::*;

use super::arguments::Goal;

/// How a flag is spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Just its name.
    Alone,
    /// Its name, and at once its value.
    Joined,
    /// Its value is the next argument.
    Separate,
    /// Either of those two.
    Either,
    /// Its value follows `=` or is the next argument.
    Long,
}

/// What a flag does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Stop(Goal),
    Output,
    InputLanguage,
    Optimize,
    DriverMode,
    Target,
    /// A flag for code generation whose value is the next word.
    Joins,
    Verbose,
    Version,
    Help,
    /// A question that clang answers.
    AskClang,
    /// A question that the system's `cc` answers.
    AskLinker,
    WriteDependencies,
    DependencyFile,
    DependencyTarget,
    /// Another flag about the dependency file.
    ForDependencies,
    ForClang,
    /// The next word is for clang's front end itself.
    ForFrontEnd,
    /// A folder that clang and the assembler search.
    Include,
    ForPreprocessor,
    ForAssembler,
    /// It keeps its place among the input files.
    ForLinker,
    ForClangAndLinker,
    Verify,
    Stats,
    TimePasses,
    Trace,
    Explain,
    Disable,
    Set,
    Store,
    Run,
    /// `NAME=VALUE`, which tunes one of gcc's passes. Clang knows one, the size from which an array gets a canary.
    Parameter,
    Unsupported(&'static str),
}

/// The first row that matches counts.
#[rustfmt::skip]
const FLAGS: &[(Meaning, Shape, &[&str])] = &[
    (Stop(Goal::Object), Alone, &["-c", "--compile"]),
    (Stop(Goal::Assembly), Alone, &["-S", "--assemble"]),
    (Stop(Goal::Check), Alone, &["-fsyntax-only"]),
    (Stop(Goal::Preprocess), Alone, &["-E", "--preprocess", "-M", "-MM"]),
    (Output, Either, &["-o"]),
    (Output, Long, &["--output"]),
    (InputLanguage, Either, &["-x"]),
    (Optimize, Joined, &["-O"]),
    (DriverMode, Long, &["--driver-mode"]),
    (Target, Long, &["--target", "-target"]),
    (Verbose, Alone, &["-v", "--verbose"]),
    (Version, Alone, &["--version"]),
    (Help, Alone, &["--help"]),
    (AskClang, Alone, &["-dumpversion", "-print-resource-dir", "-print-target-triple", "-print-file-name=include"]),
    (AskLinker, Alone, &["-dumpmachine"]),
    (AskLinker, Joined, &["-print-", "--print-"]),

    (Verify, Alone, &["--verify"]),
    (Stats, Alone, &["--stats"]),
    (TimePasses, Alone, &["--time-passes"]),
    (Trace, Alone, &["--trace"]),
    (Explain, Alone, &["--explain"]),
    (Disable, Long, &["--disable"]),
    (Set, Long, &["--set"]),
    (Store, Long, &["--store"]),
    (Run, Long, &["--run"]),

    (WriteDependencies, Alone, &["-MD", "-MMD"]),
    (DependencyFile, Either, &["-MF"]),
    (DependencyTarget, Either, &["-MT", "-MQ"]),
    (ForDependencies, Alone, &["-MP", "-MG", "-MV"]),
    (ForDependencies, Either, &["-MJ"]),

    (Joins, Separate, &["-fdebug-compilation-dir", "--stdlib"]),
    (Parameter, Long, &["--param"]),
    (Unsupported("LLVM's passes and back end do not run"), Long, &["-mllvm"]),
    (Include, Either, &["-I"]),
    (ForPreprocessor, Joined, &["-Wp,"]),
    (ForAssembler, Joined, &["-Wa,"]),
    (ForAssembler, Separate, &["-Xassembler"]),
    (ForClang, Alone, &["-undef"]),
    (ForFrontEnd, Long, &["-Xclang"]),
    (ForClang, Separate, &[
        "-Xpreprocessor", "-include-pch", "--serialize-diagnostics", "-isystem-after", "-cxx-isystem", "-ivfsoverlay",
        "-iwithsysroot", "-resource-dir", "-mthread-model", "-ftrapv-handler", "-fmodules-user-build-path",
        "-fmodule-implementation-of", "-module-dependency-dir",
    ]),
    (ForClang, Either, &[
        "-D", "-U", "-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-iprefix", "-iwithprefixbefore",
        "-iwithprefix", "-isysroot",
    ]),
    (ForClang, Long, &["--std", "--include"]),
    (ForClangAndLinker, Alone, &["-pthread"]),
    (ForClangAndLinker, Long, &["--sysroot"]),
    (ForLinker, Alone, &[
        "-shared", "--shared", "-static", "--static", "-static-pie", "-pie", "-no-pie", "-rdynamic", "-r", "-s",
        "-export-dynamic", "-nostdlib", "-nostdlib++", "-nostartfiles", "-nodefaultlibs", "-nolibc", "-symbolic",
        "-static-libgcc", "-shared-libgcc", "-static-libstdc++",
    ]),
    (ForLinker, Joined, &["-Wl,", "-fuse-ld=", "-specs=", "--specs=", "--entry="]),
    (ForLinker, Separate, &["-Xlinker", "-e"]),
    (ForLinker, Either, &["-l", "-L", "-T", "-u", "-z", "-B"]),
];

/// Where a flag's value is.
pub enum Value {
    /// In the same argument, from this byte on.
    From(usize),
    Next,
}

/// What an argument that starts with `-` means.
pub fn look_up(argument: &[u8]) -> Option<(Meaning, Value)> {
    let rows = FLAGS.iter().flat_map(|(meaning, shape, names)| names.iter().map(move |name| (*meaning, *shape, name)));
    rows.into_iter().find_map(|(meaning, shape, name)| {
        let value = match (shape, argument.strip_prefix(name.as_bytes())?) {
            (Separate | Either | Long, []) => Value::Next,
            (Alone, []) | (Joined | Either, _) => Value::From(name.len()),
            (Long, [b'=', ..]) => Value::From(name.len() + 1),
            _ => return None,
        };
        Some((meaning, value))
    })
}

impl Meaning {
    /// Whether clang gets the flag as it was written, whatever else it does.
    pub fn reaches_clang(self) -> bool {
        matches!(self, ForClang | ForFrontEnd | ForClangAndLinker | Include)
    }

    /// Whether it is about the dependency file.
    pub fn concerns_dependencies(self) -> bool {
        matches!(self, WriteDependencies | DependencyFile | DependencyTarget | ForDependencies)
    }
}
