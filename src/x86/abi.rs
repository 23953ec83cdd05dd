//! Where the calling conventions put arguments and results, and which registers a callee preserves.

use firn_schema::CallingConvention::{self, *};
use smallvec::SmallVec;

use super::registers::{Class, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RCX, RDI, RDX, RSI, RegisterSet, xmm};
use crate::ir::{Mode, Param, Passing, Register, Signature};

pub const GENERAL_ARGUMENTS: [Register; Signature::INTEGER_REGISTERS] = [RDI, RSI, RDX, RCX, R8, R9];
pub const SSE_ARGUMENTS: u8 = Signature::VECTOR_REGISTERS as u8;
/// In Microsoft's convention each of the first four arguments has a general and an SSE register, and a place on the
/// stack that is the callee's to use.
pub const WIN64_ARGUMENTS: [Register; 4] = [RCX, RDX, R8, R9];
/// LLVM goes on with `r11` and `rax`, but calls and prologues need `r11`.
const PRESERVE_NONE_ARGUMENTS: [Register; 10] = [R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9];
/// The third is LLVM's extension for aggregates that never cross into other compilers' code.
const GENERAL_RESULTS: [Register; 3] = [RAX, RDX, RCX];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    /// At this offset in the argument area.
    Stack(u32),
}

/// The places of a list of arguments.
#[derive(Debug)]
pub struct Arguments {
    pub locations: SmallVec<[Location; 8]>,
    /// The general registers that are taken.
    pub general: RegisterSet,
    pub sse_used: u8,
    pub stack_size: u32,
    pub stack_align: u32,
}

impl Arguments {
    pub fn of(signature: &Signature) -> Arguments {
        let mut arguments = Arguments {
            locations: SmallVec::new(),
            general: RegisterSet::EMPTY,
            sse_used: 0,
            stack_size: 0,
            stack_align: 16,
        };
        let mut follows_low_half_on_stack = false;
        for param in &signature.params {
            let location = match signature.convention {
                Win64 => arguments.place_by_position(param),
                _ if follows_low_half_on_stack => arguments.on_stack(8, 8),
                PreserveNone if matches!(param.mode, Mode::I8 | Mode::I16) => {
                    arguments.place(param, &GENERAL_ARGUMENTS)
                }
                convention => arguments.place(param, general_arguments(convention)),
            };
            follows_low_half_on_stack = param.passing == Passing::LowHalf && matches!(location, Location::Stack(_));
            arguments.locations.push(location);
        }
        if signature.convention == Win64 {
            arguments.stack_size = arguments.stack_size.max(8 * WIN64_ARGUMENTS.len() as u32);
        }
        arguments
    }

    fn place(&mut self, param: &Param, general: &[Register]) -> Location {
        let mut free = general.iter().copied().filter(|&register| !self.general.contains(register));
        let size = param.mode.bytes().next_multiple_of(8);
        match (param.passing, Class::of(param.mode)) {
            (Passing::ByValue { size, align }, _) => self.on_stack(size, align.max(8)),
            (Passing::Nest, _) => Location::Register(R10),
            (Passing::LowHalf, _) if free.clone().count() < 2 => self.on_stack(8, 16),
            (_, Class::General) if let Some(register) = free.next() => {
                self.general |= register.into();
                Location::Register(register)
            }
            (_, Class::Sse) if param.mode != Mode::F80 && self.sse_used < SSE_ARGUMENTS => {
                self.sse_used += 1;
                Location::Register(xmm(self.sse_used - 1))
            }
            _ => self.on_stack(size, size),
        }
    }

    fn place_by_position(&mut self, param: &Param) -> Location {
        let (position, home) = (self.locations.len(), self.on_stack(8, 8));
        match (WIN64_ARGUMENTS.get(position), Class::of(param.mode)) {
            (Some(&register), Class::General) => Location::Register(register),
            (Some(_), Class::Sse) => Location::Register(xmm(position as u8)),
            (None, _) => home,
        }
    }

    fn on_stack(&mut self, size: u32, align: u32) -> Location {
        let offset = self.stack_size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        self.stack_size = offset.saturating_add(size.saturating_add(7) & !7);
        self.stack_align = self.stack_align.max(align);
        Location::Stack(offset)
    }
}

pub fn general_arguments(convention: CallingConvention) -> &'static [Register] {
    match convention {
        SystemV | PreserveMost => &GENERAL_ARGUMENTS,
        Win64 => &WIN64_ARGUMENTS,
        PreserveNone => &PRESERVE_NONE_ARGUMENTS,
    }
}

/// Why a signature cannot be carried out in its convention, if it cannot.
pub fn obstacle(signature: &Signature) -> Option<&'static str> {
    let is_word = |param: &Param| {
        param.mode.bits() <= 64 && !matches!(param.passing, Passing::ByValue { .. } | Passing::Nest | Passing::LowHalf)
    };
    let integers = || signature.params.iter().filter(|param| Class::of(param.mode) == Class::General).count();
    match signature.convention {
        Win64 if !signature.params.iter().all(is_word) => {
            Some("`ms_abi` is not supported for an argument that is a vector or has more than 64 bits")
        }
        PreserveNone if signature.variadic || integers() > PRESERVE_NONE_ARGUMENTS.len() => {
            Some("`preserve_none` is not supported with variadic arguments, or with more than ten integers")
        }
        _ => None,
    }
}

/// The registers that a function with this signature leaves as it found them.
pub fn preserved(signature: &Signature) -> RegisterSet {
    match signature.convention {
        SystemV => RegisterSet::CALLEE_SAVED,
        Win64 => RegisterSet::CALLEE_SAVED | [RSI, RDI].into_iter().chain((6..16).map(xmm)).collect(),
        PreserveMost => {
            let results = result_registers(&signature.results).unwrap_or_default().into_iter().flatten();
            let returns_address = signature.params.iter().any(|param| param.passing == Passing::ResultAddress);
            let changed = results.chain([R11]).chain(returns_address.then_some(RAX)).collect();
            (RegisterSet::ALL & Class::General.registers()) - changed
        }
        PreserveNone => RBP.into(),
    }
}

/// The registers whose values a call loses. The unwinder and the dynamic linker's lazy binding know only System V's
/// rules, so a caller relies on no more than those.
pub fn clobbered(signature: &Signature) -> RegisterSet {
    RegisterSet::ALL - (preserved(signature) & RegisterSet::CALLEE_SAVED)
}

/// The register of each result, or `None` for one on the x87 stack. Fails if there are too many of a kind.
pub fn result_registers(results: &[Param]) -> Option<SmallVec<[Option<Register>; 4]>> {
    let (mut general, mut sse, mut x87) = (GENERAL_RESULTS.into_iter(), (0..4).map(xmm), 0..2);
    let place = |result: &Param| match Class::of(result.mode) {
        _ if result.mode == Mode::F80 => x87.next().map(|_| None),
        Class::General => general.next().map(Some),
        Class::Sse => sse.next().map(Some),
    };
    results.iter().map(place).collect()
}
