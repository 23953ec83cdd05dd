//! The sections and symbols of an object file, with every address still symbolic.

use std::borrow::Cow;

use firn_schema::{
    Attributes, Bindings, Code, Data, Definition, Initializer, Linkage, ObjectFlags, PoolEntry, Reference,
    RelocationKind, RelocationTarget, SplicePiece, SymbolId, Unit, UnitFlags,
};
use hashbrown::HashMap;
use object::elf;

use super::{
    CompiledFunction, Contents, ObjectError,
    exceptions::Handlers,
    sections::{SectionClass, SectionKey, Sections},
    symbols::{Home, NameId, Names},
};

/// What both writers work from.
pub struct Layout<'a> {
    pub unit: &'a Unit,
    pub names: Names<'a>,
    pub sections: Sections<'a>,
    pub functions: Vec<Function<'a>>,
    pub flags: ObjectFlags,
    /// Equal floating-point and vector constants are stored once.
    constants: HashMap<&'a [u8], NameId>,
    /// Data words that hold a symbol's address, for exception tables.
    pub pointers: HashMap<NameId, NameId>,
}

/// A function whose slots have been looked up.
pub struct Function<'a> {
    pub name: NameId,
    pub code: &'a Code,
    pub bindings: &'a Bindings,
    pub fixups: Vec<Fixup>,
    pub handlers: Option<Handlers>,
    pub has_unwind_table: bool,
}

/// An address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Whichever definition of the name the linker picks.
    Name(NameId),
    /// A point in this unit's copy of a function. Inline assembly before it moves it.
    Code { function: NameId, offset: u32 },
}

/// A field that is filled once addresses are known.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u64,
    pub size: u8,
    pub kind: FixupKind,
    pub target: Place,
    pub addend: i64,
}

/// How a field's value follows from its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    Absolute,
    /// The distance from the field itself.
    Relative,
    /// The distance from another point in the same function.
    Distance(Place),
    /// A thread-local variable's offset in its module's block.
    ThreadLocalOffset,
    Instruction(RelocationKind),
}

/// A function or a run of data within a section.
pub struct Piece<'a> {
    pub name: NameId,
    pub align: u64,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    /// An index into [`Layout::functions`].
    Code(usize),
    Data(Blob<'a>),
}

/// Sparse data: what no chunk or fixup covers is zero.
#[derive(Default)]
pub struct Blob<'a> {
    pub size: u64,
    /// Sorted and disjoint.
    pub chunks: Vec<(u64, Cow<'a, [u8]>)>,
    /// Sorted and disjoint. They take the place of the bytes under them.
    pub fixups: Vec<Fixup>,
}

impl<'a> Blob<'a> {
    pub fn from_bytes(bytes: impl Into<Cow<'a, [u8]>>, fixups: Vec<Fixup>) -> Self {
        let bytes = bytes.into();
        Blob { size: bytes.len() as u64, chunks: vec![(0, bytes)], fixups }
    }

    /// A word that holds an address.
    pub fn pointer(target: Place) -> Self {
        let fixup = Fixup { offset: 0, size: 8, kind: FixupKind::Absolute, target, addend: 0 };
        Blob { size: 8, chunks: Vec::new(), fixups: vec![fixup] }
    }
}

/// Entries without a priority run last.
const DEFAULT_PRIORITY: u16 = u16::MAX;

impl<'a> Layout<'a> {
    pub fn new(contents: Contents<'a>) -> Result<Self, ObjectError> {
        let Contents { unit, functions, live, flags } = contents;
        let is_written =
            |id: SymbolId| live[id.0 as usize] && unit.symbol(id).traits.linkage != Linkage::AvailableExternally;

        let mut layout = Layout::empty(unit, flags);
        for &function in functions.iter().filter(|function| is_written(function.symbol)) {
            layout.add_function(function);
        }
        for id in unit.symbol_ids().filter(|&id| is_written(id)) {
            match &unit.symbol(id).definition {
                Definition::Variable { size, contents: Some(data) } => layout.add_variable(id, *size, data)?,
                Definition::Alias { .. } | Definition::Ifunc { .. } => layout.names.define_alias(id)?,
                _ => {}
            }
        }
        layout.add_initializers(".init_array", &unit.constructors);
        layout.add_initializers(".fini_array", &unit.destructors);
        layout.add_stack_note();
        layout.add_property_note();
        layout.mark_references()?;
        layout.sections.check(&layout.names, &layout.functions)?;
        Ok(layout)
    }

    /// Just one function, with whatever it refers to left undefined.
    pub fn of_function(unit: &'a Unit, function: CompiledFunction<'a>) -> Self {
        let mut layout = Layout::empty(unit, ObjectFlags::empty());
        layout.add_function(function);
        layout
    }

    fn empty(unit: &'a Unit, flags: ObjectFlags) -> Self {
        Layout {
            unit,
            names: Names::new(unit),
            sections: Sections::default(),
            functions: Vec::new(),
            flags,
            constants: HashMap::new(),
            pointers: HashMap::new(),
        }
    }

    /// Gives `name` a definition at the end of a section.
    pub fn define(&mut self, name: NameId, section: SectionKey<'a>, align: u64, blob: Blob<'a>) {
        self.names[name].home = Home::Piece;
        self.names[name].size = blob.size;
        self.sections.append(section, Piece { name, align, body: Body::Data(blob) });
    }

    /// Adds data that no source symbol stands for.
    pub fn add_private(&mut self, stem: &str, section: SectionKey<'a>, align: u64, blob: Blob<'a>) -> NameId {
        let name = self.names.add_private(stem);
        self.define(name, section, align, blob);
        name
    }

    /// Defines a symbol that all compilers name alike, once and in a group of its own, so that a program keeps one.
    pub fn add_shared(&mut self, text: String, section: (&str, SectionClass), align: u64, blob: Blob<'a>) -> NameId {
        self.names.find(&text).unwrap_or_else(|| {
            let section = SectionKey::named(format!("{}.{text}", section.0), section.1);
            let section = SectionKey { group: Some(text.clone().into()), ..section };
            let name = self.names.add_shared(text);
            self.define(name, section, align, blob);
            name
        })
    }

    /// The section for a table that lives and dies with a function.
    pub fn companion_section(&self, function: SymbolId, prefix: &'static str) -> SectionKey<'a> {
        let symbol = self.unit.symbol(function);
        SectionKey::standard(
            prefix,
            SectionClass::ReadOnly,
            symbol,
            self.flags.contains(ObjectFlags::FUNCTION_SECTIONS),
        )
    }

    /// Every fixup of every piece.
    pub fn fixups(&self) -> impl Iterator<Item = &Fixup> {
        self.sections.iter().flat_map(|section| &section.pieces).flat_map(|piece| piece.fixups(&self.functions))
    }

    fn add_function(&mut self, function: CompiledFunction<'a>) {
        let CompiledFunction { symbol, code, bindings } = function;
        let name = NameId::from(symbol);
        let source = self.unit.symbol(symbol);
        self.names[name].home = Home::Piece;
        self.names[name].size = code.bytes.len() as u64;
        self.names.enter_function(function);
        let align = u64::from(code.align.max(source.traits.align).max(1));
        let piece = Piece { name, align, body: Body::Code(self.functions.len()) };
        self.sections.append(SectionKey::for_function(source, code.flags, self.flags), piece);

        let pool: Vec<NameId> = code.pool.iter().map(|entry| self.add_pool_entry(symbol, entry)).collect();
        let fixups = code.relocations.iter().map(|relocation| Fixup {
            offset: relocation.offset.into(),
            size: 4,
            kind: FixupKind::Instruction(relocation.kind),
            target: match relocation.target {
                RelocationTarget::Slot(slot) => Place::Name(self.names.bound(bindings, slot)),
                RelocationTarget::Pool(entry) => Place::Name(pool[entry as usize]),
                RelocationTarget::TlsGetAddr => Place::Name(self.names.runtime("__tls_get_addr")),
                RelocationTarget::StackCheckFail => Place::Name(self.names.runtime("__stack_chk_fail")),
                RelocationTarget::Retpoline(register) => Place::Name(self.retpoline(register)),
            },
            addend: relocation.addend,
        });
        let fixups = fixups.collect();
        let handlers = code.exceptions.as_ref().map(|table| self.add_exception_table(function, table));
        // Debuggers read the table too, and inline assembly may add to it.
        let is_needless = matches!(source.definition, Definition::Function { attributes, .. } if attributes.contains(Attributes::NO_UNWIND_TABLE));
        let has_unwind_table =
            !is_needless || handlers.is_some() || self.unit.debug.is_some() || !code.splices.is_empty();
        self.functions.push(Function { name, code, bindings, fixups, handlers, has_unwind_table });
    }

    fn add_pool_entry(&mut self, function: SymbolId, entry: &'a PoolEntry) -> NameId {
        match entry {
            PoolEntry::Constant(bytes) => {
                if let Some(&name) = self.constants.get(bytes.as_slice()) {
                    return name;
                }
                let size = bytes.len() as u64;
                let blob = Blob::from_bytes(bytes, Vec::new());
                let name = self.add_private("constant", SectionKey::for_constants(size), size, blob);
                self.constants.insert(bytes, name);
                name
            }
            PoolEntry::JumpTable(targets) => {
                let entry = |(position, &offset)| Fixup {
                    offset: position,
                    size: 4,
                    kind: FixupKind::Relative,
                    target: Place::Code { function: function.into(), offset },
                    addend: position as i64,
                };
                let fixups = (0..).step_by(4).zip(targets).map(entry).collect();
                let blob = Blob { size: 4 * targets.len() as u64, chunks: Vec::new(), fixups };
                self.add_private("table", self.companion_section(function, ".rodata"), 4, blob)
            }
        }
    }

    fn add_variable(&mut self, id: SymbolId, size: u64, data: &'a Data) -> Result<(), ObjectError> {
        let symbol = self.unit.symbol(id);
        let name = NameId::from(id);
        let align = u64::from(symbol.traits.align.max(1));
        if symbol.traits.linkage == Linkage::Common {
            self.names[name].home = Home::Common { align };
            self.names[name].size = size;
            return Ok(());
        }
        let fixups = data.references.iter().map(|reference| self.data_fixup(id, reference));
        let chunks = data.chunks.iter().map(|(offset, bytes)| (*offset, Cow::from(bytes)));
        // Distinct variables have distinct addresses, however small they are.
        let padded = size.max(symbol.section.is_none().into());
        let blob = Blob { size: padded, chunks: chunks.collect(), fixups: fixups.collect::<Result<_, _>>()? };
        self.define(name, SectionKey::for_variable(symbol, data, self.flags), align, blob);
        self.names[name].size = size;
        Ok(())
    }

    fn data_fixup(&self, variable: SymbolId, reference: &Reference) -> Result<Fixup, ObjectError> {
        let &Reference { offset, size, target, mut addend, base } = reference;
        let name = || self.unit.symbol(variable).name.clone();
        if !matches!(size, 1 | 2 | 4 | 8) {
            return Err(ObjectError::AddressSize { name: name(), size });
        }
        let kind = match base {
            None => FixupKind::Absolute,
            Some(base) if base == variable => {
                addend = addend.wrapping_add(offset as i64);
                FixupKind::Relative
            }
            Some(base) => match (self.names.locate(base.into()), self.names.locate(target.into())) {
                (from @ Place::Code { function: a, .. }, Place::Code { function: b, .. }) if a == b => {
                    FixupKind::Distance(from)
                }
                _ => return Err(ObjectError::Difference(name())),
            },
        };
        Ok(Fixup { offset, size, kind, target: Place::Name(target.into()), addend })
    }

    fn add_initializers(&mut self, array: &'static str, initializers: &[Initializer]) {
        for initializer in initializers {
            if initializer.key.is_some_and(|key| self.names[key.into()].home == Home::Undefined) {
                continue;
            }
            let name = match initializer.priority {
                DEFAULT_PRIORITY => Cow::from(array),
                priority => Cow::from(format!("{array}.{priority:05}")),
            };
            let group = initializer.key.and_then(|key| self.unit.symbol(key).comdat.as_deref()).map(Cow::from);
            let section = SectionKey { group, ..SectionKey::named(name, SectionClass::Writable) };
            self.add_private("initializer", section, 8, Blob::pointer(Place::Name(initializer.function.into())));
        }
    }

    /// Says who made the object. In text, the `.ident` directive does.
    pub fn add_producer(&mut self) {
        let producer = Blob::from_bytes(format!("{PRODUCER}\0").into_bytes(), Vec::new());
        self.add_private("producer", SectionKey::named(".comment", SectionClass::Comment), 1, producer);
    }

    /// Says that the code needs no executable stack.
    fn add_stack_note(&mut self) {
        self.add_private("stack", SectionKey::named(".note.GNU-stack", SectionClass::Unloaded), 1, Blob::default());
    }

    /// Says which parts of CET the code is fit for. The linker turns one on only if every object does.
    fn add_property_note(&mut self) {
        let parts = [
            (UnitFlags::BRANCH_TRACKING, elf::GNU_PROPERTY_X86_FEATURE_1_IBT),
            (UnitFlags::SHADOW_STACK, elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK),
        ];
        let features: u32 = parts.iter().filter(|(flag, _)| self.unit.flags.contains(*flag)).map(|part| part.1).sum();
        if features != 0 {
            // The sizes of the note's name and body, and its type and name; a property's type, size, value and padding.
            let header = [4, 16, elf::NT_GNU_PROPERTY_TYPE_0.0, u32::from_le_bytes(*b"GNU\0")];
            let property = [elf::GNU_PROPERTY_X86_FEATURE_1_AND.0, 4, features, 0];
            let bytes = Vec::from_iter(header.into_iter().chain(property).flat_map(u32::to_le_bytes));
            let section = SectionKey::named(".note.gnu.property", SectionClass::ReadOnly);
            self.add_private("properties", section, 8, Blob::from_bytes(bytes, Vec::new()));
        }
    }

    /// Finds the undefined names that must be declared, and turns names of labels into points in the code.
    fn mark_references(&mut self) -> Result<(), ObjectError> {
        let data = self.sections.pieces_mut().filter_map(|piece| match &mut piece.body {
            Body::Data(blob) => Some(&mut blob.fixups),
            Body::Code(_) => None,
        });
        for fixup in data.chain(self.functions.iter_mut().map(|function| &mut function.fixups)).flatten() {
            if let Place::Name(name) = fixup.target {
                fixup.target = self.names.refer_to(name)?;
            }
        }
        for function in &self.functions {
            for piece in function.code.splices.iter().flat_map(|splice| &splice.pieces) {
                if let SplicePiece::Symbol(slot) = piece {
                    self.names.refer_to(self.names.bound(function.bindings, *slot))?;
                }
            }
        }
        self.names.check()
    }
}

impl Piece<'_> {
    pub fn fixups<'f>(&'f self, functions: &'f [Function]) -> &'f [Fixup] {
        match &self.body {
            Body::Code(function) => &functions[*function].fixups,
            Body::Data(blob) => &blob.fixups,
        }
    }

    pub fn size(&self, functions: &[Function]) -> u64 {
        match &self.body {
            Body::Code(function) => functions[*function].code.bytes.len() as u64,
            Body::Data(blob) => blob.size,
        }
    }
}

/// How Firn signs its objects.
pub const PRODUCER: &str = concat!("Firn ", env!("CARGO_PKG_VERSION"));
