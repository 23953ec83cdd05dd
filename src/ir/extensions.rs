//! A snapshot's named extension columns, on their way to and from a plugin's components. The graph only hands them
//! over: a column that nobody takes is dropped with the function.

use firn_schema::{ArchivedFunction, Extension, unarchive};

use super::{Appended, Cfg, Graph, NodeId, NodeMap};

/// The columns that came with snapshots and have not been taken, each with the nodes that it is about.
pub(super) type Arrivals = Vec<(Appended, Extension)>;

impl Graph<'_> {
    #[cold]
    pub(super) fn receive_extensions(&mut self, function: &ArchivedFunction, nodes: Appended) {
        self.data.arrivals.extend(function.extensions.iter().map(|column| (nodes, unarchive(column))));
    }

    /// The values that have come in columns of this name since the last call, other than 0.
    pub fn take_extension(&mut self, name: &str) -> impl Iterator<Item = (NodeId, u64)> {
        let columns = self.data.arrivals.extract_if(.., move |(_, column)| column.name == name);
        columns.flat_map(|(nodes, column)| nodes.nodes().zip(column.values)).filter(|&(_, value)| value != 0)
    }

    /// A column for the snapshot that was just made with these blocks, unless it would hold only 0.
    pub fn extension(&self, cfg: &Cfg, name: &str, values: &NodeMap<u64>) -> Option<Extension> {
        let values = Vec::from_iter(self.snapshot_order(cfg).into_iter().map(|node| values[node]));
        values.iter().any(|&value| value != 0).then(|| Extension { name: name.into(), values })
    }
}
