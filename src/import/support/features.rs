//! The entries of a function's `target-features`.

use firn_schema::{CodegenFlags, TargetFeatures};

use super::{Treatment::*, *};

/// Each with its sign. An empty set stands for what Firn's code does anyway.
#[rustfmt::skip]
pub static FEATURES: Table<TargetFeatures> = Table::new(&[
    (Honoured(TargetFeatures::POPCNT), &["+popcnt"]),
    (Honoured(TargetFeatures::LZCNT), &["+lzcnt"]),
    (Honoured(TargetFeatures::BMI1), &["+bmi"]),
    (Honoured(TargetFeatures::BMI2), &["+bmi2"]),
    (Honoured(TargetFeatures::CX16), &["+cx16"]),
    (Honoured(TargetFeatures::MOVBE), &["+movbe"]),
    (Honoured(TargetFeatures::CRC32), &["+crc32"]),
    (Honoured(TargetFeatures::ADX), &["+adx"]),
    (Honoured(TargetFeatures::RDRAND), &["+rdrnd"]),
    (Honoured(TargetFeatures::RDSEED), &["+rdseed"]),
    (Honoured(TargetFeatures::SSE3), &["+sse3"]),
    (Honoured(TargetFeatures::SSSE3), &["+ssse3"]),
    (Honoured(TargetFeatures::SSE4_1), &["+sse4.1"]),
    (Honoured(TargetFeatures::SSE4_2), &["+sse4.2"]),
    (Honoured(TargetFeatures::AVX), &["+avx"]),
    (Honoured(TargetFeatures::AVX2), &["+avx2"]),
    (Honoured(TargetFeatures::FMA), &["+fma"]),
    (Honoured(TargetFeatures::F16C), &["+f16c"]),
    (Honoured(TargetFeatures::AES), &["+aes"]),
    (Honoured(TargetFeatures::PCLMUL), &["+pclmul"]),
    (Honoured(TargetFeatures::SHA), &["+sha"]),
    (Honoured(TargetFeatures::GFNI), &["+gfni"]),
    (Honoured(TargetFeatures::VAES), &["+vaes"]),
    (Honoured(TargetFeatures::VPCLMULQDQ), &["+vpclmulqdq"]),
    (Honoured(TargetFeatures::SHA512), &["+sha512"]),
    (Honoured(TargetFeatures::SM3), &["+sm3"]),
    (Honoured(TargetFeatures::SM4), &["+sm4"]),
    (Honoured(TargetFeatures::AVXVNNI), &["+avxvnni"]),
    (Honoured(TargetFeatures::AVXIFMA), &["+avxifma"]),
    (Honoured(TargetFeatures::AVXVNNIINT8), &["+avxvnniint8"]),
    (Honoured(TargetFeatures::AVXVNNIINT16), &["+avxvnniint16"]),
    (Honoured(TargetFeatures::AVX512F), &["+avx512f"]),
    (Honoured(TargetFeatures::AVX512VL), &["+avx512vl"]),
    (Honoured(TargetFeatures::AVX512BW), &["+avx512bw"]),
    (Honoured(TargetFeatures::AVX512DQ), &["+avx512dq"]),
    (Honoured(TargetFeatures::AVX512CD), &["+avx512cd"]),
    (Honoured(TargetFeatures::AVX512VBMI), &["+avx512vbmi"]),
    (Honoured(TargetFeatures::AVX512VBMI2), &["+avx512vbmi2"]),
    (Honoured(TargetFeatures::AVX512VNNI), &["+avx512vnni"]),
    (Honoured(TargetFeatures::AVX512IFMA), &["+avx512ifma"]),
    (Honoured(TargetFeatures::AVX512VPOPCNTDQ), &["+avx512vpopcntdq"]),
    (Honoured(TargetFeatures::AVX512BITALG), &["+avx512bitalg"]),
    (Honoured(TargetFeatures::AVX512BF16), &["+avx512bf16"]),
    (Honoured(TargetFeatures::empty()), &["-*"]),
    (Ignored(PROMISE), &[
        "+amx-*", "+avx*", "+ccmp", "+cf", "+cldemote", "+clflushopt", "+clwb", "+clzero", "+cmov", "+cmpccxadd", "+cx8",
        "+egpr", "+enqcmd", "+evex512", "+fma4", "+fsgsbase", "+fxsr", "+hreset", "+inline-asm-use-gpr32", "+invpcid",
        "+jmpabs", "+kl", "+lwp", "+mmx", "+movdir64b", "+movdiri", "+movrs", "+mwaitx", "+ndd", "+nf", "+nopl",
        "+pconfig", "+pku", "+ppx", "+prefetchi", "+prefetchwt1", "+prfchw", "+ptwrite", "+push2pop2", "+raoint",
        "+rdpid", "+rdpru", "+rtm", "+sahf", "+serialize", "+sgx", "+shstk", "+sse*", "+tbm", "+tsxldtrk", "+uintr",
        "+usermsr", "+waitpkg", "+wbnoinvd", "+widekl", "+x87", "+xop", "+xsave*", "+zu", "+3dnow", "+3dnowa", "+64bit",
        "+64bit-mode",
    ]),
    (Ignored(TUNES), &[
        "+allow-light-256-bit", "+branch-hint", "+branchfusion", "+ermsb", "+false-deps-*", "+fast*", "+fsrm",
        "+idivl-to-divb", "+idivq-to-divl", "+lea-*", "+macrofusion", "+no-bypass-delay*", "+pad-short-functions",
        "+prefer-*", "+sbb-dep-breaking", "+slow-*", "+tuning-*", "+use-*", "+vzeroupper",
    ]),
    (Refused(NO_HARDENING), &["+lvi-*", "+retpoline-external-thunk", "+seses", "+tagged-globals"]),
    (Refused(NEEDS_SSE), &["-sse", "-sse2", "-x87", "+soft-float"]),
    (Refused(SYSTEM_V_ONLY), &["-cmov", "+16bit-mode", "+32bit-mode", "+reserve-*", "+x32"]),
]);

/// The features that harden code against speculation.
#[rustfmt::skip]
pub static MITIGATIONS: Table<CodegenFlags> = Table::new(&[
    (Honoured(CodegenFlags::RETPOLINE), &["+retpoline", "+retpoline-indirect-branches", "+retpoline-indirect-calls"]),
    (Honoured(CodegenFlags::TRAP_AFTER_RETURN), &["+harden-sls-ret"]),
    (Honoured(CodegenFlags::TRAP_AFTER_JUMP), &["+harden-sls-ijmp"]),
]);

/// The feature with this name, unless Firn makes no use of it.
pub fn named(name: &[u8]) -> TargetFeatures {
    if let Some(Honoured(feature)) = FEATURES.find(&[b"+", name].concat()) { feature } else { TargetFeatures::empty() }
}

/// What a `target-cpu` promises before `target-features` amend it. Clang repeats all of that there, but rustc does not.
pub fn of_processor(name: &[u8]) -> TargetFeatures {
    match name {
        b"x86-64-v2" | b"nehalem" | b"corei7" | b"westmere" | b"silvermont" | b"goldmont" | b"tremont" => {
            TargetFeatures::v2()
        }
        b"sandybridge" | b"corei7-avx" | b"ivybridge" | b"core-avx-i" => TargetFeatures::v2() | TargetFeatures::AVX,
        b"x86-64-v3" | b"haswell" | b"core-avx2" | b"broadwell" | b"skylake" | b"alderlake" | b"raptorlake"
        | b"meteorlake" | b"arrowlake" | b"lunarlake" | b"znver1" | b"znver2" | b"znver3" => TargetFeatures::v3(),
        b"x86-64-v4" | b"skylake-avx512" | b"cascadelake" | b"icelake-client" | b"icelake-server" | b"tigerlake"
        | b"rocketlake" | b"sapphirerapids" | b"emeraldrapids" | b"graniterapids" | b"znver4" | b"znver5" => {
            TargetFeatures::v4()
        }
        _ => TargetFeatures::empty(),
    }
}
