//! How a value of any type crosses a call, as LLVM's x86-64 back end has it.

use firn_schema::{CallingConvention, Mode, Param, ParamFacts, Passing, Signature, TargetFeatures};
use smallvec::SmallVec;

use super::{
    body::Parameter,
    limits,
    types::{Scalar, Type, Types, VectorForm},
};

/// The type in which a scalar or vector travels. A short vector fills the low part of an SSE register.
pub fn travelling_type(leaf: Type) -> Type {
    match leaf {
        Type::Vector(lane, count @ 2..)
            if lane != Scalar::BOOL && (leaf.bits() < 128 || VectorForm::of(lane, count) == VectorForm::Scattered) =>
        {
            match leaf.bits() {
                ..=64 => Type::Scalar(Scalar::Float(Mode::F64)),
                65..=128 => Type::Vector(Scalar::Int(64), 2),
                _ => leaf,
            }
        }
        _ => leaf,
    }
}

/// The convention for the calls that one function makes and takes.
#[derive(Clone, Copy)]
pub struct Convention<'a> {
    pub types: &'a Types<'a>,
    /// They say how wide a vector may be in one register.
    pub features: TargetFeatures,
}

impl Convention<'_> {
    /// The mode in which a part travels, and how many of those it takes.
    pub fn pieces(self, part: Mode) -> (Mode, u32) {
        let widest = self.features.vector_bytes();
        if part.bytes() > widest { (part.with_bytes(widest), part.bytes() / widest) } else { (part.max(Mode::I8), 1) }
    }

    fn add_params(self, parameter: Parameter, params: &mut Vec<Param>) {
        if let Type::Scalar(scalar) = parameter.ty
            && scalar.parts() == 1
        {
            let mode = scalar.mode().max(Mode::I8);
            let passing = match parameter.passing {
                Passing::Plain if scalar == Scalar::BOOL => Passing::ZeroExtended,
                Passing::ZeroExtended | Passing::SignExtended if mode > Mode::I16 => Passing::Plain,
                Passing::ResultAddress | Passing::Nest if mode != Mode::Ptr => Passing::Plain,
                passing => passing,
            };
            return params.push(Param {
                mode,
                passing,
                facts: match mode {
                    Mode::Ptr => parameter.facts - ParamFacts::ALLOCATION_SIZE,
                    Mode::I8 | Mode::I16 | Mode::I32 | Mode::I64 => parameter.facts & ParamFacts::ALLOCATION_SIZE,
                    _ => ParamFacts::empty(),
                },
                // Other memory may be freed during the call, as by C++'s `delete this`.
                dereferenceable: match mode {
                    Mode::Ptr if parameter.facts.contains(ParamFacts::NO_ALIAS) => parameter.dereferenceable,
                    _ => 0,
                },
            });
        }
        params.extend(self.travelling_modes(parameter.ty).into_iter().map(Param::plain));
    }

    pub fn travelling_modes(self, ty: Type) -> SmallVec<[Mode; 4]> {
        let modes = self.types.leaves(ty).into_iter().flat_map(|(leaf, _)| self.types.modes(travelling_type(leaf)));
        modes
            .map(|mode| self.pieces(mode))
            .flat_map(|(mode, count)| std::iter::repeat_n(mode, count as usize))
            .collect()
    }

    /// Whether a result is too much for `rax`, `rdx` and `rcx`, `xmm0` to `xmm3`, and `st0` and `st1`. Scalars get only the
    /// first two vector registers.
    pub fn returns_in_memory(self, result: Type) -> bool {
        match self.types.parts(result) {
            limits::VALUE_PARTS.. => return true,
            ..=1 => return false,
            _ => {}
        }
        let (mut integers, mut vectors, mut extended) = (0, 0, 0);
        for mode in self.travelling_modes(result) {
            match mode {
                Mode::F80 => extended += 1,
                _ if mode.is_float() && vectors >= 2 => return true,
                _ if mode.is_float() || mode.is_vector() => vectors += 1,
                _ => integers += mode.bits().div_ceil(64),
            }
        }
        integers > 3 || vectors > 4 || extended > 2
    }

    /// If the result does not fit the registers, a first parameter is added for its address.
    pub fn signature(
        self,
        parameters: &[Parameter],
        result: Parameter,
        variadic: bool,
        convention: CallingConvention,
    ) -> Signature {
        let params = Vec::with_capacity(parameters.len());
        let mut signature = Signature { params, results: Vec::new(), variadic, convention };
        let passing = if matches!(result.passing, Passing::ZeroExtended | Passing::SignExtended) {
            result.passing
        } else {
            Passing::Plain
        };
        if self.returns_in_memory(result.ty) {
            let (passing, facts) = (Passing::ResultAddress, ParamFacts::NO_ALIAS);
            signature.params.push(Param { passing, facts, ..Param::plain(Mode::Ptr) });
        } else {
            self.add_params(Parameter { passing, ..result }, &mut signature.results);
        }
        parameters.iter().for_each(|&parameter| self.add_params(parameter, &mut signature.params));
        signature
    }
}
