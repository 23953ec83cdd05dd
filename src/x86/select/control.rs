//! Terminators.

use smallvec::SmallVec;

use super::{Selector, Source, address::Address};
use crate::{
    ir::{Attr, Mode, NodeId, Op},
    x86::{
        form::{Base, Form, Width},
        ops,
    },
};

/// A larger table means that a Switch was not lowered.
const MAX_TABLE_ENTRIES: u64 = 1 << 24;

impl Selector<'_, '_> {
    pub(super) fn terminator(&mut self, node: NodeId) {
        let fork = match self.graph.op(node) {
            Op::JMP => return self.jump(node),
            Op::RETURN => return self.return_results(node),
            Op::TAIL_CALL => return self.tail_call(node),
            Op::UNREACHABLE => self.on_registers(ops::UNREACHABLE, Mode::None, Form::QUAD, &[]),
            Op::COND => {
                let condition = self.condition(self.graph.operand(node, 0));
                self.on_registers(ops::BRANCH, Mode::Tuple, Form::QUAD.when(condition), &[])
            }
            Op::SWITCH if self.graph.cases(node).last().is_none_or(|case| case.high < MAX_TABLE_ENTRIES) => {
                self.jump_table(node)
            }
            Op::IJMP => self.on_registers(ops::IJMP, Mode::Tuple, Form::QUAD, &[self.graph.operand(node, 0)]),
            Op::TRY if self.graph.op(self.graph.operand(node, 0)) == Op::CALL => {
                self.create(ops::TRY, Mode::Tuple, &[], Attr { detail: self.graph.attr(node).detail, ..Attr::NONE })
            }
            _ => return self.reject(node),
        };
        self.move_projs(node, fork);
    }

    /// Gives a machine fork the edges and values of the node that it stands for.
    pub(super) fn move_projs(&mut self, node: NodeId, fork: NodeId) {
        for &proj in self.graph.projs(node).collect::<SmallVec<[_; 4]>>().iter() {
            let (number, mode) = (self.graph.proj_number(proj), self.graph.mode(proj));
            let new =
                if mode.is_data() { self.result(fork, number, mode) } else { self.graph.new_proj(fork, number, mode) };
            self.graph.replace(proj, new);
        }
    }

    /// With critical edges split, only a Jmp leads to phis.
    fn jump(&mut self, jump: NodeId) {
        let position = self.edge_positions[jump] as usize;
        for phi in self.graph.target(jump).map(|target| self.graph.phi_list(target)).unwrap_or_default() {
            if self.graph.mode(phi).is_data() {
                let value = self.graph.input(phi, position);
                let value = if self.zero_extended.contains(phi) { self.zero_extend(value) } else { value };
                let value = self.register(value);
                self.graph.set_input(phi, position, value);
            }
        }
        let selected = self.on_registers(ops::JMP, Mode::Control, Form::QUAD, &[]);
        self.graph.replace(jump, selected);
    }

    /// The table holds 32-bit distances from its own start, so it needs no relocating when the program is loaded.
    fn jump_table(&mut self, switch: NodeId) -> NodeId {
        let number = self.jump_tables;
        self.jump_tables += 1;
        let index = self.zero_extend(self.graph.operand(switch, 0));
        let table = self.lea(Address::new(Base::Table, number));
        let entry = Source::Memory(Address { index: Some((index, 4)), ..Address::register(table) });
        let distance = self.instruction(ops::SIGN_EXTEND, Mode::I64, Width::Long, None, entry);
        let target = self.on_registers(ops::ADD, Mode::Ptr, Width::Quad, &[distance, table]);
        let attr = Attr {
            detail: self.graph.attr(switch).detail,
            ..Form { base: Base::Table, displacement: number, ..Form::QUAD }.into()
        };
        self.create(ops::IJMP, Mode::Tuple, &[target], attr)
    }
}
