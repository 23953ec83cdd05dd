//! Node attributes that are too large for a column.

use crate::{Mode, Signature};

record! {
    /// An entry of a function's table of details. Equal details share one entry.
    pub enum Detail {
        /// The bits of a constant, or a lane list, wider than 64 bits.
        Wide(u128),
        Signature(Signature),
        /// A Switch's cases, sorted and disjoint. Other values take successor 0.
        Cases(Vec<Case>),
        /// A type-based alias class as the path from the root of its type tree, each step a hash of the type's name.
        /// Two accesses may overlap if their roots differ or one path is a prefix of the other.
        AliasClass(Vec<u64>),
        Assembly(InlineAssembly),
        Handler(Handler),
        /// A name: of a target intrinsic, or of a type or field.
        Name(String),
        /// Numbers whose meaning belongs to the node's op.
        Words(Vec<u32>),
    }

    /// The values `low..=high`, compared without sign, lead to the Switch's Proj numbered `successor`.
    #[derive(Copy)]
    pub struct Case {
        pub low: u64,
        pub high: u64,
        pub successor: u32,
        /// How many of a million values a profile has seen here. It is 0 for every case if that is unknown.
        pub chance: u32,
    }

    /// What an exception edge catches.
    #[derive(Default)]
    pub struct Handler {
        pub clauses: Vec<Clause>,
        /// The edge is taken even if no clause matches.
        pub cleanup: bool,
    }

    /// One clause of a landing pad. Types are symbol slots.
    pub enum Clause {
        /// `None` catches everything.
        Catch(Option<u32>),
        /// Matches exceptions of any type but these.
        Filter(Vec<u32>),
    }

    /// An inline assembly statement with LLVM's `$N` and `${N:m}` operand syntax.
    #[derive(Default)]
    pub struct InlineAssembly {
        pub template: String,
        /// In template order. The node's inputs and results follow the same order.
        pub operands: Vec<AssemblyOperand>,
        /// Register names without `%`, and `memory`.
        pub clobbers: Vec<String>,
        pub has_side_effects: bool,
        pub intel_syntax: bool,
    }

    /// One constraint of an inline assembly statement.
    pub struct AssemblyOperand {
        pub role: OperandRole,
        /// The constraint without its `=`, `&` and `*`: `r`, `rm`, `{ax}`, `0`.
        pub constraint: String,
        /// For an operand in memory, the mode of its address.
        pub mode: Mode,
    }

    /// How an operand reaches an inline assembly statement.
    #[derive(Copy)]
    pub enum OperandRole {
        /// A result of the node.
        Output,
        /// A result that is written before every input has been read.
        EarlyOutput,
        /// An input of the node.
        Input,
        /// An input of the node that holds the address of the operand.
        Indirect,
        /// A target of `asm goto`.
        Label,
    }
}

impl Detail {
    /// Visits each symbol slot that this detail names.
    pub fn slots_mut(&mut self, mut visit: impl FnMut(&mut u32)) {
        let Detail::Handler(handler) = self else { return };
        for clause in &mut handler.clauses {
            match clause {
                Clause::Catch(slot) => slot.iter_mut().for_each(&mut visit),
                Clause::Filter(slots) => slots.iter_mut().for_each(&mut visit),
            }
        }
    }
}
