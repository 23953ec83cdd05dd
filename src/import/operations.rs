//! The rules for instructions that text and bitcode share.

use super::{
    attributes::FunctionAttributes,
    body::{Assembly, BinaryOp, Body, Call, CallExit, Callee, Cast, Operand, Update},
    error::Checked,
    intrinsic::{Extremum, Intrinsic, Sign, StackRegister},
    limits,
    types::{Scalar, Shape, Type, Types},
};
use crate::ir::Ordering;
use firn_schema::ParamFacts;

pub const WINDOWS_EXCEPTIONS: &str = "Windows exception handling is not supported";
pub const OPERAND_BUNDLES: &str = "operand bundles are not supported";
pub const ATOMIC_TYPES: &str = "a scalar of 1, 2, 4, 8 or 16 bytes for an atomic access";

/// The operations of `atomicrmw`, in the order of their numbers in bitcode. Firn lacks those with `None`.
pub const UPDATES: [(&str, Option<Update>); 21] = [
    ("xchg", Some(Update::Exchange)),
    ("add", Some(Update::Binary(BinaryOp::Add))),
    ("sub", Some(Update::Binary(BinaryOp::Sub))),
    ("and", Some(Update::Binary(BinaryOp::And))),
    ("nand", Some(Update::Nand)),
    ("or", Some(Update::Binary(BinaryOp::Or))),
    ("xor", Some(Update::Binary(BinaryOp::Xor))),
    ("max", Some(Update::Intrinsic(Intrinsic::Extreme(Sign::Signed, Extremum::Max)))),
    ("min", Some(Update::Intrinsic(Intrinsic::Extreme(Sign::Signed, Extremum::Min)))),
    ("umax", Some(Update::Intrinsic(Intrinsic::Extreme(Sign::Unsigned, Extremum::Max)))),
    ("umin", Some(Update::Intrinsic(Intrinsic::Extreme(Sign::Unsigned, Extremum::Min)))),
    ("fadd", Some(Update::Binary(BinaryOp::FAdd))),
    ("fsub", Some(Update::Binary(BinaryOp::FSub))),
    ("fmax", Some(Update::Intrinsic(Intrinsic::NumberExtreme(Extremum::Max)))),
    ("fmin", Some(Update::Intrinsic(Intrinsic::NumberExtreme(Extremum::Min)))),
    ("uinc_wrap", Some(Update::IncrementWrapping)),
    ("udec_wrap", Some(Update::DecrementWrapping)),
    ("usub_cond", None),
    ("usub_sat", None),
    ("fmaximum", Some(Update::Intrinsic(Intrinsic::FloatExtreme(Extremum::Max)))),
    ("fminimum", Some(Update::Intrinsic(Intrinsic::FloatExtreme(Extremum::Min)))),
];

impl Update {
    pub fn accepts(self, ty: Type) -> bool {
        match self {
            Update::Exchange => true,
            Update::Binary(BinaryOp::FAdd | BinaryOp::FSub)
            | Update::Intrinsic(Intrinsic::NumberExtreme(_) | Intrinsic::FloatExtreme(_)) => {
                ty.lane().is_some_and(Scalar::is_float)
            }
            _ => ty.is_integer(),
        }
    }
}

pub fn is_atomic_type(ty: Type) -> bool {
    matches!(ty, Type::Scalar(_)) && matches!(ty.bits(), 8 | 16 | 32 | 64 | 128)
}

/// Whether a load or store can go through a value of this type.
pub fn is_address_type(ty: Type, is_atomic: bool) -> bool {
    ty == Type::PTR || ty.segment().is_some() && !is_atomic
}

/// One ordering that is as strong as both of a `cmpxchg`.
pub fn exchange_ordering(success: Ordering, failure: Ordering) -> Ordering {
    if failure != Ordering::Relaxed && failure != success { Ordering::Sequential } else { success }
}

/// A signal handler runs on the same processor, which needs no instruction to see its own stores in order.
pub fn fence_ordering(ordering: Ordering, is_signal_fence: bool) -> Ordering {
    if is_signal_fence { Ordering::AcquireRelease } else { ordering }
}

pub fn is_valid_cast(cast: Cast, from: Type, to: Type) -> bool {
    let (Some(source), Some(target)) = (from.lane(), to.lane()) else { return cast == Cast::Bitcast && from == to };
    let integers = source.is_integer() && target.is_integer();
    let lanes_fit = match cast {
        Cast::Bitcast => return from.bits() == to.bits() && source.is_pointer() == target.is_pointer(),
        Cast::Trunc => integers && source.bits() > target.bits(),
        Cast::ZExt | Cast::SExt => integers && source.bits() < target.bits(),
        Cast::FloatResize => source.is_float() && target.is_float() && source.bits() != target.bits(),
        Cast::FloatToUnsigned | Cast::FloatToSigned => source.is_float() && target.is_integer(),
        Cast::UnsignedToFloat | Cast::SignedToFloat => source.is_integer() && target.is_float(),
        Cast::PtrToInt => source.is_pointer() && target.is_integer(),
        Cast::IntToPtr => source.is_integer() && target.is_pointer(),
    };
    lanes_fit && from.lane_count() == to.lane_count()
}

/// Refuses the one valid cast that would be rounded twice, since no format holds its value exactly on the way.
pub fn check_rounding(cast: Cast, from: Type, to: Type) -> Checked<()> {
    match (from.lane(), to.lane()) {
        (Some(Scalar::Int(114..)), Some(Scalar::BrainFloat)) if cast != Cast::Bitcast => {
            Err("turning an integer of over 113 bits into `bfloat` is not supported".into())
        }
        _ => Ok(()),
    }
}

/// Why a call of this name, which begins with `llvm.`, cannot be compiled.
pub fn unknown_intrinsic(name: &str) -> String {
    format!("intrinsic `@{name}` is not supported")
}

pub fn stack_register(name: &[u8]) -> Checked<StackRegister> {
    match name {
        b"rsp" | b"esp" => Ok(StackRegister::Stack),
        b"rbp" | b"ebp" => Ok(StackRegister::Frame),
        _ => Err("a register variable other than `rsp` or `rbp` is not supported".into()),
    }
}

impl Body {
    /// Checks a type that an instruction takes or yields.
    #[inline]
    pub fn admit(&mut self, ty: Type, types: &Types) -> Checked<()> {
        match ty {
            Type::Scalar(_) => Ok(()),
            _ if !ty.is_sized() => Err(format!("expected the type of a value, found type `{}`", types.name(ty))),
            _ if let parts @ ..=limits::VALUE_PARTS = types.parts(ty) => {
                self.has_large_values |= parts > limits::FEW_PARTS;
                Ok(())
            }
            _ => Err(format!("a value may have at most {} scalar parts, which is the limit", limits::VALUE_PARTS)),
        }
    }

    /// Adds a call with the attributes that it has, and gives its number.
    pub fn add_call(&mut self, mut call: Call, attributes: &FunctionAttributes) -> Checked<u32> {
        // One argument that is its own multiplier cannot be marked twice.
        let factors = attributes.allocation_size;
        for index in factors.into_iter().flatten().filter(|_| factors[0] != factors[1]) {
            let parameter = self.parameters[call.parameters.range()].get_mut(index as usize);
            parameter.ok_or("`allocsize` names no argument of this call")?.facts |= ParamFacts::ALLOCATION_SIZE;
        }
        if call.exit == CallExit::Goto && !matches!(call.callee, Callee::Assembly(_)) {
            return Err("`callbr` can only call inline assembly".into());
        }
        if call.exit == CallExit::Invoke && matches!(call.callee, Callee::Assembly(Assembly { may_unwind: true, .. })) {
            return Err("catching an exception from inline assembly is not supported".into());
        }
        call.attributes |= attributes.flags;
        self.calls.push(call);
        Ok(self.calls.len() as u32 - 1)
    }
}

/// Reduces a `getelementptr` to a sum of scaled indices. Constant ones in a row are added up.
pub struct Indexing {
    pub reached: Type,
    is_first: bool,
    /// The sum of the constant indices since the last variable one.
    offset: u64,
}

impl Indexing {
    pub fn new(pointee: Type) -> Indexing {
        Indexing { reached: pointee, is_first: true, offset: 0 }
    }

    /// Takes the next index. `None` if the type that has been reached has no such member.
    #[inline]
    pub fn add(&mut self, index: Operand, types: &Types, body: &Body, terms: &mut Vec<Operand>) -> Option<()> {
        self.reached = match (self.reached, types.shape(self.reached)) {
            _ if std::mem::take(&mut self.is_first) => self.reached,
            (Type::Vector(lane, _), _) => Type::Scalar(lane),
            (_, Some(&Shape::Array { element, .. })) => element,
            _ => {
                // A field number in a vector `getelementptr` is the same in every lane.
                let number = body.elements(index).first().unwrap_or(&index).unsigned()?;
                let field = types.member(self.reached, number)?;
                (self.reached, self.offset) = (field.ty, self.offset.wrapping_add(field.offset));
                return Some(());
            }
        };
        let scale = types.size(self.reached);
        match index.signed() {
            Some(index) => self.offset = self.offset.wrapping_add(scale.wrapping_mul(index as u64)),
            None => {
                self.finish(terms);
                terms.extend([index, Operand::integer(scale)]);
            }
        }
        Some(())
    }

    /// Adds the term for the constant indices so far.
    #[inline]
    pub fn finish(&mut self, terms: &mut Vec<Operand>) {
        if self.offset != 0 {
            terms.extend([Operand::integer(std::mem::take(&mut self.offset)), Operand::integer(1)]);
        }
    }
}
