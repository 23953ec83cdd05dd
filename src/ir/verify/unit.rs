//! What must hold of a symbol before it can be written to an object file.

use firn_schema::{Data, Definition, SymbolId, Unit};

/// Aliases of aliases are followed no further than this.
const LONGEST_ALIAS_CHAIN: usize = 256;
const LARGEST_VARIABLE: u64 = 1 << 40;

/// Says what is wrong with a symbol, all of whose ids are in range.
pub fn check_symbol(unit: &Unit, id: SymbolId) -> Result<(), &'static str> {
    let symbol = unit.symbol(id);
    let has_body = |id| matches!(unit.symbol(id).definition, Definition::Function { has_body: true, .. });
    let names = [Some(&symbol.name), symbol.section.as_ref(), symbol.comdat.as_ref()];
    if names.into_iter().flatten().any(|name| name.contains('\0')) {
        return Err("a name may not hold a zero byte");
    }
    if symbol.traits.align != 0 && !symbol.traits.align.is_power_of_two() {
        return Err("an alignment must be a power of two");
    }
    match symbol.definition {
        Definition::Variable { size, .. } if size > LARGEST_VARIABLE => {
            Err("the variable is larger than the limit of 1 TiB")
        }
        Definition::Variable { size, contents: Some(ref data) } => check_data(unit, id, size, data),
        Definition::Alias { .. } if !leads_to_definition(unit, id) => {
            Err("an alias must lead to a definition, within the limit of 256 links")
        }
        Definition::Ifunc { resolver } if !has_body(resolver) => Err("a resolver must be a function with a body"),
        Definition::Label { function, .. } if !has_body(function) => Err("a label must be in a function with a body"),
        _ => Ok(()),
    }
}

fn leads_to_definition(unit: &Unit, mut id: SymbolId) -> bool {
    for _ in 0..LONGEST_ALIAS_CHAIN {
        match unit.symbol(id).definition {
            Definition::Alias { target, .. } => id = target,
            Definition::Function { has_body, .. } => return has_body,
            Definition::Variable { ref contents, .. } => return contents.is_some(),
            Definition::Ifunc { .. } => return true,
            Definition::Label { .. } => break,
        }
    }
    false
}

fn check_data(unit: &Unit, holder: SymbolId, size: u64, data: &Data) -> Result<(), &'static str> {
    let chunks = data.chunks.iter().map(|(offset, bytes)| (*offset, bytes.len() as u64));
    let references = data.references.iter().map(|reference| (reference.offset, u64::from(reference.size)));
    if !chunks.chain(references).all(|(offset, len)| offset.checked_add(len).is_some_and(|end| end <= size)) {
        return Err("the contents are larger than the variable");
    }
    let function_of = |id| match unit.symbol(id).definition {
        Definition::Label { function, .. } => Some(function),
        _ => None,
    };
    for reference in &data.references {
        if ![1, 2, 4, 8].contains(&reference.size) {
            return Err("a reference must have 1, 2, 4 or 8 bytes");
        }
        let is_near =
            |base| base == holder || function_of(base).is_some_and(|f| Some(f) == function_of(reference.target));
        if !reference.base.is_none_or(is_near) {
            return Err("a distance must be from the variable itself, or between labels of one function");
        }
    }
    Ok(())
}
