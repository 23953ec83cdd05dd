//! Function headers and bodies, and the names that are local to them.

use firn_schema::{Symbol, SymbolId};
use hashbrown::HashMap;

use super::{Parser, Text, index::defined_twice, numbered::Numbered};
use crate::import::{
    body::{Block, BlockNumber, FunctionHeader, Instruction, Kind, Local, LocalId, Parameter, ParsedFunction},
    error::{Fault, Result},
    lexer::{Span, Token, TokenKind},
    outline::MetadataId,
    support::attributes::Contents,
    types::Type,
};

#[derive(Default)]
pub struct LocalNames<'t> {
    pub in_function: bool,
    numbered: Numbered<LocalId>,
    named: HashMap<&'t [u8], LocalId>,
    next_number: u64,
    /// The labels that become [`Body::targets`].
    pub successors: Vec<LocalId>,
}

impl Text<'_> {
    /// Parses a definition. Its first locals are its parameters.
    pub fn function(&self, function: SymbolId) -> Result<ParsedFunction<'_>> {
        let span = self.declarations.spans[function.0 as usize];
        let mut parser = Parser::new(&self.index, &self.declarations, span.start);
        (parser.names.in_function, parser.names.numbered) = (true, Numbered::for_text(span.len()));
        let likely_instructions = span.len() / 40;
        parser.body.instructions.reserve(likely_instructions);
        parser.body.locals.reserve(likely_instructions);
        parser.body.operands.reserve(2 * likely_instructions);

        let (header, _) = parser.function_header()?;
        parser.body.parameter_count = header.parameters.len();
        parser.expect(b'{')?;
        loop {
            parser.block(header.result.ty)?;
            while parser.word() == b"uselistorder" {
                parser.use_list_order()?;
            }
            if parser.eat(b'}') {
                break;
            }
        }
        parser.expect_end(span)?;
        parser.resolve_labels(self.index.label_tokens.get(&function).map_or(&[], Vec::as_slice))?;
        Ok(ParsedFunction { header, body: parser.body, types: parser.types })
    }
}

impl Parser<'_, '_> {
    /// Parses from `define` or `declare` up to the body.
    pub(super) fn function_header(&mut self) -> Result<(FunctionHeader, Symbol)> {
        let keyword = self.advance();
        let has_body = self.lexer.spelling(keyword) == b"define";
        self.attachments()?;
        let (traits, _) = self.symbol_traits()?;
        let convention = self.calling_convention()?;
        let mut result = self.parameter_attributes(Type::Void)?;
        result.ty = if has_body && self.word() != b"void" { self.value_type()? } else { self.parse_type()? };
        let name = self.expect_kind(TokenKind::Global, "the function's name")?;
        let (parameters, variadic) = self.parameters(has_body)?;

        let mut symbol = self.new_symbol(name, traits)?;
        while self.address_trait(&mut symbol.traits)? {}
        let mut attributes = self.function_attributes(false)?;
        attributes.complete(&symbol.name, has_body, &self.types, result.ty);
        while self.placement(&mut symbol)? {}
        symbol.section = symbol.section.or_else(|| attributes.section_for(Contents::Code));
        if matches!(self.word(), b"gc" | b"prefix" | b"prologue") {
            return Err(self.unsupported());
        }
        let personality = if self.eat_word("personality") { Some(self.operand_of(Type::PTR)?) } else { None };
        let subprogram = if has_body { self.attachments()? } else { None };
        let header = FunctionHeader {
            name: name.span,
            result,
            parameters,
            variadic,
            convention,
            attributes,
            personality,
            subprogram,
        };
        Ok((header, symbol))
    }

    fn parameters(&mut self, has_body: bool) -> Result<(Vec<Parameter>, bool)> {
        let (mut parameters, mut variadic) = (Vec::new(), false);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.expected("`)` after `...`"));
            }
            variadic = parser.eat_word("...");
            if !variadic {
                let ty = if has_body { parser.value_type()? } else { parser.parse_type()? };
                parameters.push(parser.parameter_attributes(ty)?);
                let name = (parser.token.kind == TokenKind::Local).then(|| parser.advance());
                if parser.names.in_function {
                    parser.define_local(name, ty)?;
                }
            }
            Ok(())
        })?;
        Ok((parameters, variadic))
    }

    /// Skips metadata attachments that no commas separate, and gives the one called `!dbg`.
    fn attachments(&mut self) -> Result<Option<MetadataId>> {
        let mut debug = None;
        while self.token.kind == TokenKind::Metadata {
            let (name, node) = self.symbol_attachment()?;
            if self.lexer.name(name) == b"dbg" {
                debug = node;
            }
        }
        Ok(debug)
    }

    fn block(&mut self, returned: Type) -> Result<()> {
        let label = (self.token.kind == TokenKind::Label).then(|| self.advance());
        self.define_local(label, Type::Label)?;
        let (start, first_successor) = (self.body.instructions.len(), self.names.successors.len());
        let (mut is_past_phis, mut records) = (false, self.body.debug_records.len());
        loop {
            match self.take_shortcuts()? {
                Some(kind) if self.body.is_terminator(kind) => break,
                taken => is_past_phis |= taken.is_some(),
            }
            while self.token.kind == TokenKind::Hash {
                let record = self.advance();
                self.note_debug_record(self.lexer.name(record).strip_prefix(b"dbg_").unwrap_or_default());
                self.skip_brackets()?;
            }
            // The shortcuts stop at a record, and may go on after it.
            if std::mem::replace(&mut records, self.body.debug_records.len()) < records {
                continue;
            }
            let instruction = self.named_instruction(returned)?;
            if is_past_phis && matches!(instruction.kind, Kind::Phi | Kind::LandingPad { .. }) {
                let message = format!("{} must be at the start of its block", self.quoted(instruction.span));
                return Err(Fault::new(instruction.span, message));
            }
            is_past_phis = !matches!(instruction.kind, Kind::Phi);
            self.body.instructions.push(instruction);
            if self.body.is_terminator(instruction.kind) {
                break;
            }
        }
        self.body.blocks.push(Block {
            instructions: Span::new(start, self.body.instructions.len()),
            successors: Span::new(first_successor, self.names.successors.len()),
        });
        Ok(())
    }

    /// Skips `uselistorder TYPE VALUE, { 1, 0 }`, which only orders a list in LLVM's memory.
    fn use_list_order(&mut self) -> Result<()> {
        self.skip_to_end_of_operand()?;
        self.expect(b',')?;
        self.skip_brackets()
    }

    fn named_instruction(&mut self, returned: Type) -> Result<Instruction> {
        if self.token.kind == TokenKind::Label || self.is_at(b'}') {
            return Err(self.expected("an instruction that ends the block"));
        }
        let name = (self.token.kind == TokenKind::Local).then(|| self.advance());
        if name.is_some() {
            self.expect(b'=')?;
        }
        let mut instruction = self.instruction(returned)?;
        match (instruction.ty, name) {
            (Type::Void, None) => {}
            (Type::Void, Some(name)) => return Err(Fault::new(name.span, "this instruction has no result to name")),
            (ty, _) => instruction.result = Some(self.define_local(name, ty)?),
        }
        Ok(instruction)
    }

    /// The local with this number or else this name, which is created with type `ty` if it is new.
    #[inline(always)]
    pub(super) fn local(&mut self, token: Token, number: Option<u64>, ty: Type) -> Result<LocalId> {
        let new = LocalId(self.body.locals.len() as u32);
        let id = match number {
            Some(number) => *self.names.numbered.entry(number).get_or_insert(new),
            None => self.named_local(token, new),
        };
        if id == new {
            self.body.locals.push(Local { ty, block: None, first_mention: token.span });
        } else if self.body.local(id).ty != ty {
            return Err(self.conflicting_types(token.span, ty, self.body.local(id).ty));
        }
        Ok(id)
    }

    pub(super) fn is_known_local(&self, token: Token) -> bool {
        match self.lexer.number(token) {
            Some(number) => self.names.numbered.get(number).is_some(),
            None => self.names.named.contains_key(self.lexer.name(token)),
        }
    }

    fn named_local(&mut self, token: Token, new: LocalId) -> LocalId {
        *self.names.named.entry(self.lexer.name(token)).or_insert(new)
    }

    #[cold]
    fn conflicting_types(&self, span: Span, here: Type, before: Type) -> Fault {
        let (name, here, before) = (self.quoted(span), self.types.name(here), self.types.name(before));
        Fault::new(span, format!("{name} has type `{here}` here, but `{before}` where it first appears"))
    }

    #[inline]
    pub(super) fn use_local(&mut self, ty: Type) -> Result<LocalId> {
        let token = self.expect_kind(TokenKind::Local, "a local name")?;
        self.local(token, self.lexer.number(token), ty)
    }

    /// Defines a local in the current block. One without a name takes the next number.
    fn define_local(&mut self, name: Option<Token>, ty: Type) -> Result<LocalId> {
        let number = name.map_or(Some(self.names.next_number), |name| self.lexer.number(name));
        self.define_numbered(name.unwrap_or(self.token), number, ty)
    }

    #[inline(always)]
    pub(super) fn define_numbered(&mut self, token: Token, number: Option<u64>, ty: Type) -> Result<LocalId> {
        if let Some(number) = number {
            self.names.next_number = number.wrapping_add(1);
        }
        let id = self.local(token, number, ty)?;
        let block = self.body.blocks.len() as BlockNumber;
        match self.body.locals[id.0 as usize].block.replace(block) {
            None => Ok(id),
            Some(_) => Err(defined_twice(self.lexer.text, token.span)),
        }
    }

    /// Checks that every name was defined, and turns labels into block indices.
    fn resolve_labels(&mut self, taken: &[Token]) -> Result<()> {
        let taken = taken.iter().map(|&label| self.local(label, self.lexer.number(label), Type::Label));
        let taken = taken.collect::<Result<Vec<_>>>()?;
        if let Some(local) = self.body.locals.iter().find(|local| local.block.is_none()) {
            return Err(self.undefined(local.first_mention));
        }
        let blocks = |labels: &[LocalId]| labels.iter().filter_map(|&label| self.body.local(label).block).collect();
        (self.body.targets, self.body.labels) = (blocks(&self.names.successors), blocks(&taken));
        Ok(())
    }
}
