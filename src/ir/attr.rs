//! Typed views of node attributes.

use super::{Attr, DetailId};

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relation(u8);

bitflags::bitflags! {
    impl Relation: u8 {
        const LESS = 1;
        const EQUAL = 2;
        const GREATER = 4;
        /// A floating-point operand is NaN.
        const UNORDERED = 8;
        /// Not an outcome: integers are ordered without sign. Never set where it makes no difference.
        const UNSIGNED = 16;
    }
}

impl Relation {
    pub const NOT_EQUAL: Relation = Relation::LESS.union(Relation::GREATER);
    pub const LESS_EQUAL: Relation = Relation::LESS.union(Relation::EQUAL);
    pub const GREATER_EQUAL: Relation = Relation::GREATER.union(Relation::EQUAL);
    pub const ORDERED: Relation = Relation::NOT_EQUAL.union(Relation::EQUAL);
    pub const BELOW: Relation = Relation::LESS.union(Relation::UNSIGNED);
    pub const BELOW_EQUAL: Relation = Relation::LESS_EQUAL.union(Relation::UNSIGNED);
    pub const ABOVE: Relation = Relation::GREATER.union(Relation::UNSIGNED);
    pub const ABOVE_EQUAL: Relation = Relation::GREATER_EQUAL.union(Relation::UNSIGNED);

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Relation {
        if self.is_symmetric() { self } else { self ^ Relation::NOT_EQUAL }
    }

    /// The opposite test on operands of this mode.
    pub fn negated(self, mode: super::Mode) -> Relation {
        self ^ if mode.lane().is_float() { Relation::ORDERED | Relation::UNORDERED } else { Relation::ORDERED }
    }

    /// Whether the order of the operands, and so their sign, makes no difference.
    pub fn is_symmetric(self) -> bool {
        self.contains(Relation::LESS) == self.contains(Relation::GREATER)
    }

    /// Whether integers are compared without sign.
    pub fn is_unsigned(self) -> bool {
        self.contains(Relation::UNSIGNED)
    }

    /// The outcomes alone.
    pub fn outcomes(self) -> Relation {
        self - Relation::UNSIGNED
    }
}

impl From<Relation> for Attr {
    fn from(relation: Relation) -> Attr {
        Attr::bits(if relation.is_symmetric() { relation.outcomes() } else { relation }.bits().into())
    }
}

/// Declares an enum with stored numbers and text names.
macro_rules! named_enum {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Every value, indexed by its stored number.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// The name in text.
            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }

            /// The value with this stored number. The verifier rejects numbers that have none.
            #[inline]
            pub fn from_number(number: u64) -> $name {
                *$name::ALL.get(number as usize).unwrap_or(&$name::ALL[0])
            }
        }

        impl From<$name> for $crate::ir::Attr {
            fn from(value: $name) -> Self {
                Self::bits(value as u64)
            }
        }
    )*};
}
pub(super) use named_enum;

named_enum! {
    /// What a Conv does. On vectors it works lane by lane, but for `Bitcast`. The side with the narrower lanes is the
    /// smallest vector that holds as many as the other; its further lanes are ignored, or undefined.
    Conversion {
        /// Keeps an integer's low bits; to `bool`, its lowest.
        Truncate = "truncate",
        /// From `bool` or an integer.
        ZeroExtend = "zext",
        /// From `bool` or an integer.
        SignExtend = "sext",
        /// The same bits in another mode of the same width, `ptr` and `i64` included.
        Bitcast = "bitcast",
        /// Rounds towards zero.
        FloatToSigned = "float_to_signed",
        /// Rounds towards zero.
        FloatToUnsigned = "float_to_unsigned",
        /// Rounds to nearest.
        SignedToFloat = "signed_to_float",
        /// Rounds to nearest.
        UnsignedToFloat = "unsigned_to_float",
        /// To a wider or narrower floating-point mode.
        Resize = "resize",
    }

    /// The operation that an Overflows node asks about, or that a Saturate does.
    Overflow {
        SignedAdd = "signed_add",
        UnsignedAdd = "unsigned_add",
        SignedSub = "signed_sub",
        UnsignedSub = "unsigned_sub",
        SignedMul = "signed_mul",
        UnsignedMul = "unsigned_mul",
    }

    /// Which way the source expects a Cond to go.
    Expectation {
        Unknown = "unknown",
        True = "likely",
        False = "unlikely",
    }

    /// The C11 memory orders.
    Ordering {
        NotAtomic = "not_atomic",
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }

    /// What an Atomic node stores, given the old value and its operand.
    Update {
        Exchange = "exchange",
        Add = "add",
        Sub = "sub",
        And = "and",
        Or = "or",
        Xor = "xor",
    }

    /// What a SymConst stands for. All but `Address` are the number in its `bits`, with a name as its detail.
    SymbolicKind {
        Address = "address",
        Size = "size",
        Alignment = "align",
        FieldOffset = "offset",
    }
}

/// How a node touches memory. It is kept in `extra` and `detail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// In bytes, a power of two.
    pub align: u32,
    pub volatile: bool,
    pub ordering: Ordering,
    pub alias_class: Option<DetailId>,
}

impl Access {
    /// An ordinary access.
    pub const fn aligned(align: u32) -> Access {
        Access { align, volatile: false, ordering: Ordering::NotAtomic, alias_class: None }
    }

    /// Whether the access may be removed, merged or split.
    pub fn is_plain(self) -> bool {
        !self.volatile && self.ordering == Ordering::NotAtomic
    }

    /// The access to a part that begins this many bytes further on.
    pub fn at_offset(self, offset: u64) -> Access {
        Access { align: 1 << (u64::from(self.align) | offset).trailing_zeros(), ..self }
    }

    /// The attributes of a node that has this access and a number: a size or an [`Update`].
    pub fn with_bits(self, bits: u64) -> Attr {
        Attr { bits, ..self.into() }
    }
}

impl From<Access> for Attr {
    fn from(access: Access) -> Attr {
        let extra = access.align.max(1).ilog2() | u32::from(access.volatile) << 5 | (access.ordering as u32) << 6;
        Attr { extra, detail: access.alias_class, ..Attr::NONE }
    }
}

/// The bits of a bit-field within the integer that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitField {
    pub offset: u8,
    pub width: u8,
    pub signed: bool,
}

impl BitField {
    /// The form that a Sel keeps in `extra`.
    pub fn pack(self) -> u32 {
        u32::from_le_bytes([self.offset, self.width, self.signed.into(), 0])
    }
}

impl Attr {
    /// Of a Cmp, CmpLanes or Confirm.
    #[inline]
    pub fn relation(self) -> Relation {
        Relation::from_bits_truncate(self.bits as u8)
    }

    /// Of a Conv.
    #[inline]
    pub fn conversion(self) -> Conversion {
        Conversion::from_number(self.bits)
    }

    /// Of a node that touches memory.
    #[inline]
    pub fn access(self) -> Access {
        Access {
            align: 1 << (self.extra & 31),
            volatile: self.extra & 32 != 0,
            ordering: Ordering::from_number(u64::from(self.extra >> 6)),
            alias_class: self.detail,
        }
    }

    /// Of a Sel.
    pub fn bit_field(self) -> Option<BitField> {
        let [offset, width, signed, _] = self.extra.to_le_bytes();
        (width != 0).then_some(BitField { offset, width, signed: signed != 0 })
    }

    /// Of a Call or TailCall.
    pub fn call_attributes(self) -> super::Attributes {
        super::Attributes::from_bits_truncate(self.extra)
    }
}
