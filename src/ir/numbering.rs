//! Value numbering by hash-consing: one node for each distinct computation.

use hashbrown::HashTable;

use super::{Graph, GraphView, Index, Mode, NodeId, NodeMap, Op, OpFlags, Placement, Reason, RewriteKind, State};

const COMMON_SUBEXPRESSION: Reason = Reason::new("common-subexpression", RewriteKind::Cse);

/// Nodes by the hash that they had when they were entered. An entry that an edit has outdated is merely never found.
#[derive(Default)]
pub(super) struct Values {
    table: HashTable<(u32, NodeId)>,
    /// For each node that simplifying has left alone, its fingerprint at that time.
    settled: NodeMap<u64>,
}

impl Values {
    pub fn clear(&mut self) {
        // Clearing costs time in proportion to capacity, which one huge function must not leave to all the others.
        if self.table.capacity() > 4096 + 16 * self.table.len() {
            self.table = HashTable::new();
        }
        self.table.clear();
        self.settled.clear();
    }
}

/// Spreads a stored hash over the bits that the table looks at.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Adds a word to a hash, whose high half is the good one.
#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl GraphView<'_> {
    /// A hash of a node and, through their own fingerprints, of all the operands below it.
    #[inline]
    fn fingerprint(&self, node: NodeId) -> u64 {
        let block = if self.is_pinned(node) { self.block(node).index() as u64 } else { 0 };
        let own =
            mix(1 << 63 | block << 16 | u64::from((self.state() & State::CONSTRAINTS).bits()), self.attr(node).bits);
        self.inputs(node).fold(own, |hash, input| {
            let below = if self.mode(input) == Mode::Memory { 0 } else { self.data.values.settled[input] };
            mix(mix(hash, input.index() as u64), below)
        })
    }

    /// Whether a node has neither an effect nor an identity.
    fn is_numbered(&self, node: NodeId) -> bool {
        let op = self.op(node);
        self.placement() != Placement::Scheduled
            && (op == Op::PHI || op == Op::CONFIRM || self.reads_only(node) || !self.is_pinned(node))
    }

    #[inline(always)]
    fn hash_of(&self, node: NodeId, block: Option<NodeId>) -> u32 {
        let kind = u64::from(self.op(node).0) << 8 | self.mode(node) as u64;
        let mut hash = mix(0, (block.map_or(0, Index::index) as u64) << 32 | kind);
        if self.info(node).compare.is_none() {
            let attr = self.attr(node);
            let tables =
                (attr.symbol.map_or(0, Index::index) as u64) << 32 | attr.detail.map_or(0, Index::index) as u64;
            hash = mix(mix(hash, attr.bits), tables);
        }
        if self.has(node, OpFlags::COMMUTATIVE) {
            let (a, b) = (self.operand(node, 0).index() as u64, self.operand(node, 1).index() as u64);
            hash = mix(hash, a.min(b) << 32 | a.max(b));
        } else {
            for input in self.inputs(node) {
                hash = mix(hash, input.index() as u64);
            }
        }
        (mix(hash, 0) >> 32) as u32
    }

    fn computes_same(&self, node: NodeId, other: NodeId) -> bool {
        let info = self.info(node);
        let (attr, other_attr) = (self.attr(node), self.attr(other));
        self.op(other) == info.op
            && self.mode(other) == self.mode(node)
            && info.compare.map_or(attr == other_attr, |compare| compare(attr, other_attr))
            && (self.inputs(node).eq(self.inputs(other))
                || info.flags.contains(OpFlags::COMMUTATIVE) && self.inputs(node).eq(self.inputs(other).rev()))
    }
}

impl Graph<'_> {
    /// Forgets which nodes are known, so that the next of each kind to be simplified stands for the rest.
    pub fn forget_values(&mut self) {
        self.view.data.values.clear();
    }

    /// [`Graph::simplify`], unless that has left the node alone before and nothing that rules can see has changed since.
    /// Operands must be visited first. It is not for phis, which also depend on their block's edges.
    #[inline]
    pub fn simplify_if_changed(&mut self, node: NodeId) {
        let (fingerprint, swaps) = (self.fingerprint(node), self.view.data.swaps);
        if self.view.data.values.settled[node] != fingerprint && self.simplify(node) == node {
            self.view.data.values.settled[node] =
                if self.view.data.swaps == swaps { fingerprint } else { self.fingerprint(node) };
        }
    }

    /// An earlier node that computes the same, now with only the facts that hold for both. Without one, this node is
    /// remembered for later ones.
    pub(super) fn equal_node(&mut self, node: NodeId) -> Option<NodeId> {
        let constant = self.has(node, OpFlags::CONSTLIKE);
        if !(constant || self.registry.numbers_values && self.is_numbered(node)) {
            return None;
        }
        let block =
            (!constant && (self.placement() != Placement::Floating || self.is_pinned(node))).then(|| self.block(node));
        let hash = self.hash_of(node, block);
        let is_equal = |&(other_hash, other): &(u32, NodeId)| {
            other_hash == hash
                && (other == node
                    || self.computes_same(node, other) && block.is_none_or(|block| block == self.block(other)))
        };
        match self.view.data.values.table.find(widen(hash), is_equal) {
            Some(&(_, equal)) if equal == node => None,
            Some(&(_, equal)) => (constant || self.allows(COMMON_SUBEXPRESSION)).then(|| {
                self.set_flags(equal, self.flags(equal) & self.flags(node));
                if !self.assignments().is_empty() {
                    self.merge_origins(equal, node);
                }
                equal
            }),
            None => {
                self.view.data.values.table.insert_unique(widen(hash), (hash, node), |&(hash, _)| widen(hash));
                None
            }
        }
    }
}
