//! Turns the exception edges of everything but calls into explicit tests, and removes Bound and InstOf.
//!
//! A node that would fail stays where it is and gets harmless operands, so the memory chain does not change.

use bevy_ecs::system::Res;

use super::{lowered, may_contain_any};
use crate::ir::{
    Access, Attr, Cfg, Expectation, Graph, GraphView, Mode, NewNode, NodeId, Op, Pass, Relation, State, system,
};

/// Afterwards a Try tests only a Call.
pub const LOWER_CHECKS: Pass =
    Pass::new("lower-checks", "Turns Bound, InstOf and null and division checks into branches", || system(lower))
        .required()
        .requires(State::CONSISTENT_DOMINANCE.union(State::NO_CRITICAL_EDGES))
        .only_if(|graph| may_contain_any(graph, &[Op::TRY, Op::BOUND, Op::INST_OF]));

fn lower(mut graph: Graph, cfg: Res<Cfg>) {
    let is_check = |graph: &GraphView, fork| graph.op(fork) == Op::TRY && graph.op(graph.operand(fork, 0)) != Op::CALL;
    let forks = cfg.blocks().iter().map(|&block| graph.terminator(block));
    let checks: Vec<NodeId> = forks.filter(|&fork| is_check(&graph, fork)).collect();
    let live = graph.live_nodes(&cfg);
    for &fork in &checks {
        graph.requires(lowered("check"));
        lower_try(&mut graph, fork);
    }
    for node in live {
        if matches!(graph.op(node), Op::BOUND | Op::INST_OF) {
            graph.requires(lowered("checked-value"));
            graph.replace(node, graph.operand(node, 0));
        }
    }
}

fn lower_try(graph: &mut Graph, fork: NodeId) {
    let (memory, fragile) = (graph.input(fork, 0), graph.operand(fork, 0));
    graph.move_to(fork);
    let (failed, passed) = if graph.op(fragile) == Op::INST_OF {
        walk_classes(graph, memory, fragile)
    } else {
        let fails = defuse(graph, fragile);
        let (memory, fails) = (graph.resolve(memory), graph.resolve(fails));
        graph.move_to(fork);
        graph.branch(memory, fails, Expectation::False)
    };
    for (number, edge) in [(0, passed), (1, failed)] {
        if let Some(old) = graph.find_proj(fork, number) {
            graph.replace(old, edge);
        }
    }
}

/// Keeps a node from failing, and returns whether it would have.
fn defuse(graph: &mut Graph, node: NodeId) -> NodeId {
    match graph.op(node) {
        Op::BOUND => {
            let index = graph.operand(node, 0);
            let low = graph.compare(Relation::LESS, index, graph.operand(node, 1));
            let high = graph.compare(Relation::GREATER_EQUAL, index, graph.operand(node, 2));
            graph.combine(Op::OR, low, high)
        }
        Op::DIV | Op::REM | Op::UDIV | Op::UREM => defuse_division(graph, node),
        Op::LOAD => defuse_access(graph, node, graph.mode(node)),
        Op::STORE => defuse_access(graph, node, graph.mode(graph.operand(node, 1))),
        Op::COPY_B => defuse_copy(graph, node),
        _ => graph.boolean(false),
    }
}

fn equals(graph: &mut Graph, value: NodeId, bits: u128) -> NodeId {
    let constant = graph.constant(graph.mode(value), bits);
    graph.compare(Relation::EQUAL, value, constant)
}

fn defuse_division(graph: &mut Graph, division: NodeId) -> NodeId {
    let (operands, mode) = (graph.pair(division), graph.mode(division));
    let mut fails = equals(graph, operands.right, 0);
    if matches!(graph.op(division), Op::DIV | Op::REM) {
        let lowest = equals(graph, operands.left, 1 << (mode.bits() - 1));
        let minus_one = equals(graph, operands.right, u128::MAX);
        let overflows = graph.combine(Op::AND, lowest, minus_one);
        fails = graph.combine(Op::OR, fails, overflows);
    }
    let one = graph.constant(mode, 1);
    let divisor = graph.mux(fails, one, operands.right);
    graph.set_operand(division, 1, divisor);
    fails
}

fn defuse_access(graph: &mut Graph, access: NodeId, mode: Mode) -> NodeId {
    let address = graph.operand(access, 0);
    let fails = equals(graph, address, 0);
    let scratch = graph.local(mode.bytes().into(), graph.attr(access).access().align);
    let mut safe = graph.mux(fails, scratch, address);
    if graph.op(address) == Op::SEL && graph.attr(address).bit_field().is_some() {
        safe = graph.create(NewNode::new(Op::SEL, Mode::Ptr, &[safe]).attr(Attr { bits: 0, ..graph.attr(address) }));
    }
    graph.set_operand(access, 0, safe);
    fails
}

fn defuse_copy(graph: &mut Graph, copy: NodeId) -> NodeId {
    let (to, from) = (graph.operand(copy, 0), graph.operand(copy, 1));
    let (no_target, no_source) = (equals(graph, to, 0), equals(graph, from, 0));
    let fails = graph.combine(Op::OR, no_target, no_source);
    let (nothing, size) = (graph.integer(Mode::I64, 0), graph.constant(Mode::I64, graph.attr(copy).bits.into()));
    let size = graph.mux(fails, nothing, size);
    let call = graph.call_runtime(graph.input(copy, 0), "memcpy", &[to, from, size], &[Mode::Ptr]);
    let memory = graph.new_proj(call, 0, Mode::Memory);
    graph.replace(copy, memory);
    fails
}

/// Ends the cursor's block with a loop over an object's class and its parents. Returns the edges for "not found" and
/// for "found".
fn walk_classes(graph: &mut Graph, memory: NodeId, inst_of: NodeId) -> (NodeId, NodeId) {
    let (object, wanted) = (graph.operand(inst_of, 0), graph.operand(inst_of, 1));
    let enter = graph.jump(memory);
    let head = graph.new_block(&[enter]);
    let current = graph.phi(head, Mode::Ptr, &[object]);
    graph.cursor.block = head;
    let is_last = equals(graph, current, 0);
    let (missing, more) = graph.branch(memory, is_last, Expectation::False);

    graph.cursor.block = graph.new_block(&[more]);
    let (_, class) = graph.load(memory, current, Mode::Ptr, Access::aligned(8));
    let is_wanted = graph.compare(Relation::EQUAL, class, wanted);
    let (found, again) = graph.branch(memory, is_wanted, Expectation::Unknown);
    graph.add_edge_to(head, again, |_, _| class);
    (missing, found)
}
