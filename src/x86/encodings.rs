//! Finds the encoding of an instruction, given its mnemonic, the modes of its operands and a function's features.
//!
//! What each encoding takes and needs comes from iced's description of the instruction set, so one lookup serves legacy,
//! VEX and EVEX forms of every size, and gives no instruction that the function may not use.

use std::sync::{LazyLock, OnceLock};

use hashbrown::HashMap;
use iced_x86::{Code, CpuidFeature, EncodingKind, Mnemonic, OpCodeOperandKind};
use smallvec::SmallVec;

use super::{
    form::{Variant, Width},
    op_codes::{Abilities, CODE_COUNT, abilities, codes_of, memory_bytes, operand_kinds},
    registers::{Class, RAX, RCX, RDI, RDX, xmm},
};
use crate::ir::{Masking, Mode, Modifiers, Register, Rounding, TargetFeatures};

/// What an instruction takes as one of the operands that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    General(Width),
    /// Of this many bytes.
    Vector(u32),
    /// An AVX-512 mask register.
    Mask,
    Memory,
    /// Memory, with a vector of this many bytes as the index.
    Indexed(u32),
}

/// One way to encode an instruction.
#[derive(Debug)]
pub struct Encoding {
    pub code: Code,
    /// The destination first, and without the immediate.
    pub slots: SmallVec<[Slot; 4]>,
    /// The slot that may be in memory.
    pub memory: Option<usize>,
    pub has_immediate: bool,
    pub features: TargetFeatures,
    /// The registers that it reads and writes without naming them.
    pub implicit_inputs: &'static [Register],
    pub implicit_outputs: &'static [Register],
}

/// The mnemonic with this name in lower case.
pub fn mnemonic_named(name: &str) -> Option<Mnemonic> {
    static BY_NAME: LazyLock<HashMap<String, Mnemonic>> = LazyLock::new(|| {
        Mnemonic::values().map(|mnemonic| (format!("{mnemonic:?}").to_ascii_lowercase(), mnemonic)).collect()
    });
    BY_NAME.get(name).copied()
}

/// Every encoding of an instruction.
pub fn family(mnemonic: Mnemonic) -> impl Iterator<Item = &'static Encoding> {
    codes_of(mnemonic).filter_map(Encoding::of)
}

/// What the least demanding encoding of an instruction needs, if there is such an instruction.
#[cfg(feature = "_internals")]
pub fn least_features(name: &str) -> Option<TargetFeatures> {
    let features = family(mnemonic_named(name)?).map(|encoding| encoding.features);
    features.min_by_key(|features| features.with_implied().bits().count_ones())
}

/// An instruction that is wanted. Its inputs are in the order of an Intrinsic's operands.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub mnemonic: Mnemonic,
    /// `None` if the instruction writes no register that it names.
    pub result: Mode,
    pub inputs: &'a [Mode],
    pub modifiers: Modifiers,
}

impl Request<'_> {
    /// The best encoding that these features allow.
    pub fn find(self, features: TargetFeatures) -> Option<(&'static Encoding, Variant)> {
        let with = |widens| {
            let allowed = family(self.mnemonic).filter(|encoding| features.contains(encoding.features));
            allowed.into_iter().find_map(|encoding| Some((encoding, self.variant(encoding, widens)?)))
        };
        with(false).or_else(|| with(true))
    }

    /// The fewest features that would have to be added to find it.
    pub fn missing_features(self, features: TargetFeatures) -> Option<TargetFeatures> {
        let suitable = family(self.mnemonic).filter(|encoding| self.variant(encoding, true).is_some());
        let missing = suitable.map(|encoding| encoding.features - features);
        missing.min_by_key(|missing| (missing.with_implied() - features).bits().count_ones())
    }

    /// `widens` lets a byte or word stand in a 32-bit register.
    fn variant(self, encoding: &Encoding, widens: bool) -> Option<Variant> {
        let (Modifiers { immediate, masking, rounding, .. }, can) = (self.modifiers, abilities(encoding.code));
        let takes_masking = match masking {
            Masking::None => !can.contains(Abilities::NEEDS_MASK),
            Masking::Merge => can.contains(Abilities::MERGING),
            Masking::Zero => can.contains(Abilities::ZEROING),
        };
        let is_indexed = encoding.index_bytes().is_some();
        let takes_immediate = match immediate {
            _ if is_indexed => matches!(immediate, Some(1 | 2 | 4 | 8)),
            _ => immediate.is_some() == encoding.has_immediate,
        };
        let takes_rounding = rounding == Rounding::Current || encoding.code.encoding() == EncodingKind::EVEX;
        (takes_masking && takes_immediate && takes_rounding).then_some(())?;

        let unnamed = encoding.implicit_inputs.len() + usize::from(masking != Masking::None);
        let (named, unnamed) = self.inputs.split_at(self.inputs.len().checked_sub(unnamed)?);
        let classes = encoding.implicit_inputs.iter().map(|&register| Class::holding(register)).chain([Class::General]);
        unnamed
            .iter()
            .zip(classes)
            .all(|(&mode, class)| Class::of(mode) == class && mode != Mode::I128)
            .then_some(())?;

        let has_result = self.result != Mode::None && encoding.implicit_outputs.is_empty();
        let is_tied = has_result && named.len() == encoding.slots.len() + usize::from(is_indexed);
        let mut inputs = named.iter().copied();
        for (position, &slot) in encoding.slots.iter().enumerate() {
            let is_result = position == 0 && has_result;
            let fits = match (is_result && !is_tied).then_some(self.result).or_else(|| inputs.next())? {
                _ if is_result && !slot.holds(self.result, widens) => false,
                Mode::Ptr if is_result || encoding.memory != Some(position) => false,
                Mode::Ptr => encoding.index_bytes().is_none_or(|bytes| inputs.next().map(Mode::bytes) == Some(bytes)),
                mode => slot.holds(mode, widens),
            };
            fits.then_some(())?;
        }
        let is_complete = inputs.next().is_none() && (!has_result || !encoding.slots.is_empty());
        let (code, immediate) = (encoding.code, immediate.unwrap_or(0));
        is_complete.then_some(Variant { code, immediate, masking, rounding, is_tied, swaps: false, has_effect: false })
    }
}

impl Slot {
    fn holds(self, mode: Mode, widens: bool) -> bool {
        let is_word = mode.is_integer() && mode != Mode::I128;
        match self {
            Slot::General(width) => {
                is_word && (Width::of(mode) == width || widens && mode < Mode::I32 && width == Width::Long)
            }
            Slot::Vector(bytes) => Class::of(mode) == Class::Sse && mode.bytes().max(16) == bytes,
            Slot::Mask => is_word,
            Slot::Memory | Slot::Indexed(_) => false,
        }
    }

    /// The slot for one of iced's kinds, and whether it may be in memory.
    fn of(kind: OpCodeOperandKind) -> Option<(Slot, bool)> {
        use OpCodeOperandKind as K;
        let slot = match kind {
            K::r8_or_mem | K::r8_reg => Slot::General(Width::Byte),
            K::r16_or_mem | K::r16_reg | K::r16_rm => Slot::General(Width::Word),
            K::r32_or_mem | K::r32_reg | K::r32_rm | K::r32_vvvv => Slot::General(Width::Long),
            K::r64_or_mem | K::r64_reg | K::r64_rm | K::r64_vvvv => Slot::General(Width::Quad),
            K::xmm_or_mem | K::xmm_reg | K::xmm_rm | K::xmm_vvvv | K::xmm_is4 => Slot::Vector(16),
            K::ymm_or_mem | K::ymm_reg | K::ymm_rm | K::ymm_vvvv | K::ymm_is4 => Slot::Vector(32),
            K::zmm_or_mem | K::zmm_reg | K::zmm_rm | K::zmm_vvvv => Slot::Vector(64),
            K::k_reg | K::k_rm => Slot::Mask,
            K::mem => return Some((Slot::Memory, true)),
            K::mem_vsib32x | K::mem_vsib64x => return Some((Slot::Indexed(16), true)),
            K::mem_vsib32y | K::mem_vsib64y => return Some((Slot::Indexed(32), true)),
            K::mem_vsib32z | K::mem_vsib64z => return Some((Slot::Indexed(64), true)),
            _ => return None,
        };
        let is_general = matches!(kind, K::r8_or_mem | K::r16_or_mem | K::r32_or_mem | K::r64_or_mem);
        Some((slot, is_general || matches!(kind, K::xmm_or_mem | K::ymm_or_mem | K::zmm_or_mem)))
    }
}

impl Encoding {
    /// Unless Firn cannot give it its operands.
    pub fn of(code: Code) -> Option<&'static Encoding> {
        static KNOWN: [OnceLock<Option<Box<Encoding>>>; CODE_COUNT] = [const { OnceLock::new() }; CODE_COUNT];
        KNOWN[code as usize].get_or_init(|| Encoding::describe(code).map(Box::new)).as_deref()
    }

    fn describe(code: Code) -> Option<Encoding> {
        abilities(code).contains(Abilities::RUNS_IN_64_BITS).then_some(())?;
        let features =
            code.cpuid_features().iter().map(|&it| required(code, it)).collect::<Option<TargetFeatures>>()?;
        let (implicit_inputs, implicit_outputs) = implicit_registers(code.mnemonic());
        let (slots, memory, has_immediate) = Default::default();
        let mut encoding = Encoding { code, slots, memory, has_immediate, features, implicit_inputs, implicit_outputs };
        for kind in operand_kinds(code) {
            match kind {
                OpCodeOperandKind::imm8 if !encoding.has_immediate => encoding.has_immediate = true,
                OpCodeOperandKind::seg_rDI if implicit_inputs == [RDI] => {}
                _ => {
                    let (slot, may_be_memory) = Slot::of(kind)?;
                    encoding.memory = encoding.memory.or(may_be_memory.then_some(encoding.slots.len()));
                    encoding.slots.push(slot);
                }
            }
        }
        Some(encoding)
    }

    /// The size of the vector of indices of a gather or scatter.
    pub fn index_bytes(&self) -> Option<u32> {
        self.slots.iter().find_map(|&slot| if let Slot::Indexed(bytes) = slot { Some(bytes) } else { None })
    }

    /// Whether the source in the slot for memory may be read from an object of this size and alignment instead.
    pub fn may_read(&self, bytes: u32, align: u32) -> bool {
        // These do something else with an operand in memory.
        let differs = matches!(
            self.code.mnemonic(),
            Mnemonic::Movss | Mnemonic::Movsd | Mnemonic::Insertps | Mnemonic::Vinsertps
        );
        let read = memory_bytes(self.code);
        let is_aligned = self.code.encoding() != EncodingKind::Legacy || read < 16 || align >= 16;
        self.memory.is_some_and(|position| position > 0) && !differs && read <= bytes && is_aligned
    }

    /// The VEX encodings that do what this legacy one does.
    pub fn vex_twins(&self) -> impl Iterator<Item = &'static Encoding> {
        family(self.code.mnemonic()).filter(|twin| twin.code.encoding() == EncodingKind::VEX)
    }
}

fn implicit_registers(mnemonic: Mnemonic) -> (&'static [Register], &'static [Register]) {
    use Mnemonic::*;
    const XMM0: Register = xmm(0);
    match mnemonic {
        Pblendvb | Blendvps | Blendvpd | Sha256rnds2 => (&[XMM0], &[]),
        Pcmpistri | Vpcmpistri => (&[], &[RCX]),
        Pcmpistrm | Vpcmpistrm => (&[], &[XMM0]),
        Pcmpestri | Vpcmpestri => (&[RAX, RDX], &[RCX]),
        Pcmpestrm | Vpcmpestrm => (&[RAX, RDX], &[XMM0]),
        Maskmovdqu | Vmaskmovdqu => (&[RDI], &[]),
        Rdtsc => (&[], &[RAX, RDX]),
        Rdtscp => (&[], &[RAX, RDX, RCX]),
        Xgetbv | Rdpmc | Rdpkru => (&[RCX], &[RAX, RDX]),
        Xsetbv => (&[RCX, RDX, RAX], &[]),
        Xsave | Xsave64 | Xsavec | Xsavec64 | Xsaveopt | Xsaveopt64 | Xsaves | Xsaves64 => (&[RDX, RAX], &[]),
        Xrstor | Xrstor64 | Xrstors | Xrstors64 => (&[RDX, RAX], &[]),
        Monitor => (&[RAX, RCX, RDX], &[]),
        Mwait => (&[RCX, RAX], &[]),
        _ => (&[], &[]),
    }
}

/// The features that stand for a bit of `cpuid`, unless Firn uses none of its instructions. Those that only read or change
/// the processor's state need none: they run just where the program says.
fn required(code: Code, feature: CpuidFeature) -> Option<TargetFeatures> {
    use {CpuidFeature::*, TargetFeatures as F};
    Some(match feature {
        SSE | SSE2 | MMX | PAUSE | TSC | RDTSCP | RDPMC | RDPID | PKU | MONITOR | SERIALIZE | FSGSBASE => F::empty(),
        CLFSH | CLFLUSHOPT | CLWB | CLDEMOTE | FXSR | XSAVE | XSAVEC | XSAVEOPT | XSAVES => F::empty(),
        SSE4_2 if code.mnemonic() == Mnemonic::Crc32 => F::CRC32,
        SSE3 => F::SSE3,
        SSSE3 => F::SSSE3,
        SSE4_1 => F::SSE4_1,
        SSE4_2 => F::SSE4_2,
        AVX => F::AVX,
        AVX2 => F::AVX2,
        FMA => F::FMA,
        F16C => F::F16C,
        BMI1 => F::BMI1,
        BMI2 => F::BMI2,
        MOVBE => F::MOVBE,
        AES => F::AES,
        PCLMULQDQ => F::PCLMUL,
        SHA => F::SHA,
        RDRAND => F::RDRAND,
        RDSEED => F::RDSEED,
        GFNI => F::GFNI,
        VAES => F::VAES,
        VPCLMULQDQ => F::VPCLMULQDQ,
        AVX512F => F::AVX512F,
        AVX512VL => F::AVX512VL,
        AVX512BW => F::AVX512BW,
        AVX512DQ => F::AVX512DQ,
        AVX512CD => F::AVX512CD,
        AVX512_VBMI => F::AVX512VBMI,
        AVX512_VBMI2 => F::AVX512VBMI2,
        AVX512_VNNI => F::AVX512VNNI,
        AVX512_IFMA => F::AVX512IFMA,
        AVX512_VPOPCNTDQ => F::AVX512VPOPCNTDQ,
        AVX512_BITALG => F::AVX512BITALG,
        AVX512_BF16 => F::AVX512BF16,
        AVX_VNNI => F::AVXVNNI,
        AVX_IFMA => F::AVXIFMA,
        AVX_VNNI_INT8 => F::AVXVNNIINT8,
        AVX_VNNI_INT16 => F::AVXVNNIINT16,
        SHA512 => F::SHA512,
        SM3 => F::SM3,
        SM4 => F::SM4,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(mnemonic: Mnemonic, mode: Mode, features: TargetFeatures) -> Option<(Code, bool)> {
        let request = Request { mnemonic, result: mode, inputs: &[mode, mode], modifiers: Modifiers::NONE };
        request.find(features).map(|(_, variant)| (variant.code, variant.is_tied))
    }

    #[test]
    fn the_encoding_follows_the_size_and_the_features() {
        let (none, v3, v4) = (TargetFeatures::empty(), TargetFeatures::v3(), TargetFeatures::v4());
        assert_eq!(code(Mnemonic::Paddd, Mode::I32x4, none), Some((Code::Paddd_xmm_xmmm128, true)));
        assert_eq!(code(Mnemonic::Paddd, Mode::I32x4, v4), Some((Code::VEX_Vpaddd_xmm_xmm_xmmm128, false)));
        assert_eq!(code(Mnemonic::Paddd, Mode::I32x16, v4), Some((Code::EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32, false)));
        assert_eq!(code(Mnemonic::Paddd, Mode::I32x16, v3), None);
        assert_eq!(code(Mnemonic::Pshufb, Mode::I8x16, none), None);
    }

    /// Snapshots hold iced's numbers, so a version of it that changes them needs a table in between.
    #[test]
    fn the_numbers_of_encodings_are_those_of_stored_snapshots() {
        let names: String = Code::values().take(4936).map(|code| format!("{code:?} ")).collect();
        assert_eq!(&blake3::hash(names.as_bytes()).to_hex()[..16], "e4840ac7c6527048");
    }
}
