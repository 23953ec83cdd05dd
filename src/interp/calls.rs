//! Entering and leaving functions, the usual way and by `longjmp`.

use std::rc::Rc;

use super::{
    Interpreter, Outcome, Stop, Value,
    effects::address,
    machine::{Frame, Function},
    memory::split,
    routine::{Node, Routine},
    undefined,
};
use crate::ir::{Attributes, Detail, NodeId, Op, Param, Passing, Signature};

/// The most values that all frames together may hold.
const STACK_CAPACITY: usize = 1 << 23;

/// A place that `longjmp` goes back to.
#[derive(Clone)]
pub struct Resumption {
    depth: usize,
    /// The frame's first object.
    frame: u64,
    plan: Rc<[NodeId]>,
    next: usize,
}

impl Interpreter<'_> {
    pub(super) fn call_node(&mut self, routine: &Routine, node: &Node, operands: &[Value]) -> Outcome {
        let Some(Detail::Signature(signature)) = routine.detail(node) else { unreachable!("a call has a signature") };
        if node.op == Op::TAIL_CALL {
            if !same_modes(&signature.results, &routine.header.signature.results)
                && !routine.header.signature.results.is_empty()
            {
                return undefined("a tail call whose results are not its caller's");
            }
            self.pop_frames(self.frames.len() - 1);
        }
        self.invoke(address(operands[0])?, signature, &operands[1..])
    }

    /// Begins a call. A library function also returns at once.
    pub(super) fn invoke(&mut self, callee: u64, signature: &Signature, arguments: &[Value]) -> Outcome {
        let (number, offset) = split(callee);
        match self.functions.get(&number).filter(|_| offset == 0).cloned() {
            None => undefined("a call of something that is not a function"),
            Some(Function::Library(name)) => self.call_library(&name, signature, arguments),
            Some(Function::Graph(routine)) => self.enter(routine, signature, arguments),
        }
    }

    fn enter(&mut self, routine: Rc<Routine>, called: &Signature, arguments: &[Value]) -> Outcome {
        let declared = &routine.header.signature;
        let fixed = declared.params.len();
        let is_prefix =
            |short: &[Param], long: &[Param]| long.get(..short.len()).is_some_and(|long| same_modes(short, long));
        if !is_prefix(&declared.params, &called.params) || !is_prefix(&called.results, &declared.results) {
            return undefined(format!(
                "a call of `{}` with another signature than its own",
                routine.name.escape_debug()
            ));
        }
        self.spend(routine.nodes.len() as u64 / 64)?;
        if self.stack_size + routine.nodes.len() > STACK_CAPACITY {
            return Err(Stop::Limit("the depth of calls"));
        }
        self.stack_size += routine.nodes.len();
        let (values, plan) = (vec![Value::default(); routine.nodes.len()], routine.block_plan(NodeId::new(0)));
        let (routine, objects) = (routine.clone(), Vec::new());
        self.frames.push(Frame {
            routine,
            values,
            plan,
            next: 0,
            edge: 0,
            failed: None,
            arguments: Vec::new(),
            objects,
        });
        self.lay_out_variadic(&called.params[fixed..], &arguments[fixed..])?;
        for (param, &(mut argument)) in declared.params.iter().zip(arguments) {
            if let Passing::ByValue { size, align } = param.passing {
                let copy = self.stack_object(size.into(), align.max(8))?;
                self.memory.copy(copy, address(argument)?, size.into(), 1)?;
                argument = copy.into();
            }
            self.frame().arguments.push(argument);
        }
        Ok(())
    }

    /// Puts arguments in an object as System V puts them on the stack.
    fn lay_out_variadic(&mut self, params: &[Param], arguments: &[Value]) -> Outcome {
        let mut end = 0u64;
        let place = |param: &Param| {
            let (size, align) = match param.passing {
                Passing::ByValue { size, align } => (size, align),
                Passing::LowHalf => (8, 16),
                _ => (param.mode.bytes(), param.mode.bytes().next_power_of_two()),
            };
            let offset = end.next_multiple_of(align.max(8).into());
            end = offset + u64::from(size).next_multiple_of(8);
            (offset, size)
        };
        let places: Vec<(u64, u32)> = params.iter().map(place).collect();
        let area = self.stack_object(end, 64)?;
        for ((param, &argument), (offset, size)) in params.iter().zip(arguments).zip(places) {
            match param.passing {
                Passing::ByValue { .. } => self.memory.copy(area + offset, address(argument)?, size.into(), 1)?,
                _ => self.store(area + offset, param.mode, 1, argument)?,
            }
        }
        Ok(())
    }

    pub(super) fn leave(&mut self, results: &[Value]) -> Outcome {
        if self.frame().routine.header.attributes.contains(Attributes::NO_RETURN) {
            return undefined("a return from a function that promises not to");
        }
        self.pop_frames(self.frames.len() - 1);
        self.deliver(results);
        Ok(())
    }

    /// Hands a call's results to the frame that made it.
    pub(super) fn deliver(&mut self, results: &[Value]) {
        match self.frames.last_mut() {
            Some(frame) => frame.set_results(frame.current(), 1, results),
            None => self.results = results.to_vec(),
        }
    }

    /// Ends all but this many calls.
    pub(super) fn pop_frames(&mut self, depth: usize) {
        for frame in self.frames.drain(depth..) {
            self.stack_size -= frame.values.len();
            frame.objects.into_iter().for_each(|object| self.memory.free(object));
        }
    }

    pub(super) fn set_jump(&mut self, buffer: u64) -> Outcome {
        let Some(frame) = self.frames.last() else { return undefined("a tail call of setjmp") };
        let depth = self.frames.len();
        let resumption = Resumption { depth, frame: frame.objects[0], plan: frame.plan.clone(), next: frame.next };
        self.resumptions.push(resumption);
        self.memory.store(buffer, 8, 1, (self.resumptions.len() as u64 - 1).into())
    }

    pub(super) fn long_jump(&mut self, buffer: u64, result: u64) -> Outcome {
        let number = self.memory.load(buffer, 8, 1)?.demand("a jump buffer")?;
        let is_alive =
            |to: &&Resumption| self.frames.get(to.depth - 1).is_some_and(|frame| frame.objects[0] == to.frame);
        let Some(Resumption { depth, plan, next, .. }) =
            self.resumptions.get(number as usize).filter(is_alive).cloned()
        else {
            return undefined("a long jump into a call that has ended");
        };
        self.pop_frames(depth);
        let frame = self.frame();
        (frame.plan, frame.next, frame.failed) = (plan, next, None);
        self.deliver(&[result.into()]);
        Ok(())
    }
}

fn same_modes(some: &[Param], others: &[Param]) -> bool {
    some.iter().map(|param| param.mode).eq(others.iter().map(|param| param.mode))
}
