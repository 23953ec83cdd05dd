//! The routines of libgcc and libm that stand for one op each. Lowering calls them.

use super::{Outcome, Value, float, integer, undefined};
use crate::ir::{Conversion, Mode, NodeFlags, Op, Relation};

const SUFFIXES: [(&str, Mode); 8] = [
    ("hf", Mode::F16),
    ("sf", Mode::F32),
    ("df", Mode::F64),
    ("xf", Mode::F80),
    ("tf", Mode::F128),
    ("si", Mode::I32),
    ("di", Mode::I64),
    ("ti", Mode::I128),
];

const CONVERSIONS: [(&str, Conversion); 6] = [
    ("__extend", Conversion::Resize),
    ("__trunc", Conversion::Resize),
    ("__fixuns", Conversion::FloatToUnsigned),
    ("__fix", Conversion::FloatToSigned),
    ("__floatun", Conversion::UnsignedToFloat),
    ("__float", Conversion::SignedToFloat),
];

/// The result of a routine, if it is one of these. Like its op, it may be given poison.
pub fn evaluate(name: &str, arguments: &[Value]) -> Option<Outcome<Value>> {
    let (&a, &b) = (arguments.first()?, arguments.last()?);
    let divide = |op| {
        let quotient = integer::divide(op, Mode::I128, NodeFlags::empty(), a, b.demand("a divisor")?);
        quotient.map_or_else(|| undefined("a division by zero, or one that overflows"), Ok)
    };
    let compare = |unordered: i32| match float::outcome(Mode::F128, a, b) {
        Some(Relation::UNORDERED) => Value::from(unordered as u64),
        Some(Relation::LESS) => u64::MAX.into(),
        Some(outcome) => (outcome == Relation::GREATER).into(),
        None => Value::any(Mode::I32),
    };
    let result = match name {
        "__divti3" => return Some(divide(Op::DIV)),
        "__udivti3" => return Some(divide(Op::UDIV)),
        "__modti3" => return Some(divide(Op::REM)),
        "__umodti3" => return Some(divide(Op::UREM)),
        "__addtf3" => float::arithmetic(Op::FADD, Mode::F128, a, b),
        "__subtf3" => float::arithmetic(Op::FSUB, Mode::F128, a, b),
        "__multf3" => float::arithmetic(Op::FMUL, Mode::F128, a, b),
        "__divtf3" => float::arithmetic(Op::FDIV, Mode::F128, a, b),
        "sqrtf" => float::arithmetic(Op::FSQRT, Mode::F32, a, a),
        "sqrt" => float::arithmetic(Op::FSQRT, Mode::F64, a, a),
        "sqrtl" => float::arithmetic(Op::FSQRT, Mode::F80, a, a),
        "sqrtf128" => float::arithmetic(Op::FSQRT, Mode::F128, a, a),
        "__eqtf2" | "__netf2" | "__lttf2" | "__letf2" => compare(1),
        "__gttf2" | "__getf2" => compare(-1),
        "__unordtf2" => {
            float::outcome(Mode::F128, a, b).map_or(Value::any(Mode::I32), |it| (it == Relation::UNORDERED).into())
        }
        _ => convert(name, a)?,
    };
    Some(Ok(if a.poison | b.poison != 0 { Value::poison(Mode::I128) } else { result }))
}

fn convert(name: &str, value: Value) -> Option<Value> {
    let mode = |suffix| SUFFIXES.iter().find(|entry| entry.0 == suffix).map(|entry| entry.1);
    let (modes, conversion) =
        CONVERSIONS.iter().find_map(|&(prefix, conversion)| Some((name.strip_prefix(prefix)?, conversion)))?;
    let (from, to) = modes.trim_end_matches('2').split_at_checked(2)?;
    let (from, to) = (mode(from)?, mode(to)?);
    let takes_integer = matches!(conversion, Conversion::SignedToFloat | Conversion::UnsignedToFloat);
    (from.is_integer() == takes_integer)
        .then(|| float::convert(conversion, from, to, value.map(|bits| bits & from.mask())))
}
