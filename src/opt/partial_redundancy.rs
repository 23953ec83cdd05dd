//! Partial redundancy elimination by translation through phis, after VanDrunen and Hosking, "Value-Based Partial
//! Redundancy Elimination" (2004). An operation on a join's phis becomes a phi itself if all edges but one have its
//! value already, as a constant or from an earlier computation.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use super::place::{is_absorbed, is_free};
use crate::{
    analysis::outs::Outs,
    ir::{
        BlockIndex, Cfg, Dominators, Graph, GraphView, Mode, NodeId, NodeMap, Op, OpFlags, Pass, Reason, RewriteKind,
        State, latest_places, system, values::evaluate::evaluate,
    },
};

/// Loop headers are left alone, where each new phi would take a register for the whole loop.
pub const PARTIAL_REDUNDANCY: Pass =
    Pass::new("partial-redundancy", "Computes a value only on the edges that lack it", || system(eliminate))
        .costly()
        .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_OUTS))
        .only_if(|graph| graph.may_contain(Op::PHI));

const THROUGH_PHI: Reason = Reason::new("through-phi", RewriteKind::Cse);

/// How many edges a join may have, and how many users of a value are searched for an earlier computation.
const MAX_EDGES: usize = 8;
const MAX_USERS: usize = 16;

fn eliminate(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>, outs: Res<Outs>) {
    let candidates: Vec<(NodeId, NodeId)> =
        outs.live().iter().filter_map(|&node| Some((node, sole_phi(&graph, &cfg, &outs, node)?))).collect();
    if candidates.is_empty() {
        return;
    }
    let places = latest_places(&graph, &cfg, &dominators, outs.live());
    let search = Search { dominators: &dominators, outs: &outs, places };
    let found = candidates.into_iter().filter_map(|(node, phi)| {
        let sources = cfg.predecessors(cfg.index(graph.block(phi))).iter().zip(graph.inputs(phi));
        let values: Vec<_> = sources.map(|(&source, input)| search.available(&graph, node, input, source)).collect();
        let missing = values.iter().filter(|value| matches!(value, Value::Missing)).count();
        let is_certain = cfg.block(search.places[node]) == graph.block(phi);
        (missing <= usize::from(is_certain)).then_some((node, phi, values))
    });
    for (node, phi, values) in found.collect::<Vec<_>>() {
        if graph.allows(THROUGH_PHI) {
            replace_by_phi(&mut graph, node, phi, &values);
        }
    }
}

/// What an edge has of a value.
#[derive(Clone, Copy)]
enum Value {
    Constant(u128),
    Node(NodeId),
    Missing,
}

/// The phi that is a node's first input, if the others are constants and nothing else uses it, so that the new phi
/// merely takes its place.
fn sole_phi(graph: &GraphView, cfg: &Cfg, outs: &Outs, node: NodeId) -> Option<NodeId> {
    let phi = graph.inputs(node).next().filter(|&phi| graph.op(phi) == Op::PHI && outs.only_user(phi).is_some())?;
    let join = cfg.index(graph.block(phi));
    let is_plain = !graph.is_pinned(node) && !graph.has(node, OpFlags::FRAGILE) && graph.op(node) != Op::FREEZE;
    let costs = graph.mode(node) != Mode::Bool && !is_free(graph, node) && graph.op(node) != Op::MUX;
    let is_in_address = outs.users(node).all(|user| is_absorbed(graph, node, user, 1));
    (is_plain && costs && !is_in_address && graph.inputs(node).skip(1).all(|input| graph.op(input) == Op::CONST))
        .then_some(phi)
        .filter(|_| graph.input_count(phi) <= MAX_EDGES && !cfg.is_header(join))
}

struct Search<'a> {
    dominators: &'a Dominators,
    outs: &'a Outs,
    places: NodeMap<BlockIndex>,
}

impl Search<'_> {
    /// What `node` gives with `first` as its first input, at the end of a block.
    fn available(&self, graph: &GraphView, node: NodeId, first: NodeId, source: BlockIndex) -> Value {
        let translated = |input| if input == graph.input(node, 0) { first } else { input };
        if let Some(bits) = evaluate(graph, node, |input| graph.constant_bits(translated(input))) {
            return Value::Constant(bits);
        }
        let is_same = |&other: &NodeId| {
            (graph.op(other), graph.mode(other), graph.attr(other))
                == (graph.op(node), graph.mode(node), graph.attr(node))
                && graph.flags(node).contains(graph.flags(other))
                && graph.inputs(other).eq(graph.inputs(node).map(translated))
                && self.dominators.dominates(self.places[other], source)
        };
        self.outs.users(first).take(MAX_USERS).find(is_same).map_or(Value::Missing, Value::Node)
    }
}

fn replace_by_phi(graph: &mut Graph, node: NodeId, phi: NodeId, values: &[Value]) {
    graph.move_to(node);
    let (mode, mut inputs) = (graph.mode(node), graph.input_list(node));
    let on_edge = |(position, &value): (usize, &Value)| match value {
        Value::Constant(bits) => graph.constant(mode, bits),
        Value::Node(earlier) => graph.resolve(earlier),
        Value::Missing => {
            inputs[0] = graph.input(phi, position);
            graph.build(graph.describe(node, &inputs))
        }
    };
    let results: SmallVec<[NodeId; MAX_EDGES]> = values.iter().enumerate().map(on_edge).collect();
    let merged = graph.phi(graph.block(phi), mode, &results);
    graph.replace(node, merged);
}
