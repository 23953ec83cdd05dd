//! What a function carries along without changing its meaning: source positions, alias classes and branch hints.

use firn_schema::{NO_INDEX, Origin};
use hashbrown::HashMap;

use super::Translator;
use crate::{
    import::{
        body::{BinaryOp, BlockNumber, Cast, Instruction, Kind, LocalId, Operand, Predicate, Value},
        limits,
        outline::MetadataId,
    },
    ir::{Detail, DetailId, Expectation, Index, LoopHints, OriginId, ScopeSlot},
};

/// How many times heavier one side of a branch must be to count as expected.
const DECISIVE_WEIGHT: u64 = 8;

#[derive(Default)]
pub struct Hints {
    call_origins: HashMap<MetadataId, Option<OriginId>>,
    /// Neighbouring instructions often have the same location and assignment, and mostly the same scope.
    last_origin: (Option<(MetadataId, Option<u32>)>, Option<OriginId>),
    /// With its slot and its first line.
    last_scope: Option<(MetadataId, ScopeSlot, u32)>,
    alias_classes: HashMap<MetadataId, Option<DetailId>>,
    /// The likely values of the results of `llvm.expect`, and of what is computed from them.
    expected: HashMap<u32, u64>,
    /// The blocks that a jump with loop hints leads to, once a branch has asked.
    of_headers: Option<HashMap<BlockNumber, LoopHints>>,
}

impl Translator<'_, '_> {
    pub(super) fn function_origin(&mut self) -> Option<OriginId> {
        let position = self.position_in(self.header.subprogram?, None, 0, None)?;
        Some(self.graph.intern_position(position))
    }

    /// The origin of an instruction that comes after an assignment.
    pub(super) fn origin(&mut self, location: MetadataId, assignment: Option<u32>) -> Option<OriginId> {
        if self.hints.last_origin.0 != Some((location, assignment)) {
            let position = self.position(location, limits::NESTING);
            let origin = position.map(|position| self.graph.intern_position_after(position, assignment));
            self.hints.last_origin = (Some((location, assignment)), origin);
        }
        self.hints.last_origin.1
    }

    /// The origin of a call that code was inlined at.
    pub(super) fn call_origin(&mut self, location: MetadataId) -> Option<OriginId> {
        self.call_origin_within(location, limits::NESTING - 1)
    }

    fn call_origin_within(&mut self, id: MetadataId, depth: u32) -> Option<OriginId> {
        if let Some(&origin) = self.hints.call_origins.get(&id) {
            return origin;
        }
        let origin = self.position(id, depth).map(|position| self.graph.intern_position(position));
        self.hints.call_origins.insert(id, origin);
        origin
    }

    fn position(&mut self, id: MetadataId, depth: u32) -> Option<Origin> {
        // Line 0 marks code that belongs to no line.
        let location = self.module.outline.location(id).filter(|it| it.line != 0 || depth < limits::NESTING)?;
        let inlined_at = match location.inlined_at {
            Some(call) => Some(self.call_origin_within(call, depth.checked_sub(1)?)?),
            None => None,
        };
        self.position_in(location.scope, Some(location.line), location.column, inlined_at)
    }

    fn position_in(
        &mut self,
        scope: MetadataId,
        line: Option<u32>,
        column: u32,
        inlined_at: Option<OriginId>,
    ) -> Option<Origin> {
        if self.hints.last_scope.is_none_or(|(last, ..)| last != scope) {
            let &index = self.module.scopes.get(&scope)?;
            let first_line = self.module.unit.debug.as_ref()?.scopes[index as usize].line;
            self.hints.last_scope = Some((scope, self.graph.bind_scope(index), first_line));
        }
        let (_, slot, first_line) = self.hints.last_scope?;
        Some(Origin {
            scope: slot.index() as u32,
            line: line.map_or(0, |line| line.wrapping_sub(first_line) as i32),
            column,
            inlined_at: inlined_at.map_or(NO_INDEX, |call| call.index() as u32),
        })
    }

    pub(super) fn alias_class(&mut self, tag: MetadataId) -> Option<DetailId> {
        *self
            .hints
            .alias_classes
            .entry(tag)
            .or_insert_with(|| self.module.alias_class(tag).map(|path| self.graph.intern(Detail::AliasClass(path))))
    }

    pub(super) fn expect(&mut self, result: Option<LocalId>, value: Option<u64>) {
        self.hints.expected.extend(result.map(|result| result.0).zip(value));
    }

    fn expected_value(&self, operand: Operand) -> Option<u64> {
        if let Value::Local(local) = operand.value { self.hints.expected.get(&local.0).copied() } else { None }
    }

    /// Follows an expected value through the operations that front ends put between it and a branch.
    pub(super) fn pass_on_expectation(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let Some(value) = self.expected_value(operands[0]) else { return };
        let result = match (instruction.kind, operands.get(1).and_then(|other| other.unsigned())) {
            (Kind::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc), _) if value <= 1 => Some(value),
            (Kind::Binary(BinaryOp::Xor), Some(other)) => Some(value ^ other),
            (Kind::Compare(Predicate::EQUAL), Some(other)) => Some((value == other).into()),
            (Kind::Compare(Predicate::UNEQUAL), Some(other)) => Some((value != other).into()),
            _ => None,
        };
        self.expect(instruction.result, result);
    }

    /// The hints for the branch that ends the current block. Front ends put them on a loop's back edge, but a loop that
    /// jumps back without a test has that in its header.
    pub(super) fn loop_hints(&mut self, branch: &Instruction) -> LoopHints {
        let (body, outline) = (self.body, &self.module.outline);
        let of_headers = self.hints.of_headers.get_or_insert_with(|| {
            let jumps =
                (0..body.blocks.len() as u32).filter(|&block| matches!(body.terminator(block).kind, Kind::Jump));
            let hinted =
                |block| Some((body.successors(block)[0], outline.loop_hints(body.terminator(block).annotation?)));
            jumps.filter_map(hinted).filter(|(_, hints)| !hints.is_empty()).collect()
        });
        let own = branch.annotation.map(|id| outline.loop_hints(id));
        of_headers.get(&self.block).copied().or(own).unwrap_or_default()
    }

    pub(super) fn expectation(&self, branch: &Instruction, condition: Operand) -> Expectation {
        let weights = branch.annotation.and_then(|weights| self.module.outline.branch_weights(weights));
        match (self.expected_value(condition), weights) {
            (Some(0), _) => Expectation::False,
            (Some(_), _) => Expectation::True,
            (_, Some((taken, other))) if taken / DECISIVE_WEIGHT > other => Expectation::True,
            (_, Some((taken, other))) if other / DECISIVE_WEIGHT > taken => Expectation::False,
            _ => Expectation::Unknown,
        }
    }
}
