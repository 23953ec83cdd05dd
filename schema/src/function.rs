//! One function's graph, as integer columns.

use crate::{Assignments, Attributes, Detail, Signature, TargetFeatures};

/// Stands for "none" in a column of indices.
pub const NO_INDEX: u32 = u32::MAX;

/// A graph in canonical order: blocks first, the entry at 0, then every other live node after its operands (but
/// for phis). Each `Vec` of the first group has one entry per node.
///
/// A snapshot holds it in a packed form, the [`ArchivedFunction`](crate::ArchivedFunction).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub ops: Vec<u16>,
    pub modes: Vec<u8>,
    pub flags: Vec<u16>,
    pub blocks: Vec<u32>,
    /// Source order; in a scheduled graph, the order of execution.
    pub ranks: Vec<u32>,
    /// Where each node's inputs end in `inputs`.
    pub input_ends: Vec<u32>,
    /// Indices into `attribute_table`, or [`NO_INDEX`].
    pub attributes: Vec<u32>,
    /// Indices into `origin_table`, or [`NO_INDEX`]. Empty if no node has an origin.
    pub origins: Vec<u32>,
    /// Empty before registers are allocated.
    pub registers: Vec<u8>,

    pub inputs: Vec<u32>,
    pub attribute_table: Vec<Attribute>,
    pub details: Vec<Detail>,
    pub origin_table: Vec<Origin>,
    pub assignments: Option<Box<Assignments>>,
    pub header: Header,
    /// The constraint half of the graph state.
    pub constraints: u16,
    /// Whether every node has its final block and position.
    pub scheduled: bool,
    pub symbol_slots: u32,
    pub scope_slots: u32,
    /// The names of ops whose numbers are not fixed.
    pub op_names: Vec<(u16, String)>,
    pub extensions: Vec<Extension>,
}

record! {
    /// What holds for a function as a whole.
    #[derive(Default)]
    pub struct Header {
        pub signature: Signature,
        pub attributes: Attributes,
        pub features: TargetFeatures,
        pub codegen: CodegenFlags,
        /// The symbol slot of the routine that interprets this function's exception tables.
        pub personality: Option<u32>,
        /// How many bytes of no-ops the function begins with, for a tool to patch.
        pub patchable_bytes: u16,
        pub heat: Option<Heat>,
    }

    /// What a profile says about a function.
    #[derive(Copy)]
    pub struct Heat {
        pub calls: u64,
        /// Code that has run this often is hot.
        pub hot_count: u64,
    }

    /// A node's attributes. Its op says what the fields mean.
    #[derive(Copy)]
    pub struct Attribute {
        pub bits: u64,
        pub extra: u32,
        /// A symbol slot, or [`NO_INDEX`].
        pub symbol: u32,
        /// An index into the details, or [`NO_INDEX`].
        pub detail: u32,
    }

    /// A source position.
    #[derive(Copy)]
    pub struct Origin {
        /// A scope slot.
        pub scope: u32,
        /// Relative to the scope's first line.
        pub line: i32,
        pub column: u32,
        /// The origin of the call that this code was inlined at (an earlier entry), or [`NO_INDEX`].
        pub inlined_at: u32,
    }

    /// A plugin's stored component: one value for each node. A column that would hold only 0 is left out, and a build
    /// that does not know its name drops it.
    pub struct Extension {
        pub name: String,
        pub values: Vec<u64>,
    }

    /// Choices about a function's code that its callers need not know.
    #[derive(Copy, Default)]
    pub struct CodegenFlags(u32);
}

bitflags::bitflags! {
    impl CodegenFlags: u32 {
        /// The frame gets a canary if it still holds a buffer, or allocates at run time, after optimization.
        const PROTECT_BUFFERS = 1 << 0;
        /// The same for any stack variable.
        const PROTECT_VARIABLES = 1 << 1;
        /// Functions of other units are called through the global offset table.
        const NO_PLT = 1 << 2;
        /// The body assumes nothing about its callers, nor they about it.
        const NO_IPA = 1 << 3;
        /// The profile has counts for another version of it, or of a function that was inlined into it.
        const STALE_PROFILE = 1 << 4;
        /// Indirect calls and jumps go through a return, whose speculation is trapped.
        const RETPOLINE = 1 << 5;
        /// An `int3` stops straight-line speculation past each return, or past each indirect jump.
        const TRAP_AFTER_RETURN = 1 << 6;
        const TRAP_AFTER_JUMP = 1 << 7;
        /// Before it returns, it clears the registers of these kinds that callers do not rely on.
        const ZERO_GENERAL = 1 << 8;
        const ZERO_VECTOR = 1 << 9;
        /// Of those it clears only the ones that it uses, or only those that carry arguments.
        const ZERO_ONLY_USED = 1 << 10;
        const ZERO_ONLY_ARGUMENTS = 1 << 11;
        /// It calls `__cyg_profile_func_enter` and `__cyg_profile_func_exit`, and so do its inlined copies.
        const TRACE_CALLS = 1 << 12;
        /// The same, but not its inlined copies.
        const TRACE_OWN_CALLS = 1 << 13;
        /// It begins by calling `__cyg_profile_func_enter_bare`.
        const TRACE_ENTRY = 1 << 14;
        /// It begins by calling `mcount`, for `gprof`.
        const CALL_MCOUNT = 1 << 15;
        /// It gets no counters for a profile.
        const NO_PROFILE = 1 << 16;
    }
}

impl CodegenFlags {
    /// The flags that may lead to a canary.
    pub const PROTECTION: CodegenFlags = CodegenFlags::PROTECT_BUFFERS.union(CodegenFlags::PROTECT_VARIABLES);
    /// The flags that a function would lose if it were inlined into one that lacks them.
    pub const HARDENING: CodegenFlags =
        CodegenFlags::RETPOLINE.union(CodegenFlags::ZERO_GENERAL).union(CodegenFlags::ZERO_VECTOR);
}

impl Header {
    /// Whether the function has a canary, or gets one if it needs it.
    pub fn wants_stack_protection(&self) -> bool {
        self.attributes.contains(Attributes::STACK_PROTECTOR) || self.codegen.intersects(CodegenFlags::PROTECTION)
    }
}

impl Heat {
    /// Whether code is hot that runs this many times for each call of the function.
    pub fn is_hot(self, frequency: f32) -> bool {
        self.calls as f32 * frequency >= self.hot_count as f32
    }
}
