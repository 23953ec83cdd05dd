//! Reads metadata nodes straight from the text, when they are asked for. They are only hints, so one of an unexpected
//! shape is ignored.

use smallvec::SmallVec;

use super::{
    lexer::{Lexer, Token, TokenKind, unescape},
    outline::{MetadataId, Outline},
};

/// In operands.
const SHORT_NODE: usize = 7;

/// The operands of a node: `!{...}` or `!DIKind(field: ...)`.
pub struct Node<'t> {
    lexer: Lexer<'t>,
    /// Each operand's field name, if it has one, and its last token.
    operands: SmallVec<[(Option<Token>, Token); 8]>,
}

impl<'t> Node<'t> {
    fn at(text: &'t [u8], position: u32) -> Node<'t> {
        Node::beginning_at(text, position, usize::MAX)
    }

    /// The node with no more than its first operands.
    fn beginning_at(text: &'t [u8], position: u32, most_operands: usize) -> Node<'t> {
        let mut node = Node { lexer: Lexer::new(text, position), operands: SmallVec::new() };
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

    pub fn operand(&self, index: usize) -> Option<Token> {
        self.operands.get(index).map(|&(_, value)| value)
    }

    pub fn field(&self, name: &str) -> Option<Token> {
        let is_named = |field: Option<Token>| field.is_some_and(|field| self.lexer.name(field) == name.as_bytes());
        self.operands.iter().find(|(field, _)| is_named(*field)).map(|&(_, value)| value)
    }

    pub fn references(&self) -> impl Iterator<Item = MetadataId> {
        self.operands.iter().filter_map(|&(_, value)| self.reference(Some(value)))
    }

    pub fn reference(&self, value: Option<Token>) -> Option<MetadataId> {
        let number = self.lexer.number(value.filter(|value| value.kind == TokenKind::Metadata)?)?;
        MetadataId::new(number)
    }

    pub fn number(&self, value: Option<Token>) -> Option<u64> {
        self.lexer.number(value.filter(|value| value.kind == TokenKind::Number)?)
    }

    /// The two ends of a range, unless there are several ranges.
    pub fn range(&self) -> Option<(u64, u64)> {
        let number = |token| Some(std::str::from_utf8(self.lexer.name(token)).ok()?.parse::<i128>().ok()? as u64);
        let [(_, first), (_, end)] = self.operands[..] else { return None };
        number(first).zip(number(end))
    }

    /// A word, or a string with its escapes.
    pub fn name(&self, value: Option<Token>) -> Option<&'t [u8]> {
        value.filter(|_| self.reference(value).is_none()).map(|value| self.lexer.name(value))
    }

    pub fn string(&self, value: Option<Token>) -> Option<String> {
        self.name(value).map(|name| String::from_utf8_lossy(&unescape(name)).replace('\0', ""))
    }
}

impl<'t> Outline<'t> {
    /// Where a node's text starts.
    #[inline]
    pub fn position(&self, id: MetadataId) -> Option<u32> {
        self.metadata.get(id.0.into())
    }

    pub fn node(&self, id: MetadataId) -> Option<Node<'t>> {
        self.position(id).map(|position| Node::at(self.text, position))
    }

    /// For a node that is of use only if it is short, and that any number of instructions may name.
    fn short_node(&self, id: MetadataId) -> Option<Node<'t>> {
        let node = Node::beginning_at(self.text, self.position(id)?, SHORT_NODE + 1);
        (node.operands.len() <= SHORT_NODE).then_some(node)
    }

    /// What a `!range` says, unless it has several parts.
    pub fn range(&self, id: MetadataId) -> Option<(u64, u64)> {
        self.short_node(id)?.range()
    }

    /// The arguments of the attribute at a place in the text.
    pub fn node_at(&self, position: u32) -> Node<'t> {
        Node::at(self.text, position)
    }

    /// The nodes that `!name` lists.
    pub fn named_nodes(&self, name: &str) -> Vec<Node<'t>> {
        let list = self.named_metadata.get(name.as_bytes()).map(|&position| Node::at(self.text, position));
        list.iter().flat_map(Node::references).filter_map(|id| self.node(id)).collect()
    }

    /// The weights of a two-way branch, for true and for false.
    pub fn branch_weights(&self, id: MetadataId) -> Option<(u64, u64)> {
        let node = self.short_node(id).filter(|node| node.name(node.operand(0)) == Some(b"branch_weights"))?;
        let count = node.operands.len();
        node.number(node.operand(count.checked_sub(2)?)).zip(node.number(node.operand(count - 1)))
    }
}
