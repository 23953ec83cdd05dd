//! A module whose top level has been read, in either format.

use std::borrow::Cow;

use firn_schema::{SymbolId, Unit};
use hashbrown::HashSet;

use super::{
    bitcode::Bitcode,
    body::ParsedFunction,
    error::Result,
    metadata::{Location, Metadata, Node},
    syntax::Text,
    types::TypeTable,
};
use crate::ir::LoopHints;

/// In operands. A node that any number of instructions may name is of use only if it is short.
const SHORT_NODE: usize = 7;
const MAX_LOOP_PROPERTIES: usize = 16;

/// The `N` of `!N`, or a position among all metadata of a bitcode module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MetadataId(pub u32);

impl MetadataId {
    pub fn new(number: u64) -> Option<MetadataId> {
        number.try_into().ok().map(MetadataId)
    }
}

pub struct Outline<'t> {
    /// Holds the names of intrinsics and the strings of inline assembly, with escapes. For IR text it is the whole file.
    pub text: Cow<'t, [u8]>,
    /// The functions whose labels are mentioned outside their own bodies.
    pub exposed_labels: HashSet<SymbolId>,
    pub source: Source<'t>,
}

pub enum Source<'t> {
    Text(Box<Text<'t>>),
    Bitcode(Box<Bitcode<'t>>),
}

impl<'t> Outline<'t> {
    pub fn of_text(text: &'t [u8]) -> Result<(Outline<'t>, Unit)> {
        let (source, unit) = Text::read(text)?;
        let exposed_labels = source.exposed_labels().clone();
        Ok((Outline { text: text.into(), exposed_labels, source: Source::Text(source.into()) }, unit))
    }

    pub fn of_bitcode(bytes: &'t [u8]) -> Result<(Outline<'t>, Unit)> {
        let (source, unit) = Bitcode::read(bytes)?;
        let (text, exposed_labels) = (source.text().to_vec().into(), source.exposed_labels().clone());
        Ok((Outline { text, exposed_labels, source: Source::Bitcode(source.into()) }, unit))
    }

    pub fn function(&self, unit: &Unit, function: SymbolId) -> Result<ParsedFunction<'_>> {
        match &self.source {
            Source::Text(text) => text.function(function),
            Source::Bitcode(bitcode) => bitcode.function(unit, function),
        }
    }

    pub fn types(&self) -> &TypeTable {
        match &self.source {
            Source::Text(text) => text.types(),
            Source::Bitcode(bitcode) => bitcode.types(),
        }
    }

    pub fn metadata(&self) -> &dyn Metadata {
        match &self.source {
            Source::Text(text) => text.metadata(),
            Source::Bitcode(bitcode) => bitcode.metadata(),
        }
    }

    pub fn location(&self, id: MetadataId) -> Option<Location> {
        self.metadata().location(id)
    }

    /// The arguments of a parameter's attribute.
    pub fn node_at(&self, position: u32) -> Node<'_> {
        self.metadata().node_at(position)
    }

    fn short_node(&self, id: MetadataId) -> Option<Node<'_>> {
        self.metadata().node(id, SHORT_NODE + 1).filter(|node| node.fields.len() <= SHORT_NODE)
    }

    /// What a `!range` says, unless it has several parts.
    pub fn range(&self, id: MetadataId) -> Option<(u64, u64)> {
        self.short_node(id)?.range()
    }

    /// What an `!llvm.loop` asks for. Such a node begins with itself.
    pub fn loop_hints(&self, id: MetadataId) -> LoopHints {
        let Some(list) = self.metadata().node(id, MAX_LOOP_PROPERTIES).filter(|list| list.reference(0) == Some(id))
        else {
            return LoopHints::empty();
        };
        let hint = |property: Node| {
            Some(match (property.string(0)?.strip_prefix(b"llvm.loop.")?, property.number(1)) {
                (b"vectorize.enable", Some(0)) | (b"vectorize.disable", _) | (b"vectorize.width", Some(1)) => {
                    LoopHints::LANES_1
                }
                (b"vectorize.enable", _) => LoopHints::VECTORIZE,
                (b"vectorize.width", Some(lanes @ 2..)) => LoopHints::lanes(lanes) | LoopHints::VECTORIZE,
                (b"unroll.disable", _) | (b"unroll.count", Some(1)) => LoopHints::NO_UNROLL,
                (b"unroll.enable" | b"unroll.full" | b"unroll.count", _) => LoopHints::UNROLL,
                _ => return None,
            })
        };
        list.references().skip(1).filter_map(|property| hint(self.short_node(property)?)).collect()
    }

    /// The weights of a two-way branch, for true and for false.
    pub fn branch_weights(&self, id: MetadataId) -> Option<(u64, u64)> {
        let node = self.short_node(id).filter(|node| node.string(0) == Some(b"branch_weights"))?;
        // They have 32 bits and no sign, though LLVM writes one.
        let weight = |from_end| Some(u64::from(node.number(node.fields.len().checked_sub(from_end)?)? as u32));
        weight(2).zip(weight(1))
    }
}
