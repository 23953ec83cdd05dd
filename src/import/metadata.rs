//! Reads metadata nodes straight from the text, when they are asked for. They are only hints, so one of an unexpected
//! shape is ignored.

use smallvec::SmallVec;

use super::{
    lexer::{Lexer, Token, TokenKind, unescape},
    limits,
    outline::{MetadataId, Outline},
};

/// The operands of a node: `!{...}` or `!DIKind(field: ...)`.
pub struct Node<'t> {
    lexer: Lexer<'t>,
    /// Each operand's field name, if it has one, and its last token.
    operands: SmallVec<[(Option<Token>, Token); 8]>,
}

impl<'t> Node<'t> {
    fn at(text: &'t [u8], position: u32) -> Node<'t> {
        let mut node = Node { lexer: Lexer::new(text, position), operands: SmallVec::new() };
        let (mut depth, mut field, mut last) = (0u32, None, None);
        loop {
            let token = node.lexer.next_token();
            match token.kind {
                TokenKind::Punctuation(b'(' | b'{') => depth += 1,
                TokenKind::Punctuation(b')' | b'}') if depth > 1 => depth -= 1,
                TokenKind::Punctuation(end @ (b',' | b')' | b'}')) if depth == 1 => {
                    node.operands.extend(last.take().map(|last| (field.take(), last)));
                    if end != b',' {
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
        Some(MetadataId(number as u32))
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
    pub fn node(&self, id: MetadataId) -> Option<Node<'t>> {
        self.metadata.get(&id).map(|&position| Node::at(self.text, position))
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

    pub fn has_module_flag(&self, name: &str) -> bool {
        self.named_nodes("llvm.module.flags")
            .iter()
            .any(|flag| flag.name(flag.operand(1)) == Some(name.as_bytes()) && flag.number(flag.operand(2)) != Some(0))
    }

    /// The weights of a two-way branch, for true and for false.
    pub fn branch_weights(&self, id: MetadataId) -> Option<(u64, u64)> {
        let node = self.node(id).filter(|node| node.name(node.operand(0)) == Some(b"branch_weights"))?;
        let count = node.operands.len();
        node.number(node.operand(count.checked_sub(2)?)).zip(node.number(node.operand(count - 1)))
    }

    /// The alias class of a `!tbaa` tag: the path from the root to the accessed type and then, for a member of a
    /// struct, one step for the innermost struct and the offset in it. Two different members never overlap.
    pub fn alias_class(&self, tag: MetadataId) -> Option<Vec<u64>> {
        let tag = self.node(tag)?;
        let (base, accessed) = (tag.reference(tag.operand(0))?, tag.reference(tag.operand(1))?);
        let mut path = Vec::new();
        let mut next = Some(accessed);
        while let Some(id) = next {
            let node = self.node(id).filter(|_| path.len() < limits::NESTING as usize)?;
            path.push(hash(node.name(node.operand(0))?, 0));
            next = node.reference(node.operand(1));
        }
        path.reverse();
        // A byte is how C reaches into anything, so that stays true of bytes within structs.
        if path.len() > 2 && base != accessed {
            path.extend(self.member_step(base, accessed, tag.number(tag.operand(2))?));
        }
        Some(path)
    }

    fn member_step(&self, mut base: MetadataId, accessed: MetadataId, mut offset: u64) -> Option<u64> {
        for _ in 0..limits::NESTING {
            let node = self.node(base)?;
            let member = |index| node.reference(node.operand(index)).zip(node.number(node.operand(index + 1)));
            let (ty, start) = (1..).step_by(2).map_while(member).take_while(|&(_, start)| start <= offset).last()?;
            if ty == accessed {
                return Some(hash(node.name(node.operand(0))?, offset.wrapping_add(1)));
            }
            (base, offset) = (ty, offset - start);
        }
        None
    }
}

/// FNV-1a. A collision only makes two classes one.
fn hash(name: &[u8], salt: u64) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    name.iter().chain(&salt.to_le_bytes()).fold(0xCBF2_9CE4_8422_2325, step)
}
