//! The library's public interface: what is particular to it, and the compiler's own types that it shares.

mod builder;
mod compiler;
mod components;
mod error;
mod function_builder;
mod graphs;
mod hook;
mod pass;
mod plugin;
mod store;
mod unit_access;

pub use builder::{Datum, Symbol, UnitBuilder};
pub use compiler::{Compiler, Options, Unit};
pub use components::StoredComponent;
pub use error::{Error, ErrorKind, Result};
pub use firn_schema::Mode;
pub use function_builder::{FunctionBuilder, Label};
pub use graphs::{Evaluation, FunctionView, Graphs, NodeView};
pub use hook::{Event, Events};
pub use plugin::{OpDefinition, Plugin};
pub use store::{Difference, DifferenceKind, Store};
pub use unit_access::Callee;

pub use crate::{
    analysis::{loops::LoopMembership, node_data::NodeData},
    editor::{Clones, Dominance, Editor as Graph, Point, Relation, Variable},
    ir::{Conversion, NodeId as Node, PassOption, State},
    pipeline::table::Stage,
};
pub use pass::Pass;
