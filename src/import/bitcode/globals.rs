//! The module's own records: its target, and its variables, functions, aliases and ifuncs.

use firn_schema::{Definition, Linkage, Symbol, SymbolFlags, SymbolId, SymbolTraits, TlsModel, Unit, Visibility};

use super::{
    Bitcode,
    codes::module,
    constants::Constants,
    damaged,
    function::Header,
    initializers::Initializers,
    operands::Decoder,
    require,
    stream::{Fields, Record, characters},
    unknown,
};
use crate::import::{
    error::{Checked, printable},
    support::attributes::Contents,
    symbols, target,
    types::{ADDRESS_SPACES, Type},
};

/// The version that has relative operands and a string table.
const MODULE_VERSION: u64 = 2;
const COMDAT_NO_DEDUPLICATE: u64 = 4;
const SMALL_CODE_MODEL: u64 = 2;
/// The sanitizers' marks on a variable that ask for something; the others turn checks off.
const SANITIZER_REQUESTS: u64 = 0b1100;

/// In the order that text lists them in, which symbols keep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GlobalKind {
    Variable,
    Alias,
    Ifunc,
    Function,
}

struct Global<'b> {
    kind: GlobalKind,
    name: &'b [u8],
    /// Those after the name. The last ones are left out where they are zero.
    fields: [u64; 20],
}

impl Global<'_> {
    fn is_reserved(&self) -> bool {
        self.name.starts_with(b"llvm.")
    }
}

pub struct ModuleRecords<'b> {
    strings: &'b [u8],
    layout: String,
    pub packs_wide_integers: bool,
    assembly: String,
    sections: Vec<String>,
    /// `None` if the linker must keep every copy, as it does of sections that are in no group.
    comdats: Vec<Option<&'b [u8]>>,
    /// By value number.
    globals: Vec<Global<'b>>,
}

/// For each global, its symbol. Those whose names begin with `llvm.` have none.
pub type SymbolIds = [Option<SymbolId>];

impl<'b> ModuleRecords<'b> {
    pub fn new(strings: &'b [u8]) -> Self {
        let (layout, assembly, sections, comdats, globals) = Default::default();
        ModuleRecords { strings, layout, packs_wide_integers: false, assembly, sections, comdats, globals }
    }

    pub fn add(&mut self, record: &Record) -> Checked<()> {
        let (mut fields, text) = (Fields(&record.fields), || symbols::name_text(&characters(&record.fields)));
        match record.code {
            module::VERSION if fields.optional() != MODULE_VERSION => {
                return Err(unknown("a kind of module", Fields(&record.fields).optional()));
            }
            module::TRIPLE if !target::is_native_triple(&text()?) => return Err(target::foreign(&text()?)),
            module::DATA_LAYOUT => {
                self.layout = text()?;
                self.packs_wide_integers = target::packs_wide_integers(&self.layout);
            }
            module::ASSEMBLY => self.assembly.extend(text()?.split_terminator('\n').flat_map(|line| [line, "\n"])),
            module::SECTION_NAME => self.sections.push(text()?),
            module::COMDAT => {
                let name = self.name(&mut fields)?;
                self.comdats.push((fields.next()? != COMDAT_NO_DEDUPLICATE).then_some(name));
            }
            module::VARIABLE => self.add_global(GlobalKind::Variable, fields)?,
            module::FUNCTION => self.add_global(GlobalKind::Function, fields)?,
            module::ALIAS => self.add_global(GlobalKind::Alias, fields)?,
            module::IFUNC => self.add_global(GlobalKind::Ifunc, fields)?,
            module::VERSION | module::TRIPLE | module::SOURCE_NAME | module::COLLECTOR_NAME => {}
            module::SYMBOL_TABLE_OFFSET | module::HASH | module::SYMBOL_HASHES => {}
            // The instruction sets that LLVM's assembler is to allow. The system's allows all.
            module::ASSEMBLY_PROPERTY => {}
            code => return Err(unknown("a record", code)),
        }
        Ok(())
    }

    /// Comes last, to leave the complaint to a triple, which names the target.
    pub fn check_layout(&self) -> Checked<()> {
        if target::is_native_layout(&self.layout) { Ok(()) } else { Err(target::foreign(&self.layout)) }
    }

    fn name(&self, fields: &mut Fields) -> Checked<&'b [u8]> {
        let [offset, length] = fields.array()?;
        let name = self.strings.get(offset as usize..).and_then(|rest| rest.get(..length as usize));
        name.ok_or_else(|| damaged("a name is outside the string table"))
    }

    fn add_global(&mut self, kind: GlobalKind, mut fields: Fields) -> Checked<()> {
        let name = self.name(&mut fields)?;
        self.globals.push(Global { kind, name, fields: std::array::from_fn(|_| fields.optional()) });
        Ok(())
    }

    /// The value numbers of the globals that are symbols, in the order of those.
    fn symbol_order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter((0..self.globals.len()).filter(|&number| !self.globals[number].is_reserved()));
        order.sort_by_key(|&number| self.globals[number].kind);
        order
    }

    pub fn symbol_ids(&self) -> Vec<Option<SymbolId>> {
        let mut ids = vec![None; self.globals.len()];
        self.symbol_order().into_iter().zip(0..).for_each(|(number, id)| ids[number] = Some(SymbolId(id)));
        ids
    }

    /// The table of values as far as the globals go.
    pub fn global_values(&self, ids: &SymbolIds) -> Constants {
        let mut constants = Constants::default();
        for (global, id) in self.globals.iter().zip(ids) {
            match *id {
                Some(symbol) => constants.add_symbol(symbol),
                None => constants.add_reserved(global.name),
            }
        }
        constants
    }

    /// The functions that have a body, in the order of those.
    pub fn definitions(&self, ids: &SymbolIds) -> impl Iterator<Item = (Header, Option<SymbolId>)> {
        self.globals.iter().zip(ids).filter_map(|(global, &id)| {
            let [signature, convention, is_declaration, _, attributes, .., personality, _, _, _, _, _] = global.fields;
            let header = Header { signature, convention, attributes, personality: personality.checked_sub(1) };
            (global.kind == GlobalKind::Function && is_declaration == 0).then_some((header, id))
        })
    }

    pub fn unit(&self, bitcode: &Bitcode) -> Checked<Unit> {
        let mut unit = Unit { assembly: self.assembly.clone(), ..Unit::default() };
        let (mut initializers, mut unnamed) = (Initializers::new(Decoder::new(bitcode)), 0..);
        for global in self.symbol_order().into_iter().map(|number| &self.globals[number]) {
            let name = match global.name {
                [] => symbols::unnamed(unnamed.next().unwrap_or_default()),
                name => symbols::linker_name(name)?,
            };
            let symbol = match global.kind {
                GlobalKind::Variable => self.variable(name, global, &mut initializers),
                GlobalKind::Function => self.function(name, global, &initializers.decoder),
                GlobalKind::Alias | GlobalKind::Ifunc => indirect_symbol(name, global, &mut initializers.decoder),
            };
            unit.symbols.push(symbol.map_err(|cause| about(global.name, &cause))?);
        }
        for global in self.globals.iter().filter(|it| it.is_reserved() && it.kind != GlobalKind::Function) {
            add_reserved(&mut unit, global, Decoder::new(bitcode))?;
        }
        let checked = bitcode.constants.labels.add_symbols(&mut unit).and_then(|()| symbols::check_unit(&mut unit));
        checked.map_err(|(symbol, cause)| about(unit.symbol(symbol).name.as_bytes(), cause))?;
        Ok(unit)
    }

    fn variable(&self, name: String, global: &Global, initializers: &mut Initializers) -> Checked<Symbol> {
        let [ty, flags, initializer, linkage, align, section, visibility, thread_local, unnamed, rest @ ..] =
            global.fields;
        let [is_initialized_elsewhere, _, comdat, attributes, is_local, _, partition, sanitizers, code_model, ..] =
            rest;
        refuse([
            (flags >> 2 != 0, ADDRESS_SPACES),
            (partition != 0, PARTITIONS),
            (sanitizers & SANITIZER_REQUESTS != 0, "sanitizers are not supported"),
            (!matches!(code_model, 0 | SMALL_CODE_MODEL), "`code_model` is not supported"),
        ])?;
        require(flags & 2 != 0, "a variable does not state its type")?;
        let mut symbol = symbols::new_symbol(name, traits(linkage, visibility, thread_local, unnamed, is_local)?);
        symbol.traits.flags.set(SymbolFlags::CONSTANT, flags & 1 != 0 && is_initialized_elsewhere == 0);
        let bitcode = initializers.decoder.bitcode;
        let ty = if initializer == 0 { bitcode.types.get(ty)? } else { bitcode.types.sized(ty)? };
        let contents = initializer.checked_sub(1).map(|number| initializers.data(ty, number)).transpose()?;
        symbols::define_variable(&mut symbol, ty, contents, &initializers.decoder.types);
        self.place(&mut symbol, align, section, comdat)?;
        symbols::apply_pragma_sections(&mut symbol, bitcode.attributes.of_function(attributes)?);
        Ok(symbol)
    }

    fn function(&self, name: String, global: &Global, Decoder { bitcode, types, .. }: &Decoder) -> Checked<Symbol> {
        let [ty, convention, is_declaration, linkage, attributes, align, section, visibility, rest @ ..] =
            global.fields;
        let [collector, unnamed, prologue, _, comdat, prefix, _, is_local, space, _, partition, preferred_align] = rest;
        refuse([
            (collector != 0, "`gc` is not supported"),
            (prologue != 0, "`prologue` is not supported"),
            (prefix != 0, "`prefix` is not supported"),
            (space != 0, ADDRESS_SPACES),
            (partition != 0, PARTITIONS),
        ])?;
        super::attributes::convention(convention)?;
        let (has_body, mut attributes) = (is_declaration == 0, bitcode.attributes.of_function(attributes)?.clone());
        attributes.complete(&name, has_body, types, bitcode.types.signature(ty)?.result);
        let mut symbol = symbols::new_symbol(name, traits(linkage, visibility, 0, unnamed, is_local)?);
        self.place(&mut symbol, align.max(preferred_align), section, comdat)?;
        symbol.section = symbol.section.or_else(|| attributes.section_for(Contents::Code));
        let definition = Definition::Function { attributes: attributes.flags, has_body, checks: attributes.checks };
        Ok(Symbol { definition, ..symbol })
    }

    /// Sections and comdats are counted from 1.
    fn place(&self, symbol: &mut Symbol, align: u64, section: u64, comdat: u64) -> Checked<()> {
        symbol.traits.align = alignment(align)?.unwrap_or(symbol.traits.align);
        if let Some(index) = section.checked_sub(1) {
            let name = self.sections.get(index as usize).ok_or_else(|| damaged("a section is missing"))?;
            symbol.section = symbols::section(name.clone());
        }
        if let Some(index) = comdat.checked_sub(1) {
            let name = self.comdats.get(index as usize).ok_or_else(|| damaged("a comdat is missing"))?;
            symbol.comdat = name.map(symbols::linker_name).transpose()?;
        }
        Ok(())
    }
}

const PARTITIONS: &str = "`partition` is not supported";

fn refuse<const N: usize>(requests: [(bool, &str); N]) -> Checked<()> {
    requests.into_iter().find(|&(is_made, _)| is_made).map_or(Ok(()), |(_, message)| Err(message.into()))
}

fn about(name: &[u8], cause: &str) -> String {
    format!("`{:#}`: {cause}", rustc_demangle::demangle(&printable(name)))
}

/// A field that holds an alignment's logarithm plus one, or 0 for none.
pub fn alignment(field: u64) -> Checked<Option<u32>> {
    field.checked_sub(1).map(|log| symbols::alignment(1 << log.min(63))).transpose()
}

fn traits(linkage: u64, visibility: u64, thread_local: u64, unnamed: u64, is_local: u64) -> Checked<SymbolTraits> {
    let linkage = match linkage {
        // The second is `appending`.
        0 | 2 => Linkage::External,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => return Err(unknown("a linkage", linkage)),
    };
    let visibility = match visibility {
        0 => Visibility::Default,
        1 => Visibility::Hidden,
        2 => Visibility::Protected,
        _ => return Err(unknown("a visibility", visibility)),
    };
    let thread_local = match thread_local {
        0 => None,
        // The second is `localdynamic`.
        1 | 2 => Some(TlsModel::GeneralDynamic),
        3 => Some(TlsModel::InitialExec),
        4 => Some(TlsModel::LocalExec),
        _ => return Err(unknown("a thread-local storage model", thread_local)),
    };
    let mut traits = SymbolTraits { linkage, visibility, thread_local, ..SymbolTraits::default() };
    traits.flags.set(SymbolFlags::UNNAMED_ADDRESS, unnamed == 1);
    traits.flags.set(SymbolFlags::DSO_LOCAL, is_local != 0);
    symbols::imply_locality(&mut traits);
    Ok(traits)
}

fn indirect_symbol(name: String, global: &Global, decoder: &mut Decoder) -> Checked<Symbol> {
    let [_, space, target, linkage, visibility, rest @ ..] = global.fields;
    let is_alias = global.kind == GlobalKind::Alias;
    let (thread_local, unnamed, is_local, partition) = match rest {
        [_, thread_local, unnamed, is_local, _, partition, ..] if is_alias => {
            (thread_local, unnamed, is_local, partition)
        }
        [is_local, _, partition, ..] => (0, 0, is_local, partition),
    };
    refuse([(space != 0, ADDRESS_SPACES), (partition != 0, PARTITIONS)])?;
    let symbol = symbols::new_symbol(name, traits(linkage, visibility, thread_local, unnamed, is_local)?);
    let target = decoder.constant_of(Type::PTR, target)?;
    Ok(Symbol { definition: symbols::indirect_definition(&decoder.body, target, is_alias)?, ..symbol })
}

fn add_reserved(unit: &mut Unit, global: &Global, mut decoder: Decoder) -> Checked<()> {
    let [_, _, initializer, ..] = global.fields;
    let (Some(reserved), Some(array)) = (symbols::reserved(global.name)?, initializer.checked_sub(1)) else {
        return Ok(());
    };
    let array = decoder.constant(array)?;
    symbols::add_reserved(unit, reserved, &decoder.body, array)
        .ok_or_else(|| about(global.name, "an entry is malformed"))
}
