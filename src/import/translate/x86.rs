//! The `llvm.x86.*` intrinsics.

use super::{Datum, Translator};
use crate::import::{body::Predicate, types::Type, x86_intrinsic::X86Intrinsic};

impl Translator<'_, '_> {
    pub(super) fn x86_intrinsic(&mut self, _: X86Intrinsic, operands: &[Datum], ty: Type) -> Datum {
        let signs = self.compare_with(Predicate::LESS | Predicate::SIGNED, &operands[0], 0);
        let bits = self.bitcast(&signs, Type::int(16));
        self.zero_extend(&bits, ty)
    }
}
