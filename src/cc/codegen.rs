//! What Firn does with each code-generation flag of clang 14 to 23, and with gcc's common ones. Such a flag that is not
//! listed is refused.

use firn_schema::ObjectFlags as O;

use self::Effect::*;
use crate::import::support::{Treatment::*, *};

/// How a flag takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Clang acts on it. What it leaves in the IR, [`support`](crate::import::support) honours or refuses.
    FrontEnd,
    /// It is for another target or language, so clang rejects it or finds it to have no effect.
    Foreign,
    /// It asks for what Firn does anyway.
    Usual,
    Debug(bool),
    /// Debug information without variables and types.
    LineTables,
    Object(O, bool),
    /// In objects, and in what is linked.
    CompressDebug(bool),
    /// Clang acts on it, and it decides whether a program starts with denormals flushed to zero.
    FastMath(bool),
    FlushDenormals(bool),
    /// Clang acts on it, and must link too, since the program may need one of its run-time libraries.
    Runtime,
    /// Keeps the files between the steps, beside the output or else in the current folder.
    SaveTemporaries {
        beside_output: bool,
    },
    /// Clang acts on it, and the linker must hear of it too.
    Linked,
    WholeProgram(bool),
    /// One of [`ProfileFlags`](crate::profile::ProfileFlags).
    Profile,
    StackUsage,
    /// For clang and the assembler.
    PrefixMap,
    CompilationDirectory,
}

/// The treatment of a flag, or `None` if it is not one for code generation.
pub fn treatment(flag: &[u8]) -> Option<Treatment<Effect>> {
    let (name, value) = name_and_value(flag);
    if name == b"-fsanitize" && value.split(|&byte| byte == b',').all(is_front_end_sanitizer) {
        return Some(Honoured(Runtime));
    }
    let of_opposite = || match FLAGS.find_with_value(&family(flag), value)? {
        Refused(_) => Some(Honoured(FrontEnd)),
        treatment => Some(treatment),
    };
    let unknown = || matches!(flag, [b'-', b'f' | b'm' | b'g', ..]).then_some(Treatment::UNKNOWN);
    FLAGS.find_with_value(name, value).or_else(of_opposite).or_else(unknown)
}

/// Whether clang's front end writes all of a sanitizer's checks.
fn is_front_end_sanitizer(name: &[u8]) -> bool {
    #[rustfmt::skip]
    const CHECKS: &[&str] = &[
        "undefined", "alignment", "array-bounds", "bool", "builtin", "enum", "float-cast-overflow",
        "float-divide-by-zero", "integer", "integer-divide-by-zero", "nonnull-attribute", "null", "nullability",
        "object-size", "pointer-overflow", "return", "returns-nonnull-attribute", "shift", "shift-base",
        "shift-exponent", "signed-integer-overflow", "unreachable", "unsigned-integer-overflow", "unsigned-shift-base",
        "vla-bound", "vptr",
    ];
    name.starts_with(b"implicit-") || CHECKS.iter().any(|check| check.as_bytes() == name)
}

fn name_and_value(flag: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'=', flag).map_or((flag, &[]), |at| (&flag[..at], &flag[at + 1..]))
}

/// A flag without its value and its `no-`. Of the flags of one family, the last counts.
fn family(flag: &[u8]) -> Vec<u8> {
    match name_and_value(flag).0 {
        [b'-', letter, b'n', b'o', b'-', rest @ ..] => [&[b'-', *letter], rest].concat(),
        name => name.to_vec(),
    }
}

/// What is left of a refused flag after a later one, if anything.
pub fn remainder(earlier: &[u8], later: &[u8]) -> Option<Vec<u8>> {
    if let Some(sanitizers) = earlier.strip_prefix(b"-fsanitize=") {
        let list = |text| <[u8]>::split(text, |&byte| byte == b',');
        let removed = later.strip_prefix(b"-fno-sanitize=").unwrap_or_default();
        let kept = Vec::from_iter(list(sanitizers).filter(|&name| list(removed).all(|it| it != name && it != b"all")));
        return (!kept.is_empty()).then(|| [b"-fsanitize=", &kept.join(&b',')[..]].concat());
    }
    let begins = |flag: &[u8], prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix.as_bytes()));
    let is_undone = OVERRIDES.iter().any(|(undone, by)| begins(earlier, undone) && begins(later, by))
        || later == b"-mno-avx" && begins(earlier, AFTER_AVX);
    (!is_undone && family(earlier) != family(later)).then(|| earlier.to_vec())
}

/// The beginnings of the refused flags for extensions that build on AVX.
const AFTER_AVX: &[&str] = &["-mavx10", "-mfma4"];

/// The beginnings of refused flags, and of those from other families that take them back.
const OVERRIDES: &[(&[&str], &[&str])] = &[
    (&["-m16", "-m32", "-mx32"], &["-m64"]),
    (&["-fseh-exceptions", "-fsjlj-exceptions", "-fwasm-exceptions"], &["-fdwarf-exceptions"]),
    (&["-mno-sse"], &["-msse2", "-msse3", "-mssse3", "-msse4"]),
    (AFTER_AVX, &["-mno-sse3", "-mno-ssse3", "-mno-sse4."]),
    (&["-mavx10"], &["-mno-avx2", "-mno-avx512f"]),
    (&["-mno-80387", "-mno-x87"], &["-m80387", "-mx87"]),
    (&["-gsplit-dwarf=single", "-gcodeview", "-gembed-source"], &["-g0"]),
    (&["-fprofile-instr-generate", "-fcs-profile-generate"], &["-fno-profile-generate"]),
    (&["-frecord-"], &["-fno-record-"]),
];

const fn object(flags: O, wanted: bool) -> Treatment<Effect> {
    Honoured(Object(flags, wanted))
}

/// A flag stands for its forms with any value, and for its opposite with `no-`, unless those have rows of their own. The
/// opposite of a refused flag goes to clang.
#[rustfmt::skip]
pub static FLAGS: Table<Effect> = Table::new(&[
    (Honoured(Debug(true)), &[
        "-g", "-g2", "-g3", "-gdbx", "-gdwarf", "-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gfull", "-ggdb",
        "-ggdb2", "-ggdb3", "-glldb", "-gsce", "-gused",
    ]),
    (Honoured(LineTables), &["-g1", "-ggdb1", "-gline-directives-only", "-gline-tables-only", "-gmlt"]),
    (Honoured(Debug(false)), &["-g0", "-ggdb0"]),
    (object(O::FUNCTION_SECTIONS, true), &["-ffunction-sections"]),
    (object(O::FUNCTION_SECTIONS, false), &["-fno-function-sections"]),
    (object(O::DATA_SECTIONS, true), &["-fdata-sections"]),
    (object(O::DATA_SECTIONS, false), &["-fno-data-sections"]),
    (object(O::ZEROS_IN_DATA, true), &["-fno-zero-initialized-in-bss"]),
    (object(O::ZEROS_IN_DATA, false), &["-fzero-initialized-in-bss"]),
    (Honoured(CompressDebug(true)), &["-gz=zlib", "-gz"]),
    (Honoured(CompressDebug(false)), &["-gz=none"]),
    (Refused("Firn compresses debug sections with zlib"), &["-gz=zlib-gnu", "-gz=zstd"]),
    (object(O::SPLIT_DEBUG, true), &["-gsplit-dwarf"]),
    (object(O::SPLIT_DEBUG, false), &["-gno-split-dwarf"]),
    (Refused("split DWARF goes to a file of its own"), &["-gsplit-dwarf=single"]),
    (object(O::NO_IDENT, true), &["-Qn", "-fno-ident"]),
    (object(O::NO_IDENT, false), &["-Qy", "-fident"]),
    (Honoured(FastMath(true)), &[
        "-ffast-math", "-ffp-model=aggressive", "-ffp-model=fast", "-funsafe-math-optimizations",
    ]),
    (Honoured(FastMath(false)), &["-ffp-model", "-fno-fast-math", "-fno-unsafe-math-optimizations"]),
    (Honoured(FlushDenormals(true)), &["-mdaz-ftz"]),
    (Honoured(FlushDenormals(false)), &["-mno-daz-ftz"]),
    (Honoured(Runtime), &["-fopenmp", "-stdlib=libc++", "--stdlib=libc++"]),
    (Honoured(FrontEnd), &["-fno-openmp"]),
    (Honoured(SaveTemporaries { beside_output: false }), &["--save-temps", "-save-temps"]),
    (Honoured(SaveTemporaries { beside_output: true }), &["--save-temps=obj", "-save-temps=obj"]),
    (Honoured(FrontEnd), &["-masm=att", "-masm=intel"]),
    (Honoured(Linked), &["-p", "-pg"]),
    (Honoured(WholeProgram(true)), &["-flto"]),
    (Honoured(WholeProgram(false)), &["-fno-lto"]),
    (Honoured(Profile), &["-fprofile-generate", "-fprofile-update", "-fprofile-use"]),
    (Honoured(StackUsage), &["-fstack-usage"]),
    (Honoured(FrontEnd), &[
        "-finstrument-function-entry-bare", "-finstrument-functions", "-finstrument-functions-after-inlining",
        "-fpatchable-function-entry", "-fzero-call-used-regs", "-mharden-sls", "-mretpoline",
    ]),
    (Honoured(PrefixMap), &["-fdebug-prefix-map", "-ffile-prefix-map"]),
    (Honoured(CompilationDirectory), &["-fdebug-compilation-dir", "-ffile-compilation-dir"]),
    (Honoured(Usual), &[
        "-fbasic-block-sections=none", "-fembed-bitcode=off", "-fintegrated-objemitter",
        "-fuse-init-array", "-mabi=sysv", "-mcmodel=small", "-mfpmath=sse",
        "-mfunction-return=keep", "-mimplicit-float", "-mindirect-branch=keep",
        "-mstack-alignment=16", "-mstack-protector-guard=tls", "-mtls-direct-seg-refs", "-stdlib=libstdc++",
        "-stdlib=platform", "--stdlib=libstdc++", "--stdlib=platform",
    ]),

    (Refused(SYSTEM_V_ONLY), &[
        "-fapple-kext", "-femulated-tls", "-ffixed-*", "-fno-use-init-array", "-fseh-exceptions", "-fsjlj-exceptions",
        "-fsplit-stack", "-fwasm-exceptions", "-m16", "-m32", "-mabi", "-miamcu", "-mincoming-stack-boundary",
        "-mkernel", "-mno-fp-ret-in-387", "-mno-tls-direct-seg-refs", "-mpreferred-stack-boundary", "-mstack-alignment",
        "-mstack-protector-guard*", "-mx32",
    ]),
    (Refused("Firn has the small code model only"), &["-mcmodel"]),
    (Refused(NEEDS_SSE), &[
        "-mfpmath", "-mgeneral-regs-only", "-mno-80387", "-mno-implicit-float", "-mno-sse", "-mno-sse2", "-mno-x87",
        "-msoft-float",
    ]),
    (Refused("Firn does not have these instructions"), &["-mamx-*", "-mavx10*", "-mfma4"]),
    (Refused(NO_INSTRUMENTATION), &[
        "--coverage", "-coverage", "-fcoverage-mapping", "-fcoverage-mcdc", "-fcreate-profile", "-fcs-profile-generate",
        "-fexperimental-sanitize-metadata", "-fmemory-profile", "-fms-hotpatch",
        "-fms-secure-hotpatch*", "-fmudflap*", "-forder-file-instrumentation",
        "-fprofile-arcs", "-fprofile-continuous", "-fprofile-generate-*", "-fprofile-instr-generate",
        "-fpseudo-probe-for-profiling", "-fsanitize", "-fsanitize-coverage", "-ftemporal-profile", "-ftest-coverage",
        "-fxray-instrument", "-mfentry", "-mnop-mcount", "-mrecord-mcount",
    ]),
    (Refused(NO_HARDENING), &[
        "-fharden*", "-fstack-check", "-fstack-limit*", "-fstrub", "-fvtable-verify",
        "-mfunction-return", "-mindirect-branch", "-mindirect-branch-register", "-mlvi-*",
        "-mretpoline-external-thunk", "-mseses", "-mspeculative-load-hardening",
    ]),
    (Refused("clang's front end does not act on it"), &[
        "-fkeep-inline-functions", "-fnon-call-exceptions", "-fsignaling-nans", "-fsingle-precision-constant",
        "-funsigned-bitfields",
    ]),
    (Refused("Firn traps with an instruction"), &["-ftrap-function"]),
    (Refused("the syntaxes are `att` and `intel`"), &["-masm"]),
    (Refused("Firn compiles for no other device"), &["-fopenacc", "-fsycl"]),
    (Refused("the standard libraries are libstdc++ and libc++"), &["--stdlib", "-stdlib"]),
    (Refused("Firn writes plain DWARF 4 or 5"), &[
        "-gcodeview", "-gdwarf-6", "-gembed-source", "-gmodules",
    ]),
    (Refused("Firn writes no such section"), &[
        "-fbasic-block-address-map", "-fbasic-block-sections", "-fembed-bitcode*", "-fembed-offload-object",
        "-fexperimental-call-graph-section", "-frecord-command-line", "-frecord-gcc-switches", "-fstack-size-section",
        "-fsymbol-partition",
    ]),
    (Refused("Firn writes no such file"), &[
        "--analyze", "--emit-*", "--precompile*", "--save-stats", "-emit-*", "-extract-api", "-fcodegen-data-generate",
        "-fdriver-only", "-fthin-link-bitcode", "-fthinlto-index", "-ftime-trace", "-rewrite-*",
        "-save-stats",
    ]),
    (Refused("LLVM's passes do not run; `--stats` and `--trace` show what Firn's do"), &[
        "-Rpass*", "-fclangir", "-fdebug-pass-*", "-foptimization-record-*", "-fpass-plugin",
        "-fsave-optimization-record", "-mmlir",
    ]),
    (Refused("`-v` shows each command as it runs"), &["-###"]),

    (Ignored(TUNES), &[
        "--pipe", "-faddrsig", "-faggressive-loop-optimizations", "-falign-jumps", "-falign-labels", "-falign-loops",
        "-fallow-store-data-races", "-fauto-profile*", "-fbinutils-version", "-fbranch-count-reg",
        "-fbranch-probabilities", "-fcaller-saves", "-fcodegen-data-use", "-fconserve-stack", "-fcrossjumping",
        "-fdefault-inline", "-fdefer-pop", "-fdevirtualize*", "-fenable-new-pm-codegen", "-fexpensive-optimizations",
        "-fexperimental-isel", "-fexperimental-loop-fusion", "-fexperimental-new-pass-manager", "-ffat-lto-objects",
        "-fforce-addr", "-fgcse*", "-fglobal-isel", "-fgraphite*", "-fguess-branch-probability",
        "-finline-functions-called-once", "-finline-limit*", "-finline-small-functions", "-fintegrated-as", "-fipa-*",
        "-fivopts", "-flegacy-pass-manager", "-flimited-precision", "-floop-*", "-flto-*", "-fmemory-profile-use",
        "-fmerge-constants", "-fmodulo-sched*", "-foptimize-strlen", "-fpartial-inlining",
        "-fpartition-static-data-sections", "-fpeel-loops", "-fpeephole*", "-fpredictive-commoning",
        "-fprefetch-loop-arrays", "-fpreserve-as-comments", "-fprofile-correction", "-fprofile-partial-training", "-fprofile-instr-use",
        "-fprofile-remapping-file", "-fprofile-sample-*", "-fprofile-values", "-frename-registers",
        "-freorder-*", "-freroll-loops", "-fsample-profile-use-profi", "-fsched*", "-fsee", "-fseparate-named-sections",
        "-fshrink-wrap*", "-fslp-vectorize*", "-fsplit-lto-unit", "-fsplit-machine-functions", "-fstrength-reduce",
        "-ftracer", "-ftree-*", "-funified-lto", "-funique-basic-block-section-names", "-funique-section-names",
        "-funit-at-a-time", "-funroll-*", "-funsafe-loop-optimizations", "-funswitch-loops", "-fuse-linker-plugin",
        "-fvariable-expansion-in-unroller", "-fveclib", "-fvect-cost-model", "-fvectorize", "-fverbose-asm",
        "-fverify-intermediate-code", "-fvirtual-function-elimination", "-fweb", "-fwhole-program*",
        "-maccumulate-outgoing-args", "-malign-branch*", "-malign-data", "-malign-functions", "-malign-jumps",
        "-malign-loops", "-mbranches-within-32B-boundaries", "-mgather", "-mglobal-merge",
        "-mincremental-linker-compatible", "-minline-all-stringops", "-mlarge-data-threshold", "-moutline",
        "-mpad-max-prefix-size", "-mrelax-all", "-mscatter", "-mskip-rax-setup", "-mtls-dialect", "-mvzeroupper",
        "-pipe",
    ]),
    (Ignored("SSE arithmetic has no excess precision"), &["-ffloat-store"]),
    (Ignored("It picks one of several encodings of the same debug information, or an index of it"), &[
        "-fdebug-info-for-profiling", "-fdebug-ranges-base-address", "-fdebug-types-section", "-fdwarf-directory-asm",
        "-fdwarf2-cfi-asm", "-femit-dwarf-unwind", "-fforce-dwarf-frame", "-fsplit-dwarf-inlining", "-fvar-tracking*",
        "-gcall-site-info", "-gcodeview-*", "-gdwarf-aranges", "-gdwarf32", "-gdwarf64", "-ggnu-pubnames",
        "-gkey-instructions", "-gpubnames", "-grecord-*", "-gsimple-template-names", "-gstrict-dwarf",
        "-gstructor-decl-linkage-names", "-gtemplate-alias",
    ]),
    (Ignored("Firn describes no macros, and every method of a class"), &["-fdebug-macro", "-gomit-unreferenced-methods"]),

    (Honoured(FrontEnd), &[
        "-fdebug-default-version", "-feliminate-unused-debug-*", "-flimit-debug-info", "-fstandalone-debug",
    ]),
    (Honoured(FrontEnd), &[
        "-fPIC", "-fPIE", "-faccess-control", "-falign-functions", "-faligned-allocation", "-faligned-new",
        "-falloc-token-max", "-fallow-editor-placeholders", "-fallow-runtime-check-skip-hot-cutoff", "-faltivec",
        "-faltivec-src-compat", "-fansi-escape-codes", "-fapinotes*", "-fapple-pragma-pack", "-fapplication-extension",
        "-fapprox-func", "-fasm", "-fasm-blocks", "-fassociative-math", "-fassume-nothrow-exception-dtor",
        "-fassume-sane-operator-new", "-fassume-unique-vtables", "-fassumptions", "-fasynchronous-unwind-tables",
        "-fatomic-fine-grained-memory", "-fatomic-ignore-denormal-mode", "-fatomic-remote-memory", "-fautolink",
        "-fautomatic", "-fblocks", "-fborland-extensions", "-fbracket-depth", "-fbuiltin*", "-fc++-abi",
        "-fc++-static-destructors", "-fcaret-diagnostics*", "-fcf-protection", "-fcf-runtime-abi", "-fchar8_t",
        "-fcheck-new", "-fclang-abi-compat", "-fcolor-diagnostics", "-fcomment-block-commands", "-fcommon",
        "-fcomplete-member-pointers", "-fcomplex-arithmetic", "-fconstexpr-*", "-fconvergent-functions",
        "-fcoro-aligned-allocation", "-fcoroutines", "-fcoroutines-ts", "-fcoverage-compilation-dir",
        "-fcoverage-prefix-map", "-fcrash-diagnostics*", "-fcx-fortran-rules", "-fcx-limited-range", "-fcxx-exceptions",
        "-fcxx-modules", "-fdebug-record-sysroot", "-fdeclspec", "-fdefer-ts", "-fdefine-target-os-macros",
        "-fdelayed-template-parsing", "-fdelete-null-pointer-checks", "-fdenormal-fp-math", "-fdepfile-entry",
        "-fdiagnostics-*", "-fdigraphs", "-fdirect-access-external-data", "-fdirectives-only",
        "-fdisable-block-signature-string", "-fdiscard-value-names", "-fdollars-in-identifiers",
        "-fdouble-square-bracket-attributes", "-fdwarf-exceptions", "-felide-constructors", "-felide-type",
        "-femit-all-decls", "-fenable-matrix", "-ferror-limit", "-fescaping-block-tail-calls", "-fexceptions",
        "-fexcess-precision", "-fexec-charset", "-fexperimental-allow-pointer-field-protection-attr",
        "-fexperimental-late-parse-attributes", "-fexperimental-library", "-fexperimental-modules-*",
        "-fexperimental-new-constant-interpreter", "-fexperimental-openacc-macro-override",
        "-fexperimental-pointer-field-protection-abi", "-fexperimental-pointer-field-protection-tagged",
        "-fexperimental-relative-c++-abi-vtables", "-fexperimental-strict-floating-point", "-fextend-arguments",
        "-fextend-variable-liveness", "-fextended-identifiers", "-ffile-reproducible",
        "-ffine-grained-bitfield-accesses", "-ffinite-loops", "-ffinite-math-only", "-ffor-scope",
        "-fforce-check-cxx20-modules-input-files", "-fforce-emit-vtables", "-fforce-enable-int128", "-ffp-contract",
        "-ffp-eval-method", "-ffp-exception-behavior", "-ffreestanding", "-ffriend-injection", "-ffuchsia-api-level",
        "-ffunction-attribute-list", "-fgnu", "-fgnu-inline-asm", "-fgnu-keywords", "-fgnu89-inline", "-fgnuc-version",
        "-fheinous-gnu-extensions", "-fhonor-infinites", "-fhonor-infinities", "-fhonor-nans", "-fhosted",
        "-fignore-exceptions", "-filelist", "-fimplement-inlines", "-fimplicit-module-maps", "-fimplicit-modules",
        "-fimplicit-modules-lock-timeout", "-fimplicit-templates", "-fincremental-extensions",
        "-findirect-virtual-calls", "-finline", "-finline-functions", "-finline-hint-functions",
        "-finline-max-stacksize", "-finput-charset", "-fintegrated-cc1", "-fjump-tables",
        "-fkeep-persistent-storage-variables", "-fkeep-static-consts", "-fkeep-system-includes", "-fknr-functions",
        "-flax-vector-conversions", "-flifetime-dse", "-fmacro-backtrace-limit", "-fmacro-prefix-map", "-fmath-errno",
        "-fmatrix-memory-layout", "-fmax-errors", "-fmax-tokens", "-fmax-type-align", "-fmerge-all-constants",
        "-fmessage-length", "-fminimize-whitespace", "-fmodule*", "-fms-*", "-fmsc-version", "-fmultilib-flag",
        "-fnamed-loops", "-fnested-functions", "-fnew-alignment", "-fnew-infallible", "-fomit-frame-pointer",
        "-fopenmp-*", "-foperator-arrow-depth", "-foperator-names", "-foptimize-sibling-calls", "-fpack-struct",
        "-fparse-all-comments", "-fpascal-strings", "-fpch-*", "-fpermissive", "-fpic", "-fpie", "-fplt", "-fplugin*",
        "-fpointer-tbaa", "-fprebuilt-implicit-modules", "-fprebuilt-module-path", "-fpreferred-function-alignment",
        "-fproc-stat-report", "-fprofile-*", "-fprotect-parens", "-frandom-seed", "-frandomize-layout-seed",
        "-frandomize-layout-seed-file", "-fraw-string-literals", "-freciprocal-math", "-freflection",
        "-fregister-global-dtors-with-atexit", "-frelaxed-template-template-args",
        "-fretain-comments-from-system-headers", "-frewrite-imports", "-frewrite-includes", "-frounding-math", "-frtti",
        "-frtti-data", "-fsafe-buffer-usage-suggestions", "-fsanitize-*", "-fsemantic-interposition", "-fshort-enums",
        "-fshort-wchar", "-fshow-*", "-fsignaling-math", "-fsigned-bitfields", "-fsigned-char", "-fsigned-zeros",
        "-fsized-deallocation", "-fskip-odr-check-in-gmf", "-fspell-checking", "-fspell-checking-limit",
        "-fstack-clash-protection", "-fstack-protector*", "-fstrict-aliasing", "-fstrict-bool", "-fstrict-enums",
        "-fstrict-flex-arrays", "-fstrict-float-cast-overflow", "-fstrict-modules-decluse", "-fstrict-overflow",
        "-fstrict-return", "-fstrict-vtable-pointers", "-fstruct-path-tbaa", "-fsystem-module", "-ftabstop",
        "-ftemp-file", "-ftemplate-*", "-fterminated-vtables", "-fthreadsafe-statics", "-ftime-report*",
        "-ftime-trace-*", "-ftls-model", "-ftrapping-math", "-ftrapv", "-ftrapv-handler", "-ftrigraphs",
        "-ftrivial-auto-var-init*", "-funique-internal-linkage-names", "-funique-source-file-identifier",
        "-funique-source-file-names", "-funsigned-char", "-funwind-tables", "-fuse-cxa-atexit", "-fuse-line-directives",
        "-fvalidate-ast-input-files-content", "-fvisibility*", "-fworking-directory", "-fwrapv", "-fwrapv-pointer",
        "-fwritable-strings", "-fxray-*", "-fzos-extensions", "-fzvector", "-gcolumn-info", "-gen-cdb-fragment-path",
        "-gen-reproducer", "-ginline-line-tables", "-m3dnow", "-m3dnowa", "-m64", "-m80387", "-madx", "-maes",
        "-malign-double", "-mapx-features", "-mapx-inline-asm-use-gpr32", "-mapxf", "-march", "-mavx", "-mavx2",
        "-mavx512*", "-mavxifma", "-mavxneconvert", "-mavxvnni*", "-mbmi", "-mbmi2", "-mf16c", "-mfma",
        "-mcldemote", "-mclflushopt", "-mclwb", "-mclzero", "-mcmpccxadd", "-mconstant-cfstrings",
        "-mconstructor-aliases", "-mcrc32", "-mcx16", "-meabi", "-menqcmd", "-mevex512", "-mfancy-math-387",
        "-mfp-ret-in-387", "-mfsgsbase", "-mfxsr", "-mgfni", "-mhreset", "-mibt-seal", "-mieee-fp",
        "-mindirect-branch-cs-prefix", "-minvpcid", "-mkl", "-mlinker-version", "-mlong-double-128", "-mlong-double-64",
        "-mlong-double-80", "-mlwp", "-mlzcnt", "-mmmx", "-mmovbe", "-mmovdir64b", "-mmovdiri", "-mmovrs", "-mmpx",
        "-mms-bitfields", "-mmwaitx", "-module-dependency-dir", "-module-file-info", "-momit-leaf-frame-pointer",
        "-mpascal-strings", "-mpclmul", "-mpconfig", "-mpku", "-mpopcnt", "-mprefer-vector-width", "-mprefetch*",
        "-mprfchw", "-mptwrite", "-mraoint", "-mrdpid", "-mrdpru", "-mrdrnd", "-mrdseed", "-mrecip", "-mred-zone",
        "-mregparm", "-mreserve-frame-pointer-reg", "-mrestrict-it", "-mrtd", "-mrtm", "-msahf", "-mserialize", "-msgx",
        "-msha", "-msha512", "-mshstk", "-msm3", "-msm4", "-msse", "-msse2", "-msse3", "-msse4", "-msse4.1", "-msse4.2",
        "-msse4a", "-mssse3", "-mstack-arg-probe", "-mstack-probe-size", "-mstackrealign", "-mtbm", "-mthread-model",
        "-mtsxldtrk", "-mtune", "-muintr", "-municode", "-musermsr", "-mvaes", "-mvpclmulqdq", "-mwaitpkg",
        "-mwbnoinvd", "-mwidekl", "-mx87", "-mxop", "-mxsave*",
    ]),
    (Honoured(Foreign), &[
        "-faapcs-*", "-faarch64-jump-table-hardening", "-faggressive-function-elimination", "-falign-commons",
        "-fall-intrinsics", "-fallow-unsupported", "-fandroid-pad-segment", "-fapple-link-rtlib", "-fast", "-fastcp",
        "-fastf", "-fasync-exceptions", "-fauto-import", "-favor", "-fbacktrace", "-fblas-matmul-limit",
        "-fbootclasspath", "-fbounds-check", "-fbuild-session-file", "-fbuild-session-timestamp", "-fcall-saved-*",
        "-fcgl", "-fcheck", "-fcheck-array-temporaries", "-fclasspath", "-fcoarray", "-fcompile-resource",
        "-fconstant-*", "-fconvert", "-fcray-pointer", "-fcuda-*", "-fd-lines-as-code", "-fd-lines-as-comments",
        "-fdollar-ok", "-fdump-*", "-fdx-*", "-femit-compact-unwind-non-canonical", "-fencoding",
        "-fexperimental-sanitize-metadata-ignorelist", "-fextdirs", "-fexternal-blas", "-ff2c", "-ffpe-trap",
        "-ffree-line-length-", "-ffrontend-optimize", "-fgnu-runtime", "-fgpu-*", "-fhip-*", "-fhlsl-*", "-finit-*",
        "-finteger-4-integer-8", "-fjmc", "-fmax-array-*", "-fmax-identifier-length", "-fmax-stack-var-size",
        "-fmax-subrecord-length", "-fnext-runtime", "-fno_*", "-fnoopenmp-*", "-fnoxray-*", "-fobjc-*", "-foffload-*",
        "-foutput-class-dir", "-fp:*", "-fpack-derived", "-fpcc-struct-return", "-fptrauth-*", "-frange-check",
        "-freal-*", "-frealloc-lhs", "-frecord-marker", "-frecursive", "-freg-struct-return", "-frepack-arrays",
        "-frewrite-map-file", "-fropi", "-frtlib-add-rpath", "-frtlib-defaultlib", "-frwpi", "-fsecond-underscore",
        "-fsign-zero", "-fspv-*", "-fstack-arrays", "-fswift-*", "-fsycl-*", "-fthinlto-distributor", "-funderscoring",
        "-fuse-cuid", "-fuse-lipo", "-fwhole-file", "-fwin*", "-fxl-pragma-pack", "-gpulibc", "-guard:", "-m68*",
        "-mabicalls", "-mabs", "-maix*", "-maltivec", "-mamdgpu-*", "-mannotate-tablejump", "-marm64x", "-matomics",
        "-mbackchain", "-mbig-endian", "-mbranch-likely", "-mbranch-protection", "-mbti-at-return-twice",
        "-mbulk-memory", "-mbulk-memory-opt", "-mcabac", "-mcall-indirect-overlong", "-mcf-branch-label-scheme",
        "-mcheck-zero-division", "-mcmpb", "-mcmse", "-mcode-object-v3", "-mcode-object-version", "-mcompact-branches",
        "-mcompact-imports", "-mconsole", "-mcpu", "-mcrbits", "-mcrc", "-mcrypto", "-mcumode",
        "-mdefault-build-attributes", "-mdefault-visibility-export-mapping", "-mdirect-move", "-mdiv32", "-mdll",
        "-mdouble", "-mdouble-float", "-mdsp", "-mdspr2", "-mdynamic-no-pic", "-mefpu2", "-membedded-data",
        "-menable-experimental-extensions", "-menable-unsafe-fp-math", "-mexception-handling", "-mexec-model",
        "-mexecute-only", "-mexperimental-mtune-syntax", "-mextended-const", "-mextern-sdata", "-mfix*", "-mfloat-abi",
        "-mfloat128", "-mfmv", "-mforced-sw-shadow-stack", "-mfp16", "-mfp32", "-mfp64", "-mfprnd", "-mfpu", "-mfpxx",
        "-mframe-chain", "-mfrecipe", "-mfsmuld", "-mgc", "-mginv", "-mglibc", "-mgpopt", "-mguard", "-mhalf-precision",
        "-mhard-float", "-mhard-quad-float", "-mhtm", "-mhvx*", "-mhwdiv", "-mhwmult", "-mieee-rnd-near",
        "-mignore-xcoff-visibility", "-mimplicit-it", "-mindirect-jump", "-minvariant-function-descriptors",
        "-mios-simulator-version-min", "-mios-version-min", "-miphoneos-version-min", "-mips*", "-misel", "-mlam-bh",
        "-mlamcas", "-mlasx", "-mld-seq-sa", "-mldc1-sdc1", "-mlink-builtin-bitcode-postopt", "-mlittle-endian",
        "-mlocal-sdata", "-mlong-calls", "-mlongcall", "-mlr-for-calls-only", "-mlsx", "-mmacos-version-min",
        "-mmacosx-version-min", "-mmadd4", "-mmark-bti-property", "-mmcu", "-mmemops", "-mmfocrf", "-mmicromips",
        "-mmips16", "-mmma", "-mmovt", "-mmsa", "-mmt", "-mmultimemory", "-mmultivalue", "-mmutable-globals", "-mnan",
        "-mneg-immediates", "-mnocrc", "-mnontrapping-fptoint", "-mnvj", "-mnvs", "-modd-spreg", "-moslib",
        "-moutline-atomics", "-mpacked-stack", "-mpackets", "-mpaired-vector-memops", "-mpcrel",
        "-mpic-data-is-text-relative", "-mpopc", "-mpopcntd", "-mpower*", "-mprefixed", "-mprintf-kind", "-mprivileged",
        "-mqdsp6-compat", "-mreference-types", "-mregnames", "-mrelax", "-mrelax-pic-calls", "-mrelaxed-atomics",
        "-mrelaxed-simd", "-mrop-protect", "-mrvv-vector-bits", "-msave-reg-params", "-msave-restore",
        "-mscalar-strict-align", "-mscq", "-mscs-reg", "-msecure-plt", "-msign-ext", "-msign-return-address", "-msim",
        "-msimd", "-msimd128", "-msingle-float", "-msmall-data-limit", "-msmall-data-threshold", "-msoft-quad-float",
        "-mspe", "-msramecc", "-msse2avx", "-mstrict-align", "-msve-*", "-msvr4-struct-return", "-mtail-call",
        "-mtargetos", "-mtgsplit", "-mthreads", "-mthumb", "-mtls-size", "-mtocdata", "-mtp", "-mtvos-version-min",
        "-muclibc", "-multi-lib-config", "-munaligned-access", "-munaligned-symbols", "-munsafe-fp-atomics", "-mv5*",
        "-mv6*", "-mv7*", "-mv8*", "-mvector-strict-align", "-mvevpu", "-mvirt", "-mvis*", "-mvscale-max",
        "-mvscale-min", "-mvsx", "-mvx", "-mwarn-nonportable-cfstrings", "-mwatchos-simulator-version-min",
        "-mwatchos-version-min", "-mwavefrontsize64", "-mwide-arithmetic", "-mwindows", "-mxcoff-*", "-mxgot",
        "-mxnack", "-mzilsd-*", "-mzos-*",
    ]),
]);
