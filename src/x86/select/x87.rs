//! `long double`. An expression is evaluated on the x87 stack, which is empty again when its result has been stored.
//! Between expressions a value rests in an SSE register, so the allocator needs to know nothing of the stack.

use super::{Selector, Source, address::Address};
use crate::{
    ir::{Conversion, Mode, NodeId, Op},
    x86::{
        form::{Form, Width},
        ops,
    },
};

/// Leaves room on the stack of eight for a second expression and for results that wait to be returned.
const MAX_NESTING: u32 = 4;

/// The control word's bits for rounding toward zero.
const TRUNCATE: i32 = 0xc00;

impl Selector<'_, '_> {
    pub(super) fn x87_value(&mut self, node: NodeId) -> Option<NodeId> {
        self.x87_evaluate(node, MAX_NESTING).then(|| self.x87_pop(Mode::F80))
    }

    pub(super) fn x87_conversion(&mut self, node: NodeId) -> Option<NodeId> {
        let (value, to) = (self.graph.input(node, 0), self.graph.mode(node));
        match (self.graph.attr(node).conversion(), to) {
            (_, Mode::F80) => self.x87_value(node),
            (Conversion::Resize, Mode::F32 | Mode::F64) => {
                self.x87_push(value);
                Some(self.x87_pop(to))
            }
            (Conversion::FloatToSigned, Mode::I32 | Mode::I64) => Some(self.x87_truncate(value, to)),
            _ => None,
        }
    }

    pub(super) fn x87_compare(&mut self, left: NodeId, right: NodeId) {
        self.x87_push(right);
        self.x87_push(left);
        self.x87(ops::X87_COMPARE);
    }

    pub(super) fn x87_push(&mut self, value: NodeId) {
        self.x87_operand(value, MAX_NESTING);
    }

    /// Moves the top of the stack to an SSE register.
    pub(super) fn x87_pop(&mut self, mode: Mode) -> NodeId {
        let scratch = self.scratch();
        self.x87_access(ops::X87_STORE, mode, scratch);
        if mode != Mode::F80 {
            return self.load_from(scratch, mode);
        }
        // The processor stores the significand and the exponent apart, and a load of both would wait for the cache.
        let significand = self.load_from(scratch, Mode::F64);
        let exponent = Source::Memory(scratch.plus(8));
        self.instruction(ops::INSERT_WORD, mode, Form::new(Width::Long).with(4), Some(significand), exponent)
    }

    pub(super) fn x87_access(&mut self, op: Op, mode: Mode, address: Address) {
        self.instruction(op, Mode::None, Width::of(mode), None, Source::Memory(address));
    }

    fn x87(&mut self, op: Op) {
        self.on_registers(op, Mode::None, Width::Quad, &[]);
    }

    /// Pushes a value of any mode that the x87 can read.
    fn x87_operand(&mut self, value: NodeId, nesting: u32) {
        let mode = self.graph.mode(value);
        if mode == Mode::F80 && nesting > 0 && self.owns(value) && self.x87_evaluate(value, nesting - 1) {
            return;
        }
        let pooled = self.graph.constant_bits(value).map(|bits| self.pooled(bits, mode.bytes()));
        let address = pooled.or_else(|| self.folded_load(value)).unwrap_or_else(|| {
            let scratch = self.scratch();
            self.on_memory(
                if mode.is_float() { ops::FSTORE } else { ops::STORE },
                Width::of(mode),
                scratch,
                Source::Register(value),
            );
            scratch
        });
        self.x87_access(if mode.is_float() { ops::X87_LOAD } else { ops::X87_LOAD_INT }, mode, address);
    }

    /// Pushes the result of a node if the x87 can compute it.
    fn x87_evaluate(&mut self, node: NodeId, nesting: u32) -> bool {
        let op = match self.graph.op(node) {
            Op::FADD => Some(ops::X87_ADD),
            Op::FSUB => Some(ops::X87_SUB),
            Op::FMUL => Some(ops::X87_MUL),
            Op::FDIV => Some(ops::X87_DIV),
            Op::FNEG => Some(ops::X87_NEG),
            Op::FABS => Some(ops::X87_ABS),
            Op::FSQRT => Some(ops::X87_SQRT),
            Op::CONV => match (self.graph.attr(node).conversion(), self.graph.mode(self.graph.input(node, 0))) {
                (Conversion::Resize, Mode::F32 | Mode::F64) | (Conversion::SignedToFloat, Mode::I32 | Mode::I64) => {
                    None
                }
                _ => return false,
            },
            _ => return false,
        };
        self.graph.input_list(node).into_iter().for_each(|operand| self.x87_operand(operand, nesting));
        op.into_iter().for_each(|op| self.x87(op));
        true
    }

    /// The baseline has no truncating store, so the rounding mode is changed around one.
    fn x87_truncate(&mut self, value: NodeId, to: Mode) -> NodeId {
        self.x87_push(value);
        let result = self.scratch();
        let (saved, truncating) = (result.plus(8), result.plus(10));
        self.x87_access(ops::X87_SAVE_CONTROL, Mode::I16, saved);
        self.x87_access(ops::X87_SAVE_CONTROL, Mode::I16, truncating);
        self.on_memory(ops::OR, Width::Word, truncating, Source::Immediate(TRUNCATE));
        self.x87_access(ops::X87_LOAD_CONTROL, Mode::I16, truncating);
        self.x87_access(ops::X87_STORE_INT, to, result);
        self.x87_access(ops::X87_LOAD_CONTROL, Mode::I16, saved);
        self.load_from(result, to)
    }
}
