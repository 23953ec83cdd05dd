//! Gives every piece its offset, fills the fields that can be filled, and makes ELF symbols and relocations.

use std::{borrow::Cow, io::Write};

use firn_schema::{ObjectFlags, RelocationKind};
use flate2::{Compression, write::ZlibEncoder};
use hashbrown::HashMap;
use object::{
    elf,
    write::elf::{Rel, Sym},
};

use super::{
    ObjectError,
    debug::{self, LineTable},
    elf_file,
    layout::{Body, Fixup, FixupKind, Layout, Place},
    sections::{Section, SectionClass},
    symbols::{Home, Name, NameId, NameKind, Scope},
    unwind,
};

/// `int3`, between functions.
pub const CODE_PADDING: u8 = 0xcc;

pub fn write(mut layout: Layout) -> Result<Vec<u8>, ObjectError> {
    if !layout.flags.contains(ObjectFlags::NO_IDENT) {
        layout.add_producer();
    }
    unwind::add_frames(&mut layout)?;
    debug::add_debug_sections(&mut layout, LineTable::Ours)?;

    let addresses = Addresses::assign(&layout);
    let mut table = SymbolTable::new(&layout, &addresses);
    let sections = layout.sections.iter().enumerate();
    let mut images = Vec::from_iter(sections.map(|(position, section)| Image::new(position, section, &mut table)));
    if layout.flags.contains(ObjectFlags::COMPRESSED_DEBUG) {
        images.iter_mut().filter(|image| image.section.key.name.starts_with(".debug_")).for_each(Image::compress);
    }
    let groups = table.groups();
    Ok(elf_file::write(&images, &groups, &table.entries)?)
}

/// A position in [`Layout::sections`], and an offset in that section.
#[derive(Clone, Copy)]
struct Address {
    section: usize,
    offset: u64,
}

/// The address of each piece, by its name.
struct Addresses(Vec<Option<Address>>);

impl Addresses {
    fn assign(layout: &Layout) -> Self {
        let mut addresses = vec![None; layout.names.len()];
        for (position, section) in layout.sections.iter().enumerate() {
            let mut end = 0u64;
            for piece in &section.pieces {
                let offset = end.next_multiple_of(piece.align);
                addresses[piece.name.0 as usize] = Some(Address { section: position, offset });
                end = offset + piece.size(&layout.functions);
            }
        }
        Addresses(addresses)
    }

    fn of_piece(&self, name: NameId, offset: i64) -> Address {
        let start = self.0[name.0 as usize].expect("the layout checked that the name is defined");
        Address { offset: start.offset.wrapping_add_signed(offset), ..start }
    }

    /// Where this unit's own definition is.
    fn of(&self, layout: &Layout, place: Place) -> Option<Address> {
        match place {
            Place::Code { function, offset } => Some(self.of_piece(function, offset.into())),
            Place::Name(name) => match layout.names[name].home {
                Home::Piece => Some(self.of_piece(name, 0)),
                Home::Alias { target, offset } => Some(self.of_piece(target, offset)),
                Home::Undefined | Home::Common { .. } => None,
            },
        }
    }
}

/// A symbol, still without its final index.
pub struct Entry<'a> {
    pub name: Cow<'a, str>,
    /// A position in [`Layout::sections`].
    pub section: Option<usize>,
    pub symbol: Sym,
}

/// A position in [`SymbolTable::entries`].
#[derive(Clone, Copy)]
pub struct EntryId(pub usize);

/// Collects symbols as relocations turn out to need them.
struct SymbolTable<'a> {
    layout: &'a Layout<'a>,
    addresses: &'a Addresses,
    entries: Vec<Entry<'a>>,
    of_names: Vec<Option<EntryId>>,
    of_sections: Vec<Option<EntryId>>,
}

/// A COMDAT group.
pub struct Group {
    pub signature: EntryId,
    /// Positions in [`Layout::sections`].
    pub members: Vec<usize>,
}

impl<'a> SymbolTable<'a> {
    fn new(layout: &'a Layout, addresses: &'a Addresses) -> Self {
        let (of_names, of_sections) = (vec![None; layout.names.len()], vec![None; layout.sections.iter().len()]);
        let mut table = SymbolTable { layout, addresses, entries: Vec::new(), of_names, of_sections };
        for (id, name) in layout.names.iter() {
            if name.is_present() && name.scope != Scope::Private {
                table.name_entry(id);
            }
        }
        table
    }

    fn add(&mut self, entry: Entry<'a>) -> EntryId {
        self.entries.push(entry);
        EntryId(self.entries.len() - 1)
    }

    fn add_local(&mut self, name: &'a str, section: usize, kind: elf::SymbolType) -> EntryId {
        let symbol = Sym { st_info: elf::SymbolInfo::new(elf::STB_LOCAL, kind), ..BLANK_SYMBOL };
        self.add(Entry { name: name.into(), section: Some(section), symbol })
    }

    fn name_entry(&mut self, id: NameId) -> EntryId {
        if let Some(entry) = self.of_names[id.0 as usize] {
            return entry;
        }
        let name = &self.layout.names[id];
        let address = self.addresses.of(self.layout, Place::Name(id));
        let (st_shndx, st_value) = match name.home {
            Home::Common { align } => (elf::SHN_COMMON, align),
            _ => (elf::SHN_UNDEF, address.map_or(0, |address| address.offset)),
        };
        let (st_info, st_other, st_size) = (symbol_info(name), visibility(name).into(), self.layout.names.size(id));
        let symbol = Sym { st_info, st_other, st_shndx, st_value, st_size, ..BLANK_SYMBOL };
        let entry = self.add(Entry { name: name.spelling(), section: address.map(|address| address.section), symbol });
        *self.of_names[id.0 as usize].insert(entry)
    }

    fn section_entry(&mut self, section: usize) -> EntryId {
        let entry = self.of_sections[section].unwrap_or_else(|| self.add_local("", section, elf::STT_SECTION));
        *self.of_sections[section].insert(entry)
    }

    /// The address of a fixup's target, if the linker could come to no other and needs no symbol to get there.
    fn settled_address(&self, fixup: &Fixup) -> Option<Address> {
        let address = self.addresses.of(self.layout, fixup.target)?;
        let Place::Name(id) = fixup.target else { return Some(address) };
        let name = &self.layout.names[id];
        let needs_symbol = match fixup.kind {
            FixupKind::Instruction(RelocationKind::Pc32 | RelocationKind::Plt32) => false,
            FixupKind::Instruction(_) | FixupKind::ThreadLocalOffset => true,
            _ => false,
        };
        // The linker finds a merged entry by the symbol's offset, or for a section by the addend.
        let may_miss_entry = fixup.addend != 0
            && matches!(
                self.layout.sections[address.section].key.class,
                SectionClass::Strings | SectionClass::Constants(_)
            );
        let is_plain = name.scope.is_local() && matches!(name.kind, NameKind::Function | NameKind::Object);
        (is_plain && !needs_symbol && !may_miss_entry).then_some(address)
    }

    fn groups(&mut self) -> Vec<Group> {
        let layout = self.layout;
        let mut groups: Vec<Group> = Vec::new();
        let mut positions = HashMap::new();
        for (position, section) in layout.sections.iter().enumerate() {
            let Some(signature) = section.key.group.as_deref() else { continue };
            let group = *positions.entry(signature).or_insert_with(|| {
                let named = layout.names.find(signature).and_then(|name| self.of_names[name.0 as usize]);
                let signature = named.unwrap_or_else(|| self.add_local(signature, position, elf::STT_NOTYPE));
                groups.push(Group { signature, members: Vec::new() });
                groups.len() - 1
            });
            groups[group].members.push(position);
        }
        groups
    }
}

const BLANK_SYMBOL: Sym = Sym {
    section: None,
    st_name: 0,
    st_info: elf::SymbolInfo(0),
    st_other: elf::SymbolOther(0),
    st_shndx: elf::SHN_UNDEF,
    st_value: 0,
    st_size: 0,
};

fn symbol_info(name: &Name) -> elf::SymbolInfo {
    let binding = match name.scope {
        Scope::Private | Scope::Local => elf::STB_LOCAL,
        Scope::Global => elf::STB_GLOBAL,
        Scope::Weak => elf::STB_WEAK,
    };
    let kind = match name.kind {
        NameKind::ThreadLocal => elf::STT_TLS,
        _ if name.home == Home::Undefined => elf::STT_NOTYPE,
        NameKind::Function => elf::STT_FUNC,
        NameKind::Ifunc => elf::STT_GNU_IFUNC,
        NameKind::Object => elf::STT_OBJECT,
    };
    elf::SymbolInfo::new(binding, kind)
}

fn visibility(name: &Name) -> elf::SymbolVisibility {
    match name.visibility {
        firn_schema::Visibility::Default => elf::STV_DEFAULT,
        firn_schema::Visibility::Hidden => elf::STV_HIDDEN,
        firn_schema::Visibility::Protected => elf::STV_PROTECTED,
    }
}

/// A section's bytes, and what is left for the linker to do to them.
pub struct Image<'a> {
    pub section: &'a Section<'a>,
    pub size: u64,
    pub align: u64,
    pub bytes: Vec<u8>,
    pub relocations: Vec<(EntryId, Rel)>,
    pub relocations_name: String,
    pub is_compressed: bool,
}

impl<'a> Image<'a> {
    fn new(position: usize, section: &'a Section<'a>, table: &mut SymbolTable) -> Self {
        let (layout, addresses) = (table.layout, table.addresses);
        let start_of = |name| addresses.of_piece(name, 0).offset;
        let size = section.pieces.last().map_or(0, |last| start_of(last.name) + last.size(&layout.functions));
        let align = section.pieces.iter().map(|piece| piece.align).max().unwrap_or(1);
        let relocations_name = format!(".rela{}", section.key.name);
        let mut image = Image {
            section,
            size,
            align,
            bytes: Vec::new(),
            relocations: Vec::new(),
            relocations_name,
            is_compressed: false,
        };
        if section.key.is_zero_filled() {
            return image;
        }

        image.bytes = vec![0; size as usize];
        let mut end = 0;
        for piece in &section.pieces {
            let start = start_of(piece.name);
            match &piece.body {
                Body::Code(function) => {
                    image.bytes[end as usize..start as usize].fill(CODE_PADDING);
                    image.put(start, &layout.functions[*function].code.bytes);
                }
                Body::Data(blob) => blob.chunks.iter().for_each(|(offset, bytes)| image.put(start + offset, bytes)),
            }
            for fixup in piece.fixups(&layout.functions) {
                image.fill(Address { section: position, offset: start + fixup.offset }, fixup, table);
            }
            end = start + piece.size(&layout.functions);
        }
        image
    }

    /// Relocations go on counting in the plain bytes.
    fn compress(&mut self) {
        // An `Elf64_Chdr`: the algorithm, and the plain size and alignment.
        let header = [elf::ELFCOMPRESS_ZLIB.0.into(), self.size, self.align].map(u64::to_le_bytes).concat();
        let mut encoder = ZlibEncoder::new(header, Compression::default());
        let bytes = encoder.write_all(&self.bytes).and_then(|()| encoder.finish()).expect("a vector takes any bytes");
        if bytes.len() < self.bytes.len() {
            (self.size, self.align, self.is_compressed, self.bytes) = (bytes.len() as u64, 8, true, bytes);
        }
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Fills a field if its value is known now, and leaves a relocation if not.
    fn fill(&mut self, field: Address, fixup: &Fixup, table: &mut SymbolTable) {
        let base = match fixup.kind {
            FixupKind::Distance(from) => table.addresses.of(table.layout, from),
            FixupKind::Relative | FixupKind::Instruction(RelocationKind::Pc32 | RelocationKind::Plt32) => Some(field),
            FixupKind::Absolute | FixupKind::ThreadLocalOffset | FixupKind::Instruction(_) => None,
        };
        let mut relocate = |symbol, r_addend| {
            let relocation = Rel { r_offset: field.offset, r_sym: 0, r_type: relocation_type(fixup), r_addend };
            self.relocations.push((symbol, relocation));
            0
        };
        let value = match (table.settled_address(fixup), base, fixup.target) {
            (Some(target), Some(base), _) if target.section == base.section => {
                target.offset.wrapping_sub(base.offset).wrapping_add_signed(fixup.addend)
            }
            (Some(target), ..) => {
                relocate(table.section_entry(target.section), fixup.addend.wrapping_add_unsigned(target.offset))
            }
            (None, _, Place::Name(name) | Place::Code { function: name, .. }) => {
                relocate(table.name_entry(name), fixup.addend)
            }
        };
        self.put(field.offset, &value.to_le_bytes()[..fixup.size.into()]);
    }
}

fn relocation_type(fixup: &Fixup) -> elf::RelocationType {
    let by_size = |types: [elf::RelocationType; 4]| types[fixup.size.ilog2() as usize];
    match fixup.kind {
        FixupKind::Absolute => by_size([elf::R_X86_64_8, elf::R_X86_64_16, elf::R_X86_64_32, elf::R_X86_64_64]),
        FixupKind::Relative | FixupKind::Distance(_) => {
            by_size([elf::R_X86_64_PC8, elf::R_X86_64_PC16, elf::R_X86_64_PC32, elf::R_X86_64_PC64])
        }
        FixupKind::ThreadLocalOffset => elf::R_X86_64_DTPOFF64,
        FixupKind::Instruction(RelocationKind::Pc32) => elf::R_X86_64_PC32,
        FixupKind::Instruction(RelocationKind::Plt32) => elf::R_X86_64_PLT32,
        FixupKind::Instruction(RelocationKind::GotLoad) => elf::R_X86_64_REX_GOTPCRELX,
        FixupKind::Instruction(RelocationKind::GotBranch) => elf::R_X86_64_GOTPCRELX,
        FixupKind::Instruction(RelocationKind::ThreadOffset) => elf::R_X86_64_TPOFF32,
        FixupKind::Instruction(RelocationKind::GotThreadOffset) => elf::R_X86_64_GOTTPOFF,
        FixupKind::Instruction(RelocationKind::GeneralDynamic) => elf::R_X86_64_TLSGD,
    }
}
