//! Builds the vector loops, and the edges that lead from them to the scalar loop or past it.

mod folding;
mod memory;
mod round;
mod shuffles;

use smallvec::SmallVec;

use super::{Vectorized, checks::Checks, plan::Cycle};
use crate::{
    editor::region::Contents,
    ir::{Expectation, Graph, GraphView, LoopHints, Mode, NodeId, Op, Relation},
    opt::loops::{
        bypass::{LiveOut, go_on_if},
        evolution::Evolution,
        shape::Shape,
    },
};

/// How far the vector loops have got.
#[derive(Clone)]
struct Progress {
    /// The `i64` number of trips that are done.
    done: NodeId,
    memory: NodeId,
    /// The value of each of the scalar loop's phis that is in a cycle, in the order of [`Vectorized::carried_phis`].
    carried: Vec<NodeId>,
}

/// Joins edges in a new block, and moves the cursor there.
fn join(graph: &mut Graph, paths: &[(NodeId, Progress)]) -> Progress {
    let edges: SmallVec<[NodeId; 8]> = paths.iter().map(|path| path.0).collect();
    let block = graph.new_block(&edges);
    graph.cursor.block = block;
    let mut joined = |value: &dyn Fn(&Progress) -> NodeId| {
        graph.phi_of(block, &Vec::from_iter(paths.iter().map(|path| value(&path.1))))
    };
    let carried = (0..paths[0].1.carried.len()).map(|position| joined(&|it| it.carried[position])).collect();
    Progress { done: joined(&|it| it.done), memory: joined(&|it| it.memory), carried }
}

/// What a value of the scalar loop is after its last trip.
pub enum Final {
    Memory,
    /// A position among the carried phis.
    Carried(usize),
    Counted(Evolution),
}

impl Vectorized<'_> {
    fn carried_phis(&self) -> impl Iterator<Item = NodeId> {
        self.plan.cycles.iter().flat_map(Cycle::members).filter_map(|carried| carried.phi)
    }

    /// The values that are used after the loop, if the vector loops can give all of them and so skip the scalar loop.
    pub(super) fn results(&mut self, graph: &GraphView, contents: &Contents) -> Option<Vec<(LiveOut, Final)>> {
        let shape = self.body.shape;
        self.body.only_exit(graph).filter(|_| !self.plan.reads_ahead)?;
        let mut results = Vec::new();
        for live_out @ LiveOut { node, .. } in shape.live_outs(graph, contents)? {
            let carried = self.carried_phis().position(|phi| shape.next_value(graph, phi) == Some(node));
            let value =
                match carried {
                    _ if graph.mode(node) == Mode::Memory => Final::Memory,
                    Some(position) => Final::Carried(position),
                    None => Final::Counted((self.body.evolutions.of(graph, node)).filter(|evolution| {
                        evolution.assumptions.iter().all(|it| self.plan.assumptions.contains(it))
                    })?),
                };
            results.push((live_out, value));
        }
        Some(results)
    }

    /// The cursor is at the jump into the scalar loop.
    pub(super) fn emit(&self, graph: &mut Graph, checks: &Checks, results: Option<Vec<(LiveOut, Final)>>) {
        let Shape { header, entry, .. } = self.body.shape;
        let shape = self.body.shape;
        let in_loop: Vec<_> = graph.assigned_nodes(|graph, node| shape.holds(graph, node));
        let assignments = graph.copied_assignments(&in_loop);
        let kept =
            graph.hold(graph.phi_list(header).into_iter().map(|phi| graph.input(phi, entry)).collect::<Vec<_>>());
        let memory = graph.memory_at_end(graph.cursor.block);
        let carried = self.carried_phis().map(|phi| graph.input(phi, entry)).collect();
        let start = Progress { done: graph.constant(Mode::I64, 0), memory, carried };
        let mut paths = Vec::new();
        for (position, &condition) in checks.conditions.iter().enumerate() {
            let is_trip_count = position == 0 && graph.op(checks.trips) != Op::CONST;
            let expectation = if is_trip_count { Expectation::Unknown } else { Expectation::True };
            paths.push((go_on_if(graph, memory, condition, expectation), start.clone()));
        }

        if checks.conditions.len() <= 1 {
            self.body.bounds.iter().for_each(|bound| graph.add_loop_hints(bound.test.cond, LoopHints::FEW_TRIPS));
        }

        let mut progress = start;
        for stage in &self.stages {
            let end = graph.combine_with(Op::AND, checks.trips, !u128::from(stage.trips() - 1));
            let has_round = graph.compare(Relation::NOT_EQUAL, end, progress.done);
            let may_skip = self.stages.len() > 1 && graph.constant_bits(has_round) != Some(1);
            let skipped =
                may_skip.then(|| (go_on_if(graph, progress.memory, has_round, Expectation::Unknown), progress.clone()));
            let mut exits = round::emit_loop(graph, self, stage, &progress, end);
            exits.extend(skipped);
            progress = join(graph, &exits);
        }
        let joined = results.map(|results| self.skip_scalar_loop(graph, &progress, results));

        // A counter's start may only be right under the assumptions, so the failed checks bring the original.
        let firsts: Vec<NodeId> = self.plan.counters.iter().map(|&(phi, _)| graph.input(phi, entry)).collect();
        paths.iter_mut().for_each(|(_, path)| path.carried.extend(&firsts));
        for (phi, evolution) in &self.plan.counters {
            progress.carried.push(self.body.evolutions.build_at(graph, evolution, graph.mode(*phi), progress.done));
        }
        paths.push((graph.jump(progress.memory), progress));
        let resumed = join(graph, &paths);
        let phis = self.carried_phis().chain(self.plan.counters.iter().map(|&(phi, _)| phi));
        phis.zip(resumed.carried).for_each(|(phi, value)| graph.set_input(phi, entry, value));
        self.body.shape.enter_with(graph, memory, resumed.memory);
        let jump = graph.jump(resumed.memory);
        graph.set_input(header, entry, jump);
        let is_outside = |block| shape.cfg.find(block).is_some_and(|index| !shape.contains(index));
        let stand_in = |block| if is_outside(block) { shape.cfg.block(shape.preheader) } else { block };
        // No scalar stands for a variable in the vector loops, whose blocks are new.
        graph.repair_assignments(assignments, stand_in, |graph, block, value| match &joined {
            _ if shape.cfg.find(block).is_none() => None,
            Some(joined) if shape.holds(graph, value) && !shape.holds(graph, block) => {
                joined.iter().find(|&&(old, _)| old == value).map(|&(_, new)| new)
            }
            _ => Some(value),
        });
        graph.release(kept);
    }

    /// Leads to the loop's exit if the last trip that is done would have left by it.
    /// Gives the values that are used after the loop, each with the phi that stands for it there.
    fn skip_scalar_loop(
        &self,
        graph: &mut Graph,
        progress: &Progress,
        results: Vec<(LiveOut, Final)>,
    ) -> Vec<(NodeId, NodeId)> {
        let (shape, evolutions) = (self.body.shape, &self.body.evolutions);
        let last = graph.combine_with(Op::SUB, progress.done, 1);
        let goes_on = self.body.bounds[0].build_test(graph, evolutions, last);
        let finals = Vec::from_iter(results.into_iter().map(|(live_out, value)| {
            let value = match value {
                Final::Memory => progress.memory,
                Final::Carried(position) => progress.carried[position],
                Final::Counted(evolution) => evolutions.build_at(graph, &evolution, graph.mode(live_out.node), last),
            };
            (live_out, value)
        }));
        let finished = go_on_if(graph, progress.memory, goes_on, Expectation::Unknown);
        shape.bypass(graph, finished, finals)
    }
}
