//! What must hold of a snapshot from outside before it can be thawed. The rest is the verifier's to find afterwards.

use firn_schema::{AssignedValue, Assignment, Assignments, Binding, Bindings, Function, NO_INDEX, Unit};
use hashbrown::HashSet;

use crate::ir::{Body, Mode, Op, State};

/// Checks that every index in a function of this unit is in range, and that its links can be followed.
pub fn check_snapshot(body: &Body, unit: &Unit) -> Result<(), String> {
    let function = body.snapshot.record();
    require(body.snapshot.view().is_consistent(), "tables that do not fit each other")
        .and_then(|()| check_bindings(function, &body.bindings, unit))
        .and_then(|()| check_columns(function))
        .and_then(|()| check_tables(function))
        .and_then(|()| check_links(function))
        .map_err(|what| format!("the snapshot has {what}"))
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn is_below(index: &u32, len: usize) -> bool {
    (*index as usize) < len
}

fn is_none_or_below(index: &u32, len: usize) -> bool {
    *index == NO_INDEX || is_below(index, len)
}

fn check_bindings(function: &Function, bindings: &Bindings, unit: &Unit) -> Result<(), &'static str> {
    let symbols: HashSet<&Binding> = bindings.symbols.iter().collect();
    let scopes: HashSet<u32> = bindings.scopes.iter().copied().collect();
    let slots = (function.symbol_slots as usize, function.scope_slots as usize);
    let one_each = slots == (symbols.len(), scopes.len()) && slots == (bindings.symbols.len(), bindings.scopes.len());
    require(one_each, "slots that are not bound one for one")?;
    let is_missing = |binding: &Binding| matches!(binding, Binding::Symbol(id) if id.0 as usize >= unit.symbols.len());
    require(!bindings.symbols.iter().any(is_missing), "a symbol that its unit lacks")?;
    let known_scopes = unit.debug.as_ref().map_or(0, |debug| debug.scopes.len());
    require(bindings.scopes.iter().all(|&scope| (scope as usize) < known_scopes), "a scope that its unit lacks")
}

fn check_columns(function: &Function) -> Result<(), &'static str> {
    let (Function { modes, blocks, origins, .. }, len) = (function, function.ops.len());
    require(modes.iter().all(|&mode| usize::from(mode) < Mode::ALL.len()), "an unknown mode")?;
    require(function.inputs.iter().chain(blocks.iter()).all(|node| is_below(node, len)), "a node out of range")?;
    require(
        origins.iter().all(|index| is_none_or_below(index, function.origin_table.len())),
        "an origin out of range",
    )?;
    require(State::CONSTRAINTS.contains(State::from_bits_retain(function.constraints)), "an unknown constraint")
}

fn check_tables(function: &Function) -> Result<(), &'static str> {
    let (symbols, scopes) = (function.symbol_slots as usize, function.scope_slots as usize);
    for attribute in function.attribute_table.iter() {
        require(is_none_or_below(&attribute.symbol, symbols), "a symbol slot out of range")?;
        require(is_none_or_below(&attribute.detail, function.details.len()), "a detail out of range")?;
    }
    let mut slots_fit = function.header.personality.as_ref().is_none_or(|slot| is_below(slot, symbols));
    for detail in function.details.iter() {
        detail.clone().slots_mut(|slot| slots_fit &= (*slot as usize) < symbols);
    }
    require(slots_fit, "a symbol slot out of range")?;
    for (index, origin) in function.origin_table.iter().enumerate() {
        require(
            is_below(&origin.scope, scopes) && is_none_or_below(&origin.inlined_at, index),
            "an origin out of range",
        )?;
    }
    if let Some(Assignments { table, of_origins }) = function.assignments.as_deref() {
        let fits = |(index, assignment): (usize, &Assignment)| {
            assignment.previous.is_none_or(|previous| is_below(&previous, index))
                && is_below(&assignment.variable, scopes)
                && assignment.inlined_at.is_none_or(|call| is_below(&call, function.origin_table.len()))
                && !matches!(assignment.value, AssignedValue::Node(node) if !is_below(&node, function.ops.len()))
        };
        let are_found = of_origins.iter().flatten().all(|last| is_below(last, table.len()));
        require(are_found && table.iter().enumerate().all(fits), "an assignment out of range")?;
    }
    require(function.op_names.iter().all(|entry| entry.0 >= Op::FIRST_USER.0), "a name for a fixed op")?;
    let is_fixed = |name: &str| crate::ir::ops::TABLE.iter().any(|row| row.name == name);
    require(!function.op_names.iter().any(|entry| is_fixed(&entry.1)), "a fixed op's name for another")
}

/// Blocks, edges, phis and Projs share the links that thawing sets up, so each must be what it is taken for.
fn check_links(function: &Function) -> Result<(), &'static str> {
    let op = |node: &u32| Op(function.ops[*node as usize]);
    let mode = |node: &u32| Mode::ALL[usize::from(function.modes[*node as usize])];
    let count = |op: Op| function.ops.iter().filter(|&&stored| stored == op.0).count();
    require(function.ops.first().is_some_and(|&first| first == Op::BLOCK.0), "no entry block")?;
    require(count(Op::START) == 1 && count(Op::END) == 1, "no single Start and End")?;
    require(count(Op::ID) == 0, "an Id")?;
    require(function.blocks.iter().all(|block| op(block) == Op::BLOCK), "a node in something other than a block")?;
    let mut start = 0;
    for (node, end) in (0..).zip(function.input_ends.iter()) {
        let inputs = &function.inputs[std::mem::replace(&mut start, *end as usize)..*end as usize];
        let is_plain = |node: &u32| !matches!(op(node), Op::BLOCK | Op::PHI | Op::PROJ);
        match op(&node) {
            Op::BLOCK => {
                let are_edges = inputs.iter().all(|edge| mode(edge) == Mode::Control);
                require(mode(&node) == Mode::None && are_edges, "a block with an input that is not an edge")?;
            }
            Op::PROJ => require(matches!(inputs, [tuple] if is_plain(tuple)), "a Proj without a tuple")?,
            _ => {}
        }
    }
    Ok(())
}
