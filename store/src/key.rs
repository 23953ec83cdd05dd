//! What records are found by.

use std::{ops::RangeInclusive, path::Path};

use firn_schema::Digest;

/// A byte for the kind of record, and then 15 bytes of hashes. Keys sort as their bytes do.
///
/// The key of a unit is made of hashes of its run's name, its file name and its whole name. So the units of a run are
/// neighbours in the index, and so are those of them that have the same file name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(pub u128);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    Snapshot = b's',
    Memo = b'm',
    Run = b'r',
    Unit = b'u',
    /// Voids the head and the units that a run had before it.
    Forgotten = b'f',
}

/// The hash of a run's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunId(pub u64);

pub(crate) const KEY_SIZE: usize = size_of::<Key>();
const KIND_SHIFT: u32 = 120;
const RUN_SHIFT: u32 = 64;
const FILE_NAME_SHIFT: u32 = 48;

impl Key {
    pub const ALL: RangeInclusive<Key> = Key(0)..=Key(u128::MAX);

    pub fn snapshot(address: Digest) -> Key {
        Key::new(Kind::Snapshot, leading_bits(address, KIND_SHIFT))
    }

    pub fn memo(key: Digest) -> Key {
        Key::new(Kind::Memo, leading_bits(key, KIND_SHIFT))
    }

    fn new(kind: Kind, rest: u128) -> Key {
        Key((kind as u128) << KIND_SHIFT | rest)
    }

    pub fn all_of(kind: Kind) -> RangeInclusive<Key> {
        Key::new(kind, 0).with_any_low(KIND_SHIFT)
    }

    fn with_any_low(self, bits: u32) -> RangeInclusive<Key> {
        Key(self.0 >> bits << bits)..=Key(self.0 | ((1 << bits) - 1))
    }

    pub fn is(self, kind: Kind) -> bool {
        self.0 >> KIND_SHIFT == kind as u128
    }

    /// The run that the record belongs to, unless it is a snapshot or a memo.
    pub fn run(self) -> Option<RunId> {
        let is_hashed = self.is(Kind::Snapshot) || self.is(Kind::Memo);
        (!is_hashed).then_some(RunId((self.0 << 8 >> (8 + RUN_SHIFT)) as u64))
    }

    /// A digest that has this key.
    pub fn digest(self) -> Digest {
        let bytes = (self.0 << 8).to_be_bytes();
        Digest(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
    }

    pub fn to_bytes(self) -> [u8; KEY_SIZE] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; KEY_SIZE]) -> Key {
        Key(u128::from_be_bytes(bytes))
    }
}

impl RunId {
    pub fn of(name: &str) -> RunId {
        RunId(leading_bits(Digest::of(name.as_bytes()), KIND_SHIFT - RUN_SHIFT) as u64)
    }

    pub fn key(self, kind: Kind) -> Key {
        Key::new(kind, u128::from(self.0) << RUN_SHIFT)
    }

    pub fn unit(self, name: &str) -> Key {
        let file_name = Path::new(name).file_name().unwrap_or_default().as_encoded_bytes();
        let file_name = leading_bits(Digest::of(file_name), RUN_SHIFT - FILE_NAME_SHIFT) << FILE_NAME_SHIFT;
        Key(self.key(Kind::Unit).0 | file_name | leading_bits(Digest::of(name.as_bytes()), FILE_NAME_SHIFT))
    }

    pub fn units(self) -> RangeInclusive<Key> {
        self.key(Kind::Unit).with_any_low(RUN_SHIFT)
    }

    /// Covers the units whose names end in the same file name as this one, and a few others.
    pub fn namesakes(self, name: &str) -> RangeInclusive<Key> {
        self.unit(name).with_any_low(FILE_NAME_SHIFT)
    }
}

fn leading_bits(digest: Digest, bits: u32) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|index| digest.0[index])) >> (128 - bits)
}
