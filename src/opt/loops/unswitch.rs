//! Loop unswitching: a branch that goes the same way on every trip is taken once, between two versions of the loop.

use bevy_ecs::system::Res;

use super::{LOOPS, may_loop, shape::Shape, unroll::decide};
use crate::{
    analysis::{frequency::Frequencies, loops::Loops},
    editor::region::{Region, contents, size},
    ir::{Attributes, Cfg, Dominators, Graph, NewNode, NodeId, Op, Pass, PassOption, Reason, RewriteKind, system},
};

/// It takes one branch out of each innermost loop.
pub const UNSWITCH: Pass = Pass::new("unswitch", "Moves invariant branches out of small loops", || system(unswitch))
    .costly()
    .requires(LOOPS)
    .may_need_placement()
    .options(&[SIZE])
    .only_if(|graph| may_loop(graph) && !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE));

const SIZE: PassOption = PassOption { name: "size", default: 24, summary: "How many instructions may be copied" };

const UNSWITCHING: Reason = Reason::new("unswitch", RewriteKind::Loop);

fn unswitch(
    mut graph: Graph,
    cfg: Res<Cfg>,
    dominators: Res<Dominators>,
    loops: Res<Loops>,
    frequencies: Res<Frequencies>,
) {
    let switched = Shape::leaves(&cfg, &loops).filter_map(|shape| {
        let is_frequent = |&&block: &&_| frequencies.block(block) >= 2.0 * frequencies.block(shape.preheader);
        let mut terminators =
            shape.blocks().iter().filter(is_frequent).map(|&block| graph.terminator(cfg.block(block)));
        let is_invariant = |condition| graph.op(condition) != Op::CONST && shape.is_invariant(&graph, condition);
        Some((shape, terminators.find(|&it| graph.op(it) == Op::COND && is_invariant(graph.operand(it, 0)))?))
    });
    let switched: Vec<_> = switched.collect();
    if switched.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &cfg);
    graph.build_use_lists(&cfg);
    let most = graph.budget(&SIZE);
    for (shape, cond) in switched {
        if size(&graph, &contents, shape.blocks()).is_some_and(|size| i64::from(size) <= most)
            && graph.allows(UNSWITCHING)
        {
            let region = Region::new(&graph, &cfg, &contents, shape.blocks());
            split(&mut graph, &dominators, shape, region, cond);
        }
    }
}

fn split(graph: &mut Graph, dominators: &Dominators, shape: Shape, mut region: Region, cond: NodeId) {
    graph.move_to(graph.input(shape.cfg.block(shape.blocks()[0]), shape.entry));
    // The branch might never have been reached, so its condition may be poison.
    let condition = outside(graph, shape, graph.operand(cond, 0));
    let condition = graph.create(NewNode::new(Op::FREEZE, graph.mode(condition), &[condition]));
    let copy = region.version(graph, shape.entry, condition, graph.expectation(cond));
    region.repair(graph, shape.cfg, dominators);
    decide(graph, region.twin(copy, cond), true);
    decide(graph, cond, false);
}

/// An invariant value, computed at the cursor as far as it was placed in the loop. Such values are shallow.
fn outside(graph: &mut Graph, shape: Shape, value: NodeId) -> NodeId {
    if !shape.holds(graph, value) || graph.input_count(value) == 0 {
        return value;
    }
    let inputs: Vec<NodeId> = graph.input_list(value).into_iter().map(|input| outside(graph, shape, input)).collect();
    graph.create(graph.describe(value, &inputs))
}
