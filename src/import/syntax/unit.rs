//! The top level of a file: everything but function bodies and metadata.

use firn_schema::{Definition, Initializer, Linkage, Symbol, SymbolFlags, SymbolId, SymbolTraits, Unit};
use hashbrown::{HashMap, HashSet};

use super::{FunctionAttributes, Parser, aliases::resolve_aliases};
use crate::import::{
    body::{Operand, Value},
    error::{Fault, Result},
    lexer::{Span, TokenKind},
    outline::{Item, ItemKind, Outline},
    support::{
        Treatment,
        module::{Reserved, VARIABLES},
    },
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
pub fn parse_unit(outline: &Outline) -> Result<(Unit, Declarations)> {
    let items = |kind| outline.items.iter().filter(move |item| item.kind == kind);
    let (mut unit, mut declarations) = (Unit::default(), Declarations::default());

    let mut parser = Parser::new(outline, &declarations, 0);
    let mut groups = HashMap::new();
    for &item in items(ItemKind::Directive) {
        parser.item(item, |parser| parser.directive(&mut unit))?;
    }
    for &item in items(ItemKind::AttributeGroup) {
        groups.extend([parser.item(item, Parser::attribute_group)?]);
    }
    (declarations.types, declarations.attribute_groups) = (parser.types.own, groups);

    let mut parser = Parser::new(outline, &declarations, 0);
    for item in items(ItemKind::Type) {
        parser.seek(item.span.start);
        parser.named_type()?;
        parser.item(*item, Parser::skip_type_definition)?;
    }
    let spans = parser.symbols(&mut unit)?;
    (declarations.types, declarations.named_types, declarations.spans) = (parser.types.own, parser.named_types, spans);
    add_labels(outline, &mut unit)?;
    check_symbols(&unit, &declarations.spans)?;
    resolve_aliases(&mut unit, &declarations.spans)?;
    Ok((unit, declarations))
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
            b"triple" => is_native_triple(&value),
            b"datalayout" => {
                self.types.own.packs_wide_integers = value.contains("i64:64") && !value.contains("i128:128");
                // Leave the complaint to a triple, which names the target.
                is_native_layout(&value)
                    || self.lexer.text[self.token.span.range().start..].starts_with(b"target triple")
            }
            b"source_filename" => true,
            _ => return Err(Fault::new(key.span, "expected `triple` or `datalayout`")),
        };
        let message =
            || format!("this IR is for another target, {}; Firn compiles for x86-64 Linux", self.quoted(token.span));
        if is_native { Ok(()) } else { Err(Fault::new(token.span, message())) }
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
        for &item in &self.outline.items {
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
        let reserved = match VARIABLES.find(self.lexer.name(name)).unwrap_or(Treatment::UNKNOWN) {
            Treatment::Honoured(reserved) => reserved,
            Treatment::Ignored(_) => return self.global().map(drop),
            Treatment::Refused(reason) => return Err(Fault::refused(name.span, &self.quoted(name.span), reason)),
        };
        self.advance();
        self.expect(b'=')?;
        let (traits, _) = self.symbol_traits()?;
        self.advance();
        let ty = self.sized_type()?;
        let array = self.value(ty)?;
        let malformed = || Fault::new(name.span, format!("{} has a malformed entry", self.quoted(name.span)));
        for &entry in self.members(array) {
            match reserved {
                Reserved::Constructors => unit.constructors.push(self.initializer_entry(entry).ok_or_else(malformed)?),
                Reserved::Destructors => unit.destructors.push(self.initializer_entry(entry).ok_or_else(malformed)?),
                Reserved::Used | Reserved::CompilerUsed => {
                    let symbol = self.named_symbol(entry).and_then(|symbol| unit.symbols.get_mut(symbol.0 as usize));
                    let flags = &mut symbol.ok_or_else(malformed)?.traits.flags;
                    *flags |= SymbolFlags::USED;
                    if reserved == Reserved::Used {
                        *flags |= SymbolFlags::RETAINED;
                    }
                }
            }
        }
        self.trailing_clauses(&mut self.new_symbol(name, traits)?)
    }

    fn members(&self, constant: Operand) -> &[Operand] {
        if let Value::Elements(members) = constant.value { self.body.operands(members) } else { &[] }
    }

    fn named_symbol(&self, constant: Operand) -> Option<SymbolId> {
        self.evaluate(constant)?.as_address().map(|(symbol, _)| symbol)
    }

    fn initializer_entry(&self, entry: Operand) -> Option<Initializer> {
        let [priority, function, key] = self.members(entry).try_into().ok()?;
        let priority = priority.unsigned()?.try_into().unwrap_or(u16::MAX);
        Some(Initializer { priority, function: self.named_symbol(function)?, key: self.named_symbol(key) })
    }
}

fn is_native_triple(triple: &str) -> bool {
    let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
    let is_linux =
        system.contains("linux") || system.split('-').all(|part| matches!(part, "" | "unknown" | "none" | "elf"));
    triple.is_empty() || matches!(architecture, "x86_64" | "amd64") && is_linux && !system.ends_with("x32")
}

fn is_native_layout(layout: &str) -> bool {
    layout.split('-').all(|rule| match rule.split_once(':') {
        Some(("m", mangling)) => mangling == "e",
        Some(("p" | "p0", size)) => size.starts_with("64"),
        _ => rule != "E",
    })
}

fn add_labels(outline: &Outline, unit: &mut Unit) -> Result<()> {
    for &(function, number) in &outline.label_symbols {
        let owner = unit.symbols.get(function.0 as usize);
        let Some(Symbol { name, definition: Definition::Function { has_body: true, .. }, .. }) = owner else {
            let span = outline.labels[&function][0].span;
            return Err(Fault::new(span, "a `blockaddress` must name a function that this file defines"));
        };
        unit.symbols.push(Symbol {
            name: format!("{name}.label.{number}"),
            traits: SymbolTraits { linkage: Linkage::Private, flags: SymbolFlags::DSO_LOCAL, ..Default::default() },
            section: None,
            comdat: None,
            definition: Definition::Label { function, number },
        });
    }
    Ok(())
}

/// Refuses what an object file cannot express.
fn check_symbols(unit: &Unit, spans: &[Span]) -> Result<()> {
    let mut defined_names = HashSet::new();
    for (id, &span) in unit.symbol_ids().zip(spans) {
        let symbol = unit.symbol(id);
        let message = match &symbol.definition {
            _ if is_defined(symbol) && !defined_names.insert(&symbol.name) => "another symbol has the same name",
            _ if !is_defined(symbol) && symbol.traits.linkage.is_discardable() => "this linkage needs a definition",
            Definition::Variable { contents: Some(data), .. }
                if !data.references.iter().all(|entry| is_linkable(unit, id, entry.target, entry.base)) =>
            {
                "an initializer may only subtract its own address, or one label of a function from another"
            }
            _ => continue,
        };
        return Err(Fault::new(span, message));
    }
    Ok(())
}

pub(super) fn is_defined(symbol: &Symbol) -> bool {
    !matches!(
        symbol.definition,
        Definition::Function { has_body: false, .. } | Definition::Variable { contents: None, .. }
    )
}

fn is_linkable(unit: &Unit, holder: SymbolId, target: SymbolId, base: Option<SymbolId>) -> bool {
    let function_of = |id| match unit.symbol(id).definition {
        Definition::Label { function, .. } => Some(function),
        _ => None,
    };
    base.is_none_or(|base| base == holder || function_of(base).is_some() && function_of(base) == function_of(target))
}
