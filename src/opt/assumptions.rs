//! Removes the Confirms that carry the source's assumptions and ranges. Once comparisons and jump threading have used them,
//! they would only pin their users and hide counters from the loop passes.

use bevy_ecs::system::Res;

use crate::{
    analysis::alias::{Address, Base},
    ir::{
        Cfg, Graph, GraphView, NodeId, NodeSet, Op, Pass, Passing, Reason, RewriteKind, State, system,
        values::conditions::{confirms, plain},
    },
};

/// Comes before the loop passes.
pub const DROP_ASSUMPTIONS: Pass =
    Pass::new("drop-promises", "Removes the Confirms that came with the source", || system(drop_assumptions))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::CONFIRM));

/// Keeps those on the function's results, for the callers that inline it.
pub const TRIM_ASSUMPTIONS: Pass =
    Pass::new("trim-promises", "Removes the Confirms that no caller can use", || system(trim_assumptions))
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| graph.may_contain(Op::CONFIRM));

/// Why a Confirm goes.
pub(super) const FORGET: Reason = Reason::new("drop-confirm", RewriteKind::Id);

fn trim_assumptions(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes(&cfg);
    let outgoing = outgoing(&graph, &cfg, &live);
    forget(&mut graph, &live, &outgoing);
}

fn drop_assumptions(mut graph: Graph, cfg: Res<Cfg>) {
    let live = graph.live_nodes(&cfg);
    forget(&mut graph, &live, &NodeSet::default());
}

fn forget(graph: &mut Graph, live: &[NodeId], outgoing: &NodeSet) {
    for &node in live.iter().filter(|&&node| !outgoing.contains(node)) {
        if graph.op(node) == Op::CONFIRM && graph.allows(FORGET) {
            graph.replace(node, graph.input(node, 0));
            continue;
        }
        for position in 0..graph.input_count(node) {
            let input = graph.input(node, position);
            if graph.op(input) == Op::CONFIRM && outgoing.contains(input) && graph.allows(FORGET) {
                graph.set_input(node, position, plain(graph, input));
            }
        }
    }
}

/// The nodes that hand results to the caller, and the phis and Confirms that lead to them.
fn outgoing(graph: &GraphView, cfg: &Cfg, live: &[NodeId]) -> NodeSet {
    let mut found = NodeSet::default();
    let mut pending: Vec<NodeId> = live.iter().copied().filter(|&node| yields_result(graph, node)).collect();
    while let Some(node) = pending.pop() {
        found.insert(node);
        for value in graph.inputs(node).skip(if graph.op(node) == Op::STORE { 2 } else { 0 }) {
            if graph.mode(value).is_data() && is_forward_phi(graph, cfg, value) && found.insert(value) {
                pending.push(value);
            }
            confirms(graph, value).for_each(|confirm| _ = found.insert(confirm));
        }
    }
    found
}

fn yields_result(graph: &GraphView, node: NodeId) -> bool {
    let is_result_address = |base| {
        graph.unary(base, Op::PROJ) == Some(graph.start())
            && graph.header().signature.params[graph.proj_number(base) as usize - 1].passing == Passing::ResultAddress
    };
    match graph.op(node) {
        Op::STORE => {
            matches!(Address::of(graph, graph.input(node, 1)).base, Base::Node(base) if is_result_address(base))
        }
        op => op == Op::RETURN,
    }
}

fn is_forward_phi(graph: &GraphView, cfg: &Cfg, value: NodeId) -> bool {
    graph.op(value) == Op::PHI && !cfg.is_header(cfg.index(graph.block(value)))
}
