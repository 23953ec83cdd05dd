//! Takes functions through the stages.
//!
//! A [`worker::Worker`] runs one stage of the [`table`] on one function. Above it, `driver` runs a stage on a whole
//! unit, `cache` and `stored` skip what a store already has, and [`Compiler`] is the way in.

mod additions;
pub mod archive;
mod cache;
mod call_graph;
mod compiler;
mod dependencies;
mod driver;
mod error;
mod explain;
pub mod frontend;
pub mod hooks;
mod input;
pub mod jobserver;
mod linking;
mod options;
mod output;
pub mod program;
mod reach;
mod report;
mod request;
mod schedule;
mod state;
mod stepping;
mod stored;
mod subprocess;
mod summary;
pub mod table;
mod unit_facts;
mod verifier;
mod warnings;
mod whole_unit;
pub mod worker;

pub use additions::{Additions, Preparation, SharedAdditions, StoredColumn};
pub use cache::fingerprint;
pub use compiler::{Compiler, STACK_SIZE};
pub use driver::JobObserver;
pub use error::{CompileError, isolate, report_panics_as_failures};
pub use input::Input;
pub use options::{OptionError, Options};
pub use output::write_file;
pub use reach::{keep_emitted, possible_names};
pub use report::{Instruments, Miss, Report};
pub use request::{Emit, Request, check_run_name, new_run, new_unit};
pub use state::{Functions, Member, UnitState};
pub use stored::{Assignment, Completion};
