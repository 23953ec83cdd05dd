//! A snapshot made ready to run. Pinned nodes run in their blocks, along the memory chain. A floating node has no
//! place at all: it is computed afresh in each block, and on each edge, that needs it.

use std::{cell::OnceCell, rc::Rc};

use firn_schema::{Function, NO_INDEX};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::ir::{
    Attr, Detail, DetailId, Header, Index, Mode, NodeFlags, NodeId, Op, OpFlags, Pin, Registry, Slot, State,
};

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub op: Op,
    pub mode: Mode,
    pub flags: NodeFlags,
    pub attr: Attr,
    /// The inputs after memory.
    pub operands: SmallVec<[NodeId; 3]>,
    /// The mode of the first of them.
    pub operand_mode: Mode,
    /// A tuple's Projs by number, or a block's phis and pinned nodes.
    pub members: Vec<NodeId>,
    /// The block that a control edge enters, and its position there.
    pub target: Option<(NodeId, usize)>,
    /// Whether a Try catches the node's failure.
    pub is_tested: bool,
    memory: Option<NodeId>,
    /// `None` if the node floats.
    block: Option<NodeId>,
    ends_block: bool,
    plan: OnceCell<Rc<[NodeId]>>,
}

impl Node {
    /// The same operation on one lane.
    pub fn for_lanes(&self) -> Node {
        let (mode, operand_mode) = (self.mode.lane(), self.operand_mode.lane());
        Node { op: self.op, mode, operand_mode, flags: self.flags, attr: self.attr, ..Node::default() }
    }

    /// Whether it may be an op on vectors.
    pub fn has_vectors(&self) -> bool {
        self.mode.is_vector() || self.operand_mode.is_vector()
    }
}

pub struct Routine {
    pub name: String,
    pub header: Header,
    pub constraints: State,
    /// For each symbol slot.
    pub addresses: Vec<u64>,
    pub nodes: Vec<Node>,
    details: Vec<Detail>,
}

impl std::ops::Index<NodeId> for Routine {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}

impl Routine {
    /// Prepares a verified function.
    pub fn new(name: String, function: Function, addresses: Vec<u64>, registry: &Registry) -> Routine {
        let mut nodes: Vec<Node> = (0..function.ops.len()).map(|row| read_node(&function, row, registry)).collect();
        for row in 0..nodes.len() {
            let (id, Node { op, block, operands, .. }) = (NodeId::new(row), nodes[row].clone());
            match op {
                Op::BLOCK => {
                    operands.iter().enumerate().for_each(|(at, edge)| nodes[edge.index()].target = Some((id, at)))
                }
                Op::PROJ => nodes[operands[0].index()].members.push(id),
                Op::END => {}
                _ => block.into_iter().for_each(|block| nodes[block.index()].members.push(id)),
            }
            if op == Op::TRY {
                let tested = &mut nodes[operands[0].index()];
                tested.is_tested |= tested.block.is_none() || tested.block == block;
            }
        }
        for row in 0..nodes.len() {
            let mut members = std::mem::take(&mut nodes[row].members);
            if nodes[row].mode == Mode::Tuple {
                members.sort_by_key(|proj| nodes[proj.index()].attr.bits);
            }
            nodes[row].members = members;
        }
        let constraints = State::from_bits_retain(function.constraints);
        Routine { name, header: function.header, constraints, addresses, nodes, details: function.details }
    }

    pub fn detail(&self, node: &Node) -> Option<&Detail> {
        node.attr.detail.map(|id| &self.details[id.index()])
    }

    pub fn proj(&self, tuple: NodeId, number: u64) -> Option<NodeId> {
        let projs = &self[tuple].members;
        projs.binary_search_by_key(&number, |&proj| self[proj].attr.bits).ok().map(|index| projs[index])
    }

    pub fn phis(&self, block: NodeId) -> impl Iterator<Item = NodeId> {
        self[block].members.iter().copied().filter(|&phi| self[phi].op == Op::PHI && self[phi].mode.is_data())
    }

    fn producer(&self, node: NodeId) -> NodeId {
        if self[node].op == Op::PROJ { self[node].operands[0] } else { node }
    }

    /// What runs in a block, its terminator last.
    pub fn block_plan(&self, block: NodeId) -> Rc<[NodeId]> {
        let plan = || {
            let members = self[block].members.iter().copied();
            let terminator = members.clone().find(|&node| self[node].ends_block).expect("a block has a terminator");
            let mut readers: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
            for reader in members.clone().filter(|&node| self[node].mode.is_data()) {
                self[reader].memory.into_iter().for_each(|memory| readers.entry(memory).or_default().push(reader));
            }
            let (mut backwards, mut link) = (Vec::new(), terminator);
            while let Some(memory) = self[link].memory.filter(|_| self[link].block == Some(block)) {
                backwards.extend((link != terminator).then_some(link));
                backwards.extend(readers.remove(&memory).into_iter().flatten().rev());
                link = self.producer(memory);
            }
            let start = members.clone().filter(|&node| self[node].op == Op::START);
            let others = members.filter(|&node| node != terminator);
            self.operands_first(start.chain(backwards.into_iter().rev()).chain(others).chain([terminator]), Some(block))
                .into()
        };
        self[block].plan.get_or_init(plan).clone()
    }

    /// What runs on an edge: the nodes that its target's phis need, and then the target itself.
    pub fn edge_plan(&self, edge: NodeId, (target, position): (NodeId, usize)) -> Rc<[NodeId]> {
        let plan = || {
            let inputs = self.phis(target).map(|phi| self[phi].operands[position]);
            self.operands_first(inputs, None).into_iter().chain([target]).collect()
        };
        self[edge].plan.get_or_init(plan).clone()
    }

    /// The roots and all that they need, as far as it floats or is in this block.
    fn operands_first(&self, roots: impl Iterator<Item = NodeId>, block: Option<NodeId>) -> Vec<NodeId> {
        let (mut plan, mut seen, mut stack) = (Vec::new(), HashSet::new(), Vec::new());
        for root in roots {
            stack.push((self.producer(root), false));
            while let Some((node, ready)) = stack.pop() {
                let runs_here = self[node].op != Op::PHI && (self[node].block.is_none() || self[node].block == block);
                if ready {
                    plan.push(node);
                } else if runs_here && seen.insert(node) {
                    stack.push((node, true));
                    stack.extend(self[node].operands.iter().map(|&operand| (self.producer(operand), false)));
                }
            }
        }
        plan
    }
}

fn read_node(function: &Function, row: usize, registry: &Registry) -> Node {
    let (op, index) = (Op(function.ops[row]), |number: u32| (number != NO_INDEX).then_some(number as usize));
    let (info, mode_of) = (registry.info(op), |row: usize| Mode::ALL[usize::from(function.modes[row])]);
    let start = row.checked_sub(1).map_or(0, |previous| function.input_ends[previous]);
    let mut inputs = function.inputs[start as usize..function.input_ends[row] as usize]
        .iter()
        .map(|&input| NodeId::new(input as usize));
    let memory = info
        .takes_memory()
        .then(|| inputs.next())
        .flatten()
        .filter(|memory| function.ops[memory.index()] != Op::NO_MEM.0);
    let operands: SmallVec<_> = inputs.collect();
    let is_pinned = info.pin == Pin::Pinned || info.pin != Pin::Floats && (memory.is_some() || !info.takes_memory());
    let attr = index(function.attributes[row]).map(|entry| function.attribute_table[entry]).map(|stored| Attr {
        bits: stored.bits,
        extra: stored.extra,
        symbol: index(stored.symbol).map(Slot::new),
        detail: index(stored.detail).map(DetailId::new),
    });
    Node {
        op,
        mode: mode_of(row),
        flags: NodeFlags::from_bits_retain(function.flags[row]),
        attr: attr.unwrap_or_default(),
        operand_mode: operands.first().map_or(Mode::None, |first: &NodeId| mode_of(first.index())),
        operands,
        memory,
        block: is_pinned.then(|| NodeId::new(function.blocks[row] as usize)),
        ends_block: info.flags.contains(OpFlags::CFOPCODE),
        ..Node::default()
    }
}
