//! A record in its stored form, shared cheaply and read in place.

use std::{
    marker::PhantomData,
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

/// The bytes of a record `T`, known to be well-formed.
pub struct Snapshot<T> {
    shared: Arc<Shared>,
    record: PhantomData<fn() -> T>,
}

struct Shared {
    address: OnceLock<Digest>,
    size: usize,
    bytes: OnceLock<Arc<[u8]>>,
    /// Gives the bytes, if they were not there from the start.
    fetch: Option<Box<Fetch>>,
}

type Fetch = dyn Fn() -> Option<Arc<[u8]>> + Send + Sync + RefUnwindSafe + UnwindSafe;

impl<T> Snapshot<T> {
    fn of_checked(bytes: Arc<[u8]>) -> Self {
        let shared = Shared { address: OnceLock::new(), size: bytes.len(), bytes: bytes.into(), fetch: None };
        Snapshot { shared: Arc::new(shared), record: PhantomData }
    }

    /// A snapshot that is fetched only if it is looked into. Whoever does that calls [`Snapshot::load`] first.
    pub fn deferred(
        address: Digest,
        size: usize,
        fetch: impl Fn() -> Option<Snapshot<T>> + Send + Sync + RefUnwindSafe + UnwindSafe + 'static,
    ) -> Self {
        let fetch: Box<Fetch> = Box::new(move || fetch().map(|snapshot| snapshot.bytes().clone()));
        let shared = Shared { address: address.into(), size, bytes: OnceLock::new(), fetch: Some(fetch) };
        Snapshot { shared: Arc::new(shared), record: PhantomData }
    }

    /// Whether it came from [`Snapshot::deferred`].
    pub fn is_deferred(&self) -> bool {
        self.shared.fetch.is_some()
    }

    /// The stored form, unless it is deferred and cannot be fetched.
    #[inline]
    pub fn load(&self) -> Option<&Arc<[u8]>> {
        let Shared { bytes, fetch, .. } = &*self.shared;
        bytes.get().or_else(|| fetch.as_ref()?().map(|fetched| bytes.get_or_init(|| fetched)))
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
        self.load().expect("a deferred snapshot is loaded before it is read")
    }

    /// The length of the stored form.
    pub fn size(&self) -> usize {
        self.shared.size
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
        Snapshot::with_capacity(record, 0)
    }

    /// [`Snapshot::new`] for a record that is expected to fit in this many bytes.
    pub fn with_capacity(record: &T, bytes: usize) -> Self
    where
        T: for<'a> Serialize<HighSerializer<Vec<u8>, ArenaHandle<'a>, Panic>>,
    {
        let bytes = rkyv::rancor::ResultExt::always_ok(rkyv::api::high::to_bytes_in(record, Vec::with_capacity(bytes)));
        Snapshot::of_checked(bytes.into())
    }

    /// Checks the layout of bytes from outside. Indices within the record are the reader's to check.
    pub fn from_bytes(bytes: Arc<[u8]>) -> Result<Self, Error>
    where
        T::Archived: for<'a> CheckBytes<HighValidator<'a, Error>>,
    {
        rkyv::access::<T::Archived, Error>(&bytes)?;
        Ok(Snapshot::of_checked(bytes))
    }

    /// The record, in place.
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
        Snapshot { shared: self.shared.clone(), record: PhantomData }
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
