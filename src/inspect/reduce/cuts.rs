//! The ways to take something out of a graph. They keep it well-formed but not, as a rule, what it computes.

use crate::ir::{Cfg, Graph, GraphView, Mode, NewNode, NodeId, Op, OpFlags};

/// How far below a value another of its mode is looked for.
const SEARCH_DEPTH: usize = 4;

#[derive(Clone, Copy)]
pub enum Cut {
    /// A block returns instead of going on.
    Return,
    /// A branch always takes its first or its last edge.
    FirstEdge,
    LastEdge,
    /// A block that has one way in joins its predecessor.
    Join,
    /// A store or a call does not happen.
    Skip,
    /// A value gives way to what it was computed from, by this operand.
    Operand(usize),
    Constant(u128),
    Parameter,
}

impl Cut {
    /// Those that can take away the most come first.
    pub const ALL: [Cut; 11] = [
        Cut::Return,
        Cut::FirstEdge,
        Cut::LastEdge,
        Cut::Join,
        Cut::Skip,
        Cut::Constant(0),
        Cut::Parameter,
        Cut::Operand(0),
        Cut::Operand(1),
        Cut::Operand(2),
        Cut::Constant(1),
    ];

    /// The nodes that it applies to, users first.
    pub fn places(self, graph: &GraphView) -> Vec<NodeId> {
        let cfg = Cfg::new(graph);
        let nodes = cfg.blocks().iter().copied().chain(graph.live_nodes(&cfg));
        nodes.rev().filter(|&node| self.applies(graph, node)).collect()
    }

    fn applies(self, graph: &GraphView, node: NodeId) -> bool {
        let op = graph.op(node);
        let is_value = op != Op::ID && graph.mode(node).is_data() && !graph.has(node, OpFlags::CONSTLIKE);
        match self {
            Cut::Return => op == Op::JMP || graph.has(node, OpFlags::FORKING),
            Cut::FirstEdge => graph.has(node, OpFlags::FORKING),
            Cut::LastEdge => op == Op::COND || op == Op::SWITCH,
            Cut::Join => op == Op::BLOCK && graph.input_count(node) == 1,
            Cut::Skip => graph.has_effect(node) && graph.memory(node).is_some(),
            Cut::Operand(index) => is_value && source(graph, node, index).is_some(),
            Cut::Constant(_) => is_value,
            Cut::Parameter => is_value && graph.producer(node) != graph.start() && parameter(graph, node).is_some(),
        }
    }

    /// Does nothing if an earlier cut has taken the place away.
    pub fn make(self, graph: &mut Graph, node: NodeId) {
        if !self.applies(graph, node) {
            return;
        }
        graph.move_to(node);
        let replacement = match self {
            Cut::Return => return leave(graph, node),
            Cut::FirstEdge | Cut::LastEdge => {
                let edges = graph.out_edges(graph.block(node));
                let edge = if matches!(self, Cut::FirstEdge) { edges.first() } else { edges.last() };
                return edge.into_iter().for_each(|&edge| graph.always_take(edge));
            }
            Cut::Join => return join(graph, node),
            Cut::Skip => return skip(graph, node),
            Cut::Operand(index) => source(graph, node, index),
            Cut::Constant(bits) => Some(graph.constant(graph.mode(node), bits)),
            Cut::Parameter => parameter(graph, node).map(|index| graph.param(index)),
        };
        replacement.into_iter().for_each(|new| graph.replace(node, new));
    }
}

fn leave(graph: &mut Graph, terminator: NodeId) {
    let modes = Vec::from_iter(graph.header().signature.results.iter().map(|result| result.mode));
    let mut inputs = vec![graph.input(terminator, 0)];
    inputs.extend(modes.into_iter().map(|mode| graph.constant(mode, 0)));
    graph.create(NewNode::new(Op::RETURN, Mode::Control, &inputs));
}

fn join(graph: &mut Graph, block: NodeId) {
    graph.phi_list(block).into_iter().for_each(|phi| graph.replace(phi, graph.input(phi, 0)));
    let edge = graph.input(block, 0);
    if graph.op(edge) == Op::JMP {
        graph.replace(block, graph.block(edge));
    }
}

fn skip(graph: &mut Graph, effect: NodeId) {
    let results = if graph.mode(effect) == Mode::Tuple { graph.projs(effect).collect() } else { vec![effect] };
    for result in results {
        let mode = graph.mode(result);
        let new = if mode == Mode::Memory { graph.input(effect, 0) } else { graph.constant(mode, 0) };
        graph.replace(result, new);
    }
}

/// The nearest value of a node's mode below one of its operands. What is behind a phi may not be available.
fn source(graph: &GraphView, node: NodeId, index: usize) -> Option<NodeId> {
    let operand = |node: NodeId, index: usize| {
        let node = graph.producer(node);
        graph.operands(node).nth(index).filter(|_| graph.op(node) != Op::PHI)
    };
    let below = std::iter::successors(operand(node, index), |&node| operand(node, 0));
    below.take(SEARCH_DEPTH).find(|&value| graph.mode(value) == graph.mode(node))
}

fn parameter(graph: &GraphView, value: NodeId) -> Option<usize> {
    graph.header().signature.params.iter().position(|param| param.mode == graph.mode(value))
}
