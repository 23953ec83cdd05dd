//! An outer loop's body as a sequence of parts, which every trip runs through.

use crate::{
    analysis::effects::{effects_backwards, is_simple_access},
    ir::{BlockIndex, Dominators, Graph, GraphView, NodeId, Op},
    opt::loops::{evolution::Evolutions, shape::Shape, trips::Bound},
};

const MAX_BLOCKS: usize = 32;
const MAX_STORES: usize = 8;

/// A loop whose number of trips can be computed before the nest.
pub struct Counted<'a> {
    pub shape: Shape<'a>,
    evolutions: Evolutions<'a>,
    bound: Bound,
}

/// An inner loop without branches, or the straight code before, between or after such loops.
#[derive(Default)]
pub struct Part<'a> {
    pub inner: Option<Counted<'a>>,
    /// Those that run on every trip of the part.
    blocks: Vec<BlockIndex>,
    /// In the order in which they run.
    pub stores: Vec<NodeId>,
}

pub struct Nest<'a> {
    pub outer: Shape<'a>,
    counted: Counted<'a>,
    /// They begin and end with straight code, and alternate.
    pub parts: Vec<Part<'a>>,
    /// The invariant conditions that lead past inner loops, each with the outcome that leads into them.
    pub guards: Vec<(NodeId, bool)>,
    /// The blocks on the way through the parts, each with the position of the edge that it is entered by.
    entries: Vec<(NodeId, usize)>,
    /// They count the trips of all the nest's loops.
    pub evolutions: Evolutions<'a>,
}

impl<'a> Counted<'a> {
    fn of(graph: &GraphView, shape: Shape<'a>, outer: Shape) -> Option<Counted<'a>> {
        let test = shape.bottom_test(graph).filter(|test| graph.loop_hints(test.cond).is_empty())?;
        let (counted, mut evolutions) = (shape.counted(graph, test)?, Evolutions::new(shape));
        let is_rectangular = [counted.counter.first, counted.limit].iter().all(|&it| outer.is_invariant(graph, it));
        (is_rectangular && shape.exits().count() == 1).then_some(())?;
        let bound = Bound::of(graph, &mut evolutions, test).filter(Bound::is_exact)?;
        Some(Counted { shape, evolutions, bound })
    }

    /// Builds the `i64` number of its last trip.
    pub fn build_last_trip(&self, graph: &mut Graph) -> NodeId {
        self.bound.build_passes(graph, &self.evolutions)
    }
}

impl<'a> Nest<'a> {
    /// A loop as a nest, if its only effects are plain stores, and its only branches are exit tests and guards.
    pub fn of(graph: &GraphView, dominators: &Dominators, outer: Shape<'a>) -> Option<Nest<'a>> {
        let Shape { cfg, loops, .. } = Some(outer).filter(|outer| outer.blocks().len() <= MAX_BLOCKS)?;
        let counted = Counted::of(graph, outer, outer)?;
        let leads_to_loop = |block| {
            let is_inner_header = |&&it: &&BlockIndex| loops.headed_by(it).is_some();
            outer.blocks()[1..].iter().filter(is_inner_header).any(|&header| dominators.dominates(block, header))
        };
        let (mut parts, mut guards, mut entries) = (vec![Part::default()], Vec::new(), Vec::new());
        let mut block = outer.blocks()[0];
        loop {
            parts.last_mut()?.add(graph, outer, block)?;
            let terminator = graph.terminator(cfg.block(block));
            let (mut source, mut target) = match (graph.op(terminator), cfg.successors(block)) {
                _ if terminator == counted.bound.test.cond => break,
                (Op::JMP, &[next]) => (block, next),
                (Op::COND, &[if_false, if_true]) if leads_to_loop(if_false) != leads_to_loop(if_true) => {
                    let condition = Some(graph.operand(terminator, 0)).filter(|&it| outer.is_invariant(graph, it))?;
                    guards.push((condition, leads_to_loop(if_true)));
                    (block, if leads_to_loop(if_true) { if_true } else { if_false })
                }
                _ => return None,
            };
            if let Some(index) = loops.headed_by(target) {
                let inner = Shape::of(cfg, loops, index).filter(|_| loops.is_leaf(index))?;
                parts.extend([Part::of_loop(graph, inner, outer)?, Part::default()]);
                (source, target) = inner.exits().next()?;
            }
            entries.push((cfg.block(target), cfg.predecessors(target).iter().position(|&it| it == source)?));
            block = Some(target).filter(|&target| loops.innermost(target) == Some(outer.index))?;
        }
        let evolutions = Evolutions::of_nest(outer, parts.iter().filter_map(|it| Some(it.inner.as_ref()?.shape)));
        Some(Nest { outer, counted, parts, guards, entries, evolutions })
    }

    /// Builds the `i64` number of the outer loop's last trip.
    pub fn build_last_trip(&self, graph: &mut Graph) -> NodeId {
        self.counted.build_last_trip(graph)
    }

    /// The position of the part that a pinned node is in, unless it is on a back edge or past a guard.
    pub fn part_of(&self, graph: &GraphView, node: NodeId) -> Option<usize> {
        let block = self.outer.cfg.find(graph.block(node))?;
        self.parts.iter().position(|part| part.blocks.contains(&block))
    }

    /// What a value or a memory state is if all guards lead into their loops.
    pub fn past_guards(&self, graph: &GraphView, mut node: NodeId) -> NodeId {
        while graph.op(node) == Op::PHI
            && let Some(&(_, position)) = self.entries.iter().find(|entry| entry.0 == graph.block(node))
        {
            node = graph.input(node, position);
        }
        node
    }

    /// The loop that a phi heads.
    pub fn loop_of(&self, graph: &GraphView, phi: NodeId) -> Option<Shape<'a>> {
        let inner = self.parts.iter().filter_map(|part| Some(part.inner.as_ref()?.shape));
        inner.chain([self.outer]).find(|shape| graph.op(phi) == Op::PHI && shape.header == graph.block(phi))
    }
}

impl<'a> Part<'a> {
    fn of_loop(graph: &GraphView, shape: Shape<'a>, outer: Shape) -> Option<Part<'a>> {
        let mut part = Part { inner: Some(Counted::of(graph, shape, outer)?), ..Part::default() };
        let latch = shape.latches().next().filter(|_| shape.is_straight())?;
        shape.blocks().iter().filter(|&&block| block != latch).try_for_each(|&block| part.add(graph, outer, block))?;
        Some(part)
    }

    fn add(&mut self, graph: &GraphView, outer: Shape, block: BlockIndex) -> Option<()> {
        let first = self.stores.len();
        self.blocks.push(block);
        self.stores.extend(effects_backwards(graph, outer.cfg.block(block)).take(MAX_STORES + 1));
        self.stores[first..].reverse();
        let is_plain = |&effect: &NodeId| graph.op(effect) == Op::STORE && is_simple_access(graph, effect);
        (self.stores.len() <= MAX_STORES && self.stores.iter().all(is_plain)).then_some(())
    }
}
