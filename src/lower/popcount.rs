//! Counts set bits without the instruction for it, by adding neighbouring fields (Warren, "Hacker's Delight", 5-1).

use bevy_ecs::system::Res;
use firn_schema::TargetFeatures;

use super::{lower_nodes, lowered};
use crate::ir::{Cfg, Graph, NodeId, Op, Pass, State, system};

/// Runs only for processors without `popcnt`.
pub const LOWER_POPCOUNT: Pass = Pass::new("lower-popcount", "Turns Popcount into arithmetic", || system(lower))
    .required()
    .requires(State::CONSISTENT_DOMINANCE)
    .only_if(|graph| graph.may_contain(Op::POPCOUNT) && !graph.header().features.contains(TargetFeatures::POPCNT));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    lower_nodes(&mut graph, &cfg, lowered("popcount"), |graph, node| {
        graph.unary(node, Op::POPCOUNT).map(|value| count_bits(graph, value))
    });
}

fn count_bits(graph: &mut Graph, value: NodeId) -> NodeId {
    let every_byte = |byte: u128| u128::MAX / 0xff * byte;
    let field = |graph: &mut Graph, value, shift, byte| {
        let shifted = if shift == 0 { value } else { graph.combine_with(Op::SHR, value, shift) };
        graph.combine_with(Op::AND, shifted, every_byte(byte))
    };
    let odd_bits = field(graph, value, 1, 0x55);
    let pairs = graph.combine(Op::SUB, value, odd_bits);
    let (low_pairs, high_pairs) = (field(graph, pairs, 0, 0x33), field(graph, pairs, 2, 0x33));
    let nibbles = graph.combine(Op::ADD, low_pairs, high_pairs);
    let high_nibbles = graph.combine_with(Op::SHR, nibbles, 4);
    let sums = graph.combine(Op::ADD, nibbles, high_nibbles);
    let bytes = field(graph, sums, 0, 0x0f);
    let total = graph.combine_with(Op::MUL, bytes, every_byte(1));
    graph.combine_with(Op::SHR, total, (graph.mode(value).bits() - 8).into())
}
