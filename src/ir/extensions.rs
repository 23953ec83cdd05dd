//! A snapshot's named extension columns, on their way to and from a plugin's components. The graph only hands them
//! over: a column that nobody takes is dropped with the function.

use firn_schema::{Extension, Function};
use hashbrown::HashMap;

use super::{Appended, Body, Cfg, Graph, GraphView, NodeId, snapshot_of};

/// The name of a column that text and `diff` show begins with this.
pub const SHOWN: char = '#';

/// By name, the values other than 0 that came with snapshots or text and have not been taken.
pub(super) type Arrivals = std::collections::BTreeMap<String, HashMap<NodeId, u64>>;

impl GraphView<'_> {
    /// A node's values in the columns that are shown, by name.
    pub fn shown_extensions(&self, node: NodeId) -> impl Iterator<Item = (&str, u64)> {
        let shown = self.data.arrivals.iter().filter(|(name, _)| name.starts_with(SHOWN));
        shown.filter_map(move |(name, values)| Some((name.as_str(), *values.get(&node)?)))
    }

    /// A column for the snapshot that was just made with these blocks, unless it would hold only 0.
    pub fn extension(&self, cfg: &Cfg, name: &str, value: impl Fn(NodeId) -> u64) -> Option<Extension> {
        let values = Vec::from_iter(self.snapshot_order(cfg).into_iter().map(value));
        values.iter().any(|&value| value != 0).then(|| Extension { name: name.into(), values })
    }
}

impl Graph<'_> {
    #[cold]
    pub(super) fn receive_extensions(&mut self, function: &Function, nodes: Appended) {
        for column in function.extensions.iter() {
            for (node, value) in nodes.nodes().zip(column.values.iter()) {
                self.set_extension(&column.name, node, *value);
            }
        }
    }

    /// Gives a node its value in a column.
    pub fn set_extension(&mut self, name: &str, node: NodeId, value: u64) {
        if value != 0 {
            self.view.data.arrivals.entry(name.into()).or_default().insert(node, value);
        }
    }

    /// The values that have come in columns of this name since the last call.
    pub fn take_extension(&mut self, name: &str) -> HashMap<NodeId, u64> {
        self.view.data.arrivals.remove(name).unwrap_or_default()
    }

    /// [`Graph::freeze`] for a graph that was parsed, whose columns nobody has taken.
    pub fn freeze_with_shown_columns(&mut self) -> Body {
        let mut cfg = Cfg::default();
        let (mut function, slots) = self.freeze_with(&mut cfg);
        for (name, values) in &self.view.data.arrivals {
            function.extensions.extend(self.extension(&cfg, name, |node| values.get(&node).copied().unwrap_or(0)));
        }
        let bindings = self.facts().bindings(&slots).expect("every slot was bound as it was used");
        Body { snapshot: snapshot_of(function), bindings }
    }
}
