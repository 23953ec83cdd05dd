//! The modes that each target-independent op takes and yields.

use firn_schema::OperandRole;
use smallvec::SmallVec;

use super::Checked;
use crate::ir::{
    Conversion, Detail, GraphView, Mode, NodeId, Op, Overflow, Param, Relation, SymbolicKind, shuffle_sources,
};

pub fn check(graph: &GraphView, node: NodeId) -> Checked {
    if graph.info(node).takes_memory() {
        ensure!(graph.mode(graph.input(node, 0)) == Mode::Memory, node, "does not take memory as its first input");
    }
    let mode = graph.mode(node);
    if graph.op(node) == Op::PROJ {
        let (tuple, number) = (graph.input(node, 0), graph.proj_number(node));
        ensure!(
            has_result(graph, tuple, number as usize, mode),
            tuple,
            "has no result {number} of mode {}",
            mode.name()
        );
        return Ok(());
    }
    let operands: SmallVec<[Mode; 8]> = graph.operands(node).map(|operand| graph.mode(operand)).collect();
    let names = || operands.iter().map(|mode| mode.name()).collect::<Vec<_>>().join(", ");
    ensure!(is_well_typed(graph, node, mode, &operands), node, "cannot take ({}) and yield {}", names(), mode.name());
    if graph.op(node) == Op::START {
        let signature = &graph.header().signature;
        ensure!(
            signature.params.iter().chain(&signature.results).all(|each| is_stored(each.mode)),
            node,
            "has a signature with a mode that cannot be passed"
        );
    }
    Ok(())
}

/// Whether values of a mode can be in memory, or cross a call.
fn is_stored(mode: Mode) -> bool {
    mode.is_data() && mode != Mode::Bool
}

fn is_well_typed(graph: &GraphView, node: NodeId, mode: Mode, operands: &[Mode]) -> bool {
    use Mode::{Bool, I8, I32, I64, Memory, Ptr, Tuple};
    let attr = graph.attr(node);
    let uniform = operands.iter().all(|&operand| operand == mode);
    let leaves = mode == Mode::Control;
    let is_word = |mode: Mode| mode == Ptr || mode.is_integer() && mode.bits() <= 64;
    let passes = |params: &[Param], modes: &[Mode]| {
        params.iter().map(|param| param.mode).eq(modes.iter().copied()) && modes.iter().all(|&mode| is_stored(mode))
    };
    let relates = |mode: Mode| {
        let foreign = if mode.lane().is_float() { Relation::UNSIGNED } else { Relation::UNORDERED };
        is_stored(mode) && !attr.relation().contains(foreign)
    };
    match (graph.op(node), operands) {
        (Op::BAD, _) => true,
        (Op::START, _) => mode == Tuple,
        (Op::PHI, _) => graph.operands(node).all(|input| graph.mode(input) == mode || graph.op(input) == Op::BAD),
        (Op::NO_MEM, _) => mode == Memory,
        (Op::UNDEF | Op::CONST | Op::FREEZE, _) => mode.is_data() && uniform,

        (Op::JMP, _) => mode == Mode::Control,
        (Op::COND, [Bool]) | (Op::IJMP, [Ptr]) | (Op::TRY, _) | (Op::ASM_GOTO, [Tuple]) => mode == Tuple,
        (Op::SWITCH, &[selector]) => {
            let fits = graph.cases(node).last().is_none_or(|case| u128::from(case.high) <= selector.mask());
            mode == Tuple && selector.is_integer() && fits
        }
        (Op::RETURN, results) => leaves && passes(&graph.header().signature.results, results),
        (Op::UNREACHABLE, _) | (Op::RESUME, [Ptr]) => leaves,
        (Op::TAIL_CALL, [Ptr, arguments @ ..]) => leaves && passes(&graph.signature_of(node).params, arguments),

        (Op::SYM_CONST, _) if attr.extra != SymbolicKind::Address as u32 => mode.is_integer(),
        (Op::SYM_CONST | Op::FRAME_ADDRESS | Op::RETURN_ADDRESS, _) => mode == Ptr,
        (Op::LOCAL, _) => mode == Ptr,
        (Op::TYPE_ID, _) => mode == I32,

        (Op::ADD | Op::SUB | Op::MUL | Op::NEG, _) => uniform && mode.lane().is_integer(),
        (Op::MUL_HIGH | Op::UMUL_HIGH, _) => uniform && mode.is_integer() && mode.bits() <= 64,
        (Op::DIV | Op::UDIV | Op::REM | Op::UREM | Op::BOUND, _) => uniform && mode.is_integer(),
        (Op::ROTL | Op::CLZ | Op::CTZ | Op::POPCOUNT | Op::BSWAP, _) => uniform && mode.is_integer(),
        (Op::AND | Op::OR | Op::XOR | Op::NOT, _) => uniform && (mode == Bool || mode.lane().is_integer()),
        (Op::SHL | Op::SHR | Op::SAR, &[value, count]) => {
            value == mode && mode.lane().is_integer() && (count == mode || mode.is_vector() && count == I32)
        }
        (Op::IS_CONSTANT, &[a]) => mode == Bool && a.is_data(),
        (Op::OBJECT_SIZE, &[a]) => mode == Mode::I64 && a == Mode::Ptr,
        (Op::OVERFLOWS, &[a, b]) => mode == Bool && a == b && a.is_integer(),
        (Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FNEG | Op::FABS | Op::FSQRT, _) => {
            uniform && mode.lane().is_float()
        }
        (Op::FMUL_ADD, _) => uniform && matches!(mode.lane(), Mode::F32 | Mode::F64),

        (Op::CMP, &[a, b]) => mode == Bool && a == b && !a.is_vector() && relates(a),
        (Op::MUX, &[Bool, a, b]) => mode.is_data() && a == mode && b == mode,
        (Op::CONV, &[from]) => converts(attr.conversion(), from, mode),
        (Op::OFFSET | Op::SEL, [Ptr, I64]) | (Op::SEL, [Ptr]) | (Op::INST_OF, [Ptr, Ptr]) => mode == Ptr,
        (Op::CONFIRM, _) => uniform && !mode.is_vector() && (mode == Bool || relates(mode)),

        (Op::EXTRACT, &[vector]) => vector.is_vector() && mode == vector.lane() && attr.bits < vector.lanes().into(),
        (Op::INSERT, &[vector, lane]) => {
            mode.is_vector() && vector == mode && lane == mode.lane() && attr.bits < mode.lanes().into()
        }
        (Op::SHUFFLE, _) => {
            let Some(sources) = graph.detail_of(node).and_then(|it| shuffle_sources(it, mode)) else { return false };
            uniform && mode.is_vector() && sources.iter().flatten().all(|&source| u32::from(source) < 2 * mode.lanes())
        }
        (Op::CMP_LANES, &[a, b]) => a == b && a.is_vector() && relates(a) && mode == a.with_integer_lanes(),
        (Op::SPLAT, &[lane]) => mode.is_vector() && lane == mode.lane(),
        (Op::CONCAT, &[low, high]) => mode.is_wide() && low == mode.half() && high == low,
        (Op::SUBVECTOR, &[whole]) => {
            let is_part = mode.is_vector() && whole.lane() == mode.lane() && whole.bits() > mode.bits();
            is_part && attr.bits < (whole.bits() / mode.bits()).into()
        }
        (Op::BLEND, &[mask, a, b]) => mode.is_vector() && mask == mode.with_integer_lanes() && a == mode && b == mode,
        (Op::SIGN_BITS, &[vector]) => vector.is_vector() && mode == vector.bit_per_lane(),
        (Op::MASK_LANES, &[bits]) => mode.is_vector() && mode.lane().is_integer() && bits == mode.bit_per_lane(),
        (Op::SATURATE, _) => {
            let is_sum = Overflow::from_number(attr.bits) < Overflow::SignedMul;
            uniform && is_sum && mode.is_vector() && mode.lane().bits() <= 16
        }
        (Op::INTRINSIC, _) => is_stored(mode) && operands.iter().all(|&operand| is_stored(operand) && operand != Ptr),
        (Op::INTRINSIC_EFFECT, _) => mode == Tuple && operands.iter().all(|&operand| is_stored(operand)),

        (Op::LOAD, [Ptr]) => is_stored(mode) && attr.access().is_plain(),
        (Op::STORE, &[Ptr, value]) => mode == Memory && is_stored(value),
        (Op::COPY_B, [Ptr, Ptr]) | (Op::FILL, [Ptr, I8]) | (Op::FENCE | Op::TRAP, _) => mode == Memory,
        (Op::PREFETCH | Op::LIFE_START | Op::LIFE_END | Op::STACK_RESTORE | Op::VA_START | Op::LONG_JUMP, [Ptr]) => {
            mode == Memory
        }
        (Op::CALL, [Ptr, arguments @ ..]) => mode == Tuple && passes(&graph.signature_of(node).params, arguments),
        (Op::ORDERED_LOAD | Op::SET_JUMP, [Ptr]) | (Op::ALLOCA, [I64]) | (Op::STACK_SAVE, _) => mode == Tuple,
        (Op::ATOMIC, &[Ptr, value]) => mode == Tuple && is_word(value),
        (Op::COMPARE_SWAP, &[Ptr, old, new]) => mode == Tuple && old == new && (old == Ptr || old.is_integer()),
        (Op::ASM, _) => mode == Tuple && operands.iter().all(|operand| operand.is_data()),
        (Op::KEEP, _) => mode == Mode::None,
        (op, _) => op.0 >= Op::FIRST_MACHINE.0,
    }
}

fn converts(conversion: Conversion, from: Mode, to: Mode) -> bool {
    let is_bits = |mode: Mode| mode == Mode::Bool || mode.is_integer();
    let (lanes, vectors) = (from.lanes().min(to.lanes()), [from, to]);
    let lanes_match = lanes == from.lanes().max(to.lanes())
        || vectors.into_iter().all(|mode| Mode::holding(mode.lane(), lanes) == Some(mode));
    let is_bitcast = is_stored(from) && from != to && from.bits() == to.bits();
    let (from, to) = (from.lane(), to.lane());
    match conversion {
        Conversion::Bitcast => is_bitcast,
        _ if !lanes_match => false,
        Conversion::Truncate => from.is_integer() && is_bits(to) && to.bits() < from.bits(),
        Conversion::ZeroExtend | Conversion::SignExtend => is_bits(from) && to.is_integer() && to.bits() > from.bits(),
        Conversion::FloatToSigned | Conversion::FloatToUnsigned => from.is_float() && to.is_integer(),
        Conversion::SignedToFloat | Conversion::UnsignedToFloat => from.is_integer() && to.is_float(),
        Conversion::Resize => from.is_float() && to.is_float() && from != to,
    }
}

fn has_result(graph: &GraphView, tuple: NodeId, number: usize, mode: Mode) -> bool {
    let is_among = |params: &[Param]| params.get(number - 1).is_some_and(|param| param.mode == mode);
    match (graph.op(tuple), number) {
        (op, _) if op.0 >= Op::FIRST_MACHINE.0 => true,
        (Op::TRY, 2) => mode == Mode::Ptr,
        (Op::TRY, 3) => mode == Mode::I32,
        (Op::TRY | Op::COND | Op::SWITCH | Op::IJMP | Op::ASM_GOTO, _) => false,
        (_, 0) => mode == Mode::Memory,
        (Op::START, _) => is_among(&graph.header().signature.params),
        (Op::CALL, _) => is_among(&graph.signature_of(tuple).results),
        (Op::ORDERED_LOAD, 1) | (Op::INTRINSIC_EFFECT, _) => is_stored(mode),
        (Op::ATOMIC | Op::COMPARE_SWAP, 1) => mode == graph.mode(graph.operand(tuple, 1)),
        (Op::ALLOCA | Op::STACK_SAVE, 1) => mode == Mode::Ptr,
        (Op::SET_JUMP, 1) => mode == Mode::I32,
        (Op::ASM, _) => {
            let Some(Detail::Assembly(statement)) = graph.detail_of(tuple) else { return false };
            let is_output = |role| matches!(role, OperandRole::Output | OperandRole::EarlyOutput);
            let mut outputs = statement.operands.iter().filter(|operand| is_output(operand.role));
            outputs.nth(number - 1).is_some_and(|output| output.mode == mode)
        }
        _ => false,
    }
}
