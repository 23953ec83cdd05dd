//! Reads the tokens of `.firn` text on demand. A line break ends a statement, and `;` begins a comment.

use std::ops::Range;

use bitflags::Flags;

use super::{parse_literal, vocabulary::is_name_byte};
use crate::ir::Mode;

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// Byte offsets, which fall between characters.
    pub span: Range<usize>,
    pub message: String,
}

pub type Parsed<T = ()> = Result<T, ParseError>;

/// A piece of the text and its place.
#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub text: &'s str,
    pub start: usize,
}

impl Token<'_> {
    pub fn error(self, message: impl Into<String>) -> ParseError {
        ParseError { span: self.start..self.start + self.text.len(), message: message.into() }
    }

    /// Its value as a literal of this mode.
    pub fn bits(self, mode: Mode) -> Parsed<u128> {
        parse_literal(mode, self.text).ok_or_else(|| self.error(format!("this is not a value of mode {}", mode.name())))
    }
}

/// A position in a text, always at the start of a token or at the end of a line.
#[derive(Clone, Copy)]
pub struct Scanner<'s> {
    source: &'s str,
    position: usize,
}

impl<'s> Scanner<'s> {
    pub fn new(source: &'s str) -> Self {
        let mut scanner = Scanner { source, position: 0 };
        scanner.take(source.len() - source.trim_start_matches('\u{feff}').len());
        scanner
    }

    fn rest(&self) -> &'s str {
        &self.source[self.position..]
    }

    fn take(&mut self, len: usize) -> Token<'s> {
        let token = Token { text: &self.rest()[..len], start: self.position };
        let mut rest = self.rest()[len..].trim_start_matches([' ', '\t', '\r']);
        if rest.starts_with(';') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        }
        self.position = self.source.len() - rest.len();
        token
    }

    fn word_len(&self, from: usize) -> usize {
        from + self.rest().bytes().skip(from).take_while(|&byte| is_name_byte(byte)).count()
    }

    /// The next word, or else the next character.
    pub fn peek(&self) -> Token<'s> {
        let character = self.rest().chars().next().filter(|&next| next != '\n').map_or(0, char::len_utf8);
        Token { text: &self.rest()[..self.word_len(0).max(character)], start: self.position }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        match self.peek() {
            token if token.text.is_empty() => token.error(format!("expected {what} before the end of the line")),
            token => token.error(format!("expected {what}, found `{}`", token.text.escape_debug())),
        }
    }

    pub fn is_at(&self, text: &str) -> bool {
        self.rest().starts_with(text)
    }

    pub fn is_at_number(&self) -> bool {
        let rest = self.rest();
        rest.strip_prefix(['-', '+']).unwrap_or(rest).starts_with(|next: char| next.is_ascii_digit())
    }

    pub fn is_at_line_end(&self) -> bool {
        self.rest().is_empty() || self.is_at("\n")
    }

    /// Skips blank lines, and says whether anything follows.
    pub fn next_line(&mut self) -> bool {
        while self.eat("\n") {}
        !self.rest().is_empty()
    }

    pub fn skip_line(&mut self) {
        self.take(self.rest().find('\n').unwrap_or(self.rest().len()));
    }

    pub fn end_line(&self) -> Parsed {
        if self.is_at_line_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Takes this punctuation or whole word, if it is next.
    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.is_at(text) && self.word_len(0) <= text.len();
        if is_next {
            self.take(text.len());
        }
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Parsed {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// A name, which may begin with `%`.
    pub fn name(&mut self) -> Parsed<Token<'s>> {
        let sigil = usize::from(self.is_at("%"));
        let len = self.word_len(sigil);
        if len > sigil && !self.is_at_number() { Ok(self.take(len)) } else { Err(self.expected("a name")) }
    }

    /// A word or a number, with its sign and that of its exponent.
    pub fn literal(&mut self) -> Parsed<Token<'s>> {
        let rest = self.rest();
        let mut len = self.word_len(usize::from(rest.starts_with(['-', '+']) && !self.is_at("->")));
        if self.is_at_number() && rest[..len].ends_with('e') && !self.is_at("0x") && rest[len..].starts_with(['-', '+'])
        {
            len = self.word_len(len + 1);
        }
        if len > 0 { Ok(self.take(len)) } else { Err(self.expected("a value")) }
    }

    pub fn number<T: TryFrom<i128> + TryFrom<u128>>(&mut self) -> Parsed<T> {
        if !self.is_at_number() {
            return Err(self.expected("a number"));
        }
        let token = self.literal()?;
        let number = match token.text.strip_prefix("0x") {
            Some(digits) => u128::from_str_radix(digits, 16).ok().and_then(|number| number.try_into().ok()),
            None => token.text.parse::<i128>().ok().and_then(|number| number.try_into().ok()),
        };
        number.ok_or_else(|| token.error("this number is malformed or out of range"))
    }

    /// A signed number that follows a symbol, or 0.
    pub fn offset(&mut self) -> Parsed<i64> {
        if self.is_at_number() && self.rest().starts_with(['-', '+']) { self.number() } else { Ok(0) }
    }

    /// A quoted string with Rust's escapes for bytes.
    pub fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if !self.is_at("\"") {
            return Err(self.expected("a string"));
        }
        let (mut bytes, mut rest) = (Vec::new(), &self.rest().as_bytes()[1..]);
        loop {
            let (byte, len) = match *rest {
                [b'"', ..] => break,
                [] | [b'\n', ..] => return Err(self.peek().error("this string does not end on its line")),
                [b'\\', ref escape @ ..] => {
                    unescape(escape).ok_or_else(|| self.peek().error("this string has an unknown escape"))?
                }
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[len..];
        }
        self.take(self.rest().len() - rest.len() + 1);
        Ok(bytes)
    }

    pub fn string(&mut self) -> Parsed<String> {
        let token = self.peek();
        String::from_utf8(self.bytes()?).map_err(|_| token.error("this string is not UTF-8"))
    }

    /// What follows an `@`: a name, quoted or not.
    pub fn symbol_name(&mut self) -> Parsed<String> {
        match self.word_len(0) {
            0 if self.is_at("\"") => self.string(),
            0 => Err(self.expected("a symbol's name")),
            len => Ok(self.take(len).text.to_owned()),
        }
    }

    /// The text between a pair of braces, as it stands.
    pub fn braced_text(&mut self) -> Parsed<Token<'s>> {
        let len = self.rest().find(['}', '\n']).filter(|&end| self.rest()[end..].starts_with('}'));
        let len = len.ok_or_else(|| self.peek().error("this brace is not closed on its line"))?;
        let Token { text, start } = self.take(len + 1);
        Ok(Token { text: &text[1..len], start: start + 1 })
    }

    /// The value for the next word, if the table has one.
    pub fn choice<T: Copy>(&mut self, words: &[(T, &str)]) -> Option<T> {
        words.iter().find(|entry| self.eat(entry.1)).map(|entry| entry.0)
    }

    /// Adds to a set the flag that the next word names, if it names one.
    pub fn flag<F: Flags>(&mut self, flags: &mut F) -> bool {
        let word = self.peek().text;
        let flag = F::from_name(&word.to_ascii_uppercase());
        flag.map(|flag| flags.insert(flag)).is_some() && self.eat(word)
    }

    pub fn mode(&mut self) -> Parsed<Mode> {
        Mode::ALL.into_iter().find(|mode| self.eat(mode.name())).ok_or_else(|| self.expected("a mode"))
    }

    /// One or more items with commas between them.
    pub fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items in brackets.
    pub fn list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let items = if self.is_at(close) { Vec::new() } else { self.items(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Whether `test` passes on what follows, which stays unread.
    pub fn looks_like(&self, test: impl FnOnce(&mut Self) -> bool) -> bool {
        test(&mut self.clone())
    }
}

/// The byte that the text after a backslash stands for, and the length of the whole escape.
fn unescape(escape: &[u8]) -> Option<(u8, usize)> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    Some(match *escape {
        [b'x', high, low, ..] => ((digit(high)? * 16 + digit(low)?) as u8, 4),
        [b'n', ..] => (b'\n', 2),
        [b'r', ..] => (b'\r', 2),
        [b't', ..] => (b'\t', 2),
        [b'0', ..] => (0, 2),
        [byte @ (b'\\' | b'"' | b'\''), ..] => (byte, 2),
        _ => return None,
    })
}
