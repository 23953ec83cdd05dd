//! Tells the graph what the source's variables hold at each instruction. It builds no node for that.

mod plan;

use firn_schema::{AssignedValue, Assignment, DebugStep, Derivation};
use hashbrown::HashMap;

use self::plan::{Bytes, Meaning, Plan};
use super::{Storage, Translator};
use crate::{
    import::{
        body::{BlockNumber, Body, DebugRecord, DebugRole, Instruction, Kind, LocalId, Operand, Value},
        module_flags::KeptVariables,
        promotion::Promotion,
        types::{Scalar, Type},
    },
    ir::{Access, Attributes, Index, Mode, NodeId, Op, Variable, assigned_node},
};

#[derive(Default)]
pub struct Variables {
    plan: Plan,
    /// For each record, the scope slot of its variable and the call that it was inlined at.
    instances: Vec<Option<(u32, Option<u32>)>>,
    /// The last assignment so far, and the last of each block that has been left.
    last: Option<u32>,
    at_ends: Vec<Option<u32>>,
    /// The first record that has not been passed.
    next_record: usize,
    /// The assignments at joins, which get their phis once all are known.
    joins: Vec<(u32, NodeId, Variable)>,
    /// The stack slots that hold the addresses of variables, by the local that has the address.
    homes: HashMap<u32, NodeId>,
}

/// A block's records, with their numbers.
fn records_in(body: &Body, block: BlockNumber) -> impl Iterator<Item = (u32, &DebugRecord)> {
    let instructions = body.blocks[block as usize].instructions;
    let first = body.debug_records.partition_point(|record| record.before < instructions.start);
    (first as u32..).zip(&body.debug_records[first..]).take_while(move |(_, record)| record.before < instructions.end)
}

/// The locals that debug information gives as the addresses of variables.
pub fn declared_locals(body: &Body) -> impl Iterator<Item = LocalId> {
    let declarations = body.debug_records.iter().filter(|record| record.role == DebugRole::Address);
    declarations.filter_map(|record| record.value?.local())
}

/// Whether a value's one node has the bytes that the value has in memory.
fn is_plain(ty: Type) -> bool {
    ty.exact_mode().is_some() || matches!(ty, Type::Scalar(Scalar::Float(Mode::F32 | Mode::F64 | Mode::F128)))
}

impl Translator<'_, '_> {
    /// Comes after the parameters have been received.
    pub(super) fn prepare_variables(&mut self) {
        let body = self.body;
        if self.kept != KeptVariables::None {
            self.keep_address_parameters();
        }
        if body.debug_records.is_empty() {
            return;
        }
        self.source.plan = Plan::new(body, self.flow, self.types, &self.promotions, self.kept != KeptVariables::None);
        self.source.at_ends = vec![None; body.blocks.len()];
        self.ssa.remember_joins();
        for record in &body.debug_records {
            let location = record.location.or_else(|| body.instructions.get(record.before as usize)?.location);
            let instance = self.module.scopes.get(&record.variable).zip(location).and_then(|(&scope, location)| {
                let call = self.module.outline.location(location)?.inlined_at;
                let call = call.map_or(Some(None), |call| self.call_origin(call).map(Some))?;
                Some((self.graph.bind_scope(scope).index() as u32, call.map(|call| call.index() as u32)))
            });
            self.source.instances.push(instance);
        }
    }

    /// A parameter that points at a variable would be lost with its register. In C, these are the pointers that are not
    /// stored at once.
    fn keep_address_parameters(&mut self) {
        let body = self.body;
        let mut wanted = vec![self.kept == KeptVariables::All; body.parameter_count];
        let mut set = |local: LocalId, is_wanted| wanted.get_mut(local.0 as usize).map(|it| *it = is_wanted);
        if self.kept == KeptVariables::All {
            let stores = body.instructions(0).iter().filter(|it| matches!(it.kind, Kind::Store(_)));
            stores.filter_map(|it| body.operands(it.operands)[0].local()).for_each(|local| _ = set(local, false));
        } else {
            declared_locals(body).for_each(|local| _ = set(local, true));
        }
        for local in (0..body.parameter_count as u32).map(LocalId) {
            if wanted[local.0 as usize] && body.local(local).ty == Type::PTR {
                self.keep_address(local);
            }
        }
    }

    /// Stores an address where a debugger can always find it.
    pub(super) fn keep_address(&mut self, local: LocalId) {
        if self.graph.header().attributes.contains(Attributes::NAKED) {
            return;
        }
        let (home, address) =
            (self.graph.local(8, 8), self.node(Operand { ty: Type::PTR, value: Value::Local(local) }));
        self.store_part(home, 0, address, Access::aligned(8));
        self.source.homes.insert(local.0, home);
    }

    /// Comes after a block has been entered.
    pub(super) fn enter_variables(&mut self, block: BlockNumber) {
        let first = self.body.blocks[block as usize].instructions.start;
        self.source.next_record = self.body.debug_records.partition_point(|record| record.before < first);
        self.source.last = self.flow.dominator(block).and_then(|dominator| self.source.at_ends[dominator as usize]);
        for (record, bytes) in self.source.plan.joins.remove(&block).unwrap_or_default() {
            let declaration = &self.body.debug_records[record as usize];
            match declaration.value.filter(|_| declaration.role == DebugRole::Address) {
                Some(slot) if let Some(variables) = self.promoted(slot) => {
                    let (ty, assignment) =
                        (self.slot_type(slot), self.assign_contents(record, bytes, AssignedValue::Gone));
                    if let (Some(assignment), true) = (assignment, is_plain(ty)) {
                        self.source.joins.push((
                            assignment,
                            self.graph.cursor.block,
                            self.variables[variables.start as usize],
                        ));
                    }
                }
                Some(slot) => self.assign_memory(record, bytes, slot),
                None => _ = self.assign(record, bytes, AssignedValue::Gone, Derivation::default()),
            }
        }
    }

    pub(super) fn leave_variables(&mut self, block: BlockNumber) {
        self.source.at_ends[block as usize] = self.source.last;
    }

    /// Comes once every phi has been made.
    pub(super) fn finish_variables(&mut self) {
        for (assignment, block, variable) in std::mem::take(&mut self.source.joins) {
            // The targets of computed gotos are all entered from one block.
            let source = || (self.graph.input_count(block) == 1).then(|| self.graph.predecessor(block, 0)).flatten();
            let shared = || source().filter(|&it| self.graph.op(self.graph.terminator(it)) == Op::IJMP);
            let value_at = |join| self.ssa.value_at_join(variable, join);
            if let Some(value) = value_at(block).or_else(|| value_at(shared()?)) {
                self.graph.set_assigned_value(assignment, assigned_node(value));
            }
        }
    }

    /// Takes the records before an instruction, and gives the last assignment so far.
    pub(super) fn reach_instruction(&mut self, index: u32) -> Option<u32> {
        while let Some(record) = self.body.debug_records.get(self.source.next_record).filter(|it| it.before <= index) {
            self.record(self.source.next_record as u32, record);
            self.source.next_record += 1;
        }
        self.source.last
    }

    fn record(&mut self, index: u32, record: &DebugRecord) {
        let Meaning { size, derivation, .. } = self.source.plan.meanings[index as usize].clone();
        let (bytes, local) = (Bytes { offset: 0, size }, record.value.and_then(Operand::local));
        let is_followed = local.is_some_and(|local| self.source.plan.followed.contains_key(&local.0));
        let (mut value, mut derivation) = match (record.value, derivation) {
            _ if record.role == DebugRole::Address && is_followed && !self.source.plan.has_given_up => return,
            _ if self.source.plan.has_given_up && (record.role == DebugRole::Value || is_followed) => return,
            (Some(value), Some(derivation)) => (self.assigned_value(value), derivation),
            _ => (AssignedValue::Gone, Derivation::default()),
        };
        if let Some(&home) = local.and_then(|local| self.source.homes.get(&local.0)) {
            value = assigned_node(home);
            derivation.steps.insert(0, DebugStep::Load);
        }
        self.assign(index, bytes, value, derivation);
    }

    /// Comes after an instruction has been translated.
    pub(super) fn note_write(&mut self, instruction: &Instruction) {
        let written = self.source.plan.written(self.body, self.types, instruction);
        let Some((slot, bytes)) = written.filter(|_| !self.source.plan.has_given_up) else { return };
        let (address, stored) =
            (Operand { ty: Type::PTR, value: Value::Local(slot) }, self.body.operands(instruction.operands)[0]);
        let value =
            if let Kind::Store(_) = instruction.kind { self.assigned_value(stored) } else { AssignedValue::Gone };
        for record in self.source.plan.followed[&slot.0].clone() {
            if value == AssignedValue::Gone && self.promotions[slot.0 as usize] == Promotion::No {
                self.assign_memory(record, bytes, address);
            } else {
                self.assign_contents(record, bytes, value);
            }
        }
    }

    fn assigned_value(&self, operand: Operand) -> AssignedValue {
        match (operand.value, operand.unsigned()) {
            _ if !is_plain(operand.ty) => AssignedValue::Gone,
            (_, Some(bits)) if operand.ty.bits() <= 64 => AssignedValue::Constant(bits),
            (Value::Local(local), _) => match self.storage[local.0 as usize] {
                Storage::Node(node) => assigned_node(node),
                Storage::Variables(span) => {
                    let (variable, block) = (self.variables[span.start as usize], self.graph.cursor.block);
                    self.ssa.known_value(self.graph, variable, block).map_or(AssignedValue::Gone, assigned_node)
                }
                _ => AssignedValue::Gone,
            },
            _ => AssignedValue::Gone,
        }
    }

    /// Says that some bytes of a declared slot hold a value. The variable is those, or is found through them.
    fn assign_contents(&mut self, record: u32, bytes: Bytes, value: AssignedValue) -> Option<u32> {
        let Meaning { size, derivation, .. } = self.source.plan.meanings[record as usize].clone();
        match derivation?.steps[..] {
            [] => self.assign(record, bytes, value, Derivation::default()),
            [DebugStep::Load, ref steps @ ..] if bytes == (Bytes { offset: 0, size: 8 }) => self.assign(
                record,
                Bytes { offset: 0, size },
                value,
                Derivation { steps: steps.into(), is_address: true },
            ),
            _ => None,
        }
    }

    /// Says that some bytes of a declared slot are to be read from it.
    fn assign_memory(&mut self, record: u32, bytes: Bytes, slot: Operand) {
        let derivation = Derivation { steps: vec![DebugStep::Add(bytes.offset.into())], is_address: true };
        self.assign(record, bytes, self.assigned_value(slot), derivation);
    }

    /// The bytes are counted from the start of the record's fragment.
    fn assign(&mut self, record: u32, bytes: Bytes, value: AssignedValue, derivation: Derivation) -> Option<u32> {
        let (variable, inlined_at) = self.source.instances[record as usize]?;
        let Meaning { offset, size, .. } = self.source.plan.meanings[record as usize];
        let size = Some(bytes.size.min(size.checked_sub(bytes.offset)?)).filter(|&size| size > 0)?;
        let (previous, offset) = (self.source.last, offset + bytes.offset);
        let assignment = Assignment { previous, variable, inlined_at, offset, size, value, derivation };
        self.source.last = Some(self.graph.add_assignment(assignment));
        self.source.last
    }
}
