//! Inline assembly: matches LLVM's constraint string with a call's arguments and results.

use firn_schema::{AssemblyOperand, InlineAssembly, OperandRole};
use smallvec::SmallVec;

use super::{Datum, Parts, Translator};
use crate::{
    import::{
        body::{Assembly, Call, CallExit, Instruction},
        error::{Fault, Result},
        lexer::{Span, unescape},
        types::Type,
    },
    ir::{Access, Attr, Detail, Mode, NewNode, NodeId, Op, Passing},
};

fn role(constraint: &str) -> (OperandRole, &str) {
    let rest = constraint.trim_start_matches(['=', '&', '*', '%', '!']);
    let role = match &constraint[..constraint.len() - rest.len()] {
        marks if marks.contains('*') => OperandRole::Indirect,
        marks if marks.contains('!') => OperandRole::Label,
        // Clang leaves the mark where the source has it, as in `=r&`.
        marks if marks.contains('=') && constraint.contains('&') => OperandRole::EarlyOutput,
        marks if marks.contains('=') => OperandRole::Output,
        _ => OperandRole::Input,
    };
    (role, rest)
}

fn allows_memory(constraint: &str) -> bool {
    constraint.contains(['m', 'o', 'X']) && !constraint.contains('{')
}

/// Whether an output that LLVM writes through an address has to pass through a register.
fn needs_register(constraint: &str, number: usize, all: &str) -> bool {
    let number = number.to_string();
    let is_tied = all.split(',').any(|other| other.trim_start_matches('%') == number);
    constraint.starts_with("=*") && (!allows_memory(constraint) || is_tied && constraint.contains('r'))
}

/// A statement with the modes of its outputs and the values of its inputs.
pub struct Statement<'s> {
    pub template: &'s str,
    pub constraints: &'s str,
    pub outputs: &'s [Mode],
    pub inputs: &'s [NodeId],
}

impl Translator<'_, '_> {
    pub(super) fn inline_assembly(&mut self, instruction: &Instruction, call: &Call, assembly: Assembly) -> Result<()> {
        let fault = |message: &str| Fault::new(call.span, message);
        let text = |span: Span| String::from_utf8(unescape(&self.module.outline.text[span.range()]).into_owned());
        let (Ok(template), Ok(constraints)) = (text(assembly.template), text(assembly.constraints)) else {
            return Err(fault("inline assembly must be UTF-8"));
        };
        let mut arguments = Vec::from_iter(self.body.operands(instruction.operands).iter().map(|&it| self.operand(it)));
        let (constraints, mut inputs) = (self.ties_to_memory(&constraints, &mut arguments), SmallVec::new());
        arguments.iter().for_each(|argument| self.send(argument, Passing::Plain, &mut inputs));
        let mut outputs = self.convention().travelling_modes(instruction.ty);
        let is_wide = outputs.contains(&Mode::I128) || inputs.iter().any(|&it| self.graph.mode(it) == Mode::I128);
        if is_wide || inputs.len() != arguments.len() || outputs.len() != self.types.leaves(instruction.ty).len() {
            return Err(fault("each operand of inline assembly must fit one register"));
        }
        let (constraints, stores) = self.outputs_to_registers(call, &constraints, &mut outputs, &mut inputs);
        let statement =
            Statement { template: &template, constraints: &constraints, outputs: &outputs, inputs: &inputs };
        let labels = if call.exit == CallExit::Goto { self.body.successors(self.block).len() - 1 } else { 0 };
        let detail =
            self.describe(&statement, labels).ok_or_else(|| fault("the constraints do not match the operands"))?;
        let detail = InlineAssembly {
            has_side_effects: assembly.has_side_effects,
            intel_syntax: assembly.intel_syntax,
            ..detail
        };
        let (node, mut results) = self.assembly_node(&statement, detail);
        for (output, address) in stores.into_iter().rev() {
            self.store_part(address, 0, results.remove(output), Access::aligned(1));
        }
        let result = self.receive(instruction.ty, &mut results.into_iter());
        self.define(instruction.result, result);
        if call.exit == CallExit::Goto {
            self.follow_labels(node);
        }
        Ok(())
    }

    /// An operand such as `"+r,m"` may be too large for a register. Its input then lies in the output's own memory. Gives
    /// the new constraints.
    fn ties_to_memory(&mut self, constraints: &str, arguments: &mut [Datum]) -> String {
        let (mut all, mut addresses) = (Vec::from_iter(constraints.split(',')), Vec::new());
        let mut arguments = arguments.iter_mut();
        for constraint in all.iter_mut().take_while(|constraint| !constraint.starts_with('~')) {
            let (role, text) = role(constraint);
            let argument =
                matches!(role, OperandRole::Input | OperandRole::Indirect).then(|| arguments.next()).flatten();
            let may_be_in_memory = constraint.starts_with("=*") && allows_memory(text);
            addresses.push(argument.as_deref().filter(|it| may_be_in_memory && it.ty == Type::PTR).cloned());
            let tied = text.parse().ok().and_then(|output: usize| addresses.get(output)?.as_ref());
            let Some((argument, address)) = argument.zip(tied) else { continue };
            match role {
                OperandRole::Indirect if argument.parts == address.parts => {}
                OperandRole::Input if matches!(argument.ty, Type::Scalar(_)) && argument.ty.bits() > 64 => {
                    self.store(argument, address.node(), 0, Access::aligned(1));
                }
                _ => continue,
            }
            (*constraint, *argument) = ("*m", address.clone());
        }
        all.join(",")
    }

    /// Turns the indirect outputs that need a register into results, since only their element type tells how much to
    /// store. Gives the new constraints, and the position and address of each such result.
    fn outputs_to_registers(
        &self,
        call: &Call,
        constraints: &str,
        outputs: &mut SmallVec<[Mode; 4]>,
        inputs: &mut SmallVec<[NodeId; 8]>,
    ) -> (String, Vec<(usize, NodeId)>) {
        let mut parameters = self.body.parameters[call.parameters.range()].iter();
        let (mut rewritten, mut stores, mut output, mut input) = (Vec::new(), Vec::new(), 0, 0);
        for (number, constraint) in constraints.split(',').enumerate() {
            let is_indirect_output = constraint.starts_with("=*");
            let parameter = if is_indirect_output { parameters.next() } else { None };
            let element =
                parameter.filter(|parameter| parameter.ty == Type::PTR).and_then(|parameter| parameter.element);
            let element = element.filter(|&ty| matches!(ty, Type::Scalar(_)) && matches!(ty.bits(), 8 | 16 | 32 | 64));
            let may_store = call.exit != CallExit::Goto && output <= outputs.len();
            match element.and_then(Type::lane).filter(|_| may_store && needs_register(constraint, number, constraints))
            {
                Some(scalar) => {
                    outputs.insert(output, scalar.mode());
                    stores.push((output, inputs.remove(input)));
                    rewritten.push(constraint.replacen('*', "", 1));
                    output += 1;
                }
                None => {
                    input += usize::from(is_indirect_output);
                    output += usize::from(!is_indirect_output && constraint.starts_with('='));
                    rewritten.push(constraint.to_owned());
                }
            }
        }
        (rewritten.join(","), stores)
    }

    fn describe(&self, statement: &Statement, mut labels: usize) -> Option<InlineAssembly> {
        let mut detail =
            InlineAssembly { template: statement.template.to_owned(), has_side_effects: true, ..Default::default() };
        let (mut outputs, mut inputs) =
            (statement.outputs.iter().copied(), statement.inputs.iter().map(|&input| self.graph.mode(input)));
        for constraint in statement.constraints.split(',').filter(|constraint| !constraint.is_empty()) {
            if let Some(clobber) = constraint.strip_prefix('~') {
                let name = clobber.trim_matches(['{', '}']);
                // Every statement is taken to change the flags.
                detail.clobbers.extend((!matches!(name, "dirflag" | "fpsr" | "flags" | "cc")).then(|| name.to_owned()));
                continue;
            }
            let (role, constraint) = role(constraint);
            let mode = match role {
                OperandRole::Output | OperandRole::EarlyOutput => outputs.next()?,
                OperandRole::Input => inputs.next()?,
                OperandRole::Indirect => inputs.next().filter(|&mode| mode == Mode::Ptr)?,
                OperandRole::Label => {
                    labels = labels.checked_sub(1)?;
                    Mode::None
                }
            };
            detail.operands.push(AssemblyOperand { role, constraint: constraint.to_owned(), mode });
        }
        (outputs.next().is_none() && inputs.next().is_none() && labels == 0).then_some(detail)
    }

    fn assembly_node(&mut self, statement: &Statement, detail: InlineAssembly) -> (NodeId, Parts) {
        let (inputs, detail) = (self.with_memory(statement.inputs), self.graph.intern(Detail::Assembly(detail)));
        let node = self.graph.create(NewNode::new(Op::ASM, Mode::Tuple, &inputs).attr(Attr::detail(detail)));
        self.memory = self.graph.new_proj(node, 0, Mode::Memory);
        (
            node,
            statement.outputs.iter().zip(1..).map(|(&mode, number)| self.graph.new_proj(node, number, mode)).collect(),
        )
    }

    /// Carries out an intrinsic by instructions that the IR has no op for. Its first output is the result.
    pub(super) fn assembled(&mut self, ty: Type, statement: Statement) -> Datum {
        let outputs = self.assembled_parts(statement);
        self.receive(ty, &mut outputs.into_iter())
    }

    /// The same, with every output as it is.
    pub(super) fn assembled_parts(&mut self, statement: Statement) -> Parts {
        let detail = self.describe(&statement, 0).expect("the importer's own constraints match");
        self.assembly_node(&statement, detail).1
    }
}
