//! The machine's registers: 0 to 15 are the general ones in encoding order, 16 to 31 the vector ones at any size.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::ir::{Attributes, GraphView, Mode, Register};

#[rustfmt::skip]
pub const NAMES: [&str; 32] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
    "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
];

pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
pub const RBX: Register = Register(3);
pub const RSP: Register = Register(4);
pub const RBP: Register = Register(5);
pub const RSI: Register = Register(6);
pub const RDI: Register = Register(7);
pub const R8: Register = Register(8);
pub const R9: Register = Register(9);
pub const R10: Register = Register(10);
pub const R11: Register = Register(11);
pub const R12: Register = Register(12);
pub const R13: Register = Register(13);
pub const R14: Register = Register(14);
pub const R15: Register = Register(15);

/// Never allocated: it carries copies between frame slots and breaks cycles of SSE registers.
pub const SCRATCH: Register = xmm(15);

pub const fn xmm(number: u8) -> Register {
    Register(16 + number)
}

/// The two register files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    Sse,
}

impl Class {
    pub const ALL: [Class; 2] = [Class::General, Class::Sse];

    /// Where values of a data mode live. An `f80` is kept in an SSE register between x87 operations.
    #[inline]
    pub fn of(mode: Mode) -> Class {
        if mode.is_float() || mode.is_vector() { Class::Sse } else { Class::General }
    }

    #[inline]
    pub fn holding(register: Register) -> Class {
        if register.0 < 16 { Class::General } else { Class::Sse }
    }

    #[inline]
    pub const fn registers(self) -> RegisterSet {
        match self {
            Class::General => RegisterSet(0xffff),
            Class::Sse => RegisterSet(0xffff_0000),
        }
    }
}

/// The mode of a selected node that holds a value of this mode. It says only how much there is to spill.
pub fn machine_mode(mode: Mode) -> Mode {
    match Class::of(mode) {
        Class::General => Mode::I64,
        Class::Sse if mode.bits() <= 64 => Mode::F64,
        Class::Sse if mode.is_wide() => mode.with_lanes(Mode::I64),
        Class::Sse => Mode::I64x2,
    }
}

/// Whether a selected graph may use `ymm` or `zmm` registers.
pub fn has_wide_values(graph: &GraphView) -> bool {
    graph.may_contain_mode(Mode::I64x4) || graph.may_contain_mode(Mode::I64x8)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(pub u32);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet(0);
    /// `rbx`, `rbp` and `r12` to `r15`.
    pub const CALLEE_SAVED: RegisterSet = RegisterSet(0xf028);
    /// Every register that can be allocated.
    pub const ALL: RegisterSet = RegisterSet(!(1 << RSP.0 | 1 << SCRATCH.0));
    pub const CALLER_SAVED: RegisterSet = RegisterSet(RegisterSet::ALL.0 & !RegisterSet::CALLEE_SAVED.0);

    /// The registers that a function's values may use.
    pub fn allocatable(graph: &GraphView) -> RegisterSet {
        let keeps_frame_pointer = graph.header().attributes.contains(Attributes::FRAME_POINTER);
        // The frame of a function with wide vectors is realigned if it holds any, and that takes a frame pointer.
        if keeps_frame_pointer || has_wide_values(graph) { RegisterSet::ALL - RBP.into() } else { RegisterSet::ALL }
    }

    #[inline]
    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn first(self) -> Option<Register> {
        (!self.is_empty()).then(|| Register(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Register> + Clone {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl From<Register> for RegisterSet {
    #[inline]
    fn from(register: Register) -> Self {
        RegisterSet(1 << register.0)
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        registers.into_iter().fold(RegisterSet::EMPTY, |set, register| set | register.into())
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        RegisterSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        RegisterSet(self.0 & other.0)
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        RegisterSet(self.0 & !other.0)
    }
}
