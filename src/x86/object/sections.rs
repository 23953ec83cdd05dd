//! Which section each function and variable belongs in, by the conventions that linkers expect.

use std::borrow::Cow;

use firn_schema::{Attributes, CodeFlags, Data, Definition, ObjectFlags, Symbol, SymbolFlags};
use hashbrown::HashMap;
use object::elf;

use super::{
    ObjectError,
    layout::{Body, Function, Piece},
    symbols::Names,
};

/// Code reaches data through 32-bit distances.
const MAX_FILE_BYTES: u64 = 1 << 31;
/// Half of a process's address space.
const MAX_ZERO_BYTES: u64 = 1 << 46;

/// What a section is for. One that is asked to be several things becomes the last of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionClass {
    Unloaded,
    /// Unloaded strings, which the linker merges.
    Comment,
    /// Strings that the linker merges.
    Strings,
    /// Values of this size that the linker merges.
    Constants(u64),
    ReadOnly,
    Writable,
    ThreadLocal,
    Code,
}

/// What tells one section from another.
#[derive(Clone)]
pub struct SectionKey<'a> {
    pub name: Cow<'a, str>,
    pub class: SectionClass,
    /// The signature of its COMDAT group.
    pub group: Option<Cow<'a, str>>,
    /// The linker keeps it even if nothing refers to it.
    pub retained: bool,
    /// It takes no room in the file, although its name does not say so.
    pub for_zeros: bool,
}

pub struct Section<'a> {
    pub key: SectionKey<'a>,
    pub pieces: Vec<Piece<'a>>,
}

/// Sections in the order of their first use.
#[derive(Default)]
pub struct Sections<'a> {
    sections: Vec<Section<'a>>,
    positions: HashMap<Identity<'a>, usize>,
}

/// A section's name and group, and whether it is retained.
type Identity<'a> = (Cow<'a, str>, Option<Cow<'a, str>>, bool);

impl<'a> SectionKey<'a> {
    pub fn named(name: impl Into<Cow<'a, str>>, class: SectionClass) -> Self {
        SectionKey { name: name.into(), class, group: None, retained: false, for_zeros: false }
    }

    /// The section `prefix`, or `prefix.SYMBOL` for a symbol that the linker must be able to drop alone.
    pub fn standard(prefix: &'static str, class: SectionClass, symbol: &'a Symbol, separate: bool) -> Self {
        let retained = symbol.traits.flags.contains(SymbolFlags::RETAINED);
        let separate = separate || retained || symbol.comdat.is_some();
        let name = if separate { format!("{prefix}.{}", symbol.name).into() } else { Cow::from(prefix) };
        SectionKey { name, class, group: symbol.comdat.as_deref().map(Cow::from), retained, for_zeros: false }
    }

    pub fn for_constants(size: u64) -> Self {
        SectionKey::named(format!(".rodata.cst{size}"), SectionClass::Constants(size))
    }

    pub fn for_function(symbol: &'a Symbol, code: CodeFlags, flags: ObjectFlags) -> Self {
        let prefix = match symbol.definition {
            _ if code.contains(CodeFlags::HOT) => ".text.hot",
            _ if code.contains(CodeFlags::COLD) => ".text.unlikely",
            Definition::Function { attributes, .. } if attributes.contains(Attributes::COLD) => ".text.unlikely",
            _ => ".text",
        };
        SectionKey::standard(prefix, SectionClass::Code, symbol, flags.contains(ObjectFlags::FUNCTION_SECTIONS))
            .or_requested(symbol)
    }

    pub fn for_variable(symbol: &'a Symbol, data: &Data, flags: ObjectFlags) -> Self {
        let traits = symbol.traits;
        let is_constant = traits.flags.contains(SymbolFlags::CONSTANT);
        if is_mergeable_string(symbol) {
            return SectionKey::named(format!(".rodata.str1.{}", traits.align.max(1)), SectionClass::Strings);
        }
        let is_zero = !flags.contains(ObjectFlags::ZEROS_IN_DATA)
            && data.references.is_empty()
            && data.chunks.iter().all(|(_, bytes)| is_zero(bytes));
        let is_relocated = data.references.iter().any(|reference| reference.base.is_none());
        let (prefix, class) = match (traits.thread_local, is_zero) {
            (Some(_), true) => (".tbss", SectionClass::ThreadLocal),
            (Some(_), false) => (".tdata", SectionClass::ThreadLocal),
            (None, true) if !is_constant => (".bss", SectionClass::Writable),
            (None, _) if !is_constant => (".data", SectionClass::Writable),
            (None, _) if is_relocated => (".data.rel.ro", SectionClass::Writable),
            (None, _) => (".rodata", SectionClass::ReadOnly),
        };
        SectionKey::standard(prefix, class, symbol, flags.contains(ObjectFlags::DATA_SECTIONS)).or_requested(symbol)
    }

    /// Follows the symbol's `section` attribute, if it has one. Some names settle what a section is for.
    fn or_requested(mut self, symbol: &'a Symbol) -> Self {
        let Some(name) = &symbol.section else { return self };
        self.name = name.into();
        self.for_zeros = symbol.traits.flags.contains(SymbolFlags::ZERO_FILLED);
        let is_any = |families: &[&str]| families.iter().any(|family| self.is_in_family(family));
        if is_any(&[".text"]) {
            self.class = SectionClass::Code;
        } else if is_any(&[".tdata", ".tbss"]) {
            self.class = SectionClass::ThreadLocal;
        } else if is_any(&[".data", ".bss", ".init_array", ".fini_array", ".preinit_array"]) {
            self.class = self.class.max(SectionClass::Writable);
        } else if is_any(&[".comment"]) {
            self.class = SectionClass::Comment;
        }
        self
    }

    /// Whether the name is `family` or starts with `family.`.
    fn is_in_family(&self, family: &str) -> bool {
        self.name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub fn section_type(&self) -> elf::SectionType {
        const TYPES: [(&str, elf::SectionType); 8] = [
            (".bss", elf::SHT_NOBITS),
            (".tbss", elf::SHT_NOBITS),
            (".init_array", elf::SHT_INIT_ARRAY),
            (".fini_array", elf::SHT_FINI_ARRAY),
            (".preinit_array", elf::SHT_PREINIT_ARRAY),
            (".eh_frame", elf::SHT_X86_64_UNWIND),
            (".note.GNU-stack", elf::SHT_PROGBITS),
            (".note", elf::SHT_NOTE),
        ];
        let otherwise = if self.for_zeros { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
        TYPES.iter().find(|(family, _)| self.is_in_family(family)).map_or(otherwise, |&(_, kind)| kind)
    }

    pub fn flags(&self) -> elf::SectionFlags {
        let mut flags = match self.class {
            SectionClass::Unloaded => elf::SectionFlags(0),
            SectionClass::Comment => elf::SHF_MERGE | elf::SHF_STRINGS,
            SectionClass::Strings => elf::SHF_ALLOC | elf::SHF_MERGE | elf::SHF_STRINGS,
            SectionClass::Constants(_) => elf::SHF_ALLOC | elf::SHF_MERGE,
            SectionClass::ReadOnly => elf::SHF_ALLOC,
            SectionClass::Writable => elf::SHF_ALLOC | elf::SHF_WRITE,
            SectionClass::ThreadLocal => elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS,
            SectionClass::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        };
        if self.group.is_some() {
            flags |= elf::SHF_GROUP;
        }
        if self.retained {
            flags |= elf::SHF_GNU_RETAIN;
        }
        flags
    }

    /// The size of the entries, if the linker merges equal ones.
    pub fn merged_size(&self) -> Option<u64> {
        match self.class {
            SectionClass::Comment | SectionClass::Strings => Some(1),
            SectionClass::Constants(size) => Some(size),
            _ => None,
        }
    }

    /// Whether the section takes no room in the file.
    pub fn is_zero_filled(&self) -> bool {
        self.section_type() == elf::SHT_NOBITS
    }
}

fn is_mergeable_string(symbol: &Symbol) -> bool {
    let flags = symbol.traits.flags;
    flags.contains(SymbolFlags::CONSTANT | SymbolFlags::UNNAMED_ADDRESS | SymbolFlags::C_STRING)
        && !flags.contains(SymbolFlags::RETAINED)
        && symbol.traits.linkage.is_local()
        && symbol.traits.thread_local.is_none()
        && symbol.section.is_none()
        && symbol.comdat.is_none()
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

impl<'a> Sections<'a> {
    pub fn append(&mut self, key: SectionKey<'a>, piece: Piece<'a>) {
        let (class, for_zeros) = (key.class, key.for_zeros);
        let position =
            *self.positions.entry((key.name.clone(), key.group.clone(), key.retained)).or_insert_with(|| {
                self.sections.push(Section { key, pieces: Vec::new() });
                self.sections.len() - 1
            });
        let section = &mut self.sections[position];
        section.key.class = section.key.class.max(class);
        section.key.for_zeros &= for_zeros;
        section.pieces.push(piece);
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Section<'a>> {
        self.sections.iter()
    }

    pub fn pieces_mut(&mut self) -> impl Iterator<Item = &mut Piece<'a>> {
        self.sections.iter_mut().flat_map(|section| &mut section.pieces)
    }

    /// Refuses what no file could hold, before any memory is spent on it.
    pub fn check(&self, names: &Names, functions: &[Function]) -> Result<(), ObjectError> {
        let (mut file_bytes, mut zero_bytes) = (0u64, 0u64);
        for Section { key, pieces } in &self.sections {
            if key.name.contains('\0') || key.group.as_ref().is_some_and(|group| group.contains(['\0', '\n'])) {
                return Err(ObjectError::Name(key.name.to_string()));
            }
            let is_zero_filled = key.is_zero_filled();
            for piece in pieces {
                let name = || names[piece.name].text.to_string();
                let total = if is_zero_filled { &mut zero_bytes } else { &mut file_bytes };
                *total = total.saturating_add(piece.size(functions)).saturating_add(piece.align);
                if file_bytes > MAX_FILE_BYTES || zero_bytes > MAX_ZERO_BYTES {
                    return Err(ObjectError::TooLarge(name()));
                }
                if is_zero_filled && !holds_only_zeros(piece) {
                    return Err(ObjectError::ValueInZeroSection { name: name(), section: key.name.to_string() });
                }
            }
        }
        Ok(())
    }
}

fn holds_only_zeros(piece: &Piece) -> bool {
    match &piece.body {
        Body::Code(_) => false,
        Body::Data(blob) => blob.fixups.is_empty() && blob.chunks.iter().all(|(_, bytes)| is_zero(bytes)),
    }
}

impl<'a> std::ops::Index<usize> for Sections<'a> {
    type Output = Section<'a>;

    fn index(&self, position: usize) -> &Section<'a> {
        &self.sections[position]
    }
}
