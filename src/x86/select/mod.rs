//! Instruction selection by greedy tree matching.
//!
//! Blocks and their nodes are visited last to first, so that every user is seen before its operands. A machine node
//! takes target-independent nodes as inputs and so marks them as needed; a node that is needed when its turn comes is
//! replaced by its own machine node. One that its users absorbed is never selected.

mod address;
mod assembly;
mod bit_manipulation;
mod call;
mod carry;
mod compare;
mod constants;
mod control;
mod extension;
mod float;
mod instruction;
mod integer;
mod memory;
mod products;
mod stack;
mod vector;
mod x87;

use bevy_ecs::system::Res;
use hashbrown::HashMap;
use smallvec::SmallVec;

use self::address::Address;
pub use self::stack::MAX_ALIGNMENT;
use super::{
    demands::Convention,
    form::{Form, Shape},
    frequency::set_frequency,
    registers::machine_mode,
};
use crate::{
    analysis::{frequency::Frequencies, loops::Loops},
    ir::{
        Attr, Cfg, Dominators, Graph, Mode, NewNode, NodeId, NodeMap, NodeSet, Op, OpFlags, Pass, Rank, Reason,
        RewriteKind, Schedule, State, order_blocks, system,
    },
};

pub const SELECT: Pass =
    Pass::new("select", "Orders each block and turns its nodes into x86-64 instructions", || system(select))
        .required()
        .requires(State::NO_CRITICAL_EDGES.union(State::CONSISTENT_DOMINANCE).union(State::CONSISTENT_LOOPINFO))
        .needs_placement();

const SELECTED: Reason = Reason::new("selected", RewriteKind::Backend);

/// An instruction's last operand.
#[derive(Clone, Copy, Debug)]
enum Source {
    Register(NodeId),
    Immediate(i32),
    Memory(Address),
}

struct Selector<'a, 'w> {
    graph: &'a mut Graph<'w>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    use_counts: NodeMap<u32>,
    /// The values that go round a loop into a phi.
    loop_carried: NodeSet,
    /// The narrow integers whose registers are known to hold zeros above them.
    zero_extended: NodeSet,
    /// For each Jmp, its position among its target's edges.
    edge_positions: NodeMap<u32>,
    needed: NodeSet,
    /// The nodes whose turn has come.
    passed: NodeSet,
    /// For each half of a double-width product that is needed whole, the other half.
    other_halves: HashMap<NodeId, NodeId>,
    /// The memory state just before the node that is being selected.
    memory: NodeId,
    /// The machine nodes for the node that is being selected.
    sequence: Vec<NodeId>,
    frame: stack::FrameObjects,
    /// Whether the stack pointer stays where the prologue leaves it, and no assembly may want `rbp`.
    may_realign: bool,
    jump_tables: i32,
}

fn select(
    mut graph: Graph,
    cfg: Res<Cfg>,
    dominators: Res<Dominators>,
    loops: Res<Loops>,
    frequencies: Res<Frequencies>,
) {
    let live = graph.live_nodes_dropping_phis(&cfg);
    delay_increments(&mut graph, &live);
    let order = order_blocks(&graph, &cfg, &live, |node| cfg.index(graph.block(node)));
    graph.requires(SELECTED);
    let mut schedule = Schedule { blocks: cfg.blocks().to_vec(), nodes: NodeMap::default() };
    let mut selector = Selector::new(&mut graph, &cfg, &dominators, &loops, &live);
    for index in cfg.indices().rev() {
        schedule.nodes[cfg.block(index)] = selector.block(cfg.block(index), &order[index]);
    }
    if selector.graph.failure().is_some() {
        return;
    }
    for index in cfg.indices() {
        set_frequency(selector.graph, cfg.block(index), frequencies.block(index));
    }
    selector.replace_phis();
    selector.materialize_constants(&mut schedule, &dominators);
    selector.graph.redirect_assignments(|_, node| selector.frame.of_local[node].or(Some(node)));
    let (entry, frame_objects) = (selector.graph.entry(), selector.frame.into_nodes());
    schedule.nodes[entry].splice(1..1, frame_objects);
    graph.retain_inputs(graph.end(), |_| false);
    graph.set_schedule(schedule);
}

/// Lets a step of an induction variable wait for its first use, so that the old value is dead by then and both can
/// share a register. A comparison is no such use, since it is made where its result is read.
fn delay_increments(graph: &mut Graph, live: &[NodeId]) {
    for &node in live {
        if matches!(graph.op(node), Op::ADD | Op::SUB | Op::OFFSET)
            && graph.op(graph.input(node, 0)) == Op::PHI
            && graph.op(graph.input(node, 1)) == Op::CONST
            || graph.op(node) == Op::CMP
        {
            graph.set_rank(node, Rank::new(u32::MAX));
        }
    }
}

impl<'a, 'w> Selector<'a, 'w> {
    fn new(
        graph: &'a mut Graph<'w>,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
        loops: &'a Loops,
        live: &[NodeId],
    ) -> Self {
        let mut edge_positions = NodeMap::filled(graph.id_count(), 0);
        let mut loop_carried = NodeSet::with_capacity(graph.id_count());
        for index in cfg.indices() {
            let block = cfg.block(index);
            for (position, edge) in graph.inputs(block).enumerate() {
                edge_positions[edge] = position as u32;
                if cfg.predecessors(index)[position] >= index {
                    graph.phis(block).for_each(|phi| _ = loop_carried.insert(graph.input(phi, position)));
                }
            }
        }
        Selector {
            zero_extended: extension::find_zero_extended(graph, cfg, live),
            use_counts: graph.use_counts(live),
            other_halves: products::pair_halves(graph, live),
            passed: NodeSet::with_capacity(graph.id_count()),
            needed: NodeSet::with_capacity(2 * graph.id_count()),
            memory: graph.entry(),
            frame: stack::FrameObjects::default(),
            sequence: Vec::new(),
            may_realign: ![Op::ALLOCA, Op::STACK_RESTORE, Op::ASM].into_iter().any(|op| graph.may_contain(op)),
            jump_tables: 0,
            graph,
            cfg,
            dominators,
            loops,
            loop_carried,
            edge_positions,
        }
    }

    /// The machine nodes for a block's nodes, in order.
    fn block(&mut self, block: NodeId, nodes: &[NodeId]) -> Vec<NodeId> {
        let mut reversed = Vec::with_capacity(nodes.len() + 4);
        for &node in nodes.iter().rev() {
            self.passed.insert(node);
            if self.graph.op(node) == Op::ID {
                continue;
            }
            let is_effect = self.graph.has_effect(node) || self.graph.has(node, OpFlags::CFOPCODE);
            if is_effect {
                self.memory = self.graph.input(node, 0);
            } else if self.graph.op(node) != Op::START && (!self.needed.contains(node) || self.is_constant(node)) {
                continue;
            }
            self.graph.move_to(node);
            self.graph.cursor.block = block;
            self.node(node);
            while let Some(selected) = self.sequence.pop() {
                reversed.push(selected);
            }
        }
        reversed.reverse();
        reversed
    }

    fn node(&mut self, node: NodeId) {
        let mode = self.graph.mode(node);
        if self.graph.has(node, OpFlags::CFOPCODE) {
            return self.terminator(node);
        }
        let selected = match self.graph.op(node) {
            Op::START => return self.entry(),
            _ if !mode.is_data() => return self.effect(node),
            Op::MUL | Op::MUL_HIGH | Op::UMUL_HIGH if self.other_halves.contains_key(&node) => {
                return self.whole_product(node);
            }
            Op::LOAD => Some(self.load(node)),
            Op::MUX => Some(self.mux(node)),
            Op::FREEZE => Some(self.freeze(self.graph.input(node, 0))),
            Op::CONV => self.conversion(node),
            Op::LOCAL | Op::FRAME_ADDRESS | Op::RETURN_ADDRESS => Some(self.stack_address(node)),
            Op::EXTRACT | Op::SIGN_BITS | Op::FMUL_ADD => self.vector(node),
            Op::INTRINSIC => self.intrinsic(node),
            _ if mode == Mode::F80 => self.x87_value(node),
            _ if mode.is_float() => self.float(node),
            _ if mode.is_vector() => self.vector(node),
            _ if mode.bits() <= 64 => self.bit_manipulation(node).or_else(|| self.integer(node)),
            _ => None,
        };
        match selected {
            Some(selected) => self.define(node, selected),
            None => self.reject(node),
        }
    }

    fn reject(&mut self, node: NodeId) {
        let (op, mode) = (self.graph.info(node).name, self.graph.mode(node).name());
        self.graph.fail(format!("x86-64 has no instruction for {op}.{mode}"));
    }

    /// Lets the users of a value find it in a machine node, or in another value that is still to be selected.
    fn define(&mut self, value: NodeId, selected: NodeId) {
        let selected = self.register(selected);
        self.graph.replace(value, selected);
    }

    /// Defines one result of a tuple, if anything uses it.
    fn define_result(&mut self, tuple: NodeId, number: u32, selected: NodeId) {
        if let Some(result) = self.graph.find_proj(tuple, number) {
            self.define(result, selected);
        }
    }

    /// An undefined register may change from one use to the next, which a frozen value may not.
    fn freeze(&mut self, value: NodeId) -> NodeId {
        let mode = self.graph.mode(value);
        if self.graph.op(value) == Op::UNDEF {
            self.graph.constant(mode, 0)
        } else {
            self.create(Op::COPY, mode, &[value], Attr::NONE)
        }
    }

    /// Asks for a value in a register.
    #[inline]
    fn register(&mut self, value: NodeId) -> NodeId {
        let computed = (self.graph.op(value) == Op::SYM_CONST).then(|| self.thread_local_address(value));
        let value = computed.flatten().unwrap_or(value);
        self.needed.insert(value);
        value
    }

    /// Whether the node that is being selected is the only one to use a value, and in the same block.
    fn owns(&self, value: NodeId) -> bool {
        self.use_counts[value] == 1 && self.graph.block(value) == self.graph.cursor.block
    }

    /// Appends a machine node. A data mode may be that of the value that it stands for.
    fn create(&mut self, op: Op, mode: Mode, inputs: &[NodeId], attr: impl Into<Attr>) -> NodeId {
        let mut registers = SmallVec::<[NodeId; 8]>::new();
        inputs.iter().for_each(|&input| registers.push(self.register(input)));
        let mode = if mode.is_data() { machine_mode(mode) } else { mode };
        let node = self.graph.create(NewNode::new(op, mode, &registers).attr(attr));
        self.sequence.push(node);
        node
    }

    /// An instruction on registers alone.
    fn on_registers(&mut self, op: Op, mode: Mode, form: impl Into<Form>, inputs: &[NodeId]) -> NodeId {
        self.create(op, mode, inputs, form.into())
    }

    /// An instruction whose last operand is a source.
    fn instruction(
        &mut self,
        op: Op,
        mode: Mode,
        form: impl Into<Form>,
        first: Option<NodeId>,
        source: Source,
    ) -> NodeId {
        let form = form.into();
        match (source, first) {
            (Source::Memory(address), _) => {
                self.at_address(op, mode, Form { shape: Shape::Memory, ..form }, first.as_slice(), address)
            }
            (Source::Immediate(immediate), _) => {
                self.create(op, mode, first.as_slice(), Form { shape: Shape::Immediate, immediate, ..form })
            }
            (Source::Register(last), Some(first)) => self.create(op, mode, &[first, last], form),
            (Source::Register(only), None) => self.create(op, mode, &[only], form),
        }
    }

    /// A node whose inputs and results are in given registers.
    fn with_convention(
        &mut self,
        op: Op,
        mode: Mode,
        inputs: &[NodeId],
        attr: Attr,
        convention: &Convention,
    ) -> NodeId {
        let detail = Some(self.graph.intern(convention.to_detail()));
        self.create(op, mode, inputs, Attr { detail, ..attr })
    }

    /// One result of a machine tuple.
    fn result(&mut self, tuple: NodeId, number: u32, mode: Mode) -> NodeId {
        self.graph.new_proj(tuple, number, machine_mode(mode))
    }

    /// Gives phis machine modes, and drops those of memory.
    fn replace_phis(&mut self) {
        let mut kept = Vec::new();
        for &block in self.cfg.blocks() {
            for phi in self.graph.phi_list(block).into_iter().rev() {
                let mode = self.graph.mode(phi);
                if mode.is_data() {
                    let new = self.graph.phi(block, machine_mode(mode), &self.graph.input_list(phi));
                    self.graph.replace(phi, new);
                    kept.push(new);
                }
            }
        }
        self.graph.drop_dead_phis(self.cfg, &kept);
    }
}
