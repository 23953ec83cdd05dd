//! A record and its stored form, shared cheaply. Each is made from the other only when it is first needed, so a
//! compilation with no store serializes nothing.

use std::{
    panic::{RefUnwindSafe, UnwindSafe},
    sync::{Arc, OnceLock},
};

use rkyv::{
    Archive, Deserialize, Serialize,
    api::high::{HighDeserializer, HighSerializer, HighValidator},
    bytecheck::CheckBytes,
    rancor::{Error, Panic},
    ser::allocator::ArenaHandle,
};

use crate::Digest;

/// A record `T`, whose bytes are known to be well-formed.
pub struct Snapshot<T> {
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    address: OnceLock<Digest>,
    size: usize,
    bytes: OnceLock<Arc<[u8]>>,
    record: OnceLock<T>,
    source: Source<T>,
}

/// Where the bytes come from.
enum Source<T> {
    Given,
    Record(fn(&T, usize) -> Arc<[u8]>),
    Store(Box<Fetch>),
}

type Fetch = dyn Fn() -> Option<Arc<[u8]>> + Send + Sync + RefUnwindSafe + UnwindSafe;

impl<T> Snapshot<T> {
    fn from_source(source: Source<T>, size: usize) -> Self {
        let (address, bytes, record) = Default::default();
        Snapshot { shared: Arc::new(Shared { address, size, bytes, record, source }) }
    }

    fn of_checked(bytes: Arc<[u8]>) -> Self {
        let snapshot = Snapshot::from_source(Source::Given, bytes.len());
        snapshot.shared.bytes.get_or_init(|| bytes);
        snapshot
    }

    /// A snapshot that is fetched only if it is looked into. Whoever does that calls [`Snapshot::load`] first.
    pub fn deferred(
        address: Digest,
        size: usize,
        fetch: impl Fn() -> Option<Snapshot<T>> + Send + Sync + RefUnwindSafe + UnwindSafe + 'static,
    ) -> Self {
        let fetch = Box::new(move || fetch().map(|snapshot| snapshot.bytes().clone()));
        Snapshot::from_source(Source::Store(fetch), size).at_address(address)
    }

    /// Whether it came from [`Snapshot::deferred`].
    pub fn is_deferred(&self) -> bool {
        matches!(self.shared.source, Source::Store(_))
    }

    /// Whether it came from [`Snapshot::of_record`], and so is this process's own work.
    pub fn is_of_record(&self) -> bool {
        matches!(self.shared.source, Source::Record(_))
    }

    /// Returns false if it is deferred and cannot be fetched.
    #[inline]
    #[must_use]
    pub fn load(&self) -> bool {
        let Shared { bytes, source: Source::Store(fetch), .. } = &*self.shared else { return true };
        bytes.get().is_some() || fetch().map(|fetched| bytes.get_or_init(|| fetched)).is_some()
    }

    /// Spares hashing bytes again whose digest is known.
    #[must_use]
    pub fn at_address(self, address: Digest) -> Self {
        self.shared.address.get_or_init(|| address);
        self
    }

    /// The stored form.
    #[inline]
    pub fn bytes(&self) -> &Arc<[u8]> {
        let Shared { bytes, record, source, size, .. } = &*self.shared;
        match (source, record.get()) {
            (Source::Record(serialize), Some(record)) => bytes.get_or_init(|| serialize(record, *size)),
            _ => self.load().then(|| bytes.get()).flatten().expect("a deferred snapshot is loaded before it is read"),
        }
    }

    /// The length of the stored form or, until there is one, a guess at it.
    pub fn size(&self) -> usize {
        self.shared.bytes.get().map_or(self.shared.size, |bytes| bytes.len())
    }

    /// The digest of the stored form.
    pub fn address(&self) -> Digest {
        *self.shared.address.get_or_init(|| Digest::of(self.bytes()))
    }
}

impl<T: Archive> Snapshot<T> {
    /// Serializes a record.
    ///
    /// # Panics
    /// If the record is larger than 2 GiB.
    pub fn new(record: &T) -> Self
    where
        T: for<'a> Serialize<HighSerializer<Vec<u8>, ArenaHandle<'a>, Panic>>,
    {
        Snapshot::of_checked(Self::serialize(record, 0))
    }

    /// Keeps a record, which is expected to take about `size` bytes if it is ever stored.
    pub fn of_record(record: T, size: usize) -> Self
    where
        T: for<'a> Serialize<HighSerializer<Vec<u8>, ArenaHandle<'a>, Panic>>,
    {
        let snapshot = Snapshot::from_source(Source::Record(Self::serialize), size);
        snapshot.shared.record.get_or_init(|| record);
        snapshot
    }

    fn serialize(record: &T, size: usize) -> Arc<[u8]>
    where
        T: for<'a> Serialize<HighSerializer<Vec<u8>, ArenaHandle<'a>, Panic>>,
    {
        rkyv::rancor::ResultExt::always_ok(rkyv::api::high::to_bytes_in(record, Vec::with_capacity(size))).into()
    }

    /// Checks the layout of bytes from outside. Indices within the record are the reader's to check.
    pub fn from_bytes(bytes: Arc<[u8]>) -> Result<Self, Error>
    where
        T::Archived: for<'a> CheckBytes<HighValidator<'a, Error>>,
    {
        rkyv::access::<T::Archived, Error>(&bytes)?;
        Ok(Snapshot::of_checked(bytes))
    }

    /// The record, which is decoded at most once.
    pub fn record(&self) -> &T
    where
        T::Archived: Deserialize<T, HighDeserializer<Panic>>,
    {
        self.shared.record.get_or_init(|| unarchive(self.view()))
    }

    /// The stored form, read in place.
    pub fn view(&self) -> &T::Archived {
        // SAFETY: the bytes are always a valid archive of `T`, and the `unaligned` format needs no alignment.
        unsafe { rkyv::access_unchecked(self.bytes()) }
    }

    /// A copy of the record that can be changed.
    pub fn to_record(&self) -> T
    where
        T::Archived: Deserialize<T, HighDeserializer<Panic>>,
    {
        unarchive(self.view())
    }
}

/// Copies a part of a record out of its snapshot.
pub fn unarchive<T>(archived: &impl Deserialize<T, HighDeserializer<Panic>>) -> T {
    rkyv::rancor::ResultExt::always_ok(rkyv::deserialize(archived))
}

impl<T> Clone for Snapshot<T> {
    fn clone(&self) -> Self {
        Snapshot { shared: self.shared.clone() }
    }
}

impl<T> PartialEq for Snapshot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl<T> Eq for Snapshot<T> {}

impl<T> std::fmt::Debug for Snapshot<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({} bytes)", self.size())
    }
}
