//! The ELF container. `object`'s writer takes two rounds: one reserves room for everything, one fills it.

use object::{
    Endianness, elf,
    write::{
        Result, StringId,
        elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer},
    },
};

use super::elf::{Entry, Group, Image};

/// The size of an `Elf64_Rela`.
const RELOCATION_SIZE: u64 = 24;
/// Linkers read sections in place, but need no more alignment than this in the file.
const MAX_FILE_ALIGN: u64 = 16;

/// A section's reserved room.
#[derive(Clone, Copy)]
struct Slot {
    index: SectionIndex,
    name: StringId,
    offset: u64,
}

/// The reserved room for an [`Image`].
struct ImageSlots {
    contents: Slot,
    relocations: Option<Slot>,
}

/// The symbol table's reserved room.
struct SymbolSlots {
    /// Positions among the entries, in the order of the table: local symbols come first.
    order: Vec<usize>,
    locals: u32,
    /// By position among the entries.
    indices: Vec<SymbolIndex>,
    names: Vec<Option<StringId>>,
}

pub fn write(images: &[Image], groups: &[Group], entries: &[Entry]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);

    writer.reserve_file_header();
    let group_slots: Vec<Slot> = groups.iter().map(|group| reserve_group(&mut writer, group, images)).collect();
    let image_slots: Vec<ImageSlots> = images.iter().map(|image| reserve_image(&mut writer, image)).collect();
    let symbols = reserve_symbols(&mut writer, entries, &image_slots)?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&file_header(images, entries))?;
    for group in groups {
        writer.write_comdat_header();
        for slots in group.members.iter().map(|&member| &image_slots[member]) {
            writer.write_comdat_entry(slots.contents.index);
            slots.relocations.inspect(|relocations| writer.write_comdat_entry(relocations.index));
        }
    }
    for image in images {
        write_image(&mut writer, image, &symbols);
    }
    write_symbols(&mut writer, entries, &symbols, &image_slots);
    writer.write_shstrtab();

    writer.write_null_section_header();
    let symtab = writer.symtab_index();
    for (group, slot) in groups.iter().zip(group_slots) {
        let signature = symbols.indices[group.signature.0];
        writer.write_comdat_section_header(slot.name, symtab, signature, slot.offset, group_size(group, images));
    }
    for (image, slots) in images.iter().zip(&image_slots) {
        write_image_headers(&mut writer, image, slots);
    }
    writer.write_symtab_section_header(symbols.locals);
    writer.write_symtab_shndx_section_header();
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

fn file_header(images: &[Image], entries: &[Entry]) -> FileHeader {
    let uses_extensions = images.iter().any(|image| image.section.key.retained)
        || entries.iter().any(|entry| entry.symbol.st_info.st_type() == elf::STT_GNU_IFUNC);
    FileHeader {
        os_abi: if uses_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
        abi_version: 0,
        e_type: elf::ET_REL,
        e_machine: elf::EM_X86_64,
        e_entry: 0,
        e_flags: elf::FileFlags(0),
    }
}

/// A group holds its sections' relocations too.
fn group_size(group: &Group, images: &[Image]) -> usize {
    group.members.iter().map(|&member| if images[member].relocations.is_empty() { 1 } else { 2 }).sum()
}

fn reserve_group(writer: &mut Writer, group: &Group, images: &[Image]) -> Slot {
    let offset = writer.reserve_comdat(group_size(group, images));
    Slot { index: writer.reserve_section_index(), name: writer.add_section_name(b".group"), offset }
}

fn reserve_image<'a>(writer: &mut Writer<'a>, image: &'a Image) -> ImageSlots {
    let contents = Slot {
        index: writer.reserve_section_index(),
        name: writer.add_section_name(image.section.key.name.as_bytes()),
        offset: writer.reserve(image.bytes.len() as u64, image.align.min(MAX_FILE_ALIGN)),
    };
    let relocations = (!image.relocations.is_empty()).then(|| Slot {
        index: writer.reserve_section_index(),
        name: writer.add_section_name(image.relocations_name.as_bytes()),
        offset: writer.reserve_relocations(image.relocations.len(), true),
    });
    ImageSlots { contents, relocations }
}

fn reserve_symbols<'a>(writer: &mut Writer<'a>, entries: &'a [Entry], images: &[ImageSlots]) -> Result<SymbolSlots> {
    let is_local = |&entry: &usize| entries[entry].symbol.st_info.st_bind() == elf::STB_LOCAL;
    let (mut order, globals): (Vec<usize>, Vec<usize>) = (0..entries.len()).partition(is_local);
    let locals = order.len() as u32 + 1;
    order.extend(globals);

    writer.reserve_null_symbol_index();
    let mut indices = vec![SymbolIndex(0); entries.len()];
    for &entry in &order {
        let section = entries[entry].section.map(|section| images[section].contents.index);
        indices[entry] = writer.reserve_symbol_index(section);
    }
    let names = entries.iter().map(|entry| (!entry.name.is_empty()).then(|| writer.add_string(entry.name.as_bytes())));
    let names = names.collect();

    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    if writer.symtab_shndx_needed() {
        writer.reserve_symtab_shndx_section_index();
    }
    writer.reserve_symtab_shndx();
    writer.require_strtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    Ok(SymbolSlots { order, locals, indices, names })
}

fn write_image(writer: &mut Writer, image: &Image, symbols: &SymbolSlots) {
    writer.write_align(image.align.min(MAX_FILE_ALIGN));
    writer.write(&image.bytes);
    if !image.relocations.is_empty() {
        writer.write_align_relocation();
    }
    for (entry, relocation) in &image.relocations {
        writer.write_relocation(true, &Rel { r_sym: symbols.indices[entry.0].0, ..*relocation });
    }
}

fn write_symbols(writer: &mut Writer, entries: &[Entry], symbols: &SymbolSlots, images: &[ImageSlots]) {
    writer.write_null_symbol();
    for &position in &symbols.order {
        let entry = &entries[position];
        let section = entry.section.map(|section| images[section].contents.index.0);
        writer.write_symbol(&Sym { section, st_name: writer.string_offset(symbols.names[position]), ..entry.symbol });
    }
    writer.write_symtab_shndx();
    writer.write_strtab();
}

fn write_image_headers(writer: &mut Writer, image: &Image, slots: &ImageSlots) {
    let key = &image.section.key;
    let is_array = [elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY, elf::SHT_PREINIT_ARRAY].contains(&key.section_type());
    writer.write_section_header(&SectionHeader {
        sh_name: writer.section_name_offset(Some(slots.contents.name)),
        sh_type: key.section_type(),
        sh_flags: if image.is_compressed { key.flags() | elf::SHF_COMPRESSED } else { key.flags() },
        sh_offset: slots.contents.offset,
        sh_size: image.size,
        sh_addralign: image.align,
        sh_entsize: if is_array { 8 } else { key.merged_size().unwrap_or(0) },
        ..SectionHeader::default()
    });
    let Some(relocations) = slots.relocations else { return };
    let symtab = writer.symtab_index();
    writer.write_section_header(&SectionHeader {
        sh_name: writer.section_name_offset(Some(relocations.name)),
        sh_type: elf::SHT_RELA,
        sh_flags: elf::SHF_INFO_LINK | (key.flags() & elf::SHF_GROUP),
        sh_addr: 0,
        sh_offset: relocations.offset,
        sh_size: image.relocations.len() as u64 * RELOCATION_SIZE,
        sh_link: symtab.0,
        sh_info: slots.contents.index.0,
        sh_addralign: 8,
        sh_entsize: RELOCATION_SIZE,
    });
}
