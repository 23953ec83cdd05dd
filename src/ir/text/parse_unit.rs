//! Parses a whole unit: its symbols, their data and the headings of its functions.

use firn_schema::{Checks, Data, DebugInfo, Definition, Heat, Initializer, Reference, Scope, Symbol, SymbolId, Unit};

use super::{
    assemble::assemble,
    parse_attr::{Names, signature, symbol_key},
    parse_statement,
    scanner::{ParseError, Parsed, Scanner, Token},
    vocabulary::*,
};
use crate::ir::{Attributes, Body, Facts, Graph, GraphWorld, Header, Index, Registry, State, verify::check_symbol};

const SYMBOL_KEYWORDS: [&str; 5] = ["function", "variable", "alias", "ifunc", "label"];

/// A unit and the graphs of its functions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// The name of the last stage that the functions have been through, if the text gives it.
    pub stage: Option<String>,
    pub unit: Unit,
    /// For each symbol that has one, in order.
    pub bodies: Vec<(SymbolId, Body)>,
}

/// Reads `.firn` text. Every graph is built as written, whatever rules the registry has, and is verified.
pub fn parse(source: &str, registry: &Registry) -> Result<Module, ParseError> {
    let (names, places) = declared_names(Scanner::new(source), registry)?;
    let mut parser = Parser { scanner: Scanner::new(source), names, module: Module::default() };
    let mut graphs = GraphWorld::new(registry.clone());
    while parser.scanner.next_line() {
        graphs.with(|graph| parser.item(graph))?;
        parser.scanner.end_line()?;
    }
    let unit = &parser.module.unit;
    for (id, place) in unit.symbol_ids().zip(places) {
        check_symbol(unit, id).map_err(|message| place.error(message))?;
    }
    Ok(parser.module)
}

/// Numbers the symbols in a first pass, so that any can be used before it is declared.
fn declared_names<'s>(mut scanner: Scanner<'s>, registry: &Registry) -> Parsed<(Names, Vec<Token<'s>>)> {
    let (mut names, mut places) = (Names::new(registry), Vec::new());
    while scanner.next_line() {
        let place = scanner.peek();
        if SYMBOL_KEYWORDS.iter().any(|keyword| scanner.eat(keyword)) && scanner.is_at("@") {
            if names.symbols.insert(symbol_key(&mut scanner)?, SymbolId(places.len() as u32)).is_some() {
                return Err(place.error("this symbol is declared twice"));
            }
            places.push(place);
        }
        scanner.skip_line();
    }
    Ok((names, places))
}

struct Parser<'s> {
    scanner: Scanner<'s>,
    names: Names,
    module: Module,
}

impl<'s> Parser<'s> {
    fn item(&mut self, graph: &mut Graph) -> Parsed {
        if self.scanner.flag(&mut self.module.unit.flags) {
            return Ok(());
        }
        let keyword = self.scanner.name().map_err(|_| self.scanner.expected("a function or a variable"))?;
        match keyword.text {
            "stage" => self.module.stage = Some(self.scanner.name()?.text.to_owned()),
            "assembly" => self.module.unit.assembly += &self.scanner.string()?,
            "constructor" | "destructor" => {
                let (entry, unit) = (self.initializer()?, &mut self.module.unit);
                if keyword.text == "constructor" { &mut unit.constructors } else { &mut unit.destructors }.push(entry);
            }
            "debug" | "file" | "scope" => self.debug_item(keyword)?,
            _ if SYMBOL_KEYWORDS.contains(&keyword.text) => {
                let symbol = self.symbol(keyword, graph)?;
                self.module.unit.symbols.push(symbol);
            }
            _ => return Err(keyword.error(format!("expected a function or a variable, found `{}`", keyword.text))),
        }
        Ok(())
    }

    fn initializer(&mut self) -> Parsed<Initializer> {
        let function = self.names.symbol(&mut self.scanner)?;
        let priority = if self.scanner.eat("priority") { self.scanner.number()? } else { u16::MAX };
        let key = self.scanner.eat("key").then(|| self.names.symbol(&mut self.scanner)).transpose()?;
        Ok(Initializer { priority, function, key })
    }

    fn debug_item(&mut self, keyword: Token) -> Parsed {
        let (scanner, debug) = (&mut self.scanner, self.module.unit.debug.get_or_insert_with(DebugInfo::default));
        let string = |scanner: &mut Scanner| match scanner.string()? {
            name if name.contains('\0') => Err(keyword.error("a name may not hold a zero byte")),
            name => Ok(name),
        };
        let name = string(scanner)?;
        match keyword.text {
            "debug" => {
                scanner.expect("language")?;
                (debug.directory, debug.language) = (name, scanner.number()?);
            }
            "file" => debug.files.push(name),
            _ => {
                let linkage_name = scanner.is_at("\"").then(|| string(scanner)).transpose()?;
                scanner.expect("file")?;
                let (token, file) = (scanner.peek(), scanner.number::<u32>()?);
                if file as usize >= debug.files.len() {
                    return Err(token.error("there is no such file"));
                }
                scanner.expect("line")?;
                debug.scopes.push(Scope { name, linkage_name, file, line: scanner.number()? });
                self.names.scopes += 1;
            }
        }
        Ok(())
    }

    fn symbol(&mut self, keyword: Token<'s>, graph: &mut Graph) -> Parsed<Symbol> {
        let name = symbol_key(&mut self.scanner)?.0;
        let definition = Definition::Variable { size: 0, contents: None };
        let mut symbol = Symbol { name, traits: Default::default(), section: None, comdat: None, definition };
        symbol.definition = match keyword.text {
            "function" => self.function(keyword, &mut symbol, graph)?,
            "variable" => self.variable(&mut symbol)?,
            _ => {
                self.scanner.expect("=")?;
                let target = self.names.symbol(&mut self.scanner)?;
                let definition = match keyword.text {
                    "alias" => Definition::Alias { target, offset: self.scanner.offset()? },
                    "ifunc" => Definition::Ifunc { resolver: target },
                    _ => Definition::Label { function: target, number: self.scanner.number()? },
                };
                while self.symbol_word(&mut symbol)? {}
                definition
            }
        };
        Ok(symbol)
    }

    /// Reads one of the words that every kind of symbol may have, if one is next.
    fn symbol_word(&mut self, symbol: &mut Symbol) -> Parsed<bool> {
        let (scanner, traits) = (&mut self.scanner, &mut symbol.traits);
        if let Some(linkage) = scanner.choice(LINKAGES) {
            traits.linkage = linkage;
        } else if let Some(visibility) = scanner.choice(VISIBILITIES) {
            traits.visibility = visibility;
        } else if let Some(model) = scanner.choice(TLS_MODELS) {
            traits.thread_local = model;
        } else if scanner.eat("align") {
            traits.align = scanner.number()?;
        } else if scanner.eat("section") {
            symbol.section = Some(scanner.string()?);
        } else if scanner.eat("comdat") {
            symbol.comdat = Some(scanner.string()?);
        } else {
            return Ok(scanner.flag(&mut traits.flags));
        }
        Ok(true)
    }

    fn variable(&mut self, symbol: &mut Symbol) -> Parsed<Definition> {
        let size = self.scanner.eat("size").then(|| self.scanner.number()).transpose()?;
        while self.symbol_word(symbol)? {}
        if !self.scanner.eat("{") {
            return Ok(Definition::Variable { size: size.unwrap_or(0), contents: None });
        }
        let (mut data, mut end) = (Data::default(), 0);
        loop {
            self.scanner.next_line();
            if self.scanner.eat("}") {
                return Ok(Definition::Variable { size: size.unwrap_or(end), contents: Some(data) });
            }
            end = self.data_item(&mut data, end)?;
            self.scanner.eat(",");
        }
    }

    /// Adds bytes, a number or a reference at `end` or later, and returns the new end.
    fn data_item(&mut self, data: &mut Data, end: u64) -> Parsed<u64> {
        let (scanner, mut offset) = (&mut self.scanner, end);
        let token = scanner.peek();
        if scanner.is_at_number() {
            offset = scanner.number()?;
            scanner.expect(":")?;
        }
        let len = if scanner.is_at("@") {
            let (target, addend) = (self.names.symbol(scanner)?, scanner.offset()?);
            let base = scanner.eat("from").then(|| self.names.symbol(scanner)).transpose()?;
            let size = if scanner.eat("size") { scanner.number()? } else { 8 };
            data.references.push(Reference { offset, size, target, addend, base });
            size.into()
        } else {
            let bytes = if scanner.is_at("\"") { scanner.bytes()? } else { number_bytes(scanner)? };
            data.chunks.push_mut((offset, bytes)).1.len() as u64
        };
        offset
            .checked_add(len)
            .filter(|_| offset >= end)
            .ok_or_else(|| token.error("this overlaps what comes before it"))
    }

    fn function(&mut self, keyword: Token<'s>, symbol: &mut Symbol, graph: &mut Graph) -> Parsed<Definition> {
        *graph.facts() = Facts::default();
        graph.clear();
        let (mut header, mut params) = (Header::default(), Vec::new());
        let (mut declared, mut constraints, mut scheduled) = (None, State::empty(), false);
        let mut checks: Option<Box<Checks>> = None;
        if self.scanner.is_at("(") {
            header.signature = signature(&mut self.scanner, &mut params)?;
        }
        loop {
            let scanner = &mut self.scanner;
            if scanner.eat("declared") {
                let attributes = declared.insert(Attributes::empty());
                scanner.list("[]", |scanner| {
                    scanner.flag(attributes).then_some(()).ok_or_else(|| scanner.expected("an attribute"))
                })?;
            } else if scanner.eat("personality") {
                header.personality = Some(self.names.slot(scanner, graph)?.index() as u32);
            } else if scanner.eat("error_if_called") {
                checks.get_or_insert_default().error_if_called = Some(scanner.string()?);
            } else if scanner.eat("warning_if_called") {
                checks.get_or_insert_default().warning_if_called = Some(scanner.string()?);
            } else if scanner.eat("frame_limit") {
                checks.get_or_insert_default().frame_limit = Some(scanner.number()?);
            } else if scanner.eat("patchable") {
                header.patchable_bytes = scanner.number()?;
            } else if scanner.eat("calls") {
                let calls = scanner.number()?;
                scanner.expect("hot_from")?;
                header.heat = Some(Heat { calls, hot_count: scanner.number()? });
            } else if scanner.eat("scheduled") {
                scheduled = true;
            } else if !(scanner.flag(&mut header.attributes)
                || scanner.flag(&mut header.features)
                || scanner.flag(&mut header.codegen)
                // Text from before there was a stage `inline` may have this word, which says nothing about meaning.
                || scanner.eat("unfinished")
                || scanner.flag(&mut constraints)
                || self.symbol_word(symbol)?)
            {
                break;
            }
        }
        let (attributes, has_body) = (declared.unwrap_or(header.attributes), self.scanner.eat("{"));
        if has_body {
            *graph.header_mut() = header;
            graph.set_state(constraints & State::CONSTRAINTS);
            let blocks = parse_statement::body(&mut self.scanner, &self.names, graph)?;
            assemble(graph, keyword, &params, &blocks, scheduled)?;
            let id = SymbolId(self.module.unit.symbols.len() as u32);
            self.module.bodies.push((id, graph.freeze_with_shown_columns()));
        }
        Ok(Definition::Function { attributes, has_body, checks })
    }
}

/// The bytes of a literal with its mode.
fn number_bytes(scanner: &mut Scanner) -> Parsed<Vec<u8>> {
    let mode = scanner.mode().map_err(|_| scanner.expected("a string, a symbol or a mode"))?;
    let bits = scanner.literal()?.bits(mode)?;
    Ok(bits.to_le_bytes()[..mode.bytes() as usize].to_vec())
}
