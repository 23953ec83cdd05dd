//! Code that only hardens or makes room for patches: traps after jumps, cleared registers and entry no-ops.

use firn_schema::{CodegenFlags, SplicePiece};
use iced_x86::{Code, Register as Iced};

use super::{Emitter, encode::Operand};
use crate::{
    ir::{Mode, NodeId, TargetFeatures},
    x86::{
        abi::{self, SSE_ARGUMENTS},
        demands::Convention,
        registers::{Class, RegisterSet, SCRATCH, xmm},
    },
};

const X87_REGISTERS: usize = 8;

impl Emitter<'_, '_> {
    pub(super) fn asks_for(&self, flags: CodegenFlags) -> bool {
        self.graph.header().codegen.contains(flags)
    }

    /// Ends straight-line speculation, if the function has this flag.
    pub(super) fn trap_if(&mut self, flag: CodegenFlags) {
        if self.asks_for(flag) {
            self.op(Code::Int3, &[]);
        }
    }

    /// Clears the registers that `-fzero-call-used-regs` names, before a Return.
    pub(super) fn zero_registers(&mut self, exit: NodeId) {
        if !self.asks_for(CodegenFlags::ZERO_GENERAL) {
            return;
        }
        let signature = &self.graph.header().signature;
        let results = Convention::of(self.graph, exit).map_or(RegisterSet::EMPTY, |it| it.blocked());
        let mut cleared = (RegisterSet::ALL | SCRATCH.into()) - abi::preserved(signature) - results;
        let arguments = abi::general_arguments(signature.convention).iter().copied().chain((0..SSE_ARGUMENTS).map(xmm));
        let limits = [
            (!self.asks_for(CodegenFlags::ZERO_VECTOR), Class::General.registers()),
            (self.asks_for(CodegenFlags::ZERO_ONLY_USED), self.frame.used),
            (self.asks_for(CodegenFlags::ZERO_ONLY_ARGUMENTS), arguments.collect()),
        ];
        limits.iter().filter(|limit| limit.0).for_each(|limit| cleared = cleared & limit.1);
        for register in cleared.iter() {
            match Class::holding(register) {
                Class::General => self.constant(register, 0, false),
                Class::Sse => self.clear_sse(register),
            }
        }
        if limits.iter().all(|limit| !limit.0) {
            self.zero_unallocated_registers();
        }
    }

    /// Clears the x87 stack below the results, and the registers that only AVX-512 has.
    fn zero_unallocated_registers(&mut self) {
        let header = self.graph.header();
        let free = X87_REGISTERS - header.signature.results.iter().filter(|result| result.mode == Mode::F80).count();
        (0..free).for_each(|_| self.op(Code::Fldz, &[]));
        (0..free).for_each(|_| self.op(Code::Fstp_sti, &[Operand::Register(Iced::ST0)]));
        if header.features.contains(TargetFeatures::AVX512F) {
            for number in 16..32u32 {
                self.op(Code::EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32, &[Operand::Register(Iced::ZMM0 + number); 3]);
            }
            (0..8u32).for_each(|number| self.op(Code::VEX_Kxorw_kr_kr_kr, &[Operand::Register(Iced::K0 + number); 3]));
        }
    }

    /// Begins the function with no-ops, and lists their address in the section where tracers and live patchers look.
    pub(super) fn patchable_entry(&mut self) {
        let bytes = self.graph.header().patchable_bytes;
        if bytes > 0 {
            // With the flag `o`, the linker keeps the entry only as long as the function.
            let after_labels = [
                format!(":\n\t.fill {bytes}, 1, 0x90\n\t.pushsection __patchable_function_entries,\"awo?\",@progbits,"),
                "\n\t.balign 8\n\t.quad ".into(),
                "\n\t.popsection".into(),
            ];
            let labelled = |text| [SplicePiece::Text(".Lpatch".into()), SplicePiece::Unique, SplicePiece::Text(text)];
            self.splice(after_labels.into_iter().flat_map(labelled).collect());
        }
    }
}
