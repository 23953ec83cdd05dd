//! Takes apart, lane by lane, the vector operations that SSE2 has no short sequence for.

use bevy_ecs::system::Res;

use super::select::is_native;
use crate::ir::{
    Attr, Cfg, Conversion, Detail, Graph, Mode, NewNode, NodeId, Op, Pass, Reason, RewriteKind, State, system,
};

/// Comes before the other lowering passes, which then see to the scalars.
pub const SCALARIZE: Pass =
    Pass::new("scalarize", "Splits vector operations that SSE2 lacks into lanes", || system(scalarize))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| Mode::ALL.into_iter().any(|mode| mode.is_vector() && graph.may_contain_mode(mode)));

const BY_LANES: Reason = Reason::new("by-lanes", RewriteKind::Lowered);

fn scalarize(mut graph: Graph, cfg: Res<Cfg>) {
    for node in graph.live_nodes(&cfg) {
        let mode = graph.mode(node);
        if mode.is_vector() && !is_native(&graph, node) {
            graph.move_to(node);
            let vector = (0..mode.lanes()).fold(graph.undef(mode), |vector, number| {
                let value = lane_of(&mut graph, node, number);
                graph.build(NewNode::new(Op::INSERT, mode, &[vector, value]).attr(Attr::bits(number.into())))
            });
            graph.requires(BY_LANES);
            graph.replace(node, vector);
        }
    }
}

/// One lane of a node's result, computed from scalars.
fn lane_of(graph: &mut Graph, node: NodeId, number: u32) -> NodeId {
    let mode = graph.mode(node);
    if let (Op::SHUFFLE, Some(&Detail::Wide(list))) = (graph.op(node), graph.detail_of(node)) {
        let source = u32::from(list.to_le_bytes()[number as usize]);
        return extract(graph, graph.input(node, (source / mode.lanes()) as usize), source % mode.lanes());
    }
    let mut inputs = graph.input_list(node);
    for input in &mut inputs {
        let is_shift_count = !graph.mode(*input).is_vector();
        *input = if is_shift_count {
            graph.resize(Conversion::ZeroExtend, *input, mode.lane())
        } else {
            extract(graph, *input, number)
        };
    }
    if graph.op(node) == Op::CMP_LANES {
        let holds = graph.compare(graph.attr(node).relation(), inputs[0], inputs[1]);
        return graph.convert(Conversion::SignExtend, holds, mode.lane());
    }
    graph.build(NewNode { mode: mode.lane(), ..graph.describe(node, &inputs) })
}

fn extract(graph: &mut Graph, vector: NodeId, number: u32) -> NodeId {
    graph.build(NewNode::new(Op::EXTRACT, graph.mode(vector).lane(), &[vector]).attr(Attr::bits(number.into())))
}
