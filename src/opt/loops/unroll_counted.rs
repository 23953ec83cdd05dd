//! Unrolls small innermost loops whose number of trips is only known when they are entered.
//!
//! A loop of several copies of the body, with one test, goes in front of the original, which makes the last few trips.

use super::{
    LOOPS,
    evolution::{Evolutions, as_integer, multiple},
    may_loop,
    shape::{Counter, Shape},
    trips::Bound,
    unroll::decide,
};
use crate::{
    editor::region::{Contents, Region, Version, contents, size},
    ir::{
        Attributes, Conversion, Expectation, Graph, GraphView, Level, LoopHints, Mode, NodeId, Op, Pass, PassOption,
        Reason, Relation, RewriteKind, system,
    },
    opt::place::LoopAnalyses,
};

/// It grows a loop up to five times, so it takes only those that are likely to make many trips.
pub const UNROLL_COUNTED: Pass =
    Pass::new("unroll-counted", "Repeats the bodies of small loops whose trips are counted at run time", || {
        system(unroll_counted)
    })
    .costly()
    .requires(LOOPS)
    .may_need_placement()
    .options(&[SIZE])
    .only_if(|graph| may_loop(graph) && !graph.header().attributes.contains(Attributes::OPTIMIZE_SIZE));

const SIZE: PassOption =
    PassOption { name: "size", default: 32, summary: "How many instructions a loop's body may grow to" };

const UNROLLING: Reason = Reason::new("unroll-counted", RewriteKind::Loop);

/// The limit for a loop that the source wants unrolled.
const DEMANDED_SIZE: i64 = 512;
/// A profile must show at least so many trips for each time that the loop is entered.
const FEWEST_TRIPS: f32 = 12.0;

struct Counted<'a> {
    shape: Shape<'a>,
    evolutions: Evolutions<'a>,
    bound: Bound,
    counter: Counter,
    is_demanded: bool,
}

fn unroll_counted(mut graph: Graph, analyses: LoopAnalyses) {
    let shapes = Shape::leaves(&analyses.cfg, &analyses.loops);
    let loops = Vec::from_iter(shapes.filter_map(|shape| Counted::of(&graph, &analyses, shape)));
    if loops.is_empty() || !graph.ask_for_placement() {
        return;
    }
    let contents = contents(&mut graph, &analyses.cfg);
    graph.build_use_lists(&analyses.cfg);
    // A count may read what an earlier loop leaves, so it is built while that value is still the only one.
    for counted in loops.iter().rev() {
        if let Some(factor) = counted.factor(&graph, &contents).filter(|_| graph.allows(UNROLLING)) {
            counted.unroll(&mut graph, &analyses, &contents, factor);
        }
    }
}

/// Whether a loop stores or carries floating-point numbers. Such loops mostly walk through long arrays.
fn computes_floats(graph: &GraphView, shape: Shape) -> bool {
    let stored = shape.effects(graph).filter_map(|effect| Some(graph.binary(effect, Op::STORE)?.right));
    stored.chain(graph.phis(shape.header)).any(|value| matches!(graph.mode(value).lane(), Mode::F32 | Mode::F64))
}

impl<'a> Counted<'a> {
    fn of(graph: &GraphView, analyses: &LoopAnalyses, shape: Shape<'a>) -> Option<Counted<'a>> {
        let test = shape.bottom_test(graph)?;
        let hints = graph.loop_hints(test.cond);
        let [entries, trips] = [shape.preheader, shape.blocks()[0]].map(|block| analyses.frequencies.block(block));
        let is_wanted = match graph.header().heat {
            Some(heat) => heat.is_hot(trips) && trips >= FEWEST_TRIPS * entries,
            None => trips >= 1.0 && (graph.level() == Level::O3 || computes_floats(graph, shape)),
        };
        let is_plain = || shape.is_straight() && shape.only_stores(graph);
        let is_demanded = hints.contains(LoopHints::UNROLL);
        (!hints.intersects(LoopHints::NO_UNROLL | LoopHints::FEW_TRIPS) && (is_demanded || is_wanted && is_plain()))
            .then_some(())?;
        let (counter, mut evolutions) = (shape.counted(graph, test)?.counter, Evolutions::new(shape));
        let bound =
            Bound::of(graph, &mut evolutions, test).filter(|it| it.is_exact() && it.constant_passes().is_none())?;
        Some(Counted { shape, evolutions, bound, counter, is_demanded })
    }

    /// How many copies fit. The vectorizer has already chosen that for its own loops.
    fn factor(&self, graph: &GraphView, contents: &Contents) -> Option<u32> {
        let blocks = self.shape.blocks();
        let has_vectors = blocks.iter().flat_map(|&block| &contents[block]).any(|&node| graph.mode(node).is_vector());
        let size = size(graph, contents, blocks).filter(|_| self.is_demanded || !has_vectors)?;
        let limit = if self.is_demanded { DEMANDED_SIZE } else { graph.option(&SIZE) };
        [4, 2].into_iter().find(|&factor| i64::from(size * factor) <= limit)
    }

    fn unroll(&self, graph: &mut Graph, analyses: &LoopAnalyses, contents: &Contents, factor: u32) {
        let (shape, test) = (self.shape, self.bound.test);
        let mut region = Region::new(graph, shape.cfg, contents, shape.blocks());
        let copies = Vec::from_iter((0..factor).map(|_| region.copy(graph)));
        let (jump, firsts) = region.detach(graph, |position| position == shape.entry).swap_remove(0);
        copies.windows(2).for_each(|pair| region.continue_in(graph, pair[0], pair[1]));

        // The conditions may read invariants that were placed in the loop, so they come after the repair.
        graph.move_to(jump);
        let (before, later) = (graph.input(jump, 0), graph.boolean(true));
        let (enters, skips) = graph.branch(before, later, Expectation::Unknown);
        region.enter(graph, copies[0], enters, &firsts);

        let last = copies[copies.len() - 1];
        let (back, nexts) = region.back_edges(last).next().expect("the loop has a latch");
        graph.move_to(region.twin(last, test.cond));
        graph.cursor.block = graph.new_block(&[back]);
        let after = graph.input(back, 0);
        let (again, done) = graph.branch(after, later, Expectation::Unknown);
        region.enter(graph, copies[0], again, &nexts);

        let join = graph.new_block(&[skips, done]);
        graph.cursor.block = join;
        let pairs = Vec::from_iter(firsts.into_iter().zip(nexts));
        let values = Vec::from_iter(pairs.iter().map(|&(first, next)| graph.phi_of(join, &[first, next])));
        let jump = graph.jump(pairs.iter().position(|&pair| pair == (before, after)).map_or(before, |it| values[it]));
        region.enter(graph, Version::Original, jump, &values);

        region.rank_last(graph);
        region.repair(graph, shape.cfg, &analyses.dominators);
        copies.iter().for_each(|&copy| decide(graph, region.twin(copy, test.cond), test.stays_if));
        graph.add_loop_hints(test.cond, LoopHints::FEW_TRIPS);
        let conds = [enters, again].map(|edge| graph.producer(edge));
        self.fill_in_conditions(graph, conds, region.twin(last, self.counter.next), factor);
    }

    /// Lets the copies be entered if they have a round to make, and go on until `next` has got past the last round.
    fn fill_in_conditions(&self, graph: &mut Graph, [entry, bottom]: [NodeId; 2], next: NodeId, factor: u32) {
        graph.move_to(entry);
        let (mode, passes) = (graph.mode(next), self.bound.build_passes(graph, &self.evolutions));
        // Another exit may be taken before a test whose limit is poison.
        let passes = if self.shape.exits().count() > 1 { graph.apply(Op::FREEZE, passes) } else { passes };
        let fewest = graph.constant(Mode::I64, factor.into());
        let has_round = graph.compare(Relation::ABOVE_EQUAL, passes, fewest);
        graph.set_operand(entry, 0, has_round);

        let trips = graph.combine_with(Op::AND, passes, !u128::from(factor - 1));
        let trips = graph.convert(Conversion::Truncate, trips, as_integer(mode));
        let distance = multiple(graph, trips, self.counter.step as i64);
        let end = graph.combine(if mode == Mode::Ptr { Op::OFFSET } else { Op::ADD }, self.counter.first, distance);
        graph.move_to(bottom);
        let goes_on = graph.compare(Relation::NOT_EQUAL, next, end);
        graph.set_operand(bottom, 0, goes_on);
    }
}
