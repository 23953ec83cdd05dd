//! An inline assembly statement becomes one AsmText node for each piece of its text, and then an Asm node that has
//! its register operands.

use firn_schema::{InlineAssembly, OperandRole};

use super::{Selector, address::Address};
use crate::{
    ir::{Attr, Detail, Mode, NodeId, Op, Register, Slot},
    x86::{
        demands::Convention,
        form::{Base, Form, Width},
        inline_asm::{
            AssemblyError,
            constraint::{self, Choice, Known},
            picker::{self, Occupancy},
            template::{self, Anchor, Blank, Place, Text},
        },
        ops,
        registers::{Class, RegisterSet},
    },
};

/// One operand of the statement that is being selected.
#[derive(Clone, Copy)]
struct Operand {
    role: OperandRole,
    /// For an address that stands for an output in a register, the mode of that output.
    mode: Mode,
    choice: Choice,
    /// The Asm node's input for it.
    value: Option<NodeId>,
    /// The Asm node's Proj for it.
    result: Option<u32>,
    /// Where it is, if it is in memory.
    address: Option<Address>,
    register: Option<Register>,
}

impl Operand {
    fn is_output(&self) -> bool {
        self.result.is_some() || self.role == OperandRole::Indirect && self.choice != Choice::Memory
    }

    /// The value that its memory operand needs in a register.
    fn base(&self) -> Option<NodeId> {
        self.address.filter(|address| address.base == Base::Register)?.base_input
    }
}

/// The x87 stack's capacity.
const X87_DEPTH: usize = 8;

impl Selector<'_, '_> {
    pub(super) fn inline_assembly(&mut self, node: NodeId) {
        let Some(Detail::Assembly(statement)) = self.graph.detail_of(node).cloned() else { return self.reject(node) };
        if let Err(error) = self.statement(node, &statement) {
            self.graph.fail(error.to_string());
        }
    }

    fn statement(&mut self, node: NodeId, statement: &InlineAssembly) -> Result<(), AssemblyError> {
        let clobbers = statement.clobbers.iter().filter_map(|name| template::register_named(name));
        let clobbers = clobbers.collect::<RegisterSet>() & RegisterSet::ALL;
        let mut operands = self.operands(node, statement)?;
        assign_registers(&mut operands, clobbers)?;
        let stack = X87Stack::of(&mut operands, &statement.clobbers)?;
        let places: Vec<Place> = operands.iter().map(|operand| self.place(operand, &operands)).collect();
        let text = template::fill(statement, &places)?;

        let (inputs, mut convention) = self.register_inputs(&operands);
        stack.inputs.iter().rev().for_each(|&value| self.x87_push(value));
        self.text(text);
        let in_registers = operands.iter().filter(|operand| operand.is_output() && operand.register.is_some());
        convention.outputs = in_registers.map(|operand| operand.register).collect();
        convention.clobbers = clobbers;
        let tuple = self.with_convention(ops::ASM, Mode::Tuple, &inputs, Attr::NONE, &convention);

        self.take_outputs(node, tuple, &operands);
        for output in stack.outputs {
            let value = self.x87_pop(output.mode);
            self.deliver(node, &output, value);
        }
        for _ in 0..stack.left_over {
            self.x87_pop(Mode::F80);
        }
        Ok(())
    }

    fn operands(&mut self, node: NodeId, statement: &InlineAssembly) -> Result<Vec<Operand>, AssemblyError> {
        let (mut inputs, mut results) = (self.graph.input_list(node).into_iter().skip(1), 1..);
        let mut operands = Vec::from_iter(statement.operands.iter().map(|operand| {
            let (value, result) = match operand.role {
                OperandRole::Input | OperandRole::Indirect => (inputs.next(), None),
                OperandRole::Output | OperandRole::EarlyOutput => (None, results.next()),
                OperandRole::Label => (None, None),
            };
            let (role, mode) = (operand.role, operand.mode);
            Operand { role, mode, choice: Choice::Label, value, result, address: None, register: None }
        }));
        let known =
            Vec::from_iter(operands.iter().map(|it| it.value.map_or(Known::Nothing, |value| self.known(value))));
        for (number, choice) in constraint::choose(statement, &known)?.into_iter().enumerate() {
            let Operand { role, mode, value, .. } = operands[number];
            operands[number].choice = choice;
            match (choice, value) {
                (Choice::Memory, Some(value)) => {
                    let address =
                        if role == OperandRole::Indirect { self.address(value) } else { self.set_aside(value) };
                    operands[number].address = Some(self.printable(address, statement.intel_syntax));
                }
                (Choice::Tied(output), Some(value)) => match operands[output] {
                    Operand { address: Some(address), .. } => self.store_to(address, value, mode),
                    Operand { role: OperandRole::Indirect, .. } => operands[output].mode = mode,
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(operands)
    }

    fn known(&self, value: NodeId) -> Known {
        let mode = self.graph.mode(value);
        match (self.graph.signed_constant(value), self.constant_address(value)) {
            (Some(integer), _) if Class::of(mode) == Class::General => Known::Integer(integer),
            (_, Some(_)) => Known::Symbol,
            _ => Known::Nothing,
        }
    }

    /// Sees through the arithmetic of a constant expression, which at -O0 no rule has folded.
    fn constant_address(&self, mut value: NodeId) -> Option<(Slot, i64)> {
        let mut offset = 0i64;
        loop {
            match self.graph.op(value) {
                Op::OFFSET | Op::ADD => {
                    offset = offset.wrapping_add(self.graph.signed_constant(self.graph.operand(value, 1))? as i64)
                }
                Op::CONV if matches!(self.graph.mode(value), Mode::I64 | Mode::Ptr) => {}
                _ => return self.graph.symbol_address(value).map(|(symbol, own)| (symbol, offset.wrapping_add(own))),
            }
            value = self.graph.operand(value, 0);
        }
    }

    /// Stores a value that the statement wants in memory.
    fn set_aside(&mut self, value: NodeId) -> Address {
        let address = Address::frame(self.new_frame_object(self.graph.mode(value).bytes().max(16).into(), 16));
        self.store_to(address, value, self.graph.mode(value));
        address
    }

    /// The same address, as an [`Anchor`] and a distance.
    fn printable(&mut self, address: Address, is_intel: bool) -> Address {
        match address.base {
            Base::Register | Base::Symbol if address.index.is_none() => address,
            Base::Frame if address.index.is_none() && !is_intel => address,
            _ => Address::register(self.lea(address)),
        }
    }

    fn place(&self, operand: &Operand, operands: &[Operand]) -> Place {
        let symbol = operand.value.and_then(|value| self.constant_address(value));
        match (operand.choice, operand.address, operand.register) {
            (_, Some(address), base) => {
                let anchor = base.map(Anchor::Register).or(address.symbol.map(Anchor::Symbol));
                let anchor = anchor.or(address.base_input.map(Anchor::Frame));
                anchor.map_or(Place::Flag, |anchor| Place::Memory(anchor, address.displacement))
            }
            (_, _, Some(register)) => Place::Register(register, operand.mode),
            (Choice::Tied(output), ..) => self.place(&operands[output], operands),
            (Choice::Integer(value), ..) => Place::Integer(value),
            (Choice::Symbol, ..) => symbol.map_or(Place::Flag, |(symbol, offset)| Place::Symbol(symbol, offset)),
            (Choice::X87(Some(depth)), ..) => Place::X87(depth),
            (Choice::Label, ..) => Place::Label,
            _ => Place::Flag,
        }
    }

    fn register_inputs(&mut self, operands: &[Operand]) -> (Vec<NodeId>, Convention) {
        let (mut values, mut convention) = (Vec::new(), Convention::default());
        for operand in operands.iter().filter(|operand| !operand.is_output()) {
            let (Some(register), Some(value)) = (operand.register, operand.value) else { continue };
            if !convention.inputs.contains(&Some(register)) {
                let own_class = Class::of(operand.mode);
                values.push(
                    operand
                        .base()
                        .unwrap_or_else(|| self.cross(value, operand.mode, own_class, Class::holding(register))),
                );
                convention.inputs.push(Some(register));
            }
        }
        (values, convention)
    }

    /// Moves the bits of a value from one register file to another.
    fn cross(&mut self, value: NodeId, mode: Mode, from: Class, to: Class) -> NodeId {
        let width = Width::of_bytes(mode.bytes()).at_least_long();
        match (from, to) {
            (Class::General, Class::Sse) => self.on_registers(ops::TO_SSE, Mode::F64, width, &[value]),
            (Class::Sse, Class::General) => self.on_registers(ops::FROM_SSE, Mode::I64, width, &[value]),
            _ => value,
        }
    }

    /// An AsmText's detail is its text. A symbol, a frame address or, with an immediate, a unique number follows that.
    fn text(&mut self, text: Text) {
        if text.is_empty() {
            return;
        }
        let parts = text.parts.into_iter().map(|(text, blank)| (text, Some(blank)));
        for (text, blank) in parts.chain([(text.rest, None)]) {
            let detail = Some(self.graph.intern(Detail::Name(text)));
            let (form, symbol, frame_object) = match blank {
                Some(Blank::Symbol(symbol)) => (Form::QUAD, Some(symbol), None),
                Some(Blank::Frame(object, displacement)) => {
                    (Form { base: Base::Frame, displacement, ..Form::QUAD }, None, Some(object))
                }
                Some(Blank::Unique) => (Form::QUAD.with(1), None, None),
                None => (Form::QUAD, None, None),
            };
            self.create(ops::ASM_TEXT, Mode::None, frame_object.as_slice(), Attr { detail, symbol, ..form.into() });
        }
    }

    /// Reads the flags first, before anything can change them.
    fn take_outputs(&mut self, node: NodeId, tuple: NodeId, operands: &[Operand]) {
        let mut flags = Vec::new();
        for operand in operands {
            if let Choice::Flag(condition) = operand.choice {
                flags.push((
                    operand,
                    self.on_registers(ops::SET, Mode::I8, Form::new(Width::Byte).when(condition), &[]),
                ));
            }
        }
        for (operand, byte) in flags {
            let value = self.on_registers(ops::LOAD, Mode::I32, Width::Byte, &[byte]);
            self.deliver(node, operand, value);
        }
        let outputs = operands.iter().filter(|operand| operand.is_output());
        for (number, (operand, register)) in (0..).zip(outputs.filter_map(|it| Some((it, it.register?)))) {
            if operand.result.is_some_and(|result| self.graph.find_proj(node, result).is_none()) {
                continue;
            }
            let (held, own) = (Class::holding(register), Class::of(operand.mode));
            let mode = match held {
                _ if held == own => operand.mode,
                Class::General => Mode::I64,
                Class::Sse => Mode::F64,
            };
            let value = self.result(tuple, number, mode);
            let value = self.cross(value, operand.mode, held, own);
            self.deliver(node, operand, value);
        }
    }

    fn deliver(&mut self, node: NodeId, output: &Operand, value: NodeId) {
        if let Some(result) = output.result {
            self.define_result(node, result, value);
        } else if let Some(pointer) = output.value {
            let address = self.address(pointer);
            self.store_to(address, value, output.mode);
        }
    }
}

/// Tied inputs get their outputs' registers, and memory operands with the same base share one.
fn assign_registers(operands: &mut [Operand], clobbers: RegisterSet) -> Result<(), AssemblyError> {
    let mut requests = Vec::new();
    let mut request_of: Vec<Option<usize>> = Vec::new();
    for (number, operand) in operands.iter().enumerate() {
        let mut request = |allowed, occupancy| {
            requests.push((allowed, occupancy));
            Some(requests.len() - 1)
        };
        let is_tied = operands.iter().any(|other| other.choice == Choice::Tied(number));
        request_of.push(match (operand.choice, operand.base()) {
            (Choice::Register(allowed), _) => request(
                allowed,
                match operand.role {
                    OperandRole::Input => Occupancy::Before,
                    OperandRole::Output if !is_tied => Occupancy::After,
                    _ => Occupancy::Throughout,
                },
            ),
            (Choice::Tied(output), _) if operands[output].address.is_none() => request_of[output],
            (_, Some(base)) => match operands[..number].iter().position(|other| other.base() == Some(base)) {
                Some(earlier) => request_of[earlier],
                None => request(Class::General.registers() & RegisterSet::ALL, Occupancy::Before),
            },
            _ => None,
        });
    }
    let picked = picker::pick(&requests, clobbers)?;
    for (operand, request) in operands.iter_mut().zip(request_of) {
        operand.register = request.map(|request| picked[request]);
    }
    Ok(())
}

/// What a statement finds and leaves on the x87 stack, top first.
struct X87Stack {
    inputs: Vec<NodeId>,
    outputs: Vec<Operand>,
    /// Inputs below the outputs. The statement pops only those that are tied or clobbered.
    left_over: usize,
}

impl X87Stack {
    /// Settles the depth of each operand that may be anywhere.
    fn of(operands: &mut [Operand], clobbers: &[String]) -> Result<X87Stack, AssemblyError> {
        let (mut inputs, mut outputs) = ([None; X87_DEPTH], [None; X87_DEPTH]);
        let mut left_over = 0;
        let mut order: Vec<usize> = (0..operands.len()).collect();
        order.sort_by_key(|&number| operands[number].choice == Choice::X87(None));
        for number in order {
            let operand = operands[number];
            let (wanted, is_tied) = match operand.choice {
                Choice::Tied(output) => (operands[output].choice, true),
                choice => (choice, false),
            };
            let Choice::X87(depth) = wanted else { continue };
            let side = if operand.is_output() { &mut outputs } else { &mut inputs };
            let depth = depth.map(usize::from).or_else(|| side.iter().position(Option::is_none));
            let depth = depth.filter(|&depth| side[depth].is_none()).ok_or(AssemblyError::X87Stack)?;
            side[depth] = Some(operand);
            operands[number].choice = Choice::X87(Some(depth as u8));
            let is_clobbered =
                clobbers.iter().any(|name| *name == format!("st({depth})") || name == "st" && depth == 0);
            left_over += usize::from(!operand.is_output() && !is_tied && !is_clobbered);
        }
        let top = |side: [Option<Operand>; X87_DEPTH]| match side.is_sorted_by_key(Option::is_none) {
            true => Ok(side.into_iter().flatten()),
            false => Err(AssemblyError::X87Stack),
        };
        Ok(X87Stack {
            inputs: top(inputs)?.filter_map(|it| it.value).collect(),
            outputs: top(outputs)?.collect(),
            left_over,
        })
    }
}
