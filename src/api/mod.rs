//! The library's public interface. Each type here wraps one of the compiler's own, so that those are free to change.
//! Only `Op` and `Mode`, whose numbers are fixed, are shared.

mod builder;
mod compiler;
mod effects;
mod error;
mod function_builder;
mod graph;
mod graphs;
mod hook;
mod node_data;
mod pass;
mod plugin;
mod state;
mod store;
mod vocabulary;

pub use builder::{Datum, Symbol, UnitBuilder};
pub use compiler::{Compiler, Options, Unit};
pub use error::{Error, ErrorKind, Result};
#[doc(inline)]
pub use firn_schema::Mode;
pub use function_builder::{FunctionBuilder, Label, Variable};
pub use graph::{Dominance, Graph, Node};
pub use graphs::{Evaluation, FunctionView, Graphs, NodeView};
pub use hook::{Event, Events};
pub use node_data::{NodeData, StoredComponent};
pub use pass::Pass;
pub use plugin::{OpDefinition, Plugin};
pub use state::State;
pub use store::{Difference, DifferenceKind, Store};
pub use vocabulary::{Conversion, Relation, Stage};
