//! What the C standard says about calls of its string and memory functions.

use bevy_ecs::system::Res;
use hashbrown::HashMap;

use super::{callees::annotate, calls};
use crate::{
    analysis::{
        alias::Address,
        effects::{COMES_BACK, call_attributes, guard},
    },
    ir::{
        Access, Attributes, Cfg, ChangeSet, Constant, Conversion, Graph, GraphView, Mode, NewNode, NodeId, Op,
        ParamFacts, Pass, Reason, Relation, RewriteKind, State, system,
    },
    opt::memory::constants::constant_at,
};

/// Folds calls with known sizes or strings, and gives the others attributes for alias analysis.
pub const LIBRARY: Pass = Pass::new("library", "Simplifies calls of known C functions", || system(library))
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| graph.may_contain(Op::CALL) && !graph.header().attributes.contains(Attributes::NO_BUILTIN))
    .woken_by(ChangeSet::ARGUMENTS);

const FOLD: Reason = Reason::new("library-call", RewriteKind::PureCall);
const RESULT: Reason = Reason::new("library-result", RewriteKind::Tuple);
const DESCRIBE: Reason = Reason::new("library-attributes", RewriteKind::PureCall);

/// How far a constant string is followed.
const MAX_STRING: i64 = 256;

/// Takes the incoming memory and the arguments, and gives the outgoing memory and the result. Bisection may refuse the
/// fold afterwards, so it may only build nodes, not change any.
type Fold = fn(&mut Graph, NodeId, &[NodeId]) -> Option<[NodeId; 2]>;

struct Function {
    name: &'static str,
    params: &'static [Mode],
    /// If it is a pointer, it leads into the first argument.
    result: Mode,
    writes_first: bool,
    fold: Fold,
}

const fn reader(name: &'static str, params: &'static [Mode], result: Mode, fold: Fold) -> Function {
    Function { name, params, result, writes_first: false, fold }
}

const fn writer(name: &'static str, params: &'static [Mode], fold: Fold) -> Function {
    Function { name, params, result: Mode::Ptr, writes_first: true, fold }
}

const FUNCTIONS: &[Function] = {
    use Mode::{I32, I64, Ptr};
    const NEVER: Fold = |_, _, _| None;
    &[
        writer("memcpy", &[Ptr, Ptr, I64], copy),
        writer("memmove", &[Ptr, Ptr, I64], move_word),
        writer("memset", &[Ptr, I32, I64], fill),
        writer("strcpy", &[Ptr, Ptr], copy_string),
        writer("strncpy", &[Ptr, Ptr, I64], NEVER),
        reader("strlen", &[Ptr], I64, length),
        reader("strcmp", &[Ptr, Ptr], I32, compare_strings),
        reader("strncmp", &[Ptr, Ptr, I64], I32, NEVER),
        reader("memcmp", &[Ptr, Ptr, I64], I32, compare_bytes),
        reader("bcmp", &[Ptr, Ptr, I64], I32, compare_bytes),
        reader("memchr", &[Ptr, I32, I64], Ptr, NEVER),
        reader("strchr", &[Ptr, I32], Ptr, NEVER),
        reader("strrchr", &[Ptr, I32], Ptr, NEVER),
        reader("strstr", &[Ptr, Ptr], Ptr, NEVER),
        reader("strspn", &[Ptr, Ptr], I64, NEVER),
        reader("strcspn", &[Ptr, Ptr], I64, NEVER),
    ]
};

fn library(mut graph: Graph, cfg: Res<Cfg>) {
    let mut known = HashMap::new();
    for call in calls(&graph, &cfg) {
        let Some(callee) = graph.direct_callee(call) else { continue };
        let function = *known.entry(callee).or_insert_with(|| {
            graph.library_name(callee).and_then(|name| FUNCTIONS.iter().find(|function| function.name == name))
        });
        if let Some(function) = function.filter(|function| is_standard_call(&graph, call, function)) {
            simplify(&mut graph, call, function);
        }
    }
}

fn is_standard_call(graph: &GraphView, call: NodeId, function: &Function) -> bool {
    let signature = graph.signature_of(call);
    signature.params.iter().map(|param| param.mode).eq(function.params.iter().copied())
        && signature.results.iter().enumerate().all(|(index, result)| (index, result.mode) == (0, function.result))
        && !call_attributes(graph, call).contains(Attributes::NO_BUILTIN)
        && guard(graph, call).is_none()
}

fn simplify(graph: &mut Graph, call: NodeId, function: &Function) {
    graph.move_to(call);
    let inputs = graph.input_list(call);
    if let Some(results) = (function.fold)(graph, inputs[0], &inputs[2..]) {
        if graph.allows(FOLD) {
            graph.replace_results(call, &results);
        }
        return;
    }
    let reads = if function.writes_first { Attributes::empty() } else { Attributes::NO_WRITES };
    let attributes = COMES_BACK | Attributes::ONLY_ARGUMENT_MEMORY | reads;
    let result = graph.find_proj(call, 1).filter(|_| function.result == Mode::Ptr);
    let facts = |index: usize| match index {
        _ if function.params[index] != Mode::Ptr => ParamFacts::empty(),
        0 if function.writes_first => ParamFacts::NO_CAPTURE,
        0 if result.is_some() => ParamFacts::empty(),
        _ => ParamFacts::NO_CAPTURE | ParamFacts::READ_ONLY,
    };
    let is_described = graph.attr(call).call_attributes().contains(attributes)
        && graph.signature_of(call).params.iter().enumerate().all(|(index, param)| param.facts.contains(facts(index)));
    if !is_described && graph.allows(DESCRIBE) {
        annotate(graph, call, attributes, facts);
        if let Some(result) = result.filter(|_| function.writes_first) {
            // The first argument has just been marked `no_capture`, so uses of the result must use the argument itself.
            graph.requires(RESULT);
            graph.replace(result, inputs[2]);
        }
    }
}

fn size(graph: &GraphView, node: NodeId) -> Option<u64> {
    graph.constant_bits(node).map(|bits| bits as u64).filter(|&size| size <= u32::MAX.into())
}

fn block(graph: &mut Graph, op: Op, inputs: [NodeId; 3], size: u64) -> [NodeId; 2] {
    let new = NewNode::new(op, Mode::Memory, &inputs).attr(Access::aligned(1).with_bits(size));
    [if size == 0 { inputs[0] } else { graph.build(new) }, inputs[1]]
}

fn copy(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    Some(block(graph, Op::COPY_B, [memory, arguments[0], arguments[1]], size(graph, arguments[2])?))
}

fn move_word(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    let size = size(graph, arguments[2]).filter(|&size| size <= 16)?;
    let mode = if size == 16 { Mode::I64x2 } else { Mode::integer(8 * size as u32)? };
    let (_, value) = graph.load(memory, arguments[1], mode, Access::aligned(1));
    Some([graph.store(memory, arguments[0], value, Access::aligned(1)), arguments[0]])
}

fn fill(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    let size = size(graph, arguments[2])?;
    let byte = graph.convert(Conversion::Truncate, arguments[1], Mode::I8);
    Some(block(graph, Op::FILL, [memory, arguments[0], byte], size))
}

/// The bytes of a constant string before its terminator.
fn string(graph: &GraphView, pointer: NodeId) -> Option<Vec<u8>> {
    let (start, mut text) = (Address::of(graph, pointer), Vec::new());
    for offset in 0..MAX_STRING {
        let Constant::Bytes(bytes) = constant_at(graph, start.plus(offset), 1)? else { return None };
        if bytes == [0] {
            return Some(text);
        }
        text.extend(bytes);
    }
    None
}

fn length(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    Some([memory, graph.integer(Mode::I64, string(graph, arguments[0])?.len() as i64)])
}

fn copy_string(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    let size = string(graph, arguments[1])?.len() as u64 + 1;
    Some(block(graph, Op::COPY_B, [memory, arguments[0], arguments[1]], size))
}

fn compare_strings(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    let order = string(graph, arguments[0])?.cmp(&string(graph, arguments[1])?);
    Some([memory, graph.integer(Mode::I32, order as i64)])
}

/// A few bytes compare like big-endian numbers.
fn compare_bytes(graph: &mut Graph, memory: NodeId, arguments: &[NodeId]) -> Option<[NodeId; 2]> {
    let mode = Mode::integer(8 * size(graph, arguments[2]).filter(|&size| size <= 8)? as u32)?;
    let words = [arguments[0], arguments[1]].map(|pointer| graph.load(memory, pointer, mode, Access::aligned(1)).1);
    let [left, right] = if mode == Mode::I8 { words } else { words.map(|word| graph.apply(Op::BSWAP, word)) };
    let [above, below] = [Relation::ABOVE, Relation::BELOW].map(|relation| {
        let holds = graph.compare(relation, left, right);
        graph.convert(Conversion::ZeroExtend, holds, Mode::I32)
    });
    Some([memory, graph.combine(Op::SUB, above, below)])
}
