//! Records on their way into a store, or from one store to another.

use crate::{Digest, Memo, Run, RunUnit};

/// The first bytes of a pack. The format version follows as four little-endian bytes.
pub const PACK_MAGIC: [u8; 8] = *b"FIRNPACK";

record! {
    /// A part of a pack. Whatever a record names is in the same frame or an earlier one.
    #[derive(Default)]
    pub struct Frame {
        pub snapshots: Vec<Vec<u8>>,
        pub memos: Vec<(Digest, Memo)>,
        pub runs: Vec<Run>,
        /// Each with the name of its run.
        pub units: Vec<(String, RunUnit)>,
    }
}
