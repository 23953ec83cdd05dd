//! Writes a body anew, with loads, stores and calls in place of the intrinsics of coroutines.

use firn_schema::{Attributes, CallingConvention};
use hashbrown::HashMap;

use super::{
    CoroutineOp, Part, Parts,
    frame::{self, DESTROY_OFFSET, Frame, RESUME_OFFSET},
};
use crate::{
    import::{
        body::{
            Access, Block, BlockNumber, Body, Call, CallExit, Callee, Cast, Instruction, Kind, Local, LocalId, Operand,
            Parameter, ParsedFunction, Predicate, Value,
        },
        error::{Fault, Result},
        intrinsic::Intrinsic,
        lexer::Span,
        types::Type,
    },
    ir::Ordering,
};

const ACCESS: Access = Access { align: 4, volatile: false, ordering: Ordering::NotAtomic };
const NULL: Operand = Operand { ty: Type::PTR, value: Value::Zero };

fn number(ty: Type, bits: u64) -> Operand {
    Operand { ty, value: Value::Bits(bits) }
}

/// Adds to a body's lists. Its instructions are moved to new places, block by block.
struct Writer<'b> {
    body: &'b mut Body,
    instructions: Vec<Instruction>,
    block: BlockNumber,
    /// New instructions take its place in the source.
    model: Instruction,
}

impl<'b> Writer<'b> {
    fn new(body: &'b mut Body) -> Writer<'b> {
        // Records refer to instructions by their positions.
        body.debug_records.clear();
        Writer {
            body,
            instructions: Vec::new(),
            block: 0,
            model: Instruction::new(Kind::Unreachable, Type::Void, Span::default()),
        }
    }

    fn new_local(&mut self, ty: Type, block: BlockNumber) -> LocalId {
        self.body.locals.push(Local { ty, block: Some(block), first_mention: self.model.span });
        LocalId(self.body.locals.len() as u32 - 1)
    }

    fn push(&mut self, instruction: Instruction, operands: &[Operand]) {
        let start = self.body.operands.len();
        self.body.operands.extend(operands);
        self.instructions.push(Instruction { operands: Span::new(start, self.body.operands.len()), ..instruction });
    }

    fn add(&mut self, kind: Kind, ty: Type, operands: &[Operand]) -> Operand {
        let result = (ty != Type::Void).then(|| self.new_local(ty, self.block));
        self.push(
            Instruction { result, location: self.model.location, ..Instruction::new(kind, ty, self.model.span) },
            operands,
        );
        Operand { ty, value: result.map_or(Value::Undefined, Value::Local) }
    }

    /// Gives the result of the instruction that is being replaced, if it has one, this value.
    fn define(&mut self, value: Operand) {
        if self.model.result.is_some() {
            self.push(Instruction { kind: Kind::Cast(Cast::Bitcast), annotation: None, ..self.model }, &[value]);
        }
    }

    fn address(&mut self, base: Operand, offset: u64) -> Operand {
        self.add(Kind::Address, Type::PTR, &[base, Operand::integer(offset), Operand::integer(1)])
    }

    fn load(&mut self, ty: Type, base: Operand, offset: u64) -> Operand {
        let address = self.address(base, offset);
        self.add(Kind::Load(ACCESS), ty, &[address])
    }

    fn store(&mut self, value: Operand, base: Operand, offset: u64) {
        let address = self.address(base, offset);
        self.add(Kind::Store(ACCESS), Type::Void, &[value, address]);
    }

    /// A call with pointers for arguments.
    fn call(&mut self, callee: Operand, count: usize, result: Parameter, exit: CallExit, must_tail: bool) -> Kind {
        let (first, span) = (self.body.parameters.len(), self.model.span);
        self.body.parameters.extend(std::iter::repeat_n(Parameter::plain(Type::PTR), count));
        self.body.calls.push(Call {
            callee: Callee::Address(callee),
            span,
            name: Span::default(),
            result,
            parameters: Span::new(first, first + count),
            variadic: false,
            convention: CallingConvention::SystemV,
            attributes: Attributes::empty(),
            must_tail,
            exit,
        });
        Kind::Call(self.body.calls.len() as u32 - 1)
    }

    /// Calls one of the two functions at the start of a frame.
    fn call_through(&mut self, handle: Operand, offset: u64, exit: CallExit, must_tail: bool) {
        let function = self.load(Type::PTR, handle, offset);
        let call = self.call(function, 1, Parameter::plain(Type::Void), exit, must_tail);
        self.add(call, Type::Void, &[handle]);
    }

    fn exit(&self) -> CallExit {
        self.body.call(&self.model).map_or(CallExit::Next, |call| call.exit)
    }

    /// Writes out the model, if it is an operation on any coroutine's handle.
    fn handle_operation(&mut self, op: CoroutineOp, operands: &[Operand]) -> Result<()> {
        match op {
            CoroutineOp::Resume => self.call_through(operands[0], RESUME_OFFSET, self.exit(), false),
            CoroutineOp::Destroy => self.call_through(operands[0], DESTROY_OFFSET, self.exit(), false),
            CoroutineOp::Done => {
                let function = self.load(Type::PTR, operands[0], RESUME_OFFSET);
                let is_done = self.add(Kind::Compare(Predicate::EQUAL), Type::BOOL, &[function, NULL]);
                self.define(is_done);
            }
            CoroutineOp::Promise => {
                let offset = frame::promise_offset(operands[1].unsigned().unwrap_or(1));
                let other = self.address(
                    operands[0],
                    if operands[2].unsigned() == Some(1) { offset.wrapping_neg() } else { offset },
                );
                self.define(other);
            }
            _ => return Err(Fault::new(self.model.span, "only a coroutine can call this")),
        }
        Ok(())
    }

    /// Ends a block whose instructions begin at `start`.
    fn block_from(&mut self, start: usize, successors: &[BlockNumber]) -> Block {
        // An intrinsic that was invoked may have become something that cannot throw.
        let is_open = self.instructions[start..].last().is_none_or(|last| !self.body.is_terminator(last.kind));
        let successors = if is_open { &successors[..1] } else { successors };
        if is_open {
            self.add(Kind::Jump, Type::Void, &[]);
        }
        let first = self.body.targets.len();
        self.body.targets.extend(successors);
        Block {
            instructions: Span::new(start, self.instructions.len()),
            successors: Span::new(first, self.body.targets.len()),
        }
    }

    fn finish(self, blocks: Vec<Block>) {
        (self.body.instructions, self.body.blocks) = (self.instructions, blocks);
    }
}

/// For a function that is no coroutine itself.
pub fn lower_handle_operations(body: &mut Body) -> Result<()> {
    let (mut writer, mut blocks) = (Writer::new(body), Vec::new());
    for block in 0..writer.body.blocks.len() as u32 {
        let start = writer.instructions.len();
        for instruction in writer.body.instructions(block).to_vec() {
            (writer.block, writer.model) = (block, instruction);
            match CoroutineOp::of(writer.body, &instruction) {
                Some(op) => writer.handle_operation(op, &Vec::from(writer.body.operands(instruction.operands)))?,
                None => writer.instructions.push(instruction),
            }
        }
        blocks.push(writer.block_from(start, &Vec::from(writer.body.successors(block))));
    }
    writer.finish(blocks);
    Ok(())
}

/// Leaves one part of a coroutine.
pub fn split(
    ParsedFunction { header, body, .. }: &mut ParsedFunction,
    frame: &Frame,
    part: Part,
    parts: Parts,
) -> Result<()> {
    let mut writer = Writer::new(body);
    let handle = if part == Part::Ramp { frame.handle } else { writer.new_local(Type::PTR, 0) };
    let mut splitter = Splitter::new(writer, frame, part, parts, handle);
    let blocks = splitter.blocks()?;
    splitter.writer.finish(blocks);
    if part != Part::Ramp {
        (header.parameters, header.result) = (vec![Parameter::plain(Type::PTR)], Parameter::plain(Type::Void));
        (header.variadic, header.convention) = (false, CallingConvention::SystemV);
        make_only_parameter(body, handle);
    }
    Ok(())
}

/// Parameters are the first locals, so this one changes places with the first.
fn make_only_parameter(body: &mut Body, local: LocalId) {
    let swap = |id: &mut LocalId| {
        *id = [(local, LocalId(0)), (LocalId(0), local)].iter().find(|it| it.0 == *id).map_or(*id, |it| it.1)
    };
    let callees = body
        .calls
        .iter_mut()
        .filter_map(|it| if let Callee::Address(address) = &mut it.callee { Some(address) } else { None });
    for operand in body.operands.iter_mut().chain(callees) {
        if let Value::Local(id) = &mut operand.value {
            swap(id);
        }
    }
    body.instructions.iter_mut().filter_map(|instruction| instruction.result.as_mut()).for_each(swap);
    body.locals.swap(0, local.0 as usize);
    body.parameter_count = 1;
}

struct Splitter<'b> {
    writer: Writer<'b>,
    frame: &'b Frame,
    part: Part,
    parts: Parts,
    handle: Operand,
    /// The number of the suspension that ends each block.
    suspensions: HashMap<BlockNumber, usize>,
    /// The label of the block through which this part enters at each suspension.
    entrances: Vec<Operand>,
    /// What each block has loaded at its end for the phis that follow it.
    for_phis: HashMap<(BlockNumber, LocalId), Operand>,
    /// The results of `invoke`s, by the block where they arrive.
    arriving: HashMap<BlockNumber, LocalId>,
    /// The coroutine to go on with at the next suspension, by the block that has that.
    transfers: HashMap<BlockNumber, Operand>,
}

impl<'b> Splitter<'b> {
    fn new(mut writer: Writer<'b>, frame: &'b Frame, part: Part, parts: Parts, handle: LocalId) -> Splitter<'b> {
        let (body, count) = (&*writer.body, writer.body.blocks.len() as u32);
        let invoked =
            (0..count).filter_map(|block| Some((*body.successors(block).first()?, body.terminator(block).result?)));
        let arriving = invoked.collect();
        let label = |block| Operand { ty: Type::Label, value: Value::Local(writer.new_local(Type::Label, block)) };
        let entrances = (count..).take(frame.suspensions.len()).map(label).collect();
        let suspensions = frame.suspensions.iter().enumerate().map(|(number, it)| (it.block, number)).collect();
        let (handle, for_phis, transfers) =
            (Operand { ty: Type::PTR, value: Value::Local(handle) }, HashMap::new(), HashMap::new());
        Splitter { writer, frame, part, parts, handle, suspensions, entrances, for_phis, arriving, transfers }
    }

    fn blocks(&mut self) -> Result<Vec<Block>> {
        let count = self.writer.body.blocks.len() as u32;
        let mut blocks = Vec::new();
        for block in 0..count {
            self.writer.block = block;
            let start = self.writer.instructions.len();
            let successors =
                if block == 0 && self.part != Part::Ramp { self.dispatch(count) } else { self.block(block)? };
            blocks.push(self.writer.block_from(start, &successors));
        }
        for suspension in &self.frame.suspensions {
            let (start, target) = (self.writer.instructions.len(), suspension.targets[self.part as usize]);
            self.writer.block = blocks.len() as u32;
            self.prepare_phis(suspension.block, &[target]);
            blocks.push(self.writer.block_from(start, &[target]));
        }
        let start = self.writer.instructions.len();
        self.writer.add(Kind::Unreachable, Type::Void, &[]);
        blocks.push(self.writer.block_from(start, &[]));
        for (block, number) in blocks.iter().zip(0..) {
            block.instructions.range().for_each(|position| self.rewrite_phi(position, number, &blocks));
        }
        Ok(blocks)
    }

    /// The entry of a part that goes on from a suspension. `first` is the block for the first of those.
    fn dispatch(&mut self, first: BlockNumber) -> Vec<BlockNumber> {
        let is_kept = |it: &&Instruction| {
            matches!(it.kind, Kind::Alloca { .. })
                && !it.result.is_some_and(|it| self.frame.variables.contains_key(&it))
        };
        self.writer.instructions.extend(self.writer.body.instructions(0).iter().filter(is_kept));
        let (mut operands, mut successors) = (Vec::new(), vec![first + self.frame.suspensions.len() as u32]);
        operands.push(self.writer.load(Type::I32, self.handle, self.frame.index_offset));
        for (_, index) in
            self.frame.suspensions.iter().zip(0..).filter(|(it, _)| self.part == Part::Destroy || !it.is_final)
        {
            operands.push(number(Type::I32, index.into()));
            successors.push(first + index);
        }
        self.writer.add(Kind::Switch, Type::Void, &operands);
        successors
    }

    /// Writes a block's instructions, and gives its successors.
    fn block(&mut self, block: BlockNumber) -> Result<Vec<BlockNumber>> {
        let is_ramp = self.part == Part::Ramp;
        let (instructions, mut successors) =
            (self.writer.body.instructions(block).to_vec(), self.writer.body.successors(block).to_vec());
        let decided = frame::decided_successor(self.writer.body, block, is_ramp);
        let mut unspilled = Vec::from_iter(self.arriving.get(&block).copied());
        for (position, &instruction) in instructions.iter().enumerate() {
            self.writer.model = instruction;
            if matches!(instruction.kind, Kind::Phi | Kind::LandingPad { .. }) {
                self.writer.instructions.push(instruction);
                unspilled.extend(instruction.result);
                continue;
            }
            unspilled
                .drain(..)
                .filter(|local| !self.frame.early_spills.contains(local))
                .for_each(|local| self.spill(local));
            if !is_ramp && frame::is_return(self.writer.body, &instruction) {
                self.writer.add(Kind::Return, Type::Void, &[]);
                return Ok(Vec::new());
            } else if CoroutineOp::of(self.writer.body, &instruction) == Some(CoroutineOp::Suspend) {
                return Ok(self.suspend(block));
            } else if position + 1 == instructions.len() {
                successors = decided.map_or(successors, |only| vec![only]);
                self.prepare_phis(block, &successors);
                if decided.is_some() {
                    break;
                }
            }
            self.instruction(instruction, &successors)?;
            unspilled.extend(instruction.result);
        }
        Ok(successors)
    }

    fn spill(&mut self, local: LocalId) {
        if let Some(&offset) = self.frame.spills.get(&local) {
            let value = Operand { ty: self.writer.body.local(local).ty, value: Value::Local(local) };
            self.writer.store(value, self.handle, offset);
        }
    }

    /// What stands for an operand in the block that is being written.
    fn operand(&mut self, operand: Operand) -> Operand {
        let Some(local) = operand.local() else { return operand };
        let is_at_hand = || {
            self.part == Part::Ramp
                || (self.writer.block as usize) < self.writer.body.blocks.len()
                    && self.frame.resumed.keeps(self.writer.body.local(local).block, self.writer.block)
        };
        match (self.frame.variables.get(&local), self.frame.spills.get(&local)) {
            _ if local == self.frame.handle => self.handle,
            (Some(&offset), _) => self.writer.address(self.handle, offset),
            (_, Some(&offset)) if !is_at_hand() => self.writer.load(operand.ty, self.handle, offset),
            _ => operand,
        }
    }

    fn instruction(&mut self, mut instruction: Instruction, successors: &[BlockNumber]) -> Result<()> {
        let (body, is_moved) = (&*self.writer.body, |local: LocalId| self.frame.variables.contains_key(&local));
        let (mut operands, callee) =
            (body.operands(instruction.operands).to_vec(), body.call(&instruction).map(|it| it.callee));
        let is_marker = matches!(callee, Some(Callee::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)));
        let is_on_stack = |it: &Operand| it.local().is_some_and(|it| body.local(it).block == Some(0) && !is_moved(it));
        if instruction.result.is_some_and(is_moved) || is_marker && !operands.last().is_some_and(is_on_stack) {
            return Ok(());
        }
        let op = CoroutineOp::of(body, &instruction);
        if op != Some(CoroutineOp::Id) {
            operands.iter_mut().for_each(|operand| *operand = self.operand(*operand));
        }
        if let Some(op) = op {
            return self.intrinsic(op, &operands, successors);
        } else if let (Kind::Call(index), Some(Callee::Address(address))) = (&mut instruction.kind, callee) {
            self.writer.body.calls[*index as usize].callee = Callee::Address(self.operand(address));
        }
        self.writer.push(instruction, &operands);
        Ok(())
    }

    fn intrinsic(&mut self, op: CoroutineOp, operands: &[Operand], successors: &[BlockNumber]) -> Result<()> {
        let (model, is_ramp, exit) = (self.writer.model, self.part == Part::Ramp, self.writer.exit());
        let last_block = if exit == CallExit::Invoke { successors[0] } else { self.writer.block };
        let suspends = self.suspensions.contains_key(&last_block);
        match op {
            CoroutineOp::Id | CoroutineOp::Dead | CoroutineOp::Suspend => {}
            CoroutineOp::Alloc => self.writer.define(number(Type::BOOL, 1)),
            CoroutineOp::Size => self.writer.define(number(model.ty, self.frame.size)),
            CoroutineOp::Align => self.writer.define(number(model.ty, self.frame.align)),
            CoroutineOp::IsInRamp => self.writer.define(number(Type::BOOL, is_ramp.into())),
            CoroutineOp::Free => self.writer.define(operands[1]),
            CoroutineOp::Begin => {
                self.writer.define(operands[1]);
                for (offset, part) in [(RESUME_OFFSET, Part::Resume), (DESTROY_OFFSET, Part::Destroy)] {
                    let function = Operand { ty: Type::PTR, value: Value::Symbol(self.parts.0[part as usize]) };
                    self.writer.store(function, self.handle, offset);
                }
                self.frame.early_spills.iter().for_each(|&local| self.spill(local));
            }
            CoroutineOp::Save => {
                let own = self.frame.suspensions.iter().position(|it| it.save.is_some() && it.save == model.result);
                own.into_iter().for_each(|index| self.save(index));
            }
            CoroutineOp::End => {
                // An exception from `unhandled_exception` leaves the coroutine as if at its final suspension.
                let last = self.frame.suspensions.iter().position(|it| it.is_final);
                last.filter(|_| !is_ramp).into_iter().for_each(|index| self.save(index));
                self.writer.define(number(Type::BOOL, (!is_ramp).into()));
            }
            CoroutineOp::Await => {
                let result = self.writer.body.call(&model).map_or(Parameter::plain(model.ty), |call| call.result);
                let kind = self.writer.call(operands[2], 2, result, exit, false);
                self.writer.push(Instruction { kind, ..model }, &operands[..2]);
            }
            CoroutineOp::AwaitHandle if suspends && last_block >= self.writer.block => {
                let call = self.writer.call(operands[2], 2, Parameter::plain(Type::PTR), exit, false);
                self.transfers.insert(last_block, self.writer.add(call, Type::PTR, &operands[..2]));
            }
            // That is how clang hands over to another coroutine before version 19.
            CoroutineOp::Resume if suspends && exit == CallExit::Next => {
                _ = self.transfers.insert(last_block, operands[0])
            }
            _ => self.writer.handle_operation(op, operands)?,
        }
        Ok(())
    }

    fn save(&mut self, index: usize) {
        if self.frame.suspensions[index].is_final {
            self.writer.store(NULL, self.handle, RESUME_OFFSET);
        }
        self.writer.store(number(Type::I32, index as u64), self.handle, self.frame.index_offset);
    }

    /// Gives the block's successors. Coroutines may hand over to each other without end, so that is a jump.
    fn suspend(&mut self, block: BlockNumber) -> Vec<BlockNumber> {
        let index = self.suspensions[&block];
        if self.frame.suspensions[index].save.is_none() {
            self.save(index);
        }
        if let Some(next) = self.transfers.remove(&block) {
            self.writer.call_through(next, RESUME_OFFSET, CallExit::Next, self.part != Part::Ramp);
            if self.part != Part::Ramp {
                self.writer.add(Kind::Return, Type::Void, &[]);
                return Vec::new();
            }
        }
        let successors = vec![self.frame.suspensions[index].targets[Part::Ramp as usize]];
        self.prepare_phis(block, &successors);
        successors
    }

    /// Loads, in the block that is being written, what the phis of its successors took from the block `source`.
    fn prepare_phis(&mut self, source: BlockNumber, successors: &[BlockNumber]) {
        let body = &*self.writer.body;
        let phis = successors
            .iter()
            .flat_map(|&it| body.instructions(it).iter().take_while(|it| matches!(it.kind, Kind::Phi)));
        let pairs = phis.flat_map(|phi| body.operands(phi.operands).chunks(2));
        let values = pairs.filter(|pair| pair[1].local().is_some_and(|label| body.local(label).block == Some(source)));
        for value in Vec::from_iter(values.map(|pair| pair[0])) {
            let stand_in = self.operand(value);
            self.for_phis.extend(value.local().map(|local| ((self.writer.block, local), stand_in)));
        }
    }

    /// If the instruction at a position is a phi, gives it the edges that its block has now.
    fn rewrite_phi(&mut self, position: usize, block: BlockNumber, blocks: &[Block]) {
        let (phi, body) = (self.writer.instructions[position], &mut *self.writer.body);
        if !matches!(phi.kind, Kind::Phi) {
            return;
        }
        let mut operands = Vec::new();
        for pair in body.operands(phi.operands).chunks(2) {
            let source = |label: Operand| label.local().and_then(|label| body.local(label).block).unwrap_or(0);
            let entrance = self.suspensions.get(&source(pair[1])).map(|&index| self.entrances[index]);
            for label in [pair[1]].into_iter().chain(entrance) {
                if body.targets[blocks[source(label) as usize].successors.range()].contains(&block) {
                    let stand_in = pair[0].local().and_then(|local| self.for_phis.get(&(source(label), local)));
                    operands.extend([stand_in.copied().unwrap_or(pair[0]), label]);
                }
            }
        }
        self.writer.instructions[position].operands =
            Span::new(body.operands.len(), body.operands.len() + operands.len());
        body.operands.extend(operands);
    }
}
