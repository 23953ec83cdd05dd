//! Casts between values of any types.

use super::{
    Datum, Translator,
    vectors::{form_of, short_carrier},
};
use crate::{
    import::{
        body::{BinaryOp, Cast},
        intrinsic::Sign,
        types::{Scalar, Type, VectorForm},
    },
    ir::{Conversion, Mode},
};

pub const FLOAT: Type = Type::Scalar(Scalar::Float(Mode::F32));

impl Translator<'_, '_> {
    /// Any of the three casts between integers truncates if the target is narrower, and does nothing if it is as wide.
    pub(super) fn cast(&mut self, cast: Cast, value: &Datum, ty: Type) -> Datum {
        if value.ty == ty {
            return value.clone();
        }
        match cast {
            Cast::Bitcast => self.bitcast(value, ty),
            _ if ty.lane_count().is_some() => self.vector_cast(cast, value, ty),
            Cast::Trunc | Cast::ZExt => self.resize_integer(Sign::Unsigned, value, ty),
            Cast::SExt => self.resize_integer(Sign::Signed, value, ty),
            Cast::PtrToInt => {
                let address = self.reinterpret(value, Type::I64);
                self.zero_extend(&address, ty)
            }
            Cast::IntToPtr => {
                let address = self.zero_extend(value, Type::I64);
                self.reinterpret(&address, ty)
            }
            Cast::FloatResize => self.resize_float(value, ty),
            Cast::FloatToSigned => self.float_to_integer(Sign::Signed, value, ty),
            Cast::FloatToUnsigned => self.float_to_integer(Sign::Unsigned, value, ty),
            Cast::SignedToFloat => self.integer_to_float(Sign::Signed, value, ty),
            Cast::UnsignedToFloat => self.integer_to_float(Sign::Unsigned, value, ty),
        }
    }

    pub(super) fn zero_extend(&mut self, value: &Datum, ty: Type) -> Datum {
        self.cast(Cast::ZExt, value, ty)
    }

    pub(super) fn extend(&mut self, sign: Sign, value: &Datum, ty: Type) -> Datum {
        self.cast(if sign == Sign::Signed { Cast::SExt } else { Cast::ZExt }, value, ty)
    }

    fn convert(&mut self, conversion: Conversion, value: &Datum, ty: Type) -> Datum {
        Datum::new(ty, self.graph.convert(conversion, value.node(), self.types.modes(ty)[0]))
    }

    /// A bitcast that is one Conv.
    fn reinterpret(&mut self, value: &Datum, ty: Type) -> Datum {
        self.convert(Conversion::Bitcast, value, ty)
    }

    fn resize_integer(&mut self, sign: Sign, value: &Datum, ty: Type) -> Datum {
        let widens = ty.bits() > value.ty.bits();
        let sign = if widens { sign } else { Sign::Unsigned };
        if ty.bits().max(value.ty.bits()) > 128 {
            let limbs = self.limbs(sign, value, ty.bits().div_ceil(64) as usize);
            return self.join_limbs(ty, &limbs);
        }
        let mode = ty.lane().map_or(Mode::I64, Scalar::mode);
        let node = match sign {
            Sign::Signed => {
                let signed = self.signed_node(value);
                self.graph.resize(Conversion::SignExtend, signed, mode)
            }
            Sign::Unsigned => self.graph.resize(Conversion::ZeroExtend, value.node(), mode),
        };
        if widens && sign == Sign::Unsigned { Datum::new(ty, node) } else { self.clear_excess(Datum::new(ty, node)) }
    }

    /// A scalar number in a type that has arithmetic: a 16-bit one as a `float`.
    pub(super) fn computable(&mut self, value: &Datum) -> Datum {
        if value.ty.bits() == 16 { self.resize_float(value, FLOAT) } else { value.clone() }
    }

    pub(super) fn resize_float(&mut self, value: &Datum, ty: Type) -> Datum {
        match (value.lane(), ty.lane()) {
            _ if value.ty == ty => value.clone(),
            (Scalar::BrainFloat, _) => {
                let bits = self.reinterpret(value, Type::int(16));
                let bits = self.zero_extend(&bits, Type::I32);
                let bits = self.binary_with(BinaryOp::Shl, &bits, 16);
                let single = self.reinterpret(&bits, FLOAT);
                self.resize_float(&single, ty)
            }
            (source, Some(Scalar::BrainFloat)) => {
                let name = match source.mode() {
                    Mode::F32 => "__truncsfbf2",
                    Mode::F64 => "__truncdfbf2",
                    Mode::F80 => "__truncxfbf2",
                    _ => "__trunctfbf2",
                };
                Datum::new(ty, self.call_pure(name, &[value.node()], Mode::F16))
            }
            _ => self.convert(Conversion::Resize, value, ty),
        }
    }

    fn float_to_integer(&mut self, sign: Sign, value: &Datum, ty: Type) -> Datum {
        let value = self.computable(value);
        let (conversion, machine) = match (sign, ty.bits()) {
            (_, 129..) => return self.float_to_wide(&value, ty),
            (Sign::Signed, ..=32) | (Sign::Unsigned, ..32) => (Conversion::FloatToSigned, Type::I32),
            (Sign::Signed, ..=64) | (Sign::Unsigned, ..64) => (Conversion::FloatToSigned, Type::I64),
            (Sign::Unsigned, 64) => (Conversion::FloatToUnsigned, Type::I64),
            (Sign::Signed, _) => (Conversion::FloatToSigned, Type::int(128)),
            (Sign::Unsigned, _) => (Conversion::FloatToUnsigned, Type::int(128)),
        };
        let integer = self.convert(conversion, &value, machine);
        self.zero_extend(&integer, ty)
    }

    fn integer_to_float(&mut self, sign: Sign, value: &Datum, ty: Type) -> Datum {
        if ty.bits() == 16 {
            // Up to 113 bits, nothing is lost before the one rounding that counts.
            let exact = if value.ty.bits() <= 32 { Mode::F64 } else { Mode::F128 };
            let exact = self.integer_to_float(sign, value, Type::Scalar(Scalar::Float(exact)));
            return self.resize_float(&exact, ty);
        }
        let (conversion, machine) = match (sign, value.ty.bits()) {
            (_, 129..) => return self.wide_to_float(sign, value, ty),
            (Sign::Signed, ..=32) | (Sign::Unsigned, ..32) => (Conversion::SignedToFloat, Type::I32),
            (Sign::Signed, ..=64) | (Sign::Unsigned, ..64) => (Conversion::SignedToFloat, Type::I64),
            (Sign::Unsigned, 64) => (Conversion::UnsignedToFloat, Type::I64),
            (Sign::Signed, _) => (Conversion::SignedToFloat, Type::int(128)),
            (Sign::Unsigned, _) => (Conversion::UnsignedToFloat, Type::int(128)),
        };
        let integer = self.extend(sign, value, machine);
        self.convert(conversion, &integer, ty)
    }

    /// The same bits as a scalar or vector of the same width.
    pub(super) fn bitcast(&mut self, value: &Datum, ty: Type) -> Datum {
        if value.ty == ty {
            return value.clone();
        }
        let (from, to) = (self.types.modes(value.ty), self.types.modes(ty));
        let is_dense = |modes: &[Mode]| modes.len() as u32 * modes[0].bits() == ty.bits();
        if from.len() == to.len() && is_dense(&from) && is_dense(&to) {
            let parts = value.parts.iter().map(|&part| self.graph.convert(Conversion::Bitcast, part, to[0])).collect();
            return Datum { ty, parts };
        }
        let is_lane =
            |ty: Type| matches!(ty, Type::Scalar(Scalar::Int(16 | 32 | 64) | Scalar::Float(Mode::F32 | Mode::F64)));
        let by_way_of = match (short_carrier(value.ty), short_carrier(ty)) {
            _ if value.is_mask() => Some(self.mask_bits(value)),
            _ if matches!(form_of(ty), Some(VectorForm::Mask(_))) => {
                let bits = self.bitcast(value, Type::int(ty.bits() as u16));
                return self.mask_of_bits(bits.node(), ty);
            }
            (Some(_), Some(_)) => return self.reinterpret(value, ty),
            (Some(_), None) if is_lane(ty) => return self.short_to_scalar(value, ty),
            (None, Some(_)) if is_lane(value.ty) => return self.scalar_to_short(value, ty),
            (Some(carrier), None) | (None, Some(carrier)) => Some(self.bitcast(value, carrier)),
            (None, None) => None,
        };
        if let Some(bits) = by_way_of {
            return self.bitcast(&bits, ty);
        }
        let limbs = self.pack(value);
        self.unpack(&limbs, 0, ty)
    }
}
