//! What the importer asks of a module's metadata. It only gives hints, so a node of an unexpected shape is ignored.

use std::borrow::Cow;

use firn_schema::SymbolId;
use smallvec::SmallVec;

use super::{lexer::Span, outline::MetadataId};

pub trait Metadata {
    /// A `!{...}`, with no more than its first fields.
    fn node(&self, id: MetadataId, most_fields: usize) -> Option<Node<'_>>;

    /// The arguments of a parameter's attribute.
    fn node_at(&self, position: u32) -> Node<'_>;

    /// Each `!name`, with the nodes that it lists, in the order of the file.
    fn named_lists(&self) -> Vec<(&[u8], Node<'_>)>;

    fn location(&self, id: MetadataId) -> Option<Location>;

    fn debug_node(&self, id: MetadataId) -> Option<DebugNode<'_>>;

    /// The lexical blocks, the local variables, and the subprograms that are definitions.
    fn debug_scopes(&self) -> &[MetadataId];

    /// The `!dbg` attachments of variables.
    fn debug_globals(&self) -> &[(SymbolId, MetadataId)];
}

#[derive(Clone)]
pub enum Field<'m> {
    Node(MetadataId),
    /// Sign-extended.
    Number(u64),
    String(Cow<'m, [u8]>),
    Other,
}

#[derive(Default)]
pub struct Node<'m> {
    /// Each with its place in the text, if there is one.
    pub fields: SmallVec<[(Field<'m>, Span); 8]>,
}

/// A `!DILocation`.
#[derive(Clone, Copy)]
pub struct Location {
    pub scope: MetadataId,
    pub line: u32,
    pub column: u32,
    pub inlined_at: Option<MetadataId>,
}

/// The kinds of debug metadata that Firn reads, named as in text without the `!DI`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugKind {
    CompileUnit,
    File,
    BasicType,
    DerivedType,
    CompositeType,
    SubroutineType,
    Subrange,
    Enumerator,
    Subprogram,
    LexicalBlock,
    LexicalBlockFile,
    Namespace,
    TemplateTypeParameter,
    TemplateValueParameter,
    GlobalVariable,
    GlobalVariableExpression,
    LocalVariable,
    ImportedEntity,
}

/// A node of debug metadata. Its fields have the names that they have in text, and one that is missing is zero.
pub struct DebugNode<'m> {
    pub kind: DebugKind,
    pub fields: Vec<(&'m [u8], DebugField<'m>)>,
}

pub enum DebugField<'m> {
    Node(MetadataId),
    /// Sign-extended. Flags and DWARF's constants are numbers too.
    Number(u64),
    String(Cow<'m, [u8]>),
    /// The operations of a `!DIExpression`, with their operands.
    Expression(Vec<u64>),
}

impl<'m> DebugNode<'m> {
    #[inline]
    pub fn field(&self, name: &str) -> Option<&DebugField<'m>> {
        self.fields.iter().find(|(own, _)| *own == name.as_bytes()).map(|(_, field)| field)
    }

    pub fn reference(&self, name: &str) -> Option<MetadataId> {
        if let DebugField::Node(id) = self.field(name)? { Some(*id) } else { None }
    }

    pub fn constant(&self, name: &str) -> Option<u64> {
        if let DebugField::Number(number) = self.field(name)? { Some(*number) } else { None }
    }

    pub fn number(&self, name: &str) -> u64 {
        self.constant(name).unwrap_or_default()
    }

    /// A string, unless it is empty.
    pub fn string(&self, name: &str) -> Option<String> {
        let DebugField::String(string) = self.field(name)? else { return None };
        Some(debug_string(string)).filter(|string| !string.is_empty())
    }
}

/// A name in debug metadata as the object can hold it.
fn debug_string(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if bytes.contains(&0) { text.replace('\0', "") } else { text.into_owned() }
}

impl Node<'_> {
    pub fn reference(&self, index: usize) -> Option<MetadataId> {
        if let (Field::Node(id), _) = self.fields.get(index)? { Some(*id) } else { None }
    }

    pub fn references(&self) -> impl Iterator<Item = MetadataId> {
        (0..self.fields.len()).filter_map(|index| self.reference(index))
    }

    pub fn number(&self, index: usize) -> Option<u64> {
        if let (Field::Number(number), _) = self.fields.get(index)? { Some(*number) } else { None }
    }

    pub fn string(&self, index: usize) -> Option<&[u8]> {
        if let (Field::String(string), _) = self.fields.get(index)? { Some(string) } else { None }
    }

    /// The two ends of a range, unless there are several ranges.
    pub fn range(&self) -> Option<(u64, u64)> {
        self.number(0).zip(self.number(1)).filter(|_| self.fields.len() == 2)
    }
}
