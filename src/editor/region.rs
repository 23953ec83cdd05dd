//! Copies a set of blocks that is entered through its first, and repairs SSA form afterwards.
//!
//! The graph must be placed, and keep use lists.

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::ir::{
    BlockIndex, Cfg, Dominators, Expectation, Graph, GraphView, Lists, Mode, NodeId, Op, OpFlags, Rank, Ssa,
};

/// For each block, its nodes other than phis and Projs, each after its inputs.
pub type Contents = Lists<BlockIndex, NodeId>;

/// Lists the nodes of a placed graph.
pub fn contents(graph: &mut Graph, cfg: &Cfg) -> Contents {
    let live = graph.live_nodes_dropping_phis(cfg);
    let is_listed = |&node: &NodeId| {
        !matches!(graph.op(node), Op::PHI | Op::PROJ | Op::END) && !graph.has(node, OpFlags::CONSTLIKE)
    };
    let placed: Vec<_> = live.into_iter().filter(is_listed).map(|node| (cfg.index(graph.block(node)), node)).collect();
    Lists::group(cfg.blocks().len(), placed.iter().copied())
}

/// About how many instructions some blocks take, if they can be copied at all.
pub fn size(graph: &GraphView, contents: &Contents, blocks: &[BlockIndex]) -> Option<u32> {
    let instructions = |&node: &NodeId| match graph.op(node) {
        Op::IJMP | Op::TRY | Op::ASM | Op::ASM_GOTO | Op::SET_JUMP | Op::ALLOCA | Op::KEEP => None,
        Op::CALL if graph.attr(node).call_attributes().contains(crate::ir::Attributes::RETURNS_TWICE) => None,
        Op::JMP | Op::CONFIRM | Op::LIFE_START | Op::LIFE_END | Op::OFFSET | Op::FREEZE => Some(0),
        Op::CALL | Op::SWITCH => Some(10),
        Op::COPY_B | Op::FILL => Some(4),
        _ => Some(1),
    };
    blocks.iter().flat_map(|&block| &contents[block]).map(instructions).sum()
}

/// Blocks in reverse postorder, with their nodes.
pub struct Region {
    blocks: Vec<NodeId>,
    /// Phis first, and then every node after its inputs.
    nodes: Vec<NodeId>,
    /// The position of each of `nodes` in source order.
    order: Vec<u32>,
    /// The edges that lead elsewhere or back to the first block, each with what it brings to its target's phis.
    leaving: Vec<Leaving>,
    copies: Vec<Copy>,
    rank: Rank,
    /// How many inputs End had before `detach` held any, which `repair` releases.
    kept: usize,
}

struct Leaving {
    edge: NodeId,
    target: NodeId,
    values: SmallVec<[NodeId; 4]>,
}

/// For each node of a region, its twin. Other nodes stand for themselves.
struct Copy(HashMap<NodeId, NodeId>);

impl Copy {
    fn of(&self, node: NodeId) -> NodeId {
        self.0.get(&node).copied().unwrap_or(node)
    }
}

/// The original, or one of the copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Original,
    Copy(usize),
}

impl Region {
    /// The region of these blocks.
    pub fn new(graph: &GraphView, cfg: &Cfg, contents: &Contents, indices: &[BlockIndex]) -> Region {
        let blocks: Vec<NodeId> = indices.iter().map(|&index| cfg.block(index)).collect();
        let mut nodes: Vec<NodeId> = blocks.iter().flat_map(|&block| graph.phis(block)).collect();
        let first_other = nodes.len();
        for &node in indices.iter().flat_map(|&index| &contents[index]) {
            nodes.push(node);
            let first_proj = nodes.len();
            nodes.extend((graph.mode(node) == Mode::Tuple).then(|| graph.projs(node)).into_iter().flatten());
            nodes[first_proj..].sort_unstable_by_key(|&proj| graph.proj_number(proj));
        }
        let mut by_rank: Vec<usize> = (0..nodes.len()).collect();
        by_rank.sort_by_key(|&position| graph.rank(nodes[position]));
        let mut order = vec![0; nodes.len()];
        by_rank.into_iter().zip(0..).for_each(|(position, place)| order[position] = place);
        let pinned = nodes[first_other..].iter().filter(|&&node| graph.op(node) != Op::PROJ && graph.is_pinned(node));
        let rank = pinned.map(|&node| graph.rank(node)).min().unwrap_or_default();
        let inner: HashSet<NodeId> = blocks[1..].iter().copied().collect();
        let leaving = blocks.iter().flat_map(|&block| graph.out_edges(block)).filter_map(|edge| {
            let target = graph.target(edge).filter(|target| !inner.contains(target))?;
            Some(Leaving { edge, target, values: values_on(graph, edge) })
        });
        Region {
            leaving: leaving.collect(),
            blocks,
            nodes,
            order,
            copies: Vec::new(),
            rank,
            kept: graph.input_count(graph.end()),
        }
    }

    /// A node's twin in one version.
    pub fn twin(&self, version: Version, node: NodeId) -> NodeId {
        match version {
            Version::Original => node,
            Version::Copy(index) => self.copies[index].of(node),
        }
    }

    /// Adds a copy that nothing enters yet. Its edges lead where the original's do, but for those back to the start.
    pub fn copy(&mut self, graph: &mut Graph) -> Version {
        let mut copy = Copy(HashMap::with_capacity(self.blocks.len() + self.nodes.len()));
        for &block in &self.blocks {
            graph.move_to(block);
            copy.0.insert(block, graph.new_block(&[]));
        }
        let ranks_before = (self.copies.len() * self.nodes.len()) as u32;
        for (&node, &place) in self.nodes.iter().zip(&self.order) {
            let is_phi = graph.op(node) == Op::PHI;
            let inputs: SmallVec<[_; 4]> = graph.inputs(node).filter(|_| !is_phi).map(|input| copy.of(input)).collect();
            graph.move_to(node);
            (graph.cursor.block, graph.cursor.rank) =
                (copy.of(graph.block(node)), self.rank.within(ranks_before + place));
            copy.0.insert(node, graph.create(graph.describe(node, &inputs)));
        }
        for &block in &self.blocks[1..] {
            for node in graph.phi_list(block).into_iter().chain([block]) {
                graph.input_list(node).into_iter().for_each(|input| graph.push_input(copy.of(node), copy.of(input)));
            }
        }
        for leaving in self.leaving.iter().filter(|leaving| leaving.target != self.blocks[0]) {
            let mut values = leaving.values.iter().map(|&value| copy.of(value));
            graph.add_edge_to(leaving.target, copy.of(leaving.edge), |_, _| {
                values.next().expect("each phi has a value")
            });
        }
        self.copies.push(copy);
        Version::Copy(self.copies.len() - 1)
    }

    /// Adds a copy that runs in the original's place if a condition holds. The edge at position `entry` of the first
    /// block, which must be a Jmp, becomes the branch between them.
    pub fn version(&mut self, graph: &mut Graph, entry: usize, condition: NodeId, expectation: Expectation) -> Version {
        let copy = self.copy(graph);
        self.continue_in(graph, copy, copy);
        let (jump, values) = self.detach(graph, |position| position == entry).swap_remove(0);
        graph.move_to(jump);
        let (if_true, if_false) = graph.branch(graph.input(jump, 0), condition, expectation);
        self.enter(graph, copy, if_true, &values);
        self.enter(graph, Version::Original, if_false, &values);
        copy
    }

    /// Takes edges off the first block, and returns what they brought to its phis.
    pub fn detach(&self, graph: &mut Graph, is_chosen: impl Fn(usize) -> bool) -> Vec<(NodeId, SmallVec<[NodeId; 4]>)> {
        let edges = graph.inputs(self.blocks[0]).enumerate().filter(|&(position, _)| is_chosen(position));
        let detached: Vec<_> = edges.map(|(_, edge)| (edge, values_on(graph, edge))).collect();
        graph.hold(detached.iter().flat_map(|(_, values)| values).copied());
        graph.retain_edges(self.blocks[0], |position| !is_chosen(position));
        detached
    }

    /// Lets an edge enter a version, with values for the phis of the original's first block.
    pub fn enter(&self, graph: &mut Graph, version: Version, edge: NodeId, values: &[NodeId]) {
        for (phi, &value) in graph.phi_list(self.blocks[0]).into_iter().zip(values) {
            graph.push_input(self.twin(version, phi), value);
        }
        graph.push_input(self.twin(version, self.blocks[0]), edge);
    }

    /// The edges of a version that stand for those back to the start, each with what it brings to the phis there.
    pub fn back_edges(&self, version: Version) -> impl Iterator<Item = (NodeId, SmallVec<[NodeId; 4]>)> {
        self.leaving.iter().filter(|leaving| leaving.target == self.blocks[0]).map(move |back| {
            (self.twin(version, back.edge), back.values.iter().map(|&value| self.twin(version, value)).collect())
        })
    }

    /// Leads the back edges of one version to the start of another, or of itself.
    pub fn continue_in(&self, graph: &mut Graph, from: Version, to: Version) {
        self.back_edges(from).for_each(|(edge, values)| self.enter(graph, to, edge, &values));
    }

    /// Puts the original's nodes after a rank, in the order that they had.
    pub fn rank_after(&self, graph: &mut Graph, rank: Rank) {
        self.nodes.iter().zip(&self.order).for_each(|(&node, &place)| graph.set_rank(node, rank.within(place + 1)));
    }

    /// Puts the original's nodes after those of the copies.
    pub fn rank_last(&self, graph: &mut Graph) {
        self.rank_after(graph, self.rank.within((self.copies.len() * self.nodes.len()) as u32));
    }

    /// Gives each use beyond the region the value of whichever version has run last. The analyses are those from
    /// before any copying.
    pub fn repair(&self, graph: &mut Graph, cfg: &Cfg, dominators: &Dominators) {
        // A use that one way out dominates gets what leaves by it, with no search through the blocks in between.
        let targets = self.leaving.iter().map(|leaving| leaving.target).filter(|&target| target != self.blocks[0]);
        let ways_out: SmallVec<[BlockIndex; 4]> = targets.take(4).map(|target| cfg.index(target)).collect();
        let source = |block| {
            let way_out = |index| ways_out.iter().find(|&&way_out| dominators.dominates(way_out, index));
            cfg.find(block).and_then(way_out).map_or(block, |&way_out| cfg.block(way_out))
        };
        let versions = || (0..self.copies.len()).map(Version::Copy).chain([Version::Original]);
        let inside: HashSet<NodeId> =
            versions().flat_map(|version| self.blocks.iter().map(move |&block| self.twin(version, block))).collect();
        let (mut ssa, mut rewrites) = (Ssa::default(), Vec::new());
        let is_copied = |node| self.copies.first().is_some_and(|copy| copy.0.contains_key(&node));
        let (assignments, mut variables) =
            (graph.copied_assignments(if self.copies.is_empty() { &[] } else { &self.nodes }), HashMap::new());
        for &node in self.nodes.iter().filter(|&&node| !matches!(graph.mode(node), Mode::Control | Mode::Tuple)) {
            let uses = graph.uses(node).filter_map(|used| Some((used, graph.block_of_use(used)?)));
            let mut variable = None;
            for (used, block) in uses.filter(|(_, block)| !inside.contains(block)) {
                rewrites.push((used, block, *variable.get_or_insert_with(|| ssa.variable(graph.mode(node)))));
            }
            variables.extend(variable.filter(|_| !graph.assignments().is_empty()).map(|variable| (node, variable)));
            for (variable, twin) in
                variable.into_iter().flat_map(|it| versions().map(move |v| (it, self.twin(v, node))))
            {
                ssa.write(variable, graph.block(twin), twin);
            }
        }
        for (used, block, variable) in rewrites {
            let value = ssa.read(graph, variable, source(block));
            graph.set_input(used.user, used.position, value);
        }
        let stand_in = |block| if inside.contains(&block) { block } else { source(block) };
        graph.repair_assignments(assignments, stand_in, |graph, block, value| {
            match (inside.contains(&block), is_copied(value)) {
                (true, true) => versions()
                    .find(|&version| self.blocks.iter().any(|&own| self.twin(version, own) == block))
                    .map(|version| self.twin(version, value)),
                (true, false) => None,
                (false, true) => ssa.known_value(graph, *variables.get(&value)?, block),
                (false, false) => Some(value),
            }
        });
        ssa.finish(graph);
        graph.release(self.kept);
    }
}

/// What an edge brings to its target's phis.
fn values_on(graph: &GraphView, edge: NodeId) -> SmallVec<[NodeId; 4]> {
    let (target, position) = graph.target(edge).zip(graph.edge_position(edge)).expect("the edge enters a block");
    graph.phis(target).map(|phi| graph.input(phi, position)).collect()
}
