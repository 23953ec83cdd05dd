//! Blocks, edges and terminators.

use firn_schema::{Case, Clause, Definition, Handler, SymbolId};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Datum, Translator, assembly::Statement};
use crate::{
    import::{
        body::{BlockNumber, Body, Instruction, Kind, Operand, Predicate, Value},
        error::{Fault, Result},
        flow::Flow,
        lexer::Span,
        types::Type,
    },
    ir::{Attr, Conversion, Detail, Expectation, Index, Landmark, Mode, NewNode, NodeId, Op, Rank, Variable},
};

/// How far an LLVM block has got.
#[derive(Clone)]
enum Progress {
    /// It has these edges so far.
    Waiting(SmallVec<[NodeId; 2]>),
    /// Its only predecessor jumps to it, so it goes on in that one's block, with this memory.
    Continues(NodeId, NodeId),
    /// It has begun, and more edges are to come.
    Open(NodeId),
    Sealed,
}

pub struct Blocks {
    progress: Vec<Progress>,
    /// The number of edges into each block whose sources are yet to be translated.
    missing_edges: Vec<u32>,
    landmarks: Vec<Option<Landmark>>,
    indirect_branches: usize,
    /// The block of the function's one IJmp, and the variable for its address.
    dispatch: Option<(NodeId, Variable)>,
    /// What stands for each label, by number, if the function never jumps to one.
    idle_labels: Option<(SymbolId, Vec<NodeId>)>,
    /// The variables of each phi.
    pub phis: HashMap<u32, Span>,
    /// The variables for the exception and its selector.
    exception: Option<Span>,
}

impl Blocks {
    pub fn new(body: &Body, flow: &Flow) -> Blocks {
        let is_indirect = |&&block: &&BlockNumber| matches!(body.terminator(block).kind, Kind::IndirectBranch);
        Blocks {
            progress: vec![Progress::Waiting(SmallVec::new()); body.blocks.len()],
            missing_edges: (0..body.blocks.len() as u32).map(|block| flow.edges_into(block) as u32).collect(),
            indirect_branches: flow.order.iter().filter(is_indirect).count(),
            landmarks: vec![None; body.blocks.len()],
            dispatch: None,
            idle_labels: None,
            phis: HashMap::new(),
            exception: None,
        }
    }

    /// Merging adds paths, on which a definition may no longer dominate its uses.
    pub fn merges_indirect_branches(&self) -> bool {
        self.indirect_branches > 1
    }
}

impl Translator<'_, '_> {
    pub(super) fn enter(&mut self, block: BlockNumber) {
        self.block = block;
        match std::mem::replace(&mut self.blocks.progress[block as usize], Progress::Sealed) {
            Progress::Continues(node, memory) => (self.graph.cursor.block, self.memory) = (node, memory),
            Progress::Waiting(edges) if block != 0 => {
                self.graph.cursor.rank = Rank::new(self.body.blocks[block as usize].instructions.start + 1);
                self.graph.cursor.origin = None;
                if self.blocks.missing_edges[block as usize] == 0 {
                    self.start_block(&edges);
                } else {
                    self.blocks.progress[block as usize] = Progress::Open(self.start_open_block(&edges));
                }
                let is_plain_join = self.flow.edges_into(block) > 1 && self.blocks.indirect_branches == 0;
                let dominator = self.flow.dominator(block).filter(|_| is_plain_join);
                if let Some(landmark) = dominator.and_then(|dominator| self.blocks.landmarks[dominator as usize]) {
                    self.ssa.set_dominator(self.graph.cursor.block, landmark);
                }
            }
            _ => {}
        }
    }

    /// Called before the current block's terminator.
    pub(super) fn set_landmark(&mut self) {
        if !self.blocks.merges_indirect_branches() {
            let dominator = self.flow.dominator(self.block).and_then(|block| self.blocks.landmarks[block as usize]);
            self.blocks.landmarks[self.block as usize] = Some(self.ssa.landmark(self.graph.cursor.block, dominator));
        }
    }

    pub(super) fn leave(&mut self, block: BlockNumber) {
        for &target in self.body.successors(block) {
            self.blocks.missing_edges[target as usize] -= 1;
            if let (0, &Progress::Open(node)) =
                (self.blocks.missing_edges[target as usize], &self.blocks.progress[target as usize])
            {
                self.ssa.seal(self.graph, node);
            }
        }
    }

    pub(super) fn finish_control(&mut self) {
        if let Some((dispatch, _)) = self.blocks.dispatch {
            self.ssa.seal(self.graph, dispatch);
        }
        self.ssa.finish(self.graph);
    }

    pub(super) fn has_left_block(&self) -> bool {
        self.graph.find_terminator(self.graph.cursor.block).is_some()
    }

    /// Goes on in a new block that has all its edges.
    pub(super) fn start_block(&mut self, edges: &[NodeId]) {
        self.graph.cursor.block = self.graph.new_block(edges);
        self.memory = self.ssa.read(self.graph, self.memory_variable, self.graph.cursor.block);
    }

    fn start_open_block(&mut self, edges: &[NodeId]) -> NodeId {
        let block = self.graph.new_block(edges);
        self.graph.cursor.block = block;
        self.ssa.open(block);
        self.memory = self.ssa.read(self.graph, self.memory_variable, block);
        block
    }

    /// The memory for a terminator, which the block's successors go on from.
    fn final_memory(&mut self) -> NodeId {
        self.ssa.write(self.memory_variable, self.graph.cursor.block, self.memory);
        self.memory
    }

    fn jump(&mut self) -> NodeId {
        let memory = self.final_memory();
        self.graph.jump(memory)
    }

    fn branch(&mut self, condition: NodeId, expectation: Expectation) -> (NodeId, NodeId) {
        let memory = self.final_memory();
        self.graph.branch(memory, condition, expectation)
    }

    fn fork(&mut self, op: Op, operand: NodeId, attr: Attr) -> NodeId {
        let memory = self.final_memory();
        self.graph.create(NewNode::new(op, Mode::Tuple, &[memory, operand]).attr(attr))
    }

    /// Ends a block that has no successor.
    pub(super) fn exit(&mut self, op: Op, operands: &[NodeId], attr: Attr) {
        let inputs = self.with_memory(operands);
        self.graph.create(NewNode::new(op, Mode::Control, &inputs).attr(attr));
    }

    fn connect(&mut self, edge: NodeId, target: BlockNumber) {
        match &mut self.blocks.progress[target as usize] {
            Progress::Waiting(edges) => edges.push(edge),
            &mut Progress::Open(block) => self.graph.push_input(block, edge),
            _ => unreachable!("a block is sealed only after its predecessors"),
        }
    }

    fn connect_proj(&mut self, fork: NodeId, number: u32, target: BlockNumber) {
        let edge = self.graph.new_proj(fork, number, Mode::Control);
        self.connect(edge, target);
    }

    /// Builds a loop that runs `step` on `state` until it yields true, and gives the last state.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        state: [Datum; N],
        step: impl FnOnce(&mut Self, [Datum; N]) -> ([Datum; N], Datum),
    ) -> [Datum; N] {
        let variables = state.each_ref().map(|value| self.new_variables(value.ty));
        variables.iter().zip(&state).for_each(|(&variables, value)| self.write(variables, value));
        let edge = self.jump();
        let head = self.start_open_block(&[edge]);
        let current = std::array::from_fn(|index| self.read(state[index].ty, variables[index]));
        let (next, is_done) = step(self, current);
        variables.iter().zip(&next).for_each(|(&variables, value)| self.write(variables, value));
        let (done, again) = self.branch(is_done.node(), Expectation::Unknown);
        self.graph.push_input(head, again);
        self.ssa.seal(self.graph, head);
        self.start_block(&[done]);
        next.map(|value| Datum { parts: value.parts.iter().map(|&part| self.graph.resolve(part)).collect(), ..value })
    }

    /// Gives the phis of the current block's successors, or of one of them, their values.
    fn write_phis(&mut self, only: Option<BlockNumber>) {
        for taken in self.flow.moves(self.block) {
            if only.is_none() || only == self.body.local(taken.phi).block {
                let (value, variables) = (self.operand(taken.value), self.phi_variables(taken.phi));
                self.write(variables, &value);
            }
        }
    }

    pub(super) fn terminator(&mut self, instruction: &Instruction, operands: &[Operand]) -> Result<()> {
        let successors = self.body.successors(self.block);
        self.write_phis(None);
        match instruction.kind {
            Kind::Jump => self.go_to(successors[0]),
            Kind::Branch => {
                let (condition, expectation) = (self.node(operands[0]), self.expectation(instruction, operands[0]));
                let (if_true, if_false) = self.branch(condition, expectation);
                let (cond, hints) = (self.graph.producer(if_true), self.loop_hints(instruction));
                self.graph.set_loop_hints(cond, hints);
                self.connect(if_true, successors[0]);
                self.connect(if_false, successors[1]);
            }
            Kind::Switch => self.switch(instruction.span, operands, successors)?,
            Kind::IndirectBranch => self.indirect_branch(instruction.span, operands[0])?,
            Kind::Return => self.return_value(operands.first().copied()),
            Kind::Resume => {
                let exception = self.node(operands[0]);
                self.exit(Op::RESUME, &[exception], Attr::NONE);
            }
            _ => self.exit(Op::UNREACHABLE, &[], Attr::NONE),
        }
        Ok(())
    }

    fn go_to(&mut self, target: BlockNumber) {
        if self.flow.edges_into(target) == 1 {
            self.blocks.progress[target as usize] = Progress::Continues(self.graph.cursor.block, self.memory);
        } else {
            let edge = self.jump();
            self.connect(edge, target);
        }
    }

    fn switch(&mut self, span: Span, operands: &[Operand], successors: &[BlockNumber]) -> Result<()> {
        let selector = self.operand(operands[0]);
        if selector.ty.bits() > 64 {
            self.compare_cases(&selector, &operands[1..], successors);
            return Ok(());
        }
        let values = operands[1..].iter().filter_map(|value| value.unsigned());
        let mut entries: Vec<(u64, BlockNumber)> = values.zip(successors[1..].iter().copied()).collect();
        entries.sort_unstable_by_key(|&(value, _)| value);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Fault::new(span, format!("this `switch` has two cases for {}", pair[0].0)));
        }
        let (cases, targets) = number_cases(&entries, successors[0]);
        if cases.is_empty() {
            let edge = self.jump();
            self.connect(edge, successors[0]);
            return Ok(());
        }
        let selector = if selector.ty == Type::BOOL {
            self.graph.convert(Conversion::ZeroExtend, selector.node(), Mode::I8)
        } else {
            selector.node()
        };
        let cases = Attr::detail(self.graph.intern(Detail::Cases(cases)));
        let switch = self.fork(Op::SWITCH, selector, cases);
        targets.into_iter().zip(0..).for_each(|(target, number)| self.connect_proj(switch, number, target));
        Ok(())
    }

    fn compare_cases(&mut self, selector: &Datum, values: &[Operand], successors: &[BlockNumber]) {
        for (&value, &target) in values.iter().zip(&successors[1..]) {
            let value = self.operand(value);
            let matches = self.compare(Predicate::EQUAL, selector, &value);
            let (taken, next) = self.branch(matches.node(), Expectation::Unknown);
            self.connect(taken, target);
            self.start_block(&[next]);
        }
        let edge = self.jump();
        self.connect(edge, successors[0]);
    }

    fn indirect_branch(&mut self, span: Span, address: Operand) -> Result<()> {
        let address = self.node(address);
        if !self.blocks.merges_indirect_branches() {
            return self.indirect_jump(span, address);
        }
        let variable = self.blocks.dispatch.map_or_else(|| self.ssa.variable(Mode::Ptr), |(_, variable)| variable);
        self.ssa.write(variable, self.graph.cursor.block, address);
        let edge = self.jump();
        if let Some((dispatch, _)) = self.blocks.dispatch {
            self.graph.push_input(dispatch, edge);
            return Ok(());
        }
        let dispatch = self.start_open_block(&[edge]);
        self.blocks.dispatch = Some((dispatch, variable));
        let address = self.ssa.read(self.graph, variable, dispatch);
        self.indirect_jump(span, address)
    }

    /// A label that no `indirectbr` lists still needs an edge, to have an address.
    fn indirect_jump(&mut self, span: Span, address: NodeId) -> Result<()> {
        let body = self.body;
        let sources =
            self.flow.order.iter().filter(|&&block| matches!(body.terminator(block).kind, Kind::IndirectBranch));
        let mut is_listed = vec![false; body.blocks.len()];
        sources.flat_map(|&block| body.successors(block)).for_each(|&target| is_listed[target as usize] = true);
        if body.labels.contains(&0) {
            return Err(Fault::new(span, "the address of the entry block cannot be taken"));
        }
        if body.labels.is_empty() {
            self.exit(Op::UNREACHABLE, &[], Attr::NONE);
            return Ok(());
        }
        let jump = self.fork(Op::IJMP, address, Attr::NONE);
        for (&label, number) in body.labels.iter().zip(0..) {
            if is_listed[label as usize] {
                self.connect_proj(jump, number, label);
            } else {
                let edge = self.graph.new_proj(jump, number, Mode::Control);
                self.start_block(&[edge]);
                self.effect(Op::TRAP, &[], Attr::NONE);
                self.exit(Op::UNREACHABLE, &[], Attr::NONE);
            }
        }
        Ok(())
    }

    /// Labels that only say "here", as in a tracing macro, become the address of an instruction. Then each inlined copy
    /// has its own, and the function need not keep its blocks.
    pub(super) fn mark_idle_labels(&mut self, function: SymbolId) {
        if self.body.labels.is_empty()
            || self.blocks.indirect_branches > 0
            || self.module.outline.exposed_labels.contains(&function)
        {
            return;
        }
        let numbers = 0..self.body.labels.len();
        let here = |_| {
            let statement =
                Statement { template: "leaq 0(%rip), $0", constraints: "=r", outputs: &[Mode::Ptr], inputs: &[] };
            self.assembled(Type::PTR, statement).node()
        };
        let addresses = numbers.map(here).collect();
        self.blocks.idle_labels = Some((function, addresses));
    }

    #[inline]
    pub(super) fn idle_label(&self, symbol: SymbolId) -> Option<NodeId> {
        let (own, addresses) = self.blocks.idle_labels.as_ref()?;
        match self.module.unit.symbol(symbol).definition {
            Definition::Label { function, number } if function == *own => Some(addresses[number as usize]),
            _ => None,
        }
    }

    /// Ends the block of an `invoke` with its exception edge, and goes on along the other.
    pub(super) fn catch_exceptions(&mut self, call: NodeId) -> Result<()> {
        let target = self.body.successors(self.block)[1];
        let pad = self.body.landing_pad(target).expect("an invoke unwinds to a landing pad");
        if self.header.personality.is_none() {
            return Err(Fault::new(pad.span, "a function with a `landingpad` needs a personality"));
        }
        let handler =
            self.handler(pad).ok_or_else(|| Fault::new(pad.span, "a clause must name types by their symbols"))?;
        self.write_phis(Some(target));
        let handler = Attr::detail(self.graph.intern(Detail::Handler(handler)));
        let attempt = self.fork(Op::TRY, call, handler);
        let parts = [(2, Mode::Ptr), (3, Mode::I32)].map(|(number, mode)| self.graph.new_proj(attempt, number, mode));
        let variables = self.exception_variables(pad.ty);
        self.write(variables, &Datum { ty: pad.ty, parts: parts[..].into() });
        self.connect_proj(attempt, 1, target);
        let normal = self.graph.new_proj(attempt, 0, Mode::Control);
        self.start_block(&[normal]);
        Ok(())
    }

    /// Ends the block of an `asm goto`, and goes on along the edge that falls through.
    pub(super) fn follow_labels(&mut self, assembly: NodeId) {
        self.write_phis(None);
        let fork = self.fork(Op::ASM_GOTO, assembly, Attr::NONE);
        let targets = self.body.successors(self.block).iter().zip(0..).skip(1);
        targets.for_each(|(&target, number)| self.connect_proj(fork, number, target));
        let edge = self.graph.new_proj(fork, 0, Mode::Control);
        self.start_block(&[edge]);
    }

    /// Goes to the first successor of an `invoke` or `callbr`.
    pub(super) fn continue_normally(&mut self) {
        let target = self.body.successors(self.block)[0];
        self.write_phis(Some(target));
        self.go_to(target);
    }

    fn handler(&self, pad: &Instruction) -> Option<Handler> {
        let slot = |ty: Operand| self.named_symbol(ty).map(|slot| slot.index() as u32);
        let clause = |&clause: &Operand| match clause.value {
            Value::Zero if clause.ty == Type::PTR => Some(Clause::Catch(None)),
            _ if clause.ty == Type::PTR => slot(clause).map(|slot| Clause::Catch(Some(slot))),
            Value::Elements(types) => {
                self.body.operands(types).iter().copied().map(slot).collect::<Option<_>>().map(Clause::Filter)
            }
            _ => Some(Clause::Filter(Vec::new())),
        };
        let clauses: Vec<_> = self.body.operands(pad.operands).iter().map(clause).collect::<Option<_>>()?;
        Some(Handler { cleanup: clauses.is_empty() || matches!(pad.kind, Kind::LandingPad { cleanup: true }), clauses })
    }

    fn exception_variables(&mut self, ty: Type) -> Span {
        let variables = self.blocks.exception.unwrap_or_else(|| self.new_variables(ty));
        *self.blocks.exception.insert(variables)
    }

    pub(super) fn caught_exception(&mut self, ty: Type) -> Datum {
        let variables = self.exception_variables(ty);
        self.read(ty, variables)
    }
}

/// Merges sorted values into ranges, and gives each target but the default one a number from 1.
fn number_cases(entries: &[(u64, BlockNumber)], default: BlockNumber) -> (Vec<Case>, Vec<BlockNumber>) {
    let (mut cases, mut targets, mut numbers) = (Vec::<Case>::new(), vec![default], HashMap::new());
    for &(value, target) in entries.iter().filter(|&&(_, target)| target != default) {
        let successor = *numbers.entry(target).or_insert_with(|| {
            targets.push(target);
            targets.len() as u32 - 1
        });
        match cases.last_mut() {
            Some(last) if last.successor == successor && last.high + 1 == value => last.high = value,
            _ => cases.push(Case { low: value, high: value, successor, chance: 0 }),
        }
    }
    (cases, targets)
}
