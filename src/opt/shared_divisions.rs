//! Lets one division serve for a later quotient or remainder of the same operands. Divisions are pinned, so value
//! numbering merges only those of one block and memory state.

use bevy_ecs::system::Res;
use hashbrown::HashMap;

use crate::{
    analysis::extended_blocks::ExtendedBlocks,
    ir::{Binary, Cfg, Dominators, Graph, GraphView, NodeFlags, NodeId, Op, Pass, Reason, RewriteKind, State, system},
};

/// It stays within extended blocks, so that no quotient has to wait in a register through a loop.
pub const SHARE_DIVISIONS: Pass =
    Pass::new("share-divisions", "Divides once for a quotient and a remainder", || system(share_divisions))
        .requires(State::CONSISTENT_DOMINANCE.union(State::VALID_EXTENDED_BLOCKS))
        .only_if(|graph| {
            [Op::DIV, Op::UDIV].into_iter().any(|op| graph.may_contain(op)) && !graph.may_contain(Op::TRY)
        });

const SAME_DIVISION: Reason = Reason::new("same-division", RewriteKind::Cse);

fn share_divisions(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>, trees: Res<ExtendedBlocks>) {
    let mut divisions = graph.live_nodes(&cfg);
    divisions.retain(|&node| quotient_op(graph.op(node)).is_some() && graph.is_pinned(node));
    let mut quotients: HashMap<_, NodeId> = HashMap::new();
    // Quotients come first, so that a remainder also finds one that the source computes after it.
    divisions.sort_by_key(|&node| (cfg.index(graph.block(node)), matches!(graph.op(node), Op::REM | Op::UREM)));
    for division in divisions {
        let (op, block, Binary { left, right }) = (graph.op(division), graph.block(division), graph.pair(division));
        let key = (trees.root(cfg.index(block)), quotient_op(op), left, right);
        let is_earlier = |&quotient: &NodeId| match graph.block(quotient) {
            same if same == block => runs_no_later(&graph, quotient, division),
            other => dominators.dominates(cfg.index(other), cfg.index(block)),
        };
        match quotients.get(&key).copied().filter(is_earlier) {
            Some(quotient) if graph.allows(SAME_DIVISION) => {
                graph.move_to(division);
                graph.set_flags(quotient, NodeFlags::empty());
                let result = if quotient_op(op) == Some(op) { quotient } else { remainder(&mut graph, quotient) };
                graph.replace(division, result);
            }
            _ if quotient_op(op) == Some(op) => _ = quotients.insert(key, division),
            _ => {}
        }
    }
}

fn quotient_op(op: Op) -> Option<Op> {
    match op {
        Op::DIV | Op::REM => Some(Op::DIV),
        Op::UDIV | Op::UREM => Some(Op::UDIV),
        _ => None,
    }
}

/// Whether one node of a block reads the same memory as another, or memory a few effects before.
fn runs_no_later(graph: &GraphView, first: NodeId, second: NodeId) -> bool {
    let before = |&memory: &NodeId| graph.memory(graph.producer(memory));
    std::iter::successors(graph.memory(second), before).take(16).any(|memory| Some(memory) == graph.memory(first))
}

fn remainder(graph: &mut Graph, quotient: NodeId) -> NodeId {
    let Binary { left, right } = graph.pair(quotient);
    let whole = graph.combine(Op::MUL, quotient, right);
    graph.combine(Op::SUB, left, whole)
}
