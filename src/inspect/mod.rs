//! Seeing what the compiler did: differences between stored runs, where a node came from, and which rewrite is wrong.

mod bisect;
mod blame;
mod command;
pub mod diff;
pub mod draw;
mod history;
mod journal;
mod lineage;
mod listing;
mod locate;
mod lookup;
mod reduce;
mod replay;
mod report;
mod search;
mod selection;
mod source;
mod symbols;
mod view;
mod why;

pub use bisect::{Bisection, Budget, Culprit};
pub use blame::{Blamed, blame};
pub use command::TestCommand;
pub use history::History;
pub use journal::Step;
pub use lineage::Cause;
pub use listing::Listing;
pub use lookup::{Found, find, find_all, find_survivors, find_units};
pub use reduce::{Program, reduce};
pub use replay::{PassDifference, Replay, pass_differences};
pub use report::report;
pub use search::{Match, search, twins};
pub use selection::{Selection, demangle};
pub use view::View;
pub use why::{Note, why};

use crate::pipeline::{CompileError, OptionError};

/// Why a question about the compiler's work has no answer.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error("{0}")]
    NotFound(String),
    #[error(
        "`{0}` was compiled by another build of Firn, whose passes this one cannot replay; \
         compile it again with this build"
    )]
    OtherBuild(String),
    #[error(
        "replaying {stage} does not give the stored `{function}`; \
         a run that was started with --from, or resumed with other options, replays only from there on"
    )]
    NotReproduced { stage: &'static str, function: String },
    #[error("{0}")]
    Unsuitable(String),
    /// The user's test fails where it must not, so its output is worth showing.
    #[error("{0}")]
    FailsAtOnce(String),
    #[error("cannot go on testing: {0}")]
    Test(#[from] std::io::Error),
    #[error(transparent)]
    Options(#[from] OptionError),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Store(#[from] firn_store::Error),
}

type Result<T> = std::result::Result<T, InspectError>;
