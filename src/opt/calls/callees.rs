//! Applies to each call what is known about its callee.

use bevy_ecs::system::Res;
use firn_schema::Linkage;
use hashbrown::HashMap;

use super::{calls, infer::INFERRED};
use crate::{
    analysis::{
        effects::{COMES_BACK, call_attributes, guard},
        outs::Outs,
    },
    ir::{
        Attr, Attributes, Cfg, ChangeSet, Detail, Graph, GraphView, Header, Mode, NewNode, NodeId, Op, ParamFacts,
        Pass, Reason, RewriteKind, Slot, State, system,
    },
};

/// Copies inferred attributes to calls, and cuts the edges that they rule out.
pub const CALLEE_FACTS: Pass =
    Pass::new("callee-facts", "Tells each call what its callee does not do", || system(callee_facts))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::CALL));

/// An unused call can be removed only if it is known to return, and not to throw.
pub const PURE_CALLS: Pass =
    Pass::new("pure-calls", "Removes calls that change nothing and whose results are unused", || system(pure_calls))
        .requires(State::CONSISTENT_OUTS)
        .only_if(|graph| graph.may_contain(Op::CALL))
        .makes(ChangeSet::empty());

const LEARN: Reason = Reason::new("callee-attributes", RewriteKind::PureCall);
const CANNOT_THROW: Reason = Reason::new("call-cannot-throw", RewriteKind::ExceptionEdgeRemoved);
const CANNOT_RETURN: Reason = Reason::new("call-cannot-return", RewriteKind::DeadBlock);
const UNUSED: Reason = Reason::new("unused-pure-call", RewriteKind::PureCall);

fn callee_facts(mut graph: Graph, cfg: Res<Cfg>) {
    let mut headers = HashMap::new();
    for call in calls(&graph, &cfg) {
        if let Some(callee) = graph.direct_callee(call)
            && let Some(header) = headers.entry(callee).or_insert_with(|| exact_header(&graph, callee))
        {
            learn(&mut graph, call, header);
        }
        cut_edges(&mut graph, call);
    }
}

/// The header of a function, if the body that it was inferred from is the one that runs.
fn exact_header(graph: &GraphView, callee: Slot) -> Option<Header> {
    let facts = graph.symbol(callee);
    let is_exact = facts.defined && (facts.traits.linkage.is_local() || facts.traits.linkage == Linkage::External);
    Some(is_exact.then(|| graph.callee_outline(callee))??.snapshot.record().header.clone())
}

fn learn(graph: &mut Graph, call: NodeId, callee: &Header) {
    let (known, taken) = (graph.signature_of(call), &callee.signature.params);
    let lent = |index: usize| taken[index].facts & (ParamFacts::NO_CAPTURE | ParamFacts::READ_ONLY);
    let agrees = known.params.iter().map(|it| (it.mode, it.passing)).eq(taken.iter().map(|it| (it.mode, it.passing)));
    let attributes = callee.attributes & if agrees { INFERRED } else { COMES_BACK };
    let has_news = agrees && known.params.iter().enumerate().any(|(index, param)| !param.facts.contains(lent(index)));
    if (has_news || !graph.attr(call).call_attributes().contains(attributes)) && graph.allows(LEARN) {
        annotate(graph, call, attributes, |index| if has_news { lent(index) } else { ParamFacts::empty() });
    }
}

/// Adds to a call's attributes and to the facts about its arguments.
pub(super) fn annotate(graph: &mut Graph, call: NodeId, attributes: Attributes, facts: impl Fn(usize) -> ParamFacts) {
    let mut signature = graph.signature_of(call).clone();
    signature.params.iter_mut().enumerate().for_each(|(index, param)| param.facts |= facts(index));
    let (extra, detail) = (graph.attr(call).extra | attributes.bits(), graph.intern(Detail::Signature(signature)));
    graph.set_attr(call, Attr { extra, ..Attr::detail(detail) });
}

fn cut_edges(graph: &mut Graph, call: NodeId) {
    let attributes = call_attributes(graph, call);
    if let Some(normal) = guard(graph, call).and_then(|fork| graph.find_proj(fork, 0))
        && attributes.contains(Attributes::NO_UNWIND)
        && graph.allows(CANNOT_THROW)
    {
        graph.always_take(normal);
    }
    if attributes.contains(Attributes::NO_RETURN) && guard(graph, call).is_none() {
        let (memory, terminator) = (graph.proj(call, 0, Mode::Memory), graph.terminator(graph.block(call)));
        if (graph.op(terminator), graph.input(terminator, 0)) != (Op::UNREACHABLE, memory)
            && graph.allows(CANNOT_RETURN)
        {
            graph.move_to(call);
            graph.create(NewNode::new(Op::UNREACHABLE, Mode::Control, &[memory]));
        }
    }
}

fn pure_calls(mut graph: Graph, outs: Res<Outs>) {
    for &call in outs.live() {
        if graph.op(call) == Op::CALL
            && let Some(memory) = outs.only_user(call)
            && graph.mode(memory) == Mode::Memory
            && call_attributes(&graph, call).contains(COMES_BACK | Attributes::NO_WRITES)
            && graph.allows(UNUSED)
        {
            graph.replace(memory, graph.input(call, 0));
        }
    }
}
