//! Floating-point operations that see the rounding mode and raise exceptions.
//!
//! The operands and the result each pass through a volatile stack variable. So the operation is neither folded nor
//! removed, and stays between the calls that set the mode or test the flags.

use smallvec::SmallVec;

use super::{Datum, Translator};
use crate::{
    import::{
        body::{BinaryOp, Cast, Operand, Predicate},
        constrained::{self, Constrained, Operation},
        types::{Scalar, Type},
    },
    ir::Access,
};

impl Translator<'_, '_> {
    pub(super) fn constrained(&mut self, op: Constrained, arguments: &[Operand], ty: Type) -> Datum {
        let hide = |&argument: &Operand| {
            let value = self.operand(argument);
            self.hidden(&value)
        };
        let values: SmallVec<[Datum; 3]> = constrained::values(arguments).iter().map(hide).collect();
        let result = match op.operation() {
            Operation::Binary(op) => self.binary(op, &values[0], &values[1]),
            Operation::Cast(Cast::FloatToUnsigned) if ty.lane() == Some(Scalar::Int(64)) => {
                self.convert_to_unsigned_quietly(&values[0], ty)
            }
            Operation::Cast(cast) => self.cast(cast, &values[0], ty),
            Operation::Compare { signals } => {
                if signals {
                    self.signal_if_unordered(&values[0], &values[1]);
                }
                self.compare(constrained::predicate(arguments), &values[0], &values[1])
            }
            Operation::Function(plain) => self.computation(plain, ty, &values),
        };
        self.hidden(&result)
    }

    fn hidden(&mut self, value: &Datum) -> Datum {
        let size = self.types.size(value.ty);
        let variable = *self.hiding_places.entry(size).or_insert_with(|| self.graph.local(size, 8));
        let access = Access { volatile: true, ..Access::aligned(8) };
        self.store(value, variable, 0, access);
        self.load(value.ty, variable, 0, access)
    }

    /// A number that the format holds exactly.
    fn float_constant(&mut self, ty: Type, number: i128) -> Datum {
        let integer = self.integer(ty.with_lane(Scalar::Int(64)), number);
        self.cast(Cast::SignedToFloat, &integer, ty)
    }

    /// The usual conversion works out both halves of the range, and the wrong one raises an exception.
    fn convert_to_unsigned_quietly(&mut self, value: &Datum, ty: Type) -> Datum {
        let [zero, half] = [0, 1 << 62].map(|number| self.float_constant(value.ty, number));
        let limit = self.binary(BinaryOp::FAdd, &half, &half);
        let is_large = self.compare(Predicate::AT_LEAST, value, &limit);
        let excess = self.select(&is_large, &limit, &zero);
        let excess = self.hidden(&excess);
        let rest = self.binary(BinaryOp::FSub, value, &excess);
        let (low_bits, top_bit) = (self.cast(Cast::FloatToSigned, &rest, ty), self.cast(Cast::ZExt, &is_large, ty));
        let top_bit = self.binary_with(BinaryOp::Shl, &top_bit, 63);
        self.binary(BinaryOp::Xor, &low_bits, &top_bit)
    }

    /// Zero by zero is invalid, and one by one raises nothing.
    fn signal_if_unordered(&mut self, left: &Datum, right: &Datum) {
        let [zero, one] = [0, 1].map(|number| self.float_constant(left.ty, number));
        let is_unordered = self.compare(Predicate::UNORDERED, left, right);
        let number = self.select(&is_unordered, &zero, &one);
        let number = self.hidden(&number);
        let quotient = self.binary(BinaryOp::FDiv, &number, &number);
        self.hidden(&quotient);
    }
}
