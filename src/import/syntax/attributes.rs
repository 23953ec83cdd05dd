//! Attributes of functions, calls and parameters, and calling conventions.

use firn_schema::{Attributes, ParamFacts, Passing, TargetFeatures};

use super::Parser;
use crate::import::{
    body::Parameter,
    error::{Fault, Result},
    lexer::TokenKind,
    limits,
    types::Type,
};

/// Which functions get a stack canary.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StackProtection {
    #[default]
    None,
    /// Those with a character buffer or a variable-sized allocation.
    Buffers,
    /// Those with any array, or any variable whose address is taken.
    Strong,
    Always,
}

#[derive(Clone, Copy, Default, Hash)]
pub struct FunctionAttributes {
    pub flags: Attributes,
    pub features: TargetFeatures,
    pub protection: StackProtection,
    pub has_avx: bool,
}

impl FunctionAttributes {
    fn add(&mut self, other: FunctionAttributes) {
        self.flags |= other.flags;
        self.features |= other.features;
        self.has_avx |= other.has_avx;
        self.protection = self.protection.max(other.protection);
    }
}

/// The meaning of a function attribute that is a single word; empty for those that Firn has no use for.
fn function_flags(word: &[u8]) -> Option<Attributes> {
    Some(match word {
        b"noreturn" => Attributes::NO_RETURN,
        b"nounwind" => Attributes::NO_UNWIND,
        b"willreturn" => Attributes::WILL_RETURN,
        b"mustprogress" => Attributes::MUST_PROGRESS,
        b"readnone" => Attributes::NO_READS | Attributes::NO_WRITES,
        b"readonly" => Attributes::NO_WRITES,
        b"writeonly" => Attributes::NO_READS,
        b"argmemonly" => Attributes::ONLY_ARGUMENT_MEMORY,
        b"returns_twice" => Attributes::RETURNS_TWICE,
        b"alwaysinline" => Attributes::ALWAYS_INLINE,
        b"noinline" | b"optnone" => Attributes::NO_INLINE,
        b"inlinehint" => Attributes::INLINE_HINT,
        b"cold" => Attributes::COLD,
        b"optsize" | b"minsize" => Attributes::OPTIMIZE_SIZE,
        b"nobuiltin" => Attributes::NO_BUILTIN,
        b"noredzone" => Attributes::NO_RED_ZONE,
        b"alignstack" => Attributes::REALIGN_STACK,
        b"naked" => Attributes::NAKED | Attributes::NO_INLINE,
        b"null_pointer_is_valid" => Attributes::NULL_IS_VALID,
        b"allockind"
        | b"allocsize"
        | b"builtin"
        | b"convergent"
        | b"hot"
        | b"inaccessiblememonly"
        | b"inaccessiblemem_or_argmemonly"
        | b"nocallback"
        | b"nocf_check"
        | b"noduplicate"
        | b"nofree"
        | b"noimplicitfloat"
        | b"nomerge"
        | b"nonlazybind"
        | b"noprofile"
        | b"norecurse"
        | b"nosync"
        | b"speculatable"
        | b"strictfp"
        | b"uwtable"
        | b"vscale_range" => Attributes::empty(),
        _ => return None,
    })
}

/// Whether an attribute asks for code that Firn does not make, so that ignoring it would give a wrong program.
fn is_unsupported(name: &[u8]) -> bool {
    const NAMES: [&str; 11] = [
        "presplitcoroutine",
        "coroutine.presplit",
        "split-stack",
        "safestack",
        "shadowcallstack",
        "fentry-call",
        "patchable-function-entry",
        "zero-call-used-regs",
        "use-soft-float",
        "no_caller_saved_registers",
        "fn_ret_thunk_extern",
    ];
    name.starts_with(b"instrument-function-") || NAMES.iter().any(|known| known.as_bytes() == name)
}

fn target_feature(name: &[u8]) -> TargetFeatures {
    match name {
        b"+popcnt" => TargetFeatures::POPCNT,
        b"+lzcnt" => TargetFeatures::LZCNT,
        b"+bmi" => TargetFeatures::BMI1,
        b"+bmi2" => TargetFeatures::BMI2,
        b"+cx16" => TargetFeatures::CX16,
        _ => TargetFeatures::empty(),
    }
}

impl Parser<'_, '_> {
    /// Parses function attributes as far as they go. Within a group, where nothing else can stand, unknown ones are
    /// skipped: each release of LLVM adds some.
    pub(super) fn function_attributes(&mut self, in_group: bool) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        loop {
            match self.token.kind {
                TokenKind::Hash => {
                    let Some(number) = self.lexer.number(self.token) else { break };
                    let group = self.declarations.attribute_groups.get(&number);
                    attributes.add(*group.ok_or_else(|| self.cut_off(self.token.span))?);
                    self.advance();
                }
                TokenKind::String => self.string_attribute(&mut attributes)?,
                kind => {
                    if kind != TokenKind::Word || !self.word_attribute(&mut attributes, in_group)? {
                        break;
                    }
                }
            }
        }
        Ok(attributes)
    }

    fn word_attribute(&mut self, attributes: &mut FunctionAttributes, in_group: bool) -> Result<bool> {
        match self.word() {
            b"memory" => {
                attributes.flags |= self.memory_effects()?;
                return Ok(true);
            }
            b"ssp" => attributes.protection = StackProtection::Buffers,
            b"sspstrong" => attributes.protection = StackProtection::Strong,
            b"sspreq" => attributes.protection = StackProtection::Always,
            word if is_unsupported(word) => return Err(self.unsupported()),
            word => match function_flags(word) {
                Some(flags) => attributes.flags |= flags,
                None if in_group => {}
                None => return Ok(false),
            },
        }
        self.advance();
        if self.is_at(b'(') {
            self.skip_brackets()?;
        } else if in_group && self.eat(b'=') {
            self.advance();
        }
        Ok(true)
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
        let value = if self.eat(b'=') { Some(self.expect_kind(TokenKind::String, "a string")?) } else { None };
        attributes.flags |= match (self.lexer.name(key), value.map_or(&b""[..], |value| self.lexer.name(value))) {
            (b"frame-pointer", b"all" | b"non-leaf") => Attributes::FRAME_POINTER,
            (b"probe-stack", _) => Attributes::PROBE_STACK,
            (b"stackrealign", _) => Attributes::REALIGN_STACK,
            (b"disable-tail-calls", b"true") => Attributes::NO_TAIL_CALLS,
            (b"no-jump-tables", b"true") => Attributes::NO_JUMP_TABLES,
            (name, _) if name.starts_with(b"no-builtin") => Attributes::NO_BUILTIN,
            (name, value) if is_unsupported(name) && !matches!(value, b"false" | b"0" | b"skip") => {
                return Err(Fault::new(key.span, format!("attribute {} is not supported", self.quoted(key.span))));
            }
            (b"target-features", features) => {
                attributes.has_avx |= features.split(|&byte| byte == b',').any(|feature| feature == b"+avx");
                attributes.features |= features.split(|&byte| byte == b',').map(target_feature).collect();
                Attributes::empty()
            }
            _ => Attributes::empty(),
        };
        Ok(())
    }

    /// The attributes of a parameter or result of type `ty`.
    pub(super) fn parameter_attributes(&mut self, ty: Type) -> Result<Parameter> {
        let mut parameter =
            Parameter { ty, passing: Passing::Plain, facts: ParamFacts::empty(), element: None, align: 0, range: None };
        let mut copied = None;
        loop {
            match self.word() {
                b"noundef" => {}
                b"zeroext" => parameter.passing = Passing::ZeroExtended,
                b"signext" => parameter.passing = Passing::SignExtended,
                b"sret" => parameter.passing = Passing::ResultAddress,
                b"nest" => parameter.passing = Passing::Nest,
                b"noalias" => parameter.facts |= ParamFacts::NO_ALIAS,
                b"nonnull" => parameter.facts |= ParamFacts::NON_NULL,
                b"readonly" | b"readnone" => parameter.facts |= ParamFacts::READ_ONLY,
                b"range" => parameter.range = Some(self.token.span.start),
                b"nocapture" => parameter.facts |= ParamFacts::NO_CAPTURE,
                b"captures" if self.lexer.text[self.lexer.position..].starts_with(b"(none)") => {
                    parameter.facts |= ParamFacts::NO_CAPTURE;
                }
                b"align" => {
                    self.advance();
                    parameter.align = self.alignment()?;
                    continue;
                }
                b"elementtype" => {
                    self.advance();
                    self.expect(b'(')?;
                    parameter.element = Some(self.callee_type()?.result);
                    self.expect(b')')?;
                    continue;
                }
                b"byval" => {
                    let keyword = self.advance();
                    self.check_type(keyword.span, Type::PTR, ty)?;
                    self.expect(b'(')?;
                    copied = Some((keyword.span, self.sized_type()?));
                    self.expect(b')')?;
                    continue;
                }
                b"inalloca" | b"preallocated" | b"swiftself" | b"swifterror" | b"swiftasync" => {
                    return Err(self.unsupported());
                }
                b"captures"
                | b"dereferenceable"
                | b"dereferenceable_or_null"
                | b"writeonly"
                | b"writable"
                | b"returned"
                | b"immarg"
                | b"nofpclass"
                | b"initializes"
                | b"dead_on_unwind"
                | b"dead_on_return"
                | b"nofree"
                | b"inreg"
                | b"allocalign"
                | b"allocptr"
                | b"alignstack"
                | b"byref"
                | b"noext" => {}
                _ if self.token.kind == TokenKind::String => {
                    self.string_attribute(&mut FunctionAttributes::default())?;
                    continue;
                }
                _ => break,
            }
            self.advance();
            if self.is_at(b'(') {
                self.skip_brackets()?;
            }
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
