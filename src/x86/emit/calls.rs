//! Calls, and jumps to symbols and computed addresses.

use firn_schema::{CodegenFlags, Relocation, RelocationKind, RelocationTarget, SymbolFlags};
use iced_x86::{Code, MemoryOperand, Register as Iced};

use super::{Emitter, encode::Operand};
use crate::{
    ir::{Attributes, NodeFlags, NodeId, Register, Slot, SymbolKind},
    x86::registers::R11,
};

/// `lea symbol@tlsgd(%rip), %rdi; call __tls_get_addr`, padded as the psABI demands so that linkers can rewrite it.
const GENERAL_DYNAMIC_LEA: [u8; 8] = [0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0];
const GENERAL_DYNAMIC_PLT_CALL: [u8; 8] = [0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0];
const GENERAL_DYNAMIC_GOT_CALL: [u8; 8] = [0x66, 0x48, 0xff, 0x15, 0, 0, 0, 0];

/// Lets an indirect branch land where there is no `endbr64`.
const NO_TRACK_PREFIX: u8 = 0x3e;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Call,
    Jump,
}

impl Emitter<'_, '_> {
    /// A call or tail call.
    pub(super) fn call(&mut self, node: NodeId, transfer: Transfer) {
        let (start, flags) = (self.assembler.here(), self.graph.flags(node));
        match self.symbol_of(node) {
            Some(target) => self.call_symbol(transfer, target),
            None => {
                let target = self.input_register(node, self.graph.input_count(node) - 1);
                self.branch_to_register(transfer, target, flags.contains(NodeFlags::NO_TRACK));
            }
        }
        self.last_call = start..self.assembler.here();
        if flags.contains(NodeFlags::RETURNS_TWICE) {
            self.mark_indirect_target();
        }
    }

    pub(super) fn call_symbol(&mut self, transfer: Transfer, target: RelocationTarget) {
        let in_table = |kind| Operand::Memory(MemoryOperand::with_base(Iced::RIP), Some((kind, target, 0)));
        if !self.avoids_plt(target) {
            self.direct_branch(transfer, target);
        } else if self.asks_for(CodegenFlags::RETPOLINE) {
            self.op(Code::Mov_r64_rm64, &[Operand::quad(R11), in_table(RelocationKind::GotLoad)]);
            self.branch_to_register(transfer, R11, false);
        } else {
            self.indirect_branch(transfer, in_table(RelocationKind::GotBranch));
        }
    }

    /// An untracked branch may land where there is no `endbr64`.
    pub(super) fn branch_to_register(&mut self, transfer: Transfer, target: Register, is_untracked: bool) {
        if self.asks_for(CodegenFlags::RETPOLINE) {
            return self.direct_branch(transfer, RelocationTarget::Retpoline(target.0));
        }
        self.assembler.bytes(is_untracked.then_some(NO_TRACK_PREFIX).as_slice());
        self.indirect_branch(transfer, Operand::quad(target));
    }

    fn direct_branch(&mut self, transfer: Transfer, target: RelocationTarget) {
        let code = if transfer == Transfer::Call { Code::Call_rel32_64 } else { Code::Jmp_rel32_64 };
        self.branch_to_symbol(code, RelocationKind::Plt32, target);
    }

    fn indirect_branch(&mut self, transfer: Transfer, target: Operand) {
        if transfer == Transfer::Call {
            return self.op(Code::Call_rm64, &[target]);
        }
        self.op(Code::Jmp_rm64, &[target]);
        self.trap_if(CodegenFlags::TRAP_AFTER_JUMP);
    }

    /// Whether a function is to be called through the global offset table.
    fn avoids_plt(&self, target: RelocationTarget) -> bool {
        let for_all = self.graph.header().codegen.contains(CodegenFlags::NO_PLT);
        let RelocationTarget::Slot(slot) = target else { return for_all };
        let facts = self.graph.symbol(Slot::new(slot as usize));
        let is_marked = matches!(facts.kind, SymbolKind::Function(it) if it.contains(Attributes::NON_LAZY_BIND));
        !facts.traits.flags.contains(SymbolFlags::DSO_LOCAL) && (is_marked || for_all && !facts.defined)
    }

    pub(super) fn tls_call(&mut self, node: NodeId) {
        let (start, helper) = (self.assembler.here(), RelocationTarget::TlsGetAddr);
        let (call, kind) = match self.avoids_plt(helper) && !self.asks_for(CodegenFlags::RETPOLINE) {
            true => (GENERAL_DYNAMIC_GOT_CALL, RelocationKind::GotBranch),
            false => (GENERAL_DYNAMIC_PLT_CALL, RelocationKind::Plt32),
        };
        self.assembler.bytes(&[GENERAL_DYNAMIC_LEA, call].concat());
        let variable = self.symbol_of(node).map(|target| (4, RelocationKind::GeneralDynamic, target));
        for (field, kind, target) in variable.into_iter().chain([(12, kind, helper)]) {
            self.relocations.push((start.plus(field), Relocation { offset: 0, kind, target, addend: -4 }));
        }
    }
}
