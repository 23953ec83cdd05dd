//! Unrolls innermost loops that run a constant number of times: fully if they are short, and otherwise in part.

use super::{
    LOOPS,
    evolution::Evolutions,
    may_loop,
    shape::{Shape, Test},
    trips::Bound,
};
use crate::{
    analysis::frequency::SELDOM,
    editor::region::{Contents, Region, Version, contents, size},
    ir::{
        Attributes, ChangeSet, Dominators, Graph, GraphView, LoopHints, NodeId, Obstacle, Op, OpFlags, Pass,
        PassOption, Reason, RewriteKind, system,
    },
    opt::place::LoopAnalyses,
};

/// Constant folding then removes the counters.
pub const UNROLL: Pass = Pass::new("unroll", "Writes out the trips of short loops", || system(unroll))
    .costly()
    .requires(LOOPS)
    .may_need_placement()
    .options(&[FULL_SIZE])
    .only_if(may_grow)
    .makes(ChangeSet::VALUES.union(ChangeSet::MEMORY));

/// It comes late, since the other loop passes do better with one trip than with several. It also writes out the short
/// loops that were kept for the vectorizer in vain.
pub const UNROLL_PARTLY: Pass =
    Pass::new("unroll-partly", "Repeats the bodies of small loops with constant trip counts", || system(unroll_partly))
        .costly()
        .requires(LOOPS)
        .may_need_placement()
        .options(&[PARTIAL_SIZE])
        .only_if(may_grow);

const FULL_SIZE: PassOption =
    PassOption { name: "size", default: 160, summary: "How many instructions may take the place of a loop" };
const PARTIAL_SIZE: PassOption =
    PassOption { name: "size", default: 28, summary: "How many instructions a loop's body may grow to" };

const FULLY: Reason = Reason::new("unroll-fully", RewriteKind::Loop);
const PARTLY: Reason = Reason::new("unroll-partly", RewriteKind::Loop);

/// No more trips than these are written out.
const MAX_COPIES: u32 = 32;
/// The limits for a loop that the source wants unrolled.
const MAX_DEMANDED_COPIES: u32 = 256;
const MAX_DEMANDED_SIZE: i64 = 8192;
/// The increment, comparison and branch, which copies do without.
const OVERHEAD: u32 = 3;

fn may_grow(graph: &GraphView) -> bool {
    may_loop(graph) && !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE)
}

/// A loop with a constant number of trips.
struct Counted<'a> {
    shape: Shape<'a>,
    test: Test,
    trips: u32,
}

impl Counted<'_> {
    /// How many instructions this many copies of its body take, if it can be copied.
    fn size(&self, graph: &GraphView, contents: &Contents, copies: u32) -> Option<i64> {
        let size = size(graph, contents, self.shape.blocks())?;
        Some(i64::from(size.saturating_sub(OVERHEAD).max(1)) * i64::from(copies))
    }

    /// Whether the vectorizer should see it first: it fills vectors, and its accesses would not fold away.
    fn suits_vectors(&self, graph: &GraphView, contents: &Contents) -> bool {
        let nodes = self.shape.blocks().iter().flat_map(|&block| &contents[block]);
        let mut accesses =
            nodes.filter(|&&node| graph.info(node).takes_memory() && !graph.has(node, OpFlags::CFOPCODE)).peekable();
        let is_array = |&access: &NodeId| {
            let pointers = || std::iter::successors(Some(graph.input(access, 1)), |&it| graph.unary(it, Op::OFFSET));
            matches!(graph.op(access), Op::LOAD | Op::STORE)
                && graph.memory(access).is_some()
                && pointers().take(8).all(|pointer| graph.op(pointer) != Op::LOCAL)
        };
        let is_sum = accesses.clone().all(|&access| graph.op(access) == Op::LOAD);
        self.trips.is_multiple_of(if is_sum { 8 } else { 16 }) && accesses.peek().is_some() && accesses.all(is_array)
    }

    /// Replaces the loop by a copy for each trip, if that takes no more than `limit` instructions.
    fn write_out(&self, graph: &mut Graph, analyses: &LoopAnalyses, contents: &Contents, limit: i64) -> bool {
        let &Counted { shape, test, trips } = self;
        let size = self.size(graph, contents, trips);
        if let Some(added) = size.filter(|&size| trips > 1 && size > limit) {
            shape.missed(graph, "unrolled fully", Obstacle::Size { added, limit });
        }
        let fits = size.is_some_and(|size| trips == 1 || size <= limit) && graph.allows(FULLY);
        if fits {
            let region = Region::new(graph, &analyses.cfg, contents, shape.blocks());
            repeat(graph, &analyses.dominators, shape, region, test, trips);
            // Removing the back edge now lets one run of `local` fold the counter in every copy.
            graph.always_take(graph.find_proj(test.cond, (!test.stays_if).into()).expect("a test has two edges"));
        }
        fits
    }
}

/// How often a test runs, if that is a constant. A few trips are followed one by one, so their counter may wrap around.
fn constant_trips(graph: &GraphView, shape: Shape, test: Test) -> Option<u32> {
    let counted = shape.counted(graph, test)?;
    counted.trips(graph, MAX_DEMANDED_COPIES).or_else(|| {
        [counted.counter.first, counted.limit].iter().all(|&end| graph.op(end) == Op::CONST).then_some(())?;
        let bound = Bound::of(graph, &mut Evolutions::new(shape), test).filter(Bound::is_exact)?;
        u32::try_from(bound.constant_passes()?).ok()?.checked_add(1).filter(|&trips| trips > MAX_DEMANDED_COPIES)
    })
}

/// The innermost loops that make no more than `most` trips, and what it takes to copy them.
fn counted_loops<'a>(graph: &mut Graph, analyses: &'a LoopAnalyses, most: u32) -> Option<(Vec<Counted<'a>>, Contents)> {
    let counted = Shape::leaves(&analyses.cfg, &analyses.loops).filter_map(|shape| {
        let test = shape.bottom_test(graph).filter(|_| analyses.frequencies.block(shape.preheader) >= SELDOM)?;
        let hints = Some(graph.loop_hints(test.cond)).filter(|hints| !hints.contains(LoopHints::NO_UNROLL))?;
        let most = if hints.contains(LoopHints::UNROLL) { most.max(MAX_DEMANDED_COPIES) } else { most };
        Some(Counted { shape, test, trips: constant_trips(graph, shape, test).filter(|&trips| trips <= most)? })
    });
    let counted: Vec<_> = counted.collect();
    if counted.is_empty() || !graph.ask_for_placement() {
        return None;
    }
    let contents = contents(graph, &analyses.cfg);
    graph.build_use_lists(&analyses.cfg);
    Some((counted, contents))
}

/// Reports the loops that no unrolling considers.
fn report_uncounted(graph: &GraphView, analyses: &LoopAnalyses) {
    for shape in Shape::leaves(&analyses.cfg, &analyses.loops) {
        let test = shape.bottom_test(graph);
        let cause = match test.and_then(|test| constant_trips(graph, shape, test)) {
            _ if test.is_some_and(|it| graph.loop_hints(it.cond).contains(LoopHints::NO_UNROLL)) => {
                "a pragma forbids it"
            }
            None => "its number of trips is not a constant",
            Some(_) => continue,
        };
        shape.missed(graph, "unrolled", Obstacle::Fact(cause));
    }
}

fn unroll(mut graph: Graph, analyses: LoopAnalyses) {
    if graph.reports_misses() {
        report_uncounted(&graph, &analyses);
    }
    let Some((loops, contents)) = counted_loops(&mut graph, &analyses, MAX_COPIES) else { return };
    let limit = graph.budget(&FULL_SIZE);
    for counted in &loops {
        let hints = graph.loop_hints(counted.test.cond);
        if hints.contains(LoopHints::UNROLL) {
            counted.write_out(&mut graph, &analyses, &contents, MAX_DEMANDED_SIZE);
        } else if !hints.contains(LoopHints::VECTORIZE) && !counted.suits_vectors(&graph, &contents) {
            counted.write_out(&mut graph, &analyses, &contents, limit);
        }
    }
}

fn unroll_partly(mut graph: Graph, analyses: LoopAnalyses) {
    let Some((loops, contents)) = counted_loops(&mut graph, &analyses, u32::MAX) else { return };
    let limit = graph.budget(&PARTIAL_SIZE);
    for counted @ &Counted { shape, test, trips } in &loops {
        if trips <= MAX_COPIES && counted.write_out(&mut graph, &analyses, &contents, FULL_SIZE.default) {
            continue;
        }
        let fits = |factor| counted.size(&graph, &contents, factor).is_some_and(|size| size <= limit);
        let factor = [4, 3, 2].into_iter().find(|&factor| trips % factor == 0 && fits(factor));
        if factor.is_none() && trips > MAX_COPIES {
            let obstacle = match counted.size(&graph, &contents, 2).filter(|&size| size > limit) {
                Some(added) => Obstacle::Size { added, limit },
                None => Obstacle::Fact("no small factor divides its number of trips"),
            };
            shape.missed(&graph, "unrolled", obstacle);
        }
        if let Some(factor) = factor.filter(|_| graph.allows(PARTLY)) {
            let region = Region::new(&graph, &analyses.cfg, &contents, shape.blocks());
            repeat(&mut graph, &analyses.dominators, shape, region, test, factor);
        }
    }
}

/// Unrolls a loop by a factor. Only the last copy of the body, which is the original, keeps the exit test.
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

/// Gives a Cond a constant condition. The dead edge is removed later, so that the loop analysis stays valid for this
/// pass.
pub(super) fn decide(graph: &mut Graph, cond: NodeId, outcome: bool) {
    let outcome = graph.boolean(outcome);
    graph.set_operand(cond, 0, outcome);
}
