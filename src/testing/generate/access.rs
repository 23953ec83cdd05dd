//! Statements on memory. A pointer always points into a region, aligned to 16 and with a window of bytes behind it.

use super::{builder::Builder, expression::INTEGERS, function::Reach};
use crate::{
    ir::{
        Access, Attr, BitField, Conversion, Detail, Mode, NewNode, NodeFlags, NodeId, Op, Ordering, Relation, Update,
    },
    testing::OBSERVED,
};

/// As in the prelude.
pub const REGION: u64 = 320;
pub const SLOTS: u64 = 2 * REGION;
/// The slots for values that may be poison follow those of the entry's own.
const RISKY_SLOTS: u64 = SLOTS + 64;
const WINDOW: usize = 256;
/// The size of a variable that is only ever accessed directly.
pub const RECORD: u32 = 24;
/// The size of a variable that is too large to become values.
const TWIN: u64 = 96;

/// The objects of one function.
#[derive(Default)]
pub struct Places {
    pub regions: Vec<NodeId>,
    pub records: Vec<NodeId>,
    /// Variables that are copied to each other, and whose addresses never get out.
    pub twins: Vec<NodeId>,
}

impl Builder<'_, '_> {
    /// Makes and fills the function's stack variables.
    pub fn make_places(&mut self) {
        if self.own.reach == Reach::Writes {
            self.places.regions = vec![self.global(OBSERVED, 0), self.global("hidden", 0)];
        }
        while self.places.regions.is_empty() || self.places.regions.len() < 4 && self.choices.one_in(3) {
            let local = self.filled_local(REGION, 16);
            self.places.regions.push(local);
        }
        for _ in 0..self.choices.below(3) {
            let align = self.choices.pick(&[8, 8, 16, 64]);
            let local = self.filled_local(RECORD.into(), align);
            self.places.records.push(local);
        }
        for _ in 0..self.choices.pick(&[0, 0, 0, 0, 3, 5]) {
            let local = self.filled_local(TWIN, 8);
            self.places.twins.push(local);
        }
    }

    fn filled_local(&mut self, size: u64, align: u32) -> NodeId {
        let local = self.graph.local(size, align);
        if self.choices.one_in(2) {
            self.effect(Op::LIFE_START, &[local], Attr::NONE);
        }
        let (op, source) = if self.choices.one_in(2) {
            (Op::FILL, self.constant(Mode::I8))
        } else {
            (Op::COPY_B, self.global("fixed", 0))
        };
        self.effect(op, &[local, source], Access::aligned(8).with_bits(size));
        local
    }

    pub fn pointer(&mut self, depth: usize) -> NodeId {
        if depth > 0 && self.choices.one_in(4) {
            let (condition, a, b) = (self.safely(Mode::Bool, depth), self.pointer(depth - 1), self.pointer(depth - 1));
            return self.graph.mux(condition, a, b);
        }
        match self.pick_variable(Mode::Ptr).filter(|_| self.choices.one_in(2)) {
            Some(variable) => self.read(variable),
            None => self.graph.offset(self.choices.pick(&self.places.regions), self.choices.pick(&[0, 0, 0, 16, 48])),
        }
    }

    /// Where this many bytes may be accessed, and how.
    fn place(&mut self, size: usize, writes: bool) -> (NodeId, Access) {
        let (align, any) = (size.next_power_of_two().min(16), self.choices.below(4 * size.max(8)));
        if let Some(record) =
            self.choices.pick_any(self.places.records.clone()).filter(|_| size <= 16 && self.choices.one_in(3))
        {
            let offset = any % (RECORD as usize - size + 1) / size * size;
            return (self.field(record, offset), Access::aligned(8).at_offset(offset as u64));
        }
        let base = match self.choices.below(8) {
            0 if !writes => self.global("fixed", 0),
            1 if !writes && self.own.reach != Reach::Nothing => self.global("hidden", 0),
            _ => self.pointer(1),
        };
        let limit = (WINDOW / size.next_power_of_two()).min(8);
        let index = match self.choices.below(8) {
            0 => return (self.field(base, any % 32), Access::aligned(1)),
            1..5 if size <= 8
                && let Some(counter) = self.counter(true) =>
            {
                counter
            }
            5 => {
                let mode = self.choices.pick(&[Mode::I32, Mode::I64]);
                let index = self.safely(mode, 1);
                self.graph.combine_with(Op::AND, index, limit as u128 - 1)
            }
            _ => {
                let offset = any % 32 / align * align;
                // Each half of every 16 bytes has a type of its own.
                let class = (size <= 8 && self.choices.one_in(2))
                    .then(|| Detail::AliasClass(vec![1, 2 + offset as u64 / 8 % 2]));
                let alias_class = class.map(|class| self.graph.intern(class));
                return (
                    self.field(base, offset),
                    Access { alias_class, ..Access::aligned(16).at_offset(offset as u64) },
                );
            }
        };
        (self.element(base, index, align), Access::aligned(align as u32))
    }

    fn field(&mut self, base: NodeId, offset: usize) -> NodeId {
        if self.choices.one_in(3) {
            return self.graph.build(NewNode::new(Op::SEL, Mode::Ptr, &[base]).attr(Attr::bits(offset as u64)));
        }
        self.graph.offset(base, offset as i64)
    }

    fn element(&mut self, base: NodeId, index: NodeId, size: usize) -> NodeId {
        let index =
            self.graph.resize(self.choices.pick(&[Conversion::SignExtend, Conversion::ZeroExtend]), index, Mode::I64);
        let flags = self.choices.pick(&[NodeFlags::empty(), NodeFlags::IN_BOUNDS]);
        let (op, distance, attr) = match self.choices.below(3) {
            0 => (Op::SEL, index, Attr::bits(size as u64)),
            1 => (Op::OFFSET, self.graph.combine_with(Op::MUL, index, size as u128), Attr::NONE),
            _ => (Op::OFFSET, self.graph.combine_with(Op::SHL, index, size.ilog2().into()), Attr::NONE),
        };
        self.graph.build(NewNode::new(op, Mode::Ptr, &[base, distance]).attr(attr).flags(flags))
    }

    /// Not every pattern of 80 bits is a number, so those are kept out of shared bytes.
    fn stored_mode(&mut self) -> Mode {
        match self.choices.one_in(4) {
            true => self.choices.pick(&INTEGERS[..4]),
            false => self.pick_mode(|mode| !matches!(mode, Mode::Bool | Mode::F80)),
        }
    }

    pub fn load_from(&mut self, address: NodeId, mode: Mode, access: Access) -> NodeId {
        let memory = self.memory();
        let (memory, value) = self.graph.load(memory, address, mode, access);
        self.set_memory(memory);
        value
    }

    fn maybe_volatile(&mut self, access: Access) -> Access {
        Access { volatile: self.own.reach == Reach::Writes && self.choices.one_in(12), ..access }
    }

    pub fn load(&mut self) {
        let mode = self.stored_mode();
        let (address, access) = self.place(mode.bytes() as usize, false);
        let access = self.maybe_volatile(access);
        let value = self.load_from(address, mode, access);
        self.recent.push(value);
        self.keep(value);
    }

    pub fn store(&mut self) {
        let mode = self.stored_mode();
        let (address, access) = self.place(mode.bytes() as usize, true);
        if self.choices.one_in(3) {
            let old = self.load_from(address, mode, access);
            self.recent.extend([old; 6]);
        }
        let (value, access) = (self.expression(mode, 2), self.maybe_volatile(access));
        let value = self.without_nan(value);
        self.effect(Op::STORE, &[address, value], access);
    }

    /// Stores an expression that may be poison where nothing reads it.
    pub fn store_risky(&mut self) {
        let mode = self.pick_mode(|mode| mode != Mode::Bool);
        let value = self.riskily(mode, 3);
        let value = self.without_nan(value);
        let slot = RISKY_SLOTS + 16 * self.choices.below(13) as u64;
        let slot = self.global(OBSERVED, slot as i64);
        self.effect(Op::STORE, &[slot, value], Access::aligned(16));
    }

    pub fn copy_or_fill(&mut self) {
        let size = self.choices.pick(&[1, 3, 4, 7, 8, 12, 16, 24, 33, 64, 100, 200]);
        let (to, from) = match (self.choices.pick_any(self.places.records.clone()), self.pointer(1)) {
            (Some(record), pointer) if size <= RECORD => self.choices.pick(&[(record, pointer), (pointer, record)]),
            (_, pointer) => (pointer, self.global("fixed", 8)),
        };
        let (op, source) =
            if self.choices.one_in(3) { (Op::FILL, self.expression(Mode::I8, 1)) } else { (Op::COPY_B, from) };
        let access = Access::aligned(self.choices.pick(&[1, 8]));
        self.effect(op, &[to, source], access.with_bits(size.into()));
    }

    /// Copies one twin to another, in whole or in part, and then perhaps uses the copy.
    pub fn use_twins(&mut self) {
        let [to, from] = [(); 2].map(|()| self.choices.pick(&self.places.twins));
        let (size, shift) = if to != from && self.choices.one_in(5) { (TWIN - 16, 16) } else { (TWIN, 0) };
        let (source, access) = (self.graph.offset(from, shift), Access::aligned(8));
        self.effect(Op::COPY_B, &[to, source], access.with_bits(size));
        let index = self.safely(Mode::I64, 1);
        let index = self.graph.combine_with(Op::AND, index, 1);
        let twin = self.choices.pick(&[to, to, to, from]);
        let address = self.element(twin, index, 8);
        if self.choices.one_in(2) {
            let value = self.expression(Mode::I64, 1);
            self.effect(Op::STORE, &[address, value], access);
        } else if self.choices.one_in(2) {
            let value = self.load_from(address, Mode::I64, access);
            self.observe(value);
        }
    }

    /// Takes a value of any mode through a variable with a short life, or through one that Alloca makes.
    pub fn through_temporary(&mut self) {
        let mode = if self.choices.one_in(4) { Mode::Ptr } else { self.pick_mode(|mode| mode != Mode::Bool) };
        let mark = self.choices.one_in(4).then(|| self.result_of(Op::STACK_SAVE, Mode::Ptr, &[], Attr::NONE));
        let least = mode.bytes().max(16);
        let temporary = if mark.is_some() {
            let size = self.expression(Mode::I64, 1);
            let size = self.graph.combine_with(Op::AND, size, 255);
            let (size, align) = (self.graph.combine_with(Op::ADD, size, least.into()), self.choices.pick(&[16, 64]));
            self.result_of(Op::ALLOCA, Mode::Ptr, &[size], Attr { extra: align, ..Attr::NONE })
        } else {
            let local = self.graph.local(least.into(), 16);
            self.effect(Op::LIFE_START, &[local], Attr::NONE);
            local
        };
        let (value, access) = (self.expression(mode, 2), self.maybe_volatile(Access::aligned(16)));
        self.effect(Op::STORE, &[temporary, value], access);
        self.store();
        let value = self.load_from(temporary, mode, access);
        self.effect(
            if mark.is_some() { Op::STACK_RESTORE } else { Op::LIFE_END },
            &[mark.unwrap_or(temporary)],
            Attr::NONE,
        );
        self.keep(value);
    }

    pub fn bit_field(&mut self) {
        let mode = self.choices.pick(&INTEGERS[..4]);
        let offset = self.choices.below(mode.bits() as usize);
        let width = 1 + self.choices.below(mode.bits() as usize - offset);
        let field = BitField { offset: offset as u8, width: width as u8, signed: self.choices.one_in(2) };
        let attr = Attr { extra: field.pack(), ..Attr::bits(self.choices.pick(&[0, 8])) };
        let (base, access) = (self.pointer(1), Access::aligned(mode.bytes()));
        let address = self.graph.build(NewNode::new(Op::SEL, Mode::Ptr, &[base]).attr(attr));
        if self.choices.one_in(2) {
            let value = self.expression(mode, 1);
            self.effect(Op::STORE, &[address, value], access);
        }
        let value = self.load_from(address, mode, access);
        self.keep(value);
    }

    /// Uses the variables whose addresses are never taken.
    pub fn global_scalar(&mut self) {
        let [counter, never_written, never_read] =
            ["counter", "never_written", "never_read"].map(|name| self.global(name, 0));
        let (from, to) =
            (self.choices.pick(&[counter, never_written]), self.choices.pick(&[counter, counter, never_read]));
        let (old, step) = (self.load_from(from, Mode::I32, Access::aligned(4)), self.expression(Mode::I32, 1));
        let new = self.graph.combine(Op::ADD, old, step);
        self.effect(Op::STORE, &[to, new], Access::aligned(4));
        self.keep(old);
    }

    pub fn atomic(&mut self) {
        let (mode, address) = (self.choices.pick(&INTEGERS[..4]), self.pointer(1));
        let (ordering, operand) =
            (self.choices.pick(&[Ordering::Relaxed, Ordering::Sequential]), self.expression(mode, 1));
        let access = Access { ordering, ..Access::aligned(8) };
        let old = match self.choices.below(8) {
            0 => {
                self.effect(Op::FENCE, &[], access);
                return;
            }
            1 => {
                self.effect(Op::PREFETCH, &[address], Attr::bits(3));
                return;
            }
            2 => {
                self.effect(Op::STORE, &[address, operand], access);
                return;
            }
            3 => self.load_from(address, mode, access),
            4 | 5 => {
                let expected = if self.choices.one_in(2) {
                    self.load_from(address, mode, access)
                } else {
                    self.expression(mode, 1)
                };
                self.result_of(Op::COMPARE_SWAP, mode, &[address, expected, operand], access)
            }
            _ => {
                let update = self.choices.pick(Update::ALL);
                self.result_of(Op::ATOMIC, mode, &[address, operand], access.with_bits(update as u64))
            }
        };
        self.keep(old);
    }

    /// A load or division that is only safe below its guard.
    pub fn guarded(&mut self) {
        let (mode, join) = (self.choices.pick(&INTEGERS[..4]), self.open_block());
        let op = self.choices.pick(&[Op::LOAD, Op::UDIV, Op::UREM]);
        let tested = if op == Op::LOAD { self.pointer_or_null() } else { self.expression(mode, 1) };
        let zero = self.graph.constant(self.graph.mode(tested), 0);
        let is_safe = self.graph.compare(Relation::NOT_EQUAL, tested, zero);
        let (safe, harmful) = self.branch(is_safe);
        self.graph.push_input(join, harmful);
        self.follow(&[safe]);
        let confirm = NewNode::new(Op::CONFIRM, self.graph.mode(tested), &[]).attr(Relation::NOT_EQUAL);
        let tested = if self.choices.one_in(3) {
            self.graph.build(NewNode { inputs: &[tested, zero], ..confirm })
        } else {
            tested
        };
        let value = if op == Op::LOAD {
            self.load_from(tested, mode, Access::aligned(8))
        } else {
            let dividend = self.expression(mode, 0);
            self.with_memory(op, mode, &[dividend, tested], Attr::NONE)
        };
        self.keep(value);
        self.jump_to(join);
        self.seal_and_continue(join);
    }

    pub fn pointer_or_null(&mut self) -> NodeId {
        let (condition, pointer, null) =
            (self.expression(Mode::Bool, 1), self.pointer(1), self.graph.constant(Mode::Ptr, 0));
        self.graph.mux(condition, pointer, null)
    }
}
