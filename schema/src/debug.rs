//! Debug information: what a unit says about its source, and where a function keeps the source's variables.

use crate::SymbolId;

record! {
    /// The source files and scopes that origins refer to, and the types and variables in them.
    #[derive(Default)]
    pub struct DebugInfo {
        pub directory: String,
        /// The first is the unit's main file.
        pub files: Vec<String>,
        /// A `DW_LANG_` code.
        pub language: u16,
        pub scopes: Vec<Scope>,
        /// Whether DWARF 4 is wanted, and not 5.
        pub is_version_4: bool,
        /// The `.dwo` file that is to hold the entries, if the object is written as split DWARF.
        pub split_file: Option<String>,
        /// Empty if no more is known of the scopes than their names and lines.
        pub entries: Vec<DebugEntry>,
        /// The entry of each scope.
        pub scope_entries: Vec<u32>,
        /// The entries that are written even if no code leads to them.
        pub roots: Vec<u32>,
    }

    /// What a function names by a scope slot: a source function, a block of one, the part of either that is in another
    /// file, or a local variable. A block has its function's names and line.
    pub struct Scope {
        pub name: String,
        pub linkage_name: Option<String>,
        pub file: u32,
        pub line: u32,
    }

    /// A DWARF debugging information entry, without what depends on the code.
    #[derive(Default)]
    pub struct DebugEntry {
        /// A `DW_TAG_` code.
        pub tag: u16,
        pub parent: Option<u32>,
        /// The children that are written whenever it is, in order. Others are written if something refers to them.
        pub children: Vec<u32>,
        /// By `DW_AT_` code.
        pub attributes: Vec<(u16, DebugValue)>,
        /// The size of a type in bytes, or 0 if it is that of the type that it refers to.
        pub size: u32,
    }

    /// The value of a DWARF attribute.
    pub enum DebugValue {
        Flag,
        Unsigned(u64),
        Signed(i64),
        Text(String),
        /// An index into [`DebugInfo::files`].
        File(u32),
        /// An index into [`DebugInfo::entries`].
        Entry(u32),
        /// The place of a variable, if the object defines it.
        Symbol(SymbolId),
        /// An encoded DWARF expression.
        Expression(Vec<u8>),
    }

    /// What a function's source variables hold at each of its origins.
    #[derive(Default)]
    pub struct Assignments {
        pub table: Vec<Assignment>,
        /// For each origin, the last assignment before it.
        pub of_origins: Vec<Option<u32>>,
    }

    /// From here on, some bytes of a source variable have this value.
    pub struct Assignment {
        /// The assignment before it, to any variable. In a snapshot it is an earlier entry.
        pub previous: Option<u32>,
        /// A scope slot.
        pub variable: u32,
        /// The origin of the call that the variable's function was inlined at.
        pub inlined_at: Option<u32>,
        pub offset: u32,
        pub size: u32,
        pub value: AssignedValue,
        pub derivation: Derivation,
    }

    /// What an assignment starts from. A variable whose value is `Gone` reads as optimized out.
    #[derive(Copy)]
    pub enum AssignedValue {
        Gone,
        Constant(u64),
        Node(u32),
        /// A parameter of the function that nothing uses.
        Parameter(u32),
    }

    /// How a debugger gets from a value to a variable.
    #[derive(Default)]
    pub struct Derivation {
        pub steps: Vec<DebugStep>,
        /// The steps give the variable's address, and not its value.
        pub is_address: bool,
    }

    /// An operation on 64 bits.
    #[derive(Copy)]
    pub enum DebugStep {
        Add(u64),
        Multiply(u64),
        And(u64),
        Or(u64),
        Xor(u64),
        ShiftRight(u8),
        /// From this many bits.
        SignExtend(u8),
        Load,
    }

    /// Where one instance of a variable is in a function's code.
    pub struct VariableLocations {
        /// A scope slot.
        pub variable: u32,
        /// An index into the code's origins.
        pub inlined_at: Option<u32>,
        /// Sorted and disjoint.
        pub ranges: Vec<LocationRange>,
    }

    /// A stretch of code throughout which a variable is in the same places.
    pub struct LocationRange {
        pub start: CodePoint,
        pub end: CodePoint,
        /// Sorted and disjoint.
        pub pieces: Vec<LocationPiece>,
    }

    /// The start of an instruction, or its second byte. A debugger looks within a call to find the caller's variables.
    #[derive(Copy, PartialOrd, Ord)]
    pub struct CodePoint {
        pub offset: u32,
        pub is_within: bool,
    }

    /// Where some bytes of a variable are.
    pub struct LocationPiece {
        pub offset: u32,
        pub size: u32,
        pub value: MachineValue,
        pub derivation: Derivation,
    }

    /// A value that a debugger can find. Registers have DWARF's numbers.
    #[derive(Copy)]
    pub enum MachineValue {
        Constant(u64),
        Register(u8),
        /// What a register held when the function was entered.
        OnEntry(u8),
        /// The frame's address plus this much.
        Frame(i32),
        /// The stack pointer plus this much, in a frame that is realigned.
        Stack(i32),
    }

    /// A call, for a debugger that looks for the values with which the callee was entered.
    pub struct DebugCall {
        /// The offset that it returns to.
        pub end: u32,
        /// A symbol slot.
        pub callee: u32,
        /// For some of the argument registers, a value that outlives the call.
        pub arguments: Vec<(u8, MachineValue, Vec<DebugStep>)>,
    }
}
