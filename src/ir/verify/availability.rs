//! Every value exists before it is used. A floating node has no place of its own, so it counts as existing from the
//! earliest point at which all its inputs do.

use super::{Checked, memory::Chains};
use crate::ir::{BlockIndex, Cfg, Dominators, GraphView, NodeId, NodeMap, Op, Placement};

/// A point in a function's execution.
#[derive(Clone, Copy, Default)]
struct Point {
    block: BlockIndex,
    /// How many links of the block's memory chain have run.
    step: u32,
    /// The edge out of the block that has been taken.
    edge: Option<NodeId>,
    /// The target of that edge, if it cannot be reached without it.
    beyond: Option<BlockIndex>,
}

impl Point {
    fn new(block: BlockIndex, step: u32) -> Point {
        Point { block, step, ..Point::default() }
    }

    fn on_edge(block: BlockIndex, edge: NodeId) -> Point {
        Point { edge: Some(edge), ..Point::new(block, u32::MAX) }
    }

    fn precedes(self, later: Point, dominators: &Dominators) -> bool {
        if self.edge.is_some() {
            self.edge == later.edge || self.beyond.is_some_and(|target| dominators.dominates(target, later.block))
        } else if self.block == later.block {
            self.step <= later.step
        } else {
            dominators.dominates(self.block, later.block)
        }
    }
}

struct Availability<'a, 'w> {
    graph: &'a GraphView<'w>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    chains: &'a Chains,
    points: NodeMap<Point>,
}

pub fn check(graph: &GraphView, cfg: &Cfg, dominators: &Dominators, chains: &Chains, live: &[NodeId]) -> Checked {
    let points = NodeMap::filled(graph.id_count(), Point::default());
    let mut availability = Availability { graph, cfg, dominators, chains, points };
    for &node in live {
        availability.points[node] = availability.point_of(node)?;
    }
    for &phi in live.iter().filter(|&&node| graph.op(node) == Op::PHI) {
        let block = graph.block(phi);
        for (position, (edge, input)) in graph.inputs(block).zip(graph.inputs(phi)).enumerate() {
            let Some(source) = cfg.source(graph, block, position) else { continue };
            let exists = availability.points[input].precedes(Point::on_edge(source, edge), dominators);
            ensure!(exists, phi, "takes a value from b{} that does not exist there", source.0);
        }
    }
    Ok(())
}

impl Availability<'_, '_> {
    fn point_of(&self, node: NodeId) -> Checked<Point> {
        let graph = self.graph;
        match graph.op(node) {
            Op::PHI => return Ok(Point::new(self.cfg.index(graph.block(node)), 0)),
            Op::PROJ => return self.point_of_result(node),
            Op::LOCAL => ensure!(graph.block(node) == graph.entry(), node, "is not in the entry block"),
            _ => {}
        }
        let ready = self.when_inputs_exist(node)?;
        if graph.placement() == Placement::Floating && !graph.is_pinned(node) {
            return Ok(ready);
        }
        let block = self.cfg.index(graph.block(node));
        let step = graph.memory(node).and_then(|memory| self.chains.step_of(graph, self.cfg, block, memory));
        let in_time = ready.precedes(Point::new(block, step.unwrap_or(u32::MAX)), self.dominators);
        ensure!(in_time, node, "uses a value of b{} that does not exist yet", ready.block.0);
        let step = step.unwrap_or(if ready.block == block { ready.step } else { 0 });
        Ok(Point::new(block, step.saturating_add(graph.has_effect(node).into())))
    }

    fn when_inputs_exist(&self, node: NodeId) -> Checked<Point> {
        self.graph.inputs(node).try_fold(Point::default(), |ready, input| {
            let point = self.points[input];
            if ready.precedes(point, self.dominators) {
                return Ok(point);
            }
            ensure!(point.precedes(ready, self.dominators), node, "uses values that never exist together");
            Ok(ready)
        })
    }

    /// A call under a Try has its results on the normal edge alone, and the exception is on the other.
    fn point_of_result(&self, proj: NodeId) -> Checked<Point> {
        let graph = self.graph;
        let tuple = graph.input(proj, 0);
        let point = self.points[tuple];
        let fork = graph.terminator(self.cfg.block(point.block));
        if graph.op(fork) != Op::TRY || !graph.mode(proj).is_data() || ![fork, graph.operand(fork, 0)].contains(&tuple)
        {
            return Ok(point);
        }
        let Some(edge) = graph.find_proj(fork, (tuple == fork).into()) else { return Ok(point) };
        let beyond = graph.target(edge).filter(|&target| {
            let is_back_edge = |source| self.dominators.dominates(self.cfg.index(target), source);
            let enters =
                |position| self.cfg.source(graph, target, position).is_some_and(|source| !is_back_edge(source));
            (0..graph.input_count(target)).all(|position| graph.input(target, position) == edge || !enters(position))
        });
        Ok(Point { beyond: beyond.map(|target| self.cfg.index(target)), ..Point::on_edge(point.block, edge) })
    }
}
