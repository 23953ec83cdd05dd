//! What a module asks of the code generator outside its functions: flags, reserved variables and metadata.

use self::Flag::*;
use super::{Treatment::*, *};

/// The module flags that take effect if they are not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    PositionIndependent,
    Executable,
    BranchTracking,
    ShadowStack,
    NoPlt,
    /// It asks for what Firn's code does anyway.
    Usual,
}

#[rustfmt::skip]
pub static FLAGS: Table<Flag> = Table::new(&[
    (Honoured(PositionIndependent), &["PIC Level"]),
    (Honoured(Executable), &["PIE Level"]),
    (Honoured(BranchTracking), &["cf-protection-branch"]),
    (Honoured(ShadowStack), &["cf-protection-return"]),
    (Honoured(NoPlt), &["RtLibUseGOT"]),
    (Honoured(Usual), &[
        "Code Model=1", "Cross-DSO CFI=0", "Dwarf Version", "SemanticInterposition",
        "function_return_thunk_extern=0",
        "override-stack-alignment=0", "override-stack-alignment=16", "stack-protector-guard=tls",
        "stack-protector-guard-offset=40", "stack-protector-guard-reg=fs",
    ]),
    (Ignored("It is the default for functions and symbols that LLVM adds; the others have their own"), &[
        "direct-access-external-data", "frame-pointer", "probe-stack", "stack-probe-size", "uwtable",
    ]),
    (Ignored("It only describes the source, for LLVM's linker and optimizer"), &[
        "CFI Canonical Jump Tables", "Debug Info Version", "EnableSplitLTOUnit", "EnableValueProfiling", "SDK Version",
        "StrictVTablePointers*", "ThinLTO", "UnifiedLTO", "Unique Source File Identifier", "Virtual Function Elim",
        "alloc-token-*", "cfi-normalize-integers", "debug-info-assignment-tracking", "exception-model", "float-abi",
        "long-double-type", "min_enum_size", "nosanitize_*", "openmp", "wchar_size",
    ]),
    (Ignored("It picks one of several encodings of the same debug information"), &["DWARF64"]),
    (Ignored(TUNES), &["CG Profile", "CSProfileSummary", "Large Data Threshold", "ProfileSummary", "SkipRaxSetup"]),
    (Ignored("It only makes room for a kernel to patch calls of its own retpolines, which are refused"), &["indirect_branch_cs_prefix"]),
    (Ignored(OTHER_TARGET), &[
        "CodeView*", "MaxTLSAlign", "NumRegisterParameters", "branch-protection-pauth-lr", "branch-target-enforcement",
        "cfguard*", "ehcontguard", "guarded-control-stack", "import-call-optimization", "ms-kernel", "ptrauth-*",
        "sign-return-address*", "target-abi", "winx64-eh-unwind*",
    ]),
    (Refused("Firn has the small code model only"), &["Code Model"]),
    (Refused(SYSTEM_V_ONLY), &[
        "override-stack-alignment", "stack-protector-guard", "stack-protector-guard-offset",
        "stack-protector-guard-record", "stack-protector-guard-reg", "stack-protector-guard-symbol",
    ]),
    (Refused(NO_HARDENING), &["Cross-DSO CFI", "function_return_thunk_extern", "kcfi*"]),
    (Refused(NO_INSTRUMENTATION), &["MemProfProfileFilename"]),
    (Refused("Firn compiles no Objective-C, Swift or code for accelerators"), &[
        "Objective-C*", "Swift*", "openmp-device",
    ]),
]);

/// The variables whose names begin with `llvm.`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserved {
    Used,
    CompilerUsed,
    Constructors,
    Destructors,
}

#[rustfmt::skip]
pub static VARIABLES: Table<Reserved> = Table::new(&[
    (Honoured(Reserved::Used), &["llvm.used"]),
    (Honoured(Reserved::CompilerUsed), &["llvm.compiler.used"]),
    (Honoured(Reserved::Constructors), &["llvm.global_ctors"]),
    (Honoured(Reserved::Destructors), &["llvm.global_dtors"]),
    (Ignored("It is for tools that read IR, and never reaches an object"), &["llvm.global.annotations"]),
    (Refused("Firn embeds no bitcode"), &["llvm.cmdline", "llvm.embedded.*"]),
]);

/// Metadata on a symbol or by name that shows in the object. LLVM lets any other metadata be dropped.
#[rustfmt::skip]
pub static METADATA: Table<()> = Table::new(&[
    (Refused(NO_INSTRUMENTATION), &["func_sanitize", "llvm.gcov", "llvm.pseudo_probe_desc", "pcsections"]),
    (Refused(NO_HARDENING), &["kcfi_type"]),
    (Refused("Firn writes no such section"), &[
        "associated", "exclude", "llvm.commandline", "llvm.dependent-libraries", "llvm.linker.options",
    ]),
]);
