//! Follows the flags from one instruction to the next, to leave out the comparisons whose outcome is still in them.

use super::Emitter;
use crate::{
    ir::{BlockIndex, GraphView, NodeId, Op},
    x86::{
        demands::form,
        form::{Condition, Shape},
        ops::{self, Row, Traits},
    },
};

impl Emitter<'_, '_> {
    pub(super) fn inherit_flags(&mut self, block: BlockIndex) {
        self.flags = match *self.cfg.predecessors(block) {
            [source] if !self.builds_frame(block) => self.flags_at_end[source],
            _ => None,
        };
    }

    pub(super) fn bequeath_flags(&mut self, block: BlockIndex) {
        let only_jumps = matches!(self.graph.op(self.graph.terminator(self.cfg.block(block))), ops::JMP | ops::BRANCH);
        self.flags_at_end[block] = self.flags.filter(|_| only_jumps);
    }

    /// Whether a node is a comparison that would tell the `later` nodes nothing new.
    pub(super) fn has_flags_of(&self, node: NodeId, later: impl Iterator<Item = NodeId>) -> bool {
        let (graph, op) = (self.graph, self.graph.op(node));
        let Some(writer) = self.flags.filter(|_| matches!(op, ops::CMP | ops::TEST | ops::FCMP)) else { return false };
        let (written, wanted) = (form(graph, writer), form(graph, node));
        if (graph.op(writer), graph.attr(writer)) == (op, graph.attr(node)) {
            return !wanted.shape.has_address() && graph.inputs(writer).eq(graph.inputs(node));
        }
        let reads_zero_or_sign = |reader| {
            use Condition::{Equal, NoSign, NotEqual, Sign};
            matches!(form(graph, reader).condition, Some(Equal | NotEqual | Sign | NoSign))
        };
        Row::of(graph.op(writer)).has(Traits::TESTS_RESULT)
            && (op, wanted.shape, wanted.width) == (ops::TEST, Shape::Registers, written.width)
            && graph.inputs(node).all(|input| input == writer)
            && readers(graph, later).all(reads_zero_or_sign)
    }

    /// Notes what a node does to the flags. Returns whether it is a zero that must be made without changing them.
    pub(super) fn pass_flags(&mut self, node: NodeId, later: impl Iterator<Item = NodeId>) -> bool {
        let graph = self.graph;
        let is_zero = graph.op(node) == ops::CONST && graph.attr(node).bits == 0;
        let spares_flags = is_zero && readers(graph, later).next().is_some();
        let keeps_flags = match graph.op(node) {
            ops::ADD => !form(graph, node).shape.has_address() && !self.adds_in_place(node),
            ops::CMOV | ops::SET | ops::STORE | ops::FSTORE | ops::SIGN_EXTEND | ops::SIGN_EXTEND_LONG => true,
            _ => spares_flags || !is_zero && may_intervene(graph, node),
        };
        if !keeps_flags {
            self.flags = Some(node);
        }
        spares_flags
    }
}

/// Those of the nodes after a writer of the flags that read them.
fn readers(graph: &GraphView, later: impl Iterator<Item = NodeId>) -> impl Iterator<Item = NodeId> {
    let own = later.filter(|&node| !may_intervene(graph, node));
    own.take_while(|&node| Row::of(graph.op(node)).has(Traits::READS_FLAGS))
}

/// Only the allocator's nodes and constants stand between a writer of the flags and their reader.
fn may_intervene(graph: &GraphView, node: NodeId) -> bool {
    use ops::{CONST, FLOAD, FZERO, LEA, LOAD, TYPE_ID, UNDEF};
    matches!(
        graph.op(node),
        Op::COPY | Op::PERM | Op::SPILL | Op::RELOAD | Op::KEEP | CONST | FZERO | UNDEF | TYPE_ID | LEA | LOAD | FLOAD
    )
}
