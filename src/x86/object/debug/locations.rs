//! Location expressions and lists, and the call sites from which a debugger works out values on entry.

use firn_schema::{CodePoint, DebugCall, DebugStep, LocationPiece, LocationRange, MachineValue};
use gimli::{
    Register, X86_64,
    write::{Address, AttributeValue, Expression, Location, LocationList, UnitEntryId},
};
use smallvec::SmallVec;

use super::{DebugWriter, LineTable, Source};
use crate::x86::object::symbols::NameId;

/// A variable's places in one function.
pub struct Located<'a> {
    pub function: NameId,
    pub ranges: &'a [LocationRange],
    pub scope_ranges: &'a [(u32, u32)],
    /// The variable has no value to show before this offset, so it may as well show what its stack slot holds.
    pub valid_from: u32,
}

fn byte(point: CodePoint) -> u32 {
    point.offset.saturating_add(point.is_within.into())
}

fn is_in_frame(range: &LocationRange) -> bool {
    let is_fixed = |piece: &LocationPiece| {
        let is_direct = !piece.derivation.steps.contains(&DebugStep::Load);
        piece.derivation.is_address
            && is_direct
            && matches!(piece.value, MachineValue::Frame(_) | MachineValue::Stack(_))
    };
    range.pieces.iter().all(is_fixed)
}

/// The ranges that reach into a scope. Those with the same pieces are joined across code that is outside it, which
/// happens wherever an inlined call's instructions are mixed with others.
fn within_scope<'a>(
    ranges: &'a [LocationRange],
    scope_ranges: &[(u32, u32)],
) -> SmallVec<[(CodePoint, CodePoint, &'a [LocationPiece]); 8]> {
    let meets_scope = |start: CodePoint, end: CodePoint| {
        let next = scope_ranges.partition_point(|&(_, scope_end)| scope_end <= byte(start));
        byte(start) < byte(end) && scope_ranges.get(next).is_some_and(|&(scope_start, _)| scope_start < byte(end))
    };
    let mut joined = SmallVec::new();
    for LocationRange { start, end, pieces } in ranges.iter().filter(|range| meets_scope(range.start, range.end)) {
        match joined.last_mut() {
            Some((_, last_end, last_pieces)) if last_pieces == pieces && !meets_scope(*last_end, *start) => {
                *last_end = *end;
            }
            _ => joined.push((*start, *end, &pieces[..])),
        }
    }
    joined
}

impl DebugWriter<'_> {
    pub(super) fn set_location(&mut self, entry: UnitEntryId, located: Located, size: Option<u32>) {
        let Located { function, ranges, scope_ranges, valid_from } = located;
        let Some(first) = ranges.first() else { return };
        let is_fixed = is_in_frame(first) && ranges.iter().all(|range| range.pieces == first.pieces);
        let ranges = within_scope(ranges, scope_ranges);
        let (start, end) = (scope_ranges[0].0, scope_ranges[scope_ranges.len() - 1].1);
        let only = match ranges[..] {
            _ if is_fixed && byte(first.start) <= valid_from => Some(&first.pieces[..]),
            [] => return,
            [(from, to, pieces)] if byte(from) <= start && end <= byte(to) => Some(pieces),
            _ => None,
        };
        if let Some(only) = only {
            return self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location(only, size)));
        }
        // gdb 13 ignores a base address in a split unit.
        let is_exact = self.line_table == LineTable::Ours;
        let has_base = is_exact && self.address_table.is_none();
        let mut list = Vec::from_iter(has_base.then(|| Location::BaseAddress { address: self.address(function, 0) }));
        list.reserve_exact(ranges.len());
        for (start, end, pieces) in ranges {
            let data = location(pieces, size);
            list.push(match is_exact {
                true if has_base => Location::OffsetPair { begin: byte(start).into(), end: byte(end).into(), data },
                true => {
                    let length = (byte(end) - byte(start)).into();
                    Location::StartLength { begin: self.point(function, start), length, data }
                }
                false => {
                    Location::StartEnd { begin: self.point(function, start), end: self.point(function, end), data }
                }
            });
        }
        let list = self.dwarf.unit.locations.add(LocationList(list));
        self.set(entry, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
    }

    fn point(&mut self, function: NameId, point: CodePoint) -> Address {
        match self.address(function, point.offset) {
            Address::Symbol { symbol, .. } => Address::Symbol { symbol, addend: point.is_within.into() },
            constant => constant,
        }
    }

    pub(super) fn add_call_site(&mut self, parent: UnitEntryId, source: Source, call: &DebugCall) {
        use gimli::constants::*;
        let (site_tag, argument_tag, [return_address, target, value]) = match self.debug.is_version_4 {
            true => (
                DW_TAG_GNU_call_site,
                DW_TAG_GNU_call_site_parameter,
                [DW_AT_low_pc, DW_AT_GNU_call_site_target, DW_AT_GNU_call_site_value],
            ),
            false => (
                DW_TAG_call_site,
                DW_TAG_call_site_parameter,
                [DW_AT_call_return_pc, DW_AT_call_target, DW_AT_call_value],
            ),
        };
        if call.callee as usize >= source.function.bindings.symbols.len() {
            return;
        }
        let callee = self.names.bound(source.function.bindings, call.callee);
        let site = self.dwarf.unit.add(parent, site_tag);
        let end = self.address(source.function.name, call.end);
        self.set(site, return_address, AttributeValue::Address(end));
        let address = self.address_expression(callee);
        self.set(site, target, AttributeValue::Exprloc(address));
        for (register, start, steps) in &call.arguments {
            let (argument, mut place, mut known) =
                (self.dwarf.unit.add(site, argument_tag), Expression::new(), Expression::new());
            place.op_reg(Register((*register).into()));
            compute(&mut known, *start, steps);
            self.set(argument, DW_AT_location, AttributeValue::Exprloc(place));
            self.set(argument, value, AttributeValue::Exprloc(known));
        }
        // Only a function without tail calls has its calls described.
        let all = if self.debug.is_version_4 { DW_AT_GNU_all_tail_call_sites } else { DW_AT_call_all_tail_calls };
        self.set(parent, all, AttributeValue::FlagPresent);
    }
}

/// Where a variable is, given its size if that is known.
fn location(pieces: &[LocationPiece], size: Option<u32>) -> Expression {
    let (mut expression, mut next) = (Expression::new(), 0);
    let total = size.unwrap_or(u32::MAX);
    for piece in pieces.iter().filter(|piece| piece.offset < total) {
        if piece.offset > next {
            expression.op_piece((piece.offset - next).into());
        }
        match (piece.value, &piece.derivation.steps[..]) {
            (value, steps) if piece.derivation.is_address => compute(&mut expression, value, steps),
            (MachineValue::Register(register), []) => expression.op_reg(Register(register.into())),
            (value, [steps @ .., DebugStep::Load]) => compute(&mut expression, value, steps),
            (value, steps) => {
                compute(&mut expression, value, steps);
                expression.op(gimli::DW_OP_stack_value);
            }
        }
        if pieces.len() == 1 && piece.offset == 0 && size.is_none_or(|size| size <= piece.size) {
            return expression;
        }
        let bytes = piece.size.min(total - piece.offset);
        expression.op_piece(bytes.into());
        next = piece.offset + bytes;
    }
    size.filter(|&size| size > next).into_iter().for_each(|size| expression.op_piece((size - next).into()));
    expression
}

/// Leaves a value on the debugger's stack.
fn compute(expression: &mut Expression, value: MachineValue, mut steps: &[DebugStep]) {
    let mut addend = 0i64;
    while let ([DebugStep::Add(more), rest @ ..], false) = (steps, matches!(value, MachineValue::OnEntry(_))) {
        (addend, steps) = (addend.wrapping_add_unsigned(*more), rest);
    }
    match value {
        MachineValue::Constant(bits) => expression.op_constu(bits.wrapping_add_signed(addend)),
        MachineValue::Register(register) => expression.op_breg(Register(register.into()), addend),
        MachineValue::Frame(offset) => expression.op_fbreg(addend.wrapping_add(offset.into())),
        MachineValue::Stack(offset) => expression.op_breg(X86_64::RSP, addend.wrapping_add(offset.into())),
        MachineValue::OnEntry(register) => {
            let mut inner = Expression::new();
            inner.op_reg(Register(register.into()));
            expression.op_entry_value(inner);
        }
    }
    let with = |expression: &mut Expression, operand: u64, op| {
        expression.op_consts(operand as i64);
        expression.op(op);
    };
    for &step in steps {
        match step {
            DebugStep::Add(operand) => with(expression, operand, gimli::DW_OP_plus),
            DebugStep::Multiply(operand) => with(expression, operand, gimli::DW_OP_mul),
            DebugStep::And(operand) => with(expression, operand, gimli::DW_OP_and),
            DebugStep::Or(operand) => with(expression, operand, gimli::DW_OP_or),
            DebugStep::Xor(operand) => with(expression, operand, gimli::DW_OP_xor),
            DebugStep::ShiftRight(count) => with(expression, count.into(), gimli::DW_OP_shr),
            DebugStep::SignExtend(bits) => {
                let unused = 64u8.saturating_sub(bits).into();
                with(expression, unused, gimli::DW_OP_shl);
                with(expression, unused, gimli::DW_OP_shra);
            }
            DebugStep::Load => expression.op_deref(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_only_across_code_outside_their_scope() {
        let range = |(start, end, register)| {
            let [start, end] = [start, end].map(|offset| CodePoint { offset, is_within: false });
            let (value, derivation) = (MachineValue::Register(register), Default::default());
            LocationRange { start, end, pieces: vec![LocationPiece { offset: 0, size: 8, value, derivation }] }
        };
        let ranges = [(0, 10, 1), (12, 18, 2), (20, 24, 1), (26, 30, 1), (40, 50, 3)].map(range);
        let joined = within_scope(&ranges, &[(0, 10), (20, 30), (40, 50)]);
        let bounds = Vec::from_iter(joined.iter().map(|(start, end, _)| (start.offset, end.offset)));
        assert_eq!(bounds, [(0, 24), (26, 30), (40, 50)]);
    }
}
