//! Decides whether a function needs a stack canary, from the variables that optimization has left in its frame.

use bevy_ecs::system::Res;
use firn_schema::CodegenFlags;

use super::may_contain_any;
use crate::ir::{Attributes, Cfg, Graph, NodeFlags, NodeId, Op, Pass, State, system};

/// Runs before calls become jumps, and before lowering adds variables that no pointer of the program's can reach.
pub const PROTECT_STACK: Pass =
    Pass::new("protect-stack", "Gives a canary to a frame that can overflow", || system(protect_stack))
        .required()
        .requires(State::CONSISTENT_DOMINANCE)
        .only_if(|graph| {
            graph.header().codegen.intersects(CodegenFlags::PROTECTION)
                && may_contain_any(graph, &[Op::LOCAL, Op::ALLOCA])
        });

fn protect_stack(mut graph: Graph, cfg: Res<Cfg>) {
    let protects_all = graph.header().codegen.contains(CodegenFlags::PROTECT_VARIABLES);
    let is_at_risk = |node: NodeId| match graph.op(node) {
        Op::LOCAL => protects_all || graph.flags(node).contains(NodeFlags::BUFFER),
        op => op == Op::ALLOCA,
    };
    if graph.live_nodes(&cfg).into_iter().any(is_at_risk) {
        graph.header_mut().attributes |= Attributes::STACK_PROTECTOR;
    }
}
