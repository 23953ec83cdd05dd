//! DWARF 4 for `-g`: the line table, and an entry for each function and each inlined call.

use firn_schema::{DebugInfo, NO_INDEX, Origin};
use gimli::{
    DwAt, DwLang, Encoding, Format, LineEncoding, SectionId,
    write::{self, Address, AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, UnitEntryId},
};
use hashbrown::HashMap;

use super::{
    ObjectError,
    layout::{Blob, Function, Layout, PRODUCER, Place},
    relocatable::{Addresses, Relocatable},
    sections::{SectionClass, SectionKey},
    symbols::NameId,
};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// Who writes the line table. In text it must be the assembler, since only it knows where instructions end up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineTable {
    Ours,
    Assemblers,
}

/// A point in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// An index into [`DebugInfo::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A row of the line table.
#[derive(Clone, Copy)]
pub struct Row {
    pub offset: u32,
    pub position: Position,
    /// Where a breakpoint on the function belongs.
    pub ends_prologue: bool,
}

/// A function's origins in terms of its unit.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    debug: &'a DebugInfo,
    function: &'a Function<'a>,
}

impl<'a> Source<'a> {
    pub fn new(debug: &'a DebugInfo, function: &'a Function<'a>) -> Self {
        Source { debug, function }
    }

    /// The line table's rows. Code without an origin belongs to what came before it.
    pub fn rows(self) -> Vec<Row> {
        let Some(own_scope) = self.own_scope() else { return Vec::new() };
        let own_scope = &self.debug.scopes[own_scope as usize];
        let mut rows: Vec<Row> = Vec::new();
        for (offset, _, origin) in self.runs() {
            let position = self.position(self.origin(origin));
            if rows.is_empty() && offset > 0 {
                let heading = Position { file: own_scope.file, line: own_scope.line, column: 0 };
                rows.push(Row { offset: 0, position: heading, ends_prologue: false });
                rows.push(Row { offset, position, ends_prologue: true });
            } else if rows.last().is_none_or(|last| last.position != position) {
                rows.push(Row { offset, position, ends_prologue: false });
            }
        }
        rows
    }

    /// The start, end and origin of each stretch of code that is not empty.
    fn runs(self) -> impl Iterator<Item = (u32, u32, u32)> {
        let code = self.function.code;
        let known = code.lines.iter().copied().filter(|&(_, origin)| origin != NO_INDEX);
        let ends = known.clone().skip(1).map(|(offset, _)| offset).chain([code.bytes.len() as u32]);
        known.zip(ends).map(|((start, origin), end)| (start, end, origin)).filter(|(start, end, _)| start < end)
    }

    /// The scope of the function itself, at the far end of any chain of inlined calls.
    fn own_scope(self) -> Option<u32> {
        let (_, _, first) = self.runs().next()?;
        self.chain(first).last().map(|origin| self.scope(origin))
    }

    /// An origin, then the call that it was inlined at, and so on outwards.
    fn chain(self, origin: u32) -> impl Iterator<Item = Origin> {
        let caller = move |origin: &Origin| (origin.inlined_at != NO_INDEX).then(|| self.origin(origin.inlined_at));
        std::iter::successors(Some(self.origin(origin)), caller)
    }

    fn origin(self, index: u32) -> Origin {
        self.function.code.origin_table[index as usize]
    }

    fn scope(self, origin: Origin) -> u32 {
        self.function.bindings.scopes[origin.scope as usize]
    }

    fn position(self, origin: Origin) -> Position {
        let scope = &self.debug.scopes[self.scope(origin) as usize];
        Position { file: scope.file, line: scope.line.saturating_add_signed(origin.line), column: origin.column }
    }
}

/// The unit's source files as DWARF numbers them: from 1, and each name once.
pub struct Files<'a> {
    pub names: Vec<&'a str>,
    numbers: Vec<usize>,
}

impl<'a> Files<'a> {
    pub fn new(debug: &'a DebugInfo) -> Self {
        let mut names = Vec::new();
        let mut known = HashMap::new();
        let number = |file: &'a String| {
            let name = or_unknown(file);
            *known.entry(name).or_insert_with(|| {
                names.push(name);
                names.len()
            })
        };
        let numbers = debug.files.iter().map(number).collect();
        Files { names, numbers }
    }

    pub fn number(&self, file: u32) -> usize {
        self.numbers[file as usize]
    }
}

/// DWARF's strings end at a zero, and an empty name ends a list.
fn or_unknown(name: &str) -> &str {
    name.split('\0').next().filter(|name| !name.is_empty()).unwrap_or("<unknown>")
}

pub fn add_debug_sections(layout: &mut Layout, line_table: LineTable) -> Result<(), ObjectError> {
    let Some(debug) = &layout.unit.debug else { return Ok(()) };
    let mut writer = DebugWriter::new(debug);
    for function in &layout.functions {
        writer.add_function(Source::new(debug, function), !layout.names[function.name].scope.is_local());
    }
    if writer.covered.is_empty() {
        return Ok(());
    }
    let (mut sections, addresses) = writer.finish()?;

    let written = [
        (SectionId::DebugInfo, &mut sections.debug_info.0),
        (SectionId::DebugAbbrev, &mut sections.debug_abbrev.0),
        (SectionId::DebugRanges, &mut sections.debug_ranges.0),
        (SectionId::DebugStr, &mut sections.debug_str.0),
        (SectionId::DebugLine, &mut sections.debug_line.0),
    ];
    let starts: HashMap<SectionId, NameId> =
        written.iter().map(|(id, _)| (*id, layout.names.add_private(&id.name()[1..]))).collect();
    for (id, section) in written {
        let blob = match (id, line_table) {
            (SectionId::DebugLine, LineTable::Assemblers) => Blob::default(),
            _ => std::mem::replace(section, Relocatable::new()).into_blob(&addresses, |id| starts[&id]),
        };
        // The assembler would refer to each string as the first one plus an offset, which merging breaks.
        let merges = id == SectionId::DebugStr && line_table == LineTable::Ours;
        let class = if merges { SectionClass::Comment } else { SectionClass::Unloaded };
        layout.define(starts[&id], SectionKey::named(id.name(), class), 1, blob);
    }
    Ok(())
}

struct DebugWriter<'a> {
    debug: &'a DebugInfo,
    dwarf: DwarfUnit,
    addresses: Addresses,
    /// By index into [`DebugInfo::files`].
    files: Vec<FileId>,
    /// For each scope, the first one of the same source function.
    owners: Vec<u32>,
    /// The entries that inlined calls refer to, by owning scope.
    abstract_entries: HashMap<u32, UnitEntryId>,
    covered: Vec<Range>,
}

/// The code that one inlined call became.
struct InlinedCall {
    entry: UnitEntryId,
    ranges: Vec<(u32, u32)>,
}

impl<'a> DebugWriter<'a> {
    fn new(debug: &'a DebugInfo) -> Self {
        let text = |name: &str| LineString::String(or_unknown(name).into());
        let main_file = text(debug.files.first().map_or("", String::as_str));
        let mut program =
            LineProgram::new(ENCODING, LineEncoding::default(), text(&debug.directory), None, main_file, None);
        let directory = program.default_directory();
        let files = debug.files.iter().map(|file| program.add_file(text(file), directory, None)).collect();
        let mut dwarf = DwarfUnit::new(ENCODING);
        dwarf.unit.line_program = program;

        let mut firsts = HashMap::new();
        let scopes = (0..).zip(&debug.scopes);
        let owners = scopes.map(|(index, scope)| *firsts.entry((&scope.name, &scope.linkage_name)).or_insert(index));
        let (owners, addresses) = (owners.collect(), Addresses::default());
        DebugWriter { debug, dwarf, addresses, files, owners, abstract_entries: HashMap::new(), covered: Vec::new() }
    }

    fn add_function(&mut self, source: Source, is_external: bool) {
        let Some(scope) = source.own_scope() else { return };
        let (function, size) = (source.function.name, source.function.code.bytes.len() as u32);
        let (begin, end) = (self.address(function, 0), self.address(function, size));
        self.covered.push(Range::StartEnd { begin, end });
        self.add_lines(source, begin, size);

        let entry = self.add_subprogram(self.owners[scope as usize]);
        self.set_ranges(entry, function, &[(0, size)]);
        if is_external {
            self.set(entry, gimli::DW_AT_external, AttributeValue::FlagPresent);
        }
        for call in self.add_inlined_calls(source, entry) {
            self.set_ranges(call.entry, function, &call.ranges);
        }
    }

    fn add_lines(&mut self, source: Source, start: Address, size: u32) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(start));
        for Row { offset, position, ends_prologue } in source.rows() {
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

    /// Builds the tree of inlined calls. A call is known by its parent, its own origin and its callee.
    fn add_inlined_calls(&mut self, source: Source, function: UnitEntryId) -> Vec<InlinedCall> {
        let mut calls: Vec<InlinedCall> = Vec::new();
        let mut known = HashMap::new();
        let mut chain = Vec::new();
        for (start, end, origin) in source.runs() {
            chain.clear();
            chain.extend(source.chain(origin));
            let mut parent = function;
            for inner in chain.iter().rev().skip(1) {
                let callee = self.owners[source.scope(*inner) as usize];
                let index = *known.entry((parent, inner.inlined_at, callee)).or_insert_with(|| {
                    let position = source.position(source.origin(inner.inlined_at));
                    calls.push(InlinedCall { entry: self.add_call(parent, callee, position), ranges: Vec::new() });
                    calls.len() - 1
                });
                let call = &mut calls[index];
                match call.ranges.last_mut() {
                    Some((_, last_end)) if *last_end == start => *last_end = end,
                    _ => call.ranges.push((start, end)),
                }
                parent = call.entry;
            }
        }
        calls
    }

    fn add_call(&mut self, parent: UnitEntryId, callee: u32, position: Position) -> UnitEntryId {
        let callee = self.abstract_entry(callee);
        let entry = self.dwarf.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(callee));
        self.set(entry, gimli::DW_AT_call_file, self.file(position.file));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(position.line.into()));
        self.set(entry, gimli::DW_AT_call_column, AttributeValue::Udata(position.column.into()));
        entry
    }

    fn abstract_entry(&mut self, scope: u32) -> UnitEntryId {
        if let Some(&entry) = self.abstract_entries.get(&scope) {
            return entry;
        }
        let entry = self.add_subprogram(scope);
        self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        self.abstract_entries.insert(scope, entry);
        entry
    }

    fn add_subprogram(&mut self, scope: u32) -> UnitEntryId {
        let scope = &self.debug.scopes[scope as usize];
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
        self.set_text(entry, gimli::DW_AT_name, &scope.name);
        if let Some(linkage_name) = &scope.linkage_name {
            self.set_text(entry, gimli::DW_AT_linkage_name, linkage_name);
        }
        self.set(entry, gimli::DW_AT_decl_file, self.file(scope.file));
        self.set(entry, gimli::DW_AT_decl_line, AttributeValue::Udata(scope.line.into()));
        entry
    }

    fn set_ranges(&mut self, entry: UnitEntryId, function: NameId, ranges: &[(u32, u32)]) {
        if let [(start, end)] = *ranges {
            let (start, end) = (self.address(function, start), self.address(function, end));
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(start));
            self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Address(end));
        } else {
            let range = |&(start, end)| Range::StartEnd {
                begin: self.address(function, start),
                end: self.address(function, end),
            };
            let list = ranges.iter().map(range).collect();
            self.set_range_list(entry, list);
        }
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

    fn file(&self, file: u32) -> AttributeValue {
        AttributeValue::FileIndex(Some(self.files[file as usize]))
    }

    fn address(&mut self, function: NameId, offset: u32) -> Address {
        self.addresses.of(Place::Code { function, offset })
    }

    fn finish(mut self) -> Result<(write::Sections<Relocatable>, Addresses), ObjectError> {
        let (root, debug) = (self.dwarf.unit.root(), self.debug);
        self.set_text(root, gimli::DW_AT_producer, PRODUCER);
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(DwLang(debug.language)));
        self.set_text(root, gimli::DW_AT_name, &debug.files[0]);
        self.set_text(root, gimli::DW_AT_comp_dir, &debug.directory);
        self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        let covered = std::mem::take(&mut self.covered);
        self.set_range_list(root, covered);

        let mut sections = write::Sections::new(Relocatable::new());
        self.dwarf.write(&mut sections)?;
        Ok((sections, self.addresses))
    }
}
