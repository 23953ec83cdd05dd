//! The table of `llvm.x86.*` intrinsics.
//!
//! A row names intrinsics without their family, such as `sse2.`, and without their size, such as `.256`: the types of a call
//! and the features of its function pick the encoding. Braces list alternatives. In a mnemonic, `$1` stands for the first
//! list's choice, or for what follows its `=`.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::{
    body::{BinaryOp, Operand, Predicate},
    types::{Scalar, Type, Types, VectorForm},
};
use crate::ir::FlagResult;

/// An entry of the table, with its choices made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct X86Intrinsic(u16);

/// A letter for each operand:
///
/// | | |
/// |---|---|
/// | `a` to `d` | The instruction's operands, in its order |
/// | `x` | Both of its first two |
/// | `i` | The immediate |
/// | `p` | The lanes for where the mask is clear |
/// | `k`, `z` | The write mask, which merges or zeroes |
/// | `r` | How to round. It comes last, and only some sizes have it |
pub type Roles = &'static str;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// An instruction whose result depends on its operands alone.
    Pure(Roles),
    /// A flag that such an instruction sets.
    Flag(Roles, FlagResult),
    /// An instruction that touches memory or the processor's state.
    Effect(Roles),
    /// One that gives 64 bits in `edx` and `eax`, and perhaps `ecx` as a second result.
    Counter(Roles),
    /// One that gives a number and whether it is valid.
    Random,

    // The rest become ordinary ops.
    Load,
    SignBits,
    /// By a number; any count is defined.
    Shift(BinaryOp),
    /// Masks by the predicate that the third operand numbers.
    Compare,
    /// 1 if the first lanes stand in this relation, or in the one that the third operand numbers, else 0.
    Test(Option<Predicate>),
    /// Yields the carry and the result.
    WithCarry(BinaryOp),
    AddMasks,
    /// Whether the second mask is clear wherever the first is set, or with `true` wherever that is clear.
    TestMasks(bool),
    /// XOP's `vpperm`: each byte of the third operand picks one of the others' bytes, and says what to do to it.
    PickBytes,
}

const FAMILIES: [&str; 13] =
    ["sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "avx", "avx2", "avx512", "avx512bf16", "aesni", "bmi", "fma"];

/// Each row has names, a mnemonic and a meaning.
#[rustfmt::skip]
pub const TABLE: &[(&str, &str, Meaning)] = {
    use {BinaryOp::*, Meaning::*};
    const NOT_EQUAL: Predicate = Predicate::UNEQUAL.union(Predicate::UNORDERED);
    &[
        // Integers
        ("pack{sswb,ssdw,uswb,usdw}", "pack$1", Pure("ab")),
        ("pavg.{b,w}", "pavg$1", Pure("ab")),
        ("psign.{b,w,d}", "psign$1", Pure("ab")),
        ("ph{add,sub}.{w,d,sw}", "ph$1$2", Pure("ab")),
        ("phminposuw", "phminposuw", Pure("a")),
        ("psad.bw", "psadbw", Pure("ab")),
        ("{mpsadbw,dbpsadbw=vdbpsadbw}", "$1", Pure("abi")),
        ("{pmadd.wd=wd,pmaddw.d=wd,pmadd.ub.sw=ubsw,pmaddubs.w=ubsw}", "pmadd$1", Pure("ab")),
        ("{pmulh.w=w,pmulhu.w=uw,pmul.hr.sw=rsw}", "pmulh$1", Pure("ab")),
        ("vpdp{busd,wssd,bssd,bsud,buud,wsud,wusd,wuud}{,s}", "vpdp$1$2", Pure("abc")),
        ("vpmadd52{l,h}.uq", "vpmadd52$1uq", Pure("abc")),
        ("pternlog.{d,q}", "vpternlog$1", Pure("abci")),
        ("conflict.{d,q}", "vpconflict$1", Pure("a")),
        ("pmultishift.qb", "vpmultishiftqb", Pure("ab")),
        ("pslli.{w,d,q}", "psll$1", Shift(Shl)),
        ("psrli.{w,d,q}", "psrl$1", Shift(LShr)),
        ("psrai.{w=psraw,d=psrad,q=vpsraq}", "$1", Shift(AShr)),
        ("ps{ll,rl}.{w,d,q}", "ps$1$2", Pure("ab")),
        ("psra.{w=psraw,d=psrad,q=vpsraq}", "$1", Pure("ab")),
        ("ps{ll,rl,ra}v.{w,d,q}", "vps$1v$2", Pure("ab")),
        ("mask.pmov{,s,us}.{wb,db,dw,qb,qw,qd}", "vpmov$1$2", Pure("apk")),

        // Moving lanes
        ("pshuf.b", "pshufb", Pure("ab")),
        ("xop.vpperm", "pshufb", PickBytes),
        ("insertps", "insertps", Pure("abi")),
        ("{pblendvb,blendvps,blendvpd,blendv.ps=blendvps,blendv.pd=blendvpd}", "$1", Pure("abc")),
        ("vpermilvar.{ps,pd}", "vpermil$1", Pure("ab")),
        ("perm{d,ps}", "vperm$1", Pure("ba")),
        ("permvar.{qi=b,hi=w,si=d,di=q,sf=ps,df=pd}", "vperm$1", Pure("ba")),
        ("vpermi2var.{qi=b,hi=w,d,q,ps,pd}", "vpermi2$1", Pure("bac")),
        ("mask.{compress,expand}.{b,w,d,q,ps=d,pd=q}", "vp$1$2", Pure("apk")),
        ("mask.{compress,expand}.v{2,4,8,16,32,64}{i8=b,i16=w,i32=d,i64=q,f32=d,f64=q}", "vp$1$3", Pure("apk")),

        // Masks and tests
        ("{pmovmskb,movmsk.ps=movmskps,movmsk.pd=movmskpd}", "$1", SignBits),
        ("{ptestz=ptest,vtestz.ps=vtestps,vtestz.pd=vtestpd}", "$1", Flag("ab", FlagResult::Zero)),
        ("{ptestc=ptest,vtestc.ps=vtestps,vtestc.pd=vtestpd}", "$1", Flag("ab", FlagResult::Carry)),
        ("{ptestnzc=ptest,vtestnzc.ps=vtestps,vtestnzc.pd=vtestpd}", "$1", Flag("ab", FlagResult::Above)),
        ("broadcastm{b=b2q,w=w2d}", "vpbroadcastm$1", Pure("a")),
        ("vpshufbitqmb", "vpshufbitqmb", Pure("ab")),
        ("mask.vpshufbitqmb", "vpshufbitqmb", Pure("abk")),
        ("kadd.{b,w,d,q}", "", AddMasks),
        ("ktestz.{b,w,d,q}", "", TestMasks(false)),
        ("ktestc.{b,w,d,q}", "", TestMasks(true)),

        // Strings
        ("pcmpistr{i,m}128", "pcmpistr$1", Pure("abi")),
        ("pcmpistria128", "pcmpistri", Flag("abi", FlagResult::Above)),
        ("pcmpistric128", "pcmpistri", Flag("abi", FlagResult::Carry)),
        ("pcmpistrio128", "pcmpistri", Flag("abi", FlagResult::Overflow)),
        ("pcmpistris128", "pcmpistri", Flag("abi", FlagResult::Sign)),
        ("pcmpistriz128", "pcmpistri", Flag("abi", FlagResult::Zero)),
        ("pcmpestr{i,m}128", "pcmpestr$1", Pure("acbdi")),
        ("pcmpestria128", "pcmpestri", Flag("acbdi", FlagResult::Above)),
        ("pcmpestric128", "pcmpestri", Flag("acbdi", FlagResult::Carry)),
        ("pcmpestrio128", "pcmpestri", Flag("acbdi", FlagResult::Overflow)),
        ("pcmpestris128", "pcmpestri", Flag("acbdi", FlagResult::Sign)),
        ("pcmpestriz128", "pcmpestri", Flag("acbdi", FlagResult::Zero)),

        // Floating point
        ("{add,sub,mul,div}.{ps,pd}", "$1$2", Pure("abr")),
        ("{min,max}.{ps,pd,ss,sd}", "$1$2", Pure("abr")),
        ("{addsub,hadd,hsub}.{ps,pd}", "$1$2", Pure("ab")),
        ("sqrt.{ps,pd}", "sqrt$1", Pure("ar")),
        ("{rcp,rsqrt}.ps", "$1ps", Pure("a")),
        ("{rcp,rsqrt}.ss", "$1ss", Pure("x")),
        ("{dpps,dppd,dp.ps=dpps}", "$1", Pure("abi")),
        ("round.{ps,pd}", "round$1", Pure("ai")),
        ("round.{ss,sd}", "round$1", Pure("abi")),
        ("vfmadd{,sub}.{ps,pd}", "vfmadd$1213$2", Pure("abcr")),
        ("vfmadd.{f32=ss,f64=sd}", "vfmadd213$1", Pure("abcr")),
        ("dpbf16ps", "vdpbf16ps", Pure("abc")),
        ("cmp.{ps,pd}", "cmp$1", Compare),
        ("cmp.{ss,sd}", "cmp$1", Pure("abi")),
        ("{,u}comieq.{ss,sd}", "ucomi$2", Test(Some(Predicate::EQUAL))),
        ("{,u}comineq.{ss,sd}", "ucomi$2", Test(Some(NOT_EQUAL))),
        ("{,u}comilt.{ss,sd}", "ucomi$2", Test(Some(Predicate::LESS))),
        ("{,u}comile.{ss,sd}", "ucomi$2", Test(Some(Predicate::AT_MOST))),
        ("{,u}comigt.{ss,sd}", "ucomi$2", Test(Some(Predicate::GREATER))),
        ("{,u}comige.{ss,sd}", "ucomi$2", Test(Some(Predicate::AT_LEAST))),
        ("vcomi.{ss,sd}", "ucomi$1", Test(None)),
        ("mask.cmp.{ps,pd,ss,sd}", "cmp$1", Pure("abikr")),
        ("mask.{add,sub,mul,div,min,max}.{ss,sd}.round", "$1$2", Pure("abpkr")),
        ("mask.{sqrt,getexp=vgetexp}.{ss,sd}", "$1$2", Pure("abpkr")),
        ("mask.scalef.{ps,pd,ss,sd}", "vscalef$1", Pure("abpkr")),
        ("mask.getexp.{ps,pd}", "vgetexp$1", Pure("apkr")),
        ("{rcp14,rsqrt14}.{ps,pd}", "v$1$2", Pure("apk")),
        ("{rcp14,rsqrt14}.{ss,sd}", "v$1$2", Pure("abpk")),
        ("mask.{getmant,reduce,rndscale}.{ps,pd}", "v$1$2", Pure("aipkr")),
        ("mask.{getmant.ss=getmantss,getmant.sd=getmantsd,range.ps=rangeps,range.pd=rangepd}", "v$1", Pure("abipkr")),
        ("mask.{range,reduce,rndscale}.{ss,sd}", "v$1$2", Pure("abpkir")),
        ("mask.fixupimm.{ps,pd,ss,sd}", "vfixupimm$1", Pure("abcikr")),
        ("maskz.fixupimm.{ps,pd,ss,sd}", "vfixupimm$1", Pure("abcizr")),
        ("fpclass.{ps,pd}", "vfpclass$1", Pure("ai")),
        ("mask.fpclass.{ps,pd,ss,sd}", "vfpclass$1", Pure("aik")),

        // Conversions
        ("cvt{,t}{ss,sd}2si{,64}", "cvt$1$22si", Pure("ar")),
        ("cvtt{ss,sd}2usi{,64}", "vcvtt$12usi", Pure("ar")),
        ("vcvt{ss,sd}2{si,usi}{32,64}", "vcvt$12$2", Pure("ar")),
        ("cvt{si2ss32=si2ss,si2ss64=si2ss,si2sd64=si2sd,usi2ss,usi642ss=usi2ss,usi642sd=usi2sd}", "vcvt$1", Pure("abr")),
        ("cvt{,t}{,.}{ps,pd}2dq", "cvt$1$32dq", Pure("a")),
        ("{cvtpd2ps,cvt.pd2.ps}", "cvtpd2ps", Pure("a")),
        ("cvtsd2ss", "cvtsd2ss", Pure("ab")),
        ("vcvtps2ph", "vcvtps2ph", Pure("ai")),
        ("cvtne2ps2bf16", "vcvtne2ps2bf16", Pure("ab")),
        ("cvtneps2bf16", "vcvtneps2bf16", Pure("a")),
        ("mask.cvt{,t}{ps,pd}2{dq,udq,qq,uqq}", "vcvt$1$22$3", Pure("apkr")),
        ("mask.{cvtpd2ps,cvtps2pd,cvtqq2ps,cvtuqq2ps,cvtneps2bf16,vcvtph2ps=cvtph2ps}", "v$1", Pure("apkr")),
        ("mask.{cvtsd2ss,cvtss2sd}.round", "$1", Pure("abpkr")),
        ("mask.vcvtps2ph", "vcvtps2ph", Pure("aipk")),
        ("{s=,u}itofp.round.v{2,4,8,16}{f32=ps,f64=pd}.v{2,4,8,16}{i32=dq,i64=qq}", "vcvt$1$52$3", Pure("ar")),

        // Cryptography and checksums
        ("aes{enc,dec}{,last}", "aes$1$2", Pure("ab")),
        ("aesimc", "aesimc", Pure("a")),
        ("aeskeygenassist", "aeskeygenassist", Pure("ai")),
        ("pclmulqdq", "pclmulqdq", Pure("abi")),
        ("{sha1msg1,sha1msg2,sha1nexte,sha256msg1,sha256msg2,vsha512msg1,vsha512msg2}", "$1", Pure("ab")),
        ("sha1rnds4", "sha1rnds4", Pure("abi")),
        ("{sha256rnds2,vsha512rnds2,vsm3msg1,vsm3msg2}", "$1", Pure("abc")),
        ("vsm3rnds2", "vsm3rnds2", Pure("abci")),
        ("vsm4{key4,rnds4}{128,256}", "vsm4$1", Pure("ab")),
        ("vgf2p8mulb", "gf2p8mulb", Pure("ab")),
        ("vgf2p8affine{,inv}qb", "gf2p8affine$1qb", Pure("abi")),
        ("crc32.{32.8,32.16,32.32,64.64}", "crc32", Pure("ab")),

        // Scalars
        ("{bextr,bzhi,pdep,pext}.{32,64}", "$1", Pure("ab")),
        ("addcarry.{32,64}", "", WithCarry(Add)),
        ("subborrow.{32,64}", "", WithCarry(Sub)),

        // Memory
        ("ldu.dq", "", Load),
        ("maskload.{ps=vmaskmovps,pd=vmaskmovpd,d=vpmaskmovd,q=vpmaskmovq}", "$1", Effect("ba")),
        ("maskstore.{ps=vmaskmovps,pd=vmaskmovpd,d=vpmaskmovd,q=vpmaskmovq}", "$1", Effect("abc")),
        ("maskmov.dqu", "maskmovdqu", Effect("abc")),
        ("mask.pmov{,s,us}.{wb,db,dw,qb,qw,qd}.mem", "vpmov$1$2", Effect("abk")),
        ("mask.compress.store.{b,w,d,q,ps=d,pd=q}", "vpcompress$1", Effect("abk")),
        ("mask.expand.load.{b,w,d,q,ps=d,pd=q}", "vpexpand$1", Effect("apk")),
        ("gather.{d,q}.{d,q,ps=d,pd=q}", "vpgather$1$2", Effect("abcdi")),
        ("{,mask.}gather.{d,q}{pi=d,pq=q,ps=d,pd=q}", "vpgather$2$3", Effect("pabki")),
        ("{,mask.}gather3{siv=d,div=q}{2,4,8}.{si=d,di=q,sf=d,df=q}", "vpgather$2$4", Effect("pabki")),
        ("{,mask.}scatter.{d,q}{pi=d,pq=q,ps=d,pd=q}", "vpscatter$2$3", Effect("akbci")),
        ("{,mask.}scatter{siv=d,div=q}{2,4,8}.{si=d,di=q,sf=d,df=q}", "vpscatter$2$4", Effect("akbci")),
        ("{clflush,clflushopt,clwb,cldemote}", "$1", Effect("a")),
        ("{sfence,lfence,mfence,pause,serialize}", "$1", Effect("")),

        // The processor's state
        ("{vzeroupper,vzeroall,mmx.emms=emms}", "$1", Effect("")),
        ("{ldmxcsr,stmxcsr,fxsave,fxsave64,fxrstor,fxrstor64}", "$1", Effect("a")),
        ("{xsave,xsavec,xsaveopt,xsaves,xrstor,xrstors}{,64}", "$1$2", Effect("abc")),
        ("{xsetbv,monitor}", "$1", Effect("abc")),
        ("mwait", "mwait", Effect("ab")),
        ("rd{fs,gs}base.{32,64}", "rd$1base", Effect("")),
        ("wr{fs,gs}base.{32,64}", "wr$1base", Effect("a")),
        ("{rdtsc,rdtscp}", "$1", Counter("")),
        ("{xgetbv,rdpmc}", "$1", Counter("a")),
        ("{rdrand,rdseed}.{16,32,64}", "$1", Random),
    ]
};

/// Every name of a row, with its mnemonic.
pub fn expand(names: &str, mnemonic: &str) -> Vec<(String, String)> {
    fn from(names: &str, mnemonic: &str, number: u32) -> Vec<(String, String)> {
        let Some((before, (list, after))) = names.split_once('{').and_then(|it| Some((it.0, it.1.split_once('}')?)))
        else {
            return vec![(names.to_owned(), mnemonic.to_owned())];
        };
        let choose = |choice: &str| {
            let (name, part) = choice.split_once('=').unwrap_or((choice, choice));
            from(&format!("{before}{name}{after}"), &mnemonic.replace(&format!("${number}"), part), number + 1)
        };
        list.split(',').flat_map(choose).collect()
    }
    from(names, mnemonic, 1)
}

struct Entries {
    all: Vec<(String, Meaning)>,
    by_name: HashMap<String, X86Intrinsic>,
}

static ENTRIES: LazyLock<Entries> = LazyLock::new(|| {
    let mut entries = Entries { all: Vec::new(), by_name: HashMap::new() };
    for &(names, mnemonic, meaning) in TABLE {
        for (name, mnemonic) in expand(names, mnemonic) {
            let earlier = entries.by_name.insert(name, X86Intrinsic(entries.all.len() as u16));
            debug_assert!(earlier.is_none(), "a name of `{names}` is in two rows");
            entries.all.push((mnemonic, meaning));
        }
    }
    entries
});

/// Whether values of a type fill one vector register.
fn is_register(ty: Type) -> bool {
    matches!(ty, Type::Vector(lane, count) if ty.bits() >= 128 && matches!(VectorForm::of(lane, count), VectorForm::Native(_, 1)))
}

fn is_mask(ty: Type) -> bool {
    matches!(ty, Type::Vector(lane, count) if matches!(VectorForm::of(lane, count), VectorForm::Mask(_)))
}

fn is_word(ty: Type) -> bool {
    ty.is_integer() && ty.exact_mode().is_some()
}

/// Whether an instruction could take or give a value of this type.
fn is_operand(ty: Type) -> bool {
    let is_number = matches!(ty, Type::Scalar(Scalar::Float(_))) && matches!(ty.bits(), 32 | 64);
    is_word(ty) || is_number || is_register(ty) || is_mask(ty)
}

impl X86Intrinsic {
    /// Looks up a name without its `llvm.x86.`.
    pub fn named(name: &str) -> Option<X86Intrinsic> {
        let name = name.split_once('.').filter(|(family, _)| FAMILIES.contains(family)).map_or(name, |(_, rest)| rest);
        let name = [".128", ".256", ".512"].into_iter().find_map(|size| name.strip_suffix(size)).unwrap_or(name);
        ENTRIES.by_name.get(name).copied()
    }

    pub fn mnemonic(self) -> &'static str {
        &ENTRIES.all[usize::from(self.0)].0
    }

    pub fn meaning(self) -> Meaning {
        ENTRIES.all[usize::from(self.0)].1
    }

    /// Whether a call has the types that the translation relies on. Selection checks that an instruction has such a form.
    pub fn accepts(self, result: Type, arguments: &[Operand], types: &Types) -> bool {
        let members = Vec::from_iter((0..3).map_while(|index| types.member(result, index)).map(|member| member.ty));
        let is_constant = |position: usize| is_word(arguments[position].ty) && arguments[position].unsigned().is_some();
        let fill = |roles: Roles, takes_addresses: bool| {
            let fits = |(position, (role, argument)): (usize, (u8, &Operand))| match role {
                b'i' | b'r' => is_constant(position),
                b'k' | b'z' => is_word(argument.ty) || is_mask(argument.ty),
                _ => is_operand(argument.ty) || takes_addresses && argument.ty == Type::PTR,
            };
            (roles.trim_end_matches('r').len()..=roles.len()).contains(&arguments.len())
                && roles.bytes().zip(arguments).enumerate().all(fits)
        };
        let has = |test: fn(Scalar) -> bool, ty: Type| is_register(ty) && ty.lane().is_some_and(test);
        let is_number = |lane: Scalar| lane.is_float() && lane.bits() >= 32;
        match (self.meaning(), &Vec::from_iter(arguments.iter().map(|argument| argument.ty))[..]) {
            (Meaning::Pure(roles), _) => fill(roles, false) && is_operand(result),
            (Meaning::Flag(roles, _), _) => fill(roles, false) && result == Type::I32,
            (Meaning::Effect(roles), _) => fill(roles, true) && (result == Type::Void || is_operand(result)),
            (Meaning::Counter(roles), _) => {
                fill(roles, false) && (result == Type::I64 || members == [Type::I64, Type::I32])
            }
            (Meaning::Random, []) => matches!(members[..], [number, Type::I32] if is_word(number)),
            (Meaning::Load, [Type::PTR]) => is_register(result),
            (Meaning::SignBits, &[vector]) => is_register(vector) && result == Type::I32,
            (Meaning::Shift(_), &[vector, Type::I32]) => has(Scalar::is_integer, vector) && result == vector,
            (Meaning::Compare, &[a, b, _]) => has(is_number, a) && a == b && result == a && is_constant(2),
            (Meaning::Test(Some(_)), &[a, b]) => has(is_number, a) && a == b && result == Type::I32,
            (Meaning::Test(None), &[a, b, _, _]) => {
                has(is_number, a) && a == b && result == Type::I32 && is_constant(2)
            }
            (Meaning::WithCarry(_), &[Type::I8, a, b]) => is_word(a) && a == b && members == [Type::I8, a],
            (Meaning::AddMasks, &[a, b]) => is_mask(a) && a == b && result == a,
            (Meaning::TestMasks(_), &[a, b]) => is_mask(a) && a == b && result == Type::I32,
            (Meaning::PickBytes, types @ [_, _, _]) => {
                result == Type::Vector(Scalar::Int(8), 16) && types.iter().all(|&ty| ty == result)
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_whatever_its_family_and_size() {
        let mnemonic = |name| X86Intrinsic::named(name).map(X86Intrinsic::mnemonic);
        assert_eq!(mnemonic("ssse3.phadd.sw.128"), Some("phaddsw"));
        assert_eq!(mnemonic("avx512.mask.gather3div4.sf"), Some("vpgatherqd"));
        assert_eq!(mnemonic("avx512.uitofp.round.v8f32.v8i64"), Some("vcvtuqq2ps"));
        assert_eq!(mnemonic("xop.vpshab"), None);
    }
}
