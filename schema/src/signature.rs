//! How a function is called, and what is known about it.

use crate::Mode;

record! {
    /// The values that cross a call, after aggregates were taken apart. At a call site `params` lists every argument,
    /// the variadic ones too.
    #[derive(Default)]
    pub struct Signature {
        pub params: Vec<Param>,
        pub results: Vec<Param>,
        pub variadic: bool,
        pub convention: CallingConvention,
    }

    /// Which registers carry arguments, and which a callee preserves.
    #[derive(Copy, Default)]
    pub enum CallingConvention {
        #[default]
        SystemV,
        /// Microsoft's, which C calls `ms_abi`.
        Win64,
        /// Like System V, but the callee preserves all general registers other than `r11` and those of its results.
        PreserveMost,
        /// The callee preserves only `rbp`, and more arguments travel in registers.
        PreserveNone,
    }

    /// One argument or result. It is never a boolean: those travel as zero-extended `i8`.
    #[derive(Copy, Default)]
    pub struct Param {
        pub mode: Mode,
        pub passing: Passing,
        pub facts: ParamFacts,
        /// How many bytes behind a `NO_ALIAS` pointer can be read throughout the call.
        pub dereferenceable: u16,
    }

    /// What the calling convention does with a value beyond what its mode says.
    #[derive(Copy, Default)]
    pub enum Passing {
        #[default]
        Plain,
        /// Widened to 32 bits with zeros.
        ZeroExtended,
        /// Widened to 32 bits with its sign.
        SignExtended,
        /// A pointer to bytes that the caller copies to the stack; the callee gets the copy's address.
        ByValue { size: u32, align: u32 },
        /// The address for a result in memory, which the callee hands back in `rax`.
        ResultAddress,
        /// The static chain, in `r10`.
        Nest,
        /// The low half of a 128-bit integer: it and the next parameter go both in registers or both on the stack.
        LowHalf,
    }

    /// Promises about an argument or result.
    #[derive(Copy, Default)]
    pub struct ParamFacts(u8);

    /// What a function, or one call of it, promises or asks for.
    #[derive(Copy, Default)]
    pub struct Attributes(u32);
}

impl Signature {
    /// How many integer and pointer arguments the System V convention passes in registers.
    pub const INTEGER_REGISTERS: usize = 6;
    /// How many floating-point and vector arguments it does.
    pub const VECTOR_REGISTERS: usize = 8;
}

impl Param {
    /// A value that is passed as it is.
    pub fn plain(mode: Mode) -> Param {
        Param { mode, ..Param::default() }
    }
}

bitflags::bitflags! {
    impl ParamFacts: u8 {
        const NO_ALIAS = 1 << 0;
        const NON_NULL = 1 << 1;
        const READ_ONLY = 1 << 2;
        const NO_CAPTURE = 1 << 3;
        /// On an integer argument: the call gives a new object whose size is the product of such arguments.
        const ALLOCATION_SIZE = 1 << 4;
    }

    impl Attributes: u32 {
        const NO_RETURN = 1 << 0;
        const NO_UNWIND = 1 << 1;
        const WILL_RETURN = 1 << 2;
        const MUST_PROGRESS = 1 << 3;
        const NO_READS = 1 << 4;
        const NO_WRITES = 1 << 5;
        const ONLY_ARGUMENT_MEMORY = 1 << 6;
        const RETURNS_TWICE = 1 << 7;
        const ALWAYS_INLINE = 1 << 8;
        const NO_INLINE = 1 << 9;
        const INLINE_HINT = 1 << 10;
        const COLD = 1 << 11;
        const OPTIMIZE_SIZE = 1 << 12;
        const NO_BUILTIN = 1 << 13;
        const FRAME_POINTER = 1 << 14;
        const NO_RED_ZONE = 1 << 15;
        const PROBE_STACK = 1 << 16;
        const REALIGN_STACK = 1 << 17;
        /// Has no prologue or epilogue; the body is inline assembly.
        const NAKED = 1 << 18;
        const NO_TAIL_CALLS = 1 << 19;
        const NO_JUMP_TABLES = 1 << 20;
        /// The body calls a function that returns twice.
        const CALLS_RETURNS_TWICE = 1 << 21;
        const NULL_IS_VALID = 1 << 22;
        /// On a call: it touches none of the caller's stack variables, so it may become a jump.
        const MAY_TAIL_CALL = 1 << 23;
        /// The frame is guarded by a canary, which is checked before each return.
        const STACK_PROTECTOR = 1 << 24;
        /// Indirect branches land on `endbr64`.
        const BRANCH_PROTECTION = 1 << 25;
        /// No optional rewrite touches the body, whatever the level.
        const NO_OPTIMIZE = 1 << 26;
        /// Nothing unwinds through it, so it gets no entry in `.eh_frame`.
        const NO_UNWIND_TABLE = 1 << 27;
        /// The function does not begin with `endbr64`. On a call: its target need not.
        const NO_TRACK = 1 << 28;
        /// A coroutine that the importer has yet to split. No graph has it.
        const COROUTINE = 1 << 29;
        /// On a call: inlining has copied it, so the unit has more calls of its callee than were counted.
        const COPIED = 1 << 30;
        /// It is called through the global offset table, not through the procedure linkage table.
        const NON_LAZY_BIND = 1 << 31;
    }
}
