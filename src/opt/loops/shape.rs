//! How a loop is entered, repeated and left, and how it counts.

use smallvec::SmallVec;

use crate::{
    analysis::{
        alias::Address,
        effects::effects_backwards,
        loops::{LoopIndex, Loops},
    },
    ir::{BlockIndex, Cfg, Graph, GraphView, Mode, NodeId, Obstacle, Op, Relation, values::evaluate::holds},
};

/// A reducible loop with one entry edge, which comes from a block that leads nowhere else.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    pub index: LoopIndex,
    pub header: NodeId,
    pub preheader: BlockIndex,
    /// The entry edge's position among the header's.
    pub entry: usize,
}

/// A Cond that leaves a loop on one of its edges.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub cond: NodeId,
    /// The outcome for which the loop goes on.
    pub stays_if: bool,
}

/// A header phi that moves by a constant on every trip: a basic induction variable.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub phi: NodeId,
    pub first: NodeId,
    /// The Add or Offset that makes the next value.
    pub next: NodeId,
    pub step: i128,
}

/// An exit test of the form `counter + ahead RELATION limit`. The loop continues while it holds.
#[derive(Clone, Copy, Debug)]
pub struct CountedTest {
    pub counter: Counter,
    pub ahead: i128,
    pub relation: Relation,
    pub limit: NodeId,
}

impl<'a> Shape<'a> {
    /// A loop's shape, if it has one.
    pub fn of(cfg: &'a Cfg, loops: &'a Loops, index: LoopIndex) -> Option<Shape<'a>> {
        let header = loops.header(index);
        let mut entries = cfg.predecessors(header).iter().enumerate().filter(|&(_, &source)| source < header);
        let (entry, &preheader) = entries.next()?;
        (entries.next().is_none() && loops.is_reducible(index) && cfg.successors(preheader).len() == 1)
            .then_some(Shape { cfg, loops, index, header: cfg.block(header), preheader, entry })
    }

    /// The shapes of the loops that have no others within them.
    pub fn leaves(cfg: &'a Cfg, loops: &'a Loops) -> impl Iterator<Item = Shape<'a>> {
        loops.indices().filter(|&index| loops.is_leaf(index)).filter_map(|index| Shape::of(cfg, loops, index))
    }

    /// Its blocks, the header first.
    pub fn blocks(self) -> &'a [BlockIndex] {
        self.loops.blocks(self.index)
    }

    /// Whether a block is in it.
    pub fn contains(self, block: BlockIndex) -> bool {
        self.loops.contains(self.index, block)
    }

    /// Whether a pinned or placed node is in it.
    pub fn holds(self, graph: &GraphView, node: NodeId) -> bool {
        self.cfg.find(graph.block(node)).is_some_and(|block| self.contains(block))
    }

    /// Whether a pinned node comes before it, rather than in it or after it.
    fn follows(self, graph: &GraphView, node: NodeId) -> bool {
        self.cfg.find(graph.block(node)).is_some_and(|block| block < self.blocks()[0])
    }

    /// The sources of its back edges.
    pub fn latches(self) -> impl Iterator<Item = BlockIndex> + Clone {
        self.cfg.predecessors(self.blocks()[0]).iter().copied().filter(move |&source| source != self.preheader)
    }

    /// The sources and targets of the edges that leave it.
    pub fn exits(self) -> impl Iterator<Item = (BlockIndex, BlockIndex)> + Clone {
        let edges = move |&block: &BlockIndex| self.cfg.successors(block).iter().map(move |&target| (block, target));
        self.blocks().iter().flat_map(edges).filter(move |&(_, target)| !self.contains(target))
    }

    /// Whether it has only one branch.
    pub fn is_straight(self) -> bool {
        self.blocks().iter().filter(|&&block| self.cfg.successors(block).len() > 1).count() == 1
    }

    /// The links of the memory chain within it, in no particular order.
    pub fn effects(self, graph: &'a GraphView) -> impl Iterator<Item = NodeId> {
        self.blocks().iter().flat_map(move |&block| effects_backwards(graph, self.cfg.block(block)))
    }

    /// Whether stores are its only effects.
    pub fn only_stores(self, graph: &GraphView) -> bool {
        self.effects(graph).all(|effect| graph.op(effect) == Op::STORE)
    }

    /// The test that ends a block, if there is one.
    pub fn test_in(self, graph: &GraphView, block: BlockIndex) -> Option<Test> {
        let cond = graph.terminator(self.cfg.block(block));
        let &[if_false, if_true] = self.cfg.successors(block) else { return None };
        let stays_if = self.contains(if_true);
        (graph.op(cond) == Op::COND && stays_if != self.contains(if_false)).then_some(Test { cond, stays_if })
    }

    /// The test that a latch follows, with nothing in between that has an effect.
    pub fn test_before(self, graph: &GraphView, latch: BlockIndex) -> Option<Test> {
        let &[source] = self.cfg.predecessors(latch) else { return None };
        let memory = |block| graph.memory_at_end(self.cfg.block(block));
        self.test_in(graph, source).filter(|_| memory(source) == memory(latch))
    }

    /// The test at the bottom of a loop with one latch.
    pub fn bottom_test(self, graph: &GraphView) -> Option<Test> {
        let mut latches = self.latches();
        self.test_before(graph, latches.next().filter(|_| latches.next().is_none())?)
    }

    /// Says that the loop was not `done`. It is named by a test that leaves it, which is on the line of its keyword.
    pub fn missed(self, graph: &GraphView, done: &'static str, obstacle: Obstacle) {
        if graph.reports_misses() {
            let test = self.bottom_test(graph).or_else(|| self.exits().find_map(|exit| self.test_in(graph, exit.0)));
            graph.missed(test.map_or(graph.terminator(self.header), |test| test.cond), done, obstacle);
        }
    }

    /// Its counters.
    pub fn counters(self, graph: &GraphView) -> SmallVec<[Counter; 4]> {
        graph.phis(self.header).filter_map(|phi| self.counter(graph, phi)).collect()
    }

    /// A node as a counter of this loop, if it is one.
    pub fn counter(self, graph: &GraphView, phi: NodeId) -> Option<Counter> {
        let is_narrow = graph.mode(phi).is_integer() && graph.mode(phi) != Mode::I128 || graph.mode(phi) == Mode::Ptr;
        if graph.op(phi) != Op::PHI || graph.block(phi) != self.header || !is_narrow {
            return None;
        }
        let next = self.next_value(graph, phi)?;
        let (base, step) = stepped(graph, next);
        (base == phi && step != 0).then_some(Counter { phi, first: graph.input(phi, self.entry), next, step })
    }

    /// What a phi of the header gets on the back edges, if all bring the same.
    pub fn next_value(self, graph: &GraphView, phi: NodeId) -> Option<NodeId> {
        let mut returning =
            graph.inputs(phi).enumerate().filter(|&(position, _)| position != self.entry).map(|it| it.1);
        returning.next().filter(|&next| returning.all(|other| other == next))
    }

    /// What a phi of the header grows by on each trip, if that is fixed.
    pub fn increment(self, graph: &GraphView, phi: NodeId) -> Option<NodeId> {
        let next =
            (graph.op(phi) == Op::PHI && graph.block(phi) == self.header).then(|| self.next_value(graph, phi))??;
        let step = graph.sum(next)?.other_than(phi)?;
        self.is_invariant(graph, step).then_some(step)
    }

    /// Gives a new phi of the header its inputs.
    pub fn fill(self, graph: &mut Graph, phi: NodeId, first: NodeId, next: NodeId) {
        for position in 0..graph.input_count(self.header) {
            graph.push_input(phi, if position == self.entry { first } else { next });
        }
    }

    /// Lets a loop with effects begin with another memory state, once code has been put before it.
    pub fn enter_with(self, graph: &mut Graph, old: NodeId, new: NodeId) {
        for phi in graph.phi_list(self.header) {
            if graph.input(phi, self.entry) == old {
                graph.set_input(phi, self.entry, new);
            }
        }
    }

    /// A test as a comparison of a counter, if it is one.
    pub fn counted(self, graph: &GraphView, test: Test) -> Option<CountedTest> {
        let (relation, operands) = graph.comparison(graph.operand(test.cond, 0))?;
        let relation = if test.stays_if { relation } else { relation.negated(graph.mode(operands.left)) };
        operands.both_orders().into_iter().zip([relation, relation.swapped()]).find_map(|(operands, relation)| {
            let (base, ahead) = stepped(graph, operands.left);
            Some(CountedTest { counter: self.counter(graph, base)?, ahead, relation, limit: operands.right })
        })
    }

    /// Whether a value exists before the loop begins. It looks through only a few floating nodes.
    pub fn is_invariant(self, graph: &GraphView, value: NodeId) -> bool {
        let (mut pending, mut budget): (SmallVec<[NodeId; 8]>, _) = (smallvec::smallvec![value], 0..32);
        while let Some(node) = pending.pop() {
            if !graph.is_pinned(graph.producer(node)) && budget.next().is_some() {
                pending.extend(graph.inputs(node));
            } else if !graph.is_pinned(graph.producer(node)) || !self.follows(graph, node) {
                return false;
            }
        }
        true
    }
}

/// A value as another plus a constant.
pub fn stepped(graph: &GraphView, value: NodeId) -> (NodeId, i128) {
    graph.sum(value).and_then(|sum| Some((sum.left, graph.signed_constant(sum.right)?))).unwrap_or((value, 0))
}

impl CountedTest {
    /// How often the test runs, if that is a constant and no more than `most`.
    pub fn trips(self, graph: &GraphView, most: u32) -> Option<u32> {
        let mode = graph.mode(self.limit);
        let (first, limit) = match (graph.signed_constant(self.counter.first), graph.signed_constant(self.limit)) {
            (Some(first), Some(limit)) => (first, limit),
            _ => {
                let distance = Address::of(graph, self.limit).past(Address::of(graph, self.counter.first))?;
                (self.relation.is_symmetric() && mode == Mode::Ptr).then_some((0, distance.into()))?
            }
        };
        let bits = |value: i128| value as u128 & mode.mask();
        let value_on = |trip: u32| first + self.ahead + i128::from(trip - 1) * self.counter.step;
        (1..=most).find(|&trip| !holds(self.relation, mode, bits(value_on(trip)), bits(limit)))
    }
}
