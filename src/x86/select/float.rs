//! Floating point in SSE registers.

use super::{Selector, Source};
use crate::{
    ir::{Attr, Binary, Conversion, Mode, NodeId, Op, OpFlags, Relation},
    x86::{
        form::Width,
        ops,
        registers::{Class, machine_mode},
    },
};

impl Selector<'_, '_> {
    pub(super) fn float(&mut self, node: NodeId) -> Option<NodeId> {
        let (mode, first) = (self.graph.mode(node), self.graph.inputs(node).next()?);
        let signs = mode.splat(1 << (mode.lane().bits() - 1));
        let op = match self.graph.op(node) {
            Op::FNEG => return Some(self.with_mask(ops::PXOR, mode, first, signs)),
            Op::FABS => return Some(self.with_mask(ops::PAND, mode, first, !signs)),
            _ if matches!(mode, Mode::F16 | Mode::F128) => return None,
            Op::FSQRT => return Some(self.on_registers(ops::FSQRT, mode, Width::of(mode), &[first])),
            Op::FADD => ops::FADD,
            Op::FSUB => ops::FSUB,
            Op::FMUL => ops::FMUL,
            Op::FDIV => ops::FDIV,
            _ => return None,
        };
        let pair = self.graph.pair(node);
        let pair = if self.graph.has(node, OpFlags::COMMUTATIVE) { self.absorbable_last(pair) } else { pair };
        let source = self.float_source(pair.right);
        Some(self.instruction(op, mode, Width::of(mode), Some(pair.left), source))
    }

    /// A bitwise operation on a whole register with a constant.
    fn with_mask(&mut self, op: Op, mode: Mode, value: NodeId, mask: u128) -> NodeId {
        let mask = Source::Memory(self.pooled(mask, 16));
        self.instruction(op, mode, Width::Quad, Some(value), mask)
    }

    /// The cheapest last operand.
    pub(super) fn float_source(&mut self, value: NodeId) -> Source {
        let mode = self.graph.mode(value);
        match self.graph.constant_bits(value) {
            Some(bits) if bits != 0 => Source::Memory(self.pooled(bits, mode.bytes())),
            _ => self.stored_or_register(value),
        }
    }

    /// `a < b ? a : b` and `a > b ? a : b` are what `min` and `max` compute, NaN and zeros included.
    pub(super) fn float_extreme(&mut self, mux: NodeId) -> Option<NodeId> {
        let mode = Some(self.graph.mode(mux)).filter(|mode| matches!(mode, Mode::F32 | Mode::F64))?;
        let (relation, compared) = self.graph.comparison(self.graph.input(mux, 0))?;
        let picked = Binary { left: self.graph.input(mux, 1), right: self.graph.input(mux, 2) };
        let order = compared.both_orders().iter().position(|&pair| pair == picked)?;
        let op = match [relation, relation.swapped()][order] {
            Relation::LESS => ops::FMIN,
            Relation::GREATER => ops::FMAX,
            _ => return None,
        };
        Some(self.on_registers(op, mode, Width::of(mode), &[picked.left, picked.right]))
    }

    pub(super) fn bitcast(&mut self, value: NodeId, to: Mode) -> Option<NodeId> {
        let from = self.graph.mode(value);
        let width = Width::of_bytes(to.bytes()).at_least_long();
        Some(match (Class::of(from), Class::of(to)) {
            _ if from == Mode::I128 || to == Mode::I128 => return None,
            (Class::General, Class::Sse) => self.on_registers(ops::TO_SSE, to, width, &[value]),
            (Class::Sse, Class::General) => self.on_registers(ops::FROM_SSE, to, width, &[value]),
            _ if machine_mode(from) == machine_mode(to) => value,
            _ => self.create(Op::COPY, to, &[value], Attr::NONE),
        })
    }

    pub(super) fn float_conversion(&mut self, conversion: Conversion, value: NodeId, to: Mode) -> Option<NodeId> {
        use Mode::{F32, F64, I32, I64};
        let from = self.graph.mode(value);
        let (op, sized_by) = match (conversion, from, to) {
            (Conversion::Resize, F32 | F64, F32 | F64) => (ops::FRESIZE, from),
            (Conversion::SignedToFloat, I32 | I64, F32) => (ops::INT_TO_F32, from),
            (Conversion::SignedToFloat, I32 | I64, F64) => (ops::INT_TO_F64, from),
            (Conversion::FloatToSigned, F32, I32 | I64) => (ops::F32_TO_INT, to),
            (Conversion::FloatToSigned, F64, I32 | I64) => (ops::F64_TO_INT, to),
            _ => return None,
        };
        let source = self.stored_or_register(value);
        Some(self.instruction(op, to, Width::of(sized_by), None, source))
    }
}
