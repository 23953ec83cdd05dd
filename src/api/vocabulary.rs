//! The enums of the public interface, each the twin of one that the compiler may extend.

use crate::{ir, pipeline::table};

/// Declares an enum with the variants of another, and a conversion to that.
macro_rules! twins {
    ($($(#[$doc:meta])* $name:ident = $inner:path { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// The name in text and on the command line.
            pub fn name(self) -> &'static str {
                self.inner().name()
            }

            pub(super) fn inner(self) -> $inner {
                match self { $($name::$variant => <$inner>::$variant,)* }
            }

            pub(super) fn of(inner: $inner) -> $name {
                match inner { $(<$inner>::$variant => $name::$variant,)* }
            }
        }
    )*};
}

twins! {
    /// A step of compilation, after which each function has a snapshot.
    Stage = table::Stage {
        /// From LLVM IR to graphs.
        Import,
        /// Cheap clean-up that needs no other function.
        Simplify,
        /// Inlining, and the scalar, memory and loop passes.
        Optimize,
        /// Leaves only what instruction selection understands.
        Lower,
        /// Picks and orders x86-64 instructions.
        Select,
        /// Gives values their registers.
        Allocate,
        /// Makes machine code. There are no graphs after it.
        Emit,
    }

    /// What a Conv node does.
    Conversion = ir::Conversion {
        /// Keeps an integer's low bits.
        Truncate,
        /// Widens a boolean or an integer with zeros.
        ZeroExtend,
        /// Widens a boolean or an integer with its sign.
        SignExtend,
        /// The same bits in another mode of the same width.
        Bitcast,
        /// Rounds towards zero.
        FloatToSigned,
        /// Rounds towards zero.
        FloatToUnsigned,
        /// Rounds to nearest.
        SignedToFloat,
        /// Rounds to nearest.
        UnsignedToFloat,
        /// To a wider or narrower floating-point mode.
        Resize,
    }
}

/// What a comparison tests. Each is false if a floating-point operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Relation {
    /// `==`
    Equal,
    /// Less or greater.
    NotEqual,
    /// `<`, with sign.
    Less,
    /// `<=`, with sign.
    LessEqual,
    /// `>`, with sign.
    Greater,
    /// `>=`, with sign.
    GreaterEqual,
    /// `<`, without sign.
    Below,
    /// `<=`, without sign.
    BelowEqual,
    /// `>`, without sign.
    Above,
    /// `>=`, without sign.
    AboveEqual,
}

const RELATIONS: [(Relation, ir::Relation); 10] = [
    (Relation::Equal, ir::Relation::EQUAL),
    (Relation::NotEqual, ir::Relation::NOT_EQUAL),
    (Relation::Less, ir::Relation::LESS),
    (Relation::LessEqual, ir::Relation::LESS_EQUAL),
    (Relation::Greater, ir::Relation::GREATER),
    (Relation::GreaterEqual, ir::Relation::GREATER_EQUAL),
    (Relation::Below, ir::Relation::BELOW),
    (Relation::BelowEqual, ir::Relation::BELOW_EQUAL),
    (Relation::Above, ir::Relation::ABOVE),
    (Relation::AboveEqual, ir::Relation::ABOVE_EQUAL),
];

impl Relation {
    pub(super) fn inner(self) -> ir::Relation {
        RELATIONS[self as usize].1
    }

    pub(super) fn of(inner: ir::Relation) -> Option<Relation> {
        RELATIONS.iter().find(|pair| pair.1 == inner).map(|pair| pair.0)
    }
}
