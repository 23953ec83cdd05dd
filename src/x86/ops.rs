//! The machine's ops. A row gives an op's number, how its operands are arranged, and its encodings by [`Width`].
//!
//! Most vector code needs no row: the one op `Instruction` names any [encoding](super::encodings).
//!
//! The flags and the x87 stack are not values: an op that reads them follows the op that wrote them in the schedule,
//! and whatever the allocator puts between the two leaves them alone.
//!
//! [`Width`]: super::form::Width

use iced_x86::Code::{self, *};

use super::form::{INSTRUCTION_SYNTAX, SYNTAX};
use crate::ir::{Arity, AttrKind, Op, OpFlags, OpInfo, Pin};

/// How an op's operands make up its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `result = source`.
    Unary,
    /// `first = first op source`, or the same in memory.
    Binary,
    /// `first = op first`.
    InPlace,
    /// Reads two operands and writes no register.
    Consume,
    /// Has one operand, or none.
    Bare,
    /// The emitter knows it by name.
    Special,
}

/// The size of a register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The form's width. An SSE register is always whole.
    Own,
    Byte,
    Long,
    Quad,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// Must run even if nothing uses its result.
        const EFFECT = 1 << 0;
        /// Its two register operands may swap.
        const SWAPS = 1 << 1;
        const READS_FLAGS = 1 << 2;
        /// Leaves the zero and sign flags as a test of its result would.
        const TESTS_RESULT = 1 << 3;
        /// Always ends with the form's immediate.
        const IMMEDIATE = 1 << 4;
        const LOCKED = 1 << 5;
        /// Its detail is a [`Convention`](super::demands::Convention).
        const FIXED = 1 << 6;
        const JUMPS = 1 << 7;
        const FORKS = 1 << 8;
        /// Its last operand may come straight from a spill slot.
        const FOLDS = 1 << 9;
        /// Writes only a part of its SSE result, so the register is cleared first to break the dependence.
        const MERGES = 1 << 10;
        /// Uses registers that it does not name, as [`Convention::of`](super::demands::Convention::of) spells out.
        const IMPLICIT = 1 << 11;
    }
}

/// One machine op.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    op: Op,
    name: &'static str,
    pub layout: Layout,
    pub traits: Traits,
    /// Of the instruction's first and second operands.
    pub sizes: [Size; 2],
    /// With a register or memory as the last operand.
    pub plain: &'static [Code],
    /// With memory as the first operand and a register as the second.
    pub to_memory: &'static [Code],
    pub immediate: &'static [Code],
    pub short_immediate: &'static [Code],
}

macro_rules! machine_ops {
    ($($number:literal $constant:ident $name:literal $layout:ident [$($traits:ident)*] $(($first:ident, $second:ident))?
        $($field:ident: [$($code:ident)*])*;)*) => {
        $(#[allow(dead_code, reason = "stored graphs hold ops that selection does not pick")] pub const $constant: Op = Op(Op::FIRST_MACHINE.0 + $number);)*

        const ROWS: &[Row] = &[$({
            let row = Row::new($constant, concat!("x86.", $name), Layout::$layout, Traits::empty()$(.union(Traits::$traits))*);
            $(let row = Row { sizes: [Size::$first, Size::$second], ..row };)?
            $(let row = Row { $field: &[$($code),*], ..row };)*
            row
        }),*];
    };
}

machine_ops! {
    0 ENTRY "Entry" Special [EFFECT FIXED];
    1 FRAME "Frame" Special [];
    2 JMP "Jmp" Special [EFFECT JUMPS];
    3 BRANCH "Branch" Special [EFFECT JUMPS FORKS READS_FLAGS];
    4 IJMP "IJmp" Special [EFFECT JUMPS FORKS];
    5 TRY "Try" Special [EFFECT JUMPS FORKS IMPLICIT];
    6 RETURN "Return" Special [EFFECT JUMPS FIXED];
    7 TAIL_CALL "TailCall" Special [EFFECT JUMPS FIXED];
    8 UNREACHABLE "Unreachable" Special [EFFECT JUMPS];
    9 CALL "Call" Special [EFFECT FIXED];
    10 TLS_CALL "TlsCall" Special [FIXED];
    11 SET_JUMP "SetJump" Special [EFFECT FIXED];
    12 LONG_JUMP "LongJump" Special [EFFECT FIXED];
    13 ALLOCA "Alloca" Special [EFFECT];
    14 READ_REGISTER "ReadRegister" Special [];
    15 SET_STACK "SetStack" Special [EFFECT];
    16 COPY_BYTES "CopyBytes" Special [EFFECT FIXED];
    17 CONST "Const" Special [];
    18 UNDEF "Undef" Special [];
    19 TYPE_ID "TypeId" Special [];
    20 MOVE_IF "MoveIf" Special [READS_FLAGS];

    21 LEA "Lea" Unary [] plain: [INVALID INVALID Lea_r32_m Lea_r64_m];
    22 LOAD "Load" Unary [FOLDS] (Long, Own) plain: [Movzx_r32_rm8 Movzx_r32_rm16 Mov_r32_rm32 Mov_r64_rm64];
    23 SIGN_EXTEND "SignExtend" Unary [FOLDS] (Quad, Own) plain: [Movsx_r64_rm8 Movsx_r64_rm16 Movsxd_r64_rm32];
    24 SIGN_EXTEND_LONG "SignExtendLong" Unary [FOLDS] (Long, Own) plain: [Movsx_r32_rm8 Movsx_r32_rm16];
    25 STORE "Store" Consume [EFFECT] to_memory: [Mov_rm8_r8 Mov_rm16_r16 Mov_rm32_r32 Mov_rm64_r64]
        immediate: [Mov_rm8_imm8 Mov_rm16_imm16 Mov_rm32_imm32 Mov_rm64_imm32];
    26 ADD "Add" Binary [SWAPS TESTS_RESULT FOLDS] plain: [Add_r8_rm8 Add_r16_rm16 Add_r32_rm32 Add_r64_rm64]
        to_memory: [Add_rm8_r8 Add_rm16_r16 Add_rm32_r32 Add_rm64_r64]
        immediate: [Add_rm8_imm8 Add_rm16_imm16 Add_rm32_imm32 Add_rm64_imm32]
        short_immediate: [Add_rm8_imm8 Add_rm16_imm8 Add_rm32_imm8 Add_rm64_imm8];
    27 SUB "Sub" Binary [TESTS_RESULT FOLDS] plain: [Sub_r8_rm8 Sub_r16_rm16 Sub_r32_rm32 Sub_r64_rm64]
        to_memory: [Sub_rm8_r8 Sub_rm16_r16 Sub_rm32_r32 Sub_rm64_r64]
        immediate: [Sub_rm8_imm8 Sub_rm16_imm16 Sub_rm32_imm32 Sub_rm64_imm32]
        short_immediate: [Sub_rm8_imm8 Sub_rm16_imm8 Sub_rm32_imm8 Sub_rm64_imm8];
    28 AND "And" Binary [SWAPS TESTS_RESULT FOLDS] plain: [And_r8_rm8 And_r16_rm16 And_r32_rm32 And_r64_rm64]
        to_memory: [And_rm8_r8 And_rm16_r16 And_rm32_r32 And_rm64_r64]
        immediate: [And_rm8_imm8 And_rm16_imm16 And_rm32_imm32 And_rm64_imm32]
        short_immediate: [And_rm8_imm8 And_rm16_imm8 And_rm32_imm8 And_rm64_imm8];
    29 OR "Or" Binary [SWAPS TESTS_RESULT FOLDS] plain: [Or_r8_rm8 Or_r16_rm16 Or_r32_rm32 Or_r64_rm64]
        to_memory: [Or_rm8_r8 Or_rm16_r16 Or_rm32_r32 Or_rm64_r64]
        immediate: [Or_rm8_imm8 Or_rm16_imm16 Or_rm32_imm32 Or_rm64_imm32]
        short_immediate: [Or_rm8_imm8 Or_rm16_imm8 Or_rm32_imm8 Or_rm64_imm8];
    30 XOR "Xor" Binary [SWAPS TESTS_RESULT FOLDS] plain: [Xor_r8_rm8 Xor_r16_rm16 Xor_r32_rm32 Xor_r64_rm64]
        to_memory: [Xor_rm8_r8 Xor_rm16_r16 Xor_rm32_r32 Xor_rm64_r64]
        immediate: [Xor_rm8_imm8 Xor_rm16_imm16 Xor_rm32_imm32 Xor_rm64_imm32]
        short_immediate: [Xor_rm8_imm8 Xor_rm16_imm8 Xor_rm32_imm8 Xor_rm64_imm8];
    31 CMP "Cmp" Consume [EFFECT FOLDS] plain: [Cmp_r8_rm8 Cmp_r16_rm16 Cmp_r32_rm32 Cmp_r64_rm64]
        to_memory: [Cmp_rm8_r8 Cmp_rm16_r16 Cmp_rm32_r32 Cmp_rm64_r64]
        immediate: [Cmp_rm8_imm8 Cmp_rm16_imm16 Cmp_rm32_imm32 Cmp_rm64_imm32]
        short_immediate: [Cmp_rm8_imm8 Cmp_rm16_imm8 Cmp_rm32_imm8 Cmp_rm64_imm8];
    32 TEST "Test" Consume [EFFECT] plain: [Test_rm8_r8 Test_rm16_r16 Test_rm32_r32 Test_rm64_r64]
        to_memory: [Test_rm8_r8 Test_rm16_r16 Test_rm32_r32 Test_rm64_r64]
        immediate: [Test_rm8_imm8 Test_rm16_imm16 Test_rm32_imm32 Test_rm64_imm32];
    33 BIT_TEST "BitTest" Consume [EFFECT] plain: [INVALID INVALID Bt_rm32_r32 Bt_rm64_r64];
    34 ADD_FOR_FLAGS "AddForFlags" Binary [EFFECT SWAPS] plain: [Add_r8_rm8 Add_r16_rm16 Add_r32_rm32 Add_r64_rm64];
    35 MUL_FOR_FLAGS "MulForFlags" Binary [EFFECT SWAPS] plain: [INVALID INVALID Imul_r32_rm32 Imul_r64_rm64];
    36 MUL "Mul" Binary [SWAPS FOLDS] plain: [INVALID INVALID Imul_r32_rm32 Imul_r64_rm64];
    37 MUL_BY "MulBy" Unary [IMMEDIATE FOLDS] plain: [INVALID INVALID Imul_r32_rm32_imm32 Imul_r64_rm64_imm32]
        short_immediate: [INVALID INVALID Imul_r32_rm32_imm8 Imul_r64_rm64_imm8];
    38 MUL_WIDE "MulWide" Special [EFFECT IMPLICIT] plain: [INVALID INVALID Imul_rm32 Imul_rm64];
    39 UMUL_WIDE "UMulWide" Special [EFFECT IMPLICIT] plain: [INVALID INVALID Mul_rm32 Mul_rm64];
    40 DIV "Div" Special [IMPLICIT] plain: [INVALID INVALID Idiv_rm32 Idiv_rm64];
    41 UDIV "UDiv" Special [IMPLICIT] plain: [INVALID INVALID Div_rm32 Div_rm64];
    42 NEG "Neg" InPlace [TESTS_RESULT] plain: [Neg_rm8 Neg_rm16 Neg_rm32 Neg_rm64];
    43 NOT "Not" InPlace [] plain: [Not_rm8 Not_rm16 Not_rm32 Not_rm64];
    44 BSWAP "Bswap" InPlace [] plain: [INVALID INVALID Bswap_r32 Bswap_r64];
    45 SHL "Shl" Binary [IMPLICIT] (Own, Byte) plain: [INVALID INVALID Shl_rm32_CL Shl_rm64_CL]
        immediate: [INVALID INVALID Shl_rm32_imm8 Shl_rm64_imm8];
    46 SHR "Shr" Binary [IMPLICIT] (Own, Byte) plain: [INVALID INVALID Shr_rm32_CL Shr_rm64_CL]
        immediate: [INVALID INVALID Shr_rm32_imm8 Shr_rm64_imm8];
    47 SAR "Sar" Binary [IMPLICIT] (Own, Byte) plain: [INVALID INVALID Sar_rm32_CL Sar_rm64_CL]
        immediate: [INVALID INVALID Sar_rm32_imm8 Sar_rm64_imm8];
    48 ROL "Rol" Binary [IMPLICIT] (Own, Byte) plain: [Rol_rm8_CL Rol_rm16_CL Rol_rm32_CL Rol_rm64_CL]
        immediate: [Rol_rm8_imm8 Rol_rm16_imm8 Rol_rm32_imm8 Rol_rm64_imm8];
    49 BSR "Bsr" Unary [] plain: [INVALID INVALID Bsr_r32_rm32 Bsr_r64_rm64];
    50 LZCNT "Lzcnt" Unary [] plain: [INVALID INVALID Lzcnt_r32_rm32 Lzcnt_r64_rm64];
    51 TZCNT "Tzcnt" Unary [] plain: [INVALID INVALID Tzcnt_r32_rm32 Tzcnt_r64_rm64];
    52 POPCNT "Popcnt" Unary [] plain: [INVALID INVALID Popcnt_r32_rm32 Popcnt_r64_rm64];
    53 SET "Set" Special [READS_FLAGS];
    54 CMOV "Cmov" Binary [READS_FLAGS FOLDS] plain: [INVALID INVALID Cmovo_r32_rm32 Cmovo_r64_rm64];
    55 XCHG "Xchg" Special [EFFECT] to_memory: [Xchg_rm8_r8 Xchg_rm16_r16 Xchg_rm32_r32 Xchg_rm64_r64];
    56 XADD "Xadd" Special [EFFECT LOCKED] to_memory: [Xadd_rm8_r8 Xadd_rm16_r16 Xadd_rm32_r32 Xadd_rm64_r64];
    57 CMPXCHG "Cmpxchg" Special [EFFECT LOCKED IMPLICIT]
        to_memory: [Cmpxchg_rm8_r8 Cmpxchg_rm16_r16 Cmpxchg_rm32_r32 Cmpxchg_rm64_r64];
    58 UPDATE_LOOP "UpdateLoop" Special [EFFECT IMPLICIT];
    59 MFENCE "Mfence" Bare [EFFECT] plain: [Mfence];
    60 TRAP "Trap" Bare [EFFECT] plain: [Ud2 Int3];
    61 PREFETCH "Prefetch" Bare [EFFECT] plain: [Prefetchnta_m8 Prefetcht2_m8 Prefetcht1_m8 Prefetcht0_m8];

    62 FLOAD "FLoad" Unary [] plain: [Movss_xmm_xmmm32 Movsd_xmm_xmmm64 Movups_xmm_xmmm128 Movups_xmm_xmmm128];
    63 FSTORE "FStore" Consume [EFFECT] to_memory: [Movss_xmmm32_xmm Movsd_xmmm64_xmm Movups_xmmm128_xmm Movups_xmmm128_xmm];
    64 FZERO "FZero" Special [];
    65 TO_SSE "ToSse" Unary [] plain: [INVALID INVALID Movd_xmm_rm32 Movq_xmm_rm64];
    66 FROM_SSE "FromSse" Unary [] plain: [INVALID INVALID Movd_rm32_xmm Movq_rm64_xmm];
    67 FADD "FAdd" Binary [SWAPS FOLDS] plain: [Addss_xmm_xmmm32 Addsd_xmm_xmmm64 Addps_xmm_xmmm128 Addpd_xmm_xmmm128];
    68 FSUB "FSub" Binary [FOLDS] plain: [Subss_xmm_xmmm32 Subsd_xmm_xmmm64 Subps_xmm_xmmm128 Subpd_xmm_xmmm128];
    69 FMUL "FMul" Binary [SWAPS FOLDS] plain: [Mulss_xmm_xmmm32 Mulsd_xmm_xmmm64 Mulps_xmm_xmmm128 Mulpd_xmm_xmmm128];
    70 FDIV "FDiv" Binary [FOLDS] plain: [Divss_xmm_xmmm32 Divsd_xmm_xmmm64 Divps_xmm_xmmm128 Divpd_xmm_xmmm128];
    71 FMIN "FMin" Binary [] plain: [Minss_xmm_xmmm32 Minsd_xmm_xmmm64 Minps_xmm_xmmm128 Minpd_xmm_xmmm128];
    72 FMAX "FMax" Binary [] plain: [Maxss_xmm_xmmm32 Maxsd_xmm_xmmm64 Maxps_xmm_xmmm128 Maxpd_xmm_xmmm128];
    73 FSQRT "FSqrt" Unary [MERGES] plain: [Sqrtss_xmm_xmmm32 Sqrtsd_xmm_xmmm64 Sqrtps_xmm_xmmm128 Sqrtpd_xmm_xmmm128];
    74 FCMP "FCmp" Consume [EFFECT FOLDS] plain: [Ucomiss_xmm_xmmm32 Ucomisd_xmm_xmmm64];
    75 FCMP_LANES "FCmpLanes" Binary [IMMEDIATE]
        plain: [Cmpss_xmm_xmmm32_imm8 Cmpsd_xmm_xmmm64_imm8 Cmpps_xmm_xmmm128_imm8 Cmppd_xmm_xmmm128_imm8];
    76 FRESIZE "FResize" Unary [MERGES] plain: [Cvtss2sd_xmm_xmmm32 Cvtsd2ss_xmm_xmmm64 Cvtps2pd_xmm_xmmm64 Cvtpd2ps_xmm_xmmm128];
    77 INT_TO_F32 "IntToF32" Unary [MERGES] plain: [INVALID INVALID Cvtsi2ss_xmm_rm32 Cvtsi2ss_xmm_rm64];
    78 INT_TO_F64 "IntToF64" Unary [MERGES] plain: [INVALID INVALID Cvtsi2sd_xmm_rm32 Cvtsi2sd_xmm_rm64];
    79 F32_TO_INT "F32ToInt" Unary [] plain: [INVALID INVALID Cvttss2si_r32_xmmm32 Cvttss2si_r64_xmmm32];
    80 F64_TO_INT "F64ToInt" Unary [] plain: [INVALID INVALID Cvttsd2si_r32_xmmm64 Cvttsd2si_r64_xmmm64];
    81 F32_ROUND "F32Round" Unary [] plain: [INVALID INVALID Cvtss2si_r32_xmmm32 Cvtss2si_r64_xmmm32];
    82 F64_ROUND "F64Round" Unary [] plain: [INVALID INVALID Cvtsd2si_r32_xmmm64 Cvtsd2si_r64_xmmm64];
    83 LANES_TO_INT "LanesToInt" Unary [] plain: [INVALID INVALID Cvttps2dq_xmm_xmmm128 Cvttpd2dq_xmm_xmmm128];
    84 LANES_ROUND "LanesRound" Unary [] plain: [INVALID INVALID Cvtps2dq_xmm_xmmm128 Cvtpd2dq_xmm_xmmm128];
    85 LANES_TO_FLOAT "LanesToFloat" Unary [] plain: [Cvtdq2ps_xmm_xmmm128];
    86 RECIPROCAL "Reciprocal" Unary [] plain: [Rcpps_xmm_xmmm128];
    87 RECIPROCAL_SQRT "ReciprocalSqrt" Unary [] plain: [Rsqrtps_xmm_xmmm128];
    88 MOVE_LOW "MoveLow" Binary [] plain: [Movss_xmm_xmmm32 Movsd_xmm_xmmm64];

    89 PAND "PAnd" Binary [SWAPS] plain: [Pand_xmm_xmmm128];
    90 POR "POr" Binary [SWAPS] plain: [Por_xmm_xmmm128];
    91 PXOR "PXor" Binary [SWAPS] plain: [Pxor_xmm_xmmm128];
    92 PADD "PAdd" Binary [SWAPS] plain: [Paddb_xmm_xmmm128 Paddw_xmm_xmmm128 Paddd_xmm_xmmm128 Paddq_xmm_xmmm128];
    93 PSUB "PSub" Binary [] plain: [Psubb_xmm_xmmm128 Psubw_xmm_xmmm128 Psubd_xmm_xmmm128 Psubq_xmm_xmmm128];
    94 PMUL "PMul" Binary [SWAPS] plain: [Pmullw_xmm_xmmm128];
    95 PMUL_WIDE "PMulWide" Binary [SWAPS] plain: [Pmuludq_xmm_xmmm128];
    96 PMUL_HIGH "PMulHigh" Binary [SWAPS] plain: [Pmulhw_xmm_xmmm128];
    97 PUMUL_HIGH "PUMulHigh" Binary [SWAPS] plain: [Pmulhuw_xmm_xmmm128];
    98 PMUL_ADD "PMulAdd" Binary [SWAPS] plain: [Pmaddwd_xmm_xmmm128];
    99 PAVERAGE "PAverage" Binary [SWAPS] plain: [Pavgb_xmm_xmmm128 Pavgw_xmm_xmmm128];
    100 PDISTANCE "PDistance" Binary [SWAPS] plain: [Psadbw_xmm_xmmm128];
    101 PSHL "PShl" Binary [] plain: [INVALID Psllw_xmm_xmmm128 Pslld_xmm_xmmm128 Psllq_xmm_xmmm128]
        immediate: [INVALID Psllw_xmm_imm8 Pslld_xmm_imm8 Psllq_xmm_imm8];
    102 PSHR "PShr" Binary [] plain: [INVALID Psrlw_xmm_xmmm128 Psrld_xmm_xmmm128 Psrlq_xmm_xmmm128]
        immediate: [INVALID Psrlw_xmm_imm8 Psrld_xmm_imm8 Psrlq_xmm_imm8];
    103 PSAR "PSar" Binary [] plain: [INVALID Psraw_xmm_xmmm128 Psrad_xmm_xmmm128] immediate: [INVALID Psraw_xmm_imm8 Psrad_xmm_imm8];
    104 PEQUAL "PEqual" Binary [SWAPS] plain: [Pcmpeqb_xmm_xmmm128 Pcmpeqw_xmm_xmmm128 Pcmpeqd_xmm_xmmm128];
    105 PGREATER "PGreater" Binary [] plain: [Pcmpgtb_xmm_xmmm128 Pcmpgtw_xmm_xmmm128 Pcmpgtd_xmm_xmmm128];
    106 PACK_SIGNED "PackSigned" Binary [] plain: [Packsswb_xmm_xmmm128 Packssdw_xmm_xmmm128];
    107 PACK_UNSIGNED "PackUnsigned" Binary [] plain: [Packuswb_xmm_xmmm128];
    108 UNPACK_LOW "UnpackLow" Binary []
        plain: [Punpcklbw_xmm_xmmm128 Punpcklwd_xmm_xmmm128 Punpckldq_xmm_xmmm128 Punpcklqdq_xmm_xmmm128];
    109 UNPACK_HIGH "UnpackHigh" Binary []
        plain: [Punpckhbw_xmm_xmmm128 Punpckhwd_xmm_xmmm128 Punpckhdq_xmm_xmmm128 Punpckhqdq_xmm_xmmm128];
    110 PERMUTE "Permute" Unary [IMMEDIATE] plain: [INVALID Pshuflw_xmm_xmmm128_imm8 Pshufd_xmm_xmmm128_imm8];
    111 SHUFFLE "Shuffle" Binary [IMMEDIATE] plain: [INVALID INVALID Shufps_xmm_xmmm128_imm8 Shufpd_xmm_xmmm128_imm8];
    112 EXTRACT_WORD "ExtractWord" Unary [IMMEDIATE] plain: [Pextrw_r32_xmm_imm8];
    113 INSERT_WORD "InsertWord" Binary [IMMEDIATE] plain: [Pinsrw_xmm_r32m16_imm8];
    114 SIGN_MASK "SignMask" Unary [] (Long, Own) plain: [Pmovmskb_r32_xmm INVALID Movmskps_r32_xmm Movmskpd_r32_xmm];

    115 X87_LOAD "X87Load" Bare [EFFECT] plain: [Fld_m32fp Fld_m64fp Fld_m80fp Fld_m80fp];
    116 X87_STORE "X87Store" Bare [EFFECT] plain: [Fstp_m32fp Fstp_m64fp Fstp_m80fp Fstp_m80fp];
    117 X87_LOAD_INT "X87LoadInt" Bare [EFFECT] plain: [INVALID INVALID Fild_m32int Fild_m64int];
    118 X87_STORE_INT "X87StoreInt" Bare [EFFECT] plain: [INVALID INVALID Fistp_m32int Fistp_m64int];
    119 X87_SAVE_CONTROL "X87SaveControl" Bare [EFFECT] plain: [Fnstcw_m2byte];
    120 X87_LOAD_CONTROL "X87LoadControl" Bare [EFFECT] plain: [Fldcw_m2byte];
    121 X87_ADD "X87Add" Special [EFFECT] plain: [Faddp_sti_st0];
    122 X87_SUB "X87Sub" Special [EFFECT] plain: [Fsubp_sti_st0];
    123 X87_MUL "X87Mul" Special [EFFECT] plain: [Fmulp_sti_st0];
    124 X87_DIV "X87Div" Special [EFFECT] plain: [Fdivp_sti_st0];
    125 X87_NEG "X87Neg" Bare [EFFECT] plain: [Fchs];
    126 X87_ABS "X87Abs" Bare [EFFECT] plain: [Fabs];
    127 X87_SQRT "X87Sqrt" Bare [EFFECT] plain: [Fsqrt];
    128 X87_COMPARE "X87Compare" Special [EFFECT];
    129 VOLATILE "Volatile" Special [EFFECT];

    130 ASM_TEXT "AsmText" Special [EFFECT];
    131 ASM "Asm" Special [EFFECT FIXED];

    132 SHLX "Shlx" Special [] plain: [INVALID INVALID VEX_Shlx_r32_rm32_r32 VEX_Shlx_r64_rm64_r64];
    133 SHRX "Shrx" Special [] plain: [INVALID INVALID VEX_Shrx_r32_rm32_r32 VEX_Shrx_r64_rm64_r64];
    134 SARX "Sarx" Special [] plain: [INVALID INVALID VEX_Sarx_r32_rm32_r32 VEX_Sarx_r64_rm64_r64];

    135 INSTRUCTION "Instruction" Special [IMPLICIT];

    136 ADD_CARRY "AddCarry" Binary [READS_FLAGS SWAPS] plain: [INVALID INVALID Adc_r32_rm32 Adc_r64_rm64]
        short_immediate: [INVALID INVALID Adc_rm32_imm8 Adc_rm64_imm8];
    137 SUB_BORROW "SubBorrow" Binary [READS_FLAGS] plain: [INVALID INVALID Sbb_r32_rm32 Sbb_r64_rm64]
        short_immediate: [INVALID INVALID Sbb_rm32_imm8 Sbb_rm64_imm8];
}

// A row is found by its number.
const _: () = {
    let mut index = 0;
    while index < ROWS.len() {
        assert!(ROWS[index].op.0 == Op::FIRST_MACHINE.0 + index as u16);
        index += 1;
    }
};

impl Row {
    const fn new(op: Op, name: &'static str, layout: Layout, traits: Traits) -> Row {
        Row {
            op,
            name,
            layout,
            traits,
            sizes: [Size::Own; 2],
            plain: &[],
            to_memory: &[],
            immediate: &[],
            short_immediate: &[],
        }
    }

    /// The row of a machine op. Any other op reads as a special one without traits.
    #[inline]
    pub fn of(op: Op) -> &'static Row {
        const OTHER: Row = Row::new(Op::BAD, "", Layout::Special, Traits::empty());
        ROWS.get(usize::from(op.0.wrapping_sub(Op::FIRST_MACHINE.0))).unwrap_or(&OTHER)
    }

    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }
}

/// The rows for the registry.
pub fn table() -> impl Iterator<Item = OpInfo> {
    ROWS.iter().map(|row| {
        let mut info = OpInfo::new(row.op, row.name, Pin::Pinned, Arity::Any);
        info.flags.set(OpFlags::CFOPCODE, row.has(Traits::JUMPS));
        info.flags.set(OpFlags::FORKING, row.has(Traits::FORKS));
        info.flags.set(OpFlags::IP_CFOPCODE, row.op == TAIL_CALL);
        info.attr = match row.op {
            FRAME => AttrKind::Storage,
            CONST => AttrKind::Number,
            INSTRUCTION => AttrKind::Custom(&INSTRUCTION_SYNTAX),
            _ => AttrKind::Custom(&SYNTAX),
        };
        info
    })
}
