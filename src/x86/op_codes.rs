//! Facts from iced's `OpCodeInfo`, as `build.rs` has tabulated them. iced itself would describe every instruction on the
//! first question, which takes longer than compiling a small file.

use iced_x86::{Code, Mnemonic, OpCodeOperandKind};

include!(concat!(env!("OUT_DIR"), "/op_codes.rs"));

/// How many codes there are.
pub const CODE_COUNT: usize = ROWS.len();

bitflags::bitflags! {
    /// In the order in which `build.rs` lists them.
    #[derive(Clone, Copy)]
    pub struct Abilities: u8 {
        const NEEDS_MASK = 1 << 0;
        const MERGING = 1 << 1;
        const ZEROING = 1 << 2;
        const ROUNDING = 1 << 3;
        const SUPPRESSING_EXCEPTIONS = 1 << 4;
        const RUNS_IN_64_BITS = 1 << 5;
    }
}

pub fn abilities(code: Code) -> Abilities {
    Abilities::from_bits_truncate(ROWS[code as usize].1)
}

pub fn operand_kinds(code: Code) -> impl Iterator<Item = OpCodeOperandKind> {
    let kinds =
        ROWS[code as usize].0.into_iter().filter_map(|kind| OpCodeOperandKind::try_from(usize::from(kind)).ok());
    kinds.take_while(|&kind| kind != OpCodeOperandKind::None)
}

/// The size of the operand that may be in memory.
pub fn memory_bytes(code: Code) -> u32 {
    ROWS[code as usize].2.into()
}

/// The codes of a mnemonic, with the VEX and EVEX ones also under the legacy mnemonic. Those to prefer come first.
pub fn codes_of(mnemonic: Mnemonic) -> impl Iterator<Item = Code> {
    let [start, end] = [0, 1].map(|next| usize::from(FAMILY_STARTS[mnemonic as usize + next]));
    FAMILY_CODES[start..end].iter().filter_map(|&code| Code::try_from(usize::from(code)).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_says_what_iced_says() {
        for (code, info) in Code::values().map(|code| (code, code.op_code())) {
            let kinds = info.op_kinds().iter().copied().filter(|&kind| kind != OpCodeOperandKind::None);
            assert!(operand_kinds(code).eq(kinds), "{code:?}");
            assert_eq!(memory_bytes(code) as usize, info.memory_size().size());
            assert_eq!(abilities(code).contains(Abilities::ZEROING), info.can_use_zeroing_masking());
            assert_eq!(abilities(code).contains(Abilities::ROUNDING), info.can_use_rounding_control());
        }
    }
}
