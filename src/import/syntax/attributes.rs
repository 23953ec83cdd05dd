//! Attributes of functions, calls, variables and parameters, and calling conventions.

use firn_schema::{CallingConvention, ParamFacts};

use super::Parser;
use crate::import::{
    attributes::{FunctionAttributes, MemoryAccess, convention_named, effect_of},
    body::Parameter,
    error::{Fault, Result},
    lexer::{TokenKind, unescape},
    support::{
        Treatment,
        attributes::{Effect, KEYWORDS, PARAMETERS, ParameterEffect},
    },
    types::Type,
};

impl Parser<'_, '_> {
    /// Parses function attributes as far as they go. Within a group nothing else can stand, so any word is one.
    pub(super) fn function_attributes(&mut self, in_group: bool) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        loop {
            match self.token.kind {
                TokenKind::Hash => {
                    let Some(number) = self.lexer.number(self.token) else { break };
                    let group = self.declarations.attribute_groups.get(&number);
                    attributes.add(group.ok_or_else(|| self.cut_off(self.token.span))?);
                    self.advance();
                }
                TokenKind::String => self.string_attribute(&mut attributes)?,
                TokenKind::Word => match KEYWORDS.find(self.word()) {
                    Some(treatment) => self.keyword_attribute(&mut attributes, treatment)?,
                    None if in_group => self.keyword_attribute(&mut attributes, Treatment::UNKNOWN)?,
                    None => break,
                },
                _ => break,
            }
        }
        Ok(attributes)
    }

    /// The effect of the current keyword, unless it is ignored.
    fn effect_of<E>(&self, treatment: Treatment<E>) -> Result<Option<E>> {
        effect_of(self.word(), treatment).map_err(Fault::at(self.token.span))
    }

    fn keyword_attribute(&mut self, attributes: &mut FunctionAttributes, treatment: Treatment<Effect>) -> Result<()> {
        let span = self.token.span;
        match self.effect_of(treatment)? {
            Some(Effect::Memory) => self.memory_effects(attributes),
            Some(Effect::AllocationSize) => self.numeric_arguments().map(|sizes| attributes.allocation_size = sizes),
            Some(Effect::AlignStack) => {
                let [bytes, _] = self.numeric_arguments()?;
                attributes.align_stack(bytes.unwrap_or_default().into()).map_err(Fault::at(span))
            }
            effect => {
                effect.into_iter().for_each(|effect| attributes.add_keyword(effect));
                self.skip_keyword()
            }
        }
    }

    /// Skips a keyword and its arguments.
    fn skip_keyword(&mut self) -> Result<()> {
        self.advance();
        if self.is_at(b'(') { self.skip_brackets() } else { Ok(()) }
    }

    /// `keyword=1`, `keyword(1)` or `keyword(1, 2)`
    fn numeric_arguments(&mut self) -> Result<[Option<u32>; 2]> {
        let number = |parser: &mut Self| parser.number().map(|number| number.try_into().unwrap_or(u32::MAX));
        self.advance();
        if self.eat(b'=') {
            return Ok([Some(number(self)?), None]);
        }
        self.expect(b'(')?;
        let numbers = [Some(number(self)?), self.eat(b',').then(|| number(self)).transpose()?];
        self.expect(b')').map(|()| numbers)
    }

    /// `memory(read, argmem: readwrite)`
    fn memory_effects(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let (mut arguments, mut elsewhere) = (MemoryAccess::empty(), MemoryAccess::empty());
        self.advance();
        self.expect(b'(')?;
        self.list(b')', |parser| {
            let location = (parser.token.kind == TokenKind::Label).then(|| parser.advance());
            let access = parser.eat_keyword(|word| match word {
                b"none" => Some(MemoryAccess::empty()),
                b"read" => Some(MemoryAccess::READ),
                b"write" => Some(MemoryAccess::WRITE),
                b"readwrite" => Some(MemoryAccess::all()),
                _ => None,
            });
            let access = access.ok_or_else(|| parser.expected("a memory effect"))?;
            match location.map(|location| parser.lexer.name(location)) {
                Some(b"argmem") => arguments |= access,
                _ => elsewhere |= access,
            }
            Ok(())
        })?;
        attributes.limit_memory(arguments, elsewhere);
        Ok(())
    }

    fn string_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let key = self.advance();
        let token = if self.eat(b'=') { Some(self.expect_kind(TokenKind::String, "a string")?) } else { None };
        let value = unescape(token.map_or(&b""[..], |token| self.lexer.name(token)));
        attributes.add_string(&unescape(self.lexer.name(key)), &value).map_err(Fault::at(key.span))
    }

    /// The attributes of a parameter or result of type `ty`.
    pub(super) fn parameter_attributes(&mut self, ty: Type) -> Result<Parameter> {
        let mut parameter = Parameter::plain(ty);
        let mut copied = None;
        loop {
            // Nearly every argument has this one, so it is spared the look-up.
            self.eat_word("noundef");
            let treatment = match self.token.kind {
                TokenKind::Word => PARAMETERS.find(self.word()),
                TokenKind::String => {
                    self.string_attribute(&mut FunctionAttributes::default())?;
                    continue;
                }
                _ => None,
            };
            let Some(treatment) = treatment else { break };
            match self.effect_of(treatment)? {
                Some(ParameterEffect::Passed(passing)) => parameter.passing = passing,
                Some(ParameterEffect::Facts(facts)) => parameter.facts |= facts,
                Some(ParameterEffect::Range) => parameter.range = Some(self.token.span.start),
                Some(ParameterEffect::Captures) if captures_no_provenance(&self.lexer.text[self.lexer.position..]) => {
                    parameter.facts |= ParamFacts::NO_CAPTURE;
                }
                Some(ParameterEffect::Align) => {
                    self.advance();
                    parameter.align = self.alignment()?;
                    continue;
                }
                Some(ParameterEffect::Dereferenceable) => {
                    self.advance();
                    self.expect(b'(')?;
                    parameter.allow_reading(self.number()?);
                    self.expect(b')')?;
                    continue;
                }
                Some(ParameterEffect::ElementType) => {
                    self.advance();
                    self.expect(b'(')?;
                    parameter.element = Some(self.callee_type()?.result);
                    self.expect(b')')?;
                    continue;
                }
                Some(ParameterEffect::ByValue) => {
                    let keyword = self.advance();
                    self.check_type(keyword.span, Type::PTR, ty)?;
                    self.expect(b'(')?;
                    copied = Some((keyword.span, self.sized_type()?));
                    self.expect(b')')?;
                    continue;
                }
                Some(ParameterEffect::Captures) | None => {}
            }
            self.skip_keyword()?;
        }
        if let Some((span, copied)) = copied {
            parameter.pass_by_value(copied, &self.types).map_err(Fault::at(span))?;
        }
        Ok(parameter)
    }

    pub(super) fn calling_convention(&mut self) -> Result<CallingConvention> {
        if !self.word().ends_with(b"cc") && !self.word().starts_with(b"cc") {
            return Ok(CallingConvention::SystemV);
        }
        let convention = convention_named(self.word()).map_err(|cause| self.fault(cause))?;
        self.advance();
        Ok(convention)
    }
}

/// Whether the list after `captures` lets a callee keep at most an address, through which nothing can be accessed.
fn captures_no_provenance(text: &[u8]) -> bool {
    let list = text.split(|&byte| byte == b')').next().unwrap_or_default();
    let mut words = list.split(|byte| b"(,: ".contains(byte));
    words.all(|word| matches!(word, b"" | b"none" | b"ret" | b"address" | b"address_is_null"))
}
