//! The entries of a function's `target-features`.

use firn_schema::TargetFeatures;

use super::{Treatment::*, *};

/// Each with its sign. An empty set stands for what Firn's code does anyway.
#[rustfmt::skip]
pub static FEATURES: Table<TargetFeatures> = Table::new(&[
    (Honoured(TargetFeatures::POPCNT), &["+popcnt"]),
    (Honoured(TargetFeatures::LZCNT), &["+lzcnt"]),
    (Honoured(TargetFeatures::BMI1), &["+bmi"]),
    (Honoured(TargetFeatures::BMI2), &["+bmi2"]),
    (Honoured(TargetFeatures::CX16), &["+cx16"]),
    (Honoured(TargetFeatures::empty()), &["-*"]),
    (Ignored(PROMISE), &[
        "+adx", "+aes", "+amx-*", "+avx*", "+ccmp", "+cf", "+cldemote", "+clflushopt", "+clwb", "+clzero", "+cmov",
        "+cmpccxadd", "+crc32", "+cx8", "+egpr", "+enqcmd", "+evex512", "+f16c", "+fma", "+fma4", "+fsgsbase", "+fxsr",
        "+gfni", "+hreset", "+inline-asm-use-gpr32", "+invpcid", "+jmpabs", "+kl", "+lwp", "+mmx", "+movbe",
        "+movdir64b", "+movdiri", "+movrs", "+mwaitx", "+ndd", "+nf", "+nopl", "+pclmul", "+pconfig", "+pku", "+ppx",
        "+prefetchi", "+prefetchwt1", "+prfchw", "+ptwrite", "+push2pop2", "+raoint", "+rdpid", "+rdpru", "+rdrnd",
        "+rdseed", "+rtm", "+sahf", "+serialize", "+sgx", "+sha", "+sha512", "+shstk", "+sm3", "+sm4", "+sse*",
        "+ssse3", "+tbm", "+tsxldtrk", "+uintr", "+usermsr", "+vaes", "+vpclmulqdq", "+waitpkg", "+wbnoinvd", "+widekl",
        "+x87", "+xop", "+xsave*", "+zu", "+3dnow", "+3dnowa", "+64bit", "+64bit-mode",
    ]),
    (Ignored(TUNES), &[
        "+allow-light-256-bit", "+branch-hint", "+branchfusion", "+ermsb", "+false-deps-*", "+fast*", "+fsrm",
        "+idivl-to-divb", "+idivq-to-divl", "+lea-*", "+macrofusion", "+no-bypass-delay*", "+pad-short-functions",
        "+prefer-*", "+sbb-dep-breaking", "+slow-*", "+tuning-*", "+use-*", "+vzeroupper",
    ]),
    (Refused(NO_HARDENING), &["+harden-sls-*", "+lvi-*", "+retpoline*", "+seses", "+tagged-globals"]),
    (Refused(NEEDS_SSE), &["-sse", "-sse2", "-x87", "+soft-float"]),
    (Refused(SYSTEM_V_ONLY), &["-cmov", "+16bit-mode", "+32bit-mode", "+reserve-*", "+x32"]),
]);
