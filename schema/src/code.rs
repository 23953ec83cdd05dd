//! One function's machine code: what the `emit` stage leaves.

use crate::{Clause, DebugCall, Origin, VariableLocations};

record! {
    /// Machine code with everything that an object file needs of it. It keeps the symbol and scope slots of the graph
    /// that it was made from.
    #[derive(Default)]
    pub struct Code {
        /// Instructions only, so that they can be disassembled from first to last.
        pub bytes: Vec<u8>,
        pub align: u32,
        /// Sorted by offset.
        pub relocations: Vec<Relocation>,
        /// Read-only data of this function alone.
        pub pool: Vec<PoolEntry>,
        /// The offsets of address-taken labels, by label number. A label that is missing is at offset 0.
        pub labels: Vec<(u32, u32)>,
        /// Sorted by the offset from which each step holds.
        pub unwind: Vec<(u32, UnwindStep)>,
        pub exceptions: Option<ExceptionTable>,
        /// Sorted by offset: from there on the code belongs to this entry of `origin_table`.
        pub lines: Vec<(u32, u32)>,
        pub origin_table: Vec<Origin>,
        pub variables: Vec<VariableLocations>,
        pub calls: Vec<DebugCall>,
        /// Sorted by offset.
        pub splices: Vec<Splice>,
        /// The bytes below the return address that the prologue takes.
        pub frame_size: u32,
        pub flags: CodeFlags,
    }

    /// Yes-or-no traits of a function's code.
    #[derive(Copy, Default)]
    pub struct CodeFlags(u8);

    /// A 32-bit field of an instruction that the linker fills.
    #[derive(Copy)]
    pub struct Relocation {
        pub offset: u32,
        pub kind: RelocationKind,
        pub target: RelocationTarget,
        /// As in ELF: it includes the distance from the field to the end of the instruction.
        pub addend: i64,
    }

    /// The psABI's relocation types that code uses.
    #[derive(Copy)]
    pub enum RelocationKind {
        Pc32,
        Plt32,
        /// `R_X86_64_REX_GOTPCRELX`, on a 64-bit `mov`.
        GotLoad,
        /// `R_X86_64_TPOFF32`.
        ThreadOffset,
        /// `R_X86_64_GOTTPOFF`.
        GotThreadOffset,
        /// `R_X86_64_TLSGD`, in the psABI's fixed 16-byte sequence.
        GeneralDynamic,
        /// `R_X86_64_GOTPCRELX`, on an indirect call or jump.
        GotBranch,
    }

    /// What a relocation points at.
    #[derive(Copy)]
    pub enum RelocationTarget {
        Slot(u32),
        Pool(u32),
        /// `__tls_get_addr`.
        TlsGetAddr,
        /// `__stack_chk_fail`.
        StackCheckFail,
        /// The thunk that jumps to the address in the general register with this number.
        Retpoline(u8),
    }

    /// A piece of a function's read-only data.
    pub enum PoolEntry {
        /// 4, 8 or 16 bytes, aligned to their size.
        Constant(Vec<u8>),
        /// Code offsets, each stored as a 32-bit distance from the start of the table.
        JumpTable(Vec<u32>),
    }

    /// A DWARF call-frame instruction, with DWARF's register numbers.
    #[derive(Copy)]
    pub enum UnwindStep {
        /// The frame's address is this register plus this offset.
        FrameAddress { register: u8, offset: i32 },
        /// The caller's value of this register is at this offset from the frame's address.
        Saved { register: u8, offset: i32 },
        RememberState,
        RestoreState,
    }

    /// The landing pads of a function. An exception from any other call passes through.
    pub struct ExceptionTable {
        /// A symbol slot.
        pub personality: u32,
        /// Sorted and disjoint.
        pub call_sites: Vec<CallSite>,
        /// The types whose selectors the code compares with, as symbol slots. A landing pad that catches one receives
        /// its index plus 1. Other types in the clauses get later selectors.
        pub types: Vec<Option<u32>>,
    }

    /// A call with an exception edge.
    pub struct CallSite {
        pub start: u32,
        pub end: u32,
        pub landing_pad: u32,
        pub clauses: Vec<Clause>,
        pub cleanup: bool,
    }

    /// Inline assembly that takes the place of a one-byte `nop`, unless it is [encoded](SplicePiece::Encoded).
    pub struct Splice {
        pub offset: u32,
        pub pieces: Vec<SplicePiece>,
    }

    /// A part of an inline assembly statement whose registers have been filled in.
    pub enum SplicePiece {
        Text(String),
        /// The name of the symbol in this slot.
        Symbol(u32),
        /// A number that is the same within this statement and different in every other.
        Unique,
        /// Comes last if the code holds the statement's own bytes, and says how many. The text is then only for listings.
        Encoded(u32),
    }
}

impl Code {
    /// Whether it sends its unit through the system's assembler.
    pub fn needs_assembler(&self) -> bool {
        self.splices.iter().any(|splice| splice.encoded_length().is_none())
    }
}

impl Splice {
    pub fn encoded_length(&self) -> Option<u32> {
        if let Some(&SplicePiece::Encoded(length)) = self.pieces.last() { Some(length) } else { None }
    }
}

bitflags::bitflags! {
    impl CodeFlags: u8 {
        /// Its frame grows at run time.
        const DYNAMIC_FRAME = 1 << 0;
        /// A profile says that some of it runs often.
        const HOT = 1 << 1;
        /// A profile says that it never ran.
        const COLD = 1 << 2;
        /// Some of it has changed since the profile was made.
        const STALE_PROFILE = 1 << 3;
    }
}
