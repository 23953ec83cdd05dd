//! The reachable blocks and their edges, densely numbered in reverse postorder.

use std::ops::Range;

use bevy_ecs::resource::Resource;

use super::{Event, Graph, GraphView, Index, Lists, NodeId};

/// A reachable block's position in reverse postorder, which depends on structure alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockIndex(pub u32);

impl BlockIndex {
    /// The entry block.
    pub const ENTRY: BlockIndex = BlockIndex(0);
}

impl Index for BlockIndex {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// The control-flow graph as it was when this was computed.
#[derive(Resource, Clone, Debug, Default)]
pub struct Cfg {
    blocks: Vec<NodeId>,
    /// By node: a block's index, or that of an edge's source.
    indices: Vec<u32>,
    successors: Lists<BlockIndex, BlockIndex>,
    predecessors: Lists<BlockIndex, BlockIndex>,
    /// Each block's terminator and then its edges, block after block.
    exits: Vec<NodeId>,
    as_of: u64,
    search: Search,
}

const UNREACHED: u32 = u32::MAX;

/// The depth-first search, kept for its memory.
#[derive(Clone, Debug, Default)]
struct Search {
    /// Each block's edges, with their targets, are a run of these.
    edges: Vec<(NodeId, NodeId)>,
    finished: Vec<(NodeId, Range<usize>)>,
    /// A block, where its run starts, and what is left of it.
    stack: Vec<(NodeId, usize, Range<usize>)>,
}

impl Cfg {
    /// Finds the blocks that the entry reaches.
    pub fn new(graph: &GraphView) -> Cfg {
        let mut cfg = Cfg::default();
        cfg.update(graph);
        cfg
    }

    /// Matches the graph again, if a block or an edge has changed.
    pub fn update(&mut self, graph: &GraphView) {
        if self.is_current(graph) {
            return;
        }
        graph.announce(Event::BlockWalk);
        self.as_of = graph.control_edits();
        self.search(graph);
        let Search { edges, finished, .. } = &self.search;
        let indices = self.indices.as_mut_slice();
        self.blocks.clear();
        self.exits.clear();
        for (index, (block, run)) in finished.iter().rev().enumerate() {
            self.blocks.push(*block);
            indices[block.index()] = index as u32;
            self.exits.extend(graph.find_terminator(*block));
            for &(edge, _) in &edges[run.clone()] {
                indices[edge.index()] = index as u32;
                self.exits.push(edge);
            }
        }
        self.successors.clear();
        self.predecessors.clear();
        for (block, run) in finished.iter().rev() {
            self.successors.push(edges[run.clone()].iter().map(|(_, target)| BlockIndex(indices[target.index()])));
            let taken = |edge: &NodeId| indices[edge.index()] != UNREACHED && graph.target(*edge) == Some(*block);
            self.predecessors.push(graph.inputs(*block).filter(taken).map(|edge| BlockIndex(indices[edge.index()])));
        }
    }

    fn is_current(&self, graph: &GraphView) -> bool {
        self.as_of == graph.control_edits()
    }

    /// Finishes the blocks depth first.
    fn search(&mut self, graph: &GraphView) {
        let Search { edges, finished, stack } = &mut self.search;
        edges.clear();
        finished.clear();
        self.indices.clear();
        self.indices.resize(graph.id_count(), UNREACHED);
        let mut block = graph.entry();
        loop {
            self.indices[block.index()] = 0;
            let start = edges.len();
            graph.for_each_out_edge(block, |edge, target| edges.push((edge, target)));
            stack.push((block, start, start..edges.len()));
            block = loop {
                let Some((block, start, rest)) = stack.last_mut() else { return };
                match rest.by_ref().map(|edge| edges[edge].1).find(|next| self.indices[next.index()] == UNREACHED) {
                    Some(next) => break next,
                    None => finished.push((*block, *start..rest.end)),
                }
                stack.pop();
            };
        }
    }

    /// Matches the graph again, and drops the edges into its blocks that cannot be taken.
    pub fn prune(&mut self, graph: &mut Graph) {
        self.update(graph);
        super::prune::remove_dead_edges(graph, self);
        self.as_of = graph.control_edits();
    }

    /// Appends each block's terminator and edges, as they are now.
    pub(super) fn list_exits(&self, graph: &GraphView, list: &mut Vec<NodeId>) {
        if self.is_current(graph) {
            return list.extend_from_slice(&self.exits);
        }
        for &block in &self.blocks {
            list.push(graph.terminator(block));
            graph.for_each_out_edge(block, |edge, _| list.push(edge));
        }
    }

    /// The graph's count of control edits when this last matched it.
    pub(super) fn as_of(&self) -> u64 {
        self.as_of
    }

    /// The reachable blocks, in reverse postorder.
    #[inline]
    pub fn blocks(&self) -> &[NodeId] {
        &self.blocks
    }

    /// Every index, in order.
    pub fn indices(&self) -> impl DoubleEndedIterator<Item = BlockIndex> + ExactSizeIterator + Clone + use<> {
        (0..self.blocks.len() as u32).map(BlockIndex)
    }

    /// The block with this index.
    #[inline]
    pub fn block(&self, index: BlockIndex) -> NodeId {
        self.blocks[index.index()]
    }

    /// A block's index, if it is reachable.
    #[inline]
    pub fn find(&self, block: NodeId) -> Option<BlockIndex> {
        self.indices.get(block.index()).filter(|&&index| index != UNREACHED).map(|&index| BlockIndex(index))
    }

    /// The index of a reachable block.
    #[inline]
    pub fn index(&self, block: NodeId) -> BlockIndex {
        self.find(block).expect("the block is reachable")
    }

    /// The targets of a block's edges, as [`Graph::out_edges`] orders them.
    #[inline]
    pub fn successors(&self, index: BlockIndex) -> &[BlockIndex] {
        &self.successors[index]
    }

    /// The sources of a block's live edges, in order. Without Bads and unreachable code they match its inputs.
    #[inline]
    pub fn predecessors(&self, index: BlockIndex) -> &[BlockIndex] {
        &self.predecessors[index]
    }

    /// Whether an edge leads back to a block, which then heads a loop.
    #[inline]
    pub fn is_header(&self, index: BlockIndex) -> bool {
        self.predecessors(index).iter().any(|&source| source >= index)
    }

    /// The source of a block's `position`th edge, if that edge can be taken.
    #[inline]
    pub fn source(&self, graph: &GraphView, block: NodeId, position: usize) -> Option<BlockIndex> {
        let predecessors = self.predecessors(self.find(block)?);
        if predecessors.len() == graph.input_count(block) {
            return predecessors.get(position).copied();
        }
        self.find(graph.predecessor(block, position)?)
    }
}
