//! Binary operations, comparisons, selection and address arithmetic, on values of any type.

use super::{Datum, Translator};
use crate::{
    import::{
        body::{BinaryOp, Cast, Instruction, Operand, Predicate},
        intrinsic::Sign,
        types::{Scalar, Type},
    },
    ir::{Conversion, Mode, NewNode, NodeFlags, NodeId, Op, Relation},
};

impl BinaryOp {
    pub(super) fn op(self) -> Op {
        match self {
            BinaryOp::Add => Op::ADD,
            BinaryOp::Sub => Op::SUB,
            BinaryOp::Mul => Op::MUL,
            BinaryOp::UDiv => Op::UDIV,
            BinaryOp::SDiv => Op::DIV,
            BinaryOp::URem => Op::UREM,
            BinaryOp::SRem | BinaryOp::FRem => Op::REM,
            BinaryOp::Shl => Op::SHL,
            BinaryOp::LShr => Op::SHR,
            BinaryOp::AShr => Op::SAR,
            BinaryOp::And => Op::AND,
            BinaryOp::Or => Op::OR,
            BinaryOp::Xor => Op::XOR,
            BinaryOp::FAdd => Op::FADD,
            BinaryOp::FSub => Op::FSUB,
            BinaryOp::FMul => Op::FMUL,
            BinaryOp::FDiv => Op::FDIV,
        }
    }

    /// The flags that mean something for this operation.
    fn flags(self) -> NodeFlags {
        match self {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl => {
                NodeFlags::NO_SIGNED_WRAP | NodeFlags::NO_UNSIGNED_WRAP
            }
            BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::LShr | BinaryOp::AShr => NodeFlags::EXACT,
            BinaryOp::Or => NodeFlags::DISJOINT,
            _ if self.is_float() => {
                NodeFlags::NO_NANS
                    | NodeFlags::NO_INFINITIES
                    | NodeFlags::NO_SIGNED_ZEROS
                    | NodeFlags::REASSOCIATE
                    | NodeFlags::RECIPROCAL
            }
            _ => NodeFlags::empty(),
        }
    }
}

impl Predicate {
    pub(super) fn relation(self, lane: Scalar) -> Relation {
        let mut relation = Relation::empty();
        relation.set(Relation::LESS, self.contains(Predicate::LESS));
        relation.set(Relation::EQUAL, self.contains(Predicate::EQUAL));
        relation.set(Relation::GREATER, self.contains(Predicate::GREATER));
        relation.set(Relation::UNORDERED, self.contains(Predicate::UNORDERED));
        relation.set(Relation::UNSIGNED, !lane.is_float() && !self.contains(Predicate::SIGNED));
        relation
    }

    pub(super) fn with_sign(self, sign: Sign) -> Predicate {
        if sign == Sign::Signed { self | Predicate::SIGNED } else { self }
    }
}

impl Translator<'_, '_> {
    pub(super) fn binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        self.flagged_binary(op, left, right, NodeFlags::empty())
    }

    pub(super) fn binary_with(&mut self, op: BinaryOp, left: &Datum, right: i128) -> Datum {
        let right = self.integer(left.ty, right);
        self.binary(op, left, &right)
    }

    pub(super) fn flagged_binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum, flags: NodeFlags) -> Datum {
        let Type::Scalar(scalar) = left.ty else { return self.vector_binary(op, left, right) };
        let (a, b) = (left.node(), right.node());
        let node = match scalar {
            Scalar::BOOL => match op {
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor => self.graph.combine(Op::XOR, a, b),
                BinaryOp::Mul | BinaryOp::And => self.graph.combine(Op::AND, a, b),
                BinaryOp::Or => self.graph.combine(Op::OR, a, b),
                BinaryOp::URem | BinaryOp::SRem => self.graph.boolean(false),
                // Only one right operand is defined for each of the others, and it changes nothing.
                _ => a,
            },
            Scalar::Int(8 | 16 | 32 | 64 | 128) => self.machine_binary(op, a, b, flags & op.flags()),
            Scalar::Float(Mode::F32 | Mode::F64) if op != BinaryOp::FRem => {
                self.machine_binary(op, a, b, flags & op.flags())
            }
            Scalar::Int(129..) => return self.wide_binary(op, left, right),
            Scalar::Int(_) => return self.odd_binary(op, left, right),
            _ => return self.float_binary(op, left, right),
        };
        Datum::new(left.ty, node)
    }

    fn machine_binary(&mut self, op: BinaryOp, left: NodeId, right: NodeId, flags: NodeFlags) -> NodeId {
        let divides = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem);
        let inputs = &[self.memory, left, right][usize::from(!divides)..];
        self.graph.build(NewNode::new(op.op(), self.graph.mode(left), inputs).flags(flags))
    }

    /// An integer narrower than its mode.
    fn odd_binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        let (a, b) = match op {
            BinaryOp::SDiv | BinaryOp::SRem => (self.signed_node(left), self.signed_node(right)),
            BinaryOp::AShr => (self.signed_node(left), right.node()),
            _ => (left.node(), right.node()),
        };
        let result = Datum::new(left.ty, self.machine_binary(op, a, b, NodeFlags::empty()));
        match op {
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::LShr | BinaryOp::UDiv | BinaryOp::URem => result,
            _ => self.clear_excess(result),
        }
    }

    /// Zeroes the bits of a scalar integer's last part that lie beyond its width.
    pub(super) fn clear_excess(&mut self, mut value: Datum) -> Datum {
        if let (Type::Scalar(scalar @ Scalar::Int(_)), Some(last)) = (value.ty, value.parts.last_mut()) {
            let used = scalar.bits() % scalar.mode().bits();
            if used != 0 {
                *last = self.graph.combine_with(Op::AND, *last, (1 << used) - 1);
            }
        }
        value
    }

    /// The last part of a scalar integer, with its sign in the bits beyond its width.
    pub(super) fn signed_node(&mut self, value: &Datum) -> NodeId {
        let (scalar, last) = (value.lane(), value.parts[value.parts.len() - 1]);
        let excess = scalar.parts() * scalar.mode().bits() - scalar.bits();
        if excess == 0 {
            return last;
        }
        let raised = self.graph.combine_with(Op::SHL, last, excess.into());
        self.graph.combine_with(Op::SAR, raised, excess.into())
    }

    pub(super) fn compare_with(&mut self, predicate: Predicate, left: &Datum, right: i128) -> Datum {
        let right = self.integer(left.ty, right);
        self.compare(predicate, left, &right)
    }

    pub(super) fn compare(&mut self, predicate: Predicate, left: &Datum, right: &Datum) -> Datum {
        let Type::Scalar(scalar) = left.ty else { return self.vector_compare(predicate, left, right) };
        let is_signed = predicate.contains(Predicate::SIGNED);
        let relation = predicate.relation(scalar);
        let [a, b] = match scalar {
            Scalar::BOOL => {
                let extension = if is_signed { Conversion::SignExtend } else { Conversion::ZeroExtend };
                [left, right].map(|value| self.graph.convert(extension, value.node(), Mode::I8))
            }
            Scalar::Int(129..) => return self.wide_compare(predicate, left, right),
            Scalar::Int(_) if is_signed => [left, right].map(|value| self.signed_node(value)),
            Scalar::Ptr | Scalar::Segmented(_) if is_signed => {
                [left, right].map(|value| self.graph.convert(Conversion::Bitcast, value.node(), Mode::I64))
            }
            Scalar::Int(_) | Scalar::Ptr | Scalar::Segmented(_) => [left.node(), right.node()],
            _ if relation.is_empty() || relation == Relation::ORDERED | Relation::UNORDERED => {
                return Datum::new(Type::BOOL, self.graph.boolean(!relation.is_empty()));
            }
            _ => [left, right].map(|value| self.computable(value).node()),
        };
        Datum::new(Type::BOOL, self.graph.compare(relation, a, b))
    }

    pub(super) fn select(&mut self, condition: &Datum, if_true: &Datum, if_false: &Datum) -> Datum {
        if condition.ty != Type::BOOL {
            return self.vector_select(condition, if_true, if_false);
        }
        let pairs = if_true.parts.iter().zip(&if_false.parts);
        Datum { ty: if_true.ty, parts: pairs.map(|(&a, &b)| self.graph.mux(condition.node(), a, b)).collect() }
    }

    pub(super) fn address(&mut self, instruction: &Instruction, operands: &[Operand]) -> Datum {
        // In a segment, null is an address like any other.
        let in_bounds = instruction.flags.contains(NodeFlags::IN_BOUNDS) && instruction.ty.lane() == Some(Scalar::Ptr);
        let base = self.operand(operands[0]);
        let mut address = if base.ty == instruction.ty { base } else { self.splat(instruction.ty, base) };
        for term in operands[1..].chunks(2) {
            let (index, scale) = (self.operand(term[0]), term[1].unsigned().unwrap_or(0));
            address = match address.ty {
                Type::Vector(..) => self.map_lanes(address.ty, &[&address, &index], |this, lanes| {
                    this.advance(&lanes[0], &lanes[1], scale, in_bounds)
                }),
                _ => self.advance(&address, &index, scale, in_bounds),
            };
        }
        address
    }

    fn advance(&mut self, pointer: &Datum, index: &Datum, scale: u64, in_bounds: bool) -> Datum {
        let mut bytes =
            if index.ty == Type::I64 { index.node() } else { self.cast(Cast::SExt, index, Type::I64).node() };
        if scale != 1 {
            let scale = self.graph.constant(Mode::I64, scale.into());
            let flags = if in_bounds { NodeFlags::NO_SIGNED_WRAP } else { NodeFlags::empty() };
            bytes = self.machine_binary(BinaryOp::Mul, bytes, scale, flags);
        }
        let flags = if in_bounds { NodeFlags::IN_BOUNDS } else { NodeFlags::empty() };
        Datum::new(
            pointer.ty,
            self.graph.build(NewNode::new(Op::OFFSET, Mode::Ptr, &[pointer.node(), bytes]).flags(flags)),
        )
    }
}
