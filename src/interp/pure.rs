//! The ops on scalars whose results depend on their operands alone.

use super::{Value, float, integer, routine::Node, value::signed};
use crate::ir::{Conversion, Mode, NodeFlags, Op, Overflow, Relation, values::object_size::SizeQuery};

/// The value of a node, if its op is one of these. `wide` is its wide detail.
pub fn evaluate(node: &Node, wide: u128, operands: &[Value]) -> Option<Value> {
    let Node { op, mode, flags, attr, operand_mode: from, .. } = *node;
    let (a, b) = (operands.first().copied().unwrap_or_default(), operands.last().copied().unwrap_or_default());
    let checked = |compute: &dyn Fn(Value, Value) -> Value| {
        let is_barred = |mode: Mode, value| mode.is_float() && float::breaks_promise(flags, mode, value);
        let is_sound = a.poison | b.poison == 0 && !is_barred(from, a) && !is_barred(from, b);
        is_sound.then(|| compute(a, b)).filter(|&result| !is_barred(mode, result)).unwrap_or(Value::poison(mode))
    };
    let on_integers = |a, b| integer::arithmetic(op, mode, flags, a, b);
    Some(match op {
        Op::CONST => Value::new(wide | u128::from(attr.bits)),
        Op::UNDEF => Value::any(mode),
        Op::BAD => Value::poison(mode),
        Op::ADD | Op::SUB | Op::MUL | Op::MUL_HIGH | Op::UMUL_HIGH | Op::NEG | Op::AND | Op::OR | Op::XOR | Op::NOT => {
            checked(&on_integers)
        }
        Op::SHL | Op::SHR | Op::SAR | Op::ROTL | Op::CLZ | Op::CTZ | Op::POPCOUNT | Op::BSWAP => checked(&on_integers),
        Op::OVERFLOWS => checked(&|a, b| {
            let overflows = |(a, b)| integer::overflows(Overflow::from_number(attr.bits), from, a, b).into();
            a.known().zip(b.known()).map_or(Value::any(mode), overflows)
        }),
        Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FNEG | Op::FABS | Op::FSQRT => {
            checked(&|a, b| float::arithmetic(op, mode, a, b))
        }
        Op::FMUL_ADD => float::fused(mode, [a, operands[1], b]),
        Op::CMP | Op::CMP_LANES => checked(&|a, b| match holds(attr.relation(), from, a, b) {
            Some(truth) => Value::new(if truth { mode.mask() } else { 0 }),
            None => Value::any(mode),
        }),
        Op::MUX => choose(mode, a, operands[1], b),
        Op::CONV if attr.conversion() == Conversion::Bitcast => a,
        Op::CONV => checked(&|a, _| convert(attr.conversion(), from, mode, flags, a)),
        Op::IS_CONSTANT => Value::new(0),
        Op::OBJECT_SIZE => Value::new(SizeQuery::from_number(attr.bits).unknown().into()),
        Op::FREEZE => a.frozen(),
        _ => return None,
    })
}

/// Whether two scalars stand in a relation, unless that depends on undefined bits.
pub fn holds(relation: Relation, mode: Mode, a: Value, b: Value) -> Option<bool> {
    let possible = match mode.is_float() {
        true => float::outcome(mode, a, b).unwrap_or(Relation::ORDERED | Relation::UNORDERED),
        false => integer::outcomes(mode, !relation.is_unsigned(), a, b),
    };
    (relation.contains(possible) || !relation.intersects(possible)).then(|| relation.contains(possible))
}

pub fn choose(mode: Mode, condition: Value, if_true: Value, if_false: Value) -> Value {
    match condition.known() {
        Some(0) => if_false,
        Some(_) => if_true,
        None if condition.poison | if_true.poison | if_false.poison != 0 => Value::poison(mode),
        None => Value::partial(if_true.bits, if_true.undefined | if_false.undefined | if_true.bits ^ if_false.bits),
    }
}

fn convert(conversion: Conversion, from: Mode, to: Mode, flags: NodeFlags, value: Value) -> Value {
    match conversion {
        Conversion::Truncate => {
            let wraps = value.known().is_some_and(|bits| {
                flags.contains(NodeFlags::NO_UNSIGNED_WRAP) && bits > to.mask()
                    || flags.contains(NodeFlags::NO_SIGNED_WRAP) && signed(to, bits & to.mask()) != signed(from, bits)
            });
            if wraps { Value::poison(to) } else { value.map(|bits| bits & to.mask()) }
        }
        Conversion::ZeroExtend => value,
        Conversion::SignExtend => value.map(|bits| signed(from, bits) as u128 & to.mask()),
        _ => float::convert(conversion, from, to, value),
    }
}
