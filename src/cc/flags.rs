//! What each of gcc's flags means to the driver. A flag that is not listed goes to clang, which knows or rejects it.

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
    Debug,
    DriverMode,
    Target,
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
    FunctionSections(bool),
    DataSections(bool),
    ForClang,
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
    Disable,
    Set,
    Store,
    Run,
    /// It tunes another compiler's passes or diagnostics, and changes no program's meaning.
    Ignored,
    Unsupported(&'static str),
}

const X86_64_ONLY: Meaning = Unsupported("Firn compiles for x86-64 Linux and its System V ABI only");
const NO_INSTRUMENTATION: Meaning = Unsupported("Firn does not instrument code");
const NO_HARDENING: Meaning = Unsupported("Firn does not have this kind of hardening");
const NEEDS_SSE: Meaning = Unsupported("Firn's code uses the SSE and x87 registers as the ABI says");
const NO_AVX: Meaning = Unsupported("Firn has no AVX registers or instructions");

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
    (Disable, Long, &["--disable"]),
    (Set, Long, &["--set"]),
    (Store, Long, &["--store"]),
    (Run, Long, &["--run"]),

    (WriteDependencies, Alone, &["-MD", "-MMD"]),
    (DependencyFile, Either, &["-MF"]),
    (DependencyTarget, Either, &["-MT", "-MQ"]),
    (FunctionSections(true), Alone, &["-ffunction-sections"]),
    (FunctionSections(false), Alone, &["-fno-function-sections"]),
    (DataSections(true), Alone, &["-fdata-sections"]),
    (DataSections(false), Alone, &["-fno-data-sections"]),

    (Ignored, Alone, &[
        "-pipe", "-mcmodel=small", "-mabi=sysv", "-mfpmath=sse", "-masm=att", "-stdlib=libstdc++", "-fopenmp-simd",
        "-fzero-call-used-regs=skip", "-mindirect-branch=keep", "-mfunction-return=keep", "-fno-lto",
        "-ffat-lto-objects", "-fno-fat-lto-objects", "-fuse-linker-plugin", "-fno-use-linker-plugin",
    ]),
    (Ignored, Joined, &[
        "-flto", "-ftree-", "-fno-tree-", "-fipa-", "-fno-ipa-", "-fgraphite", "-floop-", "-fsched", "-fno-sched",
        "-fvar-tracking", "-fno-var-tracking", "-fgcse", "-fno-gcse", "-fno-crossjumping",
    ]),
    (Ignored, Long, &["--param"]),

    (X86_64_ONLY, Alone, &["-m32", "-mx32", "-m16", "-fsjlj-exceptions", "-femulated-tls", "-fsplit-stack"]),
    (X86_64_ONLY, Joined, &["-mabi=", "-mstack-protector-guard"]),
    (Unsupported("Firn has the small code model only"), Joined, &["-mcmodel="]),
    (NEEDS_SSE, Alone, &["-mno-sse", "-mno-sse2", "-mno-80387", "-mno-x87", "-msoft-float", "-mgeneral-regs-only"]),
    (NEEDS_SSE, Joined, &["-mfpmath="]),
    (NO_AVX, Joined, &["-mavx", "-mfma", "-mf16c", "-mxop", "-mamx-"]),
    (NO_INSTRUMENTATION, Alone, &["-p", "-pg", "-mfentry", "--coverage", "-coverage", "-ftest-coverage"]),
    (NO_INSTRUMENTATION, Joined, &[
        "-fsanitize=", "-fsanitize-coverage=", "-fprofile-arcs", "-fprofile-generate", "-fprofile-instr-generate",
        "-fcs-profile-generate", "-fcoverage-mapping", "-fmemory-profile", "-finstrument-function", "-fxray-instrument",
        "-fpatchable-function-entry",
    ]),
    (NO_HARDENING, Joined, &[
        "-mretpoline", "-mindirect-branch=", "-mfunction-return=", "-mspeculative-load-hardening", "-mlvi-",
        "-mharden-sls=", "-fzero-call-used-regs=",
    ]),
    (Unsupported("Firn reads and writes AT&T syntax"), Joined, &["-masm="]),
    (Unsupported("the system's `cc` cannot link clang's OpenMP calls"), Joined, &["-fopenmp"]),
    (Unsupported("the system's `c++` links its own standard library"), Joined, &["-stdlib="]),
    (Unsupported("Firn keeps its line tables in the object file"), Joined, &["-gsplit-dwarf"]),
    (Unsupported("Firn writes no such file"), Alone, &["-fstack-usage", "-emit-llvm"]),
    (Unsupported("`firn compile --emit ir` and `--store` keep what each stage made"), Joined, &["-save-temps"]),
    (Unsupported("`-v` shows each command as it runs"), Alone, &["-###"]),

    (Debug, Joined, &["-g"]),
    (Include, Either, &["-I"]),
    (ForPreprocessor, Joined, &["-Wp,"]),
    (ForAssembler, Joined, &["-Wa,"]),
    (ForAssembler, Separate, &["-Xassembler"]),
    (ForClang, Alone, &["-undef"]),
    (ForClang, Separate, &["-Xclang", "-Xpreprocessor", "-mllvm", "-include-pch", "-MJ", "--serialize-diagnostics"]),
    (ForClang, Either, &[
        "-D", "-U", "-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-iprefix", "-iwithprefixbefore",
        "-iwithprefix", "-isysroot",
    ]),
    (ForClang, Long, &["--std", "--include"]),
    (ForClangAndLinker, Alone, &["-pthread", "-ffast-math", "-fno-fast-math", "-funsafe-math-optimizations"]),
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
        matches!(self, ForClang | ForClangAndLinker | Include | WriteDependencies | DependencyFile | DependencyTarget)
    }
}
