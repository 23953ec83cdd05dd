//! Loop peeling: the first trips of a loop get copies of their own, if the others are simpler without them.

use smallvec::SmallVec;

use super::{
    LOOPS, may_loop,
    shape::{Counter, Shape},
};
use crate::{
    analysis::frequency::SELDOM,
    editor::region::{Region, Version, contents, size},
    ir::{
        Attributes, ChangeSet, Graph, GraphView, NewNode, NodeFlags, NodeId, Op, Pass, PassOption, Reason, Relation,
        RewriteKind, system,
    },
    opt::place::LoopAnalyses,
};

/// It takes innermost loops that only load and store, since those are the ones that can then be vectorized.
pub const PEEL: Pass = Pass::new("peel", "Takes the first trips off loops that treat them specially", || system(peel))
    .costly()
    .requires(LOOPS)
    .may_need_placement()
    .options(&[SIZE])
    .only_if(|graph| may_loop(graph) && !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE))
    .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY));

const SIZE: PassOption = PassOption { name: "size", default: 32, summary: "How many instructions may be copied" };

const PEELING: Reason = Reason::new("peel", RewriteKind::Loop);

const MAX_TRIPS: u32 = 3;
const MAX_BLOCKS: usize = 12;

/// What a value of a loop is once the first trips are over.
#[derive(Clone, Copy)]
enum Later {
    /// What a counter was so many trips before.
    Lagging(Counter, u32),
    Truth(bool),
}

impl Later {
    /// How many trips come before it holds.
    fn trips(self) -> u32 {
        if let Later::Lagging(_, trips) = self { trips } else { 1 }
    }
}

fn peel(mut graph: Graph, analyses: LoopAnalyses) {
    let shapes = Shape::leaves(&analyses.cfg, &analyses.loops)
        .filter(|shape| shape.blocks().len() <= MAX_BLOCKS && analyses.frequencies.block(shape.preheader) >= SELDOM);
    let plans = Vec::from_iter(shapes.filter_map(|shape| Some((shape, settling_values(&graph, shape)?))));
    if plans.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &analyses.cfg);
    graph.build_use_lists(&analyses.cfg);
    let most = graph.budget(&SIZE);
    for (shape, mut values) in plans {
        values.retain(|&mut (node, _)| graph.uses(node).next().is_some() && shape.holds(&graph, node));
        let Some(trips) = values.iter().map(|(_, later)| later.trips()).max() else { continue };
        if size(&graph, &contents, shape.blocks()).is_none_or(|size| i64::from(size * trips) > most)
            || !graph.allows(PEELING)
        {
            continue;
        }
        let mut region = Region::new(&graph, &analyses.cfg, &contents, shape.blocks());
        let versions = Vec::from_iter((0..trips).map(|_| region.copy(&mut graph)).chain([Version::Original]));
        let (edge, firsts) = region.detach(&mut graph, |position| position == shape.entry).swap_remove(0);
        region.enter(&mut graph, versions[0], edge, &firsts);
        versions.windows(2).for_each(|pair| region.continue_in(&mut graph, pair[0], pair[1]));
        region.rank_last(&mut graph);
        region.repair(&mut graph, shape.cfg, &analyses.dominators);
        values.into_iter().for_each(|(node, later)| settle(&mut graph, node, later));
    }
}

/// The values of a loop that are simpler after its first trips, if there are any.
fn settling_values(graph: &GraphView, shape: Shape) -> Option<SmallVec<[(NodeId, Later); 2]>> {
    let bottom = shape.bottom_test(graph)?;
    let lagging = graph.phis(shape.header).filter_map(|phi| Some((phi, lagging(graph, shape, phi)?)));
    let forks = shape.blocks().iter().map(|&block| graph.terminator(shape.cfg.block(block)));
    let conditions = forks.filter(|&it| it != bottom.cond).filter_map(|fork| graph.unary(fork, Op::COND));
    let decided = conditions.filter_map(|it| Some((it, Later::Truth(outcome_after_first(graph, shape, it)?))));
    let values = SmallVec::from_iter(lagging.chain(decided));
    (!values.is_empty() && shape.exits().count() == 1 && shape.only_stores(graph)).then_some(values)
}

/// An index that is handed a counter, directly or through other phis.
fn lagging(graph: &GraphView, shape: Shape, mut phi: NodeId) -> Option<Later> {
    graph.mode(phi).is_integer().then_some(())?;
    for trips in 1..=MAX_TRIPS {
        phi = shape.next_value(graph, phi).filter(|&it| graph.op(it) == Op::PHI && graph.block(it) == shape.header)?;
        if let Some(counter) = shape.counter(graph, phi) {
            return Some(Later::Lagging(counter, trips));
        }
    }
    None
}

/// The outcome of a comparison of a counter with its first value, on all trips but the first.
fn outcome_after_first(graph: &GraphView, shape: Shape, condition: NodeId) -> Option<bool> {
    let (relation, operands) = graph.comparison(condition)?;
    operands.both_orders().into_iter().zip([relation, relation.swapped()]).find_map(|(operands, relation)| {
        let counter = shape.counter(graph, operands.left).filter(|counter| counter.first == operands.right)?;
        let flags = graph.flags(counter.next);
        let (signed, unsigned) = (
            flags.contains(NodeFlags::NO_SIGNED_WRAP),
            flags.contains(NodeFlags::NO_UNSIGNED_WRAP) && counter.step > 0,
        );
        let moves_away = match relation {
            _ if relation.is_symmetric() => signed || unsigned,
            _ if relation.is_unsigned() => unsigned,
            _ => signed,
        };
        moves_away.then(|| relation.contains(if counter.step > 0 { Relation::GREATER } else { Relation::LESS }))
    })
}

fn settle(graph: &mut Graph, node: NodeId, later: Later) {
    if graph.op(node) == Op::ID {
        return;
    }
    graph.move_to(node);
    let value = match later {
        Later::Truth(outcome) => graph.boolean(outcome),
        Later::Lagging(Counter { phi, step, next, .. }, trips) => {
            let (mode, back) = (graph.mode(phi), -step * i128::from(trips));
            // The counter has had that value, so going back to it wraps no more than going on did.
            let distance = graph.constant(mode, back as u128);
            let is_exact = graph.signed_constant(distance) == Some(back);
            let flags = if is_exact { graph.flags(next) & NodeFlags::NO_SIGNED_WRAP } else { NodeFlags::empty() };
            graph.build(NewNode::new(Op::ADD, mode, &[phi, distance]).flags(flags))
        }
    };
    graph.replace(node, value);
}
