//! DWARF for `-g`. The unit has the [`entries`] that need no addresses. This module adds those of each function's
//! code: its ranges, its blocks, its inlined calls, and the [`locations`] of their variables.

mod entries;
mod lines;
mod locations;
mod scopes;
mod split;

use std::borrow::Cow;

use firn_schema::{DebugEntry, DebugInfo, ObjectFlags};
use gimli::{
    DwAt, DwLang, Encoding, Format, LineEncoding, SectionId,
    write::{
        self, Address, AttributeValue, DwarfUnit, Expression, FileId, LineProgram, LineString, Range, RangeList,
        UnitEntryId,
    },
};
use hashbrown::{HashMap, HashSet};

pub use self::{
    entries::of as debug_entries,
    lines::{Files, Row, Source},
};
use self::{lines::or_unknown, split::AddressTable};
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

/// The sections that a unit may have.
const SECTIONS: [SectionId; 9] = {
    use SectionId::*;
    [DebugInfo, DebugAbbrev, DebugRanges, DebugRngLists, DebugLoc, DebugLocLists, DebugStr, DebugLine, DebugAddr]
};

/// A name for the start of each of [`SECTIONS`].
struct Starts(HashMap<SectionId, NameId>);

impl Starts {
    fn of(&self, section: SectionId) -> NameId {
        self.0[&section]
    }
}

type Blobs = Vec<(SectionId, Blob<'static>)>;

struct Written {
    linked: Blobs,
    /// For a `.dwo` file.
    split: Blobs,
}

pub fn add_debug_sections(layout: &mut Layout, line_table: LineTable) -> Result<(), ObjectError> {
    let Some(debug) = &layout.unit.debug else { return Ok(()) };
    let split_file = debug.split_file.as_deref().filter(|_| layout.flags.contains(ObjectFlags::SPLIT_DEBUG));
    if split_file.is_some() && debug.is_version_4 {
        return Err(ObjectError::SplitVersion);
    }
    // gdb needs the lengths of a split unit's ranges, which are not known before the assembler has run.
    let split_file = split_file.filter(|_| line_table == LineTable::Ours);
    let starts = Starts(SECTIONS.iter().map(|&id| (id, layout.names.add_private(&id.name()[1..]))).collect());
    let sources = Vec::from_iter(layout.functions.iter().map(|function| Source::new(debug, function)));
    let mut writer = DebugWriter::new(debug, &layout.names, line_table, split_file.is_some());
    writer.find_abstract_functions(&sources);
    sources.iter().for_each(|&source| writer.add_function(source));
    debug.roots.iter().for_each(|&root| _ = writer.entry(root));
    if writer.covered.is_empty() && debug.roots.is_empty() {
        return Ok(());
    }
    writer.describe_source();
    let Written { linked, split } = match split_file {
        Some(file) => writer.finish_split(file, &starts)?,
        None => writer.finish(&starts)?,
    };

    for (id, mut blob) in linked {
        match (id, line_table) {
            (SectionId::DebugLine, LineTable::Assemblers) => blob = Blob::default(),
            (SectionId::DebugInfo, _) => address_thread_locals(&mut blob, &layout.names),
            _ => {}
        }
        // The assembler would refer to each string as the first one plus an offset, which merging breaks.
        let merges = id == SectionId::DebugStr && line_table == LineTable::Ours;
        let class = if merges { SectionClass::Comment } else { SectionClass::Unloaded };
        layout.define(starts.of(id), SectionKey::named(id.name(), class), 1, blob);
    }
    for (name, blob) in split.into_iter().filter_map(|(id, blob)| Some((id.dwo_name()?, blob))) {
        layout.add_private("dwo", SectionKey::named(name, SectionClass::Unloaded), 1, blob);
    }
    Ok(())
}

/// The sections of a unit, but for the empty ones. `start` names those that they refer to.
fn write_unit(
    dwarf: &mut DwarfUnit,
    addresses: &Addresses,
    start: impl Fn(SectionId) -> NameId,
) -> Result<Blobs, ObjectError> {
    let mut sections = write::Sections::new(Relocatable::new());
    dwarf.write(&mut sections)?;
    let take = |id| Some((id, std::mem::replace(sections.get_mut(id)?, Relocatable::new())));
    let written = SECTIONS.into_iter().filter_map(take).filter(|(_, section)| !section.is_empty());
    Ok(written.map(|(id, section)| (id, section.into_blob(addresses, &start))).collect())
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
    /// Only a split unit has one.
    address_table: Option<AddressTable>,
    /// By index into [`DebugInfo::files`].
    files: Vec<FileId>,
    /// The number that the line table has for each, if gimli is not to write it.
    file_numbers: Option<Vec<u64>>,
    /// What has become of each of `entries`, and those that are yet to get their attributes.
    written: Vec<Option<UnitEntryId>>,
    unfinished: Vec<(u32, UnitEntryId)>,
    /// The functions that have code in several places, each of which refers to the function's entry.
    abstract_functions: HashSet<u32>,
    covered: Vec<Range>,
}

impl<'a> DebugWriter<'a> {
    fn new(debug: &'a DebugInfo, names: &'a Names<'a>, line_table: LineTable, is_split: bool) -> Self {
        let encoding =
            Encoding { format: Format::Dwarf32, version: if debug.is_version_4 { 4 } else { 5 }, address_size: 8 };
        let text = |name: &str| LineString::String(or_unknown(name).into());
        let main_file = text(debug.files.first().map_or("", String::as_str));
        let mut program =
            LineProgram::new(encoding, LineEncoding::default(), text(&debug.directory), None, main_file, None);
        let directory = program.default_directory();
        // Rows in file 1 need not name it, and binutils 2.40 takes such rows for file 0's. So no row is in file 1.
        program.add_file(text("<built-in>"), directory, None);
        let files = Vec::from_iter(debug.files.iter().map(|file| program.add_file(text(file), directory, None)));
        let file_numbers = match line_table {
            LineTable::Assemblers => {
                let numbered = Files::new(debug);
                Some((0..files.len() as u32).map(|file| numbered.number(file) as u64).collect())
            }
            LineTable::Ours => is_split.then(|| {
                let numbers: HashMap<FileId, u64> = program.files().map(|(id, ..)| id).zip(0..).collect();
                files.iter().map(|id| numbers[id]).collect()
            }),
        };
        let mut dwarf = DwarfUnit::new(encoding);
        if is_split {
            split::reserve_id(&mut dwarf);
        }
        dwarf.unit.line_program = program;
        let (entries, scope_entries) = entries::of(debug);
        DebugWriter {
            debug,
            names,
            line_table,
            dwarf,
            addresses: Addresses::default(),
            address_table: is_split.then(AddressTable::default),
            files,
            file_numbers,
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
        Some(match &self.file_numbers {
            Some(numbers) => AttributeValue::Udata(numbers[file as usize]),
            None => AttributeValue::FileIndex(Some(id)),
        })
    }

    fn address(&mut self, function: NameId, offset: u32) -> Address {
        self.addresses.of(Place::Code { function, offset })
    }

    /// Pushes a symbol's address.
    fn address_expression(&mut self, name: NameId) -> Expression {
        if let Some(table) = &mut self.address_table {
            return table.expression(name, self.names[name].kind);
        }
        let mut expression = Expression::new();
        expression.op_addr(self.addresses.of(Place::Name(name)));
        expression
    }

    /// Completes the entries, and gives the root the attributes that go with them.
    fn describe_source(&mut self) {
        self.finish_entries();
        let (root, debug) = (self.dwarf.unit.root(), self.debug);
        self.set_text(root, gimli::DW_AT_producer, PRODUCER);
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(DwLang(debug.language)));
        self.set_text(root, gimli::DW_AT_name, debug.files.first().map_or("", String::as_str));
    }

    /// Gives the root the attributes that go with the line table.
    fn describe_code(&mut self) {
        let (root, debug) = (self.dwarf.unit.root(), self.debug);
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
    }

    fn finish(mut self, starts: &Starts) -> Result<Written, ObjectError> {
        self.describe_code();
        Ok(Written { linked: write_unit(&mut self.dwarf, &self.addresses, |id| starts.of(id))?, split: Vec::new() })
    }
}
