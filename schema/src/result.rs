//! What stages leave behind: for one function, and for a whole unit.

use std::fmt;

use crate::{Bindings, SymbolId};

record! {
    /// The first 160 bits of a BLAKE3 hash: the address of a snapshot, or the key of a result.
    #[derive(Copy, PartialOrd, Ord)]
    pub struct Digest(pub [u8; 20]);

    /// What is remembered under a key.
    pub enum Memo {
        /// A stage ran on a function. There is one outcome for each unit context that it was seen in.
        Function(Vec<Outcome>),
        /// A stage ran on a whole unit.
        Stage(FinishedStage),
        /// A unit's code was put together as an object file.
        Object(Digest),
        /// Facts about the whole unit were derived from a manifest. Only the build that wrote them can read them.
        Facts { manifest: Digest, facts: Vec<u8> },
    }

    /// Memos that were committed together. They share a record, since each alone would hardly compress.
    pub struct MemoGroup {
        /// When they were made or last used, in milliseconds since 1970.
        pub used: u64,
        pub memos: Vec<Memo>,
    }

    /// One run of a stage on a function. It holds wherever its queries get the same answers.
    pub struct Outcome {
        pub output: Digest,
        /// What the stage asked about the rest of the unit and was told, and how often each rule fired. Only the build
        /// that wrote it can read it.
        pub notes: Vec<u8>,
    }

    /// How often a rule fired in a pass.
    pub struct Counter {
        pub pass: String,
        pub rule: String,
        /// The rule's family.
        pub kind: String,
        pub count: u64,
    }

    /// How far a unit has come.
    #[derive(Default)]
    pub struct Artifacts {
        /// One for each finished stage, in order.
        pub stages: Vec<FinishedStage>,
        /// The ELF object, once every stage is finished.
        pub object: Option<Digest>,
    }

    /// A stage that all of a unit's functions have been through.
    #[derive(Copy)]
    pub struct FinishedStage {
        /// The address of a [`Manifest`].
        pub manifest: Digest,
        pub functions: u32,
    }

    /// A unit after a stage: everything that the next stage starts from.
    pub struct Manifest {
        /// The address of a [`Unit`](crate::Unit).
        pub unit: Digest,
        pub functions: Vec<ManifestEntry>,
        /// Summed over the functions, and sorted.
        pub counters: Vec<Counter>,
        /// The work of each pass that ran, summed over the functions. It depends on the input and the build alone.
        pub work: Vec<(String, u64)>,
    }

    /// One function of a [`Manifest`].
    pub struct ManifestEntry {
        pub symbol: SymbolId,
        /// The address of a [`Function`](crate::Function) or, after `emit`, of a [`Code`](crate::Code).
        pub snapshot: Digest,
        pub bindings: Bindings,
        /// The work of all passes on it.
        pub work: u32,
    }
}

impl Digest {
    /// The address of these bytes.
    pub fn of(bytes: &[u8]) -> Digest {
        blake3::hash(bytes).into()
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Digest {
        Digest(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
