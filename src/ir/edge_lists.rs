//! The edges of many nodes at once, as flat lists.

use super::{GraphView, NodeId, NodeMap};

impl GraphView<'_> {
    /// The inputs of all these nodes in one list, not looked through Ids.
    pub(super) fn raw_inputs_of(&self, users: &[NodeId]) -> Vec<NodeId> {
        // Copying too many and writing over the rest spares the processor a guess at each node's count.
        const STRIDE: usize = 4;
        let total: usize = users.iter().map(|&user| self.input_count(user)).sum();
        let (mut inputs, mut end) = (vec![self.entry(); total + STRIDE], 0);
        for &user in users {
            let run = self.nodes.row(user).inputs.edges();
            let mut copy = |run: &[NodeId]| inputs[end..end + run.len()].copy_from_slice(run);
            match self.data.edges[run.start..].first_chunk::<STRIDE>() {
                Some(stride) if run.len() <= STRIDE => copy(stride),
                _ => copy(&self.data.edges[run.clone()]),
            }
            end += run.len();
        }
        inputs.truncate(total);
        inputs
    }

    /// For each node, how many inputs of these nodes it is.
    pub fn use_counts(&self, users: &[NodeId]) -> NodeMap<u32> {
        let mut counts = NodeMap::filled(self.id_count(), 0);
        self.raw_inputs_of(users).into_iter().for_each(|input| counts[self.resolve(input)] += 1);
        counts
    }
}
