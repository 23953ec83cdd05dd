//! One function in the making: its variables, its memory and the block that it has got to.

use firn_schema::SymbolId;

use super::{Program, access::Places, choices::Choices, control::Flow, function::Callable};
use crate::ir::{Attr, Expectation, Graph, Mode, NewNode, NodeId, Op, Rank, Ssa, Variable};

pub struct Builder<'a, 'w> {
    pub graph: &'a mut Graph<'w>,
    pub program: &'a mut Program,
    pub choices: Choices,
    pub own: Callable,
    /// The variables that statements assign. None of them is ever poison.
    pub variables: Vec<(Variable, Mode)>,
    /// An `i64` that sums up all that has been observed.
    pub checksum: Variable,
    /// Values of this block, for expressions to share.
    pub recent: Vec<NodeId>,
    /// Whether the expression being built may be poison.
    pub is_risky: bool,
    /// Whether the second operand is often made of the parts of the first.
    pub echoes: bool,
    pub places: Places,
    pub flow: Flow,
    pub ssa: Ssa,
    memory: Variable,
    position: u32,
}

impl<'a, 'w> Builder<'a, 'w> {
    /// Begins the graph.
    pub fn new(graph: &'a mut Graph<'w>, program: &'a mut Program, choices: Choices, own: Callable) -> Self {
        let mut ssa = Ssa::default();
        let (memory, checksum) = (ssa.variable(Mode::Memory), ssa.variable(Mode::I64));
        let start = graph.begin(own.header.clone());
        ssa.write(memory, graph.entry(), start);
        let (variables, recent, places, flow) = Default::default();
        Builder {
            graph,
            program,
            choices,
            own,
            variables,
            checksum,
            recent,
            is_risky: false,
            echoes: false,
            places,
            flow,
            ssa,
            memory,
            position: 0,
        }
    }

    /// Gives what is built next a later place in source order.
    pub fn tick(&mut self) {
        self.position += 1;
        self.graph.cursor.rank = Rank::new(self.position);
    }

    pub fn read(&mut self, variable: Variable) -> NodeId {
        self.ssa.read(self.graph, variable, self.graph.cursor.block)
    }

    pub fn write(&mut self, variable: Variable, value: NodeId) {
        self.ssa.write(variable, self.graph.cursor.block, value);
    }

    /// A variable that statements do not pick.
    pub fn private_variable(&mut self, value: NodeId) -> Variable {
        let variable = self.ssa.variable(self.graph.mode(value));
        self.write(variable, value);
        variable
    }

    pub fn pick_variable(&mut self, mode: Mode) -> Option<Variable> {
        self.choices.pick_any(self.variables.iter().filter(|entry| entry.1 == mode).map(|entry| entry.0))
    }

    /// The mode of a variable, if one passes the test, or else `i32`.
    pub fn pick_mode(&mut self, test: impl Fn(Mode) -> bool) -> Mode {
        let modes = self.variables.iter().map(|entry| entry.1).filter(|&mode| mode != Mode::Ptr && test(mode));
        self.choices.pick_any(modes).unwrap_or(Mode::I32)
    }

    /// Puts a value in a variable, or else in the checksum.
    pub fn keep(&mut self, value: NodeId) {
        match self.pick_variable(self.graph.mode(value)).filter(|_| !self.choices.one_in(3)) {
            Some(variable) => self.write(variable, value),
            None => self.observe(value),
        }
    }

    /// Makes the checksum depend on a value.
    pub fn observe(&mut self, value: NodeId) {
        for word in self.words(value) {
            self.tick();
            let checksum = self.read(self.checksum);
            let spread = self.graph.combine_with(Op::MUL, checksum, 1_000_003);
            let checksum = self.graph.combine(Op::ADD, spread, word);
            self.write(self.checksum, checksum);
        }
    }

    pub fn memory(&mut self) -> NodeId {
        self.tick();
        self.read(self.memory)
    }

    pub fn set_memory(&mut self, memory: NodeId) {
        self.write(self.memory, memory);
    }

    /// A node whose first input is the current memory. If it yields memory, that becomes the current one.
    pub fn with_memory(&mut self, op: Op, mode: Mode, operands: &[NodeId], attr: impl Into<Attr>) -> NodeId {
        let inputs = [&[self.memory()], operands].concat();
        let node = self.graph.create(NewNode::new(op, mode, &inputs).attr(attr));
        if self.graph.has_effect(node) {
            let memory = if mode == Mode::Tuple { self.graph.new_proj(node, 0, Mode::Memory) } else { node };
            self.set_memory(memory);
        }
        node
    }

    /// An effect that has no other result.
    pub fn effect(&mut self, op: Op, operands: &[NodeId], attr: impl Into<Attr>) -> NodeId {
        self.with_memory(op, Mode::Memory, operands, attr)
    }

    /// An effect's result.
    pub fn result_of(&mut self, op: Op, mode: Mode, operands: &[NodeId], attr: impl Into<Attr>) -> NodeId {
        let tuple = self.with_memory(op, Mode::Tuple, operands, attr);
        self.graph.new_proj(tuple, 1, mode)
    }

    pub fn global(&mut self, name: &str, offset: i64) -> NodeId {
        self.graph.address(self.graph.bind(self.program.binding(name)), offset)
    }

    pub fn address_of(&mut self, id: SymbolId) -> NodeId {
        self.graph.address(self.graph.bind(firn_schema::Binding::Symbol(id)), 0)
    }

    /// A block that may gain edges until it is sealed.
    pub fn open_block(&mut self) -> NodeId {
        let block = self.graph.new_block(&[]);
        self.ssa.open(block);
        block
    }

    pub fn continue_in(&mut self, block: NodeId) {
        self.tick();
        self.graph.set_rank(block, self.graph.cursor.rank);
        self.graph.cursor.block = block;
        self.recent.clear();
    }

    /// Goes on in a new block behind these edges.
    pub fn follow(&mut self, edges: &[NodeId]) {
        let block = self.graph.new_block(edges);
        self.continue_in(block);
    }

    /// Goes on in an open block, which now has all its edges.
    pub fn seal_and_continue(&mut self, block: NodeId) {
        self.ssa.seal(self.graph, block);
        self.continue_in(block);
    }

    pub fn jump_to(&mut self, block: NodeId) {
        let jump = self.with_memory(Op::JMP, Mode::Control, &[], Attr::NONE);
        self.graph.push_input(block, jump);
    }

    /// Ends the block, and returns the edges for true and for false.
    pub fn branch(&mut self, condition: NodeId) -> (NodeId, NodeId) {
        let expectation =
            self.choices.weighted(&[(6, Expectation::Unknown), (1, Expectation::True), (1, Expectation::False)]);
        let memory = self.memory();
        self.graph.branch(memory, condition, expectation)
    }

    /// If the condition holds, `leave` ends a block of its own. Otherwise the function goes on.
    pub fn leave_if(&mut self, condition: NodeId, leave: impl FnOnce(&mut Self)) {
        let (if_true, if_false) = self.branch(condition);
        self.follow(&[if_true]);
        leave(self);
        self.follow(&[if_false]);
    }
}
