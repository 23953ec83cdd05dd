//! Each property that a graph claims is true.

use bevy_ecs::system::{BoxedSystem, IntoSystem};

use super::{Checked, Fault};
use crate::ir::{Cfg, GraphView, NodeId, NodeMap, NodeSet, Op, OpFlags, Placement, State};

/// How an analysis checks that what it holds is still true of the graph, which it claims by a flag.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub flag: State,
    /// Runs only while the flag is set, on a graph that is otherwise sound.
    pub holds: fn() -> BoxedSystem<(), bool>,
}

impl Claim {
    /// Boxes a system for [`Claim::holds`].
    pub fn system<Marker>(holds: impl IntoSystem<(), bool, Marker>) -> BoxedSystem<(), bool> {
        Box::new(IntoSystem::into_system(holds))
    }
}

pub(super) fn check(graph: &GraphView, cfg: &Cfg, live: &[NodeId]) -> Checked {
    let claims = |flag| graph.state().contains(flag);
    let mut is_live = NodeSet::with_capacity(graph.id_count());
    live.iter().for_each(|&node| _ = is_live.insert(node));
    for &block in cfg.blocks() {
        for (position, edge) in graph.inputs(block).enumerate() {
            if graph.op(edge) == Op::BAD {
                ensure!(!claims(State::NO_BADS), block, "has a Bad edge, in spite of NO_BADS");
            } else if cfg.source(graph, block, position).is_none() {
                ensure!(!claims(State::NO_UNREACHABLE_CODE), block, "has a dead edge, in spite of NO_UNREACHABLE_CODE");
            } else if claims(State::NO_CRITICAL_EDGES) && graph.has(graph.producer(edge), OpFlags::FORKING) {
                let is_alone = graph.input_count(block) == 1 && !graph.phis(block).any(|phi| is_live.contains(phi));
                ensure!(is_alone, block, "is entered by a critical edge, in spite of NO_CRITICAL_EDGES");
            }
        }
    }
    let second = |op| live.iter().copied().filter(|&node| graph.op(node) == op).nth(1);
    if let Some(jump) = second(Op::IJMP) {
        return Err(Fault::new(jump, "is the function's second".to_owned()));
    }
    if let Some(exit) = second(Op::RETURN) {
        ensure!(!claims(State::ONE_RETURN), exit, "is the function's second, in spite of ONE_RETURN");
    }
    if claims(State::CONSISTENT_OUT_EDGES) && graph.placement() != Placement::Scheduled {
        check_use_lists(graph, live, &is_live)?;
    }
    Ok(())
}

fn check_use_lists(graph: &GraphView, live: &[NodeId], is_live: &NodeSet) -> Checked {
    let mut listed = NodeMap::filled(graph.id_count(), 0);
    for &node in live {
        for used in graph.uses(node) {
            let is_real = graph.inputs(used.user).nth(used.position) == Some(node);
            ensure!(is_real, node, "lists a use by a {} that does not use it", graph.info(used.user).name);
            listed[used.user] += 1;
        }
    }
    for &node in live {
        let inputs = graph.inputs(node).filter(|&input| is_live.contains(input)).count();
        ensure!(listed[node] == inputs, node, "is missing from the use lists of its inputs");
    }
    Ok(())
}
