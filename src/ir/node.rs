//! A node's identity and the components that every node has.

use bevy_ecs::component::Component;

use super::{Index, Mode, OpFlags, OpInfo, Pin};

/// Declares a 32-bit index whose `Option` is 32 bits too.
macro_rules! compact_index {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            /// The id of this row.
            #[inline]
            pub(crate) const fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }
        }

        impl Index for $name {
            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({})", stringify!($name), self.index())
            }
        }
    )*};
}

compact_index! {
    /// A node of the function that is being worked on, valid until the stage ends. It is the row of the node's entity.
    ///
    /// Nodes have no order, and their hashes differ from run to run. A pass that lets either decide anything breaks the
    /// rule that output depends on input and options alone.
    NodeId;
    /// A symbol, as one function names it.
    Slot;
    /// A source scope, as one function names it.
    ScopeSlot;
    /// An entry of the graph's table of details.
    DetailId;
    /// An entry of the graph's table of source positions.
    OriginId;
}

impl NodeId {
    /// `self.index() < len`, in one instruction less. Every access to a node makes this test.
    #[inline(always)]
    pub(super) fn is_below(self, len: usize) -> bool {
        self.0.get() as usize <= len
    }
}

/// Facts about a node's result. Each may be dropped at any time, and merging two nodes keeps only those of both.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeFlags(u16);

bitflags::bitflags! {
    impl NodeFlags: u16 {
        /// The result is poison if it overflows as a signed number.
        const NO_SIGNED_WRAP = 1 << 0;
        /// The result is poison if it overflows as an unsigned number.
        const NO_UNSIGNED_WRAP = 1 << 1;
        /// A division or right shift is poison if it loses set bits.
        const EXACT = 1 << 2;
        /// An Offset is poison if it leaves its object.
        const IN_BOUNDS = 1 << 3;
        /// An Or is poison if its operands share a set bit.
        const DISJOINT = 1 << 4;
        /// A loaded pointer is poison if it is null.
        const NON_NULL = 1 << 5;
        /// A count of leading or trailing zeros is poison if its operand is zero.
        const NON_ZERO = 1 << 6;
        /// A floating-point result is poison if it or an operand is NaN.
        const NO_NANS = 1 << 7;
        /// A floating-point result is poison if it or an operand is infinite.
        const NO_INFINITIES = 1 << 8;
        /// The sign of a floating-point zero does not matter.
        const NO_SIGNED_ZEROS = 1 << 9;
        /// Floating-point operations may be regrouped.
        const REASSOCIATE = 1 << 10;
        /// A stack variable holds an array, so it lies nearer to the canary than those that do not.
        const ARRAY = 1 << 11;
        /// A stack variable holds a large array, so it lies nearest to the canary.
        const BUFFER = 1 << 12;
        /// The target of a machine call need not be marked for indirect branches.
        const NO_TRACK = 1 << 13;
        /// A machine call may return again, by an indirect branch.
        const RETURNS_TWICE = 1 << 14;
        /// A floating-point division may multiply by the reciprocal instead.
        const RECIPROCAL = 1 << 15;
    }
}

/// What distinguishes a node from others with the same op and inputs. The op's [`AttrKind`](super::AttrKind) says
/// what `bits` and `extra` mean.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attr {
    pub bits: u64,
    pub extra: u32,
    pub symbol: Option<Slot>,
    pub detail: Option<DetailId>,
}

impl Attr {
    /// No attributes.
    pub const NONE: Attr = Attr::bits(0);

    /// Just a number.
    pub const fn bits(bits: u64) -> Attr {
        Attr { bits, extra: 0, symbol: None, detail: None }
    }

    /// Just a detail.
    pub const fn detail(detail: DetailId) -> Attr {
        Attr { detail: Some(detail), ..Attr::NONE }
    }
}

/// A node's place in source order, which breaks every tie.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank(u64);

impl Rank {
    /// The rank of the source's `position`th instruction.
    pub const fn new(position: u32) -> Rank {
        Rank((position as u64) << 32)
    }

    /// The position of the source's instruction.
    pub(super) const fn outer(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The rank of the `position`th instruction of code that takes this one's place.
    pub const fn within(self, position: u32) -> Rank {
        Rank(Rank::new(self.outer()).0 | (self.0 as u32).saturating_add(position) as u64)
    }
}

/// A machine register, by the back end's own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

/// What is asked most often about a node's op, copied from its row.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct Traits(u16);

impl Traits {
    const TAKES_MEMORY: u16 = 1 << 15;
    const ALWAYS_PINNED: u16 = 1 << 14;
    const PINNED_BY_MEMORY: u16 = 1 << 13;

    pub const fn of(row: &OpInfo) -> Traits {
        let pin = match row.pin {
            Pin::Floats => 0,
            Pin::ExcPinned | Pin::MemPinned if row.takes_memory() => Traits::PINNED_BY_MEMORY,
            _ => Traits::ALWAYS_PINNED,
        };
        Traits(row.flags.bits() | pin | if row.takes_memory() { Traits::TAKES_MEMORY } else { 0 })
    }

    #[inline(always)]
    pub fn has(self, flags: OpFlags) -> bool {
        self.0 & flags.bits() != 0
    }

    #[inline(always)]
    pub fn takes_memory(self) -> bool {
        self.0 & Traits::TAKES_MEMORY != 0
    }

    #[inline(always)]
    pub fn is_always_pinned(self) -> bool {
        self.0 & Traits::ALWAYS_PINNED != 0
    }

    /// Whether the node is pinned unless its memory is NoMem.
    #[inline(always)]
    pub fn is_pinned_by_memory(self) -> bool {
        self.0 & Traits::PINNED_BY_MEMORY != 0
    }
}

const _: () = assert!(OpFlags::all().bits() < Traits::PINNED_BY_MEMORY);

/// The mode of a node's result.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct NodeMode(pub Mode);

/// The block that a node is in; a block is in itself.
#[derive(Component, Clone, Copy)]
pub(super) struct InBlock(pub NodeId);

/// A node's inputs: a run of the graph's array of edges.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct Inputs {
    pub start: u32,
    pub len: u32,
    pub capacity: u32,
}

impl Inputs {
    #[inline]
    pub fn edges(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Where a node's source position is kept.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct NodeOrigin(pub Option<OriginId>);

/// The register that holds a node's result.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct Assigned(pub Option<Register>);

/// The edges that run against the data flow. The editing functions keep them current.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct Links {
    /// A block's terminator, a control edge's target, or what an Id stands for.
    pub forward: Option<NodeId>,
    /// A block's first phi or a tuple's first Proj; for a phi or Proj, the next one.
    pub chain: Option<NodeId>,
}

/// Whether a node's inputs are on the use lists.
#[derive(Component, Clone, Copy, Default)]
pub(super) struct Listed(pub bool);

impl Default for InBlock {
    fn default() -> Self {
        InBlock(NodeId::new(0))
    }
}
