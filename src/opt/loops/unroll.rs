//! Unrolls innermost loops that run a constant number of times: fully if they are short, and otherwise in part.

use bevy_ecs::system::Res;

use super::{
    LOOPS, may_loop,
    region::{Region, Version, contents, size},
    shape::{Shape, Test},
};
use crate::{
    analysis::{frequency::Frequencies, loops::Loops},
    ir::{Attributes, Cfg, Dominators, Graph, Pass, PassOption, Reason, RewriteKind, system},
};

/// Constant folding then removes the counters.
pub const UNROLL: Pass =
    Pass::new("unroll", "Repeats the bodies of loops with constant trip counts", || system(unroll))
        .costly()
        .requires(LOOPS)
        .may_need_placement()
        .options(&[FULL_SIZE, PARTIAL_SIZE])
        .only_if(|graph| may_loop(graph) && !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE));

const FULL_SIZE: PassOption =
    PassOption { name: "full-size", default: 160, summary: "How many instructions may take the place of a loop" };
const PARTIAL_SIZE: PassOption =
    PassOption { name: "partial-size", default: 28, summary: "How many instructions a loop's body may grow to" };

const FULLY: Reason = Reason::new("unroll-fully", RewriteKind::Loop);
const PARTLY: Reason = Reason::new("unroll-partly", RewriteKind::Loop);

/// Trips are counted no further than this, and no more than so many are written out.
const MAX_TRIPS: u32 = 4096;
const MAX_COPIES: u32 = 32;
/// The increment, comparison and branch, which copies do without.
const OVERHEAD: u32 = 3;
/// Loops that are entered less often than this stay small.
const COLD: f32 = 0.004;

fn unroll(
    mut graph: Graph,
    cfg: Res<Cfg>,
    dominators: Res<Dominators>,
    loops: Res<Loops>,
    frequencies: Res<Frequencies>,
) {
    let counted = Shape::leaves(&cfg, &loops).filter_map(|shape| {
        let test = shape.bottom_test(&graph).filter(|_| frequencies.block(shape.preheader) >= COLD)?;
        Some((shape, test, shape.counted(&graph, test)?.trips(&graph, MAX_TRIPS)?))
    });
    let counted: Vec<_> = counted.collect();
    if counted.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &cfg);
    graph.build_use_lists(&cfg);
    let (full_size, partial_size) = (graph.option(&FULL_SIZE), graph.option(&PARTIAL_SIZE));
    for (shape, test, trips) in counted {
        let Some(size) = size(&graph, &contents, shape.blocks()) else { continue };
        let grown = |copies: u32| i64::from(size.saturating_sub(OVERHEAD).max(1)) * i64::from(copies);
        let factor = [4, 3, 2].into_iter().find(|&factor| trips % factor == 0 && grown(factor) <= partial_size);
        let region = |graph: &Graph| Region::new(graph, &cfg, &contents, shape.blocks());
        if trips == 1 || trips <= MAX_COPIES && grown(trips) <= full_size {
            if graph.allows(FULLY) {
                let region = region(&graph);
                repeat(&mut graph, &dominators, shape, region, test, trips);
                // With the back edge gone at once, one round of folding gets from the first counter to the last.
                graph.always_take(graph.find_proj(test.cond, (!test.stays_if).into()).expect("a test has two edges"));
            }
        } else if let Some(factor) = factor.filter(|_| graph.allows(PARTLY)) {
            let region = region(&graph);
            repeat(&mut graph, &dominators, shape, region, test, factor);
        }
    }
}

/// Makes one trip do the work of several. Only the last of them, which is the original, tests.
fn repeat(graph: &mut Graph, dominators: &Dominators, shape: Shape, mut region: Region, test: Test, times: u32) {
    let versions: Vec<Version> = (1..times).map(|_| region.copy(graph)).chain([Version::Original]).collect();
    let entry = region.detach(graph, |_| true).swap_remove(shape.entry);
    region.enter(graph, versions[0], entry.0, &entry.1);
    for (&from, &to) in versions.iter().zip(versions.iter().cycle().skip(1)) {
        region.continue_in(graph, from, to);
    }
    region.rank_last(graph);
    region.repair(graph, shape.cfg, dominators);
    for &copy in &versions[..versions.len() - 1] {
        decide(graph, region.twin(copy, test.cond), test.stays_if);
    }
}

/// Gives a Cond a constant condition. Its dead edge is left for the clean-up, so other loops' shapes stay true.
pub(super) fn decide(graph: &mut Graph, cond: crate::ir::NodeId, outcome: bool) {
    let outcome = graph.boolean(outcome);
    graph.set_operand(cond, 0, outcome);
}
