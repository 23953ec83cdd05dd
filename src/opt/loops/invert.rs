//! Loop inversion: a loop that tests at its top gets a copy of the test before it, and then tests at its bottom.

use bevy_ecs::system::Res;

use super::{LOOPS, may_loop, shape::Shape};
use crate::{
    analysis::loops::Loops,
    editor::region::{Region, contents, size},
    ir::{Attributes, Cfg, ChangeSet, Dominators, Graph, Pass, Reason, RewriteKind, system},
    opt::place::reading_blocks,
};

/// Besides saving a jump, it makes the body run whenever the loop is entered, so that its loads can move out.
pub const INVERT: Pass = Pass::new("invert-loops", "Moves a loop's test from its top to its bottom", || system(invert))
    .requires(LOOPS)
    .may_need_placement()
    .only_if(|graph| may_loop(graph) && !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE))
    .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY).union(ChangeSet::CONDITIONS));

const INVERSION: Reason = Reason::new("invert-loop", RewriteKind::Loop);

/// The most instructions that are copied.
const MAX_HEADER: u32 = 16;

fn invert(mut graph: Graph, cfg: Res<Cfg>, dominators: Res<Dominators>, loops: Res<Loops>) {
    let reading = reading_blocks(&graph, &graph.live_nodes(&cfg));
    let tests_at_top = |shape: &Shape| {
        shape.test_in(&graph, shape.blocks()[0]).is_some()
            && shape
                .latches()
                .any(|latch| reading.contains(cfg.block(latch)) || shape.test_before(&graph, latch).is_none())
    };
    let shapes: Vec<_> =
        loops.indices().filter_map(|index| Shape::of(&cfg, &loops, index)).filter(tests_at_top).collect();
    if shapes.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &cfg);
    graph.build_use_lists(&cfg);
    for shape in shapes {
        let header = &shape.blocks()[..1];
        if size(&graph, &contents, header).is_some_and(|size| size <= MAX_HEADER) && graph.allows(INVERSION) {
            let mut region = Region::new(&graph, &cfg, &contents, header);
            let guard = region.copy(&mut graph);
            for (edge, values) in region.detach(&mut graph, |position| position == shape.entry) {
                region.enter(&mut graph, guard, edge, &values);
            }
            let last = shape.latches().map(|block| graph.rank(graph.terminator(cfg.block(block)))).max();
            region.rank_after(&mut graph, last.unwrap_or_default());
            region.repair(&mut graph, &cfg, &dominators);
        }
    }
}
