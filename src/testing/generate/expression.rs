//! Expressions of every mode. Unless one is risky, each op that could give poison stands behind a guard.

use super::builder::Builder;
use crate::ir::{
    Attr, Conversion::*, Mode, NewNode, NodeFlags, NodeId, Op, Overflow, Relation, SymbolicKind, TargetFeatures,
    text::parse_literal,
};

pub const INTEGERS: [Mode; 5] = [Mode::I8, Mode::I16, Mode::I32, Mode::I64, Mode::I128];

const NO_WRAP: NodeFlags = NodeFlags::NO_SIGNED_WRAP.union(NodeFlags::NO_UNSIGNED_WRAP);

/// The flags that an integer op may have.
pub fn promises(op: Op) -> NodeFlags {
    match op {
        Op::ADD | Op::SUB | Op::MUL | Op::SHL | Op::NEG => NO_WRAP,
        Op::SHR | Op::SAR => NodeFlags::EXACT,
        Op::OR => NodeFlags::DISJOINT,
        Op::CLZ | Op::CTZ => NodeFlags::NON_ZERO,
        _ => NodeFlags::empty(),
    }
}

impl Builder<'_, '_> {
    pub fn expression(&mut self, mode: Mode, depth: usize) -> NodeId {
        if mode == Mode::Ptr {
            return self.pointer(depth);
        }
        if depth == 0 || self.choices.one_in(6) {
            return self.leaf(mode);
        }
        let depth = depth - 1;
        if let Some(value) = (self.echoes && self.choices.one_in(24)).then(|| self.idiom(mode, depth)).flatten() {
            return value;
        }
        let value = match self.choices.below(40) {
            0..4 => {
                let (condition, [a, b]) = (self.expression(Mode::Bool, depth.max(1)), self.pair(mode, depth));
                self.graph.mux(condition, a, b)
            }
            4 => {
                let value = self.safely(mode, depth);
                self.graph.apply(Op::FREEZE, value)
            }
            _ if mode == Mode::Bool => self.boolean(depth),
            5..22 if mode.is_vector() => self.rearranged(mode, depth),
            5..12 => self.converted(mode, depth),
            _ if mode.lane().is_float() => self.float(mode, depth),
            _ => self.integer(mode, depth),
        };
        self.recent.push(value);
        value
    }

    /// An expression that is not poison, even within a risky one.
    pub fn safely(&mut self, mode: Mode, depth: usize) -> NodeId {
        if !std::mem::take(&mut self.is_risky) {
            return self.expression(mode, depth);
        }
        let risky = std::mem::take(&mut self.recent);
        let value = self.expression(mode, depth);
        (self.is_risky, self.recent) = (true, risky);
        value
    }

    /// An expression that may be poison.
    pub fn riskily(&mut self, mode: Mode, depth: usize) -> NodeId {
        let safe = self.recent.clone();
        self.is_risky = true;
        let value = self.expression(mode, depth);
        (self.is_risky, self.recent) = (false, safe);
        value
    }

    pub fn constant(&mut self, mode: Mode) -> NodeId {
        if mode.is_wide() && self.choices.one_in(2) {
            return self.wide_constant(mode);
        }
        let bits = self.choices.constant(mode);
        self.graph.constant(mode, bits)
    }

    fn leaf(&mut self, mode: Mode) -> NodeId {
        let recent = self.recent.iter().rev().take(8).map(|&value| self.graph.resolve(value));
        let recent = self.choices.pick_any(recent.filter(|&value| self.graph.mode(value) == mode));
        match (self.choices.below(60), recent) {
            (0..16, Some(value)) => value,
            (16..22, _) => self.constant(mode),
            (22..32, _)
                if mode.is_integer()
                    && let Some(counter) = self.counter(false) =>
            {
                self.graph.resize(SignExtend, counter, mode)
            }
            (32, _) if self.is_risky && self.program.module.bodies.is_empty() => self.graph.undef(mode),
            (33, _) if mode == Mode::I64 && self.choices.one_in(4) => {
                let attr = Attr { extra: SymbolicKind::Size as u32, ..Attr::bits(24) };
                self.graph.build(NewNode::new(Op::SYM_CONST, mode, &[]).attr(attr))
            }
            _ => match self.pick_variable(mode) {
                Some(variable) => self.read(variable),
                None if mode == Mode::Bool => self.comparison(0),
                None => {
                    let source = self.pick_mode(Mode::is_integer);
                    let source = self.pick_variable(source).unwrap_or(self.checksum);
                    let source = self.read(source);
                    self.spread(source, mode)
                }
            },
        }
    }

    /// Two operands, of which the second is often a constant.
    pub fn pair(&mut self, mode: Mode, depth: usize) -> [NodeId; 2] {
        let first = self.expression(mode, depth);
        self.recent.push(first);
        let second = match (self.echoes && self.choices.one_in(3)).then(|| self.echo(first)).flatten() {
            Some(echo) => echo,
            None if self.choices.below(5) < 2 => self.constant(mode),
            None => self.expression(mode, depth),
        };
        self.recent.push(second);
        if self.choices.one_in(6) { [second, first] } else { [first, second] }
    }

    /// A node that, if it may be poison, has some of these flags.
    pub fn node(&mut self, op: Op, mode: Mode, operands: &[NodeId], attr: impl Into<Attr>, flags: NodeFlags) -> NodeId {
        self.tick();
        let flags = flags.iter().filter(|_| self.is_risky && self.choices.one_in(3)).collect();
        self.graph.build(NewNode::new(op, mode, operands).attr(attr).flags(flags))
    }

    pub fn relation(&mut self, mode: Mode) -> Relation {
        let outcomes = Relation::from_bits_truncate(self.choices.weighted(&[
            (1, 0),
            (9, 1),
            (12, 2),
            (6, 3),
            (9, 4),
            (12, 5),
            (6, 6),
            (2, 7),
        ]));
        let extra = if mode.lane().is_float() { Relation::UNORDERED } else { Relation::UNSIGNED };
        if self.choices.one_in(2) { outcomes | extra } else { outcomes }
    }

    fn comparison(&mut self, depth: usize) -> NodeId {
        let mode = self.pick_mode(|mode| mode.is_integer() || mode.is_float());
        let (mut operands, relation) = (self.pair(mode, depth), self.relation(mode));
        if self.echoes && self.choices.one_in(4) {
            operands[1] = self.graph.constant(mode, 0);
        }
        self.node(Op::CMP, Mode::Bool, &operands, relation, NodeFlags::empty())
    }

    fn boolean(&mut self, depth: usize) -> NodeId {
        match self.choices.below(24) {
            0..5 => {
                let ([a, b], op) = (self.pair(Mode::Bool, depth), self.choices.pick(&[Op::AND, Op::OR, Op::XOR]));
                self.graph.combine(op, a, b)
            }
            5 | 6 => {
                let value = self.expression(Mode::Bool, depth);
                self.graph.apply(Op::NOT, value)
            }
            7 | 8 => {
                let mode = self.pick_mode(Mode::is_integer);
                let (operands, overflow) = (self.pair(mode, depth), self.choices.pick(Overflow::ALL));
                self.node(Op::OVERFLOWS, Mode::Bool, &operands, overflow, NodeFlags::empty())
            }
            9 => {
                let mode = self.pick_mode(Mode::is_integer);
                let value = self.expression(mode, depth);
                self.graph.convert(Truncate, value, Mode::Bool)
            }
            10 if self.pick_variable(Mode::Ptr).is_some() => {
                let a = self.pointer(depth);
                let b = if self.choices.one_in(4) { self.graph.constant(Mode::Ptr, 0) } else { self.pointer(depth) };
                self.graph.compare(self.choices.pick(&[Relation::EQUAL, Relation::NOT_EQUAL]), a, b)
            }
            _ => self.comparison(depth),
        }
    }

    /// An op on an integer or a vector of them.
    fn integer(&mut self, mode: Mode, depth: usize) -> NodeId {
        #[rustfmt::skip]
        const OPS: [(usize, Op); 22] = [
            (14, Op::ADD), (10, Op::SUB), (7, Op::MUL), (10, Op::AND), (7, Op::OR), (7, Op::XOR), (4, Op::NEG), (4, Op::NOT),
            (6, Op::SHL), (5, Op::SHR), (4, Op::SAR), (2, Op::ROTL), (1, Op::CLZ), (1, Op::CTZ), (1, Op::POPCOUNT), (1, Op::BSWAP),
            (2, Op::DIV), (2, Op::UDIV), (2, Op::REM), (2, Op::UREM), (1, Op::MUL_HIGH), (1, Op::UMUL_HIGH),
        ];
        let op = self.choices.weighted(
            &OPS[..if mode.is_vector() {
                11
            } else if mode == Mode::I128 {
                20
            } else {
                22
            }],
        );
        let operands = match op {
            Op::DIV | Op::UDIV | Op::REM | Op::UREM => return self.division(op, mode, depth),
            Op::ADD | Op::SUB | Op::MUL if !mode.is_vector() && self.choices.one_in(10) => {
                return self.unless_it_wraps(op, mode, depth);
            }
            Op::NEG | Op::NOT | Op::CLZ | Op::CTZ | Op::POPCOUNT | Op::BSWAP => vec![self.expression(mode, depth)],
            Op::SHL | Op::SHR | Op::SAR => {
                let (mut value, count) = (self.expression(mode, depth), self.shift_count(mode, depth));
                // Programs shift there and back to extend or clear bits.
                if self.echoes && self.choices.one_in(8) {
                    let there = if op == Op::SHL { Op::SHR } else { Op::SHL };
                    value = self.node(there, mode, &[value, count], Attr::NONE, promises(there));
                }
                vec![value, count]
            }
            _ => self.pair(mode, depth).to_vec(),
        };
        self.node(op, mode, &operands, Attr::NONE, promises(op))
    }

    fn shift_count(&mut self, shifted: Mode, depth: usize) -> NodeId {
        if shifted.is_vector() && self.choices.one_in(4) {
            let counts = self.expression(shifted, depth);
            return self.graph.combine_with(Op::AND, counts, shifted.splat((shifted.lane().bits() - 1).into()));
        }
        let (mode, most) = (if shifted.is_vector() { Mode::I32 } else { shifted }, shifted.lane().bits() as usize - 1);
        if !self.choices.one_in(3) {
            let any = self.choices.below(most + 1);
            return self.graph.constant(mode, self.choices.pick(&[any, any, 1, 2, 3, most / 2 + 1, most]) as u128);
        }
        let count = self.expression(mode, depth);
        if self.is_risky && self.choices.one_in(2) {
            count
        } else {
            self.graph.combine_with(Op::AND, count, most as u128)
        }
    }

    /// Arithmetic that promises not to wrap, and whose result is dropped if it does.
    fn unless_it_wraps(&mut self, op: Op, mode: Mode, depth: usize) -> NodeId {
        let (operands, is_unsigned) = (self.pair(mode, depth), self.choices.one_in(2));
        let overflow = Overflow::ALL[2 * usize::from(op.0 - Op::ADD.0) + usize::from(is_unsigned)];
        let flag = if is_unsigned { NodeFlags::NO_UNSIGNED_WRAP } else { NodeFlags::NO_SIGNED_WRAP };
        let wraps = self.node(Op::OVERFLOWS, Mode::Bool, &operands, overflow, NodeFlags::empty());
        let result = self.graph.build(NewNode::new(op, mode, &operands).flags(flag));
        self.graph.mux(wraps, operands[0], result)
    }

    fn division(&mut self, op: Op, mode: Mode, depth: usize) -> NodeId {
        let dividend = self.expression(mode, depth);
        let has_sign = matches!(op, Op::DIV | Op::REM);
        let divisor = match self.choices.constant(mode) {
            bits if bits != 0 && !(has_sign && bits == mode.mask()) && !self.choices.one_in(3) => {
                self.graph.constant(mode, bits)
            }
            _ => {
                let (any, three) = (self.safely(mode, depth), self.graph.constant(mode, 3));
                let shifted = self.graph.combine_with(Op::ADD, any, has_sign.into());
                let most_unsafe = self.graph.constant(mode, has_sign.into());
                let is_safe = self.graph.compare(Relation::ABOVE, shifted, most_unsafe);
                self.graph.mux(is_safe, any, three)
            }
        };
        let division = self.with_memory(op, mode, &[dividend, divisor], Attr::NONE);
        if self.is_risky && matches!(op, Op::DIV | Op::UDIV) && self.choices.one_in(3) {
            self.graph.set_flags(division, NodeFlags::EXACT);
        }
        division
    }

    fn float(&mut self, mode: Mode, depth: usize) -> NodeId {
        let may_fuse =
            self.graph.header().features.contains(TargetFeatures::FMA) && matches!(mode.lane(), Mode::F32 | Mode::F64);
        if may_fuse && self.choices.one_in(3) {
            let ([a, b], c) = (self.pair(mode, depth), self.expression(mode, depth));
            return self.node(Op::FMUL_ADD, mode, &[a, b, c], Attr::NONE, NodeFlags::empty());
        }
        let op = self.choices.weighted(&[
            (4, Op::FADD),
            (3, Op::FSUB),
            (4, Op::FMUL),
            (3, Op::FDIV),
            (3, Op::FNEG),
            (2, Op::FABS),
            (1, Op::FSQRT),
        ]);
        let is_unary = matches!(op, Op::FNEG | Op::FABS | Op::FSQRT);
        let operands = if is_unary { vec![self.expression(mode, depth)] } else { self.pair(mode, depth).to_vec() };
        self.node(op, mode, &operands, Attr::NONE, NodeFlags::NO_NANS | NodeFlags::NO_INFINITIES)
    }

    /// A scalar that comes from a value of another mode.
    fn converted(&mut self, mode: Mode, depth: usize) -> NodeId {
        let from = match self.choices.below(5) {
            0 | 1 => self.choices.pick(&INTEGERS[..4]),
            2 if mode.is_integer() => Mode::Bool,
            _ => self.pick_mode(|from| from != mode && from != Mode::Bool),
        };
        let (value, has_sign) = (self.expression(from, depth), self.choices.one_in(2));
        if !from.is_vector() {
            return self.scalar_in(mode, value, has_sign);
        }
        let value = self.scalar_of(value);
        self.scalar_in(mode, value, has_sign)
    }

    fn scalar_in(&mut self, mode: Mode, value: NodeId, has_sign: bool) -> NodeId {
        let from = self.graph.mode(value);
        self.tick();
        match (from.is_float(), mode.is_float()) {
            (true, true) => self.graph.convert(Resize, value, mode),
            (false, false) => self.graph.resize(if has_sign { SignExtend } else { ZeroExtend }, value, mode),
            _ if from.bits() == mode.bits() && self.choices.one_in(2) => {
                let value = self.without_nan(value);
                self.graph.convert(Bitcast, value, mode)
            }
            (false, true) => self.graph.convert(if has_sign { SignedToFloat } else { UnsignedToFloat }, value, mode),
            (true, false) => self.whole_part(value, mode, has_sign),
        }
    }

    fn whole_part(&mut self, value: NodeId, mode: Mode, has_sign: bool) -> NodeId {
        let whole = self.graph.convert(if has_sign { FloatToSigned } else { FloatToUnsigned }, value, mode);
        if self.is_risky {
            return whole;
        }
        let from = self.graph.mode(value);
        let [low, high] = conversion_bounds(from, mode, has_sign).map(|bound| self.graph.constant(from, bound));
        let (above, below) =
            (self.graph.compare(Relation::GREATER, value, low), self.graph.compare(Relation::LESS, value, high));
        let (fits, zero) = (self.graph.combine(Op::AND, above, below), self.graph.constant(mode, 0));
        self.graph.mux(fits, whole, zero)
    }

    /// The value with zero in place of NaN, whose bits are not specified.
    pub fn without_nan(&mut self, value: NodeId) -> NodeId {
        let mode = self.graph.mode(value);
        if !mode.lane().is_float() {
            return value;
        }
        if !mode.is_vector() {
            let (is_number, zero) = (self.graph.compare(Relation::ORDERED, value, value), self.graph.constant(mode, 0));
            return self.graph.mux(is_number, value, zero);
        }
        self.only_numbers(value)
    }

    /// A value of any mode but `ptr` that depends on an integer.
    pub fn spread(&mut self, integer: NodeId, mode: Mode) -> NodeId {
        if mode.is_vector() {
            let operands = [self.constant(mode), self.spread(integer, mode.lane())];
            let lane = Attr::bits(self.choices.below(mode.lanes() as usize) as u64);
            return self.node(Op::INSERT, mode, &operands, lane, NodeFlags::empty());
        }
        if mode.is_float() {
            self.graph.convert(SignedToFloat, integer, mode)
        } else {
            self.graph.resize(SignExtend, integer, mode)
        }
    }

    /// Words of mode `i64` that tell a value from others. A pointer has none, since addresses differ from run to run.
    pub fn words(&mut self, value: NodeId) -> Vec<NodeId> {
        let (mode, value) = (self.graph.mode(value), self.without_nan(value));
        match mode {
            Mode::Ptr => Vec::new(),
            Mode::F80 => {
                let high = self.graph.convert(Resize, value, Mode::F64);
                let rounded = self.graph.convert(Resize, high, mode);
                let rest = self.graph.combine(Op::FSUB, value, rounded);
                let low = self.graph.convert(Resize, rest, Mode::F64);
                [self.words(high), self.words(low)].concat()
            }
            Mode::I128 => {
                let high = self.graph.combine_with(Op::SHR, value, 64);
                [value, high].map(|half| self.graph.convert(Truncate, half, Mode::I64)).to_vec()
            }
            _ if mode.bits() >= 128 => {
                let words = self.graph.bitcast(value, Mode::I64.with_bytes(mode.bytes()));
                (0..mode.bytes() / 8).map(|lane| self.graph.extract(words, lane)).collect()
            }
            _ => {
                let bits = self.graph.convert(Bitcast, value, Mode::integer(mode.bits()).unwrap_or(mode));
                vec![self.graph.convert(ZeroExtend, bits, Mode::I64)]
            }
        }
    }
}

/// The numbers of a floating-point mode between which all convert to an integer mode.
fn conversion_bounds(from: Mode, to: Mode, has_sign: bool) -> [u128; 2] {
    let limit = 2f64.powi(to.bits() as i32 - i32::from(has_sign));
    // Every digit is written, since a wider mode would not round the shortest spelling to the same number.
    [if has_sign { -limit } else { -1.0 }, limit].map(|bound| parse_literal(from, &format!("{bound:.0}")).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversion_bounds_are_exact_in_wide_modes() {
        assert_eq!(conversion_bounds(Mode::F128, Mode::I64, true), [0xc03e << 112, 0x403e << 112]);
        assert_eq!(conversion_bounds(Mode::F80, Mode::I64, false), [0xbfff8 << 60, 0x403f8 << 60]);
    }
}
