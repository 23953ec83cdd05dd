//! A function's language-specific data area, in the format of the Itanium C++ ABI's `.gcc_except_table`.
//!
//! Code offsets have a fixed width, so that inline assembly can move them without changing the table's size.

use firn_schema::{CallSite, Clause, ExceptionTable};
use gimli::{DwEhPe, leb128::write::Leb128};
use hashbrown::HashMap;

use super::{
    CompiledFunction,
    layout::{Blob, Fixup, FixupKind, Layout, Place},
    sections::{SectionClass, SectionKey},
    symbols::NameId,
};

/// A 32-bit distance from the field to the address.
pub const RELATIVE: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
/// A 32-bit distance from the field to a word that holds the address.
pub const INDIRECT: DwEhPe = DwEhPe(RELATIVE.0 | gimli::DW_EH_PE_indirect.0);

/// What a function's unwind entry points at.
#[derive(Clone, Copy)]
pub struct Handlers {
    /// A word that holds the personality routine's address.
    pub personality: NameId,
    pub table: NameId,
}

impl<'a> Layout<'a> {
    pub fn add_exception_table(&mut self, function: CompiledFunction<'a>, table: &'a ExceptionTable) -> Handlers {
        let mut actions = Actions::new(&table.types);
        let call_sites = call_site_table(function, table, &mut actions);
        let types = actions.types.iter().rev().map(|slot| {
            let name = self.names.bound(function.bindings, (*slot)?);
            Some(self.type_pointer(name))
        });
        let types: Vec<Option<NameId>> = types.collect();
        let blob = assemble(call_sites, &actions, &types);
        let section = self.companion_section(function.symbol, ".gcc_except_table");
        Handlers {
            personality: self.personality_pointer(self.names.bound(function.bindings, table.personality)),
            table: self.add_private("exceptions", section, 4, blob),
        }
    }

    /// The table is read-only, so it reaches a type, which may be in another library, through a word of data.
    fn type_pointer(&mut self, target: NameId) -> NameId {
        if let Some(&pointer) = self.pointers.get(&target) {
            return pointer;
        }
        let section = SectionKey::named(".data.rel.ro", SectionClass::Writable);
        let pointer = self.add_private("type", section, 8, Blob::pointer(Place::Name(target)));
        self.pointers.insert(target, pointer);
        pointer
    }

    /// The word for a personality routine.
    fn personality_pointer(&mut self, routine: NameId) -> NameId {
        let text = format!("DW.ref.{}", self.names[routine].text);
        self.add_shared(text, (".data.rel.ro", SectionClass::Writable), 8, Blob::pointer(Place::Name(routine)))
    }
}

/// Bytes with fields to fill.
#[derive(Default)]
struct Table {
    bytes: Vec<u8>,
    fixups: Vec<Fixup>,
}

impl Table {
    fn field(&mut self, value: Option<(FixupKind, Place)>) {
        let offset = self.bytes.len() as u64;
        self.fixups.extend(value.map(|(kind, target)| Fixup { offset, size: 4, kind, target, addend: 0 }));
        self.bytes.extend([0; 4]);
    }

    fn number(&mut self, value: usize) {
        self.bytes.extend(Leb128::unsigned(value as u64).bytes());
    }

    fn append(&mut self, other: Table) {
        let start = self.bytes.len() as u64;
        self.fixups.extend(other.fixups.into_iter().map(|fixup| Fixup { offset: start + fixup.offset, ..fixup }));
        self.bytes.extend(other.bytes);
    }
}

/// Covers the whole function, because a call that the table leaves out may not throw at all.
fn call_site_table<'a>(function: CompiledFunction, table: &'a ExceptionTable, actions: &mut Actions<'a>) -> Table {
    let at = |offset| Place::Code { function: function.symbol.into(), offset };
    let distance = |from, to| Some((FixupKind::Distance(at(from)), at(to)));
    let mut rows = Table::default();
    let mut row = |start: u32, end: u32, site: Option<&'a CallSite>| {
        if start < end {
            rows.field(distance(0, start));
            rows.field(distance(start, end));
            rows.field(site.and_then(|site| distance(0, site.landing_pad)));
            rows.number(site.map_or(0, |site| actions.chain(site)));
        }
    };
    let mut covered = 0;
    for site in &table.call_sites {
        row(covered, site.start, None);
        row(site.start, site.end, Some(site));
        covered = site.end;
    }
    row(covered, function.code.bytes.len() as u32, None);
    rows
}

fn assemble(call_sites: Table, actions: &Actions, types: &[Option<NameId>]) -> Blob<'static> {
    let mut body = Table::default();
    body.bytes.push(gimli::DW_EH_PE_udata4.0);
    body.number(call_sites.bytes.len());
    body.append(call_sites);
    body.bytes.extend(&actions.records);
    for pointer in types {
        body.field(pointer.map(|pointer| (FixupKind::Relative, Place::Name(pointer))));
    }

    // Landing pads count from the start of the function.
    let mut table = Table { bytes: vec![gimli::DW_EH_PE_omit.0], fixups: Vec::new() };
    if types.is_empty() && actions.filters.is_empty() {
        table.bytes.push(gimli::DW_EH_PE_omit.0);
    } else {
        table.bytes.push(INDIRECT.0);
        table.number(body.bytes.len());
    }
    table.append(body);
    table.bytes.extend(&actions.filters);
    Blob::from_bytes(table.bytes, table.fixups)
}

/// The chains of clauses that the personality routine tries, with the types and filters that they name.
#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    chains: HashMap<(&'a [Clause], bool), usize>,
    /// By selector, less one.
    types: Vec<Option<u32>>,
    selectors: HashMap<Option<u32>, usize>,
    filters: Vec<u8>,
}

impl<'a> Actions<'a> {
    fn new(types: &[Option<u32>]) -> Self {
        Actions { types: types.to_vec(), selectors: types.iter().copied().zip(1..).collect(), ..Actions::default() }
    }

    /// One more than the offset of a call site's first action, or 0 if it only cleans up.
    fn chain(&mut self, site: &'a CallSite) -> usize {
        if site.clauses.is_empty() {
            return 0;
        }
        if let Some(&known) = self.chains.get(&(site.clauses.as_slice(), site.cleanup)) {
            return known;
        }
        let first = self.records.len() + 1;
        let mut selectors: Vec<i64> = site.clauses.iter().map(|clause| self.clause_selector(clause)).collect();
        selectors.extend(site.cleanup.then_some(0));
        for (position, &selector) in selectors.iter().enumerate() {
            self.records.extend(Leb128::signed(selector).bytes());
            // The distance to the next record, which follows at once.
            self.records.push((position + 1 < selectors.len()).into());
        }
        self.chains.insert((&site.clauses, site.cleanup), first);
        first
    }

    fn clause_selector(&mut self, clause: &Clause) -> i64 {
        match clause {
            Clause::Catch(slot) => self.type_selector(*slot) as i64,
            Clause::Filter(slots) => {
                let selector = -1 - self.filters.len() as i64;
                for &slot in slots {
                    let allowed = self.type_selector(Some(slot));
                    self.filters.extend(Leb128::unsigned(allowed as u64).bytes());
                }
                self.filters.push(0);
                selector
            }
        }
    }

    fn type_selector(&mut self, slot: Option<u32>) -> usize {
        *self.selectors.entry(slot).or_insert_with(|| {
            self.types.push(slot);
            self.types.len()
        })
    }
}
