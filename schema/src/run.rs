//! A named compilation of a corpus: its units, their options and how far each has come.

use crate::{Artifacts, Digest};

record! {
    /// The head of a run. Its units are records of their own, so that finishing one does not rewrite the others.
    pub struct Run {
        pub name: String,
        /// When it was last started, in seconds since 1970.
        pub started: u64,
        /// The last stage that was asked for, counting `import` as 0.
        pub until: u8,
        /// No user has named it, so a store that is over its size limit may drop it. The store sets this.
        pub is_automatic: bool,
    }

    /// One unit of a run.
    pub struct RunUnit {
        /// Its path below the folder that was given.
        pub name: String,
        pub source: Source,
        pub settings: Settings,
        /// The fingerprint of the build of Firn that worked on it last.
        pub compiler: Digest,
        pub artifacts: Artifacts,
        /// One for each finished stage.
        pub efforts: Vec<Effort>,
        pub failure: Option<Failure>,
    }

    /// Where a unit came from. Only a unit that was never imported needs it to go on.
    #[derive(Default)]
    pub struct Source {
        pub path: Vec<u8>,
        pub size: u64,
        /// In nanoseconds since 1970.
        pub modified: u64,
        /// For C and C++, where the front end runs and with which arguments.
        pub directory: Vec<u8>,
        pub arguments: Vec<String>,
    }

    /// The options that decide a unit's output, as the command line spells them.
    #[derive(Default)]
    pub struct Settings {
        pub level: u8,
        pub disabled: Vec<String>,
        /// `PASS.OPTION=VALUE`.
        pub assignments: Vec<String>,
        pub object: ObjectFlags,
        pub profiling: Profiling,
    }

    /// What a compilation does about profiles. A folder is an absolute path.
    #[derive(Default)]
    pub enum Profiling {
        #[default]
        Off,
        /// The program counts what it does, and adds that to a file in the folder when it exits.
        Generate { folder: Vec<u8>, update: CounterUpdate },
        /// The counts in the folder guide optimization.
        Use { folder: Vec<u8> },
    }

    /// How an instrumented program adds to its counters.
    #[derive(Copy, Default)]
    pub enum CounterUpdate {
        /// Atomically from the time that the process has a second thread.
        #[default]
        Adaptive,
        Single,
        Atomic,
    }

    /// The choices that change an object file but none of its instructions.
    #[derive(Copy, Default)]
    pub struct ObjectFlags(u16);

    /// What a stage took when the unit was last worked on.
    #[derive(Copy, Default)]
    pub struct Effort {
        pub computed: u32,
        pub reused: u32,
        pub microseconds: u64,
    }

    /// Why a unit has no object.
    pub struct Failure {
        pub kind: FailureKind,
        /// One line without names or positions, so that failures can be grouped by it.
        pub cause: String,
        pub message: String,
    }

    /// Whose fault a failure is.
    #[derive(Copy, PartialOrd, Ord)]
    pub enum FailureKind {
        /// The input is unreadable, malformed or unsupported.
        Input,
        /// A time or size limit was passed.
        Limit,
        /// The compiler panicked or broke one of its own invariants.
        Internal,
        /// A tool, a file or the store let the compiler down.
        Environment,
    }
}

bitflags::bitflags! {
    impl ObjectFlags: u16 {
        /// Each function gets a section of its own.
        const FUNCTION_SECTIONS = 1 << 0;
        /// A variable that starts as zeros takes room in the file, and is not in `.bss`.
        const ZEROS_IN_DATA = 1 << 1;
        /// The object does not name its compiler.
        const NO_IDENT = 1 << 2;
        /// The debug sections are compressed with zlib.
        const COMPRESSED_DEBUG = 1 << 3;
        /// A unit that names a `.dwo` file has its debug entries in sections for that file.
        const SPLIT_DEBUG = 1 << 4;
        /// Each variable gets a section of its own.
        const DATA_SECTIONS = 1 << 8;
    }
}
