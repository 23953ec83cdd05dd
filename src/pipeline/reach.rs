//! Which of a unit's definitions its object file needs.

use firn_schema::{Binding, Bindings, Definition, Linkage, Symbol, SymbolFlags, SymbolId, Unit};
use hashbrown::{HashMap, HashSet};

/// What becomes of the body of an `available_externally` function, which is never emitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExternalBodies {
    /// It may still be inlined, so what it names is needed.
    Inlinable,
    Dropped,
}

/// Leaves only the functions that the unit's object has.
pub fn keep_emitted(unit: &Unit, functions: &mut Vec<firn_schema::ManifestEntry>) {
    let live = live_symbols(unit, functions.iter().map(|it| (it.symbol, &it.bindings)), ExternalBodies::Dropped);
    functions.retain(|entry| live[entry.symbol.0 as usize]);
}

/// By symbol id: whether anything that must be kept leads to the symbol's definition.
pub(super) fn live_symbols<'a>(
    unit: &Unit,
    functions: impl Iterator<Item = (SymbolId, &'a Bindings)>,
    external: ExternalBodies,
) -> Vec<bool> {
    let bodies: HashMap<SymbolId, &Bindings> = functions.collect();
    let mut groups: HashMap<&str, Vec<SymbolId>> = HashMap::new();
    for id in unit.symbol_ids() {
        unit.symbol(id).comdat.iter().for_each(|comdat| groups.entry(comdat).or_default().push(id));
    }
    let is_root = |&id: &SymbolId| {
        let symbol = unit.symbol(id);
        // A label lives and dies with its function.
        let is_label = matches!(symbol.definition, Definition::Label { .. });
        !symbol.traits.linkage.is_discardable() && symbol.is_defined() && !is_label
    };
    let mut pending: Vec<SymbolId> = unit.symbol_ids().filter(is_root).chain(used_from_outside(unit)).collect();
    let mut live = vec![false; unit.symbols.len()];
    while let Some(id) = pending.pop() {
        let symbol = unit.symbol(id);
        let is_dropped = external == ExternalBodies::Dropped && symbol.traits.linkage == Linkage::AvailableExternally;
        if is_dropped || std::mem::replace(&mut live[id.0 as usize], true) {
            continue;
        }
        pending.extend(named_by_definition(symbol));
        pending.extend(bodies.get(&id).into_iter().flat_map(|bindings| bound_symbols(bindings)));
        // The linker keeps or discards a section group as a whole, so every copy of it must be complete.
        pending.extend(symbol.comdat.as_deref().and_then(|comdat| groups.remove(comdat)).unwrap_or_default());
    }
    live
}

/// The symbols that are used in ways that no graph and no initializer shows.
pub(super) fn used_from_outside(unit: &Unit) -> impl Iterator<Item = SymbolId> {
    let words: HashSet<&str> = possible_names(&unit.assembly).collect();
    let marked = unit.symbol_ids().filter(move |&id| {
        let symbol = unit.symbol(id);
        symbol.traits.flags.intersects(SymbolFlags::USED | SymbolFlags::RETAINED)
            || !symbol.name.is_empty() && words.contains(symbol.name.as_str())
    });
    let initializers = unit.constructors.iter().chain(&unit.destructors);
    marked.chain(initializers.flat_map(|entry| entry.key.into_iter().chain([entry.function])))
}

/// The words of assembler text or of a command line that may be the names of symbols.
pub fn possible_names(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_alphanumeric() && !"_.$".contains(c);
    text.split(is_separator).flat_map(|word| [word, word.trim_start_matches('$')])
}

/// The symbols that an initializer, an alias or a label names.
pub(super) fn named_by_definition(symbol: &Symbol) -> impl Iterator<Item = SymbolId> {
    let (single, references) = match &symbol.definition {
        Definition::Variable { contents: Some(data), .. } => (None, data.references.as_slice()),
        &Definition::Alias { target: id, .. }
        | &Definition::Ifunc { resolver: id }
        | &Definition::Label { function: id, .. } => (Some(id), [].as_slice()),
        Definition::Function { .. } | Definition::Variable { .. } => (None, [].as_slice()),
    };
    references.iter().flat_map(|reference| reference.base.into_iter().chain([reference.target])).chain(single)
}

/// The unit's symbols among a function's slots.
pub(super) fn bound_symbols(bindings: &Bindings) -> impl Iterator<Item = SymbolId> {
    bindings.symbols.iter().filter_map(|binding| match binding {
        Binding::Symbol(id) => Some(*id),
        Binding::Runtime(_) => None,
    })
}
