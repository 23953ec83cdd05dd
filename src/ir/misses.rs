//! What a pass has left undone, and why. `firn why` listens for it, and without a listener it costs one test.

use super::{Event, GraphView, NodeId, Subscriptions};

/// What stands in the way of a rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A clause, such as "it is marked noinline".
    Fact(&'static str),
    /// The rewrite would add more instructions than it may.
    Size { added: i64, limit: i64 },
    /// A store, a call or another effect.
    Effect(NodeId),
}

impl GraphView<'_> {
    /// Whether it is worth a search to find out what is in the way.
    #[inline]
    pub fn reports_misses(&self) -> bool {
        self.data.subscriptions.contains(Subscriptions::MISSES)
    }

    /// Says that a node was not `done`, as in "inlined". A loop is named by the branch of its test.
    #[inline]
    pub fn missed(&self, node: NodeId, done: &'static str, obstacle: Obstacle) {
        self.announce(Event::Missed { pass: self.data.gate.pass, node, done, obstacle });
    }
}
