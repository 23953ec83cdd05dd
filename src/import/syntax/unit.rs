//! The top level of a file: everything but function bodies and metadata.

use firn_schema::{Definition, Symbol, Unit};
use hashbrown::HashMap;

use super::{
    Parser,
    index::{DebugGlobals, Index, Item, ItemKind},
};
use crate::import::{
    attributes::FunctionAttributes,
    error::{Fault, Result},
    lexer::{Span, TokenKind},
    symbols, target,
    types::{Type, TypeTable},
};

/// What the top level declares for function bodies to use.
#[derive(Default)]
pub struct Declarations {
    pub types: TypeTable,
    pub named_types: HashMap<u32, Option<Type>>,
    pub attribute_groups: HashMap<u64, FunctionAttributes>,
    /// Where each symbol is written.
    pub spans: Vec<Span>,
}

/// Parses the top level.
pub fn parse_unit(index: &Index) -> Result<(Unit, Declarations, DebugGlobals)> {
    let items = |kind| index.items.iter().filter(move |item| item.kind == kind);
    let (mut unit, mut declarations) = (Unit::default(), Declarations::default());

    let mut parser = Parser::new(index, &declarations, 0);
    let mut groups = HashMap::new();
    for &item in items(ItemKind::Directive) {
        parser.item(item, |parser| parser.directive(&mut unit))?;
    }
    for &item in items(ItemKind::AttributeGroup) {
        groups.extend([parser.item(item, Parser::attribute_group)?]);
    }
    (declarations.types, declarations.attribute_groups) = (parser.types.own, groups);

    let mut parser = Parser::new(index, &declarations, 0);
    for item in items(ItemKind::Type) {
        parser.seek(item.span.start);
        parser.named_type()?;
        parser.item(*item, Parser::skip_type_definition)?;
    }
    let spans = parser.symbols(&mut unit)?;
    let debug_globals = parser.debug_globals;
    (declarations.types, declarations.named_types, declarations.spans) = (parser.types.own, parser.named_types, spans);
    index
        .labels
        .add_symbols(&mut unit)
        .map_err(|(function, cause)| Fault::new(index.label_tokens[&function][0].span, cause))?;
    symbols::check_unit(&mut unit)
        .map_err(|(symbol, cause)| Fault::new(declarations.spans[symbol.0 as usize], cause))?;
    Ok((unit, declarations, debug_globals))
}

impl Parser<'_, '_> {
    /// Applies a rule that must take up a whole item.
    fn item<T>(&mut self, item: Item, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.seek(item.span.start);
        let parsed = rule(self)?;
        self.expect_end(item.span).map(|()| parsed)
    }

    pub(super) fn expect_end(&self, item: Span) -> Result<()> {
        if self.token.span.start < item.end { Err(self.expected("the end of the line")) } else { Ok(()) }
    }

    fn directive(&mut self, unit: &mut Unit) -> Result<()> {
        if self.eat_word("module") {
            self.expect_word("asm")?;
            // The instruction sets that LLVM's assembler is to allow. The system's allows all.
            if self.is_at(b'(') {
                self.skip_brackets()?;
            }
            loop {
                unit.assembly += &(self.string()? + "\n");
                if self.token.kind != TokenKind::String {
                    return Ok(());
                }
            }
        }
        self.eat_word("target");
        let key = self.expect_kind(TokenKind::Word, "`triple` or `datalayout`")?;
        self.expect(b'=')?;
        let token = self.expect_kind(TokenKind::String, "a string")?;
        let value = String::from_utf8_lossy(self.lexer.name(token));
        let is_native = match self.lexer.spelling(key) {
            b"triple" => target::is_native_triple(&value),
            b"datalayout" => {
                self.types.own.packs_wide_integers = target::packs_wide_integers(&value);
                // Leave the complaint to a triple, which names the target.
                target::is_native_layout(&value)
                    || self.lexer.text[self.token.span.range().start..].starts_with(b"target triple")
            }
            b"source_filename" => true,
            _ => return Err(Fault::new(key.span, "expected `triple` or `datalayout`")),
        };
        if is_native { Ok(()) } else { Err(Fault::new(token.span, target::foreign(&value))) }
    }

    /// `%name = type ...`, which has been read once.
    fn skip_type_definition(&mut self) -> Result<()> {
        (0..3).for_each(|_| _ = self.advance());
        self.skip_type().map(drop)
    }

    fn attribute_group(&mut self) -> Result<(u64, FunctionAttributes)> {
        self.advance();
        let number = self.lexer.number(self.token).ok_or_else(|| self.expected("the number of an attribute group"))?;
        self.advance();
        self.expect(b'=')?;
        self.expect(b'{')?;
        let attributes = self.function_attributes(true)?;
        self.expect(b'}').map(|()| (number, attributes))
    }

    /// Parses every symbol, and gives their places in the text.
    fn symbols(&mut self, unit: &mut Unit) -> Result<Vec<Span>> {
        let (mut spans, mut reserved) = (Vec::new(), Vec::new());
        for &item in &self.index.items {
            self.seek(item.span.start);
            let (name, symbol) = match item.kind {
                ItemKind::Variable if self.lexer.name(self.token).starts_with(b"llvm.") => {
                    reserved.push(item);
                    continue;
                }
                ItemKind::Variable => (self.token.span, self.item(item, Self::global)?),
                ItemKind::Function => self.function_symbol(item)?,
                _ => continue,
            };
            if !matches!(&self.lexer.text[name.range()][1..], [b'"', rest @ ..] | rest if rest.starts_with(b"llvm.")) {
                unit.symbols.push(symbol);
                spans.push(item.span);
            }
        }
        for item in reserved {
            self.item(item, |parser| parser.reserved_variable(unit))?;
        }
        Ok(spans)
    }

    fn function_symbol(&mut self, item: Item) -> Result<(Span, Symbol)> {
        let has_body = self.word() == b"define";
        let (header, symbol) = self.function_header()?;
        if has_body {
            self.expect(b'{')?
        } else {
            self.expect_end(item.span)?
        }
        let definition =
            Definition::Function { attributes: header.attributes.flags, has_body, checks: header.attributes.checks };
        Ok((header.name, Symbol { definition, ..symbol }))
    }

    /// One of the arrays through which a module speaks to the code generator.
    fn reserved_variable(&mut self, unit: &mut Unit) -> Result<()> {
        let name = self.token;
        let Some(reserved) = symbols::reserved(self.lexer.name(name)).map_err(Fault::at(name.span))? else {
            return self.global().map(drop);
        };
        self.advance();
        self.expect(b'=')?;
        let (traits, _) = self.symbol_traits()?;
        self.advance();
        let ty = self.sized_type()?;
        let array = self.value(ty)?;
        symbols::add_reserved(unit, reserved, &self.body, array)
            .ok_or_else(|| Fault::new(name.span, format!("{} has a malformed entry", self.quoted(name.span))))?;
        self.trailing_clauses(&mut self.new_symbol(name, traits)?).map(drop)
    }
}
