//! Attributes of functions, calls, variables and parameters, and calling conventions.

use firn_schema::{Attributes, Checks, CodegenFlags, ParamFacts, Passing, TargetFeatures};

use super::Parser;
use crate::import::{
    body::Parameter,
    error::{Fault, Result, printable},
    lexer::{Span, Token, TokenKind, decimal},
    limits,
    support::{
        Treatment,
        attributes::{Contents, Effect, KEYWORDS, PARAMETERS, ParameterEffect, STRINGS},
        features::FEATURES,
    },
    types::Type,
};

/// The stack's alignment at a call, and the distance between stack probes.
const STACK_ALIGNMENT: u32 = 16;
const PROBE_DISTANCE: u64 = 4096;

#[derive(Clone, Default, Hash)]
pub struct FunctionAttributes {
    pub flags: Attributes,
    pub features: TargetFeatures,
    pub codegen: CodegenFlags,
    pub has_avx: bool,
    pub wants_unwind_table: bool,
    /// From how many bytes on an array counts as a buffer for the stack protector.
    pub buffer_size: Option<u64>,
    /// The arguments whose product is the size of the object that a call returns.
    pub allocation_size: [Option<u32>; 2],
    pub sections: Vec<(Contents, String)>,
    pub checks: Option<Box<Checks>>,
}

impl FunctionAttributes {
    fn add(&mut self, other: &FunctionAttributes) {
        self.flags |= other.flags;
        self.features |= other.features;
        self.codegen |= other.codegen;
        self.has_avx |= other.has_avx;
        self.wants_unwind_table |= other.wants_unwind_table;
        self.buffer_size = other.buffer_size.or(self.buffer_size);
        self.allocation_size = self.allocation_size.max(other.allocation_size);
        self.sections.extend_from_slice(&other.sections);
        self.checks = other.checks.clone().or(self.checks.take());
    }

    /// The section that `#pragma clang section` has named.
    pub fn section_for(&self, contents: Contents) -> Option<String> {
        self.sections.iter().find(|(kind, name)| *kind == contents && !name.is_empty()).map(|(_, name)| name.clone())
    }
}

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

    /// The effect of the attribute at `span`, unless it is ignored.
    fn effect_of<E>(&self, span: Span, treatment: Treatment<E>) -> Result<Option<E>> {
        match treatment {
            Treatment::Honoured(effect) => Ok(Some(effect)),
            Treatment::Ignored(_) => Ok(None),
            Treatment::Refused(reason) => Err(self.refused_attribute(span, reason)),
        }
    }

    fn refused_attribute(&self, span: Span, reason: &str) -> Fault {
        Fault::refused(span, &format!("attribute {}", self.quoted(span)), reason)
    }

    fn keyword_attribute(&mut self, attributes: &mut FunctionAttributes, treatment: Treatment<Effect>) -> Result<()> {
        let span = self.token.span;
        match self.effect_of(span, treatment)? {
            Some(Effect::Memory) => return self.memory_effects().map(|flags| attributes.flags |= flags),
            Some(Effect::AllocationSize) => {
                return self.numeric_arguments().map(|numbers| attributes.allocation_size = numbers);
            }
            Some(Effect::AlignStack) => {
                attributes.flags |= Attributes::REALIGN_STACK;
                return match self.numeric_arguments()? {
                    [Some(..=STACK_ALIGNMENT), _] => Ok(()),
                    _ => Err(self.refused_attribute(span, "Firn aligns the stack to 16 bytes")),
                };
            }
            Some(Effect::Flags(flags)) => attributes.flags |= flags,
            Some(Effect::Codegen(flags)) => attributes.codegen |= flags,
            Some(Effect::UnwindTable) => attributes.wants_unwind_table = true,
            _ => {}
        }
        self.skip_keyword()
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
    fn memory_effects(&mut self) -> Result<Attributes> {
        let mut flags = Attributes::NO_READS | Attributes::NO_WRITES | Attributes::ONLY_ARGUMENT_MEMORY;
        self.advance();
        self.expect(b'(')?;
        self.list(b')', |parser| {
            let location = (parser.token.kind == TokenKind::Label).then(|| parser.advance());
            let broken = parser.eat_keyword(|word| match word {
                b"none" => Some(Attributes::empty()),
                b"read" => Some(Attributes::NO_READS),
                b"write" => Some(Attributes::NO_WRITES),
                b"readwrite" => Some(Attributes::NO_READS | Attributes::NO_WRITES),
                _ => None,
            });
            let broken = broken.ok_or_else(|| parser.expected("a memory effect"))?;
            flags -= broken;
            if !broken.is_empty() && location.is_none_or(|location| parser.lexer.name(location) != b"argmem") {
                flags -= Attributes::ONLY_ARGUMENT_MEMORY;
            }
            Ok(())
        })?;
        Ok(flags)
    }

    fn string_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let key = self.advance();
        let token = if self.eat(b'=') { Some(self.expect_kind(TokenKind::String, "a string")?) } else { None };
        let value = token.map_or(&b""[..], |token| self.lexer.name(token));
        let treatment = STRINGS.find_with_value(self.lexer.name(key), value).unwrap_or(Treatment::UNKNOWN);
        let text = || token.map_or(Ok(String::new()), |token| self.text_of(token));
        let number = || decimal(value).ok_or_else(|| Fault::new(key.span, "this attribute needs a number"));
        match self.effect_of(key.span, treatment)? {
            Some(Effect::Flags(flags)) => attributes.flags |= flags,
            Some(Effect::TargetFeatures) => target_features(attributes, key, value)?,
            Some(Effect::ProbeSize) if number()? < PROBE_DISTANCE => {
                return Err(self.refused_attribute(key.span, "Firn probes the stack every 4,096 bytes"));
            }
            Some(Effect::BufferSize) => attributes.buffer_size = Some(number()?),
            Some(Effect::Section(contents)) => attributes.sections.push((contents, text()?)),
            Some(Effect::ErrorIfCalled) => attributes.checks.get_or_insert_default().error_if_called = Some(text()?),
            Some(Effect::WarningIfCalled) => {
                attributes.checks.get_or_insert_default().warning_if_called = Some(text()?);
            }
            Some(Effect::FrameLimit) => {
                attributes.codegen |= CodegenFlags::MEASURE_FRAME;
                attributes.checks.get_or_insert_default().frame_limit = number()?.try_into().ok();
            }
            _ => {}
        }
        Ok(())
    }

    /// The attributes of a parameter or result of type `ty`.
    pub(super) fn parameter_attributes(&mut self, ty: Type) -> Result<Parameter> {
        let mut parameter =
            Parameter { ty, passing: Passing::Plain, facts: ParamFacts::empty(), element: None, align: 0, range: None };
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
            match self.effect_of(self.token.span, treatment)? {
                Some(ParameterEffect::Passed(passing)) => parameter.passing = passing,
                Some(ParameterEffect::Facts(facts)) => parameter.facts |= facts,
                Some(ParameterEffect::Range) => parameter.range = Some(self.token.span.start),
                Some(ParameterEffect::Captures) if self.lexer.text[self.lexer.position..].starts_with(b"(none)") => {
                    parameter.facts |= ParamFacts::NO_CAPTURE;
                }
                Some(ParameterEffect::Align) => {
                    self.advance();
                    parameter.align = self.alignment()?;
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
            let size = Some(self.types.size(copied)).filter(|&size| size <= limits::FRAME_BYTES);
            let size = size
                .ok_or_else(|| Fault::new(span, "an argument must be smaller than 2 GiB, which is the limit"))?
                as u32;
            let align = if parameter.align == 0 { self.types.align(copied) as u32 } else { parameter.align };
            parameter.passing = Passing::ByValue { size, align };
        }
        Ok(parameter)
    }

    /// Every convention that is accepted may be carried out as the C one, since only compiled code shares it.
    pub(super) fn calling_convention(&mut self) -> Result<()> {
        match self.word() {
            b"ccc" | b"fastcc" | b"coldcc" | b"x86_64_sysvcc" => drop(self.advance()),
            word if word.ends_with(b"cc") || word.starts_with(b"cc") => {
                return Err(self.fault(format!("calling convention {} is not supported", self.quoted(self.token.span))));
            }
            _ => {}
        }
        Ok(())
    }
}

/// A later entry overrides an earlier one.
fn target_features(attributes: &mut FunctionAttributes, key: Token, list: &[u8]) -> Result<()> {
    let mut settled = hashbrown::HashSet::new();
    let entries = list.rsplit(|&byte| byte == b',');
    for entry in entries.filter(|entry| entry.split_first().is_some_and(|(_, name)| settled.insert(name))) {
        attributes.has_avx |= entry == b"+avx";
        match FEATURES.find(entry).unwrap_or(Treatment::UNKNOWN) {
            Treatment::Honoured(features) => attributes.features |= features,
            Treatment::Ignored(_) => {}
            Treatment::Refused(reason) => {
                return Err(Fault::refused(key.span, &format!("target feature `{}`", printable(entry)), reason));
            }
        }
    }
    Ok(())
}
