//! A function as it is read and as it is compared.

use super::{
    Listing,
    diff::{Form, Shape},
    symbols::Symbols,
};
use crate::ir::GraphView;

/// A function at one moment, which outlives the graph that it was taken from.
#[derive(Clone)]
pub struct View {
    pub listing: Listing,
    pub(super) form: Form,
}

impl View {
    /// The graph as it stands.
    #[cfg(feature = "_internals")]
    pub fn of(graph: &GraphView) -> View {
        let unit = graph.facts().context().unit().clone().into();
        View::with_symbols(graph, &Symbols::new(unit))
    }

    pub(super) fn with_symbols(graph: &GraphView, symbols: &Symbols) -> View {
        View { listing: Listing::of_graph(graph), form: Form::Graph(Shape::new(graph, symbols)) }
    }
}
