//! How a value of any type crosses a call, as LLVM's x86-64 back end has it.

use firn_schema::{Mode, Param, ParamFacts, Passing, Signature};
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
            if lane != Scalar::BOOL && VectorForm::of(lane, count) == VectorForm::Scattered =>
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

fn add_params(types: &Types, parameter: Parameter, params: &mut Vec<Param>) {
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
        });
    }
    params.extend(travelling_modes(types, parameter.ty).into_iter().map(Param::plain));
}

pub fn travelling_modes(types: &Types, ty: Type) -> SmallVec<[Mode; 4]> {
    let modes = types.leaves(ty).into_iter().flat_map(|(leaf, _)| types.modes(travelling_type(leaf)));
    modes.map(|mode| mode.max(Mode::I8)).collect()
}

/// Whether a result is too much for `rax`, `rdx` and `rcx`, `xmm0` and `xmm1`, and `st0` and `st1`.
pub fn returns_in_memory(types: &Types, result: Type) -> bool {
    if let parts @ (..=1 | limits::VALUE_PARTS..) = types.parts(result) {
        return parts > 1;
    }
    let (mut integers, mut vectors, mut extended) = (0, 0, 0);
    for mode in travelling_modes(types, result) {
        match mode {
            Mode::F80 => extended += 1,
            _ if mode.is_float() || mode.is_vector() => vectors += 1,
            _ => integers += mode.bits().div_ceil(64),
        }
    }
    integers > 3 || vectors > 2 || extended > 2
}

/// If the result does not fit the registers, a first parameter is added for its address.
pub fn signature(types: &Types, parameters: &[Parameter], result: Parameter, variadic: bool) -> Signature {
    let mut signature = Signature { params: Vec::with_capacity(parameters.len()), results: Vec::new(), variadic };
    let passing = if matches!(result.passing, Passing::ZeroExtended | Passing::SignExtended) {
        result.passing
    } else {
        Passing::Plain
    };
    if returns_in_memory(types, result.ty) {
        signature.params.push(Param { mode: Mode::Ptr, passing: Passing::ResultAddress, facts: ParamFacts::NO_ALIAS });
    } else {
        add_params(types, Parameter { passing, ..result }, &mut signature.results);
    }
    parameters.iter().for_each(|&parameter| add_params(types, parameter, &mut signature.params));
    signature
}
