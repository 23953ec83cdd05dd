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
mod lookup;
mod reduce;
mod replay;
mod report;
mod selection;
mod symbols;
mod view;

pub use bisect::{Bisection, Culprit};
pub use blame::{Blamed, blame};
pub use command::TestCommand;
pub use history::History;
pub use journal::Step;
pub use lineage::Cause;
pub use listing::Listing;
pub use lookup::{Found, find, find_units};
pub use reduce::reduce;
pub use replay::{Replay, pass_differences};
pub use report::report;
pub use selection::{Selection, demangle};
pub use view::View;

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
