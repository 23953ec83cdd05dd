//! Atomic accesses. What the processor has no instruction for is a compare-and-swap loop, and 16 bytes go to
//! `libatomic`.

use super::{Datum, Translator};
use crate::{
    import::{
        body::{self, BinaryOp, Operand, Predicate, Update},
        types::Type,
    },
    ir::{self, Access, Mode, NodeId, Op, Ordering},
};

/// `__ATOMIC_SEQ_CST`, which serves for every order.
const SEQUENTIAL: u128 = 5;

/// The integer or pointer type in which the bits of a value are accessed.
fn carrier(ty: Type) -> Type {
    if ty == Type::PTR { ty } else { Type::int(ty.bits() as u16) }
}

impl Translator<'_, '_> {
    pub(super) fn fence(&mut self, ordering: Ordering) {
        self.effect(Op::FENCE, &[], Access { ordering, ..Access::aligned(1) });
    }

    pub(super) fn atomic_load(&mut self, ty: Type, address: NodeId, access: Access) -> Datum {
        let bits = if ty.bits() == 128 {
            let order = self.graph.constant(Mode::I32, SEQUENTIAL);
            Datum::new(carrier(ty), self.call_library("__atomic_load_16", &[address, order], &[Mode::I128])[0])
        } else {
            self.load(carrier(ty), address, 0, access)
        };
        self.bitcast(&bits, ty)
    }

    pub(super) fn atomic_store(&mut self, value: &Datum, address: NodeId, access: Access) {
        let bits = self.bitcast(value, carrier(value.ty));
        if bits.ty.bits() == 128 {
            let order = self.graph.constant(Mode::I32, SEQUENTIAL);
            self.call_library("__atomic_store_16", &[address, bits.node(), order], &[]);
        } else {
            self.store(&bits, address, 0, access);
        }
    }

    /// Gives the old value, and whether it was the expected one.
    fn compare_swap(&mut self, address: NodeId, expected: &Datum, new: &Datum, access: Access) -> (Datum, Datum) {
        let old = if expected.ty.bits() == 128 {
            let (slot, order) = (self.graph.local(16, 16), self.graph.constant(Mode::I32, SEQUENTIAL));
            self.store(expected, slot, 0, Access::aligned(16));
            self.call_library("__atomic_compare_exchange_16", &[address, slot, new.node(), order, order], &[Mode::I8]);
            self.load(expected.ty, slot, 0, Access::aligned(16))
        } else {
            let operands = [address, expected.node(), new.node()];
            Datum::new(expected.ty, self.effect_with_value(Op::COMPARE_SWAP, &operands, access, expected.lane().mode()))
        };
        let succeeded = self.compare(Predicate::EQUAL, &old, expected);
        (old, succeeded)
    }

    pub(super) fn compare_exchange(&mut self, ty: Type, access: body::Access, operands: &[Operand]) -> Datum {
        let [address, expected, new] = [0, 1, 2].map(|index| self.operand(operands[index]));
        let (old, succeeded) = self.compare_swap(address.node(), &expected, &new, access.into());
        Datum::pair(ty, old, succeeded)
    }

    pub(super) fn atomic_update(&mut self, update: Update, access: body::Access, operands: &[Operand]) -> Datum {
        let (address, operand, access) = (self.node(operands[0]), self.operand(operands[1]), Access::from(access));
        let (ty, bits) = (operand.ty, carrier(operand.ty));
        let native = match update {
            _ if ty.bits() == 128 => None,
            Update::Exchange => Some(ir::Update::Exchange),
            Update::Binary(BinaryOp::Add) => Some(ir::Update::Add),
            Update::Binary(BinaryOp::Sub) => Some(ir::Update::Sub),
            Update::Binary(BinaryOp::And) => Some(ir::Update::And),
            Update::Binary(BinaryOp::Or) => Some(ir::Update::Or),
            Update::Binary(BinaryOp::Xor) => Some(ir::Update::Xor),
            _ => None,
        };
        let old = if let Some(native) = native {
            let operand = self.bitcast(&operand, bits);
            let attr = access.with_bits(native as u64);
            Datum::new(
                bits,
                self.effect_with_value(Op::ATOMIC, &[address, operand.node()], attr, operand.lane().mode()),
            )
        } else {
            let first = self.atomic_load(bits, address, Access { ordering: Ordering::Relaxed, ..access });
            let [old] = self.repeat([first], |this, [expected]| {
                let old = this.bitcast(&expected, ty);
                let new = this.updated(update, old, operand);
                let new = this.bitcast(&new, bits);
                let (found, succeeded) = this.compare_swap(address, &expected, &new, access);
                ([found], succeeded)
            });
            old
        };
        self.bitcast(&old, ty)
    }

    fn updated(&mut self, update: Update, old: Datum, operand: Datum) -> Datum {
        match update {
            Update::Exchange => operand,
            Update::Binary(op) => self.binary(op, &old, &operand),
            Update::Nand => {
                let both = self.binary(BinaryOp::And, &old, &operand);
                self.binary_with(BinaryOp::Xor, &both, -1)
            }
            Update::Intrinsic(intrinsic) => self.computation(intrinsic, old.ty, &[old, operand]),
            Update::IncrementWrapping => {
                let (wraps, zero) = (self.compare(Predicate::AT_LEAST, &old, &operand), self.zero(old.ty));
                let next = self.binary_with(BinaryOp::Add, &old, 1);
                self.select(&wraps, &zero, &next)
            }
            Update::DecrementWrapping => {
                let next = self.binary_with(BinaryOp::Sub, &old, 1);
                let wraps = self.compare(Predicate::AT_LEAST, &next, &operand);
                self.select(&wraps, &operand, &next)
            }
        }
    }
}
