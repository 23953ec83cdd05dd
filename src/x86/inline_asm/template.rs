//! Fills a statement's template with its operands.

use firn_schema::InlineAssembly;

use super::AssemblyError;
use crate::{
    ir::{Mode, NodeId, Register, Slot},
    x86::registers::{Class, NAMES, xmm},
};

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register, Mode),
    Integer(i128),
    /// The address of a symbol, as an immediate.
    Symbol(Slot, i64),
    /// At a distance from something.
    Memory(Anchor, i32),
    X87(u8),
    Label,
    /// In the flags, which the text cannot name.
    Flag,
}

/// What a memory operand's address counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Register(Register),
    Symbol(Slot),
    Frame(NodeId),
}

/// What later stages fill in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blank {
    Symbol(Slot),
    /// The memory operand for this offset in a frame object.
    Frame(NodeId, i32),
    /// A number that no other copy of any statement has.
    Unique,
}

/// A statement's text, cut after each blank.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Text {
    pub parts: Vec<(String, Blank)>,
    pub rest: String,
}

impl Text {
    /// Whether there is nothing to assemble.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.rest.trim().is_empty()
    }

    fn push(&mut self, text: impl std::fmt::Display) {
        self.rest += &text.to_string();
    }

    fn blank(&mut self, blank: Blank) {
        self.parts.push((std::mem::take(&mut self.rest), blank));
    }

    fn symbol(&mut self, symbol: Slot, offset: i64) {
        self.blank(Blank::Symbol(symbol));
        if offset != 0 {
            self.push(format_args!("{offset:+}"));
        }
    }
}

pub fn fill(statement: &InlineAssembly, places: &[Place]) -> Result<Text, AssemblyError> {
    let mut writer = Writer { text: Text::default(), is_intel: statement.intel_syntax };
    writer.template(&statement.template, places)?;
    let mut text = writer.text;
    if statement.intel_syntax && !text.is_empty() {
        text.parts.first_mut().map_or(&mut text.rest, |part| &mut part.0).insert_str(0, ".intel_syntax noprefix\n\t");
        text.push("\n\t.att_syntax");
    }
    Ok(text)
}

struct Writer {
    text: Text,
    is_intel: bool,
}

impl Writer {
    fn template(&mut self, mut rest: &str, places: &[Place]) -> Result<(), AssemblyError> {
        // Within `$(att$|intel$)`, which of the texts this is.
        let mut dialect = None;
        loop {
            let is_shown = dialect.is_none_or(|dialect| dialect == usize::from(self.is_intel));
            let (plain, escape) = rest.split_once('$').map_or((rest, None), |(plain, escape)| (plain, Some(escape)));
            if is_shown {
                self.text.rest += plain;
            }
            let Some(escape) = escape else { return Ok(()) };
            let bad =
                || AssemblyError::Reference(escape.chars().take(12).fold("$".into(), |text, c| format!("{text}{c}")));
            let length = match escape.chars().next().ok_or_else(bad)? {
                '{' => escape.find('}').ok_or_else(bad)? + 1,
                '$' | '(' | '|' | ')' => 1,
                _ => escape.find(|next: char| !next.is_ascii_digit()).unwrap_or(escape.len()),
            };
            rest = &escape[length..];
            match (escape[..length].trim_matches(['{', '}']), dialect) {
                ("(", _) => dialect = Some(0),
                ("|", Some(number)) => dialect = Some(number + 1),
                (")", Some(_)) => dialect = None,
                _ if !is_shown => {}
                (literal @ ("$" | "|"), _) => self.text.push(literal),
                (")", None) => self.text.push('}'),
                (":uid", _) => self.text.blank(Blank::Unique),
                (":comment", _) => self.text.push('#'),
                (":private", _) => self.text.push(".L"),
                (reference, _) => {
                    let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
                    let number = number.parse().ok().filter(|&number| number < places.len()).ok_or_else(bad)?;
                    let unfit = || AssemblyError::Modifier { number, modifier: modifier.into() };
                    self.operand(number, places[number], modifier).ok_or_else(unfit)?;
                }
            }
        }
    }

    fn operand(&mut self, number: usize, place: Place, modifier: &str) -> Option<()> {
        let (register_sigil, immediate_sigil) = if self.is_intel { ("", "") } else { ("%", "$") };
        let only_sizes = matches!(modifier, "" | "b" | "h" | "w" | "k" | "q" | "x");
        let is_bare = matches!(modifier, "c" | "p" | "P" | "l");
        match (place, modifier) {
            (Place::Register(register, _), "a") => self.memory(Anchor::Register(register), 0),
            (Place::Register(register, _), "A") => self.text.push(format_args!("*%{}", NAMES[usize::from(register.0)])),
            (Place::Register(register, mode), "V") => self.text.push(register_name(register, mode, "")?),
            (Place::Register(register, mode), _) => {
                self.text.push(format_args!("{register_sigil}{}", register_name(register, mode, modifier)?))
            }
            (Place::Integer(value), "n") => self.text.push(value.wrapping_neg()),
            (Place::Integer(value), _) if is_bare || modifier == "a" => self.text.push(value),
            (Place::Integer(value), _) if only_sizes => self.text.push(format_args!("{immediate_sigil}{value}")),
            (Place::Symbol(symbol, offset), "a") => self.memory(Anchor::Symbol(symbol), offset.try_into().ok()?),
            (Place::Symbol(symbol, offset), _) if is_bare => self.text.symbol(symbol, offset),
            (Place::Symbol(symbol, offset), _) if only_sizes => {
                self.text.push(if self.is_intel { "offset " } else { "$" });
                self.text.symbol(symbol, offset);
            }
            (Place::Memory(Anchor::Symbol(symbol), offset), "P" | "p") => self.text.symbol(symbol, offset.into()),
            (Place::Memory(anchor, offset), "H") => self.memory(anchor, offset.checked_add(8)?),
            (Place::Memory(anchor, offset), _) if only_sizes || is_bare => self.memory(anchor, offset),
            (Place::X87(depth), "") => self.text.push(format_args!("{register_sigil}st({depth})")),
            (Place::Label, _) if is_bare || only_sizes => {
                self.text.push(format_args!(".Lasm_label{number}_"));
                self.text.blank(Blank::Unique);
            }
            _ => return None,
        }
        Some(())
    }

    /// A statement in Intel syntax gets the addresses of frame objects in registers.
    fn memory(&mut self, anchor: Anchor, offset: i32) {
        let text = &mut self.text;
        match (anchor, self.is_intel) {
            (Anchor::Frame(object), _) => text.blank(Blank::Frame(object, offset)),
            (Anchor::Register(base), true) => text.push(format_args!("[{}{offset:+}]", NAMES[usize::from(base.0)])),
            (Anchor::Register(base), false) => {
                text.push(if offset == 0 { String::new() } else { offset.to_string() });
                text.push(format_args!("(%{})", NAMES[usize::from(base.0)]));
            }
            (Anchor::Symbol(symbol), is_intel) => {
                text.symbol(symbol, offset.into());
                text.push(if is_intel { "[rip]" } else { "(%rip)" });
            }
        }
    }
}

/// The first eight registers by their sizes: 8, 16 and 32 bits, and the second byte.
const PARTS: [[&str; 4]; 8] = [
    ["al", "ax", "eax", "ah"],
    ["cl", "cx", "ecx", "ch"],
    ["dl", "dx", "edx", "dh"],
    ["bl", "bx", "ebx", "bh"],
    ["spl", "sp", "esp", ""],
    ["bpl", "bp", "ebp", ""],
    ["sil", "si", "esi", ""],
    ["dil", "di", "edi", ""],
];

/// The part of a register that a modifier names, or else the part that holds a value of this mode.
fn register_name(register: Register, mode: Mode, modifier: &str) -> Option<String> {
    let whole = NAMES[usize::from(register.0)];
    if Class::holding(register) == Class::Sse {
        let own = match mode.bytes() {
            64 => 'z',
            32 => 'y',
            _ => 'x',
        };
        let prefix = [("", own), ("x", 'x'), ("t", 'y'), ("g", 'z')].into_iter().find(|size| size.0 == modifier)?.1;
        return Some(format!("{prefix}{}", &whole[1..]));
    }
    let part = match (modifier, mode.bits()) {
        ("b", _) | ("", 0..=8) => 0,
        ("w", _) | ("", 16) => 1,
        ("k", _) | ("", 32) => 2,
        ("h", _) if register.0 < 4 => 3,
        ("q" | "" | "P", _) => return Some(whole.into()),
        _ => return None,
    };
    Some(
        PARTS
            .get(usize::from(register.0))
            .map_or_else(|| format!("{whole}{}", ["b", "w", "d"][part]), |parts| parts[part].into()),
    )
}

/// The register that a name of any of its sizes stands for.
pub fn register_named(name: &str) -> Option<Register> {
    let name = name.to_ascii_lowercase();
    if let Some(number) = ["xmm", "ymm", "zmm"].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        return number.parse().ok().filter(|&number| number < 16).map(xmm);
    }
    let is_named = |&register: &Register| {
        ["b", "w", "k", "q", "h"].iter().any(|size| register_name(register, Mode::I64, size).as_ref() == Some(&name))
    };
    Class::General.registers().iter().find(is_named)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::x86::registers::{R9, RSI};

    fn filled(template: &str, intel_syntax: bool) -> Result<String, AssemblyError> {
        let places = [Place::Register(R9, Mode::I32), Place::Integer(-4), Place::Memory(Anchor::Register(RSI), 8)];
        let statement = InlineAssembly { template: template.into(), intel_syntax, ..InlineAssembly::default() };
        fill(&statement, &places).map(|text| text.rest)
    }

    #[test]
    fn each_dialect_gets_its_own_text_and_operands() {
        let template = "$(att$|intel$) $0 ${0:b} $1 ${1:n} ${2:H} $$1";
        assert_eq!(filled(template, false).unwrap(), "att %r9d %r9b $-4 4 16(%rsi) $1");
        assert_eq!(
            filled(template, true).unwrap(),
            ".intel_syntax noprefix\n\tintel r9d r9b -4 4 [rsi+16] $1\n\t.att_syntax"
        );
    }

    #[test]
    fn bad_references_are_errors() {
        for template in ["$", "$3", "${0", "$é", "${0:h}", "${1:?}", "${}", "$99999999999999999999999"] {
            assert!(filled(template, false).is_err(), "{template}");
        }
    }
}
