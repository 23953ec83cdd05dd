//! The intrinsics `llvm.experimental.constrained.*`: floating-point operations that heed the rounding mode and raise
//! exceptions, as under `-frounding-math` and `#pragma STDC FENV_ACCESS`.

use super::{
    body::{BinaryOp, Cast, Operand, Predicate},
    error::Checked,
    intrinsic::Intrinsic,
    operations::is_valid_cast,
    syntax::float_predicate,
    types::{Scalar, Type, Types},
};

/// By its place in [`OPERATIONS`], or else in [`FUNCTIONS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Constrained(u8);

/// What an intrinsic does, but for its constraints.
#[derive(Clone, Copy)]
pub enum Operation {
    Binary(BinaryOp),
    Cast(Cast),
    /// One that signals raises an exception for any NaN.
    Compare {
        signals: bool,
    },
    Function(Intrinsic),
}

const OPERATIONS: [(&str, Operation); 13] = [
    ("fadd", Operation::Binary(BinaryOp::FAdd)),
    ("fsub", Operation::Binary(BinaryOp::FSub)),
    ("fmul", Operation::Binary(BinaryOp::FMul)),
    ("fdiv", Operation::Binary(BinaryOp::FDiv)),
    ("frem", Operation::Binary(BinaryOp::FRem)),
    ("fptosi", Operation::Cast(Cast::FloatToSigned)),
    ("fptoui", Operation::Cast(Cast::FloatToUnsigned)),
    ("sitofp", Operation::Cast(Cast::SignedToFloat)),
    ("uitofp", Operation::Cast(Cast::UnsignedToFloat)),
    ("fptrunc", Operation::Cast(Cast::FloatResize)),
    ("fpext", Operation::Cast(Cast::FloatResize)),
    ("fcmp", Operation::Compare { signals: false }),
    ("fcmps", Operation::Compare { signals: true }),
];

/// Each does what the intrinsic of the same name does.
#[rustfmt::skip]
const FUNCTIONS: [&str; 37] = [
    "fma", "fmuladd", "sqrt", "pow", "powi", "ldexp", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh",
    "tanh", "exp", "exp2", "log", "log2", "log10", "rint", "nearbyint", "lrint", "llrint", "maxnum", "minnum", "maximum",
    "minimum", "ceil", "floor", "round", "roundeven", "lround", "llround", "trunc", "exp10",
];

impl Constrained {
    pub fn named(name: &str) -> Option<Constrained> {
        let mut names = OPERATIONS.iter().map(|entry| entry.0).chain(FUNCTIONS);
        names.position(|known| known == name).map(|position| Constrained(position as u8))
    }

    pub fn operation(self) -> Operation {
        let function =
            |position: usize| Intrinsic::named(FUNCTIONS[position].as_bytes()).expect("each has a plain twin");
        match usize::from(self.0).checked_sub(OPERATIONS.len()) {
            Some(position) => Operation::Function(function(position)),
            None => OPERATIONS[usize::from(self.0)].1,
        }
    }

    /// The value of an argument that is a metadata string. Only a comparison's predicate matters, since every operation
    /// is compiled for the strictest constraints.
    pub fn argument(self, position: usize, text: &[u8]) -> Checked<u64> {
        match (self.operation(), position) {
            (Operation::Compare { .. }, 2) => {
                Ok(float_predicate(text).ok_or("there is no such comparison")?.bits().into())
            }
            _ => Ok(0),
        }
    }

    pub fn accepts(self, result: Type, arguments: &[Operand], types: &Types) -> bool {
        let is_float = |ty: Type| ty.lane().is_some_and(Scalar::is_float);
        match (self.operation(), values(arguments)) {
            (Operation::Binary(_), [left, right]) => is_float(result) && [left.ty, right.ty] == [result; 2],
            (Operation::Cast(cast), [value]) => is_valid_cast(cast, value.ty, result),
            (Operation::Compare { .. }, [left, right]) => {
                is_float(left.ty)
                    && left.ty == right.ty
                    && result == left.ty.with_lane(Scalar::BOOL)
                    && arguments.len() > 2
            }
            (Operation::Function(plain), values @ [first, ..]) => {
                first.ty.lane() != Some(Scalar::BrainFloat) && plain.accepts(result, values, types)
            }
            _ => false,
        }
    }
}

/// The arguments before the metadata.
pub fn values(arguments: &[Operand]) -> &[Operand] {
    &arguments[..arguments.iter().position(|argument| argument.ty == Type::Metadata).unwrap_or(arguments.len())]
}

pub fn predicate(arguments: &[Operand]) -> Predicate {
    Predicate::from_bits_truncate(arguments[2].unsigned().unwrap_or(0) as u8)
}
