//! The order of nodes within blocks, as lists that take insertions in constant time.
//!
//! A graph has no such lists: its order is in the memory edges. Mending those after each insertion could mean new phis
//! all over the function, so it is done once, from the lists, with memory as one more variable of SSA construction.

use hashbrown::{HashMap, HashSet};

use crate::ir::{
    Cfg, Dominators, Graph, Mode, NodeId, NodeMap, Op, OpFlags, Placement, Ssa, Variable, latest_places, order_blocks,
};

/// Each block's list is a ring through the block itself, so "before the block" means at its end. Phis, Projs and
/// terminators are not listed, nor are floating nodes unless the graph is placed.
#[derive(Default)]
pub struct Sequence {
    next: NodeMap<Option<NodeId>>,
    previous: NodeMap<Option<NodeId>>,
    /// New nodes go before this one, while an insertion is under way.
    pub point: Option<NodeId>,
    pub ssa: Ssa,
    /// The listed nodes that stand for reads and writes of variables.
    pub accesses: HashMap<NodeId, VariableAccess>,
    pub variable_modes: HashMap<Variable, Mode>,
}

#[derive(Clone, Copy)]
pub enum VariableAccess {
    Read(Variable),
    Write(Variable, NodeId),
}

impl Sequence {
    pub fn new(graph: &mut Graph) -> Sequence {
        let mut cfg = Cfg::default();
        cfg.prune(graph);
        let (live, is_placed) = (graph.live_nodes_dropping_phis(&cfg), graph.placement() == Placement::Placed);
        let order = if is_placed {
            order_blocks(graph, &cfg, &live, |node| cfg.find(graph.block(node)).unwrap_or_default())
        } else {
            let places = latest_places(graph, &cfg, &Dominators::new(&cfg), &live);
            order_blocks(graph, &cfg, &live, |node| places[node])
        };
        // Start and the stack variables stay in the entry, wherever that is split.
        let is_listed = |&&node: &&NodeId| {
            !matches!(graph.op(node), Op::START | Op::LOCAL)
                && !graph.has(node, OpFlags::CFOPCODE | OpFlags::CONSTLIKE)
                && (is_placed || graph.is_pinned(node))
        };
        let mut sequence = Sequence::default();
        for index in cfg.indices() {
            sequence.add_block(cfg.block(index));
            order[index].iter().filter(is_listed).for_each(|&node| sequence.insert_before(cfg.block(index), node));
        }
        sequence
    }

    /// Gives a block an empty list.
    pub fn add_block(&mut self, block: NodeId) {
        self.link(block, block);
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.next[node].is_some()
    }

    /// What follows a listed node, or a block's first.
    pub fn after(&self, node: NodeId) -> NodeId {
        self.next[node].expect("the node is listed")
    }

    fn before(&self, node: NodeId) -> NodeId {
        self.previous[node].expect("the node is listed")
    }

    pub fn insert_before(&mut self, point: NodeId, node: NodeId) {
        self.link(self.before(point), node);
        self.link(node, point);
    }

    pub fn remove(&mut self, node: NodeId) {
        self.link(self.before(node), self.after(node));
        self.next[node] = None;
    }

    /// Moves the nodes from `first` on to the list of a new block. `first` may be the old block, to move none.
    pub fn split(&mut self, block: NodeId, first: NodeId, rest: NodeId) {
        if first == block {
            return self.add_block(rest);
        }
        let last = self.before(block);
        self.link(self.before(first), block);
        self.link(rest, first);
        self.link(last, rest);
    }

    /// A block's nodes in order, some of which may have been replaced since.
    pub fn nodes(&self, block: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.next[block], |&node| self.next[node]).take_while(move |&node| node != block)
    }

    fn link(&mut self, first: NodeId, second: NodeId) {
        (self.next[first], self.previous[second]) = (Some(second), Some(first));
    }

    /// Makes the graph's memory edges agree with the lists, and replaces each read of a variable by its value.
    pub fn thread(mut self, graph: &mut Graph) {
        let (mut cfg, mut ssa) = (Cfg::default(), std::mem::take(&mut self.ssa));
        cfg.prune(graph);
        let memory = ssa.variable(Mode::Memory);
        // What a block leaves does not depend on any other, so all writes come first.
        let (mut reads, mut written) = (Vec::new(), HashSet::new());
        for &block in cfg.blocks() {
            let mut values = HashMap::new();
            if block == graph.entry() {
                values.insert(memory, graph.proj(graph.start(), 0, Mode::Memory));
            }
            for node in self.nodes(block).chain([graph.terminator(block)]) {
                match self.accesses.get(&node) {
                    Some(&VariableAccess::Write(variable, value)) => _ = values.insert(variable, value),
                    Some(&VariableAccess::Read(variable)) => {
                        reads.push((node, variable, block, values.get(&variable).copied()))
                    }
                    None if graph.memory(node).is_some() => {
                        reads.push((node, memory, block, values.get(&memory).copied()));
                        if graph.has_effect(node) {
                            let is_tuple = graph.mode(node) == Mode::Tuple;
                            values.insert(memory, if is_tuple { graph.proj(node, 0, Mode::Memory) } else { node });
                        }
                    }
                    None => {}
                }
            }
            for (variable, value) in values {
                ssa.write(variable, block, value);
                written.insert((variable, block));
            }
        }
        let mut on_entry = HashMap::new();
        for (node, variable, block, value) in reads {
            let read = || match written.contains(&(variable, block)) {
                true => ssa.read_on_entry(graph, variable, block),
                false => ssa.read(graph, variable, block),
            };
            let value = value.unwrap_or_else(|| *on_entry.entry((variable, block)).or_insert_with(read));
            if variable == memory { graph.set_input(node, 0, value) } else { graph.replace(node, value) }
        }
        ssa.finish(graph);
    }
}
