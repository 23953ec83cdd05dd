//! The integer instructions that Intrinsic nodes name, on each 128 bits of their operands.

use super::{Value, value::signed};
use crate::ir::Mode;

/// The result of an instruction on operands of mode `from`, if it is one of these. Like any arithmetic it passes poison
/// and undefined bits on, but to the whole result.
pub fn evaluate(mnemonic: &str, from: Mode, mode: Mode, operands: &[Value]) -> Option<Value> {
    if !from.is_vector() || from.lane().is_float() && mode != Mode::I32 || mode.lane().bits() > 64 {
        return None;
    }
    let (a, b) = (*operands.first()?, *operands.last()?);
    let bits = |value: Value, index| value.lane(from, index).bits as i128;
    let number = |value: Value, index| signed(from.lane(), value.lane(from, index).bits);
    let product = |index| number(a, index) * number(b, index);
    let packed = |index| if index < from.lanes() { number(a, index) } else { number(b, index - from.lanes()) };
    let (width, half) = (mode.lane().bits(), 1 << (mode.lane().bits() - 1));
    let lane = |index: u32| {
        Some(match (mnemonic, mode.lanes() / from.lanes(), from.lanes() / mode.lanes()) {
            ("pmovmskb" | "movmskps" | "movmskpd", ..) if mode == Mode::I32 => {
                (0..from.lanes()).map(|index| bits(a, index) >> (from.lane().bits() - 1) << index).sum()
            }
            ("packsswb" | "packssdw", 2, _) => packed(index).clamp(-half, half - 1),
            ("packuswb" | "packusdw", 2, _) => packed(index).clamp(0, 2 * half - 1),
            ("pavgb" | "pavgw", 1, _) => (bits(a, index) + bits(b, index) + 1) >> 1,
            ("pmulhw", 1, _) => product(index) >> width,
            ("pmulhuw", 1, _) => bits(a, index).wrapping_mul(bits(b, index)) >> width,
            ("pmulhrsw", 1, _) => ((product(index) >> 14) + 1) >> 1,
            ("pshufb", 1, _) if number(b, index) < 0 => 0,
            ("pshufb", 1, _) => bits(a, bits(b, index) as u32 % from.lanes()),
            ("psignb" | "psignw" | "psignd", 1, _) => number(a, index) * number(b, index).signum(),
            ("pmaddubsw", _, 2) => {
                (2 * index..2 * index + 2).map(|at| bits(a, at) * number(b, at)).sum::<i128>().clamp(-half, half - 1)
            }
            ("pmaddwd", _, 2) => product(2 * index).wrapping_add(product(2 * index + 1)),
            ("psadbw", _, 8) => (8 * index..8 * index + 8).map(|index| (bits(a, index) - bits(b, index)).abs()).sum(),
            _ => return None,
        })
    };
    let result = (0..mode.lanes())
        .try_fold(0, |all, index| Some(all | (lane(index)? as u128 & mode.lane().mask()) << (index * width)))?;
    Some(match (a.poison | b.poison, a.undefined | b.undefined) {
        (0, 0) => Value::new(result),
        (0, _) => Value::any(mode),
        _ => Value::poison(mode),
    })
}
