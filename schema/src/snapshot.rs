//! A record in its stored form, shared cheaply and read in place.

use std::{marker::PhantomData, sync::Arc};

use rkyv::{
    Archive, Deserialize, Serialize,
    api::high::{HighDeserializer, HighSerializer, HighValidator},
    bytecheck::CheckBytes,
    rancor::{Error, Panic},
    ser::allocator::ArenaHandle,
};

/// The bytes of a record `T`, known to be well-formed.
pub struct Snapshot<T> {
    bytes: Arc<[u8]>,
    record: PhantomData<fn() -> T>,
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
        Snapshot { bytes: bytes.into(), record: PhantomData }
    }

    /// Checks the layout of bytes from outside. Indices within the record are the reader's to check.
    pub fn from_bytes(bytes: Arc<[u8]>) -> Result<Self, Error>
    where
        T::Archived: for<'a> CheckBytes<HighValidator<'a, Error>>,
    {
        rkyv::access::<T::Archived, Error>(&bytes)?;
        Ok(Snapshot { bytes, record: PhantomData })
    }

    /// The record, in place.
    pub fn view(&self) -> &T::Archived {
        // SAFETY: both constructors leave a valid archive of `T`, and the `unaligned` format needs no alignment.
        unsafe { rkyv::access_unchecked(&self.bytes) }
    }

    /// A copy of the record that can be changed.
    pub fn to_record(&self) -> T
    where
        T::Archived: Deserialize<T, HighDeserializer<Panic>>,
    {
        unarchive(self.view())
    }

    /// The stored form.
    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }
}

/// Copies a part of a record out of its snapshot.
pub fn unarchive<T>(archived: &impl Deserialize<T, HighDeserializer<Panic>>) -> T {
    rkyv::rancor::ResultExt::always_ok(rkyv::deserialize(archived))
}

impl<T> Clone for Snapshot<T> {
    fn clone(&self) -> Self {
        Snapshot { bytes: self.bytes.clone(), record: PhantomData }
    }
}

impl<T> PartialEq for Snapshot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl<T> Eq for Snapshot<T> {}

impl<T> std::fmt::Debug for Snapshot<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Snapshot({} bytes)", self.bytes.len())
    }
}
