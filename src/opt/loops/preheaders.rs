//! Gives each loop one entry edge, from a block where code can be put that runs once before it.

use bevy_ecs::system::Res;

use super::{LOOPS, may_loop};
use crate::{
    analysis::loops::Loops,
    ir::{Cfg, ChangeSet, Graph, GraphView, NodeId, Pass, Reason, RewriteKind, State, system},
};

/// The other loop passes skip loops that have several entry edges.
pub const PREHEADERS: Pass = Pass::new("preheaders", "Joins the edges that enter a loop", || system(preheaders))
    .requires(LOOPS)
    .preserves(State::NO_CRITICAL_EDGES.union(State::NO_BADS).union(State::NO_UNREACHABLE_CODE))
    .only_if(may_loop)
    .makes(ChangeSet::empty());

const PREHEADER: Reason = Reason::new("preheader", RewriteKind::Loop);

fn preheaders(mut graph: Graph, cfg: Res<Cfg>, loops: Res<Loops>) {
    for header in loops.indices().filter(|&index| loops.is_reducible(index)).map(|index| loops.header(index)) {
        let enters = |position: usize| cfg.predecessors(header)[position] < header;
        if (0..cfg.predecessors(header).len()).filter(|&position| enters(position)).count() > 1
            && graph.allows(PREHEADER)
        {
            join_edges(&mut graph, cfg.block(header), enters);
        }
    }
}

/// Leads some of a block's edges through a new block.
fn join_edges(graph: &mut Graph, block: NodeId, is_chosen: impl Fn(usize) -> bool) {
    let chosen = |graph: &GraphView, node| -> Vec<NodeId> {
        graph.inputs(node).enumerate().filter(|&(position, _)| is_chosen(position)).map(|(_, input)| input).collect()
    };
    let edges = chosen(graph, block);
    graph.move_to(block);
    let join = graph.new_block(&edges);
    let mut memory = graph.input(graph.producer(edges[0]), 0);
    let mut values = Vec::new();
    for phi in graph.phi_list(block) {
        let inputs = chosen(graph, phi);
        values.push(graph.phi_of(join, &inputs));
    }
    let is_current = |&(phi, _): &(NodeId, &NodeId)| {
        graph.inputs(phi).zip(graph.inputs(block)).all(|(state, edge)| state == graph.input(graph.producer(edge), 0))
    };
    if let Some((_, &joined)) = graph.phis(block).zip(&values).find(is_current) {
        memory = joined;
    }
    graph.retain_edges(block, |position| !is_chosen(position));
    graph.cursor.block = join;
    let (jump, mut values) = (graph.jump(memory), values.into_iter());
    graph.add_edge_to(block, jump, |_, _| values.next().expect("each phi has a value"));
}
