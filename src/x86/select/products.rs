//! Products of which both halves are needed, as in hashing and in arithmetic on long numbers. One instruction gives both.

use hashbrown::HashMap;

use super::Selector;
use crate::{
    ir::{GraphView, Index, NodeId, Op},
    x86::ops,
};

/// For each high half that has its low half in the same block, and for that one, the other.
pub fn pair_halves(graph: &GraphView, live: &[NodeId]) -> HashMap<NodeId, NodeId> {
    let mut pairs = HashMap::new();
    if !graph.may_contain(Op::MUL_HIGH) && !graph.may_contain(Op::UMUL_HIGH) {
        return pairs;
    }
    let key = |node| {
        let (left, right) = (graph.input(node, 0).index(), graph.input(node, 1).index());
        (graph.block(node), left.min(right), left.max(right))
    };
    let highs = live.iter().copied().filter(|&node| matches!(graph.op(node), Op::MUL_HIGH | Op::UMUL_HIGH));
    let mut highs: HashMap<_, _> = highs.filter(|&it| graph.mode(it).bits() >= 32).map(|it| (key(it), it)).collect();
    for &low in live.iter().filter(|&&node| graph.op(node) == Op::MUL) {
        pairs.extend(highs.remove(&key(low)).into_iter().flat_map(|high| [(low, high), (high, low)]));
    }
    pairs
}

impl Selector<'_, '_> {
    /// Whichever half comes first in the block stands for both.
    pub(super) fn whole_product(&mut self, node: NodeId) {
        let other = self.other_halves[&node];
        if !self.passed.contains(other) {
            self.needed.insert(other);
            return;
        }
        let halves @ [_, high] = if self.graph.op(node) == Op::MUL { [node, other] } else { [other, node] };
        let op = if self.graph.op(high) == Op::MUL_HIGH { ops::MUL_WIDE } else { ops::UMUL_WIDE };
        halves.into_iter().zip(self.double_width(op, node)).for_each(|(half, selected)| self.define(half, selected));
    }
}
