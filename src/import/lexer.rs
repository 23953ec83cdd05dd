//! Cuts LLVM IR text into tokens. A token is a kind and a place; nothing is copied.

use std::{borrow::Cow, ops::Range};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A run of bytes in the text, or of entries in a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword or the name of a primitive type.
    Word,
    /// A name, number or string with a colon after it.
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `#0` or `#dbg_value`
    Hash,
    /// `!0`, `!name`, `!"text"` or a lone `!`
    Metadata,
    Number,
    String,
    Punctuation(u8),
    UnclosedString,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Lexer<'t> {
    pub text: &'t [u8],
    pub position: usize,
}

static IS_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8], position: u32) -> Lexer<'t> {
        Lexer { text, position: position as usize }
    }

    #[inline(always)]
    pub fn next_token(&mut self) -> Token {
        let text = self.text;
        let start = self.position + usize::from(text.get(self.position) == Some(&b' '));
        // Nearly every token is a comma, or a plain name that follows at most one space.
        let kind = match text.get(start) {
            Some(b'%') => TokenKind::Local,
            Some(b'a'..=b'z' | b'A'..=b'Z') => TokenKind::Word,
            Some(b'!') => TokenKind::Metadata,
            Some(b'@') => TokenKind::Global,
            Some(b'#') => TokenKind::Hash,
            Some(b'0'..=b'9') => TokenKind::Number,
            Some(&mark @ (b',' | b'=' | b'(' | b')')) => {
                self.position = start + 1;
                return Token { kind: TokenKind::Punctuation(mark), span: Span::new(start, start + 1) };
            }
            _ => return self.any_token(),
        };
        let end = end_of_name(text, start + 1);
        let (kind, end) = match text.get(end) {
            Some(b':') if kind == TokenKind::Word => (TokenKind::Label, end + 1),
            Some(b'"' | b':' | b'+') => return self.any_token(),
            _ => (kind, end),
        };
        self.position = end;
        Token { kind, span: Span::new(start, end) }
    }

    #[inline(never)]
    fn any_token(&mut self) -> Token {
        let text = self.text;
        let mut start = self.position;
        while start < text.len() {
            match text[start] {
                b' ' if text[start..].starts_with(&[b' '; 8]) => start += 8,
                b' ' | b'\n' | b'\t' | b'\r' => start += 1,
                b';' => start = end_of_line(text, start),
                b'/' if let Some(end) = end_of_block_comment(text, start) => start = end,
                _ => break,
            }
        }
        self.position = start;
        let kind = if start < text.len() { self.scan(text[start]) } else { TokenKind::End };
        Token { kind, span: Span::new(start, self.position) }
    }

    #[inline]
    fn scan(&mut self, first: u8) -> TokenKind {
        self.position += 1;
        let kind = match first {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => {
                self.skip_name();
                TokenKind::Word
            }
            b'0'..=b'9' | b'-' | b'+' => {
                self.skip_name();
                if self.is_at(b'+') {
                    self.position += 1;
                    self.skip_name();
                }
                TokenKind::Number
            }
            b'%' => return self.name_after_sigil(TokenKind::Local),
            b'@' => return self.name_after_sigil(TokenKind::Global),
            b'!' => return self.name_after_sigil(TokenKind::Metadata),
            b'#' => return self.name_after_sigil(TokenKind::Hash),
            b'$' => self.name_after_sigil(TokenKind::Comdat),
            b'"' => self.close_string(TokenKind::String),
            0x80.. => {
                self.position += self.text[self.position..].iter().take_while(|byte| !byte.is_ascii()).count();
                return TokenKind::Punctuation(first);
            }
            _ => return TokenKind::Punctuation(first),
        };
        if self.is_at(b':') {
            self.position += 1;
            return TokenKind::Label;
        }
        kind
    }

    #[inline]
    fn is_at(&self, byte: u8) -> bool {
        self.position < self.text.len() && self.text[self.position] == byte
    }

    #[inline]
    fn skip_name(&mut self) {
        self.position = end_of_name(self.text, self.position);
    }

    #[inline]
    fn name_after_sigil(&mut self, kind: TokenKind) -> TokenKind {
        if self.is_at(b'"') {
            self.position += 1;
            return self.close_string(kind);
        }
        self.skip_name();
        kind
    }

    fn close_string(&mut self, kind: TokenKind) -> TokenKind {
        let Some(length) = memchr::memchr(b'"', &self.text[self.position..]) else {
            self.position = self.text.len();
            return TokenKind::UnclosedString;
        };
        self.position += length + 1;
        kind
    }

    /// The token as it was written.
    #[inline]
    pub fn spelling(&self, token: Token) -> &'t [u8] {
        &self.text[token.span.start as usize..token.span.end as usize]
    }

    /// The token without its sigil or colon.
    #[inline]
    fn quoted_name(&self, token: Token) -> &'t [u8] {
        let spelling = self.spelling(token);
        match token.kind {
            TokenKind::Label => &spelling[..spelling.len() - 1],
            TokenKind::Local | TokenKind::Global | TokenKind::Comdat | TokenKind::Hash | TokenKind::Metadata => {
                &spelling[1..]
            }
            _ => spelling,
        }
    }

    /// The token without sigil, colon and quotes, but with its escapes.
    #[inline]
    pub fn name(&self, token: Token) -> &'t [u8] {
        match self.quoted_name(token) {
            [b'"', inner @ .., b'"'] => inner,
            name => name,
        }
    }

    /// The number of `%12`, `!12`, `#12`, `12:` or `12`.
    #[inline]
    pub fn number(&self, token: Token) -> Option<u64> {
        decimal(self.quoted_name(token))
    }
}

#[inline(always)]
pub fn end_of_name(text: &[u8], mut position: usize) -> usize {
    while position < text.len() && IS_NAME_BYTE[text[position] as usize] {
        position += 1;
    }
    position
}

/// The position of the line break that ends the line around `position`.
pub fn end_of_line(text: &[u8], position: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[position..]).map_or(text.len(), |length| position + length)
}

/// The position after the `/* ... */` that starts at `position`, if one does.
pub fn end_of_block_comment(text: &[u8], position: usize) -> Option<usize> {
    let inside = text[position..].strip_prefix(b"/*")?;
    memchr::memmem::find(inside, b"*/").map(|length| position + length + "/**/".len())
}

#[inline]
pub fn decimal(digits: &[u8]) -> Option<u64> {
    let mut value = 0u64;
    for &digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        value = value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
    }
    (!digits.is_empty()).then_some(value)
}

pub fn hexadecimal(digits: &[u8]) -> Option<u128> {
    let value =
        digits.iter().try_fold(0, |value, &digit| Some(value << 4 | u128::from(char::from(digit).to_digit(16)?)));
    value.filter(|_| (1..=32).contains(&digits.len()))
}

/// Replaces `\\` and `\XX` by the bytes that they stand for.
pub fn unescape(mut rest: &[u8]) -> Cow<'_, [u8]> {
    if !rest.contains(&b'\\') {
        return Cow::Borrowed(rest);
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => hexadecimal(&[*high, *low]).map_or((first, 1), |byte| (byte as u8, 3)),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Cow::Owned(bytes)
}
