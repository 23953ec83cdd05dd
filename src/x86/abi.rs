//! Where the System V x86-64 calling convention puts arguments and results.

use smallvec::SmallVec;

use super::registers::{Class, R8, R9, R10, RAX, RCX, RDI, RDX, RSI, xmm};
use crate::ir::{Mode, Param, Passing, Register, Signature};

pub const GENERAL_ARGUMENTS: [Register; Signature::INTEGER_REGISTERS] = [RDI, RSI, RDX, RCX, R8, R9];
pub const SSE_ARGUMENTS: u8 = Signature::VECTOR_REGISTERS as u8;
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
    pub general_used: u8,
    pub sse_used: u8,
    pub stack_size: u32,
    pub stack_align: u32,
}

impl Arguments {
    pub fn of(params: &[Param]) -> Arguments {
        let mut arguments =
            Arguments { locations: SmallVec::new(), general_used: 0, sse_used: 0, stack_size: 0, stack_align: 16 };
        let mut follows_low_half_on_stack = false;
        for param in params {
            let location = if follows_low_half_on_stack { arguments.on_stack(8, 8) } else { arguments.place(param) };
            follows_low_half_on_stack = param.passing == Passing::LowHalf && matches!(location, Location::Stack(_));
            arguments.locations.push(location);
        }
        arguments
    }

    fn place(&mut self, param: &Param) -> Location {
        let general_left = GENERAL_ARGUMENTS.len() - usize::from(self.general_used);
        let size = param.mode.bytes().next_multiple_of(8);
        match (param.passing, Class::of(param.mode)) {
            (Passing::ByValue { size, align }, _) => self.on_stack(size, align.max(8)),
            (Passing::Nest, _) => Location::Register(R10),
            (Passing::LowHalf, _) if general_left < 2 => self.on_stack(8, 16),
            (_, Class::General) if general_left > 0 => {
                self.general_used += 1;
                Location::Register(GENERAL_ARGUMENTS[usize::from(self.general_used) - 1])
            }
            (_, Class::Sse) if param.mode != Mode::F80 && self.sse_used < SSE_ARGUMENTS => {
                self.sse_used += 1;
                Location::Register(xmm(self.sse_used - 1))
            }
            _ => self.on_stack(size, size),
        }
    }

    fn on_stack(&mut self, size: u32, align: u32) -> Location {
        let offset = self.stack_size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        self.stack_size = offset.saturating_add(size.saturating_add(7) & !7);
        self.stack_align = self.stack_align.max(align);
        Location::Stack(offset)
    }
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
