//! Building one function, statement by statement. Phis and the chain of memory are made along the way.

use std::ops::{Deref, DerefMut};

use firn_schema::{Binding, SymbolId};
use hashbrown::HashMap;

use super::{Graph, Mode, Node, Symbol, Variable};
use crate::ir::{
    self, Access, Attr, Attributes, BitField, Detail, Expectation, Header, NewNode, NodeId, Op, Param, Rank, Signature,
    Ssa, State, SymbolicKind,
};

/// A place that control can go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(NodeId);

/// Appends to a function. Constants and arithmetic come from the [`Graph`] that it dereferences to.
///
/// What follows a jump, branch or return is unreachable until the next [`FunctionBuilder::place`]. No path may run off
/// the end. Loads and stores must be aligned to the size of their value, and indices are `I64`.
pub struct FunctionBuilder<'a> {
    editor: Graph<'a>,
    signatures: &'a HashMap<SymbolId, Signature>,
    ssa: Ssa,
    memory: ir::Variable,
    /// Each with whether it has been placed.
    labels: indexmap::IndexMap<NodeId, bool>,
    statements: u32,
}

impl<'a> Deref for FunctionBuilder<'a> {
    type Target = Graph<'a>;

    fn deref(&self) -> &Graph<'a> {
        &self.editor
    }
}

impl DerefMut for FunctionBuilder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.editor
    }
}

impl<'a> FunctionBuilder<'a> {
    pub(super) fn begin(mut editor: Graph<'a>, signatures: &'a HashMap<SymbolId, Signature>, function: Symbol) -> Self {
        let first = editor.graph.begin(Header { signature: signatures[&function.0].clone(), ..Header::default() });
        editor.graph.set_state(State::IMPLICIT_BITFIELD_MASKING);
        let mut ssa = Ssa::default();
        let memory = ssa.variable(Mode::Memory);
        ssa.write(memory, editor.graph.entry(), first);
        FunctionBuilder { editor, signatures, ssa, memory, labels: Default::default(), statements: 0 }
    }

    pub(super) fn finish(mut self) {
        let last = self.graph.cursor.block;
        self.leave(Op::UNREACHABLE, &[]);
        if self.labels.iter().any(|(&block, &is_placed)| !is_placed && self.graph.input_count(block) > 0) {
            return self.fail("control goes to a label that is never placed");
        }
        if ir::Cfg::new(&self.graph).find(last).is_some() {
            return self.fail("a path runs off the end");
        }
        self.labels.keys().for_each(|&block| self.ssa.seal(&mut self.editor.graph, block));
        self.ssa.finish(&mut self.editor.graph);
    }

    /// One of the function's parameters.
    ///
    /// # Panics
    /// If it has no such parameter.
    pub fn parameter(&mut self, index: usize) -> Node {
        self.graph.param(index)
    }

    /// A new variable.
    pub fn variable(&mut self, mode: Mode) -> Variable {
        Variable(self.ssa.variable(mode))
    }

    /// The value of a variable here.
    pub fn get(&mut self, variable: Variable) -> Node {
        let block = self.graph.cursor.block;
        self.ssa.read(&mut self.editor.graph, variable.0, block)
    }

    /// Gives a variable a value of its mode.
    pub fn set(&mut self, variable: Variable, value: Node) {
        self.ssa.write(variable.0, self.editor.graph.cursor.block, value);
    }

    /// A new label, to be placed once.
    pub fn label(&mut self) -> Label {
        let block = self.graph.new_block(&[]);
        self.ssa.open(block);
        self.labels.insert(block, false);
        Label(block)
    }

    /// Goes on at a label. The code before falls through to it.
    pub fn place(&mut self, label: Label) {
        if self.labels.insert(label.0, true) != Some(false) {
            return self.fail("a label is placed twice, or belongs to another function");
        }
        let memory = self.memory();
        let edge = self.graph.jump(memory);
        self.graph.push_input(label.0, edge);
        self.graph.cursor.block = label.0;
    }

    /// Goes to a label.
    pub fn jump(&mut self, target: Label) {
        let memory = self.memory();
        let edge = self.graph.jump(memory);
        self.graph.push_input(target.0, edge);
        self.go_on(&[]);
    }

    /// Goes to one of two labels, depending on a `Bool`.
    pub fn branch(&mut self, condition: Node, if_true: Label, if_false: Label) {
        let memory = self.memory();
        let (taken, other) = self.graph.branch(memory, condition, Expectation::Unknown);
        self.graph.push_input(if_true.0, taken);
        self.graph.push_input(if_false.0, other);
        self.go_on(&[]);
    }

    /// Leaves the function.
    pub fn return_values(&mut self, results: &[Node]) {
        self.leave(Op::RETURN, results);
    }

    /// Promises that control never gets here.
    pub fn unreachable(&mut self) {
        self.leave(Op::UNREACHABLE, &[]);
    }

    /// Calls a declared function, and gives its results.
    pub fn call(&mut self, callee: Symbol, arguments: &[Node]) -> Vec<Node> {
        let params = Vec::from_iter(arguments.iter().map(|&argument| Param::plain(self.graph.mode(argument))));
        let declared = self.signatures.get(&callee.0);
        if !declared.is_some_and(|it| if it.variadic { params.starts_with(&it.params) } else { params == it.params }) {
            self.fail("a call's arguments are not those that its callee declares");
        }
        let signature = Signature { params, ..declared.cloned().unwrap_or_default() };
        let (memory, address, results) = (self.memory(), self.address(callee), signature.results.clone());
        let call = self.graph.call(memory, address, arguments, signature, Attributes::empty());
        let after = self.graph.proj(call, 0, Mode::Memory);
        self.set_memory(after);
        (1..).zip(results).map(|(number, result)| self.graph.proj(call, number, result.mode)).collect()
    }

    /// A Div, UDiv, Rem or URem. It goes to `otherwise` if the divisor is zero or the quotient overflows.
    pub fn divide(&mut self, op: Op, dividend: Node, divisor: Node, otherwise: Label) -> Node {
        if ![Op::DIV, Op::UDIV, Op::REM, Op::UREM].contains(&op) {
            self.fail(format!("op {} is no division", op.0));
            return dividend;
        }
        let inputs = [self.memory(), dividend, divisor];
        self.attempt(NewNode::new(op, self.graph.mode(dividend), &inputs), otherwise)
    }

    /// A symbol's address: a SymConst.
    pub fn address(&mut self, symbol: Symbol) -> Node {
        let slot = self.graph.bind(Binding::Symbol(symbol.0));
        self.graph.address(slot, 0)
    }

    /// The size of a type as an `I64`: a SymConst that keeps the type's name until it is lowered.
    pub fn size_of(&mut self, name: &str, bytes: u64) -> Node {
        let attr = Attr { bits: bytes, extra: SymbolicKind::Size as u32, ..self.named(name) };
        self.graph.build(NewNode::new(Op::SYM_CONST, Mode::I64, &[]).attr(attr))
    }

    /// The address of new bytes on the stack, aligned to a power of two.
    pub fn stack_slot(&mut self, bytes: u64, align: u32) -> Node {
        self.graph.local(bytes, align)
    }

    /// The address of a field: a Sel.
    pub fn field(&mut self, object: Node, name: &str, offset: u64) -> Node {
        let attr = Attr { bits: offset, ..self.named(name) };
        self.select(&[object], attr)
    }

    /// A Sel through which loads and stores reach only these bits of the integer at `offset`, counted from its lowest.
    /// A load extends them with their sign if they are `signed`. The node has no other use.
    pub fn bit_field(
        &mut self,
        object: Node,
        name: &str,
        offset: u64,
        bits: std::ops::Range<u8>,
        signed: bool,
    ) -> Node {
        if bits.is_empty() {
            self.fail(format!("bit-field `{name}` has no bits"));
        }
        let extra = BitField { offset: bits.start, width: bits.len() as u8, signed }.pack();
        let attr = Attr { bits: offset, extra, ..self.named(name) };
        self.select(&[object], attr)
    }

    /// The address of an array's element: a Sel.
    pub fn element(&mut self, array: Node, index: Node, element_bytes: u64) -> Node {
        self.select(&[array, index], Attr::bits(element_bytes))
    }

    /// Reads memory.
    pub fn load(&mut self, address: Node, mode: Mode) -> Node {
        let memory = self.memory();
        self.graph.load(memory, address, mode, natural_access(mode)).1
    }

    /// Writes memory.
    pub fn store(&mut self, address: Node, value: Node) {
        let (memory, access) = (self.memory(), natural_access(self.graph.mode(value)));
        let after = self.graph.store(memory, address, value, access);
        self.set_memory(after);
    }

    /// Copies bytes between places that are the same or disjoint: a CopyB.
    pub fn copy(&mut self, to: Node, from: Node, bytes: u64) {
        let (inputs, attr) = ([self.memory(), to, from], Access::aligned(1).with_bits(bytes));
        let after = self.graph.build(NewNode::new(Op::COPY_B, Mode::Memory, &inputs).attr(attr));
        self.set_memory(after);
    }

    /// Gives the index if `lower <= index < upper`, with sign, and else goes to `otherwise`: a Bound.
    pub fn bound(&mut self, index: Node, lower: Node, upper: Node, otherwise: Label) -> Node {
        let inputs = [self.memory(), index, lower, upper];
        self.attempt(NewNode::new(Op::BOUND, self.graph.mode(index), &inputs), otherwise)
    }

    /// Gives the object if its class is or derives from `class`, and else goes to `otherwise`: an InstOf. An object
    /// begins with the address of its class, which never changes, and a class with that of its parent or null.
    pub fn instance_of(&mut self, object: Node, class: Node, otherwise: Label) -> Node {
        self.attempt(NewNode::new(Op::INST_OF, Mode::Ptr, &[object, class]), otherwise)
    }

    /// The current memory. Whatever asks for it is a new statement.
    fn memory(&mut self) -> NodeId {
        self.statements += 1;
        self.editor.graph.cursor.rank = Rank::new(self.statements);
        self.get(Variable(self.memory))
    }

    fn set_memory(&mut self, memory: NodeId) {
        self.set(Variable(self.memory), memory);
    }

    fn named(&mut self, name: &str) -> Attr {
        Attr::detail(self.graph.intern(Detail::Name(name.into())))
    }

    fn select(&mut self, inputs: &[NodeId], attr: Attr) -> Node {
        self.graph.build(NewNode::new(Op::SEL, Mode::Ptr, inputs).attr(attr))
    }

    /// Makes a fragile node with its exception edge.
    fn attempt(&mut self, fragile: NewNode, otherwise: Label) -> Node {
        let (memory, node) = (self.memory(), self.graph.create(fragile));
        let test = self.graph.create(NewNode::new(Op::TRY, Mode::Tuple, &[memory, node]));
        let [fine, failed] = [0, 1].map(|number| self.graph.proj(test, number, Mode::Control));
        self.graph.push_input(otherwise.0, failed);
        self.go_on(&[fine]);
        node
    }

    fn leave(&mut self, op: Op, operands: &[Node]) {
        let inputs = Vec::from_iter([self.memory()].into_iter().chain(operands.iter().copied()));
        self.graph.create(NewNode::new(op, Mode::Control, &inputs));
        self.go_on(&[]);
    }

    fn go_on(&mut self, edges: &[NodeId]) {
        self.editor.graph.cursor.block = self.editor.graph.new_block(edges);
    }
}

fn natural_access(mode: Mode) -> Access {
    Access::aligned(mode.bytes().max(1).next_power_of_two())
}
