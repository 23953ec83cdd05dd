//! What the importer asks of a module's metadata. It only gives hints, so a node of an unexpected shape is ignored.

use std::borrow::Cow;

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

    fn debug_node(&self, id: MetadataId) -> Option<DebugNode>;

    /// The lexical blocks, and the subprograms that are definitions.
    fn debug_scopes(&self) -> &[MetadataId];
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

/// The debug metadata that line tables need.
pub enum DebugNode {
    /// The language is named as in DWARF.
    Unit {
        file: Option<MetadataId>,
        language: String,
        wants_lines: bool,
    },
    File {
        name: Option<String>,
        directory: Option<String>,
    },
    Subprogram {
        name: Option<String>,
        linkage_name: Option<String>,
        file: Option<MetadataId>,
        line: u32,
    },
    LexicalBlock {
        outer: MetadataId,
        file: Option<MetadataId>,
    },
}

/// A name in debug metadata as the object can hold it.
pub fn debug_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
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
