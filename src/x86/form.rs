//! The attributes of a machine node: which variant of its instruction it is, and its memory operand.
//!
//! A node's inputs are its register operands, then the base of its address if that is a value, then the index.

use iced_x86::Code;

use crate::ir::{Attr, AttrSyntax, Masking, Mode, Relation, Rounding};

/// Declares an enum that packs into a few bits and has names in text.
macro_rules! packed_enum {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            const ALL: &[($name, &str)] = &[$(($name::$variant, $text)),*];

            #[inline]
            fn unpack(number: u32) -> $name {
                $name::ALL.get(number as usize).unwrap_or(&$name::ALL[0]).0
            }

            fn name(self) -> &'static str {
                $name::ALL[self as usize].1
            }

            fn named(name: &str) -> Option<$name> {
                $name::ALL.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
            }
        }
    )*};
}

packed_enum! {
    /// The size of an integer operand or lane. For floating point the four stand for `ss`, `sd`, `ps` and `pd`.
    Width {
        Byte = "b",
        Word = "w",
        Long = "l",
        Quad = "q",
    }

    /// Where an instruction's last operand and its result are.
    Shape {
        Registers = "reg",
        Immediate = "imm",
        /// The last operand is in memory.
        Memory = "mem",
        /// The first operand, and the result if there is one, are in memory.
        ToMemory = "to_mem",
        ImmediateToMemory = "imm_to_mem",
    }

    /// What an address is counted from.
    Base {
        None = "absolute",
        Register = "register",
        /// An input that is a Frame node or a spill slot.
        Frame = "frame",
        /// The arguments for a call.
        Outgoing = "outgoing",
        /// This function's arguments on the stack.
        Incoming = "incoming",
        /// The node's symbol.
        Symbol = "symbol",
        /// The entry for the node's symbol in the global offset table.
        Got = "got",
        /// The constant that the node's detail holds.
        Pool = "pool",
        /// The jump table that the displacement numbers.
        Table = "table",
        /// The thread control block, in `fs`.
        Thread = "thread",
        /// An input that holds the thread pointer, plus the offset of the node's symbol from it.
        ThreadOffset = "tpoff",
        /// The entry in the global offset table that holds that offset.
        GotThreadOffset = "gottpoff",
    }

    /// A test of the flags, in encoding order. The last two take two instructions.
    Condition {
        Overflow = "o",
        NoOverflow = "no",
        Below = "c",
        AboveEqual = "nc",
        Equal = "e",
        NotEqual = "ne",
        BelowEqual = "be",
        Above = "a",
        Sign = "s",
        NoSign = "ns",
        Parity = "p",
        NoParity = "np",
        Less = "lt",
        GreaterEqual = "ge",
        LessEqual = "le",
        Greater = "gt",
        OrderedEqual = "e_and_np",
        UnorderedNotEqual = "ne_or_p",
    }
}

impl Width {
    /// The variant for operands of this mode.
    pub fn of(mode: Mode) -> Width {
        match mode {
            Mode::F32 => Width::Byte,
            Mode::F64 => Width::Word,
            _ => Width::of_bytes(mode.lane().bytes()),
        }
    }

    pub fn of_bytes(bytes: u32) -> Width {
        Width::unpack(bytes.ilog2().min(3))
    }

    /// The width in which to compute an integer whose upper bits do not matter.
    pub fn at_least_long(self) -> Width {
        if self == Width::Quad { self } else { Width::Long }
    }
}

impl Shape {
    #[inline]
    pub fn has_address(self) -> bool {
        !matches!(self, Shape::Registers | Shape::Immediate)
    }

    #[inline]
    pub fn writes_memory(self) -> bool {
        matches!(self, Shape::ToMemory | Shape::ImmediateToMemory)
    }
}

impl Base {
    #[inline]
    pub fn is_input(self) -> bool {
        matches!(self, Base::Register | Base::Frame | Base::ThreadOffset)
    }
}

impl Condition {
    pub fn negated(self) -> Condition {
        Condition::unpack(self as u32 ^ 1)
    }

    /// The test after comparing integers, unless the relation always or never holds.
    pub fn of(relation: Relation) -> Option<Condition> {
        Some(match relation {
            Relation::EQUAL => Condition::Equal,
            Relation::NOT_EQUAL => Condition::NotEqual,
            Relation::LESS => Condition::Less,
            Relation::LESS_EQUAL => Condition::LessEqual,
            Relation::GREATER => Condition::Greater,
            Relation::GREATER_EQUAL => Condition::GreaterEqual,
            Relation::BELOW => Condition::Below,
            Relation::BELOW_EQUAL => Condition::BelowEqual,
            Relation::ABOVE => Condition::Above,
            Relation::ABOVE_EQUAL => Condition::AboveEqual,
            _ => return None,
        })
    }
}

/// All that `bits` and `extra` of a machine node hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub width: Width,
    pub shape: Shape,
    pub condition: Option<Condition>,
    pub immediate: i32,
    pub base: Base,
    /// What the index is multiplied by: 1, 2, 4 or 8, or 0 without an index.
    pub scale: u8,
    pub displacement: i32,
}

impl Form {
    pub const QUAD: Form = Form::new(Width::Quad);

    pub const fn new(width: Width) -> Form {
        Form {
            width,
            shape: Shape::Registers,
            condition: None,
            immediate: 0,
            base: Base::None,
            scale: 0,
            displacement: 0,
        }
    }

    pub fn when(self, condition: Condition) -> Form {
        Form { condition: Some(condition), ..self }
    }

    /// For an op that always has an immediate, whatever its shape.
    pub fn with(self, immediate: i32) -> Form {
        Form { immediate, ..self }
    }

    /// How many of a node's last inputs belong to its address.
    #[inline]
    pub fn address_inputs(self) -> usize {
        usize::from(self.base.is_input()) + usize::from(self.scale != 0)
    }
}

impl From<Width> for Form {
    fn from(width: Width) -> Form {
        Form::new(width)
    }
}

impl From<Form> for Attr {
    #[inline]
    fn from(form: Form) -> Attr {
        let condition = form.condition.map_or(0, |condition| condition as u32 + 1);
        // Inverting the width makes the plainest form all zeros.
        let extra =
            (3 - form.width as u32) | (form.shape as u32) << 4 | (form.base as u32) << 8 | u32::from(form.scale) << 12;
        let bits = u64::from(form.displacement as u32) | u64::from(form.immediate as u32) << 32;
        Attr { extra: extra | condition << 16, ..Attr::bits(bits) }
    }
}

impl From<Attr> for Form {
    #[inline]
    fn from(Attr { bits, extra, .. }: Attr) -> Form {
        Form {
            width: Width::unpack(3 - (extra & 3)),
            shape: Shape::unpack(extra >> 4 & 15),
            base: Base::unpack(extra >> 8 & 15),
            scale: (extra >> 12 & 15) as u8,
            condition: (extra >> 16).checked_sub(1).map(Condition::unpack),
            displacement: bits as i32,
            immediate: (bits >> 32) as i32,
        }
    }
}

/// Which instruction a generic Instruction is. It is kept in the form's immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    pub code: Code,
    pub immediate: u8,
    pub masking: Masking,
    pub rounding: Rounding,
    /// Its result overwrites its first input.
    pub is_tied: bool,
    /// Its two inputs may change places.
    pub swaps: bool,
    /// It must run even if nothing uses its result.
    pub has_effect: bool,
}

impl Variant {
    pub fn pack(self) -> i32 {
        let flags = i32::from(self.is_tied) | i32::from(self.swaps) << 1 | i32::from(self.has_effect) << 2;
        let modifiers = self.masking as i32 | (self.rounding as i32) << 2;
        i32::from(self.immediate) | (self.code as i32) << 8 | modifiers << 24 | flags << 29
    }

    #[inline]
    pub fn unpack(bits: i32) -> Variant {
        let bits = u64::from(bits as u32);
        Variant {
            code: Code::try_from((bits >> 8 & 0xffff) as usize).unwrap_or(Code::INVALID),
            immediate: bits as u8,
            masking: Masking::from_number(bits >> 24 & 3),
            rounding: Rounding::from_number(bits >> 26 & 7),
            is_tied: bits >> 29 & 1 != 0,
            swaps: bits >> 30 & 1 != 0,
            has_effect: bits >> 31 != 0,
        }
    }
}

/// iced's name for the encoding, words for the rest of the variant, and then those for the form.
pub const INSTRUCTION_SYNTAX: AttrSyntax = AttrSyntax { print: print_instruction, parse: parse_instruction };

fn print_instruction(attr: Attr) -> String {
    let (form, variant) = (Form::from(attr), Variant::unpack(Form::from(attr).immediate));
    let words = [
        (variant.masking != Masking::None, variant.masking.name()),
        (variant.rounding != Rounding::Current, variant.rounding.name()),
        (variant.is_tied, "tied"),
        (variant.swaps, "swaps"),
        (variant.has_effect, "effect"),
    ];
    let words = words.into_iter().filter(|word| word.0).map(|word| format!(" {}", word.1));
    let text =
        format!("{:?}{} {}", variant.code, String::from_iter(words), print(form.with(variant.immediate.into()).into()));
    text.trim_end().to_owned()
}

fn parse_instruction(text: &str) -> Option<Attr> {
    let mut words = Vec::from_iter(text.split_whitespace());
    let name = words.drain(..words.len().min(1)).next()?;
    let code = Code::values().find(|code| format!("{code:?}") == name)?;
    let mut has = |name: &str| words.extract_if(.., |word| *word == name).count() > 0;
    let masking = Masking::ALL.iter().copied().find(|it| has(it.name())).unwrap_or(Masking::None);
    let rounding = Rounding::ALL.iter().copied().find(|it| has(it.name())).unwrap_or(Rounding::Current);
    let (is_tied, swaps, has_effect) = (has("tied"), has("swaps"), has("effect"));
    let form = Form::from(parse(&words.join(" "))?);
    let immediate = form.immediate.try_into().ok()?;
    Some(form.with(Variant { code, immediate, masking, rounding, is_tied, swaps, has_effect }.pack()).into())
}

/// Words for what differs from the plainest form, such as `l mem register scale=4 at=16`.
pub const SYNTAX: AttrSyntax = AttrSyntax { print, parse };

fn print(attr: Attr) -> String {
    let form = Form::from(attr);
    let names = [
        (form.width != Width::Quad).then(|| form.width.name()),
        form.condition.map(Condition::name),
        (form.shape != Shape::Registers).then(|| form.shape.name()),
        (form.base != Base::None).then(|| form.base.name()),
    ];
    let numbers = [("scale", form.scale.into()), ("at", form.displacement), ("value", form.immediate)];
    let numbers = numbers.into_iter().filter(|number| number.1 != 0).map(|(key, value)| format!("{key}={value}"));
    names.into_iter().flatten().map(str::to_owned).chain(numbers).collect::<Vec<_>>().join(" ")
}

fn parse(text: &str) -> Option<Attr> {
    let with_word = |form: Form, word: &str| match word.split_once('=') {
        Some(("scale", scale)) => {
            scale.parse().ok().filter(|scale| [1, 2, 4, 8].contains(scale)).map(|scale| Form { scale, ..form })
        }
        Some(("at", number)) => Some(Form { displacement: number.parse().ok()?, ..form }),
        Some(("value", number)) => Some(form.with(number.parse().ok()?)),
        _ => (Width::named(word).map(|width| Form { width, ..form }))
            .or_else(|| Shape::named(word).map(|shape| Form { shape, ..form }))
            .or_else(|| Base::named(word).map(|base| Form { base, ..form }))
            .or_else(|| Condition::named(word).map(|condition| form.when(condition))),
    };
    text.split_whitespace().try_fold(Form::QUAD, with_word).map(Attr::from)
}
