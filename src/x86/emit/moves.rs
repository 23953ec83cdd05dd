//! Copies between registers and slots, one at a time and all at once.

use iced_x86::Code;
use smallvec::SmallVec;

use super::{Emitter, encode::Operand};
use crate::{
    ir::{BlockIndex, Mode, NodeId, Op, Register},
    x86::{
        allocate::SpillSlot,
        demands::results,
        form::Width,
        registers::{Class, SCRATCH},
    },
};

/// Orders `(to, from)` moves that happen at once, whose destinations differ. `step` makes one move; a cycle is broken
/// by moving a place to `spare` first.
fn sequence<P: Copy + Eq + std::hash::Hash>(moves: &[(P, P)], spare: P, mut step: impl FnMut(P, P)) {
    let mut sources: hashbrown::HashMap<P, P> = moves.iter().copied().filter(|(to, from)| to != from).collect();
    let mut readers: hashbrown::HashMap<P, u32> = hashbrown::HashMap::new();
    sources.values().for_each(|&from| *readers.entry(from).or_default() += 1);
    // First the moves that lead out of cycles, each freeing the one behind it.
    for &(mut to, _) in moves {
        while readers.get(&to).is_none_or(|&count| count == 0)
            && let Some(from) = sources.remove(&to)
        {
            step(to, from);
            readers.entry(from).and_modify(|count| *count -= 1);
            to = from;
        }
    }
    for &(first, _) in moves {
        if sources.contains_key(&first) {
            step(spare, first);
            let mut to = first;
            while let Some(from) = sources.remove(&to) {
                step(to, if from == first { spare } else { from });
                to = from;
            }
        }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn copy(&mut self, to: Register, from: Register) {
        let code = match (Class::holding(to), Class::holding(from)) {
            _ if to == from => return,
            (Class::General, Class::General) => Code::Mov_r64_rm64,
            (Class::Sse, Class::Sse) => Code::Movaps_xmm_xmmm128,
            (Class::Sse, Class::General) => Code::Movq_xmm_rm64,
            (Class::General, Class::Sse) => Code::Movq_rm64_xmm,
        };
        self.op(code, &[Operand::quad(to), Operand::quad(from)]);
    }

    /// The one of three things, for 16, 32 and 64 bytes, that moves a vector of this size.
    fn for_size(&mut self, bytes: u32, codes: [Code; 3]) -> Code {
        if bytes > self.graph.header().features.vector_bytes() {
            self.error.get_or_insert_with(|| format!("its target features have no registers of {} bits", 8 * bytes));
        }
        codes[bytes as usize / 32]
    }

    pub(super) fn copy_vector(&mut self, to: Register, from: Register, bytes: u32) {
        let codes = [Code::Movaps_xmm_xmmm128, Code::VEX_Vmovaps_ymm_ymmm256, Code::EVEX_Vmovaps_zmm_k1z_zmmm512];
        let code = self.for_size(bytes, codes);
        if to != from {
            self.op(code, &[to, from].map(|register| Operand::vector(register, bytes)));
        }
    }

    pub(super) fn load_vector(&mut self, to: Register, from: Operand, bytes: u32) {
        let codes = [Code::Movups_xmm_xmmm128, Code::VEX_Vmovups_ymm_ymmm256, Code::EVEX_Vmovups_zmm_k1z_zmmm512];
        let code = self.for_size(bytes, codes);
        self.op(code, &[Operand::vector(to, bytes), from]);
    }

    pub(super) fn store_vector(&mut self, to: Operand, from: Register, bytes: u32) {
        let codes = [Code::Movups_xmmm128_xmm, Code::VEX_Vmovups_ymmm256_ymm, Code::EVEX_Vmovups_zmmm512_k1z_zmm];
        let code = self.for_size(bytes, codes);
        self.op(code, &[to, Operand::vector(from, bytes)]);
    }

    fn copy_bytes(&mut self, to: Register, from: Register, bytes: u32) {
        if bytes > 16 { self.copy_vector(to, from, bytes) } else { self.copy(to, from) }
    }

    /// Copies as much as both values have.
    pub(super) fn copy_value(&mut self, to: NodeId, from: NodeId) {
        let bytes = self.graph.mode(to).bytes().min(self.graph.mode(from).bytes());
        self.copy_bytes(self.register_of(to), self.register_of(from), bytes);
    }

    pub(super) fn perm(&mut self, perm: NodeId) {
        let graph = self.graph;
        let projs = results(graph, perm);
        let mut moves: SmallVec<[(Register, Register); 8]> = projs
            .iter()
            .zip(graph.inputs(perm))
            .map(|(&proj, input)| (self.register_of(proj), self.register_of(input)))
            .collect();
        moves.retain(|(to, from)| to != from);
        let widest = projs.iter().map(|&proj| graph.mode(proj).bytes()).max().unwrap_or(0);
        while !moves.is_empty() {
            let is_unread = |to| moves.iter().all(|&(_, from)| from != to);
            if let Some(ready) = moves.iter().position(|&(to, _)| is_unread(to)) {
                let (to, from) = moves.remove(ready);
                let moved = projs.iter().find(|&&proj| self.register_of(proj) == to);
                self.copy_bytes(to, from, moved.map_or(0, |&proj| graph.mode(proj).bytes()));
                continue;
            }
            // Only cycles are left. An exchange completes one move and takes the other value along.
            let (to, from) = moves.remove(0);
            if Class::holding(to) == Class::General {
                self.op(Code::Xchg_rm64_r64, &[Operand::quad(to), Operand::quad(from)]);
            } else {
                [(SCRATCH, to), (to, from), (from, SCRATCH)]
                    .into_iter()
                    .for_each(|(to, from)| self.copy_bytes(to, from, widest));
            }
            moves.iter_mut().filter(|entry| entry.1 == to).for_each(|entry| entry.1 = from);
            moves.retain(|(to, from)| to != from);
        }
    }

    pub(super) fn spill(&mut self, node: NodeId) {
        let value = self.graph.input(node, 0);
        self.store_slot(self.frame.depth_of(self.graph, node), self.register_of(value), self.graph.mode(value).bytes());
    }

    pub(super) fn reload(&mut self, node: NodeId) {
        let slot = self.graph.input(node, 0);
        self.load_slot(self.register_of(node), self.frame.depth_of(self.graph, slot), self.graph.mode(node).bytes());
    }

    fn store_slot(&mut self, depth: i32, register: Register, bytes: u32) {
        let code = match Class::holding(register) {
            Class::General => Code::Mov_rm64_r64,
            Class::Sse if bytes <= 8 => Code::Movsd_xmmm64_xmm,
            Class::Sse => return self.store_vector(self.at_depth(depth), register, bytes),
        };
        self.op(code, &[self.at_depth(depth), Operand::quad(register)]);
    }

    fn load_slot(&mut self, register: Register, depth: i32, bytes: u32) {
        let code = match Class::holding(register) {
            Class::General => Code::Mov_r64_rm64,
            Class::Sse if bytes <= 8 => Code::Movsd_xmm_xmmm64,
            Class::Sse => return self.load_vector(register, self.at_depth(depth), bytes),
        };
        self.op(code, &[Operand::quad(register), self.at_depth(depth)]);
    }

    /// At the end of a block, gives the next one's phis of slots their values.
    pub(super) fn copy_slots(&mut self, from: BlockIndex, to: BlockIndex) {
        let graph = self.graph;
        if !graph.may_contain(Op::SPILL) {
            return;
        }
        let phis = graph.phis(self.cfg.block(to)).filter(|&phi| graph.mode(phi) == Mode::Memory);
        let slots = phis
            .map(|phi| [phi, graph.input(phi, self.jump_positions[from])].map(|slot| Some(SpillSlot::of(graph, slot))));
        let moves: Vec<_> = slots.map(|[to, from]| (to, from)).filter(|(to, from)| to != from).collect();
        sequence(&moves, None, |to, from| {
            let bytes = to.or(from).map_or(8, SpillSlot::bytes);
            let [to, from] =
                [to, from].map(|slot| slot.map_or(self.frame.spare_depth, |slot| self.frame.depth_of_slot(slot)));
            self.load_slot(SCRATCH, from, bytes);
            self.store_slot(to, SCRATCH, bytes);
        });
    }

    pub(super) fn clear_sse(&mut self, register: Register) {
        self.op(Code::Xorps_xmm_xmmm128, &[Operand::quad(register); 2]);
    }

    /// The shortest way to put a constant in a register.
    pub(super) fn constant(&mut self, register: Register, value: u64, keeps_flags: bool) {
        let long = Operand::register(register, Width::Long);
        match (u32::try_from(value), i32::try_from(value as i64)) {
            (Ok(0), _) if !keeps_flags => self.op(Code::Xor_r32_rm32, &[long, long]),
            (Ok(value), _) => self.op(Code::Mov_r32_imm32, &[long, Operand::Immediate(value.into())]),
            (_, Ok(value)) => {
                self.op(Code::Mov_rm64_imm32, &[Operand::quad(register), Operand::Immediate(value.into())])
            }
            _ => self.op(Code::Mov_r64_imm64, &[Operand::quad(register), Operand::Immediate(value as i64)]),
        }
    }
}
