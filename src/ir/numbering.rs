//! Value numbering by hash-consing: one node for each distinct computation.

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::{Graph, Index, Mode, NodeId, NodeMap, Op, OpFlags, Placement, Reason, RewriteKind, State};

const COMMON_SUBEXPRESSION: Reason = Reason::new("common-subexpression", RewriteKind::Cse);

/// Nodes by the hash that they had when they were entered. An entry that an edit has outdated is merely never found.
#[derive(Default)]
pub(super) struct Values {
    table: HashTable<(u32, NodeId)>,
    hasher: DefaultHashBuilder,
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

impl Graph<'_> {
    /// Forgets which nodes are known, so that the next of each kind to be simplified stands for the rest.
    pub fn forget_values(&mut self) {
        self.data.values.clear();
    }

    /// [`Graph::simplify`], unless that has left the node alone before and nothing that rules can see has changed since.
    /// Operands must be visited first. It is not for phis, which also depend on their block's edges.
    #[inline]
    pub fn simplify_if_changed(&mut self, node: NodeId) {
        if self.data.values.settled[node] != self.fingerprint(node) && self.simplify(node) == node {
            self.data.values.settled[node] = self.fingerprint(node);
        }
    }

    /// A hash of a node and, through their own fingerprints, of all the operands below it.
    #[inline]
    fn fingerprint(&self, node: NodeId) -> u64 {
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let block = if self.is_pinned(node) { self.block(node).index() as u64 } else { 0 };
        let own =
            mix(1 << 63 | block << 16 | u64::from((self.state() & State::CONSTRAINTS).bits()), self.attr(node).bits);
        self.inputs(node).fold(own, |hash, input| {
            let below = if self.mode(input) == Mode::Memory { 0 } else { self.data.values.settled[input] };
            mix(mix(hash, input.index() as u64), below)
        })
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
        let found = self.data.values.table.find(widen(hash), |&(other_hash, other)| {
            other_hash == hash
                && self.computes_same(node, other)
                && block.is_none_or(|block| block == self.block(other))
        });
        match found {
            Some(&(_, equal)) if equal == node => None,
            Some(&(_, equal)) => (constant || self.allows(COMMON_SUBEXPRESSION)).then(|| {
                self.set_flags(equal, self.flags(equal) & self.flags(node));
                equal
            }),
            None => {
                self.data.values.table.insert_unique(widen(hash), (hash, node), |&(hash, _)| widen(hash));
                None
            }
        }
    }

    /// Whether a node has neither an effect nor an identity.
    fn is_numbered(&self, node: NodeId) -> bool {
        let op = self.op(node);
        self.placement() != Placement::Scheduled
            && (op == Op::PHI || op == Op::CONFIRM || self.reads_only(node) || !self.is_pinned(node))
    }

    fn hash_of(&self, node: NodeId, block: Option<NodeId>) -> u32 {
        let info = self.info(node);
        let mut hasher = self.data.values.hasher.build_hasher();
        (info.op, self.mode(node) as u8, block.map_or(0, Index::index) as u32).hash(&mut hasher);
        if info.compare.is_none() {
            let attr = self.attr(node);
            (attr.bits, attr.symbol.map_or(0, Index::index) as u32, attr.detail.map_or(0, Index::index) as u32)
                .hash(&mut hasher);
        }
        if info.flags.contains(OpFlags::COMMUTATIVE) {
            let (a, b) = (self.operand(node, 0).index() as u32, self.operand(node, 1).index() as u32);
            (a.min(b), a.max(b)).hash(&mut hasher);
        } else {
            self.inputs(node).for_each(|input| input.hash(&mut hasher));
        }
        hasher.finish() as u32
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
