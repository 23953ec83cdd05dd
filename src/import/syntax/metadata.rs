//! Reads metadata nodes straight from the text, when they are asked for.

use firn_schema::SymbolId;
use smallvec::SmallVec;

use super::{index::Index, shortcuts::printed_location};
use crate::import::{
    lexer::{Lexer, Token, TokenKind, unescape},
    metadata::{DebugNode, Field, Location, Metadata, Node},
    outline::MetadataId,
};

/// The operands of `!{...}` or `!DIKind(field: ...)`.
struct Operands<'t> {
    lexer: Lexer<'t>,
    /// Each operand's field name, if it has one, and its last token.
    operands: SmallVec<[(Option<Token>, Token); 8]>,
}

impl<'t> Operands<'t> {
    fn at(text: &'t [u8], position: u32, most_operands: usize) -> Operands<'t> {
        let mut node = Operands { lexer: Lexer::new(text, position), operands: SmallVec::new() };
        let (mut depth, mut field, mut last) = (0u32, None, None);
        loop {
            let token = node.lexer.next_token();
            match token.kind {
                TokenKind::Punctuation(b'(' | b'{') => depth += 1,
                TokenKind::Punctuation(b')' | b'}') if depth > 1 => depth -= 1,
                TokenKind::Punctuation(end @ (b',' | b')' | b'}')) if depth == 1 => {
                    if let Some(last) = last.take() {
                        node.operands.push((field.take(), last));
                    }
                    if end != b',' || node.operands.len() == most_operands {
                        return node;
                    }
                }
                TokenKind::Label if depth == 1 => field = Some(token),
                TokenKind::End | TokenKind::Punctuation(b'=') => return node,
                _ if depth == 1 => last = Some(token),
                _ => {}
            }
        }
    }

    fn to_node(&self) -> Node<'t> {
        Node { fields: self.operands.iter().map(|&(_, token)| (self.meaning(token), token.span)).collect() }
    }

    fn meaning(&self, token: Token) -> Field<'t> {
        let name = self.lexer.name(token);
        let field = match (token.kind, self.lexer.number(token)) {
            (TokenKind::Metadata, Some(number)) => MetadataId::new(number).map(Field::Node),
            (TokenKind::Number, Some(number)) => Some(Field::Number(number)),
            (TokenKind::Number, None) => {
                str::from_utf8(name).ok().and_then(|it| it.parse::<i128>().ok()).map(|it| Field::Number(it as u64))
            }
            (TokenKind::Metadata | TokenKind::String, _) => Some(Field::String(unescape(name))),
            (TokenKind::Word, _) if name == b"false" => Some(Field::Number(0)),
            (TokenKind::Word, _) if name == b"true" => Some(Field::Number(u64::MAX)),
            (TokenKind::Word, _) if name != b"null" => Some(Field::String(name.into())),
            _ => None,
        };
        field.unwrap_or(Field::Other)
    }

    fn field(&self, name: &str) -> Field<'t> {
        let is_named = |field: Option<Token>| field.is_some_and(|field| self.lexer.name(field) == name.as_bytes());
        self.operands.iter().find(|(field, _)| is_named(*field)).map_or(Field::Other, |&(_, it)| self.meaning(it))
    }

    fn reference(&self, name: &str) -> Option<MetadataId> {
        if let Field::Node(id) = self.field(name) { Some(id) } else { None }
    }

    fn number(&self, name: &str) -> u32 {
        if let Field::Number(number) = self.field(name) { number as u32 } else { 0 }
    }
}

impl Index<'_> {
    /// Where a node's text starts.
    #[inline]
    pub fn position(&self, id: MetadataId) -> Option<u32> {
        self.metadata.get(id.0.into())
    }
}

impl Metadata for Index<'_> {
    fn node(&self, id: MetadataId, most_fields: usize) -> Option<Node<'_>> {
        Some(Operands::at(self.text, self.position(id)?, most_fields).to_node())
    }

    fn node_at(&self, position: u32) -> Node<'_> {
        Operands::at(self.text, position, usize::MAX).to_node()
    }

    fn named_lists(&self) -> Vec<(&[u8], Node<'_>)> {
        let mut lists = Vec::from_iter(&self.named_metadata);
        lists.sort_by_key(|&(_, position)| position);
        lists.into_iter().map(|(&name, &position)| (name, self.node_at(position))).collect()
    }

    fn location(&self, id: MetadataId) -> Option<Location> {
        let position = self.position(id)?;
        printed_location(self.text, position).or_else(|| {
            let node = Operands::at(self.text, position, usize::MAX);
            Some(Location {
                scope: node.reference("scope")?,
                line: node.number("line"),
                column: node.number("column"),
                inlined_at: node.reference("inlinedAt"),
            })
        })
    }

    fn debug_node(&self, id: MetadataId) -> Option<DebugNode<'_>> {
        self.debug_node_at(self.position(id)?)
    }

    fn debug_globals(&self) -> &[(SymbolId, MetadataId)] {
        &self.debug_globals
    }

    fn debug_scopes(&self) -> &[MetadataId] {
        &self.debug_scopes
    }
}
