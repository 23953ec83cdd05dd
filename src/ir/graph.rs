//! Reading a graph. Every node that these functions return has been looked through Ids.

use std::{cell::RefCell, ops::Deref};

use bevy_ecs::message::Messages;
use firn_schema::Origin;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::{
    Attr, DefUse, Detail, DetailId, Event, Facts, Gate, Header, Index, Mode, NodeFlags, NodeId, NodeMap, Op, OpFlags,
    OpInfo, OriginId, Rank, Register, Registry, Signature, State, Subscriptions, node::Traits, numbering::Values,
    rows::Rows, walk::LastWalk,
};

type Interned<T> = IndexSet<T, hashbrown::DefaultHashBuilder>;

/// The function that a worker holds, for reading. As a parameter of a system it marks an analysis.
pub struct GraphView<'w> {
    pub(super) nodes: Rows<'w>,
    pub(super) data: &'w mut GraphData,
    pub(super) shared: Box<Shared<'w>>,
    /// The ops and rules in force.
    pub registry: &'w Registry,
}

/// The same for building and changing nodes one by one. Whoever does so keeps memory, phis and edges in step, or has
/// the [editor](crate::editor) do that.
pub struct Graph<'w> {
    pub(super) view: GraphView<'w>,
    /// Where new nodes go.
    pub cursor: Cursor,
}

impl<'w> Deref for Graph<'w> {
    type Target = GraphView<'w>;

    #[inline(always)]
    fn deref(&self) -> &GraphView<'w> {
        &self.view
    }
}

/// The parts that change through a shared reference: caches, recorded queries and events. They are boxed, so that rustc
/// can treat the fields of a `&GraphView` as constant.
pub(super) struct Shared<'w> {
    pub facts: RefCell<&'w mut Facts>,
    pub events: RefCell<&'w mut Messages<Event>>,
    pub last_walk: RefCell<&'w mut LastWalk>,
}

/// The block, rank and source position that new nodes get.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    pub block: NodeId,
    pub rank: Rank,
    pub origin: Option<OriginId>,
}

impl Default for Cursor {
    fn default() -> Self {
        Cursor { block: NodeId::new(0), rank: Rank::default(), origin: None }
    }
}

/// How much a node's block says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// Only pinned nodes are where they run.
    #[default]
    Floating,
    /// Every node's block dominates its uses, and only nodes of one block are merged.
    Placed,
    /// The [`Schedule`] says which nodes run, and in what order; memory edges are gone.
    Scheduled,
}

/// The order of a scheduled graph.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Every reachable block, the entry first.
    pub blocks: Vec<NodeId>,
    /// Each block's nodes, its terminator last. Phis and Projs are not listed.
    pub nodes: NodeMap<Vec<NodeId>>,
}

/// Stays the same for as long as the graph's snapshot would.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Revision(u64, u64, u64, State);

/// What belongs to the graph as a whole.
#[derive(Default)]
pub(super) struct GraphData {
    pub len: usize,
    /// How many of the nodes came with the snapshot.
    pub thawed: usize,
    pub edges: Vec<NodeId>,
    /// Current while use lists are on.
    pub def_use: DefUse,
    pub details: Interned<Detail>,
    /// Each with the last assignment before it.
    pub origins: super::origins::Origins,
    pub assignments: super::assignments::AssignmentTable,
    pub values: Values,
    pub header: Header,
    pub start: Option<NodeId>,
    pub end: Option<NodeId>,
    pub state: State,
    pub placement: Placement,
    pub wants_placement: bool,
    pub schedule: Schedule,
    /// A bit for each op below 256, and one for each mode, that some node has had.
    pub seen_ops: [u64; 4],
    pub seen_modes: u64,
    pub seen_cycle: bool,
    pub edits: u64,
    pub control_edits: u64,
    /// Counts exchanges of commutative operands, which change nothing but the order of a walk.
    pub swaps: u64,
    /// Counts the edits that leave every edge alone.
    pub attribute_edits: u64,
    /// Counts the changes that a snapshot shows but that are no edits: of flags, ranks, registers and the header.
    pub retouches: u64,
    pub rule_depth: u32,
    pub gate: Gate,
    pub subscriptions: Subscriptions,
    pub failure: Option<String>,
    pub arrivals: super::extensions::Arrivals,
}

impl GraphData {
    /// Notes that there are nodes with these ops and these numbers of modes.
    #[inline(always)]
    pub fn note_kinds(&mut self, kinds: impl IntoIterator<Item = (Op, u8)>) {
        for (op, mode) in kinds {
            if let Some(word) = self.seen_ops.get_mut(usize::from(op.0 / 64)) {
                *word |= 1 << (op.0 % 64);
            }
            self.seen_modes |= 1 << mode;
        }
    }
}

impl<'w> GraphView<'w> {
    /// How many ids are in use, dead nodes included: the size for a [`NodeMap`].
    #[inline]
    pub fn id_count(&self) -> usize {
        self.data.len
    }

    /// The node that has taken this one's place, or the node itself.
    #[inline(always)]
    pub fn resolve(&self, mut node: NodeId) -> NodeId {
        while self.nodes.row(node).op == Op::ID {
            std::hint::cold_path();
            node = self.nodes.row(node).links.forward.expect("an Id stands for a node");
        }
        node
    }

    /// A node's op: Id if it has been replaced.
    #[inline(always)]
    pub fn op(&self, node: NodeId) -> Op {
        self.nodes.row(node).op
    }

    /// The row of a node's op.
    #[inline]
    pub fn info(&self, node: NodeId) -> &'w OpInfo {
        self.registry.info(self.op(node))
    }

    /// Whether a node's op has any of these flags.
    #[inline(always)]
    pub fn has(&self, node: NodeId, flags: OpFlags) -> bool {
        self.traits(node).has(flags)
    }

    #[inline(always)]
    fn traits(&self, node: NodeId) -> Traits {
        self.nodes.row(node).traits
    }

    /// The mode of a node's result.
    #[inline(always)]
    pub fn mode(&self, node: NodeId) -> Mode {
        self.nodes.row(node).mode.0
    }

    /// The facts about a node's result.
    #[inline]
    pub fn flags(&self, node: NodeId) -> NodeFlags {
        self.nodes.row(node).flags
    }

    /// A node's attributes.
    #[inline]
    pub fn attr(&self, node: NodeId) -> Attr {
        self.nodes.row(node).attr
    }

    /// A node's place in source order.
    #[inline]
    pub fn rank(&self, node: NodeId) -> Rank {
        self.nodes.row(node).rank
    }

    /// A node's source position.
    #[inline]
    pub fn origin(&self, node: NodeId) -> Option<OriginId> {
        self.nodes.row(node).origin.0
    }

    /// The register of a node's result, once it has one.
    #[inline]
    pub fn register(&self, node: NodeId) -> Option<Register> {
        self.nodes.row(node).register.0
    }

    /// The block of a node, which for a floating one means nothing unless the graph is placed. A Proj is in the block
    /// of its tuple, and a block in itself.
    #[inline(always)]
    pub fn block(&self, node: NodeId) -> NodeId {
        let owner = if self.op(node) == Op::PROJ { self.input(node, 0) } else { node };
        self.resolve(self.nodes.row(owner).block.0)
    }

    /// The number of a node's inputs, memory included.
    #[inline(always)]
    pub fn input_count(&self, node: NodeId) -> usize {
        self.nodes.row(node).inputs.len as usize
    }

    /// One input.
    #[inline(always)]
    pub fn input(&self, node: NodeId, position: usize) -> NodeId {
        let inputs = self.nodes.row(node).inputs;
        debug_assert!(position < inputs.len as usize, "{} has no input {position}", self.info(node).name);
        self.resolve(self.data.edges[inputs.start as usize + position])
    }

    /// All inputs, in order.
    #[inline(always)]
    pub fn inputs(&self, node: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + Clone {
        self.raw_inputs(node).iter().map(|&input| self.resolve(input))
    }

    /// The inputs, not looked through Ids.
    #[inline(always)]
    pub(super) fn raw_inputs(&self, node: NodeId) -> &[NodeId] {
        &self.data.edges[self.nodes.row(node).inputs.edges()]
    }

    /// A copy of the inputs, for use while the graph changes.
    #[inline]
    pub fn input_list(&self, node: NodeId) -> SmallVec<[NodeId; 6]> {
        let mut inputs = SmallVec::from_slice(self.raw_inputs(node));
        inputs.iter_mut().for_each(|input| *input = self.resolve(*input));
        inputs
    }

    /// One numeric operand: an input that is counted after memory.
    #[inline(always)]
    pub fn operand(&self, node: NodeId, index: usize) -> NodeId {
        self.input(node, usize::from(self.traits(node).takes_memory()) + index)
    }

    /// The inputs after memory.
    #[inline]
    pub fn operands(&self, node: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + Clone {
        let edges = self.raw_inputs(node).get(self.traits(node).takes_memory().into()..).unwrap_or_default();
        edges.iter().map(|&input| self.resolve(input))
    }

    /// The memory state that a node depends on, if it does.
    #[inline]
    pub fn memory(&self, node: NodeId) -> Option<NodeId> {
        self.traits(node).takes_memory().then(|| self.input(node, 0)).filter(|&memory| self.op(memory) != Op::NO_MEM)
    }

    /// Whether a node must stay in its block.
    #[inline(always)]
    pub fn is_pinned(&self, node: NodeId) -> bool {
        let traits = self.traits(node);
        traits.is_always_pinned() || traits.is_pinned_by_memory() && self.op(self.input(node, 0)) != Op::NO_MEM
    }

    /// Whether a node takes memory and yields only a value, as a load or a division does. It runs before the next
    /// link of its block's memory chain.
    #[inline]
    pub fn reads_only(&self, node: NodeId) -> bool {
        self.traits(node).takes_memory() && self.mode(node).is_data()
    }

    /// Whether a node is a link of the memory chain: it takes memory and yields memory, itself or as its Proj 0.
    #[inline]
    pub fn has_effect(&self, node: NodeId) -> bool {
        self.traits(node).takes_memory() && !self.mode(node).is_data() && !self.has(node, OpFlags::CFOPCODE)
    }

    /// The tuple of a Proj; any other node itself.
    #[inline(always)]
    pub fn producer(&self, node: NodeId) -> NodeId {
        if self.op(node) == Op::PROJ { self.input(node, 0) } else { node }
    }

    /// The nodes of one op on a chain, skipping those that have been replaced.
    #[inline]
    pub(super) fn chain(&self, head: NodeId, op: Op) -> impl Iterator<Item = NodeId> + Clone {
        std::iter::successors(self.nodes.row(head).links.chain, |&node| self.nodes.row(node).links.chain)
            .filter(move |&node| self.op(node) == op)
    }

    /// The Projs of a tuple, dead ones included, in no particular order.
    #[inline]
    pub fn projs(&self, tuple: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        debug_assert!(![Op::PROJ, Op::PHI].contains(&self.op(tuple)));
        self.chain(tuple, Op::PROJ)
    }

    /// Which result a Proj picks.
    #[inline]
    pub fn proj_number(&self, proj: NodeId) -> u32 {
        self.attr(proj).bits as u32
    }

    /// A tuple's Proj with this number, if it has one.
    pub fn find_proj(&self, tuple: NodeId, number: u32) -> Option<NodeId> {
        self.projs(tuple).find(|&proj| self.proj_number(proj) == number)
    }

    /// An entry of the table of details.
    #[inline]
    pub fn detail(&self, id: DetailId) -> &Detail {
        &self.data.details[id.index()]
    }

    /// Every entry of the table of details, those of dead nodes included.
    pub fn details(&self) -> impl Iterator<Item = &Detail> {
        self.data.details.iter()
    }

    /// A node's detail, if it has one.
    #[inline]
    pub fn detail_of(&self, node: NodeId) -> Option<&Detail> {
        self.attr(node).detail.map(|id| self.detail(id))
    }

    /// The signature of a Call or TailCall.
    pub fn signature_of(&self, call: NodeId) -> &Signature {
        match self.detail_of(call) {
            Some(Detail::Signature(signature)) => signature,
            _ => unreachable!("a call has a signature"),
        }
    }

    /// An entry of the table of source positions.
    #[inline]
    pub fn position(&self, id: OriginId) -> Origin {
        self.data.origins.entries()[id.index()].0
    }

    /// The table of source positions, in the order of their ids.
    pub fn positions(&self) -> impl ExactSizeIterator<Item = Origin> {
        self.data.origins.entries().iter().map(|&(origin, _)| origin)
    }

    /// The function's signature and attributes.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.data.header
    }

    /// The block that the function begins in. No edge enters it.
    #[inline]
    pub fn entry(&self) -> NodeId {
        NodeId::new(0)
    }

    /// The Start node.
    pub fn start(&self) -> NodeId {
        self.data.start.expect("a graph has a Start")
    }

    /// The End node.
    pub fn end(&self) -> NodeId {
        self.data.end.expect("a graph has an End")
    }

    /// The flags that are known to hold.
    #[inline]
    pub fn state(&self) -> State {
        self.data.state
    }

    /// How much nodes' blocks say.
    #[inline]
    pub fn placement(&self) -> Placement {
        self.data.placement
    }

    /// The order of a scheduled graph.
    pub fn schedule(&self) -> &Schedule {
        &self.data.schedule
    }

    /// False only if no node has this op. It lets a pass skip graphs that hold nothing for it.
    #[inline]
    pub fn may_contain(&self, op: Op) -> bool {
        self.data.seen_ops.get(usize::from(op.0 / 64)).is_none_or(|word| word >> (op.0 % 64) & 1 != 0)
    }

    /// Whether any node, live or dead, passes a test. It is far cheaper than a walk.
    pub fn any_node(&self, passes: impl Fn(NodeId) -> bool) -> bool {
        (0..self.id_count()).map(NodeId::new).any(passes)
    }

    /// False only if no node has this mode.
    #[inline]
    pub fn may_contain_mode(&self, mode: Mode) -> bool {
        self.data.seen_modes >> mode as u32 & 1 != 0
    }

    /// Whether a loop came with a snapshot or has been announced since. It lets optional passes skip a graph.
    pub fn may_have_cycles(&self) -> bool {
        self.data.seen_cycle
    }

    /// Counts edits of existing nodes: if it has not moved, the function is as it was.
    #[inline]
    pub fn edits(&self) -> u64 {
        self.data.edits
    }

    /// How far the graph has been changed.
    pub fn revision(&self) -> Revision {
        Revision(self.data.edits, self.data.swaps, self.data.retouches, self.state() & State::CONSTRAINTS)
    }

    /// Counts edits of blocks and control edges.
    #[inline]
    pub fn control_edits(&self) -> u64 {
        self.data.control_edits
    }

    /// Why the function cannot be compiled, if a pass has found that it cannot.
    pub fn failure(&self) -> Option<&str> {
        self.data.failure.as_deref()
    }
}
