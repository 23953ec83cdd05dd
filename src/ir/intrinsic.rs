//! The attributes of the nodes that stand for one instruction of the target.
//!
//! The detail is the instruction's mnemonic, without the `v` if it also has a legacy encoding. The operands are what it
//! reads, in the order of Intel's manual: the destination if that is read or merged into, the sources, the implicit
//! registers, and last the write mask. An address stands for the operand in memory, and the indices follow it.

use super::{Attr, Detail, Graph, GraphView, Mode, NodeId, attr::named_enum};

named_enum! {
    /// What becomes of the lanes that an AVX-512 write mask leaves out. The mask is an integer with a bit for each lane.
    Masking {
        None = "unmasked",
        Merge = "merging",
        Zero = "zeroing",
    }

    /// How an AVX-512 instruction rounds. All but the first raise no exception.
    Rounding {
        Current = "current",
        Nearest = "nearest",
        Down = "down",
        Up = "up",
        TowardZero = "toward_zero",
    }

    /// The test of the flags that gives an instruction's last result, as an `i32` that is 0 or 1.
    FlagResult {
        None = "none",
        Carry = "carry",
        Zero = "zero",
        Sign = "sign",
        Overflow = "overflow",
        /// Neither the carry nor zero.
        Above = "above",
    }
}

/// All that an Intrinsic or an IntrinsicEffect says beside the name of its instruction. It is kept in `bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modifiers {
    /// For a gather or scatter, what the indices are multiplied by.
    pub immediate: Option<u8>,
    pub masking: Masking,
    pub rounding: Rounding,
    pub flag: FlagResult,
    /// For an effect, whose Projs may be gone, the mode of the destination register.
    pub destination: Mode,
}

impl Modifiers {
    pub const NONE: Modifiers = Modifiers {
        immediate: None,
        masking: Masking::None,
        rounding: Rounding::Current,
        flag: FlagResult::None,
        destination: Mode::None,
    };

    /// With an immediate and nothing else.
    pub const fn immediate(immediate: u8) -> Modifiers {
        Modifiers { immediate: Some(immediate), ..Modifiers::NONE }
    }

    /// The stored form.
    pub fn pack(self) -> u64 {
        let Modifiers { immediate, masking, rounding, flag, destination } = self;
        let (value, has_value) = (immediate.unwrap_or(0), immediate.is_some().into());
        u64::from_le_bytes([value, has_value, masking as u8, rounding as u8, flag as u8, destination as u8, 0, 0])
    }

    /// From the stored form. The verifier rejects numbers that [`Modifiers::pack`] does not give.
    pub fn unpack(bits: u64) -> Modifiers {
        let [value, has_value, masking, rounding, flag, destination, ..] = bits.to_le_bytes();
        Modifiers {
            immediate: (has_value != 0).then_some(value),
            masking: Masking::from_number(masking.into()),
            rounding: Rounding::from_number(rounding.into()),
            flag: FlagResult::from_number(flag.into()),
            destination: Mode::ALL.get(usize::from(destination)).copied().unwrap_or_default(),
        }
    }
}

impl GraphView<'_> {
    /// The mnemonic and modifiers of an Intrinsic or an IntrinsicEffect.
    pub fn instruction(&self, node: NodeId) -> Option<(&str, Modifiers)> {
        let Detail::Name(mnemonic) = self.detail_of(node)? else { return None };
        Some((mnemonic, Modifiers::unpack(self.attr(node).bits)))
    }
}

impl Graph<'_> {
    /// The attributes of a node for this instruction.
    pub fn instruction_attr(&mut self, mnemonic: &str, modifiers: Modifiers) -> Attr {
        Attr { bits: modifiers.pack(), ..Attr::detail(self.intern(Detail::Name(mnemonic.to_owned()))) }
    }
}
