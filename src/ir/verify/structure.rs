//! The shape of a graph: blocks, edges, the number of inputs, and no cycle but through a phi.

use hashbrown::HashSet;

use super::Checked;
use crate::ir::{Arity, Cfg, GraphView, Mode, NodeId, NodeSet, Op, OpFlags, Placement, State};

pub fn check_blocks(graph: &GraphView, cfg: &Cfg) -> Checked {
    ensure!(graph.input_count(graph.entry()) == 0, graph.entry(), "is the entry, which no edge may enter");
    ensure!(graph.block(graph.start()) == graph.entry(), graph.start(), "is not in the entry block");
    let mut entered = NodeSet::with_capacity(graph.id_count());
    for &block in cfg.blocks() {
        let ends = |node| graph.has(node, OpFlags::CFOPCODE) && graph.block(node) == block;
        ensure!(graph.find_terminator(block).is_some_and(ends), block, "has no terminator");
        for edge in graph.inputs(block).filter(|&edge| graph.op(edge) != Op::BAD) {
            ensure!(graph.mode(edge) == Mode::Control, block, "has an input that is not a control edge");
            if graph.target(edge) == Some(block) {
                ensure!(entered.insert(edge), block, "is entered twice by one edge");
            }
        }
    }
    for edge in cfg.blocks().iter().flat_map(|&block| graph.out_edges(block)) {
        ensure!(entered.contains(edge), edge, "leads to a block that does not list it");
    }
    Ok(())
}

/// The live nodes of an unscheduled graph. All but phis come after their inputs.
pub fn find_live(graph: &GraphView, cfg: &Cfg) -> Checked<Vec<NodeId>> {
    let (mut seen, mut finished) = (NodeSet::with_capacity(graph.id_count()), NodeSet::with_capacity(graph.id_count()));
    let mut roots: Vec<NodeId> = cfg.blocks().iter().rev().map(|&block| graph.terminator(block)).collect();
    let is_held = |&kept: &NodeId| graph.op(kept) != Op::BLOCK && cfg.find(graph.block(kept)).is_some();
    for kept in graph.inputs(graph.end()).filter(is_held) {
        ensure!(graph.has(kept, OpFlags::KEEP), kept, "is kept by End, but its op may not be");
    }
    roots.extend(graph.inputs(graph.end()).filter(is_held).chain([graph.start()]));
    let (mut live, mut stack) = (Vec::new(), Vec::new());
    while let Some(root) = roots.pop() {
        stack.extend(seen.insert(root).then_some((root, 0)));
        while let Some((node, position)) = stack.pop() {
            if position == 0 {
                check_place(graph, cfg, node)?;
            }
            if graph.op(node) == Op::PHI {
                let is_taken = |&position: &usize| cfg.source(graph, graph.block(node), position).is_some();
                roots.extend((0..graph.input_count(node)).filter(is_taken).map(|position| graph.input(node, position)));
            } else if position < graph.input_count(node) {
                let input = graph.input(node, position);
                stack.push((node, position + 1));
                if seen.insert(input) {
                    stack.push((input, 0));
                } else {
                    ensure!(finished.contains(input), node, "depends on itself, and not through a phi");
                }
                continue;
            }
            finished.insert(node);
            live.push(node);
        }
    }
    Ok(live)
}

/// What must hold before a live node's inputs can be followed.
pub fn check_place(graph: &GraphView, cfg: &Cfg, node: NodeId) -> Checked {
    let (op, block) = (graph.op(node), graph.block(node));
    ensure!(graph.registry.find(op).is_some(), node, "has op {}, which is not registered", op.0);
    let is_machine_op = (Op::FIRST_MACHINE.0..Op::FIRST_USER.0).contains(&op.0);
    ensure!(!is_machine_op || graph.placement() == Placement::Scheduled, node, "is a machine op before `select`");
    ensure!(!matches!(op, Op::BLOCK | Op::END), node, "is used as a value");
    ensure!(op != Op::START || node == graph.start(), node, "is the function's second");
    ensure!(
        op == Op::PROJ || graph.mode(node) != Mode::Control || graph.has(node, OpFlags::CFOPCODE),
        node,
        "is used as a value"
    );
    let has_memory = !graph.info(node).takes_memory() || graph.input_count(node) > 0;
    ensure!(has_memory || graph.placement() == Placement::Scheduled, node, "has no memory input");
    if graph.placement() != Placement::Floating || graph.is_pinned(graph.producer(node)) {
        ensure!(cfg.find(block).is_some(), node, "is used, but is in a block that is never reached");
    }
    if graph.has(node, OpFlags::CFOPCODE) {
        ensure!(graph.find_terminator(block) == Some(node), node, "is used, but no longer ends its block");
    }
    if op == Op::PHI {
        let (inputs, edges) = (graph.input_count(node), graph.input_count(block));
        ensure!(inputs == edges && edges > 0, node, "has {inputs} inputs in a block with {edges} edges");
        ensure!(graph.mode(node).is_data() || graph.mode(node) == Mode::Memory, node, "is neither data nor memory");
    }
    Ok(())
}

pub fn check_arity(graph: &GraphView, node: NodeId) -> Checked {
    let info = graph.info(node);
    let expected = match info.arity {
        Arity::Zero => 0,
        Arity::Unary => 1,
        Arity::Binary => 2,
        Arity::Trinary => 3,
        Arity::Variable | Arity::Dynamic | Arity::Any => return Ok(()),
    };
    let inputs = graph.input_count(node);
    let found = inputs.saturating_sub(info.first_operand.into());
    let lacks_only_memory = graph.placement() == Placement::Scheduled && inputs == expected;
    ensure!(found == expected || lacks_only_memory, node, "has {found} operands instead of {expected}");
    Ok(())
}

/// Each result of a tuple has one Proj at most.
pub fn check_projs(graph: &GraphView, live: &[NodeId]) -> Checked {
    let mut picked = HashSet::new();
    for &proj in live.iter().filter(|&&node| graph.op(node) == Op::PROJ) {
        let (tuple, number) = (graph.input(proj, 0), graph.proj_number(proj));
        ensure!(
            graph.mode(tuple) == Mode::Tuple,
            proj,
            "picks from a {}, which is not a tuple",
            graph.info(tuple).name
        );
        ensure!(picked.insert((tuple, number)), tuple, "has two Projs numbered {number}");
    }
    Ok(())
}

/// A terminator has the edges that it may take, and no others.
pub fn check_edges(graph: &GraphView, block: NodeId) -> Checked {
    let terminator = graph.terminator(block);
    let edges = graph.out_edges(block);
    let numbers: Vec<u32> =
        edges.iter().map(|&edge| if edge == terminator { 0 } else { graph.proj_number(edge) }).collect();
    ensure!(numbers.is_sorted_by(|a, b| a < b), terminator, "has two edges with one number");
    let (needed, most): (Vec<u32>, _) = match graph.op(terminator) {
        Op::JMP => (vec![0], 1),
        Op::COND | Op::TRY => (vec![0, 1], 2),
        Op::SWITCH => (graph.cases(terminator).iter().map(|case| case.successor).chain([0]).collect(), u32::MAX),
        Op::ASM_GOTO => (vec![0], u32::MAX),
        Op::RETURN | Op::UNREACHABLE | Op::RESUME | Op::TAIL_CALL => (vec![], 0),
        _ => (vec![], u32::MAX),
    };
    ensure!(numbers.last().is_none_or(|&last| last < most), terminator, "has an edge that it cannot take");
    if !graph.state().contains(State::OPTIMIZE_UNREACHABLE_CODE) {
        for number in needed {
            ensure!(numbers.binary_search(&number).is_ok(), terminator, "has no target for its edge {number}");
        }
    }
    Ok(())
}
