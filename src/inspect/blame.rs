//! For each line of a function, where it is in the source and which passes and rules made it.

use firn_schema::NO_INDEX;
use firn_store::Store;

use super::{Cause, Found, InspectError, Listing, Replay, Result, journal::Journal, lineage::Lineage};
use crate::{
    ir::{Graph, GraphView, NodeId, Op, OriginId, ScopeSlot},
    pipeline::table::Stage,
};

/// A line and its past.
pub struct Blamed {
    pub text: String,
    /// `file:line`, and then each call that it was inlined at. Empty if the input has no line tables.
    pub source: Vec<String>,
    /// The earliest first. The chain of an inlined node begins with its inlining.
    pub causes: Vec<Cause>,
}

/// Replays a function up to a stage. After `emit` the lines are those of `allocate`, which are its instructions.
pub fn blame(store: &Store, Found { history, function, stage }: &Found) -> Result<Vec<Blamed>> {
    let last = Stage::Allocate.min(*stage);
    let (mut replay, mut lineage) = (Replay::new(store, history)?, Lineage::new());
    for &stage in &Stage::ALL[1..=last as usize] {
        Journal::of_lineage(stage, lineage).install(&mut replay.worker);
        let ran = replay.run(stage, function)?;
        lineage = Journal::take(&mut replay.worker).and_then(|it| it.lineage).expect("the journal was installed");
        if ran {
            Graph::of(replay.worker.world(), |graph| lineage.renumber(graph));
        }
    }
    let missing = || InspectError::NotFound(format!("there is no function `{function}` after {}", last.name()));
    history.version(last, function).ok_or_else(missing)?.with_graph(store, |graph| {
        let blamed = Listing::of_graph(graph).lines.into_iter().map(|line| {
            let node = line.node.filter(|&node| ![Op::BLOCK, Op::END].contains(&graph.op(node)));
            let source = node.map_or(Vec::new(), |node| source_lines(graph, node));
            Blamed { text: line.text, source, causes: node.map_or(Vec::new(), |node| lineage.causes(node)) }
        });
        blamed.collect()
    })
}

fn source_lines(graph: &GraphView, node: NodeId) -> Vec<String> {
    let context = graph.facts().context().clone();
    let Some(debug) = &context.unit().debug else { return Vec::new() };
    let positions = std::iter::successors(graph.origin(node).map(|id| graph.position(id)), |origin| {
        (origin.inlined_at != NO_INDEX).then(|| graph.position(OriginId::new(origin.inlined_at as usize)))
    });
    let lines = positions.filter_map(|origin| {
        let scope = debug.scopes.get(graph.facts().scope(ScopeSlot::new(origin.scope as usize))? as usize)?;
        Some(format!("{}:{}", debug.files.get(scope.file as usize)?, scope.line.checked_add_signed(origin.line)?))
    });
    lines.collect()
}
