//! A recursive-descent parser for LLVM IR text. This file holds its state and its handling of single tokens.

mod attributes;
mod calls;
mod constants;
mod debug;
mod floats;
mod functions;
mod globals;
mod index;
mod initializers;
mod instructions;
mod metadata;
mod numbered;
mod operations;
mod shortcuts;
mod types;
mod unit;

pub use self::operations::float_predicate;
use firn_schema::{SymbolId, Unit};
use hashbrown::{HashMap, HashSet};

use self::{functions::LocalNames, index::Index, unit::Declarations};
pub use super::body::FunctionHeader;
use super::{
    body::{Body, Operand},
    error::{Fault, Result, printable},
    lexer::{Lexer, Span, Token, TokenKind, unescape},
    limits,
    metadata::Metadata,
    symbols,
    types::{Type, TypeTable, Types},
};

/// IR text whose top level has been parsed.
pub struct Text<'t> {
    index: Index<'t>,
    declarations: Declarations,
}

impl<'t> Text<'t> {
    pub fn read(text: &'t [u8]) -> Result<(Text<'t>, Unit)> {
        let mut index = Index::scan(text)?;
        let (unit, declarations);
        (unit, declarations, index.debug_globals) = unit::parse_unit(&index)?;
        Ok((Text { index, declarations }, unit))
    }

    pub fn metadata(&self) -> &dyn Metadata {
        &self.index
    }

    pub fn types(&self) -> &TypeTable {
        &self.declarations.types
    }

    pub fn exposed_labels(&self) -> &HashSet<SymbolId> {
        &self.index.labels.exposed
    }

    /// The length of a function's text.
    pub fn size(&self, function: SymbolId) -> usize {
        self.declarations.spans[function.0 as usize].len()
    }
}

/// Parses one stretch of a file: its top level, or one function.
struct Parser<'m, 't> {
    lexer: Lexer<'t>,
    token: Token,
    index: &'m Index<'t>,
    declarations: &'m Declarations,
    types: Types<'m>,
    /// Named types by where they are defined, while the top level is parsed; `None` until a definition is complete.
    named_types: HashMap<u32, Option<Type>>,
    /// Where some of the brackets in types end, by where they start.
    bracket_ends: HashMap<u32, u32>,
    body: Body,
    names: LocalNames<'t>,
    /// The operands of the instructions and constants that are being parsed, innermost last.
    pending: Vec<Operand>,
    depth: u32,
    splat_lanes: u32,
    /// The `!dbg` attachments of the variables so far.
    debug_globals: index::DebugGlobals,
}

impl<'m, 't> Parser<'m, 't> {
    fn new(index: &'m Index<'t>, declarations: &'m Declarations, position: u32) -> Self {
        let mut lexer = Lexer::new(index.text, position);
        Parser {
            token: lexer.next_token(),
            lexer,
            index,
            declarations,
            types: Types::new(&declarations.types),
            named_types: HashMap::new(),
            bracket_ends: HashMap::new(),
            body: Body::default(),
            names: LocalNames::default(),
            pending: Vec::new(),
            depth: 0,
            splat_lanes: 0,
            debug_globals: Vec::new(),
        }
    }

    fn seek(&mut self, position: u32) {
        self.lexer.position = position as usize;
        self.advance();
    }

    /// Moves on, and gives the token that was current.
    #[inline]
    fn advance(&mut self) -> Token {
        let token = self.token;
        self.read_token();
        token
    }

    /// Lexing right into place is much quicker than copying a token that has just been written field by field.
    #[inline(never)]
    fn read_token(&mut self) {
        self.token = self.lexer.next_token();
    }

    fn peek(&self) -> Token {
        self.lexer.clone().next_token()
    }

    /// The current token if it is a word, else nothing.
    #[inline]
    fn word(&self) -> &'t [u8] {
        if matches!(self.token.kind, TokenKind::Word) { self.lexer.spelling(self.token) } else { b"" }
    }

    #[inline]
    fn is_at(&self, punctuation: u8) -> bool {
        matches!(self.token.kind, TokenKind::Punctuation(found) if found == punctuation)
    }

    #[inline]
    fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.is_at(punctuation);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == word.as_bytes();
        if found {
            self.advance();
        }
        found
    }

    /// Takes the current word if `meaning` knows it.
    #[inline]
    fn eat_keyword<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let found = meaning(self.word())?;
        self.advance();
        Some(found)
    }

    #[inline]
    fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(punctuation)))) }
    }

    fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    #[inline]
    fn expect_kind(&mut self, kind: TokenKind, what: &str) -> Result<Token> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    fn number(&mut self) -> Result<u64> {
        let number = self.lexer.number(self.token).filter(|_| self.token.kind == TokenKind::Number);
        let number = number.ok_or_else(|| self.expected("a number"))?;
        self.advance();
        Ok(number)
    }

    fn alignment(&mut self) -> Result<u32> {
        let span = self.token.span;
        symbols::alignment(self.number()?).map_err(Fault::at(span))
    }

    fn string(&mut self) -> Result<String> {
        let token = self.expect_kind(TokenKind::String, "a string")?;
        self.text_of(token)
    }

    /// A name or string without its escapes.
    fn text_of(&self, token: Token) -> Result<String> {
        symbols::name_text(&unescape(self.lexer.name(token))).map_err(Fault::at(token.span))
    }

    /// Parses items between commas, up to and including `close`.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    /// Skips the bracket at the current token and all that it encloses.
    fn skip_brackets(&mut self) -> Result<()> {
        let mut depth = 0u32;
        loop {
            match self.token.kind {
                TokenKind::Punctuation(b'(' | b'[' | b'{' | b'<') => depth += 1,
                _ if depth == 0 => return Err(self.expected("an opening bracket")),
                TokenKind::Punctuation(b')' | b']' | b'}' | b'>') => depth -= 1,
                TokenKind::End => return Err(self.expected("a closing bracket")),
                _ => {}
            }
            self.advance();
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Skips to the next comma or closing parenthesis that no bracket encloses.
    fn skip_to_end_of_operand(&mut self) -> Result<()> {
        while !self.is_at(b',') && !self.is_at(b')') {
            match self.token.kind {
                TokenKind::Punctuation(b'(' | b'[' | b'{' | b'<') | TokenKind::End => self.skip_brackets()?,
                _ => drop(self.advance()),
            }
        }
        Ok(())
    }

    /// Runs a rule that may recur.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(self.too_deep());
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// Moves the operands that are pending since `mark` into the body.
    fn commit_operands(&mut self, mark: usize) -> Span {
        let start = self.body.operands.len();
        self.body.operands.extend_from_slice(&self.pending[mark..]);
        self.pending.truncate(mark);
        Span::new(start, self.body.operands.len())
    }

    fn quoted(&self, span: Span) -> String {
        let spelling = &self.lexer.text[span.range()];
        format!("`{}`", printable(&spelling[..spelling.len().min(200)]))
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.token.span, message)
    }

    #[cold]
    fn expected(&self, what: &str) -> Fault {
        match self.token.kind {
            TokenKind::End | TokenKind::UnclosedString => {
                self.fault(format!("expected {what}, but the file ends; it may be truncated"))
            }
            _ if self.lexer.spelling(self.token).starts_with("\u{a0}".as_bytes()) => {
                self.fault(format!("expected {what}, found a no-break space; use a plain one"))
            }
            _ => self.fault(format!("expected {what}, found {}", self.quoted(self.token.span))),
        }
    }

    #[cold]
    fn too_deep(&self) -> Fault {
        self.fault(limits::too_deep())
    }

    #[cold]
    fn unsupported(&self) -> Fault {
        self.fault(format!("{} is not supported", self.quoted(self.token.span)))
    }

    #[cold]
    fn undefined(&self, span: Span) -> Fault {
        Fault::new(span, format!("{} is not defined", self.quoted(span)))
    }

    /// For what is defined at the end of a file.
    #[cold]
    fn cut_off(&self, span: Span) -> Fault {
        Fault::new(span, format!("{} is not defined; the file may be truncated", self.quoted(span)))
    }

    #[cold]
    fn wrong_type(&self, span: Span, expected: &str, found: Type) -> Fault {
        Fault::new(span, format!("expected {expected}, found type `{}`", self.types.name(found)))
    }

    fn check_type(&self, span: Span, expected: Type, found: Type) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        Err(self.wrong_type(span, &format!("type `{}`", self.types.name(expected)), found))
    }
}
