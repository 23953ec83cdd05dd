//! Inline assembly, in LLVM's spelling of gcc's extended `asm`.
//!
//! Selection gives each operand a definite register, so that the statement looks like a call to the allocator and its
//! text is final at once but for symbols and frame offsets. The emitter leaves that text as a splice for the system's
//! assembler.

pub mod constraint;
pub mod labels;
pub mod picker;
pub mod template;

/// Why a statement cannot be compiled.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssemblyError {
    #[error("operand {number} of inline assembly cannot meet its constraint `{constraint}`")]
    Constraint { number: usize, constraint: String },
    #[error("inline assembly needs more registers than there are")]
    TooManyRegisters,
    #[error("the x87 operands of inline assembly must be the top of the stack, without gaps")]
    X87Stack,
    #[error("inline assembly has a `$` that names no operand: `{0}`")]
    Reference(String),
    #[error("operand {number} of inline assembly cannot be printed with the modifier `{modifier}`")]
    Modifier { number: usize, modifier: String },
}
