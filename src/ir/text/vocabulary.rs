//! What the printer and the parser agree on: the words for things, and what goes without saying.

use bitflags::Flags;
use firn_schema::{CallingConvention, Linkage, OperandRole, TlsModel, Visibility};

use crate::ir::{LoopHints, Mode, NodeFlags, Op, OpInfo, Param, Passing, Relation, Signature};

pub const NODE_FLAGS: &[(NodeFlags, &str)] = &[
    (NodeFlags::NO_SIGNED_WRAP, "nsw"),
    (NodeFlags::NO_UNSIGNED_WRAP, "nuw"),
    (NodeFlags::EXACT, "exact"),
    (NodeFlags::IN_BOUNDS, "inbounds"),
    (NodeFlags::DISJOINT, "disjoint"),
    (NodeFlags::NON_NULL, "nonnull"),
    (NodeFlags::NON_ZERO, "nonzero"),
    (NodeFlags::NO_NANS, "nnan"),
    (NodeFlags::NO_INFINITIES, "ninf"),
    (NodeFlags::NO_SIGNED_ZEROS, "nsz"),
    (NodeFlags::REASSOCIATE, "reassoc"),
    (NodeFlags::RECIPROCAL, "arcp"),
    (NodeFlags::ARRAY, "array"),
    (NodeFlags::BUFFER, "buffer"),
    (NodeFlags::NO_TRACK, "notrack"),
    (NodeFlags::RETURNS_TWICE, "returns_twice"),
];

/// A relation's name for the outcomes less, equal and greater, by their bits.
pub const OUTCOMES: [&str; 8] = ["never", "lt", "eq", "le", "gt", "ne", "ge", "ordered"];

pub const RELATION_FLAGS: &[(Relation, &str)] = &[(Relation::UNSIGNED, "unsigned"), (Relation::UNORDERED, "unordered")];

pub const LOOP_HINTS: &[(LoopHints, &str)] = &[
    (LoopHints::VECTORIZE, "vectorize"),
    (LoopHints::UNROLL, "unroll"),
    (LoopHints::NO_UNROLL, "no_unroll"),
    (LoopHints::FEW_TRIPS, "few_trips"),
    (LoopHints::LANES_1, "lanes_1"),
    (LoopHints::LANES_2, "lanes_2"),
    (LoopHints::LANES_4, "lanes_4"),
    (LoopHints::LANES_8, "lanes_8"),
    (LoopHints::LANES_16, "lanes_16"),
    (LoopHints::LANES_32, "lanes_32"),
];

pub const PASSINGS: &[(Passing, &str)] = &[
    (Passing::ZeroExtended, "zext"),
    (Passing::SignExtended, "sext"),
    (Passing::ResultAddress, "result_address"),
    (Passing::Nest, "nest"),
    (Passing::LowHalf, "low_half"),
];

pub const LINKAGES: &[(Linkage, &str)] = &[
    (Linkage::Internal, "internal"),
    (Linkage::Private, "private"),
    (Linkage::Weak, "weak"),
    (Linkage::WeakOdr, "weak_odr"),
    (Linkage::LinkOnce, "linkonce"),
    (Linkage::LinkOnceOdr, "linkonce_odr"),
    (Linkage::AvailableExternally, "available_externally"),
    (Linkage::Common, "common"),
    (Linkage::ExternWeak, "extern_weak"),
];

pub const VISIBILITIES: &[(Visibility, &str)] = &[(Visibility::Hidden, "hidden"), (Visibility::Protected, "protected")];

pub const TLS_MODELS: &[(Option<TlsModel>, &str)] = &[
    (Some(TlsModel::GeneralDynamic), "general_dynamic"),
    (Some(TlsModel::InitialExec), "initial_exec"),
    (Some(TlsModel::LocalExec), "local_exec"),
];

pub const OPERAND_ROLES: &[(OperandRole, &str)] = &[
    (OperandRole::Output, "output"),
    (OperandRole::EarlyOutput, "early_output"),
    (OperandRole::Input, "input"),
    (OperandRole::Indirect, "indirect"),
    (OperandRole::Label, "label"),
];

/// The word for a value. The usual value of each kind has none.
pub fn word_for<T: PartialEq>(words: &[(T, &'static str)], value: T) -> Option<&'static str> {
    words.iter().find(|entry| entry.0 == value).map(|entry| entry.1)
}

/// The words for a set of flags are their names in lower case.
pub fn flag_words<F: Flags>(flags: F) -> impl Iterator<Item = String> {
    flags.iter_names().map(|(name, _)| name.to_ascii_lowercase())
}

/// Whether a byte may stand in a name without quotes.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)
}

/// Whether an op's results are Projs even if they are not written in parentheses.
pub fn always_yields_tuple(op: Op) -> bool {
    use Op as O;
    matches!(op, O::START | O::CALL | O::ORDERED_LOAD | O::ATOMIC | O::COMPARE_SWAP | O::ASM | O::ALLOCA)
        || matches!(op, O::STACK_SAVE | O::SET_JUMP | O::PERM | O::INTRINSIC_EFFECT)
}

/// Whether an op that is written without an operand takes the last link of the memory chain.
pub fn tests_last_effect(op: Op) -> bool {
    matches!(op, Op::TRY | Op::ASM_GOTO)
}

/// The number of the first Proj that a tuple's line lists as a result. Those before it are memory or edges.
pub fn first_result(info: &OpInfo, scheduled: bool) -> u32 {
    match info.op {
        _ if scheduled => 0,
        Op::TRY => 2,
        _ => info.takes_memory().into(),
    }
}

/// The mode of a literal that is written without one, as a node's `index`th operand.
pub fn implied_mode(op: Op, index: usize, result: Mode, first: Option<Mode>, function: &Signature) -> Option<Mode> {
    match (op, index) {
        (Op::RETURN, _) => function.results.get(index).map(|result| result.mode),
        (Op::COND | Op::MUX, 0) => Some(Mode::Bool),
        (Op::CMP | Op::CMP_LANES | Op::OVERFLOWS, 1) => first,
        (Op::OFFSET | Op::SEL, 1) | (Op::ALLOCA, 0) => Some(Mode::I64),
        (Op::FILL, 1) => Some(Mode::I8),
        (Op::SHL | Op::SHR | Op::SAR, 1) if result.is_vector() => Some(Mode::I32),
        (Op::INSERT, 1) | (Op::SPLAT, 0) => Some(result.lane()),
        (Op::CONCAT | Op::SUBVECTOR | Op::SIGN_BITS | Op::MASK_LANES, _) | (Op::BLEND, 0) => None,
        (Op::LOAD | Op::STORE | Op::ORDERED_LOAD | Op::OBJECT_SIZE, 0) => Some(Mode::Ptr),
        (Op::CMP | Op::CMP_LANES | Op::OVERFLOWS | Op::IS_CONSTANT | Op::CONV | Op::EXTRACT | Op::INTRINSIC, _) => None,
        _ => Some(result).filter(|mode| mode.is_data() && op.0 < Op::LOAD.0),
    }
}

/// The signature of a call that is written without one.
pub fn implied_signature(arguments: impl Iterator<Item = Mode>, results: impl Iterator<Item = Mode>) -> Signature {
    let (params, results) = (arguments.map(Param::plain).collect(), results.map(Param::plain).collect());
    Signature { params, results, ..Signature::default() }
}

/// System V's goes without saying.
pub const CONVENTIONS: &[(CallingConvention, &str)] = &[
    (CallingConvention::Win64, "win64"),
    (CallingConvention::PreserveMost, "preserve_most"),
    (CallingConvention::PreserveNone, "preserve_none"),
];
