//! Reads records at known locations. A record keeps its location for life, so this needs no index.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use firn_schema::Digest;
use hashbrown::HashMap;

use crate::{
    digest,
    error::{Error, Result},
    folder::Folder,
    key::Key,
    record::{Framed, Location},
    segment::Segment,
    store::lock,
};

/// How many segments a process keeps open for reading.
const OPEN_SEGMENTS: usize = 64;

pub(crate) struct Reader {
    folder: Folder,
    segments: Mutex<HashMap<u32, Arc<Segment>>>,
    /// The segments in which this process has met damage. It writes again whatever it needs of them.
    damaged: Mutex<HashSet<u32>>,
}

impl Reader {
    pub fn new(folder: Folder) -> Reader {
        Reader { folder, segments: Mutex::default(), damaged: Mutex::default() }
    }

    /// Hands the record at a location to `read`. Gives `None` if it is damaged or has been collected.
    pub fn read<T>(&self, key: Key, at: Location, read: impl FnOnce(Framed) -> Option<T>) -> Result<Option<T>> {
        let number = at.position.segment;
        let bytes = self.segment(number)?.map_or(Ok(None), |segment| segment.record(key, at))?;
        let value = bytes.and_then(|bytes| read(Framed::of_checked(&bytes)));
        if value.is_none() {
            lock(&self.damaged).insert(number);
        }
        Ok(value)
    }

    /// The bytes of a snapshot, checked against its address.
    pub fn snapshot(&self, address: Digest, at: Location) -> Result<Arc<[u8]>> {
        let read = |record: Framed| record.contents().filter(|bytes| digest(bytes) == address);
        self.read(Key::snapshot(address), at, read)?
            .ok_or_else(|| Error::Damaged(format!("snapshot {address} cannot be read")))
    }

    pub fn has_met_damage(&self) -> bool {
        !lock(&self.damaged).is_empty()
    }

    pub fn has_met_damage_near(&self, location: Location) -> bool {
        lock(&self.damaged).contains(&location.position.segment)
    }

    /// A deleted file takes room for as long as it is open.
    pub fn close_segments(&self) {
        lock(&self.segments).clear();
    }

    fn segment(&self, number: u32) -> Result<Option<Arc<Segment>>> {
        let mut segments = lock(&self.segments);
        if !segments.contains_key(&number) {
            if segments.len() >= OPEN_SEGMENTS {
                segments.clear();
            }
            segments.extend(Segment::open(&self.folder, number)?.map(|segment| (number, Arc::new(segment))));
        }
        Ok(segments.get(&number).cloned())
    }
}
