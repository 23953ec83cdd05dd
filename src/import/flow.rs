//! The control flow of a parsed function: orders its reachable blocks, and checks the rules that span blocks.

use super::{
    body::{BlockNumber, Body, CallExit, Callee, Instruction, Kind, Local, LocalId, Operand, Value},
    error::{Fault, Result, printable},
    intrinsic::Intrinsic,
    lexer::Span,
    types::Type,
};
use crate::ir::{BlockIndex, Dominators, Lists};

/// What a phi takes when control leaves a block.
#[derive(Clone, Copy)]
pub struct Move {
    pub phi: LocalId,
    pub value: Operand,
}

pub struct Flow {
    /// The reachable blocks in reverse postorder, which puts every definition before its uses.
    pub order: Vec<BlockNumber>,
    /// Each block's place in that order.
    places: Vec<Option<BlockIndex>>,
    predecessors: Lists<BlockIndex, BlockIndex>,
    dominators: Dominators,
    /// For each block, the moves at its end. Most functions have few.
    moves: Vec<Vec<Move>>,
}

impl Flow {
    /// `text` is where the locals are named, unless they come from bitcode.
    pub fn check(body: &Body, text: Option<&[u8]>) -> Result<Flow> {
        let order = reverse_postorder(body.blocks.len(), |block| body.successors(block));
        let mut places = vec![None; body.blocks.len()];
        order.iter().zip(0..).for_each(|(&block, place)| places[block as usize] = Some(BlockIndex(place)));
        let place = |block: BlockNumber| places[block as usize].unwrap_or(BlockIndex::ENTRY);
        let edges =
            order.iter().flat_map(|&from| body.successors(from).iter().map(move |&to| (place(from), place(to))));
        let successors = Lists::group(order.len(), edges.clone());
        let predecessors: Lists<BlockIndex, BlockIndex> = Lists::group(order.len(), edges.map(|(from, to)| (to, from)));
        let dominators =
            Dominators::of(order.len(), BlockIndex::ENTRY, |block| &successors[block], |block| &predecessors[block]);

        let flow = Flow { order, places, predecessors, dominators, moves: vec![Vec::new(); body.blocks.len()] };
        let mut checker = Checker {
            body,
            text,
            available: vec![None; body.locals.len()],
            stamps: vec![0; body.blocks.len()],
            stamp: 0,
            flow,
        };
        checker.check_function()?;
        Ok(checker.flow)
    }

    /// The number of edges into a block from reachable ones.
    pub fn edges_into(&self, block: BlockNumber) -> usize {
        self.places[block as usize].map_or(0, |place| self.predecessors[place].len())
    }

    /// The reachable blocks that lead to a block.
    pub fn predecessors(&self, block: BlockNumber) -> impl Iterator<Item = BlockNumber> {
        let places = self.places[block as usize].map_or(&[][..], |place| &self.predecessors[place]);
        places.iter().map(|place| self.order[place.0 as usize])
    }

    /// A reachable block's immediate dominator.
    pub fn dominator(&self, block: BlockNumber) -> Option<BlockNumber> {
        Some(self.order[self.dominators.parent(self.places[block as usize]?)?.0 as usize])
    }

    /// Whether every path to a reachable block passes another.
    pub fn dominates(&self, earlier: BlockNumber, block: BlockNumber) -> bool {
        let places = self.places[earlier as usize].zip(self.places[block as usize]);
        places.is_some_and(|(earlier, block)| self.dominators.dominates(earlier, block))
    }

    pub fn moves(&self, block: BlockNumber) -> &[Move] {
        &self.moves[block as usize]
    }

    /// The reachable instructions, definitions first.
    pub fn instructions<'b>(&self, body: &'b Body) -> impl Iterator<Item = &'b Instruction> {
        self.order.iter().flat_map(|&block| body.instructions(block))
    }
}

/// The blocks that block 0 leads to.
pub fn reverse_postorder<'a>(
    count: usize,
    successors_of: impl Fn(BlockNumber) -> &'a [BlockNumber],
) -> Vec<BlockNumber> {
    let (mut order, mut seen) = (Vec::with_capacity(count), vec![false; count]);
    let mut stack = vec![(0, successors_of(0).iter())];
    seen[0] = true;
    while let Some((block, successors)) = stack.last_mut() {
        match successors.next_back() {
            Some(&next) if !std::mem::replace(&mut seen[next as usize], true) => {
                stack.push((next, successors_of(next).iter()))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

struct Checker<'b> {
    body: &'b Body,
    text: Option<&'b [u8]>,
    flow: Flow,
    /// For each value, the block whose subtree may use it.
    available: Vec<Option<BlockIndex>>,
    /// Marks sets of blocks, each with a new stamp.
    stamps: Vec<u32>,
    stamp: u32,
}

impl Checker<'_> {
    fn check_function(&mut self) -> Result<()> {
        let body = self.body;
        self.available[..body.parameter_count].fill(Some(BlockIndex::ENTRY));
        for place in (0..self.flow.order.len() as u32).map(BlockIndex) {
            let block = self.flow.order[place.0 as usize];
            for instruction in body.instructions(block).iter() {
                if !matches!(instruction.kind, Kind::Phi) {
                    let operands = body.operands(instruction.operands).iter().copied().chain(body.callee(instruction));
                    operands.into_iter().try_for_each(|operand| self.check_use(operand, place, instruction.span))?;
                }
                if let Some(result) = instruction.result {
                    self.available[result.0 as usize] = self.availability(instruction, block, place);
                }
            }
            self.check_edges(block)?;
        }
        for place in (0..self.flow.order.len() as u32).map(BlockIndex) {
            let instructions = body.instructions(self.flow.order[place.0 as usize]).iter();
            instructions
                .take_while(|phi| matches!(phi.kind, Kind::Phi))
                .try_for_each(|phi| self.check_phi(phi, place))?;
        }
        Ok(())
    }

    /// The result of an `invoke` exists only beyond its normal edge.
    fn availability(&self, instruction: &Instruction, block: BlockNumber, place: BlockIndex) -> Option<BlockIndex> {
        if !self.body.is_invoke(instruction) {
            return Some(place);
        }
        let is_only_way_in = |&normal: &BlockIndex| {
            self.flow.predecessors[normal]
                .iter()
                .all(|&from| from == place || self.flow.dominators.dominates(normal, from))
        };
        let normal = self.flow.places[self.body.successors(block)[0] as usize];
        normal.filter(|&normal| normal > place).filter(is_only_way_in)
    }

    #[inline]
    fn check_use(&self, operand: Operand, place: BlockIndex, span: Span) -> Result<()> {
        let Value::Local(local) = operand.value else { return Ok(()) };
        match self.available[local.0 as usize] {
            Some(above) if above == place || self.flow.dominators.dominates(above, place) => Ok(()),
            _ => Err(Fault::new(span, format!("{} is not defined on every path to this use", self.name(local)))),
        }
    }

    fn name(&self, local: LocalId) -> String {
        let Local { ty, first_mention, .. } = *self.body.local(local);
        match self.text {
            Some(text) => format!("`{}`", printable(&text[first_mention.range()])),
            None => if ty == Type::Label { "a block" } else { "a value" }.to_owned(),
        }
    }

    fn check_edges(&self, block: BlockNumber) -> Result<()> {
        let terminator = self.body.terminator(block);
        for (position, &target) in self.body.successors(block).iter().enumerate() {
            let is_unwind_edge = position == 1 && self.body.is_invoke(terminator);
            let message = match (is_unwind_edge, self.body.landing_pad(target)) {
                _ if target == 0 => "nothing may branch to the entry block",
                (true, None) => "an `invoke` must unwind to a block that starts with `landingpad`",
                (false, Some(_)) => "only the unwind edge of an `invoke` may lead to a `landingpad`",
                _ => continue,
            };
            return Err(Fault::new(terminator.span, message));
        }
        match self.body.landing_pad(block) {
            Some(pad) if block == 0 => Err(Fault::new(pad.span, "the entry block cannot be a landing pad")),
            _ => Ok(()),
        }
    }

    fn check_phi(&mut self, phi: &Instruction, place: BlockIndex) -> Result<()> {
        let (body, block) = (self.body, self.flow.order[place.0 as usize]);
        let (expected, found) = (self.stamp + 1, self.stamp + 2);
        self.stamp = found;
        self.flow.predecessors[place].iter().for_each(|from| self.stamps[from.0 as usize] = expected);
        for pair in body.operands(phi.operands).chunks(2) {
            let (value, Value::Local(label), Some(result)) = (pair[0], pair[1].value, phi.result) else { continue };
            let from = body.local(label).block.unwrap_or_default();
            // A block may have lost its edges to a false assumption.
            let is_cut_off = matches!(body.terminator(from).kind, Kind::Unreachable);
            let Some(from_place) = self.flow.places[from as usize].filter(|_| !is_cut_off) else { continue };
            if std::mem::replace(&mut self.stamps[from_place.0 as usize], found) < expected {
                return Err(Fault::new(phi.span, format!("{} does not branch to this block", self.name(label))));
            }
            let is_invoke_result =
                body.terminator(from).result.is_some_and(|result| value.value == Value::Local(result));
            if !(is_invoke_result && body.successors(from)[0] == block) {
                self.check_use(value, from_place, phi.span)?;
            }
            self.flow.moves[from as usize].push(Move { phi: result, value });
        }
        if self.flow.predecessors[place].iter().any(|from| self.stamps[from.0 as usize] != found) {
            return Err(Fault::new(phi.span, "this `phi` needs a value for each block that branches here"));
        }
        Ok(())
    }
}

impl Body {
    /// Ends each block at its first `llvm.assume(i1 false)`. That is how rustc leaves `unreachable_unchecked` when its
    /// checks are off, followed by a call of the check.
    pub fn end_at_false_assumptions(&mut self) {
        let is_false_assumption = |body: &Body, instruction: &Instruction| {
            body.call(instruction).is_some_and(|call| matches!(call.callee, Callee::Intrinsic(Intrinsic::Assume)))
                && body.operands(instruction.operands)[0].unsigned() == Some(0)
        };
        if !self.calls.iter().any(|call| matches!(call.callee, Callee::Intrinsic(Intrinsic::Assume))) {
            return;
        }
        for number in 0..self.blocks.len() {
            let mut places = self.blocks[number].instructions.range();
            let Some(place) = places.find(|&place| is_false_assumption(self, &self.instructions[place])) else {
                continue;
            };
            let Instruction { span, location, .. } = self.instructions[place];
            self.instructions[place] =
                Instruction { location, ..Instruction::new(Kind::Unreachable, Type::Void, span) };
            self.blocks[number].instructions.end = place as u32 + 1;
            self.blocks[number].successors = Span::default();
        }
    }

    pub fn terminator(&self, block: BlockNumber) -> &Instruction {
        &self.instructions[self.blocks[block as usize].instructions.end as usize - 1]
    }

    pub fn landing_pad(&self, block: BlockNumber) -> Option<&Instruction> {
        let first = self.instructions(block).iter().find(|instruction| !matches!(instruction.kind, Kind::Phi));
        first.filter(|first| matches!(first.kind, Kind::LandingPad { .. }))
    }

    fn is_invoke(&self, instruction: &Instruction) -> bool {
        self.call(instruction).is_some_and(|call| call.exit == CallExit::Invoke)
    }
}
