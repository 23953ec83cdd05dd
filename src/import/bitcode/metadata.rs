//! The table of metadata. Only the kinds of nodes that the importer asks for keep their fields.

use std::{borrow::Cow, ops::Range};

use hashbrown::HashMap;

use super::{
    codes::metadata,
    constants::Constants,
    damaged, require,
    stream::{Bits, Block, Fields, Record, SharedAbbreviations, characters},
};
use crate::import::{
    error::Checked,
    lexer::Span,
    metadata::{DebugNode, Field, Location, Metadata, Node, debug_string},
    outline::MetadataId,
    symbols::check_attachment,
};

type Reference = Option<MetadataId>;

enum Entry<'b> {
    String(&'b [u8]),
    Number(u64),
    /// In [`MetadataTable::references`].
    Tuple(Span),
    Location(Location),
    Unit {
        file: Reference,
        language: u16,
        wants_lines: bool,
    },
    File {
        name: Reference,
        directory: Reference,
    },
    Subprogram {
        name: Reference,
        linkage_name: Reference,
        file: Reference,
        line: u32,
    },
    LexicalBlock {
        outer: MetadataId,
        file: Reference,
    },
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
                integer.and_then(|it| it.signed()).map_or(Entry::Other, |number| Entry::Number(number as u64))
            }
            metadata::LOCATION => {
                let [_, line, column, scope, inlined_at] = fields.array()?;
                Entry::Location(numbering.location(line, column, scope, inlined_at))
            }
            metadata::COMPILE_UNIT => {
                let [_, language, file, .., emission] = fields.array::<9>()?;
                // DWARF 6 numbers languages anew, and sets a high bit here to say so.
                let language = language.try_into().unwrap_or_default();
                Entry::Unit { file: node(file), language, wants_lines: emission != 0 }
            }
            metadata::FILE => {
                let [_, name, directory] = fields.array()?;
                Entry::File { name: node(name), directory: node(directory) }
            }
            metadata::SUBPROGRAM => {
                let [flags, _, name, linkage_name, file, line] = fields.array()?;
                self.debug_scopes.extend((flags & 1 != 0).then_some(id));
                Entry::Subprogram {
                    name: node(name),
                    linkage_name: node(linkage_name),
                    file: node(file),
                    line: line as u32,
                }
            }
            metadata::LEXICAL_BLOCK | metadata::LEXICAL_BLOCK_FILE => {
                let [_, outer, file] = fields.array()?;
                self.debug_scopes.push(id);
                node(outer).map_or(Entry::Other, |outer| Entry::LexicalBlock { outer, file: node(file) })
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
            Some((_, &Entry::Number(number))) => Field::Number(number),
            Some((id, _)) => Field::Node(id),
            None => Field::Other,
        };
        Node { fields: references.iter().map(|reference| (field(reference), Span::default())).collect() }
    }

    fn string(&self, reference: Reference) -> Option<String> {
        if let Entry::String(string) = self.get(reference?)? { Some(debug_string(string)) } else { None }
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

    fn debug_node(&self, id: MetadataId) -> Option<DebugNode> {
        Some(match *self.get(id)? {
            Entry::Unit { file, language, wants_lines } => {
                let language = gimli::DwLang(language).static_string().unwrap_or_default().to_owned();
                DebugNode::Unit { file, language, wants_lines }
            }
            Entry::File { name, directory } => {
                DebugNode::File { name: self.string(name), directory: self.string(directory) }
            }
            Entry::Subprogram { name, linkage_name, file, line } => {
                DebugNode::Subprogram { name: self.string(name), linkage_name: self.string(linkage_name), file, line }
            }
            Entry::LexicalBlock { outer, file } => DebugNode::LexicalBlock { outer, file },
            _ => return None,
        })
    }

    fn debug_scopes(&self) -> &[MetadataId] {
        &self.debug_scopes
    }
}
