//! DWARF for `-g`. The unit has the [`entries`] that need no addresses. This module adds those of each function's
//! code: its ranges, its blocks, its inlined calls, and the [`locations`] of their variables.

mod entries;
mod lines;
mod locations;
mod scopes;

use std::borrow::Cow;

use firn_schema::{DebugEntry, DebugInfo};
use gimli::{
    DwAt, DwLang, Encoding, Format, LineEncoding, SectionId,
    write::{self, Address, AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, UnitEntryId},
};
use hashbrown::{HashMap, HashSet};

use self::lines::or_unknown;
pub use self::{
    entries::of as debug_entries,
    lines::{Files, Row, Source},
};
use super::{
    ObjectError,
    layout::{Blob, FixupKind, Layout, PRODUCER, Place},
    relocatable::{Addresses, Relocatable},
    sections::{SectionClass, SectionKey},
    symbols::{NameId, NameKind, Names},
};

/// Who writes the line table. In text it must be the assembler, since only it knows where instructions end up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineTable {
    Ours,
    Assemblers,
}

pub fn add_debug_sections(layout: &mut Layout, line_table: LineTable) -> Result<(), ObjectError> {
    let Some(debug) = &layout.unit.debug else { return Ok(()) };
    let sources = Vec::from_iter(layout.functions.iter().map(|function| Source::new(debug, function)));
    let mut writer = DebugWriter::new(debug, &layout.names, line_table);
    writer.find_abstract_functions(&sources);
    sources.iter().for_each(|&source| writer.add_function(source));
    debug.roots.iter().for_each(|&root| _ = writer.entry(root));
    if writer.covered.is_empty() && debug.roots.is_empty() {
        return Ok(());
    }
    let (mut sections, addresses) = writer.finish()?;

    let mut written = vec![
        (SectionId::DebugInfo, &mut sections.debug_info.0),
        (SectionId::DebugAbbrev, &mut sections.debug_abbrev.0),
        (SectionId::DebugRanges, &mut sections.debug_ranges.0),
        (SectionId::DebugRngLists, &mut sections.debug_rnglists.0),
        (SectionId::DebugLoc, &mut sections.debug_loc.0),
        (SectionId::DebugLocLists, &mut sections.debug_loclists.0),
        (SectionId::DebugStr, &mut sections.debug_str.0),
        (SectionId::DebugLine, &mut sections.debug_line.0),
    ];
    written.retain(|(_, section)| !section.is_empty());
    let starts: HashMap<SectionId, NameId> =
        written.iter().map(|(id, _)| (*id, layout.names.add_private(&id.name()[1..]))).collect();
    for (id, section) in written {
        let mut blob = match (id, line_table) {
            (SectionId::DebugLine, LineTable::Assemblers) => Blob::default(),
            _ => std::mem::replace(section, Relocatable::new()).into_blob(&addresses, |id| starts[&id]),
        };
        address_thread_locals(&mut blob, &layout.names);
        // The assembler would refer to each string as the first one plus an offset, which merging breaks.
        let merges = id == SectionId::DebugStr && line_table == LineTable::Ours;
        let class = if merges { SectionClass::Comment } else { SectionClass::Unloaded };
        layout.define(starts[&id], SectionKey::named(id.name(), class), 1, blob);
    }
    Ok(())
}

/// gimli relocates only the operand of `DW_OP_addr`. That of a thread-local variable is really a constant offset.
fn address_thread_locals(blob: &mut Blob, names: &Names) {
    for fixup in &mut blob.fixups {
        if matches!(fixup.target, Place::Name(name) if names[name].kind == NameKind::ThreadLocal) {
            fixup.kind = FixupKind::ThreadLocalOffset;
            blob.chunks[0].1.to_mut()[fixup.offset as usize - 1] = gimli::DW_OP_const8u.0;
        }
    }
}

struct DebugWriter<'a> {
    debug: &'a DebugInfo,
    entries: Cow<'a, [DebugEntry]>,
    scope_entries: Cow<'a, [u32]>,
    names: &'a Names<'a>,
    line_table: LineTable,
    dwarf: DwarfUnit,
    addresses: Addresses,
    /// By index into [`DebugInfo::files`].
    files: Vec<FileId>,
    assemblers_files: Files<'a>,
    /// What has become of each of `entries`, and those that are yet to get their attributes.
    written: Vec<Option<UnitEntryId>>,
    unfinished: Vec<(u32, UnitEntryId)>,
    /// The functions that have code in several places, each of which refers to the function's entry.
    abstract_functions: HashSet<u32>,
    covered: Vec<Range>,
}

impl<'a> DebugWriter<'a> {
    fn new(debug: &'a DebugInfo, names: &'a Names<'a>, line_table: LineTable) -> Self {
        let encoding =
            Encoding { format: Format::Dwarf32, version: if debug.is_version_4 { 4 } else { 5 }, address_size: 8 };
        let text = |name: &str| LineString::String(or_unknown(name).into());
        let main_file = text(debug.files.first().map_or("", String::as_str));
        let mut program =
            LineProgram::new(encoding, LineEncoding::default(), text(&debug.directory), None, main_file, None);
        let directory = program.default_directory();
        // Rows in file 1 need not name it, and binutils 2.40 takes such rows for file 0's. So no row is in file 1.
        program.add_file(text("<built-in>"), directory, None);
        let files = debug.files.iter().map(|file| program.add_file(text(file), directory, None)).collect();
        let mut dwarf = DwarfUnit::new(encoding);
        dwarf.unit.line_program = program;
        let (entries, scope_entries) = entries::of(debug);
        DebugWriter {
            debug,
            names,
            line_table,
            dwarf,
            addresses: Addresses::default(),
            files,
            assemblers_files: Files::new(debug),
            written: vec![None; entries.len()],
            unfinished: Vec::new(),
            abstract_functions: HashSet::new(),
            covered: Vec::new(),
            entries,
            scope_entries,
        }
    }

    fn add_function(&mut self, source: Source) {
        let Some(scope) = source.own_scope() else { return };
        let (function, size) = (source.function.name, source.function.code.bytes.len() as u32);
        let (begin, end) = (self.address(function, 0), self.address(function, size));
        self.covered.push(Range::StartEnd { begin, end });
        let rows = source.rows();
        self.add_lines(&rows, begin, size);
        self.add_scopes(source, scope, rows.iter().find(|row| row.ends_prologue).map_or(0, |row| row.offset));
    }

    fn add_lines(&mut self, rows: &[Row], start: Address, size: u32) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(start));
        for &Row { offset, position, ends_prologue } in rows {
            let row = program.row();
            row.address_offset = offset.into();
            row.file = self.files[position.file as usize];
            row.line = position.line.into();
            row.column = position.column.into();
            row.prologue_end = ends_prologue;
            program.generate_row();
        }
        program.end_sequence(size.into());
    }

    fn set_ranges(&mut self, entry: UnitEntryId, function: NameId, ranges: &[(u32, u32)]) {
        let is_exact = self.line_table == LineTable::Ours;
        if let [(start, end)] = *ranges {
            let high = match is_exact {
                true => AttributeValue::Udata((end - start).into()),
                false => AttributeValue::Address(self.address(function, end)),
            };
            let low = self.address(function, start);
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(low));
            return self.set(entry, gimli::DW_AT_high_pc, high);
        }
        let mut list = Vec::from_iter(is_exact.then(|| Range::BaseAddress { address: self.address(function, 0) }));
        list.extend(ranges.iter().map(|&(start, end)| match is_exact {
            true => Range::OffsetPair { begin: start.into(), end: end.into() },
            false => Range::StartEnd { begin: self.address(function, start), end: self.address(function, end) },
        }));
        self.set_range_list(entry, list);
    }

    fn set_range_list(&mut self, entry: UnitEntryId, ranges: Vec<Range>) {
        let list = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let text = self.dwarf.strings.add(or_unknown(text));
        self.set(entry, name, AttributeValue::StringRef(text));
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn file(&self, file: u32) -> Option<AttributeValue> {
        let &id = self.files.get(file as usize)?;
        Some(match self.line_table {
            LineTable::Ours => AttributeValue::FileIndex(Some(id)),
            LineTable::Assemblers => AttributeValue::Udata(self.assemblers_files.number(file) as u64),
        })
    }

    fn address(&mut self, function: NameId, offset: u32) -> Address {
        self.addresses.of(Place::Code { function, offset })
    }

    fn finish(mut self) -> Result<(write::Sections<Relocatable>, Addresses), ObjectError> {
        self.finish_entries();
        let (root, debug) = (self.dwarf.unit.root(), self.debug);
        self.set_text(root, gimli::DW_AT_producer, PRODUCER);
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(DwLang(debug.language)));
        self.set_text(root, gimli::DW_AT_name, debug.files.first().map_or("", String::as_str));
        self.set_text(root, gimli::DW_AT_comp_dir, &debug.directory);
        // gimli writes a line table only if it sees that something needs one.
        if let Some(&file) = self.files.first().filter(|_| self.covered.is_empty()) {
            self.set(root, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        }
        let covered = std::mem::take(&mut self.covered);
        if !covered.is_empty() {
            self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            self.set_range_list(root, covered);
        }
        let mut sections = write::Sections::new(Relocatable::new());
        self.dwarf.write(&mut sections)?;
        Ok((sections, self.addresses))
    }
}
