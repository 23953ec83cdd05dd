//! Translates a checked function into a graph. This file holds the translator's state and its walk.
//!
//! An LLVM value of any type becomes a [`Datum`]: a list of nodes whose modes the IR has. Operations on data work for
//! every type that LLVM allows, so an expansion is written once for scalars, odd and wide integers, and vectors.

mod arithmetic;
mod assembly;
mod assumptions;
mod atomics;
mod bits;
mod calls;
mod constrained;
mod control;
mod conversions;
mod floats;
mod hints;
mod integers;
mod intrinsics;
mod jumps;
mod large_values;
mod masked;
mod masks;
mod memory;
mod segments;
mod shuffles;
mod stack;
mod values;
mod variables;
mod vector_intrinsics;
mod vectors;
mod wide;
mod x86;

use firn_schema::{Binding, SymbolId};
use hashbrown::HashMap;
use smallvec::SmallVec;

use self::{
    assumptions::Assumptions,
    control::Blocks,
    hints::Hints,
    large_values::Trees,
    values::{Datum, Parts, Storage},
    variables::{Variables, declared_locals},
};
use super::{
    Module,
    body::{BlockNumber, Body, Instruction, Kind, Operand, Value},
    convention::Convention,
    error::{Fault, Result},
    flow::Flow,
    lexer::Span,
    limits,
    module_flags::KeptVariables,
    promotion::{Promotion, find_promotions},
    syntax::FunctionHeader,
    types::{Type, Types},
};
use crate::ir::{Attr, Attributes, Graph, Header, Index, Mode, NewNode, NodeId, Op, Rank, Slot, Ssa, Variable};

struct Translator<'a, 'w> {
    module: &'a Module<'a>,
    header: &'a FunctionHeader,
    body: &'a Body,
    types: &'a Types<'a>,
    flow: &'a Flow,
    graph: &'a mut Graph<'w>,
    ssa: Ssa,
    /// The last link of the memory chain.
    memory: NodeId,
    memory_variable: Variable,
    /// Where each local's value is.
    storage: Vec<Storage>,
    stored_parts: Vec<NodeId>,
    trees: Trees,
    variables: Vec<Variable>,
    promotions: Vec<Promotion>,
    blocks: Blocks,
    /// The LLVM block that is being translated.
    block: BlockNumber,
    /// Where a result goes that does not fit the registers.
    result_address: Option<NodeId>,
    frame_bytes: u64,
    /// The stack variables that constrained operations pass their values through, by size.
    hiding_places: HashMap<u64, NodeId>,
    hints: Hints,
    assumptions: Assumptions,
    kept: KeptVariables,
    source: Variables,
}

pub fn translate(
    module: &Module,
    function: SymbolId,
    header: &FunctionHeader,
    body: &Body,
    types: &Types,
    flow: &Flow,
    graph: &mut Graph,
) -> Result<()> {
    let mut attributes = header.attributes.flags | module.flags.attributes;
    // After a `longjmp`, programs expect to find their variables as they left them, whatever the standard says.
    let returns_twice = body.calls.iter().any(|call| calls::returns_twice(module, body, call));
    attributes.set(Attributes::CALLS_RETURNS_TWICE, returns_twice);
    let kept = if attributes.contains(Attributes::NO_OPTIMIZE) { KeptVariables::All } else { module.flags.kept };
    let promotions = match kept {
        _ if returns_twice || kept == KeptVariables::All => vec![Promotion::No; body.locals.len()],
        KeptVariables::Declared => find_promotions(body, flow, types, declared_locals(body)),
        _ => find_promotions(body, flow, types, []),
    };
    let (features, codegen) = (header.attributes.features, header.attributes.codegen | module.flags.codegen);
    let signature =
        Convention { types, features }.signature(&header.parameters, header.result, header.variadic, header.convention);
    let patchable_bytes = header.attributes.patchable_bytes;
    let memory = graph.begin(Header { signature, attributes, features, codegen, patchable_bytes, ..Header::default() });

    let mut ssa = Ssa::default();
    ssa.reserve(body.instructions.len());
    let mut translator = Translator {
        module,
        header,
        body,
        types,
        flow,
        graph,
        memory,
        memory_variable: ssa.variable(Mode::Memory),
        ssa,
        storage: vec![Storage::Nothing; body.locals.len()],
        stored_parts: Vec::new(),
        trees: Trees::default(),
        variables: Vec::new(),
        promotions,
        blocks: Blocks::new(body, flow),
        block: 0,
        result_address: None,
        frame_bytes: 0,
        hiding_places: HashMap::new(),
        hints: Hints::default(),
        assumptions: Assumptions::default(),
        kept,
        source: Variables::default(),
    };
    translator.function(function)
}

impl<'a> Translator<'a, '_> {
    fn convention(&self) -> Convention<'a> {
        Convention { types: self.types, features: self.header.attributes.features }
    }

    fn function(&mut self, function: SymbolId) -> Result<()> {
        if let Some(personality) = self.header.personality {
            let slot = self.named_symbol(personality).map(|slot| slot.index() as u32);
            let slot = slot.ok_or_else(|| Fault::new(self.header.name, "a personality must be a function"))?;
            self.graph.header_mut().personality = Some(slot);
        }
        if self.body.has_large_values {
            self.check_large_values()?;
        }
        self.graph.cursor.origin = self.function_origin();
        self.receive_parameters()?;
        self.prepare_variables();
        self.mark_idle_labels(function);
        let has_variables = !self.body.debug_records.is_empty();
        for &block in &self.flow.order {
            self.enter(block);
            if has_variables {
                self.enter_variables(block);
            }
            let Span { start: first, end: last } = self.body.blocks[block as usize].instructions;
            for (instruction, position) in self.body.instructions(block).iter().zip(first + 1..) {
                self.graph.cursor.rank = Rank::new(position);
                let assignment = if has_variables { self.reach_instruction(position - 1) } else { None };
                self.graph.cursor.origin = instruction.location.and_then(|location| self.origin(location, assignment));
                if position == last {
                    self.set_landmark();
                }
                self.instruction(instruction)?;
                if has_variables {
                    self.note_write(instruction);
                }
                if self.graph.id_count() > limits::NODES {
                    return Err(Fault::new(instruction.span, "this function needs more than the limit of 2^24 nodes"));
                }
                if self.body.call(instruction).is_some_and(|call| call.must_tail) && self.has_left_block() {
                    break;
                }
            }
            self.leave(block);
            if has_variables {
                self.leave_variables(block);
            }
        }
        self.finish_control();
        self.finish_variables();
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let operands = self.body.operands(instruction.operands);
        let result = match instruction.kind {
            Kind::Load(access) => self.load_instruction(instruction, access, operands[0]),
            Kind::Store(access) => {
                self.store_instruction(instruction, access, operands[0], operands[1]);
                return Ok(());
            }
            Kind::Alloca { element, align } => return self.alloca(instruction, element, align),
            Kind::Call(call) => return self.call_instruction(instruction, &self.body.calls[call as usize]),
            Kind::Phi => self.read_phi(instruction),
            Kind::LandingPad { .. } => self.caught_exception(instruction.ty),
            Kind::Update(update, access) => self.atomic_update(update, access, operands),
            Kind::CompareExchange(access) => self.compare_exchange(instruction.ty, access, operands),
            Kind::Fence(ordering) => {
                self.fence(ordering);
                return Ok(());
            }
            Kind::VaArg => self.va_arg(instruction, operands[0])?,
            Kind::Return | Kind::Jump | Kind::Branch | Kind::Switch | Kind::IndirectBranch => {
                return self.terminator(instruction, operands);
            }
            Kind::Resume | Kind::Unreachable => return self.terminator(instruction, operands),
            Kind::Cast(_) if self.rename_slot(instruction) => return Ok(()),
            _ if self.body.has_large_values && self.touch_large_value(instruction) => return Ok(()),
            _ => {
                self.pass_on_expectation(instruction, operands);
                self.operation(instruction)
            }
        };
        self.define(instruction.result, result);
        Ok(())
    }

    /// An instruction or constant expression that only computes a value.
    fn operation(&mut self, instruction: &Instruction) -> Datum {
        let (ty, operands) = (instruction.ty, self.body.operands(instruction.operands));
        if let Kind::Address = instruction.kind {
            return self.address(instruction, operands);
        }
        let first = self.operand(operands[0]);
        match instruction.kind {
            Kind::FloatNegate => self.float_unary(Op::FNEG, &first),
            Kind::Cast(cast) => self.cast(cast, &first, ty),
            Kind::Freeze => self.freeze(&first),
            Kind::Shuffle => self.shuffle_instruction(&first, operands[1], operands[2]),
            Kind::ExtractValue { first_part } => {
                Datum { ty, parts: first.parts[first_part as usize..][..self.types.parts(ty) as usize].into() }
            }
            _ => {
                let second = self.operand(operands[1]);
                self.combination(instruction, first, &second, operands.get(2).copied())
            }
        }
    }

    /// An operation on two or three values.
    #[inline]
    fn combination(
        &mut self,
        instruction: &Instruction,
        mut first: Datum,
        second: &Datum,
        third: Option<Operand>,
    ) -> Datum {
        match (instruction.kind, third.map(|third| self.operand(third))) {
            (Kind::Binary(op), _) => self.flagged_binary(op, &first, second, instruction.flags),
            (Kind::Compare(predicate), _) => self.compare(predicate, &first, second),
            (Kind::Select, Some(third)) => self.select(&first, second, &third),
            (Kind::ExtractElement, _) => self.extract_element(&first, second),
            (Kind::InsertElement, Some(third)) => self.insert_element(&first, second, &third),
            (Kind::InsertValue { first_part }, _) => {
                first.parts[first_part as usize..][..second.parts.len()].copy_from_slice(&second.parts);
                first
            }
            _ => unreachable!("the other kinds are not operations"),
        }
    }

    /// The slot of a constant that is a symbol, perhaps cast.
    fn named_symbol(&self, operand: Operand) -> Option<Slot> {
        self.body.named_symbol(operand).map(|symbol| self.graph.bind(Binding::Symbol(symbol)))
    }

    /// Adds a link to the memory chain.
    fn effect(&mut self, op: Op, operands: &[NodeId], attr: impl Into<Attr>) {
        let inputs = self.with_memory(operands);
        self.memory = self.graph.build(NewNode::new(op, Mode::Memory, &inputs).attr(attr));
    }

    /// Adds a link to the memory chain that also yields a value.
    fn effect_with_value(&mut self, op: Op, operands: &[NodeId], attr: impl Into<Attr>, mode: Mode) -> NodeId {
        let inputs = self.with_memory(operands);
        let tuple = self.graph.create(NewNode::new(op, Mode::Tuple, &inputs).attr(attr));
        self.memory = self.graph.new_proj(tuple, 0, Mode::Memory);
        self.graph.new_proj(tuple, 1, mode)
    }

    fn with_memory(&self, operands: &[NodeId]) -> SmallVec<[NodeId; 8]> {
        std::iter::once(self.memory).chain(operands.iter().copied()).collect()
    }
}

impl Body {
    fn named_symbol(&self, mut operand: Operand) -> Option<SymbolId> {
        loop {
            match operand.value {
                Value::Symbol(symbol) => return Some(symbol),
                Value::Expression(index) if operand.ty == Type::PTR => {
                    let &[inner] = self.operands(self.expressions[index as usize].operands) else { return None };
                    operand = inner;
                }
                _ => return None,
            }
        }
    }
}
