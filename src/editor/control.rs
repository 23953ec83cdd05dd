//! Adding blocks and branches: at an insertion point, or as a second version of a region.

use hashbrown::HashSet;

use super::{
    Editor, plugin_rule,
    region::{self, Region, Version},
};
use crate::ir::{
    BlockIndex, Cfg, Dominators, Expectation, Mode, NewNode, NodeId as Node, Op, OpFlags, Placement, State,
    earliest_places,
};

/// The copy that [`Editor::clone_region`] made.
pub struct Clones(Region, Version);

impl Clones {
    /// The copy of a node or block of the region. Any other node stands for itself.
    pub fn of(&self, node: Node) -> Node {
        self.0.twin(self.1, node)
    }
}

impl Editor<'_> {
    /// Ends the block at the insertion point, and goes on in a new one that holds the rest. Returns that block.
    pub fn split_block(&mut self) -> Node {
        let Some((memory, rest, next)) = self.cut() else { return self.graph.entry() };
        let edge = self.graph.jump(memory);
        self.graph.push_input(rest, edge);
        self.go_before(next);
        rest
    }

    /// Inserts what `then` makes, to run only if a `Bool` is true.
    pub fn if_then(&mut self, condition: Node, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| {});
    }

    /// Inserts two alternatives. Their values are not there afterwards, unless they [set](Editor::set) a variable.
    pub fn if_else(&mut self, condition: Node, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        self.branch(condition, Expectation::Unknown, then, otherwise);
    }

    /// Says that control never gets to the insertion point, as after a call of `abort`.
    pub fn unreachable(&mut self) {
        if let Some((memory, _, next)) = self.cut() {
            self.graph.create(NewNode::new(Op::UNREACHABLE, Mode::Control, &[memory]));
            self.go_before(next);
        }
    }

    /// Copies some blocks, and runs the copy in their place if a `Bool` is true when control gets there. Later uses of
    /// their values get phis.
    ///
    /// One edge must enter them, at the first. The result is `None` if bisection refuses, or if they hold what cannot be
    /// copied: an exception edge, a computed goto, assembly, `alloca` or `setjmp`. It takes time for the whole function.
    pub fn clone_region(&mut self, rule: &'static str, blocks: &[Node], condition: Node) -> Option<Clones> {
        let is_inserting = self.sequence.as_ref().is_some_and(|sequence| sequence.point.is_some());
        self.commit();
        let kept = self.graph.hold([condition]);
        let mut cfg = Cfg::default();
        cfg.prune(&mut self.graph);
        let clones = match entered_region(&cfg, blocks).filter(|_| !is_inserting) {
            Some((indices, entry)) => self.version(rule, &cfg, &indices, entry, condition),
            None => {
                self.refuse(rule, "a region is cloned outside `insert`, and is entered by one edge").then(|| None)?
            }
        };
        self.graph.release(kept);
        self.graph.set_placement(Placement::Floating);
        clones
    }

    pub(crate) fn branch(
        &mut self,
        condition: Node,
        expectation: Expectation,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let Some((memory, join, next)) = self.cut() else { return };
        let (if_true, if_false) = self.graph.branch(memory, self.graph.resolve(condition), expectation);
        let arms = [if_true, if_false].map(|edge| {
            self.graph.push_input(join, edge);
            let arm = self.graph.split_edge(join, self.graph.input_count(join) - 1);
            self.sequence().add_block(arm);
            arm
        });
        self.go_before(arms[0]);
        then(self);
        self.go_before(arms[1]);
        otherwise(self);
        self.go_before(next);
    }

    /// Moves all from the insertion point on to a new block that nothing enters. The cursor stays in the old block,
    /// which now needs a terminator. Returns memory for that, the new block, and the point within it.
    fn cut(&mut self) -> Option<(Node, Node, Node)> {
        let point = self.point()?;
        let (block, rest) = (self.graph.cursor.block, self.graph.new_block(&[]));
        let terminator = self.graph.terminator(block);
        let sequence = self.sequence.as_mut()?;
        sequence.split(block, point, rest);
        sequence.nodes(rest).chain([terminator]).for_each(|node| self.graph.set_block(node, rest));
        self.graph.set_state(self.graph.state() - State::CONTROL_FLOW);
        Some((self.graph.input(terminator, 0), rest, if point == block { rest } else { point }))
    }

    fn version(
        &mut self,
        rule: &'static str,
        cfg: &Cfg,
        blocks: &[BlockIndex],
        entry: usize,
        condition: Node,
    ) -> Option<Clones> {
        let (graph, dominators) = (&mut self.graph, Dominators::new(cfg));
        // So a floating node is in the region only if it needs a value from there.
        let live = graph.live_nodes(cfg);
        let places = earliest_places(graph, cfg, &dominators, &live);
        for node in live {
            if !graph.is_pinned(node) && graph.op(node) != Op::PROJ && !graph.has(node, OpFlags::CONSTLIKE) {
                graph.set_block(node, cfg.block(places[node]));
            }
        }
        graph.set_placement(Placement::Placed);
        let contents = region::contents(graph, cfg);
        region::size(graph, &contents, blocks).filter(|_| self.allows(plugin_rule(rule)))?;

        let (state, graph) = (self.graph.state(), &mut self.graph);
        graph.build_use_lists(cfg);
        graph.split_edge(cfg.block(blocks[0]), entry);
        let mut region = Region::new(graph, cfg, &contents, blocks);
        let copy = region.version(graph, entry, condition, Expectation::Unknown);
        region.repair(graph, cfg, &dominators);
        graph.set_state(state - State::CONTROL_FLOW);
        Some(Clones(region, copy))
    }
}

/// The blocks in reverse postorder, and the position of the edge that enters the first, if that is the only way in.
fn entered_region(cfg: &Cfg, blocks: &[Node]) -> Option<(Vec<BlockIndex>, usize)> {
    let inside: HashSet<BlockIndex> = blocks.iter().map(|&block| cfg.find(block)).collect::<Option<_>>()?;
    let mut indices = Vec::from_iter(inside.iter().copied());
    indices.sort_unstable();
    let mut entries = indices.iter().flat_map(|&block| {
        let sources = cfg.predecessors(block).iter().enumerate();
        sources.filter(|(_, source)| !inside.contains(*source)).map(move |(position, _)| (block, position))
    });
    let (first, position) = entries.next().filter(|_| entries.next().is_none())?;
    (first == indices[0] && cfg.block(first) == blocks[0]).then(|| (indices.clone(), position))
}
