//! Calls whose results are returned at once become jumps: to the function's own start, or to the callee.

use bevy_ecs::system::Res;
use firn_schema::CallingConvention;
use smallvec::SmallVec;

use crate::{
    analysis::{
        effects::call_attributes,
        outs::Outs,
        variables::{Storage, Variables},
    },
    ir::{
        Attributes, Cfg, Event, Graph, GraphView, Mode, NewNode, NodeId, NodeSet, Op, Param, ParamFacts, Pass, Passing,
        Reason, RewriteKind, Signature, State, UsageFlags, system,
    },
    opt::memory::ALIASES,
};

/// Turns self-recursion into a loop, early enough for the loop passes to optimize it.
pub const TAIL_RECURSION: Pass =
    Pass::new("tail-recursion", "Turns a function's tail calls of itself into a loop", || system(tail_recursion))
        .requires(ALIASES)
        .only_if(|graph| may_give_up_frame(graph) && !self_calls(graph).is_empty());

/// A body with a TailCall cannot be inlined, so this waits for the `lower` stage.
pub const SIBLING_CALLS: Pass =
    Pass::new("sibling-calls", "Turns tail calls into jumps to their callees", || system(sibling_calls))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(may_give_up_frame);

const RECURSION: Reason = Reason::new("tail-recursion", RewriteKind::Loop);
const SIBLING: Reason = Reason::new("sibling-call", RewriteKind::Backend);

/// How many blocks without effects may lie between a call and its Return.
const MAX_HOPS: usize = 4;
/// Finding an edge among a block's inputs is a linear search, so the walk stops at a block with more inputs than this.
const MAX_EDGES: usize = 512;

fn may_give_up_frame(graph: &GraphView) -> bool {
    let barred =
        Attributes::NO_TAIL_CALLS | Attributes::CALLS_RETURNS_TWICE | Attributes::NAKED | Attributes::STACK_PROTECTOR;
    let Some(header) = Some(graph.header()).filter(|_| graph.may_contain(Op::CALL)) else { return false };
    !header.attributes.intersects(barred)
        && !header.signature.variadic
        && header.signature.params.iter().all(is_ordinary)
        && ![Op::ALLOCA, Op::SET_JUMP, Op::FRAME_ADDRESS, Op::RETURN_ADDRESS]
            .into_iter()
            .any(|op| graph.may_contain(op))
}

fn is_ordinary(param: &Param) -> bool {
    matches!(param.passing, Passing::Plain | Passing::ZeroExtended | Passing::SignExtended)
}

/// The last effect of a block, if it is a call and nothing follows but returning its results.
fn tail_call(graph: &GraphView, mut block: NodeId) -> Option<NodeId> {
    let before_markers = |mut memory: NodeId| {
        while graph.op(memory) == Op::LIFE_END {
            memory = graph.input(memory, 0);
        }
        memory
    };
    let call = graph.producer(before_markers(graph.memory_at_end(block)));
    if graph.op(call) != Op::CALL || graph.block(call) != block {
        return None;
    }
    let mut path: SmallVec<[NodeId; MAX_HOPS]> = SmallVec::new();
    while graph.op(graph.terminator(block)) == Op::JMP && path.len() < MAX_HOPS {
        path.push(graph.terminator(block));
        block = graph.target(graph.terminator(block)).filter(|&next| graph.input_count(next) <= MAX_EDGES)?;
    }
    let exit = Some(graph.terminator(block)).filter(|&exit| graph.op(exit) == Op::RETURN)?;
    let on_path = |value: NodeId| {
        path.iter().rev().try_fold(before_markers(value), |value, &edge| {
            let is_joined_here = graph.op(value) == Op::PHI && graph.target(edge) == Some(graph.block(value));
            Some(if is_joined_here { before_markers(graph.input(value, graph.edge_position(edge)?)) } else { value })
        })
    };
    let (own, returned) = (&graph.header().signature.results, &graph.signature_of(call).results);
    let passes_on = |(value, number)| on_path(value).is_some_and(|value| Some(value) == graph.find_proj(call, number));
    let barred = Attributes::NO_TAIL_CALLS | Attributes::RETURNS_TWICE;
    (graph.inputs(exit).zip(0..).all(passes_on)
        && own.iter().zip(returned).all(|(own, returned)| own.passing == returned.passing)
        && (own.len() == returned.len() || returned.iter().all(|result| result.mode != Mode::F80))
        && !graph.attr(call).call_attributes().intersects(barred)
        && !call_attributes(graph, call).contains(Attributes::RETURNS_TWICE)
        && graph.signature_of(call).params.iter().all(is_ordinary))
    .then_some(call)
}

fn self_calls(graph: &GraphView) -> Vec<NodeId> {
    let (own, params) = (graph.own_symbol(), &graph.header().signature.params);
    let is_self_call = |&call: &NodeId| {
        let passed = graph.signature_of(call).params.iter().map(|param| param.mode);
        graph.direct_callee(call) == Some(own) && passed.eq(params.iter().map(|param| param.mode))
    };
    if graph.symbol(own).interposable || !graph.any_node(|node| graph.op(node) == Op::CALL && is_self_call(&node)) {
        return Vec::new();
    }
    Cfg::new(graph).blocks().iter().filter_map(|&block| tail_call(graph, block)).filter(is_self_call).collect()
}

/// Whether the address of a stack variable may reach a callee.
fn lends_frame(variables: &Variables) -> bool {
    let is_lent = |usage: UsageFlags| usage.intersects(UsageFlags::ADDRESS_TAKEN | UsageFlags::REINTERPRETED);
    variables.iter().any(|variable| variable.storage == Storage::Frame && is_lent(variable.usage))
}

fn tail_recursion(mut graph: Graph, outs: Res<Outs>, variables: Res<Variables>) {
    if lends_frame(&variables) || !graph.allows(RECURSION) {
        return;
    }
    let (calls, entry, start) = (self_calls(&graph), graph.entry(), graph.start());
    graph.announce(Event::TailRecursion { calls: calls.len() as u32 });
    // `noalias` holds for one call, and the loop now spans several.
    graph.header_mut().signature.params.iter_mut().for_each(|param| param.facts -= ParamFacts::NO_ALIAS);
    graph.note_cycle();
    graph.move_to(start);
    let header = graph.new_block(&[]);
    for &node in outs.live() {
        let stays = matches!(graph.op(node), Op::START | Op::END | Op::LOCAL | Op::PROJ | Op::PHI);
        if !stays && graph.is_pinned(node) && graph.block(node) == entry {
            graph.set_block(node, header);
        }
    }
    // A parameter that nothing uses gets no phi, so a debugger cannot know it after the first trip.
    let unused: NodeSet =
        graph.assigned_nodes(|graph, node| graph.producer(node) == start && outs.users(node).next().is_none());
    graph.forget_values_of(|node| unused.contains(node));
    graph.assign_arguments(0, &[]);
    let mut phis = Vec::new();
    for proj in outs.users(start) {
        let (number, mode, rank) = (graph.proj_number(proj), graph.mode(proj), graph.rank(proj));
        let phi = graph.phi(header, mode, &[]);
        graph.replace(proj, phi);
        let incoming = graph.new_proj(start, number, mode);
        graph.set_rank(incoming, rank);
        graph.push_input(phi, incoming);
        phis.push((phi, number as usize));
    }
    let memory = graph.proj(start, 0, Mode::Memory);
    let jump = graph.jump(memory);
    graph.push_input(header, jump);
    for call in calls {
        graph.move_to(call);
        for &(phi, number) in &phis {
            graph.push_input(phi, graph.input(call, if number == 0 { 0 } else { number + 1 }));
        }
        let jump = graph.jump(graph.input(call, 0));
        graph.push_input(header, jump);
    }
}

fn sibling_calls(mut graph: Graph, cfg: Res<Cfg>) {
    let calls = cfg.blocks().iter().filter_map(|&block| tail_call(&graph, block));
    let calls: Vec<NodeId> =
        calls.filter(|&call| suits_jump(graph.signature_of(call), &graph.header().signature)).collect();
    if calls.is_empty()
        || graph.may_contain(Op::LOCAL) && lends_frame(&Variables::new(&graph, &Outs::new(&graph, &cfg)))
    {
        return;
    }
    for call in calls {
        if graph.allows(SIBLING) {
            graph.move_to(call);
            graph.create(NewNode::new(Op::TAIL_CALL, Mode::Control, &graph.input_list(call)).attr(graph.attr(call)));
        }
    }
}

/// Whether the callee preserves the registers that the caller must, and takes all its arguments in others.
fn suits_jump(Signature { params, convention, .. }: &Signature, caller: &Signature) -> bool {
    let count = |test: fn(Mode) -> bool| params.iter().filter(|param| test(param.mode)).count();
    let integers = count(|mode| mode == Mode::Ptr || mode.is_integer() && mode != Mode::I128);
    let vectors = count(|mode| mode.is_vector() || matches!(mode, Mode::F32 | Mode::F64));
    *convention == caller.convention
        && matches!(convention, CallingConvention::SystemV | CallingConvention::PreserveNone)
        && integers <= Signature::INTEGER_REGISTERS
        && vectors <= Signature::VECTOR_REGISTERS
        && integers + vectors == params.len()
}
