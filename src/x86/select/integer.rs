//! Scalar integer and pointer arithmetic. Bytes and words are computed in 32 bits.

use firn_schema::TargetFeatures;

use super::{Selector, Source, address::Address};
use crate::{
    ir::{Binary, Mode, NodeFlags, NodeId, Op},
    x86::{
        form::{Base, Condition, Form, Width},
        ops,
    },
};

/// The instruction for an op that can also update memory in place.
pub fn two_address_op(op: Op) -> Option<Op> {
    Some(match op {
        Op::ADD | Op::OFFSET => ops::ADD,
        Op::SUB => ops::SUB,
        Op::AND => ops::AND,
        Op::OR => ops::OR,
        Op::XOR => ops::XOR,
        _ => return None,
    })
}

impl Selector<'_, '_> {
    pub(super) fn integer(&mut self, node: NodeId) -> Option<NodeId> {
        let mode = self.graph.mode(node);
        let width = Width::of(mode).at_least_long();
        let first = self.graph.operands(node).next().filter(|_| mode != Mode::Bool)?;
        Some(match self.graph.op(node) {
            Op::ADD | Op::SUB if let Some(sum) = self.with_carry(node) => sum,
            Op::ADD | Op::OFFSET => self.add(node, width),
            Op::SUB => self.subtract(self.graph.pair(node), width),
            Op::AND => self.and(node, width),
            op @ (Op::OR | Op::XOR) => self.commutative(two_address_op(op)?, self.graph.pair(node), width),
            Op::MUL => self.multiply(self.graph.pair(node), width),
            Op::NEG => self.on_registers(ops::NEG, mode, width, &[first]),
            Op::NOT => self.on_registers(ops::NOT, mode, width, &[first]),
            Op::SHL | Op::SHR | Op::SAR | Op::ROTL => self.shift(node),
            _ if mode.bits() < 32 => return None,
            Op::MUL_HIGH => self.double_width(ops::MUL_WIDE, node)[1],
            Op::UMUL_HIGH => self.double_width(ops::UMUL_WIDE, node)[1],
            Op::DIV => self.double_width(ops::DIV, node)[0],
            Op::REM => self.double_width(ops::DIV, node)[1],
            Op::UDIV => self.double_width(ops::UDIV, node)[0],
            Op::UREM => self.double_width(ops::UDIV, node)[1],
            Op::BSWAP => self.on_registers(ops::BSWAP, mode, width, &[first]),
            Op::POPCOUNT => self.on_registers(ops::POPCNT, mode, width, &[first]),
            Op::CLZ | Op::CTZ => self.count_zeros(node),
            _ => return None,
        })
    }

    /// The operands with the one that an instruction can absorb last.
    pub(super) fn absorbable_last(&self, pair: Binary) -> Binary {
        let absorbable = |value| self.immediate(value).is_some() || self.can_fold(value);
        pair.both_orders()[usize::from(absorbable(pair.left) && !absorbable(pair.right))]
    }

    fn commutative(&mut self, op: Op, pair: Binary, width: Width) -> NodeId {
        let pair = self.absorbable_last(pair);
        let source = self.source(pair.right);
        self.instruction(op, Mode::I64, width, Some(pair.left), source)
    }

    fn add(&mut self, node: NodeId, width: Width) -> NodeId {
        // A `lea` of three parts takes two cycles or more, which a running sum would wait for on every trip.
        let is_phi = |value| self.graph.op(value) == Op::PHI;
        let is_offset_load =
            |value| self.graph.with_constant(value, Op::ADD).is_some_and(|it| self.graph.op(it.0) == Op::LOAD);
        let accumulates =
            self.graph.pair(node).both_orders().iter().any(|it| is_phi(it.left) && is_offset_load(it.right));
        match self.sum_as_address(node).filter(|_| !accumulates) {
            Some(address) if address.operations() > 1 || matches!(address.base, Base::Frame | Base::Symbol) => {
                self.instruction(ops::LEA, Mode::I64, width, None, Source::Memory(address))
            }
            _ => self.commutative(ops::ADD, self.graph.pair(node), width),
        }
    }

    fn subtract(&mut self, pair: Binary, width: Width) -> NodeId {
        match self.immediate(pair.right).and_then(i32::checked_neg) {
            Some(negated) => self.instruction(ops::ADD, Mode::I64, width, Some(pair.left), Source::Immediate(negated)),
            None => {
                let source = self.source(pair.right);
                self.instruction(ops::SUB, Mode::I64, width, Some(pair.left), source)
            }
        }
    }

    fn and(&mut self, node: NodeId, width: Width) -> NodeId {
        match self.graph.with_constant(node, Op::AND) {
            Some((value, mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                let source = self.stored_or_register(value);
                self.instruction(ops::LOAD, Mode::I64, Width::of_bytes(mask.count_ones() / 8), None, source)
            }
            Some((value, mask)) if width == Width::Quad && mask <= u32::MAX.into() => {
                self.instruction(ops::AND, Mode::I64, Width::Long, Some(value), Source::Immediate(mask as i32))
            }
            _ => self.commutative(ops::AND, self.graph.pair(node), width),
        }
    }

    fn multiply(&mut self, pair: Binary, width: Width) -> NodeId {
        let pair = self.absorbable_last(pair);
        let Some(factor) = self.immediate(pair.right) else { return self.commutative(ops::MUL, pair, width) };
        let shift = factor.trailing_zeros().min(31);
        if let odd @ (3 | 5 | 9) = factor >> shift {
            let address = Address { index: Some((pair.left, odd as u8 - 1)), ..Address::register(pair.left) };
            let product = self.instruction(ops::LEA, Mode::I64, width, None, Source::Memory(address));
            return match shift {
                0 => product,
                _ => self.instruction(ops::SHL, Mode::I64, width, Some(product), Source::Immediate(shift as i32)),
            };
        }
        let source =
            if self.immediate(pair.left).is_some() { Source::Register(pair.left) } else { self.source(pair.left) };
        self.instruction(ops::MUL_BY, Mode::I64, Form::new(width).with(factor), None, source)
    }

    fn shift(&mut self, node: NodeId) -> NodeId {
        let (mode, Binary { left, right }) = (self.graph.mode(node), self.graph.pair(node));
        let width = Width::of(mode).at_least_long();
        let count_mask = mode.bits().max(32) - 1;
        let count = match self.graph.constant_bits(right) {
            Some(count) => Source::Immediate((count as u32 & count_mask) as i32),
            None => Source::Register(self.shift_count(right, count_mask.into())),
        };
        let (op, value, width) = match (self.graph.op(node), count) {
            (Op::SHL, Source::Immediate(1)) => return self.on_registers(ops::ADD, mode, width, &[left, left]),
            (Op::SHL, _) => (ops::SHL, left, width),
            (Op::SHR, _) if mode.bits() < 32 => (ops::SHR, self.zero_extend(left), width),
            (Op::SHR, _) => (ops::SHR, left, width),
            (Op::SAR, _) => (ops::SAR, self.sign_extend(left, width), width),
            _ => (ops::ROL, left, Width::of(mode)),
        };
        // BMI2's shifts take their count from any register, and keep their operand.
        let has_bmi2 = self.graph.header().features.contains(TargetFeatures::BMI2);
        let op = match (op, count) {
            (ops::SHL, Source::Register(_)) if has_bmi2 => ops::SHLX,
            (ops::SHR, Source::Register(_)) if has_bmi2 => ops::SHRX,
            (ops::SAR, Source::Register(_)) if has_bmi2 => ops::SARX,
            _ => op,
        };
        self.instruction(op, mode, width, Some(value), count)
    }

    /// Looks through what leaves alone the bits of a count that the processor reads.
    pub(super) fn shift_count(&self, mut count: NodeId, read_bits: u128) -> NodeId {
        loop {
            let masked = self.graph.with_constant(count, Op::AND).filter(|&(_, mask)| mask & read_bits == read_bits);
            let resized = self.graph.unary(count, Op::CONV).filter(|&value| self.graph.mode(value).is_integer());
            match masked.map(|(value, _)| value).or(resized) {
                Some(value) if self.graph.block(count) == self.graph.cursor.block => count = value,
                _ => return count,
            }
        }
    }

    /// An instruction that leaves its results in `rax` and `rdx`.
    pub(super) fn double_width(&mut self, op: Op, node: NodeId) -> [NodeId; 2] {
        let Binary { left, right } = self.graph.pair(node);
        let tuple = self.on_registers(op, Mode::Tuple, Width::of(self.graph.mode(left)), &[left, right]);
        [0, 1].map(|number| self.result(tuple, number, Mode::I64))
    }

    fn count_zeros(&mut self, node: NodeId) -> NodeId {
        let (mode, value) = (self.graph.mode(node), self.graph.input(node, 0));
        let (width, bits, features) = (Width::of(mode), mode.bits(), self.graph.header().features);
        let leading = self.graph.op(node) == Op::CLZ;
        if leading && features.contains(TargetFeatures::LZCNT) {
            return self.on_registers(ops::LZCNT, mode, width, &[value]);
        }
        // Processors without `tzcnt` run it as `bsf`, which differs only for zero.
        let mut count = self.on_registers(if leading { ops::BSR } else { ops::TZCNT }, mode, width, &[value]);
        let zero_is_covered = !leading && features.contains(TargetFeatures::BMI1);
        if !zero_is_covered && !self.graph.flags(node).contains(NodeFlags::NON_ZERO) {
            let for_zero = self.graph.constant(mode, if leading { 2 * bits - 1 } else { bits }.into());
            self.on_registers(ops::TEST, Mode::None, width, &[value, value]);
            count = self.on_registers(ops::CMOV, mode, Form::new(width).when(Condition::Equal), &[count, for_zero]);
        }
        if leading {
            self.instruction(ops::XOR, mode, Width::Long, Some(count), Source::Immediate(bits as i32 - 1))
        } else {
            count
        }
    }
}
