//! Finds a coroutine's suspensions, and lays out what must outlive them.
//!
//! The frame begins as the ABI has it: the address of the function that resumes, or null once the coroutine is done;
//! that of the function that destroys; and the promise. Then come the number of the suspension, variables and values.

use hashbrown::{HashMap, HashSet};

use super::CoroutineOp;
use crate::{
    import::{
        body::{BlockNumber, Body, Callee, Instruction, Kind, LocalId, Operand, ParsedFunction},
        error::{Fault, Result},
        flow::Flow,
        intrinsic::Intrinsic,
        lexer::Span,
        types::{Type, Types},
    },
    ir::{BlockIndex, Dominators, Lists},
};

pub const RESUME_OFFSET: u64 = 0;
pub const DESTROY_OFFSET: u64 = 8;
const FIRST_FREE_OFFSET: u64 = 16;

pub fn promise_offset(align: u64) -> u64 {
    FIRST_FREE_OFFSET.next_multiple_of(align.max(1))
}

/// A `Suspend`, with the `switch` on it that ends its block.
pub struct Suspension {
    pub block: BlockNumber,
    pub save: Option<LocalId>,
    pub is_final: bool,
    /// Where each [`Part`](super::Part) goes from here.
    pub targets: [BlockNumber; 3],
}

pub struct Frame {
    pub suspensions: Vec<Suspension>,
    /// The result of `Begin`.
    pub handle: LocalId,
    pub index_offset: u64,
    /// The offsets of the stack variables that live here instead.
    pub variables: HashMap<LocalId, u64>,
    /// The offsets of the values that are used after a suspension and made before it.
    pub spills: HashMap<LocalId, u64>,
    /// Those of them that are made before there is a frame.
    pub early_spills: Vec<LocalId>,
    pub resumed: Resumed,
    pub size: u64,
    pub align: u64,
}

/// The control flow of a coroutine that has been resumed, or is being destroyed. Block 0 stands for its entry.
pub struct Resumed {
    predecessors: Lists<BlockIndex, BlockIndex>,
    dominators: Dominators,
    /// In reverse postorder, for the blocks that are reached.
    places: Vec<Option<BlockIndex>>,
    order: Vec<BlockNumber>,
}

fn unsupported(span: Span, what: &str) -> Fault {
    Fault::new(span, format!("a coroutine {what} is not supported"))
}

/// Whether an instruction is the `End` after which a resumed coroutine returns.
pub fn is_return(body: &Body, instruction: &Instruction) -> bool {
    CoroutineOp::of(body, instruction) == Some(CoroutineOp::End)
        && body.operands(instruction.operands)[1].unsigned() == Some(0)
}

/// Where a block goes if it ends in a test for whether this is the ramp.
pub fn decided_successor(body: &Body, block: BlockNumber, is_ramp: bool) -> Option<BlockNumber> {
    let branch = Some(body.terminator(block)).filter(|it| matches!(it.kind, Kind::Branch))?;
    let condition = body.operands(branch.operands)[0].local()?;
    let holds = match CoroutineOp::of(body, body.instructions(block).iter().find(|it| it.result == Some(condition))?)? {
        CoroutineOp::IsInRamp => is_ramp,
        CoroutineOp::End => !is_ramp,
        _ => return None,
    };
    Some(body.successors(block)[usize::from(!holds)])
}

/// Each value that an instruction uses, with the block in which it does. Markers of lifetimes do not count.
fn uses<'b>(body: &'b Body, block: BlockNumber, instruction: &'b Instruction) -> Vec<(LocalId, BlockNumber)> {
    let operands = body.operands(instruction.operands);
    let used = match (instruction.kind, body.call(instruction).map(|call| call.callee)) {
        (Kind::Phi, _) => {
            let from = |label: Operand| body.local(label.local()?).block;
            return operands.chunks(2).filter_map(|pair| pair[0].local().zip(from(pair[1]))).collect();
        }
        (_, Some(Callee::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))) => &[],
        (_, Some(Callee::Intrinsic(Intrinsic::Coroutine(op)))) => match op {
            CoroutineOp::Id | CoroutineOp::Alloc | CoroutineOp::Save | CoroutineOp::Suspend | CoroutineOp::End => &[],
            CoroutineOp::Begin | CoroutineOp::Free => &operands[1..],
            _ => operands,
        },
        _ => operands,
    };
    used.iter().copied().chain(body.callee(instruction)).filter_map(|it| Some((it.local()?, block))).collect()
}

/// A value that lives across a suspension, and whether it is made before the frame.
type Spilled = (LocalId, bool);

impl Resumed {
    fn of(body: &Body, suspensions: &[Suspension]) -> Resumed {
        let suspended: HashMap<_, _> = suspensions.iter().map(|it| (it.block, it.targets[2])).collect();
        let successors =
            |block: BlockNumber| match suspended.get(&block).copied().or(decided_successor(body, block, false)) {
                _ if block == 0 => {
                    suspensions.iter().flat_map(|it| &it.targets[usize::from(it.is_final)..2]).copied().collect()
                }
                _ if body.instructions(block).iter().any(|it| is_return(body, it)) => Vec::new(),
                Some(only) => vec![only],
                None => body.successors(block).to_vec(),
            };
        let successors = Vec::from_iter((0..body.blocks.len() as u32).map(successors));
        let order = crate::import::flow::reverse_postorder(successors.len(), |block| &successors[block as usize]);
        let mut places = vec![None; successors.len()];
        order.iter().zip(0..).for_each(|(&block, place)| places[block as usize] = Some(BlockIndex(place)));
        let edges = order.iter().flat_map(|&from| successors[from as usize].iter().map(move |&to| (from, to)));
        let edges = edges.filter_map(|(from, to)| places[from as usize].zip(places[to as usize]));
        let forward: Lists<BlockIndex, BlockIndex> = Lists::group(order.len(), edges.clone());
        let predecessors: Lists<BlockIndex, BlockIndex> = Lists::group(order.len(), edges.map(|(from, to)| (to, from)));
        let dominators = Dominators::of(order.len(), BlockIndex::ENTRY, |it| &forward[it], |it| &predecessors[it]);
        Resumed { predecessors, dominators, places, order }
    }

    fn reaches(&self, block: BlockNumber) -> bool {
        block != 0 && self.places[block as usize].is_some()
    }

    /// Whether a value that is made in one block is still at hand in another.
    pub fn keeps(&self, made: Option<BlockNumber>, used: BlockNumber) -> bool {
        let made = made.filter(|&block| block != 0).and_then(|block| self.places[block as usize]);
        made.zip(self.places[used as usize]).is_some_and(|(made, used)| self.dominators.dominates(made, used))
    }

    /// Whether a path from the entry comes to one of the `reading` blocks, and through none that is `writing`.
    fn is_live(&self, reading: &[BlockNumber], writing: &HashSet<BlockNumber>) -> bool {
        let mut pending =
            Vec::from_iter(reading.iter().filter(|&&it| it != 0).filter_map(|&it| self.places[it as usize]));
        let mut seen = HashSet::new();
        while let Some(place) = pending.pop() {
            let passes =
                |&from: &BlockIndex| from == BlockIndex::ENTRY || !writing.contains(&self.order[from.0 as usize]);
            pending.extend(self.predecessors[place].iter().copied().filter(passes).filter(|&from| seen.insert(from)));
        }
        seen.contains(&BlockIndex::ENTRY)
    }
}

/// How a coroutine uses one stack variable.
#[derive(Default)]
struct Usage {
    /// Its address is put to another use than loads and stores of all of it.
    escapes: bool,
    /// The blocks that load it before they store it, and those that store it.
    reading: Vec<BlockNumber>,
    writing: HashSet<BlockNumber>,
    is_used_before_frame: bool,
    is_used_after_end: bool,
    is_used_when_resumed: bool,
}

impl Frame {
    pub fn of(ParsedFunction { header, body, types }: &ParsedFunction) -> Result<Frame> {
        let flow = Flow::check(body, None)?;
        let only = |op| {
            let mut found = flow.instructions(body).filter(|it| CoroutineOp::of(body, it) == Some(op));
            found
                .next()
                .filter(|_| found.next().is_none())
                .ok_or_else(|| unsupported(header.name, "that does not begin once"))
        };
        let (id, begin) = (only(CoroutineOp::Id)?, only(CoroutineOp::Begin)?);
        let handle = begin.result.ok_or_else(|| unsupported(begin.span, "without a handle"))?;
        let suspensions = flow.order.iter().filter_map(|&block| suspension_in(body, block).transpose());
        let suspensions = suspensions.collect::<Result<Vec<_>>>()?;
        let resumed = Resumed::of(body, &suspensions);
        let mut frame = Frame {
            suspensions,
            handle,
            index_offset: 0,
            variables: HashMap::new(),
            spills: HashMap::new(),
            early_spills: Vec::new(),
            resumed,
            size: FIRST_FREE_OFFSET,
            align: 8,
        };
        let (usages, spilled) = frame.find_uses(body, &flow, types)?;
        let promise = body.operands(id.operands)[1].local();
        let mut variables =
            Vec::from_iter(body.instructions(0).iter().filter_map(|it| Some((it, usages.get(&it.result?)?))));
        variables.sort_by_key(|(variable, _)| variable.result != promise);
        for (variable, usage) in variables {
            let (Kind::Alloca { element, align }, Some(local)) = (variable.kind, variable.result) else { continue };
            // The ramp's result is used when the frame may be gone, and a parameter's first copy before there is one.
            let is_ramps = usage.is_used_after_end || usage.is_used_before_frame && !usage.is_used_when_resumed;
            if Some(local) == promise
                || if usage.escapes { !is_ramps } else { frame.resumed.is_live(&usage.reading, &usage.writing) }
            {
                if usage.is_used_before_frame {
                    return Err(unsupported(
                        variable.span,
                        "with a variable that is used both before it begins and later",
                    ));
                }
                let size =
                    types.size(element).saturating_mul(body.operands(variable.operands)[0].unsigned().unwrap_or(1));
                let offset = frame.reserve(size, align.into());
                frame.variables.insert(local, offset);
            }
        }
        frame.index_offset = frame.reserve(4, 4);
        for (local, is_early) in spilled {
            let offset = frame.reserve(types.size(body.local(local).ty), 8);
            frame.spills.insert(local, offset);
            frame.early_spills.extend(is_early.then_some(local));
        }
        frame.size = frame.size.next_multiple_of(frame.align);
        Ok(frame)
    }

    fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.size.next_multiple_of(align.max(1));
        (self.size, self.align) = (offset + size.min(crate::import::limits::FRAME_BYTES), self.align.max(align));
        offset
    }

    /// How each stack variable is used, and the values to spill.
    fn find_uses(&self, body: &Body, flow: &Flow, types: &Types) -> Result<(HashMap<LocalId, Usage>, Vec<Spilled>)> {
        let (mut usages, mut sizes, mut spilled) =
            (HashMap::<LocalId, Usage>::new(), HashMap::new(), indexmap::IndexSet::new());
        let (mut early, mut ends) =
            (HashSet::<LocalId>::from_iter((0..body.parameter_count as u32).map(LocalId)), Vec::new());
        let first_block = body.local(self.handle).block.unwrap_or(0);
        for &block in &flow.order {
            let mut has_frame = block != first_block && flow.dominates(first_block, block);
            let mut has_ended = ends.iter().any(|&end| flow.dominates(end, block));
            for instruction in body.instructions(block) {
                if let (Kind::Alloca { element, .. }, Some(local)) = (instruction.kind, instruction.result) {
                    if block != 0 || body.operands(instruction.operands)[0].unsigned().is_none() {
                        return Err(unsupported(instruction.span, "that calls `alloca`"));
                    }
                    usages.insert(local, Usage::default());
                    sizes.insert(local, types.size(element));
                }
                let operands = body.operands(instruction.operands);
                for (local, place) in uses(body, block, instruction) {
                    let is_resumed = self.resumed.reaches(place) && !has_ended;
                    let Some(usage) = usages.get_mut(&local) else {
                        let is_lost = is_resumed && !self.resumed.keeps(body.local(local).block, place);
                        spilled.extend((is_lost && local != self.handle).then_some(local));
                        continue;
                    };
                    let is_whole = |ty: Type| types.size(ty) == sizes[&local];
                    match instruction.kind {
                        Kind::Load(_) => usage.reading.extend((!usage.writing.contains(&block)).then_some(block)),
                        Kind::Store(_) if operands[0].local() != Some(local) && is_whole(operands[0].ty) => {
                            _ = usage.writing.insert(block)
                        }
                        _ => usage.escapes = true,
                    }
                    usage.is_used_before_frame |= !has_frame;
                    usage.is_used_after_end |= has_ended;
                    usage.is_used_when_resumed |= is_resumed;
                }
                early.extend(instruction.result.filter(|_| !has_frame));
                has_frame |= instruction.result == Some(self.handle);
                if is_return(body, instruction) {
                    ends.push(block);
                    has_ended = true;
                }
            }
        }
        Ok((usages, spilled.into_iter().map(|local| (local, early.contains(&local))).collect()))
    }
}

fn suspension_in(body: &Body, block: BlockNumber) -> Result<Option<Suspension>> {
    let instructions = body.instructions(block);
    let Some(position) = instructions.iter().position(|it| CoroutineOp::of(body, it) == Some(CoroutineOp::Suspend))
    else {
        return Ok(None);
    };
    let (suspend, successors) = (&instructions[position], body.successors(block));
    let refusal = || unsupported(suspend.span, "whose `llvm.coro.suspend` is not followed by a `switch` on it");
    let [_, switch @ Instruction { kind: Kind::Switch, .. }] = &instructions[position..] else { return Err(refusal()) };
    let (selector, cases) = body.operands(switch.operands).split_first().ok_or_else(refusal)?;
    let target =
        |number| cases.iter().position(|case| case.unsigned() == Some(number)).map(|case| successors[case + 1]);
    let (resume, destroy) =
        target(0).zip(target(1)).filter(|_| selector.local() == suspend.result).ok_or_else(refusal)?;
    let arguments = body.operands(suspend.operands);
    let (save, is_final) = (arguments[0].local(), arguments[1].unsigned() == Some(1));
    Ok(Some(Suspension { block, save, is_final, targets: [resume, destroy, successors[0]] }))
}
