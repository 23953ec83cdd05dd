//! The thunks that stand in for indirect calls and jumps, after Turner, "Retpoline: a software construct for preventing
//! branch-target-injection" (2018).

use super::{
    layout::{Blob, Layout},
    sections::SectionClass,
    symbols::{NameId, NameKind},
};
use crate::x86::registers::NAMES;

/// Pushes an address for the return to replace. The processor expects to come back to it, and so speculates into a loop.
#[rustfmt::skip]
const CAPTURE: [u8; 12] = [
    0xe8, 7, 0, 0, 0, // call 2f
    0xf3, 0x90,       // 1: pause
    0x0f, 0xae, 0xe8, // lfence
    0xeb, 0xf9,       // jmp 1b
];

impl Layout<'_> {
    /// The thunk that jumps to the address in a register. It has the name that LLVM gives its own, which tools that audit
    /// a program look for, and so a program keeps one whichever compiler made its objects.
    pub(super) fn retpoline(&mut self, register: u8) -> NameId {
        let text = format!("__llvm_retpoline_{}", NAMES[usize::from(register)]);
        // 2: mov %register, (%rsp); ret; int3
        let leave = [0x48 | (register >> 3) << 2, 0x89, 0x04 | (register & 7) << 3, 0x24, 0xc3, 0xcc];
        let code = Blob::from_bytes([&CAPTURE[..], &leave].concat(), Vec::new());
        let thunk = self.add_shared(text, (".text", SectionClass::Code), 16, code);
        self.names[thunk].kind = NameKind::Function;
        thunk
    }
}
