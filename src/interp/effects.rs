//! The ops that touch memory, may fail or transfer control.

use super::{
    Byte, Interpreter, Outcome, Stop, Value, integer,
    memory::{Kind, split},
    pure,
    routine::{Node, Routine},
    undefined, unsupported,
    value::signed,
};
use crate::ir::{BitField, Detail, Index, Mode, NodeFlags, NodeId, Op, State, SymbolicKind, Update};

/// A System V `va_list` whose registers are used up, so that every argument comes from the overflow area.
const NO_REGISTERS_LEFT: u64 = 176 << 32 | 48;

pub fn address(pointer: Value) -> Outcome<u64> {
    Ok(pointer.demand("an address")? as u64)
}

impl Interpreter<'_> {
    /// Runs a node that is not pure.
    pub(super) fn execute(&mut self, routine: &Routine, id: NodeId, operands: &[Value]) -> Outcome {
        let node = &routine[id];
        match node.op {
            Op::JMP => self.follow(routine, Some(id)),
            Op::COND | Op::SWITCH | Op::IJMP | Op::TRY | Op::ASM_GOTO => {
                let number = self.successor(routine, id, operands[0])?;
                self.follow(routine, routine.proj(id, number))
            }
            Op::RETURN => self.leave(operands),
            Op::UNREACHABLE => undefined("Unreachable is reached"),
            Op::RESUME => self.unwind(address(operands[0])?),
            Op::CALL | Op::TAIL_CALL => self.call_node(routine, node, operands),
            Op::SET_JUMP => {
                self.set_jump(address(operands[0])?)?;
                self.frame().set_results(id, 1, &[Value::new(0)]);
                Ok(())
            }
            Op::LONG_JUMP => self.long_jump(address(operands[0])?, 1),
            Op::START => {
                let arguments = std::mem::take(&mut self.frame().arguments);
                self.frame().set_results(id, 1, &arguments);
                Ok(())
            }
            _ => {
                let value = self.compute(routine, id, operands)?;
                let frame = self.frame();
                match value {
                    Some(value) if node.mode == Mode::Tuple => frame.set_results(id, 1, &[value]),
                    Some(value) => frame.values[id.index()] = value,
                    None => {
                        frame.values[id.index()] = Value::poison(node.mode);
                        frame.failed = node.is_tested.then_some(id).or(frame.failed);
                    }
                }
                let is_handled = value.is_some() || node.is_tested || node.op == Op::INST_OF;
                if is_handled { Ok(()) } else { undefined(failure(node.op)) }
            }
        }
    }

    fn successor(&mut self, routine: &Routine, fork: NodeId, operand: Value) -> Outcome<u64> {
        let node = &routine[fork];
        Ok(match node.op {
            Op::COND => operand.demand("a branch's condition")? as u64,
            Op::TRY => (self.frame().failed == Some(node.operands[0])).into(),
            Op::IJMP => split(address(operand)?).1.wrapping_sub(1) as u64,
            Op::SWITCH => {
                let selector = operand.demand("a switch's selector")?;
                let Some(Detail::Cases(cases)) = routine.detail(node) else { return Ok(0) };
                let case = cases.get(cases.partition_point(|case| u128::from(case.high) < selector));
                case.filter(|case| u128::from(case.low) <= selector).map_or(0, |case| case.successor.into())
            }
            _ => 0,
        })
    }

    fn follow(&mut self, routine: &Routine, edge: Option<NodeId>) -> Outcome {
        let Some((edge, target)) = edge.and_then(|edge| Some((edge, routine[edge].target?))) else {
            return undefined("a jump along an edge that does not exist");
        };
        let frame = self.frame();
        (frame.plan, frame.next, frame.edge) = (routine.edge_plan(edge, target), 0, target.1);
        Ok(())
    }

    /// The result of a node that stays in its block, or `None` if it fails.
    fn compute(&mut self, routine: &Routine, id: NodeId, operands: &[Value]) -> Outcome<Option<Value>> {
        let node = &routine[id];
        let Node { op, mode, flags, attr, .. } = *node;
        let symbol = attr.symbol.map(|slot| routine.addresses[slot.index()]);
        Ok(Some(match (op, operands) {
            (Op::SYM_CONST, _) if attr.extra != SymbolicKind::Address as u32 => {
                Value::new(u128::from(attr.bits) & mode.mask())
            }
            (Op::SYM_CONST, _) => symbol.unwrap_or(0).wrapping_add(attr.bits).into(),
            (Op::TYPE_ID, _) => super::exceptions::selector(symbol),
            (Op::LOCAL, _) => self.stack_object(attr.bits, attr.extra)?.into(),
            // Either is only good for telling frames apart, and from null.
            (Op::FRAME_ADDRESS | Op::RETURN_ADDRESS, _) if attr.bits == 0 => self.frame().objects[0].into(),
            (Op::OFFSET, &[base, distance]) => self.offset(flags, base, distance),
            (Op::SEL, &[base]) => self.offset(flags, base, attr.bits.into()),
            (Op::SEL, &[_, index]) if index.poison != 0 => Value::poison(mode),
            (Op::SEL, &[base, index]) => self.offset(
                flags,
                base,
                integer::arithmetic(Op::MUL, Mode::I64, NodeFlags::empty(), index, attr.bits.into()),
            ),
            (Op::CONFIRM, &[value, bound]) => {
                // What is poison or undefined may become a value for which it does not hold.
                if value.poison | bound.poison != 0 || pure::holds(attr.relation(), mode, value, bound) != Some(true) {
                    return undefined("a Confirm does not hold");
                }
                value
            }
            (Op::DIV | Op::UDIV | Op::REM | Op::UREM, &[a, b]) => {
                return Ok(integer::divide(op, mode, flags, a, b.demand("a divisor")?));
            }
            (Op::BOUND, &[index, lower, upper]) => {
                let number = |value: Value| value.demand("an operand of a Bound").map(|bits| signed(mode, bits));
                return Ok((number(lower)?..number(upper)?).contains(&number(index)?).then_some(index));
            }
            (Op::INST_OF, &[object, class]) => return Ok(self.derives(object, class)?.then_some(object)),
            (Op::LOAD | Op::STORE | Op::COPY_B, [pointer, ..]) if pointer.known() == Some(0) => return Ok(None),
            (Op::COPY_B, [_, source]) if source.known() == Some(0) => return Ok(None),
            _ => self.access(routine, id, operands)?,
        }))
    }

    /// Runs an op on memory. One that has no result gives 0.
    fn access(&mut self, routine: &Routine, id: NodeId, operands: &[Value]) -> Outcome<Value> {
        let node = &routine[id];
        let (attr, align) = (node.attr, node.attr.access().align);
        let last_mode = node.operands.last().map_or(Mode::None, |&last| routine[last].mode);
        let sel = node.operands.first().map(|&first| &routine[first]).filter(|sel| sel.op == Op::SEL);
        let field = sel
            .filter(|_| routine.constraints.contains(State::IMPLICIT_BITFIELD_MASKING))
            .and_then(|sel| sel.attr.bit_field());
        match (node.op, operands) {
            (Op::LOAD | Op::ORDERED_LOAD, &[pointer]) => {
                let mode = routine.proj(id, 1).map_or(node.mode, |value| routine[value].mode);
                // A load whose result is unused reads nothing here.
                let value = if mode.is_data() { self.load(address(pointer)?, mode, align)? } else { Value::default() };
                let is_barred = node.flags.contains(NodeFlags::NON_NULL) && value.known() == Some(0);
                return Ok(if is_barred {
                    Value::poison(mode)
                } else {
                    field.map_or(value, |field| extract(field, mode, value))
                });
            }
            (Op::STORE, &[pointer, mut value]) => {
                if let Some(field) = field {
                    value = insert(field, self.memory.load(address(pointer)?, last_mode.bytes(), align)?, value);
                }
                self.store(address(pointer)?, last_mode, align, value)?;
            }
            (Op::COPY_B, &[to, from]) => {
                self.spend(attr.bits / 16)?;
                self.memory.copy(address(to)?, address(from)?, attr.bits, align)?;
            }
            (Op::FILL, &[to, byte]) => {
                self.spend(attr.bits / 16)?;
                self.memory.write(address(to)?, attr.bits, align)?.fill(byte.into());
            }
            (Op::ATOMIC | Op::COMPARE_SWAP, &[pointer, operand, ..]) => {
                let old = self.memory.load(address(pointer)?, last_mode.bytes(), align)?;
                let new = match operands.get(2) {
                    Some(&new) if old.demand("an atomic value")? == operand.demand("an expected value")? => new,
                    Some(_) => old,
                    None => updated(Update::from_number(attr.bits), last_mode, old, operand),
                };
                return self.memory.store(address(pointer)?, last_mode.bytes(), align, new).map(|()| old);
            }
            (Op::LIFE_START, &[local]) => {
                let (local, size) = (address(local)?, self.memory.object(address(local)?).map_or(0, |object| object.0));
                self.spend(size / 16)?;
                self.memory.set_kind(local, Kind::Variable);
                self.memory.write(local, size, 1)?.fill(Byte::UNDEFINED);
            }
            (Op::LIFE_END, &[local]) => self.memory.set_kind(address(local)?, Kind::Dormant),
            (Op::ALLOCA, &[size]) => return Ok(self.stack_object(size.demand("a size")? as u64, attr.extra)?.into()),
            (Op::STACK_SAVE, _) => return Ok(self.stack_object(0, 1)?.into()),
            (Op::STACK_RESTORE, &[mark]) => self.restore_stack(address(mark)?)?,
            (Op::VA_START, &[list]) => {
                let (list, area) = (address(list)?, self.frame().objects[0]);
                for (offset, word) in [(0, NO_REGISTERS_LEFT), (8, area), (16, 0)] {
                    self.memory.store(list.wrapping_add(offset), 8, 1, word.into())?;
                }
            }
            (Op::TRAP, _) => return Err(Stop::Trap),
            (Op::FENCE | Op::PREFETCH | Op::KEEP, _) => {}
            (Op::INTRINSIC_EFFECT, [])
                if let Some(Detail::Name(name)) = routine.detail(node)
                    && matches!(name.as_str(), "pause" | "lfence" | "sfence" | "mfence") => {}
            (Op::INTRINSIC_EFFECT, &[first, second, ref stored @ ..])
                if let Some(Detail::Name(name)) = routine.detail(node)
                    && let Some((lane, _)) =
                        [(Mode::I32, "vmaskmovps"), (Mode::I64, "vmaskmovpd")].iter().find(|it| it.1 == name)
                    && let (position, pointer, mask) =
                        if stored.is_empty() { (0, second, first) } else { (1, first, second) }
                    && let mask_mode = routine[node.operands[position]].mode
                    && mask_mode.is_vector() =>
            {
                return self.masked_move(address(pointer)?, mask_mode.with_lanes(*lane), mask, stored.first().copied());
            }
            (Op::INTRINSIC | Op::INTRINSIC_EFFECT, _) if let Some(Detail::Name(name)) = routine.detail(node) => {
                return unsupported(format!("the instruction `{}`", name.escape_debug()));
            }
            (Op::ASM, _) => return empty_assembly(routine, node, operands),
            (op, _) => return unsupported(format!("the op {}", self.registry.info(op).name)),
        }
        Ok(Value::default())
    }

    pub(super) fn stack_object(&mut self, size: u64, align: u32) -> Outcome<u64> {
        self.spend(size / 64)?;
        let address = self.memory.allocate(size, align, Kind::Variable)?;
        self.frame().objects.push(address);
        Ok(address)
    }

    /// Frees what Alloca has taken since a mark. A Local that happened to be made later stays.
    fn restore_stack(&mut self, mark: u64) -> Outcome {
        let frame = self.frames.last_mut().expect("a function is running");
        let Some(position) = frame.objects.iter().rposition(|&object| object == mark) else {
            return undefined("a StackRestore without its StackSave");
        };
        let entry = &frame.routine[NodeId::new(0)].members;
        let is_local = |object: u64| {
            entry.iter().any(|&node| frame.routine[node].op == Op::LOCAL && frame.values[node.index()] == object.into())
        };
        frame
            .objects
            .extract_if(position + 1.., |object| !is_local(*object))
            .for_each(|object| self.memory.free(object));
        Ok(())
    }

    fn offset(&self, flags: NodeFlags, base: Value, distance: Value) -> Value {
        if base.poison | distance.poison != 0 {
            return Value::poison(Mode::Ptr);
        }
        let sum = integer::arithmetic(Op::ADD, Mode::I64, flags & NodeFlags::NO_UNSIGNED_WRAP, base, distance);
        let leaves = |(base, sum): (u128, u128)| match self.memory.object(base as u64) {
            Some((size, kind)) if kind != Kind::Foreign && size > 0 => {
                let (number, offset) = split(sum as u64);
                base != sum && (number != split(base as u64).0 || !(0..=size as i64).contains(&offset))
            }
            _ => false,
        };
        let is_barred = flags.contains(NodeFlags::IN_BOUNDS) && base.known().zip(sum.known()).is_some_and(leaves);
        if is_barred { Value::poison(Mode::Ptr) } else { sum }
    }

    fn derives(&mut self, object: Value, class: Value) -> Outcome<bool> {
        let (mut current, wanted) = (address(object)?, address(class)?);
        while current != 0 {
            self.spend(1)?;
            current = address(self.memory.load(current, 8, 8)?)?;
            if current == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn failure(op: Op) -> &'static str {
    match op {
        Op::BOUND => "an index is out of bounds",
        Op::LOAD | Op::STORE | Op::COPY_B => "an access through a null pointer",
        _ => "a division by zero, or one that overflows",
    }
}

/// Assembly without instructions is a barrier, which may pass one value through a register.
fn empty_assembly(routine: &Routine, node: &Node, operands: &[Value]) -> Outcome<Value> {
    let Some(Detail::Assembly(statement)) = routine.detail(node) else { return unsupported("inline assembly") };
    let has_results = node.members.iter().any(|&proj| routine[proj].mode.is_data());
    match (&statement.operands[..], operands) {
        _ if !statement.template.trim().is_empty() => unsupported("inline assembly"),
        _ if !has_results => Ok(Value::default()),
        ([_, tied], &[value]) if tied.constraint == "0" => Ok(value),
        _ => unsupported("inline assembly"),
    }
}

fn updated(update: Update, mode: Mode, old: Value, operand: Value) -> Value {
    let op = match update {
        Update::Exchange => return operand,
        _ if old.poison | operand.poison != 0 => return Value::poison(mode),
        Update::Add => Op::ADD,
        Update::Sub => Op::SUB,
        Update::And => Op::AND,
        Update::Or => Op::OR,
        Update::Xor => Op::XOR,
    };
    integer::arithmetic(op, mode, NodeFlags::empty(), old, operand)
}

fn field_mask(field: BitField) -> u128 {
    u128::MAX >> (128 - u32::from(field.width))
}

fn extract(field: BitField, mode: Mode, unit: Value) -> Value {
    let sign = if field.signed { 1 << (field.width - 1) } else { 0 };
    unit.map(|bits| ((bits >> field.offset & field_mask(field)) ^ sign).wrapping_sub(sign) & mode.mask())
}

fn insert(field: BitField, unit: Value, value: Value) -> Value {
    let kept = unit.map(|bits| bits & !(field_mask(field) << field.offset));
    kept.beside(value.map(|bits| (bits & field_mask(field)) << field.offset))
}
