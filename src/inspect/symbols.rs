//! What makes a symbol of one run the same as a symbol of another.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, OnceLock},
};

use firn_schema::{Binding, Definition, Linkage, Symbol, SymbolFlags, SymbolId, Unit};

use crate::ir::{Registry, UnitContext, text};

/// A hash that is the same in every process, so that nothing printed depends on a random seed.
pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A unit, with an identity for each symbol that does not depend on how the unit numbers things.
pub(super) struct Symbols {
    pub unit: Arc<Unit>,
    identities: OnceLock<Vec<u64>>,
}

impl Symbols {
    pub fn new(unit: Arc<Unit>) -> Symbols {
        Symbols { unit, identities: OnceLock::new() }
    }

    /// A symbol is known by its name, but a literal such as `.str.67` by its contents and a label by its place.
    pub fn identity(&self, id: SymbolId) -> u64 {
        let identities = self.identities.get_or_init(|| {
            let by_name = Vec::from_iter(self.unit.symbols.iter().map(|symbol| self.name_of(symbol)));
            let identity = |(symbol, &name): (&Symbol, &u64)| match is_literal(symbol) {
                true => definition(symbol, |id| by_name[id.0 as usize]),
                false => name,
            };
            self.unit.symbols.iter().zip(&by_name).map(identity).collect()
        });
        identities[id.0 as usize]
    }

    fn name_of(&self, symbol: &Symbol) -> u64 {
        match symbol.definition {
            Definition::Label { function, number } => hash_of((&self.unit.symbol(function).name, number)),
            _ if is_literal(symbol) => definition(symbol, |_| 0),
            _ => hash_of(&symbol.name),
        }
    }

    pub fn bound(&self, binding: &Binding) -> u64 {
        match binding {
            Binding::Symbol(id) => self.identity(*id),
            Binding::Runtime(name) => hash_of(name),
        }
    }

    /// The name and the first bytes of a literal.
    pub fn literal(&self, binding: &Binding) -> Option<(&str, &[u8])> {
        let &Binding::Symbol(id) = binding else { return None };
        let symbol = Some(self.unit.symbol(id)).filter(|symbol| is_literal(symbol))?;
        let Definition::Variable { contents: Some(data), .. } = &symbol.definition else { return None };
        Some((&symbol.name, data.chunks.first().map_or(&[], |(_, bytes)| &bytes[..bytes.len().min(200)])))
    }

    /// All that the unit says about a symbol.
    pub fn definition(&self, id: SymbolId) -> u64 {
        definition(self.unit.symbol(id), |id| self.identity(id))
    }

    /// By identity, each symbol that is not a function with a body or a part of one.
    pub fn data(&self) -> BTreeMap<u64, SymbolId> {
        let is_code = |id| {
            matches!(
                self.unit.symbol(id).definition,
                Definition::Function { has_body: true, .. } | Definition::Label { .. }
            )
        };
        self.unit.symbol_ids().filter(|&id| !is_code(id)).map(|id| (self.identity(id), id)).collect()
    }

    /// What the unit holds besides symbols and source positions.
    pub fn preamble(&self) -> u64 {
        let Unit { assembly, constructors, destructors, flags, .. } = &*self.unit;
        let lists = [constructors, destructors].map(|list| {
            let entries =
                list.iter().map(|it| (it.priority, self.identity(it.function), it.key.map(|key| self.identity(key))));
            Vec::from_iter(entries)
        });
        hash_of((assembly, lists, flags))
    }

    /// The text of the preamble, and that of each symbol.
    pub fn declarations(&self) -> (String, Vec<String>) {
        let unit: Arc<dyn UnitContext> = Arc::new(Unit { debug: None, ..Unit::clone(&self.unit) });
        let mut entries: Vec<String> = Vec::new();
        for line in text::print_unit(&unit, None, Registry::default(), |_| None).split_inclusive('\n') {
            match entries.last_mut().filter(|_| line.starts_with([' ', '}', '\n'])) {
                Some(entry) => *entry += line,
                None => entries.push(line.into()),
            }
        }
        let symbols = entries.split_off(entries.len() - self.unit.symbols.len());
        (entries.concat(), symbols)
    }
}

fn is_literal(symbol: &Symbol) -> bool {
    symbol.traits.linkage == Linkage::Private
        && symbol.traits.flags.contains(SymbolFlags::CONSTANT | SymbolFlags::UNNAMED_ADDRESS)
}

fn definition(symbol: &Symbol, identity: impl Fn(SymbolId) -> u64) -> u64 {
    let meaning = match &symbol.definition {
        Definition::Variable { size, contents: Some(data) } => {
            let references = data.references.iter();
            let references =
                references.map(|it| (it.offset, it.size, identity(it.target), it.addend, it.base.map(&identity)));
            hash_of((size, &data.chunks, Vec::from_iter(references)))
        }
        &Definition::Alias { target, offset } => hash_of((identity(target), offset)),
        &Definition::Ifunc { resolver } => identity(resolver),
        &Definition::Label { function, number } => hash_of((identity(function), number)),
        plain => hash_of(plain),
    };
    hash_of((symbol.traits, &symbol.section, &symbol.comdat, meaning))
}
