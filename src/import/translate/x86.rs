//! The `llvm.x86.*` intrinsics: as ordinary ops wherever those mean the same, and otherwise as their instructions.

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{BinaryOp, Predicate},
        intrinsic::{Extremum, Sign},
        types::{Scalar, Type, VectorForm},
        x86_intrinsic::{Meaning, Roles, X86Intrinsic},
    },
    ir::{Access, FlagResult, Masking, Mode, Modifiers, NewNode, NodeId, Op, Rounding},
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

/// What one of the `_MM_FROUND` numbers asks for. Bit 3 suppresses exceptions, and bit 2 keeps the current direction.
fn numbered_rounding(number: u128) -> Rounding {
    match number & 12 {
        8 => [Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::TowardZero][number as usize & 3],
        _ => Rounding::Current,
    }
}

/// The type in which an instruction has a value: a mask is an integer.
fn held_as(ty: Type) -> Type {
    if ty.lane() == Some(Scalar::BOOL) { Type::int(ty.bits().max(8) as u16) } else { ty }
}

impl Translator<'_, '_> {
    pub(super) fn x86_intrinsic(&mut self, intrinsic: X86Intrinsic, operands: &[Datum], ty: Type) -> Datum {
        let mnemonic = intrinsic.mnemonic();
        match intrinsic.meaning() {
            Meaning::Pure(roles) => self.pure_intrinsic(mnemonic, roles, FlagResult::None, operands, ty),
            Meaning::Flag(roles, flag) => self.pure_intrinsic(mnemonic, roles, flag, operands, ty),
            Meaning::Effect(roles) => {
                let ((inputs, modifiers), results) = (self.arrange(roles, operands), self.types.modes(ty));
                let destination = results.first().copied().unwrap_or_default();
                Datum {
                    ty,
                    parts: self.instruction_effect(mnemonic, Modifiers { destination, ..modifiers }, &inputs, &results),
                }
            }
            Meaning::Counter(roles) => {
                let inputs = self.arrange(roles, operands).0;
                self.counter(mnemonic, &inputs, ty)
            }
            Meaning::Random => {
                let results = self.types.modes(ty);
                let modifiers = Modifiers { destination: results[0], flag: FlagResult::Carry, ..Modifiers::NONE };
                Datum { ty, parts: self.instruction_effect(mnemonic, modifiers, &[], &results) }
            }
            Meaning::Load => self.load(ty, operands[0].node(), 0, Access::aligned(1)),
            Meaning::SignBits => {
                let bits = self.graph.sign_bits(operands[0].node());
                self.integer_of(bits, ty)
            }
            Meaning::Shift(op) => self.saturating_shift(op, &operands[0], &operands[1]),
            Meaning::Compare => {
                let holds = self.compare(self.predicate_in(&operands[2]), &operands[0], &operands[1]);
                let mask =
                    self.extend(Sign::Signed, &holds, ty.with_lane(Scalar::Int(operands[0].lane().bits() as u16)));
                self.bitcast(&mask, ty)
            }
            Meaning::Test(predicate) => {
                let [left, right] = [0, 1].map(|index| self.lane(&operands[index], 0));
                let holds = self.compare(predicate.unwrap_or_else(|| self.predicate_in(&operands[2])), &left, &right);
                self.zero_extend(&holds, ty)
            }
            Meaning::WithCarry(op) => self.with_carry(op, operands, ty),
            Meaning::AddMasks => {
                let [left, right] = [0, 1].map(|index| self.mask_bits(&operands[index]));
                let sum = self.binary(BinaryOp::Add, &left, &right);
                self.bitcast(&sum, ty)
            }
            Meaning::TestMasks(inverts) => {
                let [left, right] = [0, 1].map(|index| self.mask_bits(&operands[index]));
                let left = self.binary_with(BinaryOp::Xor, &left, -i128::from(inverts));
                let common = self.binary(BinaryOp::And, &left, &right);
                let is_empty = self.compare_with(Predicate::EQUAL, &common, 0);
                self.zero_extend(&is_empty, ty)
            }
            Meaning::PickBytes => self.pick_bytes(mnemonic, operands, ty),
        }
    }

    /// The low five bits of a selector are the position. Bit 6 reverses the byte, or with bit 7 spreads its sign. Bit 7
    /// alone gives zero, and bit 5 inverts the result.
    fn pick_bytes(&mut self, shuffle: &str, operands: &[Datum], ty: Type) -> Datum {
        let [is_second, inverts, bit_6, bit_7] = [4, 5, 6, 7].map(|bit| {
            let kept = self.binary_with(BinaryOp::And, &operands[2], 1 << bit);
            self.compare_with(Predicate::UNEQUAL, &kept, 0)
        });
        let positions = self.binary_with(BinaryOp::And, &operands[2], 15);
        let [first, second] = [0, 1].map(|index| {
            self.pure_intrinsic(shuffle, "ab", FlagResult::None, &[operands[index].clone(), positions.clone()], ty)
        });
        let (picked, zero) = (self.select(&is_second, &second, &first), self.zero(ty));
        let (reversed, signs) =
            (self.reverse_bits_of_bytes(picked.clone()), self.binary_with(BinaryOp::AShr, &picked, 7));
        let (moved, filled) = (self.select(&bit_6, &reversed, &picked), self.select(&bit_6, &signs, &zero));
        let (result, inversion) = (self.select(&bit_7, &filled, &moved), self.extend(Sign::Signed, &inverts, ty));
        self.binary(BinaryOp::Xor, &result, &inversion)
    }

    fn predicate_in(&self, number: &Datum) -> Predicate {
        numbered_predicate(self.known_bits(number).unwrap_or(0))
    }

    /// Puts an intrinsic's operands in the order of its instruction.
    fn arrange(&mut self, roles: Roles, operands: &[Datum]) -> (Parts, Modifiers) {
        let (mut inputs, mut modifiers) = (Vec::new(), Modifiers::NONE);
        for (role, operand) in roles.bytes().zip(operands) {
            let (number, node) = (self.known_bits(operand).unwrap_or(0), self.instruction_operand(operand));
            match role {
                b'i' => modifiers.immediate = Some(number as u8),
                b'r' => modifiers.rounding = numbered_rounding(number),
                b'p' => inputs.push((0, node)),
                b'x' => inputs.extend([(role, node); 2]),
                b'k' | b'z' => {
                    modifiers.masking = if role == b'k' { Masking::Merge } else { Masking::Zero };
                    inputs.push((u8::MAX, node));
                }
                _ => inputs.push((role, node)),
            }
        }
        inputs.sort_by_key(|input| input.0);
        (inputs.into_iter().map(|input| input.1).collect(), modifiers)
    }

    pub(super) fn instruction_operand(&mut self, value: &Datum) -> NodeId {
        if let Some(VectorForm::Mask(_)) = value.form() { self.mask_bits(value).node() } else { value.node() }
    }

    fn pure_intrinsic(
        &mut self,
        mnemonic: &str,
        roles: Roles,
        flag: FlagResult,
        operands: &[Datum],
        ty: Type,
    ) -> Datum {
        let (inputs, modifiers) = self.arrange(roles, operands);
        let node = self.instruction_value(
            mnemonic,
            Modifiers { flag, ..modifiers },
            &inputs,
            self.types.modes(held_as(ty))[0],
        );
        if held_as(ty) == ty { Datum::new(ty, node) } else { self.mask_of_bits(node, ty) }
    }

    pub(super) fn instruction_value(
        &mut self,
        mnemonic: &str,
        modifiers: Modifiers,
        inputs: &[NodeId],
        mode: Mode,
    ) -> NodeId {
        let attr = self.graph.instruction_attr(mnemonic, modifiers);
        self.graph.build(NewNode::new(Op::INTRINSIC, mode, inputs).attr(attr))
    }

    pub(super) fn instruction_effect(
        &mut self,
        mnemonic: &str,
        modifiers: Modifiers,
        inputs: &[NodeId],
        results: &[Mode],
    ) -> Parts {
        let (attr, inputs) = (self.graph.instruction_attr(mnemonic, modifiers), self.with_memory(inputs));
        let tuple = self.graph.create(NewNode::new(Op::INTRINSIC_EFFECT, Mode::Tuple, &inputs).attr(attr));
        self.memory = self.graph.new_proj(tuple, 0, Mode::Memory);
        results.iter().zip(1..).map(|(&mode, number)| self.graph.new_proj(tuple, number, mode)).collect()
    }

    /// Joins the two halves that an instruction leaves in `eax` and `edx`.
    pub(super) fn counter(&mut self, mnemonic: &str, inputs: &[NodeId], ty: Type) -> Datum {
        let count = 1 + self.types.parts(ty) as usize;
        let words = self.instruction_effect(mnemonic, Modifiers::NONE, inputs, &[Mode::I32; 3][..count]);
        let [low, high] = [0, 1].map(|index| self.integer_of(words[index], Type::I64));
        let high = self.binary_with(BinaryOp::Shl, &high, 32);
        let whole = self.binary(BinaryOp::Or, &low, &high);
        Datum { ty, parts: whole.parts.into_iter().chain(words.get(2).copied()).collect() }
    }

    fn saturating_shift(&mut self, op: BinaryOp, value: &Datum, count: &Datum) -> Datum {
        let last = value.lane().bits() - 1;
        if let Some(count) = self.known_bits(count) {
            let is_zero = count > last.into() && op != BinaryOp::AShr;
            return if is_zero {
                self.zero(value.ty)
            } else {
                self.binary_with(op, value, count.min(last.into()) as i128)
            };
        }
        let last = self.integer(count.ty, last.into());
        let limited = self.extreme(Sign::Unsigned, Extremum::Min, count, &last);
        let shifted = Datum::new(value.ty, self.graph.combine(op.op(), value.node(), limited.node()));
        if op == BinaryOp::AShr {
            return shifted;
        }
        let (is_in_range, zero) = (self.compare(Predicate::AT_MOST, count, &last), self.zero(value.ty));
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
