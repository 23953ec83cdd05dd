//! What a constraint allows, and which of those things an operand gets.

use firn_schema::{AssemblyOperand, InlineAssembly, OperandRole};

use super::{AssemblyError, template::register_named};
use crate::{
    ir::Mode,
    x86::{
        form::Condition,
        registers::{Class, RAX, RBX, RCX, RDI, RDX, RSI, RegisterSet, xmm},
    },
};

/// What is known of an operand's value while compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Nothing,
    /// Extended with its sign.
    Integer(i128),
    Symbol,
}

/// Where an operand goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// In any one of these.
    Register(RegisterSet),
    /// Where the output with this number is.
    Tied(usize),
    Integer(i128),
    Symbol,
    Memory,
    /// The result of testing the flags afterwards.
    Flag(Condition),
    /// This far below the top of the x87 stack, or anywhere on it.
    X87(Option<u8>),
    Label,
}

/// Takes the first of the statement's alternatives that suits every operand.
pub fn choose(statement: &InlineAssembly, known: &[Known]) -> Result<Vec<Choice>, AssemblyError> {
    let attempt = |alternative| choose_alternative(statement, known, alternative);
    let count = statement.operands.iter().map(|operand| operand.constraint.split('|').count()).max().unwrap_or(1);
    attempt(0).or_else(|error| (1..count).find_map(|alternative| attempt(alternative).ok()).ok_or(error))
}

fn choose_alternative(
    statement: &InlineAssembly,
    known: &[Known],
    alternative: usize,
) -> Result<Vec<Choice>, AssemblyError> {
    let operands = &statement.operands;
    let allowed = |(operand, &known): (&AssemblyOperand, &Known)| {
        Allowed::parse(
            operand.constraint.split('|').nth(alternative).unwrap_or(&operand.constraint),
            operand.mode,
            known,
        )
    };
    let allowed: Vec<Allowed> = operands.iter().zip(known).map(allowed).collect();
    let choose_one = |number: usize| {
        let (own, operand) = (&allowed[number], &operands[number]);
        let tied_input = allowed.iter().position(|other| other.tie == Some(number));
        match operand.role {
            OperandRole::Label => Some(Choice::Label),
            OperandRole::Output | OperandRole::EarlyOutput => own.special.or(own.register(operand.mode)),
            // Only a tied input tells the type of what is at the address.
            OperandRole::Indirect => tied_input.and_then(|input| own.register(operands[input].mode)).or(own.memory()),
            OperandRole::Input => match own.tie {
                Some(output) => (output < number && is_output(&operands[output])).then_some(Choice::Tied(output)),
                None => own.immediate.or(own.register(operand.mode)).or(own.x87(operand.mode)).or(own.memory()),
            },
        }
        .filter(|choice| !matches!(choice, Choice::X87(_)) || fits_x87(operand.mode))
    };
    let unmet = |number: usize| AssemblyError::Constraint { number, constraint: operands[number].constraint.clone() };
    (0..operands.len()).map(|number| choose_one(number).ok_or_else(|| unmet(number))).collect()
}

fn is_output(operand: &AssemblyOperand) -> bool {
    !matches!(operand.role, OperandRole::Input | OperandRole::Label)
}

fn fits_x87(mode: Mode) -> bool {
    matches!(mode, Mode::F32 | Mode::F64 | Mode::F80)
}

/// One alternative of one operand's constraint.
#[derive(Default)]
struct Allowed {
    registers: RegisterSet,
    allows_memory: bool,
    /// The operand's own value, if it may be an immediate.
    immediate: Option<Choice>,
    /// A flag or a place on the x87 stack.
    special: Option<Choice>,
    tie: Option<usize>,
}

impl Allowed {
    /// Letters that mean nothing here allow nothing.
    fn parse(mut text: &str, mode: Mode, known: Known) -> Allowed {
        let mut allowed = Allowed::default();
        while let Some(first) = text.chars().next() {
            let length = match first {
                '{' => text.find('}').map_or(text.len(), |end| end + 1),
                '^' => text.char_indices().nth(3).map_or(text.len(), |(end, _)| end),
                '0'..='9' => text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len()),
                _ => first.len_utf8(),
            };
            allowed.add(&text[..length], mode, known);
            text = &text[length..];
        }
        allowed
    }

    fn add(&mut self, code: &str, mode: Mode, known: Known) {
        self.registers |= registers_of(code);
        self.allows_memory |= matches!(code, "m" | "o" | "V" | "g" | "X");
        self.tie = self.tie.or(code.parse().ok());
        self.special = self.special.or(match code {
            "t" | "{st}" | "{st(0)}" => Some(Choice::X87(Some(0))),
            "u" | "{st(1)}" => Some(Choice::X87(Some(1))),
            "f" => Some(Choice::X87(None)),
            _ => code.strip_prefix("{@cc").and_then(|name| flag_named(name.trim_end_matches('}'))).map(Choice::Flag),
        });
        let immediate = match known {
            Known::Integer(value) => integer_for(code, value, mode).map(Choice::Integer),
            Known::Symbol => matches!(code, "i" | "s" | "X" | "^Ws").then_some(Choice::Symbol),
            Known::Nothing => None,
        };
        self.immediate = self.immediate.or(immediate);
        // Few instructions take 64 bits or, in position-independent code, an address.
        let is_awkward = match self.immediate {
            Some(Choice::Integer(value)) => i32::try_from(value).is_err(),
            _ => code != "X",
        };
        if is_awkward && self.register(mode).is_some() {
            self.immediate = None;
        }
    }

    /// A value moves to the other register file only if the constraint leaves no choice.
    fn register(&self, mode: Mode) -> Option<Choice> {
        let usable = self.registers & RegisterSet::ALL;
        let own = usable & Class::of(mode).registers();
        let set = if own.is_empty() && mode.bits() <= 64 { usable } else { own };
        (!set.is_empty() && !matches!(mode, Mode::F80 | Mode::I128)).then_some(Choice::Register(set))
    }

    fn x87(&self, mode: Mode) -> Option<Choice> {
        self.special.filter(|special| matches!(special, Choice::X87(_)) && fits_x87(mode))
    }

    fn memory(&self) -> Option<Choice> {
        self.allows_memory.then_some(Choice::Memory)
    }
}

fn registers_of(code: &str) -> RegisterSet {
    match code {
        "r" | "q" | "l" | "p" | "g" => Class::General.registers(),
        "x" | "v" | "^Yi" | "^Yt" | "^Y2" => Class::Sse.registers(),
        "X" => RegisterSet::ALL,
        "Q" => [RAX, RBX, RCX, RDX].into_iter().collect(),
        "R" => [RAX, RBX, RCX, RDX, RSI, RDI].into_iter().collect(),
        "a" | "A" => RAX.into(),
        "b" => RBX.into(),
        "c" => RCX.into(),
        "d" => RDX.into(),
        "S" => RSI.into(),
        "D" => RDI.into(),
        "^Yz" => xmm(0).into(),
        _ => code.strip_prefix('{').and_then(|name| register_named(name.trim_end_matches('}'))).into_iter().collect(),
    }
}

/// The number as it is printed, if it is in the letter's range.
fn integer_for(code: &str, signed: i128, mode: Mode) -> Option<i128> {
    let unsigned = (signed as u128 & mode.mask()) as i128;
    let up_to = |limit| (0..=limit).contains(&unsigned).then_some(unsigned);
    match code {
        "i" | "n" | "g" | "X" => Some(signed),
        "I" => up_to(31),
        "J" => up_to(63),
        "K" => i8::try_from(signed).ok().map(i128::from),
        "L" => matches!(unsigned, 0xff | 0xffff | 0xffff_ffff).then_some(unsigned),
        "M" => up_to(3),
        "N" => up_to(255),
        "O" => up_to(127),
        "e" => i32::try_from(signed).ok().map(i128::from),
        "Z" => up_to(u32::MAX.into()),
        _ => None,
    }
}

fn flag_named(name: &str) -> Option<Condition> {
    let (positive, is_negated) = name.strip_prefix('n').map_or((name, false), |rest| (rest, true));
    let condition = match positive {
        "a" => Condition::Above,
        "ae" => Condition::AboveEqual,
        "b" | "c" => Condition::Below,
        "be" => Condition::BelowEqual,
        "e" | "z" => Condition::Equal,
        "g" => Condition::Greater,
        "ge" => Condition::GreaterEqual,
        "l" => Condition::Less,
        "le" => Condition::LessEqual,
        "o" => Condition::Overflow,
        "p" => Condition::Parity,
        "s" => Condition::Sign,
        _ => return None,
    };
    Some(if is_negated { condition.negated() } else { condition })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(constraint: &str, mode: Mode, known: Known) -> Result<Choice, AssemblyError> {
        let operand = AssemblyOperand { role: OperandRole::Input, constraint: constraint.into(), mode };
        choose(&InlineAssembly { operands: vec![operand], ..InlineAssembly::default() }, &[known]).map(|all| all[0])
    }

    #[test]
    fn a_constant_is_an_immediate_only_within_its_letters_range() {
        assert_eq!(input("N{dx}", Mode::I16, Known::Integer(0x80)), Ok(Choice::Integer(0x80)));
        assert_eq!(input("N{dx}", Mode::I16, Known::Integer(0x3f8)), Ok(Choice::Register(RDX.into())));
        assert_eq!(input("Z", Mode::I32, Known::Integer(-1)), Ok(Choice::Integer(0xffff_ffff)));
        assert!(matches!(input("ri", Mode::I64, Known::Integer(1 << 40)), Ok(Choice::Register(_))));
    }

    #[test]
    fn a_later_alternative_is_taken_if_the_first_does_not_suit() {
        assert_eq!(input("i|m", Mode::I32, Known::Nothing), Ok(Choice::Memory));
    }

    #[test]
    fn impossible_constraints_are_errors() {
        for constraint in ["i", "y", "", "0", "7", "{rsp}", "{é", "^é", "t", "{@ccz}"] {
            assert!(input(constraint, Mode::I32, Known::Nothing).is_err(), "{constraint}");
        }
        assert!(input("r", Mode::F32x4, Known::Nothing).is_err());
    }
}
