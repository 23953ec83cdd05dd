//! Floating-point operations and intrinsics. What the IR has no op for is done on the bits, or by the C library.

use super::{Datum, Parts, Translator, conversions::FLOAT};
use crate::{
    import::{
        body::{BinaryOp, Cast, Predicate},
        intrinsic::{Extremum, Intrinsic, Sign},
        types::{Scalar, Type},
    },
    ir::{Access, Conversion, Mode, NodeId, Op},
};

/// The name of a C function for operands of this type.
fn library_name(stem: &str, ty: Type) -> String {
    let suffix = match ty.bits() {
        32 => "f",
        64 => "",
        80 => "l",
        _ => "f128",
    };
    format!("{stem}{suffix}")
}

/// The number of bits below the exponent, and the width of the exponent.
fn format_of(scalar: Scalar) -> (u32, u32) {
    let exponent = match (scalar, scalar.bits()) {
        (Scalar::BrainFloat, _) | (_, 32) => 8,
        (_, 16) => 5,
        (_, 64) => 11,
        _ => 15,
    };
    (scalar.bits() - 1 - exponent, exponent)
}

/// The bit that tells a quiet NaN from a signalling one.
fn quiet_bit(scalar: Scalar) -> i128 {
    1 << (format_of(scalar).0 - 1 - u32::from(scalar.bits() == 80))
}

/// The bits of `2^exponent`, or of infinity if that is too large.
fn power_of_two(scalar: Scalar, exponent: u32) -> u128 {
    let (fraction, width) = format_of(scalar);
    let largest = (1 << width) - 1;
    let explicit_one = u128::from(scalar.bits() == 80) << 63;
    u128::from((largest / 2 + exponent).min(largest)) << fraction | explicit_one
}

impl Translator<'_, '_> {
    pub(super) fn float_binary(&mut self, op: BinaryOp, left: &Datum, right: &Datum) -> Datum {
        if op == BinaryOp::FRem {
            return self.math_call("fmod", &[left.clone(), right.clone()]);
        }
        let (a, b) = (self.computable(left), self.computable(right));
        let result = Datum::new(a.ty, self.graph.combine(op.op(), a.node(), b.node()));
        self.resize_float(&result, left.ty)
    }

    /// FNeg, FAbs or FSqrt.
    pub(super) fn float_unary(&mut self, op: Op, value: &Datum) -> Datum {
        match value.ty {
            Type::Vector(..) if value.native_mode().is_none() => {
                self.map_lanes(value.ty, &[value], |this, lanes| this.float_unary(op, &lanes[0]))
            }
            ty if ty.bits() == 16 && op == Op::FSQRT => {
                let single = self.computable(value);
                let root = self.float_unary(op, &single);
                self.resize_float(&root, ty)
            }
            ty if ty.bits() == 16 => {
                let (op, mask) = if op == Op::FNEG { (BinaryOp::Xor, 0x8000) } else { (BinaryOp::And, 0x7FFF) };
                let bits = self.float_bits(value);
                let bits = self.binary_with(op, &bits, mask);
                self.bitcast(&bits, ty)
            }
            ty => Datum { ty, parts: value.parts.iter().map(|&part| self.graph.apply(op, part)).collect() },
        }
    }

    pub(super) fn float_bits(&mut self, value: &Datum) -> Datum {
        self.bitcast(value, value.ty.with_lane(Scalar::Int(value.lane().bits() as u16)))
    }

    pub(super) fn float_computation(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Datum]) -> Datum {
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        match intrinsic {
            Intrinsic::FloatAbs => self.float_unary(Op::FABS, first),
            Intrinsic::SquareRoot => self.float_unary(Op::FSQRT, first),
            Intrinsic::Canonicalize => self.quiet(first),
            Intrinsic::CopySign => self.copy_sign(first, last),
            Intrinsic::MultiplyAdd => {
                let product = self.binary(BinaryOp::FMul, first, &operands[1]);
                self.binary(BinaryOp::FAdd, &product, last)
            }
            Intrinsic::NumberExtreme(extremum) => self.number_extreme(extremum, first, last),
            Intrinsic::OrderedNumberExtreme(extremum) => {
                let (left, right) = (self.unless_nan(first, last), self.unless_nan(last, first));
                self.float_extreme(extremum, &left, &right)
            }
            Intrinsic::FloatExtreme(extremum) => self.float_extreme(extremum, first, last),
            Intrinsic::FloatClass => self.is_in_classes(first, self.known_bits(last).unwrap_or(0)),
            Intrinsic::SplitExponent | Intrinsic::SplitFraction | Intrinsic::SineAndCosine => {
                self.two_results(intrinsic, ty, first)
            }
            _ => {
                let (lane, operands) = (ty.lane().map_or(ty, Type::Scalar), operands.iter().collect::<Vec<_>>());
                self.map_lanes(ty, &operands, |this, lanes| this.scalar_computation(intrinsic, lane, lanes))
            }
        }
    }

    fn scalar_computation(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Datum]) -> Datum {
        match intrinsic {
            // A sum that is first rounded to `float` may land on a tie that the exact one is beside.
            Intrinsic::Math(function) if function.name() == "fma" && ty.bits() == 16 => {
                let double = Type::Scalar(Scalar::Float(Mode::F64));
                let operands: Vec<_> = operands.iter().map(|operand| self.resize_float(operand, double)).collect();
                let sum = self.math_call("fma", &operands);
                self.resize_float(&sum, ty)
            }
            Intrinsic::Math(function) => match self.widened_single(&operands[0]).filter(|_| function.is_rounding()) {
                Some(single) => {
                    let rounded = self.math_call(function.name(), &[single]);
                    self.resize_float(&rounded, ty)
                }
                None => self.math_call(function.name(), operands),
            },
            Intrinsic::RoundToInteger(function) => {
                let number = self.computable(&operands[0]);
                let rounded = self.call_pure(&library_name(function.name(), number.ty), &[number.node()], Mode::I64);
                self.extend(Sign::Signed, &Datum::new(Type::I64, rounded), ty)
            }
            Intrinsic::ScaleByExponent => self.scale_by_exponent(&operands[0], &operands[1]),
            Intrinsic::SaturatingConversion(sign) => self.saturating_conversion(sign, &operands[0], ty),
            _ => self.with_integer(&operands[0], &operands[1], |ty| {
                let name = match ty.bits() {
                    32 => "__powisf2",
                    64 => "__powidf2",
                    80 => "__powixf2",
                    _ => "__powitf2",
                };
                name.to_owned()
            }),
        }
    }

    /// The `float` that a number was widened from. Rounding that to a whole number is as exact, and cheaper.
    fn widened_single(&self, value: &Datum) -> Option<Datum> {
        let source = self.graph.converted(value.node(), Conversion::Resize).filter(|_| value.ty.bits() > 32)?;
        (self.graph.mode(source) == Mode::F32).then(|| Datum::new(FLOAT, source))
    }

    fn math_call(&mut self, stem: &str, operands: &[Datum]) -> Datum {
        let numbers: Vec<_> = operands.iter().map(|operand| self.computable(operand)).collect();
        let (ty, arguments) = (numbers[0].ty, numbers.iter().map(Datum::node).collect::<Parts>());
        let result = Datum::new(ty, self.call_pure(&library_name(stem, ty), &arguments, numbers[0].lane().mode()));
        self.resize_float(&result, operands[0].ty)
    }

    /// Calls a function of a number and an `int`.
    fn with_integer(&mut self, value: &Datum, integer: &Datum, name: impl FnOnce(Type) -> String) -> Datum {
        let (number, integer) = (self.computable(value), self.extend(Sign::Signed, integer, Type::I32));
        let result = self.call_pure(&name(number.ty), &[number.node(), integer.node()], number.lane().mode());
        self.resize_float(&Datum::new(number.ty, result), value.ty)
    }

    pub(super) fn scale_by_exponent(&mut self, value: &Datum, exponent: &Datum) -> Datum {
        self.with_integer(value, exponent, |ty| library_name("ldexp", ty))
    }

    /// Calls a function that leaves a second result at an address, and gives that address.
    fn with_output(&mut self, stem: &str, number: &Datum) -> (Datum, NodeId) {
        let slot = self.graph.local(16, 16);
        let results =
            self.call_library(&library_name(stem, number.ty), &[number.node(), slot], &[number.lane().mode()]);
        (Datum::new(number.ty, results[0]), slot)
    }

    pub(super) fn split_exponent(&mut self, value: &Datum, exponent_type: Scalar) -> (Datum, Datum) {
        let number = self.computable(value);
        let (fraction, slot) = self.with_output("frexp", &number);
        let exponent = self.load(Type::I32, slot, 0, Access::aligned(16));
        (self.resize_float(&fraction, value.ty), self.extend(Sign::Signed, &exponent, Type::Scalar(exponent_type)))
    }

    fn split_fraction(&mut self, value: &Datum) -> (Datum, Datum) {
        let number = self.computable(value);
        let (fraction, slot) = self.with_output("modf", &number);
        let whole = self.load(number.ty, slot, 0, Access::aligned(16));
        (self.resize_float(&fraction, value.ty), self.resize_float(&whole, value.ty))
    }

    fn two_results(&mut self, intrinsic: Intrinsic, ty: Type, value: &Datum) -> Datum {
        let second_type = self.types.member(ty, 1).map_or(value.ty, |member| member.ty);
        let lanes = self.lanes(value);
        let split = |lane: Datum| match intrinsic {
            Intrinsic::SplitExponent => self.split_exponent(&lane, second_type.lane().unwrap_or(Scalar::Int(32))),
            Intrinsic::SplitFraction => self.split_fraction(&lane),
            _ => ["sin", "cos"].map(|stem| self.math_call(stem, std::slice::from_ref(&lane))).into(),
        };
        let (firsts, seconds): (Vec<_>, Vec<_>) = lanes.into_iter().map(split).unzip();
        Datum::pair(ty, self.join_lanes(value.ty, &firsts), self.join_lanes(second_type, &seconds))
    }

    fn has_sign(&mut self, value: &Datum) -> Datum {
        let bits = self.float_bits(value);
        self.is_negative(&bits)
    }

    fn copy_sign(&mut self, magnitude: &Datum, sign: &Datum) -> Datum {
        let [bits, sign] = [magnitude, sign].map(|value| self.float_bits(value));
        let difference = self.binary(BinaryOp::Xor, &bits, &sign);
        let flip = self.binary_with(BinaryOp::And, &difference, -1 << (magnitude.lane().bits() - 1));
        let bits = self.binary(BinaryOp::Xor, &bits, &flip);
        self.bitcast(&bits, magnitude.ty)
    }

    fn unless_nan(&mut self, value: &Datum, otherwise: &Datum) -> Datum {
        let is_nan = self.compare(Predicate::UNORDERED, value, value);
        self.select(&is_nan, otherwise, value)
    }

    fn quiet(&mut self, value: &Datum) -> Datum {
        let bits = self.float_bits(value);
        let bits = self.binary_with(BinaryOp::Or, &bits, quiet_bit(value.lane()));
        let nan = self.bitcast(&bits, value.ty);
        self.unless_nan(value, &nan)
    }

    pub(super) fn number_extreme(&mut self, extremum: Extremum, left: &Datum, right: &Datum) -> Datum {
        let picks_right = self.compare(extremum.predicate(), right, left);
        let ordered = self.select(&picks_right, right, left);
        let is_nan = self.compare(Predicate::UNORDERED, left, left);
        self.select(&is_nan, right, &ordered)
    }

    pub(super) fn float_extreme(&mut self, extremum: Extremum, left: &Datum, right: &Datum) -> Datum {
        let picks_left = self.compare(extremum.predicate(), left, right);
        let distinct = self.select(&picks_left, left, right);
        let is_negative = self.has_sign(left);
        let tied = if extremum == Extremum::Min {
            self.select(&is_negative, left, right)
        } else {
            self.select(&is_negative, right, left)
        };
        let [is_tie, has_nan] =
            [Predicate::EQUAL, Predicate::UNORDERED].map(|predicate| self.compare(predicate, left, right));
        let (ordered, nan) = (self.select(&is_tie, &tied, &distinct), self.binary(BinaryOp::FAdd, left, right));
        self.select(&has_nan, &nan, &ordered)
    }

    /// `llvm.is.fpclass`. Without its sign, each class of numbers is a range of bit patterns.
    fn is_in_classes(&mut self, value: &Datum, classes: u128) -> Datum {
        let (fraction, width) = format_of(value.lane());
        let infinity = power_of_two(value.lane(), 1 << width) as i128;
        let quiet = infinity | quiet_bit(value.lane());
        let all = i128::MAX >> (127 - fraction - width);
        // The bits of the mask for the negative and the positive class, and the range.
        let ranges = [
            (0, 0, infinity + 1, quiet - 1),
            (1, 1, quiet, all),
            (2, 9, infinity, infinity),
            (3, 8, 1 << fraction, infinity - 1),
            (4, 7, 1, (1 << fraction) - 1),
            (5, 6, 0, 0),
        ];
        let bits = self.float_bits(value);
        let (magnitude, is_negative) = (self.binary_with(BinaryOp::And, &bits, all), self.is_negative(&bits));
        let mut found = self.zero(is_negative.ty);
        for (negative, positive, low, high) in ranges {
            let [negative, positive] = [negative, positive].map(|bit| classes >> bit & 1 == 1);
            if negative || positive {
                let distance = self.binary_with(BinaryOp::Sub, &magnitude, low);
                let mut is_member = self.compare_with(Predicate::AT_MOST, &distance, high - low);
                if negative != positive {
                    let sign_fits = self.binary_with(BinaryOp::Xor, &is_negative, positive.into());
                    is_member = self.binary(BinaryOp::And, &is_member, &sign_fits);
                }
                found = self.binary(BinaryOp::Or, &found, &is_member);
            }
        }
        found
    }

    fn saturating_conversion(&mut self, sign: Sign, value: &Datum, ty: Type) -> Datum {
        let number = self.computable(value);
        let cast = if sign == Sign::Signed { Cast::FloatToSigned } else { Cast::FloatToUnsigned };
        let converted = self.cast(cast, &number, ty);
        let beyond = power_of_two(number.lane(), ty.bits() - u32::from(sign == Sign::Signed));
        let upper = Datum::new(number.ty, self.graph.constant(number.lane().mode(), beyond));
        let lower = if sign == Sign::Signed { self.float_unary(Op::FNEG, &upper) } else { self.zero(number.ty) };
        let [least, greatest] = [Extremum::Min, Extremum::Max].map(|extremum| self.bound(sign, extremum, ty));
        let cases = [
            (Predicate::AT_MOST, &lower, least),
            (Predicate::AT_LEAST, &upper, greatest),
            (Predicate::UNORDERED, &number, self.zero(ty)),
        ];
        cases.into_iter().fold(converted, |otherwise, (predicate, limit, result)| {
            let applies = self.compare(predicate, &number, limit);
            self.select(&applies, &result, &otherwise)
        })
    }
}
