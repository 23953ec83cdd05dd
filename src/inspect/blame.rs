//! For each line of a function, where it is in the source and which passes and rules made it.

use firn_store::Store;

use super::{
    Cause, Found, History, InspectError, Listing, Replay, Result, journal::Journal, lineage::Lineage, source::Position,
};
use crate::{
    ir::{Graph, Op},
    pipeline::table::Stage,
};

/// A line and its past.
pub struct Blamed {
    pub text: String,
    /// Its own, and then each call that it was inlined at. Empty if the input has no line tables.
    pub source: Vec<Position>,
    /// The earliest first. The chain of an inlined node begins with its inlining. Empty if another build made it.
    pub causes: Vec<Cause>,
}

/// Replays a function up to a stage. After `emit` the lines are those of `allocate`, which are its instructions.
pub fn blame(store: &Store, Found { history, function, stage }: &Found) -> Result<Vec<Blamed>> {
    let last = Stage::Allocate.min(*stage);
    let lineage = Replay::is_possible(history).then(|| lineage(store, history, function, last)).transpose()?;
    let missing = || InspectError::NotFound(format!("there is no function `{function}` after {}", last.name()));
    history.version(last, function).ok_or_else(missing)?.with_graph(store, |graph| {
        let blamed = Listing::of_graph(graph).lines.into_iter().map(|line| {
            let node = line.node.filter(|&node| ![Op::BLOCK, Op::END].contains(&graph.op(node)));
            let source = node.map_or(Vec::new(), |node| Position::all_of(graph, node));
            Blamed {
                text: line.text,
                source,
                causes: node.zip(lineage.as_ref()).map_or(Vec::new(), |(node, it)| it.causes(node)),
            }
        });
        blamed.collect()
    })
}

fn lineage(store: &Store, history: &History, function: &str, last: Stage) -> Result<Lineage> {
    let (mut replay, mut lineage) = (Replay::new(store, history)?, Lineage::new());
    for &stage in &Stage::ALL[1..=last as usize] {
        Journal::of_lineage(stage, lineage).install(&mut replay.worker);
        let ran = replay.run(stage, function)?;
        lineage = Journal::take(&mut replay.worker).and_then(|it| it.lineage).expect("the journal was installed");
        if ran {
            Graph::of(replay.worker.world(), |graph| lineage.renumber(graph));
        }
    }
    Ok(lineage)
}
