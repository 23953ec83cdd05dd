//! Calls, returns and the function's own parameters.

use firn_schema::CallingConvention;
use smallvec::SmallVec;

use super::{Selector, address::Address, stack::SAVED_GENERAL_BYTES};
use crate::{
    analysis::effects::call_attributes,
    ir::{Attr, Attributes, Mode, NodeFlags, NodeId, Param, Passing, Register, Signature},
    x86::{
        abi::{self, Arguments, GENERAL_ARGUMENTS, Location, SSE_ARGUMENTS, WIN64_ARGUMENTS, result_registers},
        demands::Convention,
        form::{Base, Form, Width},
        ops,
        registers::{Class, R11, RAX, RCX, RDI, RSI, RegisterSet, xmm},
    },
};

/// Larger arguments are copied by a string instruction.
const MAX_UNROLLED_COPY: u32 = 256;

/// The values that go in registers, and which.
#[derive(Default)]
struct InRegisters {
    values: SmallVec<[NodeId; 8]>,
    convention: Convention,
}

impl InRegisters {
    fn push(&mut self, value: NodeId, register: Register) {
        self.values.push(value);
        self.convention.inputs.push(Some(register));
    }
}

impl Selector<'_, '_> {
    /// Defines the parameters. This comes last, so it is known which are needed.
    pub(super) fn entry(&mut self) {
        let (start, signature) = (self.graph.start(), self.graph.header().signature.clone());
        let (arguments, params) = (self.arguments(&signature), signature.params);
        if self.graph.header().attributes.contains(Attributes::REALIGN_STACK) {
            self.keep_frame_pointer();
        }
        let mut used: Vec<NodeId> = self.graph.projs(start).filter(|&proj| self.needed.contains(proj)).collect();
        used.sort_unstable_by_key(|&proj| self.graph.proj_number(proj));
        let place = |proj| self.graph.proj_number(proj) as usize - 1;
        let used: Vec<_> =
            used.into_iter().map(|proj| (proj, params[place(proj)], arguments.locations[place(proj)])).collect();
        let unnamed = self.unnamed_arguments(&arguments);

        let named =
            used.iter().filter_map(
                |&(_, _, location)| if let Location::Register(register) = location { Some(register) } else { None },
            );
        let outputs = named.chain(unnamed.iter().map(|saved| saved.0)).map(Some).collect();
        self.sequence.push(start);
        let entry = self.with_convention(
            ops::ENTRY,
            Mode::Tuple,
            &[],
            Attr::NONE,
            &Convention { outputs, ..Convention::default() },
        );
        let mut numbers = 0..;
        let mut next_result =
            |selector: &mut Self, mode| selector.result(entry, numbers.next().unwrap_or_default(), mode);
        for (proj, param, location) in used {
            let value = match (location, param.passing) {
                (Location::Register(_), _) => next_result(self, param.mode),
                (Location::Stack(offset), Passing::ByValue { .. }) => {
                    self.lea(Address::new(Base::Incoming, offset as i32))
                }
                (Location::Stack(offset), _) => self.load_from(Address::new(Base::Incoming, offset as i32), param.mode),
            };
            self.define(proj, value);
        }
        for (_, mode, address) in unnamed {
            let value = next_result(self, mode);
            self.store_to(address, value, mode);
        }
    }

    fn arguments(&mut self, signature: &Signature) -> Arguments {
        abi::obstacle(signature).into_iter().for_each(|cause| self.graph.fail(cause));
        Arguments::of(signature)
    }

    /// The registers that may hold variadic arguments, and where `va_arg` will look for each.
    fn unnamed_arguments(&self, named: &Arguments) -> Vec<(Register, Mode, Address)> {
        let own = &self.graph.header().signature;
        if own.variadic && own.convention == CallingConvention::Win64 {
            let homes = (0..).zip(WIN64_ARGUMENTS).skip(named.locations.len());
            return homes
                .map(|(number, register)| (register, Mode::I64, Address::new(Base::Incoming, 8 * number)))
                .collect();
        }
        let Some(area) = self.frame.save_area.map(Address::frame) else { return Vec::new() };
        let general = (0..).zip(GENERAL_ARGUMENTS).skip(named.general.len());
        let sse = (named.sse_used..SSE_ARGUMENTS)
            .map(|number| (xmm(number), Mode::I64x2, area.plus(SAVED_GENERAL_BYTES + 16 * i32::from(number))));
        general.map(|(number, register)| (register, Mode::I64, area.plus(8 * number))).chain(sse).collect()
    }

    pub(super) fn call(&mut self, call: NodeId) {
        let signature = self.graph.signature_of(call).clone();
        let Some(registers) = self.result_registers(&signature) else { return };
        let (mut passed, attr) = self.pass_arguments(call, &signature, Base::Outgoing);
        // After a second return the callee-saved registers are as they were at the first, whatever has been put there.
        let returns_twice = call_attributes(self.graph, call).contains(Attributes::RETURNS_TWICE);
        if returns_twice {
            self.graph.header_mut().attributes |= Attributes::CALLS_RETURNS_TWICE;
        }
        passed.convention.clobbers = if returns_twice { RegisterSet::ALL } else { abi::clobbered(&signature) };
        passed.convention.outputs = registers[..].into();
        let tuple = self.with_convention(ops::CALL, Mode::Tuple, &passed.values, attr, &passed.convention);
        self.note_branch_tracking(call, tuple);
        for (number, (result, register)) in (0..).zip(signature.results.iter().zip(registers)) {
            let value =
                if register.is_some() { self.result(tuple, number, result.mode) } else { self.x87_pop(Mode::F80) };
            self.define_result(call, number + 1, value);
        }
    }

    pub(super) fn tail_call(&mut self, call: NodeId) {
        let signature = self.graph.signature_of(call).clone();
        let own = &self.graph.header().signature;
        if Arguments::of(&signature).stack_size > Arguments::of(own).stack_size {
            return self.graph.fail("a tail call needs more room for arguments on the stack than its caller was given");
        } else if signature.convention != own.convention || own.convention == CallingConvention::PreserveMost {
            return self.graph.fail("a tail call needs its caller's convention, and that cannot be `preserve_most`");
        }
        // No load may be folded past the stores to this function's own arguments.
        self.memory = self.graph.entry();
        let (passed, attr) = self.pass_arguments(call, &signature, Base::Incoming);
        let jump = self.with_convention(ops::TAIL_CALL, Mode::None, &passed.values, attr, &passed.convention);
        self.note_branch_tracking(call, jump);
    }

    /// Tells a machine call what CET needs of it.
    fn note_branch_tracking(&mut self, call: NodeId, selected: NodeId) {
        if self.graph.header().attributes.contains(Attributes::BRANCH_PROTECTION) {
            let (attributes, mut flags) = (call_attributes(self.graph, call), NodeFlags::empty());
            flags.set(NodeFlags::NO_TRACK, attributes.contains(Attributes::NO_TRACK));
            flags.set(NodeFlags::RETURNS_TWICE, attributes.contains(Attributes::RETURNS_TWICE));
            self.graph.set_flags(selected, flags);
        }
    }

    pub(super) fn return_results(&mut self, node: NodeId) {
        let signature = self.graph.header().signature.clone();
        let Some(registers) = self.result_registers(&signature) else { return };
        let mut passed = InRegisters::default();
        for (number, (&result, register)) in signature.results.iter().zip(registers).enumerate().rev() {
            let value = self.extended(self.graph.operand(node, number), result);
            match register {
                Some(register) => passed.push(value, register),
                None => self.x87_push(value),
            }
        }
        let result_address = signature.params.iter().position(|param| param.passing == Passing::ResultAddress);
        if let Some(position) = result_address.filter(|_| signature.results.is_empty()) {
            passed.push(self.graph.param(position), RAX);
        }
        self.with_convention(ops::RETURN, Mode::None, &passed.values, Attr::NONE, &passed.convention);
    }

    fn result_registers(&mut self, signature: &Signature) -> Option<SmallVec<[Option<Register>; 4]>> {
        let registers = result_registers(&signature.results);
        if registers.is_none() {
            self.graph.fail("a function has more results than x86-64 returns in registers");
        }
        registers
    }

    /// Stores the arguments that go on the stack. In the attributes, the displacement is their size and the immediate
    /// any unusual alignment.
    fn pass_arguments(&mut self, call: NodeId, signature: &Signature, area: Base) -> (InRegisters, Attr) {
        let arguments = self.arguments(signature);
        let mut values: SmallVec<[NodeId; 8]> = self.graph.operands(call).skip(1).collect();
        if area == Base::Incoming {
            self.detach_from_incoming(&mut values, signature);
        }
        let mut passed = InRegisters::default();
        let is_variadic_win64 = signature.variadic && signature.convention == CallingConvention::Win64;
        for ((value, &param), &location) in values.into_iter().zip(&signature.params).zip(&arguments.locations) {
            let value = self.extended(value, param);
            match (location, param.passing) {
                (Location::Register(register), _) if is_variadic_win64 && Class::holding(register) == Class::Sse => {
                    // The callee does not know the type, and looks in the general register of the same position.
                    let bits = self.float_bits(value, param.mode);
                    passed.push(bits, WIN64_ARGUMENTS[usize::from(register.0 - xmm(0).0)]);
                    passed.push(value, register);
                }
                (Location::Register(register), _) => passed.push(value, register),
                (Location::Stack(offset), Passing::ByValue { size, .. }) => {
                    self.copy_bytes(Address::new(area, offset as i32), value, size)
                }
                (Location::Stack(offset), _) => {
                    let mode = if param.mode.is_integer() && param.mode.bits() < 32 { Mode::I32 } else { param.mode };
                    self.store_to(Address::new(area, offset as i32), value, mode);
                }
            }
        }
        // A jump from one variadic function to another hands on the arguments that neither names.
        let forwards = area == Base::Incoming && signature.variadic && self.graph.header().signature.variadic;
        if forwards {
            self.save_area();
            for (register, mode, address) in self.unnamed_arguments(&arguments) {
                passed.push(self.load_from(address, mode), register);
            }
        }
        if signature.variadic {
            let most_sse_used = if forwards { SSE_ARGUMENTS } else { arguments.sse_used };
            passed.push(self.graph.constant(Mode::I32, most_sse_used.into()), RAX);
        }
        let symbol = self.graph.direct_callee(call);
        if symbol.is_none() {
            passed.push(self.graph.operand(call, 0), R11);
        }
        let over_aligned = if arguments.stack_align > 16 { arguments.stack_align as i32 } else { 0 };
        if over_aligned != 0 {
            self.keep_frame_pointer();
        }
        let displacement = arguments.stack_size.min(i32::MAX as u32) as i32;
        (passed, Attr { symbol, ..Form { displacement, ..Form::QUAD.with(over_aligned) }.into() })
    }

    fn float_bits(&mut self, value: NodeId, mode: Mode) -> NodeId {
        let scratch = self.scratch();
        self.store_to(scratch, value, mode);
        self.load_from(scratch, Mode::I64)
    }

    /// Copies by-value arguments aside, since a tail call may be about to overwrite where they are.
    fn detach_from_incoming(&mut self, values: &mut [NodeId], signature: &Signature) {
        for (value, param) in values.iter_mut().zip(&signature.params) {
            if let Passing::ByValue { size, .. } = param.passing {
                let copy = Address::frame(self.new_frame_object(size.into(), 16));
                self.copy_bytes(copy, *value, size);
                *value = self.lea(copy);
            }
        }
    }

    fn extended(&mut self, value: NodeId, param: Param) -> NodeId {
        match param.passing {
            _ if param.mode.bits() >= 32 => value,
            Passing::ZeroExtended => self.zero_extend(value),
            Passing::SignExtended => self.sign_extend(value, Width::Long),
            _ => value,
        }
    }

    fn copy_bytes(&mut self, to: Address, from: NodeId, size: u32) {
        if size > MAX_UNROLLED_COPY {
            let inputs = [self.lea(to), from, self.graph.constant(Mode::I64, size.into())];
            let convention = Convention { inputs: [RDI, RSI, RCX].map(Some)[..].into(), ..Convention::default() };
            self.with_convention(ops::COPY_BYTES, Mode::None, &inputs, Attr::NONE, &convention);
            return;
        }
        let (from, mut done) = (self.address(from), 0);
        for mode in [Mode::I64x2, Mode::I64, Mode::I32, Mode::I16, Mode::I8] {
            while size - done >= mode.bytes() {
                let piece = self.load_from(from.plus(done as i32), mode);
                self.store_to(to.plus(done as i32), piece, mode);
                done += mode.bytes();
            }
        }
    }
}
