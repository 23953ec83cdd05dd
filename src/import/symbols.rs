//! The rules for symbols that text and bitcode share.

use std::hash::Hash;

use firn_schema::{
    Data, Definition, Initializer, Linkage, Symbol, SymbolFlags, SymbolId, SymbolTraits, Unit, Visibility,
};
use hashbrown::{HashMap, HashSet};

use super::{
    aliases::resolve_aliases,
    attributes::FunctionAttributes,
    body::{Body, Operand},
    error::{Checked, printable, refusal},
    limits,
    support::{
        Treatment,
        attributes::Contents,
        module::{METADATA, Reserved, VARIABLES},
    },
    types::{Shape, Type, Types},
};

/// A symbol, and what is wrong with it.
pub type BadSymbol = (SymbolId, &'static str);

pub fn name_text(bytes: &[u8]) -> Checked<String> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text.ok_or("names must be UTF-8, without zero bytes")?.to_owned())
}

pub fn linker_name(bytes: &[u8]) -> Checked<String> {
    // A leading \01 asks for no prefix, and ELF has none.
    match bytes.strip_prefix(&[1]).unwrap_or(bytes) {
        [] => Err("a symbol needs a name".into()),
        name => name_text(name),
    }
}

/// The name for `@number`.
pub fn unnamed(number: u64) -> String {
    format!("__unnamed_{number}")
}

pub fn section(name: String) -> Option<String> {
    Some(name).filter(|name| !matches!(name.as_str(), "" | "llvm.metadata"))
}

pub fn alignment(bytes: u64) -> Checked<u32> {
    match bytes {
        ..=limits::ALIGNMENT if bytes.is_power_of_two() => Ok(bytes as u32),
        _ => Err("an alignment must be a power of two, up to the limit of 2^30".into()),
    }
}

/// Sets `dso_local` where linkage or visibility imply it.
pub fn imply_locality(traits: &mut SymbolTraits) {
    if traits.linkage.is_local() || traits.visibility != Visibility::Default && traits.linkage != Linkage::ExternWeak {
        traits.flags |= SymbolFlags::DSO_LOCAL;
    }
}

/// A symbol whose definition is yet to be filled in.
pub fn new_symbol(name: String, traits: SymbolTraits) -> Symbol {
    Symbol { name, traits, section: None, comdat: None, definition: Definition::Variable { size: 0, contents: None } }
}

/// Makes a symbol a variable with the alignment of its type.
pub fn define_variable(symbol: &mut Symbol, ty: Type, contents: Option<Data>, types: &Types) {
    let size = types.size(ty);
    let is_bytes = matches!(types.shape(ty), Some(Shape::Array { element: Type::I8, .. }));
    if is_bytes && contents.as_ref().is_some_and(|data| is_c_string(data, size)) {
        symbol.traits.flags |= SymbolFlags::C_STRING;
    }
    symbol.traits.align = types.align(ty) as u32;
    symbol.definition = Definition::Variable { size, contents };
}

pub fn apply_pragma_sections(variable: &mut Symbol, attributes: &FunctionAttributes) {
    if let Some(contents) = contents_of(variable).filter(|_| !attributes.sections.is_empty())
        && let Some(section) = attributes.section_for(contents)
    {
        variable.section = Some(section);
        variable.traits.flags.set(SymbolFlags::ZERO_FILLED, contents == Contents::Zeros);
    }
}

/// An alias of a constant, or else an ifunc with that resolver.
pub fn indirect_definition(body: &Body, target: Operand, is_alias: bool) -> Checked<Definition> {
    match body.evaluate(target).and_then(|value| value.as_address()) {
        Some((target, offset)) if is_alias => Ok(Definition::Alias { target, offset }),
        Some((resolver, 0)) => Ok(Definition::Ifunc { resolver }),
        _ => Err("expected the address of a symbol".into()),
    }
}

/// Checks the kind of some metadata on a function or variable.
pub fn check_attachment(kind: &[u8]) -> Checked<()> {
    match METADATA.find(kind) {
        Some(Treatment::Refused(reason)) => Err(refusal(&format!("`!{}`", printable(kind)), reason)),
        _ => Ok(()),
    }
}

/// What a variable whose name begins with `llvm.` is for, unless it is ignored.
pub fn reserved(name: &[u8]) -> Checked<Option<Reserved>> {
    match VARIABLES.find(name).unwrap_or(Treatment::UNKNOWN) {
        Treatment::Honoured(reserved) => Ok(Some(reserved)),
        Treatment::Ignored(_) => Ok(None),
        Treatment::Refused(reason) => Err(refusal(&format!("`@{}`", printable(name)), reason)),
    }
}

/// Applies one of the arrays through which a module speaks to the code generator. `None` if an entry is malformed.
pub fn add_reserved(unit: &mut Unit, reserved: Reserved, body: &Body, array: Operand) -> Option<()> {
    let named = |constant| body.evaluate(constant)?.as_address().map(|(symbol, _)| symbol);
    let initializer = |entry| {
        let [priority, function, key]: [Operand; 3] = body.elements(entry).try_into().ok()?;
        let priority = priority.unsigned()?.try_into().unwrap_or(u16::MAX);
        Some(Initializer { priority, function: named(function)?, key: named(key) })
    };
    for &entry in body.elements(array) {
        match reserved {
            Reserved::Constructors => unit.constructors.push(initializer(entry)?),
            Reserved::Destructors => unit.destructors.push(initializer(entry)?),
            Reserved::Used | Reserved::CompilerUsed => {
                let flags = &mut unit.symbols.get_mut(named(entry)?.0 as usize)?.traits.flags;
                *flags |= SymbolFlags::USED;
                if reserved == Reserved::Used {
                    *flags |= SymbolFlags::RETAINED;
                }
            }
        }
    }
    Some(())
}

/// The blocks whose addresses are taken. Each gets a symbol after all others. `B` names a block within its function.
#[derive(Default)]
pub struct Labels<B> {
    /// The function and the number of each label, in the order of their symbols.
    owners: Vec<(SymbolId, u32)>,
    symbols: HashMap<(SymbolId, B), SymbolId>,
    /// Each function's blocks, by label number.
    blocks: HashMap<SymbolId, Vec<B>>,
    /// The functions whose labels are mentioned outside their own bodies.
    pub exposed: HashSet<SymbolId>,
}

impl<B: Copy + Eq + Hash> Labels<B> {
    /// Notes a `blockaddress` that stands `within` a symbol, in a unit with this many other symbols.
    pub fn take(&mut self, function: SymbolId, block: B, within: Option<SymbolId>, symbol_count: u32) -> SymbolId {
        if within != Some(function) {
            self.exposed.insert(function);
        }
        *self.symbols.entry((function, block)).or_insert_with(|| {
            let blocks = self.blocks.entry(function).or_default();
            self.owners.push((function, blocks.len() as u32));
            blocks.push(block);
            SymbolId(symbol_count + self.owners.len() as u32 - 1)
        })
    }

    pub fn count(&self) -> usize {
        self.owners.len()
    }

    pub fn symbol(&self, function: SymbolId, block: B) -> Option<SymbolId> {
        self.symbols.get(&(function, block)).copied()
    }

    pub fn blocks(&self, function: SymbolId) -> &[B] {
        self.blocks.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn add_symbols(&self, unit: &mut Unit) -> Result<(), BadSymbol> {
        for &(function, number) in &self.owners {
            let owner = unit.symbols.get(function.0 as usize);
            let Some(Symbol { name, definition: Definition::Function { has_body: true, .. }, .. }) = owner else {
                return Err((function, "a `blockaddress` must name a function that this file defines"));
            };
            let traits =
                SymbolTraits { linkage: Linkage::Private, flags: SymbolFlags::DSO_LOCAL, ..Default::default() };
            let label = new_symbol(format!("{name}.label.{number}"), traits);
            unit.symbols.push(Symbol { definition: Definition::Label { function, number }, ..label });
        }
        Ok(())
    }
}

/// Refuses what an object file cannot express, and shortens chains of aliases.
pub fn check_unit(unit: &mut Unit) -> Result<(), BadSymbol> {
    check_symbols(unit)?;
    resolve_aliases(unit)
}

fn check_symbols(unit: &Unit) -> Result<(), BadSymbol> {
    let mut defined_names = HashSet::with_capacity(unit.symbols.len());
    for id in unit.symbol_ids() {
        let symbol = unit.symbol(id);
        let message = match &symbol.definition {
            Definition::Label { .. } => continue,
            _ if is_defined(symbol) && !defined_names.insert(&symbol.name) => "another symbol has the same name",
            _ if !is_defined(symbol) && symbol.traits.linkage.is_discardable() => "this linkage needs a definition",
            Definition::Variable { contents: Some(data), .. }
                if !data.references.iter().all(|entry| is_linkable(unit, id, entry.target, entry.base)) =>
            {
                "an initializer may only subtract its own address, or one label of a function from another"
            }
            _ => continue,
        };
        return Err((id, message));
    }
    Ok(())
}

pub fn is_defined(symbol: &Symbol) -> bool {
    !matches!(
        symbol.definition,
        Definition::Function { has_body: false, .. } | Definition::Variable { contents: None, .. }
    )
}

fn is_linkable(unit: &Unit, holder: SymbolId, target: SymbolId, base: Option<SymbolId>) -> bool {
    let function_of = |id| match unit.symbol(id).definition {
        Definition::Label { function, .. } => Some(function),
        _ => None,
    };
    base.is_none_or(|base| base == holder || function_of(base).is_some() && function_of(base) == function_of(target))
}

/// What a variable holds, if `#pragma clang section` can place it.
fn contents_of(symbol: &Symbol) -> Option<Contents> {
    let Definition::Variable { contents: Some(data), .. } = &symbol.definition else { return None };
    if symbol.section.is_some() || symbol.traits.thread_local.is_some() || symbol.traits.linkage == Linkage::Common {
        return None;
    }
    Some(match (symbol.traits.flags.contains(SymbolFlags::CONSTANT), data.references.is_empty()) {
        (true, true) => Contents::Constants,
        (true, false) => Contents::RelocatedConstants,
        (false, true) if data.chunks.is_empty() => Contents::Zeros,
        (false, _) => Contents::Data,
    })
}

fn is_c_string(data: &Data, size: u64) -> bool {
    let text = match &data.chunks[..] {
        [] => &[][..],
        [(0, bytes)] => bytes.strip_suffix(&[0]).unwrap_or(bytes),
        _ => return false,
    };
    data.references.is_empty() && text.len() as u64 + 1 == size && !text.contains(&0)
}
