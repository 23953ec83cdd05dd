//! Decides which definition each name means, by the linker's rules, and which symbols can become local.

use firn_schema::{Definition, Initializer, Linkage, Symbol, SymbolFlags, SymbolId, Unit, UnitFlags, Visibility};
use hashbrown::{HashMap, HashSet};

use super::Exports;

/// Stands between a local symbol's name and its module's number, if the name is taken.
const RENAMED: &str = ".firn.";

/// A symbol's name as its module had it.
pub fn source_name(name: &str) -> &str {
    name.rsplit_once(RENAMED).map_or(name, |(name, _)| name)
}

/// The symbols of a program.
pub struct Resolution {
    pub symbols: Vec<Symbol>,
    pub modules: Vec<ModuleSymbols>,
}

/// What has become of each symbol of one module.
pub struct ModuleSymbols {
    /// `None` where another module's definition takes its place.
    own: Vec<Option<SymbolId>>,
    meant: Vec<SymbolId>,
}

/// Two definitions, neither of which gives way.
pub struct Clash {
    pub name: String,
    pub modules: [usize; 2],
}

/// Of the symbols with one name the strongest prevails, and among equals the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakDeclaration,
    Declaration,
    AvailableExternally,
    Weak,
    Common { size: u64 },
    Strong,
}

impl Strength {
    fn of(symbol: &Symbol) -> Strength {
        match (symbol.traits.linkage, &symbol.definition) {
            (Linkage::ExternWeak, _) => Strength::WeakDeclaration,
            _ if !symbol.is_defined() => Strength::Declaration,
            (Linkage::AvailableExternally, _) => Strength::AvailableExternally,
            (Linkage::Common, &Definition::Variable { size, .. }) => Strength::Common { size },
            (Linkage::External, _) => Strength::Strong,
            _ => Strength::Weak,
        }
    }
}

impl ModuleSymbols {
    /// The symbol that has this one's definition, unless that is dropped.
    pub fn own(&self, id: SymbolId) -> Option<SymbolId> {
        self.own[id.0 as usize]
    }

    /// The symbol that a use of this one leads to.
    pub fn meant(&self, id: SymbolId) -> SymbolId {
        self.meant[id.0 as usize]
    }

    /// An initializer goes with the definition that is its key.
    pub fn initializer(&self, entry: Initializer) -> Option<Initializer> {
        let prevails = entry.key.is_none_or(|key| self.own(key) == Some(self.meant(key)));
        prevails.then(|| Initializer {
            function: self.meant(entry.function),
            key: entry.key.map(|key| self.meant(key)),
            ..entry
        })
    }
}

fn is_local(symbol: &Symbol) -> bool {
    symbol.traits.linkage.is_local() || matches!(symbol.definition, Definition::Label { .. })
}

impl Resolution {
    /// No local symbol keeps one of the `reserved` names.
    pub fn new(units: &[&Unit], reserved: &HashSet<&str>) -> Result<Resolution, Clash> {
        let winners = winners(units)?;
        let mut taken: HashSet<&str> = winners.keys().chain(reserved).copied().collect();
        let (mut symbols, mut own) = (Vec::new(), Vec::new());
        for (module, unit) in units.iter().enumerate() {
            // An alias means its own module's definition, even one that does not prevail.
            let aliased =
                |it: &Symbol| if let Definition::Alias { target, .. } = it.definition { Some(target) } else { None };
            let aliased: HashSet<SymbolId> = unit.symbols.iter().filter_map(aliased).collect();
            let mut add = |id| {
                let source = unit.symbol(id);
                let prevails = !is_local(source) && winners[&*source.name] == (module, id);
                (prevails || is_local(source) || aliased.contains(&id)).then_some(())?;
                let mut symbol = source.clone();
                if !prevails {
                    make_local(&mut symbol);
                    if !source.name.is_empty() && !taken.insert(&source.name) {
                        symbol.name += &format!("{RENAMED}{module}");
                    }
                }
                symbols.push(symbol);
                Some(SymbolId(symbols.len() as u32 - 1))
            };
            own.push(Vec::from_iter(unit.symbol_ids().map(&mut add)));
        }
        let mut modules = Vec::new();
        for (module, unit) in units.iter().enumerate() {
            let meant = |id: SymbolId| {
                let (module, id) =
                    if is_local(unit.symbol(id)) { (module, id) } else { winners[&*unit.symbol(id).name] };
                own[module][id.0 as usize].expect("local and prevailing symbols are kept")
            };
            let ids = ModuleSymbols { own: own[module].clone(), meant: unit.symbol_ids().map(meant).collect() };
            for id in unit.symbol_ids() {
                combine(&mut symbols[ids.meant(id).0 as usize], unit.symbol(id));
                let Some(definition) = ids.own(id).map(|own| &mut symbols[own.0 as usize].definition) else { continue };
                let keeps_to_module = matches!(definition, Definition::Alias { .. } | Definition::Label { .. });
                for named in definition.named_mut() {
                    *named = ids.own(*named).filter(|_| keeps_to_module).unwrap_or(ids.meant(*named));
                }
            }
            modules.push(ids);
        }
        Ok(Resolution { symbols, modules })
    }
}

/// For each global name, the module and the symbol that prevail.
fn winners<'a>(units: &[&'a Unit]) -> Result<HashMap<&'a str, (usize, SymbolId)>, Clash> {
    let mut winners = HashMap::new();
    for (module, unit) in units.iter().enumerate() {
        for (id, symbol) in unit.symbol_ids().zip(&unit.symbols).filter(|(_, symbol)| !is_local(symbol)) {
            let winner = winners.entry(symbol.name.as_str()).or_insert((module, id));
            match (Strength::of(units[winner.0].symbol(winner.1)), Strength::of(symbol)) {
                (Strength::Strong, Strength::Strong) if winner.0 != module => {
                    return Err(Clash { name: symbol.name.clone(), modules: [winner.0, module] });
                }
                (old, new) if new > old => *winner = (module, id),
                _ => {}
            }
        }
    }
    Ok(winners)
}

/// Lets the prevailing symbol keep to what another module expects of it.
fn combine(winner: &mut Symbol, other: &Symbol) {
    let is_defined = winner.is_defined();
    let (traits, expected) = (&mut winner.traits, other.traits);
    if traits.linkage.is_local() {
        return;
    }
    if expected.visibility == Visibility::Hidden || traits.visibility == Visibility::Default {
        traits.visibility = expected.visibility;
    }
    let needs_all = SymbolFlags::UNNAMED_ADDRESS
        | if is_defined { SymbolFlags::empty() } else { SymbolFlags::DSO_LOCAL | SymbolFlags::CONSTANT };
    traits.flags -= needs_all - expected.flags;
    traits.flags |= expected.flags & (SymbolFlags::USED | SymbolFlags::RETAINED);
    if is_defined {
        traits.align = traits.align.max(expected.align);
    }
    // An explicit instantiation is not to be dropped, whichever module's copy stands for it.
    if (traits.linkage, expected.linkage) == (Linkage::LinkOnceOdr, Linkage::WeakOdr) {
        traits.linkage = Linkage::WeakOdr;
    }
}

fn make_local(symbol: &mut Symbol) {
    if !symbol.traits.linkage.is_local() {
        (symbol.traits.linkage, symbol.traits.visibility) = (Linkage::Internal, Visibility::Default);
    }
    symbol.traits.flags |= SymbolFlags::DSO_LOCAL;
    symbol.comdat = None;
}

/// Whether a later pass may bring in a call of this name, after a definition that nothing used has been dropped.
fn may_be_called_later(name: &str) -> bool {
    let is_reserved = name.starts_with('_') && !name.starts_with("_Z") && !name.starts_with("_R");
    is_reserved
        || name.ends_with("printf")
        || ["mem", "str", "stp", "bcmp", "mcount"].iter().any(|it| name.starts_with(it))
}

/// Makes each definition local that only the program's own modules can name. Inline assembly has these words.
pub fn internalize(unit: &mut Unit, exports: &Exports, words: HashSet<&str>) {
    let has_main = unit.symbols.iter().any(|it| it.name == "main" && it.is_defined() && !is_local(it));
    let (names, is_executable) = match exports {
        Exports::MainOrAll if has_main => (Some(HashSet::<&str>::from(["main"])), true),
        Exports::MainOrAll | Exports::OfRust => (None, false),
        Exports::OfExecutable(names) => (Some(names.iter().map(String::as_str).collect()), true),
        Exports::OfSharedLibrary(names) => (Some(names.iter().map(String::as_str).collect()), false),
    };
    if is_executable {
        unit.flags -= UnitFlags::SHAREABLE;
    }
    for symbol in
        unit.symbols.iter_mut().filter(|it| it.is_defined() && it.traits.linkage != Linkage::AvailableExternally)
    {
        let name = symbol.name.as_str();
        if words.contains(name) {
            symbol.traits.flags |= SymbolFlags::USED;
        }
        // A name with a version stands for one without.
        let is_visible = names.as_ref().is_none_or(|names| names.contains(name)) || name.contains('@');
        let is_visible = is_visible && !(matches!(exports, Exports::OfRust) && is_of_a_crate(name));
        let is_pinned = symbol.traits.flags.contains(SymbolFlags::USED) || symbol.section.is_some();
        if is_local(symbol) || !(is_visible || is_pinned || may_be_called_later(name)) {
            make_local(symbol);
            continue;
        }
        if is_executable {
            symbol.traits.flags |= SymbolFlags::DSO_LOCAL;
        }
        if names.is_some() && symbol.traits.linkage == Linkage::LinkOnceOdr {
            symbol.traits.linkage = Linkage::WeakOdr;
        }
    }
    for entry in unit.constructors.iter_mut().chain(&mut unit.destructors) {
        entry.key.take_if(|key| unit.symbols[key.0 as usize].comdat.is_none());
    }
}

fn is_of_a_crate(name: &str) -> bool {
    rustc_demangle::try_demangle(name).is_ok() && !name.contains("___rustc")
}
