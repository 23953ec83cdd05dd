//! The instructions that have no op of their own: those of intrinsics, of vector recipes and of the scalar extensions.

use iced_x86::Mnemonic;
use smallvec::SmallVec;

use super::{Selector, address::Address};
use crate::{
    ir::{Attr, FlagResult, Mode, Modifiers, NodeId, Op, Rounding, TargetFeatures},
    x86::{
        encodings::{Encoding, Request, Slot, mnemonic_named},
        form::{Condition, Form, Shape, Variant, Width},
        ops,
        registers::Class,
        vector::{commutes, holder},
    },
};

/// An operand on its way into an instruction.
#[derive(Clone, Copy)]
pub enum Input {
    Register(NodeId),
    /// In a register, unless it can be read from memory.
    Any(NodeId),
    Memory(Address),
}

fn condition_of(flag: FlagResult) -> Option<Condition> {
    Some(match flag {
        FlagResult::None => return None,
        FlagResult::Carry => Condition::Below,
        FlagResult::Zero => Condition::Equal,
        FlagResult::Sign => Condition::Sign,
        FlagResult::Overflow => Condition::Overflow,
        FlagResult::Above => Condition::Above,
    })
}

impl Selector<'_, '_> {
    /// An instruction in this encoding. Its result is a tuple if it is in implicit registers.
    pub(super) fn encoded(
        &mut self,
        encoding: &Encoding,
        variant: Variant,
        mode: Mode,
        inputs: &mut [Input],
    ) -> NodeId {
        let has_memory = inputs.iter().any(|input| matches!(input, Input::Memory(_)));
        if !has_memory && variant.rounding == Rounding::Current {
            // A result that is not also read has a slot but no input.
            let position =
                encoding.memory.and_then(|slot| slot.checked_sub((mode.is_data() && !variant.is_tied).into()));
            position.into_iter().for_each(|position| self.read_from_memory(encoding, variant, inputs, position));
        }
        let (mut registers, mut address) = (SmallVec::<[NodeId; 4]>::new(), None);
        for &mut input in inputs {
            match input {
                Input::Register(value) => registers.push(value),
                Input::Any(value) => registers.push(holder(self.graph, value)),
                Input::Memory(place) => address = Some(place),
            }
        }
        let form = Form::QUAD.with(variant.pack());
        match address {
            Some(address) => {
                self.at_address(ops::INSTRUCTION, mode, Form { shape: Shape::Memory, ..form }, &registers, address)
            }
            None => self.on_registers(ops::INSTRUCTION, mode, form, &registers),
        }
    }

    /// Turns the input at this position into an address if it can be one, after a swap if that helps. A load is worth more
    /// than a constant, which a loop can keep in a register.
    fn read_from_memory(&mut self, encoding: &Encoding, variant: Variant, inputs: &mut [Input], position: usize) {
        let candidates = [Some(position), (variant.swaps && position == 1).then_some(0)];
        for find in [Self::loaded_operand, Self::pooled_operand] {
            for candidate in candidates.into_iter().flatten() {
                if let Some(&Input::Any(value)) = inputs.get(candidate)
                    && let Some(address) = find(self, encoding, value)
                {
                    inputs.swap(candidate, position);
                    inputs[position] = Input::Memory(address);
                    return;
                }
            }
        }
    }

    fn loaded_operand(&mut self, encoding: &Encoding, value: NodeId) -> Option<Address> {
        let load = Some(holder(self.graph, value)).filter(|&load| self.owns(value) && self.can_fold(load))?;
        let is_readable = encoding.may_read(self.graph.mode(load).bytes(), self.graph.attr(load).access().align);
        is_readable.then(|| self.address(self.graph.operand(load, 0)))
    }

    fn pooled_operand(&mut self, encoding: &Encoding, value: NodeId) -> Option<Address> {
        let constant = Some(holder(self.graph, value)).filter(|&it| Class::of(self.graph.mode(it)) == Class::Sse)?;
        let bytes = self.graph.constant_bytes(constant).filter(|bytes| bytes.iter().any(|&byte| byte != 0))?;
        encoding.may_read(bytes.len() as u32, bytes.len() as u32).then(|| self.pooled_bytes(&bytes))
    }

    /// An instruction on scalars, if the function may use it.
    pub(super) fn by_mnemonic(
        &mut self,
        mnemonic: Mnemonic,
        mode: Mode,
        operands: &[NodeId],
        modifiers: Modifiers,
    ) -> Option<NodeId> {
        let modes: SmallVec<[Mode; 4]> = operands.iter().map(|&operand| self.graph.mode(operand)).collect();
        let (encoding, variant) =
            Request { mnemonic, result: mode, inputs: &modes, modifiers }.find(self.graph.header().features)?;
        let mut inputs = self.inputs_of(encoding, variant, operands);
        Some(self.encoded(encoding, Variant { has_effect: mode == Mode::None, ..variant }, mode, &mut inputs))
    }

    /// Turns the operands that stand for memory into an address.
    fn inputs_of(&mut self, encoding: &Encoding, variant: Variant, operands: &[NodeId]) -> SmallVec<[Input; 4]> {
        let mut inputs: SmallVec<[Input; 4]> = operands.iter().map(|&operand| Input::Any(operand)).collect();
        let named = &operands[..operands.len() - encoding.implicit_inputs.len()];
        let Some(position) = named.iter().position(|&operand| self.graph.mode(operand) == Mode::Ptr) else {
            return inputs;
        };
        if encoding.index_bytes().is_none() {
            inputs[position] = Input::Memory(self.address(operands[position]));
            return inputs;
        }
        let index = Some((operands[position + 1], variant.immediate));
        inputs[position] = Input::Memory(Address { index, ..Address::register(operands[position]) });
        inputs.remove(position + 1);
        if variant.is_tied {
            // A gather's destination and its indices must be in different registers, even if they are one value.
            inputs[0] =
                Input::Register(self.create(Op::COPY, self.graph.mode(operands[0]), &operands[..1], Attr::NONE));
        }
        inputs
    }

    /// Runs the instruction of an Intrinsic or IntrinsicEffect, and gives its results but for the flag.
    fn run_intrinsic(&mut self, node: NodeId) -> Option<SmallVec<[NodeId; 4]>> {
        let (name, modifiers) = self.graph.instruction(node)?;
        let (name, is_effect) = (name.to_owned(), self.graph.op(node) == Op::INTRINSIC_EFFECT);
        let result = match self.graph.mode(node) {
            _ if is_effect => modifiers.destination,
            _ if modifiers.flag != FlagResult::None => Mode::None,
            mode => mode,
        };
        let operands: SmallVec<[NodeId; 4]> = self.graph.operands(node).collect();
        let modes: SmallVec<[Mode; 4]> = operands.iter().map(|&operand| self.graph.mode(operand)).collect();
        let request = mnemonic_named(&name).map(|mnemonic| Request { mnemonic, result, inputs: &modes, modifiers });
        let Some((request, (encoding, variant))) =
            request.and_then(|it| Some((it, it.find(self.graph.header().features)?)))
        else {
            self.graph.fail(refusal(&name, request, self.graph.header().features));
            return None;
        };
        let mut inputs = self.inputs_of(encoding, variant, &operands);
        let has_effect = is_effect || modifiers.flag != FlagResult::None;
        let swaps = commutes(request.mnemonic) && operands.len() == 2 && encoding.slots[0] != Slot::Mask;
        let mode = if encoding.implicit_outputs.is_empty() { result } else { Mode::Tuple };
        let selected = self.encoded(encoding, Variant { has_effect, swaps, ..variant }, mode, &mut inputs);
        let implicit = (0..).zip(encoding.implicit_outputs).map(|(number, &register)| {
            self.result(selected, number, if Class::holding(register) == Class::Sse { Mode::I64x2 } else { Mode::I32 })
        });
        Some(implicit.chain(mode.is_data().then_some(selected)).collect())
    }

    pub(super) fn intrinsic(&mut self, node: NodeId) -> Option<NodeId> {
        match self.intrinsic_condition(node) {
            Some(condition) => Some(self.flag_value(condition)),
            None => self.run_intrinsic(node)?.first().copied(),
        }
    }

    /// If a value is a flag that an Intrinsic sets, runs that and says how to read the flag.
    pub(super) fn intrinsic_condition(&mut self, value: NodeId) -> Option<Condition> {
        let modifiers =
            (self.graph.op(value) == Op::INTRINSIC).then(|| Modifiers::unpack(self.graph.attr(value).bits))?;
        let condition = condition_of(modifiers.flag)?;
        self.run_intrinsic(value);
        Some(condition)
    }

    pub(super) fn intrinsic_effect(&mut self, node: NodeId) {
        let Some(mut results) = self.run_intrinsic(node) else { return };
        results.extend(condition_of(Modifiers::unpack(self.graph.attr(node).bits).flag).map(|it| self.flag_value(it)));
        let holds = |proj: NodeId| match self.graph.proj_number(proj).checked_sub(1).map(|it| results.get(it as usize))
        {
            Some(result) => {
                result.is_some_and(|&it| Class::of(self.graph.mode(it)) == Class::of(self.graph.mode(proj)))
            }
            None => true,
        };
        if !self.graph.projs(node).all(holds) {
            return self.reject(node);
        }
        results.into_iter().zip(1..).for_each(|(result, number)| self.define_result(node, number, result));
    }

    /// A test of the flags as 0 or 1.
    pub(super) fn flag_value(&mut self, condition: Condition) -> NodeId {
        let byte = self.on_registers(ops::SET, Mode::I8, Form::new(Width::Byte).when(condition), &[]);
        self.on_registers(ops::LOAD, Mode::I64, Width::Byte, &[byte])
    }
}

/// Why a function cannot have an instruction.
fn refusal(name: &str, request: Option<Request>, features: TargetFeatures) -> String {
    let missing = request.and_then(|request| request.missing_features(features));
    match missing {
        Some(missing) => {
            let names =
                Vec::from_iter(missing.iter_names().map(|(name, _)| format!("`{}`", name.to_ascii_lowercase())));
            format!("the instruction `{name}` needs the target feature {}", names.join(" and "))
        }
        None => format!("x86-64 has no instruction `{}` for these operands", name.escape_debug()),
    }
}
