//! The intrinsics that Firn knows: their names, and the types that they take.

use super::{
    body::{BinaryOp, Operand},
    constrained::Constrained,
    coroutines::CoroutineOp,
    types::{Scalar, Type, Types},
    x86_intrinsic::X86Intrinsic,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extremum {
    Min,
    Max,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// What combines the lanes of a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Binary(BinaryOp),
    Integer(Sign, Extremum),
    Number(Extremum),
    Float(Extremum),
}

/// One of the `llvm.masked.*` intrinsics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MaskedAccess {
    Load,
    Store,
    Gather,
    Scatter,
    /// Reads consecutive elements into the lanes that are picked.
    Expand,
    /// Writes those lanes to consecutive elements.
    Compress,
}

impl MaskedAccess {
    pub fn writes(self) -> bool {
        matches!(self, MaskedAccess::Store | MaskedAccess::Scatter | MaskedAccess::Compress)
    }

    fn accepts(self, result: Type, arguments: &[Operand]) -> bool {
        let (value, address, mask) = match (self.writes(), arguments) {
            (true, [value, address, mask] | [value, address, _, mask]) if result == Type::Void => {
                (value.ty, address, mask)
            }
            (false, [address, mask, value] | [address, _, mask, value]) if result == value.ty => {
                (result, address, mask)
            }
            _ => return false,
        };
        let has_addresses = matches!(self, MaskedAccess::Gather | MaskedAccess::Scatter);
        matches!(value, Type::Vector(lane, _) if lane.bits() >= 8 && lane.bits().is_power_of_two())
            && mask.ty == value.with_lane(Scalar::BOOL)
            && address.ty == if has_addresses { value.with_lane(Scalar::Ptr) } else { Type::PTR }
    }
}

/// The registers that a global register variable can name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackRegister {
    Stack,
    Frame,
}

/// A function of the C library, by its place in [`MATH_FUNCTIONS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MathFunction(u8);

/// The names for `double`, and the numbers of operands.
#[rustfmt::skip]
const MATH_FUNCTIONS: [(&str, usize); 27] = [
    ("floor", 1), ("ceil", 1), ("trunc", 1), ("rint", 1), ("nearbyint", 1), ("round", 1), ("roundeven", 1),
    ("sin", 1), ("cos", 1), ("tan", 1), ("asin", 1), ("acos", 1), ("atan", 1), ("atan2", 2),
    ("sinh", 1), ("cosh", 1), ("tanh", 1), ("exp", 1), ("exp2", 1), ("exp10", 1), ("log", 1), ("log2", 1), ("log10", 1),
    ("pow", 2), ("fma", 3), ("lround", 1), ("lrint", 1),
];

impl MathFunction {
    fn named(name: &str) -> Option<MathFunction> {
        MATH_FUNCTIONS.iter().position(|&(known, _)| known == name).map(|index| MathFunction(index as u8))
    }

    pub fn is_rounding(self) -> bool {
        matches!(self.name(), "floor" | "ceil" | "trunc" | "rint" | "nearbyint" | "round" | "roundeven")
    }

    pub fn name(self) -> &'static str {
        MATH_FUNCTIONS[usize::from(self.0)].0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intrinsic {
    /// Has no effect that Firn needs, and no result that means anything.
    Ignored,
    Assume,
    /// Yields its first operand.
    Identity,
    Expect,
    IsConstant,
    /// Asks whether a check may run, which it always may.
    AllowCheck,
    ObjectSize,
    LifetimeStart,
    LifetimeEnd,
    MemoryCopy,
    MemoryMove,
    MemorySet,
    /// These two call no function.
    InlineMemoryCopy,
    InlineMemorySet,
    LoadRelative,
    PointerMask,
    Prefetch,
    VaStart,
    VaCopy,
    StackSave,
    StackRestore,
    ReadRegister,
    WriteRegister,
    FrameAddress,
    ReturnAddress,
    AddressOfReturnAddress,
    CallFrameAddress,
    ThreadPointer,
    CycleCounter,
    RoundingMode,
    Trap,
    DebugTrap,
    TypeId,
    SetJump,
    LongJump,
    /// Puts every callee-saved register on the stack, where a garbage collector looks for pointers.
    SaveRegisters,

    Abs,
    Extreme(Sign, Extremum),
    ByteSwap,
    BitReverse,
    PopulationCount,
    LeadingZeros,
    TrailingZeros,
    FunnelLeft,
    FunnelRight,
    WithOverflow(Sign, BinaryOp),
    Saturating(Sign, BinaryOp),
    ThreeWayCompare(Sign),

    FloatAbs,
    SquareRoot,
    /// Makes a signalling NaN quiet.
    Canonicalize,
    CopySign,
    MultiplyAdd,
    /// Prefers a number to a NaN.
    NumberExtreme(Extremum),
    /// Prefers a number to a NaN, and orders the zeros.
    OrderedNumberExtreme(Extremum),
    /// Prefers a NaN to a number, and orders the zeros.
    FloatExtreme(Extremum),
    Math(MathFunction),
    /// `lround` or `lrint`.
    RoundToInteger(MathFunction),
    IntegerPower,
    ScaleByExponent,
    SplitExponent,
    SplitFraction,
    SineAndCosine,
    FloatClass,
    SaturatingConversion(Sign),

    Reduce(Reduction),
    /// The index of the first lane that is not zero, or the number of lanes.
    FirstSetLane,
    Masked(MaskedAccess),
    X86(X86Intrinsic),
    Constrained(Constrained),
    Coroutine(CoroutineOp),
}

/// What an operand or result must be.
#[derive(Clone, Copy)]
enum Pattern {
    Exactly(Type),
    AnyInteger,
    Constant,
    /// The type of the first operand.
    Same,
    /// The lane type of the last operand.
    Lane,
    VectorOfFirst,
    /// Integers, in the shape of the first operand.
    Integers,
    /// Floating-point numbers, likewise.
    Floats,
    /// Booleans, likewise.
    Booleans,
    /// A struct of `Same` and one more member.
    PairWith(&'static Pattern),
}

impl Intrinsic {
    /// Looks up a name without its `llvm.`. The types at the end of an overloaded name are dropped one by one.
    pub fn named(name: &[u8]) -> Option<Intrinsic> {
        let mut name = std::str::from_utf8(name).ok()?;
        if let Some(name) = name.strip_prefix("x86.") {
            return X86Intrinsic::named(name).map(Intrinsic::X86);
        }
        loop {
            let found = if let Some(name) = name.strip_prefix("experimental.constrained.") {
                Constrained::named(name).map(Intrinsic::Constrained)
            } else if let Some(name) = name.strip_prefix("coro.") {
                CoroutineOp::named(name).map(Intrinsic::Coroutine)
            } else {
                memory_intrinsic(name).or_else(|| integer_intrinsic(name)).or_else(|| float_intrinsic(name))
            };
            if found.is_some() {
                return found;
            }
            let (stem, suffix) = name.rsplit_once('.')?;
            name = suffix.contains(|c: char| c.is_ascii_digit()).then_some(stem)?;
        }
    }

    /// Whether a call has the types that the translation relies on.
    pub fn accepts(self, result: Type, arguments: &[Operand], types: &Types) -> bool {
        let (first, last) = match (self, arguments) {
            (Intrinsic::Ignored, _) => return true,
            (Intrinsic::X86(intrinsic), _) => return intrinsic.accepts(result, arguments, types),
            (Intrinsic::Constrained(op), _) => return op.accepts(result, arguments, types),
            (Intrinsic::Coroutine(op), _) => return op.accepts(result, arguments),
            (Intrinsic::Masked(access), _) => return access.accepts(result, arguments),
            (Intrinsic::IsConstant, [only]) => return result == Type::BOOL && only.ty.is_sized(),
            (Intrinsic::AllowCheck, _) => return result == Type::BOOL,
            (Intrinsic::Identity, [first, ..]) => return result == first.ty,
            (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, [.., last]) => {
                return result == Type::Void && last.ty == Type::PTR;
            }
            (_, [only]) => (only.ty, only.ty),
            (_, [first, .., last]) => (first.ty, last.ty),
            (_, []) => (Type::Void, Type::Void),
        };
        let (result_pattern, patterns) = self.patterns();
        let matcher = Matcher { first, last, types };
        let fits = |(&pattern, argument): (&Pattern, &Operand)| {
            matcher.fits(pattern, argument.ty)
                && (!matches!(pattern, Pattern::Constant) || argument.unsigned().is_some())
        };
        let has_whole_bytes = self != Intrinsic::ByteSwap || first.lane().is_some_and(|lane| lane.bits() % 16 == 0);
        let holds_sign = !matches!(self, Intrinsic::ThreeWayCompare(_)) || result.lane() != Some(Scalar::BOOL);
        matcher.fits(result_pattern, result)
            && arguments.len() >= patterns.len()
            && (arguments.len() == patterns.len() || self.has_optional_operands())
            && patterns.iter().zip(arguments).all(fits)
            && has_whole_bytes
            && holds_sign
    }

    fn has_optional_operands(self) -> bool {
        matches!(self, Intrinsic::Expect | Intrinsic::Trap)
    }

    fn patterns(self) -> (Pattern, &'static [Pattern]) {
        use {Intrinsic::*, Pattern::*};
        const VOID: Pattern = Exactly(Type::Void);
        const PTR: Pattern = Exactly(Type::PTR);
        const I32: Pattern = Exactly(Type::I32);
        match self {
            Ignored | AllowCheck | Masked(_) | X86(_) | Constrained(_) | Coroutine(_) | Trap | DebugTrap
            | SaveRegisters => (VOID, &[]),
            IsConstant | Identity | LifetimeStart | LifetimeEnd | VaStart | StackRestore | LongJump => (VOID, &[PTR]),
            Assume => (VOID, &[Exactly(Type::BOOL)]),
            Expect => (Same, &[AnyInteger, Same]),
            ObjectSize => (AnyInteger, &[PTR, Constant, Constant, Constant]),
            ReadRegister => (AnyInteger, &[Exactly(Type::Metadata)]),
            WriteRegister => (VOID, &[Exactly(Type::Metadata), Exactly(Type::I64)]),
            MemoryCopy | InlineMemoryCopy | MemoryMove => (VOID, &[PTR, PTR, AnyInteger, Constant]),
            MemorySet | InlineMemorySet => (VOID, &[PTR, Exactly(Type::I8), AnyInteger, Constant]),
            LoadRelative | PointerMask => (PTR, &[PTR, AnyInteger]),
            Prefetch => (VOID, &[PTR, Constant, Constant, Constant]),
            VaCopy => (VOID, &[PTR, PTR]),
            StackSave | AddressOfReturnAddress | ThreadPointer => (PTR, &[]),
            FrameAddress | ReturnAddress | CallFrameAddress => (PTR, &[Constant]),
            CycleCounter => (Exactly(Type::I64), &[]),
            RoundingMode => (I32, &[]),
            TypeId | SetJump => (I32, &[PTR]),
            Abs | LeadingZeros | TrailingZeros => (Same, &[Integers, Constant]),
            ByteSwap | BitReverse | PopulationCount => (Same, &[Integers]),
            Extreme(..) | Saturating(..) => (Same, &[Integers, Same]),
            FunnelLeft | FunnelRight => (Same, &[Integers, Same, Same]),
            WithOverflow(..) => (PairWith(&Booleans), &[Integers, Same]),
            ThreeWayCompare(_) => (Integers, &[Integers, Same]),
            FloatAbs | SquareRoot | Canonicalize => (Same, &[Floats]),
            CopySign | NumberExtreme(_) | OrderedNumberExtreme(_) | FloatExtreme(_) => (Same, &[Floats, Same]),
            MultiplyAdd => (Same, &[Floats, Same, Same]),
            Math(function) => (Same, &[Floats, Same, Same][..MATH_FUNCTIONS[usize::from(function.0)].1]),
            RoundToInteger(_) | SaturatingConversion(_) => (Integers, &[Floats]),
            IntegerPower => (Same, &[Floats, AnyInteger]),
            ScaleByExponent => (Same, &[Floats, Integers]),
            SplitExponent => (PairWith(&Integers), &[Floats]),
            SplitFraction | SineAndCosine => (PairWith(&Same), &[Floats]),
            FloatClass => (Booleans, &[Floats, Constant]),
            Reduce(Reduction::Binary(BinaryOp::FAdd | BinaryOp::FMul)) => (Lane, &[Floats, VectorOfFirst]),
            Reduce(Reduction::Number(_) | Reduction::Float(_)) => (Lane, &[Floats]),
            FirstSetLane => (AnyInteger, &[Integers, Constant]),
            Reduce(_) => (Lane, &[Integers]),
        }
    }
}

struct Matcher<'t> {
    first: Type,
    last: Type,
    types: &'t Types<'t>,
}

impl Matcher<'_> {
    fn fits(&self, pattern: Pattern, ty: Type) -> bool {
        let lane = ty.lane().filter(|_| ty.lane_count() == self.first.lane_count());
        let member = |index| self.types.member(ty, index).map(|member| member.ty);
        match pattern {
            Pattern::Exactly(expected) => ty == expected,
            Pattern::AnyInteger | Pattern::Constant => ty.is_integer(),
            Pattern::Same => ty == self.first,
            Pattern::VectorOfFirst => ty.lane_count().is_some() && ty.lane().map(Type::Scalar) == Some(self.first),
            Pattern::Lane => Some(ty) == self.last.lane().map(Type::Scalar),
            Pattern::Integers => lane.is_some_and(Scalar::is_integer),
            Pattern::Floats => lane.is_some_and(Scalar::is_float),
            Pattern::Booleans => lane == Some(Scalar::BOOL),
            Pattern::PairWith(&second) => {
                member(0) == Some(self.first)
                    && member(1).is_some_and(|ty| self.fits(second, ty))
                    && member(2).is_none()
            }
        }
    }
}

fn memory_intrinsic(name: &str) -> Option<Intrinsic> {
    Some(match name {
        "dbg.declare"
        | "dbg.value"
        | "dbg.label"
        | "dbg.assign"
        | "dbg.addr"
        | "donothing"
        | "sideeffect"
        | "experimental.noalias.scope.decl"
        | "invariant.start"
        | "invariant.end"
        | "var.annotation"
        | "va_end"
        | "fake.use"
        | "pseudoprobe"
        | "clear_cache" => Intrinsic::Ignored,
        "launder.invariant.group"
        | "strip.invariant.group"
        | "threadlocal.address"
        | "ssa.copy"
        | "annotation"
        | "ptr.annotation"
        | "arithmetic.fence" => Intrinsic::Identity,
        "assume" => Intrinsic::Assume,
        "expect" | "expect.with.probability" => Intrinsic::Expect,
        "is.constant" => Intrinsic::IsConstant,
        "objectsize" => Intrinsic::ObjectSize,
        "lifetime.start" => Intrinsic::LifetimeStart,
        "lifetime.end" => Intrinsic::LifetimeEnd,
        "memcpy" => Intrinsic::MemoryCopy,
        "memcpy.inline" => Intrinsic::InlineMemoryCopy,
        "memmove" => Intrinsic::MemoryMove,
        "memset" => Intrinsic::MemorySet,
        "memset.inline" => Intrinsic::InlineMemorySet,
        "masked.load" => Intrinsic::Masked(MaskedAccess::Load),
        "masked.store" => Intrinsic::Masked(MaskedAccess::Store),
        "masked.gather" => Intrinsic::Masked(MaskedAccess::Gather),
        "masked.scatter" => Intrinsic::Masked(MaskedAccess::Scatter),
        "masked.expandload" => Intrinsic::Masked(MaskedAccess::Expand),
        "masked.compressstore" => Intrinsic::Masked(MaskedAccess::Compress),
        "load.relative" => Intrinsic::LoadRelative,
        "ptrmask" => Intrinsic::PointerMask,
        "prefetch" => Intrinsic::Prefetch,
        "va_start" => Intrinsic::VaStart,
        "va_copy" => Intrinsic::VaCopy,
        "stacksave" | "stackaddress" => Intrinsic::StackSave,
        "read_register" | "read_volatile_register" => Intrinsic::ReadRegister,
        "write_register" | "write_volatile_register" => Intrinsic::WriteRegister,
        "allow.runtime.check" | "allow.ubsan.check" => Intrinsic::AllowCheck,
        "stackrestore" => Intrinsic::StackRestore,
        "frameaddress" => Intrinsic::FrameAddress,
        "returnaddress" => Intrinsic::ReturnAddress,
        "addressofreturnaddress" => Intrinsic::AddressOfReturnAddress,
        "eh.dwarf.cfa" => Intrinsic::CallFrameAddress,
        "thread.pointer" => Intrinsic::ThreadPointer,
        "readcyclecounter" => Intrinsic::CycleCounter,
        "get.rounding" | "flt.rounds" => Intrinsic::RoundingMode,
        "trap" | "ubsantrap" => Intrinsic::Trap,
        "debugtrap" => Intrinsic::DebugTrap,
        "eh.unwind.init" => Intrinsic::SaveRegisters,
        "eh.typeid.for" => Intrinsic::TypeId,
        "eh.sjlj.setjmp" => Intrinsic::SetJump,
        "eh.sjlj.longjmp" => Intrinsic::LongJump,
        _ => return None,
    })
}

fn integer_intrinsic(name: &str) -> Option<Intrinsic> {
    Some(match name {
        "abs" => Intrinsic::Abs,
        "bswap" => Intrinsic::ByteSwap,
        "bitreverse" => Intrinsic::BitReverse,
        "ctpop" => Intrinsic::PopulationCount,
        "ctlz" => Intrinsic::LeadingZeros,
        "cttz" => Intrinsic::TrailingZeros,
        "experimental.cttz.elts" => Intrinsic::FirstSetLane,
        "fshl" => Intrinsic::FunnelLeft,
        "fshr" => Intrinsic::FunnelRight,
        _ => return name.strip_prefix("vector.reduce.").map_or_else(|| signed_intrinsic(name), reduction),
    })
}

/// An intrinsic that comes with an `s` and with a `u`.
fn signed_intrinsic(name: &str) -> Option<Intrinsic> {
    let (sign, name) = match name.split_at_checked(1)? {
        ("s", rest) => (Sign::Signed, rest),
        ("u", rest) => (Sign::Unsigned, rest),
        _ => return None,
    };
    Some(match name {
        "min" => Intrinsic::Extreme(sign, Extremum::Min),
        "max" => Intrinsic::Extreme(sign, Extremum::Max),
        "add.with.overflow" => Intrinsic::WithOverflow(sign, BinaryOp::Add),
        "sub.with.overflow" => Intrinsic::WithOverflow(sign, BinaryOp::Sub),
        "mul.with.overflow" => Intrinsic::WithOverflow(sign, BinaryOp::Mul),
        "add.sat" => Intrinsic::Saturating(sign, BinaryOp::Add),
        "sub.sat" => Intrinsic::Saturating(sign, BinaryOp::Sub),
        "shl.sat" => Intrinsic::Saturating(sign, BinaryOp::Shl),
        "cmp" => Intrinsic::ThreeWayCompare(sign),
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<Intrinsic> {
    Some(Intrinsic::Reduce(match name {
        "add" => Reduction::Binary(BinaryOp::Add),
        "mul" => Reduction::Binary(BinaryOp::Mul),
        "and" => Reduction::Binary(BinaryOp::And),
        "or" => Reduction::Binary(BinaryOp::Or),
        "xor" => Reduction::Binary(BinaryOp::Xor),
        "fadd" => Reduction::Binary(BinaryOp::FAdd),
        "fmul" => Reduction::Binary(BinaryOp::FMul),
        "fmin" => Reduction::Number(Extremum::Min),
        "fmax" => Reduction::Number(Extremum::Max),
        "fminimum" => Reduction::Float(Extremum::Min),
        "fmaximum" => Reduction::Float(Extremum::Max),
        _ => match signed_intrinsic(name)? {
            Intrinsic::Extreme(sign, extremum) => Reduction::Integer(sign, extremum),
            _ => return None,
        },
    }))
}

fn float_intrinsic(name: &str) -> Option<Intrinsic> {
    Some(match name {
        "fabs" => Intrinsic::FloatAbs,
        "sqrt" => Intrinsic::SquareRoot,
        "canonicalize" => Intrinsic::Canonicalize,
        "copysign" => Intrinsic::CopySign,
        "fmuladd" => Intrinsic::MultiplyAdd,
        "minnum" => Intrinsic::NumberExtreme(Extremum::Min),
        "maxnum" => Intrinsic::NumberExtreme(Extremum::Max),
        "minimumnum" => Intrinsic::OrderedNumberExtreme(Extremum::Min),
        "maximumnum" => Intrinsic::OrderedNumberExtreme(Extremum::Max),
        "minimum" => Intrinsic::FloatExtreme(Extremum::Min),
        "maximum" => Intrinsic::FloatExtreme(Extremum::Max),
        "lround" | "llround" => Intrinsic::RoundToInteger(MathFunction::named("lround")?),
        "lrint" | "llrint" => Intrinsic::RoundToInteger(MathFunction::named("lrint")?),
        "powi" => Intrinsic::IntegerPower,
        "ldexp" => Intrinsic::ScaleByExponent,
        "frexp" => Intrinsic::SplitExponent,
        "modf" => Intrinsic::SplitFraction,
        "sincos" => Intrinsic::SineAndCosine,
        "is.fpclass" => Intrinsic::FloatClass,
        "fptosi.sat" => Intrinsic::SaturatingConversion(Sign::Signed),
        "fptoui.sat" => Intrinsic::SaturatingConversion(Sign::Unsigned),
        _ => Intrinsic::Math(MathFunction::named(name)?),
    })
}
