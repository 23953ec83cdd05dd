//! Works out, before a function is translated, which of its instructions assign to which source variables.

use std::collections::BTreeMap;

use firn_schema::{DebugStep, Derivation};
use gimli::DwOp;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::import::{
    body::{BlockNumber, Body, Callee, Cast, DebugRecord, DebugRole, Instruction, Kind, LocalId, Operand},
    debug::constants::FRAGMENT,
    flow::Flow,
    intrinsic::Intrinsic,
    promotion::Promotion,
    types::{Type, Types},
};

/// The size of a variable that is all at one address.
pub const ANY_SIZE: u32 = 1 << 30;
/// The writes to a larger variable are not followed, since it stays in memory.
const MOST_FOLLOWED_BYTES: u64 = 256;
/// How many steps finding the joins may take for each instruction. After that no value is followed.
const STEPS_PER_INSTRUCTION: usize = 256;

/// What a record's expression says.
#[derive(Clone)]
pub struct Meaning {
    pub offset: u32,
    pub size: u32,
    /// `None` if Firn cannot follow it.
    pub derivation: Option<Derivation>,
}

/// Some bytes of a stack slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes {
    pub offset: u32,
    pub size: u32,
}

#[derive(Default)]
pub struct Plan {
    /// For each record.
    pub meanings: Vec<Meaning>,
    /// The slots whose every write is known, with the records that declare them.
    pub followed: HashMap<u32, SmallVec<[u32; 1]>>,
    /// The pointers into slots, each with its slot and offset.
    pointers: HashMap<u32, (LocalId, u64)>,
    /// For each block, the records whose bytes may have different values on its edges.
    pub joins: HashMap<BlockNumber, Vec<(u32, Bytes)>>,
    /// Whether there were too many joins.
    pub has_given_up: bool,
}

fn meaning(record: &DebugRecord, types: &Types) -> Meaning {
    let is_address = record.role == DebugRole::Address;
    let whole =
        record.value.filter(|_| !is_address).map_or(ANY_SIZE, |value| types.size(value.ty).min(ANY_SIZE.into()) as u32);
    let (mut operations, offset, size) = match record.expression[..] {
        [ref rest @ .., FRAGMENT, offset, bits]
            if offset % 8 == 0 && bits % 8 == 0 && offset | bits < ANY_SIZE.into() =>
        {
            (rest, offset as u32 / 8, bits as u32 / 8)
        }
        [.., FRAGMENT, _, _] => return Meaning { offset: 0, size: ANY_SIZE, derivation: None },
        ref all => (all, 0, whole),
    };
    let (mut steps, mut is_value, is_fragment) = (Vec::new(), false, operations.len() < record.expression.len());
    while let Some((&first, rest)) = operations.split_first() {
        let op = |code: u64| u8::try_from(code).ok().map(DwOp);
        let step;
        (step, operations) = match (op(first), rest) {
            (Some(gimli::DW_OP_deref), _) => (DebugStep::Load, rest),
            (Some(gimli::DW_OP_plus_uconst), [addend, rest @ ..]) => (DebugStep::Add(*addend), rest),
            (Some(gimli::DW_OP_constu), [number, next, rest @ ..]) if op(*next) == Some(gimli::DW_OP_minus) => {
                (DebugStep::Add(number.wrapping_neg()), rest)
            }
            (Some(gimli::DW_OP_stack_value), []) => {
                is_value = true;
                break;
            }
            _ => return Meaning { offset, size: if is_fragment { size } else { ANY_SIZE }, derivation: None },
        };
        steps.push(step);
    }
    match (is_address, is_value || steps.is_empty()) {
        (false, false) => {
            let is_loaded = steps.pop_if(|last| *last == DebugStep::Load).is_some();
            let size = if is_fragment { size } else { ANY_SIZE };
            Meaning { offset, size, derivation: is_loaded.then_some(Derivation { steps, is_address: true }) }
        }
        _ => Meaning { offset, size, derivation: Some(Derivation { steps, is_address: is_address && !is_value }) },
    }
}

impl Plan {
    /// `keeps_memory` says that a variable which is in memory must be read and set there.
    pub fn new(body: &Body, flow: &Flow, types: &Types, promotions: &[Promotion], keeps_memory: bool) -> Plan {
        let meanings = body.debug_records.iter().map(|record| meaning(record, types)).collect();
        let mut plan = Plan { meanings, ..Plan::default() };
        let slot_sizes: HashMap<u32, u64> = HashMap::from_iter(body.instructions(0).iter().filter_map(|instruction| {
            let Kind::Alloca { element, .. } = instruction.kind else { return None };
            let count = body.operands(instruction.operands)[0].unsigned()?;
            Some((instruction.result?.0, types.size(element).saturating_mul(count)))
        }));
        for (index, record) in (0..).zip(&body.debug_records).filter(|(_, it)| it.role == DebugRole::Address) {
            let Some(slot) = record.value.and_then(Operand::local) else { continue };
            let (Some(&size), meaning) = (slot_sizes.get(&slot.0), &mut plan.meanings[index as usize]) else {
                continue;
            };
            let is_plain = meaning.derivation.as_ref().is_some_and(|it| it.steps.is_empty());
            if is_plain {
                meaning.size = meaning.size.min(size.min(ANY_SIZE.into()) as u32);
            }
            if promotions[slot.0 as usize] != Promotion::No || is_plain && !keeps_memory && size <= MOST_FOLLOWED_BYTES
            {
                plan.followed.entry(slot.0).or_default().push(index);
                plan.pointers.insert(slot.0, (slot, 0));
            }
        }
        plan.find_pointers(body, flow, promotions);
        plan.has_given_up = plan.find_joins(body, flow, types).is_none();
        plan
    }

    /// Follows the addresses of slots, and stops following the slots whose addresses go anywhere else.
    fn find_pointers(&mut self, body: &Body, flow: &Flow, promotions: &[Promotion]) {
        let mut escaped = Vec::new();
        for instruction in flow.instructions(body) {
            let operands = body.operands(instruction.operands);
            let step = |sum: u64, term: &[Operand]| {
                sum.checked_add(u64::try_from(term[0].signed()?).ok()?.checked_mul(term[1].unsigned()?)?)
            };
            let distance = match instruction.kind {
                Kind::Address if instruction.ty == Type::PTR => operands[1..].chunks(2).try_fold(0, step),
                Kind::Cast(Cast::Bitcast) if instruction.ty == Type::PTR => Some(0),
                _ => None,
            };
            if let (Some(distance), Some(result)) = (distance, instruction.result) {
                let base = self.pointer(operands[0]).map(|(slot, offset)| (slot, offset.saturating_add(distance)));
                self.pointers.extend(base.map(|pointer| (result.0, pointer)));
                continue;
            }
            let others = match (instruction.kind, body.call(instruction).map(|call| call.callee)) {
                (Kind::Load(_) | Kind::Phi, _) => &[],
                (Kind::Store(_), _) => &operands[..1],
                (_, Some(Callee::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))) => &[],
                _ if block_write(body, instruction).is_some() => &[],
                _ => operands,
            };
            escaped.extend(others.iter().copied().chain(body.callee(instruction)).filter_map(|it| self.pointer(it)));
        }
        let moved = flow.order.iter().flat_map(|&block| flow.moves(block));
        escaped.extend(moved.filter_map(|taken| self.pointer(taken.value)));
        for (slot, _) in escaped.into_iter().filter(|(slot, _)| promotions[slot.0 as usize] == Promotion::No) {
            self.followed.remove(&slot.0);
        }
    }

    fn pointer(&self, operand: Operand) -> Option<(LocalId, u64)> {
        self.pointers.get(&operand.local()?.0).copied()
    }

    /// The followed slot that an instruction writes to, and which bytes.
    pub fn written(&self, body: &Body, types: &Types, instruction: &Instruction) -> Option<(LocalId, Bytes)> {
        let (address, size) = match (instruction.kind, body.operands(instruction.operands)) {
            (Kind::Store(_), &[value, address]) => (address, types.size(value.ty)),
            _ => block_write(body, instruction)?,
        };
        let (slot, offset) = self.pointer(address).filter(|(slot, _)| self.followed.contains_key(&slot.0))?;
        Some((slot, Bytes { offset: offset.min(ANY_SIZE.into()) as u32, size: size.min(ANY_SIZE.into()) as u32 }))
    }

    /// A variable needs a new assignment wherever it would need a phi: in the iterated dominance frontier of its others.
    fn find_joins(&mut self, body: &Body, flow: &Flow, types: &Types) -> Option<()> {
        let mut steps = (1 << 16) + STEPS_PER_INSTRUCTION * body.instructions.len();
        let mut frontiers = vec![Vec::new(); body.blocks.len()];
        for &join in flow.order.iter().filter(|&&block| flow.edges_into(block) > 1) {
            for source in flow.predecessors(join) {
                let upwards = std::iter::successors(Some(source), |&block| flow.dominator(block));
                for block in upwards.take_while(|&block| Some(block) != flow.dominator(join)) {
                    steps = steps.checked_sub(1)?;
                    if frontiers[block as usize].last() == Some(&join) {
                        break;
                    }
                    frontiers[block as usize].push(join);
                }
            }
        }

        // By record and bytes, the blocks that assign to them. The first record of a variable stands for its later values.
        let mut assigned: BTreeMap<(u32, Bytes), Vec<BlockNumber>> = BTreeMap::new();
        let (mut firsts, mut declared_in) = (HashMap::new(), HashMap::new());
        for &block in &flow.order {
            for instruction in body.instructions(block) {
                let Some((slot, bytes)) = self.written(body, types, instruction) else { continue };
                self.followed[&slot.0]
                    .iter()
                    .for_each(|&record| assigned.entry((record, bytes)).or_default().push(block));
            }
            for (index, record) in super::records_in(body, block) {
                let Meaning { offset, size, .. } = self.meanings[index as usize];
                declared_in.insert(index, block);
                if record.role == DebugRole::Value {
                    let location = record.location.or(body.instructions[record.before as usize].location);
                    let first = *firsts.entry((record.variable, location, offset, size)).or_insert(index);
                    assigned.entry((first, Bytes { offset: 0, size })).or_default().push(block);
                }
            }
        }
        let mut tops = declared_in;
        tops.retain(|&record, _| body.debug_records[record as usize].role == DebugRole::Address);
        for ((record, _), blocks) in &assigned {
            let Some(top) = tops.get_mut(record) else { continue };
            for &block in blocks {
                while !flow.dominates(*top, block) {
                    (*top, steps) = (flow.dominator(*top)?, steps.checked_sub(1)?);
                }
            }
        }
        for ((record, bytes), mut pending) in assigned {
            // Above this block the variable has no value that could be out of date.
            let top = tops.get(&record).copied().unwrap_or(0);
            let mut seen = HashSet::new();
            while let Some(block) = pending.pop() {
                for &join in &frontiers[block as usize] {
                    steps = steps.checked_sub(1)?;
                    if join != top && flow.dominates(top, join) && seen.insert(join) {
                        self.joins.entry(join).or_default().push((record, bytes));
                        pending.push(join);
                    }
                }
            }
        }
        Some(())
    }
}

/// Where a `memcpy` or one of its kin writes, and how much, if that is fixed.
fn block_write(body: &Body, instruction: &Instruction) -> Option<(Operand, u64)> {
    use Intrinsic::{MemoryCopy, MemoryMove, MemorySet};
    match (body.call(instruction)?.callee, body.operands(instruction.operands)) {
        (Callee::Intrinsic(MemoryCopy | MemoryMove | MemorySet), &[target, _, size, ..]) => {
            Some((target, size.unsigned()?))
        }
        _ => None,
    }
}
