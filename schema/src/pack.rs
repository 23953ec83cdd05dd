//! Records on their way into a store, or from one store to another.

use crate::{Digest, Memo, Run, RunUnit};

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
