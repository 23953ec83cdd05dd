//! The reachable blocks and their edges, densely numbered in reverse postorder.

use bevy_ecs::resource::Resource;

use super::{Event, Graph, Index, Lists, NodeId, NodeMap};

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
    indices: NodeMap<Option<BlockIndex>>,
    successors: Lists<BlockIndex, BlockIndex>,
    predecessors: Lists<BlockIndex, BlockIndex>,
    /// The graph's count of control edits when this last matched it.
    as_of: u64,
}

impl Cfg {
    /// Finds the blocks that the entry reaches.
    pub fn new(graph: &Graph) -> Cfg {
        graph.announce(Event::BlockWalk);
        let mut indices = NodeMap::filled(graph.id_count(), None);
        // Each block's targets are a run of `targets`; a frame holds where its run starts and how far it has got.
        let (mut targets, mut finished, mut stack) = (Vec::new(), Vec::new(), Vec::new());
        let mut discovered = Some(graph.entry());
        loop {
            if let Some(block) = discovered.take() {
                indices[block] = Some(BlockIndex::ENTRY);
                let start = targets.len();
                targets.extend(graph.out_edges(block).iter().filter_map(|&edge| graph.target(edge)));
                stack.push((block, start, start..targets.len()));
            }
            let Some((block, start, rest)) = stack.last_mut() else { break };
            if let Some(next) = rest.next() {
                discovered = Some(targets[next]).filter(|&target| indices[target].is_none());
            } else {
                finished.push((*block, *start..rest.end));
                stack.pop();
            }
        }
        finished.reverse();
        for (index, (block, _)) in finished.iter().enumerate() {
            indices[*block] = Some(BlockIndex(index as u32));
        }
        let (mut successors, mut predecessors) = (Lists::default(), Lists::default());
        for (block, run) in &finished {
            successors.push(targets[run.clone()].iter().filter_map(|&target| indices[target]));
            let sources = (0..graph.input_count(*block)).filter_map(|position| graph.predecessor(*block, position));
            predecessors.push(sources.filter_map(|source| indices[source]));
        }
        let blocks = finished.into_iter().map(|(block, _)| block).collect();
        Cfg { blocks, indices, successors, predecessors, as_of: graph.control_edits() }
    }

    /// Finds the blocks that the entry reaches, and drops the edges into them that cannot be taken.
    pub fn pruning(graph: &mut Graph) -> Cfg {
        let cfg = Cfg::new(graph);
        super::remove_unreachable(graph, &cfg);
        super::remove_bads(graph, &cfg);
        Cfg { as_of: graph.control_edits(), ..cfg }
    }

    /// Whether no block or edge has changed since this was computed.
    pub fn is_current(&self, graph: &Graph) -> bool {
        self.as_of == graph.control_edits()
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
        self.indices[block]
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

    /// The source of a block's `position`th edge, if that edge can be taken.
    #[inline]
    pub fn source(&self, graph: &Graph, block: NodeId, position: usize) -> Option<BlockIndex> {
        let predecessors = self.predecessors(self.find(block)?);
        if predecessors.len() == graph.input_count(block) {
            return predecessors.get(position).copied();
        }
        self.find(graph.predecessor(block, position)?)
    }
}
