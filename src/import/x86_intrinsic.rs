//! The `llvm.x86.*` intrinsics of the baseline processor: their names, types and meanings.

use firn_schema::Mode;

use super::{
    body::{BinaryOp, Operand, Predicate},
    intrinsic::Extremum,
    types::{Scalar, Type, Types},
};

/// A row of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct X86Intrinsic(u8);

#[derive(Clone, Copy)]
pub enum Meaning {
    /// An Intrinsic node, named by the instruction's mnemonic.
    Instruction(&'static str),
    /// The same, of the operand's first lane.
    OfFirstLane(&'static str),
    /// The same, of which only the first lane replaces the operand's.
    InFirstLane(&'static str),
    /// By the number in the second operand, or in its low half; any count is defined.
    Shift(BinaryOp),
    /// Masks by the predicate that the third operand numbers.
    Compare,
    CompareFirstLane,
    /// 1 if the first lanes stand in this relation, else 0.
    Test(Predicate),
    ExtremeOfFirstLane(Extremum),
    NarrowFirstLane,
    /// Yields the carry and the result.
    WithCarry(BinaryOp),
    CycleCounter,
    /// A template and its constraints.
    Assembly(&'static str, &'static str),
}

const BYTES: Type = Type::Vector(Scalar::Int(8), 16);
const WORDS: Type = Type::Vector(Scalar::Int(16), 8);
const INTS: Type = Type::Vector(Scalar::Int(32), 4);
const LONGS: Type = Type::Vector(Scalar::Int(64), 2);
const FLOATS: Type = Type::Vector(Scalar::Float(Mode::F32), 4);
const DOUBLES: Type = Type::Vector(Scalar::Float(Mode::F64), 2);

/// Each row has a name, the result (or its last member), the operands and the meaning.
#[rustfmt::skip]
const TABLE: &[(&str, Type, &[Type], Meaning)] = {
    use {BinaryOp::*, Meaning::*, Type::Void};
    const I8: Type = Type::I8;
    const I32: Type = Type::I32;
    const I64: Type = Type::I64;
    const PTR: Type = Type::PTR;
    const NOT_EQUAL: Predicate = Predicate::UNEQUAL.union(Predicate::UNORDERED);
    &[
        ("sse2.pmovmskb.128",  I32,     &[BYTES],                 Instruction("pmovmskb")),
        ("sse.movmsk.ps",      I32,     &[FLOATS],                Instruction("movmskps")),
        ("sse2.movmsk.pd",     I32,     &[DOUBLES],               Instruction("movmskpd")),
        ("sse2.packsswb.128",  BYTES,   &[WORDS, WORDS],          Instruction("packsswb")),
        ("sse2.packssdw.128",  WORDS,   &[INTS, INTS],            Instruction("packssdw")),
        ("sse2.packuswb.128",  BYTES,   &[WORDS, WORDS],          Instruction("packuswb")),
        ("sse2.pavg.b",        BYTES,   &[BYTES, BYTES],          Instruction("pavgb")),
        ("sse2.pavg.w",        WORDS,   &[WORDS, WORDS],          Instruction("pavgw")),
        ("sse2.psad.bw",       LONGS,   &[BYTES, BYTES],          Instruction("psadbw")),
        ("sse2.pmadd.wd",      INTS,    &[WORDS, WORDS],          Instruction("pmaddwd")),
        ("sse2.pmulh.w",       WORDS,   &[WORDS, WORDS],          Instruction("pmulhw")),
        ("sse2.pmulhu.w",      WORDS,   &[WORDS, WORDS],          Instruction("pmulhuw")),
        ("sse2.pslli.w",       WORDS,   &[WORDS, I32],            Shift(Shl)),
        ("sse2.pslli.d",       INTS,    &[INTS, I32],             Shift(Shl)),
        ("sse2.pslli.q",       LONGS,   &[LONGS, I32],            Shift(Shl)),
        ("sse2.psrli.w",       WORDS,   &[WORDS, I32],            Shift(LShr)),
        ("sse2.psrli.d",       INTS,    &[INTS, I32],             Shift(LShr)),
        ("sse2.psrli.q",       LONGS,   &[LONGS, I32],            Shift(LShr)),
        ("sse2.psrai.w",       WORDS,   &[WORDS, I32],            Shift(AShr)),
        ("sse2.psrai.d",       INTS,    &[INTS, I32],             Shift(AShr)),
        ("sse2.psll.w",        WORDS,   &[WORDS, WORDS],          Shift(Shl)),
        ("sse2.psll.d",        INTS,    &[INTS, INTS],            Shift(Shl)),
        ("sse2.psll.q",        LONGS,   &[LONGS, LONGS],          Shift(Shl)),
        ("sse2.psrl.w",        WORDS,   &[WORDS, WORDS],          Shift(LShr)),
        ("sse2.psrl.d",        INTS,    &[INTS, INTS],            Shift(LShr)),
        ("sse2.psrl.q",        LONGS,   &[LONGS, LONGS],          Shift(LShr)),
        ("sse2.psra.w",        WORDS,   &[WORDS, WORDS],          Shift(AShr)),
        ("sse2.psra.d",        INTS,    &[INTS, INTS],            Shift(AShr)),

        ("sse.min.ps",         FLOATS,  &[FLOATS, FLOATS],        Instruction("minps")),
        ("sse.max.ps",         FLOATS,  &[FLOATS, FLOATS],        Instruction("maxps")),
        ("sse2.min.pd",        DOUBLES, &[DOUBLES, DOUBLES],      Instruction("minpd")),
        ("sse2.max.pd",        DOUBLES, &[DOUBLES, DOUBLES],      Instruction("maxpd")),
        ("sse.min.ss",         FLOATS,  &[FLOATS, FLOATS],        ExtremeOfFirstLane(Extremum::Min)),
        ("sse.max.ss",         FLOATS,  &[FLOATS, FLOATS],        ExtremeOfFirstLane(Extremum::Max)),
        ("sse2.min.sd",        DOUBLES, &[DOUBLES, DOUBLES],      ExtremeOfFirstLane(Extremum::Min)),
        ("sse2.max.sd",        DOUBLES, &[DOUBLES, DOUBLES],      ExtremeOfFirstLane(Extremum::Max)),
        ("sse.rcp.ps",         FLOATS,  &[FLOATS],                Instruction("rcpps")),
        ("sse.rsqrt.ps",       FLOATS,  &[FLOATS],                Instruction("rsqrtps")),
        ("sse.rcp.ss",         FLOATS,  &[FLOATS],                InFirstLane("rcpps")),
        ("sse.rsqrt.ss",       FLOATS,  &[FLOATS],                InFirstLane("rsqrtps")),
        ("sse.cmp.ps",         FLOATS,  &[FLOATS, FLOATS, I8],    Compare),
        ("sse2.cmp.pd",        DOUBLES, &[DOUBLES, DOUBLES, I8],  Compare),
        ("sse.cmp.ss",         FLOATS,  &[FLOATS, FLOATS, I8],    CompareFirstLane),
        ("sse2.cmp.sd",        DOUBLES, &[DOUBLES, DOUBLES, I8],  CompareFirstLane),
        ("sse.comieq.ss",      I32,     &[FLOATS, FLOATS],        Test(Predicate::EQUAL)),
        ("sse.comineq.ss",     I32,     &[FLOATS, FLOATS],        Test(NOT_EQUAL)),
        ("sse.comilt.ss",      I32,     &[FLOATS, FLOATS],        Test(Predicate::LESS)),
        ("sse.comile.ss",      I32,     &[FLOATS, FLOATS],        Test(Predicate::AT_MOST)),
        ("sse.comigt.ss",      I32,     &[FLOATS, FLOATS],        Test(Predicate::GREATER)),
        ("sse.comige.ss",      I32,     &[FLOATS, FLOATS],        Test(Predicate::AT_LEAST)),
        ("sse2.comieq.sd",     I32,     &[DOUBLES, DOUBLES],      Test(Predicate::EQUAL)),
        ("sse2.comineq.sd",    I32,     &[DOUBLES, DOUBLES],      Test(NOT_EQUAL)),
        ("sse2.comilt.sd",     I32,     &[DOUBLES, DOUBLES],      Test(Predicate::LESS)),
        ("sse2.comile.sd",     I32,     &[DOUBLES, DOUBLES],      Test(Predicate::AT_MOST)),
        ("sse2.comigt.sd",     I32,     &[DOUBLES, DOUBLES],      Test(Predicate::GREATER)),
        ("sse2.comige.sd",     I32,     &[DOUBLES, DOUBLES],      Test(Predicate::AT_LEAST)),

        ("sse.cvtss2si",       I32,     &[FLOATS],                OfFirstLane("cvtss2si")),
        ("sse.cvtss2si64",     I64,     &[FLOATS],                OfFirstLane("cvtss2si")),
        ("sse.cvttss2si",      I32,     &[FLOATS],                OfFirstLane("cvttss2si")),
        ("sse.cvttss2si64",    I64,     &[FLOATS],                OfFirstLane("cvttss2si")),
        ("sse2.cvtsd2si",      I32,     &[DOUBLES],               OfFirstLane("cvtsd2si")),
        ("sse2.cvtsd2si64",    I64,     &[DOUBLES],               OfFirstLane("cvtsd2si")),
        ("sse2.cvttsd2si",     I32,     &[DOUBLES],               OfFirstLane("cvttsd2si")),
        ("sse2.cvttsd2si64",   I64,     &[DOUBLES],               OfFirstLane("cvttsd2si")),
        ("sse2.cvtps2dq",      INTS,    &[FLOATS],                Instruction("cvtps2dq")),
        ("sse2.cvttps2dq",     INTS,    &[FLOATS],                Instruction("cvttps2dq")),
        ("sse2.cvtpd2dq",      INTS,    &[DOUBLES],               Instruction("cvtpd2dq")),
        ("sse2.cvttpd2dq",     INTS,    &[DOUBLES],               Instruction("cvttpd2dq")),
        ("sse2.cvtpd2ps",      FLOATS,  &[DOUBLES],               Instruction("cvtpd2ps")),
        ("sse2.cvtsd2ss",      FLOATS,  &[FLOATS, DOUBLES],       NarrowFirstLane),

        ("addcarry.32",        I32,     &[I8, I32, I32],          WithCarry(Add)),
        ("addcarry.64",        I64,     &[I8, I64, I64],          WithCarry(Add)),
        ("subborrow.32",       I32,     &[I8, I32, I32],          WithCarry(Sub)),
        ("subborrow.64",       I64,     &[I8, I64, I64],          WithCarry(Sub)),
        ("rdtsc",              I64,     &[],                      CycleCounter),
        ("mmx.emms",           Void,    &[],                      Assembly("emms", "")),
        ("sse2.pause",         Void,    &[],                      Assembly("pause", "~{memory}")),
        ("sse.sfence",         Void,    &[],                      Assembly("sfence", "~{memory}")),
        ("sse2.lfence",        Void,    &[],                      Assembly("lfence", "~{memory}")),
        ("sse2.mfence",        Void,    &[],                      Assembly("mfence", "~{memory}")),
        ("sse2.clflush",       Void,    &[PTR],                   Assembly("clflush ($0)", "r,~{memory}")),
        ("sse.ldmxcsr",        Void,    &[PTR],                   Assembly("ldmxcsr ($0)", "r,~{memory}")),
        ("sse.stmxcsr",        Void,    &[PTR],                   Assembly("stmxcsr ($0)", "r,~{memory}")),
        ("sse2.maskmov.dqu",   Void,    &[BYTES, BYTES, PTR],     Assembly("maskmovdqu $1, $0", "x,x,{di},~{memory}")),
    ]
};

impl X86Intrinsic {
    pub fn named(name: &str) -> Option<X86Intrinsic> {
        // The quiet comparisons differ only in the exceptions that they raise.
        let name = name.replace(".ucomi", ".comi");
        TABLE.iter().position(|row| row.0 == name).map(|row| X86Intrinsic(row as u8))
    }

    pub fn meaning(self) -> Meaning {
        TABLE[usize::from(self.0)].3
    }

    pub fn accepts(self, result: Type, arguments: &[Operand], types: &Types) -> bool {
        let (_, expected, operands, meaning) = TABLE[usize::from(self.0)];
        let result_fits = match meaning {
            Meaning::WithCarry(_) => {
                (0..3).map_while(|index| types.member(result, index)).map(|member| member.ty).eq([Type::I8, expected])
            }
            Meaning::Compare | Meaning::CompareFirstLane => {
                result == expected && arguments.last().is_some_and(|predicate| predicate.unsigned().is_some())
            }
            _ => result == expected,
        };
        result_fits && arguments.iter().map(|argument| &argument.ty).eq(operands)
    }
}
