//! Terminators.

use firn_schema::{Case, CodegenFlags};
use iced_x86::Code;

use super::{Emitter, assembler::Label, calls::Transfer};
use crate::{
    ir::{Attributes, BlockIndex, NodeId, Table},
    x86::{demands::form, form::Condition, frequency::frequency, ops},
};

/// A block of no more nodes than this that ends in a computed goto is repeated for each jump to it, so that the
/// processor predicts each of an interpreter's handlers on its own.
const MAX_REPEATED_DISPATCH: usize = 16;

/// The code offset for each value of a Switch, given the offsets of its edges by Proj number.
pub fn jump_table(cases: &[Case], edges: &[(u32, u32)]) -> Vec<u32> {
    let offset = |number| edges.binary_search_by_key(&number, |edge| edge.0).map_or(0, |found| edges[found].1);
    let mut table = vec![offset(0); cases.last().map_or(1, |case| case.high as usize + 1)];
    cases.iter().for_each(|case| table[case.low as usize..=case.high as usize].fill(offset(case.successor)));
    table
}

impl Emitter<'_, '_> {
    pub(super) fn terminator(&mut self, index: BlockIndex, node: NodeId, next: Option<BlockIndex>) {
        let successors = self.cfg.successors(index);
        match (self.graph.op(node), successors) {
            (ops::JMP, &[target]) => {
                self.copy_slots(index, target);
                self.go_to(target, next);
            }
            (ops::BRANCH, &[if_false, if_true]) => {
                self.branch(form(self.graph, node).condition, if_true, if_false, next)
            }
            (ops::TRY, &[regular, _]) => {
                self.call_sites.push((self.last_call.clone(), node));
                self.go_to(regular, next);
            }
            (ops::IJMP, _) => {
                // The targets of a read-only table need no marks.
                let is_untracked = self.graph.attr(node).detail.is_some() && self.protects_branches();
                self.branch_to_register(Transfer::Jump, self.input_register(node, 0), is_untracked);
            }
            (ops::RETURN, _) => self.epilogue(|emitter| {
                emitter.zero_registers(node);
                emitter.op(Code::Retnq, &[]);
                emitter.trap_if(CodegenFlags::TRAP_AFTER_RETURN);
            }),
            (ops::TAIL_CALL, _) => self.epilogue(|emitter| emitter.call(node, Transfer::Jump)),
            // A return address must lie within its function, and no two functions may begin at one address.
            (ops::UNREACHABLE, _) if next.is_none() => self.op(Code::Ud2, &[]),
            (ops::UNREACHABLE, _) => {}
            _ => {
                self.error = Some(format!(
                    "{} with {} successors cannot end a block",
                    self.graph.info(node).name,
                    successors.len()
                ))
            }
        }
    }

    pub(super) fn label(&self, block: BlockIndex) -> Label {
        Label(self.layout.destinations[block].0)
    }

    pub(super) fn go_to(&mut self, target: BlockIndex, next: Option<BlockIndex>) {
        let target = self.layout.destinations[target];
        let nodes = &self.graph.schedule().nodes[self.cfg.block(target)];
        let terminator = self.graph.terminator(self.cfg.block(target));
        let is_dispatch = self.graph.op(terminator) == ops::IJMP && self.graph.attr(terminator).detail.is_none();
        let is_small = self.graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE);
        let is_bare_return =
            nodes.len() <= 2 && self.graph.op(terminator) == ops::RETURN && (self.frame.is_empty() || !self.is_framed);
        // As after a call that does not return.
        let is_never_reached = nodes.len() == 1 && self.graph.op(terminator) == ops::UNREACHABLE && next.is_some();
        if next == Some(target) || is_never_reached {
        } else if (is_dispatch && !is_small && nodes.len() <= MAX_REPEATED_DISPATCH || is_bare_return)
            && !self.builds_frame(target)
        {
            self.block(target, None);
        } else {
            self.assembler.jump(None, self.label(target));
        }
    }

    fn branch(
        &mut self,
        condition: Option<Condition>,
        if_true: BlockIndex,
        if_false: BlockIndex,
        next: Option<BlockIndex>,
    ) {
        let runs = |index| frequency(self.graph, self.cfg.block(index));
        let falls_into = |target| next == Some(self.layout.destinations[target]);
        let inverts = falls_into(if_true) || !falls_into(if_false) && runs(if_false) > runs(if_true);
        let condition = condition.unwrap_or(Condition::Equal);
        let (condition, taken, other) =
            if inverts { (condition.negated(), if_false, if_true) } else { (condition, if_true, if_false) };
        let condition = match condition {
            Condition::OrderedEqual => {
                self.assembler.jump(Some(Condition::Parity), self.label(other));
                Condition::Equal
            }
            Condition::UnorderedNotEqual => {
                self.assembler.jump(Some(Condition::Parity), self.label(taken));
                Condition::NotEqual
            }
            simple => simple,
        };
        self.assembler.jump(Some(condition), self.label(taken));
        self.go_to(other, next);
    }

    fn protects_branches(&self) -> bool {
        self.graph.header().attributes.contains(Attributes::BRANCH_PROTECTION)
    }

    pub(super) fn mark_indirect_target(&mut self) {
        if self.protects_branches() {
            self.op(Code::Endbr64, &[]);
        }
    }

    /// The blocks that computed gotos and exceptions lead to.
    pub(super) fn indirect_targets(&self) -> Table<BlockIndex, bool> {
        let mut targets = Table::default();
        for index in self.cfg.indices().filter(|_| self.protects_branches()) {
            let (terminator, successors) = (self.graph.terminator(self.cfg.block(index)), self.cfg.successors(index));
            let first = match self.graph.op(terminator) {
                ops::IJMP if self.graph.attr(terminator).detail.is_none() => 0,
                ops::TRY => 1,
                _ => continue,
            };
            successors.iter().skip(first).for_each(|&successor| targets[self.layout.destinations[successor]] = true);
        }
        targets
    }
}
