//! Makes code after an induction variable's increment use the incremented value. The rules rewrite `(i + 1) + 2` as `i
//! + 3`, which keeps the old value live beside the new one, and so costs a copy and often a jump in every iteration.

use bevy_ecs::system::Res;
use smallvec::SmallVec;

use crate::{
    analysis::loops::{LoopIndex, Loops},
    ir::{
        BlockIndex, Cfg, Dominators, Graph, GraphView, NewNode, NodeFlags, NodeId, Op, Pass, Reason, RewriteKind,
        State, Use, system,
    },
};

/// Runs just before selection, since the rules would undo it.
pub const REUSE_STEPS: Pass =
    Pass::new("reuse-steps", "Reads a counter's new value where its old one would have to be kept", || system(reuse))
        .requires(State::CONSISTENT_DOMINANCE.union(State::CONSISTENT_LOOPINFO).union(State::CONSISTENT_OUT_EDGES))
        .needs_placement()
        .keeps_placement()
        .only_if(|graph| graph.may_contain(Op::PHI) && graph.may_contain(Op::COND));

const AFTER_STEP: Reason = Reason::new("after-step", RewriteKind::Reassociate);

/// A counter with more uses than this is left alone.
const MAX_USES: usize = 64;

fn reuse(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>, loops: Res<Loops>) {
    for own_loop in loops.indices() {
        for phi in graph.phi_list(cfg.block(loops.header(own_loop))) {
            if let Some(counter) = Counter::new(&graph, &cfg, phi, own_loop) {
                counter.reuse_step(&mut graph, &cfg, &dominators, &loops);
                step_last(&mut graph, counter.next);
            } else if let Some(next) = strided_step(&graph, &cfg, &loops, phi, own_loop) {
                step_last(&mut graph, next);
            }
        }
    }
}

/// Within its block, a step waits for whatever reads the old value.
fn step_last(graph: &mut Graph, next: NodeId) {
    let last = graph.rank(graph.terminator(graph.block(next)));
    graph.set_rank(next, last.within(1).max(graph.rank(next)));
}

/// The Add or Offset that moves a phi by a stride from before its loop.
fn strided_step(graph: &GraphView, cfg: &Cfg, loops: &Loops, phi: NodeId, own_loop: LoopIndex) -> Option<NodeId> {
    graph.inputs(phi).find(|&next| {
        let stride = graph.sum(next).and_then(|it| it.other_than(phi));
        let stride = stride.map(|it| graph.with_constant(it, Op::SHL).map_or(it, |(scaled, _)| scaled));
        stride.and_then(|it| cfg.find(graph.block(it))).is_some_and(|block| !loops.contains(own_loop, block))
            && cfg.find(graph.block(next)).is_some()
    })
}

#[derive(Clone, Copy)]
struct Counter {
    phi: NodeId,
    own_loop: LoopIndex,
    /// The Add or Offset that steps it, and that node's block and constant.
    next: NodeId,
    stepped_in: BlockIndex,
    step: u128,
}

impl Counter {
    fn new(graph: &GraphView, cfg: &Cfg, phi: NodeId, own_loop: LoopIndex) -> Option<Counter> {
        graph.inputs(phi).find_map(|next| {
            let (_, step) = constant_sum(graph, next).filter(|&(value, _)| value == phi)?;
            Some(Counter { phi, own_loop, next, stepped_in: cfg.find(graph.block(next))?, step })
        })
    }

    fn reuse_step(self, graph: &mut Graph, cfg: &Cfg, dominators: &Dominators, loops: &Loops) {
        if graph.uses(self.phi).nth(MAX_USES).is_some() {
            return;
        }
        let late = graph.uses(self.phi).filter_map(|used| {
            let block = cfg.index(graph.block_of_use(used)?);
            (block != self.stepped_in && dominators.dominates(self.stepped_in, block)).then_some((used, block))
        });
        let late: SmallVec<[(Use, BlockIndex); 4]> = late.collect();
        // Inside the loop, subtracting the step again would cost as much as the copy that it saves.
        let is_cheap = |&(used, block): &(Use, BlockIndex)| {
            !loops.contains(self.own_loop, block) || constant_sum(graph, used.user).is_some()
        };
        if late.is_empty() || !late.iter().all(is_cheap) || !graph.allows(AFTER_STEP) {
            return;
        }
        graph.set_flags(self.next, NodeFlags::empty());
        for (Use { user, position }, block) in late {
            graph.move_to(user);
            graph.cursor.block = cfg.block(block);
            match constant_sum(graph, user) {
                Some((_, addend)) => {
                    let sum = self.plus(graph, addend);
                    graph.replace(user, sum);
                }
                None => {
                    let old = self.plus(graph, 0);
                    graph.set_input(user, position, old);
                }
            }
        }
    }

    /// The old value plus a constant, from the new value.
    fn plus(self, graph: &mut Graph, addend: u128) -> NodeId {
        if addend == self.step {
            return self.next;
        }
        let distance = graph.constant(graph.mode(graph.input(self.next, 1)), addend.wrapping_sub(self.step));
        graph.create(NewNode::new(graph.op(self.next), graph.mode(self.next), &[self.next, distance]))
    }
}

fn constant_sum(graph: &GraphView, node: NodeId) -> Option<(NodeId, u128)> {
    graph
        .with_constant(node, Op::OFFSET)
        .or(graph.with_constant(node, Op::ADD))
        .filter(|_| !graph.mode(node).is_vector())
}
