//! What the source promises about values: `llvm.assume`, ranges and non-null loads. Each becomes a Confirm.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Datum, Translator};
use crate::{
    import::{
        body::{BlockNumber, Instruction, Parameter},
        types::Type,
    },
    ir::{
        Binary, Mode, NewNode, NodeFlags, NodeId, Op, Relation,
        values::{
            conditions::{Condition, confirms, plain},
            interval::Interval,
            known_bits::is_word,
        },
    },
};

/// How many assumptions about one value are remembered, and how many parts one may have.
const MAX_ASSUMPTIONS: usize = 4;

/// For a value, its latest Confirms, each with the block from which on it holds.
pub type Assumptions = HashMap<NodeId, SmallVec<[(BlockNumber, NodeId); MAX_ASSUMPTIONS]>>;

impl Translator<'_, '_> {
    /// A value under the name that carries what has been assumed on the way here.
    pub(super) fn as_assumed(&self, value: NodeId) -> NodeId {
        let names = self.assumptions.get(&plain(self.graph, value)).map_or(&[][..], |names| names);
        let name = names.iter().rfind(|&&(from, _)| self.flow.dominates(from, self.block));
        name.map_or(value, |&(_, name)| self.graph.resolve(name))
    }

    pub(super) fn assume(&mut self, condition: NodeId) {
        if self.blocks.merges_indirect_branches() {
            return;
        }
        let mut pending: SmallVec<[NodeId; MAX_ASSUMPTIONS]> = smallvec::smallvec![condition];
        for _ in 0..2 * MAX_ASSUMPTIONS {
            let Some(part) = pending.pop() else { break };
            match self.graph.op(part) {
                Op::AND => pending.extend(self.graph.inputs(part)),
                Op::CMP => self.assume_comparison(Condition::of_boolean(self.graph, part, true)),
                _ => {}
            }
        }
    }

    fn assume_comparison(&mut self, condition: Condition) {
        let known = self.as_assumed(condition.subject());
        if !is_word(self.graph.mode(known)) || confirms(self.graph, known).count() >= MAX_ASSUMPTIONS {
            return;
        }
        let name = match condition {
            Condition::Within(_, interval) => self.confirm_within(known, interval),
            Condition::Relates(relation, Binary { right, .. }) => self.confirm(known, relation, right),
        };
        let names = self.assumptions.entry(plain(self.graph, known)).or_default();
        if names.len() == MAX_ASSUMPTIONS {
            names.remove(0);
        }
        names.push((self.block, name));
    }

    /// A loaded value, with what `!range` and `!nonnull` say about it.
    pub(super) fn as_loaded(&mut self, value: Datum, load: &Instruction) -> Datum {
        if value.ty == Type::PTR && load.flags.contains(NodeFlags::NON_NULL) {
            return self.in_range(value, Some((1, 0)));
        }
        let range = load.range.and_then(|range| self.module.outline.range(range));
        self.in_range(value, range)
    }

    /// A parameter or a call's result, with what its `range` attribute says.
    pub(super) fn as_received(&mut self, value: Datum, parameter: &Parameter) -> Datum {
        let range = parameter.range.and_then(|position| self.module.outline.node_at(position).range());
        self.in_range(value, range)
    }

    /// `range` runs from its first number up to just before its second, and may wrap around.
    fn in_range(&mut self, value: Datum, range: Option<(u64, u64)>) -> Datum {
        let (Some((first, end)), Type::Scalar(scalar)) = (range, value.ty) else { return value };
        let mode = scalar.mode();
        if !is_word(mode) || mode == Mode::Bool || mode.bits() != scalar.bits() {
            return value;
        }
        Datum::new(value.ty, self.confirm_within(value.node(), Interval::new(mode, first, end.wrapping_sub(1))))
    }

    fn confirm_within(&mut self, mut value: NodeId, interval: Interval) -> NodeId {
        let mode = self.graph.mode(value);
        let limits: SmallVec<[_; 2]> = match interval.as_relation(mode) {
            Some(limit) => smallvec::smallvec![limit],
            None => {
                let sign = if interval.first <= interval.last() { Relation::UNSIGNED } else { Relation::empty() };
                let (low, high) = interval.bounds(sign.is_empty());
                smallvec::smallvec![
                    (Relation::GREATER_EQUAL | sign, low as u64),
                    (Relation::LESS_EQUAL | sign, high as u64)
                ]
            }
        };
        for (relation, bound) in limits {
            let bound = self.graph.constant(mode, bound.into());
            value = self.confirm(value, relation, bound);
        }
        value
    }

    fn confirm(&mut self, value: NodeId, relation: Relation, bound: NodeId) -> NodeId {
        self.graph.build(NewNode::new(Op::CONFIRM, self.graph.mode(value), &[value, bound]).attr(relation))
    }
}
