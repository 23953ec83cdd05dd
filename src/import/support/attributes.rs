//! The attributes of functions, calls, variables and parameters.

use firn_schema::{Attributes as A, CodegenFlags, ParamFacts, Passing};

use self::{Effect::*, ParameterEffect::*};
use super::{Treatment::*, *};

/// How an attribute of a function, a call or a variable takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// An empty set stands for what Firn's code does anyway.
    Flags(A),
    Codegen(CodegenFlags),
    Memory,
    UnwindTable,
    AlignStack,
    AllocationSize,
    TargetFeatures,
    TargetProcessor,
    ProbeSize,
    BufferSize,
    Section(Contents),
    ErrorIfCalled,
    WarningIfCalled,
    FrameLimit,
    PatchableEntry,
    ZeroRegisters,
}

/// What `#pragma clang section` names a section for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    Code,
    Zeros,
    Data,
    Constants,
    RelocatedConstants,
}

const fn flags(flags: A) -> Treatment<Effect> {
    Honoured(Flags(flags))
}

/// The function attributes that are keywords.
#[rustfmt::skip]
pub static KEYWORDS: Table<Effect> = Table::new(&[
    (flags(A::NO_RETURN), &["noreturn"]),
    (flags(A::NO_UNWIND), &["nounwind"]),
    (flags(A::WILL_RETURN), &["willreturn"]),
    (flags(A::MUST_PROGRESS), &["mustprogress"]),
    (flags(A::NO_READS.union(A::NO_WRITES)), &["readnone"]),
    (flags(A::NO_WRITES), &["readonly"]),
    (flags(A::NO_READS), &["writeonly"]),
    (flags(A::ONLY_ARGUMENT_MEMORY), &["argmemonly"]),
    (flags(A::RETURNS_TWICE), &["returns_twice"]),
    (flags(A::ALWAYS_INLINE), &["alwaysinline"]),
    (flags(A::NO_INLINE), &["noinline"]),
    (flags(A::NO_OPTIMIZE.union(A::NO_INLINE)), &["optnone"]),
    (flags(A::INLINE_HINT), &["inlinehint"]),
    (flags(A::COLD), &["cold"]),
    (flags(A::OPTIMIZE_SIZE), &["optsize", "minsize"]),
    // The arithmetic of a `strictfp` function is in constrained intrinsics. Its calls must stay calls.
    (flags(A::NO_BUILTIN), &["nobuiltin", "strictfp"]),
    (flags(A::NO_RED_ZONE), &["noredzone"]),
    (flags(A::NAKED.union(A::NO_INLINE)), &["naked"]),
    (flags(A::NULL_IS_VALID), &["null_pointer_is_valid"]),
    (flags(A::NO_TRACK), &["nocf_check"]),
    (flags(A::COROUTINE), &["presplitcoroutine"]),
    (flags(A::NON_LAZY_BIND), &["nonlazybind"]),
    (flags(A::STACK_PROTECTOR), &["sspreq"]),
    // Firn merges no calls and outlines no code.
    (flags(A::empty()), &["nomerge", "nooutline"]),
    (Honoured(Codegen(CodegenFlags::PROTECT_BUFFERS)), &["ssp"]),
    (Honoured(Codegen(CodegenFlags::PROTECT_VARIABLES)), &["sspstrong"]),
    (Honoured(Codegen(CodegenFlags::NO_IPA)), &["noipa"]),
    (Honoured(Codegen(CodegenFlags::NO_PROFILE)), &["noprofile", "skipprofile"]),
    (Honoured(Memory), &["memory"]),
    (Honoured(UnwindTable), &["uwtable"]),
    (Honoured(AlignStack), &["alignstack"]),
    (Honoured(AllocationSize), &["allocsize"]),
    (Ignored(PROMISE), &[
        "allockind", "builtin", "coro_elide_safe", "coro_only_destroy_when_complete", "denormal_fpenv",
        "inaccessiblemem_or_argmemonly", "inaccessiblememonly", "jumptable", "nocallback", "nocreateundeforpoison",
        "nofree", "norecurse", "nosync", "speculatable",
    ]),
    (Ignored(TUNES), &["flatten", "hot", "optdebug", "optforfuzzing"]),
    (Ignored(OTHER_TARGET), &["convergent", "hybrid_patchable", "nodivergencesource", "noduplicate", "vscale_range"]),
    (Ignored("It turns off instrumentation that Firn does not have"), &[
        "disable_sanitizer_instrumentation", "nosanitize_bounds", "nosanitize_coverage",
    ]),
    (Refused(NO_INSTRUMENTATION), &["sanitize_*"]),
    (Refused(NO_HARDENING), &["fn_ret_thunk_extern", "safestack", "shadowcallstack", "speculative_load_hardening"]),
    (Refused(NEEDS_SSE), &["noimplicitfloat"]),
]);

/// The attributes that are strings.
#[rustfmt::skip]
pub static STRINGS: Table<Effect> = Table::new(&[
    (flags(A::FRAME_POINTER), &["frame-pointer"]),
    (flags(A::PROBE_STACK), &["probe-stack"]),
    (flags(A::REALIGN_STACK), &["stackrealign"]),
    (flags(A::NO_TAIL_CALLS), &["disable-tail-calls"]),
    (flags(A::COROUTINE), &["coroutine.presplit"]),
    (flags(A::NO_JUMP_TABLES), &["no-jump-tables"]),
    (flags(A::NO_BUILTIN), &["no-builtin*"]),
    (flags(A::empty()), &[
        "disable-tail-calls=false", "fentry-call=false", "frame-pointer=none", "function-instrument=xray-never",
        "no-jump-tables=false", "patchable-function-prefix=0", "thunk",
        "use-soft-float=false", "zero-call-used-regs=skip",
    ]),
    (Honoured(TargetFeatures), &["target-features"]),
    (Honoured(TargetProcessor), &["target-cpu"]),
    (Honoured(ProbeSize), &["stack-probe-size"]),
    (Honoured(BufferSize), &["stack-protector-buffer-size"]),
    (Honoured(Section(Contents::Code)), &["implicit-section-name"]),
    (Honoured(Section(Contents::Zeros)), &["bss-section"]),
    (Honoured(Section(Contents::Data)), &["data-section"]),
    (Honoured(Section(Contents::Constants)), &["rodata-section"]),
    (Honoured(Section(Contents::RelocatedConstants)), &["relro-section"]),
    (Honoured(ErrorIfCalled), &["dontcall-error"]),
    (Honoured(WarningIfCalled), &["dontcall-warn"]),
    (Honoured(FrameLimit), &["warn-stack-size"]),
    (Honoured(PatchableEntry), &["patchable-function-entry"]),
    (Honoured(ZeroRegisters), &["zero-call-used-regs"]),
    (Honoured(Codegen(CodegenFlags::TRACE_CALLS)), &[
        "instrument-function-entry=__cyg_profile_func_enter", "instrument-function-exit=__cyg_profile_func_exit",
    ]),
    (Honoured(Codegen(CodegenFlags::TRACE_OWN_CALLS)), &[
        "instrument-function-entry-inlined=__cyg_profile_func_enter",
        "instrument-function-exit-inlined=__cyg_profile_func_exit",
    ]),
    (Honoured(Codegen(CodegenFlags::TRACE_ENTRY)), &["instrument-function-entry-inlined=__cyg_profile_func_enter_bare"]),
    (Honoured(Codegen(CodegenFlags::CALL_MCOUNT)), &["instrument-function-entry-inlined=mcount"]),
    (Ignored(PROMISE), &[
        "alloc-family", "alloc-variant-zeroed", "approx-func-fp-math", "correctly-rounded-divide-sqrt-fp-math",
        "denormal-fp-math", "denormal-fp-math-f32", "less-precise-fpmad", "modular-format", "no-infs-fp-math",
        "no-nans-fp-math", "no-prototype", "no-signed-zeros-fp-math", "no-trapping-math", "reciprocal-estimates",
        "unsafe-fp-math", "vector-function-abi-variant", "_ZGV*",
    ]),
    (Ignored(TUNES), &[
        "align-loops", "function-inline-*", "inline-max-stacksize", "min-legal-vector-width", "no-inline-line-tables",
        "prefer-vector-width", "profile-sample-accurate", "sample-profile-suffix-elision-policy", "tune-cpu",
        "use-sample-profile",
    ]),
    (Ignored(OTHER_TARGET), &[
        "branch-protection-pauth-lr", "branch-target-enforcement", "cfi-canonical-jump-table", "fmv-features",
        "guard_nocf", "guarded-control-stack", "loader-replaceable", "no-stack-arg-probe", "sign-return-address*",
        "uniform-work-group-size", "wasm-*",
    ]),
    (Refused(NO_INSTRUMENTATION), &[
        "fentry-call", "function-instrument", "instrument-function-*", "mnop-mcount", "mrecord-mcount",
        "patchable-function*", "xray-*",
    ]),
    (Refused(NEEDS_SSE), &["use-soft-float"]),
    (Refused(SYSTEM_V_ONLY), &[
        "indirect-tls-seg-refs", "no_callee_saved_registers", "no_caller_saved_registers", "split-stack",
    ]),
    (Refused("Firn traps with an instruction"), &["trap-func-name"]),
]);

/// How an attribute of a parameter or result takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterEffect {
    Passed(Passing),
    Facts(ParamFacts),
    Captures,
    Range,
    Align,
    Dereferenceable,
    ElementType,
    ByValue,
}

#[rustfmt::skip]
pub static PARAMETERS: Table<ParameterEffect> = Table::new(&[
    (Honoured(Passed(Passing::ZeroExtended)), &["zeroext"]),
    (Honoured(Passed(Passing::SignExtended)), &["signext"]),
    (Honoured(Passed(Passing::ResultAddress)), &["sret"]),
    (Honoured(Passed(Passing::Nest)), &["nest"]),
    (Honoured(Facts(ParamFacts::NO_ALIAS)), &["noalias"]),
    (Honoured(Facts(ParamFacts::NON_NULL)), &["nonnull"]),
    (Honoured(Facts(ParamFacts::READ_ONLY)), &["readonly", "readnone"]),
    (Honoured(Facts(ParamFacts::NO_CAPTURE)), &["nocapture"]),
    (Honoured(Captures), &["captures"]),
    (Honoured(Range), &["range"]),
    (Honoured(Align), &["align"]),
    (Honoured(Dereferenceable), &["dereferenceable"]),
    (Honoured(ElementType), &["elementtype"]),
    (Honoured(ByValue), &["byval"]),
    (Ignored(PROMISE), &[
        "allocalign", "allocptr", "byref", "dead_on_return", "dead_on_unwind", "dereferenceable_or_null", "immarg",
        "initializes", "noext", "nofpclass", "nofree", "noundef", "returned", "writable", "writeonly",
    ]),
    (Ignored(OTHER_TARGET), &["inreg"]),
    (Refused(SYSTEM_V_ONLY), &["alignstack", "inalloca", "preallocated", "swiftasync", "swifterror", "swiftself"]),
]);
