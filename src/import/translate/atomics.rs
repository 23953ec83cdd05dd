//! Atomic accesses. What the processor has no instruction for is a compare-and-swap loop, and 16 bytes go to
//! `libatomic` unless the function may use `cmpxchg16b`.

use firn_schema::TargetFeatures;

use super::{Datum, Translator, assembly::Statement};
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
        let bits = if self.swaps_pairs(ty, access) {
            // This stores only what is there already.
            let zero = self.zero(carrier(ty));
            self.swap_pair(address, &zero, &zero)
        } else if ty.bits() == 128 {
            let order = self.graph.constant(Mode::I32, SEQUENTIAL);
            Datum::new(carrier(ty), self.call_library("__atomic_load_16", &[address, order], &[Mode::I128])[0])
        } else {
            self.load(carrier(ty), address, 0, access)
        };
        self.bitcast(&bits, ty)
    }

    pub(super) fn atomic_store(&mut self, value: &Datum, address: NodeId, access: Access) {
        let bits = self.bitcast(value, carrier(value.ty));
        if self.swaps_pairs(bits.ty, access) {
            let guess = self.zero(bits.ty);
            self.repeat([guess], |this, [expected]| {
                let (found, succeeded) = this.compare_swap(address, &expected, &bits, access);
                ([found], succeeded)
            });
        } else if bits.ty.bits() == 128 {
            let order = self.graph.constant(Mode::I32, SEQUENTIAL);
            self.call_library("__atomic_store_16", &[address, bits.node(), order], &[]);
        } else {
            self.store(&bits, address, 0, access);
        }
    }

    /// Gives the old value, and whether it was the expected one.
    fn compare_swap(&mut self, address: NodeId, expected: &Datum, new: &Datum, access: Access) -> (Datum, Datum) {
        let old = if self.swaps_pairs(expected.ty, access) {
            self.swap_pair(address, expected, new)
        } else if expected.ty.bits() == 128 {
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

    /// Whether an access is one for `cmpxchg16b`.
    fn swaps_pairs(&self, ty: Type, access: Access) -> bool {
        ty.bits() == 128 && access.align >= 16 && self.header.attributes.features.contains(TargetFeatures::CX16)
    }

    /// `cmpxchg16b`, which gives the old value.
    fn swap_pair(&mut self, address: NodeId, expected: &Datum, new: &Datum) -> Datum {
        let (expected_halves, new_halves) = (self.pack(expected), self.pack(new));
        let statement = Statement {
            template: "lock cmpxchg16b ($6)",
            constraints: "={ax},={dx},0,1,{bx},{cx},r,~{memory}",
            outputs: &[Mode::I64; 2],
            inputs: &[expected_halves[0], expected_halves[1], new_halves[0], new_halves[1], address],
        };
        let halves = self.assembled_parts(statement);
        self.unpack(&halves, 0, expected.ty)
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
