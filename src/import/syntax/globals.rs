//! Global variables, aliases and ifuncs, and what all symbols have in common.

use firn_schema::{Definition, Linkage, Symbol, SymbolFlags, SymbolTraits, TlsModel, Visibility};

use super::{Parser, index::Global};
use crate::import::{
    error::{Fault, Result},
    lexer::{Token, TokenKind, unescape},
    outline::MetadataId,
    symbols,
    types::Type,
};

fn linkage(word: &[u8]) -> Option<Linkage> {
    Some(match word {
        b"external" | b"appending" => Linkage::External,
        b"internal" => Linkage::Internal,
        b"private" => Linkage::Private,
        b"weak" => Linkage::Weak,
        b"weak_odr" => Linkage::WeakOdr,
        b"linkonce" => Linkage::LinkOnce,
        b"linkonce_odr" => Linkage::LinkOnceOdr,
        b"available_externally" => Linkage::AvailableExternally,
        b"common" => Linkage::Common,
        b"extern_weak" => Linkage::ExternWeak,
        _ => return None,
    })
}

impl Parser<'_, '_> {
    /// The words that open a symbol, and whether its linkage makes a variable a mere declaration.
    pub(super) fn symbol_traits(&mut self) -> Result<(SymbolTraits, bool)> {
        let is_declaration = matches!(self.word(), b"external" | b"extern_weak");
        let mut traits = SymbolTraits { linkage: self.eat_keyword(linkage).unwrap_or_default(), ..Default::default() };
        loop {
            match self.word() {
                b"dso_local" => traits.flags |= SymbolFlags::DSO_LOCAL,
                b"hidden" => traits.visibility = Visibility::Hidden,
                b"protected" => traits.visibility = Visibility::Protected,
                b"default" | b"dso_preemptable" | b"dllimport" | b"dllexport" => {}
                _ => break,
            }
            self.advance();
        }
        symbols::imply_locality(&mut traits);
        if self.eat_word("thread_local") {
            traits.thread_local = Some(self.tls_model()?);
        }
        while self.address_trait(&mut traits)? {}
        Ok((traits, is_declaration))
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if !self.eat(b'(') {
            return Ok(TlsModel::GeneralDynamic);
        }
        let model = self.eat_keyword(|word| match word {
            b"localdynamic" => Some(TlsModel::GeneralDynamic),
            b"initialexec" => Some(TlsModel::InitialExec),
            b"localexec" => Some(TlsModel::LocalExec),
            _ => None,
        });
        let model = model.ok_or_else(|| self.expected("a thread-local storage model"))?;
        self.expect(b')').map(|()| model)
    }

    /// Parses one word about a symbol's address, if there is one.
    pub(super) fn address_trait(&mut self, traits: &mut SymbolTraits) -> Result<bool> {
        match self.word() {
            b"unnamed_addr" => traits.flags |= SymbolFlags::UNNAMED_ADDRESS,
            b"local_unnamed_addr" => {}
            b"addrspace" => return self.address_space().map(|()| true),
            _ => return Ok(false),
        }
        self.advance();
        Ok(true)
    }

    /// Parses one clause about where a symbol goes, if there is one.
    pub(super) fn placement(&mut self, symbol: &mut Symbol) -> Result<bool> {
        if self.eat_word("align") {
            symbol.traits.align = self.alignment()?;
        } else if self.eat_word("section") {
            symbol.section = symbols::section(self.string()?);
        } else if self.eat_word("comdat") {
            let name = if self.eat(b'(') { self.comdat_name()? } else { symbol.name.clone() };
            symbol.comdat = Some(name).filter(|name| !self.index.unmerged_comdats.contains(name.as_bytes()));
        } else if self.eat_word("prefalign") {
            self.expect(b'(')?;
            symbol.traits.align = symbol.traits.align.max(self.alignment()?);
            self.expect(b')')?;
        } else if self.word() == b"code_model" && self.lexer.name(self.peek()) == b"small" {
            self.advance();
            self.advance();
        } else if matches!(self.word(), b"partition" | b"code_model") || self.word().starts_with(b"sanitize_") {
            return Err(self.unsupported());
        } else {
            return Ok(self.eat_keyword(|word| word.starts_with(b"no_sanitize").then_some(())).is_some());
        }
        Ok(true)
    }

    /// `!name !0` on a function or variable.
    pub(super) fn symbol_attachment(&mut self) -> Result<(Token, Option<MetadataId>)> {
        let name = self.advance();
        symbols::check_attachment(self.lexer.name(name)).map_err(Fault::at(name.span))?;
        Ok((name, self.metadata()?))
    }

    fn comdat_name(&mut self) -> Result<String> {
        let name = self.expect_kind(TokenKind::Comdat, "a comdat")?;
        self.expect(b')')?;
        self.linker_name(name)
    }

    fn linker_name(&self, token: Token) -> Result<String> {
        match self.lexer.number(token) {
            Some(number) => Ok(symbols::unnamed(number)),
            None => symbols::linker_name(&unescape(self.lexer.name(token))).map_err(Fault::at(token.span)),
        }
    }

    /// A symbol whose definition is yet to be filled in.
    pub(super) fn new_symbol(&self, name: Token, traits: SymbolTraits) -> Result<Symbol> {
        Ok(symbols::new_symbol(self.linker_name(name)?, traits))
    }

    /// `@name = ...`
    pub(super) fn global(&mut self) -> Result<Symbol> {
        let name = self.advance();
        self.expect(b'=')?;
        let (traits, is_declaration) = self.symbol_traits()?;
        let mut symbol = self.new_symbol(name, traits)?;
        let is_initialized_elsewhere = self.eat_word("externally_initialized");
        match self.word() {
            b"alias" | b"ifunc" => symbol.definition = self.indirect_symbol()?,
            b"global" | b"constant" => {
                let is_constant = self.word() == b"constant" && !is_initialized_elsewhere;
                symbol.traits.flags.set(SymbolFlags::CONSTANT, is_constant);
                self.advance();
                self.variable(&mut symbol, is_declaration)?;
            }
            _ => return Err(self.expected("`global`, `constant`, `alias` or `ifunc`")),
        }
        let attached = self.trailing_clauses(&mut symbol)?;
        if let Some(&Global::Symbol(own)) = attached.first().and_then(|_| self.index.globals.get(self.lexer.name(name)))
        {
            self.debug_globals.extend(attached.into_iter().map(|node| (own, node)));
        }
        symbols::apply_pragma_sections(&mut symbol, &self.function_attributes(false)?);
        Ok(symbol)
    }

    /// Gives the attachments that are called `!dbg`.
    pub(super) fn trailing_clauses(&mut self, symbol: &mut Symbol) -> Result<Vec<MetadataId>> {
        let mut debug = Vec::new();
        while self.eat(b',') {
            if self.token.kind == TokenKind::Metadata {
                let (name, node) = self.symbol_attachment()?;
                debug.extend(node.filter(|_| self.lexer.name(name) == b"dbg"));
            } else if !self.placement(symbol)? {
                return Err(self.expected("`align`, `section`, `comdat` or metadata"));
            }
        }
        Ok(debug)
    }

    fn variable(&mut self, symbol: &mut Symbol, is_declaration: bool) -> Result<()> {
        let ty = if is_declaration { self.parse_type()? } else { self.sized_type()? };
        let contents = if is_declaration { None } else { Some(self.initializer(ty)?) };
        symbols::define_variable(symbol, ty, contents, &self.types);
        Ok(())
    }

    fn indirect_symbol(&mut self) -> Result<Definition> {
        let keyword = self.advance();
        self.callee_type()?;
        self.expect(b',')?;
        // An expression states its own type.
        let is_expression = matches!(self.word(), b"bitcast" | b"getelementptr" | b"inttoptr" | b"addrspacecast");
        let span = self.token.span;
        let target = if is_expression { self.value(Type::PTR)? } else { self.operand_of(Type::PTR)? };
        let is_alias = self.lexer.spelling(keyword) == b"alias";
        symbols::indirect_definition(&self.body, target, is_alias).map_err(Fault::at(span))
    }
}
