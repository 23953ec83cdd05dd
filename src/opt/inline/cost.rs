//! How much code a copy of a function adds at one call.

use hashbrown::HashMap;

use super::body::Body;
use crate::{
    analysis::alias::{Address, Base},
    ir::{Columns, GraphView, Mode, NodeId, Op},
};

/// Constant arguments are assumed to shrink a body by at most this factor, so larger callees need no estimate.
pub const MOST_SAVED: i64 = 7;
/// What a call costs beyond its arguments: the instruction, and the registers that it spoils.
const CALL: i64 = 5;
/// A guess at the code that goes with a branch that is decided, and at the gain from a call that becomes direct.
const DECIDED_BRANCH: i64 = 6;
const DIRECT_CALL: i64 = 20;
/// A stack variable that more calls see is unlikely to end up in registers.
const FEW_CALLS: u32 = 3;

/// For each stack variable, how many calls are given its address.
#[derive(Default)]
pub struct SharedVariables(HashMap<NodeId, u32>);

impl SharedVariables {
    pub fn of(graph: &GraphView, calls: &[NodeId]) -> Self {
        let mut counts = HashMap::new();
        for &call in calls.iter().filter(|_| graph.may_contain(Op::LOCAL)) {
            let is_opaque = || !graph.direct_callee(call).is_some_and(|callee| graph.symbol(callee).defined);
            for variable in graph.operands(call).skip(1).filter_map(|argument| variable_at(graph, argument)) {
                *counts.entry(variable).or_default() += if is_opaque() { FEW_CALLS + 1 } else { 1 };
            }
        }
        SharedVariables(counts)
    }

    fn is_fresh(&self, variable: NodeId) -> bool {
        self.0.get(&variable).is_some_and(|&calls| calls <= FEW_CALLS)
    }
}

fn variable_at(graph: &GraphView, address: NodeId) -> Option<NodeId> {
    let Base::Node(base) = Address::of(graph, address).base else { return None };
    (graph.op(base) == Op::LOCAL).then_some(base)
}

/// About how many instructions a node takes.
pub fn instructions(columns: Columns, node: usize) -> i64 {
    let operands = columns.inputs(node).len() as i64;
    match columns.op(node) {
        Op::BLOCK | Op::START | Op::END | Op::PROJ | Op::PHI | Op::JMP | Op::RETURN | Op::UNREACHABLE | Op::TRY => 0,
        Op::CONST | Op::SYM_CONST | Op::UNDEF | Op::NO_MEM | Op::BAD | Op::LOCAL => 0,
        Op::CONFIRM | Op::FREEZE | Op::LIFE_START | Op::LIFE_END | Op::OBJECT_SIZE => 0,
        Op::OFFSET => (columns.op(columns.input(node, 1)) != Op::CONST).into(),
        Op::CONV => (columns.mode(node).bits() > columns.mode(columns.input(node, 0)).bits()).into(),
        Op::CALL => CALL + operands - 2,
        Op::COPY_B | Op::FILL | Op::MUX => 3,
        Op::SWITCH => 2 * CALL,
        _ => 1,
    }
}

/// What is known about a value of the callee at one call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Nothing,
    /// It is a constant wherever the function is called.
    Literal,
    Constant,
    /// It is a fixed place in a stack variable of the caller, which may well become a register.
    Field,
    /// The same in a variable that only a few inlinable calls see, such as a hasher or an iterator.
    FreshField,
    /// It is computed from what the caller left in fresh fields, which is mostly constants.
    Initial,
}

/// The instructions that inlining a call adds, less those that it saves.
pub fn growth(graph: &GraphView, call: NodeId, body: &Body, variables: &SharedVariables) -> i64 {
    let argument = |value| match Address::of(graph, value).base {
        Base::Symbol(_) => Known::Constant,
        Base::Node(base) if graph.op(base) == Op::CONST => Known::Constant,
        Base::Node(base) if variables.is_fresh(base) => Known::FreshField,
        Base::Node(base) if graph.op(base) == Op::LOCAL => Known::Field,
        Base::Node(_) => Known::Nothing,
    };
    let arguments: smallvec::SmallVec<[Known; 8]> = graph.operands(call).skip(1).map(argument).collect();
    let says_nothing = arguments.iter().all(|&known| known == Known::Nothing);
    plain_growth(body) - if says_nothing { 0 } else { savings(body.columns(), &arguments) }
}

/// The same if the arguments save nothing.
pub fn plain_growth(body: &Body) -> i64 {
    body.size - CALL - body.header.signature.params.len() as i64
}

fn savings(columns: Columns, arguments: &[Known]) -> i64 {
    let (mut known, mut saved) = (vec![Known::Nothing; columns.nodes().len()], 0);
    for node in columns.nodes() {
        let input = |position| known[columns.input(node, position)];
        let is_fixed = |input: usize| matches!(known[input], Known::Literal | Known::Constant);
        let (result, gain) = match columns.op(node) {
            Op::CONST => (Known::Literal, 0),
            Op::PROJ if columns.op(columns.input(node, 0)) == Op::START && columns.mode(node) != Mode::Memory => {
                (arguments[columns.bits(node) as usize - 1], 0)
            }
            Op::OFFSET | Op::CONFIRM
                if matches!(input(0), Known::Field | Known::FreshField) && is_fixed(columns.input(node, 1)) =>
            {
                (input(0), 0)
            }
            // The caller's store to the field goes too.
            Op::LOAD if input(1) == Known::FreshField => (Known::Initial, 2),
            Op::LOAD | Op::STORE if matches!(input(1), Known::Field | Known::FreshField) => (Known::Nothing, 1),
            Op::COND if matches!(input(1), Known::Constant | Known::Initial) => (Known::Nothing, DECIDED_BRANCH),
            Op::SWITCH if input(1) == Known::Constant => (Known::Nothing, 4 * DECIDED_BRANCH),
            Op::CALL if input(1) == Known::Constant => (Known::Nothing, DIRECT_CALL),
            _ if !columns.mode(node).is_data() || columns.inputs(node).len() == 0 => (Known::Nothing, 0),
            _ if columns.inputs(node).all(is_fixed) => (Known::Constant, instructions(columns, node)),
            _ if columns.inputs(node).all(|it| is_fixed(it) || known[it] == Known::Initial) => (Known::Initial, 0),
            _ => (Known::Nothing, 0),
        };
        known[node] = result;
        saved += gain;
    }
    saved
}
