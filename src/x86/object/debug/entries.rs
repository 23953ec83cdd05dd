//! Writes the unit's entries as they are needed, so that the types of dead code take no room.

use std::borrow::Cow;

use firn_schema::{DebugEntry, DebugInfo, DebugValue, SymbolId};
use gimli::{
    DwAt, DwTag,
    write::{AttributeValue, Expression, UnitEntryId},
};
use hashbrown::HashMap;

use super::DebugWriter;
use crate::x86::object::symbols::{Home, NameId, NameKind};

/// How deeply entries may nest, and how many types may stand for each other.
pub const MOST_DEPTH: usize = 256;

/// A unit's entries, and that of each scope. A unit that has none, such as one from `.firn` text, gets its functions'.
pub fn of(debug: &DebugInfo) -> (Cow<'_, [DebugEntry]>, Cow<'_, [u32]>) {
    let is_entry = |&index: &u32| (index as usize) < debug.entries.len();
    if debug.scope_entries.len() == debug.scopes.len() && debug.scope_entries.iter().all(is_entry) {
        return (debug.entries[..].into(), debug.scope_entries[..].into());
    }
    let (mut entries, mut known) = (Vec::new(), HashMap::new());
    let scope_entries = Vec::from_iter(debug.scopes.iter().map(|scope| {
        *known.entry((&scope.name, &scope.linkage_name)).or_insert_with(|| {
            let mut attributes = vec![
                (gimli::DW_AT_name.0, DebugValue::Text(scope.name.clone())),
                (gimli::DW_AT_decl_file.0, DebugValue::File(scope.file)),
                (gimli::DW_AT_decl_line.0, DebugValue::Unsigned(scope.line.into())),
            ];
            attributes.extend(scope.linkage_name.clone().map(|it| (gimli::DW_AT_linkage_name.0, DebugValue::Text(it))));
            entries.push(DebugEntry { tag: gimli::DW_TAG_subprogram.0, attributes, ..DebugEntry::default() });
            entries.len() as u32 - 1
        })
    }));
    (entries.into(), scope_entries.into())
}

impl DebugWriter<'_> {
    pub(super) fn tag(&self, index: u32) -> DwTag {
        DwTag(self.entries.get(index as usize).map_or(0, |entry| entry.tag))
    }

    pub(super) fn parent(&self, index: u32) -> Option<u32> {
        self.entries.get(index as usize)?.parent.filter(|&parent| (parent as usize) < self.entries.len())
    }

    /// The size of a variable, if its type says.
    pub(super) fn size_of(&self, variable: u32) -> Option<u32> {
        let type_of = |entry: &&DebugEntry| {
            entry.attributes.iter().find_map(|attribute| match *attribute {
                (name, DebugValue::Entry(ty)) if name == gimli::DW_AT_type.0 => self.entries.get(ty as usize),
                _ => None,
            })
        };
        let types = std::iter::successors(self.entries.get(variable as usize), type_of).take(MOST_DEPTH);
        types.map(|entry| entry.size).find(|&size| size != 0).filter(|&size| size != u32::MAX)
    }

    /// Writes an entry, unless it has been written, within those that enclose it.
    pub(super) fn entry(&mut self, index: u32) -> Option<UnitEntryId> {
        if let Some(known) = *self.written.get(index as usize)? {
            return Some(known);
        }
        let path = Vec::from_iter(std::iter::successors(Some(index), |&index| self.parent(index)).take(MOST_DEPTH));
        let mut parent = self.dwarf.unit.root();
        for index in path.into_iter().rev() {
            parent = self.written[index as usize].unwrap_or_else(|| self.add_entry(index, parent, 0));
        }
        Some(parent)
    }

    fn add_entry(&mut self, index: u32, parent: UnitEntryId, depth: usize) -> UnitEntryId {
        let id = self.dwarf.unit.add(parent, self.tag(index));
        self.written[index as usize] = Some(id);
        self.unfinished.push((index, id));
        for place in 0..self.entries[index as usize].children.len() {
            let child = self.entries[index as usize].children[place];
            if depth < MOST_DEPTH && self.parent(child) == Some(index) && self.written[child as usize].is_none() {
                self.add_entry(child, id, depth + 1);
            }
        }
        id
    }

    /// Gives the entries their attributes, which may call for more entries.
    pub(super) fn finish_entries(&mut self) {
        let mut next = 0;
        while let Some(&(index, id)) = self.unfinished.get(next) {
            next += 1;
            for place in 0..self.entries[index as usize].attributes.len() {
                let name = DwAt(self.entries[index as usize].attributes[place].0);
                let value = match self.entries[index as usize].attributes[place].1 {
                    DebugValue::Flag => Some(AttributeValue::FlagPresent),
                    DebugValue::Unsigned(number) => Some(AttributeValue::Udata(number)),
                    DebugValue::Signed(number) => Some(AttributeValue::Sdata(number)),
                    DebugValue::Text(ref text) => {
                        Some(AttributeValue::StringRef(self.dwarf.strings.add(super::or_unknown(text))))
                    }
                    DebugValue::Expression(ref bytes) => Some(AttributeValue::Exprloc(Expression::raw(bytes.clone()))),
                    DebugValue::File(file) => self.file(file),
                    DebugValue::Entry(other) => self.entry(other).map(AttributeValue::UnitRef),
                    DebugValue::Symbol(symbol) => self.place_of(symbol).map(AttributeValue::Exprloc),
                };
                // gimli keeps these two for itself.
                if let Some(value) = value.filter(|_| name != gimli::DW_AT_sibling && name != gimli::DW_AT_stmt_list) {
                    self.set(id, name, value);
                }
            }
        }
    }

    fn place_of(&mut self, symbol: SymbolId) -> Option<Expression> {
        let name = NameId::from(symbol);
        let kind = self.names.get(name).filter(|name| name.home != Home::Undefined)?.kind;
        let mut expression = self.address_expression(name);
        if kind == NameKind::ThreadLocal {
            expression.op(gimli::DW_OP_form_tls_address);
        }
        Some(expression)
    }
}
