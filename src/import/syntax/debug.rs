//! Debug metadata as text, and the records that tie a function's values to its variables.

use super::{Parser, index::Index};
use crate::import::{
    body::{DebugRecord, DebugRole},
    debug::constants::{UNKNOWN_OPERATION, number_of},
    error::Result,
    lexer::{Lexer, Token, TokenKind, unescape},
    metadata::{DebugField, DebugKind, DebugNode},
    outline::MetadataId,
};

/// Few nodes have more fields than this.
const USUAL_FIELDS: usize = 10;

fn kind(name: &[u8]) -> Option<DebugKind> {
    Some(match name.strip_prefix(b"DI")? {
        b"CompileUnit" => DebugKind::CompileUnit,
        b"File" => DebugKind::File,
        b"BasicType" => DebugKind::BasicType,
        b"DerivedType" => DebugKind::DerivedType,
        b"CompositeType" => DebugKind::CompositeType,
        b"SubroutineType" => DebugKind::SubroutineType,
        b"Subrange" => DebugKind::Subrange,
        b"Enumerator" => DebugKind::Enumerator,
        b"Subprogram" => DebugKind::Subprogram,
        b"LexicalBlock" => DebugKind::LexicalBlock,
        b"LexicalBlockFile" => DebugKind::LexicalBlockFile,
        b"Namespace" => DebugKind::Namespace,
        b"TemplateTypeParameter" => DebugKind::TemplateTypeParameter,
        b"TemplateValueParameter" => DebugKind::TemplateValueParameter,
        b"GlobalVariable" => DebugKind::GlobalVariable,
        b"GlobalVariableExpression" => DebugKind::GlobalVariableExpression,
        b"LocalVariable" => DebugKind::LocalVariable,
        b"ImportedEntity" => DebugKind::ImportedEntity,
        _ => return None,
    })
}

/// The low 64 bits of an integer, or the number of a word.
fn number(lexer: &Lexer, token: Token) -> Option<u64> {
    let parse = || {
        let text = str::from_utf8(lexer.name(token)).ok()?;
        text.parse::<i128>().map(|it| it as u64).or_else(|_| text.parse::<u128>().map(|it| it as u64)).ok()
    };
    match token.kind {
        TokenKind::Number => lexer.number(token).or_else(parse),
        TokenKind::Word => number_of(lexer.name(token)),
        _ => None,
    }
}

/// The operations after `!DIExpression`.
fn operations(lexer: &mut Lexer) -> Vec<u64> {
    let mut operations = Vec::new();
    loop {
        let token = lexer.next_token();
        match token.kind {
            TokenKind::Punctuation(b'(' | b',') => {}
            TokenKind::Word | TokenKind::Number => operations.push(number(lexer, token).unwrap_or(UNKNOWN_OPERATION)),
            _ => return operations,
        }
    }
}

impl<'t> Index<'t> {
    pub(super) fn debug_node_at(&self, position: u32) -> Option<DebugNode<'t>> {
        let mut lexer = Lexer::new(self.text, position);
        let first = lexer.next_token();
        let mut node = DebugNode { kind: kind(lexer.name(first))?, fields: Vec::with_capacity(USUAL_FIELDS) };
        let (mut depth, mut name, mut value) = (0u32, &[][..], None);
        loop {
            let token = lexer.next_token();
            match token.kind {
                TokenKind::Punctuation(b'(' | b'{') => depth += 1,
                TokenKind::Punctuation(b')' | b'}') if depth > 1 => depth -= 1,
                TokenKind::Punctuation(end @ (b',' | b')' | b'}')) if depth == 1 => {
                    if let Some(value) = value.take() {
                        node.fields.push((name, value));
                    }
                    if end != b',' {
                        return Some(node);
                    }
                }
                TokenKind::End | TokenKind::Punctuation(b'=') => return Some(node),
                _ if depth != 1 => {}
                TokenKind::Label => name = lexer.name(token),
                TokenKind::Metadata => {
                    value = match lexer.number(token) {
                        Some(id) => MetadataId::new(id).map(DebugField::Node),
                        None if lexer.name(token) == b"DIExpression" => {
                            Some(DebugField::Expression(operations(&mut lexer)))
                        }
                        None => lexer
                            .spelling(token)
                            .ends_with(b"\"")
                            .then(|| DebugField::String(unescape(lexer.name(token)))),
                    }
                }
                TokenKind::String => value = Some(DebugField::String(unescape(lexer.name(token)))),
                // Flags are joined by bars. The type before a constant is no number.
                _ => match (number(&lexer, token), &mut value) {
                    (Some(more), Some(DebugField::Number(flags))) => *flags |= more,
                    (Some(number), _) => value = Some(DebugField::Number(number)),
                    (None, _) => {}
                },
            }
        }
    }
}

impl Parser<'_, '_> {
    /// Reads the brackets after `#dbg_KIND`, or the arguments of a call of `llvm.dbg.KIND`, and stays where it is.
    /// They only give hints, so what cannot be read is no error.
    pub(super) fn note_debug_record(&mut self, kind: &[u8]) {
        let role = match kind {
            b"declare" | b"addr" => DebugRole::Address,
            b"value" | b"assign" => DebugRole::Value,
            _ => return,
        };
        let (start, depth, pending) = (self.token.span.start, self.depth, self.pending.len());
        if let Ok(Some(record)) = self.debug_record(role) {
            self.body.debug_records.push(record);
        }
        self.depth = depth;
        self.pending.truncate(pending);
        self.seek(start);
    }

    fn debug_record(&mut self, role: DebugRole) -> Result<Option<DebugRecord>> {
        self.expect(b'(')?;
        let is_call = self.eat_word("metadata");
        let start = self.token.span.start;
        // A name that is new here would have to be defined later, and so has no value yet.
        let value = (self.token.kind != TokenKind::Metadata && !self.names_new_local()).then(|| self.operand().ok());
        let value = value.flatten();
        self.seek(start);
        self.skip_to_end_of_operand()?;
        self.expect(b',')?;
        self.eat_word("metadata");
        let Some(variable) = self.metadata()? else { return Ok(None) };
        self.expect(b',')?;
        self.eat_word("metadata");
        let mut lexer = self.lexer;
        let is_inline = lexer.name(self.token) == b"DIExpression";
        let expression = if is_inline { operations(&mut lexer) } else { vec![UNKNOWN_OPERATION] };
        self.metadata()?;
        // The location comes last, after more operands if it is an `assign`.
        let mut location = None;
        while !is_call && self.eat(b',') {
            location = self.lexer.number(self.token).and_then(MetadataId::new);
            self.skip_to_end_of_operand()?;
        }
        let before = self.body.instructions.len() as u32;
        Ok(Some(DebugRecord { before, role, value, variable, expression, location }))
    }

    /// Whether the operand at hand ends in the name of a local that has not been met.
    fn names_new_local(&mut self) -> bool {
        let (start, mut last) = (self.token.span.start, self.token);
        if self.skip_to_end_of_operand().is_ok() {
            let mut lexer = Lexer::new(self.lexer.text, start);
            let tokens = std::iter::repeat_with(|| lexer.next_token());
            last = tokens.take_while(|token| token.span.start < self.token.span.start).last().unwrap_or(last);
        }
        self.seek(start);
        last.kind == TokenKind::Local && !self.is_known_local(last)
    }
}
