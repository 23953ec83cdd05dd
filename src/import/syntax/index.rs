//! The first pass over a file: finds where each top-level entity starts and what it is called, so that the parser can
//! follow references in any direction. It reads only brackets, quotes and the first tokens of top-level lines.

use firn_schema::SymbolId;
use hashbrown::{HashMap, HashSet};

use super::{numbered::Numbered, shortcuts::printed_location_item};
use crate::import::{
    error::{Fault, Result, printable},
    intrinsic::Intrinsic,
    lexer::{BYTE_ORDER_MARK, Lexer, Span, Token, TokenKind, end_of_block_comment, end_of_line, unescape},
    outline::MetadataId,
    symbols::Labels,
};

const EXPECTED_ITEM: &str = "expected `target`, `define`, `declare` or a global";

/// What a name with `@` stands for.
#[derive(Clone, Copy)]
pub enum Global {
    Symbol(SymbolId),
    /// A name that starts with `llvm.`, and the intrinsic of that name if Firn knows one.
    Reserved(Option<Intrinsic>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemKind {
    /// A `target`, `source_filename` or `module asm` line.
    Directive,
    Type,
    AttributeGroup,
    /// A variable, alias or ifunc.
    Variable,
    Function,
    /// Comdats, metadata and hints, which are read on demand or never.
    Other,
}

/// A top-level entity. It ends where the next one starts. Those of kind `Other` that follow each other are one.
#[derive(Clone, Copy)]
pub struct Item {
    pub kind: ItemKind,
    pub span: Span,
}

/// The `!dbg` attachments of variables.
pub type DebugGlobals = Vec<(SymbolId, MetadataId)>;

#[derive(Default)]
pub struct Index<'t> {
    pub text: &'t [u8],
    pub items: Vec<Item>,
    pub globals: HashMap<&'t [u8], Global>,
    pub symbol_count: u32,
    /// Where the body of each named type starts.
    pub types: HashMap<&'t [u8], u32>,
    /// Where each numbered metadata node starts.
    pub metadata: Numbered<u32>,
    pub named_metadata: HashMap<&'t [u8], u32>,
    /// The comdats of which the linker must keep every copy, as it does of sections that are in no group.
    pub unmerged_comdats: HashSet<Vec<u8>>,
    /// The subprograms, lexical blocks and local variables among the metadata.
    pub debug_scopes: Vec<MetadataId>,
    /// Known once the top level has been parsed.
    pub debug_globals: DebugGlobals,
    /// The blocks whose addresses are taken, by name.
    pub labels: Labels<&'t [u8]>,
    /// For each function, the first mention of each of those, by label number.
    pub label_tokens: HashMap<SymbolId, Vec<Token>>,
}

impl<'t> Index<'t> {
    pub fn scan(text: &'t [u8]) -> Result<Index<'t>> {
        reject_other_formats(text)?;
        let mut index = Index { text, metadata: Numbered::for_text(text.len()), ..Index::default() };
        let (mut block_addresses, mut mentioners) = (Vec::new(), Vec::new());
        let mut lexer = Lexer { text, position: if text.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 } };
        loop {
            let first = lexer.next_token();
            if first.kind == TokenKind::End {
                break;
            }
            let kind = index.classify(first, lexer)?;
            match (kind, index.items.last().map(|last| last.kind)) {
                (Some(ItemKind::Other), Some(ItemKind::Other)) => {}
                (Some(kind), _) => index.items.push(Item { kind, span: first.span }),
                (None, None) => return Err(Fault::new(first.span, format!("this is not LLVM IR: {EXPECTED_ITEM}"))),
                (None, Some(ItemKind::Other)) => {
                    let found = printable(&lexer.spelling(first)[..first.span.len().min(200)]);
                    return Err(Fault::new(first.span, format!("{EXPECTED_ITEM}, found `{found}`")));
                }
                // The line goes on with the last item, whose parser refuses what does not belong to it.
                (None, _) => {}
            }
            lexer.position = match kind {
                Some(ItemKind::Other) => end_of_unparsed_item(first, lexer, &mut block_addresses)?,
                _ => skip(text, first.span.start as usize, Until::LineBreak, &mut block_addresses)?,
            };
            if kind == Some(ItemKind::Other) {
                index.take_locations(&mut lexer);
            }
            if let Some(item) = index.items.last_mut() {
                item.span.end = lexer.position as u32;
            }
            mentioners.resize(block_addresses.len(), index.symbol_count.checked_sub(1).map(SymbolId));
        }
        if index.items.is_empty() {
            return Err(Fault::new(Span::default(), "the file is empty: it holds no LLVM IR"));
        }
        block_addresses.into_iter().zip(mentioners).for_each(|(position, within)| index.take_label(position, within));
        Ok(index)
    }

    /// Records the locations that come next, which are most lines of a module with debug information.
    fn take_locations(&mut self, lexer: &mut Lexer) {
        while let Some((id, node)) = printed_location_item(self.text, lexer.position as u32)
            && let start @ None = self.metadata.entry(id.0.into())
        {
            (*start, lexer.position) = (Some(node.start), node.end as usize);
        }
    }

    /// Records the entity that starts with `first`, if one does.
    fn classify(&mut self, first: Token, mut lexer: Lexer<'t>) -> Result<Option<ItemKind>> {
        let name = lexer.name(first);
        if first.kind == TokenKind::Word {
            return Ok(match name {
                b"define" | b"declare" => {
                    self.declare_function(first, lexer)?;
                    Some(ItemKind::Function)
                }
                b"target" | b"source_filename" | b"module" => Some(ItemKind::Directive),
                b"attributes" => Some(ItemKind::AttributeGroup),
                b"uselistorder" | b"uselistorder_bb" => Some(ItemKind::Other),
                _ => None,
            });
        }
        if first.kind == TokenKind::Punctuation(b'^') {
            return Ok(Some(ItemKind::Other));
        }
        if lexer.next_token().kind != TokenKind::Punctuation(b'=') {
            return Ok(None);
        }
        let position = lexer.position as u32;
        let (kind, is_new) = match (first.kind, lexer.number(first)) {
            (TokenKind::Global, _) => (ItemKind::Variable, self.declare_global(name)),
            (TokenKind::Local, _) => (ItemKind::Type, self.types.insert(name, position).is_none()),
            (TokenKind::Comdat, _) => {
                let [_, selection] = [lexer.next_token(), lexer.next_token()];
                if lexer.spelling(selection) == b"nodeduplicate" {
                    self.unmerged_comdats.insert(unescape(name).into_owned());
                }
                (ItemKind::Other, true)
            }
            (TokenKind::Metadata, Some(number)) => match MetadataId::new(number) {
                Some(id) => (ItemKind::Other, self.declare_metadata(id, lexer)),
                None => return Err(Fault::new(first.span, "this metadata number is too large")),
            },
            (TokenKind::Metadata, None) => (ItemKind::Other, self.named_metadata.insert(name, position).is_none()),
            _ => return Ok(None),
        };
        if is_new { Ok(Some(kind)) } else { Err(defined_twice(self.text, first.span)) }
    }

    fn declare_function(&mut self, keyword: Token, mut lexer: Lexer<'t>) -> Result<()> {
        loop {
            let token = lexer.next_token();
            match token.kind {
                TokenKind::Global if self.declare_global(lexer.name(token)) => return Ok(()),
                TokenKind::Global => return Err(defined_twice(self.text, token.span)),
                TokenKind::End => return Err(truncated(keyword.span, "before this function's name")),
                _ => {}
            }
        }
    }

    fn declare_global(&mut self, name: &'t [u8]) -> bool {
        let global = match name.strip_prefix(b"llvm.") {
            Some(name) => Global::Reserved(Intrinsic::named(name)),
            None => {
                self.symbol_count += 1;
                Global::Symbol(SymbolId(self.symbol_count - 1))
            }
        };
        self.globals.insert(name, global).is_none()
    }

    fn declare_metadata(&mut self, id: MetadataId, mut lexer: Lexer<'t>) -> bool {
        let mut first = lexer.next_token();
        let is_distinct = lexer.spelling(first) == b"distinct";
        if is_distinct {
            first = lexer.next_token();
        }
        let kind = lexer.spelling(first);
        if kind.starts_with(b"!DILexicalBlock")
            || kind == b"!DILocalVariable"
            || is_distinct && kind == b"!DISubprogram"
        {
            self.debug_scopes.push(id);
        }
        self.metadata.entry(id.0.into()).replace(first.span.start).is_none()
    }

    /// Gives a symbol to the label in `blockaddress(@function, %label)`. The parser reports a malformed one.
    fn take_label(&mut self, position: u32, within: Option<SymbolId>) {
        let mut lexer = Lexer::new(self.text, position);
        let [function, _, block] = std::array::from_fn(|_| lexer.next_token());
        let Some(&Global::Symbol(function)) = self.globals.get(lexer.name(function)) else { return };
        let count = self.labels.count();
        self.labels.take(function, lexer.name(block), within, self.symbol_count);
        if self.labels.count() > count {
            self.label_tokens.entry(function).or_default().push(block);
        }
    }
}

/// Where a comdat, a metadata node, a summary entry or a use-list order ends. No parser checks that, so it must be
/// exact: whatever follows has to be another item.
fn end_of_unparsed_item(first: Token, mut lexer: Lexer, block_addresses: &mut Vec<u32>) -> Result<usize> {
    let mut previous = first;
    loop {
        let token = lexer.next_token();
        let is_last = match (first.kind, token.kind) {
            (_, TokenKind::End | TokenKind::UnclosedString) => return Err(truncated(first.span, "within this line")),
            (_, TokenKind::Punctuation(b'(' | b'[' | b'{')) => {
                lexer.position = skip(lexer.text, token.span.start as usize, Until::Closed, block_addresses)?;
                first.kind != TokenKind::Word || previous.kind == TokenKind::Punctuation(b',')
            }
            (TokenKind::Comdat, _) => lexer.spelling(previous) == b"comdat",
            (TokenKind::Punctuation(b'^'), _) => previous.kind == TokenKind::Label,
            (TokenKind::Metadata, TokenKind::Metadata | TokenKind::Punctuation(b'=')) => false,
            (TokenKind::Metadata, _) if lexer.spelling(token) != b"distinct" => {
                return Err(Fault::new(token.span, "expected a metadata node"));
            }
            _ => false,
        };
        if is_last {
            return Ok(lexer.position);
        }
        previous = token;
    }
}

/// How far [`skip`] goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    /// To the first line break outside all brackets, strings and comments.
    LineBreak,
    /// Past the partner of the bracket that it starts at.
    Closed,
}

fn skip(text: &[u8], mut position: usize, until: Until, block_addresses: &mut Vec<u32>) -> Result<usize> {
    let (mut depth, mut outermost) = (0u32, 0);
    loop {
        position = find_structure(text, position, depth == 0);
        let here = Span::new(position, position + 1);
        match text.get(position) {
            None | Some(b'\n' | b'\r') if depth == 0 => return Ok(position),
            None => return Err(truncated(Span::new(outermost, outermost + 1), "before this bracket is closed")),
            Some(b';') => position = end_of_line(text, position) - 1,
            Some(b'/') if text[position..].starts_with(b"/*") => match end_of_block_comment(text, position) {
                Some(end) => position = end - 1,
                None => return Err(truncated(here, "before this comment is closed")),
            },
            Some(b'"') => match memchr::memchr(b'"', &text[position + 1..]) {
                Some(length) => position += length + 1,
                None => return Err(truncated(here, "before this string is closed")),
            },
            Some(b'(' | b'[' | b'{') => {
                if depth == 0 {
                    outermost = position;
                }
                depth += 1;
                if text[..position].ends_with(b"blockaddress") {
                    block_addresses.push(here.end);
                }
            }
            Some(b')' | b']' | b'}') if depth == 1 && until == Until::Closed => return Ok(position + 1),
            Some(b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            Some(_) => {}
        }
        position += 1;
    }
}

/// The position of the next bracket, quote or comment, or of a line break if those count.
#[inline]
fn find_structure(text: &[u8], mut position: usize, counts_breaks: bool) -> usize {
    // Without branches, so that sixteen bytes are tested at once.
    let is_structure = |byte: u8| {
        let is_bracket = (byte | 1 == b')') | (byte | 0x20 == b'{') | (byte | 0x20 == b'}');
        let is_comment = (byte == b';') | (byte == b'/');
        is_bracket | is_comment | (byte == b'"') | counts_breaks & ((byte == b'\n') | (byte == b'\r'))
    };
    while let Some(bytes) = text[position..].first_chunk::<16>() {
        if bytes.iter().fold(false, |any, &byte| any | is_structure(byte)) {
            let marks = u128::from_le_bytes(bytes.map(|byte| is_structure(byte).into()));
            return position + marks.trailing_zeros() as usize / 8;
        }
        position += 16;
    }
    position + text[position..].iter().take_while(|&&byte| !is_structure(byte)).count()
}

fn reject_other_formats(text: &[u8]) -> Result<()> {
    let message = match text {
        [0x7F, b'E', b'L', b'F', ..] => "this is an ELF object with no bitcode in it, not LLVM IR",
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            "the file is encoded in UTF-16; save it as UTF-8"
        }
        _ => return Ok(()),
    };
    Err(Fault::new(Span::default(), message))
}

fn truncated(span: Span, place: &str) -> Fault {
    Fault::new(span, format!("the file ends {place}; it may be truncated"))
}

pub fn defined_twice(text: &[u8], span: Span) -> Fault {
    Fault::new(span, format!("`{}` is defined twice", printable(&text[span.range()])))
}
