//! Calls, parameters and results.

use firn_schema::{Definition, SymbolId};
use smallvec::SmallVec;

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        Module,
        body::{Body, Call, CallExit, Callee, Instruction, Kind, LocalId, Operand},
        convention::travelling_type,
        error::{Fault, Result},
        intrinsic::Intrinsic,
        types::{Type, VectorForm},
    },
    ir::{Access, Attr, Attributes, Conversion, Detail, Mode, NodeId, Op, Param, Passing, Signature},
};

/// What a callee's declaration tells about each call of it.
const INHERITED: Attributes = Attributes::NO_RETURN
    .union(Attributes::NO_UNWIND)
    .union(Attributes::WILL_RETURN)
    .union(Attributes::NO_READS)
    .union(Attributes::NO_WRITES)
    .union(Attributes::ONLY_ARGUMENT_MEMORY)
    .union(Attributes::RETURNS_TWICE)
    .union(Attributes::COLD);

fn call_attributes(module: &Module, call: &Call, callee: Option<SymbolId>) -> Attributes {
    match callee.map(|callee| &module.unit.symbol(callee).definition) {
        Some(&Definition::Function { attributes, .. }) => call.attributes | attributes & INHERITED,
        _ => call.attributes,
    }
}

pub fn returns_twice(module: &Module, body: &Body, call: &Call) -> bool {
    let callee = match call.callee {
        Callee::Intrinsic(intrinsic) => return intrinsic == Intrinsic::SetJump,
        Callee::Address(address) => body.named_symbol(address),
        Callee::Assembly(_) => None,
    };
    call_attributes(module, call, callee).contains(Attributes::RETURNS_TWICE)
}

impl Translator<'_, '_> {
    /// Adds the nodes that carry a value across a call.
    pub(super) fn send(&mut self, value: &Datum, passing: Passing, nodes: &mut SmallVec<[NodeId; 8]>) {
        if value.ty.exact_mode().is_some() {
            return nodes.push(value.node());
        }
        for (mut leaf, _) in self.members(value) {
            let travelling = travelling_type(leaf.ty);
            if travelling.bits() == leaf.ty.bits() {
                leaf = self.bitcast(&leaf, travelling);
            } else {
                let mut limbs = self.pack(&leaf);
                limbs.resize(2, self.graph.constant(Mode::I64, 0));
                leaf = self.unpack(&limbs, 0, travelling);
            }
            let mut extension = Conversion::ZeroExtend;
            if passing == Passing::SignExtended && value.ty.is_integer() && leaf.parts.len() == 1 {
                (leaf.parts[0], extension) = (self.signed_node(&leaf), Conversion::SignExtend);
            }
            for &part in &leaf.parts {
                match self.convention().pieces(self.graph.mode(part)) {
                    (mode, 1) => nodes.push(self.graph.convert(extension, part, mode)),
                    (mode, count) => nodes.extend((0..count).map(|number| self.graph.subvector(part, mode, number))),
                }
            }
        }
    }

    /// Puts a value together from the next nodes that have crossed a call.
    pub(super) fn receive(&mut self, ty: Type, nodes: &mut impl Iterator<Item = NodeId>) -> Datum {
        if let Some(mode) = ty.exact_mode()
            && let Some(node) = nodes.next()
        {
            return Datum::new(ty, self.graph.convert(Conversion::Truncate, node, mode));
        }
        let mut parts = Parts::new();
        for (leaf, _) in self.types.leaves(ty) {
            let travelling = travelling_type(leaf);
            let modes = self.types.modes(travelling).into_iter();
            let arrived =
                Datum { ty: travelling, parts: modes.map_while(|mode| self.receive_part(mode, nodes)).collect() };
            let value = match arrived.form() {
                _ if travelling != leaf && travelling.bits() == leaf.bits() => self.bitcast(&arrived, leaf),
                _ if travelling != leaf => {
                    let limbs = self.pack(&arrived);
                    self.unpack(&limbs, 0, leaf)
                }
                Some(VectorForm::Mask(_) | VectorForm::Scattered) => {
                    self.map_lanes(leaf, &[&arrived], |this, lanes| this.clear_excess(lanes[0].clone()))
                }
                _ => self.clear_excess(arrived),
            };
            parts.extend(value.parts);
        }
        Datum { ty, parts }
    }

    fn receive_part(&mut self, mode: Mode, nodes: &mut impl Iterator<Item = NodeId>) -> Option<NodeId> {
        if self.convention().pieces(mode).1 == 1 {
            return Some(self.graph.convert(Conversion::Truncate, nodes.next()?, mode));
        }
        let (low, high) = (self.receive_part(mode.half(), nodes)?, self.receive_part(mode.half(), nodes)?);
        Some(self.graph.concat(low, high))
    }

    pub(super) fn receive_parameters(&mut self) -> Result<()> {
        let count = self.graph.header().signature.params.len();
        let mut nodes = (0..count).map(|index| self.graph.param(index)).collect::<Vec<_>>().into_iter();
        if self.convention().returns_in_memory(self.header.result.ty) {
            self.result_address = nodes.next();
        }
        for (parameter, local) in self.header.parameters.iter().zip(0..) {
            let value = self.receive(parameter.ty, &mut nodes);
            let value = self.as_received(value, parameter);
            self.define(Some(LocalId(local)), value);
        }
        Ok(())
    }

    pub(super) fn return_value(&mut self, value: Option<Operand>) {
        let mut results = SmallVec::new();
        match (value.map(|value| self.operand(value)), self.result_address) {
            (Some(value), Some(address)) => self.store(&value, address, 0, Access::aligned(1)),
            (Some(value), None) => self.send(&value, self.header.result.passing, &mut results),
            (None, _) => {}
        }
        self.exit(Op::RETURN, &results, Attr::NONE);
    }

    pub(super) fn call_instruction(&mut self, instruction: &Instruction, call: &Call) -> Result<()> {
        match call.callee {
            Callee::Address(callee) => self.call_function(instruction, call, callee)?,
            Callee::Intrinsic(intrinsic) => self.intrinsic(instruction, call, intrinsic)?,
            Callee::Assembly(assembly) => self.inline_assembly(instruction, call, assembly)?,
        }
        if call.exit != CallExit::Next {
            self.continue_normally();
        }
        Ok(())
    }

    fn call_function(&mut self, instruction: &Instruction, call: &Call, callee: Operand) -> Result<()> {
        let (ty, parameters) = (instruction.ty, &self.body.parameters[call.parameters.range()]);
        let signature = self.convention().signature(parameters, call.result, call.variadic, call.convention);
        let mut attributes = call_attributes(self.module, call, self.body.named_symbol(callee));
        let is_jump = call.must_tail && ty == self.header.result.ty && self.returns_next(instruction);
        if call.must_tail && call.variadic && !(is_jump && self.header.variadic) {
            return Err(Fault::new(call.span, "a variadic `musttail` call must end a variadic function"));
        }
        let mut operands = SmallVec::new();
        operands.push(self.node(callee));
        let result_address = self.convention().returns_in_memory(ty).then(|| {
            attributes -= Attributes::NO_WRITES | Attributes::MAY_TAIL_CALL;
            let own = self.result_address.filter(|_| is_jump);
            own.unwrap_or_else(|| self.graph.local(self.types.size(ty), self.types.align(ty) as u32))
        });
        operands.extend(result_address);
        for (&argument, parameter) in self.body.operands(instruction.operands).iter().zip(parameters) {
            let argument = self.operand(argument);
            self.send(&argument, parameter.passing, &mut operands);
            if matches!(parameter.passing, Passing::ByValue { .. }) {
                attributes -= Attributes::NO_READS | Attributes::MAY_TAIL_CALL;
            }
        }
        if is_jump {
            let signature = Attr::detail(self.graph.intern(Detail::Signature(signature)));
            self.exit(Op::TAIL_CALL, &operands, Attr { extra: attributes.bits(), ..signature });
            return Ok(());
        }
        let (node, results) = self.emit_call(operands[0], &operands[1..], signature, attributes);
        if call.exit == CallExit::Invoke {
            self.catch_exceptions(node)?;
        }
        let result = match result_address {
            Some(address) => self.load(ty, address, 0, Access::aligned(1)),
            None => self.receive(ty, &mut results.into_iter()),
        };
        let result = self.as_received(result, &call.result);
        self.define(instruction.result, result);
        Ok(())
    }

    /// Whether nothing but a cast stands between a call and a `ret`.
    fn returns_next(&self, call: &Instruction) -> bool {
        let mut rest = self.body.instructions(self.block).iter().rev();
        rest.next().is_some_and(|last| matches!(last.kind, Kind::Return))
            && rest.find(|before| !matches!(before.kind, Kind::Cast(_))).is_some_and(|before| before.span == call.span)
    }

    fn emit_call(
        &mut self,
        callee: NodeId,
        arguments: &[NodeId],
        signature: Signature,
        attributes: Attributes,
    ) -> (NodeId, Parts) {
        let modes: SmallVec<[Mode; 4]> = signature.results.iter().map(|result| result.mode).collect();
        let call = self.graph.call(self.memory, callee, arguments, signature, attributes);
        self.memory = self.graph.new_proj(call, 0, Mode::Memory);
        (call, modes.into_iter().zip(1..).map(|(mode, number)| self.graph.new_proj(call, number, mode)).collect())
    }

    pub(super) fn call_runtime(
        &mut self,
        name: &str,
        arguments: &[NodeId],
        results: &[Mode],
        effects: Attributes,
    ) -> Parts {
        let params = arguments.iter().map(|&argument| Param::plain(self.graph.mode(argument))).collect();
        let signature =
            Signature { params, results: results.iter().copied().map(Param::plain).collect(), ..Signature::default() };
        let callee = self.graph.address(self.graph.runtime(name), 0);
        self.emit_call(callee, arguments, signature, effects | Attributes::NO_UNWIND | Attributes::WILL_RETURN).1
    }

    /// Calls a library function that touches only what its arguments point at, or that synchronizes threads.
    pub(super) fn call_library(&mut self, name: &str, arguments: &[NodeId], results: &[Mode]) -> Parts {
        let effects = if name.starts_with("__atomic") { Attributes::empty() } else { Attributes::ONLY_ARGUMENT_MEMORY };
        self.call_runtime(name, arguments, results, effects)
    }

    /// Calls a library function for its result alone.
    pub(super) fn call_pure(&mut self, name: &str, arguments: &[NodeId], result: Mode) -> NodeId {
        self.call_runtime(name, arguments, &[result], Attributes::NO_READS | Attributes::NO_WRITES)[0]
    }
}
