//! The `llvm.x86.*` intrinsics, as ordinary ops wherever those mean the same.

use super::{Datum, Parts, Translator, assembly::Statement};
use crate::{
    import::{
        body::{BinaryOp, Predicate},
        intrinsic::{Extremum, Sign},
        types::{Scalar, Type},
        x86_intrinsic::{Meaning, X86Intrinsic},
    },
    ir::{Attr, Detail, NewNode, Op},
};

/// The predicate with this number in `cmpps`. Bit 2 negates it, and bit 3 flips what it says of NaNs.
fn numbered_predicate(number: u128) -> Predicate {
    let mut predicate =
        [Predicate::EQUAL, Predicate::LESS, Predicate::AT_MOST, Predicate::UNORDERED][number as usize & 3];
    if number & 4 != 0 {
        predicate ^= Predicate::all() - Predicate::SIGNED;
    }
    if number & 8 != 0 {
        predicate ^= Predicate::UNORDERED;
    }
    predicate
}

impl Translator<'_, '_> {
    pub(super) fn x86_intrinsic(&mut self, intrinsic: X86Intrinsic, operands: &[Datum], ty: Type) -> Datum {
        let first_lane = match intrinsic.meaning() {
            Meaning::Instruction(name) => return self.machine_instruction(name, operands, ty),
            Meaning::OfFirstLane(name) => {
                let lane = self.lane(&operands[0], 0);
                return self.machine_instruction(name, &[lane], ty);
            }
            Meaning::Shift(op) => return self.saturating_shift(op, &operands[0], &operands[1]),
            Meaning::Compare => return self.compare_to_mask(&operands[0], &operands[1], &operands[2]),
            Meaning::Test(predicate) => {
                let [left, right] = self.first_lanes(operands);
                let holds = self.compare(predicate, &left, &right);
                return self.zero_extend(&holds, ty);
            }
            Meaning::WithCarry(op) => return self.with_carry(op, operands, ty),
            Meaning::CycleCounter => return self.cycle_counter(),
            Meaning::Assembly(template, constraints) => {
                let inputs: Parts = operands.iter().map(Datum::node).collect();
                return self.assembled(ty, Statement { template, constraints, outputs: &[], inputs: &inputs });
            }
            Meaning::InFirstLane(name) => {
                let all = self.machine_instruction(name, operands, ty);
                self.lane(&all, 0)
            }
            Meaning::CompareFirstLane => {
                let [left, right] = self.first_lanes(operands);
                self.compare_to_mask(&left, &right, &operands[2])
            }
            Meaning::ExtremeOfFirstLane(extremum) => {
                let [left, right] = self.first_lanes(operands);
                self.extreme(Sign::Unsigned, extremum, &left, &right)
            }
            Meaning::NarrowFirstLane => {
                let [single, double] = self.first_lanes(operands);
                self.resize_float(&double, single.ty)
            }
        };
        let index = self.zero(Type::I32);
        self.insert_element(&operands[0], &first_lane, &index)
    }

    pub(super) fn machine_instruction(&mut self, mnemonic: &str, operands: &[Datum], ty: Type) -> Datum {
        let inputs: Parts = operands.iter().map(Datum::node).collect();
        let name = Attr::detail(self.graph.intern(Detail::Name(mnemonic.to_owned())));
        Datum::new(ty, self.graph.build(NewNode::new(Op::INTRINSIC, self.types.modes(ty)[0], &inputs).attr(name)))
    }

    fn first_lanes(&mut self, operands: &[Datum]) -> [Datum; 2] {
        [0, 1].map(|index| self.lane(&operands[index], 0))
    }

    fn compare_to_mask(&mut self, left: &Datum, right: &Datum, predicate: &Datum) -> Datum {
        let holds = self.compare(numbered_predicate(self.known_bits(predicate).unwrap_or(0)), left, right);
        let mask = self.extend(Sign::Signed, &holds, left.ty.with_lane(Scalar::Int(left.lane().bits() as u16)));
        self.bitcast(&mask, left.ty)
    }

    fn saturating_shift(&mut self, op: BinaryOp, value: &Datum, count: &Datum) -> Datum {
        let count =
            if count.ty == Type::I32 { count.clone() } else { self.bitcast(count, Type::Vector(Scalar::Int(64), 2)) };
        let (count, last) = (self.lane(&count, 0), value.lane().bits() - 1);
        if let Some(count) = self.known_bits(&count) {
            let is_zero = count > last.into() && op != BinaryOp::AShr;
            return if is_zero {
                self.zero(value.ty)
            } else {
                self.binary_with(op, value, count.min(last.into()) as i128)
            };
        }
        let last = self.integer(count.ty, last.into());
        let limited = self.extreme(Sign::Unsigned, Extremum::Min, &count, &last);
        let limited = self.zero_extend(&limited, Type::I32);
        let shifted = Datum::new(value.ty, self.graph.combine(op.op(), value.node(), limited.node()));
        if op == BinaryOp::AShr {
            return shifted;
        }
        let (is_in_range, zero) = (self.compare(Predicate::AT_MOST, &count, &last), self.zero(value.ty));
        self.select(&is_in_range, &shifted, &zero)
    }

    fn with_carry(&mut self, op: BinaryOp, operands: &[Datum], ty: Type) -> Datum {
        let (left, right) = (&operands[1], &operands[2]);
        let incoming = self.compare_with(Predicate::UNEQUAL, &operands[0], 0);
        let (incoming, partial) = (self.zero_extend(&incoming, left.ty), self.binary(op, left, right));
        let [first, second] =
            [(left, right), (&partial, &incoming)].map(|(a, b)| self.overflows(Sign::Unsigned, op, a, b));
        let carry = self.binary(BinaryOp::Or, &first, &second);
        Datum::pair(ty, self.zero_extend(&carry, Type::I8), self.binary(op, &partial, &incoming))
    }
}
