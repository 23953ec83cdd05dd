//! Address modes, and the loads and constants that an instruction can take as its operand.

use firn_schema::{Linkage, SymbolFlags};
use smallvec::SmallVec;

use super::{Selector, Source};
use crate::{
    ir::{Attr, Detail, DetailId, Mode, NodeFlags, NodeId, Op, Slot, SymbolFacts, SymbolKind, words_of},
    x86::{
        form::{Base, Form, Shape},
        ops,
    },
};

/// How far from a symbol or frame object an address may be and still be sure to fit its field.
const NEAR: i64 = 1 << 24;

/// How deep the matcher looks into a sum.
const MAX_DEPTH: u32 = 4;

/// How many of a phi's inputs are searched for its step.
const MAX_EDGES: usize = 4;

/// `base + index * scale + displacement`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Base,
    pub base_input: Option<NodeId>,
    pub index: Option<(NodeId, u8)>,
    pub displacement: i32,
    pub symbol: Option<Slot>,
    pub detail: Option<DetailId>,
}

impl Address {
    pub const fn new(base: Base, displacement: i32) -> Address {
        Address { base, base_input: None, index: None, displacement, symbol: None, detail: None }
    }

    pub fn register(value: NodeId) -> Address {
        Address { base_input: Some(value), ..Address::new(Base::Register, 0) }
    }

    pub fn frame(object: NodeId) -> Address {
        Address { base_input: Some(object), ..Address::new(Base::Frame, 0) }
    }

    pub fn symbol(base: Base, symbol: Slot) -> Address {
        Address { symbol: Some(symbol), ..Address::new(base, 0) }
    }

    /// A little further on. The matcher leaves room for that.
    pub fn plus(self, bytes: i32) -> Address {
        Address { displacement: self.displacement.saturating_add(bytes), ..self }
    }

    fn displaced(self, bytes: i64) -> Option<Address> {
        let displacement = bytes.checked_add(self.displacement.into()).filter(|sum| sum.unsigned_abs() < 1 << 30)?;
        Some(Address { displacement: displacement as i32, ..self })
    }

    fn is_near(self) -> bool {
        i64::from(self.displacement).abs() < NEAR
    }

    /// How many additions and shifts it takes to compute this without `lea`.
    pub fn operations(self) -> usize {
        let terms = [self.base != Base::None, self.index.is_some(), self.displacement != 0];
        terms.iter().filter(|&&term| term).count().saturating_sub(1)
            + usize::from(self.index.is_some_and(|index| index.1 > 1))
    }
}

impl Selector<'_, '_> {
    /// An instruction with a memory operand, after some register operands.
    pub(super) fn at_address(
        &mut self,
        op: Op,
        mode: Mode,
        form: Form,
        registers: &[NodeId],
        address: Address,
    ) -> NodeId {
        let mut inputs = SmallVec::<[NodeId; 4]>::new();
        let address_inputs = address.base_input.into_iter().chain(address.index.map(|index| index.0));
        registers.iter().copied().chain(address_inputs).for_each(|input| inputs.push(input));
        let scale = address.index.map_or(0, |index| index.1);
        let form = Form { base: address.base, scale, displacement: address.displacement, ..form };
        self.create(op, mode, &inputs, Attr { symbol: address.symbol, detail: address.detail, ..form.into() })
    }

    /// An instruction that works on memory with a register or an immediate.
    pub(super) fn on_memory(&mut self, op: Op, form: impl Into<Form>, address: Address, source: Source) -> NodeId {
        let form = form.into();
        match source {
            Source::Immediate(immediate) => self.at_address(
                op,
                Mode::None,
                Form { shape: Shape::ImmediateToMemory, immediate, ..form },
                &[],
                address,
            ),
            Source::Register(value) => {
                self.at_address(op, Mode::None, Form { shape: Shape::ToMemory, ..form }, &[value], address)
            }
            Source::Memory(_) => unreachable!("an instruction has one memory operand"),
        }
    }

    /// An address in a register.
    pub(super) fn lea(&mut self, address: Address) -> NodeId {
        self.instruction(ops::LEA, Mode::I64, Form::QUAD, None, Source::Memory(address))
    }

    /// The address mode for a pointer.
    pub(super) fn address(&mut self, pointer: NodeId) -> Address {
        let matched = self.add_term(Address::new(Base::None, 0), pointer, Depth::MEMORY);
        let mut address = matched.unwrap_or(Address::register(pointer));
        if let Some((next, step)) = address.base_input.and_then(|base| self.stepped(base)) {
            address = Address { base_input: Some(next), ..address }.displaced(-step).unwrap_or(address);
        }
        if let Some((index, scale)) = address.index
            && let Some((next, step)) = self.stepped(index)
        {
            let from_next = Address { index: Some((next, scale)), ..address };
            address = from_next.displaced(-step * i64::from(scale)).unwrap_or(address);
        }
        address
    }

    /// The next value of a counter and its step, if that has been computed by now. An address that reads it instead lets
    /// the two share a register.
    fn stepped(&self, counter: NodeId) -> Option<(NodeId, i64)> {
        let graph = &*self.graph;
        (graph.op(counter) == Op::PHI && graph.mode(counter).bits() == 64).then_some(())?;
        let (header, here) = (self.cfg.index(graph.block(counter)), self.cfg.index(graph.cursor.block));
        self.loops.headed_by(header).filter(|&own| self.loops.contains(own, here))?;
        graph.inputs(counter).take(MAX_EDGES).find_map(|next| {
            let sum = graph.sum(next).filter(|sum| sum.left == counter)?;
            let is_done =
                !self.passed.contains(next) && self.dominators.dominates(self.cfg.index(graph.block(next)), here);
            Some((next, self.immediate(sum.right).filter(|_| is_done)?.into()))
        })
    }

    /// The address mode that computes an Add or Offset, absorbing only what nothing else uses.
    pub(super) fn sum_as_address(&mut self, sum: NodeId) -> Option<Address> {
        self.add_operands(Address::new(Base::None, 0), sum, Depth::ARITHMETIC)
    }

    fn add_operands(&mut self, address: Address, sum: NodeId, depth: Depth) -> Option<Address> {
        let pair = self.graph.pair(sum);
        // The right operand goes first: a symbol can only be the base once it is known that there is no index.
        let mut attempt = |depth| {
            let address = self.add_term(address, pair.right, depth)?;
            self.add_term(address, pair.left, depth)
        };
        attempt(depth.deeper()).or_else(|| attempt(depth.last()))
    }

    fn add_term(&mut self, address: Address, term: NodeId, depth: Depth) -> Option<Address> {
        let constant = self.graph.signed_constant(term).and_then(|constant| address.displaced(constant as i64));
        constant.or_else(|| self.absorb(address, term, depth)).or_else(|| with_register(address, term))
    }

    fn absorb(&mut self, address: Address, term: NodeId, depth: Depth) -> Option<Address> {
        let has_room_for_base = address.base == Base::None || address.base == Base::Register && address.index.is_none();
        match self.graph.op(term) {
            Op::LOCAL if has_room_for_base && address.is_near() && self.is_constant(term) => {
                let index = address.index.or(address.base_input.map(|base| (base, 1)));
                Some(Address { index, ..Address::frame(self.frame_object_of(term)).plus(address.displacement) })
            }
            Op::SYM_CONST if address.base == Base::None && address.index.is_none() && depth.is_alone => {
                let (symbol, offset) = self.graph.symbol_address(term)?;
                let direct = Address::symbol(Base::Symbol, symbol).plus(address.displacement).displaced(offset)?;
                (self.is_direct(symbol) && direct.is_near()).then_some(direct)
            }
            _ if !self.may_absorb(term, depth) => None,
            Op::OFFSET | Op::ADD => self.add_operands(address, term, depth),
            Op::OR if self.graph.flags(term).contains(NodeFlags::DISJOINT) => self.add_operands(address, term, depth),
            Op::SHL if address.index.is_none() && address.base != Base::Symbol => {
                let (index, shift) = self.graph.with_constant(term, Op::SHL).filter(|&(_, shift)| shift <= 3)?;
                let displaced =
                    self.graph.binary(index, Op::ADD).filter(|_| self.may_absorb(index, depth)).and_then(|sum| {
                        let offset = (self.graph.signed_constant(sum.right)? as i64).checked_mul(1 << shift)?;
                        Some((sum.left, address.displaced(offset)?))
                    });
                let (index, address) = displaced.unwrap_or((index, address));
                Some(Address { index: Some((index, 1 << shift)), ..address })
            }
            _ => None,
        }
    }

    /// Absorbing a node keeps its operands alive instead of it, which pays only if that is not for long.
    fn may_absorb(&self, term: NodeId, depth: Depth) -> bool {
        if depth.left == 0
            || self.loop_carried.contains(term)
            || !matches!(self.graph.op(term), Op::OFFSET | Op::ADD | Op::OR | Op::SHL)
        {
            return false;
        }
        if !depth.for_memory {
            return self.owns(term)
                || self.graph.op(term) == Op::SHL && self.graph.block(term) == self.graph.cursor.block;
        }
        let (there, here) = (self.graph.block(term), self.graph.cursor.block);
        let same_loop = || self.loops.innermost(self.cfg.index(there)) == self.loops.innermost(self.cfg.index(here));
        self.graph.op(self.graph.input(term, 1)) == Op::CONST
            || there == here
            || self.use_counts[term] <= 2 && same_loop()
    }

    /// Whether code can reach a symbol without the global offset table.
    pub(super) fn is_direct(&self, symbol: Slot) -> bool {
        let SymbolFacts { traits, kind, .. } = self.graph.symbol(symbol);
        // The direct address of an ifunc is its stub's, while data holds what the resolver picked. An alias may be one.
        !matches!(kind, SymbolKind::Ifunc | SymbolKind::Alias)
            && traits.flags.contains(SymbolFlags::DSO_LOCAL)
            && traits.thread_local.is_none()
            && traits.linkage != Linkage::ExternWeak
    }

    /// A constant that fits an instruction which works in its mode.
    pub(super) fn immediate(&self, value: NodeId) -> Option<i32> {
        let mode = self.graph.mode(value);
        i32::try_from(self.graph.signed_constant(value).filter(|_| !mode.is_float() && !mode.is_vector())?).ok()
    }

    /// Whether a value is a load that can just as well happen in the instruction that is being selected.
    pub(super) fn can_fold(&self, value: NodeId) -> bool {
        self.graph.op(value) == Op::LOAD
            && self.owns(value)
            && self.graph.memory(value).is_none_or(|memory| memory == self.memory)
    }

    /// The address that a value can be read from instead.
    pub(super) fn folded_load(&mut self, value: NodeId) -> Option<Address> {
        self.can_fold(value).then(|| self.address(self.graph.operand(value, 0)))
    }

    /// A value in memory or in a register, for an instruction that reads exactly its bytes.
    pub(super) fn stored_or_register(&mut self, value: NodeId) -> Source {
        self.folded_load(value).map_or(Source::Register(value), Source::Memory)
    }

    pub(super) fn immediate_or_register(&self, value: NodeId) -> Source {
        self.immediate(value).map_or(Source::Register(value), Source::Immediate)
    }

    /// The cheapest operand for an integer instruction that reads at least 32 bits.
    pub(super) fn source(&mut self, value: NodeId) -> Source {
        match self.immediate_or_register(value) {
            Source::Register(_) if self.graph.mode(value).bits() >= 32 => self.stored_or_register(value),
            source => source,
        }
    }

    /// The address of a constant of 4, 8 or 16 bytes among the function's read-only data.
    pub(super) fn pooled(&mut self, bits: u128, bytes: u32) -> Address {
        self.pooled_bytes(&bits.to_le_bytes()[..bytes.max(4).next_power_of_two() as usize])
    }

    /// The same for the bytes of any constant, which are aligned to their size.
    pub(super) fn pooled_bytes(&mut self, bytes: &[u8]) -> Address {
        Address { detail: Some(self.graph.intern(Detail::Words(words_of(bytes)))), ..Address::new(Base::Pool, 0) }
    }
}

fn with_register(address: Address, term: NodeId) -> Option<Address> {
    match (address.base, address.index) {
        (Base::None, _) => Some(Address { base: Base::Register, base_input: Some(term), ..address }),
        (Base::Register | Base::Frame, None) => Some(Address { index: Some((term, 1)), ..address }),
        _ => None,
    }
}

/// How much further the matcher may look.
#[derive(Clone, Copy)]
struct Depth {
    left: u32,
    for_memory: bool,
    /// Whether a symbol may be the base.
    is_alone: bool,
}

impl Depth {
    const MEMORY: Depth = Depth { left: MAX_DEPTH, for_memory: true, is_alone: true };
    const ARITHMETIC: Depth = Depth { for_memory: false, ..Depth::MEMORY };

    fn deeper(self) -> Depth {
        Depth { left: self.left.saturating_sub(1), ..self }
    }

    fn last(self) -> Depth {
        Depth { left: 0, is_alone: false, ..self }
    }
}
