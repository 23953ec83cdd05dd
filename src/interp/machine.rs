//! A running program: its symbols, its stack of frames, and the loop that takes one node at a time.

use std::rc::Rc;

use firn_schema::{Binding, Data, Definition, Linkage, SymbolFlags, SymbolId, Unit};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{
    Byte, Outcome, Stop, Value,
    calls::Resumption,
    exceptions::Exceptions,
    memory::{Kind, Memory, split},
    pure,
    routine::Routine,
    undefined, unsupported,
    vectors::WideVectors,
};
use crate::ir::{Body, Detail, Index, NodeId, Op, Registry, Signature, State, UnitContext};

const DEFAULT_STEPS: u64 = 100_000_000;

/// A unit with its variables. They keep their values from one call to the next.
pub struct Interpreter<'u> {
    /// How many more nodes may run.
    pub steps: u64,
    /// What the program has printed.
    pub output: Vec<u8>,
    /// Whether a Freeze has had to pick a value, so that another run may rightly differ.
    pub has_guessed: bool,
    pub(super) unit: &'u Unit,
    pub(super) registry: &'u Registry,
    pub(super) memory: Memory,
    pub(super) wide: WideVectors,
    /// By the numbers of the objects that stand for them.
    pub(super) functions: HashMap<u32, Function>,
    pub(super) addresses: Vec<u64>,
    pub(super) frames: Vec<Frame>,
    /// How many values the frames hold.
    pub(super) stack_size: usize,
    pub(super) results: Vec<Value>,
    pub(super) exceptions: Exceptions,
    /// What each `setjmp` has saved.
    pub(super) resumptions: Vec<Resumption>,
}

#[derive(Clone)]
pub(super) enum Function {
    Graph(Rc<Routine>),
    Library(Rc<str>),
}

/// One call of a function.
pub(super) struct Frame {
    pub routine: Rc<Routine>,
    pub values: Vec<Value>,
    pub plan: Rc<[NodeId]>,
    /// Where in the plan the next node is.
    pub next: usize,
    /// The position, among its target's edges, of the edge that was taken last.
    pub edge: usize,
    /// The tested node of this block, if it has failed.
    pub failed: Option<NodeId>,
    pub arguments: Vec<Value>,
    /// The stack objects, oldest first. The first holds the variadic arguments, and its address names the frame.
    pub objects: Vec<u64>,
}

impl Frame {
    /// Gives a tuple's Projs their values, from this number on.
    pub fn set_results(&mut self, tuple: NodeId, first: u64, results: &[Value]) {
        for (number, &result) in (first..).zip(results) {
            self.routine.proj(tuple, number).into_iter().for_each(|proj| self.values[proj.index()] = result);
        }
    }

    /// The node that ran last.
    pub fn current(&self) -> NodeId {
        self.plan[self.next - 1]
    }
}

impl<'u> Interpreter<'u> {
    /// Loads a unit with the verified graphs of its functions.
    pub fn new<'b>(
        unit: &'u Unit,
        bodies: impl IntoIterator<Item = (SymbolId, &'b Body)>,
        registry: &'u Registry,
    ) -> Result<Interpreter<'u>, Stop> {
        let (output, memory, functions, addresses, frames, results, exceptions, resumptions) = Default::default();
        let (steps, stack_size) = (DEFAULT_STEPS, 0);
        let mut interpreter = Interpreter {
            steps,
            output,
            has_guessed: false,
            unit,
            registry,
            memory,
            wide: WideVectors::default(),
            functions,
            addresses,
            frames,
            stack_size,
            results,
            exceptions,
            resumptions,
        };
        interpreter.lay_out()?;
        unit.symbol_ids().try_for_each(|id| interpreter.initialize(id))?;
        bodies.into_iter().try_for_each(|(id, body)| interpreter.define(id, body))?;
        Ok(interpreter)
    }

    /// The signature of a function that has a graph.
    pub fn signature(&self, name: &str) -> Option<Signature> {
        match self.functions.get(&split(self.address_of(name)?).0)? {
            Function::Graph(routine) => Some(routine.header.signature.clone()),
            Function::Library(_) => None,
        }
    }

    /// Runs a function that has a graph, and gives its results.
    pub fn call(&mut self, name: &str, arguments: &[Value]) -> Result<Vec<Value>, Stop> {
        let (Some(address), Some(signature)) = (self.address_of(name), self.signature(name)) else {
            return unsupported(format!("`{name}`, which has no body here"));
        };
        if arguments.len() != signature.params.len() {
            return undefined(format!("a call of `{name}` with the wrong number of arguments"));
        }
        let ran = self.invoke(address, &signature, arguments).and_then(|()| self.run());
        let place = self.frames.last().map(|frame| frame.routine.name.clone());
        self.pop_frames(0);
        match (ran, place) {
            (Ok(()), _) if self.results.iter().any(|result| result.handle_number().is_some()) => {
                unsupported(format!("the result of `{name}`, which has more than 128 bits"))
            }
            (Ok(()), _) => Ok(std::mem::take(&mut self.results)),
            (Err(Stop::Undefined(what)), Some(place)) => undefined(format!("{what}, in `{}`", place.escape_debug())),
            (Err(stop), _) => Err(stop),
        }
    }

    /// Runs the unit's constructors, `main` with these words and the destructors, and gives the exit status.
    pub fn run_main(&mut self, words: &[String]) -> Result<i32, Stop> {
        let unit = self.unit;
        let in_order = |entries: &[firn_schema::Initializer]| {
            let mut entries = entries.to_vec();
            entries.sort_by_key(|entry| entry.priority);
            entries.into_iter().map(|entry| &unit.symbol(entry.function).name)
        };
        in_order(&unit.constructors).try_for_each(|name| self.call(name, &[]).map(drop))?;
        let vector = self.memory.allocate(8 * (words.len() as u64 + 1), 8, Kind::Variable)?;
        let end = vector + 8 * words.len() as u64;
        self.memory.store(end, 8, 8, Value::new(0))?;
        for (place, word) in (vector..).step_by(8).zip(words) {
            let string = self.memory.allocate(word.len() as u64 + 1, 1, Kind::Variable)?;
            self.memory.put(string, &[word.as_bytes(), &[0]].concat())?;
            self.memory.store(place, 8, 8, string.into())?;
        }
        let wanted = self.signature("main").map_or(0, |signature| signature.params.len().min(3));
        let status = match self.call("main", &[words.len() as u64, vector, end].map(Value::from)[..wanted]) {
            Err(Stop::Exit(status)) => status,
            results => results?.first().map_or(Ok(0), |status| status.demand("the exit status"))? as i32,
        };
        in_order(&unit.destructors).rev().try_for_each(|name| self.call(name, &[]).map(drop))?;
        Ok(status)
    }

    /// Moves the stack variables and allocations that are still to come to other addresses.
    pub fn shift_addresses(&mut self) -> Result<(), Stop> {
        (0..0x155).try_for_each(|_| self.memory.allocate(0, 1, Kind::Constant).map(drop))
    }

    /// What a variable holds now.
    pub fn contents(&mut self, name: &str) -> Option<Vec<Byte>> {
        let address = self.address_of(name)?;
        let (size, _) = self.memory.object(address)?;
        self.memory.read(address, size, 1).ok().map(<[Byte]>::to_vec)
    }

    fn address_of(&self, name: &str) -> Option<u64> {
        self.unit.find(name).map(|id| self.addresses[id.0 as usize])
    }

    /// Gives each symbol an address.
    fn lay_out(&mut self) -> Outcome {
        let unit = self.unit;
        for symbol in &unit.symbols {
            let align = if symbol.traits.align == 0 { 16 } else { symbol.traits.align };
            let address = match symbol.definition {
                _ if symbol.traits.linkage == Linkage::ExternWeak => 0,
                Definition::Variable { size, contents: Some(_) } => {
                    self.memory.allocate(size, align, Kind::Variable)?
                }
                Definition::Function { .. } | Definition::Ifunc { .. } => self.declare(&symbol.name)?,
                _ => self.memory.allocate(0, align, Kind::Foreign)?,
            };
            self.addresses.push(address);
        }
        for id in unit.symbol_ids() {
            let (mut target, mut distance) = (id, 0u64);
            for _ in 0..unit.symbols.len() {
                (target, distance) = match unit.symbol(target).definition {
                    Definition::Alias { target, offset } => (target, distance.wrapping_add_signed(offset)),
                    Definition::Label { function, number } => (function, u64::from(number) + 1),
                    _ => break,
                };
            }
            self.addresses[id.0 as usize] = self.addresses[target.0 as usize].wrapping_add(distance);
        }
        Ok(())
    }

    fn declare(&mut self, name: &str) -> Outcome<u64> {
        let address = self.memory.allocate(0, 1, Kind::Constant)?;
        self.functions.insert(split(address).0, Function::Library(name.into()));
        Ok(address)
    }

    fn initialize(&mut self, id: SymbolId) -> Outcome {
        let (symbol, address) = (self.unit.symbol(id), self.addresses[id.0 as usize]);
        let Definition::Variable { size, contents: Some(Data { chunks, references }) } = &symbol.definition else {
            return Ok(());
        };
        self.memory.write(address, *size, 1)?.fill(Byte::default());
        chunks.iter().try_for_each(|(offset, bytes)| self.memory.put(address + offset, bytes))?;
        for reference in references {
            let base = reference.base.map_or(0, |base| self.addresses[base.0 as usize]);
            let value =
                self.addresses[reference.target.0 as usize].wrapping_add_signed(reference.addend).wrapping_sub(base);
            if reference.size < 8 && i32::try_from(value as i64).is_err() {
                return unsupported("a unit that holds an address in fewer than 8 bytes");
            }
            self.memory.store(address + reference.offset, reference.size.into(), 1, value.into())?;
        }
        if symbol.traits.flags.contains(SymbolFlags::CONSTANT) {
            self.memory.set_kind(address, Kind::Constant);
        }
        Ok(())
    }

    fn define(&mut self, id: SymbolId, body: &Body) -> Outcome {
        let function = body.snapshot.to_record();
        if function.scheduled {
            return unsupported("a function whose instructions have been selected");
        }
        if let Some((_, name)) = function.op_names.iter().find(|(_, name)| self.registry.named(name).is_none()) {
            return unsupported(format!("op `{}` without its plugin", name.escape_debug()));
        }
        let address = |binding: &Binding| match binding {
            Binding::Symbol(id) => Ok(self.addresses[id.0 as usize]),
            Binding::Runtime(name) => self.declare(name),
        };
        let addresses = body.bindings.symbols.iter().map(address).collect::<Outcome<_>>()?;
        let routine = Routine::new(self.unit.symbol(id).name.clone(), function, addresses, self.registry);
        self.functions.insert(split(self.addresses[id.0 as usize]).0, Function::Graph(routine.into()));
        Ok(())
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function is running")
    }

    /// Counts work that is not one node's worth.
    pub(super) fn spend(&mut self, steps: u64) -> Outcome {
        self.steps = self.steps.checked_sub(steps).ok_or(Stop::Limit("steps"))?;
        Ok(())
    }

    fn run(&mut self) -> Outcome {
        while let Some(frame) = self.frames.last_mut() {
            frame.next += 1;
            let (routine, id) = (frame.routine.clone(), frame.current());
            let node = &routine[id];
            if node.op == Op::BLOCK {
                let taken = |phi: NodeId| frame.values[routine[phi].operands[frame.edge].index()];
                let values: SmallVec<[Value; 8]> = routine.phis(id).map(taken).collect();
                routine.phis(id).zip(values).for_each(|(phi, value)| frame.values[phi.index()] = value);
                (frame.plan, frame.next, frame.failed) = (routine.block_plan(id), 0, None);
                continue;
            }
            // Lowering drops Freeze, because a machine's registers always hold something.
            let is_lowered = routine.constraints.contains(State::MODEB_LOWERED);
            let read = |operand: &NodeId| frame.values[operand.index()];
            let operands: SmallVec<[Value; 3]> =
                node.operands.iter().map(read).map(|value| if is_lowered { value.frozen() } else { value }).collect();
            self.has_guessed |= node.op == Op::FREEZE && operands[0].known().is_none();
            let wide = if let Some(&Detail::Wide(bits)) = routine.detail(node) { bits } else { 0 };
            let on_vectors =
                if node.has_vectors() { self.vector(&routine, node, &operands, is_lowered)? } else { None };
            match on_vectors.or_else(|| pure::evaluate(node, wide, &operands)) {
                Some(value) => self.frame().values[id.index()] = value,
                None => self.execute(&routine, id, &operands)?,
            }
            self.spend(1)?;
        }
        Ok(())
    }
}
