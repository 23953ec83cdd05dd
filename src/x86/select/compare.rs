//! Conditions. Each user of one sets the flags itself, right before it reads them, so they are never kept or spilled.

use super::{Selector, Source};
use crate::{
    ir::{Binary, Conversion, Mode, NodeId, Op, Overflow, Relation},
    x86::{
        form::{Condition, Form, Width},
        ops,
        registers::Class,
    },
};

impl Selector<'_, '_> {
    /// Sets the flags, and says how to read a boolean from them.
    pub(super) fn condition(&mut self, boolean: NodeId) -> Condition {
        match (self.graph.op(boolean), self.graph.comparison(boolean)) {
            (_, Some((relation, pair))) if self.graph.mode(pair.left).is_float() => self.compare_floats(relation, pair),
            (_, Some((relation, pair))) if self.graph.mode(pair.left) != Mode::I128 => {
                self.compare_integers(relation, pair)
            }
            (Op::OVERFLOWS, _) => self.overflow(boolean),
            (Op::CONST | Op::UNDEF | Op::BAD, _) => {
                self.constant_condition(self.graph.constant_bits(boolean) == Some(1))
            }
            _ => {
                self.reject(boolean);
                Condition::Equal
            }
        }
    }

    fn constant_condition(&mut self, value: bool) -> Condition {
        let zero = self.graph.constant(Mode::I32, 0);
        self.on_registers(ops::TEST, Mode::None, Width::Long, &[zero, zero]);
        if value { Condition::Equal } else { Condition::NotEqual }
    }

    fn compare_integers(&mut self, relation: Relation, pair: Binary) -> Condition {
        let swaps =
            self.immediate(pair.left).is_some() || self.can_fold(pair.left) && self.immediate(pair.right).is_none();
        let (relation, Binary { left, right }) =
            if swaps { (relation.swapped(), pair.both_orders()[1]) } else { (relation, pair) };
        let Some(condition) = Condition::of(relation - Relation::UNORDERED) else {
            return self.constant_condition(relation.contains(Relation::EQUAL));
        };
        if relation.is_symmetric()
            && self.immediate(right) == Some(0)
            && let Some(flag) = self.intrinsic_condition(left)
        {
            return if condition == Condition::Equal { flag.negated() } else { flag };
        }
        let width = Width::of(self.graph.mode(left));
        match self.immediate(right) {
            Some(0) if relation.is_symmetric() && self.graph.op(left) == Op::AND && self.owns(left) => {
                return self.test_bits(self.graph.pair(left), condition);
            }
            Some(immediate) if self.can_fold(left) => {
                let address = self.address(self.graph.operand(left, 0));
                self.on_memory(ops::CMP, width, address, Source::Immediate(immediate))
            }
            Some(0) => {
                self.on_registers(ops::TEST, Mode::None, width, &[left, left]);
                return match condition {
                    Condition::Less => Condition::Sign,
                    Condition::GreaterEqual => Condition::NoSign,
                    other => other,
                };
            }
            // A 16-bit immediate stalls the decoder.
            Some(immediate)
                if width == Width::Word
                    && self.zero_extended.contains(left)
                    && (relation.is_symmetric() || relation.is_unsigned()) =>
            {
                self.instruction(ops::CMP, Mode::None, Width::Long, Some(left), Source::Immediate(immediate & 0xffff))
            }
            Some(immediate) => self.instruction(ops::CMP, Mode::None, width, Some(left), Source::Immediate(immediate)),
            None => {
                let source = self.stored_or_register(right);
                self.instruction(ops::CMP, Mode::None, width, Some(left), source)
            }
        };
        condition
    }

    /// Compares `left & right` with zero, for equality or inequality.
    fn test_bits(&mut self, pair: Binary, condition: Condition) -> Condition {
        let width = Width::of(self.graph.mode(pair.left));
        if let Some((value, bit)) = pair.both_orders().into_iter().find_map(|pair| self.single_bit(pair)) {
            self.on_registers(ops::BIT_TEST, Mode::None, width, &[value, bit]);
            return if condition == Condition::Equal { Condition::AboveEqual } else { Condition::Below };
        }
        let mask = self.graph.constant_bits(pair.right).filter(|&mask| mask != 0);
        // A load may be narrowed to the one byte that matters, even through an extension.
        let narrow = self
            .graph
            .converted(pair.left, Conversion::ZeroExtend)
            .filter(|_| self.owns(pair.left))
            .unwrap_or(pair.left);
        let byte = mask
            .map(|mask| (mask.trailing_zeros() / 8, mask >> (mask.trailing_zeros() & !7)))
            .filter(|&(_, bits)| bits <= 0xff);
        match (byte, self.immediate_or_register(pair.right)) {
            (Some((offset, bits)), _) if self.can_fold(narrow) && offset < self.graph.mode(narrow).bytes() => {
                let address = self.address(self.graph.operand(narrow, 0)).plus(offset as i32);
                self.on_memory(ops::TEST, Width::Byte, address, Source::Immediate((bits as i8).into()))
            }
            (Some((0, bits)), _) => self.instruction(
                ops::TEST,
                Mode::None,
                Width::Byte,
                Some(pair.left),
                Source::Immediate((bits as i8).into()),
            ),
            (_, Source::Immediate(mask)) if width == Width::Word => {
                self.instruction(ops::TEST, Mode::None, Width::Long, Some(pair.left), Source::Immediate(mask & 0xffff))
            }
            (_, source) => match self.folded_load(pair.left) {
                Some(address) => self.on_memory(ops::TEST, width, address, source),
                None => self.instruction(ops::TEST, Mode::None, width, Some(pair.left), source),
            },
        };
        condition
    }

    /// The value and bit number of `value & (1 << bit)` or `(value >> bit) & 1`.
    fn single_bit(&self, pair: Binary) -> Option<(NodeId, NodeId)> {
        let is_one = |value| self.graph.constant_bits(value) == Some(1);
        let shifted_one = self
            .graph
            .binary(pair.left, Op::SHL)
            .filter(|shift| is_one(shift.left))
            .map(|shift| (pair.right, shift.right));
        let shifted_value =
            self.graph.binary(pair.left, Op::SHR).filter(|_| is_one(pair.right)).map(|shift| (shift.left, shift.right));
        let bits = self.graph.mode(pair.left).bits();
        let (value, bit) = shifted_one.or(shifted_value).filter(|_| bits >= 32 && self.owns(pair.left))?;
        Some((value, self.shift_count(bit, (bits - 1).into())))
    }

    /// An unordered outcome sets the flags for "below" and "equal" at once.
    fn compare_floats(&mut self, relation: Relation, pair: Binary) -> Condition {
        let unordered = relation.contains(Relation::UNORDERED);
        let swaps = !relation.is_symmetric() && relation.contains(Relation::LESS) != unordered;
        let (relation, Binary { left, right }) =
            if swaps { (relation.swapped(), pair.both_orders()[1]) } else { (relation, pair) };
        let condition = match (relation & Relation::ORDERED, unordered) {
            (Relation::GREATER, _) => Condition::Above,
            (Relation::GREATER_EQUAL, _) => Condition::AboveEqual,
            (Relation::LESS, _) => Condition::Below,
            (Relation::LESS_EQUAL, _) => Condition::BelowEqual,
            (Relation::EQUAL, true) => Condition::Equal,
            (Relation::EQUAL, false) => Condition::OrderedEqual,
            (Relation::NOT_EQUAL, true) => Condition::UnorderedNotEqual,
            (Relation::NOT_EQUAL, false) => Condition::NotEqual,
            (Relation::ORDERED, false) => Condition::NoParity,
            (Relation::ORDERED, true) => return self.constant_condition(true),
            (_, true) => Condition::Parity,
            (_, false) => return self.constant_condition(false),
        };
        match self.graph.mode(left) {
            Mode::F80 => self.x87_compare(left, right),
            mode @ (Mode::F32 | Mode::F64) => {
                let source = self.float_source(right);
                self.instruction(ops::FCMP, Mode::None, Width::of(mode), Some(left), source);
            }
            mode => self.graph.fail(format!("x86-64 cannot compare {}", mode.name())),
        }
        condition
    }

    fn overflow(&mut self, node: NodeId) -> Condition {
        let Binary { left, right } = self.graph.pair(node);
        let width = Width::of(self.graph.mode(left));
        let kind = Overflow::from_number(self.graph.attr(node).bits);
        match kind {
            Overflow::SignedAdd | Overflow::UnsignedAdd => {
                self.on_registers(ops::ADD_FOR_FLAGS, Mode::I64, width, &[left, right])
            }
            Overflow::SignedSub | Overflow::UnsignedSub => {
                self.on_registers(ops::CMP, Mode::None, width, &[left, right])
            }
            Overflow::SignedMul => self.on_registers(ops::MUL_FOR_FLAGS, Mode::I64, width, &[left, right]),
            Overflow::UnsignedMul => self.double_width(ops::UMUL_WIDE, node)[0],
        };
        if matches!(kind, Overflow::UnsignedAdd | Overflow::UnsignedSub) {
            Condition::Below
        } else {
            Condition::Overflow
        }
    }

    /// A boolean as 0 or 1.
    pub(super) fn zero_or_one(&mut self, boolean: NodeId) -> NodeId {
        let condition = self.condition(boolean);
        let mut set = |condition| self.on_registers(ops::SET, Mode::I8, Form::new(Width::Byte).when(condition), &[]);
        let (op, halves) = match condition {
            Condition::OrderedEqual => (ops::AND, [set(Condition::Equal), set(Condition::NoParity)]),
            Condition::UnorderedNotEqual => (ops::OR, [set(Condition::NotEqual), set(Condition::Parity)]),
            _ => return self.flag_value(condition),
        };
        let byte = self.on_registers(op, Mode::I8, Width::Byte, &halves);
        self.on_registers(ops::LOAD, Mode::I64, Width::Byte, &[byte])
    }

    /// In `x > 0 ? x : 0`, zero may go either way. So the sign is enough, which the arithmetic for `x` has mostly set.
    fn sign_for_clamp(&mut self, mux: NodeId) -> Option<Condition> {
        let (relation, Binary { left, right }) = self.graph.comparison(self.graph.input(mux, 0))?;
        let arms = Binary { left: self.graph.input(mux, 1), right: self.graph.input(mux, 2) };
        let is_zero = |value| self.immediate(value) == Some(0);
        (relation == Relation::GREATER && is_zero(right) && arms.other_than(left).is_some_and(is_zero)).then_some(())?;
        self.on_registers(ops::TEST, Mode::None, Width::of(self.graph.mode(left)), &[left, left]);
        Some(Condition::NoSign)
    }

    pub(super) fn mux(&mut self, node: NodeId) -> NodeId {
        if let Some(extreme) = self.float_extreme(node) {
            return extreme;
        }
        let mode = self.graph.mode(node);
        let [if_true, if_false] = [1, 2].map(|position| self.register(self.graph.input(node, position)));
        let condition = self.sign_for_clamp(node).unwrap_or_else(|| self.condition(self.graph.input(node, 0)));
        let op = if Class::of(mode) == Class::General { ops::CMOV } else { ops::MOVE_IF };
        let form = Form::new(Width::of(mode).at_least_long());
        let mut pick = |condition, kept, taken| self.on_registers(op, mode, form.when(condition), &[kept, taken]);
        let (kept, taken) = match condition {
            Condition::OrderedEqual => (if_true, if_false),
            Condition::UnorderedNotEqual => (if_false, if_true),
            _ => return pick(condition, if_false, if_true),
        };
        let partial = pick(Condition::NotEqual, kept, taken);
        pick(Condition::Parity, partial, taken)
    }
}
