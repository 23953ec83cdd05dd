//! The table of metadata. Only the kinds of nodes that the importer asks for keep their fields.

use std::{borrow::Cow, ops::Range};

use firn_schema::SymbolId;
use hashbrown::HashMap;

use super::{
    codes::{attachment, metadata},
    constants::Constants,
    damaged, debug, require,
    stream::{Bits, Block, Fields, Record, SharedAbbreviations, characters},
};
use crate::import::{
    body::Value,
    error::Checked,
    lexer::Span,
    metadata::{DebugField, DebugNode, Field, Location, Metadata, Node},
    outline::MetadataId,
    symbols::check_attachment,
};

type Reference = Option<MetadataId>;

enum Entry<'b> {
    String(&'b [u8]),
    /// With the number of the value.
    Number(u64, u32),
    /// In [`MetadataTable::references`].
    Tuple(Span),
    Location(Location),
    /// A value that is no integer constant of the module, by its number.
    Value(u32),
    /// A record of debug metadata with its code, and its fields in [`MetadataTable::fields`].
    Debug(u8, Span, Numbering),
    Other,
}

/// The module's metadata by number, and after it that of one function after another.
#[derive(Default)]
pub struct MetadataTable<'b> {
    entries: Vec<Entry<'b>>,
    references: Vec<Reference>,
    module_count: u32,
    lists: Vec<(Vec<u8>, Span)>,
    has_debug_info: bool,
    debug_scopes: Vec<MetadataId>,
    debug_globals: Vec<(SymbolId, MetadataId)>,
    fields: Vec<u64>,
    /// The names of the kinds of attachments.
    kinds: HashMap<u64, Vec<u8>>,
    /// The arguments of `range` attributes.
    ranges: Vec<(u64, u64)>,
}

/// Where in the table a block's numbers lead. Every function numbers its own nodes from the end of the module's.
#[derive(Clone, Copy)]
pub struct Numbering {
    module_count: u32,
    first_own: u32,
}

impl Numbering {
    pub const MODULE: Numbering = Numbering { module_count: 0, first_own: 0 };

    pub fn id(self, number: u64) -> MetadataId {
        let number = number.try_into().unwrap_or(u32::MAX);
        MetadataId(number.checked_sub(self.module_count).map_or(number, |own| own.saturating_add(self.first_own)))
    }

    /// A field that holds a number plus one, or 0 for none.
    fn reference(self, field: u64) -> Reference {
        field.checked_sub(1).map(|number| self.id(number))
    }

    pub fn instruction_location(self, fields: &[u64]) -> Checked<Location> {
        let [line, column, scope, inlined_at] = Fields(fields).array()?;
        Ok(self.location(line, column, scope.wrapping_sub(1), inlined_at))
    }

    fn location(self, line: u64, column: u64, scope: u64, inlined_at: u64) -> Location {
        Location {
            scope: self.id(scope),
            line: line as u32,
            column: column as u32,
            inlined_at: self.reference(inlined_at),
        }
    }
}

impl<'b> MetadataTable<'b> {
    pub fn read(
        &mut self,
        block: Block<'b>,
        shared: &SharedAbbreviations,
        constants: &Constants,
        numbering: Numbering,
    ) -> Checked<()> {
        let mut name = Vec::new();
        block.for_each_record(shared, |record| {
            let mut fields = Fields(&record.fields);
            match record.code {
                metadata::STRINGS => self.add_strings(record)?,
                metadata::KIND => _ = self.kinds.insert(fields.next()?, characters(fields.0)),
                metadata::NAME => name = characters(fields.0),
                metadata::NAMED_LIST => {
                    self.has_debug_info |= name == b"llvm.dbg.cu";
                    let list = self.add_references(fields.0.iter().map(|&number| Some(numbering.id(number))));
                    self.lists.push((std::mem::take(&mut name), list));
                }
                metadata::GLOBAL_ATTACHMENT => {
                    fields.0.iter().skip(1).step_by(2).try_for_each(|&kind| self.check_attachment(kind))?;
                    if let Some(Value::Symbol(symbol)) = constants.plain(fields.next()?).map(|global| global.value) {
                        let attached = fields.0.as_chunks().0.iter().filter(|&&[kind, _]| kind == attachment::DEBUG);
                        self.debug_globals.extend(attached.map(|&[_, node]| (symbol, numbering.id(node))));
                    }
                }
                metadata::INDEX | metadata::INDEX_OFFSET => {}
                code => {
                    let entry = self.entry(code, fields, constants, numbering)?;
                    self.entries.push(entry);
                }
            }
            Ok(())
        })
    }

    fn entry(&mut self, code: u64, mut fields: Fields, values: &Constants, numbering: Numbering) -> Checked<Entry<'b>> {
        let (id, node) = (MetadataId(self.entries.len() as u32), |field| numbering.reference(field));
        Ok(match code {
            metadata::NODE | metadata::DISTINCT_NODE => {
                Entry::Tuple(self.add_references(fields.0.iter().copied().map(node)))
            }
            metadata::VALUE => {
                let [_, value] = fields.array()?;
                let integer = values.plain(value).filter(|value| value.ty.is_integer());
                integer
                    .and_then(|it| it.signed())
                    .map_or(Entry::Value(value as u32), |it| Entry::Number(it as u64, value as u32))
            }
            metadata::LOCATION => {
                let [_, line, column, scope, inlined_at] = fields.array()?;
                Entry::Location(numbering.location(line, column, scope, inlined_at))
            }
            _ if code == metadata::EXPRESSION || debug::layout(code).is_some() => {
                let is_distinct = fields.0.first().is_some_and(|flags| flags & 1 != 0);
                match code {
                    metadata::SUBPROGRAM if !is_distinct => {}
                    metadata::SUBPROGRAM
                    | metadata::LEXICAL_BLOCK
                    | metadata::LEXICAL_BLOCK_FILE
                    | metadata::LOCAL_VARIABLE => self.debug_scopes.push(id),
                    _ => {}
                }
                self.fields.extend_from_slice(fields.0);
                Entry::Debug(code as u8, Span::new(self.fields.len() - fields.0.len(), self.fields.len()), numbering)
            }
            _ => Entry::Other,
        })
    }

    /// The blob holds all lengths, and then all characters.
    fn add_strings(&mut self, record: &Record<'b>) -> Checked<()> {
        let [count, offset] = Fields(&record.fields).array()?;
        let too_short = || damaged("a table of strings is too short");
        let (lengths, mut characters) = record.blob.split_at_checked(offset as usize).ok_or_else(too_short)?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let string = characters.split_off(..lengths.variable(6) as usize).ok_or_else(too_short)?;
            require(!lengths.is_past_end(), "a table of strings is too short")?;
            self.entries.push(Entry::String(string));
        }
        Ok(())
    }

    fn add_references(&mut self, references: impl Iterator<Item = Reference>) -> Span {
        let start = self.references.len();
        self.references.extend(references);
        Span::new(start, self.references.len())
    }

    /// Gives the position that [`Metadata::node_at`] finds it by.
    pub fn add_range(&mut self, range: (u64, u64)) -> u32 {
        self.ranges.push(range);
        self.ranges.len() as u32 - 1
    }

    /// The locations of instructions are records among them, not nodes. This gives them ids.
    pub fn add_locations(&mut self, locations: Vec<Location>) -> Range<u32> {
        let start = self.entries.len() as u32;
        self.entries.extend(locations.into_iter().map(Entry::Location));
        start..self.entries.len() as u32
    }

    pub fn end_module(&mut self) {
        self.module_count = self.entries.len() as u32;
    }

    pub fn next_function(&self) -> Numbering {
        Numbering { module_count: self.module_count, first_own: self.entries.len() as u32 }
    }

    pub fn has_debug_info(&self) -> bool {
        self.has_debug_info
    }

    /// Checks the kind of some metadata on a function or variable.
    pub fn check_attachment(&self, kind: u64) -> Checked<()> {
        self.kinds.get(&kind).map_or(Ok(()), |name| check_attachment(name))
    }

    fn get(&self, id: MetadataId) -> Option<&Entry<'b>> {
        self.entries.get(id.0 as usize)
    }

    fn to_node(&self, references: &[Reference]) -> Node<'b> {
        let field = |&reference: &Reference| match reference.and_then(|id| Some((id, self.get(id)?))) {
            Some((_, &Entry::String(string))) => Field::String(Cow::Borrowed(string)),
            Some((_, &Entry::Number(number, _))) => Field::Number(number),
            Some((id, _)) => Field::Node(id),
            None => Field::Other,
        };
        Node { fields: references.iter().map(|reference| (field(reference), Span::default())).collect() }
    }

    pub fn string(&self, id: MetadataId) -> Option<&[u8]> {
        if let Entry::String(text) = self.get(id)? { Some(text) } else { None }
    }

    /// The number of the value that a node wraps.
    pub fn value(&self, id: MetadataId) -> Option<u32> {
        if let Entry::Number(_, value) | Entry::Value(value) = *self.get(id)? { Some(value) } else { None }
    }

    /// The operations of an expression.
    pub fn expression(&self, id: MetadataId) -> Option<Vec<u64>> {
        let Entry::Debug(code, fields, _) = *self.get(id)? else { return None };
        self.fields[fields.range()].get(1..).filter(|_| u64::from(code) == metadata::EXPRESSION).map(<[u64]>::to_vec)
    }

    fn debug_field(&self, id: MetadataId) -> Option<DebugField<'b>> {
        Some(match *self.get(id)? {
            Entry::String(string) => DebugField::String(string.into()),
            Entry::Number(number, _) => DebugField::Number(number),
            Entry::Value(_) => return None,
            _ => self.expression(id).map_or(DebugField::Node(id), DebugField::Expression),
        })
    }
}

impl Metadata for MetadataTable<'_> {
    fn node(&self, id: MetadataId, most_fields: usize) -> Option<Node<'_>> {
        let Entry::Tuple(fields) = self.get(id)? else { return None };
        Some(self.to_node(&self.references[fields.range()][..fields.len().min(most_fields)]))
    }

    fn node_at(&self, position: u32) -> Node<'_> {
        let ends: [u64; 2] = self.ranges[position as usize].into();
        Node { fields: ends.into_iter().map(|end| (Field::Number(end), Span::default())).collect() }
    }

    fn named_lists(&self) -> Vec<(&[u8], Node<'_>)> {
        self.lists.iter().map(|(name, list)| (&name[..], self.to_node(&self.references[list.range()]))).collect()
    }

    fn location(&self, id: MetadataId) -> Option<Location> {
        if let Entry::Location(location) = self.get(id)? { Some(*location) } else { None }
    }

    fn debug_node(&self, id: MetadataId) -> Option<DebugNode<'_>> {
        let Entry::Debug(code, fields, numbering) = *self.get(id)? else { return None };
        debug::decode(code.into(), &self.fields[fields.range()], |field| self.debug_field(numbering.reference(field)?))
    }

    fn debug_globals(&self) -> &[(SymbolId, MetadataId)] {
        &self.debug_globals
    }

    fn debug_scopes(&self) -> &[MetadataId] {
        &self.debug_scopes
    }
}
