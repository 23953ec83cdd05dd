//! The `llvm.x86.*` intrinsics of the baseline processor: their names and types.

use super::{
    body::Operand,
    types::{Scalar, Type},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct X86Intrinsic;

impl X86Intrinsic {
    pub fn named(name: &str) -> Option<X86Intrinsic> {
        (name == "sse2.pmovmskb.128").then_some(X86Intrinsic)
    }

    pub fn accepts(self, result: Type, arguments: &[Operand]) -> bool {
        result == Type::I32 && arguments.iter().map(|argument| argument.ty).eq([Type::Vector(Scalar::Int(8), 16)])
    }
}
